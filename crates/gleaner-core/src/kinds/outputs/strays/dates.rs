//! Works out from dates when a tool was active, and which files were not written along with the others.
//!
//! A tool writes its files one after another, and so does whatever copies a tree or sets its dates. So a
//! file is not late for being newer than the rest, but only if a pause comes before it. A copy, or a reset
//! of all dates, thus becomes one long span: it makes no file a stray, and the names alone decide.

use std::path::Path;
use std::time::{Duration, SystemTime};

use gleaner_fs::Metadata;

use super::File;

/// No tool is idle for this long between two small files.
pub(super) const PAUSE: Duration = Duration::from_secs(1);
/// In bytes a second. A large file is dated when its last byte is written.
const SLOWEST_COPY: u64 = 5 << 20;
/// A file that is further than this from all the tool's work is not the tool's.
pub(super) const MINUTE: Duration = Duration::from_mins(1);
/// Nobody writes so many files, or bytes, by hand without a pause.
const MANY_FILES: usize = 50;
const MANY_BYTES: u64 = 64 << 20;
/// In bytes a second. A linker or a packer writes nothing until its whole result is ready.
const SLOWEST_TOOL: u64 = 1 << 20;
const LONGEST_SILENCE: Duration = Duration::from_mins(15);

pub(super) fn date_of(file: impl AsRef<Path>) -> Option<SystemTime> {
    Some(gleaner_fs::stat(file.as_ref()).ok()?.modified)
}

/// The date by which half of the files had been written.
pub(super) fn middle(files: &[File], date: impl Fn(&File) -> SystemTime) -> Option<SystemTime> {
    let mut dates: Vec<_> = files.iter().map(date).collect();
    let middle = dates.len().checked_sub(1)? / 2;
    Some(*dates.select_nth_unstable(middle).1)
}

pub(super) fn time_to_write(bytes: u64) -> Duration {
    Duration::from_secs(bytes / SLOWEST_COPY)
}

/// The date of the file that ends the first pause since `start`.
pub(super) fn first_after_a_pause(
    files: &[File],
    start: SystemTime,
    date: impl Fn(&File) -> SystemTime,
) -> Option<SystemTime> {
    let mut later: Vec<_> = files.iter().filter(|file| date(file) > start).collect();
    later.sort_by_key(|file| date(file));
    let mut previous = start;
    let first = later.into_iter().find(|file| {
        let gap = date(file).duration_since(std::mem::replace(&mut previous, date(file)));
        gap.is_ok_and(|gap| gap > PAUSE + time_to_write(file.metadata.length))
    });
    first.map(date)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Span {
    pub(super) start: SystemTime,
    pub(super) end: SystemTime,
}

impl Span {
    pub(super) fn at(moment: SystemTime) -> Self {
        Self { start: moment, end: moment }
    }

    fn distance(self, other: Self) -> Duration {
        self.start.max(other.start).duration_since(self.end.min(other.end)).unwrap_or_default()
    }
}

/// When a tool was active: spans in order, of which no two touch.
#[derive(Clone, Debug, Default)]
pub(super) struct ActiveTimes(Vec<Span>);

impl FromIterator<Span> for ActiveTimes {
    fn from_iter<All: IntoIterator<Item = Span>>(spans: All) -> Self {
        let mut spans = Vec::from_iter(spans);
        spans.sort_unstable();
        spans.dedup_by(|next, last| {
            let touches = last.distance(*next) <= PAUSE;
            last.end = if touches { last.end.max(next.end) } else { last.end };
            touches
        });
        Self(spans)
    }
}

impl ActiveTimes {
    pub(super) fn start(&self) -> Option<SystemTime> {
        self.0.first().map(|span| span.start)
    }

    /// How far `span` is from the nearest of its spans.
    pub(super) fn distance(&self, span: Span) -> Duration {
        let next = self.0.partition_point(|its| its.end < span.start);
        let around = self.0.iter().skip(next.saturating_sub(1)).take(2);
        around.map(|its| its.distance(span)).min().unwrap_or(Duration::MAX)
    }

    fn reaches(&self, span: Span, reach: Duration) -> bool {
        self.distance(span) <= reach
    }

    pub(super) fn is_amid(&self, moment: SystemTime) -> bool {
        self.reaches(Span::at(moment), PAUSE)
    }

    pub(super) fn is_near(&self, moment: SystemTime) -> bool {
        self.reaches(Span::at(moment), MINUTE)
    }

    /// Whether the tool was still active at `moment`, or again within a minute.
    pub(super) fn goes_on_after(&self, moment: SystemTime) -> bool {
        self.reaches(Span { start: moment, end: moment + MINUTE }, Duration::ZERO)
    }

    /// This and what was written straight before or after it.
    pub(super) fn with_unbroken(&self, bursts: &[Burst]) -> Self {
        let joins = |burst: &&Burst| self.reaches(burst.span, PAUSE + burst.lead);
        self.0.iter().copied().chain(bursts.iter().filter(joins).map(|its| its.span)).collect()
    }

    /// The same, and also the bursts that only a program can have written, as long as one follows
    /// on another. A long build has such pauses, and so has a long copy.
    pub(super) fn with_all(&self, bursts: &[Burst]) -> Self {
        let mut spans = self.with_unbroken(bursts).0;
        let unbroken = Self(spans.clone());
        let large: Vec<_> =
            bursts.iter().filter(|burst| burst.is_too_large_for_a_person()).collect();
        for order in [large.clone(), large.into_iter().rev().collect()] {
            let mut last = None::<Span>;
            for burst in order {
                let reach = Duration::from_secs(burst.bytes / SLOWEST_TOOL);
                let reach = reach.clamp(MINUTE, LONGEST_SILENCE);
                if unbroken.reaches(burst.span, reach)
                    || last.is_some_and(|last| last.distance(burst.span) <= reach)
                {
                    spans.push(*last.insert(burst.span));
                }
            }
        }
        spans.into_iter().collect()
    }
}

/// Files that were written one after another with no pause.
#[derive(Clone, Copy, Debug)]
pub(super) struct Burst {
    span: Span,
    /// How long before its date the first of them may have been begun.
    lead: Duration,
    files: usize,
    bytes: u64,
}

impl Burst {
    /// In the order of their dates.
    pub(super) fn all_of<'f>(files: impl Iterator<Item = &'f Metadata>) -> Vec<Self> {
        let of_one = |&Metadata { modified, length, .. }| Self {
            span: Span::at(modified),
            lead: time_to_write(length),
            files: 1,
            bytes: length,
        };
        let mut bursts: Vec<_> = files.map(of_one).collect();
        bursts.sort_unstable_by_key(|burst| burst.span);
        bursts.dedup_by(|next, last| {
            let follows = last.span.distance(next.span) <= PAUSE + next.lead;
            if follows {
                last.span.end = next.span.end;
                last.files += 1;
                last.bytes = last.bytes.saturating_add(next.bytes);
            }
            follows
        });
        bursts
    }

    fn is_too_large_for_a_person(&self) -> bool {
        self.files >= MANY_FILES || self.bytes >= MANY_BYTES
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(seconds: u64) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_secs(seconds)
    }

    fn burst(start: u64, end: u64, files: usize, bytes: u64) -> Burst {
        Burst { span: Span { start: at(start), end: at(end) }, lead: Duration::ZERO, files, bytes }
    }

    #[test]
    fn a_few_files_near_the_work_do_not_carry_it_further() {
        let bursts = [burst(1000, 1020, 3, 9), burst(1070, 1070, 3, 9), burst(1120, 1120, 1, 9)];
        let activity = ActiveTimes::from_iter([Span::at(at(1000))]).with_all(&bursts);
        let near = [939, 940, 1080, 1081, 1120].map(|moment| activity.is_near(at(moment)));
        assert_eq!(near, [false, true, true, false, false]);
    }

    #[test]
    fn what_only_a_program_writes_carries_it_both_ways_until_a_longer_pause() {
        let many = [500, 900, 950, 1050, 1100, 1500].map(|start| burst(start, start, 50, 9));
        let activity = ActiveTimes::from_iter([Span::at(at(1000))]).with_all(&many);
        let near = [500, 850, 1150, 1500].map(|moment| activity.is_near(at(moment)));
        assert_eq!(near, [false, true, true, false]);
        for (start, is_near) in [(1250, true), (1350, false)] {
            let linked = [burst(start, start, 1, 300 << 20)];
            let activity = ActiveTimes::from_iter([Span::at(at(1000))]).with_all(&linked);
            assert_eq!(activity.is_near(at(start)), is_near);
        }
    }
}
