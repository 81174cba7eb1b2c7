//! A plan that someone has seen and agreed to. It only narrows what a fresh survey lets go.

mod saved;

use std::borrow::Cow;
use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;

use super::Plan;
use super::decision::{Cause, Decision, End, Status};
use crate::kinds::{ItemId, Survey};
use crate::model::report::timestamp;
use crate::model::{
    Action, Environment, Item, Kind, Looked, Outcome, Proof, Report, Request, Result, Scope,
    Stance, Verdict,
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
            summed: parts
                .map(|entry| fingerprint(&entry.path, entry.identity.as_deref(), entry.last_active))
                .collect(),
            looked: plan.looked.clone(),
        }
    }

    /// With no PATHs of its own, a run that has a plan looks where that plan looked.
    pub(crate) fn scope(
        consent: Option<&Self>,
        request: &Request,
        env: &Environment,
    ) -> Result<Scope> {
        match consent {
            Some(consent) if request.paths.is_empty() => Ok(Scope(consent.looked.paths.clone())),
            _ => request.scope(env),
        }
    }

    /// Leaves in `plan` only what was agreed to and has not changed since. Notes there what was
    /// agreed to and is unknown to the fresh survey.
    pub(super) fn narrow(&self, plan: &mut Plan, survey: &Survey) {
        let (mut open, mut summed) = (Unclaimed::new(&self.items), self.summed.len());
        let mut decisions = std::mem::take(&mut plan.decisions);
        let describer = plan.describer(survey);
        decisions.retain_mut(|decision| {
            let (id, identity) = (decision.id, survey.identity(decision.id));
            let active = decision.last_active.map(timestamp);
            if id.entry().is_some()
                && decision.goes()
                && self.summed.contains(&fingerprint(survey.path(id), identity.as_deref(), active))
            {
                summed = summed.saturating_sub(1);
                return true;
            }
            let Some(agreed) = open.claim(survey, id, identity.as_deref()) else {
                return !decision.goes();
            };
            let hold = describer.verdict(decision).into_hold().map(Cause::HeldSincePlan);
            if let Some(cause) = hold.or_else(|| self.change(agreed, survey, decision)) {
                decision.status = Status::Pending(agreed.proof());
                decision.end(End::skipped(cause));
            }
            true
        });
        plan.decisions = decisions;
        plan.lost = open
            .rest()
            .filter(|agreed| survey.request.wants(agreed.kind))
            .map(Agreed::as_lost)
            .collect();
        plan.lost.sort_by(|a, b| a.path.cmp(&b.path));
        plan.lost_from_sums = summed;
    }

    fn change(
        &self,
        agreed: &Agreed,
        survey: &Survey,
        &Decision { id, last_active, .. }: &Decision,
    ) -> Option<Cause> {
        if agreed
            .identity
            .as_deref()
            .is_some_and(|then| Some(then) != survey.identity(id).as_deref())
        {
            return Some(if id.branch().is_some() {
                Cause::MovedSincePlan
            } else {
                Cause::Replaced
            });
        }
        if agreed.command.as_deref().is_some_and(|then| Some(then) != survey.command(id).as_deref())
        {
            return Some(Cause::OtherCommand);
        }
        let active =
            last_active.map(timestamp).filter(|&active| Some(active) != agreed.last_active)?;
        (self.created?.duration_since(active) < CLOCK_SLACK).then_some(Cause::ChangedSincePlan)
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
    fn claim(&mut self, survey: &Survey, id: ItemId, identity: Option<&str>) -> Option<&'a Agreed> {
        let path = survey.path(id);
        let name: Name =
            (id.kind(), path.to_string_lossy(), id.branch().map(|branch| &*survey[branch].name));
        let first = self.0.partition_point(|(agreed, _)| agreed.name() < name);
        let alike = self.0[first..].iter_mut().take_while(|(agreed, _)| agreed.name() == name);
        let is_another = |agreed: &Agreed| agreed.identity.as_deref() != identity;
        let (agreed, is_claimed) = alike
            .filter(|(agreed, is_claimed)| {
                !is_claimed && (path.to_str().is_some() || !is_another(agreed))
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
fn fingerprint(path: &Path, identity: Option<&str>, last_active: Option<Timestamp>) -> u64 {
    let mut hasher = DefaultHasher::new();
    (path.as_os_str(), identity, last_active).hash(&mut hasher);
    hasher.finish()
}

impl Agreed {
    fn name(&self) -> Name<'_> {
        (self.kind, self.path.to_string_lossy(), self.branch.as_deref())
    }

    fn proof(&self) -> Proof {
        self.proof.unwrap_or(match self.kind {
            Kind::Tree => Proof::Reproducible,
            Kind::Branch => Proof::Merged,
            Kind::Cache => Proof::Prunable,
            Kind::Entry | Kind::Other => Proof::Expired,
            Kind::Output | Kind::Scrap => Proof::Regenerable,
        })
    }

    fn as_lost(&self) -> Item {
        let mut item = Item::new(self.kind, &self.path, Verdict::Reclaim(self.proof()));
        item.tree = self.tree.as_deref().map(Into::into);
        item.branch = self.branch.as_deref().map(Into::into);
        item.end(Outcome::Skipped, "it is gone, or is nothing that this run may remove");
        item
    }
}
