"""`clinspect report`, `log` and `stats`."""

import time
from collections import Counter

import pytest
from harness import CLWATCH, argument, blames, scenario, workload


def test_latest_trace_is_the_default(box):
    for name in ("launch_then_read_elsewhere", "healthy"):
        assert box.run([CLWATCH, "run", "--", *scenario(name)]).returncode == 0
    assert box.report().processes[0]["argv"][1] == "healthy"
    assert box.inspect("report").returncode == 0


@pytest.mark.parametrize("command", ["report", "log", "stats", "memory"])
def test_path_that_holds_no_trace(box, command):
    (box.path / "empty").mkdir()
    (box.path / "letter.txt").write_text("Dear reader\n")
    for path in ("missing", "empty", "letter.txt"):
        result = box.inspect(command, path)
        assert (result.returncode, result.stdout) == (2, "")
        (line,) = result.stderr.splitlines()
        assert path in line
    assert box.inspect(command).returncode == 2


def test_state_at_an_earlier_moment(box):
    watch = box.watch(scenario("slow_kernel"), "--stall-after", "300ms")
    watch.wait_for_finding("kernel-hang", "slow-kernel")
    while_stuck = time.time()
    watch.outlast(0)  # Or the kernel may end within the rounding of that time.
    box.go()
    outcome = watch.finish()
    assert outcome.report.problems == []
    then = box.report(outcome.trace, "--at", f"@{while_stuck:.3f}")
    assert then.only("kernel-hang", "slow-kernel")["resolved"] is False
    assert box.report(outcome.trace, "--at", "1ms").findings == []

    mistyped = box.inspect("report", outcome.trace, "--at", "teatime")
    assert mistyped.returncode == 2
    assert "teatime" in mistyped.stderr


def test_time_of_day_before_the_trace_is_not_tomorrow(box):
    trace = box.run_watched(scenario("healthy")).trace
    entries = box.log(trace)
    hour = entries[0]["time_ns"] // 10**9 // 3600
    box.env["TZ"] = f"HERE{hour % 24 - 12:+d}"  # So it began between 12:00 and 13:00.
    assert box.log(trace, "--since", "09:00") == entries
    assert box.log(trace, "--until", "09:00") == []


def test_all_files_of_a_folder_are_that_trace(box):
    outcome = box.run_watched(scenario("healthy"))
    assert box.report(*outcome.trace.iterdir()).processes == outcome.report.processes


def test_stats_count_and_time_each_variant(box):
    steps = 5
    outcome = box.run_watched(workload("train", "--steps", steps))
    stats = box.inspect_json("stats", outcome.trace)
    gemms = {row["build_options"] or "": row for row in stats["kernels"] if row["name"] == "sgemm"}
    launches = {options: row["count"] for options, row in gemms.items()}
    assert launches == {"": 2 * steps, "-DTRANS_B -DSPLIT_K": 2 * steps, "-DTRANS_A": steps}
    for row in gemms.values():
        assert row["completed"] == row["timed"] == row["count"]
        assert 0 < row["min_ns"] <= row["mean_ns"] <= row["max_ns"]
    calls = {row["name"]: row["count"] for row in stats["calls"]}
    assert calls == outcome.report.processes[0]["calls"]
    assert "softmax_bwd" in box.inspect("stats", outcome.trace).stdout


def test_log_lists_every_call_in_time_order(box):
    outcome = box.run_watched(scenario("healthy"))
    entries = box.log(outcome.trace)
    assert Counter(entry["call"] for entry in entries) == outcome.report.processes[0]["calls"]
    times = [entry["time_ns"] for entry in entries]
    assert times == sorted(times)
    assert all(entry["returned"] and entry["result"] == 0 for entry in entries)

    launches = box.log(outcome.trace, "--call", "clEnqueueND*", "--stacks")
    assert [argument(entry, "tag") for entry in launches] == list(range(11))
    assert blames(launches[-1], "healthy-launch")
    assert "tag=10" in box.inspect("log", outcome.trace, "--kernel", "count").stdout


def test_log_shows_what_never_returned(box):
    trace = box.catch(scenario("spin"), "kernel-hang", at="spin").trace
    calls = [(entry["call"], entry["returned"]) for entry in box.log(trace, "--unfinished")]
    assert calls == [("clEnqueueNDRangeKernel", True)] * 2 + [("clEnqueueReadBuffer", False)]
