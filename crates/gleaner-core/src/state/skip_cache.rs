//! Lets the passes skip a large tree, repository or store that had nothing to remove.
//!
//! It is skipped until one of a few watched paths changes, the config does, or something in it comes due.
//! Those paths do not show every change, so the hourly thorough pass reads it again. Skipping only ever
//! puts off a removal, and so the skip cache is kept among the [`hints`].

use std::path::Path;
use std::time::SystemTime;

use gleaner_fs::{Stamp, StampNumbers};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::hints::{self, HintIndex};
use crate::config::Context;
use crate::model::report::timestamp;
use crate::model::text::ExactPath;
use crate::model::{Environment, trace};

/// A path with the stamp that it had at one moment.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct WatchedPath {
    path: ExactPath,
    /// `None` if it was not there.
    stamp: Option<StampNumbers>,
}

impl WatchedPath {
    pub(crate) fn of(path: &Path) -> Self {
        let stamp = path.symlink_metadata().ok().map(|found| Stamp::from(&found).numbers());
        Self { path: path.into(), stamp }
    }
}

/// For how long what is known by `key` may be skipped.
#[derive(Clone, Debug)]
pub(crate) struct SkipCondition {
    key: String,
    watched: Vec<WatchedPath>,
    until: Option<SystemTime>,
}

#[derive(Serialize, Deserialize)]
struct StoredCondition {
    /// The digest of the config.
    config: String,
    watched: Vec<WatchedPath>,
    until: Option<Timestamp>,
}

impl SkipCondition {
    pub(crate) fn new(key: String, watched: Vec<WatchedPath>) -> Self {
        Self { key, watched, until: None }
    }

    /// It ends at `due`, unless it ends sooner.
    pub(crate) fn until(self, due: Option<SystemTime>) -> Self {
        Self { until: self.until.into_iter().chain(due).min(), ..self }
    }

    pub(crate) fn store(self, Context { env, config }: &Context) {
        let (watched, until) = (self.watched, self.until.map(timestamp));
        let config = config.digest.clone();
        hints::remember(env, &self.key, &StoredCondition { config, watched, until });
    }
}

/// For asking about many keys. The default skips nothing.
#[derive(Default)]
pub(crate) struct SkipCache(HintIndex);

impl SkipCache {
    pub(crate) fn read(env: &Environment) -> Self {
        Self(HintIndex::read(env))
    }

    pub(crate) fn has(&self, context: &Context, key: &str) -> bool {
        self.0.has(key) && may_skip(context, key)
    }
}

pub(crate) fn may_skip(Context { env, config }: &Context, key: &str) -> bool {
    let holds = |stored: StoredCondition| {
        stored.config == config.digest
            && stored.until.is_none_or(|until| timestamp(env.now()) < until)
            && stored.watched.iter().all(|then| WatchedPath::of(&then.path).stamp == then.stamp)
    };
    let may_skip = hints::recall(env, key).is_some_and(holds);
    if may_skip {
        trace::skipped(key);
    }
    may_skip
}
