//! Broken kernels, each with a twin that its parameter `mended` turns it into.
//!
//! The report must point at just those lines of the kernel that end in `// !`, and the twin must be
//! clean.

mod collectives;
mod memory;
mod ordering;
mod races;

use std::collections::BTreeSet;

use spirl::{
    prelude::*,
    simulator::{Options, ReportKind},
};

/// Takes `mended`, the numbers from 0, and two buffers of zeros.
type Launch =
    fn(&Device, bool, &Buffer<u32>, &mut Buffer<u32>, &mut Buffer<u32>) -> spirl::Result<()>;

/// What a broken kernel's report must say.
struct Expected {
    kind: ReportKind,
    variable: Option<&'static str>,
    lines: BTreeSet<u32>,
}

/// Makes a test of each kernel, given its number of workgroups, the kind of its report, and the
/// variable in that.
macro_rules! cases {
    (
        $file:literal, $target:expr;
        $($kernel:ident: $groups:literal, $kind:ident $(, $variable:literal)?;)*
    ) => {
        mod reported {$(
            #[test]
            fn $kernel() {
                use super::*;
                let launch: super::super::Launch = |device, mended, x, flags, out| {
                    super::$kernel::launch(device, Grid::groups($groups), mended, x, flags, out)
                };
                let expected = super::super::Expected {
                    kind: spirl::simulator::ReportKind::$kind,
                    variable: None$(.or(Some($variable)))?,
                    lines: super::super::marked_lines(include_str!($file), stringify!($kernel)),
                };
                super::super::check(stringify!($kernel), $target, launch, expected);
            }
        )*}
    };
}

use cases;

/// The numbers of a kernel's lines that end in `// !`.
fn marked_lines(source: &str, kernel: &str) -> BTreeSet<u32> {
    let from_start = source
        .lines()
        .zip(1..)
        .skip_while(|(line, _)| !line.starts_with(&format!("fn {kernel}(")));
    from_start
        .take_while(|&(line, _)| line != "}")
        .filter(|(line, _)| line.ends_with("// !"))
        .map(|(_, n)| n)
        .collect()
}

fn check(kernel: &str, target: Target, launch: Launch, expected: Expected) {
    for (lanes, seed) in [(32, 0), (8, 1), (128, 2)] {
        let device = Device::simulator(
            Options::new(target.clone())
                .subgroup_size(lanes)
                .seed(seed)
                .budget(20_000),
        );
        let x = device.upload(&(0..4096).collect::<Vec<u32>>()).unwrap();
        let run = |mended| {
            let mut flags = device.zeros(64).unwrap();
            let mut out = device.zeros(4096).unwrap();
            launch(&device, mended, &x, &mut flags, &mut out).unwrap();
        };
        run(false);
        let report = super::report(&device);
        println!("{report}");
        let lines: BTreeSet<_> = report.labels().iter().map(|label| label.line()).collect();
        assert_eq!(report.kind(), expected.kind);
        assert_eq!(report.variable(), expected.variable);
        assert_eq!(lines, expected.lines);
        for label in report.labels() {
            assert!(label.file().contains("simulator/broken"));
        }
        if seed == 0 && super::MANUAL.contains(&format!("in kernel `{kernel}`")) {
            super::assert_in_manual(&report.to_string().replace(" // !", ""));
        }
        run(true);
        device.sync().unwrap();
    }
}
