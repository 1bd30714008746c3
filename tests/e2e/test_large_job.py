"""The report of a job with many ranks reads their snapshots, and only the traces that it needs."""

import pytest
from harness import blames
from harness.watched_hosts import WatchedHosts
from test_hosts import many_ranks

HOSTS, RANKS = 3, 66


def run_job(box, place, *options, **env):
    cluster = WatchedHosts(box, place)
    for first in range(0, RANKS, RANKS // HOSTS):
        cluster.add_host(many_ranks(first, RANKS // HOSTS, RANKS, 20), *options, env=env)
    for host in cluster.hosts:
        host.wait_for_output("ready")
    box.go()
    cluster.statuses()
    return cluster.traces


@pytest.mark.parametrize("place", ["folder", None])
def test_a_hang_needs_the_traces_of_its_culprit_and_one_more(box, place):
    traces = run_job(box, place, "--stall-after", "2s", "--on-hang", "kill", LATE=30)
    report = box.report(*traces)
    hang = report.only("collective-hang")
    assert hang["ranks"] == [30] and blames(hang["threads"][0], "many-ranks-late")
    assert (len(report.processes), report.data["skipped_processes"]) == (2, RANKS - 2)
    assert "64 of 66 traces" in box.inspect("report", *traces).stdout

    # With that finding set aside, nothing is known of the rest.
    assert box.report(*traces, "--ignore", "collective-hang").data["verdict"] == "unsure"
    whole = box.report(*traces, "--all")
    assert len(whole.processes) == RANKS and whole.only("collective-hang")["ranks"] == [30]


def test_a_sound_job_is_ok_by_what_its_watchdogs_have_checked(box):
    (trace,) = run_job(box, "folder")
    report = box.report(trace)
    assert (report.data["verdict"], report.data["skipped_processes"]) == ("ok", RANKS - 1)

    # A rank for which no watchdog vouches leaves the calls of all in doubt.
    next(trace.glob("node1-*.notes.clw")).unlink()
    assert box.report(trace).data["skipped_processes"] == 0


def test_a_mismatch_that_no_host_saw_by_itself_is_not_skipped(box):
    cluster = WatchedHosts(box, "folder")
    cluster.add_host(many_ranks(0, RANKS - 1, RANKS, 20))
    cluster.add_host(many_ranks(RANKS - 1, 1, RANKS, 20), env={"ODD": RANKS - 1})
    box.go()
    assert cluster.statuses() == [0, 0]
    assert box.report(*cluster.traces).only("collective-mismatch")["ranks"] == [RANKS - 1]
