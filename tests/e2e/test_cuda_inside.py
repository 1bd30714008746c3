"""Looks inside a running kernel through cuda-gdb, or through a mock with its recorded answers."""

import json
import os
import signal
import time

import pytest
from harness import CLWATCH, is_running, is_stopped, marked_line
from harness.gpu import REAL_GPU, cuda, evidence, use_debugger

STALL = ("--stall-after", "1s" if REAL_GPU else "400ms")
KILL = (*STALL, "--on-hang", "kill")


def place_of(entry):
    return entry["file"].rpartition("/")[2], entry["line"]


def killed_hang(gpu, scenario):
    use_debugger(gpu, scenario)
    outcome = gpu.run_watched(cuda(scenario), *KILL)
    assert outcome.returncode == 124
    return outcome.report.only("kernel-hang"), outcome


def test_before_a_kill_it_finds_the_kernel_of_a_graph_and_what_it_waits_for(gpu):
    hang, outcome = killed_hang(gpu, "polls_in_graph")
    assert hang["summary"].startswith("kernel Spin, in graph 1, has not finished")
    assert [each["name"] for each in hang["candidates"]] == ["Spin"]
    inside = hang["inside"]
    assert place_of(inside) == marked_line("cuda-loop")
    assert [(each["function"], each["line"]) for each in inside["callers"]] == [("Spin", 19)]
    assert [each["id"] for each in inside["work_items"]["examples"]] == [[77, 0, 0]]
    wait = inside["waits_for"]
    assert (wait["kind"], wait["value"], wait["until"], wait["awaited"]) == ("word", 0, "!=", 0)
    assert (wait["memory"]["size"], wait["memory"]["offset"]) == (4096, 0)
    assert "{}:{}".format(*marked_line("cuda-polled-memory")) in wait["memory"]["site"]
    assert [(each["count"], each["line"], each["at_barrier"]) for each in inside["others"]] == [
        (63, 20, True)
    ]
    assert "reading 0 from" in outcome.stderr and "63 more wait at the barrier" in outcome.stderr


def test_it_picks_the_launch_from_those_that_sampled_mode_did_not_follow(gpu):
    use_debugger(gpu, "polls_in_graph")
    outcome = gpu.run_watched(cuda("hang_in_burst"), *KILL, "--mode", "sampled")
    hang = outcome.report.only("kernel-hang", "cuda-spin-in-burst")
    assert hang["summary"].startswith("kernel Spin has not finished") and "candidates" not in hang
    assert place_of(hang["inside"]) == marked_line("cuda-loop")
    assert "did not follow" not in outcome.stderr


def test_a_grid_that_waits_for_blocks_that_cannot_start(gpu):
    hang, _ = killed_hang(gpu, "large_grid_barrier")
    wait, spinning = hang["inside"]["waits_for"], hang["inside"]["work_items"]["count"]
    assert (wait["value"], wait["until"], wait["awaited"]) == (spinning, ">=", 4096)
    assert sum(each["count"] for each in hang["inside"]["others"]) == spinning * 255
    assert "4096 blocks exceed" in evidence(hang, "Grid")


def test_a_large_grid_that_does_not_poll_gets_no_hint_about_grids(gpu):
    hang, _ = killed_hang(gpu, "counts")
    assert place_of(hang["inside"]) == marked_line("cuda-count")
    assert "waits_for" not in hang["inside"] and not evidence(hang, "Grid")


def test_an_mbarrier_gives_its_arrivals_and_bytes(gpu):
    hang, outcome = killed_hang(gpu, "mbarrier")
    assert place_of(hang["inside"]) == marked_line("cuda-mbarrier")
    assert hang["inside"]["waits_for"]["bytes_missing"] == 768
    assert "which has 1 of 3 arrivals and 256 of 1024 bytes" in outcome.stderr


def test_a_kernel_whose_blocks_come_and_go_is_not_killed(gpu):
    use_debugger(gpu, "long_grid")
    outcome = gpu.run_watched(cuda("long_grid", "5" if REAL_GPU else "3"), *KILL)
    assert (outcome.returncode, outcome.stdout, outcome.report.problems) == (0, "ended\n", [])
    assert "HANG" not in outcome.stderr and "is only long" in outcome.live[0]["summary"]
    assert "blocks of Count had ended" in evidence(outcome.live[0], "Progress")


@pytest.mark.double_only
def test_one_that_gets_no_further_than_at_an_earlier_look_is_killed(gpu):
    use_debugger(gpu, "long_grid")
    outcome = gpu.run_watched(cuda("counts"), "--stall-after", "200ms", "--on-hang", "kill")
    assert outcome.returncode == 124
    assert [each["severity"] for each in outcome.live] == ["note", "error"]


def test_with_inside_the_program_runs_on_to_the_right_result(gpu):
    use_debugger(gpu, "polls_in_graph")
    env = {"STALL_SECONDS": 6 if REAL_GPU else 4}
    outcome = gpu.run_watched(cuda("polls_in_graph"), *STALL, "--inside", env=env)
    assert (outcome.returncode, outcome.stdout) == (0, "ended with 2\n")
    assert outcome.live[0]["inside"]["waits_for"]["value"] == 0


def test_no_query_of_the_program_meets_the_debugger_as_it_attaches(gpu):
    use_debugger(gpu, "polls_in_graph")
    env = {"STALL_SECONDS": 6 if REAL_GPU else 4}
    outcome = gpu.run_watched(cuda("host_polls"), *STALL, "--inside", env=env)
    assert (outcome.returncode, outcome.stdout) == (0, "ended\n")
    assert place_of(outcome.live[0]["inside"]) == marked_line("cuda-loop")


@pytest.mark.double_only
def test_without_inside_or_a_kill_no_look_is_taken(gpu):
    use_debugger(gpu, "mbarrier")
    hang = gpu.catch(cuda("mbarrier"), "kernel-hang").report.only("kernel-hang")
    assert f"clwatch attach {hang['pid']} --inside" in hang["advice"]
    assert list(gpu.path.glob("debugger-*/session-*")) == []


@pytest.mark.double_only
@pytest.mark.parametrize(
    ("env", "reason"),
    [
        ({"MOCK_DEBUGGER_FAULT": "crash"}, "cuda-gdb ended before"),
        ({"MOCK_DEBUGGER_FAULT": "denied"}, "CAP_SYS_PTRACE"),
        ({"GPU_DOUBLE_MPS": 1}, "under MPS"),
        ({"CLWATCH_CUDA_GDB": "none"}, "names no program"),
    ],
)
def test_it_says_why_there_is_no_look_and_leaves_the_process_running(gpu, env, reason):
    use_debugger(gpu, "mbarrier")
    watch = gpu.watch(cuda("mbarrier"), *STALL, "--inside", env=env)
    hang = watch.wait_for_finding("kernel-hang")
    assert reason in evidence(hang, "Inside") and "inside" not in hang
    assert is_running(hang["pid"]) and not is_stopped(hang["pid"])
    os.kill(hang["pid"], signal.SIGKILL)
    watch.finish()


@pytest.mark.double_only
def test_a_look_at_another_kernel_gives_no_place(gpu):
    use_debugger(gpu, "mbarrier")
    hang = gpu.run_watched(cuda("hang"), *KILL).report.only("kernel-hang")
    assert "inside" not in hang and "kernel Fetch runs" in evidence(hang, "Inside")


def test_attach_looks_inside_a_process_that_was_never_watched(gpu):
    use_debugger(gpu, "mbarrier")
    program = gpu.start(cuda("mbarrier"))
    time.sleep(1.5 if REAL_GPU else 0.2)
    result = gpu.run([CLWATCH, "attach", program.pid, "--inside", "--json"])
    (kernel,) = json.loads(result.stdout)["inside"]["kernels"]
    assert (kernel["name"], kernel["inside"]["waits_for"]["bytes_expected"]) == ("Fetch", 1024)
    if not REAL_GPU:
        text = gpu.run([CLWATCH, "attach", program.pid, "--inside"]).stdout
        assert "128 of 128 threads" in text and "256 of 1024 bytes" in text
    assert not is_stopped(program.pid)
    os.kill(program.pid, signal.SIGKILL)
    program.wait()


@pytest.mark.double_only
def test_attach_adds_the_look_to_the_finding_of_a_watched_process(gpu):
    use_debugger(gpu, "mbarrier")
    watch = gpu.watch(cuda("mbarrier"), *STALL)
    pid = watch.wait_for_finding("kernel-hang")["pid"]
    result = gpu.run([CLWATCH, "attach", pid, "--inside", "--json"])
    (hang,) = json.loads(result.stdout)["findings"]
    assert (result.returncode, hang["inside"]["waits_for"]["kind"]) == (1, "mbarrier")
    os.kill(pid, signal.SIGKILL)
    watch.finish()
