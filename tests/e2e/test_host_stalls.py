"""host-stall: locks, the GIL, children and pipes, and the waits that only look like stalls."""

import json
import signal
import sys

import pytest
from harness import CLWATCH, SHIM, blames, wait_until
from harness.gpu import cuda, evidence
from harness.host import QUICKLY, assert_silent, await_note, kill_at_stall, script, watch_strictly
from harness.pythons import VERSIONS, interpreter

pytestmark = pytest.mark.double_only


def shows(finding, mark):
    return any(
        blames(site, mark)
        for site in [finding, *finding.get("chain", []), *finding.get("related", [])]
    )


@pytest.mark.parametrize("version", ["system", *VERSIONS])
def test_a_cycle_of_locks_gives_each_thread_its_line(gpu, version):
    python = sys.executable if version == "system" else interpreter(version)
    hang = kill_at_stall(gpu, script("stuck", "lock_cycle", python))
    assert hang["confidence"] == "proven" and "deadlock: the main thread waits" in hang["summary"]
    assert blames(hang, "host-cycle-main") and shows(hang, "host-cycle-thread")


@pytest.mark.parametrize("version", ["system", "3.9", "3.13", "3.15"])
def test_the_gil_leads_to_its_holder(gpu, version):
    python = sys.executable if version == "system" else interpreter(version)
    hang = kill_at_stall(gpu, script("stuck", "gil", python))
    assert "for the GIL, which the main thread holds" in hang["summary"]
    assert blames(hang, "host-gil")


@pytest.mark.parametrize(
    ("argv", "words", "mark"),
    [
        (script("stuck", "join_with_lock"), "for a thread to end", "host-flush"),
        (script("stuck", "dead_helper"), "was ended by SIGKILL", "host-dead-helper"),
        (script("stuck", "dead_helper_on_socket"), "exited with status 3", None),
        (script("stuck", "stopped_helper"), "(sleep) is stopped by SIGTTOU", "host-stopped"),
        (script("stuck", "full_pipe"), "a full pipe that nobody is reading", None),
        (script("stuck", "file_lock"), "cache.lock", "host-flock"),
        (cuda("mutex_cycle"), "deadlock", "host-mutex-cycle"),
        (cuda("orphaned_mutex"), "whose owner has exited", "host-orphaned"),
    ],
    ids=lambda value: value[-1] if isinstance(value, list) else "",
)
def test_a_wait_that_nothing_can_end_is_an_error_at_once(gpu, argv, words, mark):
    hang = kill_at_stall(gpu, argv)
    assert words in hang["summary"] and (mark is None or shows(hang, mark))


def test_an_inherited_lock_gives_the_line_of_the_fork(gpu):
    hang = kill_at_stall(gpu, script("stuck", "inherited_lock"))
    assert "a lock that none of its threads holds" in hang["summary"]
    assert blames(hang, "host-inherited") and shows(hang, "host-fork")


@pytest.mark.parametrize(
    ("case", "words"),
    [
        ("timed_lock_cycle", "for a lock that the main thread holds"),
        ("paused_helper", "stopped by SIGSTOP"),
        ("dead_producer", "every thread that could end that wait is waiting too"),
    ],
)
def test_a_wait_that_may_end_is_a_note_until_the_wait_limit(gpu, case, words):
    watch = gpu.watch(script("stuck", case), *QUICKLY, "--wait-limit", "3s", "--on-hang", "kill")
    await_note(watch, words)
    outcome = watch.finish()
    hang = outcome.report.only("host-stall")
    assert outcome.returncode == 124 and hang["confidence"] == "likely"
    if case == "dead_producer":
        assert "cleaning up after KeyError, raised at stuck.py:" in evidence(hang, "Exception")


def test_a_stall_at_exit_gives_the_exception(gpu):
    note = await_note(gpu.watch(script("stuck", "helper_outlives_exception"), *QUICKLY))
    assert "exit after ValueError (bad shape) at stuck.py:" in evidence(note, "Exception")


def test_a_wait_that_ends_is_resolved(gpu):
    watch = gpu.watch(script("stuck", "wait_that_ends"), *QUICKLY)
    await_note(watch)
    assert gpu.inspect("report", watch.trace).stdout.startswith("NOTE  the GPU has been idle")
    gpu.go()
    report = watch.finish().report
    assert [each["resolved"] for each in report.findings] == [True]
    assert report.data["verdict"] == "ok"


def test_an_ignored_stall_is_not_killed(gpu):
    options = ("--wait-limit", "500ms", "--on-hang", "kill", "--ignore", "host-stall:stuck.py")
    watch = gpu.watch(script("stuck", "wait_that_ends"), *QUICKLY, *options)
    wait_until(lambda: gpu.has_calls(watch.trace), "a call")
    watch.process.wait_for(lambda: gpu.report(watch.trace).all("host-stall"), "the stall")
    gpu.go()
    assert watch.finish().returncode == 0


def test_an_endless_step_is_a_note(gpu):
    watch = gpu.watch(cuda("endless_step"), *QUICKLY, "--on-hang", "kill")
    assert blames(await_note(watch, "though its kernels keep ending"), "host-endless-step")
    gpu.go()
    outcome = watch.finish()
    assert (outcome.returncode, outcome.report.problems) == (0, [])


@pytest.mark.parametrize(
    "cases",
    [
        "server_with_queue event_loop worker_of_server prompt sleeps parked_until_signal"
        " timer_feeds_queue",
        "lock_holder_sleeps checkpoint_in_thread compiler_in_child slow_reader pool_at_work"
        " file_lock_in_use debugged_helper",
    ],
    ids=["servers", "long-work"],
)
def test_sound_waits_get_no_finding(gpu, cases):
    assert_silent(gpu, [watch_strictly(gpu, script("innocent", case)) for case in cases.split()])


@pytest.mark.alone
def test_a_monitor_finds_it_too(gpu):
    monitor = gpu.monitor(*QUICKLY, "--on-hang", "kill")
    preloaded = {"LD_PRELOAD": SHIM, "CLWATCH_OUT": gpu.new_path("trace")}
    program = gpu.start(script("stuck", "lock_cycle"), preloaded)
    monitor.wait_for_finding("host-stall", "host-cycle-main")
    assert program.wait().returncode == -signal.SIGTERM
    monitor.process.send_signal(signal.SIGINT)
    monitor.process.wait()


def attach(box, pid):
    result = box.run([CLWATCH, "attach", pid, "--json"])
    findings = json.loads(result.stdout)["findings"]
    assert result.returncode == (1 if findings else 0)
    return findings


@pytest.mark.parametrize("watched", [False, True])
def test_attach_gives_the_verdict_on_a_child(gpu, watched):
    argv = script("stuck", "inherited_lock")
    if watched:
        pid = gpu.watch(argv, "--stall-after", "1h").program_pid()
    else:
        pid = gpu.start(["sh", "-c", '"$@"; true', "sh", *argv]).pid
    (hang,) = wait_until(lambda: attach(gpu, pid), "a verdict")
    assert hang["kind"] == "host-stall" and blames(hang, "host-inherited")
    assert gpu.run([CLWATCH, "attach", pid]).stdout.startswith("HANG  ")
    assert "idle" not in hang["summary"], "one look cannot tell for how long"
