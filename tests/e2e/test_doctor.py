"""`clwatch doctor` on a sound driver, on none, and on sick ones."""

import os
import shutil
import signal
from pathlib import Path

import pytest
from harness import CLWATCH, SHIM
from harness.gpu import use_gpu
from harness.process import PATIENCE, namespaces


@pytest.fixture
def doctor(box):
    """Runs the doctor, which must leave nothing behind."""
    scratch = box.path / "scratch"
    scratch.mkdir()
    box.env["TMPDIR"] = str(scratch)

    def run(timeout=PATIENCE, program=CLWATCH, env=None, within=()):
        result = box.run([*within, program, "doctor", "--timeout", timeout], env)
        assert not list(scratch.glob("clwatch-*"))
        assert not (box.path / "state").exists(), "a probe's trace must not become the latest"
        result.problems = [line for line in result.stdout.splitlines() if "PROBLEM" in line]
        assert result.returncode == (1 if result.problems else 0), result.stderr
        assert result.stdout.count("to fix it") >= len(result.problems)
        return result

    return run


def test_sound_driver_beside_a_broken_one(box, doctor):
    (Path(box.env["OCL_ICD_VENDORS"]) / "gone.icd").write_text("libuninstalled.so\n")
    result = doctor()
    assert not result.problems
    for expected in (
        "libOpenCL.so.1",
        "Portable Computing Language",
        "takes the shim as a layer",
        "0:0 works: kernel clwatch_doctor ran, and is in its trace of 13 calls",
        "on PoCL a verdict names the exact launch",
        "gone.icd does not load",
        "Kernel log",
        "Reset time-out",
    ):
        assert expected in result.stdout


@pytest.mark.alone
@pytest.mark.parametrize(
    ("faults", "expected"),
    [
        (
            ["clover"],
            "Clover a verdict ranks the launches of one flush; launches ended a flush at a time",
        ),
        (["intel"], "ranks all unfinished launches; launches ended together"),
        (["rename"], "an unknown driver a verdict ranks all unfinished launches"),
    ],
    ids=["clover", "intel", "unknown"],
)
def test_exactness_of_verdicts(box, doctor, faults, expected):
    box.use_faults(*faults)
    assert expected in " ".join(doctor().stdout.split())


def test_no_driver(box, doctor):
    (box.path / "empty").mkdir()
    (problem,) = doctor(env={"OCL_ICD_VENDORS": box.path / "empty"}).problems
    assert "no OpenCL platform" in problem


@pytest.mark.parametrize("lack", ["driver", "loader"])
def test_cuda_without_opencl(box, doctor, lack):
    use_gpu(box)
    (box.path / "empty").mkdir()
    within = []
    if lack == "loader":
        # It removes the loader from a private view of its folder.
        (folder,) = {path.resolve().parent for path in Path("/usr/lib").glob("*/libOpenCL.so.1")}
        script = f"""mkdir top && mount -t tmpfs tmpfs top && mkdir top/u top/w &&
            mount -t overlay overlay -o lowerdir={folder},upperdir=top/u,workdir=top/w {folder} &&
            rm {folder}/libOpenCL.so* && exec "$@" """
        within = [*namespaces("--mount"), "sh", "-c", script, "sh"]
    result = doctor(env={"OCL_ICD_VENDORS": box.path / "empty"}, within=within)
    text = " ".join(result.stdout.split())
    assert not result.problems and "a driver for CUDA 12.8" in text
    assert "skipped OpenCL " + ("is not installed" if lack == "loader" else "has no driver") in text
    for device in ("cuda:0", "cuda:1"):
        assert f"{device} works: kernel clwatch_doctor ran, and is in its trace" in text


def test_cuda_without_a_device_beside_opencl_is_a_limit(box, doctor):
    use_gpu(box)
    result = doctor(env={"CUDA_VISIBLE_DEVICES": ""})
    assert not result.problems and "0:0 works" in result.stdout
    assert "limited CUDA has no device" in " ".join(result.stdout.split())


def test_no_usable_loader(box, doctor):
    (box.path / "libOpenCL.so.1").touch()
    (problem,) = doctor(env={"LD_LIBRARY_PATH": box.path}).problems
    assert "libOpenCL.so.1" in problem


def test_shim_that_does_not_load_is_not_taken_on_trust(box, doctor):
    for folder in ("bin", "lib"):
        (box.path / folder).mkdir()
    copy = shutil.copy(CLWATCH, box.path / "bin")
    (box.path / "lib" / SHIM.name).touch()
    result = doctor(program=copy)
    (problem,) = result.problems
    assert "its trace lacks it" in problem
    assert "takes the shim as a layer" not in result.stdout


def test_wedged_driver_is_blamed_and_not_waited_for(box, doctor):
    box.use_faults("endless-allocation")
    # A loaded machine may not get as far as the wedge within a short deadline.
    for timeout in (2, 20):
        result = doctor(timeout)
        if "stuck in clCreateBuffer" in result.stdout:
            break
    (problem,) = result.problems
    assert "even without clwatch: stuck in clCreateBuffer" in problem


def test_interrupted_doctor_ends_its_probes(box, doctor):
    def children():
        return Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()

    box.use_faults("endless-allocation")
    process = box.start([CLWATCH, "doctor", "--timeout", "1h"])
    process.wait_for_output("Layers")
    probes = process.wait_for(children, "a probe")
    process.send_signal(signal.SIGINT)
    assert process.wait().returncode == 128 + signal.SIGINT
    assert not any(os.path.exists(f"/proc/{pid}") for pid in probes)
    assert not list((box.path / "scratch").glob("clwatch-*"))
