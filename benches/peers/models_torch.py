"""Times MiniLM, ResNet-18 and SmolLM2's decoding on eager PyTorch with CUDA, with TF32 off."""

import statistics
import time
from collections.abc import Callable
from functools import cache, partial

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

import bench_torch
import networks
import timing
from networks import MiniLm, SmolLm
from timing import Timing
from workloads import Workload

DEVICE = "cuda"


@cache
def weight(name: str, dtype: torch.dtype, *shape: int, channels_last: bool = False) -> Tensor:
    values = torch.from_numpy(networks.weight(name, *shape)).to(DEVICE, dtype)
    return values.contiguous(memory_format=torch.channels_last) if channels_last else values


def linear(name: str, x: Tensor, outputs: int) -> Tensor:
    return functional.linear(x, weight(name, x.dtype, outputs, x.shape[-1]), weight(f"{name}.bias", x.dtype, outputs))


def conv(name: str, x: Tensor, outputs: int, size: int, stride: int) -> Tensor:
    """Its filters are laid out as `x` is."""
    filters = weight(name, x.dtype, outputs, x.shape[1], size, size, channels_last=not x.is_contiguous())
    return functional.conv2d(x, filters, weight(f"{name}.bias", x.dtype, outputs), stride, size // 2)


def token_embeddings(ids: Tensor, dtype: torch.dtype) -> Tensor:
    (batch, tokens), width = ids.shape, MiniLm.WIDTH

    def norm(prefix: str, x: Tensor) -> Tensor:
        affine = weight(f"{prefix}scale", dtype, width), weight(f"{prefix}shift", dtype, width)
        return functional.layer_norm(x, [width], *affine, eps=1e-12)

    x = functional.embedding(ids, weight("words", dtype, MiniLm.VOCABULARY, width))
    x = norm("", x + weight("positions", dtype, tokens, width))
    for layer in range(MiniLm.LAYERS):
        qkv = linear(f"{layer}.qkv", x, 3 * width).view(batch, tokens, 3, MiniLm.HEADS, -1)
        query, key, value = qkv.permute(2, 0, 3, 1, 4).unbind()
        attended = functional.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
        x = norm(f"{layer}.first.", x + linear(f"{layer}.mix", attended, width))
        hidden = functional.gelu(linear(f"{layer}.up", x, MiniLm.HIDDEN))
        x = norm(f"{layer}.second.", x + linear(f"{layer}.down", hidden, width))
    return x


def minilm(ids: Tensor) -> Tensor:
    return functional.normalize(token_embeddings(ids, torch.float32).mean(1))


def resnet(pixels: Tensor) -> Tensor:
    x = functional.max_pool2d(conv("stem", pixels, 64, 7, 2), 3, 2, 1).relu_()
    for block, (_, outputs, stride) in enumerate(networks.RESNET_BLOCKS):
        change = conv(f"{block}.second", conv(f"{block}.first", x, outputs, 3, stride).relu_(), outputs, 3, 1)
        x = change.add_(conv(f"{block}.shortcut", x, outputs, 1, stride) if stride > 1 else x).relu_()
    return linear("fc", x.mean((2, 3)), 1000)


def decoder(dtype: torch.dtype) -> Callable[[int, int], int]:
    """A step from a token and its position to the next token, with merged projections and a fixed cache."""
    width, hidden, size, heads = SmolLm.WIDTH, SmolLm.HIDDEN, SmolLm.HEAD_SIZE, SmolLm.HEADS
    turned, capacity = heads + SmolLm.KV_HEADS, SmolLm.PROMPT + SmolLm.TOKENS

    def random(*shape: int) -> Tensor:
        return torch.empty(shape, dtype=dtype, device=DEVICE).uniform_(-1, 1) * shape[-1] ** -0.5

    cache_shape = (1, SmolLm.KV_HEADS, capacity, size)
    shapes = [(width + 2 * SmolLm.KV_HEADS * size, width), (width, width), (2 * hidden, width), (width, hidden)]
    layers = [[random(*shape) for shape in [*shapes, cache_shape, cache_shape]] for _ in range(SmolLm.LAYERS)]
    words, cosines, sines = random(SmolLm.VOCABULARY, width), random(capacity, size), random(capacity, size)
    scale = torch.ones(width, dtype=dtype, device=DEVICE)
    norm = partial(functional.rms_norm, normalized_shape=[width], weight=scale, eps=1e-5)

    def step(token: int, position: int) -> int:
        x, cosine, sine, end = words[token : token + 1], cosines[position], sines[position], position + 1
        for qkv, mix, gate_up, down, keys, values in layers:
            qk, value = functional.linear(norm(x), qkv).view(1, -1, 1, size).split(turned, 1)
            # The table of sines holds the rotation's signs.
            query, key = torch.addcmul(qk * cosine, qk.roll(size // 2, -1), sine).split(heads, 1)
            keys.narrow(2, position, 1).copy_(key)
            values.narrow(2, position, 1).copy_(value)
            # The query heads that share a KV head pass as its queries, which every attention kernel takes.
            queries = query.view(1, SmolLm.KV_HEADS, -1, size)
            seen = keys.narrow(2, 0, end), values.narrow(2, 0, end)
            attended = functional.scaled_dot_product_attention(queries, *seen)
            x = x + functional.linear(attended.reshape(1, width), mix)
            gate, up = functional.linear(norm(x), gate_up).chunk(2, -1)
            x = x + functional.linear(functional.silu(gate) * up, down)
        return int(functional.linear(norm(x), words).argmax())

    return step


def decode_micros(step: Callable[[int, int], int]) -> float:
    def answer(tokens: int) -> float:
        start, token = time.perf_counter(), 0
        for position in range(SmolLm.PROMPT, SmolLm.PROMPT + tokens):
            token = step(token, position)
        return (time.perf_counter() - start) / tokens

    # cuDNN's attention would plan anew for each length.
    with sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]):
        answer(min(8, SmolLm.TOKENS))
        return statistics.median(answer(SmolLm.TOKENS) for _ in range(SmolLm.ANSWERS)) * 1e6


def measure(workload: Workload) -> Timing:
    if workload.op == "chat":
        return Timing(decode_micros(decoder(getattr(torch, workload.dtype))))
    x = torch.from_numpy(networks.model_input(workload)).to(DEVICE)
    forward = minilm if workload.op == "embed" else resnet
    return Timing(timing.median_micros(partial(forward, x), torch.cuda.synchronize))


def main() -> None:
    bench_torch.report(networks.named_on_command_line(), measure)


if __name__ == "__main__":
    main()
