//! A SPIR-V module under construction.
//!
//! This file has the sections outside functions, [`types`] has types and constants, and [`code`]
//! has functions and their instructions. `rspirv`'s own builder searches the whole module for each
//! type and does not share constants, so this one fills `rspirv`'s data representation directly.

mod code;
mod types;

use std::collections::BTreeMap;

use rspirv::dr::{self, Instruction, Operand, Operand::IdRef};
use rspirv::spirv::{
    AddressingModel, Capability, Decoration, ExecutionMode, ExecutionModel, LinkageType,
    MemoryModel, Op as Code, StorageClass,
};
use rustc_hash::FxHashMap;

use self::code::Function;
pub(crate) use self::types::{Flavour, Pointee, Sign};
use super::{table, vendor};
use crate::ir::Type;

pub(crate) type Id = u32;

/// Ids as operands.
pub(crate) fn ids(ids: &[Id]) -> Vec<Operand> {
    ids.iter().copied().map(IdRef).collect()
}

/// An instruction that defines no id.
fn directive(code: Code, operands: Vec<Operand>) -> Instruction {
    Instruction::new(code, None, None, operands)
}

fn push_once(section: &mut Vec<Instruction>, instruction: Instruction) {
    if !section.contains(&instruction) {
        section.push(instruction);
    }
}

/// A version of SPIR-V.
pub(crate) struct Version {
    pub major: u8,
    pub minor: u8,
}

/// What tells one type or constant from another.
#[derive(PartialEq, Eq, Hash)]
struct Declaration {
    code: Code,
    ty: Option<Id>,
    operands: Vec<Operand>,
}

#[derive(Default)]
pub(crate) struct Writer {
    /// The capabilities that follow from the dialect or from a target's features, in order of first
    /// use.
    pub capabilities: Vec<Capability>,
    /// The capabilities that a target lists, in order of first use.
    pub needs: Vec<spirl_targets::Capability>,
    pub matrices: Flavour,
    /// The width of a subgroup, if matrices are [plain vectors](super::columns) and have no flavour.
    pub column_lanes: Option<u32>,

    /// All but the function that is being written.
    module: dr::Module,
    function: Function,
    /// The variables outside functions, which the entry point must list.
    interface: Vec<Id>,
    last_id: Id,
    interned: FxHashMap<Declaration, Id>,
    types: FxHashMap<Type, Id>,
    /// The widths of the IEEE float types so far.
    float_widths: Vec<u32>,
    /// The variable of each built-in.
    builtins: FxHashMap<Operand, Id>,
    /// The extended sets of instructions, by name.
    imports: FxHashMap<String, Id>,
}

impl Writer {
    pub fn new(matrices: Flavour) -> Self {
        Self {
            matrices,
            ..Self::default()
        }
    }

    /// An id that nothing has yet.
    pub fn id(&mut self) -> Id {
        self.last_id += 1;
        self.last_id
    }

    /// Declares a capability that no target lists.
    pub fn require(&mut self, capability: Capability) {
        if !self.capabilities.contains(&capability) {
            self.capabilities.push(capability);
        }
    }

    /// Declares what it takes to have numbers of this size in a Vulkan buffer.
    pub fn require_storage(&mut self, bytes: u32) {
        match bytes {
            1 => self.require(Capability::StorageBuffer8BitAccess),
            2 => self.require(Capability::StorageBuffer16BitAccess),
            _ => {}
        }
    }

    /// Declares a capability that a target lists, with its extension.
    pub fn need(&mut self, capability: spirl_targets::Capability) {
        if !self.needs.contains(&capability) {
            self.needs.push(capability);
        }
    }

    /// Declares any capability, with no check that the target has it.
    pub fn unchecked_capability(&mut self, capability: Operand) {
        let declaration = directive(Code::Capability, vec![capability]);
        push_once(&mut self.module.capabilities, declaration);
    }

    /// Declares an extension, unless that has been done.
    pub fn extension(&mut self, name: &str) {
        let declaration = directive(Code::Extension, vec![name.into()]);
        push_once(&mut self.module.extensions, declaration);
    }

    /// The id of an extended set of instructions.
    fn import(&mut self, set: &str) -> Id {
        if let Some(&id) = self.imports.get(set) {
            return id;
        }
        let id = self.id();
        let import = Instruction::new(Code::ExtInstImport, None, Some(id), vec![set.into()]);
        self.module.ext_inst_imports.push(import);
        self.imports.insert(set.into(), id);
        id
    }

    fn annotate(&mut self, code: Code, operands: Vec<Operand>) {
        self.module.annotations.push(directive(code, operands));
    }

    pub fn decorate(&mut self, id: Id, decoration: Decoration) {
        self.annotate(Code::Decorate, vec![IdRef(id), decoration.into()]);
    }

    /// Adds a decoration that has an argument.
    pub fn decorate_with(&mut self, id: Id, decoration: Decoration, argument: impl Into<Operand>) {
        self.decorate_with_all(id, decoration, [argument.into()]);
    }

    /// Adds one that has several.
    pub fn decorate_with_all(
        &mut self,
        id: Id,
        decoration: Decoration,
        arguments: impl IntoIterator<Item = Operand>,
    ) {
        let mut operands = vec![IdRef(id), decoration.into()];
        operands.extend(arguments);
        self.annotate(Code::Decorate, operands);
    }

    /// Decorates a type that is shared, unless that has been done.
    pub fn decorate_once(&mut self, id: Id, decoration: Decoration) {
        let annotation = directive(Code::Decorate, vec![IdRef(id), decoration.into()]);
        push_once(&mut self.module.annotations, annotation);
    }

    pub fn decorate_member(&mut self, structure: Id, member: u32, decoration: Decoration) {
        let operands = vec![IdRef(structure), member.into(), decoration.into()];
        self.annotate(Code::MemberDecorate, operands);
    }

    /// Says at which byte of a structure a member starts.
    pub fn place_member(&mut self, structure: Id, member: u32, offset: u32) {
        let operands = vec![
            IdRef(structure),
            member.into(),
            Decoration::Offset.into(),
            offset.into(),
        ];
        self.annotate(Code::MemberDecorate, operands);
    }

    /// Puts a variable at a binding of descriptor set 0.
    pub fn bind(&mut self, variable: Id, binding: u32) {
        self.decorate_with(variable, Decoration::DescriptorSet, 0u32);
        self.decorate_with(variable, Decoration::Binding, binding);
    }

    /// Makes a variable one with those of the same name in the modules that this is linked with.
    pub fn link_once(&mut self, variable: Id, name: &str) {
        let operands = vec![
            IdRef(variable),
            Decoration::LinkageAttributes.into(),
            name.into(),
            LinkageType::LinkOnceODR.into(),
        ];
        self.annotate(Code::Decorate, operands);
        self.extension("SPV_KHR_linkonce_odr");
        self.require(Capability::Linkage);
    }

    /// Names an id, for a person to read.
    pub fn name(&mut self, id: Id, name: &str) {
        let name = directive(Code::Name, vec![IdRef(id), name.into()]);
        self.module.debug_names.push(name);
    }

    /// Declares a string for debugging instructions to refer to.
    pub fn string(&mut self, text: &str) -> Id {
        let id = self.id();
        let string = Instruction::new(Code::String, None, Some(id), vec![text.into()]);
        self.module.debug_string_source.push(string);
        id
    }

    /// Declares a type, constant or variable that is distinct from all others, and so can be
    /// decorated.
    pub fn declare(&mut self, code: Code, ty: Option<Id>, operands: Vec<Operand>) -> Id {
        let id = self.id();
        let declaration = Instruction::new(code, ty, Some(id), operands);
        self.module.types_global_values.push(declaration);
        id
    }

    /// Declares a type or a constant, unless that has been done.
    pub fn intern(&mut self, code: Code, ty: Option<Id>, operands: Vec<Operand>) -> Id {
        let declaration = Declaration { code, ty, operands };
        if let Some(&id) = self.interned.get(&declaration) {
            return id;
        }
        let id = self.declare(code, ty, declaration.operands.clone());
        self.interned.insert(declaration, id);
        id
    }

    /// Declares a variable outside the functions.
    pub fn global(&mut self, class: StorageClass, pointee: Id) -> Id {
        let ty = self.pointer_type(class, pointee);
        let id = self.declare(Code::Variable, Some(ty), vec![class.into()]);
        self.interface.push(id);
        id
    }

    /// Declares a variable outside the functions that always holds `contents`.
    pub fn constant_global(&mut self, class: StorageClass, pointee: Id, contents: Id) -> Id {
        let ty = self.pointer_type(class, pointee);
        let operands = vec![class.into(), IdRef(contents)];
        let id = self.declare(Code::Variable, Some(ty), operands);
        self.interface.push(id);
        self.decorate(id, Decoration::Constant);
        id
    }

    pub fn memory_model(&mut self, addressing: AddressingModel, memory: MemoryModel) {
        let operands = vec![addressing.into(), memory.into()];
        self.module.memory_model = Some(directive(Code::MemoryModel, operands));
    }

    /// Declares the entry point, once all its variables are known, and gives the id of its
    /// function.
    pub fn entry_point(&mut self, model: ExecutionModel, name: &str) -> Id {
        let function = self.id();
        let mut operands = vec![model.into(), IdRef(function), name.into()];
        operands.extend(ids(&self.interface));
        let declaration = directive(Code::EntryPoint, operands);
        self.module.entry_points.push(declaration);
        function
    }

    /// Gives an entry point an execution mode.
    pub fn mode(&mut self, function: Id, mode: ExecutionMode, literals: &[u32]) {
        let mut operands = vec![IdRef(function), mode.into()];
        operands.extend(literals.iter().copied().map(Operand::from));
        let declaration = directive(Code::ExecutionMode, operands);
        self.module.execution_modes.push(declaration);
    }

    /// Like [`Writer::mode`], for a mode whose arguments are ids.
    pub fn mode_on_ids(&mut self, function: Id, mode: ExecutionMode, arguments: &[Id]) {
        let mut operands = vec![IdRef(function), mode.into()];
        operands.extend(ids(arguments));
        let declaration = directive(Code::ExecutionModeId, operands);
        self.module.execution_modes.push(declaration);
    }

    /// Closes the entry point, whose id is `function`, and the module.
    pub fn finish(mut self, function: Id, version: Version) -> dr::Module {
        let void = self.void_type();
        self.close(function, void);
        self.declare_capabilities();
        let mut header = dr::ModuleHeader::new(self.last_id + 1);
        header.set_version(version.major, version.minor);
        self.module.header = Some(header);
        self.module
    }

    /// Declares the capabilities of both kinds in the order of their numbers, and their extensions.
    fn declare_capabilities(&mut self) {
        let mut by_number = BTreeMap::new();
        for &capability in &self.capabilities {
            by_number.insert(
                capability as u32,
                (capability.into(), table::extension(capability)),
            );
        }
        for &need in &self.needs {
            by_number.insert(need as u32, (vendor::capability(need), need.extension()));
        }
        for (capability, extension) in by_number.into_values() {
            let declaration = directive(Code::Capability, vec![capability]);
            self.module.capabilities.push(declaration);
            if let Some(name) = extension {
                self.extension(name);
            }
        }
    }
}
