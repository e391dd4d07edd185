#!/usr/bin/env python3
"""Prints the rates of `bench apfloat --json FILE` beside MPFR's on one core, as a table.

    benches/peers/mpfr_rates.py FILE
"""

import json
import sys
from ctypes import c_size_t
from pathlib import Path

import numpy as np

# The binding to MPFR belongs to the oracle of the tests.
sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests/numbers/oracle"))
import mpfr
from cases import Format


def rate(op: str, format: Format) -> float:
    """On numbers from 0 to 1, like the benchmark's. An operation with two results takes two calls."""
    kind, names = mpfr.FUNCTIONS[op]
    a, b = np.random.default_rng(1).random((2, 1000))
    arguments = mpfr.structs(format), c_size_t(len(a)), a.ctypes, (np.floor(8 * b) if op == "Powi" else b).ctypes
    return 1 / sum(1 / mpfr.library().rate(mpfr.function(name), kind, *arguments) for name in names)


def main(path: str) -> None:
    with open(path, encoding="utf-8") as file:
        rows = [row for row in json.load(file)["rows"] if row["work"].startswith("apfloat-")]
    print(f"Millions a second: spirl, and {mpfr.version()}\n")
    works = list(dict.fromkeys(row["work"].removeprefix("apfloat-") for row in rows))
    print("| | " + " | ".join(f"{work} | MPFR" for work in works) + " |\n|" + "---|" * (1 + 2 * len(works)))
    for op in dict.fromkeys(row["who"] for row in rows):
        ours = [row["rate"] for row in rows if row["who"] == op]
        cells = (f"{own / 1e6:,.0f} | {rate(op, Format.parse(work)) / 1e6:.1f}" for own, work in zip(ours, works))
        print(f"| {op} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
