"""The kernels of samples/examples in Triton, and the product of benches/command/src/clipped.rs."""

import triton
import triton.language as tl


@triton.jit
def matmul(
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    m: int,
    n: int,
    k: int,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    BAND: tl.constexpr,
) -> None:
    """`c = a @ b.T`, at any sizes. Programs go down `BAND` rows of tiles before they go across."""
    band_len = BAND * tl.cdiv(n, COLUMNS)
    top = tl.program_id(0) // band_len * BAND
    height = tl.minimum(tl.cdiv(m, ROWS) - top, BAND)
    place = tl.program_id(0) % band_len
    rows = ((top + place % height) * ROWS + tl.arange(0, ROWS))[:, None]
    columns = (place // height * COLUMNS + tl.arange(0, COLUMNS))[None, :]
    sums = tl.zeros((ROWS, COLUMNS), tl.float32)
    for start in range(0, k, 64):
        depth = start + tl.arange(0, 64)
        left = tl.load(a + rows * k + depth[None, :], (rows < m) & (depth[None, :] < k), 0.0)
        right = tl.load(b + columns * k + depth[:, None], (columns < n) & (depth[:, None] < k), 0.0)
        sums = tl.dot(left, right, sums)
    tl.store(c + rows * n + columns, sums.to(tl.float16), (rows < m) & (columns < n))


@triton.jit
def attention(
    q: tl.tensor,
    k: tl.tensor,
    v: tl.tensor,
    output: tl.tensor,
    tokens: int,
    scale: float,
    IS_CAUSAL: tl.constexpr,
    HEAD: tl.constexpr,
    QUERIES: tl.constexpr,
    KEYS: tl.constexpr,
) -> None:
    """One head's attention for `QUERIES` tokens, at any length. `scale` is for powers of two."""
    first = (tl.num_programs(0) - 1 - tl.program_id(0)) * QUERIES
    rows = (first + tl.arange(0, QUERIES))[:, None]
    elements = tl.program_id(1) * tokens * HEAD + tl.arange(0, HEAD)
    queries = tl.load(q + rows * HEAD + elements[None, :], rows < tokens, 0.0)
    # Every query sees the keys before `clear`, so the first of the two loops needs no mask.
    clear = tokens // KEYS * KEYS
    end = tokens
    if IS_CAUSAL:
        clear = first // KEYS * KEYS
        end = tl.minimum(first + QUERIES, tokens)

    greatest = tl.full((QUERIES,), -1e30, tl.float32)
    total = tl.zeros((QUERIES,), tl.float32)
    sums = tl.zeros((QUERIES, HEAD), tl.float32)
    for is_masked in tl.static_range(2):
        for start in range(clear if is_masked else 0, end if is_masked else clear, KEYS):
            own = tl.multiple_of(start, KEYS) + tl.arange(0, KEYS)
            key_places = k + own[None, :] * HEAD + elements[:, None]
            value_places = v + own[:, None] * HEAD + elements[None, :]
            if is_masked:
                scores = tl.dot(queries, tl.load(key_places, own[None, :] < tokens, 0.0))
                scores = tl.where(own[None, :] < tokens, scores, -1e30)
                if IS_CAUSAL:
                    scores = tl.where(own[None, :] <= rows, scores, -1e30)
                values = tl.load(value_places, own[:, None] < tokens, 0.0)
            else:
                scores = tl.dot(queries, tl.load(key_places))
                values = tl.load(value_places)
            most = tl.maximum(greatest, tl.max(scores, 1) * scale)
            weights = tl.exp2(scores * scale - most[:, None])
            shrink = tl.exp2(greatest - most)
            greatest = most
            total = total * shrink + tl.sum(weights, 1)
            sums = tl.dot(weights.to(tl.float16), values, sums * shrink[:, None])
    tl.store(output + rows * HEAD + elements[None, :], (sums / total[:, None]).to(tl.float16), rows < tokens)


@triton.jit
def softmax(x: tl.tensor, y: tl.tensor, length: int, WIDTH: tl.constexpr) -> None:
    """One row, of up to `WIDTH` elements."""
    columns = tl.arange(0, WIDTH)
    places = tl.program_id(0) * length + columns
    row = tl.load(x + places, columns < length, float("-inf"))
    weights = tl.exp(row - tl.max(row, 0))
    tl.store(y + places, weights / tl.sum(weights, 0), columns < length)


@triton.jit
def axpy(a: float, x: tl.tensor, y: tl.tensor, length: int, WIDTH: tl.constexpr) -> None:
    """`y = a * x + y` in f16."""
    places = tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
    inside = places < length
    tl.store(y + places, (a * tl.load(x + places, inside) + tl.load(y + places, inside)).to(tl.float16), inside)
