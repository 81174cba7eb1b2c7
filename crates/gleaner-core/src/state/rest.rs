//! Lets the passes skip what is large and had nothing to give.
//!
//! Such a tree, repository or store *rests*: until one of a few watched paths changes, the config does,
//! or something in it comes due. Those paths do not show every change, so the hourly thorough pass reads
//! each of them again. A rest only ever puts off a removal.

use std::path::Path;
use std::time::SystemTime;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::hints::{self, HintIndex};
use crate::config::Context;
use crate::model::report::timestamp;
use crate::model::text::ExactPath;
use crate::model::{Environment, trace};

/// A file or folder as it was at one moment.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Stamp {
    path: ExactPath,
    /// Its inode and its change time, which nobody can set back. `None` if it is not there.
    state: Option<gleaner_fs::StampNumbers>,
}

impl Stamp {
    pub(crate) fn of(path: &Path) -> Self {
        let found = path.symlink_metadata().ok().map(|its| gleaner_fs::Stamp::from(&its));
        Self { path: path.into(), state: found.map(gleaner_fs::Stamp::numbers) }
    }
}

/// What would end a rest.
#[derive(Clone, Debug)]
pub(crate) struct Watch {
    key: String,
    stamps: Vec<Stamp>,
    until: Option<SystemTime>,
}

#[derive(Serialize, Deserialize)]
struct Rest {
    config: String,
    stamps: Vec<Stamp>,
    until: Option<Timestamp>,
}

impl Watch {
    pub(crate) fn new(key: String, stamps: Vec<Stamp>) -> Self {
        Self { key, stamps, until: None }
    }

    /// The rest ends at `due`, unless it ends sooner.
    pub(crate) fn until(self, due: Option<SystemTime>) -> Self {
        Self { until: self.until.into_iter().chain(due).min(), ..self }
    }

    pub(crate) fn rest(self, Context { env, config }: &Context) {
        let (stamps, until) = (self.stamps, self.until.map(timestamp));
        hints::remember(env, &self.key, &Rest { config: config.digest.clone(), stamps, until });
    }
}

/// The names of the remembered files, so that asking about what has none takes no system call.
#[derive(Default)]
pub(crate) struct Rests(HintIndex);

impl Rests {
    pub(crate) fn list(env: &Environment) -> Self {
        Self(HintIndex::read(env))
    }

    pub(crate) fn has(&self, context: &Context, key: &str) -> bool {
        self.0.has(key) && can_skip(context, key)
    }
}

pub(crate) fn can_skip(Context { env, config }: &Context, key: &str) -> bool {
    let lasts = |rest: Rest| {
        rest.config == config.digest
            && rest.until.is_none_or(|until| timestamp(env.now()) < until)
            && rest.stamps.iter().all(|then| Stamp::of(&then.path).state == then.state)
    };
    let can_skip = hints::recall(env, key).is_some_and(lasts);
    if can_skip {
        trace::skipped(key);
    }
    can_skip
}
