"""No output shows a secret of the command line or of a variable. All secrets here are made up."""

import json
import re
import stat
import struct
import subprocess

import pytest
from harness import CLINSPECT, CLWATCH, SOURCE
from harness.gpu import STALL, cuda

OLD_TRACE = SOURCE / "tests/golden/format-1-secrets"
ARGUMENTS = ["--hf-token=made-up-3", "--password", "made-up-4", "--max-tokens", "512"]
MASKED = ["--hf-token=***", "--password", "***", "--max-tokens", "512"]
VARIABLES = {"CUDA_LICENSE_PWD": "made-up-1", "GPU_DB_URL": "postgres://user:made-up-2@db/x"}


def varint(data, at):
    """Its value, and where it ends."""
    size = next(i for i in range(10) if data[at + i] < 0x80) + 1
    return sum((data[at + i] & 0x7F) << 7 * i for i in range(size)), at + size


def chains(data):
    """The zstd stream of each chain of blocks, in one piece: see docs/trace-format.md."""
    streams = []
    for block in re.finditer(b"CLW2[\x04\x0c]\0\0\0", data):
        flags, size = struct.unpack_from("<II", data, block.start() + 4)
        body = data[block.start() + 40 :][:size]
        times_size, times = varint(body, varint(body, 0)[1])
        if flags & 8:
            streams[-1] += body[times + times_size + 4 :]
        else:
            streams.append(body[times + times_size :])
    return [stream + b"\1\0\0" for stream in streams]  # An empty last block ends the frame.


def expanded(data):
    """The bytes, followed by the content of each zstd frame in them, however deep."""
    data += b"".join(chains(data))
    for frame in re.finditer(re.escape(b"\x28\xb5\x2f\xfd"), bytes(data)):
        rest = data[frame.start() :]
        run = subprocess.run(["zstd", "-dcq"], input=rest, capture_output=True, check=False)
        data += expanded(run.stdout) if run.stdout != rest else b""
    return data


def stored_bytes(*files):
    return b"".join(expanded(file.read_bytes()) for file in files)


@pytest.mark.parametrize(
    "words",
    [
        ["report"],
        ["report", "--json"],
        ["report", "--html", "-"],
        ["export", "--perfetto", "-"],
        ["diff", SOURCE / "tests/golden/format-1-cuda"],
        ["diff", "--json", SOURCE / "tests/golden/format-1-cuda"],
        ["list", "--json"],
    ],
    ids=lambda words: "".join(map(str, words[:2]))[:12],
)
def test_an_old_trace_is_shown_without_its_secrets(box, words):
    result = box.inspect(*words, OLD_TRACE)
    assert "hf-token=***" in result.stdout
    assert "made-up" not in result.stdout + result.stderr


def test_a_pack_of_an_old_trace_holds_no_secret(box):
    assert b"made-up-2" in stored_bytes(*OLD_TRACE.glob("*.clw"))
    assert "made-up" not in box.inspect("pack", OLD_TRACE, "--out", "bug.clwz").stdout
    packed = stored_bytes(box.path / "bug.clwz")
    assert b"postgres://user:***@db/x" in packed and b"made-up" not in packed
    before, after = box.report(OLD_TRACE), box.report("bug.clwz")
    assert (after.processes, after.findings) == (before.processes, before.findings)
    assert after.processes[0]["argv"][3:] == MASKED and after.data["damage"] == []


@pytest.mark.alone
def test_a_new_trace_and_the_live_views_hold_no_secret(gpu):
    watch = gpu.watch(cuda("hang", "stream", *ARGUMENTS), *STALL, env=VARIABLES)
    pid = watch.wait_for_finding("kernel-hang")["pid"]
    attached = gpu.run([CLWATCH, "attach", pid, "--json"]).stdout
    assert json.loads(attached)["processes"][0]["argv"][3:] == MASKED
    shown = [gpu.run([CLWATCH, *words]).stdout for words in (["attach", pid], ["top"])]
    assert "made-up" not in str([attached, shown, watch.live, watch.process.stderr])
    assert "hf-token=***" in shown[1]
    stored = stored_bytes(*watch.trace.glob("*.clw"))
    assert b"CUDA_LICENSE_PWD=***" in stored and b"made-up" not in stored


def test_attach_masks_the_command_of_a_process_without_the_shim(box):
    process = box.start(["sh", "-c", "echo ready; sleep 100; true", *ARGUMENTS])
    process.wait_for_output("ready")
    seen = json.loads(box.run([CLWATCH, "attach", process.pid, "--json"]).stdout)
    assert seen["argv"][3:] == MASKED
    assert "made-up" not in box.run([CLWATCH, "attach", process.pid]).stdout


@pytest.mark.parametrize(
    "words", [["report", "--html"], ["export", "--perfetto"], ["pack", "--out"]], ids=lambda w: w[0]
)
def test_what_clinspect_writes_is_private(box, words):
    out = box.path / "out"
    out.touch(0o644)
    box.run(["sh", "-c", 'umask 0; exec "$@"', "sh", CLINSPECT, *words, out, OLD_TRACE])
    assert out.stat().st_size > 0 and stat.S_IMODE(out.stat().st_mode) == 0o600
