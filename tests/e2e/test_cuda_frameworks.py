"""Programs that only a real GPU can run: CUDA's runtime, PyTorch, Triton, CuPy, JAX and NCCL."""

import importlib.util
import sys

import pytest
from harness import SOURCE, blames, workload
from harness.gpu import STALL, evidence, run_both_ways

pytestmark = pytest.mark.real_gpu_only


def need(package):
    if not importlib.util.find_spec(package):
        pytest.skip(f"{package} is not installed")


def script(name, *arguments):
    need(name.split("_")[0])
    return [sys.executable, SOURCE / "tests/cuda/frameworks.py", name, *arguments]


def job(scenario):
    need("torch")
    return [sys.executable, SOURCE / "bench/ddp.py", "--steps", "20", "job", scenario]


def test_a_static_runtime(gpu):
    outcome = run_both_ways(gpu, workload("bisect"))
    assert outcome.report.processes[0]["calls"]["cuLaunchKernel"] == 100
    spin = gpu.catch(workload("bisect", "--fault", "spin"), "kernel-hang", *STALL)
    assert "median" in spin.report.only("kernel-hang")["summary"]
    lost = gpu.run_watched(workload("bisect", "--fault", "assert"))
    assert "median" in lost.report.only("device-lost")["summary"]
    assert all("enqueued by main at " in each.stderr for each in (spin, lost))


@pytest.mark.parametrize(
    "name",
    ["torch_train", "torch_cache", "torch_graphs", "torch_compile", "cupy_work", "jax_train"],
)
def test_sound_programs_are_unharmed_and_nothing_is_said(gpu, name):
    calls = run_both_ways(gpu, script(name)).report.processes[0]["calls"]
    assert sum(count for call, count in calls.items() if "Launch" in call) >= 20


def test_a_hang_in_pytorch(gpu):
    outcome = gpu.catch(script("torch_hang"), "kernel-hang", *STALL, at="torch-hang")
    assert "spin_kernel" in outcome.report.only("kernel-hang")["summary"]


def test_a_hang_in_a_graph_of_pytorch(gpu):
    outcome = gpu.catch(script("torch_graph_hang"), "kernel-hang", *STALL, at="torch-replay")
    assert blames(outcome.report.only("kernel-hang")["candidates"][-1], "torch-captured")


def test_an_assertion_in_pytorch(gpu):
    lost = gpu.run_watched(script("torch_assertion")).report.only("device-lost")
    assert any(blames(each, "torch-assertion") for each in lost.get("candidates", [lost]))
    outcome = gpu.run_watched(script("torch_assertion"), "--mode", "full")
    assert "assert_async" in outcome.report.only("device-lost", "torch-assertion")["summary"]


def test_triton_tunes_in_peace_and_its_hang_is_named(gpu):
    run_both_ways(gpu, script("triton_kernel", "0"))
    outcome = gpu.catch(script("triton_kernel", "6"), "kernel-hang", *STALL, at="triton-launch")
    assert outcome.report.only("kernel-hang")["command"]["kernel"] == "settle"


def test_tf32_shows_as_other_kernels_and_results(gpu):
    watches = [gpu.watch(script("torch_matmul", kind), "--capture") for kind in ("fp32", "tf32")]
    a, b = (watch.finish().trace for watch in watches)
    diff = gpu.inspect_json("diff", a, b)
    print(gpu.inspect("diff", a, b).stdout)
    assert "tf32" in str(diff["kernels"]) or "nvjet" in str(diff["kernels"])
    assert diff["first_divergence"]["equal_before"] == 0


@pytest.mark.parametrize("scenario", ["train", "mixed"])
def test_nccl_is_unharmed(gpu, scenario):
    outcome = gpu.run_watched(job(scenario))
    assert (outcome.returncode, outcome.report.problems) == (0, [])


def test_a_rank_whose_kernel_stalls(gpu):
    outcome = gpu.run_watched(job("stuck"), "--stall-after", "1500ms")
    stalls = [each for each in outcome.live if "spin_kernel has not" in each["summary"]]
    assert stalls[-1]["ranks"] == [1] and "rank 0" in evidence(stalls[-1], "Waiting")


@pytest.mark.parametrize("name", ["bisect", "torch", "triton"])
def test_dumps_of_real_kernels(gpu, name):
    argv, function = {
        "bisect": lambda: (workload("bisect", "--fault", "spin"), "Bisect"),
        "torch": lambda: (script("torch_hang"), "spin_kernel"),
        "triton": lambda: (script("triton_kernel", "6"), "settle"),
    }[name]()
    outcome = gpu.run_watched(argv, "--stall-after", "2s", "--on-hang", "kill", "--gpu-dump")
    inside = outcome.report.only("kernel-hang")["inside"]
    assert any(function in place["function"] for place in [inside, *inside["callers"]])
    assert (inside["line"] == 0) == (name == "torch")
    assert name != "bisect" or inside["work_items"]["examples"][0]["group"] == [37, 0, 0]
