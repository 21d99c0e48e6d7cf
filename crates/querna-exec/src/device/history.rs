//! What `auto` has measured of each fragment, and where it therefore runs next.
//!
//! ```text
//! first run    on the CPU, timed
//! second run   a race: on the device twice, cold and warm, and on the CPU, whose answer is given
//! later runs   on the faster side. The device is timed each run, and loses the fragment if it falls behind.
//! ```
//!
//! A cost that is paid once, a start or an upload, is paid when going without has cost as much. That is never more
//! than twice as dear as knowing the future.

use std::time::Duration;

use hashbrown::{HashMap, HashSet};

/// The device is started once the CPU has spent this long on work that it could have done. A start cannot be measured
/// before it is made; compiling the PTX alone was measured at 1.4 to 1.9 s, on a machine with no GPU.
const WORTH_A_START: Duration = Duration::from_secs(1);
/// A fragment that the CPU ends sooner is not raced, since a race may upload whole tables.
const WORTH_A_RACE: Duration = Duration::from_millis(1);
/// With more fragments than this, all are forgotten.
const MOST_RECORDS: usize = 1 << 12;

/// Stands for a fragment, with its constants and the versions of its tables.
pub(super) type Key = u64;

/// Where a fragment runs next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Turn {
    Cpu,
    TimedOnCpu,
    Race,
    Device,
}

#[derive(Default)]
pub(super) struct History {
    records: HashMap<Key, Record>,
    /// The time of all timed runs.
    cpu_time: Duration,
    /// The kernels that have had a part in an answer that was the CPU's.
    checked_kernels: HashSet<&'static str>,
}

enum Record {
    Timed(Duration),
    Raced(Times),
    /// Why it stays on the CPU.
    Unfit(String),
}

struct Times {
    cpu: Duration,
    /// The last two runs with the columns in place, so that one hiccup does not decide.
    device: [Duration; 2],
    /// What a run adds that must first upload its columns and load its kernels.
    setup: Duration,
    /// What the device would have saved since its columns left it.
    forgone: Duration,
}

impl Times {
    fn device(&self) -> Duration {
        self.device[0].min(self.device[1])
    }

    fn gain(&self) -> Duration {
        self.cpu.saturating_sub(self.device())
    }
}

impl History {
    /// The next turn, and why.
    pub(super) fn turn(&self, key: Key, is_started: bool, is_resident: bool) -> (Turn, String) {
        match self.records.get(&key) {
            None => (Turn::TimedOnCpu, "its first run is timed".into()),
            Some(Record::Unfit(cause)) => (Turn::Cpu, cause.clone()),
            Some(Record::Timed(cpu)) if *cpu < WORTH_A_RACE => (Turn::Cpu, "it is too short for a GPU".into()),
            Some(Record::Timed(_)) if !is_started && self.cpu_time < WORTH_A_START => {
                (Turn::TimedOnCpu, "too little work so far to repay starting the GPU".into())
            }
            Some(Record::Timed(_)) => (Turn::Race, "this run races the GPU against the CPU".into()),
            Some(Record::Raced(times)) => {
                let measured = format!("measured {:.1?} on the GPU and {:.1?} on the CPU", times.device(), times.cpu);
                match times.gain() {
                    Duration::ZERO => (Turn::Cpu, measured),
                    gain if is_resident || times.forgone + gain >= times.setup => (Turn::Device, measured),
                    _ => (Turn::TimedOnCpu, format!("{measured}, which has not yet repaid an upload")),
                }
            }
        }
    }

    pub(super) fn note_cpu_run(&mut self, key: Key, time: Duration) {
        self.cpu_time += time;
        match self.records.get_mut(&key) {
            Some(Record::Raced(times)) => times.forgone += times.gain(),
            Some(Record::Unfit(_)) => {}
            _ => self.put(key, Record::Timed(time)),
        }
    }

    pub(super) fn note_race(&mut self, key: Key, cpu: Duration, cold: Duration, warm: Duration) {
        let times = Times { cpu, device: [warm; 2], setup: cold.saturating_sub(warm), forgone: Duration::ZERO };
        self.put(key, Record::Raced(times));
    }

    pub(super) fn note_device_run(&mut self, key: Key, time: Duration, was_resident: bool) {
        let Some(Record::Raced(times)) = self.records.get_mut(&key) else { return };
        if was_resident {
            times.device = [times.device[1], time];
        } else {
            (times.setup, times.forgone) = (time.saturating_sub(times.device()), Duration::ZERO);
        }
    }

    pub(super) fn note_unfit(&mut self, key: Key, cause: String) {
        self.put(key, Record::Unfit(cause));
    }

    pub(super) fn has_checked(&self, kernels: &[&'static str]) -> bool {
        kernels.iter().all(|kernel| self.checked_kernels.contains(kernel))
    }

    pub(super) fn note_checked(&mut self, kernels: &[&'static str]) {
        self.checked_kernels.extend(kernels);
    }

    fn put(&mut self, key: Key, record: Record) {
        if self.records.len() == MOST_RECORDS {
            self.records.clear();
        }
        self.records.insert(key, record);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ms(count: u64) -> Duration {
        Duration::from_millis(count)
    }

    #[test]
    fn the_device_is_started_once_the_cpu_has_spent_enough() {
        let mut history = History::default();
        let mut run = |_| {
            history.note_cpu_run(1, ms(400));
            history.turn(1, false, false).0
        };
        assert_eq!([(); 3].map(&mut run), [Turn::TimedOnCpu, Turn::TimedOnCpu, Turn::Race]);
        history.note_cpu_run(2, ms(1) / 2);
        assert_eq!(history.turn(2, true, true).0, Turn::Cpu);
    }

    #[test]
    fn columns_are_uploaded_again_when_their_absence_has_cost_as_much() {
        let mut history = History::default();
        history.note_race(1, ms(50), ms(110), ms(10));
        assert_eq!(history.turn(1, true, true).0, Turn::Device);
        for _ in 0..2 {
            assert_eq!(history.turn(1, true, false).0, Turn::TimedOnCpu);
            history.note_cpu_run(1, ms(50));
        }
        assert_eq!(history.turn(1, true, false).0, Turn::Device);
        history.note_device_run(1, ms(110), false);
        assert_eq!(history.turn(1, true, false).0, Turn::TimedOnCpu);
    }

    #[test]
    fn two_slow_runs_in_a_row_send_a_fragment_back() {
        let mut history = History::default();
        history.note_race(1, ms(50), ms(10), ms(10));
        let run = |time| {
            history.note_device_run(1, ms(time), true);
            history.turn(1, true, true).0
        };
        assert_eq!([90, 10, 90, 90].map(run), [Turn::Device, Turn::Device, Turn::Device, Turn::Cpu]);
    }
}
