"""A trace stored by an earlier release still opens, whole. Never rewrite the files in golden/."""

from harness import SOURCE, argument

GOLDEN = SOURCE / "tests/golden"


def test_format_1(box):
    report = box.report(GOLDEN / "format-1")
    (process,) = report.processes
    assert (process["lost_records"], process["state"], report.data["damage"]) == (0, "killed", [])
    assert process["calls"]["clEnqueueNDRangeKernel"] == 3
    assert len(box.log(GOLDEN / "format-1")) == sum(process["calls"].values())
    hang = report.only("kernel-hang")
    assert (hang["command"]["kernel"], argument(hang, "tag")) == ("count", 7)
    assert hang["stack"]
