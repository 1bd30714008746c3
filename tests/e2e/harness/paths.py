"""Where the things under test are."""

import os
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("CLWATCH_BUILD", SOURCE / "build")).resolve()

CLWATCH = BUILD / "bin/clwatch"
CLINSPECT = BUILD / "bin/clinspect"
SHIM = BUILD / "lib/libclwatch.so"
TEST_BIN = BUILD / "tests/bin"
TEST_LIB = BUILD / "tests/lib"

# Compiled kernels and locks: shared by all tests, and kept from one run to the next.
CACHE = BUILD / "tests/cache"


def scenario(name, *arguments):
    """The command line of a SCENARIO in tests/programs."""
    return [TEST_BIN / "scenarios", name, *arguments]


def workload(name, *arguments):
    """The command line of a program in kernels/."""
    return [BUILD / "bin" / name, *arguments]
