//! Records the steps of short calls. Applications repeat their calls, and replaying the steps is faster than running
//! the algorithm's code again.

use std::{collections::VecDeque, ffi::c_int};

use coll_tune::algorithms::{Rank, Request};

use crate::{
    budget::{Budget, Reservation},
    ffi::{Region, Scratch},
    operation::Operation,
};

/// A call with more steps or more scratch memory spends its time on the data, so recording it would gain nothing.
pub const MAX_STEPS: usize = 256;
pub const MAX_SCRATCH_BYTES: usize = 16 << 10;

/// Schedules per collective and communicator: enough for a loop that alternates among a few buffers or roots.
const MAX_ENTRIES: usize = 4;

/// Bytes in all caches of the process. The limit holds about 100 schedules of the largest size.
static CACHED_BYTES: Budget = Budget::new(4 << 20);

/// One action of a rank. Tags are relative to the call's first tag, and requests are numbered in posting order.
#[derive(Clone, Copy)]
pub enum Step {
    Send { destination: Rank, tag: c_int, data: Region, is_blocking: bool },
    Receive { source: Rank, tag: c_int, data: Region },
    Wait(Request),
    Copy { source: Region, destination: Region },
    Reduce { left: Region, right: Region },
}

/// All steps of one rank in one call.
pub struct RecordedSchedule {
    pub steps: Vec<Step>,
    /// Owns the temporary memory that the steps refer to.
    pub scratch: Vec<Scratch>,
}

impl RecordedSchedule {
    /// Returns the bytes of heap memory that this value owns.
    fn heap_bytes(&self) -> usize {
        let scratch_bytes: usize = self.scratch.iter().map(|scratch| scratch.region().len()).sum();
        self.steps.capacity() * size_of::<Step>() + self.scratch.capacity() * size_of::<Scratch>() + scratch_bytes
    }
}

struct Entry {
    operation: Operation,
    schedule: RecordedSchedule,
    _reservation: Reservation,
}

/// The most recent schedules of one collective on one communicator, newest first.
#[derive(Default)]
pub struct ScheduleCache(VecDeque<Entry>);

impl ScheduleCache {
    /// An equal operation has the same buffers, so the regions in its schedule are valid again.
    pub fn get(&self, operation: &Operation) -> Option<&RecordedSchedule> {
        self.0.iter().find(|entry| entry.operation == *operation).map(|entry| &entry.schedule)
    }

    /// Adds a schedule, evicting the oldest, unless that would exceed [`CACHED_BYTES`].
    pub fn insert(&mut self, operation: Operation, schedule: RecordedSchedule) {
        self.0.truncate(MAX_ENTRIES - 1);
        // The allocator rounds each block up to a power of two, which at most doubles its size.
        let bytes = 2 * (size_of::<Entry>() + operation.heap_bytes() + schedule.heap_bytes());
        if let Some(reservation) = CACHED_BYTES.try_reserve(bytes) {
            self.0.push_front(Entry { operation, schedule, _reservation: reservation });
        }
    }
}
