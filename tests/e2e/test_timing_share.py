"""--mode auto on a driver where timing costs: every command is followed, and a share is timed."""

import pytest
from harness import argument, scenario, workload


@pytest.fixture(autouse=True)
def nvidia(box):
    box.use_faults("nvidia")


def kernel_row(box, argv, *options):
    trace = box.run_watched(argv, *options).trace
    return box.inspect_json("stats", trace)["kernels"][0], box.inspect("stats", trace).stdout


@pytest.mark.parametrize("mode", ["auto", "sampled"])
def test_short_launches_are_timed_in_part_and_totals_say_so(box, mode):
    row, text = kernel_row(box, scenario("bursts", 100), "--mode", mode)
    assert 20 < row["timed"] < row["completed"] == 10001
    assert row["total_ns"] > (row["mean_ns"] + 1) * row["timed"]
    assert "timed" in text


def test_full_times_all(box):
    row, _ = kernel_row(box, scenario("bursts", 100), "--mode", "full")
    assert row["timed"] == row["completed"] == 10001


def test_the_culprit_is_exact_and_has_a_usual_time(box):
    outcome = box.catch(
        scenario("familiar_kernel_in_burst", 23), "kernel-hang", at="familiar-in-burst"
    )
    hang = outcome.report.only("kernel-hang", "familiar-in-burst")
    assert (argument(hang, "tag"), hang["confidence"]) == (23, "proven")
    assert hang["command"]["usual_ns"] > 0


def test_long_launches_are_all_timed(box):
    box.use_faults("early-completion=30", "nvidia")
    outcome = box.run_watched(workload("fir", "--blocks", "32", "--taps", "4096"))
    assert outcome.report.one("early-return")["command"]["id"] == 3 * 30 - 1
