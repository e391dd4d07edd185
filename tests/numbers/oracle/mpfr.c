// MPFR on arrays of codes. `mpfr.py` compiles and calls it.

#include <stdint.h>
#include <time.h>

#include <mpfr.h>

typedef struct {
    int width, fraction, is_signed, is_float;
} Format;

typedef int Unary(mpfr_ptr, mpfr_srcptr, mpfr_rnd_t);
typedef int Binary(mpfr_ptr, mpfr_srcptr, mpfr_srcptr, mpfr_rnd_t);
typedef int Predicate(mpfr_srcptr, mpfr_srcptr);

enum Kind { UNARY, BINARY, PREDICATE };

static uint64_t mask(int bits) { return bits == 64 ? UINT64_MAX : (UINT64_C(1) << bits) - 1; }
static uint64_t top_field(Format format) { return mask(format.width - 1 - format.fraction); }
static int64_t bias(Format format) { return top_field(format) / 2; }

// The exponent of the least subnormal number.
static int64_t least(Format format) { return 1 - bias(format) - format.fraction; }

static void widest_range(void) {
    mpfr_set_emin(mpfr_get_emin_min());
    mpfr_set_emax(mpfr_get_emax_max());
}

static void range_of(Format format) {
    mpfr_set_emin(least(format) + 1);
    mpfr_set_emax(bias(format) + 1);
}

static void decode(mpfr_ptr x, Format format, uint64_t code, int flushes) {
    int is_negative = format.is_signed && code >> (format.width - 1);
    uint64_t field = format.is_float ? code >> format.fraction & top_field(format) : 0;
    uint64_t digits = format.is_float ? code & mask(format.fraction) : (is_negative ? -code : code) & mask(format.width);
    if (!format.is_float) mpfr_set_uj_2exp(x, digits, -format.fraction, MPFR_RNDN);
    else if (field == top_field(format) && digits) mpfr_set_nan(x);
    else if (field == top_field(format)) mpfr_set_inf(x, 1);
    else if (field == 0) mpfr_set_uj_2exp(x, flushes ? 0 : digits, least(format), MPFR_RNDN);
    else mpfr_set_uj_2exp(x, digits | UINT64_C(1) << format.fraction, least(format) + field - 1, MPFR_RNDN);
    mpfr_setsign(x, x, is_negative, MPFR_RNDN);
}

// The code of a float that the format holds exactly. It changes `x`.
static uint64_t encode(mpfr_ptr x, Format format, int flushes) {
    uint64_t sign = (uint64_t)!!mpfr_signbit(x) << (format.width - 1), infinity = top_field(format) << format.fraction;
    if (mpfr_nan_p(x)) return infinity | UINT64_C(1) << (format.fraction - 1);
    if (mpfr_inf_p(x)) return sign | infinity;
    if (mpfr_zero_p(x)) return sign;
    int64_t field = mpfr_get_exp(x) - 1 + bias(format);
    if (field < 1 && flushes) return sign;
    mpfr_abs(x, x, MPFR_RNDN);
    mpfr_mul_2si(x, x, -least(format) - (field < 1 ? 0 : field - 1), MPFR_RNDN);
    return sign | (field < 1 ? 0 : (uint64_t)field << format.fraction) | (mpfr_get_uj(x, MPFR_RNDN) & mask(format.fraction));
}

static uint64_t saturate(mpfr_srcptr x, Format format, mpfr_rnd_t rounding) {
    uint64_t greatest = mask(format.width - format.is_signed);
    if (mpfr_nan_p(x)) return 0;
    if (mpfr_cmp_ui(x, greatest) >= 0) return greatest;
    if (mpfr_cmp_si(x, format.is_signed ? ~greatest : 0) <= 0) return format.is_signed ? greatest + 1 : 0;
    return (format.is_signed ? (uint64_t)mpfr_get_sj(x, rounding) : mpfr_get_uj(x, rounding)) & mask(format.width);
}

// IEEE 754 gives -infinity for -0, and `mpfr_rec_sqrt` gives +infinity.
int rsqrt(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t rounding) {
    return mpfr_zero_p(x) ? mpfr_ui_div(result, 1, x, rounding) : mpfr_rec_sqrt(result, x, rounding);
}

// IEEE 754 gives a NaN for `powr(1, NaN)`, and `mpfr_powr` gives 1.
int powr(mpfr_ptr result, mpfr_srcptr x, mpfr_srcptr y, mpfr_rnd_t rounding) {
    return mpfr_nan_p(y) ? mpfr_set(result, y, rounding) : mpfr_powr(result, x, y, rounding);
}

int recip(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t rounding) { return mpfr_ui_div(result, 1, x, rounding); }

// `formats` are those of `a`, `b` and `out`. If the last is an integer's, the operation is a cast.
void apply(void *function, enum Kind kind, const Format *formats, mpfr_rnd_t rounding, int flushes, size_t count,
           const uint64_t *a, const uint64_t *b, uint64_t *out) {
    Format to = formats[2];
    mpfr_t x, y, result;
    mpfr_inits2(64, x, y, NULL);
    mpfr_init2(result, to.fraction + 1);
    widest_range();
    for (size_t i = 0; i < count; i++) {
        decode(x, formats[0], a[i], flushes && kind != PREDICATE);
        decode(y, formats[1], b[i], flushes && kind != PREDICATE);
        if (kind == PREDICATE) {
            out[i] = !!((Predicate *)function)(x, y);
        } else if (!to.is_float) {
            out[i] = saturate(x, to, rounding);
        } else {
            int side = kind == UNARY ? ((Unary *)function)(result, x, rounding) : ((Binary *)function)(result, x, y, rounding);
            range_of(to);
            mpfr_subnormalize(result, mpfr_check_range(result, side, rounding), rounding);
            widest_range();
            out[i] = encode(result, to, flushes);
        }
    }
    mpfr_clears(x, y, result, NULL);
}

// Writes `floor(function(x) * 2^scale)` in decimal, or 2^300 if that is less. It returns whether it is exact.
int floor_scaled(Unary *function, const Format *format, uint64_t code, long scale, char text[static 100]) {
    mpfr_t x;
    mpfr_init2(x, 400);
    widest_range();
    decode(x, *format, code, 0);
    int is_exact = function(x, x, MPFR_RNDD) == 0;
    mpfr_mul_2si(x, x, scale, MPFR_RNDD);
    is_exact &= mpfr_floor(x, x) == 0;
    if (mpfr_cmp_si_2exp(x, 1, 300) > 0) mpfr_set_si_2exp(x, 1, 300, MPFR_RNDN);
    if (mpfr_cmp_si_2exp(x, -1, 300) < 0) mpfr_set_si_2exp(x, -1, 300, MPFR_RNDN);
    mpfr_snprintf(text, 100, "%.0Rf", x);
    mpfr_clear(x);
    return is_exact;
}

// Operations for each second of this thread's time, on operands that are already MPFR's numbers of that precision.
double rate(void *function, enum Kind kind, const Format *format, size_t count, const double *a, const double *b) {
    mpfr_t x[count], y[count], result;
    mpfr_init2(result, format->fraction + 1);
    range_of(*format);
    for (size_t i = 0; i < count; i++) {
        mpfr_inits2(format->fraction + 1, x[i], y[i], NULL);
        mpfr_set_d(x[i], a[i], MPFR_RNDN);
        mpfr_set_d(y[i], b[i], MPFR_RNDN);
    }
    size_t done = 0;
    clock_t start = clock();
    for (; clock() - start < CLOCKS_PER_SEC / 10; done += count) {
        for (size_t i = 0; i < count; i++) {
            if (kind == PREDICATE) ((Predicate *)function)(x[i], y[i]);
            else if (kind == UNARY) mpfr_subnormalize(result, ((Unary *)function)(result, x[i], MPFR_RNDN), MPFR_RNDN);
            else mpfr_subnormalize(result, ((Binary *)function)(result, x[i], y[i], MPFR_RNDN), MPFR_RNDN);
        }
    }
    double seconds = (double)(clock() - start) / CLOCKS_PER_SEC;
    for (size_t i = 0; i < count; i++) mpfr_clears(x[i], y[i], NULL);
    mpfr_clear(result);
    return done / seconds;
}
