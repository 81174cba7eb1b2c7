//! Whether a process that some file names by its PID still runs.
//!
//! It is dead only on proof: it would be seen from here and is not, or the machine has been started
//! again since. Otherwise it counts as alive. Nothing found here is remembered, so a run that sees
//! less cannot mislead a later one.

use std::path::Path;
use std::time::{Duration, SystemTime};

use gleaner_fs::{Liveness, MoreMetadata, Process, Sight};

use crate::model::Reason;

/// How far apart two dates must be to differ for certain. `ps` prints local time without naming the
/// zone, and zones reach 14 hours from UTC. A clock that was set after the boot can be as far out.
const MARGIN: Duration = Duration::from_hours(15);

/// A process as a file records it.
#[derive(Clone, Copy)]
pub(crate) struct RecordedProcess<'a> {
    pub(crate) file: &'a Path,
    pub(crate) pid: u32,
    /// Clock ticks, a Unix time, or what `ps -o lstart=` prints.
    pub(crate) start: Option<&'a str>,
    /// Text that may name its PID namespace, as in `pid:[4026531836]`.
    pub(crate) namespace: Option<&'a str>,
}

impl<'a> RecordedProcess<'a> {
    pub(crate) fn new(file: &'a Path, pid: u32, start: Option<&'a str>) -> Self {
        Self { file, pid, start: start.map(str::trim), namespace: None }
    }

    pub(crate) fn liveness(self, sight: &Sight) -> Liveness {
        let is_it = |process: &Process| !self.started_otherwise(process);
        match sight.processes_known_as(self.pid) {
            Ok(found) if found.iter().any(is_it) => Liveness::Alive,
            Ok(_) if self.would_be_seen(sight) => Liveness::Dead,
            _ if self.is_of_an_earlier_boot(sight) => Liveness::Dead,
            _ => Liveness::Unknown,
        }
    }

    /// The `reason` that it stands for, for as long as it may be alive.
    pub(crate) fn while_alive(self, sight: &Sight, reason: Reason) -> Option<Reason> {
        match self.liveness(sight) {
            Liveness::Dead => None,
            Liveness::Alive => Some(reason),
            Liveness::Unknown => {
                Some(Reason::OutOfSight { reason: reason.into(), file: self.file.into() })
            }
        }
    }

    fn would_be_seen(self, sight: &Sight) -> bool {
        match self.namespace.filter(|text| text.contains("pid:[")) {
            Some(named) => {
                let own = gleaner_fs::pid_namespace();
                !own.is_empty() && named.contains(&own)
            }
            None => sight.includes_writer_of(self.file),
        }
    }

    /// By the start that it states, or by when its file last changed, which no program can put back.
    pub(crate) fn is_of_an_earlier_boot(self, sight: &Sight) -> bool {
        let stated = self.stated_date().map(|date| SystemTime::UNIX_EPOCH + date);
        let changed = self.file.metadata().ok().map(|file| file.changed());
        [stated, changed]
            .into_iter()
            .flatten()
            .any(|date| is_before_the_boot(sight, self.file, date))
    }

    /// Its start since the epoch, if that is written as `ps` prints it.
    fn stated_date(self) -> Option<Duration> {
        let spaced = self.start?.split_whitespace().collect::<Vec<_>>().join(" ");
        let date = jiff::Timestamp::strptime("%a %b %d %H:%M:%S %Y %z", format!("{spaced} +0000"));
        Some(date.ok()?.as_duration().unsigned_abs())
    }

    fn started_otherwise(self, process: &Process) -> bool {
        let Some((start, actual)) = self.start.zip(process.started_at().ok()) else { return false };
        let is_far = |since_epoch: Duration| {
            actual
                .duration_since(SystemTime::UNIX_EPOCH)
                .is_ok_and(|actual| actual.abs_diff(since_epoch) > MARGIN)
        };
        match start.parse::<u64>() {
            Ok(number) => {
                number != process.started
                    && is_far(Duration::from_secs(number))
                    && is_far(Duration::from_millis(number))
            }
            Err(_) => self.stated_date().is_some_and(is_far),
        }
    }
}

/// Whether whoever wrote `file` at that `date` has since been ended by a restart of the machine.
pub(crate) fn is_before_the_boot(sight: &Sight, file: &Path, date: SystemTime) -> bool {
    let before = sight.boot_of_writer(file).and_then(|boot| boot.duration_since(date).ok());
    before.is_some_and(|before| before > MARGIN)
}
