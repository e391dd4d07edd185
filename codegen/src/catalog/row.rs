//! What a row of the catalog holds, and how a target runs it.

use rspirv::spirv::{GlslStd450Op, Op, OpenclStd100Op};
use spirl_targets::{Capability, Dialect, Target, TargetInternals};

/// One operation, on the types that share an instruction.
#[derive(Debug)]
pub struct Row {
    /// How Rust spells it. No two rows have the same.
    pub rust: &'static str,
    /// What DPC++, DPCT or oneDNN call it. Each is a `doc(alias)` too.
    pub names: &'static [&'static str],
    /// What it does, in a sentence.
    pub meaning: &'static str,
    /// What happens where the target lacks the instruction.
    pub otherwise: Otherwise,
    vulkan: Option<Encoding>,
    kernel: Option<Encoding>,
}

/// An instruction, and what a target must have for it.
#[derive(Clone, Copy, Debug)]
pub struct Encoding {
    /// The instruction.
    pub opcode: Opcode,
    /// The emitter declares all of these.
    pub needs: &'static [Capability],
    /// Anything else that the target must have, such as a matrix shape.
    pub condition: Option<Condition>,
}

/// A demand on a target that is not a capability.
#[derive(Clone, Copy, Debug)]
pub struct Condition {
    /// What a target that fails it lacks, for errors and for the page.
    pub what: &'static str,
    /// Whether a target meets it.
    pub holds: fn(&Target) -> bool,
}

/// An instruction of SPIR-V.
#[derive(Clone, Copy, Debug)]
pub enum Opcode {
    /// One that `rspirv` knows.
    Core(Op),
    /// One of the extended set `GLSL.std.450`.
    Glsl(GlslStd450Op),
    /// One of the extended set `OpenCL.std`.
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
pub enum Support {
    /// By its instruction.
    Native,
    /// By other code.
    Emulated,
    /// Not at all: a kernel that uses it does not compile.
    Refused,
}

impl Opcode {
    /// This instruction, on targets with all of `needs`.
    pub(super) const fn with(self, needs: &'static [Capability]) -> Option<Encoding> {
        Some(Encoding {
            opcode: self,
            needs,
            condition: None,
        })
    }

    /// Like [`Opcode::with`], where `condition` holds too.
    pub(super) const fn when(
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

impl Encoding {
    /// The condition, if there is one and the target fails it.
    fn unmet_condition(&self, target: &Target) -> Option<Condition> {
        self.condition
            .filter(|condition| !(condition.holds)(target))
    }
}

fn has_all(target: &Target, needs: &[Capability]) -> bool {
    needs.iter().all(|need| target.capabilities.contains(need))
}

impl Row {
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
            has_all(target, encoding.needs) && encoding.unmet_condition(target).is_none()
        });
        let has_body = match self.otherwise {
            Otherwise::Portable | Otherwise::Library => true,
            Otherwise::PortableWith(needs) => has_all(target, needs),
            Otherwise::PortableWhere(condition) => (condition.holds)(target),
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
        let mut missing = Vec::new();
        if let Some(encoding) = self.encoding(target.dialect) {
            for need in encoding.needs {
                if !target.capabilities.contains(need) {
                    missing.push(format!("the capability `{need:?}`"));
                }
            }
            if let Some(condition) = encoding.unmet_condition(target) {
                missing.push(condition.what.to_owned());
            }
        }
        if missing.is_empty() {
            missing.push("an instruction for it".to_owned());
        }
        let missing = missing.join(" and ");
        let outcome = match self.support(target) {
            Support::Refused => "and it cannot be emulated there",
            Support::Native | Support::Emulated => {
                "and the kernel is marked `native`; remove the mark to have it emulated"
            }
        };
        let rust = self.rust;
        let name = &target.name;
        format!("`{rust}` is not native on target `{name}`, which lacks {missing}, {outcome}")
    }
}

/// A row that is being written. `rows!` makes it a [`Row`], and puts it on the page.
pub(super) struct Draft(Row);

impl Draft {
    /// A row that is ordinary code on every target, until the methods below say otherwise.
    pub const fn new(rust: &'static str, meaning: &'static str) -> Self {
        Self(Row {
            rust,
            names: &[],
            meaning,
            otherwise: Otherwise::Library,
            vulkan: None,
            kernel: None,
        })
    }

    pub const fn names(self, names: &'static [&'static str]) -> Self {
        Self(Row { names, ..self.0 })
    }

    /// Its instruction on Vulkan.
    pub const fn vulkan(self, vulkan: Option<Encoding>) -> Self {
        Self(Row { vulkan, ..self.0 })
    }

    /// Its instruction on Level Zero.
    pub const fn kernel(self, kernel: Option<Encoding>) -> Self {
        Self(Row { kernel, ..self.0 })
    }

    /// Its instruction in both dialects.
    pub const fn both(self, encoding: Option<Encoding>) -> Self {
        self.vulkan(encoding).kernel(encoding)
    }

    pub const fn otherwise(self, otherwise: Otherwise) -> Self {
        Self(Row {
            otherwise,
            ..self.0
        })
    }

    /// Only for the macros that also list the row in a section.
    pub const fn into_listed_row(self) -> Row {
        self.0
    }
}
