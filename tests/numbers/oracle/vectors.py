"""Writes the files in `../vectors`, or explains a failure. It needs NumPy, ml_dtypes and what `mpfr.py` does.

    vectors.py write [NAME...]    all the files, or those named
    vectors.py explain FILE       the cases that differ, in a file that a failed test has named
"""

import sys
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import ml_dtypes
import numpy as np

import mpfr
import rational
from cases import Codes, Line, digest

TINY = [f"e{e}m{m}" for e in range(2, 7) for m in range(1, 8 - e)]
SHORT = ["e5m10", "e8m7", "e2m13", "e14m1", "e4m7", "e6m9"]
WIDE = ["e8m23", "e11m52", "e2m61", "e15m48", "e5m26", "e3m28", "e14m15", "e7m16", "e31m32", "e62m1"]
INTEGERS = ["s1.1", "u1.1", "s5.5", "s8.8", "u8.8", "u13.13", "s32.32", "s64.64", "u64.64"]
ARITHMETIC = ["Add", "Sub", "Mul", "Div"]
COMPARISONS = ["Gt", "Ge", "Lt", "Le", "Eq"]
BINARY = ["Hypot", "Atan2", "Powf", "Powr"]
POWERS = ["Cbrt", "Powf", "Powr", "Powi"]
RADIANS = ["Sin", "Cos", "SinCos"]
UNARY = "Rsqrt Cbrt Ln Log2 Log10 Ln1p Exp Exp2 Exp10 ExpM1 SinPi CosPi Asin AsinPi Acos AcosPi Atan AtanPi".split()
UNARY += ["Sin", "Cos"]
MIXED = [
    ("e4m3", "e5m2", "e8m23"),
    ("e5m10", "e8m7", "e4m3"),
    ("e8m23", "e11m52", "e5m10"),
    ("e2m61", "e15m48", "e3m2"),
    ("e3m4", "e8m23", "e2m61"),
    ("e14m13", "e2m13", "e9m13"),
]


def cases(*formats: str) -> str:
    """Every case, if there are at most 2**16."""
    return "all" if sum(format.width for format in map(mpfr.Format.parse, formats)) <= 16 else "4096"


def arithmetic() -> Iterator[Line]:
    for f in TINY + SHORT + WIDE:
        modes = "nzud" if f in TINY and f != "e4m3" else "nzudNZUD"
        yield from (Line(op, f, f, f, cases(f, f), modes) for op in ARITHMETIC)
        yield from (Line(op, f, "-", f, cases(f), modes) for op in ["Sqrt", "Recip"])
    for a, b, to in MIXED:
        yield from (Line(op, a, b, to, cases(a, b), "nzudNZUD") for op in ARITHMETIC)
        yield from (Line(op, a, "-", to, cases(a), "nzudNZUD") for op in ["Sqrt", "Recip"])
    for a, b in [("e4m3", "e4m3"), ("e2m1", "e3m2"), ("e5m2", "e3m4"), ("e11m52", "e11m52"), ("e62m1", "e8m23")]:
        yield from (Line(op, a, b, a, cases(a, b), "n") for op in COMPARISONS)


def casts() -> Iterator[Line]:
    others = ["e2m1", "e4m3", "e5m10", "e8m7", "e8m23", "e11m52", "e3m28", "e2m61", "e62m1"]
    pairs = [*product(TINY, TINY), *product(others, others), *product(["e8m23", "e11m52"], TINY)]
    yield from (Line("Cast", a, "-", to, cases(a), "nzudNZUD") for a, to in dict.fromkeys(pairs))
    for f, integer in [*product(TINY, ["s8.8", "u8.8"]), *product(["e5m10", "e8m23", "e11m52", "e62m1"], INTEGERS)]:
        yield Line("FromInt", integer, "-", f, cases(integer), "nzud")
        yield Line("ToInt", f, "-", integer, cases(f), "nzudU")
    for fixed, f in product(["s12.4", "u64.-100", "s64.200"], ["e4m3", "e8m23", "e11m52"]):
        yield Line("FromInt", fixed, "-", f, cases(fixed), "nzudN")


def functions() -> Iterator[Line]:
    for f in ["e2m1", "e3m2", "e2m5", "e4m3", "e5m2", "e6m1", "e4m7"]:
        yield from (Line(op, f, "-", f, "all", "nzudNU") for op in UNARY + ["SinCos", "SinCosPi"])
    for f, modes in [("e5m10", "nu"), ("e8m7", "nd"), ("e2m13", "n"), ("e14m1", "z")]:
        yield from (Line(op, f, "-", f, "all", modes) for op in UNARY)
    for f, modes in [("e2m1", "nzudNU"), ("e3m2", "nzudNU"), ("e4m3", "nu"), ("e5m2", "nd"), ("e2m5", "z")]:
        yield from (Line(op, f, f, f, "all", modes) for op in BINARY)
        yield Line("Powi", f, "s6.6", f, "all", "nzud")
    for f in SHORT:
        yield from (Line(op, f, f, f, "4096", "nzud") for op in BINARY)
        yield Line("Powi", f, "s32.32", f, "4096", "nzud")


def wide_functions() -> Iterator[Line]:
    for a, b, to in [(f, f, f) for f in WIDE] + MIXED:
        unary = [op for op in UNARY + ["SinCos", "SinCosPi"] if op not in RADIANS or int(a[1:].split("m")[0]) <= 15]
        for op, second in [(op, "-") for op in unary] + [(op, b) for op in BINARY] + [("Powi", "s64.64")]:
            yield Line(op, a, second, to, "256" if op in POWERS else "1024", "nzud")


def fixed() -> Iterator[Line]:
    same = ["s1.1", "u1.0", "s5.2", "u5.3", "s4.-2", "u4.7", "s16.4", "s32.16", "u32.8", "s64.32", "u64.0", "s64.64"]
    mixed = [
        ("s5.3", "u4.1", "s6.2"),
        ("u5.-3", "s5.9", "u3.1"),
        ("s32.5", "u31.20", "s64.8"),
        ("s64.3", "s64.100", "s40.20"),
        ("u64.130", "s64.-70", "s64.90"),
        ("s20.-90", "u50.10", "u64.-60"),
        ("s64.16384", "u7.-16384", "s12.2"),
        ("s9.-16384", "u7.-16384", "s33.1"),
    ]
    unary = "Cast Recip Sqrt Rsqrt Ln Exp Sin Cos SinCos SinPi CosPi SinCosPi".split()
    for a, b, to in [(f, f, f) for f in same] + mixed:
        count = "all" if mpfr.Format.parse(a).width <= 5 else "256"
        yield from (Line(op, a, b, to, count, "*") for op in ARITHMETIC)
        yield from (Line(op, a, "-", to, count, "*") for op in unary)
    for a, to in product(["e4m3", "e8m23", "e11m52"], ["s8.3", "u8.-2", "s64.20", "u64.70"]):
        yield Line("Cast", a, "-", to, "512", "*")


def results(line: Line) -> Codes:
    return rational.results(line) if line.modes == "*" else mpfr.results(line)


def ml() -> Iterator[str]:
    """Every `f32` whose lower half is 0, 1 or 0xffff: so every code and midpoint, and the neighbours of each."""
    values = (np.arange(2**16, dtype=np.uint32)[:, None] << 16 | np.uint32([0, 1, 0xFFFF])).ravel().view(np.float32)
    names = "E4M3=float8_e4m3fn E5M2=float8_e5m2 E2M3=float6_e2m3fn E3M2=float6_e3m2fn E2M1=float4_e2m1fn"
    for name, dtype in (entry.split("=") for entry in f"{names} E8M0=float8_e8m0fnu".split()):
        info = ml_dtypes.finfo(dtype := getattr(ml_dtypes, dtype))
        decoded = np.arange(2**info.bits, dtype=np.uint8).view(dtype).astype(np.float32)
        with np.errstate(invalid="ignore", over="ignore"):
            clipped = np.where(np.isnan(values), values, np.clip(values, np.float32(info.min), np.float32(info.max)))
            plain, saturated = (x.astype(dtype).view(np.uint8) for x in (values, clipped))
        columns = np.where(np.isnan(decoded), np.float32("nan"), decoded).view(np.uint32), plain, saturated
        yield " ".join([name] + [digest(column.astype(np.uint64)) for column in columns])


def record(line: Line, is_inexact: bool) -> str:
    """Where one unit of error is allowed, the two lowest bits of each result follow. With them a test can undo it."""
    codes = results(line)
    low = "".join(f"{a & 3 | (b & 3) << 2:x}" for a, b in codes.reshape(-1, 2).tolist()) if is_inexact else "-"
    return f"{line} {digest(codes)} {low}"


def write(names: list[str]) -> None:
    files = {lines.__name__: lines for lines in [arithmetic, casts, functions, wide_functions, fixed]}
    for name in names or [*files, "ml"]:
        source = f"ml_dtypes {ml_dtypes.__version__}" if name == "ml" else mpfr.version()
        lines = ml() if name == "ml" else (record(line, name == "wide_functions" and line.op in POWERS) for line in files[name]())
        text = "\n".join([f"version 1, by oracle/vectors.py with {source}", *lines, ""])
        (Path(__file__).parent.parent / "vectors" / f"{name}.txt").write_text(text)


def explain(path: str) -> None:
    lines = Path(path).read_text().splitlines()
    for head, body in zip(lines[::2], lines[1::2]):
        line, rows = Line(*head.split()[:6]), [row.split() for row in body.split(",")]
        wrong = [(row, f"{code:x}") for row, code in zip(rows, results(line).tolist(), strict=True) if row[3] != f"{code:x}"]
        print(f"{line}: {len(wrong)} of {len(rows)} differ")
        for (mode, a, b, actual), expected in wrong[:3]:
            print(f"    mode {mode}, operands {a} {b}: {actual}, not {expected}")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["write", *names]:
            write(names)
        case ["explain", path]:
            explain(path)
        case _:
            sys.exit(__doc__)
