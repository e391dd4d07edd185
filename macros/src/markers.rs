//! The attributes that users write inside device code, and that rustc does not know.

use syn::{Attribute, Item, visit_mut::VisitMut};

const MARKERS: [&str; 5] = ["unroll", "comptime", "each", "index", "shape"];

/// Removes the attribute `name`, and returns it.
pub fn take_marker(attributes: &mut Vec<Attribute>, name: &str) -> Option<Attribute> {
    let position = attributes
        .iter()
        .position(|attribute| attribute.path().is_ident(name))?;
    Some(attributes.remove(position))
}

/// Removes every marker, from an item that goes to rustc as it was written.
pub fn strip_markers(item: &mut Item) {
    struct Strip;

    impl VisitMut for Strip {
        fn visit_attributes_mut(&mut self, attributes: &mut Vec<Attribute>) {
            attributes.retain(|attribute| !is_marker(attribute));
        }
    }

    Strip.visit_item_mut(item);
}

fn is_marker(attribute: &Attribute) -> bool {
    MARKERS.iter().any(|name| attribute.path().is_ident(name))
}
