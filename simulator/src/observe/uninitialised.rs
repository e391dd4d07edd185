//! Reads of workgroup memory that nothing has written.

use spirl_codegen::ir::Root;

use super::{Access, Actor, Event, Observer, Verdict, grown};
use crate::{Report, ReportKind};

#[derive(Default)]
pub struct Uninitialised {
    /// For each instance of workgroup memory, whether each granule has been written.
    written: Vec<Vec<bool>>,
}

impl Observer for Uninitialised {
    #[inline(always)]
    fn observe(&mut self, actor: &Actor<'_>, event: &Event<'_>) -> Verdict {
        let program = actor.program;
        match event {
            Event::Start => {
                for (index, region) in program.shared_regions() {
                    let written = grown(&mut self.written, program.instance(index, actor.slot));
                    written.clear();
                    written.resize(region.len / region.granule as usize, false);
                }
                Ok(())
            }
            Event::Access(access) if access.pointer.region >= program.arguments.len() => {
                self.access(actor, access)
            }
            _ => Ok(()),
        }
    }
}

impl Uninitialised {
    fn access(&mut self, actor: &Actor<'_>, access: &Access<'_>) -> Verdict {
        let region = access.pointer.region;
        let written = &mut self.written[actor.program.instance(region, actor.slot)];
        let shift = actor.program.regions[region].granule.ilog2();
        access.runs(|lane, offset| {
            let run = &mut written[offset as usize >> shift..][..access.bytes as usize >> shift];
            if !access.direction.reads() {
                run.fill(true);
            } else if let Some(granule) = run.iter().position(|is_written| !is_written) {
                let offset = offset + ((granule as u64) << shift);
                return Err(report(actor, region, lane, offset));
            }
            Ok(())
        })
    }
}

#[cold]
fn report(actor: &Actor<'_>, region: usize, lane: Option<usize>, offset: u64) -> Box<Report> {
    let mut report = actor.report(ReportKind::UninitialisedRead, lane, "read by {who}");
    if let Root::Shared(index) = actor.program.regions[region].root {
        let at = actor.program.kernel.shared[index as usize].at;
        report = report.label(actor.label(at, None, "allocated here, with unspecified contents"));
    }
    actor
        .about(report, region, offset)
        .help("write it first, and put a `barrier()` between the write and the read")
}
