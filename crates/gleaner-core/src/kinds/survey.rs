//! All the facts that one run has read. Verdicts depend on these alone, and a run adds to them what it did.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use gleaner_fs::{TrashEntry, Usage};

use super::ItemId;
use super::branches::survey::RepositoryFacts;
use super::caches::survey::CacheFacts;
use super::entries::survey::StoreFacts;
use super::judge::Judge;
use super::other::OtherFacts;
use super::policy::{EARLY_OUTPUTS, EARLY_TREES, Policy};
use super::scraps::ScrapFacts;
use super::shortage::Shortage;
use super::trees::Origin;
use super::trees::inventory::Inventory;
use super::trees::survey::TreeFacts;
use crate::backup::{attic, shelf};
use crate::config::{Config, Context};
use crate::disk::measure::{Purpose, measure};
use crate::holds::live_state::LiveState;
use crate::model::threads::in_own_pool;
use crate::model::{AtticSummary, Error, ItemResult, Observer, Request, Result, Scope, Stage};
use crate::state::skip_cache::SkipCache;

/// Where there is room, no offer names a tree that has been idle for less than this.
pub(crate) const OFFERED_TREES: Duration = Duration::from_hours(14 * 24);

pub(crate) struct Survey {
    pub(crate) request: Request,
    pub(crate) scope: Scope,
    /// While the facts are read, this is wider than the `usual` one.
    pub(crate) policy: Policy,
    usual: Policy,
    /// For the items that go early.
    early: Policy,
    pub(crate) shortage: Shortage,
    pub(crate) live: Arc<LiveState>,
    pub(crate) skip_cache: SkipCache,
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
    pub(crate) others: Vec<OtherFacts>,
    /// On a short disk: the families of large siblings among those, with generated names and one size.
    pub(crate) look_alikes: Vec<Vec<PathBuf>>,
    pub(crate) scraps: Vec<ScrapFacts>,
    /// What points into the trees has been searched for.
    pub(crate) has_links: bool,
    /// By git folder: whether git has accepted the repository, if it has been asked.
    pub(crate) accepted: HashMap<PathBuf, ItemResult<()>>,

    /// What each entry that this run has put into the attic takes there, once it is compressed.
    pub(crate) compressed: HashMap<PathBuf, u64>,
    pub(crate) savings: HashMap<ItemId, Saving>,
}

/// What a run that was killed had moved aside and not yet deleted.
#[derive(Default)]
pub(crate) struct Unfinished {
    pub(crate) trash: Vec<TrashEntry>,
    pub(crate) bytes: u64,
}

/// What `compact` would save in an item, or has.
#[derive(Clone, Copy, Default)]
pub(crate) struct Saving {
    pub(crate) files: usize,
    pub(crate) bytes: u64,
}

/// What a reader needs beside the survey.
#[derive(Clone, Copy)]
pub(crate) struct Reading<'a> {
    pub(crate) context: &'a Context,
    pub(crate) observer: &'a dyn Observer,
}

impl Survey {
    /// Reads everything that a verdict depends on. It writes nothing but gleaner's own state.
    pub(crate) fn take(
        context: &Context,
        request: &Request,
        scope: Scope,
        observer: &dyn Observer,
    ) -> Result<Self> {
        let context = &Context { env: context.env.clone().for_a_survey(), ..context.clone() };
        let read = || Self::begin(context, request, scope).read(Reading { context, observer });
        let survey = context.env.git_timeout.following(observer, || in_own_pool(read));
        if observer.should_stop() { Err(Error::stopped()) } else { survey }
    }

    /// Each step may use the facts of those before it.
    fn read(mut self, reading @ Reading { context, observer }: Reading) -> Result<Self> {
        observer.stage(Stage::Searching);
        self.find_trees(reading)?;
        self.find_entries(reading);
        self.find_caches(reading);
        self.find_others(reading);
        self.find_unfinished(reading);
        // The time stands still from here on. Otherwise an item could be too young to be examined,
        // and old enough to go by the time it is judged.
        Arc::get_mut(&mut self.live).expect("nothing has been judged yet").now = context.env.now();
        // The facts that cost most are read only for the items that nothing holds so far.
        observer.stage(Stage::Checking);
        let widest = self.widest_policy();
        self.policy = widest;
        self.examine_trees(reading);
        self.let_git_confirm_outputs(&context.env);
        self.examine_outputs(context);
        self.policy = self.usual;
        self.estimate_for_the_shelf(reading);
        self.read_repositories(context, observer);
        // Only now is it known which trees have commits that exist nowhere else.
        self.estimate_for_the_shelf(reading);
        self.policy = widest;
        self.forecast_shelving(reading);
        self.policy = self.usual;
        self.examine_entries(reading);
        self.examine_caches(reading);
        self.find_scraps(reading);
        self.find_the_rebuilt(&context.env);
        Ok(self)
    }

    /// What lets go every tree and output that the plan might take early, or an offer might name.
    fn widest_policy(&self) -> Policy {
        let own = if self.shortage.is_felt() { self.early } else { self.usual };
        match (self.request.makes_offers(), self.is_urgent()) {
            (false, _) => own,
            (true, false) => own.widened(EARLY_OUTPUTS, OFFERED_TREES),
            (true, true) => own.widened(Duration::ZERO, EARLY_TREES),
        }
    }

    /// Whether the user wants room now, and so is offered what costs more.
    pub(crate) fn is_urgent(&self) -> bool {
        self.shortage.is_felt() || !self.scope.0.is_empty()
    }

    /// From here on, the verdicts are those of `request`, as far as the facts that were read allow.
    pub(crate) fn follow(&mut self, config: &Config, request: Request, is_for_an_offer: bool) {
        self.policy = Policy { is_for_an_offer, ..Policy::new(config, &request, false) };
        self.stores.iter_mut().for_each(|store| store.follow(&request));
        self.request = request;
    }

    fn find_unfinished(&mut self, Reading { context: Context { env, .. }, observer }: Reading) {
        let mut folders = BTreeSet::from([env.state_folder(), env.shelf_folder()]);
        folders.extend(self.trash_folders_of_trees(env));
        folders.extend(self.stores.iter().map(|store| store.root.clone()));
        let trash: Vec<_> = folders.iter().flat_map(|folder| TrashEntry::find_in(folder)).collect();
        let (paths, mut usage) =
            (trash.iter().map(TrashEntry::path).collect::<Vec<_>>(), Usage::default());
        for found in measure(&paths, Purpose::Size, observer) {
            usage.absorb(found.usage);
        }
        self.unfinished = Unfinished { trash, bytes: usage.freed() };
    }

    /// Reads what bears on every kind.
    fn begin(Context { env, config }: &Context, request: &Request, scope: Scope) -> Self {
        // The live state comes first, while this process has nothing open and no git running in any tree.
        let live = LiveState::read_ahead(env, config);
        let usual = Policy::new(config, request, false);
        Self {
            request: request.clone(),
            scope,
            policy: usual,
            usual,
            early: Policy::new(config, request, true),
            shortage: Shortage::default(),
            warnings: live.warnings().into_iter().chain(shelf::warning(env)).collect(),
            live: live.into(),
            skip_cache: if request.skips_unchanged {
                SkipCache::read(env)
            } else {
                SkipCache::default()
            },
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
            look_alikes: Vec::new(),
            scraps: Vec::new(),
            has_links: false,
            accepted: HashMap::new(),
            compressed: HashMap::new(),
            savings: HashMap::new(),
        }
    }

    pub(crate) fn judge(&self) -> Judge<'_> {
        Judge { policy: &self.policy, live: &self.live, trees: &self.trees }
    }

    pub(crate) fn usual_judge(&self) -> Judge<'_> {
        Judge { policy: &self.usual, ..self.judge() }
    }

    pub(crate) fn early_judge(&self) -> Judge<'_> {
        Judge { policy: &self.early, ..self.judge() }
    }

    /// Whether this is a pass with the usual waits, over everything.
    pub(crate) fn may_fill_the_skip_cache(&self) -> bool {
        self.request.unattended && !self.shortage.is_felt() && self.scope.0.is_empty()
    }

    /// Whether the run is about this tree, in whole or in part.
    pub(crate) fn is_about(&self, facts: &TreeFacts) -> bool {
        (self.inventory.covers(&self.scope, &facts.tree) || self.entered.contains(&facts.tree.path))
            && (facts.tree.origin != Origin::Checkout || self.request.checkouts)
    }
}
