//! Runs one test body on every device present, and validates what each compiled.

use std::{
    collections::{BTreeSet, HashMap},
    io::Write,
    process::{Command, Stdio},
    sync::{Mutex, OnceLock},
};

use spirl::{Dialect, Module, prelude::*};
pub use spirl_codegen::ModuleInternals;
pub use spirl_runtime::DeviceInternals;
pub use spirl_targets::TargetInternals;

/// Says once that `what` is missing, or fails if `SPIRL_REQUIRE` lists it.
pub fn missing(what: &'static str) {
    let required = std::env::var("SPIRL_REQUIRE").unwrap_or_default();
    assert!(
        !required.split(',').any(|name| name == what),
        "SPIRL_REQUIRE lists {what}, which is missing"
    );
    say_once(format!("skipped: every check that needs {what}\n"));
}

fn say_once(line: String) {
    static SAID: Mutex<Vec<String>> = Mutex::new(Vec::new());
    let mut said = SAID.lock().unwrap();
    if !said.contains(&line) {
        // Written directly, so that the test harness does not swallow it.
        std::io::stderr().write_all(line.as_bytes()).unwrap();
        said.push(line);
    }
}

/// Every device present, or the one that `SPIRL_DEVICE` names. Each is opened afresh, so tests
/// share no faults.
pub fn devices() -> Vec<Device> {
    static IDS: OnceLock<Vec<String>> = OnceLock::new();
    let ids = IDS.get_or_init(|| match std::env::var("SPIRL_DEVICE") {
        Ok(id) => vec![id],
        Err(_) => Device::list().into_iter().map(|info| info.id).collect(),
    });
    for driver in ["vulkan", "level-zero"] {
        if !ids.iter().any(|id| id.starts_with(driver)) {
            missing(driver);
        }
    }
    ids.iter().map(|id| Device::open(id).unwrap()).collect()
}

/// `Target::vulkan()` with no workarounds, whose modules show the plain encoding of each operation.
pub fn plain_vulkan() -> Target {
    let mut target = Target::vulkan();
    *target.quirks_mut() = Default::default();
    target
}

/// A simulator with a changed target.
pub fn simulator(change: impl FnOnce(&mut Target)) -> Device {
    let mut target = Target::simulator();
    change(&mut target);
    Device::simulator(target)
}

/// Runs a test on each of `devices`, and validates every module that it compiled.
pub fn on(devices: impl IntoIterator<Item = Device>, test: impl Fn(&Device)) {
    for device in devices {
        println!("on {}", device.info().name);
        test(&device);
        device.sync().unwrap();
        device.modules().iter().for_each(|module| validate(module));
    }
}

/// Every device as it is, and again with each intrinsic that has a portable body taking it.
pub fn native_and_portable(test: impl Fn(&Device)) {
    on_every_device(&test);
    on(
        devices()
            .into_iter()
            .map(|device| device.retarget(Target::portable)),
        test,
    );
}

/// Runs a test on each of [`devices`].
pub fn on_every_device(test: impl Fn(&Device)) {
    on(devices(), test);
}

/// The devices, and simulators that run the workarounds for drivers that may be absent: the H100's,
/// and all at once.
pub fn pipelines() -> Vec<Device> {
    let simulated = ["sim:h100", "sim:vulkan"]
        .into_iter()
        .filter(|_| std::env::var_os("SPIRL_DEVICE").is_none());
    devices()
        .into_iter()
        .chain(simulated.map(|id| Device::open(id).unwrap()))
        .collect()
}

/// Runs a test on each of [`pipelines`].
pub fn on_every_pipeline(test: impl Fn(&Device)) {
    on(pipelines(), test);
}

/// Runs a tool of SPIRV-Tools on a module, and returns what it prints. `None` if it is not
/// installed.
pub fn spirv_tool(name: &str, arguments: &[&str], module: &Module) -> Option<String> {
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
        .write_all(bytemuck::cast_slice(module.words()))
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
    let holds = |name: &&str| {
        bytemuck::cast_slice::<_, u8>(module.words())
            .windows(name.len())
            .any(|bytes| bytes == name.as_bytes())
    };
    if module.target().dialect == Dialect::Vulkan {
        spirv_tool("spirv-val", &["--target-env", "vulkan1.3"], module);
    } else if let Some(name) = ["SPV_INTEL_joint_matrix", "SPV_INTEL_hw_thread_queries"]
        .into_iter()
        .find(holds)
    {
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
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(
        folder.path().join("k.spv"),
        bytemuck::cast_slice(module.words()),
    )
    .unwrap();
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
    Some(
        std::fs::read_to_string(
            folder
                .path()
                .join(format!("d/.text.{}.asm", module.entry_point())),
        )
        .unwrap(),
    )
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

/// Whether to run the tests that take minutes or gigabytes. Says so if not.
pub fn large() -> bool {
    let is_wanted = std::env::var_os("SPIRL_TEST_LARGE").is_some();
    if !is_wanted {
        missing("SPIRL_TEST_LARGE");
    }
    is_wanted
}

/// Has Khronos's translator turn a module into LLVM bitcode, in which names can be read. `None` if
/// it is not installed.
#[track_caller]
pub fn translate(module: &Module) -> Option<String> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(
        folder.path().join("k.spv"),
        bytemuck::cast_slice(module.words()),
    )
    .unwrap();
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
    Some(String::from_utf8_lossy(&std::fs::read(folder.path().join("k.bc")).unwrap()).into())
}

/// The distinct lines of a module that hold any of `words`, with constants and types spelt out and
/// other ids left out.
pub fn encodings(module: &Module, words: &[&str]) -> String {
    let text = module.disassemble();
    let definitions: HashMap<_, _> = text
        .lines()
        .filter_map(|line| line.split_once(" = "))
        .collect();
    let spell = |word: &str| match definitions
        .get(word)
        .map(|it| it.split_whitespace().collect::<Vec<_>>())
        .as_deref()
    {
        Some(["OpConstant", _, value]) => value.to_string(),
        Some(["OpTypeInt", bits, _]) => format!("i{bits}"),
        Some(["OpTypeFloat", bits]) => format!("f{bits}"),
        Some([ty, ..]) if let Some(name) = ty.strip_prefix("OpType") => name.to_lowercase(),
        Some(_) => "_".into(),
        None => word.into(),
    };
    let lines = text
        .lines()
        .filter(|line| words.iter().any(|word| line.contains(word)));
    let spelt = lines.map(|line| {
        line.rsplit(" = ")
            .next()
            .unwrap()
            .split_whitespace()
            .map(spell)
            .collect::<Vec<_>>()
    });
    spelt
        .map(|words| words.join(" ") + "\n")
        .collect::<BTreeSet<_>>()
        .into_iter()
        .collect()
}

/// Seeded numbers from -1 to 1.
pub fn random(seed: u64, len: usize) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..len).map(|_| random.f32() * 2.0 - 1.0).collect()
}

/// The row-major product of an `m`×`k` and a `k`×`n` matrix, in `f64`.
pub fn product(
    [m, n, k]: [usize; 3],
    a: impl Fn(usize, usize) -> f64,
    b: impl Fn(usize, usize) -> f64,
) -> Vec<f64> {
    (0..m * n)
        .map(|at| (0..k).map(|p| a(at / n, p) * b(p, at % n)).sum())
        .collect()
}

/// Fails at the first element that is further than `tolerance` from its expected value.
#[track_caller]
pub fn assert_close(
    actual: impl IntoIterator<Item = f64>,
    expected: &[f64],
    tolerance: f64,
    what: &str,
) {
    let actual: Vec<f64> = actual.into_iter().collect();
    assert_eq!(actual.len(), expected.len(), "{what}");
    for (index, (actual, expected)) in actual.iter().zip(expected).enumerate() {
        assert!(
            (actual - expected).abs() <= tolerance,
            "{what}: element {index} is {actual}, not {expected}"
        );
    }
}
