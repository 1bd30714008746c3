"""The recipes of docs/clusters.md, under real Slurm and torchrun on a cluster of namespaces."""

import re

import pytest
from harness import CLWATCH, SOURCE, TEST_BIN, TEST_LIB, blames
from harness.cluster import HEAD, Cluster

LIBRARIES = [TEST_LIB / "collective/libjob_nccl.so", TEST_LIB / "gpu/libcuda.so.1"]
KILL = ["--stall-after", "2s", "--on-hang", "kill"]
PASSWORD = "hunter2-plain"


def rank_of_srun(scenario):
    as_rank = 'OMPI_COMM_WORLD_RANK=$SLURM_PROCID exec "$@"'
    return ["sh", "-c", as_rank, "sh", TEST_BIN / "ranks", scenario, *LIBRARIES]


def headlines(*outputs):
    return re.findall(r"^HANG +(.*)", "".join(outputs), re.MULTILINE)


def test_slurm_with_a_watchdog_for_each_rank_and_a_shared_folder(box):
    cluster = Cluster(box)
    cluster.start_slurm()
    srun = ["srun", "--nodes=2", "--ntasks-per-node=2", CLWATCH, "run", *KILL]
    sound = cluster.run(HEAD, [*srun, "--out", "sound", "--", *rank_of_srun("healthy")])
    assert (sound.returncode, sound.stderr) == (0, "")
    assert box.report("sound").data["verdict"] == "ok"

    (box.path / "rendezvous").unlink()
    stuck = cluster.run(HEAD, [*srun, "--out", "stuck", "--", *rank_of_srun("late")])
    assert stuck.returncode == 124
    (headline,) = headlines(stuck.stderr)
    assert "rank 2 has not come to ncclAllReduce #4" in headline and "AwaitGo" in headline
    assert "on node1" in stuck.stderr
    assert stuck.stderr.count("the trace is in") == 1 and "other runs" not in stuck.stderr
    assert box.report("stuck").only("collective-hang")["ranks"] == [2]


@pytest.mark.double_only
def test_torchrun_on_two_hosts_that_share_only_redis(gpu):
    python = SOURCE / "build/conda/torch/bin/python3"
    if not python.exists():
        pytest.skip("needs PyTorch: see scripts/install-pythons")
    cluster = Cluster(gpu)
    env = {
        "CLWATCH_MEET": cluster.start_redis(PASSWORD) + "/job-17",
        "CLWATCH_MEET_PASSWORD": PASSWORD,
        "PYTHONDONTWRITEBYTECODE": 1,
    }
    torchrun = [python, "-m", "torch.distributed.run", "--nnodes=2", "--master-addr=node0"]
    script = [SOURCE / "tests/host/train_ddp.py", "loader_deadlocks"]
    # As in a pod, clwatch is process 1.
    run = ["unshare", "--pid", "--fork", "--mount-proc", CLWATCH, "run", *KILL]
    hosts = [
        cluster.start(
            node, [*run, "--out", node, "--", *torchrun, f"--node-rank={n}", *script], env
        )
        for n, node in enumerate(cluster.nodes)
    ]
    results = [host.wait() for host in hosts]
    assert [result.returncode for result in results] == [124, 124]
    (headline,) = headlines(*(result.stderr for result in results))
    assert "rank 1" in headline
    assert blames(gpu.report(*cluster.nodes).only("host-stall"), "ddp-lock")
