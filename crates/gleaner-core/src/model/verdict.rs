//! The rule: an item goes only when it has a proof and no hold.

use std::borrow::Cow;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Why losing an item costs nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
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
    /// For `compact`, which removes nothing: files in the item have identical copies.
    Duplicate,
    /// Only in the log: a later release gave a proof that this one does not know.
    Unrecognized,
}

/// A reason to keep an item. Of several, the first in this order is the one reported.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum HoldKind {
    Running,
    Resumable,
    InUse,
    Locked,
    Pinned,
    Recent,
    Linked,
    ImageBacked,
    Tracked,
    Precious,
    NestedRepo,
    Mount,
    Unsaved,
    Unlanded,
    Protected,
    CheckedOut,
    Unowned,
    Unmounted,
    Newest,
    WithinLimits,
    History,
    Unknown,
    /// For `compact`: the filesystem cannot let files share blocks.
    Unsupported,
    /// Its way back would take the attic over its cap.
    AtticFull,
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

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Hold {
    #[serde(rename = "hold")]
    pub kind: HoldKind,
    /// What was found.
    pub detail: String,
    /// What would end this hold.
    pub release: String,
}

/// At least one hold, the weightiest first.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Holds(Vec<Hold>);

impl Holds {
    pub(crate) fn of(mut holds: Vec<Hold>) -> Option<Self> {
        holds.sort_by_key(|hold| hold.kind);
        holds.dedup();
        (!holds.is_empty()).then_some(Self(holds))
    }

    pub fn first(&self) -> &Hold {
        &self.0[0]
    }

    pub fn as_slice(&self) -> &[Hold] {
        &self.0
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "Fields<'static>")]
#[schemars(with = "Fields<'static>")]
pub enum Verdict {
    Reclaim(Proof),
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

    pub fn is_reclaim(&self) -> bool {
        matches!(self, Self::Reclaim(_))
    }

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
