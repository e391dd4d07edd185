//! The table of std's functions.

/// Functions of no arguments that need no row: the host evaluates a call once, when the kernel is
/// compiled, and it stands as a constant.
pub const HOST_CONSTANTS: [&str; 4] = ["default", "size_of", "align_of", "needs_drop"];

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
                    StrictAdd = strict_add(A);
                    StrictSub = strict_sub(A);
                    StrictMul = strict_mul(A);
                    StrictDiv = strict_div(A);
                    StrictRem = strict_rem(A);
                    StrictDivEuclid = strict_div_euclid(A);
                    StrictRemEuclid = strict_rem_euclid(A);
                    StrictShl = strict_shl(A);
                    StrictShr = strict_shr(A);
                    StrictPow = strict_pow(A);
                    StrictNeg = strict_neg();
                    UncheckedAdd = unchecked_add(A);
                    UncheckedSub = unchecked_sub(A);
                    UncheckedMul = unchecked_mul(A);
                    UncheckedShl = unchecked_shl(A);
                    UncheckedShr = unchecked_shr(A);
                    UnboundedShl = unbounded_shl(A);
                    UnboundedShr = unbounded_shr(A);
                    DivEuclid = div_euclid(A);
                    RemEuclid = rem_euclid(A);
                    Pow = pow(A);
                    AbsDiff = abs_diff(A);
                    Midpoint = midpoint(A);
                    Isqrt = isqrt();
                    Ilog2 = ilog2();
                    CheckedIlog2 = checked_ilog2();
                    Ilog10 = ilog10();
                    CheckedIlog10 = checked_ilog10();
                    Ilog = ilog(A);
                    CheckedIlog = checked_ilog(A);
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
                    StrictAbs = strict_abs();
                    UncheckedNeg = unchecked_neg();
                    CheckedIsqrt = checked_isqrt();
                    WrappingAddUnsigned = wrapping_add_unsigned(A);
                    CheckedAddUnsigned = checked_add_unsigned(A);
                    OverflowingAddUnsigned = overflowing_add_unsigned(A);
                    SaturatingAddUnsigned = saturating_add_unsigned(A);
                    StrictAddUnsigned = strict_add_unsigned(A);
                    WrappingSubUnsigned = wrapping_sub_unsigned(A);
                    CheckedSubUnsigned = checked_sub_unsigned(A);
                    OverflowingSubUnsigned = overflowing_sub_unsigned(A);
                    SaturatingSubUnsigned = saturating_sub_unsigned(A);
                    StrictSubUnsigned = strict_sub_unsigned(A);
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
                    StrictAddSigned = strict_add_signed(A);
                    WrappingSubSigned = wrapping_sub_signed(A);
                    CheckedSubSigned = checked_sub_signed(A);
                    OverflowingSubSigned = overflowing_sub_signed(A);
                    SaturatingSubSigned = saturating_sub_signed(A);
                    StrictSubSigned = strict_sub_signed(A);
                    CheckedSignedDiff = checked_signed_diff(A);
                    CarryingAdd = carrying_add(A, B);
                    BorrowingSub = borrowing_sub(A, B);
                    CarryingMul = carrying_mul(A, B);
                    CarryingMulAdd = carrying_mul_add(A, B, C);
                    DivCeil = div_ceil(A);
                    NextMultipleOf = next_multiple_of(A);
                    CheckedNextMultipleOf = checked_next_multiple_of(A);
                    IsMultipleOf = is_multiple_of(A);
                    IsPowerOfTwo = is_power_of_two();
                    NextPowerOfTwo = next_power_of_two();
                    CheckedNextPowerOfTwo = checked_next_power_of_two();
                    CastSigned = cast_signed();
                }
            }

            /// `num::Wrapping`.
            Wrapping(WrappingFn) {
                impl [[T] Wrapping<T>] (self) mirror WrappingMirror {
                    ReverseBits = reverse_bits();
                }
            }

            /// `num::Saturating`, of either sign.
            Saturating(SaturatingFn) {
                impl [[T] Saturating<T>] (self) mirror SaturatingMirror {
                    Pow = pow(A);
                    CountOnes = count_ones();
                    CountZeros = count_zeros();
                    LeadingZeros = leading_zeros();
                    TrailingZeros = trailing_zeros();
                    RotateLeft = rotate_left(A);
                    RotateRight = rotate_right(A);
                    ReverseBits = reverse_bits();
                    SwapBytes = swap_bytes();
                    ToBe = to_be();
                    ToLe = to_le();
                }
            }

            /// `num::Saturating`, of signed integers.
            SignedSaturating(SignedSaturatingFn) {
                impl [
                    [] Saturating<i8>, [] Saturating<i16>, [] Saturating<i32>,
                    [] Saturating<i64>, [] Saturating<i128>, [] Saturating<isize>
                ] (self) mirror SignedSaturatingMirror {
                    Abs = abs();
                    Signum = signum();
                    IsNegative = is_negative();
                    IsPositive = is_positive();
                }
            }

            /// `num::Saturating`, of unsigned integers.
            UnsignedSaturating(UnsignedSaturatingFn) {
                impl [
                    [] Saturating<u8>, [] Saturating<u16>, [] Saturating<u32>,
                    [] Saturating<u64>, [] Saturating<u128>, [] Saturating<usize>
                ] (self) mirror UnsignedSaturatingMirror {
                    IsPowerOfTwo = is_power_of_two();
                }
            }

            /// `num::NonZero`, of either sign.
            NonZero(NonZeroFn) {
                impl [
                    [] NonZero<u8>, [] NonZero<u16>, [] NonZero<u32>,
                    [] NonZero<u64>, [] NonZero<u128>, [] NonZero<usize>,
                    [] NonZero<i8>, [] NonZero<i16>, [] NonZero<i32>,
                    [] NonZero<i64>, [] NonZero<i128>, [] NonZero<isize>
                ] (self) mirror NonZeroMirror {
                    Get = get();
                    CountOnes = count_ones();
                    LeadingZeros = leading_zeros();
                    TrailingZeros = trailing_zeros();
                    CheckedMul = checked_mul(A);
                    SaturatingMul = saturating_mul(A);
                    CheckedPow = checked_pow(A);
                    SaturatingPow = saturating_pow(A);
                }
            }

            /// `num::NonZero`, of signed integers.
            SignedNonZero(SignedNonZeroFn) {
                impl [
                    [] NonZero<i8>, [] NonZero<i16>, [] NonZero<i32>,
                    [] NonZero<i64>, [] NonZero<i128>, [] NonZero<isize>
                ] (self) mirror SignedNonZeroMirror {
                    Abs = abs();
                    UnsignedAbs = unsigned_abs();
                    WrappingAbs = wrapping_abs();
                    CheckedAbs = checked_abs();
                    OverflowingAbs = overflowing_abs();
                    SaturatingAbs = saturating_abs();
                    WrappingNeg = wrapping_neg();
                    CheckedNeg = checked_neg();
                    OverflowingNeg = overflowing_neg();
                    SaturatingNeg = saturating_neg();
                    IsNegative = is_negative();
                    IsPositive = is_positive();
                    CastUnsigned = cast_unsigned();
                }
            }

            /// `num::NonZero`, of unsigned integers.
            UnsignedNonZero(UnsignedNonZeroFn) {
                impl [
                    [] NonZero<u8>, [] NonZero<u16>, [] NonZero<u32>,
                    [] NonZero<u64>, [] NonZero<u128>, [] NonZero<usize>
                ] (self) mirror UnsignedNonZeroMirror {
                    CheckedAdd = checked_add(A);
                    SaturatingAdd = saturating_add(A);
                    DivCeil = div_ceil(A);
                    Midpoint = midpoint(A);
                    Isqrt = isqrt();
                    Ilog2 = ilog2();
                    Ilog10 = ilog10();
                    IsPowerOfTwo = is_power_of_two();
                    CheckedNextPowerOfTwo = checked_next_power_of_two();
                    CastSigned = cast_signed();
                }
            }

            /// Functions that make a `NonZero`.
            NonZeroOf(NonZeroOfFn) {
                type ["`NonZero`"] () {
                    New = new(A);
                    NewUnchecked = new_unchecked(A);
                }
            }

            /// `u8`, as an ASCII character.
            Ascii(AsciiFn) {
                impl [[] u8] (&self) mirror AsciiMirror {
                    IsAscii = is_ascii();
                    IsAsciiAlphabetic = is_ascii_alphabetic();
                    IsAsciiUppercase = is_ascii_uppercase();
                    IsAsciiLowercase = is_ascii_lowercase();
                    IsAsciiAlphanumeric = is_ascii_alphanumeric();
                    IsAsciiDigit = is_ascii_digit();
                    IsAsciiHexdigit = is_ascii_hexdigit();
                    IsAsciiPunctuation = is_ascii_punctuation();
                    IsAsciiGraphic = is_ascii_graphic();
                    IsAsciiWhitespace = is_ascii_whitespace();
                    IsAsciiControl = is_ascii_control();
                    ToAsciiUppercase = to_ascii_uppercase();
                    ToAsciiLowercase = to_ascii_lowercase();
                    EqIgnoreAsciiCase = eq_ignore_ascii_case(A);
                }
                impl [[] u8] (&mut self) mirror AsciiUniqueMirror {
                    MakeAsciiUppercase = make_ascii_uppercase();
                    MakeAsciiLowercase = make_ascii_lowercase();
                }
            }

            /// Every float: `f16`, `bf16`, `f32` and `f64`.
            AnyFloat(AnyFloatFn) {
                impl [[] f16, [] bf16, [] f32, [] f64] (self) mirror AnyFloatMirror {
                    IsNan = is_nan();
                    IsInfinite = is_infinite();
                    IsFinite = is_finite();
                    IsNormal = is_normal();
                    Classify = classify();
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
                    NextUp = next_up();
                    NextDown = next_down();
                    ToIntUnchecked = to_int_unchecked[I]();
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

            /// The order of scalars, and of tuples, arrays, slices and `Option`s.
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
                    Then = then(A);
                    ThenWith = then_with[F: FnOnce() -> Ordering](F);
                }
            }

            /// Slices, and arrays through them.
            Slice(SliceFn) {
                impl [[T] [T], [T, const N: usize] [T; N] => slice] (&self)
                mirror SliceMirror<T> {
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
                    SplitAtChecked = split_at_checked(A);
                    SplitAtUnchecked = split_at_unchecked(A);
                    Contains = contains(A);
                    StartsWith = starts_with(A);
                    EndsWith = ends_with(A);
                    StripPrefix = strip_prefix(A);
                    StripSuffix = strip_suffix(A);
                    BinarySearch = binary_search(A);
                    BinarySearchBy = binary_search_by[F: FnMut(&T) -> Ordering](F);
                    BinarySearchByKey = binary_search_by_key[B, F: FnMut(&T) -> B](&B, F);
                    PartitionPoint = partition_point[F: FnMut(&T) -> bool](F);
                    IsSorted = is_sorted();
                    IsSortedBy = is_sorted_by[F: FnMut(&T, &T) -> bool](F);
                    IsSortedByKey = is_sorted_by_key[F: FnMut(&T) -> K, K](F);
                    Chunks = chunks(A);
                    ChunksExact = chunks_exact(A);
                    Windows = windows(A);
                    ArrayWindows = array_windows[const N: usize]() -> N;
                    Rchunks = rchunks(A);
                    RchunksExact = rchunks_exact(A);
                    #[holds_closure]
                    ChunkBy = chunk_by[F: FnMut(&T, &T) -> bool](F);
                    #[holds_closure]
                    Split = split[F: FnMut(&T) -> bool](F);
                    #[holds_closure]
                    SplitInclusive = split_inclusive[F: FnMut(&T) -> bool](F);
                    #[holds_closure]
                    Rsplit = rsplit[F: FnMut(&T) -> bool](F);
                    #[holds_closure]
                    Splitn = splitn[F: FnMut(&T) -> bool](usize, F);
                    #[holds_closure]
                    Rsplitn = rsplitn[F: FnMut(&T) -> bool](usize, F);
                    FirstChunk = first_chunk[const N: usize]() -> N;
                    LastChunk = last_chunk[const N: usize]() -> N;
                    SplitFirstChunk = split_first_chunk[const N: usize]() -> N;
                    SplitLastChunk = split_last_chunk[const N: usize]() -> N;
                    AsArray = as_array[const N: usize]() -> N;
                    AsChunks = as_chunks[const N: usize]() -> N;
                    AsRchunks = as_rchunks[const N: usize]() -> N;
                    AsChunksUnchecked = as_chunks_unchecked[const N: usize]() -> N;
                    IsAscii = is_ascii() for [[] [u8], [const N: usize] [u8; N]];
                    EqIgnoreAsciiCase = eq_ignore_ascii_case(A) for [
                        [] [u8],
                        [const N: usize] [u8; N]
                    ];
                    TrimAscii = trim_ascii() for [[] [u8], [const N: usize] [u8; N]];
                    TrimAsciiStart = trim_ascii_start() for [[] [u8], [const N: usize] [u8; N]];
                    TrimAsciiEnd = trim_ascii_end() for [[] [u8], [const N: usize] [u8; N]];
                    AsFlattened = as_flattened() for [
                        [T, const M: usize] [[T; M]],
                        [T, const M: usize, const N: usize] [[T; M]; N]
                    ];
                }
                impl [[T] [T], [T, const N: usize] [T; N] => slice] (&mut self)
                mirror SliceMutMirror<T> {
                    IterMut = iter_mut();
                    FirstMut = first_mut();
                    LastMut = last_mut();
                    SplitFirstMut = split_first_mut();
                    SplitLastMut = split_last_mut();
                    Reverse = reverse();
                    GetMut = get_mut(A);
                    GetUncheckedMut = get_unchecked_mut(A);
                    GetDisjointMut = get_disjoint_mut(A);
                    GetDisjointUncheckedMut = get_disjoint_unchecked_mut(A);
                    SplitAtMut = split_at_mut(A);
                    SplitAtMutChecked = split_at_mut_checked(A);
                    SplitAtMutUnchecked = split_at_mut_unchecked(A);
                    CopyFromSlice = copy_from_slice(A);
                    CloneFromSlice = clone_from_slice(A);
                    SwapWithSlice = swap_with_slice(A);
                    CopyWithin = copy_within(A, B);
                    RotateLeft = rotate_left(A);
                    RotateRight = rotate_right(A);
                    Fill = fill(A);
                    FillWith = fill_with[F: FnMut() -> T](F);
                    Sort = sort();
                    SortBy = sort_by[F: FnMut(&T, &T) -> Ordering](F);
                    SortByKey = sort_by_key[K, F: FnMut(&T) -> K](F);
                    SortUnstable = sort_unstable();
                    SortUnstableBy = sort_unstable_by[F: FnMut(&T, &T) -> Ordering](F);
                    SortUnstableByKey = sort_unstable_by_key[K, F: FnMut(&T) -> K](F);
                    SelectNthUnstable = select_nth_unstable(A);
                    SelectNthUnstableBy =
                        select_nth_unstable_by[F: FnMut(&T, &T) -> Ordering](usize, F);
                    SelectNthUnstableByKey =
                        select_nth_unstable_by_key[K, F: FnMut(&T) -> K](usize, F);
                    ChunksMut = chunks_mut(A);
                    ChunksExactMut = chunks_exact_mut(A);
                    RchunksMut = rchunks_mut(A);
                    RchunksExactMut = rchunks_exact_mut(A);
                    #[holds_closure]
                    ChunkByMut = chunk_by_mut[F: FnMut(&T, &T) -> bool](F);
                    #[holds_closure]
                    SplitMut = split_mut[F: FnMut(&T) -> bool](F);
                    #[holds_closure]
                    SplitInclusiveMut = split_inclusive_mut[F: FnMut(&T) -> bool](F);
                    #[holds_closure]
                    RsplitMut = rsplit_mut[F: FnMut(&T) -> bool](F);
                    #[holds_closure]
                    SplitnMut = splitn_mut[F: FnMut(&T) -> bool](usize, F);
                    #[holds_closure]
                    RsplitnMut = rsplitn_mut[F: FnMut(&T) -> bool](usize, F);
                    Swap = swap(A, B);
                    FirstChunkMut = first_chunk_mut[const N: usize]() -> N;
                    LastChunkMut = last_chunk_mut[const N: usize]() -> N;
                    SplitFirstChunkMut = split_first_chunk_mut[const N: usize]() -> N;
                    SplitLastChunkMut = split_last_chunk_mut[const N: usize]() -> N;
                    AsMutArray = as_mut_array[const N: usize]() -> N;
                    AsChunksMut = as_chunks_mut[const N: usize]() -> N;
                    AsRchunksMut = as_rchunks_mut[const N: usize]() -> N;
                    AsChunksUncheckedMut = as_chunks_unchecked_mut[const N: usize]() -> N;
                    MakeAsciiUppercase = make_ascii_uppercase() for [
                        [] [u8],
                        [const N: usize] [u8; N]
                    ];
                    MakeAsciiLowercase = make_ascii_lowercase() for [
                        [] [u8],
                        [const N: usize] [u8; N]
                    ];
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
                    EachRef = each_ref();
                }
                impl [[T, const N: usize] [T; N]] (&mut self) mirror ArrayUniqueMirror {
                    AsMutSlice = as_mut_slice();
                    EachMut = each_mut();
                }
            }

            /// `Option`.
            Option(OptionFn) {
                impl [[T] Option<T>] (self) mirror OptionMirror<T> {
                    Unwrap = unwrap();
                    UnwrapUnchecked = unwrap_unchecked();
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
                    Inspect = inspect[F: FnOnce(&T)](F);
                    OkOr = ok_or[E](E);
                    OkOrElse = ok_or_else[E, F: FnOnce() -> E](F);
                    Copied = copied() for [[T] Option<&T>, [T] Option<&mut T>];
                    Cloned = cloned() for [[T] Option<&T>, [T] Option<&mut T>];
                    Flatten = flatten() for [[T] Option<Option<T>>];
                    Unzip = unzip() for [[T, U] Option<(T, U)>];
                    Transpose = transpose() for [[T, E] Option<Result<T, E>>];
                }
                impl [[T] Option<T>] (&self) mirror OptionSharedMirror {
                    IsSome = is_some();
                    IsNone = is_none();
                    AsRef = as_ref();
                    AsDeref = as_deref();
                    AsSlice = as_slice();
                    Iter = iter();
                }
                impl [[T] Option<T>] (&mut self) mirror OptionUniqueMirror<T> {
                    AsMut = as_mut();
                    AsDerefMut = as_deref_mut();
                    AsMutSlice = as_mut_slice();
                    IterMut = iter_mut();
                    Take = take();
                    Replace = replace(A);
                    TakeIf = take_if[F: FnOnce(&mut T) -> bool](F);
                    Insert = insert(A);
                    GetOrInsert = get_or_insert(A);
                    GetOrInsertWith = get_or_insert_with[F: FnOnce() -> T](F);
                    #[needs_default]
                    GetOrInsertDefault = get_or_insert_default();
                }
            }

            /// `Result`.
            Result(ResultFn) {
                impl [[T, E] Result<T, E>] (self) mirror ResultMirror<T, E> {
                    Ok = ok();
                    Err = err();
                    Unwrap = unwrap();
                    UnwrapErr = unwrap_err();
                    UnwrapUnchecked = unwrap_unchecked();
                    UnwrapErrUnchecked = unwrap_err_unchecked();
                    #[needs_default]
                    UnwrapOrDefault = unwrap_or_default();
                    ExpectErr = expect_err(A);
                    Expect = expect(A);
                    UnwrapOr = unwrap_or(A);
                    UnwrapOrElse = unwrap_or_else[F: FnOnce(E) -> T](F);
                    Map = map[U, F: FnOnce(T) -> U](F);
                    MapErr = map_err[U, F: FnOnce(E) -> U](F);
                    AndThen = and_then[U, F: FnOnce(T) -> Result<U, E>](F);
                    IsOkAnd = is_ok_and[F: FnOnce(T) -> bool](F);
                    IsErrAnd = is_err_and[F: FnOnce(E) -> bool](F);
                    MapOr = map_or[U, F: FnOnce(T) -> U](U, F);
                    MapOrElse = map_or_else[U, D: FnOnce(E) -> U, F: FnOnce(T) -> U](D, F);
                    Inspect = inspect[F: FnOnce(&T)](F);
                    InspectErr = inspect_err[F: FnOnce(&E)](F);
                    And = and[U](Result<U, E>);
                    Or = or[F](Result<T, F>);
                    OrElse = or_else[U, F: FnOnce(E) -> Result<T, U>](F);
                    Copied = copied() for [[T, E] Result<&T, E>, [T, E] Result<&mut T, E>];
                    Cloned = cloned() for [[T, E] Result<&T, E>, [T, E] Result<&mut T, E>];
                    Flatten = flatten() for [[T, E] Result<Result<T, E>, E>];
                    Transpose = transpose() for [[T, E] Result<Option<T>, E>];
                }
                impl [[T, E] Result<T, E>] (&self) mirror ResultSharedMirror {
                    IsOk = is_ok();
                    IsErr = is_err();
                    AsRef = as_ref();
                    AsDeref = as_deref();
                    Iter = iter();
                }
                impl [[T, E] Result<T, E>] (&mut self) mirror ResultUniqueMirror {
                    AsMut = as_mut();
                    AsDerefMut = as_deref_mut();
                    IterMut = iter_mut();
                }
            }

            /// `ops::ControlFlow`.
            ControlFlow(ControlFlowFn) {
                impl [[B, C] ControlFlow<B, C>] (self) mirror ControlFlowMirror<B, C> {
                    BreakValue = break_value();
                    ContinueValue = continue_value();
                    MapBreak = map_break[U, F: FnOnce(B) -> U](F);
                    MapContinue = map_continue[U, F: FnOnce(C) -> U](F);
                }
                impl [[B, C] ControlFlow<B, C>] (&self) mirror ControlFlowSharedMirror {
                    IsBreak = is_break();
                    IsContinue = is_continue();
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
                    Start = start() for [[T] RangeInclusive<T>];
                    End = end() for [[T] RangeInclusive<T>];
                }
                impl [[T] RangeInclusive<T>] (self) {
                    IntoInner = into_inner() for [[T] RangeInclusive<T>];
                }
            }

            /// Ranges, arrays, slices, `Option`, `Result` and iterators, as the sources of iterators.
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
                    Chain = chain(A);
                    Flatten = flatten();
                    Fuse = fuse();
                    Cycle = cycle();
                    Peekable = peekable();
                    #[holds_closure]
                    FilterMap = filter_map(A);
                    #[holds_closure]
                    FlatMap = flat_map(A);
                    #[holds_closure]
                    TakeWhile = take_while(A);
                    #[holds_closure]
                    SkipWhile = skip_while(A);
                    #[holds_closure]
                    MapWhile = map_while(A);
                    #[holds_closure]
                    Inspect = inspect(A);
                    #[holds_closure]
                    Scan = scan(A, B);
                    Sum = sum();
                    Product = product();
                    Collect = collect();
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
                    IsSorted = is_sorted();
                    IsSortedBy = is_sorted_by(A);
                    IsSortedByKey = is_sorted_by_key(A);
                    Eq = eq(A);
                    Ne = ne(A);
                    Lt = lt(A);
                    Le = le(A);
                    Gt = gt(A);
                    Ge = ge(A);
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
                    Rposition = rposition[F: FnMut(T) -> bool](F);
                    TryFold = try_fold[B, F: FnMut(B, T) -> R, R](B, F);
                    TryForEach = try_for_each[F: FnMut(T) -> R, R](F);
                }
                trait [DoubleEndedIterator] (self) {
                    Rfold = rfold(A, B);
                }
                trait [DoubleEndedIterator] (&mut self) mirror BackMirror<T> {
                    NextBack = next_back();
                    NthBack = nth_back(A);
                    Rfind = rfind[F: FnMut(&T) -> bool](F);
                    TryRfold = try_rfold[B, F: FnMut(B, T) -> R, R](B, F);
                }
                trait [ExactSizeIterator] (&self) {
                    Len = len();
                }
            }

            /// `Peekable`.
            Peekable(PeekableFn) {
                impl [[T, I: Iterator<Item = T>] Peekable<I>] (&mut self) mirror PeekableMirror<T> {
                    Peek = peek();
                    PeekMut = peek_mut();
                    NextIf = next_if[](impl FnOnce(&T) -> bool);
                    NextIfEq = next_if_eq(A);
                    NextIfMap = next_if_map[R](impl FnOnce(T) -> Result<R, T>);
                    NextIfMapMut = next_if_map_mut[R](impl FnOnce(&mut T) -> Option<R>);
                }
            }

            /// What the iterators of slices and arrays have left.
            Rest(RestFn) {
                impl [
                    [T] slice::Iter<'_, T>,
                    [T] slice::IterMut<'_, T>,
                    [T, const N: usize] array::IntoIter<T, N>,
                    [T] slice::ChunksExact<'_, T>,
                    [T] slice::RChunksExact<'_, T>
                ] (&self) mirror RestMirror {
                    AsSlice = as_slice() for [
                        [T] slice::Iter<'_, T>,
                        [T] slice::IterMut<'_, T>,
                        [T, const N: usize] array::IntoIter<T, N>
                    ];
                    Remainder = remainder() for [
                        [T] slice::ChunksExact<'_, T>,
                        [T] slice::RChunksExact<'_, T>
                    ];
                }
                impl [[T, const N: usize] array::IntoIter<T, N>] (&mut self)
                mirror RestUniqueMirror {
                    AsMutSlice = as_mut_slice();
                }
                // None of these is `Copy`, so no call reaches them through a reference.
                impl [] (self) {
                    IntoSlice = into_slice() for [[T] slice::IterMut<'_, T>];
                    IntoRemainder = into_remainder() for [
                        [T] slice::ChunksExactMut<'_, T>,
                        [T] slice::RChunksExactMut<'_, T>
                    ];
                }
            }

            /// Arrays and slices, where generic code asks for a slice.
            View(ViewFn) {
                trait [AsRef<Output>] (&self) {
                    AsRef = as_ref();
                }
                trait [AsMut<Output>] (&mut self) mirror ViewMirror<T> {
                    AsMut = as_mut();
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
                type ["`RangeInclusive`"] () {
                    New = new(A, B);
                }
                type ["Scalars, `NonZero`, tuples, arrays and `Option`"] () {
                    From = from(A);
                }
                type ["Integers, `NonZero`, `bool` and arrays"] () {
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
                type ["Integers and `Saturating`"] () {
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
                    Repeat = repeat(A);
                    FromRef = from_ref(A);
                    FromMut = from_mut(A);
                }
                mod [cmp] () {
                    Min = min(A, B);
                    Max = max(A, B);
                    MinBy = min_by(A, B, C);
                    MaxBy = max_by(A, B, C);
                    MinByKey = min_by_key(A, B, C);
                    MaxByKey = max_by_key(A, B, C);
                }
                mod [convert] () {
                    Identity = identity(A);
                }
                mod [hint] () {
                    BlackBox = black_box(A);
                    AssertUnchecked = assert_unchecked(A);
                    UnreachableUnchecked = unreachable_unchecked();
                    SelectUnpredictable = select_unpredictable(A, B, C);
                    ColdPath = cold_path();
                    SpinLoop = spin_loop();
                }
                mod [mem] () {
                    Swap = swap(A, B);
                    Replace = replace(A, B);
                    #[needs_default]
                    Take = take(A);
                    Drop = drop(A);
                    Forget = forget(A);
                    Zeroed = zeroed();
                    Transmute = transmute(A);
                    TransmuteCopy = transmute_copy(A);
                    Discriminant = discriminant(A);
                }
                mod [bytemuck] () {
                    Cast = cast(A);
                    PodReadUnaligned = pod_read_unaligned(A);
                }
            }

            /// Free functions that make a slice.
            SliceOf(SliceOfFn) {
                mod [slice] () {
                    FromRef = from_ref(A);
                    FromMut = from_mut(A);
                }
            }

            /// Free functions that make an iterator.
            Source(SourceFn) {
                mod [iter] () {
                    Empty = empty();
                    Once = once(A);
                    #[holds_closure]
                    OnceWith = once_with(A);
                    Repeat = repeat(A);
                    RepeatN = repeat_n(A, B);
                    #[holds_closure]
                    RepeatWith = repeat_with(A);
                    #[holds_closure]
                    FromFn = from_fn(A);
                    #[holds_closure]
                    Successors = successors(A, B);
                    Chain = chain(A, B);
                    Zip = zip(A, B);
                }
            }
        }
    };
}
