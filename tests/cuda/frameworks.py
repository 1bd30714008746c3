"""frameworks.py NAME: programs for a real GPU. Each stall ends by itself within eight seconds."""

import os
import sys

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"

STALL_CYCLES = 8 * 10**9


def small_model():
    import torch
    from torch import nn

    torch.manual_seed(1)
    torch.use_deterministic_algorithms(True)
    layers = [nn.Conv2d(3, 16, 3), nn.BatchNorm2d(16), nn.ReLU(), nn.Flatten(), nn.Linear(3136, 10)]
    return torch, nn.Sequential(*layers).cuda()


def torch_train():
    """With forked loaders, pinned memory, mixed precision and the profiler."""
    torch, model = small_model()
    data = torch.utils.data.TensorDataset(torch.randn(1024, 3, 16, 16))
    loader = torch.utils.data.DataLoader(data, batch_size=32, num_workers=2, pin_memory=True)
    optimiser = torch.optim.AdamW(model.parameters())

    def epoch():
        for (batch,) in loader:
            with torch.autocast("cuda", torch.bfloat16):
                loss = model(batch.cuda(non_blocking=True)).float().square().mean()
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        print(loss.item())

    for _ in range(5):
        epoch()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        epoch()
    print(sum(event.device_type.name == "CUDA" for event in profile.events()))


def torch_cache():
    """The allocator's cache grows step by step."""
    import torch

    kept = []
    for step in range(300):
        kept.append(torch.full((1 << 19,), step, device="cuda"))
        torch.cuda._sleep(10**7)
        torch.cuda.synchronize()
    print(sum(each[0].item() for each in kept))


def torch_graphs():
    torch, model = small_model()
    batch = torch.randn(8, 3, 16, 16, device="cuda")
    for mode in ("global", "thread_local", "relaxed"):
        model(batch)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, capture_error_mode=mode):
            result = model(batch)
        for _ in range(100):
            graph.replay()
        print(result.sum().item())


def torch_compile():
    import torch

    torch.manual_seed(1)
    model = torch.nn.Sequential(torch.nn.Linear(256, 256), torch.nn.GELU()).cuda()
    compiled = torch.compile(model, mode="reduce-overhead")
    batch = torch.randn(64, 256, device="cuda")
    for _ in range(20):
        model.zero_grad()
        loss = compiled(batch).square().mean()
        loss.backward()
    print(f"{loss.item():.5f}")


def torch_hang():
    torch, model = small_model()
    batch = torch.randn(8, 3, 16, 16, device="cuda")
    for step in range(20):
        loss = model(batch).sum()
        torch.cuda._sleep(STALL_CYCLES if step == 19 else 1000)  # blame: torch-hang
        loss.backward()
        loss.item()


def torch_graph_hang():
    import torch

    values = torch.ones(64, device="cuda") + 1
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        values += 1
        torch.cuda._sleep(STALL_CYCLES)  # blame: torch-captured
    graph.replay()  # blame: torch-replay
    torch.cuda.synchronize()


def torch_assertion():
    import torch

    values = torch.ones(64, device="cuda")
    for step in range(20):
        torch._assert_async(values.sum() * (19 - step) > 0)  # blame: torch-assertion
        for _ in range(50):
            values = values * 1.0
    print(values.sum().item())


def torch_matmul():
    import torch

    torch.manual_seed(1)
    torch.backends.cuda.matmul.allow_tf32 = sys.argv[2] == "tf32"
    matrix = torch.randn(1024, 1024, device="cuda")
    for _ in range(10):
        print((matrix @ matrix).sum().item())


def triton_kernel():
    global tl
    import torch
    import triton
    import triton.language as tl

    configs = [triton.Config({"BLOCK": 2**size}, num_warps=4) for size in range(7, 11)]

    @triton.autotune(configs, key=[], restore_value=["values"])
    @triton.jit
    def settle(values, nanoseconds, BLOCK: tl.constexpr):
        until = tl.extra.cuda.globaltimer() + nanoseconds
        while tl.extra.cuda.globaltimer() < until:  # blame: triton-loop
            pass
        places = values + tl.arange(0, BLOCK)
        tl.store(places, tl.load(places) + 1)

    values = torch.zeros(1024, device="cuda")
    settle[(1,)](values, 10)
    settle[(1,)](values, int(float(sys.argv[2]) * 1e9))  # blame: triton-launch
    print(values[0].item())


def cupy_work():
    import cupy

    values = cupy.arange(1 << 16, dtype=cupy.float32).reshape(256, 256) / (1 << 16)
    for _ in range(200):
        with cupy.cuda.Stream() as stream:
            result = cupy.abs(cupy.fft.fft2(cupy.tanh(values @ values))).max()
            stream.synchronize()
    print(float(result))


def jax_train():
    import jax
    import jax.numpy as jnp

    weights = jax.random.normal(jax.random.key(1), (3, 256, 256)) / 16

    def loss(weights):
        values = jnp.ones((32, 256))
        for layer in weights:
            values = jnp.tanh(values @ layer)
        return jnp.square(values).mean()

    step = jax.jit(lambda weights: weights - 0.1 * jax.grad(loss)(weights))
    for _ in range(300):
        weights = step(weights)
    print(f"{loss(weights):.3f}")


if __name__ == "__main__":
    globals()[sys.argv[1]]()
