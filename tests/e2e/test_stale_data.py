"""Waits that return early, and accesses that nothing orders."""

import pytest
from harness import blames, scenario, workload


@pytest.mark.parametrize("wait", [0, 1], ids=["clFinish", "clWaitForEvents"])
def test_wait_returns_while_its_event_is_incomplete(box, wait):
    box.use_faults("early-wait=2")
    outcome = box.run_watched(scenario("wait_for_held_launch", wait))
    assert outcome.returncode == 0
    finding = outcome.report.only("early-return", "held-launch")
    assert finding["confidence"] == "proven"
    assert finding["command"]["id"] == 2


def test_launch_takes_a_fraction_of_its_steady_time(box):
    box.use_faults("early-completion=30")
    # Long launches, so that the early one is short beside them even on a loaded machine.
    outcome = box.run_watched(workload("fir", "--blocks", "32", "--taps", "4096"))
    assert "STALE" in outcome.stdout
    finding = outcome.report.one("early-return")
    assert finding["confidence"] == "likely"
    # Each block is a write, a launch and a read.
    assert (finding["command"]["kernel"], finding["command"]["id"]) == ("fir", 3 * 30 - 1)


def check_unordered(outcome, *marks):
    finding = outcome.report.only("unordered-access")
    assert any(blames(finding, mark) for mark in marks)


def test_launch_on_one_queue_and_read_on_another(box, each_driver):
    outcome = box.run_watched(scenario("launch_then_read_elsewhere"))
    check_unordered(outcome, "unordered-launch", "unordered-read")


def test_blocking_write_is_not_completion(box, each_driver):
    outcome = box.run_watched(scenario("blocking_write_then_launch_elsewhere"))
    check_unordered(outcome, "blocking-write", "launch-after-write")


@pytest.mark.parametrize(("rows", "kinds"), [(8, ["unordered-access"]), (4, [])])
def test_regions_race_if_they_cover_their_buffer(box, rows, kinds):
    assert box.run_watched(scenario("rows_written_and_read_elsewhere", rows)).report.kinds == kinds


def test_out_of_order_queue_orders_nothing(box):
    outcome = box.run_watched(scenario("launch_then_read_out_of_order"))
    check_unordered(outcome, "out-of-order-launch", "out-of-order-read")


def test_fir_filter_that_does_not_wait(box):
    report = box.run_watched(workload("fir", "--blocks", "10", "--fault")).report
    assert set(report.kinds) == {"unordered-access"}
    assert "fir.cc" in str(report.problems[0]["stack"])
