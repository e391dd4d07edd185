//! Floats and fixed point of any width, which are instructions on an FPGA alone.

use spirl_targets::Capability::{
    ArbitraryPrecisionFixedPointINTEL, ArbitraryPrecisionFloatingPointINTEL,
    ArbitraryPrecisionIntegersINTEL,
};
use spirl_trace::intrinsic::arguments::NumberOp;

use super::{Draft, Opcode, Otherwise, Row};

/// Defines a module of rows, each named after its [`NumberOp`], and a function that finds them.
///
/// A line gives the operation, its spelling after the type's name, its instruction's name between
/// the prefix and `INTEL`, the opcode, and the meaning. Unless `$rest` is there, every operation
/// must have a line.
macro_rules! number_rows {
    (
        mod $module:ident for $ty:literal, prefix $prefix:literal, needs $capability:ident;
        $(#[$doc:meta])*
        fn $find:ident -> $found:ty {
            $($op:ident: $rust:literal, $name:ident = $opcode:literal, $meaning:literal;)*
            $(=> $rest:expr)?
        }
    ) => {
        #[allow(non_upper_case_globals)]
        pub(super) mod $module {
            use super::*;

            rows! {
                ROWS:
                $($op = Draft::new(concat!($ty, $rust), $meaning)
                    .names(&[concat!("__spirv_", $prefix, stringify!($name), "INTEL")])
                    .kernel(
                        Opcode::Vendor(concat!($prefix, stringify!($name), "INTEL"), $opcode)
                            .with(&[$capability, ArbitraryPrecisionIntegersINTEL]),
                    )
                    .otherwise(Otherwise::Portable);)*
            }
        }

        $(#[$doc])*
        pub fn $find(op: NumberOp) -> $found {
            match op {
                $(NumberOp::$op => (&$module::$op).into(),)*
                $(_ => $rest,)?
            }
        }
    };
}

number_rows! {
    mod floats for "ApFloat", prefix "ArbitraryFloat", needs ArbitraryPrecisionFloatingPointINTEL;

    /// The row of an operation on floats.
    fn float -> &'static Row {
        Cast: "::cast", Cast = 5841, "Rounds to another format";
        FromInt: "::from_int", CastFromInt = 5842, "Rounds an integer";
        ToInt: "::to_int", CastToInt = 5843, "Rounds to an integer";
        Add: " + _", Add = 5846, "The sum";
        Sub: " - _", Sub = 5847, "The difference";
        Mul: " * _", Mul = 5848, "The product";
        Div: " / _", Div = 5849, "The quotient";
        Gt: " > _", GT = 5850, "False on a NaN";
        Ge: " >= _", GE = 5851, "False on a NaN";
        Lt: " < _", LT = 5852, "False on a NaN";
        Le: " <= _", LE = 5853, "False on a NaN";
        Eq: " == _", EQ = 5854, "False on a NaN";
        Recip: "::recip", Recip = 5855, "1 / x";
        Rsqrt: "::rsqrt", RSqrt = 5856, "1 / √x";
        Cbrt: "::cbrt", Cbrt = 5857, "The cube root";
        Hypot: "::hypot", Hypot = 5858, "√(x² + y²)";
        Sqrt: "::sqrt", Sqrt = 5859, "The square root";
        Ln: "::ln", Log = 5860, "The natural logarithm";
        Log2: "::log2", Log2 = 5861, "The logarithm to base 2";
        Log10: "::log10", Log10 = 5862, "The logarithm to base 10";
        Ln1p: "::ln_1p", Log1p = 5863, "ln(1 + x)";
        Exp: "::exp", Exp = 5864, "eˣ";
        Exp2: "::exp2", Exp2 = 5865, "2ˣ";
        Exp10: "::exp10", Exp10 = 5866, "10ˣ";
        ExpM1: "::exp_m1", Expm1 = 5867, "eˣ − 1";
        Sin: "::sin", Sin = 5868, "The sine";
        Cos: "::cos", Cos = 5869, "The cosine";
        SinCos: "::sin_cos", SinCos = 5870, "Both";
        SinPi: "::sin_pi", SinPi = 5871, "sin(πx)";
        CosPi: "::cos_pi", CosPi = 5872, "cos(πx)";
        SinCosPi: "::sin_cos_pi", SinCosPi = 5840, "Both";
        Asin: "::asin", ASin = 5873, "The arcsine";
        AsinPi: "::asin_pi", ASinPi = 5874, "The arcsine over π";
        Acos: "::acos", ACos = 5875, "The arccosine";
        AcosPi: "::acos_pi", ACosPi = 5876, "The arccosine over π";
        Atan: "::atan", ATan = 5877, "The arctangent";
        AtanPi: "::atan_pi", ATanPi = 5878, "The arctangent over π";
        Atan2: "::atan2", ATan2 = 5879, "The angle of a point";
        Powf: "::powf", Pow = 5880, "xʸ";
        Powr: "::powr", PowR = 5881, "exp(y ln x)";
        Powi: "::powi", PowN = 5882, "A whole power";
    }
}

number_rows! {
    mod fixed_point for "Fixed", prefix "Fixed", needs ArbitraryPrecisionFixedPointINTEL;

    /// The row of an operation on fixed point. The others are integer arithmetic on every target.
    fn fixed -> Option<&'static Row> {
        Sqrt: "::sqrt", Sqrt = 5923, "The square root";
        Recip: "::recip", Recip = 5924, "1 / x";
        Rsqrt: "::rsqrt", Rsqrt = 5925, "1 / √x";
        Sin: "::sin", Sin = 5926, "The sine";
        Cos: "::cos", Cos = 5927, "The cosine";
        SinCos: "::sin_cos", SinCos = 5928, "Both";
        SinPi: "::sin_pi", SinPi = 5929, "sin(πx)";
        CosPi: "::cos_pi", CosPi = 5930, "cos(πx)";
        SinCosPi: "::sin_cos_pi", SinCosPi = 5931, "Both";
        Ln: "::ln", Log = 5932, "The natural logarithm";
        Exp: "::exp", Exp = 5933, "eˣ";
        => None
    }
}
