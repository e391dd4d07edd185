"""Times PyTorch on CUDA for `shapes.py`, which describes the dialogue. A batch is replays of a CUDA graph."""

import statistics
import sys
import time
from contextlib import suppress

import torch
import torch.nn.functional as F
from cuda_timing import Launch, batch, normal

# These are as for spirl, in `benches/measure/shapes`. Times are in seconds.
FIRST_WARM_UP = 0.5
WARM_UP = 0.02
BATCH = 0.003
MOST_RECORDED = 100
ROUNDS = 11
FEWEST_ROUNDS = 3
PATIENCE = 0.2


def counterpart(shape: str) -> Launch | None:
    """PyTorch's way to do the work, if it has one."""
    kind, *words = shape.split()
    sizes = [int(word) for word in words]
    if kind == "gemm":
        m, n, k = sizes
        a, b = normal(m, k, dtype=torch.float16), normal(n, k, dtype=torch.float16)
        return lambda: a @ b.T
    if kind == "attention":
        count, heads, key_heads, queries, keys, size, causal = sizes
        # PyTorch aligns its mask with the first key, and the others with the last.
        if causal and queries != keys:
            return None
        q = normal(count, heads, queries, size, dtype=torch.float16)
        key, value = (normal(count, key_heads, keys, size, dtype=torch.float16) for _ in range(2))
        grouped = heads != key_heads
        return lambda: F.scaled_dot_product_attention(q, key, value, is_causal=bool(causal), enable_gqa=grouped)
    if kind in ("softmax", "rms"):
        rows, columns = sizes
        x, gains = normal(rows, columns), normal(columns)
        return (lambda: x.softmax(1)) if kind == "softmax" else lambda: F.rms_norm(x, gains.shape, gains, 1e-5)
    return None


def record(launch: Launch, count: int) -> torch.cuda.CUDAGraph:
    # `torch.cuda.graph` would also collect garbage, while the device idles.
    graph = torch.cuda.CUDAGraph()
    graph.capture_begin()
    try:
        for _ in range(count):
            launch()
    finally:
        graph.capture_end()
    return graph


def median(launch: Launch, warm_up: float) -> float:
    """The seconds that one launch takes."""
    batch(launch, 1)
    launches = max(1, min(MOST_RECORDED, int(BATCH / batch(launch, 1))))
    graph = record(launch, launches)
    batch(graph.replay, 1)
    replays, warm = 1, time.monotonic() + warm_up
    while time.monotonic() < warm:
        replays = max(1, int(BATCH / batch(graph.replay, replays)))
    times: list[float] = []
    end = time.monotonic() + PATIENCE
    while len(times) < ROUNDS and (len(times) < FEWEST_ROUNDS or time.monotonic() < end):
        times.append(batch(graph.replay, replays))
    return statistics.median(times) / launches


def main() -> None:
    if len(sys.argv) != 3 or sys.argv[1] != "--serve":
        sys.exit(__doc__)
    # The default stream cannot be captured.
    torch.cuda.set_stream(torch.cuda.Stream())

    # The first use of a kernel loads or compiles it. A shape that fails is reported in its turn.
    with open(sys.argv[2], encoding="utf-8") as ahead:
        for shape in ahead:
            with suppress(RuntimeError, ValueError):
                if launch := counterpart(shape):
                    launch()
    torch.cuda.synchronize()
    print(f"# PyTorch {torch.__version__} on {torch.cuda.get_device_name()}", flush=True)

    warm_up = FIRST_WARM_UP
    for shape in map(str.strip, sys.stdin):
        answer = "none"
        try:
            if launch := counterpart(shape):
                answer = f"{median(launch, warm_up) * 1e6:.3f}"
                warm_up = WARM_UP
        except (RuntimeError, ValueError) as error:
            answer = "failed: " + " ".join(str(error).split())
        # Each graph has memory of its own, which is otherwise kept.
        torch.cuda.empty_cache()
        print(f"{shape}\t{answer}", flush=True)


if __name__ == "__main__":
    main()
