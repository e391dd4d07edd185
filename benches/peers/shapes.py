#!/usr/bin/env python3
"""Times spirl, ggml and PyTorch on the same shapes in one run, and prints their ratios.

    benches/peers/shapes.py figures.json models sweep random --spirl PROGRAM --ggml PROGRAM --pytorch

spirl's program is the one that `cargo bench -p spirl-measure --bench shapes --no-run` names, and it checks its
results. ggml's is built from `ggml_shapes.cpp`. The figures are written after every shape, and `shapes_report.py`
prints them again or draws them.

A set is `models`, `sweep`, `random`, or a file with one of these on each line, and comments after `#`:

    gemm M N K          f16, with B stored transposed
    q4 M N K            the same with Q4_0 weights
    attention BATCH HEADS KEY_HEADS QUERIES KEYS HEAD_SIZE CAUSAL
    softmax ROWS COLUMNS
    rms ROWS COLUMNS

Each program is started as `PROGRAM --serve FILE`. It compiles what the file's shapes need, and prints `#` and its
name. Then it answers each shape on its input with the shape, a tab, and either the microseconds, `none` or
`failed: REASON`. So the three compile at once, and then take turns at each shape on a device that stays warm.
"""

import argparse
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from shapes_report import VERSION, Report, Row, heading, line, summary

HERE = Path(__file__).resolve().parent

# n and k of the weights that the sweep multiplies. Its values of m include those just past a likely tile.
LAYER = "14336 4096"
SWEEP = (1, 2, 3, 4, 5, 6, 8, 9, 12, 16, 17, 24, 32, 33, 48, 64, 65, 96, 128, 129, 192, 256, 384, 512)

LONGEST_SIDE = 16384


def shapes_of(name: str, seed: int, count: int) -> list[str]:
    if name == "sweep":
        return [f"{kind} {m} {LAYER}" for kind in ("gemm", "q4") for m in SWEEP]
    if name == "random":
        # The logarithm of a side is uniform.
        draw = random.Random(seed).random
        return ["gemm " + " ".join(str(round(LONGEST_SIDE ** draw())) for _ in "mnk") for _ in range(count)]
    path = HERE / "models.txt" if name == "models" else Path(name)
    lines = (text.partition("#")[0].split() for text in path.read_text(encoding="utf-8").splitlines())
    return [" ".join(words) for words in lines if words]


class Program:
    """A process that times shapes on request."""

    def __init__(self, command: list[str], ahead: str) -> None:
        self.command = command
        self.process = self.start(ahead)

    def start(self, ahead: str) -> "subprocess.Popen[str]":
        command = [*self.command, "--serve", ahead]
        return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def read(self, prefix: str) -> str | None:
        """The rest of the next line that starts so, or None if the process ends first."""
        assert self.process.stdout
        for text in self.process.stdout:
            if text.startswith(prefix):
                return text.removeprefix(prefix).strip()
            print(text, end="", file=sys.stderr)
        return None

    def restart(self) -> str | None:
        """Starts again with nothing compiled ahead, so that a shape which ends it costs only its own figure."""
        self.close()
        self.process = self.start(os.devnull)
        return self.read("# ")

    def measure(self, shape: str) -> str:
        assert self.process.stdin
        with suppress(BrokenPipeError):
            print(shape, file=self.process.stdin, flush=True)
        if answer := self.read(f"{shape}\t"):
            return answer
        status = self.process.wait()
        self.restart()
        return f"failed: the program ended with status {status}"

    def close(self) -> None:
        self.process.kill()
        self.process.communicate()


def measure(programs: dict[str, Program], name: str, shape: str, turn: int) -> Row:
    row: Row = {"set": name, "shape": shape, "microseconds": {}, "failures": {}}
    # Each shape starts with another program, so that none always runs on a cool device.
    order = list(programs)
    first = turn % len(order)
    for who in order[first:] + order[:first]:
        answer = programs[who].measure(shape)
        if answer.startswith("failed: "):
            row["failures"][who] = answer.removeprefix("failed: ")
        elif answer != "none":
            row["microseconds"][who] = float(answer)
    return row


def save(report: Report, path: Path) -> None:
    """Replaces the file in one step, so that a run which is cut short leaves a whole one."""
    draft = path.with_name(path.name + ".part")
    draft.write_text(json.dumps(report, indent=1) + "\n", encoding="utf-8")
    draft.replace(path)


def run(commands: dict[str, list[str]], work: list[tuple[str, str]], report: Report, path: Path) -> None:
    with ExitStack() as stack:
        ahead = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "shapes.txt"
        ahead.write_text("".join(f"{shape}\n" for _, shape in work), encoding="utf-8")
        start = time.monotonic()
        programs = {who: stack.enter_context(closing(Program(it, str(ahead)))) for who, it in commands.items()}
        for who, program in programs.items():
            description = program.read("# ") or program.restart()
            if not description:
                sys.exit(f"{who}'s program does not start")
            report["programs"][who] = description
            print(f"{description}: ready within {time.monotonic() - start:.0f} s")

        print(heading(report))
        for turn, (name, shape) in enumerate(work):
            row = measure(programs, name, shape, turn)
            report["rows"].append(row)
            save(report, path)
            print(line(report, row), flush=True)
        print(f"\nThe run took {time.monotonic() - start:.0f} s.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("figures", type=Path, metavar="FIGURES.json")
    parser.add_argument("sets", nargs="+", metavar="SET")
    parser.add_argument("--spirl", required=True, metavar="PROGRAM")
    parser.add_argument("--ggml", metavar="PROGRAM")
    parser.add_argument("--pytorch", action="store_true", help="also time PyTorch on CUDA")
    parser.add_argument("--seed", type=int, default=1, help="of the random products (default: 1)")
    parser.add_argument("--count", type=int, default=200, help="of the random products (default: 200)")
    options = parser.parse_args()
    if options.figures.suffix != ".json":
        parser.error(f"the first argument is the file to write, and `{options.figures}` does not end in .json")

    commands = {"spirl": [options.spirl]}
    if options.ggml:
        commands["ggml"] = [options.ggml]
    if options.pytorch:
        commands["PyTorch"] = [sys.executable, str(HERE / "pytorch_shapes.py")]

    # A run that is stopped still ends its programs, and sums up what it has.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("stopped"))
    report: Report = {"version": VERSION, "seed": options.seed, "programs": {}, "rows": []}
    try:
        work = [(name, shape) for name in options.sets for shape in shapes_of(name, options.seed, options.count)]
        run(commands, work, report, options.figures)
    except OSError as error:
        sys.exit(str(error))
    finally:
        print(summary(report))
    if any("spirl" in row["failures"] for row in report["rows"]):
        sys.exit("spirl failed on some shapes")


if __name__ == "__main__":
    main()
