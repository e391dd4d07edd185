"""Times work on CUDA as `bench` times spirl: normal data, half a second of warm-up, and the median of 21 batches."""

import statistics
import time
from collections.abc import Callable

import torch

Launch = Callable[[], object]


def normal(*shape: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    return torch.randn(*shape, device="cuda", dtype=dtype)


def batch(launch: Launch, count: int) -> float:
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    start.record()
    for _ in range(count):
        launch()
    end.record()
    end.synchronize()
    return start.elapsed_time(end) / 1e3 / count


def median(launch: Launch) -> float:
    """The seconds that one launch takes."""
    batch(launch, 1)
    count, warm = 1, time.monotonic() + 0.5
    while time.monotonic() < warm:
        count = max(1, min(200, int(0.01 / batch(launch, count))))
    return statistics.median(batch(launch, count) for _ in range(21))
