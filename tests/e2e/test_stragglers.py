"""A rank or host that is steadily last, live. The look-alikes are mostly in the unit tests."""

import json

from harness import CLWATCH, TEST_BIN, TEST_LIB
from harness.process import namespaces
from harness.servers import Redis

LIBRARIES = [TEST_LIB / "collective/libjob_nccl.so", TEST_LIB / "gpu/libcuda.so.1"]


def ranks(scenario):
    return [TEST_BIN / "ranks", scenario, *LIBRARIES]


def start_hosts(box, scenario, options, **env):
    """Two hosts with two ranks each, and a watchdog for each host."""
    become = 'hostname node$0 && mount -t tmpfs none /dev/shm && exec "$@"'
    on_host = [*namespaces("--map-root-user", "--uts", "--mount"), "sh", "-c", become]
    both = 'for r in $((2 * $0)) $((2 * $0 + 1)); do OMPI_COMM_WORLD_RANK=$r "$@" & done; wait'
    run = [CLWATCH, "run", "--on-finding", "cat >> findings"]
    return [
        box.start(
            [*on_host, n, *run, *options(n), "--", "sh", "-c", both, n, *ranks(scenario)], env
        )
        for n in range(2)
    ]


def announced(box):
    path = box.path / "findings"
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def test_a_rank_with_a_slow_host_is_named_while_the_job_runs(box):
    watch = box.watch(ranks("slow_host"), env={"FROM": 300})
    finding = watch.wait_for_finding("slowdown")
    assert finding["ranks"] == [2] and "its host code is slow" in finding["summary"]
    (box.path / "stop").touch()
    outcome = watch.finish()
    assert outcome.report.only("slowdown")["summary"].startswith("rank 2 comes late")
    assert len(outcome.live) == 1


def check_announced_once(box, hosts, late, *traces):
    assert [host.wait().returncode for host in hosts] == [0, 0]
    (finding,) = announced(box)
    assert (finding["kind"], finding["ranks"]) == ("slowdown", late)
    assert box.report(*traces).only("slowdown")["ranks"] == late
    return finding["summary"]


def test_a_host_with_slow_kernels_is_announced_once(box):
    hosts = start_hosts(box, "slow_kernel", lambda _: ["--out", "trace"], LATE=0b1100, STEPS=330)
    summary = check_announced_once(box, hosts, [2, 3], "trace")
    assert "host node1 is slow" in summary and "their kernels are slow" in summary


def test_a_straggler_that_appears_is_announced_once_through_redis(box):
    # Every host sees the job slow down, which is no news beside its cause.
    meet = ["--meet", Redis(box).url()]
    hosts = start_hosts(
        box, "slow_host", lambda n: ["--out", f"trace{n}", *meet], LATE=0b10, FROM=500, STEPS=850
    )
    summary = check_announced_once(box, hosts, [1], "trace0", "trace1")
    assert "rank 1 on node0 comes late" in summary and "its host code is slow" in summary
    assert box.report("trace0").only("slowdown")["summary"] == summary


def test_a_rank_that_logs_now_and_then_is_no_straggler(box):
    hosts = start_hosts(box, "slow_host", lambda _: ["--out", "trace"], LATE=1, EVERY=5, STEPS=550)
    assert [host.wait().returncode for host in hosts] == [0, 0]
    assert announced(box) == [] and box.report("trace").findings == []
