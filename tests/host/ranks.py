"""Ranks that wait for each other on the host, in a mock of gloo."""

import os
import sys

from cases import run, work_until_go

sys.path.append(os.path.join(os.path.dirname(__file__), "site-packages"))
import distributed_c10d as dist  # noqa: E402

RANK = int(os.environ["RANK"])


def rank_skips_vote():
    if RANK != 1:
        dist.all_reduce()
    dist.broadcast()


def rank_works():
    if RANK == 1:
        work_until_go()
    dist.broadcast()


run(globals())
