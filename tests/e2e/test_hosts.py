"""One verdict for a job on several hosts, whose watchdogs meet in a folder or in Redis."""

import re
import shlex
import signal

import pytest
from harness import CLWATCH, TEST_BIN, TEST_LIB, blames
from harness.gpu import cuda, evidence
from harness.host import script
from harness.process import wait_until
from harness.watched_hosts import WatchedHosts, as_ranks
from test_collectives import job

# Where a rank goes wrong, it is rank 2.
PAIRS = [[0, 1], [2, 3]]
APART = [[0, 1], [2], [3]]
KILL = ("--stall-after", "1500ms", "--on-hang", "kill")
PATIENT = (*KILL, "--wait-limit", "10m")
both_places = pytest.mark.parametrize("place", ["folder", "redis"])


def check_one_hang(box, cluster, kind, words, killed=None):
    """The job ends, and one announcement, every host's hook and every report say the same."""
    killed = range(len(cluster.hosts)) if killed is None else killed
    assert [cluster.hosts[host].wait().returncode for host in killed] == [124] * len(killed)
    (headline,) = cluster.headlines("HANG")
    assert words in headline
    hangs = [[each for each in cluster.findings(host) if each["hang"]] for host in killed]
    assert [[each["kind"] for each in own] for own in hangs] == [[kind]] * len(killed)
    assert sum(own[0]["announced_here"] for own in hangs) == 1
    for traces in (cluster.traces, [cluster.trace_of(killed[-1])]):
        hang = box.report(*traces).only(kind)
        assert words in hang["summary"] and hang["ranks"] == hangs[0][0]["ranks"]
    return hang


@both_places
def test_a_late_rank_is_announced_once_and_every_host_kills(box, place):
    cluster = WatchedHosts(box, place)
    cluster.start(APART, job("late"), *KILL)
    hang = check_one_hang(
        box, cluster, "collective-hang", "rank 2 has not come to ncclAllReduce #4"
    )
    assert (hang["ranks"], hang["confidence"]) == ([2], "proven")
    assert hang["phrase"] == "collective.not-arrived" and "on node1" in evidence(hang, "Rank 2")
    assert blames(hang, "late-collective") and blames(hang["threads"][0], "rank-elsewhere")
    whose = "rank 2 (" if place == "folder" else "as seen from rank"
    assert "collective-hang, proven; " + whose in box.inspect("report", cluster.trace_of(0)).stdout


@pytest.mark.parametrize(
    ("place", "scenario", "kind", "words"),
    [
        ("folder", "dies", "collective-hang", "it is dead"),
        ("redis", "crossed", "collective-hang", "it is in another collective"),
        ("folder", "all_send", "collective-hang", "have waited for each other"),
        ("redis", "other_count", "collective-mismatch", "rank 2 called ncclAllReduce with 512"),
        ("folder", "stuck_kernel", "kernel-hang", "rank 2 is behind on its GPU: kernel Spin"),
    ],
)
def test_a_wait_that_cannot_end_gets_no_patience(box, place, scenario, kind, words):
    cluster = WatchedHosts(box, place)
    cluster.start(PAIRS, job(scenario), *PATIENT)
    assert 2 in check_one_hang(box, cluster, kind, words)["ranks"]


def test_a_dead_rank_is_named_after_its_watchdog_has_ended(box):
    cluster = WatchedHosts(box, "redis")
    cluster.start(APART, job("dies"), *PATIENT)
    hang = check_one_hang(box, cluster, "collective-hang", "it is dead", killed=[0, 2])
    assert hang["ranks"] == [2]


def test_a_watchdog_for_each_rank_on_one_host(box):
    run = [CLWATCH, "run", "--out", "trace", *KILL, "--", *job("late")]
    result = box.run(as_ranks(range(4), 4, ["sh", "-c", '"$@"; echo status $?', "sh", *run]))
    assert result.stdout.count("status 124") == 4, result.stderr
    assert result.stderr.count("HANG") == 1 and "it is in AwaitGo" in result.stderr


def test_a_job_that_is_started_again_with_its_ranks_on_other_hosts(box):
    cluster = WatchedHosts(box, "folder")
    for first, second in (PAIRS, PAIRS[::-1]):
        attempts = [as_ranks(first, 4, job("healthy")), as_ranks(second, 4, job("late"))]
        first, second = (shlex.join(map(str, argv)) for argv in attempts)
        cluster.add_host(["sh", "-c", f"{first}; mkdir -p again; cd again; {second}"], *KILL)
    hang = check_one_hang(box, cluster, "collective-hang", "rank 2 has not come")
    assert "on node0" in evidence(hang, "Rank 2")


def test_a_chain_across_hosts_is_followed_to_its_end(box):
    cluster = WatchedHosts(box, "folder")
    cluster.start([[0], [1, 3], [2]], job("chain"), *KILL)
    assert check_one_hang(box, cluster, "collective-hang", "in AwaitGo")["ranks"] == [2]


@both_places
def test_a_late_rank_that_comes_leaves_one_note(box, place):
    cluster = WatchedHosts(box, place)
    cluster.start(APART, job("late"), *PATIENT, "--fail-on", "warning")
    for host in range(3):
        cluster.await_finding(host, "rank 2 has not come", "note")
    box.go()
    assert cluster.statuses() == [0, 0, 0]
    waiting, came = [each for each in cluster.headlines("NOTE") if "#4" in each]
    assert "it is in AwaitGo" in waiting and "rank 2 came" in came
    for traces in (cluster.traces, *([each] for each in cluster.traces)):
        report = box.report(*traces)
        (note,) = [each for each in report.findings if "#4" in each["summary"]]
        assert report.problems == [] and (note["resolved"], note["ranks"]) == (True, [2])


def test_a_wait_that_is_aborted_stays_an_error(box):
    cluster = WatchedHosts(box, "folder")
    cluster.start(PAIRS, job("gives_up"), *PATIENT)
    for host in range(2):
        cluster.await_finding(host, "rank 2 has not come", "note")
    box.go()
    cluster.statuses()
    assert len(cluster.headlines("ERROR")) == 1
    assert box.report(*cluster.traces).only("collective-hang")["ranks"] == [2]


@both_places
def test_a_host_that_does_not_answer_is_the_finding(box, place):
    cluster = WatchedHosts(box, place)
    cluster.start(APART, job("late"), "--stall-after", "3s", "--on-hang", "kill")
    cluster.await_registration()
    cluster.signal_host(1, signal.SIGSTOP)
    assert [cluster.hosts[host].wait().returncode for host in (0, 2)] == [124, 124]
    (headline,) = cluster.headlines("HANG")
    assert "every other rank has come, but host node1, with rank 2, does not answer" in headline
    hang = cluster.findings(0)[-1]
    assert (hang["ranks"], hang["confidence"]) == ([2], "likely") and evidence(hang, "Unless")
    assert "likely; as seen from pid " in cluster.hosts[0].stderr + cluster.hosts[2].stderr


def test_another_watchdog_merges_when_the_first_is_killed(box):
    cluster = WatchedHosts(box, "redis")
    # The first host sees the stall long before the others, so it is the one that merges.
    for numbers, stall_after in zip(APART, ["1s", "4s", "4s"], strict=True):
        limits = ("--stall-after", stall_after, "--wait-limit", "8s", "--on-hang", "kill")
        cluster.add_host(as_ranks(numbers, 4, job("late")), *limits)
    cluster.await_finding(0, "rank 2 has not come", "note")
    cluster.signal_host(0, signal.SIGKILL)
    assert [cluster.hosts[host].wait().returncode for host in (1, 2)] == [124, 124]
    (headline,) = cluster.headlines("HANG")
    assert "rank 2 has not come" in headline
    assert "host node0, with ranks 0 and 1" in evidence(cluster.findings(2)[-1], "Silent")


def test_a_store_that_is_gone_costs_only_the_merged_verdict(box):
    cluster = WatchedHosts(box, "redis")
    cluster.start(PAIRS, job("late"), "--stall-after", "3s", "--on-hang", "kill")
    cluster.await_registration()
    cluster.redis.process.kill_family()
    assert cluster.statuses() == [124, 124]
    assert all("judges only its own ranks" in host.stderr for host in cluster.hosts)
    assert "undecided" in cluster.findings(0)[-1]["summary"]
    assert box.report(*cluster.traces).only("collective-hang")["ranks"] == [2]


def test_a_store_that_is_slow_blames_no_host(box):
    cluster = WatchedHosts(box, "redis")
    cluster.start(APART, job("late"), "--stall-after", "2s", "--wait-limit", "10m")
    cluster.await_registration()
    cluster.redis.process.send_signal(signal.SIGSTOP)
    cluster.await_finding(0, "undecided", "note")
    cluster.redis.process.send_signal(signal.SIGCONT)
    cluster.await_finding(0, "rank 2 has not come", "note")
    box.go()
    assert cluster.statuses() == [0, 0, 0]
    assert not any("not answer" in host.stderr for host in cluster.hosts)


@pytest.mark.parametrize(("place", "scenario"), [("folder", "healthy"), ("redis", "long_kernel")])
def test_a_sound_job_is_silent(box, place, scenario):
    cluster = WatchedHosts(box, place)
    cluster.start(APART, job(scenario), *KILL)
    assert cluster.statuses() == [0, 0, 0]
    assert [cluster.findings(host) for host in range(3)] == [[], [], []]
    assert box.report(*cluster.traces).findings == []


def many_ranks(first, count, size, steps):
    library = TEST_LIB / "collective/libnull_nccl.so"
    return [TEST_BIN / "many_ranks", library, first, count, size, steps]


def test_trimmed_traces_give_the_same_verdict(box):
    cluster = WatchedHosts(box, "folder")
    for first in (0, 2):
        argv = many_ranks(first, 2, 4, 40_000)
        cluster.add_host(argv, *KILL, "--max-trace", "100K", env={"LATE": 3})
    for host in cluster.hosts:
        host.wait_for_output("ready")
    box.go()
    words = "rank 3 has not come to ncclAllReduce #40001"
    assert blames(
        check_one_hang(box, cluster, "collective-hang", words)["threads"][0], "many-ranks-late"
    )
    assert all(each["history_dropped"] for each in box.report(*cluster.traces).processes)


def test_another_job_in_the_same_folder_is_left_alone(box):
    cluster = WatchedHosts(box, "folder")
    for first in (0, 1, 2):
        cluster.add_host(many_ranks(first, 1, 3, 10), *KILL)
    cluster.start(PAIRS, job("late"), *KILL)
    assert [host.wait().returncode for host in cluster.hosts[3:]] == [124, 124]
    box.go()
    assert cluster.statuses()[:3] == [0, 0, 0]
    assert [cluster.findings(host) for host in range(3)] == [[], [], []]
    (whose,) = re.findall(r"Finding .*", box.inspect("report", cluster.trace_of(0)).stdout)
    assert whose.count("rank 2") == 1 and "node4" in whose


@pytest.mark.double_only
@pytest.mark.parametrize(
    ("fault", "words", "killed"),
    [("skip", "rank 2 has not launched its partner", [0, 1, 2]), ("scalar", "for argument 2", [2])],
)
def test_kernels_that_wait_for_those_of_other_hosts(gpu, fault, words, killed):
    (gpu.path / "counter").write_bytes(bytes(4096))
    cluster = WatchedHosts(gpu, "folder")
    cluster.start([[0], [1], [2]], cuda("exchange", fault), *KILL, env={"COUNTER_FILE": "counter"})
    check_one_hang(gpu, cluster, "kernel-hang", words, killed)


@pytest.mark.double_only
def test_a_rank_that_is_stuck_on_its_host_is_the_one_finding(gpu):
    cluster = WatchedHosts(gpu, "redis")
    cluster.start(PAIRS, job("deadlocks"), *PATIENT)
    hang = check_one_hang(gpu, cluster, "host-stall", "deadlock")
    assert hang["ranks"] == [2] and "ncclAllReduce #4" in evidence(hang, "Waiting")


@pytest.mark.double_only
def test_ranks_that_wait_for_each_other_on_their_hosts(gpu):
    cluster = WatchedHosts(gpu, "folder")
    cluster.start([[0], [1], [2]], script("ranks", "rank_skips_vote"), *KILL, "--wait-limit", "3s")
    hang = check_one_hang(gpu, cluster, "host-stall", "rank 1 is in")
    assert "ranks 0 and 2 are in" in hang["summary"]


@pytest.mark.double_only
def test_ranks_that_wait_on_their_hosts_for_one_at_work_are_no_stall(gpu):
    cluster = WatchedHosts(gpu, "redis")
    limits = ("--stall-after", "500ms", "--wait-limit", "500ms", "--on-hang", "kill")
    cluster.start([[0], [1], [2]], script("ranks", "rank_works"), *limits)
    wait_until(lambda: cluster.redis.call("keys", "*merge/verdicts"), "a merge")
    assert [cluster.findings(host) for host in range(3)] == [[], [], []]
    assert not any(host.ended for host in cluster.hosts)
