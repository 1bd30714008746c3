"""What the inspector says of programs that use only the mailbox, or only collectives."""

import pytest
from test_collectives import job
from test_mailbox import client


@pytest.mark.parametrize(
    ("program", "idle"),
    [(client("jobs", 3), "no mailbox call is"), (job("healthy"), "no collective is")],
    ids=["mailbox", "collectives"],
)
def test_words_and_advice_fit_the_program(box, program, idle):
    trace = box.run_watched(program).trace
    report = box.inspect("report", trace).stdout
    assert idle in report.splitlines()[0] and "OpenCL" not in report
    replay = box.inspect("replay", trace)
    assert replay.returncode == 2
    assert "no OpenCL command" in replay.stdout and "--capture" not in replay.stdout
