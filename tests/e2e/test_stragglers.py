"""A rank or host that is steadily last, live. The look-alikes are mostly in the unit tests."""

from harness import TEST_BIN, TEST_LIB
from harness.watched_hosts import WatchedHosts

LIBRARIES = [TEST_LIB / "collective/libjob_nccl.so", TEST_LIB / "gpu/libcuda.so.1"]


def ranks(scenario):
    return [TEST_BIN / "ranks", scenario, *LIBRARIES]


def run_on_two_hosts(box, place, scenario, **env):
    """Returns the hosts, and all that they have announced."""
    hosts = WatchedHosts(box, place)
    hosts.start([[0, 1], [2, 3]], ranks(scenario), env=env)
    assert hosts.statuses() == [0, 0]
    return hosts, hosts.findings(0) + hosts.findings(1)


def test_a_rank_with_a_slow_host_is_named_while_the_job_runs(box):
    watch = box.watch(ranks("slow_host"), env={"FROM": 300})
    finding = watch.wait_for_finding("slowdown")
    assert finding["ranks"] == [2] and "its host code is slow" in finding["summary"]
    (box.path / "stop").touch()
    outcome = watch.finish()
    assert outcome.report.only("slowdown")["summary"].startswith("rank 2 comes late")
    assert len(outcome.live) == 1


def test_a_host_with_slow_kernels_is_announced_once(box):
    hosts, (finding,) = run_on_two_hosts(box, "folder", "slow_kernel", LATE=0b1100, STEPS=330)
    assert "host node1 is slow" in finding["summary"]
    assert "their kernels are slow" in finding["summary"]
    assert box.report(*hosts.traces).only("slowdown")["ranks"] == finding["ranks"] == [2, 3]


def test_a_straggler_that_appears_is_announced_once_through_redis(box):
    # Every host sees the job slow down, which is no news beside its cause.
    hosts, (finding,) = run_on_two_hosts(box, "redis", "slow_host", LATE=0b10, FROM=500, STEPS=850)
    assert "rank 1 on node0 comes late" in finding["summary"]
    assert "its host code is slow" in finding["summary"]
    assert box.report(*hosts.traces).only("slowdown")["ranks"] == [1]
    assert box.report(hosts.trace_of(0)).only("slowdown")["summary"] == finding["summary"]


def test_a_rank_that_logs_now_and_then_is_no_straggler(box):
    hosts, announced = run_on_two_hosts(box, "folder", "slow_host", LATE=1, EVERY=5, STEPS=550)
    assert announced == [] and box.report(*hosts.traces).findings == []
