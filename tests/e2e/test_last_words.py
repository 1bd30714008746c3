"""program-failed: a program that fails never reads OK, and its exception is given."""

import shlex
import sys

import pytest
from harness import blames
from harness.gpu import cuda
from harness.host import script
from harness.pythons import VERSIONS, interpreter

pytestmark = pytest.mark.double_only


def failure_of(gpu, case, python=sys.executable):
    outcome = gpu.run_watched(script("failing", case, python))
    (note,) = outcome.report.findings
    assert (note["kind"], note["severity"]) == ("program-failed", "note")
    assert outcome.report.data["verdict"] == "failed"
    first_line = gpu.inspect("report", outcome.trace).stdout.splitlines()[0]
    assert first_line == "NOTE  " + note["summary"]
    return note, outcome


@pytest.mark.parametrize("version", ["system", *VERSIONS])
def test_an_exception_is_given_with_its_text_and_line(gpu, version):
    python = sys.executable if version == "system" else interpreter(version)
    note, outcome = failure_of(gpu, "raises", python)
    assert note["summary"] == "the program died of KeyError (scale) at failing.py:12"
    assert blames(note, "host-raise")
    exception = outcome.report.processes[0]["exception"]
    assert (exception["type"], exception["text"], exception["caught"]) == (
        "KeyError",
        "scale",
        False,
    )
    bare = gpu.run(script("failing", "raises", python))
    assert (outcome.returncode, outcome.stderr) == (bare.returncode, bare.stderr)

    note, _ = failure_of(gpu, "missing_file", python)
    assert "FileNotFoundError (2, No such file or directory, https://" in note["summary"]
    assert "hunter2" not in note["summary"]


@pytest.mark.parametrize(
    ("case", "summary"),
    [
        ("gives_up", "exited with status 2 after KeyError (scale) at failing.py:12"),
        ("worker_raises", "exited with status 1 after KeyError (scale) at failing.py:12"),
        ("recovers_and_exits", "exited with status 3"),
        ("crashes", "was ended by SIGABRT"),
    ],
)
def test_other_ways_to_fail(gpu, case, summary):
    assert failure_of(gpu, case)[0]["summary"] == "the program " + summary


@pytest.mark.parametrize("case", ["recovers", "interrupted"])
def test_a_handled_exception_and_ctrl_c_are_no_failure(gpu, case):
    report = gpu.run_watched(script("failing", case)).report
    assert (report.findings, report.data["verdict"]) == ([], "ok")
    assert "exception" not in report.processes[0]


def test_the_first_of_several_notes_is_the_verdict_and_has_advice(gpu):
    commands = [shlex.join(map(str, script("failing", case))) for case in ("raises", "gives_up")]
    outcome = gpu.run_watched(["sh", "-c", "; ".join(commands)])
    assert len(outcome.report.all("program-failed")) == 2
    lines = gpu.inspect("report", outcome.trace).stdout.splitlines()
    assert any(line.startswith("  Next ") for line in lines[:16])


def test_the_first_line_says_that_a_signal_stopped_a_program_with_no_fault(gpu):
    stopped = gpu.run_watched(["timeout", "--foreground", "1.5", *cuda("busy")])
    assert "until SIGTERM ended it" in gpu.inspect("report", stopped.trace).stdout.splitlines()[0]
    whole = gpu.run_watched(cuda("overlap"))
    assert "ended it" not in gpu.inspect("report", whole.trace).stdout
