//! Plain data that every other layer speaks in: items, verdicts, reports, errors and the environment.
//!
//! Nothing here knows of git, the config or gleaner's own state.

pub(crate) mod abilities;
pub(crate) mod environment;
pub(crate) mod error;
pub(crate) mod git_timeout;
pub(crate) mod gone;
pub(crate) mod item;
pub(crate) mod item_error;
pub(crate) mod observer;
pub(crate) mod paths;

pub(crate) mod reason;
pub(crate) mod reclaimed;
pub(crate) mod report;
pub(crate) mod request;
pub(crate) mod schema_parts;
pub(crate) mod session;
pub(crate) mod sums;
pub mod text;
pub(crate) mod threads;
pub(crate) mod trace;
pub mod units;
pub(crate) mod verdict;
mod wording;

pub(crate) use environment::Environment;
pub(crate) use error::{Error, ErrorKind, Result};
pub(crate) use item::{Item, Kind, Outcome, ShelvedStrays};
pub(crate) use item_error::{ItemError, ItemResult, OrCannot, cannot};
pub(crate) use observer::{Found, Observer, Stage};
pub(crate) use reason::Reason;
pub(crate) use reclaimed::{Attempt, Fingerprint, Reclaimed};
pub(crate) use report::{
    Action, AtticSummary, Disk, EntrySum, Looked, LowDisk, Mode, Offer, OpenFile, Report,
    StoreSummary, StrandedProcess, Totals, TreeSummary,
};
pub(crate) use request::{Request, Scope};
pub(crate) use session::{Session, SessionState};
pub(crate) use verdict::{Hold, HoldKind, Holds, Proof, Stance, Verdict};
