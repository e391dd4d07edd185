#!/usr/bin/env python3
"""Runs `bench`, times the same work in PyTorch on CUDA, and writes both as a table, as JSON and as a chart.

    benches/peers/pytorch.py target/release/spirl-samples figures.json chart.svg [WORK...]
"""

import json
import os
import subprocess
import sys
from typing import Any

import matplotlib.pyplot as plt
import torch
import torch.nn.functional as F
from cuda_timing import Launch, median, normal

Row = dict[str, Any]

SIDE = 16384
PRODUCTS = {"wide": (16, 8192, 8192), "tall": (16384, 64, 4096)}
TYPES = {"f16": torch.float16, "bf16": torch.bfloat16, "f32": torch.float32}


def product(kind: str, size: str) -> Launch:
    m, n, k = PRODUCTS.get(size) or (int(size),) * 3
    if kind == "i8":
        a, b = ((40 * normal(lines, k)).clamp(-128, 127).to(torch.int8) for lines in (m, n))
        return lambda: torch._int_mm(a, b.T)
    a, b = normal(m, k, dtype=TYPES[kind]), normal(n, k, dtype=TYPES[kind])
    return lambda: a @ b.T


def attention(kind: str) -> Launch:
    lengths = (1 if kind == "decode" else 4096, 4096, 4096)
    q, k, v = (normal(4, 32, tokens, 128, dtype=torch.float16) for tokens in lengths)
    return lambda: F.scaled_dot_product_attention(q, k, v, is_causal=kind == "causal")


def sparse() -> Launch:
    side, entries = 32768, 64
    columns = torch.randint(side, (side, entries), device="cuda", dtype=torch.int32).sort().values.flatten()
    offsets = torch.arange(side + 1, device="cuda", dtype=torch.int32) * entries
    a, b = torch.sparse_csr_tensor(offsets, columns, normal(side * entries), (side, side)), normal(side, 128)
    return lambda: a @ b


def sort() -> Launch:
    """It always gives indices of 64 bits, so `sort-pairs-64` is the like of it."""
    keys = normal(1 << 26)
    return lambda: keys.sort(stable=True)


def greatest(k: int) -> Launch:
    scores = normal(128256)
    return (lambda: scores.max(0)) if k == 1 else (lambda: scores.topk(k))


def counterpart(work: str) -> Launch | None:
    """PyTorch's way to do the work of this name, if it has one."""
    family, *rest = work.split("-")
    if family == "gemm":
        return product(*rest)
    if family == "attention":
        return attention(*rest)
    if family == "sort":
        return sort()
    if family == "top":
        return greatest(int(rest[0]))
    if work == "sparse":
        return sparse()
    if work == "matvec-f16":
        weights, vector = normal(2 * SIDE, SIDE, dtype=torch.float16), normal(1, SIDE, dtype=torch.float16)
        return lambda: vector @ weights.T
    x, y, gains = normal(SIDE, SIDE), normal(SIDE, SIDE), normal(SIDE // 4)
    rows = x.view(-1, SIDE // 4)
    launches: dict[str, Launch] = {
        "copy": lambda: y.copy_(x),
        "transpose": lambda: y.copy_(x.T),
        "sum": x.sum,
        "scan": lambda: x.view(-1).cumsum(0),
        "softmax": lambda: rows.softmax(1),
        "layer-norm": lambda: F.layer_norm(rows, gains.shape, gains, gains),
        "rms-norm": lambda: F.rms_norm(rows, gains.shape, gains, 1e-5),
    }
    return launches.get(work)


def chart(pairs: list[tuple[Row, Row]], device: str, path: str) -> None:
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "spirl"})
    figure, axes = plt.subplots(figsize=(8, 0.28 * len(pairs) + 1), layout="constrained")
    ratios = [ours["rate"] / theirs["rate"] for ours, theirs in pairs]
    colours = ["#2a7f62" if ratio >= 1 else "#b5651d" for ratio in ratios]
    axes.bar_label(axes.barh([ours["work"] for ours, _ in pairs], ratios, color=colours), fmt="%.2f", padding=3)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.invert_yaxis()
    axes.set_xlabel(f"spirl's speed on Vulkan over PyTorch's on CUDA ({device})")
    figure.savefig(path, metadata={"Date": None})


def main() -> None:
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    program, figures, picture, *only = sys.argv[1:]
    # Without its cache, the driver compiles as it would for a new user.
    environment = {**os.environ, "__GL_SHADER_DISK_CACHE": "0"}
    subprocess.run([program, "bench", "--shrink", "1", "--json", figures, *only], check=True, env=environment)
    with open(figures, encoding="utf-8") as file:
        report = json.load(file)

    pairs = []
    print(f"\n{'':20}{'spirl':>12}{'PyTorch':>12}{'':10}{'ratio':>6}")
    for ours in [row for row in report["rows"] if row["who"] == "spirl"]:
        if launch := counterpart(ours["work"]):
            seconds = median(launch)
            rate = ours["rate"] * ours["seconds"] / seconds
            theirs = {"work": ours["work"], "who": "PyTorch", "seconds": seconds, "rate": rate, "unit": ours["unit"]}
            pairs.append((ours, theirs))
            scale, prefix = (1e9, "G") if ours["unit"] == "/s" else (1e12, "T")
            rates = f"{ours['rate'] / scale:12.2f}{rate / scale:12.2f}"
            print(f"{ours['work']:20}{rates} {prefix}{ours['unit']:8}{ours['rate'] / rate:6.2f}")
    report["pytorch"] = torch.__version__
    report["rows"] += [theirs for _, theirs in pairs]
    with open(figures, "w", encoding="utf-8") as file:
        json.dump(report, file, indent=2)
    chart(pairs, report["device"], picture)


if __name__ == "__main__":
    main()
