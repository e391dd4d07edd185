#!/usr/bin/env python3
"""Runs the `scalar` benchmark, and times the same kernels in CUDA C, through CuPy and with NVRTC's default settings.

    benches/peers/scalar.py PROGRAM

`cargo bench -p spirl --bench scalar --no-run` builds the program, and prints its path.
"""

import statistics
import subprocess
import sys
import time

import cupy

ELEMENTS = 1 << 27
INVOCATIONS = 1 << 22
WARM_UP_SECONDS = 0.1
SAMPLE_MICROSECONDS = 3000
SAMPLES = 11

KERNELS = r"""
#include <cuda_fp16.h>
typedef unsigned long long u64;
#define I (blockIdx.x * (size_t)blockDim.x + threadIdx.x)

extern "C" __global__ void fill(float* x) {
    unsigned bits = I + 1;
    for (int i = 0; i < 3; i++) bits = (bits ^ (bits >> 15)) * 0x2c1b3c6du;
    x[I] = (float)(bits >> 8) / (1 << 22) - 2.f;
}

extern "C" __global__ void gelu(const half* in, half* y, size_t n) {
    size_t i = I;
    if (i < n) {
        float x = in[i];
        y[i] = 0.5f * x * (1.f + tanhf(0.7978846f * (x + 0.044715f * x * x * x)));
    }
}

extern "C" __global__ void saxpy(const float* x, float* y, size_t n) {
    size_t i = I;
    if (i < n) y[i] += 1e-3f * x[i];
}

extern "C" __global__ void stencil(const float* x, float* y, size_t n) {
    size_t i = I, j = blockIdx.y * 4 + threadIdx.y, k = blockIdx.z;
    if (i > 0 && j > 0 && k > 0 && i < n - 1 && j < n - 1 && k < n - 1) {
        size_t at = (k * n + j) * n + i;
        y[at] = x[at - 1] + x[at + 1] + x[at - n] + x[at + n] + x[at - n * n] + x[at + n * n] - 6.f * x[at];
    }
}

extern "C" __global__ void sgemm(const float* a, float* c, size_t n) {
    __shared__ float left[16][16], right[16][16];
    size_t x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * 16 + y, column = I;
    float sum = 0;
    for (size_t start = 0; start < n; start += 16) {
        left[y][x] = a[row * n + start + x];
        right[y][x] = a[(start + y) * n + column];
        __syncthreads();
        for (int p = 0; p < 16; p++) sum += left[y][p] * right[p][x];
        __syncthreads();
    }
    c[row * n + column] = sum;
}

extern "C" __global__ void sine_chain(float* out) {
    float z = I * 1e-6f;
    for (int i = 0; i < 64; i++) z = sinf(z) + log1pf(expf(z * 0.5f)) * 0.1f;
    out[I] = z;
}

extern "C" __global__ void nbody(const float4* p, float4* out, size_t n) {
    float4 me = p[I], a = {};
    for (size_t j = 0; j < n; j++) {
        float4 q = p[j];
        float x = q.x - me.x, y = q.y - me.y, z = q.z - me.z;
        float r = 1.f / sqrtf(x * x + y * y + z * z + 0.01f), s = q.w * r * r * r;
        a.x += s * x;
        a.y += s * y;
        a.z += s * z;
    }
    out[I] = a;
}

extern "C" __global__ void hash64(u64* out) {
    u64 z = I;
    for (int i = 0; i < 256; i++) {
        z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9ull;
        z = (z ^ (z >> 27)) * 0x94d049bb133111ebull + 1;
    }
    out[I] = z;
}

extern "C" __global__ void spmv(const int* offsets, const int* columns, const float* x, float* y) {
    float sum = 0;
    for (size_t e = offsets[I]; e < offsets[I + 1]; e++) sum += x[e] * x[columns[e]];
    y[I] = sum;
}

#define REPEAT(name, formula) extern "C" __global__ void repeat_##name(float* out) { \
    float z = fmaf(I, 2e-7f, 1.f); \
    for (int i = 0; i < 64; i++) z = formula; \
    out[I] = z; \
}
"""

FORMULAS = {
    "divide": "(z + 3.f) / (z + 1.f)",
    "sqrt": "sqrtf(z + 1.f)",
    "exp": "expf(-z)",
    "ln": "logf(z + 2.f)",
    "log10": "log10f(z + 2.f)",
    "powf": "powf(z + 0.5f, 0.3f)",
    "cos": "cosf(z)",
    "tan": "tanf(z * 0.25f + 0.25f)",
    "atan": "atanf(z + 1.f)",
    "asin": "asinf(z * 0.25f + 0.25f)",
    "sinh": "sinhf(z * 0.25f + 0.25f)",
    "tanh": "tanhf(z + 0.5f)",
    "erf": "erff(z + 0.5f)",
}

Shape = tuple[int, ...]


def median(kernel: cupy.RawKernel, grid: Shape, block: Shape, *arguments: object) -> float:
    """The microseconds that a launch takes, as one of a graph's."""
    stream = cupy.cuda.Stream()

    def record(count: int) -> cupy.cuda.Graph:
        with stream:
            stream.begin_capture()
            for _ in range(count):
                kernel(grid, block, arguments)
            return stream.end_capture()

    def replay(graph: cupy.cuda.Graph) -> float:
        start = stream.record()
        graph.launch(stream)
        end = stream.record()
        end.synchronize()
        return float(cupy.cuda.get_elapsed_time(start, end)) * 1e3

    one = record(1)
    replay(one)
    count = max(1, min(100, int(SAMPLE_MICROSECONDS / replay(one))))
    many = record(count)
    warm = time.monotonic() + WARM_UP_SECONDS
    while time.monotonic() < warm:
        replay(many)
    return statistics.median(replay(many) for _ in range(SAMPLES)) / count


def cuda() -> dict[str, float]:
    repeats = "".join(f"REPEAT({name}, {formula})\n" for name, formula in FORMULAS.items())
    kernel = cupy.RawModule(code=KERNELS + repeats).get_function

    def linear(name: str, invocations: int, *arguments: object) -> float:
        return median(kernel(name), (invocations // 256,), (256,), *arguments)

    x = cupy.empty(ELEMENTS, cupy.float32)
    kernel("fill")((ELEMENTS // 256,), (256,), (x,))
    y = x.copy()
    halves = x.astype(cupy.float16)
    entries = cupy.arange(8 * INVOCATIONS, dtype=cupy.int32)
    offsets = entries[: INVOCATIONS + 1] * 8
    columns = (entries // 8 + entries % 8 * 37) % INVOCATIONS
    size = cupy.uint64
    times = {
        "gelu-f16": linear("gelu", ELEMENTS, halves, halves.copy(), size(ELEMENTS)),
        "saxpy": linear("saxpy", ELEMENTS, x, y, size(ELEMENTS)),
        "stencil": median(kernel("stencil"), (8, 128, 512), (64, 4), x, y, size(512)),
        "sgemm": median(kernel("sgemm"), (256, 256), (16, 16), x, y, size(4096)),
        "sincos": linear("sine_chain", INVOCATIONS, y),
        "nbody": linear("nbody", 1 << 16, x, y, size(1 << 16)),
        "hash64": linear("hash64", INVOCATIONS, y),
        "spmv": linear("spmv", INVOCATIONS, offsets, columns, x, y),
    }
    return times | {f"f32-{name}": linear(f"repeat_{name}", INVOCATIONS, y) for name in FORMULAS}


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    output = subprocess.run([sys.argv[1]], check=True, stdout=subprocess.PIPE, text=True).stdout
    ours = {name: float(value) for name, value in (line.split("\t") for line in output.splitlines())}
    theirs = cuda()
    ratios = {name: theirs[name] / ours[name] for name in theirs}
    print(f"{'':12}{'spirl, µs':>12}{'CUDA C':>12}{'speed':>8}")
    for name, ratio in ratios.items():
        print(f"{name:12}{ours[name]:12.1f}{theirs[name]:12.1f}{ratio:8.2f}")
    for title, is_function in (("kernels", False), ("functions", True)):
        group = [ratio for name, ratio in ratios.items() if name.startswith("f32-") == is_function]
        print(f"{title}: geometric mean {statistics.geometric_mean(group):.2f}, worst {min(group):.2f}")


if __name__ == "__main__":
    main()
