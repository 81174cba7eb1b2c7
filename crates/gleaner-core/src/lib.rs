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
//! | plan and remove | [`Gleaner::scan`], [`Gleaner::review`], [`Gleaner::apply`], [`Gleaner::why`], [`Request::removing`] |
//! | read the log | [`Gleaner::runs`], [`Gleaner::run`] |
//! | keep something | [`Gleaner::start_session`], [`Leases`], [`Gleaner::pin`], [`Hook`] |
//! | get it back | [`Gleaner::restore`], [`Gleaner::undo`], [`Gleaner::shelf`] |
//! | look after a store | [`Gleaner::boot_store`], [`Gleaner::open_cache`] |
//! | check a machine | [`Gleaner::doctor`] |
//! | store files once | [`Gleaner::plan_compaction`] |

#![warn(missing_docs)]

mod backup;
mod config;
mod disk;
mod forge;
mod git;
mod holds;
mod kinds;
mod model;
mod ops;
mod pattern;
mod rebuild;
mod run;
mod state;

pub use model::environment::Environment;
pub use model::error::{Error, ErrorKind, Result};
pub use model::gone::{Gone, WayBack};
pub use model::item::{Item, Kind, Outcome, ShelvedStrays};
pub use model::observer::{Found, Observer, Stage};
pub use model::reclaimed::Reclaimed;
pub use model::report::{
    Action, AtticSummary, Disk, EntrySum, HeldBytes, Looked, LowDisk, Mode, Offer, OpenFile,
    Report, SessionTotal, Shortfall, StoreSummary, StrandedProcess, Totals, TreeSummary,
};
pub use model::request::Request;
pub use model::session::{Session, SessionState};
pub use model::text;
pub use model::verdict::{Hold, HoldKind, Holds, Proof, Verdict};
pub use ops::Gleaner;
pub use ops::boot::{Boot, BootOptions, Survivor};
pub use ops::cache::Cache;
pub use ops::compact::Compaction;
pub use ops::doctor::{Diagnosis, Finding, Health};
pub use ops::restore::outcome::{Check, Restoration, RestoreOutcome, UndoItem};
pub use ops::review::Review;
pub use ops::sessions::hook::Hook;
pub use ops::sessions::{Leases, NewSession};
pub use ops::shelf::{Shelf, ShelfEntry};
pub use ops::unattended::claim_pass;
pub use ops::undo::Undo;
pub use rebuild::commands::Runner;
pub use rebuild::{Rebuild, RebuildOutcome};
pub use run::plan::consent::Consent;
pub use run::rewrite::Rewritten;
pub use state::ledger::pins::Pin;

/// Only for the `gleaner` program. This is no part of the library, and any release may change it.
#[doc(hidden)]
pub mod internal {
    pub use crate::config::settings::{Extension, Setting, Settings, Source};
    pub use crate::model::request::apply_command;
    pub use crate::model::units;
    pub use crate::ops::pins::{pin_branch, unpin_branch};
    pub use crate::ops::restore::order::{Rebuilding, RestoreOrder, restore_by_name};
    pub use crate::ops::restore::outputs::forget_reclaimed;
    pub use crate::ops::scan::{each_run, preview, preview_pass, worktree_folders};
    pub use crate::ops::sessions::hook::{last_hook, may_need_a_tree};
    pub use crate::ops::sessions::resume::{find_gone_trees, follow_conversation, is_free_within};
    pub use crate::ops::sessions::{hand_over_session, release_session};
    pub use crate::ops::shelf::{drop_from_shelf, old_leftovers, shelf_entry};
    pub use crate::ops::unattended::{PASS_INTERVAL, collect_unattended_in, last_pass};
    pub use crate::ops::undo::preview_undo;
    pub use crate::ops::why::why_branch;
    pub use crate::ops::{agent_home, default_keep_free, schemas, settings, with_config_text};
    pub use crate::rebuild::missing::fallback_of;
    pub use crate::state::StateDir;
}
