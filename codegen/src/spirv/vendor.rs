//! The opcodes and enumerants that `rspirv` lacks, and the assembler and disassembler that know
//! them.
//!
//! `rspirv`'s enums cannot hold an unknown number. So such a word travels as a string that no real
//! operand can be, since it starts with a NUL, and such an instruction as an `OpNop` whose first
//! operand is its opcode.

use rspirv::binary::{Assemble, Disassemble};
use rspirv::dr::{self, Instruction, Operand};
use rspirv::spirv::{self, Op as Code};
use spirl_targets::Capability;

use super::writer::{Id, Writer};

/// One word that is assembled as `number` and disassembled as `name`.
pub(super) fn word(name: &str, number: u32) -> Operand {
    Operand::LiteralString(format!("\0{name}\0{number}"))
}

fn number(operand: &Operand) -> Option<u32> {
    let Operand::LiteralString(text) = operand else {
        return None;
    };
    text.strip_prefix('\0')?.split_once('\0')?.1.parse().ok()
}

pub(super) fn capability(capability: Capability) -> Operand {
    let number = capability as u32;
    spirv::Capability::from_u32(number)
        .map_or_else(|| word(&format!("{capability:?}"), number), Operand::from)
}

/// An opcode's name, with or without `Op`, and its number.
pub(super) type Opcode<'a> = (&'a str, u16);

pub(super) const JOINT_TYPE: Opcode<'_> = ("TypeJointMatrixINTEL", 6119);

/// The operands of a multiply whose factors hold `tf32`, and `bf16`.
pub(super) const TF32_FACTORS: (&str, u32) = ("MatrixAAndBTF32ComponentsINTEL", 0x20);
pub(super) const BF16_FACTORS: (&str, u32) = ("MatrixAAndBBFloat16ComponentsINTEL", 0x40);

/// The layout of a right factor whose rows are interleaved, and that of a matrix type which leaves
/// it to each access.
pub(super) const PACKED_LAYOUT: u32 = 2;
pub(super) const DYNAMIC_LAYOUT: u32 = 3;

fn with_opcode((name, number): Opcode<'_>, mut operands: Vec<Operand>) -> Vec<Operand> {
    operands.insert(
        0,
        word(name.strip_prefix("Op").unwrap_or(name), number.into()),
    );
    operands
}

impl Writer {
    /// Adds an instruction, which has a result if it has a type.
    pub fn vendor(
        &mut self,
        opcode: Opcode<'_>,
        ty: Option<Id>,
        operands: Vec<Operand>,
    ) -> Option<Id> {
        self.emit(Code::Nop, ty, with_opcode(opcode, operands))
    }

    /// Declares a type, unless that has been done.
    pub fn vendor_type(&mut self, opcode: Opcode<'_>, operands: Vec<Operand>) -> Id {
        self.intern(Code::Nop, None, with_opcode(opcode, operands))
    }
}

pub(crate) fn assemble(module: &dr::Module) -> Vec<u32> {
    let mut words = Vec::new();
    module
        .header
        .iter()
        .for_each(|header| header.assemble_into(&mut words));
    for Instruction {
        class,
        result_type,
        result_id,
        operands,
    } in module.all_inst_iter()
    {
        let vendor = operands
            .first()
            .filter(|_| class.opcode == Code::Nop)
            .and_then(number);
        let start = words.len();
        words.push(vendor.unwrap_or(class.opcode as u32));
        words.extend(result_type.iter().chain(result_id));
        for operand in &operands[usize::from(vendor.is_some())..] {
            match number(operand) {
                Some(word) => words.push(word),
                None => operand.assemble_into(&mut words),
            }
        }
        words[start] |= ((words.len() - start) as u32) << 16;
    }
    words
}

pub(crate) fn disassemble(module: &dr::Module) -> String {
    /// Cuts a line round its first word from [`word`], which `rspirv` has quoted and escaped.
    fn cut(line: &str) -> Option<[&str; 3]> {
        let (before, rest) = line.split_once("\"\\0")?;
        let (name, rest) = rest.split_once("\\0")?;
        Some([before, name, rest.split_once('"')?.1])
    }
    let name_words = |line: &str| {
        let mut line = line.to_owned();
        while let Some([before, name, after]) = cut(&line) {
            line = match before.split_once("OpNop") {
                Some((result, ty)) => format!(
                    "{result}Op{name}{}{after}",
                    ty.strip_suffix(' ').unwrap_or(ty)
                ),
                None => format!("{before}{name}{after}"),
            };
        }
        line
    };
    module
        .disassemble()
        .lines()
        .map(name_words)
        .collect::<Vec<_>>()
        .join("\n")
}
