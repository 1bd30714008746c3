#!/usr/bin/env python3
"""What clwatch costs PyTorch and JAX loops on an NVIDIA GPU, beside what people use instead.

Each way of running has worker processes that stay alive and take turns, so that a drift of the
machine favours none. A ratio is the median step of a round over that of the bare workers.
"""

import argparse
import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from framework_loops import LOOPS, Step

MODES = ["auto", "sampled", "full", "untimed"]
WAYS = ["bare", *MODES, "blocking", "profiler"]
TURN_SECONDS, FOOTPRINT_SECONDS, FLUSH_SECONDS = 0.1, 2, 1


def work(profiled: bool) -> None:
    """For each line "LOOP SECONDS" of standard input, prints the median step in seconds."""
    import torch  # Only the workers need it.

    steps: dict[str, Step] = {}
    for line in sys.stdin:
        name, seconds = line.split()
        if name not in steps:
            steps.clear()
            torch.cuda.empty_cache()  # The workers share one GPU.
            steps[name] = LOOPS[name]()
        with torch.profiler.profile() if profiled else contextlib.nullcontext():
            steps[name]()
            times: list[float] = []
            end = time.monotonic() + float(seconds)
            while time.monotonic() < end or len(times) < 2:
                times.append(steps[name]())
        print(statistics.median(times), flush=True)


class Worker:
    def __init__(self, way: str, clwatch: Path, folder: str) -> None:
        self.way, self.trace = way, Path(tempfile.mkdtemp(dir=folder))
        argv = [sys.executable, __file__, str(clwatch), "--worker", way]
        if way in MODES:
            argv = [str(clwatch), "run", "--mode", way, "--out", str(self.trace), "--", *argv]
        env = os.environ | {
            "CUDA_LAUNCH_BLOCKING": str(int(way == "blocking")),
            "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
        }
        self.process = subprocess.Popen(
            argv, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )

    def start(self, loop: str, seconds: float) -> None:
        print(loop, seconds, file=self.process.stdin, flush=True)

    def result(self) -> float:
        assert self.process.stdout
        return float(self.process.stdout.readline())

    def time(self, loop: str, seconds: float = TURN_SECONDS) -> float:
        self.start(loop, seconds)
        return self.result()

    def watchdog_seconds(self) -> float:
        """The processor time of `clwatch run` itself."""
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def recorded(self, clinspect: Path) -> tuple[int, int]:
        """The bytes of the trace so far, and its launches."""
        time.sleep(FLUSH_SECONDS)
        size = sum(file.stat().st_size for file in self.trace.rglob("*") if file.is_file())
        stats = json.loads(subprocess.check_output([clinspect, "stats", "--json", self.trace]))
        return size, sum(row["count"] for row in stats["kernels"])


def footprint(worker: Worker, loop: str, clinspect: Path) -> None:
    size, launches = worker.recorded(clinspect)
    used, start = worker.watchdog_seconds(), time.monotonic()
    worker.time(loop, FOOTPRINT_SECONDS)
    share = (worker.watchdog_seconds() - used) / (time.monotonic() - start)
    new_size, new_launches = worker.recorded(clinspect)
    launches = new_launches - launches
    print(f"  trace     {(new_size - size) / launches:.1f} bytes a launch, of {launches}")
    print(f"  watchdog  {share:.1%} of a core", flush=True)


def compare(workers: list[Worker], loop: str, rounds: int) -> None:
    for worker in workers:
        worker.start(loop, 0)
    for worker in workers:
        worker.result()
    steps: dict[str, list[float]] = {worker.way: [] for worker in workers}
    for turn in range(rounds):
        times = [(worker.way, worker.time(loop)) for worker in workers[:: 1 if turn % 2 else -1]]
        for way, medians in steps.items():
            medians.append(statistics.median(each for its, each in times if its == way))
    print(f"{loop}: bare {statistics.median(steps['bare']) * 1e3:.4g} ms", flush=True)
    for way in list(steps)[1:]:
        ratios = [own / bare for own, bare in zip(steps[way], steps["bare"], strict=True)]
        low, middle, high = statistics.quantiles(ratios, method="inclusive")
        print(f"  {way:9} {middle:.3f} ({low:.3f} to {high:.3f})", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clwatch", type=Path)
    parser.add_argument("--rounds", type=int, choices=range(2, 100), default=5, metavar="N")
    parser.add_argument("--copies", type=int, default=2, help="workers for bare, auto and sampled")
    parser.add_argument("--loops", nargs="+", choices=LOOPS, default=list(LOOPS))
    parser.add_argument("--ways", nargs="+", choices=WAYS[1:], default=WAYS[1:])
    parser.add_argument("--worker", choices=WAYS, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.worker:
        return work(profiled=arguments.worker == "profiler")
    ways = ["bare", *arguments.ways]
    ways += [way for way in ways if way in WAYS[:3]] * (arguments.copies - 1)
    with tempfile.TemporaryDirectory() as folder:
        workers = [Worker(way, arguments.clwatch, folder) for way in ways]
        for loop in arguments.loops:
            # PyTorch's profiler is not what one would use on JAX.
            takers = [each for each in workers if each.way != "profiler" or "jax" not in loop]
            compare(takers, loop, arguments.rounds)
            if loop == "generate" and "auto" in ways:
                clinspect = arguments.clwatch.with_name("clinspect")
                footprint(workers[ways.index("auto")], loop, clinspect)
        for worker in workers:
            worker.process.communicate()


if __name__ == "__main__":
    main()
