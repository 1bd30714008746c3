"""The PyTorch and JAX loops that framework_cost.py times.

Each maker builds its model and returns a step, which runs once and gives the seconds that it took.
"""

import time
from collections.abc import Callable
from typing import Any

Step = Callable[[], float]
VOCABULARY = 4096


def on_host_clock(work: Callable[[], Any], repeats: int = 1) -> Step:
    import torch

    def step() -> float:
        start = time.perf_counter()
        work()
        torch.cuda.synchronize()
        return (time.perf_counter() - start) / repeats

    return step


def training(model: Any, *shape: int) -> Step:
    import torch

    batch = torch.randn(*shape, device="cuda")
    optimiser = torch.optim.AdamW(model.cuda().parameters())

    def work() -> None:
        with torch.autocast("cuda", torch.bfloat16):
            loss = model(batch).float().square().mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()

    return on_host_clock(work)


def resnet50() -> Step:
    import torchvision

    return training(torchvision.models.resnet50(), 128, 3, 224, 224)


def transformer() -> Step:
    import torch

    layer = torch.nn.TransformerEncoderLayer(256, 8, 1024, batch_first=True)
    return training(torch.nn.TransformerEncoder(layer, 6), 8, 128, 256)


def tiny() -> Step:
    import torch

    small = torch.ones(64, device="cuda")
    return on_host_clock(lambda: [small.add_(1) for _ in range(1000)])


def language_model(width: int) -> Any:
    """A Llama of 16 layers with random weights, which never ends its text."""
    import torch
    import transformers

    # cuDNN would build a plan for each new length of the text.
    torch.backends.cuda.enable_cudnn_sdp(False)
    config = transformers.LlamaConfig(
        num_hidden_layers=16,
        hidden_size=width,
        intermediate_size=3 * width,
        num_attention_heads=width // 64,
        num_key_value_heads=width // 256,
        vocab_size=VOCABULARY,
        pad_token_id=0,
        eos_token_id=None,
    )
    with torch.device("cuda"):
        return transformers.LlamaForCausalLM(config).bfloat16()


def generate() -> Step:
    """Eager decoding. A step is one token."""
    import torch

    model, tokens = language_model(2048).eval(), 4
    prompt = torch.randint(1, VOCABULARY, (1, 16), device="cuda")
    options = {"attention_mask": torch.ones_like(prompt), "max_new_tokens": tokens}
    return on_host_clock(lambda: model.generate(prompt, do_sample=False, **options), tokens)


def decoder() -> tuple[Any, Any]:
    """Sixteen layers, and one token for them."""
    import torch

    layer = torch.nn.TransformerEncoderLayer(2048, 32, 6144, device="cuda", dtype=torch.bfloat16)
    model = torch.nn.TransformerEncoder(layer, 16, enable_nested_tensor=False).eval()
    return model, torch.randn(1, 1, 2048, device="cuda", dtype=torch.bfloat16)


def compiled() -> Step:
    """Decoding with each layer under torch.compile, and no graphs."""

    model, token = decoder()
    for layer in model.requires_grad_(False).layers:
        layer.compile(dynamic=False)
    return on_host_clock(lambda: model(token))


def graph() -> Step:
    """The same layers, captured as one CUDA graph."""
    import torch

    model, token = decoder()
    captured = torch.cuda.CUDAGraph()
    with torch.no_grad():
        model(token)
        with torch.cuda.graph(captured):
            model(token)
    # The graph holds only the addresses of the model and the token.
    return on_host_clock(lambda: (captured.replay(), model, token))


def lora() -> Step:
    """Fine-tuning of adapters, with checkpointing."""
    import peft
    import torch

    base = language_model(512)
    base.gradient_checkpointing_enable()
    model = peft.get_peft_model(base, peft.LoraConfig(target_modules="all-linear")).train()
    optimiser = torch.optim.AdamW([p for p in model.parameters() if p.requires_grad], fused=True)
    text = torch.randint(VOCABULARY, (2, 512), device="cuda")

    def work() -> None:
        model(input_ids=text, labels=text, use_cache=False).loss.backward()
        optimiser.step()
        optimiser.zero_grad()

    return on_host_clock(work)


def overlap() -> Step:
    """Kernels that overlap by dependent launch. A step is one launch, by the device's clock."""
    import torch
    from overlap_kernel import decay

    blocks, launches = 128, 200
    state, gain = torch.ones(2, blocks * 4096, device="cuda")

    def step() -> float:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        torch.cuda._sleep(20_000_000)  # Holds the stream for 10 ms, so that the host gets ahead.
        start.record()
        for _ in range(launches):
            decay[(blocks,)](state, gain, launch_pdl=True)
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) / 1e3 / launches

    return step


def jax_scan() -> Step:
    """lax.scan of 500 small steps."""
    import jax

    weights = jax.random.normal(jax.random.key(0), (512, 512)) / 23
    first = jax.numpy.ones((32, 512))

    def cell(state: Any, _: None) -> tuple[Any, None]:
        return jax.numpy.tanh(state @ weights), None

    scan = jax.jit(lambda state: jax.lax.scan(cell, state, length=500)[0])

    def step() -> float:
        start = time.perf_counter()
        scan(first).block_until_ready()
        return time.perf_counter() - start

    return step


LOOPS: dict[str, Callable[[], Step]] = {
    make.__name__: make
    for make in (generate, overlap, resnet50, transformer, tiny, compiled, graph, lora, jax_scan)
}
