"""The kernels of tests/programs/inside, whose faulty lines carry a comment."""

import sys

from harness.paths import SOURCE

FOLDER = SOURCE / "tests/programs/inside"


def launching(file, *launches):
    """The command line that makes these launches; see launch.py."""
    return [sys.executable, "-B", FOLDER / "launch.py", file, *launches]


def assert_at(place, file, comment):
    """The place is the line of that file which ends with the comment."""
    lines = (FOLDER / file).read_text().splitlines()
    (number,) = [n for n, line in enumerate(lines, start=1) if line.endswith("// " + comment)]
    assert (place["file"], place["line"]) == (str(FOLDER / file), number)
    assert place["text"] == lines[number - 1].strip()


def ids(inside):
    return sorted(example["id"][0] for example in inside["work_items"]["examples"])
