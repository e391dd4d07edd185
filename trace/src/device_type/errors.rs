//! [`DeviceType`] for the errors of std's conversions. None says more than that it is an error.

use std::{array::TryFromSliceError, convert::Infallible, num::TryFromIntError};

use super::{DeviceType, std_adt};
use crate::{Type, Variant, session};

/// A row is `type => a value, if it has any`.
macro_rules! errors {
    ($($ty:ident => $value:expr;)*) => {$(
        impl DeviceType for $ty {
            fn describe() -> Type {
                std_adt::<Self>(stringify!($ty), vec![Variant::of_struct(Vec::new())])
            }

            fn placeholder() -> Box<Self> {
                Self::decode(&mut [].as_slice()).unwrap_or_else(|| {
                    let name = stringify!($ty);
                    session::give_up(format!("no value of `{name}` can be passed to a function"))
                })
            }

            fn encode(&self, _: &mut Vec<u64>) {}

            fn decode(_: &mut &[u64]) -> Option<Box<Self>> {
                $value.map(Box::new)
            }
        }
    )*};
}

errors! {
    TryFromIntError => u8::try_from(u16::MAX).err();
    TryFromSliceError => <[u8; 1]>::try_from(<&[u8]>::default()).err();
    Infallible => None;
}
