//! One line of a file of shapes.

use std::str::FromStr;

use anyhow::{Context, Error, Result, bail, ensure};
use spirl_measure::noise::BLOCK;
use spirl_measure::samples::{Heads, Sizes};

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Product(Weights, Sizes),
    Attention(Heads),
    Rows {
        operation: OnRows,
        rows: usize,
        columns: usize,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub enum Weights {
    Half,
    Quantised,
}

#[derive(Clone, Copy, PartialEq)]
pub enum OnRows {
    Softmax,
    Rms,
}

impl FromStr for Shape {
    type Err = Error;

    fn from_str(line: &str) -> Result<Self> {
        let mut words = line.split_whitespace();
        let kind = words.next().unwrap_or_default();
        let number = |word: &str| {
            word.parse()
                .with_context(|| format!("`{word}` is not a size"))
        };
        let mut sizes: Vec<usize> = words.map(number).collect::<Result<_>>()?;
        let causal = (kind == "attention").then(|| sizes.pop()).flatten();
        ensure!(!sizes.contains(&0), "a size is zero");
        // This bounds every operand's length.
        (sizes.iter().copied().try_fold(1, usize::checked_mul)).context("it is too large")?;

        let on_rows = |operation, rows, columns| Self::Rows {
            operation,
            rows,
            columns,
        };
        Ok(match (kind, &sizes[..]) {
            ("gemm", &[m, n, k]) => Self::Product(Weights::Half, Sizes { m, n, k }),
            ("q4", &[m, n, k]) => {
                ensure!(k.is_multiple_of(BLOCK), "k is not a multiple of {BLOCK}");
                Self::Product(Weights::Quantised, Sizes { m, n, k })
            }
            ("attention", &[batch, heads, key_heads, queries, keys, head_size]) => {
                let is_causal = causal != Some(0);
                ensure!(
                    heads.is_multiple_of(key_heads),
                    "the heads of keys do not divide those of queries"
                );
                ensure!(
                    !is_causal || queries <= keys,
                    "the mask leaves a query with no key"
                );
                Self::Attention(Heads {
                    batch,
                    heads,
                    key_heads,
                    queries,
                    keys,
                    head_size,
                    is_causal,
                })
            }
            ("softmax", &[rows, columns]) => on_rows(OnRows::Softmax, rows, columns),
            ("rms", &[rows, columns]) => on_rows(OnRows::Rms, rows, columns),
            _ => bail!(
                "a shape is `gemm M N K`, `q4 M N K`, `softmax ROWS COLUMNS`, `rms ROWS COLUMNS` or \
                 `attention BATCH HEADS KEY_HEADS QUERIES KEYS HEAD_SIZE CAUSAL`"
            ),
        })
    }
}
