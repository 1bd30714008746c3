"""Mistakes of the host that hang nothing, each beside a look-alike that is sound."""

import signal

import pytest
from harness import blames, marked_line, scenario


def case_id(value):
    return "-".join(map(str, value)) if isinstance(value, tuple) else "_"


def evidence(finding):
    return {line["label"]: line["text"] for line in finding["evidence"]}


@pytest.mark.parametrize(
    ("program", "kind", "mark", "words"),
    [
        (
            ("refused_launches", 128),
            "call-failed",
            "refused-launch",
            "128 is larger than the global size 96",
        ),
        (("refused_launches", 64), "call-failed", "refused-launch", "64 does not divide"),
        (("refused_launches", 1 << 20), "call-failed", "refused-launch", "and the device allows"),
        (
            ("refused_argument",),
            "call-failed",
            "refused-argument",
            "2 (turns) of kernel twin is of type int",
        ),
        (("unset_argument",), "call-failed", "unset-argument", "argument 2 (turns) was never set"),
        (("read_past_the_end",), "call-failed", "long-read", "16 bytes, and buffer 1 has only 4"),
        (("misspelt_kernel",), "call-failed", "misspelt", '"cuont"'),
        (("failed_build",), "build-failed", "failed-build", "line 2: use of undeclared identifier"),
        (
            ("release_before_launch",),
            "invalid-object",
            "launch-after-release",
            "buffer 2 as argument 0 (cell)",
        ),
        (("wait_for_released_event",), "invalid-object", "dead-event", "the event of #2"),
        (("free_shared_memory",), "invalid-object", "early-free", "without waiting for #2 fill"),
        (("kernel_each_step",), "object-leak", "leaked-kernel", "100 kernels"),
        (("forgotten_event", 5), "object-leak", "forgotten-event", "keep 5 released contexts"),
        (("two_threads_one_kernel",), "shared-kernel", "shared-kernel", "argument 1 (tag)"),
        (("write_from_local",), "host-memory-race", "local-write", "a local variable"),
        (("use_while_mapped",), "access-conflict", "writes-mapped", "mapped for reading"),
        (("blur_in_place",), "access-conflict", "blur-in-place", "0 (from) and 1 (to)"),
        (("overlapping_parts",), "access-conflict", "overlapping-parts", "share storage"),
        (("write_read_only",), "access-conflict", "write-read-only", "CL_MEM_READ_ONLY"),
        (("add_to_new_buffer",), "uninitialised-read", "unwritten", "argument 1 (y)"),
        (("read_new_buffer",), "uninitialised-read", "never-filled", "read 4 B reads buffer 2"),
    ],
    ids=case_id,
)
def test_mistake(box, program, kind, mark, words):
    outcome = box.run_watched(scenario(*program))
    assert outcome.returncode == 0
    assert words in outcome.report.only(kind, mark)["summary"]


@pytest.mark.parametrize(
    "program",
    [
        ("tuned_launches",),
        ("misspelt_kernel", 1),
        ("failed_build", 1),
        ("callback_reads_released_event",),
        ("regain_context",),
        ("free_shared_memory", 1),
        ("free_shared_memory", 2),
        ("kernel_each_step", 1),
        ("two_threads_one_kernel", 1),
        ("write_from_local", 1),
        ("reuse_source", 1),
        ("use_while_mapped", 1),
        ("blur_in_place", 1),
        ("overlapping_parts", 1),
        ("write_read_only", 1),
        ("add_to_new_buffer", 1),
        ("add_to_new_buffer", 2),
        ("read_new_buffer", 1),
    ],
    ids=case_id,
)
def test_look_alike(box, program):
    options = ["--verify"] if program[0] == "reuse_source" else []
    outcome = box.run_watched(scenario(*program), *options)
    assert (outcome.returncode, outcome.report.findings) == (0, [])


def test_failures_that_follow_from_the_first_are_only_counted(box):
    refusal = box.run_watched(scenario("misspelt_kernel")).report.only("call-failed")
    assert evidence(refusal)["Then"] == "2 later calls failed because of it"


def test_failed_call_has_its_stack_in_the_log(box):
    log = box.log(box.run_watched(scenario("refused_argument")).trace, "--stacks")
    with_stacks = [each for each in log if each["call"] == "clSetKernelArg" and each.get("stack")]
    assert [blames(each, "refused-argument") for each in with_stacks] == [True]


def test_creation_that_is_refused_counts_its_likes(box):
    box.use_faults("few-queues=20")
    report = box.run_watched(scenario("queues_until_refused")).report
    assert "20 that it had made before" in report.only("call-failed", "next-queue")["summary"]


def test_refusal_after_a_reset_belongs_to_the_long_launch(box):
    box.use_faults("delay=700", "reset-enqueues=4")
    lost = box.run_watched(scenario("launches_one_by_one")).report.only("device-lost", "one-by-one")
    assert lost["command"]["id"] == 4 and "right after" in lost["summary"]


def test_failed_build_quotes_its_line(box, each_driver):
    failure = box.run_watched(scenario("failed_build")).report.only("build-failed")
    assert evidence(failure)["Line 2"] == "all[0] = WIDTH;"


@pytest.mark.parametrize("forgets", [0, 1])
def test_build_that_fails_after_it_returns_is_told_at_its_kernel(box, forgets):
    box.use_faults("background-compiler")
    report = box.run_watched(scenario("build_with_callback", forgets)).report
    summary = report.only("call-failed", "not-built")["summary"]
    assert ("failed to build: line 2: use of undeclared identifier" in summary) == (not forgets)


def test_release_too_many_explains_the_crash(box):
    outcome = box.run_watched(scenario("release_borrowed_context"))
    assert outcome.returncode - 128 in (signal.SIGSEGV, signal.SIGABRT)
    misuse = outcome.report.only("invalid-object", "extra-release")
    assert misuse["severity"] == "error" and "crashed" in evidence(misuse)["Crash"]
    assert blames(misuse["related"][0], "last-release")


@pytest.mark.parametrize(
    ("name", "mark"),
    [("release_before_launch", "early-release"), ("wait_for_released_event", "event-release")],
)
def test_use_after_release_gives_the_line_of_the_release(box, name, mark):
    assert blames(box.run_watched(scenario(name)).report.only("invalid-object")["related"][0], mark)


def test_context_that_one_event_keeps_is_not_called_released(box):
    outcome = box.run_watched(scenario("forgotten_event", 1))
    assert [finding["severity"] for finding in outcome.report.all("object-leak")] == ["note"]
    text = box.inspect("memory", outcome.trace).stdout
    assert "Everything was released" not in text
    assert "{}:{}".format(*marked_line("forgotten-event")) in text


def test_bytes_that_change_under_a_write(box):
    assert box.run_watched(scenario("reuse_source")).report.findings == []
    box.run_watched(scenario("reuse_source"), "--verify").report.only(
        "host-memory-race", "reused-source"
    )
