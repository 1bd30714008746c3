"""The memory ledger, backlog, leaks and churn."""

import re

from harness import blames, marked_line, scenario, workload


def place(mark):
    return "{}:{}".format(*marked_line(mark))


def test_allocation_that_crosses_the_limit(box, each_driver):
    outcome = box.run_watched(scenario("grow_to_80_mib"), "--mem-limit", "64MiB")
    assert outcome.returncode == 0
    outcome.report.only("overcommit", "passes-64-mib")
    assert place("biggest-holder") in box.inspect("report", outcome.trace).stdout


def test_warning_near_the_limit(box):
    outcome = box.run_watched(scenario("grow_to_80_mib"), "--mem-limit", "82 MiB")
    (finding,) = outcome.report.findings
    assert (finding["kind"], finding["severity"]) == ("overcommit", "warning")


def test_late_failure_is_tied_to_the_allocation(box):
    box.use_faults("late-allocation-failure=64")
    outcome = box.run_watched(scenario("grow_to_80_mib"))
    assert "launch: -4" in outcome.stdout
    assert outcome.report.only("overcommit", "passes-64-mib")["severity"] == "error"
    text = box.inspect("report", outcome.trace).stdout
    assert "CL_MEM_OBJECT_ALLOCATION_FAILURE" in text


def test_allocation_that_fails(box):
    box.use_faults("late-allocation-failure=64")
    outcome = box.run_watched(scenario("refused_allocation"))
    assert "allocation: -4" in outcome.stdout
    outcome.report.only("overcommit", "refused")


def test_images_and_svm_count(box):
    outcome = box.run_watched(scenario("images_and_svm"), "--mem-limit", "64MiB")
    outcome.report.only("overcommit", "svm")


def test_processes_on_one_device_are_summed(box):
    holder = " ".join(str(word) for word in scenario("hold_40_mib"))
    watch = box.watch(["sh", "-c", f"{holder} & {holder}; wait"], "--mem-limit", "64MiB")
    watch.wait_for_finding("overcommit", "hold")
    box.go()
    report = watch.finish().report
    assert len(report.processes) == 2
    report.only("overcommit", "hold")


def test_released_buffers_pinned_by_a_backlog(box):
    outcome = box.run_watched(scenario("run_ahead"))
    backlog = outcome.report.one("queue-backlog")
    assert blames(backlog, "run-ahead-launch") or blames(backlog, "run-ahead-buffer")
    assert re.search(r"\d MiB", backlog["summary"])
    assert not outcome.report.all("overcommit")
    assert not outcome.report.all("memory-leak")


def test_pinned_buffers_pass_the_limit(box):
    outcome = box.run_watched(scenario("run_ahead"), "--mem-limit", "100MiB")
    outcome.report.one("overcommit", "run-ahead-buffer")


def test_event_leak(box):
    box.run_watched(scenario("leak_events")).report.only("event-leak", "leaked-event")


def test_memory_leak(box):
    outcome = box.run_watched(scenario("leak_buffers"))
    outcome.report.one("memory-leak", "leaked-buffer")
    text = box.inspect("memory", outcome.trace).stdout
    assert place("leaked-buffer") in text
    assert re.search(r"300(\.0)? MiB", text)


def test_pile_that_is_released_only_after_the_work(box):
    leak = box.run_watched(scenario("keep_buffers")).report.only("memory-leak", "kept-buffer")
    assert "200 buffers" in leak["summary"] and "released only after" in leak["summary"]
    assert box.run_watched(scenario("keep_buffers", 1)).report.findings == []


def test_devices_whose_addresses_differ_only_in_the_domain(box):
    box.use_faults("amd-topology")
    box.env["POCL_DEVICES"] = "pthread pthread"
    apart, together = (
        box.run_watched(scenario("two_devices", same), "--mem-limit", "64MiB") for same in (0, 1)
    )
    assert (apart.report.kinds, together.report.kinds) == ([], ["overcommit"])


def test_memory_command_shows_the_peak(box):
    trace = box.run_watched(scenario("grow_to_80_mib")).trace
    text = box.inspect("memory", trace).stdout
    assert re.search(r"peak.* 80(\.0)? MiB", text, re.IGNORECASE)
    assert place("biggest-holder") in text
    rig_cell = 8
    assert str((80 << 20) + rig_cell) in str(box.inspect_json("memory", trace))


WASTE = {"queue-backlog", "allocation-churn", "rebuild-churn", "memory-leak", "event-leak"}


def waste_in_gemm_loop(box, *arguments):
    outcome = box.run_watched(workload("gemm_loop", *arguments))
    assert outcome.returncode == 0
    found = [finding for finding in outcome.report.findings if finding["kind"] in WASTE]
    for finding in found:
        assert "gemm_loop.cc" in str(finding["stack"])
    return {finding["kind"] for finding in found}


def test_gemm_loop_that_never_waits(box):
    found = waste_in_gemm_loop(box, "--fault", "backlog", "--cycles", "100")
    assert found - {"allocation-churn"} == {"queue-backlog"}


def test_gemm_loop_that_allocates_for_each_product(box):
    found = waste_in_gemm_loop(box, "--fault", "allocations", "--cycles", "150", "--size", "64")
    assert found == {"allocation-churn"}


def test_gemm_loop_that_compiles_in_each_cycle(box):
    found = waste_in_gemm_loop(box, "--fault", "rebuilds", "--cycles", "25", "--size", "32")
    assert found == {"rebuild-churn"}


def test_gemm_loop_that_does_neither(box):
    assert waste_in_gemm_loop(box, "--cycles", "150", "--size", "64") == set()
