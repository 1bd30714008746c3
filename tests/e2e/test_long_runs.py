"""A run of any length: what trimming keeps, what the report reads, and an outrun watchdog."""

import signal
import time

import pytest
from harness import wait_until
from harness.browser import show
from harness.gpu import cuda
from harness.hosts import preloaded

pytestmark = pytest.mark.double_only

SMALL = ("--max-trace", "64K")
KILL = ("--stall-after", "1s", "--on-hang", "kill")
PATIENT = ("--stall-after", "10m")  # A watchdog then never skips.
ENOUGH_TO_TRIM = 10_000
ENOUGH_FOR_CHECKPOINTS = 320_000


def parts_written(trace):
    return max(int(path.suffixes[0][1:]) for path in trace.glob("*.[0-9]*.clw"))


def test_a_hang_after_trimming_has_its_usual_time(gpu):
    gpu.go()
    outcome = gpu.run_watched(cuda("long_run_then_hang", ENOUGH_TO_TRIM), *SMALL, *KILL)
    assert outcome.returncode == 124
    assert outcome.report.processes[0]["history_dropped"]
    assert not any(entry.get("call") == "cuMemFree" for entry in gpu.log(outcome.trace))
    command = outcome.report.only("kernel-hang", at="long-run-spin")["command"]
    assert command["completed_before"] == 5 and command["usual_ns"] >= 40e6


def test_stats_memory_and_the_page_cover_dropped_history(gpu, browser):
    trace = gpu.run_watched(cuda("long_run", ENOUGH_TO_TRIM), *SMALL).trace
    stats = gpu.inspect_json("stats", trace)
    (covered,) = stats["coverage"]
    assert covered["totals"] and covered["started_ns"] < covered["whole_from_ns"]
    spin, add = stats["kernels"]
    assert (spin["count"], spin["completed"], add["count"]) == (6, 6, 300)
    assert spin["total_ns"] >= 6 * 40e6
    waits = next(call for call in stats["calls"] if call["name"] == "cuStreamSynchronize")
    assert waits["count"] == waits["total_ns"] // waits["mean_ns"] == 8
    assert sum(row["completed"] for row in stats["pace"]) == 6 + 300 + 1

    (device,) = gpu.inspect_json("memory", trace)["devices"]
    assert device["peak_in_totals"] and device["peak_bytes"] == (64 << 20) + 4096
    for view in ("stats", "memory"):
        assert gpu.inspect(view, trace).stdout.startswith("This covers the whole run")

    show(gpu, browser, trace, status=0)
    assert browser.value("data.kernels.map((kernel) => kernel.launches)") == [6, 300]
    assert "peak 64 MiB" in browser.texts("#memory figcaption")[0]
    assert "commands/s" in browser.texts("#pace figcaption")[0]


def test_the_report_does_not_read_again_what_a_watchdog_has_checked(gpu):
    outcome = gpu.run_watched(cuda("refusal_then_long_run", ENOUGH_FOR_CHECKPOINTS), *PATIENT)
    (process,) = outcome.report.processes
    assert process["history_unread"] and not process["history_dropped"]
    assert process["calls"]["cuLaunchKernel"] == 1
    recalled = outcome.report.only("call-failed", at="long-run-refusal")
    assert "Not read" in gpu.inspect("report", outcome.trace).stdout
    assert gpu.report(outcome.trace, "--ignore", "call-failed").data["verdict"] == "ok"

    whole = gpu.report(outcome.trace, "--all")
    assert not whole.processes[0]["history_unread"]
    assert whole.only("call-failed")["summary"] == recalled["summary"]

    # Without the watchdog's notes, it is a trace that nobody has checked.
    next(outcome.trace.glob("*.notes.clw")).unlink()
    result = gpu.inspect("report", outcome.trace)
    first_screen, rest = result.stdout.split("Reading the older history too")
    assert first_screen.startswith("UNSURE") and "no watchdog has checked" in first_screen
    assert recalled["summary"][:40] in rest and result.returncode == 1


def test_a_trace_that_no_watchdog_saw_is_trimmed_to_its_checkpoints(gpu):
    trace, limit = gpu.path / "trace", 32 << 20
    env = preloaded(trace) | {"CLWATCH_MAX_TRACE": limit}
    assert gpu.run(cuda("long_run", ENOUGH_FOR_CHECKPOINTS), env).returncode == 0
    assert list(trace.glob("*.base.clw")) and list(trace.glob("*.checkpoint"))
    assert sum(path.stat().st_size for path in trace.iterdir()) < 1.25 * limit
    assert gpu.report(trace).data["verdict"] == "unsure"
    assert [kernel["count"] for kernel in gpu.inspect_json("stats", trace)["kernels"]] == [6, 300]


@pytest.mark.parametrize(("limit", "parts"), [("32M", 14), ("1M", 60)])
def test_a_watchdog_that_is_outrun_skips_ahead_and_finds_the_hang(gpu, limit, parts):
    watch = gpu.watch(cuda("hang_beside_endless_calls", 1000), "--max-trace", limit, *KILL)
    watch.process.wait_for_output("ready")
    wait_until(lambda: gpu.has_calls(watch.trace), "a trace")
    # A watchdog that gets no processor time is outrun on any machine.
    watch.process.send_signal(signal.SIGSTOP)
    gpu.go()
    watch.process.wait_for(lambda: parts_written(watch.trace) >= parts, "a long trace")
    watch.process.send_signal(signal.SIGCONT)
    outcome = watch.finish()
    assert outcome.returncode == 124
    assert "skips" in outcome.stderr and "went unchecked" in outcome.stderr
    (hang,) = (finding for finding in outcome.live if finding["severity"] == "error")
    assert hang["kind"] == "kernel-hang"
    assert outcome.report.only("kernel-hang", at="long-run-spin")


def test_a_monitor_that_falls_behind_still_copies_the_whole_trace(gpu):
    own, copied = gpu.path / "own", gpu.path / "copy"
    program = gpu.start(cuda("long_run_then_hang", ENOUGH_FOR_CHECKPOINTS), preloaded(own))
    program.wait_for_output("ready")
    watch = gpu.monitor("--pid", program.pid, "--out", copied, *KILL)
    watch.process.wait_for(lambda: list(copied.glob("*.clw")), "a copy")
    watch.process.send_signal(signal.SIGSTOP)
    gpu.go()
    program.wait_for(lambda: len(list(own.glob("*.checkpoint"))) >= 3, "checkpoints")
    time.sleep(1)  # What it has yet to read is then too old.
    watch.process.send_signal(signal.SIGCONT)
    watch.process.wait()
    copy = gpu.report(copied, "--all")
    assert copy.only("kernel-hang")["command"]["completed_before"] == 5
    assert (copy.processes[0]["lost_records"], copy.processes[0]["history_dropped"]) == (0, False)


def test_a_program_that_uses_nothing_twice_is_sound_after_trimming(gpu):
    outcome = gpu.run_watched(cuda("all_new_at_each_step", 6000), "--max-trace", "100K")
    assert outcome.returncode == 0 and set(outcome.report.kinds) <= {"slowdown"}
    assert outcome.report.processes[0]["history_dropped"]
    kernels = gpu.inspect_json("stats", outcome.trace)["kernels"]
    assert sum(kernel["completed"] for kernel in kernels) == 3 * 6000
