//! Programs that could lead the front end to the wrong callee or value. Each gives the host's
//! result, or an error.
//!
//! Those that rustc refuses are in `ui/`. No back end has a part in this, so they run on the
//! simulator alone. `tests/shipped` runs them again, optimised.

use spirl::{Error, prelude::*};

const INPUT: [f32; 4] = [4.0, 9.0, -2.5, 0.5];

/// Compares a launch with the host, or expects a refusal that holds `refusal`.
fn check(
    host: fn(&[f32]) -> f32,
    launch: fn(&Device, &Buffer<f32>, &mut Buffer<f32>) -> spirl::Result<()>,
    refusal: &[&str],
) {
    let device = Device::simulator(Target::simulator());
    let input = device.upload(&INPUT).unwrap();
    let mut output = device.zeros(1).unwrap();
    match (
        launch(&device, &input, &mut output).and_then(|()| output.read()),
        refusal,
    ) {
        (Ok(output), []) => assert_eq!(output, [host(&INPUT)]),
        (Err(Error::Compile(error)), [text]) => {
            assert!(error.to_string().contains(text), "{error}")
        }
        (Ok(output), _) => panic!(
            "it was not refused, and gave {output:?} where the host gives {}",
            host(&INPUT)
        ),
        (Err(error), _) => panic!("{error}"),
    }
}

/// `name: |input| value;` agrees with the host. `name: |input| value => "text";` is refused.
macro_rules! cases {
    ($($name:ident: |$x:ident| $value:expr $(=> $refusal:literal)?;)*) => {$(
        #[cfg(not(test))]
        inventory::submit!(crate::Case {
            name: concat!(module_path!(), "::", stringify!($name)),
            run: $name,
        });

        #[cfg_attr(test, test)]
        fn $name() {
            #[spirl::device]
            fn case($x: &[f32]) -> f32 {
                $value
            }

            #[spirl::kernel(workgroup = 1)]
            fn run(input: &[f32], output: &mut [f32]) {
                output[0] = case(input);
            }

            crate::holes::check(
                case,
                |device, input, output| run::launch(device, spirl::Grid::threads(1), input, output),
                &[$($refusal)?],
            );
        }
    )*};
}

mod callees;
mod closures;
mod derives;
mod implicit;
mod inherent;
mod names;
mod namesakes;
mod orders;
mod spelling;
mod std_methods;
mod stops;
mod takeovers;
mod targets;
mod traits;
mod wrappers;
