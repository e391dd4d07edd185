"""Fixed point, in exact rational arithmetic. MPFR brackets the transcendental functions."""

from fractions import Fraction
from math import ceil, floor, isqrt, trunc

import numpy as np

import mpfr
from cases import Codes, Format, Line

HALF = Fraction(1, 2)
ARITHMETIC = ("Cast", "Add", "Sub", "Mul", "Div", "Recip")
# Beyond every format. It wraps to 0.
INFINITY = 2**40000


def value(format: Format, code: int) -> Fraction:
    is_negative = format.is_signed and code >> (format.width - 1)
    if not format.is_float:
        return (code - (is_negative << format.width)) * Fraction(2) ** -format.fraction
    top = 2 ** (format.width - 1 - format.fraction) - 1
    field, digits = code >> format.fraction & top, code % 2**format.fraction
    finite = (digits + (field > 0) * 2**format.fraction) * Fraction(2) ** (max(field, 1) - top // 2 - format.fraction)
    return (-1) ** is_negative * (finite if field < top else Fraction(0 if digits else INFINITY))


def units(op: str, formats: list[Format], a: int, b: int) -> list[Fraction]:
    """The results in units of the last place, or else fractions between the same two half units. None for a panic."""
    x, y, scale = value(formats[0], a), value(formats[1], b), Fraction(2) ** formats[2].fraction
    if op in ("Div", "Recip") and y == 0 or op == "Sqrt" and x < 0 or op in ("Rsqrt", "Ln") and x <= 0:
        return []
    if op in ARITHMETIC:
        return [[x, x + y, x - y, x * y, y and x / y, y and 1 / y][ARITHMETIC.index(op)] * scale]
    if op in ("Sqrt", "Rsqrt"):
        square = (x if op == "Sqrt" else 1 / x) * (2 * scale) ** 2
        halves = [(root := isqrt(floor(square)), root**2 == square)]
    else:
        halves = [mpfr.floor_scaled(name, formats[0], a, formats[2].fraction + 1) for name in mpfr.FUNCTIONS[op][1]]
    return [(whole + (0 if is_exact else HALF)) / Fraction(2) for whole, is_exact in halves]


def in_every_mode(x: Fraction, to: Format, is_function: bool) -> list[int]:
    up, down = floor(x + HALF), ceil(x - HALF)
    inward, outward = sorted([up, down], key=abs)
    even, odd = sorted([up, down], key=lambda whole: whole % 2)
    greatest = 2 ** (to.width - to.is_signed) - 1
    least, codes = -(greatest + 1) * to.is_signed, []
    for whole in [floor(x), trunc(x), up, inward, outward, down, even, odd]:
        saturated = min(max(whole, least), greatest)
        wrapped = saturated if is_function and abs(x) >= 2**80 else whole
        codes += [wrapped, saturated, whole if whole == saturated else 0, max(saturated, -greatest)]
    return [code % 2**to.width for code in codes]


def results(line: Line) -> Codes:
    """For each quantisation and overflow mode, for each case that does not panic, each result."""
    formats, (a, b) = line.formats(), line.operands()
    exact = [x for pair in zip(a.tolist(), b.tolist()) for x in units(line.op, formats, *pair)]
    return np.array([in_every_mode(x, formats[2], line.op not in ARITHMETIC) for x in exact], dtype=np.uint64).T.ravel()
