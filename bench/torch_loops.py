#!/usr/bin/env python3
"""What clwatch costs three PyTorch loops on an NVIDIA GPU, beside what people use instead.

Each way of running has worker processes that stay alive and take turns, so that a drift of the
machine favours none. A ratio is the median step of a round over that of the bare workers.
"""

import argparse
import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

STEPS = {"resnet50": 6, "transformer": 30, "tiny": 30}
WARM_UP = 2
WAYS = ["bare", "auto", "full", "untimed", "blocking", "profiler"]


def make_loops(torch: Any) -> dict[str, Callable[[], Any]]:
    import torchvision

    def training(model: Any, *shape: int) -> Callable[[], None]:
        batch = torch.randn(*shape, device="cuda")
        optimiser = torch.optim.AdamW(model.cuda().parameters())

        def step() -> None:
            with torch.autocast("cuda", torch.bfloat16):
                loss = model(batch).float().square().mean()
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()

        return step

    layer = torch.nn.TransformerEncoderLayer(256, 8, 1024, batch_first=True)
    small = torch.ones(64, device="cuda")
    return {
        "resnet50": training(torchvision.models.resnet50(), 128, 3, 224, 224),
        "transformer": training(torch.nn.TransformerEncoder(layer, 6), 8, 128, 256),
        "tiny": lambda: [small.add_(1) for _ in range(1000)],
    }


def work(profiled: bool) -> None:
    """For each loop named on standard input, prints its median step in seconds."""
    import torch  # Only the workers need it.

    loops = make_loops(torch)
    for line in sys.stdin:
        name, times = line.strip(), []
        with torch.profiler.profile() if profiled else contextlib.nullcontext():
            for _ in range(WARM_UP + STEPS[name] // (3 if profiled else 1)):
                start = time.perf_counter()
                loops[name]()
                torch.cuda.synchronize()
                times.append(time.perf_counter() - start)
        torch.cuda.empty_cache()  # The workers share one GPU.
        print(statistics.median(times[WARM_UP:]), flush=True)


class Worker:
    def __init__(self, way: str, clwatch: str, folder: str) -> None:
        argv = [sys.executable, __file__, clwatch, "--worker", way]
        if way in ("auto", "full", "untimed"):
            argv = [
                clwatch,
                "run",
                "--mode",
                way,
                "--out",
                tempfile.mkdtemp(dir=folder),
                "--",
                *argv,
            ]
        env = os.environ | {"CUDA_LAUNCH_BLOCKING": str(int(way == "blocking"))}
        self.process = subprocess.Popen(
            argv, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )

    def time(self, loop: str) -> float:
        assert self.process.stdin and self.process.stdout
        print(loop, file=self.process.stdin, flush=True)
        return float(self.process.stdout.readline())


def compare(workers: list[tuple[str, Worker]], loop: str, rounds: int) -> None:
    steps: dict[str, list[float]] = {way: [] for way, _ in workers}
    for turn in range(rounds + 1):
        times = [(way, worker.time(loop)) for way, worker in workers[:: 1 if turn % 2 else -1]]
        for way in steps if turn > 0 else ():
            steps[way].append(statistics.median(each for its, each in times if its == way))
    print(f"{loop}: bare {statistics.median(steps['bare']) * 1e3:.2f} ms", flush=True)
    for way in list(steps)[1:]:
        ratios = [own / bare for own, bare in zip(steps[way], steps["bare"], strict=True)]
        low, middle, high = statistics.quantiles(ratios, method="inclusive")
        print(f"  {way:9} {middle:.3f} ({low:.3f} to {high:.3f})", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clwatch")
    parser.add_argument("--rounds", type=int, choices=range(2, 100), default=7, metavar="N")
    parser.add_argument("--copies", type=int, default=3, help="workers for bare, and for auto")
    parser.add_argument("--loops", nargs="+", choices=STEPS, default=list(STEPS))
    parser.add_argument("--ways", nargs="+", choices=WAYS[1:], default=WAYS[1:])
    parser.add_argument("--worker", choices=WAYS, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.worker:
        return work(profiled=arguments.worker == "profiler")
    ways = ["bare", *arguments.ways]
    ways += [way for way in ways if way in WAYS[:2]] * (arguments.copies - 1)
    with tempfile.TemporaryDirectory() as folder:
        workers = [(way, Worker(way, arguments.clwatch, folder)) for way in ways]
        for loop in arguments.loops:
            compare(workers, loop, arguments.rounds)
        for _, worker in workers:
            worker.process.communicate()


if __name__ == "__main__":
    main()
