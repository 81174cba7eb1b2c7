//! The rule: an item goes only when it has a proof and no hold.

use std::borrow::Cow;
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::schema_parts::Moment;

/// Why losing an item costs nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Proof {
    /// A manifest rule and its evidence match.
    Regenerable,
    /// Git and the main checkout hold all that the tree holds.
    Reproducible,
    /// The branch's tip is an ancestor of a base.
    Merged,
    /// The branch's whole change is in a base's history.
    ContentLanded,
    /// A forge has merged a pull request whose frozen head is, or follows, the branch's tip.
    ForgeMerged,
    /// The entry is older than its bucket's `ttl`.
    Expired,
    /// The project that the cache was for is gone.
    Orphaned,
    /// The entry is among the oldest in a bucket that is over its cap.
    OverCap,
    /// The entry is among the oldest in a store that is over its budget.
    OverBudget,
    /// Nothing is removed: files in the item have identical copies, whose blocks they can share.
    Duplicate,
    /// Only in the log: a later release gave a proof that this one does not know.
    Unrecognized,
    /// The tool that owns the cache has a command for pruning it, and decides what goes.
    Prunable,
    /// The entry is a version that its tool's launcher or manifest no longer names.
    Superseded,
    /// What only the tree has is put on the shelf first.
    Shelved,
    /// For `compact`: its tool reads the entry just as well when it is compressed.
    Compressible,
    /// No build of the project, as it stands, would use these files.
    Dead,
    /// It is one of many identical copies, of which one stays.
    Leaked,
}

/// A reason to keep an item. Of several, the first in this order is the one reported.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum HoldKind {
    /// A session is at work there.
    Running,
    /// A session has stopped there, and may be resumed.
    Resumable,
    /// A process is using it.
    InUse,
    /// Git has the worktree locked.
    Locked,
    /// A pin or a `keep` pattern covers it.
    Pinned,
    /// Its wait is not over.
    Recent,
    /// Something else points into it, or it is a link.
    Linked,
    /// It is a mount point, or has a disk image.
    ImageBacked,
    /// Git tracks a file in the output.
    Tracked,
    /// It has a file that no rebuild brings back.
    Precious,
    /// It has a repository in it.
    NestedRepo,
    /// A filesystem is mounted in it.
    Mount,
    /// It has changes that are not committed.
    Unsaved,
    /// It has commits that exist nowhere else.
    Unlanded,
    /// It is a branch or an entry that never goes.
    Protected,
    /// The branch is checked out in a worktree that stays.
    CheckedOut,
    /// No marker says which project the cache is for.
    Unowned,
    /// The cache's project is on a volume that may be away.
    Unmounted,
    /// It is among the newest entries, which its bucket always keeps.
    Newest,
    /// No limit asks for it.
    WithinLimits,
    /// It is a conversation, and the user has not let those go.
    History,
    /// Something about it could not be read.
    Unknown,
    /// No command here can prune the cache; or for `compact`, files cannot share blocks there.
    Unsupported,
    /// Its backup would take the attic over its cap.
    AtticFull,
    /// It is a shared cache, and the user has not asked for those to be pruned.
    SharedCache,
    /// It is a linked worktree that no agent made.
    HandMade,
    /// It is a tree of a sort that never goes whole, such as a clone.
    Unmanaged,
    /// No rule says what it is.
    Unclaimed,
}

/// Shows an enum by the name that it has in JSON.
macro_rules! display_as_serialized {
    ($($name:ty),*) => {$(
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                serde::Serialize::serialize(self, f)
            }
        }
    )*};
}
pub(crate) use display_as_serialized;

display_as_serialized!(Proof, HoldKind);

/// One reason why an item stays.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Hold {
    /// What sort of reason it is.
    #[serde(rename = "hold")]
    pub kind: HoldKind,
    /// What was found.
    pub detail: String,
    /// What would end this hold.
    pub release: String,
    /// For a wait: when it is over, if the item stays idle.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Moment>")]
    pub until: Option<Timestamp>,
}

impl Hold {
    /// Makes it a wait, which ends `wait` after `start`.
    pub(crate) fn lasting(mut self, start: SystemTime, wait: Duration) -> Self {
        self.until = start.checked_add(wait).and_then(|end| Timestamp::try_from(end).ok());
        self
    }
}

/// When the last of `holds` is over, if there are any and every one is a wait.
pub(crate) fn end_of_waits(holds: &[Hold]) -> Option<Timestamp> {
    holds.iter().try_fold(None, |latest, hold| Some(latest.max(Some(hold.until?))))?
}

/// At least one hold, the most important first.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Holds(Vec<Hold>);

impl Holds {
    pub(crate) fn of(mut holds: Vec<Hold>) -> Option<Self> {
        holds.sort_by_key(|hold| hold.kind);
        holds.dedup();
        (!holds.is_empty()).then_some(Self(holds))
    }

    /// The most important hold, which is the one that is reported.
    pub fn first(&self) -> &Hold {
        &self.0[0]
    }

    /// All the holds.
    pub fn as_slice(&self) -> &[Hold] {
        &self.0
    }
}

/// Whether an item may go. It cannot be kept without a hold, nor go without a proof.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "Fields<'static>")]
#[schemars(with = "Fields<'static>")]
pub enum Verdict {
    /// It may go, on this proof.
    Reclaim(Proof),
    /// It stays, for these reasons.
    Keep(Holds),
}

impl Verdict {
    pub(crate) fn of(proof: Proof, holds: Vec<Hold>) -> Self {
        Holds::of(holds).map_or(Self::Reclaim(proof), Self::Keep)
    }

    /// For an item that has no proof, for the reason `lacking`.
    pub(crate) fn keep_for(lacking: Hold, mut others: Vec<Hold>) -> Self {
        others.reserve_exact(1);
        others.push(lacking);
        others.sort_by_key(|hold| hold.kind);
        Self::Keep(Holds(others))
    }

    /// The most important hold, if it is kept.
    pub(crate) fn into_hold(self) -> Option<Hold> {
        if let Self::Keep(Holds(holds)) = self { holds.into_iter().next() } else { None }
    }

    /// Whether the item may go.
    pub fn is_reclaim(&self) -> bool {
        matches!(self, Self::Reclaim(_))
    }

    /// The holds, the most important first. An item that may go has none.
    pub fn holds(&self) -> &[Hold] {
        match self {
            Self::Reclaim(_) => &[],
            Self::Keep(holds) => holds.as_slice(),
        }
    }

    /// The proof, or the first hold, by name.
    pub fn reason(&self) -> String {
        match self {
            Self::Reclaim(proof) => proof.to_string(),
            Self::Keep(holds) => holds.first().kind.to_string(),
        }
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Fields<'a> {
    verdict: Stance,
    reason: Reason,
    /// The kinds of the holds.
    holds: Vec<HoldKind>,
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    hold_details: Cow<'a, [Hold]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Stance {
    Reclaim,
    Keep,
}

/// The proof, or the first hold.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
enum Reason {
    Proof(Proof),
    Hold(HoldKind),
}

impl Serialize for Verdict {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (verdict, reason) = match self {
            Self::Reclaim(proof) => (Stance::Reclaim, Reason::Proof(*proof)),
            Self::Keep(holds) => (Stance::Keep, Reason::Hold(holds.first().kind)),
        };
        let mut holds: Vec<_> = self.holds().iter().map(|hold| hold.kind).collect();
        holds.dedup();
        Fields { verdict, reason, holds, hold_details: self.holds().into() }.serialize(serializer)
    }
}

impl TryFrom<Fields<'_>> for Verdict {
    type Error = &'static str;

    fn try_from(fields: Fields) -> Result<Self, Self::Error> {
        match (Holds::of(fields.hold_details.into_owned()), fields.reason) {
            (Some(holds), _) => Ok(Self::Keep(holds)),
            (None, Reason::Proof(proof)) => Ok(Self::Reclaim(proof)),
            (None, Reason::Hold(_)) => Err("a kept item lacks its hold_details"),
        }
    }
}
