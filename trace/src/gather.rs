//! A user's impls of the traits by which std gathers an iterator's items into a value: `Sum`,
//! `Product`, `FromIterator` and `Extend`.
//!
//! Their methods take any iterator, so `#[device]` cannot demand a device type of it. It wraps the
//! parameter in [`Items`] or [`Source`] instead, which are device types whatever they hold. That
//! hides nothing from the lowering, which follows an iterator by its value and not by its type.
//!
//! `sum`, `product` and `collect` call such an impl, though the source does not name it. So after a
//! call with one of those names, the macro asks rustc for a [`Gatherer`].

use std::iter::{Empty, Product, Sum, empty};

use crate::{
    DeviceType, Instance, TraceError, Tracer, Type,
    identity::{Item, item},
    session, tree,
    witness::Witness,
};

/// An iterator that is a parameter. Only a placeholder is `None`.
pub struct Items<I>(Option<I>);

/// Like [`Items`], for an `IntoIterator`.
pub struct Source<I>(Option<I>);

impl<I: Iterator> Iterator for Items<I> {
    type Item = I::Item;

    fn next(&mut self) -> Option<I::Item> {
        self.0.as_mut()?.next()
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.0.as_ref().map_or((0, Some(0)), I::size_hint)
    }

    fn nth(&mut self, n: usize) -> Option<I::Item> {
        self.0.as_mut()?.nth(n)
    }

    fn fold<B, F: FnMut(B, I::Item) -> B>(self, start: B, step: F) -> B {
        match self.0 {
            Some(items) => items.fold(start, step),
            None => start,
        }
    }
}

impl<I: IntoIterator> IntoIterator for Source<I> {
    type Item = I::Item;
    type IntoIter = Items<I::IntoIter>;

    fn into_iter(self) -> Self::IntoIter {
        Items(self.0.map(I::into_iter))
    }
}

macro_rules! wrappers {
    ($($name:ident)*) => {$(
        impl<I> $name<I> {
            /// Wraps a parameter.
            pub fn new(parameter: I) -> Self {
                Self(Some(parameter))
            }
        }

        impl<I> DeviceType for $name<I> {
            fn describe() -> Type {
                Type::Iterator
            }

            fn placeholder() -> Box<Self> {
                Box::new(Self(None))
            }

            fn encode(&self, _: &mut Vec<u64>) {}
        }
    )*};
}

wrappers!(Items Source);

/// The function of a user's type to which `sum`, `product` or `collect` hands its iterator.
#[derive(Clone, Copy, Debug)]
pub struct Gatherer {
    /// The name of its trait.
    pub trait_name: &'static str,
    function: fn() -> Item,
    /// Calls it on an empty iterator.
    call: fn(),
}

impl Gatherer {
    /// Traces the function. It gives `None` if that is host code.
    pub fn follow(&self) -> Result<Option<&'static Instance>, TraceError> {
        match session::trace(self.call) {
            Ok(found) => Ok(found.identity.is((self.function)()).then_some(found)),
            // No device function had been entered.
            Err(error) if error.frames.is_empty() => Ok(None),
            Err(error) => Err(error),
        }
    }
}

/// The receiver and the result of a call that may be std's `sum`, `product` or `collect`.
pub struct Gathering<I: ?Sized, Output>(pub Witness<I>, pub Witness<Output>);

macro_rules! gatherers {
    ($($question:ident => $bound:ident::$function:ident,)*) => {
        $(impl<I: Iterator, Output: $bound<I::Item> + DeviceType> Gathering<I, Output> {
            /// Hides the function of this name in [`NotGathering`]. It is a constant, so that
            /// nothing is compiled for a type of std's.
            pub fn $question(self) -> Option<Gatherer> {
                const {
                    if Output::IS_DERIVED {
                        Some(Gatherer {
                            trait_name: stringify!($bound),
                            function: || item(&Output::$function::<Empty<I::Item>>),
                            call: || drop(Output::$function(empty::<I::Item>())),
                        })
                    } else {
                        None
                    }
                }
            }
        })*

        /// What is found on a call that is not std's.
        #[allow(missing_docs)]
        pub trait NotGathering: Sized {
            $(fn $question(self) -> Option<Gatherer> {
                None
            })*
        }
    };
}

gatherers! {
    gatherer_of_sum => Sum::sum,
    gatherer_of_product => Product::product,
    gatherer_of_collect => FromIterator::from_iter,
}

impl<I: ?Sized, Output> NotGathering for Gathering<I, Output> {}

impl Tracer {
    /// Keeps the gatherer that a site needs if it turns out to be std's.
    pub fn offer_gatherer(&mut self, site: tree::Site, gatherer: Option<Gatherer>) {
        let entry = gatherer.map(|gatherer| (site, gatherer));
        self.instance.gatherers.extend(entry);
    }
}

impl Instance {
    /// The gatherer of a call of std, if its result is of a user's type.
    pub fn gatherer(&self, site: tree::Site) -> Option<Gatherer> {
        let (_, gatherer) = self.gatherers.iter().find(|(it, _)| *it == site)?;
        Some(*gatherer)
    }
}
