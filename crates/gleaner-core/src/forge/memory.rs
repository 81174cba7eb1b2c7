//! What is kept in the ledger from run to run. Losing any of it costs only another question, so a
//! record that cannot be read or written is no error.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::coverage::Coverage;
use crate::Environment;
use crate::ledger::Ledger;

/// What never changes about a pull request once it is merged.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Pull {
    /// The frozen head.
    pub(super) head: String,
    pub(super) base: String,
    /// The merge or squash commit.
    pub(super) results: Vec<String>,
    /// Its branch's name: a hint at where to look, and never a proof.
    pub(super) hint: Option<String>,
    pub(super) merged: Option<Timestamp>,
    /// The head and its ancestors in the pull request, once they have been asked for.
    pub(super) commits: Option<Vec<String>>,
}

/// What is remembered of one project.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Memory {
    pub(super) pulls: BTreeMap<u64, Pull>,
    #[serde(flatten)]
    pub(super) coverage: Coverage,
    /// The commits that were asked about one by one, each with how many `pulls` there were then.
    #[serde(default)]
    pub(super) asked: BTreeMap<String, usize>,
}

pub(super) fn recall<T: DeserializeOwned>(env: &Environment, key: &str) -> Option<T> {
    Ledger::open_existing(env).ok()??.forge_memory(key).ok()?
}

pub(super) fn remember(env: &Environment, key: &str, value: &impl Serialize) {
    let _ = Ledger::open(env).and_then(|ledger| ledger.remember_forge(key, value, env.now()));
}

pub(super) fn forget(env: &Environment, key: &str) {
    let _ = Ledger::open(env).and_then(|ledger| ledger.forget_forge(key));
}
