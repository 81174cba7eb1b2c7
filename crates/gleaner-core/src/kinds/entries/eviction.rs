//! Decides which entries a store's limits ask for. This reads nothing.
//!
//! There are four steps, and each sees what the ones before it have left: caches whose project is gone and
//! superseded versions, entries older than their bucket's `ttl`, each bucket's cap, and the store's budget.

use std::time::{Duration, SystemTime};

use crate::model::Proof;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Limits {
    pub(crate) ttl: Option<Duration>,
    pub(crate) cap: Option<u64>,
    pub(crate) keep_newest: usize,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Candidate {
    pub(crate) bucket: usize,
    pub(crate) bytes: u64,
    /// The last sign of activity, from which it expires.
    pub(crate) last_active: SystemTime,
    /// Its place in the order in which a cap or the budget takes entries.
    pub(crate) last_used: SystemTime,
    /// The proof that nothing needs it any more, whatever the limits say.
    pub(crate) spent: Option<Proof>,
    pub(crate) status: Status,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Status {
    Free,
    /// It counts toward the totals, and never goes.
    Held,
    /// It counts toward nothing: this run has removed it already, or it is not known to be the store's.
    Gone,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Eviction {
    Stays,
    /// A cap or the budget would take it, but for the floor.
    Newest,
    Goes(Proof),
}

pub(crate) struct Evictions {
    pub(crate) evictions: Vec<Eviction>,
    /// The limits that cannot be met: a bucket's or the store's, and by how many bytes.
    pub(crate) unmet: Vec<(Option<usize>, u64)>,
}

/// Of two candidates with one date, that with the lesser `name` counts as the older.
pub(crate) fn run<Name: Ord>(
    (candidates, name): (&[Candidate], impl Fn(usize) -> Name),
    buckets: &[Limits],
    budget: Option<u64>,
    now: SystemTime,
) -> Evictions {
    let by_age = |candidate: &Candidate| match buckets[candidate.bucket].ttl {
        _ if candidate.status != Status::Free => Eviction::Stays,
        _ if let Some(proof) = candidate.spent => Eviction::Goes(proof),
        Some(ttl) if now.duration_since(candidate.last_active).is_ok_and(|age| age > ttl) => {
            Eviction::Goes(Proof::Expired)
        }
        _ => Eviction::Stays,
    };
    let mut outcome =
        Evictions { evictions: candidates.iter().map(by_age).collect(), unmet: Vec::new() };

    let is_left = |evictions: &[Eviction], index: usize| {
        candidates[index].status != Status::Gone && !matches!(evictions[index], Eviction::Goes(_))
    };
    let left = (0..candidates.len()).filter(|&index| is_left(&outcome.evictions, index));
    // Most stores are within their limits, and then nothing need be sorted.
    let mut totals = vec![0; buckets.len()];
    left.clone().for_each(|index| totals[candidates[index].bucket] += candidates[index].bytes);
    let limits = buckets.iter().map(|bucket| bucket.cap).chain([budget]);
    let totals = totals.iter().copied().chain([totals.iter().sum()]);
    if totals.zip(limits).all(|(total, limit)| limit.is_none_or(|limit| total <= limit)) {
        return outcome;
    }
    let mut oldest_first: Vec<_> = left.collect();
    oldest_first.sort_unstable_by(|&a, &b| {
        candidates[a].last_used.cmp(&candidates[b].last_used).then_with(|| name(a).cmp(&name(b)))
    });
    let mut room: Vec<_> = buckets.iter().map(|bucket| bucket.keep_newest).collect();
    let mut is_floor = vec![false; candidates.len()];
    for &index in oldest_first.iter().rev() {
        let room = &mut room[candidates[index].bucket];
        is_floor[index] = *room > 0;
        *room = room.saturating_sub(1);
    }

    let caps = buckets
        .iter()
        .enumerate()
        .map(|(bucket, limits)| (Some(bucket), limits.cap, Proof::OverCap));
    for (bucket, limit, proof) in caps.chain([(None, budget, Proof::OverBudget)]) {
        let Some(limit) = limit else { continue };
        let is_counted = |index: &usize| {
            is_left(&outcome.evictions, *index)
                && bucket.is_none_or(|bucket| candidates[*index].bucket == bucket)
        };
        let counted: Vec<_> = oldest_first.iter().copied().filter(is_counted).collect();
        let mut total: u64 = counted.iter().map(|&index| candidates[index].bytes).sum();
        for index in counted.into_iter().filter(|&index| {
            candidates[index].status == Status::Free && candidates[index].bytes > 0
        }) {
            if total <= limit {
                break;
            } else if is_floor[index] {
                outcome.evictions[index] = Eviction::Newest;
            } else {
                outcome.evictions[index] = Eviction::Goes(proof);
                total -= candidates[index].bytes;
            }
        }
    }
    // Counted last, since the budget can bring a bucket no further than its own cap did.
    let caps = buckets.iter().enumerate().map(|(bucket, limits)| (Some(bucket), limits.cap));
    for (bucket, limit) in
        caps.chain([(None, budget)]).filter_map(|(bucket, limit)| Some((bucket, limit?)))
    {
        let left = oldest_first.iter().filter(|&&index| {
            is_left(&outcome.evictions, index)
                && bucket.is_none_or(|bucket| candidates[index].bucket == bucket)
        });
        let over = left.map(|&index| candidates[index].bytes).sum::<u64>().saturating_sub(limit);
        outcome.unmet.extend((over > 0).then_some((bucket, over)));
    }
    outcome
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(seconds: u64) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_secs(seconds)
    }

    fn generate(seed: u64) -> (Vec<Candidate>, Vec<Limits>, Option<u64>) {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut maybe = |most| random.bool().then(|| random.u64(1..most));
        let limits = |keep_newest| Limits {
            ttl: maybe(1_000).map(Duration::from_secs),
            cap: maybe(600),
            keep_newest,
        };
        let buckets: Vec<_> = [0, 1, 2].map(limits).into();
        let budget = maybe(1_500);
        let mut times: Vec<_> = (0..1_000).collect();
        random.shuffle(&mut times);
        times.truncate(random.usize(..40));
        let candidate = |seconds| Candidate {
            bucket: random.usize(..3),
            bytes: random.u64(1..100),
            last_active: at(seconds),
            last_used: at(seconds),
            spent: (random.u8(..10) == 0).then_some(Proof::Orphaned),
            status: if random.u8(..5) == 0 { Status::Held } else { Status::Free },
        };
        (times.into_iter().map(candidate).collect(), buckets, budget)
    }

    #[test]
    fn the_passes_keep_their_promises() {
        let mut proofs_seen = Vec::new();
        for seed in 0..3_000 {
            let (candidates, buckets, budget) = generate(seed);
            let Evictions { evictions, unmet } =
                run((&candidates, |index| index), &buckets, budget, at(1_000));
            let all = || candidates.iter().zip(&evictions);
            let left = || {
                all()
                    .filter(|(_, eviction)| !matches!(eviction, Eviction::Goes(_)))
                    .map(|(candidate, _)| candidate)
            };
            let is_floor = |candidate: &Candidate| {
                left()
                    .filter(|other| {
                        other.bucket == candidate.bucket && other.last_used > candidate.last_used
                    })
                    .count()
                    < buckets[candidate.bucket].keep_newest
            };
            for (candidate, eviction) in all() {
                let is_expired = buckets[candidate.bucket]
                    .ttl
                    .is_some_and(|ttl| candidate.last_used + ttl < at(1_000));
                match candidate.status {
                    Status::Held => assert_eq!(*eviction, Eviction::Stays, "{seed}"),
                    _ if candidate.spent.is_some() => {
                        assert_eq!(*eviction, Eviction::Goes(Proof::Orphaned), "{seed}");
                    }
                    _ if is_expired => {
                        assert_eq!(*eviction, Eviction::Goes(Proof::Expired), "{seed}");
                    }
                    _ => assert!(
                        !matches!(eviction, Eviction::Goes(_)) || !is_floor(candidate),
                        "{seed}"
                    ),
                }
                proofs_seen.extend((!proofs_seen.contains(eviction)).then_some(*eviction));
            }
            let caps = (0..3).map(|bucket| (Some(bucket), buckets[bucket].cap, Proof::OverCap));
            for (bucket, limit, proof) in caps.chain([(None, budget, Proof::OverBudget)]) {
                let is_in =
                    |candidate: &&Candidate| bucket.is_none_or(|bucket| candidate.bucket == bucket);
                let taken = |proof| {
                    all()
                        .filter(move |(_, eviction)| **eviction == Eviction::Goes(proof))
                        .map(|(candidate, _)| candidate)
                        .filter(is_in)
                };
                let total: u64 = left().filter(is_in).map(|candidate| candidate.bytes).sum();
                let could_go = || {
                    left().filter(is_in).filter(|candidate| {
                        candidate.status == Status::Free && !is_floor(candidate)
                    })
                };
                let is_over = limit.is_some_and(|limit| total > limit);
                assert_eq!(is_over, unmet.iter().any(|(its, _)| *its == bucket), "{seed}");
                assert!(!is_over || could_go().count() == 0, "{seed}: a limit could have been met");
                if let Some(last) = taken(proof).max_by_key(|candidate| candidate.last_used) {
                    let later: u64 = taken(Proof::OverBudget)
                        .filter(|_| bucket.is_some())
                        .map(|candidate| candidate.bytes)
                        .sum();
                    assert!(
                        total + later + last.bytes > limit.unwrap(),
                        "{seed}: more went than needed"
                    );
                    assert!(
                        could_go().all(|candidate| candidate.last_used > last.last_used),
                        "{seed}: not oldest first"
                    );
                }
            }
            // What has gone is never offered again, and nothing else follows it.
            let after = all().map(|(candidate, eviction)| Candidate {
                status: if matches!(eviction, Eviction::Goes(_)) {
                    Status::Gone
                } else {
                    candidate.status
                },
                ..*candidate
            });
            assert!(
                run((&after.collect::<Vec<_>>(), |index| index), &buckets, budget, at(1_000))
                    .evictions
                    .iter()
                    .all(|eviction| !matches!(eviction, Eviction::Goes(_))),
                "{seed}"
            );
        }
        assert_eq!(proofs_seen.len(), 6);
    }
}
