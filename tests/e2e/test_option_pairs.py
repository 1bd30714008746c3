"""Every pair of `run` options, on a healthy and on a hanging program, of OpenCL and of CUDA."""

import itertools
import json
import lzma
import os
import random
import re
import signal
import time

import pytest
from harness import CLWATCH, SOURCE, is_running, scenario
from harness.gpu import REAL_GPU, cuda, use_debugger, use_gpu
from harness.servers import Redis, free_port

# The values to try. None leaves the option out, and True gives a flag. PORT, LIMIT and REDIS are
# filled in; a value that starts with $ goes through that variable.
CHOICES = {
    "--out": [None, "trace"],
    "--on-hang": [None, "kill", "kill-process"],
    "--kill-after": [None, "0"],
    "--inside": [None, True],
    "--ignore": [None, "kernel-hang"],
    "--on-finding": [None, "cat >> findings"],
    "--fail-on": [None, "warning"],
    "--stall-after": ["LIMIT", "$CLWATCH_STALL_AFTER=LIMIT"],
    "--wait-limit": [None, "1m"],
    "--mem-limit": [None, "1G"],
    "--mode": [None, "full", "untimed", "sampled"],
    "--capture": [None, True],
    "--verify": [None, True],
    "--flush-each": [None, True],
    "--guard": [None, True],
    "--guard-only": [None, "*"],
    "--gpu-dump": [None, True],
    "--max-trace": [None, "64M"],
    "--metrics": [None, "PORT"],
    "--meet": [None, "REDIS"],
}


def guards(row):
    return bool(row["--guard"] or row["--guard-only"])


def kills(row):
    return bool(row["--on-hang"]) or guards(row)


def pairs_of(row):
    return set(itertools.combinations(row.items(), 2))


ALL_PAIRS = {
    pair
    for first, second in itertools.combinations(CHOICES, 2)
    for pair in itertools.product(
        *([(option, value) for value in CHOICES[option]] for option in (first, second))
    )
}


def covering_rows():
    """Each row is the best of many random ones, until all pairs of values have met."""
    dice, missing, rows = random.Random(23), set(ALL_PAIRS), []
    while missing:
        tries = [{key: dice.choice(values) for key, values in CHOICES.items()} for _ in range(200)]
        allowed = [row for row in tries if kills(row) or not row["--gpu-dump"]]
        best = max(allowed, key=lambda row: len(pairs_of(row) & missing))
        if pairs_of(best) & missing:
            rows.append(best)
            missing -= pairs_of(best)
    return rows


def test_every_option_is_in_the_table(box):
    listed = re.findall(r"^  (--[\w-]+)", box.run([CLWATCH, "run", "--help"]).stdout, re.M)
    assert set(listed) == set(CHOICES)


class Run:
    """`clwatch run` with the options of a row, in a folder of its own."""

    def __init__(self, box, row, argv, stall_after):
        self.folder = box.new_path("run")
        self.folder.mkdir()
        options, env = [], {"XDG_STATE_HOME": self.folder}
        for option, value in row.items():
            if value is True:
                options.append(option)
            elif value == "REDIS":
                options += [option, Redis(box).url()]
            elif value:
                text = value.replace("PORT", str(free_port())).replace("LIMIT", stall_after)
                if text.startswith("$"):
                    env.update([text[1:].split("=")])
                else:
                    options += [option, text]
        self.process = box.start(
            ["env", "-C", self.folder, CLWATCH, "run", *options, "--", *argv], env
        )

    @property
    def trace(self):
        return next((path.parent for path in self.folder.rglob("*.000001.clw")), None)

    @property
    def hook_inputs(self):
        path = self.folder / "findings"
        lines = path.read_text().splitlines() if path.exists() else []
        return [json.loads(line) for line in lines]


def check_healthy(box, run):
    result = run.process.wait()
    assert result.returncode == 0, result.stderr
    report = box.report(run.trace)
    assert (report.data["verdict"], report.findings, run.hook_inputs) == ("ok", [], [])


def check_killed(box, run, row, api):
    result = run.process.wait()
    assert result.returncode == 124 and "HANG" in result.stderr, result.stderr
    report = box.report(run.trace)
    assert [each["state"] for each in report.processes] == ["killed"]
    looks_inside = api == "cuda" or guards(row)
    assert ("inside" in report.only("kernel-hang")) == bool(looks_inside)


def check_spared(box, run, row, api):
    process = run.process
    process.wait_for(lambda: box.has_calls(run.trace), "a call")
    (hang,) = process.wait_for(lambda: box.report(run.trace).problems, "the hang")
    if row["--ignore"]:
        time.sleep(0.5)  # For the watchdog to do what it should not.
    else:
        process.wait_for_output("HANG")
    assert hang["kind"] == "kernel-hang" and is_running(hang["pid"])
    if api == "cuda":
        looked = "inside" in box.report(run.trace).only("kernel-hang")
        assert looked == bool(row["--inside"] and not row["--ignore"])
        os.kill(hang["pid"], signal.SIGKILL)
    else:
        (run.folder / "go").touch()
    result = process.wait()
    assert result.returncode == (128 + signal.SIGKILL if api == "cuda" else 0), result.stderr
    assert ("HANG" in result.stderr) == (not row["--ignore"])


@pytest.mark.skipif(REAL_GPU, reason="its kernels run until they are killed")
@pytest.mark.parametrize("api", ["opencl", "cuda"])
@pytest.mark.parametrize("row", covering_rows())
def test_options_together(box, row, api):
    healthy, hanging = scenario("healthy"), scenario("slow_kernel")
    if api == "cuda":
        use_gpu(box)
        use_debugger(box, "polls_in_graph")
        dump = box.path / "dump"
        dump.write_bytes(lzma.decompress((SOURCE / "tests/cuda/spin.nvcudmp.xz").read_bytes()))
        box.env["GPU_DOUBLE_DUMP"] = str(dump)
        healthy, hanging = cuda("results", "1"), cuda("hang")
    sound, stuck = Run(box, row, healthy, "1m"), Run(box, row, hanging, "1s")
    check_healthy(box, sound)
    if kills(row) and not row["--ignore"]:
        check_killed(box, stuck, row, api)
    else:
        check_spared(box, stuck, row, api)
    announced = bool(row["--on-finding"] and not row["--ignore"])
    assert {each["kind"] for each in stuck.hook_inputs} == ({"kernel-hang"} if announced else set())
