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


def test_releasing_a_queue_is_no_wait(box):
    check_unordered(box.run_watched(scenario("release_instead_of_wait")), "read-after-release")


def test_one_queue_that_is_never_waited_for_is_one_finding(box):
    race = box.run_watched(scenario("set_up_elsewhere")).report.only(
        "unordered-access", "first-use"
    )
    assert blames(race["related"][-1], "third-use")
    lines = [(line["label"], line["text"]) for line in race["evidence"]]
    assert ("In all", "3 places with these queues") in lines


def test_kernel_that_hangs_on_a_flag_gets_no_advice_to_order_it(box):
    outcome = box.catch(scenario("spin_on_flag", 0), "kernel-hang", at="await-flag")
    assert "raise on queue 2" in str(outcome.report.only("kernel-hang")["evidence"])
    assert "unordered-access" not in [finding["kind"] for finding in outcome.live]


def test_kernel_that_gets_its_flag(box):
    race = box.run_watched(scenario("spin_on_flag", 1)).report.only("unordered-access")
    assert "split that kernel" in race["advice"]


def test_finding_outlives_its_records(box):
    watch = box.watch(scenario("early_race"), "--max-trace", "200K")
    live = watch.wait_for_finding("unordered-access", "unordered-read")
    box.go()
    report = watch.finish().report
    assert report.processes[0]["history_dropped"]
    race = report.only("unordered-access", "unordered-read")
    assert (race["summary"], race["advice"]) == (live["summary"], live["advice"])
    assert race["evidence"][-1]["label"] == "Recalled"


def test_fir_filter_that_does_not_wait(box):
    report = box.run_watched(workload("fir", "--blocks", "10", "--fault")).report
    assert set(report.kinds) == {"unordered-access"}
    assert "fir.cc" in str(report.problems[0]["stack"])
