//! Garbage collection of what coding agents leave on a disk.
//!
//! An item goes only when it has a [`Proof`] that losing it costs nothing, and no [`Hold`]. The
//! library prints nothing, keeps no global state, and knows the world only by its [`Environment`].
//!
//! ```
//! use gleaner_core::{Environment, Gleaner, Request};
//!
//! # let sandbox = gleaner_testkit::Sandbox::new();
//! # sandbox.repository("code/shop").finished_worktree(".codex/worktrees/a1b2/shop");
//! # let (variables, folder) = (sandbox.variables(), sandbox.home().to_owned());
//! let env = Environment::new(variables, folder, std::time::SystemTime::now)?;
//! let gleaner = Gleaner::open(env, None)?;
//! let plan = gleaner.scan(&Request::default(), &())?;
//! assert!(plan.items.iter().any(|item| item.goes() && item.path.ends_with("node_modules")));
//! # Ok::<(), gleaner_core::Error>(())
//! ```
//!
//! A harness takes a lease while its agent works, and lets a pass collect what is left afterwards:
//!
//! ```
//! # use gleaner_core::{Environment, Gleaner, NewSession, claim_pass};
//! # let sandbox = gleaner_testkit::Sandbox::new();
//! # let shop = sandbox.repository("code/shop");
//! # let (tree, finished) = (shop.finished_worktree("trees/a"), shop.finished_worktree("trees/b"));
//! # let env = Environment::new(sandbox.variables(), sandbox.home().into(), std::time::SystemTime::now)?;
//! # let gleaner = Gleaner::open(env, None)?;
//! let mut new = NewSession::default();
//! new.tree = Some(tree.to_path_buf());
//! new.pid = Some(std::process::id());
//! let session = gleaner.start_session(&new)?;
//!
//! if claim_pass(gleaner.environment()) {
//!     gleaner.collect_unattended(&[], &())?;
//! }
//! assert!(tree.join("target").exists() && !finished.join("target").exists());
//! gleaner.end_session(&session.id)?;
//! # Ok::<(), gleaner_core::Error>(())
//! ```
//!
//! | To | See |
//! |---|---|
//! | plan and remove | [`Gleaner::scan`], [`Gleaner::review`], [`Gleaner::apply`], [`Gleaner::why`] |
//! | keep something | [`Gleaner::start_session`], [`Gleaner::pin`], [`Hook`] |
//! | get it back | [`Gleaner::restore`], [`Gleaner::undo`] |
//! | look after a store | [`Gleaner::boot_store`], [`Gleaner::open_cache`] |
//! | store files once | [`Gleaner::plan_compaction`] |

mod apply;
mod attic;
mod branches;
mod claims;
mod clock;
mod compact;
mod config;
mod environment;
mod error;
mod forge;
mod git;
mod graves;
mod guards;
mod item;
mod judge;
mod ledger;
mod measure;
mod observer;
mod outputs;
mod pins;
mod plan;
mod profiles;
mod references;
mod report;
mod request;
mod restore;
mod review;
pub mod schemas;
mod sessions;
mod stores;
mod survey;
pub mod text;
mod trees;
mod unattended;
pub mod units;
mod verdict;
mod why;

use std::path::Path;
use std::sync::Arc;

pub use attic::{Comeback, Undo, UndoItem};
pub use compact::Compaction;
pub use config::{Setting, Settings, Source};
pub use environment::Environment;
pub use error::{Error, ErrorKind, Result};
pub use item::{Item, Kind, Outcome};
pub use ledger::{Pin, Reclaimed};
pub use observer::{Found, Observer, Stage};
pub use plan::Consent;
pub use report::{
    Action, AtticSummary, Disk, HeldBytes, Looked, Mode, Report, Shortfall, StoreSummary, Totals,
    TreeSummary,
};
pub use request::Request;
pub use restore::{Check, Rebuild, RebuildOutcome, Restoration, Runner};
pub use review::Review;
pub use sessions::{Hook, NewSession, Session, SessionState};
pub use stores::{Boot, Cache, Rewritten, Survivor};
pub use unattended::{PASS_INTERVAL, claim_pass};
pub use verdict::{Hold, HoldKind, Holds, Proof, Verdict};

use ledger::Ledger;
use plan::Plan;
use survey::Survey;

/// A collector: an environment, and the settings loaded in it.
#[derive(Clone)]
pub struct Gleaner {
    env: Environment,
    config: Arc<config::Config>,
    config_file: Arc<config::UserFile>,
}

impl Gleaner {
    /// A copy for one run, which holds the collector's lock until it is dropped.
    fn collecting(&self, lock: Option<gleaner_fs::Lock>) -> Self {
        let mut own = self.clone();
        own.env.collector = Arc::new(lock.map(Into::into).unwrap_or_default());
        own
    }

    /// Loads `config_file`, or else the user's own if there is one. Writes nothing.
    pub fn open(env: Environment, config_file: Option<&Path>) -> Result<Self> {
        let (config, config_file) = config::load(&env, config_file)?;
        Ok(Self { env, config: config.into(), config_file: config_file.into() })
    }

    pub fn environment(&self) -> &Environment {
        &self.env
    }

    /// The dry run: what would go and why the rest stays.
    pub fn scan(&self, request: &Request, observer: &dyn Observer) -> Result<Report> {
        self.preview(request, None, observer)
    }

    /// What [`Self::apply`] would do with the same arguments.
    pub fn preview(
        &self,
        request: &Request,
        consent: Option<&Consent>,
        observer: &dyn Observer,
    ) -> Result<Report> {
        let survey = Survey::take(self, request, request.scope(&self.env, consent)?, observer)?;
        let report = Plan::new(&survey, request, consent).into_report(self, &survey);
        // Freeing a large survey takes a while, and nobody need wait for that.
        rayon::spawn(move || drop(survey));
        Ok(report)
    }

    /// Surveys afresh, removes what may go, and returns the receipt. With a `consent`, nothing goes
    /// that it does not name. An item that fails is no error here: see [`Report::has_failures`].
    pub fn apply(
        &self,
        request: &Request,
        consent: Option<&Consent>,
        observer: &dyn Observer,
    ) -> Result<Report> {
        apply::apply(self, request, consent, observer)
    }

    /// The recorded receipts, the latest first, without the items that were kept.
    pub fn runs(&self) -> Result<Vec<Report>> {
        Ledger::open_existing(&self.env)?.map_or(Ok(Vec::new()), |ledger| ledger.runs(None))
    }

    pub fn run(&self, run: &str) -> Result<Report> {
        let found = match (run.trim().parse(), Ledger::open_existing(&self.env)?) {
            (Ok(number), Some(ledger)) => ledger.runs(Some(number))?.pop(),
            _ => None,
        };
        found.ok_or_else(|| {
            Error::usage(format!("there is no run {}", text::quote(run)))
                .with_hint("`gleaner log` lists the runs")
        })
    }

    /// Where the profile with this name says that its agent keeps its own files.
    pub fn agent_home(&self, agent: &str) -> Option<std::path::PathBuf> {
        self.config.agent.get(agent)?.home.resolve(&self.env)
    }

    pub fn settings(&self) -> Result<Settings> {
        self.config_file.settings(&self.env)
    }
}
