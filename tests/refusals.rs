//! What is refused at `compile`: the message, the source line, and the calls that lead there.

use std::{
    ops::Add,
    process::Command,
    time::{Duration, Instant},
};

use spirl::{CompileErrorKind, Error, Module, prelude::*};

#[device]
fn factorial(n: u32) -> u32 {
    if n == 0 { 1 } else { n * factorial(n - 1) }
}

#[device]
fn is_even(n: u32) -> bool {
    n == 0 || is_odd(n - 1)
}

#[device]
fn is_odd(n: u32) -> bool {
    n != 0 && is_even(n - 1)
}

#[derive(DeviceType, Clone, Copy)]
struct Count(u32);

impl Count {
    fn new(n: u32) -> Self {
        Self(n)
    }

    fn inverse(self) -> u32 {
        1000 / self.0
    }
}

impl Add for Count {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

#[device]
trait Weigh {
    fn weight(&self) -> u32;
}

impl Weigh for Count {
    fn weight(&self) -> u32 {
        self.0
    }
}

#[device]
fn weigh(item: impl Weigh) -> u32 {
    item.weight()
}

#[device]
fn scratch() -> &'static mut [u32; 4] {
    shared()
}

#[derive(DeviceType, Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Giant([u32; 1 << 28]);

#[device]
trait Level {
    fn apply(x: u32) -> u32;
}

#[device]
impl Level for () {
    fn apply(x: u32) -> u32 {
        x * x + 1
    }
}

#[derive(DeviceType)]
struct Twice<T>(std::marker::PhantomData<T>);

#[device]
impl<T: Level> Level for Twice<T> {
    fn apply(x: u32) -> u32 {
        T::apply(T::apply(x))
    }
}

type Twice8<T> = Twice<Twice<Twice<Twice<Twice<Twice<Twice<Twice<T>>>>>>>>;

/// Defines functions that each call the next. The last calls into the module `inner`.
macro_rules! chain {
    ($last:ident) => {
        #[device]
        pub fn $last(x: u32) -> u32 {
            inner::a(x)
        }
    };
    ($first:ident $next:ident $($rest:ident)*) => {
        #[device]
        pub fn $first(x: u32) -> u32 {
            $next(x)
        }

        chain!($next $($rest)*);
    };
}

/// Nests a module of twenty calls for each token.
macro_rules! nest {
    () => {
        #[spirl::device]
        pub fn a(x: u32) -> u32 {
            x
        }
    };
    ($level:tt $($rest:tt)*) => {
        use spirl::device;

        chain!(a b c d e f g h i j k l m n o p q r s t);

        mod inner {
            nest!($($rest)*);
        }
    };
}

mod deep {
    nest!(1 2 3 4 5 6 7 8 9 10 11 12 13);
}

/// Positions in this file would change with each edit, so they give way to `LL`.
fn without_positions(message: &str) -> String {
    let line = |line: &str| match (line.split_once("refusals.rs:"), line.split_once('|')) {
        (Some((head, tail)), _) => {
            format!(
                "{head}refusals.rs:LL{}",
                tail.trim_start_matches(|c: char| c == ':' || c.is_ascii_digit())
            )
        }
        (_, Some((gutter, text))) => format!(
            "{}|{text}",
            if gutter.trim().is_empty() {
                "    "
            } else {
                " LL "
            }
        ),
        _ => line.into(),
    };
    message.lines().map(line).collect::<Vec<_>>().join("\n")
}

/// Compiles for a typical target, changed by `change`, and returns the refusal.
#[track_caller]
fn refusal(
    kind: CompileErrorKind,
    compile: fn(&Target) -> spirl::Result<Module>,
    change: fn(&mut Target),
) -> String {
    let mut target = Target::vulkan();
    let start = Instant::now();
    change(&mut target);
    let Err(Error::Compile(error)) = compile(&target) else {
        panic!("it was not refused")
    };
    assert_eq!(error.kind(), kind, "{error}");
    // Ample for an unoptimised compiler on a busy machine; without the limits, these would take
    // hours.
    assert!(
        start.elapsed() < Duration::from_secs(30),
        "the refusal took {:?}",
        start.elapsed()
    );
    without_positions(&error.to_string())
}

/// Each case is a kernel, its kind of refusal, any change to the target, and the message.
macro_rules! refusals {
    ($(
        #[$options:meta] fn $name:ident $params:tt $body:block
        $kind:ident $(if $change:expr)?, $message:literal;
    )*) => {$(
        #[test]
        fn $name() {
            #[$options]
            fn run $params $body

            let changes: &[fn(&mut Target)] = &[$($change,)? |_| ()];
            let message = refusal(CompileErrorKind::$kind, run::compile, changes[0]);
            assert!(message == $message.trim_start(), "the message is now:\n{message}\n");
        }
    )*};
}

refusals! {
    #[kernel(workgroup = 1)]
    fn direct_recursion(out: &mut [u32]) {
        out[0] = factorial(out[0]);
    }
    Unsupported, "
`factorial` calls itself, and a device has no stack: write the recursion as a loop
  --> tests/refusals.rs:LL, in `factorial`
 LL |     if n == 0 { 1 } else { n * factorial(n - 1) }
    |                                ^
  called from `run` at tests/refusals.rs:LL";

    #[kernel(workgroup = 1)]
    fn mutual_recursion(out: &mut [u32]) {
        out[0] = is_even(out[0]) as u32;
    }
    Unsupported, "
`is_even` calls itself, and a device has no stack: write the recursion as a loop
  --> tests/refusals.rs:LL, in `is_odd`
 LL |     n != 0 && is_even(n - 1)
    |               ^
  called from `is_even` at tests/refusals.rs:LL
  called from `run` at tests/refusals.rs:LL";

    #[kernel(workgroup = 1)]
    fn host_method(out: &mut [u32]) {
        out[0] = Count(out[0]).inverse();
    }
    Unsupported, "
the method `inverse` of `suite::refusals::Count` is not device code: add `#[device]` to its `impl`
  --> tests/refusals.rs:LL, in `run`
 LL |         out[0] = Count(out[0]).inverse();
    |                                ^";

    #[kernel(workgroup = 1)]
    fn host_operator(out: &mut [u32]) {
        out[0] = (Count(out[0]) + Count(1)).0;
    }
    Unsupported, "
`add` on `suite::refusals::Count` is not device code: add `#[device]` to its `impl`
  --> tests/refusals.rs:LL, in `run`
 LL |         out[0] = (Count(out[0]) + Count(1)).0;
    |                   ^";

    #[kernel(workgroup = 1)]
    fn host_associated_function(out: &mut [u32]) {
        out[0] = Count::new(out[0]).0;
    }
    Unsupported, "
`suite::refusals::Count::new` is not device code: add `#[device]` to it, or to its `impl`, if it is your own
  --> tests/refusals.rs:LL, in `run`
 LL |         out[0] = Count::new(out[0]).0;
    |                  ^";

    #[kernel(workgroup = 1)]
    fn host_impl_of_a_device_trait(out: &mut [u32]) {
        out[0] = weigh(Count(out[0]));
    }
    Unsupported, "
the method `weight` of `suite::refusals::Count` is not device code: add `#[device]` to its `impl`
  --> tests/refusals.rs:LL, in `weigh`
 LL |     item.weight()
    |          ^
  called from `run` at tests/refusals.rs:LL";

    #[kernel(workgroup = 1)]
    fn unsupported_method_of_std(out: &mut [u32]) {
        out[0] = out.iter().filter(|x| **x > 1).size_hint().0 as u32;
    }
    Unsupported, "
device code cannot call std's `size_hint`: spirl keeps no bounds on an iterator's length; use `len` or `count`
  --> tests/refusals.rs:LL, in `run`
 LL |         out[0] = out.iter().filter(|x| **x > 1).size_hint().0 as u32;
    |                                                 ^";

    #[kernel(workgroup = 1)]
    fn unsupported_method_of_a_slice(out: &mut [u32]) {
        out.sort_by_cached_key(|x| x % 7);
    }
    Unsupported, "
device code cannot call std's `sort_by_cached_key`: a device has no heap; work in place, or copy into an array
  --> tests/refusals.rs:LL, in `run`
 LL |         out.sort_by_cached_key(|x| x % 7);
    |             ^";

    #[kernel(workgroup = 1)]
    fn unsupported_function_of_std(out: &mut [u32]) {
        out[0] = <[u32]>::element_offset(out, &0).unwrap_or(0) as u32;
    }
    Unsupported, "
device code cannot call std's `element_offset`: a device has no raw pointers; keep an index, or use `cast_slice` to view memory as another type
  --> tests/refusals.rs:LL, in `run`
 LL |         out[0] = <[u32]>::element_offset(out, &0).unwrap_or(0) as u32;
    |                  ^";

    #[kernel(workgroup = 1)]
    fn unroll_with_run_time_bounds(out: &mut [u32]) {
        #[unroll]
        for i in 0..out[0] {
            out[1] += i;
        }
    }
    Unsupported, "
`#[unroll]` needs bounds that are known at compile time: constants, const generics or `#[comptime]` values
  --> tests/refusals.rs:LL, in `run`
 LL |         for i in 0..out[0] {
    |         ^";

    #[kernel(workgroup = 1)]
    fn shared_kept_across_trips(out: &mut [u32]) {
        let mut kept = scratch();
        for i in 0..out[0] {
            let fresh = scratch();
            fresh[0] = kept[0] + i;
            kept = fresh;
        }
    }
    Unsupported, "
this keeps a reference to memory that `shared` gave inside a run-time loop, and the next trip uses that memory again: call `shared` before the loop
  --> tests/refusals.rs:LL, in `run`
 LL |             kept = fresh;
    |             ^";

    #[kernel(workgroup = 64)]
    fn missing_feature_in_a_variable(out: &mut [f64]) {
        let i = global_id().x;
        out[i] = workgroup::sum(out[i..].iter().sum::<f64>());
    }
    Unsupported if |target| *target = Target::dg2(), "
this needs `f64`, but target `dg2` lacks the feature `float64`: use `f32`, and note that a literal such as `0.5` is an `f64` unless something makes it an `f32`
  --> tests/refusals.rs:LL, in `run`
 LL |         out[i] = workgroup::sum(out[i..].iter().sum::<f64>());
    |                                                 ^";

    #[kernel(workgroup = 1)]
    fn missing_feature(out: &mut [u32]) {
        out[0] = (out[0] as f64 * 0.1) as u32;
    }
    Unsupported if |target| target.features.float64 = false, "
this needs `f64`, but target `vulkan` lacks the feature `float64`: use `f32`, and note that a literal such as `0.5` is an `f64` unless something makes it an `f32`
  --> tests/refusals.rs:LL, in `run`
 LL |         out[0] = (out[0] as f64 * 0.1) as u32;
    |                   ^";

    #[kernel(subgroups = 1, subgroup_size = 64)]
    fn subgroup_size(out: &mut [u32]) {
        out[0] = 1;
    }
    Unsupported, "
`run` demands subgroups of 64 lanes, and vulkan offers [32]
  --> tests/refusals.rs:LL, in `run`";

    #[kernel(workgroup = [64, 32])]
    fn workgroup_size(out: &mut [u32]) {
        out[0] = 1;
    }
    Limit, "
`run` has workgroups of [64, 32, 1], and vulkan allows from 1 to 1024 invocations
  --> tests/refusals.rs:LL, in `run`";

    #[kernel(workgroup = 1)]
    fn shared_bytes(out: &mut [u32]) {
        out[0] = shared::<[u32; 10_000]>()[out[0] as usize];
    }
    Limit, "
`run` needs 40000 bytes of workgroup memory, and vulkan has 32768
  --> tests/refusals.rs:LL, in `run`
 LL |         out[0] = shared::<[u32; 10_000]>()[out[0] as usize];
    |                  ^";

    #[kernel(workgroup = 1)]
    fn unroll_trips(out: &mut [u32]) {
        #[unroll]
        for i in 0..u32::MAX {
            out[0] = i;
        }
    }
    Limit, "
`#[unroll]` allows at most 4096 trips: unroll an inner loop of fewer
  --> tests/refusals.rs:LL, in `run`
 LL |         for i in 0..u32::MAX {
    |         ^";

    #[kernel(workgroup = 1)]
    fn operations_by_unrolling(out: &mut [u32]) {
        #[unroll]
        for _ in 0..4000 {
            out[0] = [out[0]; 4000][1];
        }
    }
    Limit, "
the kernel has more than 1000000 operations once calls are inlined and loops unrolled: unroll fewer loops, or keep large arrays in a buffer
  --> tests/refusals.rs:LL, in `run`
 LL |             out[0] = [out[0]; 4000][1];
    |                      ^";

    #[kernel(workgroup = 1)]
    fn operations_by_doubling(out: &mut [u32]) {
        out[0] = Twice8::<Twice8<Twice8<Twice8<Twice8<()>>>>>::apply(out[0]);
    }
    Limit, "
the kernel has more than 1000000 operations once calls are inlined and loops unrolled: unroll fewer loops, or keep large arrays in a buffer
  --> tests/refusals.rs:LL, in `apply`
 LL |         x * x + 1
    |                 ^
  called from `apply` at tests/refusals.rs:LL
  called from `apply` at tests/refusals.rs:LL
  called from `apply` at tests/refusals.rs:LL
  called from `apply` at tests/refusals.rs:LL
  called from `apply` at tests/refusals.rs:LL
  called from `apply` at tests/refusals.rs:LL
  called from `apply` at tests/refusals.rs:LL
  called from `apply` at tests/refusals.rs:LL
  ... 32 more
  called from `run` at tests/refusals.rs:LL";

    #[kernel(workgroup = 1)]
    fn call_depth(out: &mut [u32]) {
        out[0] = deep::a(out[0]);
    }
    Limit, "
device calls nest more than 256 deep
  --> tests/refusals.rs:LL, in `o`
  called from `n` at tests/refusals.rs:LL
  called from `m` at tests/refusals.rs:LL
  called from `l` at tests/refusals.rs:LL
  called from `k` at tests/refusals.rs:LL
  called from `j` at tests/refusals.rs:LL
  called from `i` at tests/refusals.rs:LL
  called from `h` at tests/refusals.rs:LL
  called from `g` at tests/refusals.rs:LL
  ... 246 more
  called from `run` at tests/refusals.rs:LL";

    #[kernel(workgroup = 1)]
    fn local_array(out: &mut [u32]) {
        out[0] = [out[0]; 100_000][out[1] as usize];
    }
    Limit, "
a local array has 100000 elements, and the limit is 65536; use a buffer
  --> tests/refusals.rs:LL, in `run`
 LL |         out[0] = [out[0]; 100_000][out[1] as usize];
    |                  ^";

    #[kernel(workgroup = 1)]
    fn giant_shared_array(out: &mut [u32]) {
        out[0] = shared::<[u32; 1 << 28]>()[0];
    }
    Limit, "
a value of 1073741824 bytes fits no device; use a buffer
  --> tests/refusals.rs:LL, in `run`
 LL |         out[0] = shared::<[u32; 1 << 28]>()[0];
    |                  ^";

    #[kernel(workgroup = 1)]
    fn giant_shared_struct(out: &mut [u32]) {
        out[0] = shared::<Giant>().0[0];
    }
    Limit, "
a value of 1073741824 bytes fits no device; use a buffer
  --> tests/refusals.rs:LL, in `run`
 LL |         out[0] = shared::<Giant>().0[0];
    |                  ^";
}

/// The harness captures only what its own threads print, so this runs the quick tests in a process
/// of their own.
#[test]
fn nothing_reaches_stderr() {
    let arguments = [
        "refusals::",
        "--nocapture",
        "--skip",
        "nothing_reaches_stderr",
        "--skip",
        "operations_by",
    ];
    let output = Command::new(std::env::current_exe().unwrap())
        .args(arguments)
        .output()
        .unwrap();
    let stdout = String::from_utf8_lossy(&output.stdout);
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.success() && stdout.contains("giant_shared_struct ... ok"),
        "{stdout}{stderr}"
    );
    assert_eq!(stderr, "");
}
