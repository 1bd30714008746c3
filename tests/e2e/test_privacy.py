"""Who can read a trace, what it holds, and whom a watchdog believes."""

import fcntl
import os
import signal
import stat
from pathlib import Path

import pytest
from harness import CLWATCH, is_running, scenario
from harness.hosts import RESULT, WORK, host, preloaded, whole_calls

SHARED_MEMORY = Path("/dev/shm")


def segment_of(process, pid):
    pattern = f"clwatch-{os.getuid()}-*-{pid}-*"
    (segment,) = process.wait_for(lambda: list(SHARED_MEMORY.glob(pattern)), "a segment")
    return segment


def test_only_the_owner_can_read(box):
    watched = [CLWATCH, "run", "--capture", "--", *host("linked", "burst", 1)]
    process = box.start(["sh", "-c", 'umask 0; exec "$@"', "sh", *watched])
    process.wait_for_output("ready")
    process.wait_for(lambda: box.inspect("report").returncode == 0, "a trace")
    pid = box.report().processes[0]["pid"]
    assert stat.S_IMODE(segment_of(process, pid).stat().st_mode) == 0o600
    os.kill(pid, signal.SIGKILL)  # So that the watchdog writes files too.
    process.wait()
    made = list((box.path / "state").rglob("*"))
    assert sum(path.suffix == ".clw" for path in made) >= 2
    assert [path for path in made if path.stat().st_mode & 0o077] == []


def test_only_listed_variables_are_recorded(box):
    listed = {"POCL_EXAMPLE": "shown-1", "NCCL_ALGO": "shown-2", "OMP_NUM_THREADS": "3"}
    others = {"DATABASE_URL": "hidden-1", "CUDA_API_TOKEN": "hidden-2", "MY_POCL_X": "hidden-3"}
    box.run(host("linked"), preloaded("plain"))
    box.run(host("linked"), preloaded("rich") | listed | others)
    difference = box.inspect_json("diff", "plain", "rich")["environment"]
    names = {entry["name"] for entry in difference}
    assert names >= set(listed) and not names & set(others)
    assert "hidden-" not in str(difference)


@pytest.mark.parametrize("link", [os.symlink, os.link], ids=["symbolic", "hard"])
def test_link_in_the_place_of_a_trace_file_is_not_written_through(box, link):
    watch = box.watch(host("linked", "burst", 1))
    watch.process.wait_for_output("ready")
    pid = watch.program_pid()
    stem = next(watch.trace.glob("*.clw")).name.partition(".")[0]
    precious = box.path / "precious"
    precious.write_text("untouched")
    for name in ("notes", "000002"):
        link(precious, watch.trace / f"{stem}.{name}.clw")
    os.kill(pid, signal.SIGKILL)
    assert watch.process.wait().returncode == 128 + signal.SIGKILL
    assert precious.read_text() == "untouched"
    assert box.report(watch.trace).processes[0]["calls"]["clCreateBuffer"] == 1


@pytest.fixture
def forgery(box):
    """A bystander process, and a name under which a segment would claim to be that process's."""
    bystander = box.start(["sleep", "1000"])
    name = SHARED_MEMORY / f"clwatch-{os.getuid()}-elsewhere-{bystander.pid}-0123abcd"
    yield bystander, name
    name.unlink(missing_ok=True)


@pytest.mark.parametrize("plant", ["link", "fifo"])
def test_what_is_planted_as_a_segment_is_left_alone(box, forgery, plant):
    _, name = forgery
    precious = box.path / "precious"
    precious.write_text("untouched")
    os.utime(precious, (0, 0))
    if plant == "link":
        name.symlink_to(precious)
    else:
        os.mkfifo(name)
    outcome = box.run_watched(host("linked"))
    assert (outcome.stdout, whole_calls(outcome.report)) == (RESULT, [WORK])
    assert precious.read_text() == "untouched"
    assert os.path.lexists(name)


def test_forged_segment_gets_no_bystander_killed(box, forgery):
    bystander, name = forgery
    watch = box.watch(scenario("spin"), "--stall-after", "500ms")
    pid = watch.wait_for_finding("kernel-hang", "spin")["pid"]
    os.kill(pid, signal.SIGSTOP)
    hung = segment_of(watch.process, pid).read_bytes()
    os.kill(pid, signal.SIGKILL)
    watch.finish()

    with name.open("xb") as forged:
        fcntl.flock(forged, fcntl.LOCK_EX)  # Its owner seems alive.
        forged.write(hung)
        forged.flush()
        monitor = box.monitor("--pid", bystander.pid, "--on-hang", "kill")
        monitor.process.wait_for_output("not ending")
        monitor.process.send_signal(signal.SIGTERM)
        monitor.process.wait()
        name.unlink()
    assert is_running(bystander.pid)
