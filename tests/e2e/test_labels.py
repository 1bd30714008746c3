"""The program's own names for its phases and buffers."""

import sys

import pytest
from harness import SOURCE, TEST_LIB, scenario

DOUBLE = TEST_LIB / "libranges_double.so"


def test_the_header_does_nothing_without_the_shim(box):
    assert box.run(scenario("labelled")).stdout == "done\n"


def test_a_hang_is_told_with_the_phase_of_its_launch(box):
    outcome = box.catch(
        scenario("labelled", 501),
        "kernel-hang",
        where=lambda f: "501" in f["command"].get("phase", ""),
    )
    command = outcome.report.only("kernel-hang")["command"]
    assert command["phase"] == "epoch 2 / step 501"
    assert "weights" in [argument.get("label") for argument in command["args"]]
    text = box.inspect("report", outcome.trace).stdout
    assert ", in epoch 2 / step 501" in text and '"weights"' in text


@pytest.mark.parametrize("push", ["PushWithNvtx", "PushWithRoctx"])
def test_ranges_are_shown_and_still_reach_another_tool(box, push):
    script = f"""
import ctypes, runpy
print("got", ctypes.CDLL("{DOUBLE}").{push}(b"forward"), flush=True)
runpy.run_path("{SOURCE}/tests/programs/spin.py")
"""
    env = {"NVTX_INJECTION64_PATH": DOUBLE}
    outcome = box.catch([sys.executable, "-c", script], "kernel-hang", at="python-launch", env=env)
    assert outcome.stdout == "tool sees forward\ngot 7\n"
    assert outcome.report.only("kernel-hang")["command"]["phase"] == "forward"
