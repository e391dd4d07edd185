"""The lines of the vector files, the operands that each stands for, and digests. `../cases.rs` mirrors it."""

from collections.abc import Iterator
from dataclasses import astuple, dataclass
from itertools import count

import numpy as np
from numpy.typing import NDArray

Codes = NDArray[np.uint64]

GOLDEN = 0x9E3779B97F4A7C15


def mix(x: Codes) -> Codes:
    """The output function of SplitMix64."""
    x = (x ^ x >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ x >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return x ^ x >> np.uint64(31)


def steps(start: int, length: int) -> Codes:
    return np.arange(start + 1, start + length + 1, dtype=np.uint64) * np.uint64(GOLDEN)


def digest(codes: Codes) -> str:
    return f"{int(mix(codes + steps(0, len(codes))).sum()):016x}"


@dataclass(frozen=True)
class Format:
    width: int
    fraction: int
    is_signed: bool
    is_float: bool

    @staticmethod
    def parse(name: str) -> "Format":
        """`e4m3` is a float. `s8.3` and `u8.3` have 8 bits, 3 of them before the point."""
        first, second = map(int, name[1:].replace("m", ".").split("."))
        if name[0] == "e":
            return Format(1 + first + second, second, True, True)
        return Format(first, first - second, name[0] == "s", False)

    def fields(self) -> list[int]:
        return [int(field) for field in astuple(self)]


def pattern(bits: int, random: Iterator[int]) -> int:
    """Bits that are often near either end, or short, or next to a short number."""
    choice, noise = next(random), next(random) >> (64 - bits)
    small, shift = choice >> 8 & 3, (choice >> 16) % bits
    short = noise >> shift << shift
    value = [small, ~small, short, short + small - 1, noise >> shift, ~(noise >> shift), noise, noise][choice & 7]
    return value % 2**bits


def draw(format: Format, random: Iterator[int]) -> int:
    if not format.is_float:
        return pattern(format.width, random)
    bits = format.width - 1 - format.fraction
    choice, top = next(random), 2**bits - 1
    small, near, far = choice >> 8 & 3, (choice >> 10 & 15) - 8, (choice >> 14 & 127) - 64
    # The range of every narrower format ends near a power of two.
    power = (1 if choice >> 21 & 1 else -1) << (choice >> 32) % bits
    offsets = [near, near, small - 2, far, power + far // 2]
    fields = [small, top - small, next(random) >> (64 - bits)] + [top // 2 + offset for offset in offsets]
    field = min(max(fields[choice & 7], 0), top)
    return (choice >> 22 & 1) << (format.width - 1) | field << format.fraction | pattern(format.fraction, random)


@dataclass(frozen=True)
class Line:
    """An operation of one operand has `-` for `b`. `cases` is `all`, or the number to draw."""

    op: str
    a: str
    b: str
    to: str
    cases: str
    modes: str

    def __str__(self) -> str:
        return " ".join(astuple(self))

    def formats(self) -> list[Format]:
        return [Format.parse(name) for name in (self.a, self.a if self.b == "-" else self.b, self.to)]

    def operands(self) -> tuple[Codes, Codes]:
        first, second, _ = self.formats()
        if self.cases == "all":
            a, b = (np.arange(2**format.width, dtype=np.uint64) for format in (first, second))
            return (a, a) if self.b == "-" else (np.repeat(a, len(b)), np.tile(b, len(a)))
        start = int(digest(np.array(list(str(self).encode()), dtype=np.uint64)), 16) >> 32
        random = (word for at in count(start, 4096) for word in mix(steps(at, 4096)).tolist())
        pairs = []
        for _ in range(int(self.cases)):
            x, y, choice = draw(first, random), draw(second, random), next(random)
            if first == second and choice & 3 == 0:
                # All but equal, or all but opposite.
                y = x ^ y >> (choice >> 8) % first.width ^ (choice >> 2 & 1) << (first.width - 1)
            pairs.append((x, x if self.b == "-" else y))
        a, b = np.array(pairs, dtype=np.uint64).T.copy()
        return a, b
