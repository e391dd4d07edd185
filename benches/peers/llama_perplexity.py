#!/usr/bin/env python3
"""Checks that spirl-llama's perplexity is within 1% of llama.cpp's, on one GGUF file and one text.

    benches/peers/llama_perplexity.py target/release/spirl-llama FILE.gguf TEXT [--chunk N] [--smollm FOLDER]

llama.cpp's programs must be on PATH. With --smollm, the file is first made as Q4_K_M by llama-quantize, from a SmolLM2
in the format of the transformers library. That takes the packages `gguf`, `safetensors` and `torch`.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path


def convert(folder: Path, path: Path) -> None:
    import gguf
    from safetensors.torch import load_file

    config = json.loads((folder / "config.json").read_text())
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])

    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    ids = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    half_head = config["hidden_size"] // config["num_attention_heads"] // 2
    for name, tensor in load_file(folder / "model.safetensors").items():
        values = tensor.float().numpy()
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # The two halves of each head are interleaved, so that RoPE turns neighbours.
            values = values.reshape(-1, 2, half_head, values.shape[1]).swapaxes(1, 2).reshape(values.shape)
        writer.add_tensor(names.get_name(name, try_suffixes=(".weight",)), values)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def printed(*command: object) -> str:
    run = subprocess.run(list(map(str, command)), check=False, capture_output=True, text=True, errors="replace")
    if run.returncode:
        sys.exit(run.stderr)
    return run.stdout + run.stderr


def llama_cpp_perplexity(model: Path, text: Path, chunk: int) -> float:
    # On a busy machine it can exit before its logging thread has printed the result.
    for _ in range(5):
        log = printed("llama-perplexity", "-m", model, "-f", text, "-c", chunk)
        if found := re.search(r"Final estimate: PPL = (\S+)", log):
            return float(found[1])
    sys.exit(log)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("program")
    parser.add_argument("model", type=Path)
    parser.add_argument("text", type=Path)
    parser.add_argument("--chunk", type=int, default=512)
    parser.add_argument("--smollm", type=Path, metavar="FOLDER")
    options = parser.parse_args()
    if options.smollm:
        with tempfile.NamedTemporaryFile(suffix=".gguf") as exact:
            convert(options.smollm, Path(exact.name))
            printed("llama-quantize", exact.name, options.model, "Q4_K_M")

    theirs = llama_cpp_perplexity(options.model, options.text, options.chunk)
    print(f"llama.cpp: {theirs:.4f}", flush=True)
    log = printed(options.program, "--model", options.model, "--perplexity", options.text, "--chunk", options.chunk)
    ours = float(log.split()[1])
    print(f"spirl: {log.strip()}, which is {ours / theirs - 1:+.2%}")
    if not abs(ours / theirs - 1) <= 0.01:
        sys.exit("they differ by more than 1%")


if __name__ == "__main__":
    main()
