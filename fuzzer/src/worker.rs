//! Judges programs in a process of their own, which a driver may crash or hang.
//!
//! The parent writes a program's text to the worker's standard input, and then a zero byte. The
//! worker writes a line to its standard output for each [`Stage`] that it reaches, and then one
//! with its answer. Drivers write there too, so these lines start with a mark.

use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use clap::ValueEnum;

use crate::{Error, Failure, FailureKind, Program, Setup, Stage, judge};

const MARK: &str = "spirl-fuzzer: ";
const READY: &str = "ready";
const AGREES: &str = "agrees";

/// A driver keeps something of each pipeline, so a worker is replaced after this many programs.
const MOST_PROGRAMS: u32 = 2000;

/// Opening a device may take long while many workers do so at once.
const START_TIME: Duration = Duration::from_secs(120);

/// The worker's side: answers until its input ends.
pub fn serve(setup: &Setup) -> io::Result<()> {
    let answer = |text: &str| writeln!(io::stdout(), "\n{MARK}{text}");
    let device = match setup.open() {
        Ok(device) => device,
        Err(error) => return answer(&error.to_string()),
    };
    // If the parent has gone, the next answer fails.
    let reach = |stage: Stage| _ = answer(&format!("{stage:?}"));
    answer(READY)?;
    for text in io::stdin().lock().split(0) {
        let program = String::from_utf8_lossy(&text?).parse::<Program>();
        let verdict = program
            .map_err(|error| Failure::new(FailureKind::Malformed, error))
            .and_then(|program| judge(&program, &device, setup, &reach));
        match verdict {
            Ok(()) => answer(AGREES)?,
            Err(failure) => answer(&failure.to_string())?,
        }
    }
    Ok(())
}

/// The parent's side. It starts a process whenever it has none.
pub(crate) struct Worker<'c> {
    command: &'c (dyn Fn() -> Command + Sync),
    process: Option<Process>,
}

impl<'c> Worker<'c> {
    pub fn new(command: &'c (dyn Fn() -> Command + Sync)) -> Self {
        Self {
            command,
            process: None,
        }
    }

    /// Gives what is wrong with a program, if anything.
    pub fn judge(
        &mut self,
        program: &Program,
        patience: Duration,
    ) -> Result<Option<Failure>, Error> {
        let mut process = match self.process.take() {
            Some(process) => process,
            None => Process::start((self.command)())?,
        };
        let failure = process.judge(program, patience);
        let is_spent = failure.as_ref().is_some_and(|failure| {
            matches!(
                failure.kind,
                FailureKind::Loss | FailureKind::Crash | FailureKind::Hang
            )
        });
        if !is_spent && process.programs < MOST_PROGRAMS {
            self.process = Some(process);
        }
        Ok(failure)
    }
}

struct Process {
    child: Child,
    /// Each line of its standard output and its standard error.
    lines: Receiver<String>,
    /// The last line that was not an answer, which may say why it crashed.
    last_words: String,
    programs: u32,
}

impl Process {
    fn start(mut command: Command) -> Result<Self, Error> {
        let cannot_start = |error: io::Error| Error::Worker(error.to_string());
        let (reader, writer) = io::pipe().map_err(cannot_start)?;
        command.stdin(Stdio::piped());
        command.stdout(writer.try_clone().map_err(cannot_start)?);
        command.stderr(writer);
        // Random programs would push the user's own shaders out of the drivers' caches.
        command.env("__GL_SHADER_DISK_CACHE", "0");
        command.env("MESA_SHADER_CACHE_DISABLE", "true");
        command.env("NEO_CACHE_PERSISTENT", "0");
        command.env_remove("SPIRL_CACHE");
        let child = command.spawn().map_err(cannot_start)?;
        // It holds the pipe's other end, which must close when the child does.
        drop(command);

        let (sender, lines) = mpsc::channel();
        std::thread::spawn(move || {
            for line in BufReader::new(reader).split(b'\n').map_while(Result::ok) {
                if sender
                    .send(String::from_utf8_lossy(&line).into_owned())
                    .is_err()
                {
                    break;
                }
            }
        });
        let mut process = Self {
            child,
            lines,
            last_words: String::new(),
            programs: 0,
        };
        match process.answer(START_TIME) {
            Ok(answer) if answer == READY => Ok(process),
            Ok(answer) => Err(Error::Worker(answer)),
            Err(failure) => Err(Error::Worker(failure.detail)),
        }
    }

    fn judge(&mut self, program: &Program, patience: Duration) -> Option<Failure> {
        self.programs += 1;
        self.last_words.clear();
        let input = self.child.stdin.as_mut().expect("its input is a pipe");
        // If this fails the process has ended, which waiting for its answer shows.
        _ = input.write_all(format!("{program}\0").as_bytes());
        match self.answer(patience) {
            Ok(answer) if answer == AGREES => None,
            Ok(answer) => Some(parse_failure(&answer)),
            Err(failure) => Some(failure),
        }
    }

    fn answer(&mut self, patience: Duration) -> Result<String, Failure> {
        let mut stage = Stage::Spirl;
        loop {
            match self.lines.recv_timeout(patience) {
                Ok(line) => match line.strip_prefix(MARK) {
                    Some(name) if let Ok(next) = Stage::from_str(name, true) => stage = next,
                    Some(answer) => return Ok(answer.to_owned()),
                    None if line.trim().is_empty() => {}
                    None => self.last_words = line,
                },
                Err(RecvTimeoutError::Timeout) => {
                    let detail = format!("no answer for {} s {stage}", patience.as_secs_f32());
                    return Err(Failure {
                        stage: Some(stage),
                        ..Failure::new(FailureKind::Hang, detail)
                    });
                }
                Err(RecvTimeoutError::Disconnected) => {
                    let status = match self.child.wait() {
                        Ok(status) => status.to_string(),
                        Err(error) => error.to_string(),
                    };
                    let detail = format!(
                        "the process ended {stage}, with {status}. {}",
                        self.last_words
                    );
                    return Err(Failure {
                        stage: Some(stage),
                        ..Failure::new(FailureKind::Crash, detail)
                    });
                }
            }
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Either fails only if the process is gone already.
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

/// The inverse of a [`Failure`]'s `Display`.
fn parse_failure(answer: &str) -> Failure {
    let parts = answer.split_once(": ");
    let parsed = parts.and_then(|(kind, detail)| {
        let kind = FailureKind::from_str(kind, false).ok()?;
        Some(Failure::new(kind, detail))
    });
    parsed.unwrap_or_else(|| Failure::new(FailureKind::Malformed, answer))
}
