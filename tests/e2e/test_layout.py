"""How a report reads in a terminal."""

import re

import pytest
from harness import CLINSPECT, SOURCE

TRACES = sorted(path for path in (SOURCE / "tests/golden").iterdir() if path.is_dir())


def report_lines(box, trace, width):
    return box.run([CLINSPECT, "report", trace], env={"CLWATCH_WIDTH": width}).stdout.splitlines()


@pytest.mark.parametrize("trace", TRACES, ids=lambda path: path.name)
def test_advice_comes_early_and_lines_fit(box, trace):
    lines = report_lines(box, trace, "")
    assert max(map(len, lines)) <= 120
    if box.report(trace).problems:
        assert any(line.startswith("  Next ") for line in lines[:16])
    assert not any("not the cause" in line for line in lines)

    narrow = report_lines(box, trace, 60)
    assert max(map(len, narrow)) <= 60


@pytest.mark.parametrize("command", ["report", "log", "stats"])
def test_cuda_has_streams_and_no_queues(box, command):
    text = box.run([CLINSPECT, command, SOURCE / "tests/golden/format-1-cuda-hang"]).stdout
    assert "stream" in text and not re.search(r"\b[qQ]ueues?\b", text)


def test_wrapping_loses_nothing(box):
    trace = SOURCE / "tests/golden/format-1-memory-leak"
    narrow, whole = ("".join("".join(report_lines(box, trace, n)).split()) for n in (60, 0))
    assert narrow == whole
