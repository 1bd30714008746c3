"""`clinspect report`, `log` and `stats` on traces that the shim leaves by itself."""

import json
import re
import signal
from collections import Counter
from datetime import UTC, datetime

from harness.paths import CLINSPECT, SHIM, scenario


def shim(trace, **more):
    return {"LD_PRELOAD": SHIM, "CLWATCH_DIR": trace, "CLWATCH_STALL_AFTER": "500ms", **more}


def record(box, name):
    trace = box.new_path("trace")
    assert box.run(scenario(name), shim(trace, CLWATCH_STALL_AFTER="10m")).returncode == 0
    return trace


def record_hangs(box, name, environments=({},), ready=lambda trace: True):
    """One process for each environment, all in one trace, killed once each has hung."""
    trace = box.new_path("trace")
    processes = [box.start(scenario(name), shim(trace, **more)) for more in environments]

    def all_hang():
        output = box.inspect("report", trace, "--json").stdout
        findings = json.loads(output)["findings"] if output else []
        hung = {f["pid"] for f in findings if f["kind"] == "kernel-hang" and not f["resolved"]}
        return len(hung) == len(processes) and ready(trace)

    processes[0].wait_for(all_hang, "a hang in every process")
    for process in processes:
        process.send_signal(signal.SIGKILL)
        process.wait()
    return trace


def test_log_stats_and_report_agree(box):
    trace = record(box, "healthy")
    log = box.log(trace)
    calls = box.inspect_json("report", trace)["processes"][0]["calls"]
    stats = box.inspect_json("stats", trace)
    assert Counter(entry["call"] for entry in log) == calls
    assert {row["name"]: row["count"] for row in stats["calls"]} == calls
    assert [entry["time_ns"] for entry in log] == sorted(entry["time_ns"] for entry in log)

    launches = [entry["command"] for entry in box.log(trace, "--call", "*NDRange*")]
    tags = [arg["value"] for launch in launches for arg in launch["args"] if arg["name"] == "tag"]
    assert tags[-10:] == list(range(1, 11))
    on_device = sum(launch["device_end_ns"] - launch["device_start_ns"] for launch in launches)
    (kernel,) = stats["kernels"]
    assert (kernel["count"], kernel["total_ns"]) == (len(launches), on_device)
    assert box.log(trace, "--failed") == box.log(trace, "--unfinished") == []

    piped = box.run(["sh", "-c", 'trap \'\' PIPE; "$0" log "$1" --json | true', CLINSPECT, trace])
    assert piped.stderr == ""
    for option, value in [("--since", "noon"), ("--call", "clNothing"), ("--pid", "-1")]:
        refused = box.inspect("log", trace, option, value)
        assert refused.returncode == 2
        assert re.fullmatch(f"clinspect: {option}: .*'{value}'.*\n", refused.stderr)


def test_report_at_a_moment(box):
    trace = record_hangs(box, "spin")
    (launch, *_) = box.log(trace, "--unfinished", "--call", "clEnqueue*")
    (start,) = [process["started_ns"] for process in box.inspect_json("report", trace)["processes"]]
    before = launch["time_ns"] - 10_000
    clock = datetime.fromtimestamp(before / 1e9, UTC).isoformat()
    for moment in [f"{before - start}ns", clock, f"@{before / 1e9:.6f}"]:
        early = box.inspect_json("report", trace, "--at", moment)
        assert abs(early["at_ns"] - before) < 2000
        assert "kernel-hang" not in [finding["kind"] for finding in early["findings"]]
    assert box.report(trace, "--at", "-0s").one("kernel-hang", at="spin")
    assert box.inspect("report", trace, "--at", "-9h").returncode == 2


def test_log_of_a_hang_longer_than_its_window(box):
    def blocked(trace):
        return box.log(trace, "--unfinished", "--call", "clFinish")

    trace = record_hangs(box, "deep_queue", ready=blocked)
    number = box.report(trace).one("kernel-hang")["command"]["id"]
    (stuck,) = box.log(trace, "--command", str(number))
    assert stuck["returned"]
    assert stuck["command"]["state"] == "unfinished"
    assert "NOT RETURNED" in box.inspect("log", trace, "--call", "clFinish").stdout


def test_ranks_with_one_fault_are_grouped(box):
    launchers = [{"OMPI_COMM_WORLD_RANK": 0}, {"RANK": 1, "SLURM_PROCID": 9}]
    trace = record_hangs(box, "spin", launchers)
    hangs = [finding for finding in box.report(trace).problems if finding["kind"] == "kernel-hang"]
    assert sorted(finding["rank"] for finding in hangs) == [0, 1]
    assert hangs[0]["group"] == hangs[1]["group"]
    text = box.inspect("report", trace).stdout
    assert text.count("HANG") == 1
    assert "the same in 2 processes: ranks 0-1" in text
    assert "\x1b" not in text
