//! A plan or a receipt. Serialized, it is the JSON that the program prints.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::gone::Gone;
use super::item::{Item, Outcome};
use super::reclaimed::Reclaimed;
use super::schema_parts::Moment;
use super::session::Session;
use super::text::lossy;
use super::verdict::{HoldKind, display_as_serialized};

pub(crate) const SCHEMA: u32 = 1;

/// Whether a report says what would happen, or what did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Mode {
    /// Nothing was changed.
    Plan,
    /// The run was carried out.
    Receipt,
}

/// What kind of run a report is of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Action {
    /// A run of `apply`, or a dry run of it.
    #[default]
    Apply,
    /// A pass that a hook or the watcher made.
    Unattended,
    /// Nothing is removed: to reclaim an item is to let its files share blocks.
    Compact,
}

display_as_serialized!(Action);

/// A tree that was surveyed. Its `bytes` include those of its items.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct TreeSummary {
    /// Its top folder.
    #[serde(serialize_with = "lossy::path")]
    pub path: PathBuf,
    /// The main checkout of its repository, or else itself.
    #[serde(default, serialize_with = "lossy::path")]
    pub project: PathBuf,
    /// The title of the agent that made it.
    pub agent: Option<String>,
    /// The last sign of activity in it.
    #[schemars(with = "Option<Moment>")]
    pub last_active: Option<Timestamp>,
    /// All that it takes on the disk, shared or not.
    pub bytes: u64,
}

/// What goes of one session.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct SessionTotal {
    /// Its id.
    pub session: String,
    /// In how many of its trees something goes.
    pub trees: usize,
    /// The sum of those items' `bytes`.
    pub bytes: u64,
}

impl SessionTotal {
    /// The largest first.
    fn all<'a>(going: impl Iterator<Item = &'a Item>) -> Vec<Self> {
        let mut sessions = BTreeMap::<_, (BTreeSet<_>, u64)>::new();
        for (session, item) in going.filter_map(|item| Some((item.session.as_ref()?, item))) {
            let (trees, bytes) = sessions.entry(session).or_default();
            trees.extend(&item.tree);
            *bytes += item.bytes;
        }
        let total = |(session, (trees, bytes)): (&String, (BTreeSet<_>, _))| Self {
            session: session.clone(),
            trees: trees.len(),
            bytes,
        };
        let mut totals: Vec<_> = sessions.into_iter().map(total).collect();
        totals.sort_by_key(|total| std::cmp::Reverse(total.bytes));
        totals
    }
}

/// A store that was surveyed. Its `bytes` are those of all its entries.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct StoreSummary {
    /// Its name in the config.
    pub name: String,
    /// The folder that it lies in.
    #[serde(serialize_with = "lossy::path")]
    pub root: PathBuf,
    /// What its entries take on the disk. In the answer of `why`, those far from its path may be left out.
    pub bytes: u64,
    /// The part of `bytes` that is history.
    pub history_bytes: u64,
    /// Its budget, if it has one.
    pub budget_bytes: Option<u64>,
    /// Each limit that cannot be met, with what holds it.
    pub unmet: Vec<String>,
    /// The entries that stay only because no limit asks for them, summed by the day they expire.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub within_limits: Vec<EntrySum>,
}

/// Entries of one store that expire on the same day, or never.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct EntrySum {
    /// How many they are.
    pub entries: usize,
    /// What deleting them would give back.
    pub bytes: u64,
    /// When the last of them expires, if they stay idle.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Moment>")]
    pub due: Option<Timestamp>,
}

/// A filesystem that items lie on. In a receipt, as it was after the run.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Disk {
    /// Where it is mounted.
    #[serde(serialize_with = "lossy::path")]
    pub mount: PathBuf,
    /// Its size.
    pub total_bytes: u64,
    /// What is taken.
    pub used_bytes: u64,
    /// What an ordinary user can still write.
    pub available_bytes: u64,
}

impl Disk {
    /// As `df` reckons it: blocks that are reserved for root count as neither used nor available.
    pub fn percent_full(&self) -> u64 {
        let usable = u128::from(self.used_bytes + self.available_bytes).max(1);
        u64::try_from((u128::from(self.used_bytes) * 100).div_ceil(usable)).unwrap_or(100)
    }
}

/// A filesystem that was below `keep_free`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct LowDisk {
    /// Where it is mounted.
    #[serde(serialize_with = "lossy::path")]
    pub mount: PathBuf,
    /// What an ordinary user could still write, before the run.
    pub available_bytes: u64,
    /// What `keep_free` comes to there.
    pub wanted_bytes: u64,
    /// All that could go early there is under a tenth of what is missing, so none of it goes.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub out_of_reach: bool,
}

/// A command that frees more than the plan does.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Offer {
    /// What it frees beyond the plan.
    pub bytes: u64,
    /// It may free less: a tool decides what its cache loses, and conversations only shrink in the attic.
    pub at_most: bool,
    /// What it costs the user, in a few words.
    pub cost: String,
    /// As a shell takes it. The run's own `--config` and `--with` are not part of it.
    pub command: String,
}

/// A large file that a process is writing, or keeps on the disk although it has been deleted. It is only shown.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct OpenFile {
    /// Where it is, or was.
    #[serde(serialize_with = "lossy::path")]
    pub path: PathBuf,
    /// What it takes on the disk.
    pub bytes: u64,
    /// Its space comes back when the process closes it.
    pub deleted: bool,
    /// The process that has it open.
    pub pid: u32,
    /// The start of that process's command line.
    pub command: String,
}

/// A process whose working folder has been deleted. Gleaner ends no process.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct StrandedProcess {
    /// Where that folder was.
    #[serde(serialize_with = "lossy::path")]
    pub folder: PathBuf,
    /// Its id.
    pub pid: u32,
    /// The start of its command line.
    pub command: String,
}

/// What is kept so that `undo` can bring it back.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct AtticSummary {
    /// What the attic takes on the disk.
    pub bytes: u64,
    /// How many runs have something in it.
    pub runs: usize,
    #[serde(skip)]
    pub(crate) expired_bytes: u64,
}

/// Where a run looked.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Looked {
    /// The PATHs that narrowed the run.
    #[serde(serialize_with = "lossy::list")]
    pub paths: Vec<PathBuf>,
    /// The folders that were searched for repositories.
    #[serde(serialize_with = "lossy::list")]
    pub roots: Vec<PathBuf>,
    /// The patterns for the places where agents put their trees.
    #[serde(serialize_with = "lossy::list")]
    pub places: Vec<PathBuf>,
    /// How many repositories were found.
    pub repositories: usize,
    /// Ordinary checkouts in which outputs were not looked for.
    #[serde(serialize_with = "lossy::list")]
    pub checkouts_left_out: Vec<PathBuf>,
    #[serde(skip)]
    pub(crate) git_folders: Vec<PathBuf>,
}

/// What a run gives back, in bytes.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Totals {
    /// The forecast: the bytes of the items that go or, in a receipt, went.
    pub reclaimable_bytes: u64,
    /// What those items share with files that stay, and so is not given back.
    pub shared_bytes: u64,
    /// The part of `shared_bytes` that only snapshots have. It comes back as they expire, and so
    /// counts toward a goal.
    #[serde(skip_serializing_if = "super::item::is_zero")]
    pub snapshot_bytes: u64,
    /// What an interrupted run had set aside for deletion, which `apply` finishes.
    pub unfinished_bytes: u64,
    /// What has lain in the attic for its full time, which `apply` deletes.
    pub expired_bytes: u64,
    /// With `--free`: the goal.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub goal_bytes: Option<u64>,
    /// How far the linked worktrees were over `trees.budget`, before the run.
    #[serde(skip_serializing_if = "super::item::is_zero")]
    pub over_budget_bytes: u64,
    /// In a receipt: the measured growth in free space.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub freed_bytes: Option<u64>,
}

/// How far a run falls short of its goal, and what keeps it from going further.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Shortfall {
    /// What is missing.
    pub bytes: u64,
    /// The largest first.
    pub held: Vec<HeldBytes>,
}

/// The items that have one hold as their reason.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct HeldBytes {
    /// The hold.
    pub hold: HoldKind,
    /// What those items take.
    pub bytes: u64,
}

impl Shortfall {
    fn of(report: &Report) -> Option<Self> {
        let bytes = report
            .totals
            .goal_bytes?
            .checked_sub(report.totals.forecast() + report.totals.snapshot_bytes)
            .filter(|&bytes| bytes > 0)?;
        let mut by_hold: BTreeMap<HoldKind, u64> = BTreeMap::new();
        for item in report.items.iter().filter(|item| item.bytes + item.snapshot_bytes > 0) {
            if let Some(hold) = item.verdict.holds().first() {
                *by_hold.entry(hold.kind).or_default() += item.bytes + item.snapshot_bytes;
            }
        }
        let mut held: Vec<_> =
            by_hold.into_iter().map(|(hold, bytes)| HeldBytes { hold, bytes }).collect();
        held.sort_by_key(|held| std::cmp::Reverse(held.bytes));
        Some(Self { bytes, held })
    }
}

impl Totals {
    /// All that `apply` should give back.
    pub fn forecast(&self) -> u64 {
        self.reclaimable_bytes + self.unfinished_bytes + self.expired_bytes
    }
}

/// The result of a scan or a run: every item with its verdict, and the totals.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Report {
    /// The version of this JSON.
    pub schema: u32,
    /// Whether this is a plan or a receipt.
    pub mode: Mode,
    /// What kind of run it is of.
    #[serde(default)]
    pub action: Action,
    /// The run's number in the log, for a receipt that could be recorded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<String>,
    /// The moment at which the items were judged.
    #[schemars(with = "Moment")]
    pub created: Timestamp,
    /// What was judged.
    #[serde(serialize_with = "super::sums::each_part")]
    pub items: Vec<Item>,
    /// What the run gives back.
    pub totals: Totals,
    /// With `--free`, if the goal is not reached.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shortfall: Option<Shortfall>,
    /// The trees that the run is about.
    #[serde(default)]
    pub trees: Vec<TreeSummary>,
    /// The stores that the run is about.
    #[serde(default)]
    pub stores: Vec<StoreSummary>,
    /// The one that holds most of what goes comes first.
    #[serde(default)]
    pub disks: Vec<Disk>,
    /// The filesystems that were below `keep_free`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub low_disks: Vec<LowDisk>,
    /// With those on which a pass has taken nothing early.
    #[serde(skip)]
    pub(crate) all_low_disks: Vec<LowDisk>,
    /// What would free more, the largest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub offers: Vec<Offer>,
    /// In a plan: the large files that processes are writing or keep on the disk, the largest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub open_files: Vec<OpenFile>,
    /// In a plan: the processes that were left in folders which have gone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stranded_processes: Vec<StrandedProcess>,
    /// What is kept for `undo`.
    #[serde(default)]
    pub attic: AtticSummary,
    /// A subtotal for each session that loses something, the largest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub by_session: Vec<SessionTotal>,
    /// Where the run looked.
    #[serde(default)]
    pub looked: Looked,
    /// From `why` only: the sessions there, and what was removed there and is not back yet.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sessions: Vec<Session>,
    /// From `why` only: the outputs that were removed there and are not back yet.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reclaimed: Vec<Reclaimed>,
    /// From `why` only: what was removed from that very path, and how it can come back.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub gone: Vec<Gone>,
    /// What the user should know, although it failed nothing.
    #[serde(default)]
    pub warnings: Vec<String>,
    /// Failures that belong to no item.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub errors: Vec<String>,
    /// The run was stopped or killed before its end.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub interrupted: bool,
}

impl Report {
    /// Whether an item or a step failed, or the run was cut short.
    pub fn has_failures(&self) -> bool {
        self.interrupted
            || !self.errors.is_empty()
            || self.items.iter().any(|item| item.outcome == Some(Outcome::Failed))
    }

    /// Whether `apply` would change anything.
    pub fn has_work(&self) -> bool {
        self.totals.unfinished_bytes + self.totals.expired_bytes > 0
            || self.items.iter().any(Item::goes)
    }

    /// How long before this report `moment` was, or `None` if it lies ahead.
    pub fn age_of(&self, moment: Timestamp) -> Option<Duration> {
        self.created.duration_since(moment).try_into().ok()
    }

    pub(crate) fn with_items(mut self, items: Vec<Item>) -> Self {
        self.items = items;
        let going = || self.items.iter().filter(|item| item.goes());
        self.totals.reclaimable_bytes = going().map(|item| item.bytes).sum();
        self.totals.shared_bytes = going().map(|item| item.shared_bytes).sum();
        self.totals.snapshot_bytes = going().map(|item| item.snapshot_bytes).sum();
        self.by_session = SessionTotal::all(going());
        self.shortfall = Shortfall::of(&self);
        self
    }
}

pub(crate) fn timestamp(time: SystemTime) -> Timestamp {
    Timestamp::try_from(time).unwrap_or(Timestamp::MAX)
}

pub(crate) fn system_time(moment: Timestamp) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::try_from(moment.as_duration()).unwrap_or_default()
}
