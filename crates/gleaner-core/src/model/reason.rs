//! Everything that can be found out about an item which speaks for keeping it.
//!
//! A [`Reason`] is a plain fact, with no verdict and no words. Readers return such facts. A judge
//! picks those that bear on an item, and [`Reason::hold`] in `wording` turns each into a hold.
//! A path here is shown as it is given, so whoever knows the tree makes it relative first.

use std::path::{Path, PathBuf};
use std::time::Duration;

use gleaner_fs::Manner;

use super::ItemError;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Reason {
    // Somebody is using it, or will come back to it.
    Session(Owner, Doing),
    HookedSession {
        id: String,
        pid: u32,
    },
    AgentSession {
        title: String,
        pid: u32,
    },
    CortexSession {
        pid: u32,
        names_its_graph: bool,
    },
    Recording,
    /// One of the above, whose process is named in `file` and cannot be seen from here.
    OutOfSight {
        reason: Box<Reason>,
        file: PathBuf,
    },
    /// `part` is `None` where the process uses the item itself.
    Process {
        pid: u32,
        program: String,
        manner: Manner,
        part: Option<PathBuf>,
    },
    FileLock(Option<PathBuf>),
    GitLock {
        tree: PathBuf,
        note: String,
    },
    CheckedOut {
        how: &'static str,
        worktree: PathBuf,
    },

    // The user has said so.
    Pin(PathBuf),
    BranchPin {
        repository: PathBuf,
        branch: String,
    },
    KeepPattern {
        pattern: String,
        part: Option<PathBuf>,
    },
    /// It lies on the shelf, which is at this path, or the shelf lies in it.
    Shelf(PathBuf),
    /// This file or folder has a flag that forbids deleting it.
    Immutable(PathBuf),
    PermanentCodexWorktree,
    ToolSetting {
        name: String,
        value: String,
    },
    RuleOff(&'static str),
    BaseBranch,
    Protected(Protection),
    NoWorkplace(Repository),

    // It is not gleaner's to take.
    HandMade(PathBuf),
    Unmanaged(Unmanaged),
    Unclaimed {
        whose: Whose,
        files: usize,
        alike: Option<Alike>,
    },

    // It is not old enough. `wait` is `None` for an entry, whose grace no flag shortens.
    Active {
        idle: Duration,
        wait: Option<Duration>,
    },
    DatedInTheFuture,
    /// This file, by which it was found dead, has changed since.
    ProjectChanged(PathBuf),

    // Something else depends on it.
    PointedAt {
        by: Pointer,
        target: PathBuf,
    },
    /// A launcher or a manifest names this version.
    Current(PathBuf),
    /// With the file that the process has left in it.
    Leased {
        pid: u32,
        file: PathBuf,
    },
    /// This branch is built on it, and has not landed.
    StoodOn(String),
    IsLink(PathBuf),
    RepositoryOfHeld(PathBuf),
    /// This tree is built in it, and is held.
    OutputOfHeld(PathBuf),
    IsMountPoint,
    HasImage(PathBuf),
    DeclaredImage {
        session: String,
        image: PathBuf,
    },
    HasMount(PathBuf),
    HasSharedCache(PathBuf),

    // It holds something that exists nowhere else.
    Tracked(PathBuf),
    Precious(PathBuf),
    /// Its tool will not build its project, which the workspace with this file does not list.
    LeftOutOf(PathBuf),
    /// Its install needs this file or folder.
    OriginGone(PathBuf),
    /// An output's strays add up to `bytes`, which is more than the shelf takes.
    LargeStrays {
        largest: PathBuf,
        bytes: u64,
        limit: u64,
    },
    /// `work` says what was done in a clone that a package manager made.
    Nested {
        repository: PathBuf,
        work: Option<String>,
    },
    Unsaved {
        file: PathBuf,
        how: Unsaved,
        others: usize,
    },
    Paused {
        operation: &'static str,
        submodule: Option<PathBuf>,
    },
    SubmoduleCommits(PathBuf),
    LooseCommits(usize),
    /// The commits of a clone that none of its remotes is known to have.
    Unpushed(usize),
    Unshelvable(Unshelvable),
    /// With the outcome of the search for a proof, in words.
    NotLanded(String),

    // No limit asks for it.
    WithinLimits,
    Newest,
    Conversation,
    NoProjectMarker,
    VolumeAway(PathBuf),
    /// Its project is missing from the working copy, and this branch or stash has it.
    ProjectInGit {
        project: PathBuf,
        revision: String,
    },
    /// Its project went missing only a moment ago.
    ProjectJustGone(PathBuf),
    GoalReached(u64),

    AtticFull {
        need: u64,
        room: u64,
        cap: u64,
    },
    CannotShareBlocks,

    // It is a shared cache that is not to be pruned. `tool` is the title of its owner.
    SharedCache {
        tool: String,
        command: String,
    },
    NoPruneCommand {
        tool: String,
        advice: Option<String>,
    },
    PrunerMissing {
        tool: String,
        program: String,
    },
    BesideCache {
        tool: String,
        file: PathBuf,
    },
    InstalledInCache {
        tool: String,
        part: PathBuf,
    },
    CacheNamedInPart(PathBuf),
    ToolRuns {
        pid: u32,
        program: String,
    },

    // Something is not known.
    Unread(ItemError),
    /// No other reason explains why the facts for a proof were not read.
    NotExamined,
    BrokenWorktree {
        tree: PathBuf,
        error: ItemError,
    },
    DamagedLease {
        pid: u32,
        file: PathBuf,
        why: String,
    },
    UnreadSetting {
        name: String,
        why: String,
    },
    /// This launcher or manifest is missing, or leads to none of the versions.
    NoCurrentVersion(PathBuf),
    BehindLink(PathBuf),
    AnotherUsers,
    AnotherUsersFolder(PathBuf),
}

/// Why a tree never goes whole.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Unmanaged {
    MainCheckout,
    Clone,
    PlainFolder,
    /// The agent with this title keeps an index of its trees, or reports in them.
    IndexedBy(String),
    /// The repository with this git folder no longer knows it.
    Orphan {
        tree: PathBuf,
        common_dir: PathBuf,
    },
    /// It was a worktree of the repository with this git folder.
    Stranded(PathBuf),
}

/// Whose folder something lies in that no rule covers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Whose {
    Tool(String),
    Temp,
    /// No profile knows the folder. It is sized only for a moment, so there may be more.
    Unknown {
        is_partial: bool,
    },
}

/// Files or folders side by side whose names have one form, as those of a leak do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Alike {
    pub(crate) example: PathBuf,
    pub(crate) number: usize,
    pub(crate) bytes: u64,
}

/// Whose session it is, with the name that it has there.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Owner {
    Gleaner(String),
    AgentCode(String),
    AgenticOs(String),
    ClaudeJob(String),
    ClaudeSquad(String),
    CodeAf(String),
    Codex(String),
}

/// What a session that is not over is doing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Doing {
    Running,
    Paused,
    Crashed,
    Pinned,
    Unfinished,
    AtWorkAgain,
    Recurring,
    /// With the task's state.
    OpenTask(String),
    UnlandedChanges,
    /// A state that gleaner does not know.
    Unrecognized(String),
}

/// Something outside a tree that names a path.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Pointer {
    Link(PathBuf),
    File(PathBuf),
    Variable(String),
    /// The command line whose output names it.
    Command(String),
    /// The name of a running container that has it mounted.
    Container(String),
}

impl Pointer {
    /// Where it lies, if on the disk.
    pub(crate) fn path(&self) -> Option<&Path> {
        if let Self::Link(path) | Self::File(path) = self { Some(path) } else { None }
    }
}

/// How a file differs from what git has.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Unsaved {
    Changed,
    /// The filter with this name might explain the change, but may not be run.
    ChangedOrFiltered(String),
    Deleted,
    Ignored,
    NowAFolder,
    /// For a submodule.
    OtherCommit,
    Staged,
    Untracked,
}

/// Why the shelf does not take a tree.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Unshelvable {
    TooLarge {
        need: u64,
        limit: u64,
    },
    /// It is a clone, and no repository here shares its history.
    NoRepository,
    /// The repository with this git folder would go with it, and has linked worktrees.
    HasWorktrees(PathBuf),
    /// The repository with this git folder would go with it, and reads another's objects.
    Borrows(PathBuf),
    /// The repository with this git folder reads its objects.
    Lends(PathBuf),
    GitFolderApart,
}

/// Why an entry of a store never goes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Protection {
    AmongNewest(usize),
    /// A pattern matches the entry, or this file in it.
    Pattern(Option<PathBuf>),
    SavedByHand,
    Overlap,
    OwnState,
    /// In the words of its profile.
    Stated(String),
    /// It lacks this file, by which its tool's own cap goes.
    Undated(String),
    /// A damaged line of its tool's ledger may say that it was saved by hand.
    MaybeSavedByHand,
}

/// Why a repository is no place where agents work, so that none of its branches go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Repository {
    Served,
    Mirror,
    Jujutsu,
    AnotherUsers,
}
