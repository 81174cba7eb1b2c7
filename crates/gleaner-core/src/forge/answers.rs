//! What forges have answered, kept from run to run. Losing any of it costs only another question, so an
//! answer that cannot be read or written is no error.
//!
//! A merged pull request is a proof, even offline. So these are kept in the ledger, and not among the
//! hints, which never let anything go.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::coverage::Coverage;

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

/// What is known of one project.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Answers {
    pub(super) pulls: BTreeMap<u64, Pull>,
    #[serde(flatten)]
    pub(super) coverage: Coverage,
    /// The commits that were asked about one by one, each with how many `pulls` there were then.
    #[serde(default)]
    pub(super) asked: BTreeMap<String, usize>,
}

/// Keeps JSON under a key. The ledger does, which lies in a later layer.
pub(crate) trait AnswerStore: Sync {
    fn read(&self, key: &str) -> Option<Value>;
    fn write(&self, key: &str, value: &Value);
    fn remove(&self, key: &str);
}

impl dyn AnswerStore + '_ {
    pub(super) fn recall<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        serde_json::from_value(self.read(key)?).ok()
    }

    pub(super) fn remember(&self, key: &str, record: &impl Serialize) {
        self.write(key, &serde_json::to_value(record).expect("records are plain data"));
    }
}
