//! One thing that can go or is kept.

use std::path::{Path, PathBuf};

use gleaner_fs::Footprint;
use gleaner_fs::bytes_of;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::schema_parts::Moment;
use super::sums::Sum;
use super::text::lossy;
use super::verdict::{Proof, Verdict, display_as_serialized, end_of_waits};

/// What sort of thing an item is.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Kind {
    /// A build folder in a tree.
    Output,
    /// A working copy.
    Tree,
    /// A local branch.
    Branch,
    /// A file or folder in a tool's store.
    Entry,
    /// A package cache that all projects share. Only its own tool deletes in it.
    Cache,
    /// What lies in an agent's folder or a temp folder, and in no other item. It is always kept.
    Other,
    /// A part of something that stays, such as the dead files in a build folder. It is listed only if it goes.
    Scrap,
}

/// What became of an item that a run set out to remove or compact.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Outcome {
    /// It is gone.
    Removed,
    /// It changed after it was planned, and was left whole.
    Skipped,
    /// Something went wrong, and its `detail` says what.
    Failed,
    /// It is all still there, and is now compressed, or shares blocks with identical files.
    Compacted,
    /// Its own tool has dropped what it would from the cache.
    Pruned,
}

display_as_serialized!(Kind, Outcome);

/// One thing that gleaner has judged: such as an output, a tree, a branch or an entry.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Item {
    /// What sort of thing it is.
    pub kind: Kind,
    /// Where it is. Bytes that are not UTF-8 are replaced in JSON.
    #[serde(serialize_with = "lossy::path")]
    pub path: PathBuf,
    /// The exact path, where it is not UTF-8.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) path_bytes: Option<Vec<u8>>,
    /// The tree that it is, or lies in.
    #[serde(serialize_with = "lossy::option")]
    pub tree: Option<PathBuf>,
    /// A branch's short name. Its `path` is its repository's main checkout.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    /// An entry's store.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub store: Option<String>,
    /// An entry's bucket in that store.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bucket: Option<String>,
    /// A shared cache's table in the config.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cache: Option<String>,
    /// All that a shared cache takes, as `du` would say; once it is pruned, what is left. The `bytes`
    /// of one that is to be pruned are 0, since only its tool knows what it will drop.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cache_bytes: Option<u64>,
    /// The command that prunes a shared cache, if its tool has one and is installed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// What belongs to an entry or an output, and goes or stays with it.
    #[serde(default, skip_serializing_if = "Vec::is_empty", serialize_with = "lossy::list")]
    pub companions: Vec<PathBuf>,
    /// The session that holds it, or else the last one that worked there.
    pub session: Option<String>,
    /// Whether it may go, and why.
    #[serde(flatten)]
    pub verdict: Verdict,
    /// The reason for its verdict, or for its outcome, in words.
    pub detail: String,
    /// What deleting it gives back.
    pub bytes: u64,
    /// What stays allocated, because another link or a clone has it too.
    pub shared_bytes: u64,
    /// The part of `shared_bytes` that only snapshots have, and that comes back as they expire.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub snapshot_bytes: u64,
    /// What history takes in the attic, and so does not give back yet.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub attic_bytes: u64,
    /// For a tree that goes by way of the shelf, or could: about what it puts there.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub shelf_bytes: u64,
    /// For a kept item that only lacks options, such as `--shelve` or `--all-trees`: those options.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub goes_with: Option<String>,
    /// It goes before its wait is over, for `keep_free`, `trees.budget` or `--free`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub early: bool,
    /// The commands that rebuild an output.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rebuild: Vec<String>,
    /// The last sign of activity, from which its wait is counted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Moment>")]
    pub last_active: Option<Timestamp>,
    /// For an item that only waits: when its last wait is over, if it stays idle. A tree's files and
    /// a branch's commits are examined only then, and may still keep it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Moment>")]
    pub due: Option<Timestamp>,
    /// Tells this item from another that later takes its path.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub identity: Option<String>,
    /// In a receipt: what became of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Outcome>,
    /// In a receipt: what was shelved from this output, or from the outputs in this tree.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub strays: Vec<ShelvedStrays>,
    #[serde(skip)]
    pub(crate) is_within_limits: bool,
    #[serde(skip)]
    pub(crate) sum: Option<Sum>,
}

/// The files of one output that its tool did not make, which are on the shelf.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ShelvedStrays {
    /// The name of their entry on the shelf.
    pub entry: String,
    /// The output that they lay in.
    #[serde(serialize_with = "lossy::path")]
    pub output: PathBuf,
    /// How many they are.
    pub files: usize,
    /// What their lengths add up to.
    pub bytes: u64,
    /// The first few names, and how many more there are.
    pub summary: String,
}

#[expect(clippy::trivially_copy_pass_by_ref, reason = "serde passes a reference to the field")]
pub(super) fn is_zero(bytes: &u64) -> bool {
    *bytes == 0
}

impl Item {
    pub(crate) fn new(kind: Kind, path: &Path, verdict: Verdict) -> Self {
        Self {
            kind,
            path: path.to_owned(),
            path_bytes: path.to_str().is_none().then(|| bytes_of(path).to_vec()),
            tree: None,
            branch: None,
            store: None,
            bucket: None,
            cache: None,
            cache_bytes: None,
            command: None,
            companions: Vec::new(),
            attic_bytes: 0,
            shelf_bytes: 0,
            goes_with: None,
            early: false,
            session: None,
            detail: verdict.holds().first().map(|hold| hold.detail.clone()).unwrap_or_default(),
            due: end_of_waits(verdict.holds()),
            verdict,
            bytes: 0,
            shared_bytes: 0,
            snapshot_bytes: 0,
            rebuild: Vec::new(),
            last_active: None,
            identity: None,
            outcome: None,
            strays: Vec::new(),
            is_within_limits: false,
            sum: None,
        }
    }

    pub(crate) fn end(&mut self, outcome: Outcome, why: impl Into<String>) {
        (self.outcome, self.due) = (Some(outcome), None);
        self.detail = why.into();
    }

    pub(crate) fn set_size(
        &mut self,
        Footprint { bytes, shared_bytes, snapshot_bytes }: Footprint,
    ) {
        (self.bytes, self.shared_bytes, self.snapshot_bytes) =
            (bytes, shared_bytes, snapshot_bytes);
    }

    /// Whether it is an entry that stays only because no limit asks for it. Its store's summary
    /// counts such entries, and a brief report leaves them out of its items.
    pub fn is_within_limits(&self) -> bool {
        self.is_within_limits
    }

    /// Whether it is a tree whose backup is the shelf, and not the attic.
    pub fn is_shelved(&self) -> bool {
        self.verdict == Verdict::Reclaim(Proof::Shelved)
    }

    /// Whether it is planned to be reclaimed, or in a receipt, was.
    pub fn goes(&self) -> bool {
        self.verdict.is_reclaim()
            && matches!(
                self.outcome,
                None | Some(Outcome::Removed | Outcome::Compacted | Outcome::Pruned)
            )
    }
}
