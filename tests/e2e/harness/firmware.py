"""Programs on the doubles of tests/firmware.

With E2E_CROSS_BUILD naming an ARM build, its shim and programs run under qemu-user, watched and
inspected by this machine's tools.
"""

import os
import sys
from pathlib import Path

from . import BUILD

TARGET = Path(os.environ.get("E2E_CROSS_BUILD", BUILD))
FIRMWARE = TARGET / "tests/lib/libfirmware_double.so"
SHIM = TARGET / "lib/libclwatch.so"
SYSROOT = TARGET / "sysroot"

# By the machine number in an ELF header.
EMULATORS = {40: "qemu-arm", 183: "qemu-aarch64"}


def on_firmware(*argv, shim=True):
    """A command line for `clwatch run`, unless shim is False."""
    preload = f"LD_PRELOAD={SHIM}:{FIRMWARE}" if shim else f"LD_PRELOAD={FIRMWARE}"
    if TARGET == BUILD:
        return ["env", preload, *argv]
    return [EMULATORS[SHIM.read_bytes()[18]], "-L", SYSROOT, "-E", preload, *argv]


def program(name, *arguments, shim=True):
    return on_firmware(TARGET / "tests/bin" / name, *arguments, shim=shim)


def python(*arguments):
    return on_firmware(
        sys.executable if TARGET == BUILD else SYSROOT / "usr/bin/python3", *arguments
    )


def evidence(finding, label):
    return " ".join(line["text"] for line in finding["evidence"] if line["label"] == label)


def is_command(number):
    return lambda finding: (finding.get("command") or {}).get("id") == number


def run_with_early_job(box, argv, env):
    """Runs again if the machine was too busy to let the early job return early."""
    for _ in range(8):
        outcome = box.run_watched(argv, env=env)
        commands = [entry["command"] for entry in box.log(outcome.trace) if "command" in entry]
        early = commands[env["FIRMWARE_EARLY"] - 1]
        if early.get("device_end_ns", 1e18) - early.get("device_start_ns", 0) < 1_500_000:
            break
    return outcome
