"""Which launch is blamed in a stream of many, when all are followed and under --mode sampled."""

import pytest
from harness.gpu import cuda

KILL = ("--stall-after", "1s", "--on-hang", "kill")
SAMPLED = ("--mode", "sampled")


def hang_of(gpu, program, mark, *options):
    outcome = gpu.run_watched(program, *KILL, *options, env={"CLWATCH_CUDA_GDB": "none"})
    assert outcome.returncode == 124, outcome.stderr
    return outcome.report.only("kernel-hang", mark)


@pytest.mark.parametrize(
    ("scenario", "mark"),
    [("hang_in_burst", "cuda-spin-in-burst"), ("hang_after_race", "cuda-spin-after-race")],
)
def test_the_one_launch_is_named_though_its_events_are_reused(gpu, scenario, mark):
    hang = hang_of(gpu, cuda(scenario), mark)
    assert (hang["confidence"], hang["command"]["kernel"]) == ("proven", "Spin")


@pytest.mark.parametrize("variant", ["middle", "last", "beside"])
def test_sampled_has_the_stuck_launch_among_few_candidates(gpu, variant):
    hang = hang_of(gpu, cuda("hang_in_burst", variant), None, *SAMPLED)
    suspects = hang.get("candidates") or [hang["command"]]
    assert suspects[0]["kernel"] == "Spin" and len(suspects) <= 32, hang


def test_sampled_takes_no_launch_that_it_did_not_see_end_for_stuck(gpu):
    outcome = gpu.run_watched(cuda("bursts_and_pauses"), *KILL, *SAMPLED)
    assert (outcome.returncode, outcome.report.findings) == (0, [])
    rows = gpu.inspect_json("stats", outcome.trace)["kernels"]
    check = next(row for row in rows if row["short_name"] == "Check")
    assert check["count"] == check["completed"] == 4000 > 4 * check["timed"]


@pytest.mark.double_only
@pytest.mark.parametrize(("mode", "most"), [("auto", 16), ("sampled", 32)])
def test_a_fault_in_a_burst_is_among_the_candidates(gpu, mode, most):
    fault = gpu.run_watched(cuda("fault_in_burst"), "--mode", mode).report.only("device-lost")
    values = [each["args"][0]["value"] for each in fault.get("candidates") or [fault["command"]]]
    assert -1 in values and len(values) <= most, fault
