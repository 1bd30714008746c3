"""Jobs of several processes: Open MPI's real mpirun, and the variables of Slurm and torchrun."""

import os
import signal
import socket

import pytest
from harness import CLWATCH, TEST_BIN, TEST_LIB, marked_line, scenario
from harness.process import namespaces

MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-np", "2"]
ON_LOOPBACK = {"OMPI_MCA_oob_tcp_if_include": "lo", "OMPI_MCA_plm": "isolated"}
HANGS = scenario("unset_user_event")
KIND = "unset-user-event"


def check_merged(box, *traces):
    report = box.report(*traces)
    ranks = {process["rank"]: process for process in report.processes if process["calls"]}
    assert {0, 1} <= set(ranks)
    assert ranks[0]["host"] == socket.gethostname()
    hangs = report.all(KIND)
    assert sorted(hang["rank"] for hang in hangs) == [0, 1]
    text = box.inspect("report", *traces).stdout
    assert text.count("HANG") == 1, text
    assert "the same in 2 processes: ranks 0" in text


def test_one_watchdog_around_mpirun(box):
    watch = box.watch([*MPIRUN, *HANGS], "--stall-after", "500ms", env=ON_LOOPBACK)
    first = watch.wait_for_finding(KIND)
    second = watch.wait_for_finding(KIND, where=lambda hang: hang["pid"] != first["pid"])
    os.kill(second["pid"], signal.SIGKILL)  # mpirun then ends the other.
    check_merged(box, watch.finish().trace)


def test_a_watchdog_for_each_rank_with_one_folder(box):
    trace = box.path / "shared"
    options = ["--out", trace, "--stall-after", "500ms", "--on-hang", "kill"]
    # Each rank notes its status and succeeds, or mpirun would end the other.
    rank = ["sh", "-c", '"$@"; echo status $?', "sh", CLWATCH, "run", *options, "--", *HANGS]
    result = box.run([*MPIRUN, *rank], ON_LOOPBACK)
    assert result.stdout.count("status 124") == 2, result.stderr
    assert result.stderr.count("HANG") == 2, "each watchdog announces its own rank alone"
    check_merged(box, trace)


@pytest.mark.alone
def test_kill_waits_for_ranks_that_hang_a_moment_later(box):
    program, name = scenario("hang_on_cue")
    script = 'RANK=0 "$@" 0 & RANK=1 "$@" 100; wait'
    options = ["--stall-after", "2s", "--on-hang", "kill"]
    watch = box.watch(["sh", "-c", script, "sh", program, name], *options)
    watch.process.wait_for_output("ready\nready")
    box.go()
    check_merged(box, watch.finish().trace)


def test_separate_traces_of_slurm_and_torchrun_ranks_merge(box):
    # Under torchrun in a Slurm job, the inner launcher's number is the rank.
    launchers = [{"SLURM_PROCID": 0}, {"SLURM_PROCID": 0, "RANK": 1}]
    options = ["--stall-after", "500ms", "--on-hang", "kill"]
    watches = [box.watch(HANGS, *options, env=env) for env in launchers]
    check_merged(box, *(watch.finish().trace for watch in watches))


def test_hosts_under_mpirun_name_the_late_rank_while_it_hangs(box):
    # Each rank has a host name and shared memory of its own.
    become = 'hostname node$OMPI_COMM_WORLD_RANK && mount -t tmpfs none /dev/shm && exec "$@"'
    host = [*namespaces("--map-root-user", "--uts", "--mount"), "sh", "-c", become, "sh"]
    trace = box.path / "shared"
    libraries = [TEST_LIB / "collective/libjob_nccl.so", TEST_LIB / "gpu/libcuda.so.1"]
    rank = [CLWATCH, "run", "--out", trace, "--stall-after", "2s", "--", TEST_BIN / "ranks", "late"]
    job = box.start([*MPIRUN[:-1], "4", *host, *rank, *libraries], ON_LOOPBACK)
    job.wait_for_output("job.c:{}".format(marked_line("rank-elsewhere")[1]))
    assert "rank 2 has not come to ncclAllReduce #4" in job.stderr
    assert "it is in AwaitGo at " in job.stderr and "on node2" in job.stderr
    assert box.report(trace).only("collective-hang")["ranks"] == [2]
    box.go()
    assert job.wait().returncode == 0
    assert box.report(trace).problems == []
