//! Who is doing what an observer sees, and the words in which a report names it.

use spirl_codegen::ir::{Location, Param, Root};

use crate::lanes::{self, Mask};
use crate::program::Program;
use crate::report::Element;
use crate::{Label, Report, ReportKind};

/// A region as the source has it.
pub struct Variable<'p> {
    pub name: &'static str,
    /// The size of its elements at each level of nesting.
    pub strides: &'p [u32],
}

/// A subgroup at one step.
#[derive(Clone, Copy)]
pub struct Actor<'p> {
    pub program: &'p Program<'p>,
    /// The number of its workgroup.
    pub workgroup: u32,
    /// Tells apart the workgroups that a thread has in progress.
    pub slot: usize,
    pub subgroup: usize,
    pub active: Mask,
    /// The position of the step in the program.
    pub step: usize,
}

impl Actor<'_> {
    /// The number of a lane's invocation.
    pub fn invocation(&self, lane: usize) -> usize {
        self.subgroup * self.program.width + lane
    }

    /// The lowest active lane.
    pub fn first_lane(&self) -> usize {
        self.active.trailing_zeros() as usize
    }

    /// A report whose first label is at this step. See [`Actor::label`].
    #[cold]
    pub fn report(&self, kind: ReportKind, lane: Option<usize>, text: &str) -> Box<Report> {
        let labels = vec![self.label(self.program.blame(self.step), lane, text)];
        Box::new(Report {
            kind,
            kernel: self.program.kernel.name,
            element: None,
            labels,
            notes: Vec::new(),
        })
    }

    /// A label in which `{who}` becomes the invocation of a lane, or else the whole subgroup.
    pub fn label(&self, at: Location, lane: Option<usize>, text: &str) -> Label {
        let Program {
            kernel,
            groups,
            invocations,
            ..
        } = self.program;
        let workgroup = self.program.workgroup_id(self.workgroup);
        let invocation = lane.map(|lane| invocations[self.invocation(lane)]);
        let who = match invocation {
            Some(id) => format!("invocation {}", position(id, kernel.workgroup)),
            None => format!("subgroup {}", self.subgroup),
        };
        let text = text.replace(
            "{who}",
            &format!("{who} of workgroup {}", position(workgroup, *groups)),
        );
        Label {
            at,
            text,
            workgroup,
            invocation,
        }
    }

    /// Says which element of which variable a report is about.
    pub fn about(&self, mut report: Box<Report>, region: usize, offset: u64) -> Box<Report> {
        let Variable { name, strides } = self.variable(region);
        let mut index = Vec::new();
        let mut rest = offset;
        for &stride in strides {
            let stride = u64::from(stride.max(1));
            index.push(rest / stride);
            rest %= stride;
        }
        report.element = Some(Element {
            variable: name,
            index,
        });
        report
    }

    pub fn variable(&self, region: usize) -> Variable<'_> {
        let kernel = self.program.kernel;
        match self.program.regions[region].root {
            Root::Buffer(index) => {
                let strides = match &kernel.params[index as usize] {
                    Param::Buffer { element_bytes, .. } => std::slice::from_ref(element_bytes),
                    _ => &[],
                };
                let name = kernel.buffer_names.get(&index).copied().unwrap_or("_");
                Variable { name, strides }
            }
            Root::Shared(index) => {
                let shared = &kernel.shared[index as usize];
                Variable {
                    name: shared.name.unwrap_or("shared()"),
                    strides: &shared.strides,
                }
            }
        }
    }
}

/// An id, without the axes that have no extent.
fn position(id: [u32; 3], size: [u32; 3]) -> String {
    match size {
        [_, 1, 1] => id[0].to_string(),
        [_, _, 1] => format!("{:?}", &id[..2]),
        _ => format!("{id:?}"),
    }
}

/// A set of lanes in words, such as "lanes 0..5, 8".
pub fn list(mask: Mask) -> String {
    const SHOWN: usize = 6;
    let all: Vec<_> = lanes::each(mask).collect();
    let mut runs = Vec::new();
    for run in all.chunk_by(|a, b| a + 1 == *b) {
        if runs.len() == SHOWN {
            runs.push("...".into());
            break;
        }
        runs.push(match run {
            [first, .., last] => format!("{first}..{}", last + 1),
            _ => run[0].to_string(),
        });
    }
    let noun = if all.len() == 1 { "lane" } else { "lanes" };
    format!("{noun} {}", runs.join(", "))
}
