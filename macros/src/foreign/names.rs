//! The names of the functions that spirl's features bind.
//!
//! A macro sees no types, so it goes by a call's name to decide whether the call may need more than
//! the usual probe. `foreign!` checks that each of spirl's own bindings is listed here.

/// spirl's own crates call none of those functions, and so need not be slower to build for them.
const EXEMPT: &str = "\
    spirl spirl-bench spirl-fuzz spirl-intrinsics spirl-kernels spirl-num spirl-samples \
    spirl-shipped spirl-whisper";

const GLAM_METHODS: &str = "\
    abs abs_diff_eq add_mat2 add_mat3 add_mat4 all angle_between angle_to any \
    any_orthogonal_vector any_orthonormal_pair any_orthonormal_vector bitmask ceil clamp \
    clamp_length clamp_length_max clamp_length_min cmpeq cmpge cmpgt cmple cmplt cmpne col col_mut \
    conjugate copysign cos cross determinant diagonal distance distance_squared div_euclid \
    div_scalar dot dot_into_vec element_product element_sum exp exp2 extend floor fract fract_gl \
    inverse inverse_or_zero is_finite is_finite_mask is_nan is_nan_mask is_near_identity \
    is_negative_bitmask is_negative_mask is_normalized length length_recip length_squared lerp \
    lerp_monotonic ln log2 max max_element max_position midpoint min min_element min_position \
    move_towards mul_add mul_diagonal_scale mul_mat2 mul_mat3 mul_mat4 mul_quat mul_scalar \
    mul_vec2 mul_vec3 mul_vec3a mul_vec4 normalize normalize_and_length normalize_or \
    normalize_or_zero perp perp_dot powf project project_onto project_onto_normalized \
    project_point3 project_point3a recip reflect refract reject_from reject_from_normalized \
    rem_euclid remap rotate rotate_angle rotate_axis rotate_towards rotate_x rotate_y rotate_z \
    round row saturate set set_row signum sin sin_cos slerp slerp_long smoothstep sqrt step \
    sub_mat2 sub_mat3 sub_mat4 test to_angle to_array to_axis_angle to_cols_array to_cols_array_2d \
    to_euler to_homogeneous to_rows_array to_scale_rotation_translation to_scaled_axis to_vec3 \
    to_vec3a transform_point2 transform_point3 transform_point3a transform_vector2 \
    transform_vector3 transform_vector3a transpose transpose_mul_vec2 transpose_mul_vec3 \
    transpose_mul_vec3a transpose_mul_vec4 trunc truncate try_inverse try_normalize with_w with_x \
    with_y with_z write_cols_to_slice write_to_slice";

const GLAM_FUNCTIONS: &str = "\
    bvec2 bvec3 bvec3a bvec4 bvec4a mat2 mat3 mat3a mat4 quat vec2 vec3 vec3a vec4";

const COMPLEX_METHODS: &str = "\
    acos acosh arg asin asinh atan atanh cbrt conj cos cosh exp exp2 expf fdiv finv inv is_finite \
    is_infinite is_nan is_normal l1_norm ln log log10 log2 norm norm_sqr powc powf powi powu scale \
    sin sinh sqrt tan tanh to_polar unscale";

const COMPLEX_FUNCTIONS: &str = "c32 c64";

const TRAITS_METHODS: &str = "\
    abs abs_sub acos acosh asin asinh atan atan2 atanh cbrt ceil clamp classify copysign cos cosh \
    exp exp2 exp_m1 floor fract hypot integer_decode is_finite is_infinite is_nan is_normal is_one \
    is_sign_negative is_sign_positive is_subnormal is_zero ln ln_1p log log10 log2 max min mul_add \
    powf powi recip round signum sin sin_cos sinh sqrt tan tanh to_degrees to_f32 to_f64 to_i16 \
    to_i32 to_i64 to_i8 to_isize to_radians to_u16 to_u32 to_u64 to_u8 to_usize trunc";

const TRAITS_FUNCTIONS: &str = "cast";

/// The functions of `FloatConst`, which are spelt as constructors are.
const TRAITS_CONSTANTS: &str = "\
    E FRAC_1_PI FRAC_1_SQRT_2 FRAC_2_PI FRAC_2_SQRT_PI FRAC_PI_2 FRAC_PI_3 FRAC_PI_4 FRAC_PI_6 \
    FRAC_PI_8 LN_10 LN_2 LOG10_2 LOG10_E LOG2_10 LOG2_E PI SQRT_2 TAU";

/// Each is also bound with an `f` after it.
const LIBM_FUNCTIONS: &str = "\
    acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp exp10 exp2 \
    expm1 fabs fdim floor fma fmax fmaximum fmaximum_num fmin fminimum fminimum_num fmod frexp \
    hypot ilogb j0 j1 jn ldexp lgamma lgamma_r lgammaf_r log log10 log1p log2 modf nextafter pow \
    remainder remquo rint round roundeven scalbn sin sincos sinh sqrt tan tanh tgamma trunc y0 y1 \
    yn";

fn lists(names: &str, name: &str) -> bool {
    names.split(' ').any(|listed| listed == name)
}

/// Whether the crate that is being compiled gets the features' bindings.
pub fn has_features() -> bool {
    let is_any_on = cfg!(any(
        feature = "glam",
        feature = "libm",
        feature = "num-traits"
    ));
    is_any_on && !std::env::var("CARGO_PKG_NAME").is_ok_and(|name| lists(EXEMPT, &name))
}

/// Whether a feature that is on binds a method of this name.
pub fn is_method(name: &str) -> bool {
    let letters = name.strip_prefix("with_").unwrap_or(name);
    let is_swizzle = letters.len() > 1 && letters.chars().all(|letter| "xyzw".contains(letter));
    (cfg!(feature = "glam") && (is_swizzle || lists(GLAM_METHODS, name)))
        || (cfg!(feature = "num-complex") && lists(COMPLEX_METHODS, name))
        || (cfg!(feature = "num-traits") && lists(TRAITS_METHODS, name))
}

/// Whether a feature that is on binds a free function of this name.
pub fn is_free_function(name: &str) -> bool {
    let is_in_libm = |name| lists(LIBM_FUNCTIONS, name);
    let is_libm = is_in_libm(name) || name.strip_suffix('f').is_some_and(is_in_libm);
    (cfg!(feature = "libm") && is_libm)
        || (cfg!(feature = "glam") && lists(GLAM_FUNCTIONS, name))
        || (cfg!(feature = "num-complex") && lists(COMPLEX_FUNCTIONS, name))
        || (cfg!(feature = "num-traits") && lists(TRAITS_FUNCTIONS, name))
}

/// Whether a feature that is on binds a function of this name, though it is in capitals.
pub fn is_constant(name: &str) -> bool {
    cfg!(feature = "num-traits") && lists(TRAITS_CONSTANTS, name)
}
