//! What a program should give: the simulator's result on IR that no pass has touched.

use spirl_simulator::{Argument, Launch, Settings};

use crate::abilities::Abilities;
use crate::data::{Data, GROUPS, INVOCATIONS, part, word_in_part};
use crate::emit::{Reader, emit};
use crate::program::Program;

pub(crate) struct Expected {
    pub output: Vec<u64>,
    /// The number of a check that fails, for each invocation in which one does.
    pub failed_checks: Vec<u32>,
}

/// The simulator looks for races and undefined behaviour too, so an error is the fuzzer's own bug.
pub(crate) fn run(
    program: &Program,
    abilities: Abilities<'_>,
    data: &Data,
) -> Result<Expected, String> {
    let kernel = emit(program, abilities, Reader::Oracle).map_err(|error| error.to_string())?;
    let mut input = data.input.clone();
    let mut output = data.output.clone();
    let whole = |memory, words: &[u64]| Argument::Slice {
        memory,
        start: 0,
        bytes: size_of_val(words),
    };
    let mut arguments = data.words().map(Argument::Scalar);
    arguments[crate::data::param::INPUT as usize] = whole(0, &input);
    arguments[crate::data::param::OUTPUT as usize] = whole(1, &output);
    let launch = Launch {
        groups: GROUPS,
        arguments: &arguments,
        memory: &mut [
            bytemuck::cast_slice_mut(&mut input),
            bytemuck::cast_slice_mut(&mut output),
        ],
    };
    let settings = Settings {
        subgroup_size: abilities.lanes(),
        threads: 1,
        ..Settings::default()
    };
    spirl_simulator::run(&kernel, launch, &settings).map_err(|error| error.to_string())?;

    let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut output);
    let mut failed_checks = Vec::new();
    for invocation in 0..INVOCATIONS {
        let word = &mut bytes[word_in_part(invocation, part::FAILED_CHECK)];
        let code: u32 = bytemuck::pod_read_unaligned(word);
        failed_checks.extend(code.checked_sub(1));
        word.fill(0);
    }
    Ok(Expected {
        output,
        failed_checks,
    })
}
