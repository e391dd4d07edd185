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
from dataclasses import dataclass, field

import torch

BYTES = 512 << 20
# These shape the pipeline as the benchmark's is.
SLOTS = 4
BATCHES = 64
BATCH_BYTES = BYTES // 16
ROUNDS = 400
HEAVY = 4
SCRAMBLE = """template <typename T> T scramble(T value, T rounds) {
    unsigned x = value;
    for (int round = 0; round < rounds; round++) x = (x ^ (x >> 15)) * 0x2c1b3c6du;
    return x;
}"""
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


@dataclass
class Slot:
    """The tensors that one batch goes through, and the end of each stage's last work on them."""

    input: torch.Tensor
    x: torch.Tensor
    y: torch.Tensor
    output: torch.Tensor
    uploaded: torch.cuda.Event = field(default_factory=torch.cuda.Event)
    computed: torch.cuda.Event = field(default_factory=torch.cuda.Event)
    read: torch.cuda.Event = field(default_factory=torch.cuda.Event)


def pipeline(rounds: int, suffix: str) -> dict[str, float]:
    """Each stage has a stream of its own. The names of the figures end with `suffix`."""
    up, work, down = (torch.cuda.Stream() for _ in range(3))
    scramble = torch.cuda.jiterator._create_jit_fn(SCRAMBLE, rounds=rounds)
    slots = []
    for _ in range(SLOTS):
        data = torch.randint(1 << 31, (BATCH_BYTES // 4,), dtype=torch.int32)
        slots.append(Slot(data.pin_memory(), data.cuda(), data.cuda(), data.pin_memory()))

    def upload(slot: Slot) -> None:
        with torch.cuda.stream(up):
            slot.computed.wait()
            slot.x.copy_(slot.input, non_blocking=True)
            slot.uploaded.record()

    def compute(slot: Slot) -> None:
        with torch.cuda.stream(work):
            slot.uploaded.wait()
            slot.read.wait()
            slot.y = scramble(slot.x)
            slot.computed.record()

    def read(slot: Slot) -> None:
        with torch.cuda.stream(down):
            slot.computed.wait()
            slot.output.copy_(slot.y, non_blocking=True)
            slot.read.record()

    def run(*stages: Callable[[Slot], None]) -> float:
        def batches() -> None:
            for batch in range(BATCHES):
                for stage in stages:
                    stage(slots[batch % SLOTS])

        return median(batches, 3)

    times = {"stage-read": run(read), "stage-compute": run(compute), "stage-upload": run(upload)}
    slowest = max(times.values())
    times["both-copies"] = run(upload, read)
    times["pipeline"] = run(upload, compute, read)
    times["pipeline-over-slowest"] = times["pipeline"] / slowest
    times["pipeline-over-copies"] = times["pipeline"] / times["both-copies"]
    return {name + suffix: figure for name, figure in times.items()}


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
    return f"{figure:.2f}" if work.startswith("pipeline-over-") else f"{figure:.0f} us"


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    # What the program has measured is shown even if it then fails.
    ours = subprocess.run([sys.argv[1], str(BYTES >> 20)], stdout=subprocess.PIPE, text=True, check=False)
    theirs = pytorch() | pipeline(ROUNDS, "") | pipeline(HEAVY * ROUNDS, "-heavy")
    print(f"{'':28}{'spirl':>12}{'PyTorch':>12}")
    for line in ours.stdout.splitlines():
        work, figure = line.split("\t")
        peer = theirs.get(work.replace("-stream", "-pinned"))
        print(f"{work:28}{show(work, float(figure)):>12}{show(work, peer):>12}")
    sys.exit(ours.returncode)


if __name__ == "__main__":
    main()
