//! What each item of a plan gives back, and what its backup takes.

use std::collections::{HashMap, HashSet};

use gleaner_fs::{Footprint, attribute};

use super::Plan;
use super::decision::{Decision, Status};
use crate::kinds::{ItemId, Survey};
use crate::model::Proof;

#[derive(Clone, Copy, Default)]
pub(crate) struct BackupSize {
    /// Bytes of the item itself, which are not freed until they leave the attic.
    pub(crate) moved: u64,
    /// Bytes that are written to the attic for it, such as a pack of commits.
    added: u64,
    /// Bytes that are written to the shelf instead, where the attic's cap does not count them.
    pub(crate) shelved: u64,
}

impl BackupSize {
    pub(crate) fn in_attic(self) -> u64 {
        self.moved + self.added
    }
}

impl Decision {
    /// What its backup takes, or would take if the plan had not spared it.
    pub(crate) fn backup_size(&self, survey: &Survey) -> BackupSize {
        let mut size = BackupSize::default();
        let (Status::Pending(proof) | Status::Ended(proof, _) | Status::Spared(proof, _)) =
            self.status
        else {
            return size;
        };
        match (self.id, proof) {
            (_, Proof::Duplicate | Proof::Compressible) => {}
            (ItemId::Tree(tree), Proof::Shelved) => {
                let estimate = survey[tree].estimate.iter().flatten().map(|its| its.bytes).next();
                size.shelved = estimate.or(survey[tree].shelf_forecast).unwrap_or(0);
            }
            (ItemId::Tree(tree), _) if let Some(contents) = &survey[tree].contents => {
                (size.moved, size.added) = (contents.copied_bytes(), contents.history_bytes);
            }
            (ItemId::Entry(entry), _) if survey.bucket(entry).is_history => {
                let compressed = survey.compressed.get(survey[entry].path()).copied();
                size.moved = compressed.unwrap_or(survey[entry].size().max(1));
            }
            _ => {}
        }
        size
    }

    /// Its footprint, if that does not depend on what else goes.
    pub(crate) fn footprint_alone(&self, survey: &Survey) -> Option<Footprint> {
        let shrinks_by = |bytes| Some(Footprint { bytes, ..Footprint::default() });
        match (self.id, self.proof()) {
            (id, Some(Proof::Duplicate | Proof::Compressible)) => {
                shrinks_by(survey.savings[&id].bytes)
            }
            (ItemId::Cache(cache), _) if self.goes() => {
                shrinks_by(survey[cache].pruned.map_or(0, |it| it.freed))
            }
            (ItemId::Entry(entry), _) => {
                Some(self.less_its_backup(survey, survey[entry].usage.alone()?))
            }
            _ => None,
        }
    }

    fn less_its_backup(&self, survey: &Survey, whole: Footprint) -> Footprint {
        let BackupSize { moved, shelved, .. } =
            if self.goes() { self.backup_size(survey) } else { return whole };
        let beyond_bytes = (moved + shelved).saturating_sub(whole.bytes);
        Footprint {
            bytes: whole.bytes.saturating_sub(moved + shelved),
            snapshot_bytes: whole.snapshot_bytes.saturating_sub(beyond_bytes),
            ..whole
        }
    }
}

/// The footprint of each item, if all of them go. A hard-linked file counts only if all its links are among them,
/// and a scrap only if its host is not.
pub(crate) fn footprints<'d>(
    survey: &Survey,
    decisions: impl Iterator<Item = &'d Decision> + Clone,
) -> impl Iterator<Item = Footprint> {
    let hosts: HashSet<_> = survey.scraps.iter().filter_map(|scrap| scrap.host).collect();
    let going = decisions
        .clone()
        .take_while(|_| !hosts.is_empty())
        .filter(|it| it.goes() && hosts.contains(&it.id));
    let going: HashSet<_> = going.map(|it| it.id).collect();
    let alone = move |decision: &Decision| match survey.host(decision.id) {
        Some(host) if going.contains(&host) => Some(Footprint::default()),
        _ => decision.footprint_alone(survey),
    };
    let linked = decisions.clone().filter(|decision| alone(decision).is_none());
    let usages: Vec<_> = linked.flat_map(|decision| survey.usages(decision.id)).collect();
    let mut parts = attribute(usages.into_iter()).into_iter();
    decisions.map(move |decision| {
        alone(decision).unwrap_or_else(|| {
            let mut whole = Footprint::default();
            parts.by_ref().take(survey.usages(decision.id).count()).for_each(|part| whole += part);
            decision.less_its_backup(survey, whole)
        })
    })
}

impl Plan {
    /// Each decision with its footprint. What goes, what is held and what is within its limits are sized
    /// apart, so that the other sizes are the same in a brief report, which leaves out the last.
    pub(crate) fn sized<'p>(
        &'p self,
        survey: &'p Survey,
    ) -> impl Iterator<Item = (&'p Decision, Footprint)> {
        let group = |decision: &Decision| {
            if decision.goes() { 0 } else { 1 + usize::from(decision.is_within_limits()) }
        };
        let listed = self.decisions.iter().filter(|decision| !decision.is_summed);
        let mut groups = [0, 1, 2]
            .map(|its| footprints(survey, listed.clone().filter(move |it| group(it) == its)));
        let mut taken_from = HashMap::<_, u64>::new();
        let scraps = self
            .decisions
            .iter()
            .rev()
            .take_while(|it| it.id.scrap().is_some())
            .filter(|it| it.goes());
        for (scrap, footprint) in scraps.clone().zip(footprints(survey, scraps)) {
            *taken_from.entry(survey.host(scrap.id)).or_default() += footprint.bytes;
        }
        self.decisions.iter().map(move |decision| {
            let footprint = if decision.is_summed {
                decision.footprint_alone(survey)
            } else {
                groups[group(decision)].next()
            };
            let mut footprint = footprint.unwrap_or_default();
            if !taken_from.is_empty() && !decision.goes() {
                let taken = taken_from.get(&Some(decision.id));
                footprint.bytes = footprint.bytes.saturating_sub(taken.copied().unwrap_or(0));
            }
            (decision, footprint)
        })
    }
}
