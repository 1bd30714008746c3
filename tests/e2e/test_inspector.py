"""`clinspect report`, `log` and `stats`."""

import pytest
from harness import CLWATCH, scenario


def test_latest_trace_is_the_default(box):
    for name in ("launch_then_read_elsewhere", "healthy"):
        assert box.run([CLWATCH, "run", "--", *scenario(name)]).returncode == 0
    assert box.report().processes[0]["argv"][1] == "healthy"
    assert box.inspect("report").returncode == 0


@pytest.mark.parametrize("command", ["report", "log", "stats", "memory"])
def test_path_that_holds_no_trace(box, command):
    (box.path / "empty").mkdir()
    (box.path / "letter.txt").write_text("Dear reader\n")
    for path in ("missing", "empty", "letter.txt"):
        result = box.inspect(command, path)
        assert (result.returncode, result.stdout) == (2, "")
        (line,) = result.stderr.splitlines()
        assert path in line
    assert box.inspect(command).returncode == 2
