"""Four ranks on the stand-ins for NCCL, RCCL and their GPU runtimes (tests/collective)."""

import shutil

import pytest
from harness import TEST_BIN, TEST_LIB, blames

LIB = TEST_LIB / "collective"
GPU = TEST_LIB / "gpu"
STACKS = {
    "cuda": [LIB / "libjob_nccl.so", GPU / "libcuda.so.1"],
    "hip": [LIB / "libjob_rccl.so", GPU / "libamdhip64.so"],
    "no-events": [LIB / "libjob_nccl.so", GPU / "libstreams.so"],
    "blocking": [LIB / "libjob_nccl.so"],
}


def job(scenario, stack="cuda"):
    return [TEST_BIN / "ranks", scenario, *STACKS[stack]]


def watch_until(box, argv, kind="collective-hang", words="", env=None, stall_after="1s"):
    """Runs a job until rank 2 is blamed for a stall."""
    watch = box.watch(argv, "--stall-after", stall_after, env=env)
    watch.wait_for_finding(kind, where=lambda f: 2 in f["ranks"] and words in f["summary"])
    return watch


def stop(box, watch):
    (box.path / "stop").touch()
    return watch.finish()


def without_rank(box, outcome, rank):
    """Moves one rank's trace to a folder of its own, as if it were on another host."""
    (pid,) = [each["pid"] for each in outcome.report.processes if each["rank"] == rank]
    elsewhere = box.new_path("host")
    elsewhere.mkdir()
    for path in outcome.trace.glob(f"*-{pid}-*"):
        shutil.move(path, elsewhere)
    return elsewhere


@pytest.mark.parametrize("stack", STACKS)
def test_a_healthy_job_is_silent_and_each_call_is_recorded_once(box, stack):
    outcome = box.run_watched(job("healthy", stack))
    assert outcome.returncode == 0
    assert outcome.report.findings == []
    calls = {each["rank"]: each["calls"] for each in outcome.report.processes}
    assert calls[1] == {
        "ncclCommInitRankConfig": 1,
        "ncclCommSplit": 1,
        "ncclAllReduce": 5,
        "ncclAllGather": 1,
        "ncclGroupStart": 1,
        "ncclSend": 1,
        "ncclRecv": 1,
        "ncclGroupEnd": 1,
        "ncclCommDestroy": 2,
    }


def test_long_work_ahead_of_a_collective_is_no_hang(box):
    assert box.run_watched(job("long_kernel"), "--stall-after", "1500ms").report.problems == []


@pytest.mark.parametrize("stack", ["cuda", "hip"])
def test_graph_capture_is_not_disturbed(box, stack):
    outcome = box.run_watched(job("captures", stack))
    assert (outcome.returncode, outcome.report.findings) == (0, [])


@pytest.mark.parametrize(
    ("scenario", "stack"), [*(("late", stack) for stack in STACKS), ("late_nonblocking", "cuda")]
)
def test_a_late_rank_is_named_and_then_becomes_a_note(box, scenario, stack):
    watch = watch_until(box, job(scenario, stack), words="ncclAllReduce #4")
    live = watch.live[-1]
    assert live["ranks"] == [2] and "it is in AwaitGo at " in live["summary"]
    assert blames(live["threads"][0], "rank-elsewhere")
    assert live["confidence"] == ("likely" if stack == "no-events" else "proven")
    box.go()
    outcome = watch.finish()
    assert (outcome.returncode, outcome.report.problems) == (0, [])
    (note,) = [each for each in outcome.report.findings if "#4" in each["summary"]]
    assert note["resolved"] and note["ranks"] == [2] and blames(note, "late-collective")


@pytest.mark.parametrize(
    ("scenario", "stack", "doing"),
    [
        ("dies", "cuda", "dead"),
        ("dies", "blocking", "dead"),
        ("behind", "cuda", "behind on its GPU"),
        ("crossed", "cuda", "in another collective"),
        ("crossed", "blocking", "in another collective"),
        ("one_sends", "cuda", "in another collective"),
        ("chain", "cuda", "in AwaitGo"),
        ("half_nonblocking", "cuda", "ncclAllReduce #2"),
        ("no_receive", "cuda", "ncclSend #1 to rank 2"),
        ("empty_receive", "cuda", "ncclRecv #1 from rank 2"),
        ("few_signals", "cuda", "ncclWaitSignal #2 from rank 2"),
    ],
)
def test_one_hang_says_what_the_absent_rank_does(box, scenario, stack, doing):
    watch = watch_until(box, job(scenario, stack), words=doing)
    hang = stop(box, watch).report.only("collective-hang")
    assert hang["ranks"] == [2] and doing in hang["summary"]


@pytest.mark.parametrize(
    ("scenario", "stack", "ring"),
    [
        ("all_send", "cuda", [0, 1, 2, 3]),
        ("all_send", "blocking", [0, 1, 2, 3]),
        ("three_send", "cuda", [1, 2, 3]),
    ],
)
def test_a_ring_of_sends_is_blamed_as_a_whole(box, scenario, stack, ring):
    watch = watch_until(box, job(scenario, stack), words="each other")
    hang = stop(box, watch).report.only("collective-hang")
    assert hang["ranks"] == ring and "each is in ncclSend" in hang["summary"]
    links = [line["text"].split(" in ")[0] for line in hang["evidence"]]
    pairs = zip(ring, ring[1:] + ring[:1], strict=True)
    assert links == [f"rank {a} waits for rank {b}" for a, b in pairs]


@pytest.mark.parametrize("stack", ["hip", "no-events"])
@pytest.mark.parametrize("scenario", ["uncommon", "empty_calls"])
def test_spare_signals_and_empty_calls_are_no_fault(box, scenario, stack):
    outcome = box.run_watched(job(scenario, stack))
    assert (outcome.returncode, outcome.report.findings) == (0, [])


@pytest.mark.parametrize(
    "call",
    [
        "ncclCommWindowRegister",
        "ncclCommSuspend",
        "ncclCommResume",
        "ncclDevCommCreate",
        "ncclAlltoAllv",
        "ncclAllReduceWithBias",
    ],
)
def test_a_rank_that_is_late_to_a_less_common_call(box, call):
    watch = watch_until(box, job("uncommon", "hip"), words=call, env={"LATE_TO": call})
    assert stop(box, watch).report.only("collective-hang")["ranks"] == [2]


@pytest.mark.parametrize("scenario", ["stuck_kernel", "awaits_stuck_kernel"])
def test_a_rank_that_is_behind_is_one_finding_with_its_kernel(box, scenario):
    watch = watch_until(
        box, job(scenario), "kernel-hang", "rank 2 is behind on its GPU: kernel Spin"
    )
    watch.outlast(2)
    hang = stop(box, watch).report.only("kernel-hang")
    assert hang["ranks"] == [2] and hang["command"]["kernel"] == "Spin"
    assert hang["confidence"] == "proven"
    assert scenario != "stuck_kernel" or blames(hang, "rank-kernel")
    assert any("ncclAllReduce #4" in line["text"] for line in hang["evidence"])


def test_collectives_are_followed_in_graphs(box):
    watch = watch_until(box, job("late_to_graph"), words="AwaitGo")
    assert blames(watch.live[-1], "captured-collective")
    box.go()
    outcome = watch.finish()
    assert (outcome.returncode, outcome.report.problems) == (0, [])


def test_a_rank_whose_library_timed_out(box):
    watch = watch_until(box, job("times_out"), words="broken")
    hang = stop(box, watch).report.only("collective-hang")
    assert "ncclTimeout (8)" in hang["evidence"][0]["text"]


def test_a_rank_that_never_joins_is_named_when_all_are_on_this_host(box):
    watch = watch_until(box, job("joins_late"), env={"LOCAL_WORLD_SIZE": 4}, stall_after="300ms")
    hang = stop(box, watch).report.only("collective-hang")
    assert hang["ranks"] == [2] and "ncclCommInitRank" in hang["summary"]


def test_an_abort_is_no_recovery(box):
    watch = watch_until(box, job("gives_up"), words="#4")
    box.go()
    assert watch.finish().report.only("collective-hang")["ranks"] == [2]


def test_on_hang_kill_ends_the_job(box):
    outcome = box.run_watched(job("late"), "--stall-after", "2s", "--on-hang", "kill")
    assert outcome.returncode == 124
    assert "in AwaitGo" in outcome.report.only("collective-hang", "late-collective")["summary"]


def test_a_report_of_two_jobs_names_the_rank_at_fault(box):
    kill = ("--stall-after", "2s", "--on-hang", "kill")
    traces = [box.run_watched(job("late"), *kill).trace for _ in range(2)]
    assert "the same 2 times; shown for rank 2 (" in box.inspect("report", *traces).stdout


PATIENT = ("--stall-after", "1s", "--wait-limit", "10m", "--on-hang", "kill")


@pytest.mark.parametrize("scenario", ["late", "loads_behind_late"])
def test_a_late_rank_is_only_a_note_before_the_wait_limit(box, scenario):
    watch = box.watch(job(scenario), *PATIENT)

    def notes():
        return [each for each in watch.live if "ncclAllReduce #4" in each["summary"]]

    note = watch.process.wait_for(notes, "a note of the late rank")[0]
    assert (note["kind"], note["severity"], note["ranks"]) == ("collective-hang", "note", [2])
    assert "it is in AwaitGo at " in note["summary"]
    watch.outlast(1.2)
    box.go()
    outcome = watch.finish()
    assert (outcome.returncode, outcome.report.problems) == (0, [])


def test_a_late_rank_is_killed_at_the_wait_limit(box):
    limits = {"CLWATCH_STALL_AFTER": "1s", "CLWATCH_WAIT_LIMIT": "3s"}
    outcome = box.run_watched(job("late"), "--on-hang", "kill", env=limits)
    assert outcome.returncode == 124 and outcome.report.only("collective-hang")["ranks"] == [2]
    severities = [each["severity"] for each in outcome.live if "#4" in each["summary"]]
    assert (severities[0], severities[-1]) == ("note", "error")


@pytest.mark.parametrize(
    ("scenario", "kind"),
    [
        ("dies", "collective-hang"),
        ("crossed", "collective-hang"),
        ("all_send", "collective-hang"),
        ("other_count", "collective-mismatch"),
    ],
)
def test_a_wait_that_cannot_end_gets_no_patience(box, scenario, kind):
    outcome = box.run_watched(job(scenario), *PATIENT)
    assert outcome.returncode == 124 and 2 in outcome.report.only(kind)["ranks"]


def test_a_kernel_that_may_wait_for_a_sleeping_rank_is_not_proven(box):
    watch = watch_until(box, job("own_all_reduce"), "kernel-hang")
    outcome = stop(box, watch)
    hang = outcome.report.one("kernel-hang")
    assert (hang["confidence"], hang["ranks"]) == ("likely", [0, 2])
    assert "Rank 2" in [line["label"] for line in hang["evidence"]]


def test_a_missing_trace_leaves_it_undecided(box):
    outcome = stop(box, watch_until(box, job("late"), words="#4"))
    elsewhere = without_rank(box, outcome, 2)
    hang = box.report(outcome.trace).only("collective-hang")
    assert hang["ranks"] == [] and "undecided" in hang["summary"]
    assert box.report(outcome.trace, elsewhere).only("collective-hang")["ranks"] == [2]


def test_a_missing_trace_of_a_healthy_job_is_no_finding(box):
    outcome = box.run_watched(job("healthy", "no-events"))
    without_rank(box, outcome, 2)
    assert box.report(outcome.trace).findings == []


@pytest.mark.parametrize(
    ("what", "stack"),
    [("count", "cuda"), ("count", "blocking"), ("type", "hip"), ("operation", "no-events")],
)
def test_a_mismatch_names_the_odd_rank_and_is_not_also_a_hang(box, what, stack):
    watch = watch_until(box, job(f"other_{what}", stack), "collective-mismatch")
    watch.outlast(1)
    mismatch = stop(box, watch).report.only("collective-mismatch")
    assert mismatch["ranks"] == [2] and f"the {what} differs" in mismatch["summary"]
    assert what != "count" or blames(mismatch, "other-count")


def test_on_hang_kill_ends_a_job_that_a_mismatch_has_stalled(box):
    outcome = box.run_watched(job("other_count"), "--stall-after", "2s", "--on-hang", "kill")
    assert outcome.returncode == 124
    assert outcome.report.only("collective-mismatch")["ranks"] == [2]


@pytest.mark.parametrize("stack", ["cuda", "blocking"])
def test_stats_give_bandwidth_and_the_rank_that_is_last(box, stack):
    stats = box.inspect_json("stats", box.run_watched(job("straggles", stack)).trace)
    (row,) = stats["collectives"]
    assert (row["name"], row["bytes"], row["ranks"], row["count"]) == ("ncclAllReduce", 4096, 4, 24)
    assert row["bus_bytes_per_second"] == pytest.approx(1.5 * 4096e9 / row["mean_ns"], rel=0.01)
    assert [each["rank"] for each in stats["ranks"] if each["verdict"]] == [2]


@pytest.mark.parametrize(
    ("scenario", "words", "ranks"),
    [("rank_slows", "rank 2 comes late", [2]), ("link_slows", "communication grew", [])],
)
def test_one_slowdown_tells_a_late_rank_from_a_slow_link(box, scenario, words, ranks):
    slowdown = box.run_watched(job(scenario)).report.only("slowdown")
    assert words in slowdown["summary"] and slowdown.get("ranks", []) == ranks


def test_diff_shows_variables_and_library_versions(box):
    first = box.run_watched(job("healthy", "cuda"))
    second = box.run_watched(job("healthy", "hip"), env={"HSA_FORCE_FINE_GRAIN_PCIE": 1})
    changes = box.inspect_json("diff", first.trace, second.trace)["environment"]
    values = {(each["a"], each["b"]) for each in changes}
    assert "HSA_FORCE_FINE_GRAIN_PCIE" in [each["name"] for each in changes]
    assert {("2.28.9", None), ("12.8", None), (None, "6.2.41134")} <= values


def test_a_probe_for_an_absent_library_finds_nothing(box):
    argv = [TEST_BIN / "ranks", "probe"]
    assert box.run(argv).stdout == box.watch(argv).process.wait().stdout == "absent\n"


def test_calls_through_dlsym_are_seen(box):
    outcome = box.run_watched([TEST_BIN / "ranks", "probe", LIB / "libnccl.so"])
    assert outcome.stdout == "called\n"
    assert outcome.report.processes[0]["calls"] == {"ncclGetUniqueId": 1}


def test_a_library_that_is_linked_in_is_pointed_out(box):
    linked_in = box.watch([TEST_BIN / "static_ranks", "healthy"]).process.wait()
    assert linked_in.returncode == 0 and "linked in statically" in linked_in.stderr
    assert "statically" not in box.run_watched(job("healthy")).stderr
