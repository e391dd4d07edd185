//! Programs as text, in which they go to a worker, into a report, and into the regression tests.
//!
//! ```text
//! version 1
//! data 7
//! # A comment.
//! %0: i16 = input 3_i32
//! %1: bool = compare.slt %0 0x100_i16
//! if %1 {
//!   %2: i16 = binary.udiv? 9_i16 %0
//!   observe %2
//! } else {
//! }
//! ```
//!
//! A `?` marks a statement that is checked. Constants are given by their bits.

use std::collections::HashMap;
use std::fmt::{self, Display, Formatter};
use std::str::FromStr;
use std::sync::LazyLock;

use spirl_codegen::ir::{Binary, Type};

use crate::Malformed;
use crate::program::{
    Counting, Definition, Name, Operand, Operation, Program, Space, Statement, members,
};

const VERSION_LINE: &str = "version 1";

/// Its name in the text follows from its name in Rust: `Binary(UDiv)` is `binary.udiv`.
impl Display for Operation {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let rust = format!("{self:?}").to_lowercase();
        let words = rust.split(|c: char| !c.is_alphanumeric());
        let words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
        f.write_str(&words.join("."))
    }
}

impl Display for Operand {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Named(definition) => write!(f, "%{}", definition.name.0),
            Self::Constant { ty, bits } if bits < 256 => write!(f, "{bits}_{ty}"),
            Self::Constant { ty, bits } => write!(f, "{bits:#x}_{ty}"),
        }
    }
}

impl Display for Program {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "{VERSION_LINE}\ndata {}", self.data_seed)?;
        write_block(f, &self.body, 0)
    }
}

fn write_block(f: &mut Formatter<'_>, block: &[Statement], depth: usize) -> fmt::Result {
    let indent = "  ".repeat(depth);
    for statement in block {
        f.write_str(&indent)?;
        if let Some(Definition { name, ty }) = statement.result {
            write!(f, "%{}: {ty} = ", name.0)?;
        }
        write!(f, "{}", statement.operation)?;
        if statement.is_checked {
            f.write_str("?")?;
        }
        for operand in &statement.operands {
            write!(f, " {operand}")?;
        }
        for (position, nested) in statement.blocks.iter().enumerate() {
            f.write_str(if position == 0 { " {\n" } else { " else {\n" })?;
            write_block(f, nested, depth + 1)?;
            write!(f, "{indent}}}")?;
        }
        f.write_str("\n")?;
    }
    Ok(())
}

impl FromStr for Program {
    type Err = Malformed;

    fn from_str(text: &str) -> Result<Self, Malformed> {
        let lines = text.lines().map(str::trim);
        let mut lines = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
        if lines.next() != Some(VERSION_LINE) {
            return Err(Malformed::new(format!(
                "it does not start with `{VERSION_LINE}`"
            )));
        }
        let seed = lines.next().and_then(|line| line.strip_prefix("data "));
        let seed = seed.and_then(|seed| seed.parse().ok());
        let data_seed = seed.ok_or_else(|| Malformed::new("its second line is not `data N`"))?;
        let mut reader = Reader {
            lines,
            types: HashMap::new(),
        };
        match reader.block()? {
            (body, Ending::Text) => Ok(Self { data_seed, body }),
            _ => Err(Malformed::new("a `}` closes nothing")),
        }
    }
}

/// What comes after the last statement of a block.
enum Ending {
    Brace,
    Else,
    Text,
}

struct Reader<Lines> {
    lines: Lines,
    types: HashMap<Name, Type>,
}

impl<'t, Lines: Iterator<Item = &'t str>> Reader<Lines> {
    fn block(&mut self) -> Result<(Vec<Statement>, Ending), Malformed> {
        let mut block = Vec::new();
        loop {
            let line = match self.lines.next() {
                None => return Ok((block, Ending::Text)),
                Some("}") => return Ok((block, Ending::Brace)),
                Some("} else {") => return Ok((block, Ending::Else)),
                Some(line) => line,
            };
            let opening = line.strip_suffix('{');
            let mut statement = self
                .statement(opening.unwrap_or(line))
                .ok_or_else(|| Malformed::new(format!("`{line}` is not a statement")))?;
            if opening.is_some() {
                statement.blocks = self.nested_blocks()?;
            }
            block.push(statement);
        }
    }

    fn nested_blocks(&mut self) -> Result<Vec<Vec<Statement>>, Malformed> {
        let mut blocks = Vec::new();
        loop {
            let (block, ending) = self.block()?;
            blocks.push(block);
            match ending {
                Ending::Else => {}
                Ending::Brace => return Ok(blocks),
                Ending::Text => return Err(Malformed::new("a `{` is not closed")),
            }
        }
    }

    fn statement(&mut self, line: &str) -> Option<Statement> {
        let (result, rest) = match line.split_once(" = ") {
            Some((definition, rest)) => (Some(self.definition(definition)?), rest),
            None => (None, line),
        };
        let mut words = rest.split_whitespace();
        let operation = words.next()?;
        Some(Statement {
            result,
            operation: *OPERATIONS.get(operation.trim_end_matches('?'))?,
            is_checked: operation.ends_with('?'),
            operands: words
                .map(|word| self.operand(word))
                .collect::<Option<_>>()?,
            blocks: Vec::new(),
        })
    }

    fn definition(&mut self, text: &str) -> Option<Definition> {
        let (name, ty) = text.split_once(": ")?;
        let name = parse_name(name)?;
        let ty = parse_type(ty)?;
        self.types.insert(name, ty);
        Some(Definition { name, ty })
    }

    fn operand(&self, word: &str) -> Option<Operand> {
        if let Some(name) = parse_name(word) {
            let ty = *self.types.get(&name)?;
            return Some(Operand::Named(Definition { name, ty }));
        }
        let (digits, ty) = word.split_once('_')?;
        let bits = match digits.strip_prefix("0x") {
            Some(digits) => u64::from_str_radix(digits, 16),
            None => digits.parse(),
        };
        Some(Operand::constant(parse_type(ty)?, bits.ok()?))
    }
}

fn parse_name(word: &str) -> Option<Name> {
    word.strip_prefix('%')?.parse().ok().map(Name)
}

fn parse_type(word: &str) -> Option<Type> {
    let others = [Type::Bool, Type::F32, Type::F64];
    let mut all = members::INTEGERS
        .iter()
        .chain(members::VECTORS)
        .chain(&others);
    all.find(|ty| ty.to_string() == word).copied()
}

/// Every operation, by its name.
pub(crate) static OPERATIONS: LazyLock<HashMap<String, Operation>> = LazyLock::new(|| {
    use Operation::*;
    use members::*;

    let mut all = vec![
        Input, Position, Parameter, Observe, Assert, Select, MulAdd, Quotient, Root, Pack, Extract,
        Declare, Table, Get, Set, If, Block, Break, Return, Barrier, Exchange, Any, All, Rank,
        Ballot, Shuffle,
    ];
    let binaries = [
        ARITHMETIC,
        LOGIC,
        SHIFTS,
        EXTREMES,
        DIVISIONS,
        FLOAT_ARITHMETIC,
    ]
    .concat();
    all.extend(
        binaries
            .into_iter()
            .chain([self::Binary::FDiv])
            .map(Operation::Binary),
    );
    all.extend(
        [INTEGER_UNARIES, FLOAT_UNARIES]
            .concat()
            .into_iter()
            .map(Unary),
    );
    all.extend(
        [INTEGER_COMPARISONS, FLOAT_COMPARISONS]
            .concat()
            .into_iter()
            .map(Compare),
    );
    all.extend(CONVERSIONS.iter().copied().map(Convert));
    all.extend(
        [
            Counting::Up,
            Counting::Down,
            Counting::Between,
            Counting::Until,
        ]
        .map(Loop),
    );
    all.extend(FACTORS.iter().copied().map(Product));
    for space in [Space::Buffer, Space::Workgroup] {
        all.extend([Load(space), Store(space)]);
        all.extend(TALLIES.iter().chain(EXCHANGES).map(|&op| Atomic(space, op)));
    }
    for &op in TALLIES {
        all.extend([Tally(op), WorkgroupTally(op)]);
    }
    for &reduction in INTEGER_REDUCTIONS.iter().chain(FLOAT_REDUCTIONS) {
        all.extend(SPANS.iter().map(|&span| Reduce(reduction, span)));
    }
    all.into_iter()
        .map(|operation| (operation.to_string(), operation))
        .collect()
});
