#!/usr/bin/env python3
"""Stands in for cuda-gdb, with the answers that the real one gave about kernels.cu on a GPU.

MOCK_DEBUGGER_RECORDING  a file of debugger/
MOCK_DEBUGGER_STATE      a folder, which gets a file for each session
MOCK_DEBUGGER_FAULT      "crash" or "denied"
MOCK_DEBUGGER_REAL       the real cuda-gdb: pass everything on to it, and write the recording
POLLED_ADDRESS_FILE      where the scenario has written the address of its memory
"""

import base64
import json
import lzma
import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

END = "@@end"
MODULE = re.compile(r" in section \S+ of (\S+)")
RECORDING = Path(os.environ["MOCK_DEBUGGER_RECORDING"])
STATE = Path(os.environ["MOCK_DEBUGGER_STATE"])


def commands() -> Iterator[str]:
    """Each is followed by the echo that marks the end of its answer."""
    while (command := sys.stdin.readline().strip()) not in ("", "detach"):
        sys.stdin.readline()
        yield command


def polled_address() -> int:
    path = Path(os.environ["POLLED_ADDRESS_FILE"])
    return int(path.read_text(), 16) if path.exists() else 0


def load() -> Any:
    return json.loads(lzma.decompress(RECORDING.read_bytes()))


def record(session: int) -> None:
    kept = load() if session else {"address": polled_address(), "sessions": [], "modules": {}}
    answers: list[tuple[str, str]] = []
    argv = [os.environ["MOCK_DEBUGGER_REAL"], *sys.argv[1:]]
    with subprocess.Popen(
        argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as real:
        assert real.stdin and real.stdout
        for command in commands():
            print(f"{command}\necho {END}\\n", file=real.stdin, flush=True)
            answer = ""
            for line in real.stdout:
                answer += line.removesuffix(END + "\n")
                if line.endswith(END + "\n"):
                    break
            print(answer + END, flush=True)
            if (module := MODULE.search(answer)) and Path(module[1]).is_file():
                name = f"module-{len(kept['modules'])}"
                kept["modules"][name] = base64.b64encode(Path(module[1]).read_bytes()).decode()
                answer = answer.replace(module[1], name)
            # What it says as it attaches tells only of that machine.
            answers.append((command, answer if answers else ""))
        real.communicate("detach\n")
    kept["sessions"].append(answers)
    RECORDING.write_bytes(lzma.compress(json.dumps(kept).encode(), preset=1))


def replay(session: int) -> None:
    kept = load()
    then, now = kept["address"], polled_address()
    # A register holds half of an address.
    moved = {hex(then % 2**32): hex(now % 2**32), hex(then >> 32): hex(now >> 32)} if now else {}
    left = list(kept["sessions"][session % len(kept["sessions"])])
    for name, content in kept["modules"].items():
        (STATE / name).write_bytes(base64.b64decode(content))
    for command in commands():
        if os.environ.get("MOCK_DEBUGGER_FAULT") == "crash":
            os.kill(os.getpid(), signal.SIGKILL)
        recorded = command.replace(hex(now), hex(then)) if now else command
        found = next((each for each in left if each[0] == recorded), None)
        if found is None:
            sys.exit(f"no answer to {command} was recorded")
        left.remove(found)
        answer = found[1].replace(" of module-", f" of {STATE}/module-")
        if command == "info registers":
            answer = re.sub(r"0x\w+", lambda number: moved.get(number[0], number[0]), answer)
        print(answer + END, flush=True)


def main() -> None:
    session = len(list(STATE.glob("session-*")))
    (STATE / f"session-{session}").touch()
    pid = int(sys.argv[sys.argv.index("-p") + 1])
    if "MOCK_DEBUGGER_REAL" in os.environ:
        record(session)
    elif os.environ.get("MOCK_DEBUGGER_FAULT") == "denied":
        for _ in commands():
            print(f"ptrace: Operation not permitted.\n{END}", flush=True)
    else:
        # The real one forces a call on the process first, while all its threads run.
        (STATE / "attaching").touch()
        time.sleep(0.1)
        os.kill(pid, signal.SIGSTOP)
        (STATE / "attaching").unlink()
        replay(session)
        os.kill(pid, signal.SIGCONT)


if __name__ == "__main__":
    main()
