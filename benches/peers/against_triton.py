#!/usr/bin/env python3
"""Runs the short kernels of `bench`, times the same work in Triton, and writes both as a table and as JSON.

    benches/peers/against_triton.py target/release/spirl-samples figures.json [WORK...]

Triton's results are checked against PyTorch's, and the fastest of its configurations counts. A work that fails is
reported, and the others still run.
"""

import json
import math
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import torch
import triton
import triton_examples as kernels
from cuda_timing import Launch, median, normal

Row = dict[str, Any]

# The shapes are those of `bench` at full size.
SIDE = 4096
HEADS, HEAD, TOKENS = 4 * 32, 128, 4096
ELEMENTS = 1 << 28
ROW_LEN = 4096

# The suffix of a work that spirl does without SPV_NV_cooperative_matrix2.
WITHHELD = "-khr"


def check(found: torch.Tensor, expected: torch.Tensor, tolerance: float) -> None:
    error = float((found.float() - expected).abs().max() / expected.abs().max())
    if not error <= tolerance:
        raise ValueError(f"wrong result: an error is {error:.2g} of the largest element")


def product(*configurations: dict[str, int]) -> Iterator[Launch]:
    """Gives a launch for each configuration, once it has checked its result. So do the next three."""
    a, b, c = (normal(SIDE, SIDE, dtype=torch.float16) for _ in range(3))
    expected = a.float() @ b.float().T
    for options in configurations:
        grid = (triton.cdiv(SIDE, options["ROWS"]) * triton.cdiv(SIDE, options["COLUMNS"]),)
        launch = partial(kernels.matmul[grid], a, b, c, SIDE, SIDE, SIDE, **options)
        c.zero_()
        launch()
        check(c, expected, 2e-3)
        yield launch


def attention(is_causal: bool) -> Iterator[Launch]:
    q, k, v, output = (normal(HEADS, TOKENS, HEAD, dtype=torch.float16) for _ in range(4))
    scores = q[-1].float() @ k[-1].float().T / math.sqrt(HEAD)
    if is_causal:
        scores = scores.masked_fill(torch.ones_like(scores, dtype=torch.bool).triu(1), -math.inf)
    expected = scores.softmax(1) @ v[-1].float()
    scale = math.log2(math.e) / math.sqrt(HEAD)
    queries = 128
    for keys in (64, 128):
        kernel = kernels.attention[triton.cdiv(TOKENS, queries), HEADS]
        launch = partial(kernel, q, k, v, output, TOKENS, scale, is_causal, HEAD, queries, keys, num_warps=8)
        output.zero_()
        launch()
        check(output[-1], expected, 4e-3)
        yield launch


def softmax() -> Iterator[Launch]:
    rows = ELEMENTS // ROW_LEN
    x, y = normal(rows, ROW_LEN), normal(rows, ROW_LEN)
    launch = partial(kernels.softmax[(rows,)], x, y, ROW_LEN, triton.next_power_of_2(ROW_LEN), num_warps=8)
    launch()
    check(y, x.softmax(1), 1e-5)
    yield launch


def elementwise() -> Iterator[Launch]:
    x, y = normal(ELEMENTS, dtype=torch.float16), normal(ELEMENTS, dtype=torch.float16)
    expected = 0.25 * x.float() + y.float()
    width = 2048
    launch = partial(kernels.axpy[(triton.cdiv(ELEMENTS, width),)], 0.25, x, y, ELEMENTS, width)
    launch()
    check(y, expected, 2e-3)
    yield launch


SQUARE_TILE = {"ROWS": 128, "COLUMNS": 128, "BAND": 8}
WIDE_TILE = {"ROWS": 128, "COLUMNS": 256, "BAND": 8, "num_warps": 8}

COUNTERPARTS: dict[str, Callable[[], Iterator[Launch]]] = {
    "example-matmul": partial(product, SQUARE_TILE, WIDE_TILE),
    # The same tile in the same order, with Triton's defaults.
    "user-tile-gemm": partial(product, {**SQUARE_TILE, "BAND": 1}),
    "example-attention-full": partial(attention, False),
    "example-attention-causal": partial(attention, True),
    "example-softmax": softmax,
    "example-elementwise": elementwise,
}


def fastest(work: str) -> float | None:
    """The seconds of Triton's best configuration for a work, among those before any that fails."""
    times = []
    try:
        for launch in COUNTERPARTS[work]():
            times.append(median(launch))
    # Triton's compiler raises errors of many unrelated types.
    except Exception as error:  # noqa: BLE001
        print(f"{work}: Triton's configuration {len(times) + 1} failed: {error!r}", file=sys.stderr)
    return min(times, default=None)


def run_spirl(program: str, figures: Path, works: list[str]) -> tuple[Row, bool]:
    """The report of `bench`, and whether all its works succeeded."""
    figures.unlink(missing_ok=True)
    process = subprocess.run([program, "bench", "--shrink", "1", "--json", str(figures), *works], check=False)
    report = json.loads(figures.read_text(encoding="utf-8")) if figures.exists() else {"rows": []}
    return report, process.returncode == 0


def print_table(rows: list[Row], seconds: dict[str, float]) -> None:
    copies = {row["work"]: row["rate"] for row in rows if row["who"] == "copy"}
    print(f"\n{'':32}{'spirl':>10}{'Triton':>10}{'':8}{'ratio':>7}{'of copy':>9}")
    for ours in (row for row in rows if row["who"] == "spirl"):
        work = ours["work"]
        ratio = seconds.get(work.removesuffix(WITHHELD), math.nan) / ours["seconds"]
        share = f"{ours['rate'] / copies[work]:9.2f}" if work in copies else ""
        rate = ours["rate"] / 1e12
        print(f"{work:32}{rate:10.2f}{rate / ratio:10.2f} T{ours['unit']:6}{ratio:7.2f}{share}")


def main() -> None:
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    program, path, *only = sys.argv[1:]
    figures = Path(path)
    report, has_succeeded = run_spirl(program, figures, only or list(COUNTERPARTS))

    seconds = {}
    for work in COUNTERPARTS:
        if only and not any(word.removesuffix(WITHHELD) in work for word in only):
            continue
        time = fastest(work)
        has_succeeded &= time is not None
        if time is not None:
            print(f"{work}: Triton takes {time * 1e6:.1f} us", flush=True)
            seconds[work] = time
    print_table(report["rows"], seconds)
    report["triton"] = {"version": triton.__version__, "seconds": seconds}
    figures.write_text(json.dumps(report, indent=2), encoding="utf-8")
    sys.exit(0 if has_succeeded else 1)


if __name__ == "__main__":
    main()
