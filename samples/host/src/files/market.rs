//! Reads Matrix Market files: a banner, a line of sizes, and then a line for each entry.
//!
//! Where files in use go beyond the format's definition, as with `double` or an entry above the
//! diagonal of a symmetric matrix, they mean what scipy takes them to.

use std::borrow::Cow;
use std::num::{IntErrorKind, ParseIntError};

use anyhow::{Context, Result, anyhow, bail, ensure};

use crate::array::{Array, Dimensions, ElementType, Entry, Number};
use crate::memory;

#[derive(Clone, Copy, PartialEq)]
enum Layout {
    /// Each entry names its row and its column.
    Coordinate,
    /// Every value is given, column by column.
    Array,
}

#[derive(Clone, Copy, PartialEq)]
enum Field {
    Real,
    Integer,
    /// There are no values, and each entry is one.
    Pattern,
}

#[derive(Clone, Copy, PartialEq)]
enum Symmetry {
    General,
    Symmetric,
    Skew,
}

/// The most characters of a line that an error quotes.
const LONGEST_QUOTE: usize = 60;

/// What the first line says.
struct Banner {
    layout: Layout,
    field: Field,
    symmetry: Symmetry,
}

struct Sizes {
    rows: usize,
    columns: usize,
    /// The lines that follow.
    entries: usize,
}

/// The place of an entry, counted from zero.
#[derive(Clone, Copy)]
struct Position {
    row: usize,
    column: usize,
}

/// The lines that are not blank, trimmed, with their numbers.
fn lines(bytes: &[u8]) -> impl Iterator<Item = (usize, &[u8])> + Clone {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    // Only a file with no line feed is taken to end its lines with carriage returns.
    let end = if bytes.trim_ascii_end().contains(&b'\n') {
        b'\n'
    } else {
        b'\r'
    };
    let lines = bytes
        .split(move |&byte| byte == end)
        .map(<[u8]>::trim_ascii);
    (1..).zip(lines).filter(|(_, line)| !line.is_empty())
}

/// What follows `%%MatrixMarket`, if the line starts so.
fn after_signature(line: &[u8]) -> Option<&[u8]> {
    let signature = b"MatrixMarket";
    let line = line
        .strip_prefix(b"%%")
        .or(line.strip_prefix(b"%"))?
        .trim_ascii_start();
    let (start, rest) = line.split_at_checked(signature.len())?;
    start.eq_ignore_ascii_case(signature).then_some(rest)
}

pub fn has_banner(bytes: &[u8]) -> bool {
    lines(bytes)
        .next()
        .is_some_and(|(_, line)| after_signature(line).is_some())
}

/// A line without its comment. Only a comment has cause to be anything but ASCII.
fn content(line: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(line.split(|&byte| byte == b'%').next().unwrap_or(line))
}

/// The words of a line, if there are exactly `N`.
fn words<const N: usize>(line: &str) -> Option<[&str; N]> {
    let mut words = line.split_whitespace();
    let found = [(); N].map(|()| words.next().unwrap_or_default());
    (words.next().is_none() && !found.contains(&"")).then_some(found)
}

/// Enough of a word or a line to know it by.
fn quoted(text: &str) -> String {
    let start: String = text
        .chars()
        .take(LONGEST_QUOTE)
        .flat_map(char::escape_debug)
        .collect();
    format!("`{start}`")
}

fn whole_number(word: &str) -> Result<usize> {
    word.parse()
        .map_err(|error: ParseIntError| match error.kind() {
            IntErrorKind::PosOverflow => anyhow!("{} is impossibly large", quoted(word)),
            _ => anyhow!(
                "{} is not a size or an index, which have digits alone",
                quoted(word)
            ),
        })
}

fn real(word: &str) -> Result<f64> {
    // Fortran writes the exponent of a double with a D.
    let value = word
        .parse()
        .or_else(|_| word.replace(['d', 'D'], "e").parse());
    let value: f64 = value
        .ok()
        .with_context(|| format!("{} is not a number", quoted(word)))?;
    let has_overflowed =
        value.is_infinite() && word.contains(|letter: char| letter.is_ascii_digit());
    ensure!(!has_overflowed, "{} is too large for f64", quoted(word));
    Ok(value)
}

fn integer(word: &str) -> Result<i128> {
    if let Ok(signed) = word.parse::<i64>() {
        return Ok(signed.into());
    }
    if let Ok(unsigned) = word.parse::<u64>() {
        return Ok(unsigned.into());
    }
    // Such as `4.0` or `1e3`. From 2⁵³ on, parsing may have rounded it.
    let value = real(word)?;
    let is_exact = value.fract() == 0.0 && value.abs() < 2f64.powi(53);
    ensure!(
        is_exact,
        "{} is not an integer of 64 bits, and the banner says `integer`",
        quoted(word)
    );
    Ok(value as i128)
}

impl Banner {
    fn parse(line: &[u8]) -> Result<Self> {
        let rest = after_signature(line)
            .context("not a valid Matrix Market file: it lacks the `%%MatrixMarket` banner")?;
        let rest = content(rest).to_ascii_lowercase();
        let words: Vec<_> = rest.split_whitespace().collect();
        let [object, layout, field, symmetry, ..] = words[..] else {
            bail!(
                "its banner must have four words after `%%MatrixMarket`, such as `matrix \
                 coordinate real general`"
            );
        };
        let unknown = |word, known| {
            anyhow!(
                "its banner has {}, where it must have {known}",
                quoted(word)
            )
        };
        ensure!(object == "matrix", unknown(object, "matrix"));
        let layout = match layout {
            "coordinate" => Layout::Coordinate,
            "array" => Layout::Array,
            _ => return Err(unknown(layout, "coordinate or array")),
        };
        let field = match field {
            "real" | "double" => Field::Real,
            "integer" | "unsigned-integer" => Field::Integer,
            "pattern" => Field::Pattern,
            "complex" => bail!("its values are complex, and must be real"),
            _ => return Err(unknown(field, "real, double, integer or pattern")),
        };
        let symmetry = match symmetry {
            "general" => Symmetry::General,
            "symmetric" | "hermitian" => Symmetry::Symmetric,
            "skew-symmetric" => Symmetry::Skew,
            _ => {
                return Err(unknown(
                    symmetry,
                    "general, symmetric, skew-symmetric or hermitian",
                ));
            }
        };
        ensure!(
            (layout, field) != (Layout::Array, Field::Pattern),
            "a pattern must be in coordinate format, not array"
        );
        Ok(Self {
            layout,
            field,
            symmetry,
        })
    }

    fn sizes(&self, line: &str) -> Result<Sizes> {
        let expected = |what| format!("expected {what}, and found {}", quoted(line));
        let (rows, columns, announced) = match self.layout {
            Layout::Coordinate => {
                let [rows, columns, entries] =
                    words(line).with_context(|| expected("rows, columns and entries"))?;
                (rows, columns, Some(whole_number(entries)?))
            }
            Layout::Array => {
                let [rows, columns] = words(line).with_context(|| expected("rows and columns"))?;
                (rows, columns, None)
            }
        };
        let rows = whole_number(rows)?;
        let columns = whole_number(columns)?;
        let all = Dimensions(&[rows, columns]).count()?;
        let in_array = match self.symmetry {
            Symmetry::General => all,
            Symmetry::Symmetric if rows == columns => (all - rows) / 2 + rows,
            Symmetry::Skew if rows == columns => (all - rows) / 2,
            Symmetry::Symmetric => bail!("it is symmetric, but {rows} x {columns} is not square"),
            Symmetry::Skew => bail!("it is skew-symmetric, but {rows} x {columns} is not square"),
        };
        Ok(Sizes {
            rows,
            columns,
            entries: announced.unwrap_or(in_array),
        })
    }

    /// The rows and columns of an array's values, in the file's order.
    fn array_places(&self, sizes: &Sizes) -> impl Iterator<Item = Position> {
        (0..sizes.columns).flat_map(move |column| {
            let first = match self.symmetry {
                Symmetry::General => 0,
                Symmetry::Symmetric => column,
                Symmetry::Skew => column + 1,
            };
            (first..sizes.rows).map(move |row| Position { row, column })
        })
    }

    fn value(&self, word: &str) -> Result<Number> {
        Ok(match self.field {
            Field::Real => Number::Float(real(word)?),
            Field::Integer => Number::Integer(integer(word)?),
            Field::Pattern => Number::Float(1.0),
        })
    }

    /// The place of an entry, and its value.
    fn coordinate_entry(
        &self,
        &Sizes { rows, columns, .. }: &Sizes,
        line: &str,
    ) -> Result<(Position, Number)> {
        let (words, expected) = match self.field {
            Field::Pattern => (
                words(line).map(|[row, column]| [row, column, ""]),
                "a pattern's row and column",
            ),
            Field::Real | Field::Integer => (words(line), "a row, a column and a value"),
        };
        let [row, column, value] =
            words.with_context(|| format!("expected {expected}, and found {}", quoted(line)))?;
        let row = whole_number(row)?;
        let column = whole_number(column)?;
        let is_inside = (1..=rows).contains(&row) && (1..=columns).contains(&column);
        ensure!(
            is_inside,
            "({row}, {column}) is outside its {rows} x {columns}, which count from 1"
        );
        let position = Position {
            row: row - 1,
            column: column - 1,
        };
        Ok((position, self.value(value)?))
    }

    fn array_value(&self, line: &str) -> Result<Number> {
        let [word] = words(line)
            .with_context(|| format!("expected one value on a line, and found {}", quoted(line)))?;
        self.value(word)
    }

    /// The value that an entry implies across the diagonal.
    fn mirrored(
        &self,
        Position { row, column }: Position,
        value: Number,
    ) -> Result<Option<Number>> {
        Ok(match self.symmetry {
            Symmetry::Symmetric if row != column => Some(value),
            Symmetry::Skew if row != column => Some(value.negated()),
            Symmetry::Skew if value.to_f64() != 0.0 => {
                bail!("it is skew-symmetric, but has {value} on its diagonal")
            }
            _ => None,
        })
    }
}

pub fn read(bytes: &[u8]) -> Result<Array> {
    let mut lines = lines(bytes);
    let (_, first) = lines.next().unwrap_or_default();
    let banner = Banner::parse(first)?;
    let mut lines = lines.filter(|(_, line)| !line.starts_with(b"%"));
    let (number, line) = lines
        .next()
        .context("the file is truncated before its line of sizes")?;
    let sizes = banner
        .sizes(&content(line))
        .with_context(|| format!("line {number}"))?;

    // The lines that are there size the list, since the announcement may be anything.
    let found = lines.clone().count();
    let most_entries = match banner.symmetry {
        Symmetry::General => found,
        Symmetry::Symmetric | Symmetry::Skew => 2 * found,
    };
    let mut entries = memory::with_capacity(most_entries)?;
    let mut places = banner.array_places(&sizes);
    let mut add = |line: &str| {
        let (position, value) = match banner.layout {
            Layout::Coordinate => banner.coordinate_entry(&sizes, line)?,
            Layout::Array => (
                places.next().context("it is beyond the array")?,
                banner.array_value(line)?,
            ),
        };
        let Position { row, column } = position;
        entries.push(Entry {
            index: row * sizes.columns + column,
            value,
        });
        if let Some(value) = banner.mirrored(position, value)? {
            entries.push(Entry {
                index: column * sizes.columns + row,
                value,
            });
        }
        anyhow::Ok(())
    };
    for (number, line) in lines.take(sizes.entries) {
        add(&content(line)).with_context(|| format!("line {number}"))?;
    }
    ensure!(
        found == sizes.entries,
        "it announces {} entries, and has {found}",
        sizes.entries
    );
    let ty = match banner.field {
        Field::Integer => ElementType::I64,
        Field::Real | Field::Pattern => ElementType::F64,
    };
    Ok(Array::sparse(vec![sizes.rows, sizes.columns], ty, entries))
}
