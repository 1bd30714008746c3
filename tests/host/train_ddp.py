"""Data-parallel training for torchrun: real PyTorch and gloo, beside the mock of CUDA."""

import threading

import torch
import torch.distributed as dist
from cases import launch, run

cache_lock = threading.Lock()


def load_batch(step, deadlocks):
    with cache_lock:
        if deadlocks and step == 4:
            cache_lock.acquire()  # blame: ddp-lock
        return torch.ones(8, 16)


def loader_deadlocks():
    dist.init_process_group("gloo")
    is_last = dist.get_rank() == dist.get_world_size() - 1
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(16, 1))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    for step in range(8):
        loss = model(load_batch(step, is_last)).square().mean()
        launch()
        loss.backward()
        optimizer.step()
    dist.destroy_process_group()


run(globals())
