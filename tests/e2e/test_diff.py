"""`clinspect diff`."""

import json
import shutil

import pytest
from harness import CLWATCH, SHIM, TEST_LIB, blames, scenario, workload


def record(box, argv, *options, env=None, trace=None):
    trace = trace or box.new_path("trace")
    result = box.run([CLWATCH, "run", "--out", trace, *options, "--", *argv], env)
    assert result.returncode == 0, result.stderr
    return trace


def diff(box, a, b):
    result = box.inspect("diff", a, b, "--json")
    assert result.returncode in (0, 1), result.stderr
    found = json.loads(result.stdout)
    assert result.returncode == found["differs"]
    return found


def settings(found):
    return {entry["name"]: (entry["a"], entry["b"]) for entry in found["environment"]}


def test_two_runs_of_one_program_are_the_same(box):
    a, b = (record(box, workload("train", "--steps", "20")) for _ in "ab")
    found = diff(box, a, b)
    assert (found["environment"], found["kernels"], found["first_divergence"]) == ([], [], None)
    assert found["compared"]["timed_kernels"] > 3
    result = box.inspect("diff", a, b)
    assert result.returncode == 0
    assert result.stdout.startswith("SAME")
    assert "--capture" in result.stdout


def test_the_shim_is_no_difference(box):
    preloaded = box.new_path("trace")
    box.run(scenario("healthy"), {"LD_PRELOAD": SHIM, "CLWATCH_DIR": preloaded})
    assert diff(box, preloaded, record(box, scenario("healthy")))["environment"] == []


def test_variables_and_library_versions(box):
    def run(version, **variables):
        # Any library stands in for cuDNN: only its file name is read.
        library = box.path / f"libcudnn.so.{version}"
        shutil.copy(TEST_LIB / "libnvml_double.so", library)
        return record(box, scenario("healthy"), env={"LD_PRELOAD": library, **variables})

    a = run("8.9.2", NVIDIA_TF32_OVERRIDE=0, NCCL_ALGO="Ring", SLURM_JOB_ID=1, MY_OWN=1)
    b = run("9.1.0", HSA_FORCE_FINE_GRAIN_PCIE=1, NCCL_ALGO="Tree\x1b[2J", SLURM_JOB_ID=2)
    assert settings(diff(box, a, b)) == {
        "HSA_FORCE_FINE_GRAIN_PCIE": (None, "1"),
        "NCCL_ALGO": ("Ring", "Tree\x1b[2J"),
        "NVIDIA_TF32_OVERRIDE": ("0", None),
        "library libcudnn": ("libcudnn.so.8.9.2", "libcudnn.so.9.1.0"),
    }
    text = box.inspect("diff", a, b).stdout
    assert "HSA_FORCE_FINE_GRAIN_PCIE" in text
    assert "\x1b" not in text


def test_another_driver(box):
    steady = scenario("steady", 2_000_000)
    a = record(box, steady)
    box.use_driver("rusticl")
    found = diff(box, a, record(box, steady))
    assert settings(found)["platform"] == ("Portable Computing Language", "rusticl")
    assert {"device", "driver version"} <= settings(found).keys()
    # Old versions of rusticl say that every command took 1 ns.
    assert all(gap["median_ns_b"] > 1 for kernel in found["kernels"] for gap in kernel["timing"])


def test_builds_and_shapes_of_one_run_alone(box):
    a, b = (record(box, scenario("tuned", size)) for size in (2, 3))
    count, *twins = diff(box, a, b)["kernels"]
    assert (count["kernel"], count["only_in"], count["source_differs"]) == ("count", None, False)
    assert (count["shapes_only_in_a"], count["shapes_only_in_b"]) == (["global 2"], ["global 3"])
    assert [(twin["kernel"], twin["build_options"], twin["only_in"]) for twin in twins] == [
        ("twin", "-DTILE=2", "a"),
        ("twin", "-DTILE=3", "b"),
    ]


def test_kernel_that_does_far_more_work(box):
    a, b = (record(box, scenario("steady", turns)) for turns in (1000, 20_000_000))
    (kernel,) = diff(box, a, b)["kernels"]
    assert [gap["slower"] for gap in kernel["timing"]] == ["b"]
    assert "times slower in A" in box.inspect("diff", b, a).stdout


def test_first_result_that_differs(box):
    a, same, b = (record(box, scenario("drifts", number), "--capture") for number in (1, 1, 3))
    found = diff(box, a, same)
    assert (found["first_divergence"], found["compared"]["results"]) == (None, 8)

    first = diff(box, a, b)["first_divergence"]
    assert (first["kernel"], first["read"]["type"]) == ("twin", "clEnqueueReadBuffer")
    assert (first["equal_before"], first["different_input"]) == (4, None)
    assert first["id"] == first["id_in_a"] + 2
    assert blames(first, "drifts")
    text = box.inspect("diff", a, b).stdout
    assert "its argument tag is 6 in A, 8 in B" in text and "until then" not in text
    assert first["different_arguments"] == [{"name": "tag", "a": "6", "b": "8"}]


@pytest.mark.parametrize(
    ("name", "kernel"), [("copies_its_number", "copy"), ("fills_with_its_number", "triple")]
)
def test_result_that_differs_because_its_input_did(box, name, kernel):
    a, b = (record(box, scenario(name, number), "--capture") for number in (1, 2))
    first = diff(box, a, b)["first_divergence"]
    assert (first["kernel"], first["different_input"]) == (kernel, {"command": first["id"] - 1})
    assert first["different_arguments"] == []


def test_tiles_of_one_array_are_all_compared(box):
    a, b = (record(box, scenario("reads_in_tiles", number), "--capture") for number in (1, 2))
    compared = diff(box, a, b)["compared"]
    assert (compared["results"], compared["different_results"]) == (8, 1)
    assert compared["unchecked_results"] == 0


def test_read_back_without_a_hash_is_counted(box):
    a, b = (record(box, scenario("reads_over_each_other"), "--capture") for _ in "ab")
    headline = box.inspect("diff", a, b).stdout.splitlines()[0]
    assert headline.startswith("SAME") and "1 of 2 read-backs could not be compared" in headline


def test_processes_pair_by_rank(box):
    a, b = box.new_path("a"), box.new_path("b")
    for trace, ranks in ((a, (0, 1)), (b, (1, 2, 0))):
        for rank in ranks:
            protocol = "LL" if (trace, rank) == (b, 1) else "Simple"
            env = {"RANK": rank, "NCCL_PROTO": protocol}
            record(box, scenario("tuned", 2 + rank % 2), env=env, trace=trace)
    found = diff(box, a, b)
    assert found["kernels"] == []
    assert found["environment"] == [
        {"name": "processes", "a": "2 (ranks 0-1)", "b": "3 (ranks 0-2)"},
        {"name": "NCCL_PROTO", "a": "Simple", "b": "LL", "processes": ["rank 1"]},
    ]


def test_unusable_input(box):
    trace = record(box, scenario("healthy"))
    for arguments, named in (([trace], "two traces"), ([trace, "missing"], "missing")):
        result = box.inspect("diff", *arguments)
        assert (result.returncode, result.stdout) == (2, "")
        assert named in result.stderr


def test_other_work_is_a_difference_without_a_read_back(box):
    a, b = (record(box, scenario("drifts", number)) for number in (1, 3))
    count, twin = diff(box, a, b)["kernels"]
    assert (count["launches_b"] - count["launches_a"], count["counts_differ"]) == (2, True)
    assert (twin["counts_differ"], twin["arguments_differ"]) == (False, True)
    assert twin["different_arguments"] == [{"name": "tag", "a": "6", "b": "8"}]
    text = box.inspect("diff", a, b).stdout
    assert text.startswith("DIFFERENT") and "results were not compared" in text.splitlines()[0]
    assert f"{count['launches_a']} launches in A, {count['launches_b']} in B" in text
    assert "at launch 1, argument tag is 6 in A, 8 in B" in text
