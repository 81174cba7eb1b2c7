//! Decides which entries a store's limits ask for. This reads nothing.
//!
//! There are four passes, and each sees what the ones before it have left: caches whose project is gone and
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
pub(crate) struct Piece {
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
pub(crate) enum Fate {
    Stays,
    /// A cap or the budget would take it, but for the floor.
    Newest,
    Goes(Proof),
}

pub(crate) struct Fates {
    pub(crate) fates: Vec<Fate>,
    /// The limits that cannot be met: a bucket's or the store's, and by how many bytes.
    pub(crate) unmet: Vec<(Option<usize>, u64)>,
}

/// Of two pieces with one date, that with the lesser `name` counts as the older.
pub(crate) fn run<Name: Ord>(
    (pieces, name): (&[Piece], impl Fn(usize) -> Name),
    buckets: &[Limits],
    budget: Option<u64>,
    now: SystemTime,
) -> Fates {
    let by_age = |piece: &Piece| match buckets[piece.bucket].ttl {
        _ if piece.status != Status::Free => Fate::Stays,
        _ if let Some(proof) = piece.spent => Fate::Goes(proof),
        Some(ttl) if now.duration_since(piece.last_active).is_ok_and(|age| age > ttl) => {
            Fate::Goes(Proof::Expired)
        }
        _ => Fate::Stays,
    };
    let mut outcome = Fates { fates: pieces.iter().map(by_age).collect(), unmet: Vec::new() };

    let is_left = |fates: &[Fate], index: usize| {
        pieces[index].status != Status::Gone && !matches!(fates[index], Fate::Goes(_))
    };
    let left = (0..pieces.len()).filter(|&index| is_left(&outcome.fates, index));
    // Most stores are within their limits, and then nothing need be sorted.
    let mut totals = vec![0; buckets.len()];
    left.clone().for_each(|index| totals[pieces[index].bucket] += pieces[index].bytes);
    let limits = buckets.iter().map(|bucket| bucket.cap).chain([budget]);
    let totals = totals.iter().copied().chain([totals.iter().sum()]);
    if totals.zip(limits).all(|(total, limit)| limit.is_none_or(|limit| total <= limit)) {
        return outcome;
    }
    let mut oldest_first: Vec<_> = left.collect();
    oldest_first.sort_unstable_by(|&a, &b| {
        pieces[a].last_used.cmp(&pieces[b].last_used).then_with(|| name(a).cmp(&name(b)))
    });
    let mut room: Vec<_> = buckets.iter().map(|bucket| bucket.keep_newest).collect();
    let mut is_floor = vec![false; pieces.len()];
    for &index in oldest_first.iter().rev() {
        let room = &mut room[pieces[index].bucket];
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
            is_left(&outcome.fates, *index)
                && bucket.is_none_or(|bucket| pieces[*index].bucket == bucket)
        };
        let counted: Vec<_> = oldest_first.iter().copied().filter(is_counted).collect();
        let mut total: u64 = counted.iter().map(|&index| pieces[index].bytes).sum();
        for index in counted
            .into_iter()
            .filter(|&index| pieces[index].status == Status::Free && pieces[index].bytes > 0)
        {
            if total <= limit {
                break;
            } else if is_floor[index] {
                outcome.fates[index] = Fate::Newest;
            } else {
                outcome.fates[index] = Fate::Goes(proof);
                total -= pieces[index].bytes;
            }
        }
    }
    // Counted last, since the budget can bring a bucket no further than its own cap did.
    let caps = buckets.iter().enumerate().map(|(bucket, limits)| (Some(bucket), limits.cap));
    for (bucket, limit) in
        caps.chain([(None, budget)]).filter_map(|(bucket, limit)| Some((bucket, limit?)))
    {
        let left = oldest_first.iter().filter(|&&index| {
            is_left(&outcome.fates, index)
                && bucket.is_none_or(|bucket| pieces[index].bucket == bucket)
        });
        let over = left.map(|&index| pieces[index].bytes).sum::<u64>().saturating_sub(limit);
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

    fn generate(seed: u64) -> (Vec<Piece>, Vec<Limits>, Option<u64>) {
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
        let piece = |seconds| Piece {
            bucket: random.usize(..3),
            bytes: random.u64(1..100),
            last_active: at(seconds),
            last_used: at(seconds),
            spent: (random.u8(..10) == 0).then_some(Proof::Orphaned),
            status: if random.u8(..5) == 0 { Status::Held } else { Status::Free },
        };
        (times.into_iter().map(piece).collect(), buckets, budget)
    }

    #[test]
    fn the_passes_keep_their_promises() {
        let mut proofs_seen = Vec::new();
        for seed in 0..3_000 {
            let (pieces, buckets, budget) = generate(seed);
            let Fates { fates, unmet } = run((&pieces, |index| index), &buckets, budget, at(1_000));
            let all = || pieces.iter().zip(&fates);
            let left =
                || all().filter(|(_, fate)| !matches!(fate, Fate::Goes(_))).map(|(piece, _)| piece);
            let is_floor = |piece: &Piece| {
                left()
                    .filter(|other| {
                        other.bucket == piece.bucket && other.last_used > piece.last_used
                    })
                    .count()
                    < buckets[piece.bucket].keep_newest
            };
            for (piece, fate) in all() {
                let is_expired =
                    buckets[piece.bucket].ttl.is_some_and(|ttl| piece.last_used + ttl < at(1_000));
                match piece.status {
                    Status::Held => assert_eq!(*fate, Fate::Stays, "{seed}"),
                    _ if piece.spent.is_some() => {
                        assert_eq!(*fate, Fate::Goes(Proof::Orphaned), "{seed}");
                    }
                    _ if is_expired => assert_eq!(*fate, Fate::Goes(Proof::Expired), "{seed}"),
                    _ => assert!(!matches!(fate, Fate::Goes(_)) || !is_floor(piece), "{seed}"),
                }
                proofs_seen.extend((!proofs_seen.contains(fate)).then_some(*fate));
            }
            let caps = (0..3).map(|bucket| (Some(bucket), buckets[bucket].cap, Proof::OverCap));
            for (bucket, limit, proof) in caps.chain([(None, budget, Proof::OverBudget)]) {
                let is_in = |piece: &&Piece| bucket.is_none_or(|bucket| piece.bucket == bucket);
                let taken = |proof| {
                    all()
                        .filter(move |(_, fate)| **fate == Fate::Goes(proof))
                        .map(|(piece, _)| piece)
                        .filter(is_in)
                };
                let total: u64 = left().filter(is_in).map(|piece| piece.bytes).sum();
                let could_go = || {
                    left()
                        .filter(is_in)
                        .filter(|piece| piece.status == Status::Free && !is_floor(piece))
                };
                let is_over = limit.is_some_and(|limit| total > limit);
                assert_eq!(is_over, unmet.iter().any(|(its, _)| *its == bucket), "{seed}");
                assert!(!is_over || could_go().count() == 0, "{seed}: a limit could have been met");
                if let Some(last) = taken(proof).max_by_key(|piece| piece.last_used) {
                    let later: u64 = taken(Proof::OverBudget)
                        .filter(|_| bucket.is_some())
                        .map(|piece| piece.bytes)
                        .sum();
                    assert!(
                        total + later + last.bytes > limit.unwrap(),
                        "{seed}: more went than needed"
                    );
                    assert!(
                        could_go().all(|piece| piece.last_used > last.last_used),
                        "{seed}: not oldest first"
                    );
                }
            }
            // What has gone is never offered again, and nothing else follows it.
            let after = all().map(|(piece, fate)| Piece {
                status: if matches!(fate, Fate::Goes(_)) { Status::Gone } else { piece.status },
                ..*piece
            });
            assert!(
                run((&after.collect::<Vec<_>>(), |index| index), &buckets, budget, at(1_000))
                    .fates
                    .iter()
                    .all(|fate| !matches!(fate, Fate::Goes(_))),
                "{seed}"
            );
        }
        assert_eq!(proofs_seen.len(), 6);
    }
}
