//! Adds up the parts of a product's sums, and finishes them. The order is fixed, so the result is
//! the same on every run.

use spirl::prelude::*;

use super::{
    GemmOutput, RUN,
    epilogue::Ending,
    operand::{At, Finish, Form, Outlet, Strided},
    sealed::Sum,
};

const THREADS: usize = 128;

/// The neighbouring sums that an invocation takes, and those of a whole workgroup.
const EACH: usize = 4;
pub const SUMS: usize = THREADS * EACH;

/// The most parts that an invocation has in flight at once.
pub const MOST_LOADS: usize = 8;

/// `partials` has `parts` matrices for each of the batch, whose rows are padded to whole runs.
/// `loads` divides `parts`.
#[kernel(workgroup = THREADS)]
pub fn gemm_merge<S: Sum, O: GemmOutput<S>, X: Pod, E: Ending<S, X>>(
    #[comptime] loads: usize,
    #[comptime] form: Form,
    #[comptime] reads_c: bool,
    partials: &[S],
    c: &mut [O],
    list: &[[usize; 3]],
    extra: &[X],
    parts: u32,
    result: Strided,
    finish: Finish<S, E>,
) {
    let batch = workgroup_id().z;
    let view = result.view(form, list, batch);
    let across = view.len.div_ceil(RUN) * (RUN / EACH);
    let each = view.lines * across;
    let own = global_id().x;
    if own >= each {
        return;
    }
    let parts = parts as usize;
    let mut sums = [S::default(); EACH];
    for first in (batch * parts..(batch + 1) * parts).step_by(loads) {
        let mut runs = [[S::default(); EACH]; MOST_LOADS];
        #[unroll]
        for i in 0..loads {
            runs[i] = Vector::load(&partials[((first + i) * each + own) * EACH..]).to_array();
        }
        #[unroll]
        for i in 0..loads {
            sums = std::array::from_fn(|j| sums[j].plus(runs[i][j]));
        }
    }
    let at = At(own / across, own % across * EACH);
    let outlet = Outlet {
        view,
        reads_c,
        finish,
        extra,
    };
    outlet.write(c, at, sums);
}
