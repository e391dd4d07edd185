//! Checks a launch's tensors against the kernel's `#[shape]` attributes.

use std::fmt;

use crate::{Error, Result};

/// One entry of a `#[shape]`.
#[derive(Clone, Copy, PartialEq)]
pub enum Size {
    /// `_`.
    Any,
    /// The same size wherever the name appears.
    Named(&'static str),
    /// The value of an expression.
    Exactly(usize),
}

/// A parameter's `#[shape]`, and its argument's shape.
pub struct Declared<'a> {
    /// The parameter's name.
    pub parameter: &'static str,
    /// What the attribute lists.
    pub sizes: &'a [Size],
    /// What the launch was given.
    pub given: &'a [usize],
}

/// Fails unless every shape is as declared.
pub fn check(kernel: &str, all: &[Declared<'_>]) -> Result<()> {
    let Some(problem) = all.iter().find_map(|declared| problem(declared, all)) else {
        return Ok(());
    };
    let shapes: Vec<_> = all.iter().map(Declared::to_string).collect();
    Err(Error::InvalidArgument(format!(
        "cannot launch `{kernel}` on {}: {problem}",
        shapes.join(", ")
    )))
}

fn problem(declared: &Declared<'_>, all: &[Declared<'_>]) -> Option<String> {
    let name = declared.parameter;
    if declared.sizes.len() != declared.given.len() {
        return Some(format!("`{name}` must have {} axes", declared.sizes.len()));
    }
    let mut axes = declared.axes().enumerate();
    axes.find_map(|(axis, (size, given))| match size {
        Size::Any => None,
        Size::Exactly(wanted) => {
            (given != wanted).then(|| format!("axis {axis} of `{name}` must be {wanted}"))
        }
        Size::Named(symbol) => {
            let (first, bound) = all.iter().find_map(|other| {
                let (_, bound) = other.axes().find(|&(other, _)| other == size)?;
                Some((other.parameter, bound))
            })?;
            (given != bound)
                .then(|| format!("`{symbol}` is {bound} in `{first}`, and {given} in `{name}`"))
        }
    })
}

impl Declared<'_> {
    fn axes(&self) -> impl Iterator<Item = (Size, usize)> {
        self.sizes.iter().copied().zip(self.given.iter().copied())
    }
}

impl fmt::Display for Declared<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` {:?}", self.parameter, self.given)
    }
}
