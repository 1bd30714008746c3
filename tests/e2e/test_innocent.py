"""Sound programs get no error and no warning."""

import os
import signal
import time

import pytest
from harness import blames, is_stopped, scenario, wait_until, workload


def check_clean(outcome):
    assert outcome.returncode == 0
    assert outcome.report.problems == []


@pytest.mark.parametrize(
    "name",
    [
        "healthy",
        "views_of_one_buffer",
        "remade_buffers",
        "ordered_by_event",
        "ordered_by_host_wait",
        "two_readers",
        "waits_for_callback",
    ],
)
def test_short_program(box, each_driver, name):
    check_clean(box.run_watched(scenario(name), "--mem-limit", "64MiB"))


@pytest.mark.parametrize(
    "program",
    [
        workload("train", "--steps", "5", "--size", "8", "--batch", "4"),
        workload("fir", "--blocks", "5", "--taps", "64"),
        workload("gemm_loop", "--cycles", "3", "--size", "32"),
    ],
    ids=lambda program: program[0].name,
)
def test_workload(box, each_driver, program):
    check_clean(box.run_watched(program))


@pytest.mark.parametrize("fault", ["lazy-submission", "no-running", "late-callbacks"])
def test_odd_but_lawful_driver(box, fault):
    box.use_faults(fault)
    check_clean(box.run_watched(scenario("waits_for_callback")))


def test_kernel_that_is_quick_with_other_arguments(box):
    check_clean(box.run_watched(scenario("quick_with_other_arguments")))


@pytest.mark.parametrize("name", ["idle", "flushes_later"])
def test_program_that_waits_for_nothing(box, each_driver, name):
    watch = box.watch(scenario(name), "--stall-after", "300ms")
    watch.process.wait_for_output("ready")
    watch.outlast(0.3)
    box.go()
    outcome = watch.finish()
    check_clean(outcome)
    assert not outcome.report.all("unflushed-queue")


@pytest.mark.parametrize("faults", [[], ["no-running"]], ids=["pocl", "no-running"])
def test_long_queue_that_keeps_draining(box, faults):
    if faults:
        box.use_faults(*faults)
    outcome = box.run_watched(scenario("long_queue"), "--stall-after", "1s")
    check_clean(outcome)
    # The first launch may have been compiled.
    assert [hang for hang in outcome.report.all("kernel-hang") if hang["command"]["id"] > 1] == []


@pytest.mark.parametrize(
    ("name", "kind", "mark"),
    [
        ("slow_kernel", "kernel-hang", "slow-kernel"),
        ("late_user_event", "unset-user-event", "late-user-event"),
    ],
)
def test_stall_that_ends_becomes_a_note(box, name, kind, mark):
    watch = box.watch(scenario(name), "--stall-after", "300ms")
    watch.wait_for_finding(kind, mark)
    box.go()
    outcome = watch.finish()
    check_clean(outcome)
    (note,) = [finding for finding in outcome.report.all(kind) if blames(finding, mark)]
    assert (note["severity"], note["resolved"]) == ("note", True)


def test_output_that_waits_for_a_pager_at_exit(box):
    pager = "head -c 1 >/dev/null; head -c 100 >/dev/null; echo paging >&2; "
    pager += "until [ -e go ]; do sleep 0.05; done; wc -c"
    argv = ["sh", "-c", f'"$@" | ({pager})', "sh", *scenario("output_at_exit")]
    watch = box.watch(argv, "--stall-after", "500ms")
    watch.process.wait_for_output("paging")
    watch.outlast(0.5)
    box.go()
    outcome = watch.finish()
    check_clean(outcome)
    assert int(outcome.stdout) > 1 << 20
    assert not outcome.report.all("exit-hang")


def test_busy_compiler_gets_a_longer_leash(box):
    box.use_faults("busy-compiler=7000")
    outcome = box.run_watched(scenario("healthy"), "--stall-after", "500ms")
    check_clean(outcome)
    assert not outcome.report.all("build-hang")


def test_process_stopped_and_continued_in_mid_launch(box):
    watch = box.watch(scenario("slow_kernel"), "--stall-after", "2s")
    watch.process.wait_for_output("ready")
    pid = watch.program_pid()
    os.kill(pid, signal.SIGSTOP)
    wait_until(lambda: is_stopped(pid), "it to stop")
    time.sleep(2.6)  # A stopped process records nothing: only the wall clock can pass.
    box.go()
    os.kill(pid, signal.SIGCONT)
    outcome = watch.finish()
    check_clean(outcome)
    assert not [hang for hang in outcome.report.all("kernel-hang") if blames(hang, "slow-kernel")]
