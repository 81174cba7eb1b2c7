//! How much of a project's list of closed pull requests has been read, and which page is next.
//!
//! The list is sorted by last update, the latest first, so its entries move down from day to day.
//! What has been read is therefore kept as stretches of time. A page number is only a guess at where
//! a stretch ends, and each jump to one is checked against the dates on that page.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::CLOCK_SKEW;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Coverage {
    /// Every pull request that was last updated before this has been seen.
    complete_until: Option<Timestamp>,
    /// What has been seen of the time since, the latest first.
    #[serde(default)]
    stretches: Vec<Stretch>,
}

/// Every pull request that was last updated between these two moments has been seen.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Stretch {
    newest: Timestamp,
    oldest: Timestamp,
    /// The page that `oldest` was on, or not far above, while `newest` was on the first.
    page: usize,
}

impl Coverage {
    pub(super) fn cursor(&self, now: Timestamp) -> Cursor {
        // A date in the future would make all that happens until then look as if it had been read.
        let believable = now.checked_add(CLOCK_SKEW).unwrap_or(now);
        let mut earlier = self.clone();
        earlier.complete_until.take_if(|until| *until > believable);
        earlier.stretches.retain(|stretch| stretch.newest <= believable);
        let (newest, oldest) = (None, None);
        Cursor { earlier, believable, newest, oldest, page: 0, next_page: 1, is_complete: false }
    }
}

/// One run's way down the list. It starts at the top, and skips what earlier runs have read.
pub(super) struct Cursor {
    /// What earlier runs have read, less what this one has joined to its own stretch.
    earlier: Coverage,
    believable: Timestamp,
    newest: Option<Timestamp>,
    oldest: Option<Timestamp>,
    /// The last page that was read with no gap above it.
    page: usize,
    next_page: usize,
    is_complete: bool,
}

impl Cursor {
    pub(super) fn next_page(&self) -> usize {
        self.next_page
    }

    /// Whether all that was updated at `moment` or later has been seen.
    pub(super) fn has_reached(&self, moment: Timestamp) -> bool {
        self.is_complete || self.oldest.is_some_and(|oldest| oldest < moment)
    }

    /// Takes in when each entry of the next page was updated, and returns all that is covered now.
    pub(super) fn record(&mut self, dates: Vec<Option<Timestamp>>, has_more: bool) -> Coverage {
        let mut dates = dates.into_iter().collect::<Option<Vec<_>>>().unwrap_or_default();
        dates.retain(|date| *date <= self.believable);
        if self.is_jumping() && dates.first().copied() <= self.oldest {
            // The page begins below what has been read, so there may be a gap.
            self.next_page -= 1;
            return self.coverage();
        }
        self.page = self.next_page;
        self.next_page += 1;
        self.newest = self.newest.max(dates.iter().copied().max());
        self.is_complete = !has_more;
        // A page that is out of order says nothing about the pages below it.
        if let Some(&last) = dates.last().filter(|_| dates.is_sorted_by(|a, b| a >= b)) {
            self.extend_to(last);
        }
        self.coverage()
    }

    /// Extends this run's stretch down to `last`, and over the earlier stretches that it then meets.
    fn extend_to(&mut self, last: Timestamp) {
        let mut oldest = self.oldest.map_or(last, |oldest| oldest.min(last));
        for met in self.earlier.stretches.extract_if(.., |stretch| last < stretch.newest) {
            if met.oldest < oldest {
                oldest = met.oldest;
                // Its top has moved from the first page to this one, and its end about as far.
                self.next_page = self.next_page.max(met.page.saturating_add(self.page - 1));
            }
        }
        self.oldest = Some(oldest);
        self.is_complete |= self.earlier.complete_until.is_some_and(|until| oldest < until);
    }

    fn is_jumping(&self) -> bool {
        self.next_page > self.page + 1
    }

    fn coverage(&self) -> Coverage {
        let mut coverage = self.earlier.clone();
        if self.is_complete {
            coverage.complete_until = coverage.complete_until.max(self.newest);
            coverage.stretches.clear();
        } else if let Some((newest, oldest)) = self.newest.zip(self.oldest)
            && oldest < newest
        {
            let page = if self.is_jumping() { self.next_page } else { self.page };
            coverage.stretches.insert(0, Stretch { newest, oldest, page });
        }
        coverage
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    /// Pull requests are closed, updated and reopened between runs that are each cut short.
    #[test]
    fn a_cursor_that_reaches_a_moment_has_missed_nothing_since() {
        const PER_PAGE: usize = 5;
        let at = |second| Timestamp::from_second(second).unwrap();
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            // Each entry is a number and the second of its last update. Some share a second.
            let mut list: Vec<(i64, i64)> = (0..150).rev().map(|it| (it, it / 2)).collect();
            let (mut clock, mut coverage, mut seen) = (150, Coverage::default(), BTreeSet::new());
            let mut finished = 0;
            for _ in 0..40 {
                let most_changes = random.choice([2, 4, 40]).unwrap();
                for _ in 0..random.usize(0..most_changes) {
                    clock += 1;
                    match random.u8(0..4) {
                        0 => drop(list.remove(random.usize(0..list.len()))),
                        1 => {
                            let (number, _) = list.remove(random.usize(0..list.len()));
                            list.insert(0, (number, clock));
                        }
                        _ => list.insert(0, (clock, clock)),
                    }
                }
                let needed = if random.bool() { -1 } else { random.i64(0..clock) };
                let mut cursor = coverage.cursor(at(clock));
                for _ in 0..10 {
                    let number = cursor.next_page();
                    let page = list.chunks(PER_PAGE).nth(number - 1).unwrap_or_default();
                    seen.extend(page.iter().map(|(number, _)| *number));
                    let dates = page.iter().map(|(_, second)| Some(at(*second))).collect();
                    coverage = cursor.record(dates, list.len() > number * PER_PAGE);
                    if cursor.has_reached(at(needed)) {
                        let missed = list.iter().find(|it| it.1 >= needed && !seen.contains(&it.0));
                        assert_eq!(missed, None, "seed {seed}");
                        finished += usize::from(needed < 0);
                        break;
                    }
                }
            }
            assert!(finished > 0, "seed {seed} never got to the end");
        }
    }
}
