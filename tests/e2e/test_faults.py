"""The evidence outlives kills, full disks and power cuts, and the program outlives the tool."""

import os
import shlex
import shutil
import signal
from pathlib import Path

import pytest
from harness import CLWATCH, SHIM, TEST_LIB, is_running, scenario, wait_until
from harness.hosts import RESULT, WORK, host, preloaded, whole_calls

# More records than shared memory holds, also when compressed.
FLOOD = 600_000


def words(*argv):
    return shlex.join(map(str, argv))


def in_namespace(box, script, *options):
    """Runs a shell script with mounts of its own."""
    unshare = ["unshare", "--mount", *options, *(["--map-root-user"] if os.geteuid() else [])]
    (box.path / "small").mkdir()
    probe = box.run([*unshare, "mount", "-t", "tmpfs", "none", "small"])
    if probe.returncode != 0:
        pytest.skip(f"private mounts are not permitted here: {probe.stderr.strip()}")
    return box.run([*unshare, "sh", "-ec", script])


def assert_ran_with_one_warning(result, cause):
    assert (result.returncode, result.stdout) == (0, "ready\n" + RESULT), result.stderr
    (warning,) = result.stderr.splitlines()
    assert warning.startswith("clwatch: ") and cause in warning


def fills_returned(box):
    count = box.path / "count"
    return int.from_bytes(count.read_bytes(), "little") if count.exists() else 0


@pytest.mark.parametrize("watchdog", [True, False], ids=["watched", "preload alone"])
def test_kill_loses_no_published_call(box, watchdog):
    if watchdog:
        watch = box.watch(host("linked", "endless"))
        process, pid, trace = watch.process, watch.program_pid(), watch.trace
    else:
        process = box.start(host("linked", "endless"), preloaded(trace := "trace"))
        pid = process.pid
    process.wait_for(lambda: fills_returned(box) > 5000, "many fills")
    os.kill(pid, signal.SIGKILL)
    assert process.wait().returncode in (-signal.SIGKILL, 128 + signal.SIGKILL)
    (recorded,) = box.report(trace).processes
    assert recorded["lost_records"] == 0
    assert recorded["calls"]["clEnqueueFillBuffer"] - fills_returned(box) in (0, 1)


def test_report_names_what_was_in_flight_at_a_kill(box):
    program = box.start(scenario("deep_queue"), preloaded("trace") | {"CLWATCH_STALL_AFTER": "9m"})
    program.wait_for_output("ready")
    program.send_signal(signal.SIGKILL)
    program.wait()
    (queue,) = box.report("trace").processes[0]["in_flight"]
    assert queue["oldest"]["kernel"] == "count" and queue["commands"] > 30000
    assert any(frame.get("file", "").endswith("right_launch.cc") for frame in queue["stack"])


def test_crash_inside_an_enqueue_is_not_blamed_on_the_device(box):
    outcome = box.run_watched(host("linked", "crash-in-enqueue"))
    assert outcome.returncode == 128 + signal.SIGSEGV
    assert "inside the call" in outcome.report.only("device-lost")["summary"]


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "stopped"])
def test_program_does_not_wait_for_its_watchdog(box, blow):
    watch = box.watch(host("linked", "burst", FLOOD))
    watch.process.wait_for_output("ready")
    pid = watch.program_pid()
    watch.process.send_signal(blow)
    box.go()
    wait_until(lambda: not is_running(pid), "the program's end")
    assert watch.process.stdout == "ready\n" + RESULT
    if blow == signal.SIGSTOP:
        watch.process.send_signal(signal.SIGCONT)
        assert watch.finish().returncode == 0
    (calls,) = whole_calls(box.report(watch.trace))
    assert calls["clGetDeviceInfo"] == FLOOD


def test_new_watchdog_takes_over_from_a_killed_one(box):
    watch = box.watch(scenario("spin"), "--stall-after", "9m")
    pid = watch.program_pid()
    watch.process.send_signal(signal.SIGKILL)
    monitor = box.monitor("--pid", pid, "--stall-after", "500ms")
    monitor.wait_for_finding("kernel-hang", "spin")
    os.kill(pid, signal.SIGKILL)
    monitor.process.wait()
    box.report(watch.trace).only("kernel-hang", "spin")


def test_full_disk(box):
    box.go()
    program = words("env", f"LD_PRELOAD={SHIM}", *host("linked", "burst", FLOOD))
    script = f"mount -t tmpfs -o size=64k none small; CLWATCH_DIR=small {program}; cp -r small kept"
    assert_ran_with_one_warning(in_namespace(box, script), "No space left")
    report = box.report("kept")
    (process,) = report.processes
    assert report.kinds == []
    assert "OpenCL is idle" not in box.inspect("report", "kept").stdout
    # A call and its return are two records.
    assert process["lost_records"] >= 2 * (FLOOD - process["calls"].get("clGetDeviceInfo", 0)) > 0


def test_hang_is_still_announced_on_a_full_disk(box):
    watched = [CLWATCH, "run", "--out", "small", "--stall-after", "2s", "--on-hang", "kill", "--"]
    script = "mount -t tmpfs -o size=4k none small; head -c 4096 /dev/zero > small/filler; "
    result = in_namespace(box, script + words(*watched, *scenario("spin")))
    assert result.returncode == 124
    assert "HANG" in result.stderr and "right_launch.cc:" in result.stderr


def test_read_only_folder(box):
    box.go()
    program = words("env", f"LD_PRELOAD={SHIM}", *host("linked", "burst", 1000))
    script = f"mount -t tmpfs -o ro none small; CLWATCH_DIR=small/trace {program}"
    assert_ran_with_one_warning(in_namespace(box, script), "small/trace")


def test_full_shared_memory(box):
    box.go()
    watched = words(CLWATCH, "run", "--out", "trace", "--", *host("linked", "burst", 1000))
    script = f"mount -t tmpfs -o size=64k none /dev/shm; {watched}; ls /dev/shm"
    assert_ran_with_one_warning(in_namespace(box, script), "/dev/shm")
    (calls,) = whole_calls(box.report("trace"))
    assert calls["clGetDeviceInfo"] == 1000


def test_file_size_limit(box):
    box.go()
    limited = ["prlimit", "--fsize=65536", CLWATCH, "run", "--out", "trace", "--"]
    result = box.run([*limited, *host("linked", "burst", 100_000)])
    assert_ran_with_one_warning(result, "File too large")
    report = box.report("trace")
    (process,) = report.processes
    assert report.kinds == []
    assert process["calls"].get("clGetDeviceInfo") == 100_000 or process["lost_records"] > 0


class PowerCut:
    """What tests/hosts/power_cut.c has seen synced."""

    def __init__(self, box):
        self._box = box
        self.kept = box.path / "synced"
        for folder in ("names", "contents"):
            (self.kept / folder).mkdir(parents=True)
        self.library = TEST_LIB / "libpower_cut.so"
        box.env["POWER_CUT"] = str(self.kept)

    def survivors(self, kept, trace):
        """A copy of the trace that holds only what had been synced, by content and by name."""
        copy = self._box.new_path("after-the-cut")
        copy.mkdir()
        for path in (kept / "contents").iterdir():
            if all((kept / "names" / name).exists() for name in (path.name, trace.name)):
                shutil.copy(path, copy)
        return copy


def test_power_cut_at_the_moment_of_a_finding(box):
    cut = PowerCut(box)
    options = ["--out", "trace", "--stall-after", "2s", "--on-hang", "kill"]
    options += ["--on-finding", "cp -rT synced at-finding"]
    result = box.run(
        [CLWATCH, "run", *options, "--", *scenario("spin")], {"LD_PRELOAD": cut.library}
    )
    assert result.returncode == 124
    copy = cut.survivors(box.path / "at-finding", Path("trace"))
    box.report(copy).only("kernel-hang", "spin")


def test_trace_is_synced_with_no_watchdog_and_no_finding(box):
    cut = PowerCut(box)
    env = {"LD_PRELOAD": f"{SHIM} {cut.library}", "CLWATCH_DIR": "trace"}
    program = box.start(host("linked", "close-output"), env)

    def all_synced():
        copy = cut.survivors(cut.kept, Path("trace"))
        return "clReleaseContext" in box.inspect("log", copy).stdout and copy

    assert whole_calls(box.report(program.wait_for(all_synced, "a sync"))) == [WORK]
    box.go()
    assert program.wait().returncode == 0


def test_short_lived_threads(box):
    """There are more of them than chunks in shared memory."""
    outcome = box.run_watched(host("linked", "threads", 2000))
    (calls,) = whole_calls(outcome.report)
    assert (outcome.returncode, calls["clEnqueueFillBuffer"]) == (0, 2000)


def test_64_processes_at_once(box):
    outcome = box.run_watched(host("linked", "fork", 64), "--stall-after", "1m")
    assert (outcome.returncode, outcome.stdout) == (0, RESULT * 65)
    assert whole_calls(outcome.report) == [WORK] * 65


def test_reused_pid(box):
    """The watchdog is stopped for the handover, so that no thread of its own takes the number."""
    inner = f"""{words(*host("linked", "close-output"))} > first & pid=$!
        until [ -s first ] && [ ! -e /proc/$pid/fd/1 ]; do sleep 0.05; done
        kill -STOP $PPID; kill -KILL $pid; wait
        echo $((pid - 1)) > /proc/sys/kernel/ns_last_pid
        {words(*host("linked"))} & kill -CONT $PPID; wait"""
    watched = words(CLWATCH, "run", "--out", "trace", "--", "sh", "-c", inner)
    script = f"mount -t tmpfs none /dev/shm; {watched}; ls /dev/shm"
    result = in_namespace(box, script, "--pid", "--fork", "--mount-proc")
    assert (result.returncode, result.stdout) == (0, RESULT), result.stderr
    report = box.report("trace")
    assert len({process["pid"] for process in report.processes}) == 1
    assert whole_calls(report) == [WORK] * 2
