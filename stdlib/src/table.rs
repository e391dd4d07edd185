//! The table of std's functions.

/// Functions of no arguments that need no row: the host evaluates a call once, when the kernel is
/// compiled, and it stands as a constant.
pub const HOST_CONSTANTS: [&str; 3] = ["default", "size_of", "align_of"];

/// Passes the table of std's functions to the macro `$reader`.
///
/// # Adding a function
///
/// Add its row, and then its implementation, which rustc will ask for:
///
/// - In the `Maths` family, that is a `#[device]` function of the same name in
///   `intrinsics/src/portable`.
/// - In any other, it is an arm of the family's `match` in `codegen/src/lower/stdlib`.
///
/// `SPIRL_BLESS=1 cargo test -p spirl-stdlib` then lists it in `spec/std.md`.
///
/// # Readers
///
/// | Reader | What it makes |
/// |---|---|
/// | `stdlib/src/functions.rs` | An enum for each family, and a [`Row`](crate::Row) for each variant |
/// | `trace/src/mirrors.rs` | The traits through which rustc shows that a call means std's method |
/// | `intrinsics/src/portable/mod.rs` | The lookup of portable bodies |
///
/// # Syntax
///
/// A *family* is the functions that one `match` lowers, and is written
/// `Family(ItsEnum) { groups }`. A *group* is those of them that are declared in one place and take
/// their receiver in one way:
///
/// | Group | Holds |
/// |---|---|
/// | `impl [[generics] Type, ..] (&self) mirror Name { rows }` | Inherent methods of these types. `=> slice` marks a type that has them through its slice |
/// | `trait [Trait] (&self) { rows }` | Methods of a trait. It needs a mirror only if its receiver is borrowed and a reference could hide it |
/// | `type ["Which types"] () { rows }` | Associated functions |
/// | `mod [module] () { rows }` | Free functions |
///
/// A *mirror* is a trait with methods of the same names. `trace/src/lookup.rs` says what it is for.
///
/// | Row | Meaning |
/// |---|---|
/// | `MulAdd = mul_add(A, B);` | The variant, the name, and a letter for each argument after the receiver |
/// | `Map = map[U, F: FnOnce(T) -> U](F);` | The same, with std's own generics. A mirror needs them where inference does: for a closure's parameters, or for a turbofish |
/// | `FirstChunk = first_chunk[const N: usize]() -> N;` | The result's type decides `N` |
/// | `Flatten = flatten() for [[T] Option<Option<T>>];` | Only these of the group's types have it |
/// | `#[holds_closure] Map = map(A);` | The result's type holds that of the closure |
/// | `#[needs_default] Take = take(A);` | It calls `Default::default`, which the tracer evaluates on the host |
#[macro_export]
macro_rules! table {
    ($reader:ident) => {
        $reader! {
            /// Integers of either sign.
            Integer(IntegerFn) {
                impl [
                    [] u8, [] u16, [] u32, [] u64, [] u128, [] usize,
                    [] i8, [] i16, [] i32, [] i64, [] i128, [] isize
                ] (self) mirror IntegerMirror {
                    WrappingAdd = wrapping_add(A);
                    WrappingSub = wrapping_sub(A);
                    WrappingMul = wrapping_mul(A);
                    WrappingDiv = wrapping_div(A);
                    WrappingRem = wrapping_rem(A);
                    WrappingDivEuclid = wrapping_div_euclid(A);
                    WrappingRemEuclid = wrapping_rem_euclid(A);
                    WrappingShl = wrapping_shl(A);
                    WrappingShr = wrapping_shr(A);
                    WrappingPow = wrapping_pow(A);
                    WrappingNeg = wrapping_neg();
                    CheckedAdd = checked_add(A);
                    CheckedSub = checked_sub(A);
                    CheckedMul = checked_mul(A);
                    CheckedDiv = checked_div(A);
                    CheckedRem = checked_rem(A);
                    CheckedDivEuclid = checked_div_euclid(A);
                    CheckedRemEuclid = checked_rem_euclid(A);
                    CheckedShl = checked_shl(A);
                    CheckedShr = checked_shr(A);
                    CheckedPow = checked_pow(A);
                    CheckedNeg = checked_neg();
                    OverflowingAdd = overflowing_add(A);
                    OverflowingSub = overflowing_sub(A);
                    OverflowingMul = overflowing_mul(A);
                    OverflowingDiv = overflowing_div(A);
                    OverflowingRem = overflowing_rem(A);
                    OverflowingDivEuclid = overflowing_div_euclid(A);
                    OverflowingRemEuclid = overflowing_rem_euclid(A);
                    OverflowingShl = overflowing_shl(A);
                    OverflowingShr = overflowing_shr(A);
                    OverflowingPow = overflowing_pow(A);
                    OverflowingNeg = overflowing_neg();
                    SaturatingAdd = saturating_add(A);
                    SaturatingSub = saturating_sub(A);
                    SaturatingMul = saturating_mul(A);
                    SaturatingDiv = saturating_div(A);
                    SaturatingPow = saturating_pow(A);
                    DivEuclid = div_euclid(A);
                    RemEuclid = rem_euclid(A);
                    Pow = pow(A);
                    AbsDiff = abs_diff(A);
                    Midpoint = midpoint(A);
                    Isqrt = isqrt();
                    Ilog2 = ilog2();
                    CheckedIlog2 = checked_ilog2();
                    CountOnes = count_ones();
                    CountZeros = count_zeros();
                    LeadingZeros = leading_zeros();
                    LeadingOnes = leading_ones();
                    TrailingZeros = trailing_zeros();
                    TrailingOnes = trailing_ones();
                    RotateLeft = rotate_left(A);
                    RotateRight = rotate_right(A);
                    ReverseBits = reverse_bits();
                    SwapBytes = swap_bytes();
                    ToBe = to_be();
                    ToLe = to_le();
                    ToLeBytes = to_le_bytes();
                    ToBeBytes = to_be_bytes();
                    ToNeBytes = to_ne_bytes();
                }
            }

            /// Signed integers.
            Signed(SignedFn) {
                impl [[] i8, [] i16, [] i32, [] i64, [] i128, [] isize] (self)
                mirror SignedMirror {
                    Abs = abs();
                    UnsignedAbs = unsigned_abs();
                    WrappingAbs = wrapping_abs();
                    CheckedAbs = checked_abs();
                    OverflowingAbs = overflowing_abs();
                    SaturatingAbs = saturating_abs();
                    SaturatingNeg = saturating_neg();
                    Signum = signum();
                    IsNegative = is_negative();
                    IsPositive = is_positive();
                    CastUnsigned = cast_unsigned();
                }
            }

            /// Unsigned integers.
            Unsigned(UnsignedFn) {
                impl [[] u8, [] u16, [] u32, [] u64, [] u128, [] usize] (self)
                mirror UnsignedMirror {
                    WrappingAddSigned = wrapping_add_signed(A);
                    CheckedAddSigned = checked_add_signed(A);
                    OverflowingAddSigned = overflowing_add_signed(A);
                    SaturatingAddSigned = saturating_add_signed(A);
                    DivCeil = div_ceil(A);
                    NextMultipleOf = next_multiple_of(A);
                    IsMultipleOf = is_multiple_of(A);
                    IsPowerOfTwo = is_power_of_two();
                    NextPowerOfTwo = next_power_of_two();
                    CheckedNextPowerOfTwo = checked_next_power_of_two();
                    CastSigned = cast_signed();
                }
            }

            /// Every float: `f16`, `bf16`, `f32` and `f64`.
            AnyFloat(AnyFloatFn) {
                impl [[] f16, [] bf16, [] f32, [] f64] (self) mirror AnyFloatMirror {
                    IsNan = is_nan();
                    IsInfinite = is_infinite();
                    IsFinite = is_finite();
                    IsNormal = is_normal();
                    IsSignPositive = is_sign_positive();
                    IsSignNegative = is_sign_negative();
                    Signum = signum();
                    Copysign = copysign(A);
                    Min = min(A);
                    Max = max(A);
                    Clamp = clamp(A, B);
                    ToBits = to_bits();
                    ToLeBytes = to_le_bytes();
                    ToBeBytes = to_be_bytes();
                    ToNeBytes = to_ne_bytes();
                }
                impl [[] f16, [] bf16, [] f32, [] f64] (&self) mirror FloatOrderMirror {
                    TotalCmp = total_cmp(A);
                }
            }

            /// `f32` and `f64`, as instructions.
            Float(FloatFn) {
                impl [[] f32, [] f64] (self) mirror FloatMirror {
                    Abs = abs();
                    Floor = floor();
                    Ceil = ceil();
                    Trunc = trunc();
                    RoundTiesEven = round_ties_even();
                    Recip = recip();
                    IsSubnormal = is_subnormal();
                    MulAdd = mul_add(A, B);
                }
            }

            /// `f32` and `f64`, by portable bodies.
            Maths(MathsFn) {
                impl [[] f32, [] f64] (self) mirror MathsMirror {
                    Round = round();
                    Fract = fract();
                    DivEuclid = div_euclid(A);
                    RemEuclid = rem_euclid(A);
                    Midpoint = midpoint(A);
                    Sqrt = sqrt();
                    Cbrt = cbrt();
                    Hypot = hypot(A);
                    Powi = powi(A);
                    Powf = powf(A);
                    Exp = exp();
                    Exp2 = exp2();
                    ExpM1 = exp_m1();
                    Ln = ln();
                    Ln1p = ln_1p();
                    Log2 = log2();
                    Log10 = log10();
                    Log = log(A);
                    Sin = sin();
                    Cos = cos();
                    Tan = tan();
                    SinCos = sin_cos();
                    Asin = asin();
                    Acos = acos();
                    Atan = atan();
                    Atan2 = atan2(A);
                    Sinh = sinh();
                    Cosh = cosh();
                    Tanh = tanh();
                    Asinh = asinh();
                    Acosh = acosh();
                    Atanh = atanh();
                    ToDegrees = to_degrees();
                    ToRadians = to_radians();
                }
            }

            /// `f16` and `bf16`.
            Half(HalfFn) {
                impl [[] f16, [] bf16] (self) mirror HalfMirror {
                    ToF32 = to_f32();
                    ToF64 = to_f64();
                }
            }

            /// `bool`.
            Bool(BoolFn) {
                impl [[] bool] (self) mirror BoolMirror {
                    ThenSome = then_some[T](T);
                    Then = then[T, F: FnOnce() -> T](F);
                }
            }

            /// The order of scalars.
            Order(OrderFn) {
                trait [Ord] (self) {
                    Min = min(A);
                    Max = max(A);
                    Clamp = clamp(A, B);
                }
                trait [Ord] (&self) {
                    Cmp = cmp(A);
                }
                trait [PartialOrd] (&self) {
                    PartialCmp = partial_cmp(A);
                }
            }

            /// `cmp::Ordering`.
            Ordering(OrderingFn) {
                impl [[] Ordering] (self) mirror OrderingMirror {
                    IsEq = is_eq();
                    IsNe = is_ne();
                    IsLt = is_lt();
                    IsLe = is_le();
                    IsGt = is_gt();
                    IsGe = is_ge();
                    Reverse = reverse();
                }
            }

            /// Slices, and arrays through them.
            Slice(SliceFn) {
                impl [[T] [T], [T, const N: usize] [T; N] => slice] (&self) mirror SliceMirror {
                    Len = len();
                    IsEmpty = is_empty();
                    Iter = iter();
                    First = first();
                    Last = last();
                    SplitFirst = split_first();
                    SplitLast = split_last();
                    Get = get(A);
                    GetUnchecked = get_unchecked(A);
                    SplitAt = split_at(A);
                    Contains = contains(A);
                    Chunks = chunks(A);
                    ChunksExact = chunks_exact(A);
                    Windows = windows(A);
                    FirstChunk = first_chunk[const N: usize]() -> N;
                    AsChunks = as_chunks[const N: usize]() -> N;
                    AsFlattened = as_flattened() for [
                        [T, const M: usize] [[T; M]],
                        [T, const M: usize, const N: usize] [[T; M]; N]
                    ];
                }
                impl [[T] [T], [T, const N: usize] [T; N] => slice] (&mut self)
                mirror SliceMutMirror {
                    IterMut = iter_mut();
                    FirstMut = first_mut();
                    LastMut = last_mut();
                    SplitFirstMut = split_first_mut();
                    SplitLastMut = split_last_mut();
                    Reverse = reverse();
                    GetMut = get_mut(A);
                    GetUncheckedMut = get_unchecked_mut(A);
                    SplitAtMut = split_at_mut(A);
                    CopyFromSlice = copy_from_slice(A);
                    Fill = fill(A);
                    ChunksMut = chunks_mut(A);
                    ChunksExactMut = chunks_exact_mut(A);
                    Swap = swap(A, B);
                    FirstChunkMut = first_chunk_mut[const N: usize]() -> N;
                    AsChunksMut = as_chunks_mut[const N: usize]() -> N;
                    AsFlattenedMut = as_flattened_mut() for [
                        [T, const M: usize] [[T; M]],
                        [T, const M: usize, const N: usize] [[T; M]; N]
                    ];
                }
            }

            /// Arrays.
            Array(ArrayFn) {
                impl [[T, const N: usize] [T; N]] (self) mirror ArrayMirror<T> {
                    Map = map[F: FnMut(T) -> U, U](F);
                }
                impl [[T, const N: usize] [T; N]] (&self) mirror ArraySharedMirror {
                    AsSlice = as_slice();
                }
                impl [[T, const N: usize] [T; N]] (&mut self) mirror ArrayUniqueMirror {
                    AsMutSlice = as_mut_slice();
                }
            }

            /// `Option`.
            Option(OptionFn) {
                impl [[T] Option<T>] (self) mirror OptionMirror<T> {
                    Unwrap = unwrap();
                    #[needs_default]
                    UnwrapOrDefault = unwrap_or_default();
                    Expect = expect(A);
                    UnwrapOr = unwrap_or(A);
                    Or = or(A);
                    Xor = xor(A);
                    And = and[U](Option<U>);
                    Zip = zip[U](Option<U>);
                    UnwrapOrElse = unwrap_or_else[F: FnOnce() -> T](F);
                    OrElse = or_else[F: FnOnce() -> Option<T>](F);
                    Map = map[U, F: FnOnce(T) -> U](F);
                    AndThen = and_then[U, F: FnOnce(T) -> Option<U>](F);
                    Filter = filter[F: FnOnce(&T) -> bool](F);
                    IsSomeAnd = is_some_and[](impl FnOnce(T) -> bool);
                    IsNoneOr = is_none_or[](impl FnOnce(T) -> bool);
                    MapOr = map_or[U, F: FnOnce(T) -> U](U, F);
                    MapOrElse = map_or_else[U, D: FnOnce() -> U, F: FnOnce(T) -> U](D, F);
                    Copied = copied() for [[T] Option<&T>, [T] Option<&mut T>];
                    Cloned = cloned() for [[T] Option<&T>, [T] Option<&mut T>];
                    Flatten = flatten() for [[T] Option<Option<T>>];
                }
                impl [[T] Option<T>] (&self) mirror OptionSharedMirror {
                    IsSome = is_some();
                    IsNone = is_none();
                    AsRef = as_ref();
                }
                impl [[T] Option<T>] (&mut self) mirror OptionUniqueMirror {
                    AsMut = as_mut();
                    Take = take();
                    Replace = replace(A);
                }
            }

            /// `Result`.
            Result(ResultFn) {
                impl [[T, E] Result<T, E>] (self) mirror ResultMirror<T, E> {
                    Ok = ok();
                    Err = err();
                    Unwrap = unwrap();
                    UnwrapErr = unwrap_err();
                    Expect = expect(A);
                    UnwrapOr = unwrap_or(A);
                    UnwrapOrElse = unwrap_or_else[F: FnOnce(E) -> T](F);
                    Map = map[U, F: FnOnce(T) -> U](F);
                    MapErr = map_err[U, F: FnOnce(E) -> U](F);
                    AndThen = and_then[U, F: FnOnce(T) -> Result<U, E>](F);
                    IsOkAnd = is_ok_and[F: FnOnce(T) -> bool](F);
                    IsErrAnd = is_err_and[F: FnOnce(E) -> bool](F);
                }
                impl [[T, E] Result<T, E>] (&self) mirror ResultSharedMirror {
                    IsOk = is_ok();
                    IsErr = is_err();
                }
            }

            /// Ranges.
            Range(RangeFn) {
                impl [
                    [T: PartialOrd] Range<T>,
                    [T: PartialOrd] RangeInclusive<T>,
                    [T: PartialOrd] RangeFrom<T>,
                    [T: PartialOrd] RangeTo<T>,
                    [T: PartialOrd] RangeToInclusive<T>
                ] (&self) mirror RangeMirror {
                    Contains = contains[U: ?Sized](&U);
                    IsEmpty = is_empty() for [
                        [T: PartialOrd] Range<T>,
                        [T: PartialOrd] RangeInclusive<T>
                    ];
                }
            }

            /// Ranges, arrays, slices and iterators, as the sources of iterators.
            IntoIterator(IntoIteratorFn) {
                trait [IntoIterator] (self) {
                    IntoIter = into_iter();
                }
            }

            /// Iterators, ranges among them.
            Iterator(IteratorFn) {
                trait [Iterator] (self) {
                    Rev = rev();
                    Enumerate = enumerate();
                    Copied = copied();
                    Cloned = cloned();
                    StepBy = step_by(A);
                    Zip = zip(A);
                    Skip = skip(A);
                    Take = take(A);
                    #[holds_closure]
                    Map = map(A);
                    #[holds_closure]
                    Filter = filter(A);
                    Sum = sum();
                    Product = product();
                    Count = count();
                    Last = last();
                    Min = min();
                    Max = max();
                    MinBy = min_by(A);
                    MaxBy = max_by(A);
                    MinByKey = min_by_key(A);
                    MaxByKey = max_by_key(A);
                    ForEach = for_each(A);
                    Reduce = reduce(A);
                    Fold = fold(A, B);
                }
                trait [Iterator] (&mut self) mirror IteratorMirror<T> {
                    Next = next();
                    ByRef = by_ref();
                    Nth = nth(A);
                    Any = any[F: FnMut(T) -> bool](F);
                    All = all[F: FnMut(T) -> bool](F);
                    Position = position[F: FnMut(T) -> bool](F);
                    Find = find[F: FnMut(&T) -> bool](F);
                    FindMap = find_map[U, F: FnMut(T) -> Option<U>](F);
                }
                trait [DoubleEndedIterator] (&mut self) mirror BackMirror {
                    NextBack = next_back();
                }
                trait [ExactSizeIterator] (&self) {
                    Len = len();
                }
            }

            /// Copies and conversions.
            Convert(ConvertFn) {
                trait [Clone] (&self) mirror CloneMirror {
                    Clone = clone();
                }
                trait [Into<Output>] (self) {
                    Into = into();
                }
                trait [TryInto<Output>] (self) {
                    TryInto = try_into();
                }
            }

            /// Associated functions.
            Associated(AssociatedFn) {
                type ["Scalars"] () {
                    From = from(A);
                }
                type ["Integers, `bool` and arrays"] () {
                    TryFrom = try_from(A);
                }
                type ["`bytemuck::Zeroable`"] () {
                    Zeroed = zeroed();
                }
                type ["Integers and floats"] () {
                    FromLeBytes = from_le_bytes(A);
                    FromBeBytes = from_be_bytes(A);
                    FromNeBytes = from_ne_bytes(A);
                }
                type ["Integers"] () {
                    FromLe = from_le(A);
                    FromBe = from_be(A);
                }
                type ["Floats"] () {
                    FromBits = from_bits(A);
                }
                type ["`f16` and `bf16`"] () {
                    FromF32 = from_f32(A);
                    FromF64 = from_f64(A);
                }
            }

            /// Free functions.
            Free(FreeFn) {
                mod [array] () {
                    FromFn = from_fn(A);
                }
                mod [cmp] () {
                    Min = min(A, B);
                    Max = max(A, B);
                }
                mod [iter] () {
                    Zip = zip(A, B);
                }
                mod [mem] () {
                    Swap = swap(A, B);
                    Replace = replace(A, B);
                    #[needs_default]
                    Take = take(A);
                    Drop = drop(A);
                }
            }
        }
    };
}
