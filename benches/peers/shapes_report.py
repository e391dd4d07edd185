#!/usr/bin/env python3
"""Prints the figures that `shapes.py` wrote, and draws its sweep over m. The chart needs matplotlib.

    benches/peers/shapes_report.py figures.json [chart.svg]

A ratio is spirl's speed over the peer's, so more than 1 is a win.
"""

import json
import statistics
import sys
from typing import TypedDict

VERSION = 1

COLOURS = {"spirl": "#2a7f62", "ggml": "#b5651d", "PyTorch": "#555555"}
WEIGHTS = {"gemm": "f16", "q4": "Q4_0"}


class Row(TypedDict):
    set: str
    shape: str
    # These two are by the program's name. One that has no such operation is in neither.
    microseconds: dict[str, float]
    failures: dict[str, str]


class Report(TypedDict):
    version: int
    seed: int
    programs: dict[str, str]
    rows: list[Row]


def peers(report: Report) -> list[str]:
    return [who for who in report["programs"] if who != "spirl"]


def ratio(row: Row, peer: str) -> float | None:
    times = row["microseconds"]
    return times[peer] / times["spirl"] if peer in times and "spirl" in times else None


def heading(report: Report) -> str:
    names = "".join(f"{who:>10}" for who in report["programs"])
    return f"\n{'microseconds':36}{names}" + "".join(f"{'/' + peer:>9}" for peer in peers(report))


def line(report: Report, row: Row) -> str:
    def cell(value: float | None, width: int) -> str:
        return " " * width if value is None else f"{value:{width}.2f}"

    times = "".join(cell(row["microseconds"].get(who), 10) for who in report["programs"])
    ratios = "".join(cell(ratio(row, peer), 9) for peer in peers(report))
    failures = "".join(f"\n    {who} failed: {reason}" for who, reason in row["failures"].items())
    return f"{row['shape']:36}{times}{ratios}".rstrip() + failures


def summary(report: Report) -> str:
    """For each set and peer, the geometric mean of the ratios and the worst of them."""
    lines = []
    for name in dict.fromkeys(row["set"] for row in report["rows"]):
        rows = [row for row in report["rows"] if row["set"] == name]
        lines.append(f"\n{name}: {len(rows)} shapes")
        for peer in peers(report):
            ratios = [(it, row["shape"]) for row in rows if (it := ratio(row, peer)) is not None]
            if ratios:
                mean = statistics.geometric_mean(it for it, _ in ratios)
                worst, shape = min(ratios)
                below = [sum(it < bound for it, _ in ratios) for bound in (1, 0.9)]
                lines.append(
                    f"  over {peer}: geometric mean {mean:.2f} of {len(ratios)}, worst {worst:.2f} ({shape}), "
                    f"{below[0]} below 1, {below[1]} below 0.9"
                )
        for who in report["programs"]:
            if failed := [row["shape"] for row in rows if who in row["failures"]]:
                lines.append(f"  {who} failed on {len(failed)}, which no mean includes; the first is {failed[0]}")
    return "\n".join(lines)


def chart(report: Report, path: str) -> None:
    rows = [row for row in report["rows"] if row["set"] == "sweep"]
    if not rows:
        sys.exit("these figures have no `sweep` to draw")
    import matplotlib.pyplot as plt

    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "spirl"})
    figure, panels = plt.subplots(1, len(WEIGHTS), figsize=(8, 3.6), sharex=True, sharey=True, layout="constrained")
    _, _, n, k = rows[0]["shape"].split()
    for axes, (kind, weights) in zip(panels, WEIGHTS.items(), strict=True):
        sweep = {int(words[1]): row["microseconds"] for row in rows if (words := row["shape"].split())[0] == kind}
        for who in report["programs"]:
            if points := {m: times[who] for m, times in sweep.items() if who in times}:
                axes.plot(list(points), list(points.values()), ".-", label=who, color=COLOURS[who])
        axes.set_xscale("log", base=2)
        axes.set_yscale("log", base=2)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_major_formatter("{x:g}")
        axes.set(title=f"{weights} weights of {n} × {k}", xlabel="Rows, m")
        axes.grid(alpha=0.3)
    panels[0].set_ylabel("Microseconds (lower is better)")
    panels[0].legend()
    figure.suptitle(report["programs"]["spirl"], fontsize="medium")
    figure.savefig(path, metadata={"Date": None})


def main() -> None:
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    with open(sys.argv[1], encoding="utf-8") as file:
        report: Report = json.load(file)
    if report.get("version") != VERSION or "programs" not in report:
        sys.exit(f"{sys.argv[1]} does not hold figures of version {VERSION} from shapes.py")
    print(heading(report), *(line(report, row) for row in report["rows"]), summary(report), sep="\n")
    if len(sys.argv) == 3:
        chart(report, sys.argv[2])


if __name__ == "__main__":
    main()
