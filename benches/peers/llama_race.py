#!/usr/bin/env python3
"""Races spirl-llama against llama.cpp's Vulkan back end, on a Q4_K_M file with the shapes of Llama 3 8B.

    benches/peers/llama_race.py FILE.gguf --spirl target/release/spirl-llama --llama-bench PATH

If the file does not exist, it is written with random weights, which takes 4.9 GB and the packages `gguf` and `numpy`.
llama-bench runs with flash attention off and on, and the better figure counts. Its first run can spend over a minute
in the driver's compiler, which is not timed.
"""

import argparse
import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

import gguf
import numpy as np

Q4_K = gguf.GGMLQuantizationType.Q4_K
Q6_K = gguf.GGMLQuantizationType.Q6_K
BLOCK = 256
TESTS = ("pp512", "tg128")


@dataclass
class Shape:
    layers: int = 32
    width: int = 4096
    hidden: int = 14336
    heads: int = 32
    key_heads: int = 8
    vocabulary: int = 128256


SMALL = Shape(layers=2, width=256, hidden=512, heads=2, key_heads=1, vocabulary=512)


def random_blocks(rng: np.random.Generator, kind: gguf.GGMLQuantizationType, count: int, rms: float) -> np.ndarray:
    """Blocks whose weights have a mean of zero, and about this root mean square."""
    size = gguf.GGML_QUANT_SIZES[kind][1]
    blocks = rng.integers(0, 1 << 16, (count, size // 2), np.uint16).view(np.uint8)
    if kind == Q4_K:
        # Each minimum equals its scale, and counts 7.5 times as much, which centres the quants of 0 to 15.
        step = rms / 168
        blocks[:, :4] = np.array([step, 7.5 * step], np.float16).view(np.uint8)
        blocks[:, 8:12] = blocks[:, 4:8]
        blocks[:, 12:16] = (blocks[:, 12:16] & 15) * 17
    else:
        blocks[:, -2:] = np.array([rms / 1369], np.float16).view(np.uint8)
    return blocks


def write_model(path: Path, shape: Shape) -> None:
    rng = np.random.default_rng(0)
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q4_K_M)
    writer.add_context_length(8192)
    writer.add_block_count(shape.layers)
    writer.add_embedding_length(shape.width)
    writer.add_feed_forward_length(shape.hidden)
    writer.add_head_count(shape.heads)
    writer.add_head_count_kv(shape.key_heads)
    writer.add_vocab_size(shape.vocabulary)
    writer.add_rope_freq_base(500000.0)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_tokenizer_model("none")

    # Matrices are windows into one pool for each type, since drawing 4.9 GB would take longer than the race.
    pool_len = shape.width * max(shape.vocabulary, 2 * shape.hidden) // BLOCK
    pools = {kind: random_blocks(rng, kind, pool_len, shape.width**-0.5) for kind in (Q4_K, Q6_K)}

    def matrix(name: str, kind: gguf.GGMLQuantizationType, rows: int, columns: int) -> None:
        count = rows * columns // BLOCK
        start = int(rng.integers(0, pool_len - count + 1))
        writer.add_tensor(f"{name}.weight", pools[kind][start : start + count].reshape(rows, -1), raw_dtype=kind)

    def norm(name: str) -> None:
        writer.add_tensor(f"{name}.weight", rng.uniform(0.5, 1.5, shape.width).astype(np.float32))

    key_width = shape.width // shape.heads * shape.key_heads
    matrix("token_embd", Q4_K, shape.vocabulary, shape.width)
    for layer in range(shape.layers):
        # llama-quantize gives more bits to the first and the last eighth of the layers, and to every third between.
        eighth = shape.layers // 8
        has_more_bits = layer < eighth or layer >= 7 * shape.layers // 8 or (layer - eighth) % 3 == 2
        sensitive = Q6_K if has_more_bits else Q4_K
        norm(f"blk.{layer}.attn_norm")
        matrix(f"blk.{layer}.attn_q", Q4_K, shape.width, shape.width)
        matrix(f"blk.{layer}.attn_k", Q4_K, key_width, shape.width)
        matrix(f"blk.{layer}.attn_v", sensitive, key_width, shape.width)
        matrix(f"blk.{layer}.attn_output", Q4_K, shape.width, shape.width)
        norm(f"blk.{layer}.ffn_norm")
        matrix(f"blk.{layer}.ffn_gate", Q4_K, shape.hidden, shape.width)
        matrix(f"blk.{layer}.ffn_up", Q4_K, shape.hidden, shape.width)
        matrix(f"blk.{layer}.ffn_down", sensitive, shape.width, shape.hidden)
    norm("output_norm")
    matrix("output", Q6_K, shape.vocabulary, shape.width)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def output(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def run_llama_bench(program: str, model: Path) -> dict[str, float]:
    """The better of its figures for each test, in tokens a second."""
    options = ["-p", "512", "-n", "128", "-ngl", "999", "-fa", "0,1", "-o", "json"]
    # By default it starts a thread for each core of the host, even in a container that may use only a few.
    options += ["-t", "4"]
    best = dict.fromkeys(TESTS, 0.0)
    for row in json.loads(output(program, "-m", str(model), *options)):
        if "Vulkan" not in row["backends"] or not row["gpu_info"]:
            raise SystemExit(f"llama-bench found no Vulkan device, and ran on {row['backends']}")
        test = TESTS[row["n_gen"] > 0]
        best[test] = max(best[test], row["avg_ts"])
        print(
            f"llama.cpp on {row['gpu_info']}, flash attention {row['flash_attn']}: "
            f"{test} {row['avg_ts']:.1f} ± {row['stddev_ts']:.1f}",
            flush=True,
        )
    return best


def run_spirl(program: str, model: Path) -> dict[str, float]:
    rows = output(program, "--model", str(model), "--bench").splitlines()
    print(*(f"spirl: {row}" for row in rows), sep="\n", flush=True)
    return {test: float(speed) for test, speed, *_ in map(str.split, rows)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("--spirl", metavar="PROGRAM")
    parser.add_argument("--llama-bench", metavar="PROGRAM")
    parser.add_argument("--small", action="store_true", help="write a tiny model, to try this script without a GPU")
    options = parser.parse_args()
    if not options.model.exists():
        write_model(options.model, SMALL if options.small else Shape())
    theirs = options.llama_bench and run_llama_bench(options.llama_bench, options.model)
    ours = options.spirl and run_spirl(options.spirl, options.model)
    if ours and theirs:
        for test in TESTS:
            print(f"{test}: {ours[test]:.1f} against {theirs[test]:.1f} tokens/s, {ours[test] / theirs[test]:.2f} times")


if __name__ == "__main__":
    main()
