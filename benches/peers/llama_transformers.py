#!/usr/bin/env python3
"""Checks that spirl-llama's greedy answers are those of the transformers library in f32.

    benches/peers/llama_transformers.py target/release/spirl-llama MODEL [--tokens N] [--keep FILE.json]

MODEL is a folder or a name on the hub. SPIRL_DEVICE chooses spirl's device.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

PROMPTS = [
    "What is the capital of France?",
    "Write a Python function that adds the numbers from 1 to 2048.",
    "Translate into Japanese, and add an emoji: “Good morning, Zoë!”",
    "Explain why the sky is blue.",
]


def transformers_answers(name: str, tokens: int) -> list[str]:
    import torch
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    answers = []
    for prompt in PROMPTS:
        messages = [{"role": "user", "content": prompt}]
        chat = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt", return_dict=True)
        written = model.generate(**chat, max_new_tokens=tokens, do_sample=False)[0, chat["input_ids"].shape[1] :]
        answers.append(tokenizer.decode(written, skip_special_tokens=True, clean_up_tokenization_spaces=False))
    return answers


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("program")
    parser.add_argument("model")
    parser.add_argument("--tokens", type=int, default=40)
    parser.add_argument("--keep", type=Path, help="a file for that library's answers, which later runs read")
    options = parser.parse_args()

    kept = json.loads(options.keep.read_text()) if options.keep and options.keep.exists() else {}
    key = f"{Path(options.model).name}, {options.tokens} tokens"
    if key not in kept:
        kept[key] = transformers_answers(options.model, options.tokens)
        if options.keep:
            options.keep.write_text(json.dumps(kept))

    differences = 0
    for prompt, expected in zip(PROMPTS, kept[key], strict=True):
        command = [options.program, "--model", options.model, "--prompt", prompt, "--tokens", str(options.tokens)]
        answer = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.decode().removesuffix("\n")
        if answer == expected:
            print(f"equal: {answer!r}", flush=True)
        else:
            differences += 1
            print(f"spirl:        {answer!r}\ntransformers: {expected!r}", flush=True)
    if differences:
        sys.exit(f"{differences} of {len(PROMPTS)} answers differ")


if __name__ == "__main__":
    main()
