//! Writes the table as `spec/operations.md`.

use std::fmt::{self, Write};

use spirl_targets::Target;

use super::{Encoding, FAMILIES, Opcode, Otherwise, Row, Support};

const HEAD: &str = "\
# Operations

This page is generated from the compiler's own table, in `codegen/src/catalog`. To refresh it, run
`SPIRL_BLESS=1 cargo test -p spirl --test suite catalog`. [intrinsics.md](intrinsics.md) explains \
                    the families.

Each row gives the instruction and the capabilities in both dialects, and how each named target \
                    runs it: **N** natively,
**e** emulated by a portable body, **–** refused with an error. A blank means ordinary code, with \
                    no instruction to miss.
";

impl fmt::Display for Encoding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.opcode {
            Opcode::Core(code) => write!(f, "`Op{code:?}`"),
            Opcode::Glsl(op) => write!(f, "GLSL.std.450 `{op:?}`"),
            Opcode::OpenCl(op) => write!(f, "OpenCL.std `{op:?}`"),
            Opcode::Vendor(name, number) => write!(f, "`Op{name}` ({number})"),
            Opcode::BuiltIn(name, number) => write!(f, "built-in `{name}` ({number})"),
        }?;
        self.needs
            .iter()
            .try_for_each(|capability| write!(f, ", {capability:?}"))?;
        self.condition
            .iter()
            .try_for_each(|(what, _)| write!(f, ", {what}"))
    }
}

fn cells(row: &Row, presets: &[Target]) -> Vec<String> {
    let names: Vec<_> = row.names.iter().map(|name| format!("`{name}`")).collect();
    let mut cells = vec![
        format!("`{}`", row.rust),
        names.join(", "),
        row.meaning.into(),
    ];
    cells.extend(
        [row.vulkan, row.kernel]
            .map(|encoding| encoding.map(|it| it.to_string()).unwrap_or_default()),
    );
    let mark = |target| match (row.support(target), row.otherwise) {
        (Support::Native, _) => "N",
        (_, Otherwise::Library) => "",
        (Support::Emulated, _) => "e",
        (Support::Refused, _) => "–",
    };
    cells.extend(presets.iter().map(|target| mark(target).into()));
    cells
}

/// The whole page.
pub fn markdown() -> String {
    let mut page = HEAD.to_owned();
    let presets = Target::presets();
    let columns = ["Rust", "Elsewhere", "Meaning", "Vulkan", "Level Zero"].into_iter();
    let columns: Vec<_> = columns
        .chain(presets.iter().map(|target| target.name.as_str()))
        .collect();
    for (title, rows) in FAMILIES {
        _ = writeln!(
            page,
            "\n## {title}\n\n| {} |\n|{}",
            columns.join(" | "),
            "---|".repeat(columns.len())
        );
        for row in *rows {
            let cells: Vec<_> = cells(row, &presets)
                .iter()
                .map(|cell| cell.replace('|', "\\|"))
                .collect();
            _ = writeln!(page, "| {} |", cells.join(" | "));
        }
    }
    page
}
