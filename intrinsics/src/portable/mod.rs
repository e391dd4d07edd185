//! Portable bodies for the methods of std that no device has as an instruction.

/// Finds the body of a method by its type and its name.
pub fn portable(_ty: &str, _name: &str) -> Option<fn()> {
    None
}
