"""Programs that we did not write give the same output when watched, and get no false finding."""

import re
import sys

import pytest
from harness import SOURCE

LAUNCH = "clEnqueueNDRangeKernel"


def compare(box, argv, call, *options, steady=lambda text: text, timeout=240):
    """The watched run comes first, so that it meets the cold caches. Returns its steady output."""
    outcome = box.run_watched(argv, *options, timeout=timeout)
    bare = box.run(argv, timeout=timeout)
    assert (outcome.returncode, bare.returncode) == (0, 0), outcome.stdout + bare.stderr
    assert steady(outcome.stdout) == steady(bare.stdout)
    assert outcome.report.kinds == [], outcome.report
    assert sum(process["calls"].get(call, 0) for process in outcome.report.processes) > 0
    assert {process["lost_records"] for process in outcome.report.processes} == {0}
    return steady(outcome.stdout)


def test_clinfo(box, each_driver):
    def steady(text):
        return re.sub(r".*(CLOCK_FREQUENCY|MEM_SIZE|ALLOC_SIZE).*", "", text)

    assert "CL_DEVICE_NAME" in compare(box, ["clinfo", "--raw"], "clGetDeviceInfo", steady=steady)


def test_clpeak(box):
    def steady(text):
        return re.sub(r"[\d.]+", "N", text)

    output = compare(box, ["clpeak", "--kernel-latency"], LAUNCH, steady=steady)
    assert "Kernel launch latency : N us" in output


def test_clblast(box):
    output = compare(box, ["clblast_test_xcopy", "-q"], LAUNCH)
    assert re.search(r"[1-9]\d* test\(s\) passed", output)


def test_ffmpeg_filters(box):
    ffmpeg = ["ffmpeg", "-nostdin", "-v", "error", "-init_hw_device", "opencl=cl:0.0"]
    ffmpeg += ["-filter_hw_device", "cl", "-f", "lavfi", "-i", "testsrc=size=64x48:duration=1"]
    ffmpeg += ["-vf", "format=rgba,hwupload,avgblur_opencl=3,sobel_opencl,hwdownload,format=rgba"]
    frames = compare(box, [*ffmpeg, "-f", "framemd5", "-"], LAUNCH)
    assert len(re.findall(r"^0,", frames, re.MULTILINE)) == 25


@pytest.mark.parametrize(
    ("script", "expected"), [("sum_with_pyopencl.py", "332833500"), ("blur_with_opencv.py", "True")]
)
def test_python_script(box, script, expected):
    box.env["OPENCV_OPENCL_DEVICE"] = ":CPU:"
    assert expected in compare(box, [sys.executable, SOURCE / "tests/hosts" / script], LAUNCH)


@pytest.mark.timeout(900)
def test_hashcat_from_a_cold_start(box):
    """It compiles for a long time, which must not be taken for a hang."""
    cold = str(box.path / "cache")
    box.env.update(HOME=cold, XDG_CACHE_HOME=cold, XDG_DATA_HOME=cold, POCL_CACHE_DIR=cold)
    digest = "900150983cd24fb0d6963f7d28e17f72"  # The MD5 of "abc".
    hashcat = ["hashcat", "--quiet", "--potfile-disable", "--force", "-m", "0", "-a", "3"]
    output = compare(box, [*hashcat, digest, "?l?l?l"], LAUNCH, "--on-hang", "kill", timeout=420)
    assert output.split() == [f"{digest}:abc"]
