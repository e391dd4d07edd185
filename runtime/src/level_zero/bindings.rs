//! The macro that binds a part of `ze_api.h`, under the header's own names so that a test can
//! compare the two.

use std::fmt;

use crate::Error;

/// A call that did not return `ZE_RESULT_SUCCESS`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Failure {
    pub call: &'static str,
    pub code: u32,
}

pub type Status<T = ()> = Result<T, Failure>;

impl Failure {
    pub fn is_out_of_memory(self) -> bool {
        use super::api::{
            ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY, ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY,
        };
        matches!(
            self.code,
            ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY | ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY
        )
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { call, code } = *self;
        let known = super::api::CONSTANTS
            .iter()
            .find(|(name, value)| *value == code && name.contains("_RESULT_"));
        let name = known.map_or("an unknown error", |(name, _)| name);
        write!(f, "{call} failed: {name} ({code:#x})")
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        use super::api::{ZE_RESULT_ERROR_DEVICE_LOST, ZE_RESULT_ERROR_DEVICE_REQUIRES_RESET};
        match failure.code {
            ZE_RESULT_ERROR_DEVICE_LOST | ZE_RESULT_ERROR_DEVICE_REQUIRES_RESET => {
                Self::DeviceLost { kernels: vec![] }
            }
            _ => Self::Driver(failure.to_string()),
        }
    }
}

/// Declares handles, constants, structures and a table of functions.
///
/// A structure with a tag gets `stype` and `pNext` as its first fields. `default()` sets the tag
/// and zeroes the rest, so every field must be an integer, a pointer, or an array of those. Each
/// function becomes a method of the table.
macro_rules! bindings {
    (
        handles { $($handle:ident),* $(,)? }
        constants { $($constant:ident = $value:expr,)* }
        structures { $($structure:ident $(= $tag:literal)? { $($field:ident: $ty:ty),* $(,)? })* }
        functions $table:ident {
            $($function:ident($($argument:ident: $argument_ty:ty),* $(,)?);)*
        }
    ) => {
        $(
            #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
            #[repr(transparent)]
            pub struct $handle(*mut std::ffi::c_void);
            // SAFETY: a handle is only a name. The calls that take one are `unsafe`, and say who
            // may make them at once.
            unsafe impl Send for $handle {}
            // SAFETY: as above.
            unsafe impl Sync for $handle {}
        )*

        $(pub const $constant: u32 = $value;)*
        pub const CONSTANTS: &[(&str, u32)] = &[$((stringify!($constant), $constant)),*];

        $($crate::level_zero::bindings::structure!($structure $(= $tag)? { $($field: $ty),* });)*

        pub struct $table {
            $($function: unsafe extern "C" fn($($argument_ty),*) -> u32,)*
        }

        #[allow(clippy::too_many_arguments)]
        impl $table {
            /// # Safety
            ///
            /// The library must be a Level Zero loader.
            pub unsafe fn load(
                library: &'static libloading::Library,
            ) -> Result<Self, libloading::Error> {
                Ok(Self {
                    $($function: {
                        let name = concat!(stringify!($function), "\0");
                        // SAFETY: the library stays loaded, and the signature is the header's.
                        *unsafe { library.get(name.as_bytes()) }?
                    },)*
                })
            }

            $(pub unsafe fn $function(
                &self,
                $($argument: $argument_ty),*
            ) -> $crate::level_zero::bindings::Status {
                // SAFETY: the caller keeps the rules of the specification.
                match unsafe { (self.$function)($($argument),*) } {
                    0 => Ok(()),
                    code => {
                        let call = stringify!($function);
                        Err($crate::level_zero::bindings::Failure { call, code })
                    }
                }
            })*
        }

        /// Expressions of C++, each with the value that these bindings take it to have.
        #[cfg(test)]
        pub fn claims() -> Vec<(String, usize)> {
            let mut claims = vec![$((stringify!($constant).to_owned(), $constant as usize)),*];
            $(claims.push((format!("sizeof({})", stringify!($handle)), size_of::<$handle>()));)*
            $(claims.extend($structure::claims());)*
            $(
                // The sizes of the arguments, as the digits of one decimal number.
                let sizes = [$(size_of::<$argument_ty>()),*];
                let digits = sizes.iter().fold(0, |digits, size| 10 * digits + size);
                claims.push((format!("argument_sizes({})", stringify!($function)), digits));
            )*
            claims
        }
    };
}

/// Declares one structure for [`bindings`].
macro_rules! structure {
    ($name:ident = $tag:literal { $($field:ident: $ty:ty),* }) => {
        $crate::level_zero::bindings::structure!(
            $name [stype = $tag] { stype: u32, pNext: *mut std::ffi::c_void $(, $field: $ty)* }
        );
    };
    ($name:ident $([$stype:ident = $tag:literal])? { $($field:ident: $ty:ty),* }) => {
        #[derive(Clone, Copy)]
        #[repr(C)]
        pub struct $name {
            $(pub $field: $ty,)*
        }

        impl Default for $name {
            fn default() -> Self {
                // SAFETY: zero is a value of every field.
                Self { $($stype: $tag,)? ..unsafe { std::mem::zeroed() } }
            }
        }

        #[cfg(test)]
        impl $name {
            fn claims() -> Vec<(String, usize)> {
                let name = stringify!($name);
                let mut claims = vec![(format!("sizeof({name})"), size_of::<Self>())];
                $(
                    // The tag of `ze_module_desc_t` is `ZE_STRUCTURE_TYPE_MODULE_DESC`.
                    let stem = name["ze_".len()..name.len() - "_t".len()].to_uppercase();
                    claims.push((format!("ZE_STRUCTURE_TYPE_{stem}"), $tag));
                )?
                $(
                    let field = stringify!($field).trim_start_matches("r#");
                    let offset = std::mem::offset_of!(Self, $field);
                    claims.push((format!("offsetof({name}, {field})"), offset));
                    claims.push((format!("sizeof({name}::{field})"), size_of::<$ty>()));
                )*
                claims
            }
        }
    };
}

pub(super) use {bindings, structure};
