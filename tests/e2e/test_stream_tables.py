"""The tables of CUDA and HIP against the real headers and libraries, where those are installed."""

import re
import subprocess
from pathlib import Path

import pytest
from harness import SOURCE

TOOLKIT = Path("/usr/local/cuda")
# What Debian's HIP 5.2 does not yet export.
LATER_HIP = re.compile(
    r"hipGetProcAddress|hipLaunchHostFunc|hip(Ext|Hcc)ModuleLaunchKernel|"
    r"hipModuleLaunchCooperativeKernel|.*_spt"
)


def symbols(api):
    """Each symbol that the shim stands in for, with the names of its row's parameters."""
    rows = (SOURCE / f"trace/schema/api_{api}.inc").read_text()
    parameters = {
        name: names.split()[: int(count)]
        for name, count, names in re.findall(r'CLWATCH_API\(\d+, (\w+), (\d+), \w+, "(.*?)"', rows)
    }
    table = (SOURCE / f"shim/cuda/{api}_symbols.inc").read_text()
    for symbol, suffix, row in re.findall(r"CLWATCH_\w+\((\w+), (?:(_\w+), )?(\w+), \w+\)", table):
        for name in {symbol, symbol + suffix}:
            yield name, row, parameters[row]


def exports(library):
    listing = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True)
    return {line.split()[-1].partition("@")[0] for line in listing.splitlines()}


def prototypes(*headers):
    """The words that each function takes, as the types of their parameters."""
    text = "".join(header.read_text(errors="replace") for header in headers)
    text = re.sub(r"/\*.*?\*/|//[^\n]*|__dparm\(.*?\)", "", text, flags=re.S)
    found = {}
    for name, listed in re.findall(r"(?:hipError_t|CUresult CUDAAPI)\s+(\w+)\s*\(([^()]*)\)", text):
        given = [each.strip() for each in listed.split(",") if each.strip() not in ("", "void")]
        found.setdefault(name, [each for each in given for _ in range(1 + ("dim3" in each))])
    return found


def check_signatures(api, declared):
    checked = 0
    for symbol, row, names in symbols(api):
        words = declared.get(row) or declared.get(symbol)
        if words is None:
            continue
        streams = [
            i for i, word in enumerate(words) if re.match(r"(CUstream|hipStream_t) +\w", word)
        ]
        assert streams == [i for i, name in enumerate(names) if name == "stream"], symbol
        assert len(names) <= len(words) <= 14, symbol
        # Every parameter must travel as an integer does.
        assert not any(re.match(r"(float|double) +\w", word) for word in words), symbol
        for name, word in zip(names, words, strict=False):
            assert not name.startswith("new_") or "*" in word, (symbol, name)
        checked += 1
    return checked


def test_hip():
    (library,) = Path("/usr/lib").glob("*/libamdhip64.so")
    missing = {symbol for symbol, _, _ in symbols("hip")} - exports(library)
    assert [symbol for symbol in missing if not LATER_HIP.fullmatch(symbol)] == []
    include = Path("/usr/include/hip")
    assert (
        check_signatures("hip", prototypes(include / "hip_runtime_api.h", include / "hip_ext.h"))
        > 70
    )


@pytest.mark.skipif(not (TOOLKIT / "include/cuda.h").exists(), reason="needs CUDA's toolkit")
def test_cuda():
    stub = TOOLKIT / "lib64/stubs/libcuda.so"
    assert {symbol for symbol, _, _ in symbols("cuda")} <= exports(stub)
    assert check_signatures("cuda", prototypes(TOOLKIT / "include/cuda.h")) > 150
