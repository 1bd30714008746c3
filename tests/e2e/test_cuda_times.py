"""Which CUDA launches are timed, and what the totals make of the rest."""

import pytest
from harness.gpu import cuda, run_both_ways


def kernels(gpu, outcome):
    rows = gpu.inspect_json("stats", outcome.trace)["kernels"]
    return {row["short_name"].partition("<")[0]: row for row in rows}


def timed(gpu, outcome):
    return {name: row["timed"] for name, row in kernels(gpu, outcome).items()}


def test_no_timed_event_stands_beside_a_launch_that_asks_to_overlap(gpu):
    outcome = run_both_ways(gpu, cuda("overlap"))
    # Nothing tells before the first Add that an overlap will follow it.
    assert timed(gpu, outcome) == {"Spin": 30, "Add": 1, "Check": 0}
    stats = gpu.inspect_json("stats", outcome.trace)
    assert [row["accuracy"] for row in stats["queues"] if row["count"] >= 90] == ["partial"]
    check = kernels(gpu, outcome)["Check"]
    assert (check["completed"], check["total_ns"], check["accuracy"]) == (30, None, None)


@pytest.mark.parametrize(("variant", "mode"), [("refused", "auto"), ("allowed", "full")])
def test_all_are_timed_without_the_request_or_in_full_mode(gpu, variant, mode):
    outcome = gpu.run_watched(cuda("overlap", variant), "--mode", mode)
    assert timed(gpu, outcome) == {"Spin": 30, "Add": 30, "Check": 30}


@pytest.mark.double_only
def test_a_fault_among_overlapping_launches_is_among_the_candidates(gpu):
    fault = gpu.run_watched(cuda("fault_in_overlap")).report.only("device-lost")
    values = [each["args"][0]["value"] for each in fault["candidates"]]
    assert -1 in values and len(values) <= 64, fault


def test_untimed_launches_count_with_times_that_are_taken_later(gpu):
    outcome = gpu.run_watched(cuda("timed_late"))
    spin = kernels(gpu, outcome)["Spin"]
    assert (spin["count"], spin["timed"], spin["accuracy"]) == (25, 5, "estimate")
    assert spin["total_ns"] >= 25 * spin["min_ns"] >= 25 * 19_000_000
    assert "estimate" in gpu.inspect("stats", outcome.trace).stdout


def test_one_outlier_is_not_multiplied(gpu):
    spin = kernels(gpu, gpu.run_watched(cuda("timed_late", "outlier")))["Spin"]
    assert spin["max_ns"] < spin["total_ns"] < 25 * spin["mean_ns"]


def test_a_rare_launch_that_is_long_is_timed(gpu):
    rows = kernels(gpu, gpu.run_watched(cuda("rare_and_long")))
    assert rows["Spin"]["timed"] >= 10 and rows["Check"]["timed"] < rows["Check"]["count"] / 2
    assert rows["Spin"]["total_ns"] >= 20 * 4_900_000


def test_the_time_of_a_short_kernel_is_marked_as_an_estimate_in_every_view(gpu):
    outcome = gpu.run_watched(cuda("overlap"), "--mode", "full")
    commands = [each["command"] for each in gpu.log(outcome.trace) if each.get("command")]
    marked = 0
    for command in commands:
        short = command["device_end_ns"] - command["device_start_ns"] < 30_000
        assert command["accuracy"] == ("estimate" if short else "measured")
        marked += short
    assert marked and kernels(gpu, outcome)["Check"]["accuracy"] == "estimate"
    assert gpu.inspect("log", outcome.trace).stdout.count("(≈ ") == marked
    exported = gpu.new_path("export")
    gpu.inspect("export", "--perfetto", exported, outcome.trace)
    assert exported.read_text().count('"accuracy":"estimate"') == marked
