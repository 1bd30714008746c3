"""Looking at threads from outside: `clwatch attach`, and the stacks that a stall keeps."""

import json
import os
import sys

import pytest
from harness import CLWATCH, SOURCE, TEST_BIN, blames, is_running, marked_line, scenario, wait_until
from harness.hosts import host, preloaded

LOADER = [sys.executable, SOURCE / "tests/programs/loader.py"]


def started(box, argv, env=None):
    process = box.start(argv, env)
    process.wait_for_output("ready")
    return process


def attach_until(box, process, condition, prefix=()):
    def view():
        result = box.run([*prefix, CLWATCH, "attach", process.pid, "--json"])
        assert result.returncode in (0, 1), result.stderr
        seen = json.loads(result.stdout)
        return condition(seen) and seen

    return wait_until(view, lambda: box.run([CLWATCH, "attach", process.pid]).stdout)


def threads_at(threads, mark):
    return [group for group in threads if blames(group, mark)]


def test_attach_names_the_call_the_line_and_the_kernel(box):
    process = started(box, scenario("waits_for_endless_kernel"))
    view = attach_until(box, process, lambda seen: "kernel count is running" in seen["summary"])
    (waiter,) = threads_at(view["threads"], "finish-from-outside")
    assert (waiter["ids"], waiter["call"], waiter["stayed"]) == ([process.pid], "clFinish", True)
    text = box.run([CLWATCH, "attach", process.pid]).stdout
    assert "outside.cc:{}".format(marked_line("finish-from-outside")[1]) in text
    assert "Unknown" in text and "clwatch run -- " in text
    assert is_running(process.pid)


def test_attach_reads_python_frames(box):
    process = started(box, LOADER)
    view = attach_until(
        box,
        process,
        lambda seen: (
            threads_at(seen["threads"], "python-awaits-batch")
            and "is in clWaitForEvents" in seen["summary"]
        ),
    )
    (worker,) = threads_at(view["threads"], "python-load-batch")
    assert worker["call"] is None


def test_no_call_is_interrupted_and_equal_stacks_are_one(box):
    process = started(box, scenario("setter_is_elsewhere"))
    for _ in range(5):
        attach_until(
            box,
            process,
            lambda seen: (
                [len(each["ids"]) for each in threads_at(seen["threads"], "load-batch")] == [3]
            ),
        )
    assert process.stdout == "ready\n"


WAYS_TO_SAMPLE = pytest.mark.parametrize(
    "prefix", [[], [TEST_BIN / "no_perf_events"]], ids=["as permitted", "without perf events"]
)


@WAYS_TO_SAMPLE
def test_attach_sees_a_running_thread_and_disturbs_none(box, prefix):
    process = started(box, host("touchy"))
    for _ in range(2):
        attach_until(
            box, process, lambda seen: threads_at(seen["threads"], "touchy-computes"), prefix
        )
    assert process.stdout == "ready\n"


@WAYS_TO_SAMPLE
def test_the_look_at_a_stall_disturbs_no_thread(box, prefix):
    argv = [*prefix, CLWATCH, "run", "--out", "trace", "--stall-after", "1s", "--"]
    process = started(box, [*argv, *host("touchy", "hang")])
    process.wait_for_output("HANG")
    process.wait_for(lambda: box.report("trace").processes[0].get("threads"), "threads")
    assert process.stdout == "ready\n"


def test_a_thread_that_is_stuck_in_the_kernel_is_named(box):
    process = started(box, scenario("stuck_in_the_kernel"))
    attach_until(box, process, lambda seen: "D" in [each["state"] for each in seen["threads"]])
    assert "stuck in the Linux kernel" in box.run([CLWATCH, "attach", process.pid]).stdout


def test_attach_to_a_program_without_a_gpu_blames_nothing(box):
    process = started(box, ["sh", "-c", "echo ready; exec sleep 100"])
    attach_until(
        box,
        process,
        lambda seen: seen["summary"] == "no thread is in a GPU call, and no GPU driver is loaded",
    )
    monitor = box.start([CLWATCH, "monitor", "--pid", process.pid])
    monitor.wait_for_output(f"clwatch attach {process.pid}")


@pytest.mark.skipif(os.getuid() != 0, reason="it needs a process of another user")
def test_attach_says_what_would_allow_it(box):
    process = started(box, ["sh", "-c", "echo ready; exec sleep 100"])
    result = box.run(
        [
            "setpriv",
            "--reuid=65534",
            "--inh-caps=+dac_override",
            "--ambient-caps=+dac_override",
            CLWATCH,
            "attach",
            process.pid,
        ]
    )
    assert result.returncode == 125
    assert "another user" in result.stderr and "sudo clwatch attach" in result.stderr


def test_attach_gives_the_verdict_of_a_process_with_the_shim(box):
    env = preloaded(box.path / "trace") | {"CLWATCH_STALL_AFTER": "500ms"}
    process = started(box, scenario("setter_is_elsewhere"), env)
    (finding,) = attach_until(box, process, lambda seen: seen.get("findings"))["findings"]
    assert finding["kind"] == "unset-user-event" and threads_at(finding["threads"], "load-batch")


@pytest.mark.parametrize(
    ("argv", "mark", "waiter"),
    [
        (scenario("setter_is_elsewhere"), "load-batch", "awaits-batch"),
        (LOADER, "python-load-batch", "python-awaits-batch"),
    ],
)
def test_a_stall_keeps_where_the_other_threads_are(box, argv, mark, waiter):
    watch = box.watch(argv, "--stall-after", "1s")
    watch.wait_for_finding("unset-user-event")
    finding = watch.process.wait_for(
        lambda: [each for each in box.report(watch.trace).problems if each.get("threads")],
        "threads",
    )[0]
    assert len(threads_at(finding["threads"], mark)) == 1
    assert not threads_at(finding["threads"], waiter), "its wait chain shows that one"
    assert "{}:{}".format(*marked_line(mark)) in box.inspect("report", watch.trace).stdout
    assert "interrupted" not in watch.process.stdout


def test_our_own_thread_in_the_driver_is_not_the_programs(box):
    box.use_faults("no-running", "locked-release")
    watch = box.watch(scenario("behind_finished"), "--stall-after", "1s")
    watch.wait_for_finding("kernel-hang")
    watch.process.wait_for(lambda: box.report(watch.trace).processes[0].get("threads"), "threads")
    assert not box.report(watch.trace).only("kernel-hang").get("threads")
