#!/usr/bin/env python3
"""Runs the `transfers` benchmark, and times the same work in PyTorch on CUDA, by the host's clock.

    benches/peers/transfers.py PROGRAM

`cargo bench -p spirl --bench transfers --no-run` builds the program, and prints its path.
"""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable

import torch

BYTES = 512 << 20
WARM_UP_SECONDS = 0.15


def median(work: Callable[[], object], samples: int) -> float:
    """The microseconds that the work takes, with a wait for the device."""

    def once() -> float:
        start = time.perf_counter()
        work()
        torch.cuda.synchronize()
        return (time.perf_counter() - start) * 1e6

    once()
    warm = time.monotonic() + WARM_UP_SECONDS
    while time.monotonic() < warm:
        once()
    return statistics.median(once() for _ in range(samples))


def pytorch() -> dict[str, float]:
    x = torch.randn(BYTES // 4, device="cuda")
    host = x.cpu()
    pinned = host.pin_memory()
    small = torch.zeros(256, device="cuda")
    return {
        "launch-and-read": median(lambda: small.add_(1.0).cpu(), 501),
        "zeros-64MiB": median(lambda: torch.zeros(1 << 24, device="cuda"), 101),
        "upload-slice": median(lambda: x.copy_(host), 5),
        "read-slice": median(lambda: host.copy_(x), 5),
        "read-new": median(x.cpu, 1),
        "upload-pinned": median(lambda: x.copy_(pinned), 5),
        "read-pinned": median(lambda: pinned.copy_(x), 5),
    }


def show(work: str, figure: float | None) -> str:
    if figure is None:
        return ""
    if work.startswith(("upload-", "read-")):
        return f"{BYTES / figure / 1e3:.1f} GB/s"
    return f"{figure:.2f}" if work == "pipeline-over-slowest" else f"{figure:.0f} us"


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    # What the program has measured is shown even if it then fails.
    ours = subprocess.run([sys.argv[1], str(BYTES >> 20)], stdout=subprocess.PIPE, text=True, check=False)
    theirs = pytorch()
    print(f"{'':24}{'spirl':>12}{'PyTorch':>12}")
    for line in ours.stdout.splitlines():
        work, figure = line.split("\t")
        peer = theirs.get(work.replace("-stream", "-pinned"))
        print(f"{work:24}{show(work, float(figure)):>12}{show(work, peer):>12}")
    sys.exit(ours.returncode)


if __name__ == "__main__":
    main()
