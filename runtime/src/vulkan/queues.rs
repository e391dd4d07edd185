//! The queues that a device is opened with, and which of them serves each channel.

use std::sync::Mutex;

use ash::vk;

use crate::backend::Channel;

/// Some queues of one family.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Group {
    family: u32,
    count: usize,
}

/// The queues to ask a device for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Plan {
    compute: Group,
    /// Those of the copy engines, if the device has a family for them alone.
    transfer: Option<Group>,
}

pub struct Queue {
    pub raw: Mutex<vk::Queue>,
    pub family: u32,
}

/// A lent device has none.
#[derive(Default)]
pub struct Queues {
    compute: Vec<Queue>,
    transfer: Vec<Queue>,
    /// The families that use buffers.
    pub families: Vec<u32>,
}

impl Plan {
    /// Kernels are to run on the family `compute`.
    pub fn new(families: &[vk::QueueFamilyProperties], compute: u32) -> Self {
        use vk::QueueFlags as Flags;
        let group = |family: u32, most: usize| Group {
            family,
            count: most.min(families[family as usize].queue_count as usize),
        };
        let only_copies = |family: &vk::QueueFamilyProperties| {
            family.queue_flags & !(Flags::SPARSE_BINDING | Flags::PROTECTED) == Flags::TRANSFER
        };
        let transfer = families.iter().position(only_copies);
        Self {
            compute: group(compute, 1 + Channel::SIDES),
            transfer: transfer.map(|family| group(family as u32, 2)),
        }
    }

    fn groups(self) -> impl Iterator<Item = Group> {
        [self.compute].into_iter().chain(self.transfer)
    }

    pub fn create_infos(self) -> Vec<vk::DeviceQueueCreateInfo<'static>> {
        const PRIORITIES: &[f32] = &[1.0; Channel::COUNT];
        let info = |Group { family, count }| {
            vk::DeviceQueueCreateInfo::default()
                .queue_family_index(family)
                .queue_priorities(&PRIORITIES[..count])
        };
        self.groups().map(info).collect()
    }
}

impl Queues {
    /// # Safety
    ///
    /// The device must have been created with this plan.
    pub unsafe fn new(device: &ash::Device, plan: Plan) -> Self {
        let queues = |Group { family, count }| {
            let queue = |index| Queue {
                // SAFETY: passed on to the caller.
                raw: Mutex::new(unsafe { device.get_device_queue(family, index) }),
                family,
            };
            (0..count as u32).map(queue).collect()
        };
        Self {
            compute: queues(plan.compute),
            transfer: plan.transfer.map(queues).unwrap_or_default(),
            families: plan.groups().map(|group| group.family).collect(),
        }
    }

    /// Channels share a queue where there are too few.
    pub fn of(&self, channel: Channel) -> &Queue {
        let (queues, index) = match channel {
            Channel::Upload if !self.transfer.is_empty() => (&self.transfer, 0),
            Channel::Download if !self.transfer.is_empty() => (&self.transfer, 1),
            // These come after those of the first streams.
            Channel::Upload => (&self.compute, Channel::SIDES),
            Channel::Download => (&self.compute, Channel::SIDES - 1),
            Channel::Main | Channel::Side(_) => (&self.compute, channel.index()),
        };
        &queues[index % queues.len()]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn copies_get_the_family_that_does_nothing_else() {
        use vk::QueueFlags as Q;
        // As NVIDIA's driver lists them, but with a video family first.
        let families = [
            (Q::GRAPHICS | Q::COMPUTE | Q::TRANSFER, 16),
            (Q::VIDEO_DECODE_KHR | Q::TRANSFER, 7),
            (Q::COMPUTE | Q::TRANSFER | Q::SPARSE_BINDING, 8),
            (Q::TRANSFER | Q::SPARSE_BINDING, 1),
        ];
        let families = families.map(|(queue_flags, queue_count)| vk::QueueFamilyProperties {
            queue_flags,
            queue_count,
            ..Default::default()
        });
        let planned = |families| {
            let groups = Plan::new(families, 2).groups();
            groups.map(|it| (it.family, it.count)).collect::<Vec<_>>()
        };
        assert_eq!(planned(&families), [(2, 4), (3, 1)]);
        assert_eq!(planned(&families[..3]), [(2, 4)]);
    }
}
