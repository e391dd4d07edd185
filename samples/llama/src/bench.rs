//! `--bench`, which measures as llama-bench does: by the host's clock, from an empty cache, on random
//! tokens, after warming up.
//!
//! It times what an answer takes. So each token is also chosen, and read by the host.

use std::io::{self, Write};
use std::iter;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use spirl::Device;
use spirl_llama::{Files, Model, Session};

use crate::Options;

/// A recording's first runs compile and time its launches, and the next makes its command buffer.
const WARM_UPS: usize = 3;
/// A GPU's clock sinks while the driver compiles, so it runs for this long after the first run too.
const WARM_UP_TIME: Duration = Duration::from_millis(500);
const REPEATS: usize = 5;

struct Test {
    name: &'static str,
    prompt: usize,
    generated: usize,
}

const TESTS: [Test; 2] = [
    Test {
        name: "pp512",
        prompt: 512,
        generated: 1,
    },
    Test {
        name: "tg128",
        prompt: 1,
        generated: 128,
    },
];

pub fn run(options: &Options, device: &Device) -> Result<()> {
    let files = Files::find(&options.model)?;
    let model = Model::load(device, &files, options.half)?;
    let mut random = fastrand::Rng::with_seed(0);
    for test in TESTS {
        // The last token that is generated does not go through the model.
        let tokens = test.prompt + test.generated - 1;
        let context = files.config.context;
        ensure!(
            tokens <= context,
            "{} is past the model's context of {context}",
            test.name
        );
        let mut session = Session::new(&model, tokens, options.sampling())?;
        session.batch = options.batch;
        let mut measure = |session: &mut Session<'_>| -> Result<f64> {
            let token = || random.u32(..files.config.vocabulary as u32);
            let prompt = Vec::from_iter(iter::repeat_with(token).take(test.prompt));
            let start = Instant::now();
            session.generate(&prompt, test.generated, |_| Ok(true))?;
            Ok(tokens as f64 / start.elapsed().as_secs_f64())
        };

        let mut warm_ups = vec![measure(&mut session)?];
        let compiled = Instant::now();
        while warm_ups.len() < WARM_UPS || compiled.elapsed() < WARM_UP_TIME {
            warm_ups.push(measure(&mut session)?);
        }
        let speeds = (0..REPEATS).map(|_| measure(&mut session));
        let speeds = speeds.collect::<Result<Vec<_>>>()?;
        eprintln!(
            "{}: {warm_ups:.0?} to warm up, and then {speeds:.1?}",
            test.name
        );
        let mean = speeds.iter().sum::<f64>() / REPEATS as f64;
        let squares: f64 = speeds.iter().map(|speed| (speed - mean).powi(2)).sum();
        let deviation = (squares / (REPEATS - 1) as f64).sqrt();
        writeln!(
            io::stdout(),
            "{} {mean:.1} ± {deviation:.1} tokens/s on {}",
            test.name,
            device.info().name
        )?;

        if options.timings {
            session.timings = Some(Default::default());
            measure(&mut session)?;
        }
        if let Some(timings) = session.timings {
            timings.print(device);
        }
    }
    Ok(())
}
