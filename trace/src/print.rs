//! What the tracer keeps of a `print!` or a `println!`.
//!
//! A device only writes the arguments down. The host makes Rust values of them again and runs the
//! real `format!`, so every flag, and every hand-written `Display`, means what it does on the host.

use crate::{
    Site, Tracer, Type, pad, session, tree,
    witness::{Slot, Witness},
};

/// Formats the words of one call's arguments, as [`DeviceType::encode`](crate::DeviceType::encode)
/// writes them.
pub type Format = fn(&mut &[u64]) -> Option<String>;

/// One call in the source.
#[derive(Debug)]
pub struct Print {
    /// It includes the newline of a `println!`.
    pub format: Format,
    /// The type of each argument, behind any references.
    pub types: Vec<Type>,
}

/// Takes the next word.
pub fn word(words: &mut &[u64]) -> Option<u64> {
    words.split_off_first().copied()
}

/// The number of words that a value of this type has.
pub fn width(ty: &Type) -> usize {
    let mut words = Vec::new();
    pad(ty, &mut words);
    words.len()
}

/// Passes over a value that is absent.
pub fn skip(ty: &Type, words: &mut &[u64]) -> Option<()> {
    words.split_off(..width(ty))?;
    Some(())
}

impl<T: ?Sized> Witness<T> {
    /// The start of a chain of [`Slot::referent`].
    pub fn slot(self) -> Slot<T> {
        Slot::NEW
    }
}

impl<T: ?Sized> Slot<&T> {
    /// Hides [`NoReference::referent`].
    pub fn referent(self) -> Slot<T> {
        Slot::NEW
    }
}

impl<T: ?Sized> Slot<&mut T> {
    /// Hides [`NoReference::referent`].
    pub fn referent(self) -> Slot<T> {
        Slot::NEW
    }
}

/// What is found on the slot of a type that is not spelt as a reference.
pub trait NoReference: Sized {
    /// The slot itself.
    fn referent(self) -> Self {
        self
    }
}

impl<T: ?Sized> NoReference for Slot<T> {}

macro_rules! formats {
    ($($name:ident)*) => {
        $(#[allow(non_snake_case)]
        impl<T: ?Sized + std::fmt::$name> Slot<T> {
            /// Hides the method of [`NoFormat`] that has this name.
            pub fn $name(self) -> Self {
                self
            }
        })*

        /// What is found on the slot of a type that lacks one of `fmt`'s traits. The body reports
        /// that, and the probe goes on with a type that has them all, so as not to report it again.
        #[allow(non_snake_case, missing_docs)]
        pub trait NoFormat: Sized {
            $(fn $name(self) -> Slot<u8> {
                Slot::NEW
            })*
        }
    };
}

formats!(Display Debug LowerHex UpperHex Octal Binary LowerExp UpperExp);

impl<T: ?Sized> NoFormat for Slot<T> {}

/// Whether the host could make a value of this type from its words alone.
fn is_printable(ty: &Type) -> bool {
    match ty {
        Type::Scalar(_) | Type::Vector(..) => true,
        Type::Slice(element) | Type::Array(element, _) => is_printable(element),
        Type::Adt(_) if ty.is_atomic() => false,
        Type::Adt(adt) => adt
            .variants
            .iter()
            .flat_map(|variant| &variant.fields)
            .all(|field| is_printable(&field.ty)),
        _ => false,
    }
}

impl Tracer {
    /// Records a call, given the slot of each argument and a way to try decoding them all.
    pub fn print(
        &mut self,
        site: tree::Site,
        format: Format,
        decodes: fn(&mut &[u64]) -> Option<()>,
        arguments: &[tree::Slot],
    ) {
        if !self.announce(site) {
            return;
        }
        let types: Vec<_> = arguments
            .iter()
            .map(|&slot| self.ty(slot).peeled())
            .collect();
        let zeros = || vec![0; types.iter().map(width).sum()];
        if !types.iter().all(is_printable) || decodes(&mut zeros().as_slice()).is_none() {
            return session::refuse(
                "only numbers, and slices, arrays, tuples, structs and enums of them, can be \
                 printed: print the parts of this, and dereference any reference inside it"
                    .into(),
            );
        }
        let print = Print { format, types };
        self.instance.sites.push(Site::Print(print));
    }
}
