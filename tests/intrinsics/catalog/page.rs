//! Prints `spec/operations.md`.

use spirl::{
    __private::catalog::{Encoding, Opcode, Otherwise, Row, Support},
    Dialect, Target,
};

use super::{Entry, Table};

const HEAD: &str = "\
# Operations

This page is generated from the compiler's own tables, in `codegen/src/catalog` and
`trace/src/intrinsic/table.rs`. To refresh it, run
`SPIRL_BLESS=1 cargo test -p spirl --test suite catalog`. [intrinsics.md](intrinsics.md) explains
the families.

Each row gives the instruction and the capabilities in both dialects, and how each named target runs
it: **N** natively, **e** emulated by a portable body, **–** refused with an error. A blank means
ordinary code, with no instruction to miss.
";

pub fn markdown(tables: &[Table]) -> String {
    let presets = Target::presets();
    let mut columns = vec!["Rust", "Elsewhere", "Meaning", "Vulkan", "Level Zero"];
    columns.extend(presets.iter().map(|target| target.name.as_str()));
    let header = columns.join(" | ");
    let rule = "---|".repeat(columns.len());

    let mut page = HEAD.to_owned();
    for Table { title, entries } in tables {
        page += &format!("\n## {title}\n\n| {header} |\n|{rule}\n");
        for entry in entries {
            let mut cells = cells(entry, &presets);
            cells.resize(columns.len(), String::new());
            let escaped: Vec<_> = cells.iter().map(|cell| cell.replace('|', "\\|")).collect();
            page += &format!("| {} |\n", escaped.join(" | "));
        }
    }
    page
}

/// An entry with no row has only the first three.
fn cells(entry: &Entry, presets: &[Target]) -> Vec<String> {
    let names: Vec<_> = entry.names.iter().map(|name| format!("`{name}`")).collect();
    let mut cells = vec![
        format!("`{}`", entry.rust),
        names.join(", "),
        entry.meaning.into(),
    ];
    if let Some(row) = entry.row {
        for dialect in [Dialect::Vulkan, Dialect::Kernel] {
            cells.push(row.encoding(dialect).map(instruction).unwrap_or_default());
        }
        cells.extend(presets.iter().map(|target| mark(row, target).into()));
    }
    cells
}

/// An instruction, and what a target must have for it.
fn instruction(encoding: &Encoding) -> String {
    let opcode = match encoding.opcode {
        Opcode::Core(op) => format!("`Op{op:?}`"),
        Opcode::Glsl(op) => format!("GLSL.std.450 `{op:?}`"),
        Opcode::OpenCl(op) => format!("OpenCL.std `{op:?}`"),
        Opcode::Vendor(name, number) => format!("`Op{name}` ({number})"),
        Opcode::BuiltIn(name, number) => format!("built-in `{name}` ({number})"),
    };
    let mut parts = vec![opcode];
    parts.extend(encoding.needs.iter().map(|need| format!("{need:?}")));
    parts.extend(encoding.condition.map(|condition| condition.what.into()));
    parts.join(", ")
}

fn mark(row: &Row, target: &Target) -> &'static str {
    match row.support(target) {
        Support::Native => "N",
        Support::Emulated if matches!(row.otherwise, Otherwise::Library) => "",
        Support::Emulated => "e",
        Support::Refused => "–",
    }
}
