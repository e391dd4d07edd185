//! Reads the sparse matrices that `scipy.sparse.save_npz` writes, as several arrays in one .npz
//! file.

use anyhow::{Context, Result, bail, ensure};

use super::npz::Archive;
use crate::array::{Array, Dimensions, ElementType, Entry, Number};
use crate::memory;

pub fn is_sparse(archive: &Archive<'_>) -> bool {
    ["format", "shape", "data"]
        .iter()
        .all(|name| archive.has(name))
}

pub fn read(archive: &Archive<'_>) -> Result<Array> {
    let shape: Vec<usize> = integers(archive, "shape")?;
    let [rows, columns] = shape[..] else {
        bail!(
            "its sparse array has {} dimensions, and must have 2",
            shape.len()
        )
    };
    Dimensions(&shape).count()?;
    let data = archive.array("data")?;
    let mut matrix = Matrix {
        rows,
        columns,
        data: &data,
        entries: memory::with_capacity(data.element_count())?,
    };
    match archive.word("format")?.as_str() {
        "coo" => matrix.read_coordinates(archive)?,
        "csr" | "bsr" => matrix.read_compressed(archive, Lines::Rows)?,
        "csc" => matrix.read_compressed(archive, Lines::Columns)?,
        "dia" => matrix.read_diagonals(archive)?,
        other => bail!("its sparse format is `{other}`, and must be coo, csr, csc, bsr or dia"),
    }
    let mut entries = matrix.entries;
    if data.ty == ElementType::Bool {
        // Twice true is true, where other entries in one place add up.
        entries.retain(|entry| entry.value.to_f64() != 0.0);
        entries.sort_unstable_by_key(|entry| entry.index);
        entries.dedup_by_key(|entry| entry.index);
    }
    Ok(Array::sparse(shape, data.ty, entries))
}

fn integers<T: TryFrom<i128>>(archive: &Archive<'_>, name: &str) -> Result<Vec<T>> {
    let array = archive.array(name)?;
    let mut all = memory::with_capacity(array.element_count())?;
    for value in array.values() {
        let integer = match value {
            Number::Integer(integer) => integer.try_into().ok(),
            Number::Float(_) => None,
        };
        let invalid = || format!("array `{name}` holds {value}, which is no valid index");
        all.push(integer.with_context(invalid)?);
    }
    Ok(all)
}

/// What a compressed format lists one after another.
#[derive(Clone, Copy)]
enum Lines {
    Rows,
    Columns,
}

/// A matrix whose values are being given their places.
struct Matrix<'a> {
    rows: usize,
    columns: usize,
    data: &'a Array,
    entries: Vec<Entry>,
}

impl Matrix<'_> {
    /// Places the value of this number.
    fn place(&mut self, number: usize, row: usize, column: usize) -> Result<()> {
        let Self { rows, columns, .. } = *self;
        ensure!(
            row < rows && column < columns,
            "its entry [{row}, {column}] is outside its {rows} x {columns}"
        );
        self.entries.push(Entry {
            index: row * columns + column,
            value: self.data.entry(number).value,
        });
        Ok(())
    }

    fn read_coordinates(&mut self, archive: &Archive<'_>) -> Result<()> {
        let (rows, columns): (Vec<usize>, Vec<usize>) = if archive.has("coords") {
            let mut both = integers(archive, "coords")?;
            let columns = memory::collect(both.drain(both.len() / 2..))?;
            (both, columns)
        } else {
            (integers(archive, "row")?, integers(archive, "col")?)
        };
        let count = self.data.element_count();
        ensure!(
            rows.len() == count && columns.len() == count,
            "its {count} values do not each have a row and a column"
        );
        for number in 0..count {
            self.place(number, rows[number], columns[number])?;
        }
        Ok(())
    }

    /// Each index stands for a block of values, which is a single one except in BSR.
    fn read_compressed(&mut self, archive: &Archive<'_>, lines: Lines) -> Result<()> {
        let starts: Vec<usize> = integers(archive, "indptr")?;
        let indices: Vec<usize> = integers(archive, "indices")?;
        let [count, height, width] = match self.data.shape[..] {
            [count] => [count, 1, 1],
            [count, height, width] if height * width > 0 => [count, height, width],
            _ => bail!(
                "array `data` is {}, which is neither values nor blocks",
                Dimensions(&self.data.shape)
            ),
        };
        ensure!(
            indices.len() == count,
            "it has {count} values, and {} indices",
            indices.len()
        );
        let line_count = match lines {
            Lines::Rows => self.rows / height,
            Lines::Columns => self.columns / width,
        };
        let is_whole = starts.first() == Some(&0) && starts.len() - 1 == line_count;
        ensure!(
            is_whole && starts.is_sorted() && starts[line_count] <= count,
            "array `indptr` does not divide its {count} values into {line_count} lines"
        );
        for line in 0..line_count {
            let blocks = starts[line]..starts[line + 1];
            for (block, &index) in blocks.clone().zip(&indices[blocks]) {
                let (block_row, block_column) = match lines {
                    Lines::Rows => (line, index),
                    Lines::Columns => (index, line),
                };
                for within in 0..height * width {
                    let row = block_row
                        .saturating_mul(height)
                        .saturating_add(within / width);
                    let column = block_column
                        .saturating_mul(width)
                        .saturating_add(within % width);
                    self.place(block * height * width + within, row, column)?;
                }
            }
        }
        Ok(())
    }

    /// Each row of the data is a diagonal, with a value for each column. Those beyond the matrix
    /// are padding.
    fn read_diagonals(&mut self, archive: &Archive<'_>) -> Result<()> {
        let offsets: Vec<isize> = integers(archive, "offsets")?;
        let width = match self.data.shape[..] {
            [count, width] if count == offsets.len() => width,
            _ => bail!(
                "array `data` does not have a row for each of its {} diagonals",
                offsets.len()
            ),
        };
        for (diagonal, &offset) in offsets.iter().enumerate() {
            for column in 0..width.min(self.columns) {
                if let Some(row) = column.checked_sub_signed(offset)
                    && row < self.rows
                {
                    self.place(diagonal * width + column, row, column)?;
                }
            }
        }
        Ok(())
    }
}
