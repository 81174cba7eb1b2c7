//! A plan that someone has seen and agreed to. It only narrows what a fresh survey lets go.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;

use super::Plan;
use crate::kinds::Survey;
use crate::model::report::SCHEMA;
use crate::model::text::quote;
use crate::model::{
    Action, Environment, Error, Item, Kind, Looked, Mode, Outcome, Proof, Report, Request, Result,
    Scope, Stance, Verdict, cannot,
};

const SIZE_LIMIT: u64 = 256 << 20;

/// File times are coarser than the clock, so an edit can be dated just before the plan it follows.
const CLOCK_SLACK: SignedDuration = SignedDuration::from_secs(2);

/// What a saved or confirmed plan allows to go.
#[derive(Clone, Debug, Deserialize)]
pub struct Consent {
    created: Option<Timestamp>,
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
    path: PathBuf,
    tree: Option<PathBuf>,
    branch: Option<String>,
    verdict: Stance,
    reason: Option<serde_json::Value>,
    identity: Option<String>,
    command: Option<String>,
    last_active: Option<Timestamp>,
}

impl Consent {
    /// Consent to everything that `plan` lets go.
    pub fn to(plan: &Report) -> Self {
        let agree = |item: &Item| Agreed {
            kind: item.kind,
            path: item.path.clone(),
            tree: item.tree.clone(),
            branch: item.branch.clone(),
            verdict: Stance::Reclaim,
            reason: Some(item.verdict.reason().into()),
            identity: item.identity.clone(),
            command: item.command.clone(),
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

    /// Reads what `gleaner scan --json` printed. Items may have been taken out of it.
    pub fn read(file: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Header {
            schema: u32,
            mode: Mode,
            #[serde(default)]
            action: Action,
        }
        let refuse = |why: String| {
            Error::usage(format!("{} is not a plan: {why}", quote(file)))
                .with_hint("save one with: gleaner scan --json > plan.json")
        };
        let bytes = gleaner_fs::read_bounded(file, SIZE_LIMIT);
        let bytes = bytes.map_err(|error| Error::usage(cannot("read the plan", file, &error)))?;
        let text =
            str::from_utf8(&bytes).map_err(|_| refuse("it is not saved as UTF-8".to_owned()))?;
        let text = text.trim_start_matches('\u{feff}');
        match serde_json::from_str(text).map_err(|error| refuse(error.to_string()))? {
            Header { action: Action::Compact, .. } => {
                return Err(refuse("it is of compact, which deletes nothing".to_owned()));
            }
            Header { schema: SCHEMA, mode: Mode::Plan, .. } => {}
            Header { schema: SCHEMA, .. } => return Err(refuse("it is a receipt".to_owned())),
            Header { schema, .. } => {
                return Err(refuse(format!(
                    "its schema is {schema}, and this gleaner reads {SCHEMA}"
                )));
            }
        }
        let consent: Self =
            serde_json::from_str(text).map_err(|error| refuse(error.to_string()))?;
        let mut paths = consent.items.iter().map(|item| &item.path).chain(&consent.looked.paths);
        match paths.find(|path| !path.is_absolute()) {
            Some(path) => Err(refuse(format!("{} is not an absolute path", quote(path)))),
            None => Ok(consent),
        }
    }

    /// The PATHs that the plan was made for.
    pub(crate) fn paths(&self) -> &[PathBuf] {
        &self.looked.paths
    }

    /// Leaves in `plan` only what was agreed to and has not changed since. Notes there what was
    /// agreed to and is unknown to the fresh survey.
    pub(crate) fn narrow(&self, plan: &mut Plan, survey: &Survey) {
        // A saved path is text, so two that are not UTF-8 can look alike; identities then differ.
        let key = |kind, path: &Path, branch: &Option<String>| {
            (kind, path.to_string_lossy().into_owned(), branch.clone())
        };
        let mut agreed: HashMap<_, Vec<&Agreed>> = HashMap::new();
        for item in self.items.iter().filter(|item| item.verdict == Stance::Reclaim) {
            agreed.entry(key(item.kind, &item.path, &item.branch)).or_default().push(item);
        }
        let mut summed = self.summed.len();
        let mut stays_in_plan = |item: &mut Item| {
            if item.kind == Kind::Entry && item.goes() && self.summed.contains(&fingerprint(item)) {
                summed = summed.saturating_sub(1);
                return true;
            }
            let Some(alike) = agreed.get_mut(&key(item.kind, &item.path, &item.branch)) else {
                return !item.verdict.is_reclaim();
            };
            let exact = alike.iter().position(|agreed| agreed.identity == item.identity);
            let by_name = (!alike.is_empty() && item.path.to_str().is_some()).then_some(0);
            let Some(agreed) = exact.or(by_name).map(|index| alike.swap_remove(index)) else {
                return !item.verdict.is_reclaim();
            };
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
        plan.lost = agreed.into_values().flatten().map(Agreed::as_lost).collect();
        plan.lost.sort_by(|a, b| a.path.cmp(&b.path));
        plan.lost_from_sums = summed;
    }

    fn change(&self, agreed: &Agreed, item: &Item) -> Option<String> {
        if let Some(hold) = item.verdict.holds().first() {
            return Some(format!("{}: {} ({})", hold.kind, hold.detail, hold.release));
        }
        if agreed.identity.is_some() && agreed.identity != item.identity {
            return Some(
                if item.kind == Kind::Branch {
                    "it has moved since the plan was made"
                } else {
                    "the path now names something else"
                }
                .to_owned(),
            );
        }
        if agreed.command.is_some() && agreed.command != item.command {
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

/// Differs once an entry has been changed or replaced.
fn fingerprint(entry: &Item) -> u64 {
    let mut hasher = DefaultHasher::new();
    (entry.path.as_os_str(), &entry.identity, entry.last_active).hash(&mut hasher);
    hasher.finish()
}

impl Agreed {
    fn verdict(&self) -> Verdict {
        let proof = self.reason.clone().and_then(|reason| serde_json::from_value(reason).ok());
        Verdict::Reclaim(proof.unwrap_or(match self.kind {
            Kind::Tree => Proof::Reproducible,
            Kind::Branch => Proof::Merged,
            Kind::Cache => Proof::Prunable,
            Kind::Entry | Kind::Other => Proof::Expired,
            Kind::Output => Proof::Regenerable,
        }))
    }

    fn as_lost(&self) -> Item {
        let mut item = Item::new(self.kind, &self.path, self.verdict());
        item.tree.clone_from(&self.tree);
        item.branch.clone_from(&self.branch);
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
