//! Sizes a folder as a plan does, deletes it, and compares that with what the disk gives back.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use gleaner_fs::{TrashEntry, Volume, attribute};

use super::Finding;
use crate::disk::measure::{Purpose, measure_alone};
use crate::model::units::format_size;
use crate::model::{ItemResult, OrCannot};

/// Other programs write to the disk too, so one sample that is off shows nothing.
const ATTEMPTS: usize = 5;

pub(super) fn examine(scratch: &Path) -> ItemResult<Finding> {
    let mut samples = Vec::new();
    while samples.len() < ATTEMPTS && !samples.last().is_some_and(Sample::agrees) {
        let sample = try_once(&scratch.join(format!("linked-{}", samples.len())), scratch);
        samples.push(sample.or_cannot("try a forecast in", scratch)?);
    }
    Ok(judge(&samples))
}

struct Sample {
    forecast: u64,
    freed: u64,
}

impl Sample {
    fn is_near(&self, percent: u64) -> bool {
        self.percent().abs_diff(percent) <= 20
    }

    /// What was freed, as a share of the forecast.
    fn percent(&self) -> u64 {
        self.freed * 100 / self.forecast.max(1)
    }

    fn agrees(&self) -> bool {
        self.forecast > 0 && self.is_near(100)
    }
}

/// A wrong forecast is off by the same factor each time, which other programs' writes are not.
fn judge(samples: &[Sample]) -> Finding {
    let last = samples.last().expect("it is tried at least once");
    let [forecast, freed] = [last.forecast, last.freed].map(format_size);
    let detail = format!("it forecast {forecast}, and the disk gave back {freed}");
    if last.agrees() {
        Finding::passed("forecast", detail)
    } else if samples.iter().all(|other| other.is_near(last.percent())) {
        let remedy =
            "do not rely on the sizes, --free or keep_free on the temp folder's filesystem";
        Finding::failed("forecast", detail, remedy)
    } else {
        Finding::note("forecast", "the disk is too busy to tell", "run this again while it is idle")
    }
}

/// The folder has a file of its own, a hole, and a file with another link at `outside`. Only the first
/// comes back.
fn try_once(outside: &Path, scratch: &Path) -> io::Result<Sample> {
    let (folder, volume) = (TrashEntry::new_folder(scratch)?, Volume::at(scratch)?);
    // Of another size each time, so that a program which does the same in step cannot pass for a fault.
    let size = (3 + getrandom::u32().unwrap_or(0) as usize % 8) << 20;
    write_noise(&folder.path().join("own"), size)?;
    File::create_new(folder.path().join("hole"))?.set_len(size as u64)?;
    write_noise(outside, size)?;
    // Not every filesystem has them.
    let _ = fs::hard_link(outside, folder.path().join("linked"));

    let before = volume.settled_space()?.free;
    let usage = measure_alone(&folder.path(), Purpose::Size).usage;
    folder.purge()?;
    let freed = volume.settled_space()?.free.saturating_sub(before);
    Ok(Sample { forecast: attribute([&usage].into_iter())[0].bytes, freed })
}

/// Random, so that no filesystem can compress it.
fn write_noise(path: &Path, size: usize) -> io::Result<()> {
    let mut noise = vec![0; size];
    getrandom::fill(&mut noise).map_err(|error| io::Error::other(error.to_string()))?;
    let mut file = File::create_new(path)?;
    file.write_all(&noise).and_then(|()| file.sync_all())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ops::doctor::Health;

    #[test]
    fn a_busy_disk_is_no_failure() {
        let health = |freed: [u64; 3]| {
            judge(&freed.map(|it| Sample { forecast: 4 << 20, freed: it << 20 })).health
        };
        assert!(matches!(health([0, 9, 4]), Health::Passed));
        assert!(matches!(health([0, 9, 0]), Health::Note { .. }));
        assert!(matches!(health([8, 8, 8]), Health::Failed { .. }));
    }
}
