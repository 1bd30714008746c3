"""The programs in tests/hosts, and what their traces must hold."""

from harness.paths import SHIM, TEST_BIN

# The calls of DoWork() in tests/hosts/work.c.
WORK = {
    "clGetPlatformIDs": 1,
    "clGetDeviceIDs": 1,
    "clCreateContext": 1,
    "clCreateCommandQueue": 1,
    "clCreateBuffer": 1,
    "clEnqueueFillBuffer": 5,
    "clEnqueueReadBuffer": 1,
    "clFinish": 1,
    "clReleaseMemObject": 1,
    "clReleaseCommandQueue": 1,
    "clReleaseContext": 1,
}
RESULT = "result 5\n"


def host(name, *arguments):
    return [TEST_BIN / f"{name}_host", *arguments]


def preloaded(trace):
    """The variables that record a program with no watchdog."""
    return {"LD_PRELOAD": SHIM, "CLWATCH_DIR": trace}


def whole_calls(report):
    """Each process's call counts, from a report that must show no loss and no problem."""
    assert report.kinds == [], report
    assert not report.data.get("damage")
    assert {process["lost_records"] for process in report.processes} == {0}
    return [process["calls"] for process in report.processes]
