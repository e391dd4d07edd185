//! Writes a failing program as files that a driver's makers can use without spirl.

use std::path::Path;
use std::{fs, io};

use spirl_codegen::ModuleInternals;
use spirl_runtime::DeviceInfo;
use spirl_targets::Target;

use crate::abilities::Abilities;
use crate::data::{Data, GROUPS, INVOCATIONS, part};
use crate::emit::{Reader, emit};
use crate::{Finding, oracle, subject};

pub(crate) fn write(
    folder: &Path,
    finding: &Finding,
    device: &DeviceInfo,
    target: &Target,
) -> io::Result<()> {
    let Finding {
        seed,
        failure,
        program,
        ..
    } = finding;
    fs::create_dir_all(folder)?;
    fs::write(
        folder.join("program.txt"),
        format!("# {}, {failure}\n{program}", device.name),
    )?;

    // Where the compiler itself is at fault there is no module, and the program is the report.
    let abilities = Abilities(target);
    let data = Data::new(program.data_seed);
    let Ok(kernel) = emit(program, abilities, Reader::Compiler) else {
        return Ok(());
    };
    let Ok(module) = subject::compile(kernel, target, &data) else {
        return Ok(());
    };
    let Ok(expected) = oracle::run(program, abilities, &data) else {
        return Ok(());
    };

    module.save(folder, "kernel")?;
    fs::write(folder.join("kernel.ir"), module.ir().to_string())?;
    fs::write(folder.join("kernel.spvasm"), module.disassemble())?;
    fs::write(folder.join("input.bin"), bytemuck::cast_slice(&data.input))?;
    fs::write(
        folder.join("output.bin"),
        bytemuck::cast_slice(&data.output),
    )?;
    fs::write(
        folder.join("expected.bin"),
        bytemuck::cast_slice(&expected.output),
    )?;
    let instructions = format!(
        "Device:  {name}, {driver}\n\
         Seed:    {seed}\n\
         Problem: {failure}\n\
         \n\
         kernel.spv is the module, and kernel.spvasm its text. kernel.json gives the place of\n\
         each argument, and the features that the module needs. To see the problem:\n\
         \n\
         1. Fill the buffer `input` from input.bin, and the buffer `output` from output.bin.\n\
         2. Pass their lengths in words of 8 bytes, {word:#x} as `word`, and {long:#x} as `long`.\n\
         3. If kernel.json lists `faults`, give the module a zeroed record of that size.\n\
         4. Dispatch {GROUPS:?} workgroups.\n\
         5. Compare `output` with expected.bin.\n\
         \n\
         Each of the {INVOCATIONS} invocations has {bytes} bytes of the output. The f32s at\n\
         bytes {quotient} and {root} of those need only be close.\n",
        name = device.name,
        driver = device.driver,
        word = data.word,
        long = data.long,
        bytes = part::BYTES,
        quotient = part::QUOTIENT,
        root = part::ROOT,
    );
    fs::write(folder.join("README.txt"), instructions)
}
