//! A plan that someone has seen and agreed to. It only narrows what a fresh survey lets go.

mod saved;

use std::borrow::Cow;
use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;

use super::Plan;
use crate::kinds::Survey;
use crate::model::{
    Action, Environment, Error, Item, Kind, Looked, Outcome, Proof, Report, Request, Result, Scope,
    Stance, Verdict, cannot,
};

/// File times are coarser than the clock, so an edit can be dated just before the plan it follows.
const CLOCK_SLACK: SignedDuration = SignedDuration::from_secs(2);

/// What a saved or confirmed plan allows to go.
#[derive(Clone, Debug, Deserialize)]
pub struct Consent {
    created: Option<Timestamp>,
    #[serde(deserialize_with = "saved::those_that_go")]
    items: Vec<Agreed>,
    /// The entries that the plan had in sums, each by its [`fingerprint`].
    #[serde(skip)]
    summed: HashSet<u64>,
    #[serde(default)]
    looked: Looked,
}

#[derive(Clone, Debug, Deserialize)]
struct Agreed {
    kind: Kind,
    path: Box<Path>,
    tree: Option<Box<Path>>,
    branch: Option<Box<str>>,
    verdict: Stance,
    #[serde(default, rename = "reason", deserialize_with = "saved::proof")]
    proof: Option<Proof>,
    identity: Option<Box<str>>,
    command: Option<Box<str>>,
    last_active: Option<Timestamp>,
}

impl Consent {
    /// Consent to everything that `plan` lets go.
    pub fn to(plan: &Report) -> Self {
        let agree = |item: &Item| Agreed {
            kind: item.kind,
            path: item.path.as_path().into(),
            tree: item.tree.as_deref().map(Into::into),
            branch: item.branch.as_deref().map(Into::into),
            verdict: Stance::Reclaim,
            proof: if let Verdict::Reclaim(proof) = item.verdict { Some(proof) } else { None },
            identity: item.identity.as_deref().map(Into::into),
            command: item.command.as_deref().map(Into::into),
            last_active: item.last_active,
        };
        let going = plan.items.iter().filter(|item| item.goes() && plan.action != Action::Compact);
        let (sums, items): (Vec<_>, Vec<_>) = going.partition(|item| item.sum.is_some());
        let parts = sums.into_iter().flat_map(Item::parts).flatten();
        Self {
            created: Some(plan.created),
            items: items.into_iter().map(agree).collect(),
            summed: parts.map(|entry| fingerprint(&entry)).collect(),
            looked: plan.looked.clone(),
        }
    }

    /// The PATHs that the plan was made for.
    pub(crate) fn paths(&self) -> &[PathBuf] {
        &self.looked.paths
    }

    /// Leaves in `plan` only what was agreed to and has not changed since. Notes there what was
    /// agreed to and is unknown to the fresh survey.
    pub(crate) fn narrow(&self, plan: &mut Plan, survey: &Survey) {
        let mut open = Unclaimed::new(&self.items);
        let mut summed = self.summed.len();
        let mut stays_in_plan = |item: &mut Item| {
            if item.kind == Kind::Entry && item.goes() && self.summed.contains(&fingerprint(item)) {
                summed = summed.saturating_sub(1);
                return true;
            }
            let Some(agreed) = open.claim(item) else { return !item.verdict.is_reclaim() };
            if let Some(change) = self.change(agreed, item) {
                item.verdict = agreed.verdict();
                item.end(Outcome::Skipped, change);
            }
            true
        };
        plan.entries.retain_mut(|entry| stays_in_plan(&mut entry.item));
        for bulk in &mut plan.bulks {
            plan.entries.extend(bulk.narrow(survey, &mut stays_in_plan));
        }
        plan.lost = open.rest().map(Agreed::as_lost).collect();
        plan.lost.sort_by(|a, b| a.path.cmp(&b.path));
        plan.lost_from_sums = summed;
    }

    fn change(&self, agreed: &Agreed, item: &Item) -> Option<String> {
        if let Some(hold) = item.verdict.holds().first() {
            return Some(format!("{}: {} ({})", hold.kind, hold.detail, hold.release));
        }
        if agreed.identity.is_some() && agreed.identity.as_deref() != item.identity.as_deref() {
            return Some(
                if item.kind == Kind::Branch {
                    "it has moved since the plan was made"
                } else {
                    "the path now names something else"
                }
                .to_owned(),
            );
        }
        if agreed.command.is_some() && agreed.command.as_deref() != item.command.as_deref() {
            return Some("its command is no longer the one in the plan".to_owned());
        }
        let is_later = |(active, created): (Timestamp, Timestamp)| {
            created.duration_since(active) < CLOCK_SLACK
        };
        let edited = item.last_active != agreed.last_active
            && item.last_active.zip(self.created).is_some_and(is_later);
        edited.then(|| "it was changed after the plan was made".to_owned())
    }
}

/// What tells items apart. A saved path is text, so two that are not UTF-8 can look alike; identities then
/// differ.
type Name<'a> = (Kind, Cow<'a, str>, Option<&'a str>);

/// What was agreed to, in the order of its names, and whether the fresh survey has found each yet.
struct Unclaimed<'a>(Vec<(&'a Agreed, bool)>);

impl<'a> Unclaimed<'a> {
    fn new(agreed: &'a [Agreed]) -> Self {
        let mut all: Vec<_> = agreed.iter().map(|agreed| (agreed, false)).collect();
        all.sort_by(|(a, _), (b, _)| a.name().cmp(&b.name()));
        Self(all)
    }

    /// Each is given out only once.
    fn claim(&mut self, item: &Item) -> Option<&'a Agreed> {
        let name: Name = (item.kind, item.path.to_string_lossy(), item.branch.as_deref());
        let first = self.0.partition_point(|(agreed, _)| agreed.name() < name);
        let alike = self.0[first..].iter_mut().take_while(|(agreed, _)| agreed.name() == name);
        let is_another = |agreed: &Agreed| agreed.identity.as_deref() != item.identity.as_deref();
        let (agreed, is_claimed) = alike
            .filter(|(agreed, is_claimed)| {
                !is_claimed && (item.path.to_str().is_some() || !is_another(agreed))
            })
            .min_by_key(|(agreed, _)| is_another(agreed))?;
        *is_claimed = true;
        Some(agreed)
    }

    fn rest(self) -> impl Iterator<Item = &'a Agreed> {
        self.0.into_iter().filter(|(_, is_claimed)| !is_claimed).map(|(agreed, _)| agreed)
    }
}

/// Differs once an entry has been changed or replaced.
fn fingerprint(entry: &Item) -> u64 {
    let mut hasher = DefaultHasher::new();
    (entry.path.as_os_str(), &entry.identity, entry.last_active).hash(&mut hasher);
    hasher.finish()
}

impl Agreed {
    fn name(&self) -> Name<'_> {
        (self.kind, self.path.to_string_lossy(), self.branch.as_deref())
    }

    fn verdict(&self) -> Verdict {
        Verdict::Reclaim(self.proof.unwrap_or(match self.kind {
            Kind::Tree => Proof::Reproducible,
            Kind::Branch => Proof::Merged,
            Kind::Cache => Proof::Prunable,
            Kind::Entry | Kind::Other => Proof::Expired,
            Kind::Output => Proof::Regenerable,
        }))
    }

    fn as_lost(&self) -> Item {
        let mut item = Item::new(self.kind, &self.path, self.verdict());
        item.tree = self.tree.as_deref().map(Into::into);
        item.branch = self.branch.as_deref().map(Into::into);
        item.end(Outcome::Skipped, "it is gone, or is nothing that this run may remove");
        item
    }
}

impl Request {
    pub(crate) fn wants(&self, kind: Kind) -> bool {
        self.only.is_empty() || self.only.contains(&kind)
    }

    /// What is `other` follows from what is not, so asking for that means finding every kind.
    pub(crate) fn must_find(&self, kind: Kind) -> bool {
        self.wants(kind) || self.only.contains(&Kind::Other)
    }

    /// With no PATHs of its own, a run that has a plan looks where that plan looked.
    pub(crate) fn scope(&self, env: &Environment, consent: Option<&Consent>) -> Result<Scope> {
        if let Some(consent) = consent.filter(|_| self.paths.is_empty()) {
            return Ok(Scope(consent.paths().to_vec()));
        }
        let mut scope = Vec::new();
        for typed in &self.paths {
            let path = env.existing(typed)?;
            std::fs::read_dir(&path)
                .map_err(|error| Error::usage(cannot("open", typed, &error)))?;
            scope.push(path);
        }
        Ok(Scope(scope))
    }
}
