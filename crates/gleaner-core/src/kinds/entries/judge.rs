//! The judge of a store's entries: what holds each one, and which of the others the store's limits
//! ask for. It reads nothing.

use std::cell::LazyCell;
use std::collections::HashMap;
use std::path::Path;
use std::time::SystemTime;

use aho_corasick::AhoCorasick;
use rayon::prelude::*;

use super::eviction;
use super::eviction::{Candidate, Eviction, Status};
use super::facts::EntryFacts;
use super::limits::is_exact;
use super::projects::Whereabouts;
use super::survey::StoreFacts;
use crate::config::tool_settings::Raises;
use crate::disk::findings::Findings;
use crate::holds::claims::{Effect, LONGEST_DASHED, SessionClaim, Target, dashed};
use crate::holds::live_state::LiveState;
use crate::holds::tool_settings::Retention;
use crate::kinds::{StoreId, Survey};
use crate::model::report::timestamp;
use crate::model::text::inert;
use crate::model::threads::in_own_pool;
use crate::model::units::format_size;
use crate::model::{EntrySum, Hold, HoldKind, Proof, Reason, Verdict};

/// Whether a session works in, or below, the project that a folder on `path` is named after.
fn is_in_the_project(claim: &SessionClaim, path: &Path) -> bool {
    let Target::At(folder) = &claim.target else { return false };
    let dashed: String = dashed(&folder.to_string_lossy()).collect();
    let mut names =
        path.iter().filter_map(|name| name.to_str()).filter(|name| name.starts_with('-'));
    names.any(|name| dashed.starts_with(name.get(..LONGEST_DASHED).unwrap_or(name)))
}

/// The live state, narrowed to what can bear on one store, since it may have very many entries.
pub(crate) struct StoreJudge<'a> {
    pub(super) store: &'a StoreFacts,
    pub(super) live: &'a LiveState,
    everywhere: Vec<Hold>,
    /// Each with whether its target may lie in the store.
    claims: Vec<(&'a SessionClaim, bool)>,
    /// Finds any of their ids in a name.
    ids: Option<AhoCorasick>,
    is_used: bool,
    has_pins: bool,
    has_mounts: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Dates {
    /// When it last changed, or a session was done with it.
    active: SystemTime,
    /// The same, but by its bucket's `last_use` files where it has them.
    used: SystemTime,
}

/// What was decided about one entry, without the words. [`StoreJudge::verdict`] adds those.
#[derive(Clone, Copy)]
pub(crate) struct EntryVerdict {
    eviction: Eviction,
    is_held: bool,
    /// The proof that it would go on, but for its tool's own settings.
    spared_from: Option<Proof>,
}

impl EntryVerdict {
    /// The proof, if it goes.
    pub(crate) fn proof(self) -> Option<Proof> {
        if let (Eviction::Goes(proof), false) = (self.eviction, self.is_held) {
            Some(proof)
        } else {
            None
        }
    }

    pub(crate) fn goes(self) -> bool {
        self.proof().is_some()
    }

    /// Whether nothing holds it, whatever the limits say.
    pub(crate) fn is_free(self) -> bool {
        !self.is_held && self.spared_from.is_none()
    }

    /// Whether nothing keeps it but that no limit asks for it, as with most entries.
    pub(crate) fn is_within_limits(self) -> bool {
        self.eviction == Eviction::Stays && self.is_free()
    }
}

#[derive(Default)]
pub(crate) struct Judgement {
    /// For each entry that the run is about, with when it was last active.
    pub(crate) verdicts: Vec<Option<(EntryVerdict, SystemTime)>>,
    /// What stays only because no limit asks for it.
    pub(crate) within_limits: Vec<EntrySum>,
    /// The limits that cannot be met, in words.
    pub(crate) unmet: Vec<String>,
}

impl Survey {
    /// `goes` and `went` are as for [`StoreJudge::judge`].
    pub(crate) fn judge_store(
        &self,
        store: StoreId,
        goes: &(dyn Fn(&Path) -> bool + Sync),
        went: &[Option<bool>],
    ) -> Judgement {
        let (facts, scope) = (&self[store], &self.scope);
        // Most stores are empty, and not worth the threads.
        if facts.entries.is_empty() {
            return Judgement::default();
        }
        let is_whole = scope.covers(&facts.root);
        let is_asked = |path: &Path| is_whole || scope.covers(path) || scope.reaches_into(path);
        in_own_pool(|| StoreJudge::new(facts, &self.live).judge(&is_asked, goes, went))
    }
}

impl<'a> StoreJudge<'a> {
    pub(crate) fn new(store: &'a StoreFacts, live: &'a LiveState) -> Self {
        let bears = |claim: &&SessionClaim| match &claim.target {
            Target::Agent(name) => *name == store.agent,
            Target::Caches { store: name, .. } => *name == store.name,
            _ => {
                matches!(claim.effect, Effect::Keeps(_))
                    && (claim.distinctive_id().is_some()
                        || store.buckets.iter().any(|bucket| bucket.is_per_project)
                        || claim.is_on_tree(&store.root, None, &[]))
            }
        };
        let claims = || live.claims.iter().filter(bears);
        Self {
            store,
            live,
            everywhere: live.blind_spots(),
            claims: claims().map(|claim| (claim, claim.may_reach_into(&store.root))).collect(),
            ids: AhoCorasick::new(claims().filter_map(SessionClaim::distinctive_id)).ok(),
            is_used: live
                .processes
                .as_ref()
                .is_ok_and(|table| table.use_within(&store.root).is_some()),
            has_pins: live.may_pin_within(&store.root),
            has_mounts: live.mount_within(&store.root).is_some(),
        }
    }

    /// What holds an entry whatever the limits say, and when it was last used.
    pub(crate) fn holds(&self, entry: &EntryFacts) -> (Vec<Hold>, Dates) {
        let (live, bucket) = (self.live, &self.store.buckets[entry.bucket]);
        let mut holds = self.everywhere.clone();
        holds.extend(entry.reasons().iter().map(Reason::hold));
        let mut ended = SystemTime::UNIX_EPOCH;
        let name =
            LazyCell::new(|| entry.path().strip_prefix(&self.store.root).unwrap_or(entry.path()));
        let has_an_id = LazyCell::new(|| {
            self.ids.as_ref().is_none_or(|ids| ids.is_match(&*name.to_string_lossy()))
        });
        for &(claim, is_near) in &self.claims {
            let applies = match &claim.target {
                Target::Agent(_) | Target::Caches { .. }
                    if bucket.needs_project && entry.is_orphan() =>
                {
                    false
                }
                Target::Agent(_) => true,
                Target::Caches { project, .. } => {
                    entry.project().is_some_and(|(its, _)| its == project)
                }
                _ => {
                    (*has_an_id && claim.is_named_in(&name))
                        || (bucket.is_per_project && is_in_the_project(claim, &name))
                        || (is_near && entry.paths().any(|path| claim.is_on_tree(path, None, &[])))
                }
            };
            match &claim.effect {
                Effect::Keeps(reason) if applies => holds.push(reason.hold()),
                Effect::Ended(moment) if applies => ended = ended.max(*moment),
                _ => {}
            }
        }
        let last_used = live.leaps.carry(entry.modified.unwrap_or(live.now).max(ended));
        for path in entry.paths() {
            holds.extend(
                live.processes
                    .iter()
                    .filter(|_| self.is_used)
                    .filter_map(|table| crate::holds::judge::in_use(table, path)),
            );
            if self.has_pins {
                holds.extend(live.pins_around(path));
                holds.extend(live.pins_inside(path, &Findings::default()));
            }
            let point = self.has_mounts.then(|| live.mount_within(path)).flatten();
            holds.extend(point.map(|point| Reason::HasMount(point.clone()).hold()));
        }
        match (live.now.duration_since(last_used), self.store.grace.max(bucket.superseded)) {
            (Err(_), _) => holds.push(Reason::DatedInTheFuture.hold()),
            (Ok(idle), Some(grace)) if idle < grace => {
                holds.push(Reason::Active { idle, wait: None }.hold().lasting(last_used, grace));
            }
            _ => {}
        }
        let retentions = bucket.retentions.iter();
        holds.extend(retentions.filter_map(|asked| asked.keeps(last_used, live.now)));
        match entry.project() {
            Some((project, Whereabouts::Away)) => {
                holds.push(Reason::VolumeAway(project.clone()).hold());
            }
            Some((project, Whereabouts::InGit(revision))) => {
                let (project, revision) = (project.clone(), revision.clone());
                holds.push(Reason::ProjectInGit { project, revision }.hold());
            }
            Some((_, Whereabouts::Unknown(error))) => holds.push(error.hold()),
            _ => {}
        }
        let used = entry.used().map_or(last_used, |used| live.leaps.carry(used.max(ended)));
        (holds, Dates { active: last_used, used })
    }

    fn is_kept_history(&self, entry: &EntryFacts) -> bool {
        self.store.buckets[entry.bucket].is_history && !self.store.history_may_go
    }

    /// `goes` says whether this run removes a project. `went` says of an entry that it has already
    /// tried to remove whether that went.
    pub(crate) fn judge(
        &self,
        is_asked: &(dyn Fn(&Path) -> bool + Sync),
        goes: &(dyn Fn(&Path) -> bool + Sync),
        went: &[Option<bool>],
    ) -> Judgement {
        let StoreFacts { entries, buckets, budget, .. } = self.store;
        let candidate = |(index, entry): (usize, &EntryFacts)| {
            let (holds, dates) = self.holds(entry);
            let candidate = Candidate {
                bucket: entry.bucket,
                bytes: entry.size(),
                last_active: dates.active,
                last_used: dates.used,
                spent: match entry.project() {
                    Some((project, found)) if *found == Whereabouts::Gone || goes(project) => {
                        Some(Proof::Orphaned)
                    }
                    _ => buckets[entry.bucket].superseded.map(|_| Proof::Superseded),
                },
                status: match went.get(index).copied().flatten() {
                    Some(true) => Status::Gone,
                    // Or unmarked caches alone would evict every one that is in use, for a cap
                    // that the user never gave.
                    None if entry.reasons().contains(&Reason::NoProjectMarker)
                        && !is_exact(&buckets[entry.bucket].retentions) =>
                    {
                        Status::Gone
                    }
                    None if holds.is_empty() => Status::Free,
                    Some(false) | None => Status::Held,
                },
            };
            (candidate, !holds.is_empty())
        };
        let (mut candidates, held): (Vec<_>, Vec<_>) =
            entries.par_iter().enumerate().map(candidate).unzip();
        let limits: Vec<_> = buckets.iter().map(|bucket| bucket.limits.clone()).collect();
        let now = self.live.now;
        let name = |index: usize| (entries[index].bucket, entries[index].path().as_os_str());
        // What it would take but for its tool's own settings, which are then the reason to give.
        let unraised = self.store.unraised.as_ref();
        let unraised =
            unraised.map(|its| eviction::run((&candidates, name), &its.buckets, its.budget, now));
        // What its policy would take, had the user opted in.
        let has_kept_history = entries.iter().any(|entry| self.is_kept_history(entry));
        let if_opted_in =
            has_kept_history.then(|| eviction::run((&candidates, name), &limits, *budget, now));
        for (candidate, entry) in candidates.iter_mut().zip(entries) {
            if candidate.status == Status::Free && self.is_kept_history(entry) {
                candidate.status = Status::Held;
            }
        }
        let real = eviction::run((&candidates, name), &limits, *budget, now);

        let rule = |(index, candidate): (usize, &Candidate)| {
            let is_history = self.is_kept_history(&entries[index]);
            let eviction =
                if_opted_in.as_ref().filter(|_| is_history).unwrap_or(&real).evictions[index];
            let spared_from = match (eviction, unraised.as_ref().map(|its| its.evictions[index])) {
                (Eviction::Stays | Eviction::Newest, Some(Eviction::Goes(proof))) => Some(proof),
                _ => None,
            };
            let retentions = &buckets[candidate.bucket].retentions;
            let verdict = EntryVerdict {
                eviction,
                is_held: held[index] || is_history,
                spared_from: spared_from.filter(|&proof| raised(proof, retentions).count() > 0),
            };
            Some((verdict, candidate.last_active))
        };
        let mut verdicts: Vec<_> = candidates.par_iter().enumerate().map(rule).collect();
        let unmet = real
            .unmet
            .iter()
            .map(|&(bucket, over)| self.describe_unmet(bucket, over, &verdicts))
            .collect();
        let within = entries.par_iter().zip(&mut verdicts).filter_map(|(entry, verdict)| {
            *verdict = verdict.filter(|_| is_asked(entry.path()));
            verdict.filter(|(it, _)| it.is_within_limits()).map(|(_, active)| (entry, active))
        });
        Judgement { within_limits: self.store.sum_by_day(within, timestamp(now)), verdicts, unmet }
    }

    /// A verdict that this judge gave, with its holds.
    pub(crate) fn verdict(
        &self,
        entry: &EntryFacts,
        verdict: EntryVerdict,
        active: SystemTime,
    ) -> Verdict {
        with_holds(
            verdict.eviction,
            self.holds_behind(entry, verdict, active),
            self.is_kept_history(entry),
        )
    }

    fn holds_behind(
        &self,
        entry: &EntryFacts,
        verdict: EntryVerdict,
        active: SystemTime,
    ) -> Vec<Hold> {
        let mut holds = if verdict.is_held { self.holds(entry).0 } else { Vec::new() };
        let retentions = &self.store.buckets[entry.bucket].retentions;
        let raised = verdict.spared_from.into_iter().flat_map(|proof| raised(proof, retentions));
        holds.extend(raised.map(|asked| asked.hold(active)));
        holds
    }

    /// "1.2 GB over the cap of logs: 1.1 GB in-use, 300 MB newest"
    fn describe_unmet(
        &self,
        bucket: Option<usize>,
        over: u64,
        verdicts: &[Option<(EntryVerdict, SystemTime)>],
    ) -> String {
        let mut held: HashMap<HoldKind, u64> = HashMap::new();
        let counted = self.store.entries.iter().zip(verdicts.iter().flatten()).filter(
            |(entry, (verdict, _))| {
                bucket.is_none_or(|bucket| entry.bucket == bucket)
                    && !verdict.goes()
                    && !verdict.is_within_limits()
            },
        );
        for (entry, &(verdict, active)) in counted {
            let counts_unowned = is_exact(&self.store.buckets[entry.bucket].retentions);
            let kinds =
                (self.holds_behind(entry, verdict, active).into_iter().map(|hold| hold.kind))
                    .chain((verdict.eviction == Eviction::Newest).then_some(HoldKind::Newest))
                    .chain(self.is_kept_history(entry).then_some(HoldKind::History));
            if let Some(kind) =
                kinds.filter(|&kind| counts_unowned || kind != HoldKind::Unowned).min()
            {
                *held.entry(kind).or_default() += entry.size();
            }
        }
        let mut held = Vec::from_iter(held);
        held.sort_by_key(|&(kind, bytes)| (std::cmp::Reverse(bytes), kind));
        let held: Vec<_> =
            held.iter().map(|(kind, bytes)| format!("{} {kind}", format_size(*bytes))).collect();
        let limit = bucket.map_or("its budget".to_owned(), |bucket| {
            format!("the cap of {}", inert(&self.store.buckets[bucket].name))
        });
        format!("{} over {limit}: {}", format_size(over), held.join(", "))
    }
}

/// The settings that have raised the limit behind `proof`.
fn raised(proof: Proof, retentions: &[Retention]) -> impl Iterator<Item = &Retention> {
    let bears = move |asked: &&Retention| {
        matches!(
            (proof, asked.raises),
            // A cap can be a share of the budget.
            (Proof::Expired, Raises::Ttl)
                | (Proof::OverCap, Raises::Cap | Raises::Budget)
                | (Proof::OverBudget, Raises::Budget)
        )
    };
    retentions.iter().filter(bears)
}

fn with_holds(eviction: Eviction, mut holds: Vec<Hold>, is_kept_history: bool) -> Verdict {
    let history = || Reason::Conversation.hold();
    let lacking = match eviction {
        Eviction::Goes(_) if is_kept_history => return Verdict::keep_for(history(), holds),
        Eviction::Goes(proof) => return Verdict::of(proof, holds),
        Eviction::Newest => Reason::Newest.hold(),
        Eviction::Stays => holds.pop().unwrap_or_else(|| Reason::WithinLimits.hold()),
    };
    // No option would let such a conversation go, so none is suggested.
    let is_protected = holds.iter().chain([&lacking]).any(|hold| hold.kind == HoldKind::Protected);
    holds.extend((is_kept_history && !is_protected).then(history));
    Verdict::keep_for(lacking, holds)
}
