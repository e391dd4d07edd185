//! Accesses that leave their region, are misaligned, or write what is read-only. Safe code can do
//! none of these.

use super::actor::Variable;
use super::{Access, Actor, Event, Observer, Shape, Verdict};
use crate::{Report, ReportKind};

pub struct Bounds;

impl Observer for Bounds {
    #[inline(always)]
    fn observe(&mut self, actor: &Actor<'_>, event: &Event<'_>) -> Verdict {
        let Event::Access(access) = event else {
            return Ok(());
        };
        let region = &actor.program.regions[access.pointer.region];
        let len = region.len as u64;
        let skew = region.skew as u64;
        let align = u64::from(access.pointer.align);
        let is_allowed = region.is_writable || !access.direction.writes();
        access.runs(|lane, offset| {
            let fits = offset.saturating_add(access.bytes.into()) <= len
                && (skew + offset) & (align - 1) == 0;
            if fits && is_allowed {
                Ok(())
            } else {
                Err(report(actor, access, lane, offset))
            }
        })
    }
}

#[cold]
fn report(actor: &Actor<'_>, access: &Access<'_>, lane: Option<usize>, offset: u64) -> Box<Report> {
    let index = access.pointer.region;
    let align = access.pointer.align;
    let region = &actor.program.regions[index];
    let Variable { name, strides } = actor.variable(index);
    let text = if access.direction.writes() {
        "written by {who}"
    } else {
        "read by {who}"
    };
    if offset.saturating_add(access.bytes.into()) > region.len as u64 {
        let size = match strides.first() {
            Some(&stride @ 1..) => format!("{} elements", region.len / stride as usize),
            _ => format!("{} bytes", region.len),
        };
        let report = actor
            .report(ReportKind::OutOfBounds, lane, text)
            .note(format!("`{name}` has {size}"));
        return actor.about(report, index, offset.max(region.len as u64));
    }
    let note = match access.shape {
        _ if access.direction.writes() && !region.is_writable => {
            format!("the kernel did not take `{name}` as `&mut`")
        }
        Shape::Matrix { stride, .. } if stride % u64::from(align) != 0 => {
            format!(
                "the access is misaligned: its stride is {stride} bytes, which is not a multiple \
                 of {align}"
            )
        }
        _ => format!("the access is misaligned: its address is not a multiple of {align}"),
    };
    actor.about(
        actor.report(ReportKind::Undefined, lane, text).note(note),
        index,
        offset,
    )
}
