//! The opcodes and enumerants that `rspirv` lacks, and the assembler and disassembler that know
//! them.
//!
//! `rspirv`'s enums cannot hold an unknown number. So such a word travels as a string that no real
//! operand can be, since it starts with a NUL: `"\0Name\0number"`. Such an instruction travels as
//! an `OpNop` whose first operand is its opcode, in that form.

use rspirv::binary::{Assemble, Disassemble};
use rspirv::dr::{self, Instruction, Operand};
use rspirv::spirv::{self, Op as Code};
use spirl_targets::Capability;

/// The opcode that stands in for an unknown one.
pub(super) const CARRIER: Code = Code::Nop;

pub(super) const JOINT_MATRIX_TYPE: Opcode<'_> = Opcode {
    name: "TypeJointMatrixINTEL",
    number: 6119,
};

pub(super) const TASK_SEQUENCE_TYPE: Opcode<'_> = Opcode {
    name: "TypeTaskSequenceINTEL",
    number: 6199,
};

/// The layout of a right factor whose rows are interleaved.
pub(super) const PACKED_LAYOUT: u32 = 2;
/// The layout of a matrix type that leaves it to each access.
pub(super) const DYNAMIC_LAYOUT: u32 = 3;

/// The operand of a multiply whose factors hold `tf32`.
pub(super) fn tf32_factors() -> Operand {
    word("MatrixAAndBTF32ComponentsINTEL", 0x20)
}

/// The operand of a multiply whose factors hold `bf16`.
pub(super) fn bf16_factors() -> Operand {
    word("MatrixAAndBBFloat16ComponentsINTEL", 0x40)
}

/// One word that is assembled as `number` and disassembled as `name`.
pub(super) fn word(name: &str, number: u32) -> Operand {
    Operand::LiteralString(format!("\0{name}\0{number}"))
}

/// The number of an operand that [`word`] has made.
fn number(operand: &Operand) -> Option<u32> {
    let Operand::LiteralString(text) = operand else {
        return None;
    };
    let (_name, number) = text.strip_prefix('\0')?.split_once('\0')?;
    number.parse().ok()
}

/// A capability that a target lists, as an operand.
pub(super) fn capability(capability: Capability) -> Operand {
    let number = capability as u32;
    match spirv::Capability::from_u32(number) {
        Some(known) => known.into(),
        None => word(&format!("{capability:?}"), number),
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Opcode<'a> {
    /// With or without `Op`.
    pub name: &'a str,
    pub number: u16,
}

impl Opcode<'_> {
    /// The operands of the [`CARRIER`] that stands for this instruction on `operands`.
    pub(super) fn before(self, mut operands: Vec<Operand>) -> Vec<Operand> {
        let name = self.name.strip_prefix("Op").unwrap_or(self.name);
        operands.insert(0, word(name, self.number.into()));
        operands
    }
}

pub(super) fn assemble(module: &dr::Module) -> Vec<u32> {
    let mut words = Vec::new();
    if let Some(header) = &module.header {
        header.assemble_into(&mut words);
    }
    for instruction in module.all_inst_iter() {
        assemble_instruction(instruction, &mut words);
    }
    words
}

fn assemble_instruction(instruction: &Instruction, words: &mut Vec<u32>) {
    let code = instruction.class.opcode;
    let (opcode, operands) = match &instruction.operands[..] {
        [first, rest @ ..]
            if code == CARRIER
                && let Some(opcode) = number(first) =>
        {
            (opcode, rest)
        }
        all => (code as u32, all),
    };
    let start = words.len();
    words.push(opcode);
    words.extend(instruction.result_type);
    words.extend(instruction.result_id);
    for operand in operands {
        match number(operand) {
            Some(word) => words.push(word),
            None => operand.assemble_into(words),
        }
    }
    // The high half of the first word is the instruction's length.
    let len = (words.len() - start) as u32;
    words[start] |= len << 16;
}

pub(super) fn disassemble(module: &dr::Module) -> String {
    let lines: Vec<_> = module.disassemble().lines().map(name_words).collect();
    lines.join("\n")
}

/// Puts each [`word`]'s name in its place in a line. An opcode's replaces the [`CARRIER`].
fn name_words(line: &str) -> String {
    let mut line = line.to_owned();
    while let Some(Found {
        before,
        name,
        after,
    }) = find_word(&line)
    {
        line = match before.split_once("OpNop") {
            Some((result, ty)) => {
                let ty = ty.strip_suffix(' ').unwrap_or(ty);
                format!("{result}Op{name}{ty}{after}")
            }
            None => format!("{before}{name}{after}"),
        };
    }
    line
}

struct Found<'a> {
    before: &'a str,
    name: &'a str,
    after: &'a str,
}

/// Cuts a line round its first [`word`], which `rspirv` has quoted and escaped.
fn find_word(line: &str) -> Option<Found<'_>> {
    let (before, rest) = line.split_once(r#""\0"#)?;
    let (name, rest) = rest.split_once(r"\0")?;
    let (_number, after) = rest.split_once('"')?;
    Some(Found {
        before,
        name,
        after,
    })
}
