//! The table of intrinsics: for each, its instruction in each dialect and what stands in for that
//! elsewhere.
//!
//! The lowering asks a [`Row`] whether it is native, the emitter takes opcodes and capabilities
//! from it, and `spec/operations.md` is [`markdown`] of them all.

pub(crate) mod atomic;
pub mod float;
pub mod fpga;
pub mod hardware;
pub mod image;
mod kernels;
mod launch;
pub mod matrix;
pub(crate) mod number;
mod page;
pub mod pointer;
pub mod ptx;
pub(crate) mod subgroup;
pub(crate) mod workgroup;

pub use page::markdown;
use rspirv::spirv::{GlslStd450Op, Op as Code, OpenclStd100Op};
use spirl_targets::{Capability, Dialect, Target, TargetInternals};

/// Every family's title and rows.
#[rustfmt::skip]
pub static FAMILIES: &[(&str, &[&Row])] = &[
    ("Matrices", matrix::ROWS),
    ("Images", image::ROWS),
    ("Atomics", atomic::ROWS),
    ("Subgroups", subgroup::ROWS),
    ("Workgroups", workgroup::ROWS),
    ("Floats", &float::ROWS),
    ("Floats of any width", number::FLOATS),
    ("Fixed point", number::FIXED_POINT),
    ("PTX", &ptx::ROWS),
    ("Pointers", &pointer::ROWS),
    ("Clocks and hardware ids", &hardware::ROWS),
    ("Pipes", &fpga::PIPES),
    ("Task sequences", &fpga::TASKS),
    ("Launching and printing", launch::ROWS),
    ("Whole kernels", kernels::ROWS),
];

/// One operation, on the types that share an instruction.
#[derive(Debug)]
pub struct Row {
    /// How Rust spells it. No two rows have the same.
    pub rust: &'static str,
    /// What DPC++, DPCT or oneDNN call it. Each is a `doc(alias)` too.
    pub names: &'static [&'static str],
    /// What it does, in a sentence.
    pub meaning: &'static str,
    /// Its instruction on Vulkan.
    pub vulkan: Option<Encoding>,
    /// Its instruction on Level Zero.
    pub kernel: Option<Encoding>,
    /// What happens where the target lacks the instruction.
    pub otherwise: Otherwise,
}

/// An instruction, and what a target must have for it.
#[derive(Clone, Copy, Debug)]
pub struct Encoding {
    /// The instruction.
    pub opcode: Opcode,
    /// The emitter declares all of these.
    pub needs: &'static [Capability],
    /// Anything else that the target must have, such as a matrix shape: how to name it, and how to
    /// tell.
    pub condition: Option<Condition>,
}

/// See [`Encoding::condition`].
pub type Condition = (&'static str, fn(&Target) -> bool);

/// An instruction of SPIR-V.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum Opcode {
    Core(Code),
    Glsl(GlslStd450Op),
    OpenCl(OpenclStd100Op),
    /// One that `rspirv` lacks, by name and number.
    Vendor(&'static str, u16),
    /// A load of the built-in variable with this name and number.
    BuiltIn(&'static str, u32),
}

/// What stands in for an instruction.
#[derive(Clone, Copy, Debug)]
pub enum Otherwise {
    /// A portable body that every target can run.
    Portable,
    /// A portable body that needs these.
    PortableWith(&'static [Capability]),
    /// A portable body that needs this to hold.
    PortableWhere(Condition),
    /// Nothing can.
    Refused,
    /// It is ordinary code, on the host or on the device, and no instruction is missed.
    Library,
}

/// How a target runs an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Support {
    Native,
    Emulated,
    Refused,
}

impl Opcode {
    /// This instruction, on targets with all of `needs`.
    pub const fn with(self, needs: &'static [Capability]) -> Option<Encoding> {
        Some(Encoding {
            opcode: self,
            needs,
            condition: None,
        })
    }

    /// Like [`Opcode::with`], where `condition` holds too.
    pub const fn when(
        self,
        needs: &'static [Capability],
        condition: Condition,
    ) -> Option<Encoding> {
        Some(Encoding {
            opcode: self,
            needs,
            condition: Some(condition),
        })
    }
}

fn lacking<'a>(
    needs: &'a [Capability],
    target: &'a Target,
) -> impl Iterator<Item = &'a Capability> {
    needs
        .iter()
        .filter(|capability| !target.capabilities.contains(capability))
}

impl Row {
    /// A row that is ordinary code on every target.
    pub const fn library(
        rust: &'static str,
        names: &'static [&'static str],
        meaning: &'static str,
    ) -> Self {
        Self {
            rust,
            names,
            meaning,
            vulkan: None,
            kernel: None,
            otherwise: Otherwise::Library,
        }
    }

    /// Its instruction in a dialect.
    pub fn encoding(&self, dialect: Dialect) -> Option<&Encoding> {
        if dialect == Dialect::Vulkan {
            self.vulkan.as_ref()
        } else {
            self.kernel.as_ref()
        }
    }

    /// How a target runs it.
    pub fn support(&self, target: &Target) -> Support {
        let has_instruction = self.encoding(target.dialect).is_some_and(|encoding| {
            lacking(encoding.needs, target).next().is_none()
                && encoding.condition.is_none_or(|(_, holds)| holds(target))
        });
        let has_body = match self.otherwise {
            Otherwise::Portable | Otherwise::Library => true,
            Otherwise::PortableWith(needs) => lacking(needs, target).next().is_none(),
            Otherwise::PortableWhere((_, holds)) => holds(target),
            Otherwise::Refused => false,
        };
        match (has_instruction, has_body) {
            (true, true) if target.settings().prefers_portable => Support::Emulated,
            (true, _) => Support::Native,
            (false, true) => Support::Emulated,
            (false, false) => Support::Refused,
        }
    }

    /// The error for a target that refuses it, or that emulates it in a kernel marked `native`.
    pub fn refusal(&self, target: &Target) -> String {
        let rust = self.rust;
        let name = &target.name;
        let encoding = self.encoding(target.dialect);
        let needs = encoding.map_or(&[][..], |encoding| encoding.needs);
        let mut missing: Vec<_> = lacking(needs, target)
            .map(|need| format!("the capability `{need:?}`"))
            .collect();
        let condition = encoding
            .and_then(|encoding| encoding.condition)
            .filter(|(_, holds)| !holds(target));
        missing.extend(condition.map(|(what, _)| what.to_owned()));
        let missing = if missing.is_empty() {
            "an instruction for it".into()
        } else {
            missing.join(" and ")
        };
        let outcome = match self.support(target) {
            Support::Refused => "and it cannot be emulated there",
            _ => "and the kernel is marked `native`; remove the mark to have it emulated",
        };
        format!("`{rust}` is not native on target `{name}`, which lacks {missing}, {outcome}")
    }
}
