"""`clinspect replay` of runs that hang or crash, and their reproducers."""

from pathlib import Path

import pytest
from harness import blames, processor_seconds, scenario, workload


def catch_and_replay(box, program, where, *options):
    outcome = box.catch(program, "kernel-hang", "--capture", where=where)
    verdict = box.inspect_json("replay", outcome.trace, "--timeout", "2s", *options)
    assert verdict["outcome"] == "hang"
    assert verdict["command"]["id"] == outcome.report.one("kernel-hang")["command"]["id"]
    return verdict


def start_reproducer(box, folder):
    built = box.run(["sh", "-c", 'cd "$0" && cc -Wall -Werror repro.c -lOpenCL', folder])
    assert built.returncode == 0, built.stderr
    return box.start(["sh", "-c", 'cd "$0" && exec ./a.out', folder])


def check_reproducer_hangs(box, folder):
    reproducer = start_reproducer(box, folder)
    reproducer.wait_for_output("launching")
    # PoCL loads a kernel's code once it has compiled it. From then on, the time is the kernel's.
    maps, cache = Path(f"/proc/{reproducer.pid}/maps"), box.env["POCL_CACHE_DIR"]
    reproducer.wait_for(lambda: cache in maps.read_text(), "its kernel to be loaded")
    enough = processor_seconds(reproducer.pid) + 0.5
    reproducer.wait_for(lambda: processor_seconds(reproducer.pid) > enough, "its kernel to spin")
    assert "finished" not in reproducer.stdout


def test_training_program(box):
    train = workload("train", "--fault", "--fault-step", "3")
    folder = box.path / "repro"

    def in_second_step_or_later(hang):
        return hang["command"].get("kernel") == "sgemm" and hang["command"]["id"] > 40

    verdict = catch_and_replay(box, train, in_second_step_or_later, "--minimize", folder)
    assert verdict["command"]["kernel"] == "sgemm"
    assert verdict["nan_origin"]["kernel"] == "softmax_bwd"
    assert verdict["command"]["id"] - verdict["nan_origin"]["id"] == 3
    assert verdict["reproducer"]["commands"] == [verdict["command"]["id"]]
    assert "softmax_bwd" in (folder / "README.txt").read_text()
    assert "atomic_cmpxchg" in (folder / "kernel.cl").read_text()
    check_reproducer_hangs(box, folder)


def is_stuck_on_data(hang):
    return blames(hang, "stuck-on-data")


def test_nan_is_followed_through_a_copy(box):
    verdict = catch_and_replay(box, scenario("hang_on_data", 1), is_stuck_on_data)
    assert verdict["nan_origin"]["kernel"] == "divide"


def test_integers_are_no_nans_and_options_stay_text(box):
    folder = box.path / "repro"
    program = scenario("hang_on_data")
    verdict = catch_and_replay(box, program, is_stuck_on_data, "--minimize", folder)
    assert (verdict["nan_origin"], verdict["non_finite_inputs"]) == (None, 0)
    assert verdict["reproducer"]["builds"]
    assert "*/x" in verdict["command"]["build_options"]
    assert "*/x" not in (folder / "repro.c").read_text()
    check_reproducer_hangs(box, folder)


def is_kernel_stuck(hang):
    return hang["command"].get("kernel") == "stuck"


@pytest.mark.parametrize(
    ("number", "count", "doubt"),
    [(0, None, "1 argument of unknown type could not be examined"), (1, 1, "an earlier command")],
    ids=["stuck", "origin"],
)
def test_inputs_of_a_binary_are_not_called_clean(box, number, count, doubt):
    folder = box.path / "repro"
    program = scenario("hang_in_binary", number)
    box.env["CLWATCH_SOURCES"] = "off"
    verdict = catch_and_replay(box, program, is_kernel_stuck, "--minimize", folder)
    text = (folder / "README.txt").read_text()
    assert "no NaN" not in text and doubt in text and "PYOPENCL_NO_CACHE=1" in text
    assert verdict["non_finite_inputs"] == count


def test_crash_right_after_a_write(box):
    outcome = box.run_watched(scenario("crash_after_write"), "--capture")
    assert outcome.returncode != 0
    folder = box.path / "repro"
    verdict = box.inspect_json("replay", outcome.trace, "--minimize", folder, "--oclgrind")
    assert (verdict["outcome"], verdict["command"]["id"]) == ("error", 5)
    (error,) = verdict["oclgrind"]["errors"]
    assert (error["kernel"], error["line"]) == ("scatter", 3)
    assert error["message"].startswith("Invalid write")
    assert start_reproducer(box, folder).wait().returncode != 0


def test_reproducer_takes_the_device_that_it_was_checked_on(box):
    trace = box.run_watched(scenario("crash_after_write"), "--capture").trace
    folder = box.path / "repro"
    box.env["POCL_DEVICES"] = "basic pthread"
    checked = box.inspect_json("replay", trace, "--device", "0:1", "--minimize", folder)["device"]
    for devices, found in (("basic pthread", True), ("pthread", True), ("basic", False)):
        box.env["POCL_DEVICES"] = devices
        said = start_reproducer(box, folder).wait().stdout
        assert (said.splitlines()[0].removeprefix("device: ") in checked) == found
        assert ("checked on another" in said) != found


def test_crash_of_a_kernel_is_not_blamed_on_the_compiler(box):
    trace = box.run_watched(scenario("crash_after_write"), "--capture").trace
    # About one time in six, the kernel crashes before replay has seen it start.
    for _ in range(20):
        reason = box.inspect_json("replay", trace)["reason"]
        assert "crashed" in reason and "compiled" not in reason


def test_reproducer_says_which_header_it_lacks(box):
    include, folder = box.path / "include", box.path / "repro"
    include.mkdir()
    (include / "shift.h").write_text("#define SHIFT 32\n")
    trace = box.run_watched(scenario("crash_with_header_from_macro"), "--capture").trace
    said = box.inspect("replay", trace, "--minimize", folder).stdout
    assert "does not build there" in said and "checked to fail" not in said
    assert "shift.h" in (folder / "README.txt").read_text()
    include.rename(folder / "include")
    ended = start_reproducer(box, folder).wait()
    assert "launching" in ended.stdout and "finished" not in ended.stdout


def test_readme_names_the_part_that_holds_the_kernel(box):
    trace = box.run_watched(scenario("crash_in_linked_program"), "--capture").trace
    folder = box.path / "repro"
    box.inspect("replay", trace, "--minimize", folder)
    assert "scatter in kernel-2.cl, fails" in (folder / "README.txt").read_text()
    assert "void scatter" in (folder / "kernel-2.cl").read_text()


def test_healthy_run_has_no_reproducer(box):
    trace = box.run_watched(scenario("healthy"), "--capture").trace
    result = box.inspect("replay", trace, "--minimize", box.path / "repro")
    assert "no reproducer was written" in result.stdout
    assert not (box.path / "repro").exists()


def test_oclgrind_finds_a_divergent_barrier(box):
    trace = box.run_watched(scenario("divergent_barrier"), "--capture").trace
    result = box.inspect("replay", trace, "--minimize", box.path / "repro", "--oclgrind")
    assert result.returncode == 1
    (line,) = [line for line in result.stdout.splitlines() if "divergence" in line]
    assert "in divergent, line" in line and "barrier(CLK_LOCAL_MEM_FENCE)" in line
