//! Outside judges of a module: SPIRV-Tools, Intel's GPU compiler, and Khronos's translator.

use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};

use spirl::{Dialect, Module, Target};
use tempfile::TempDir;

use crate::skipping::say_once;
use crate::{ModuleInternals, missing};

/// The extensions that `spirv-val` cannot read.
const UNKNOWN_EXTENSIONS: [&str; 2] = ["SPV_INTEL_joint_matrix", "SPV_INTEL_hw_thread_queries"];

fn bytes(module: &Module) -> &[u8] {
    bytemuck::cast_slice(module.words())
}

fn holds_text(module: &Module, text: &str) -> bool {
    bytes(module)
        .windows(text.len())
        .any(|window| window == text.as_bytes())
}

/// A folder to run a tool in, which holds the module as `k.spv`.
fn folder_with(module: &Module) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("k.spv"), bytes(module)).unwrap();
    folder
}

/// `SPV_INTEL_cache_controls` lets a pointer have a decoration for each level of cache, and
/// `spirv-val` takes that for a mistake. This keeps only those of the nearest level.
fn with_one_cache_level(words: &[u32]) -> Vec<u32> {
    const HEADER_WORDS: usize = 5;
    /// The first word of an `OpDecorate` that has two arguments.
    const DECORATE: u32 = 5 << 16 | 71;
    const LOAD_CONTROL: u32 = 6442;
    const STORE_CONTROL: u32 = 6443;
    let (header, mut rest) = words.split_at(HEADER_WORDS);
    let mut kept = header.to_vec();
    while let Some(&first) = rest.first() {
        let instruction = rest.split_off(..(first >> 16) as usize).unwrap();
        if !matches!(
            instruction,
            [DECORATE, _, LOAD_CONTROL | STORE_CONTROL, (1..), _]
        ) {
            kept.extend(instruction);
        }
    }
    kept
}

/// Runs a tool of SPIRV-Tools on a module, and returns what it prints. `None` if it is not
/// installed.
pub fn spirv_tool(name: &str, arguments: &[&str], module: &Module) -> Option<String> {
    let words = with_one_cache_level(module.words());
    let mut command = Command::new(name);
    command
        .args(arguments)
        .arg("-")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = command.spawn().inspect_err(|_| missing("spirv-val")).ok()?;
    child
        .stdin
        .take()
        .unwrap()
        .write_all(bytemuck::cast_slice(&words))
        .unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(
        output.status.success(),
        "{name}: {}\n{}",
        String::from_utf8_lossy(&output.stderr),
        module.ir()
    );
    Some(String::from_utf8(output.stdout).unwrap())
}

/// Has `spirv-val` judge a module, unless it holds one of Intel's extensions that the tool cannot
/// read.
pub fn validate(module: &Module) {
    let mut unknown = UNKNOWN_EXTENSIONS.into_iter();
    if module.target().dialect == Dialect::Vulkan {
        spirv_tool("spirv-val", &["--target-env", "vulkan1.3"], module);
    } else if let Some(name) = unknown.find(|name| holds_text(module, name)) {
        say_once(format!(
            "skipped: validation of modules with {name}, which spirv-val cannot read\n"
        ));
    } else {
        // Its OpenCL environments stop at SPIR-V 1.2.
        spirv_tool("spirv-val", &["--target-env", "spv1.4"], module);
    }
}

/// Compiles a module with Intel's GPU compiler for `dg2`, `pvc` or `bmg`, and gives the machine
/// code as text. `None` if that is not installed.
#[track_caller]
pub fn ocloc(module: &Module, device: &str) -> Option<String> {
    intel_code(module, device).map(|code| code.listing)
}

/// What Intel's GPU compiler makes of a module.
pub struct IntelCode {
    /// The machine code, as text.
    pub listing: String,
    /// What it tells the driver of the kernel, as YAML.
    info: String,
}

impl IntelCode {
    /// A number such as `grf_count` or `spill_size`. The compiler leaves out those that are zero.
    pub fn figure(&self, name: &str) -> u32 {
        let mut entries = self.info.lines().filter_map(|line| line.split_once(':'));
        let entry = entries.find(|(key, _)| key.trim() == name);
        entry.map_or(0, |(_, value)| value.trim().parse().unwrap())
    }
}

/// Like [`ocloc`], with the kernel's figures.
#[track_caller]
pub fn intel_code(module: &Module, device: &str) -> Option<IntelCode> {
    let folder = folder_with(module);
    for arguments in [
        "compile -spirv_input -file k.spv -output k -output_no_suffix",
        "disasm -file k.bin -dump d",
    ] {
        let mut command = Command::new("ocloc");
        command
            .args(arguments.split(' '))
            .args(["-device", device])
            .current_dir(&folder);
        let output = command.output().inspect_err(|_| missing("ocloc")).ok()?;
        let log = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.success(),
            "ocloc, {} for {device}: {}\n{log}",
            module.entry_point(),
            output.status
        );
    }
    let read = |name: &str| fs::read_to_string(folder.path().join("d").join(name)).unwrap();
    Some(IntelCode {
        listing: read(&format!(".text.{}.asm", module.entry_point())),
        info: read(".ze_info"),
    })
}

/// Has Intel's GPU compiler take a kernel's module for each of `dg2`, `pvc` and `bmg`.
#[track_caller]
pub fn ocloc_on_each(compile: impl Fn(&Target) -> spirl::Result<Module>) {
    for target in [Target::dg2(), Target::pvc(), Target::bmg()] {
        let module = compile(&target).unwrap();
        validate(&module);
        ocloc(&module, &target.name);
    }
}

/// Has Khronos's translator turn a module into LLVM bitcode, in which names can be read. `None` if
/// it is not installed.
#[track_caller]
pub fn translate(module: &Module) -> Option<String> {
    let folder = folder_with(module);
    let mut command = Command::new("llvm-spirv");
    command
        .args("-r --spirv-target-env=SPV-IR k.spv -o k.bc".split(' '))
        .current_dir(&folder);
    let output = command
        .output()
        .inspect_err(|_| missing("llvm-spirv"))
        .ok()?;
    assert!(
        output.status.success(),
        "llvm-spirv: {}\n{}",
        String::from_utf8_lossy(&output.stderr),
        module.disassemble()
    );
    let bitcode = fs::read(folder.path().join("k.bc")).unwrap();
    Some(String::from_utf8_lossy(&bitcode).into())
}
