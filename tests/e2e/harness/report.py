"""Questions about the JSON of `clinspect report`."""

import functools
import json
import re

from harness.paths import SOURCE

_MARK = re.compile(r"(?://|#) blame: ([\w-]+)")


@functools.cache
def _marks():
    marks = {}
    for path in (SOURCE / "tests").rglob("*"):
        if path.suffix not in (".c", ".cc", ".cu", ".h", ".py"):
            continue
        for number, line in enumerate(path.read_text().splitlines(), start=1):
            if match := _MARK.search(line):
                assert match[1] not in marks, f"the mark {match[1]} is used twice"
                marks[match[1]] = (path.name, number)
    return marks


def marked_line(mark):
    """The file name and number of the line under tests/ whose comment is `blame: MARK`."""
    return _marks()[mark]


def blames(finding, mark):
    """Whether the finding's stack passes through the marked line."""
    places = [
        ((frame.get("file") or "").rpartition("/")[2], frame.get("line"))
        for frame in finding.get("stack") or []
    ]
    return marked_line(mark) in places


def argument(finding, name):
    """The value of the blamed launch's argument."""
    values = {given.get("name"): given.get("value") for given in finding["command"]["args"]}
    return values[name]


def is_problem(finding):
    return finding["severity"] in ("error", "warning")


class Report:
    def __init__(self, data):
        self.data = data
        self.processes = data["processes"]
        self.findings = data["findings"]
        self.problems = [finding for finding in self.findings if is_problem(finding)]

    def __repr__(self):
        return json.dumps(self.findings, indent=1)

    @property
    def kinds(self):
        """The kinds of the errors and warnings, worst first."""
        return [finding["kind"] for finding in self.problems]

    def all(self, kind):
        """The findings of that kind, notes included."""
        return [finding for finding in self.findings if finding["kind"] == kind]

    def one(self, kind, at=None):
        """The single error or warning of that kind, which must blame the mark `at`."""
        found = [finding for finding in self.problems if finding["kind"] == kind]
        assert len(found) == 1, f"expected one {kind}: {self}"
        assert at is None or blames(found[0], at), f"expected {marked_line(at)}: {self}"
        assert found[0]["summary"] and found[0]["advice"]
        return found[0]

    def only(self, kind, at=None):
        """Like one(), and nothing else may be wrong."""
        assert self.kinds == [kind], f"expected {kind} alone: {self}"
        return self.one(kind, at)
