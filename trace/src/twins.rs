//! Twins: how a caller asks rustc whether a path names a device function.
//!
//! `#[device]` on a free function also imports one of these macros under the function's name, with
//! the same visibility. Macros have a namespace of their own, so this *twin* clashes with nothing,
//! and it follows the function through every `use`. A probe calls whatever macro its path names.
//! Where there is none, it finds [`host_function!`](crate::host_function), and rustc reports the
//! call as an error. `macros/src/body/call.rs` shows the expansion.
//!
//! A twin is called in two ways:
//!
//! | Call | Expands to |
//! |---|---|
//! | `twin!({ probe } { refusal })` | The probe |
//! | `twin!(@ { default } { first } { second } ..)` | The block for the argument on which rustc reports an unmet bound of this function, or the default |
//!
//! Only the function's signature tells which argument that is, and the caller cannot see it. So
//! there is a twin for each position, and `#[device]` picks the right one.

/// Defines each twin from a list with one name for every block that it passes over. A macro can
/// write a `$` only if it is given one, so that comes first.
macro_rules! twins {
    ($d:tt $($name:ident [$($skipped:ident)*])*) => {$(
        /// The twin of a free device function. A number in its name is the position of the argument
        /// on which rustc reports an unmet bound.
        #[macro_export]
        macro_rules! $name {
            (@ $({$d($d $skipped:tt)*})* {$d($d chosen:tt)*} $d($d rest:tt)*) => {
                $d($d chosen)*
            };
            // The call has too few arguments, which rustc reports in the body.
            (@ {$d($d default:tt)*} $d($d rest:tt)*) => {
                $d($d default)*
            };
            ($d accepted:block $d refused:block) => {
                $d accepted
            };
        }
    )*};
}

twins! {
    $
    device_function []
    device_function_0 [default]
    device_function_1 [default first]
    device_function_2 [default first second]
    device_function_3 [default first second third]
    device_function_4 [default first second third fourth]
    device_function_5 [default first second third fourth fifth]
}

/// What a probe finds in place of a twin when its function is not `#[device]`.
#[macro_export]
macro_rules! host_function {
    ($accepted:block $refused:block) => {
        $refused
    };
}
