//! What a plan knows of one item: which it is, and how it stands.
//!
//! A plan can have a million decisions, so one is a few dozen bytes. Its path, its size and its words are
//! looked up in the survey when a [report](crate::run::report) is made.

use std::io;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::time::{Duration, SystemTime};

use crate::kinds::ItemId;
use crate::kinds::entries::judge::EntryVerdict;
use crate::model::text::quote;
use crate::model::units::format_age;
use crate::model::{Error, Hold, Holds, ItemError, Outcome, Proof, Verdict};

pub(crate) struct Decision {
    pub(crate) id: ItemId,
    /// As it was judged. An item that turns out to have been active since is skipped.
    pub(crate) last_active: Option<SystemTime>,
    pub(crate) status: Status,
    /// Reports and the log have it only as part of a [sum](crate::model::sums).
    pub(crate) is_summed: bool,
    /// What it goes early for, if it does.
    pub(crate) early: Option<Need>,
    /// For a kept item: the first of the plan's offers that takes it.
    pub(crate) offer: Option<u8>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Need {
    KeepFree,
    Budget,
    Free,
}

pub(crate) enum Status {
    /// The judge keeps it.
    Held(Box<Holds>),
    /// The same for an entry. Its judge names the holds when it is asked.
    EntryKept(EntryVerdict),
    /// The judge would let it go, but the plan leaves it out.
    Spared(Proof, Spared),
    /// It is to go, and nothing has become of it yet.
    Pending(Proof),
    Ended(Proof, End),
}

#[derive(Clone, Copy)]
pub(crate) enum Spared {
    /// `--free` has enough without it.
    GoalReached,

    /// Its backup does not fit in the `room` that the attic has left.
    AtticFull { room: u64 },
}

/// What became of an item that was to go.
pub(crate) enum End {
    /// It was removed; or pruned or compacted, if its proof is for that.
    Done,
    /// The run was stopped before it came to this item.
    Stopped,
    /// The time of `store boot` ran out before its run could begin.
    TimedOut,
    Skipped(Box<Cause>),
    Failed(Box<Cause>),
}

/// Why an item was skipped, or failed.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Cause {
    #[error("{}: {}", .0.kind, .0.detail)]
    Held(Hold),
    /// No dry run has shown this hold, so it comes with what would end it.
    #[error("{}: {}; {}", .0.kind, .0.detail, .0.release)]
    HeldByStrays(Hold),
    #[error("{}: {} ({})", .0.kind, .0.detail, .0.release)]
    HeldSincePlan(Hold),
    #[error("it was changed after the plan was made")]
    ChangedSincePlan,
    #[error("it was changed after the survey")]
    ChangedSinceSurvey,
    #[error("it was changed while it was shelved")]
    ChangedWhileShelved,
    #[error("it has moved since the plan was made")]
    MovedSincePlan,
    #[error("it has moved since the survey")]
    MovedSinceSurvey,
    #[error("the path now names something else")]
    Replaced,
    #[error("it is gone, or the path now names something else")]
    GoneOrReplaced,
    #[error("its command is no longer the one in the plan")]
    OtherCommand,
    #[error("an output in it stays")]
    OutputStays,
    #[error("its worktree stays")]
    WorktreeStays,
    #[error("its project is still there")]
    ProjectIsThere,
    #[error("a compressed file with other content lies beside it")]
    OtherCompressedFile,
    #[error("it stays, since there would be no backup: {0}")]
    NoBackup(ItemError),
    #[error("it stays: {0}")]
    RunFailed(Error),
    #[error("{0}, and gleaner {1}")]
    NotMovedBack(Box<Cause>, ItemError),
    #[error("the run was stopped; the next deletes the rest, in {}", quote(.0))]
    PartlyDeleted(PathBuf),
    #[error("{0} {1}")]
    NotPruned(String, PruneError),
    #[error(transparent)]
    Error(#[from] ItemError),
}

impl End {
    pub(crate) fn skipped(cause: impl Into<Cause>) -> Self {
        Self::Skipped(Box::new(cause.into()))
    }

    pub(crate) fn failed(cause: impl Into<Cause>) -> Self {
        Self::Failed(Box::new(cause.into()))
    }

    pub(crate) fn outcome(&self, proof: Proof) -> Outcome {
        match (self, proof) {
            (Self::Done, Proof::Prunable) => Outcome::Pruned,
            (Self::Done, Proof::Duplicate | Proof::Compressible) => Outcome::Compacted,
            (Self::Done, _) => Outcome::Removed,
            (Self::Stopped | Self::TimedOut | Self::Skipped(_), _) => Outcome::Skipped,
            (Self::Failed(_), _) => Outcome::Failed,
        }
    }
}

impl From<Hold> for Cause {
    fn from(hold: Hold) -> Self {
        Self::Held(hold)
    }
}

impl From<Verdict> for Status {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Reclaim(proof) => Self::Pending(proof),
            Verdict::Keep(holds) => Self::Held(holds.into()),
        }
    }
}

impl Decision {
    pub(crate) fn new(
        id: ItemId,
        status: impl Into<Status>,
        last_active: Option<SystemTime>,
    ) -> Self {
        Self { id, last_active, status: status.into(), is_summed: false, early: None, offer: None }
    }

    /// The proof on which it is to go, or was to.
    pub(crate) fn proof(&self) -> Option<Proof> {
        match self.status {
            Status::Pending(proof) | Status::Ended(proof, _) => Some(proof),
            Status::Held(_) | Status::EntryKept(_) | Status::Spared(..) => None,
        }
    }

    pub(crate) fn is_pending(&self) -> bool {
        matches!(self.status, Status::Pending(_))
    }

    pub(crate) fn has_ended(&self) -> bool {
        matches!(self.status, Status::Ended(..))
    }

    /// It is to go, or has gone.
    pub(crate) fn goes(&self) -> bool {
        matches!(self.status, Status::Pending(_) | Status::Ended(_, End::Done))
    }

    /// It is an entry that stays only because no limit asks for it.
    pub(crate) fn is_within_limits(&self) -> bool {
        matches!(self.status, Status::EntryKept(verdict) if verdict.is_within_limits())
    }

    /// An item that was never to go stays as it is.
    pub(crate) fn end(&mut self, end: End) {
        if let Some(proof) = self.proof() {
            // Its own cause would be lost in a sum.
            self.is_summed &= !matches!(end, End::Skipped(_) | End::Failed(_));
            self.status = Status::Ended(proof, end);
        }
    }

    pub(super) fn spare(&mut self, why: Spared) {
        if let Status::Pending(proof) = self.status {
            self.status = Status::Spared(proof, why);
        }
    }
}

/// Why a cache was not pruned. Each message follows the command in a sentence.
#[derive(Debug, thiserror::Error)]
pub(crate) enum PruneError {
    #[error("needs a tool, or a version of it, that is not installed")]
    Absent,
    #[error("could not be run: {0}")]
    NotStarted(#[from] io::Error),
    #[error("failed ({status}){complaint}")]
    Ended { status: ExitStatus, complaint: String },
    #[error("was ended, since it had not finished after {}", format_age(*.0))]
    TooSlow(Duration),
    #[error("was ended, since the run was stopped")]
    Stopped,
}
