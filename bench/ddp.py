#!/usr/bin/env python3
"""Two PyTorch ranks on one NVIDIA GPU, with and without clwatch.

    ddp.py overhead CLWATCH [--pairs N]   how much slower a small DDP loop runs when watched
    ddp.py job SCENARIO                   one job, to put after `clwatch run --`

The ranks talk over loopback, each posing as a host of its own, since NCCL refuses to share a GPU.
"""

import argparse
import datetime
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

RANKS = 2
LATE_SECONDS = 3


def train(torch: Any, rank: int, steps: int) -> None:
    """Prints the median time of a step, in seconds."""
    layers = [m for _ in range(4) for m in (torch.nn.Linear(512, 512), torch.nn.ReLU())]
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Sequential(*layers).cuda())
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    batch = torch.randn(256, 512, device="cuda")
    times = []
    for _ in range(steps):
        start = time.perf_counter()
        optimizer.zero_grad()
        loss = model(batch).square().mean()
        loss.backward()
        optimizer.step()
        loss.item()
        times.append(time.perf_counter() - start)
    if rank == 0:
        print(statistics.median(times[steps // 10 :]))


def late(torch: Any, rank: int, steps: int) -> None:
    """Rank 1 comes late to the last all-reduce."""
    data = torch.ones(1 << 16, device="cuda")
    for step in range(steps):
        if step == steps - 1 and rank == 1:
            time.sleep(LATE_SECONDS)
        torch.distributed.all_reduce(data)
        torch.cuda.synchronize()


def stuck(torch: Any, rank: int, steps: int) -> None:
    """A kernel of rank 1 takes about three seconds, ahead of the last all-reduce."""
    data = torch.ones(1 << 16, device="cuda")
    for step in range(steps):
        torch.cuda._sleep(6 * 10**9 if step == steps - 1 and rank == 1 else 1000)
        torch.distributed.all_reduce(data)
        torch.cuda.synchronize()


def mixed(torch: Any, rank: int, steps: int) -> None:
    """A healthy job with messages, a second communicator and a captured graph."""
    dist = torch.distributed
    data = torch.ones(1 << 10, device="cuda")
    received = torch.zeros_like(data)
    messages = [dist.P2POp(dist.isend, data, 1 - rank), dist.P2POp(dist.irecv, received, 1 - rank)]
    for request in dist.batch_isend_irecv(messages):
        request.wait()
    dist.broadcast(received, 0, group=dist.new_group(list(range(RANKS))))
    dist.all_reduce(data)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        dist.all_reduce(data, op=dist.ReduceOp.MAX)
        time.sleep(0.2)
    for _ in range(steps):
        graph.replay()
    dist.all_reduce(data)
    assert data[0].item() == RANKS**2 and received[0].item() == 1
    del graph


SCENARIOS: dict[str, Callable[[Any, int, int], None]] = {
    "train": train,
    "late": late,
    "stuck": stuck,
    "mixed": mixed,
}


def run_rank(arguments: argparse.Namespace) -> int:
    import torch  # Only the ranks need it.

    torch.distributed.init_process_group(
        "nccl",
        init_method=f"file://{arguments.rendezvous}",
        rank=arguments.rank,
        world_size=RANKS,
        timeout=datetime.timedelta(seconds=9),
        device_id=torch.device("cuda", 0) if arguments.scenario == "mixed" else None,
    )
    SCENARIOS[arguments.scenario](torch, arguments.rank, arguments.steps)
    torch.distributed.destroy_process_group()
    return 0


def run_job(arguments: argparse.Namespace) -> int:
    with tempfile.TemporaryDirectory() as folder:
        ranks = []
        for rank in range(RANKS):
            env = os.environ | {
                "RANK": str(rank),
                "WORLD_SIZE": str(RANKS),
                "NCCL_HOSTID": f"host-{rank}",
                "NCCL_SOCKET_IFNAME": "lo",
                "GLOO_SOCKET_IFNAME": "lo",
                "NCCL_IB_DISABLE": "1",
                "NCCL_RAS_ENABLE": "0",
            }
            argv = [sys.executable, __file__, "--steps", str(arguments.steps)]
            argv += ["rank", arguments.scenario, str(rank), f"{folder}/rendezvous"]
            ranks.append(subprocess.Popen(argv, env=env))
        return max(abs(rank.wait()) for rank in ranks)


def measure_overhead(arguments: argparse.Namespace) -> int:
    job = [sys.executable, __file__, "--steps", str(arguments.steps), "job", "train"]
    times: dict[bool, list[float]] = {False: [], True: []}
    for pair in range(arguments.pairs):
        # Each goes first in turn, so that a drift of the machine favours neither.
        for watched in (pair % 2 == 0, pair % 2 != 0):
            with tempfile.TemporaryDirectory() as trace:
                prefix = [arguments.clwatch, "run", "--out", trace, "--"] if watched else []
                output = subprocess.check_output(prefix + job, text=True)
            times[watched].append(float(output.split()[-1]))
        print(f"bare {times[False][-1] * 1e3:.3f} ms, watched {times[True][-1] * 1e3:.3f} ms")
    changes = [100 * (a / b - 1) for a, b in zip(times[True], times[False], strict=True)]
    error = statistics.stdev(changes) / len(changes) ** 0.5
    print(f"slower by {statistics.mean(changes):+.2f}% (standard error {error:.2f}%)")
    return 0


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--steps", type=int, default=500)
    commands = parser.add_subparsers(required=True)
    overhead = commands.add_parser("overhead")
    overhead.add_argument("clwatch")
    overhead.add_argument("--pairs", type=int, choices=range(2, 100), default=6, metavar="N")
    overhead.set_defaults(run=measure_overhead)
    job = commands.add_parser("job")
    job.add_argument("scenario", choices=SCENARIOS)
    job.set_defaults(run=run_job)
    rank = commands.add_parser("rank")
    rank.add_argument("scenario", choices=SCENARIOS)
    rank.add_argument("rank", type=int)
    rank.add_argument("rendezvous")
    rank.set_defaults(run=run_rank)
    arguments = parser.parse_args()
    return int(arguments.run(arguments))


if __name__ == "__main__":
    sys.exit(main())
