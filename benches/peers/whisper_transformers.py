#!/usr/bin/env python3
"""Compares `transcribe` with the transformers library: the text, the encoder's output, and the time on CUDA in f16.

    benches/peers/whisper_transformers.py target/release/transcribe MODEL_FOLDER FILE.wav

The file has one channel of 16 bits at 16 kHz, and at most 30 s. Both times run from the file to its text.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
import wave
from pathlib import Path

import numpy as np
import torch
import transformers
from safetensors.torch import load_file


def load(folder: Path) -> transformers.WhisperForConditionalGeneration:
    """It also reads what `transcribe --save` wrote."""
    tensors = load_file(folder / "model.safetensors")
    for name, blocks in tensors.items():
        if blocks.dtype == torch.uint8:
            scales = blocks[..., :2].contiguous().view(torch.float16).float()
            tensors[name] = (scales * blocks[..., 2:].view(torch.int8)).flatten(1)
    model = transformers.WhisperForConditionalGeneration(transformers.WhisperConfig.from_pretrained(folder))
    model.load_state_dict(tensors | {"proj_out.weight": tensors["model.decoder.embed_tokens.weight"]})
    model.generation_config = transformers.GenerationConfig.from_pretrained(folder)
    return model.eval()


@torch.inference_mode()
def main(program: str, folder: str, path: str) -> None:
    with tempfile.NamedTemporaryFile() as report:
        subprocess.run([program, path, "--model", folder, "--weights", "f16", "--bench", report.name], check=True)
        ours = json.load(report)
    model, device = load(Path(folder)), "cuda" if torch.cuda.is_available() else "cpu"
    extractor = transformers.WhisperFeatureExtractor(feature_size=model.config.num_mel_bins)
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_file=f"{folder}/tokenizer.json")

    def spectrogram() -> torch.Tensor:
        with wave.open(path) as file:
            samples = np.frombuffer(file.readframes(file.getnframes()), np.int16) / np.float32(32768)
        return extractor(samples, sampling_rate=16000, return_tensors="pt", device=device).input_features

    exact = model.model.encoder(spectrogram()).last_hidden_state.flatten()
    print(f"the encoder's relative error: {(torch.tensor(ours['features']) - exact).norm() / exact.norm():.2e}")
    model.to(device, torch.float16 if device == "cuda" else torch.float32)
    times = []
    for _ in range(26 if device == "cuda" else 6):
        start = time.perf_counter()
        text = tokenizer.decode(model.generate(spectrogram().to(device, model.dtype))[0], skip_special_tokens=True)
        times.append(time.perf_counter() - start)
    print(f"transformers {transformers.__version__}:{text}")
    print(f"spirl {ours['seconds'] * 1e3:.1f} ms, and transformers on {device} {statistics.median(times[5:]) * 1e3:.1f} ms")


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])
