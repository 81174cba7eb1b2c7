//! All the facts that one run has read. Verdicts rest on these alone.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use gleaner_fs::{TrashEntry, Usage};

use super::branches::survey::RepositoryFacts;
use super::caches::survey::CacheFacts;
use super::entries::survey::StoreFacts;
use super::judge::{Judge, Policy};
use super::other::Piece;
use super::trees::inventory::Inventory;
use super::trees::survey::TreeFacts;
use crate::backup::attic;
use crate::config::Context;
use crate::holds::live_state::LiveState;
use crate::model::{AtticSummary, Request, Scope};
use crate::state::rest::Rests;

pub(crate) struct Survey {
    pub(crate) request: Request,
    pub(crate) scope: Scope,
    pub(crate) policy: Policy,
    pub(crate) live: Arc<LiveState>,
    pub(crate) rests: Rests,
    pub(crate) unfinished: Unfinished,
    pub(crate) attic: AtticSummary,
    pub(crate) attic_cap: Option<u64>,
    pub(crate) state_folder: PathBuf,
    pub(crate) warnings: Vec<String>,
    /// When the measuring began.
    pub(crate) began: Instant,

    pub(crate) inventory: Inventory,
    /// In the order of their paths, each with its outputs.
    pub(crate) trees: Vec<TreeFacts>,
    /// The trees in which one of the run's PATHs lies.
    pub(crate) entered: HashSet<PathBuf>,
    pub(crate) repositories: Vec<RepositoryFacts>,
    pub(crate) stores: Vec<StoreFacts>,
    pub(crate) caches: Vec<CacheFacts>,
    pub(crate) others: Vec<Piece>,
}

/// What a run that was killed had moved aside and not yet deleted.
#[derive(Default)]
pub(crate) struct Unfinished {
    pub(crate) trash: Vec<TrashEntry>,
    pub(crate) usage: Usage,
}

impl Survey {
    /// Reads what bears on every kind. Each kind then fills in its own facts.
    pub(crate) fn begin(
        Context { env, config }: &Context,
        request: &Request,
        scope: Scope,
    ) -> Self {
        // The live state comes first, while this process has nothing open and no git running in any tree.
        let live = LiveState::read_ahead(env, config);
        Self {
            request: request.clone(),
            scope,
            policy: Policy::new(config, request),
            warnings: live.warnings(),
            live: live.into(),
            rests: if request.skips_the_resting { Rests::list(env) } else { Rests::default() },
            unfinished: Unfinished::default(),
            attic: attic::summary(env),
            attic_cap: attic::cap(env, config),
            state_folder: env.state_folder(),
            began: Instant::now(),
            inventory: Inventory::default(),
            trees: Vec::new(),
            entered: HashSet::new(),
            repositories: Vec::new(),
            stores: Vec::new(),
            caches: Vec::new(),
            others: Vec::new(),
        }
    }

    pub(crate) fn judge(&self) -> Judge<'_> {
        Judge { policy: &self.policy, live: &self.live, trees: &self.trees }
    }

    /// Whether this is a pass with the usual waits, over everything.
    pub(crate) fn may_note_rests(&self) -> bool {
        self.request.unattended && self.request.pressure.is_none() && self.scope.0.is_empty()
    }

    /// Whether the run is about this tree, in whole or in part.
    pub(crate) fn is_about(&self, facts: &TreeFacts) -> bool {
        self.inventory.covers(&self.scope, &facts.tree) || self.entered.contains(&facts.tree.path)
    }
}
