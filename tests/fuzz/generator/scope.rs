//! What the code at one point of a program may use: variables, functions and labels.
//!
//! The generator has no borrow checker. While a borrow lives, it generates code in a scope from
//! which the borrowed variable has been [removed](Scope::without) or in which it is
//! [frozen](Scope::freeze), which means read-only.

use super::types::Ty;

/// What may be done with a variable, or what a caller wants to do with one.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    /// Reading and writing.
    Write,
}

#[derive(Clone)]
pub struct Variable {
    /// An lvalue, such as `v1` or `(*r2)`.
    pub name: String,
    pub ty: Ty,
    pub access: Access,
}

/// A helper function or a closure.
#[derive(Clone)]
pub struct Function {
    pub name: String,
    pub params: Vec<Ty>,
    /// The type behind a last, `&mut` parameter.
    pub borrows: Option<Ty>,
    pub result: Ty,
    pub is_fn_mut: bool,
}

/// A loop or a labelled block.
#[derive(Clone)]
pub struct Label {
    pub name: String,
    pub is_loop: bool,
    /// What `break` takes, if anything.
    pub value: Option<Ty>,
}

/// What the code at one point may use.
#[derive(Clone, Default)]
pub struct Scope {
    pub variables: Vec<Variable>,
    pub functions: Vec<Function>,
    pub labels: Vec<Label>,
    /// What `return` takes, where it is allowed.
    pub returns: Option<Ty>,
    /// How many blocks and expressions enclose this point.
    pub depth: usize,
}

impl Scope {
    pub fn declare(&mut self, name: &str, ty: &Ty, access: Access) {
        self.variables.push(Variable {
            name: name.into(),
            ty: ty.clone(),
            access,
        });
    }

    pub fn with(&self, name: &str, ty: &Ty, access: Access) -> Self {
        let mut scope = self.clone();
        scope.declare(name, ty, access);
        scope
    }

    pub fn deeper(&self) -> Self {
        Self {
            depth: self.depth + 1,
            ..self.clone()
        }
    }

    /// The scope while something borrows `name` exclusively.
    pub fn without(&self, name: &str) -> Self {
        let mut scope = self.clone();
        scope.variables.retain(|variable| variable.name != name);
        scope
    }

    /// The scope while the variables that `is_shared` picks are borrowed.
    pub fn freeze(&self, is_shared: impl Fn(&str) -> bool) -> Self {
        let mut scope = self.clone();
        for variable in &mut scope.variables {
            if is_shared(&variable.name) {
                variable.access = Access::Read;
            }
        }
        scope
    }

    /// The inside of a closure that captures only what nothing else can change.
    pub fn closure(&self) -> Self {
        let mut scope = self.deeper();
        scope
            .variables
            .retain(|variable| variable.access == Access::Read);
        scope.functions.retain(|function| !function.is_fn_mut);
        scope.labels.clear();
        scope.returns = None;
        scope
    }

    /// A scope in which nothing changes and nothing jumps.
    pub fn pure(&self) -> Self {
        self.freeze(|_| true).closure()
    }
}
