//! Why a fact could not be read, or one step could not be taken.
//!
//! An [`ItemError`] never ends a run. It keeps the item that it is about, as the hold `unknown`, or it fails
//! that item's removal or undo. What does end a run is an [`Error`]. Decisions match on the variants,
//! and never on the text.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use gleaner_fs::NoProcessTable;

use super::abilities::AbilityWords;
use super::text::{inert, quote};
use super::{Error, Hold, Reason};

/// A fact, or why it could not be had.
pub(crate) type ItemResult<T> = Result<T, ItemError>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub(crate) enum ItemError {
    #[error("cannot {doing} {}: {cause}", quote(.path))]
    File { doing: &'static str, path: PathBuf, cause: String },
    #[error("cannot read the {table} table: {cause}")]
    System { table: &'static str, cause: String },
    /// Something keeps processes out of sight.
    #[error("cannot read the process table: {cause}")]
    Hidden { cause: String, remedy: &'static str },
    #[error("the self-check has failed: on this machine, gleaner cannot {}", AbilityWords::of(*.0).action)]
    Unable(gleaner_fs::Ability),
    #[error("the self-check could not be made: {0}")]
    NoSelfCheck(Box<ItemError>),
    /// An [`Error`] in a place where it concerns only one item, and so does not end the run.
    #[error("{message}")]
    Wrapped { message: String, hint: Option<String> },

    #[error("git {verb} failed in {}: {cause}", quote(.place))]
    Git { verb: String, place: PathBuf, cause: GitFailure },
    #[error("git {0} in a form that gleaner does not know")]
    UnknownForm(&'static str),
    #[error("git does not have the object {0}")]
    MissingObject(String),
    #[error("the tree {0} is damaged")]
    DamagedTree(String),
    #[error("{} is missing", quote(.0))]
    MissingIndex(PathBuf),
    #[error("git spells {} otherwise than the disk does", quote(.0))]
    OtherSpelling(PathBuf),
    #[error("git would read the branches' settings otherwise than they were")]
    SettingsMisread,
    #[error("its .git leads to {}, where there is no repository", quote(.0))]
    NoRepositoryAt(PathBuf),
    #[error("its repository knows this worktree as {}", quote(.0))]
    KnownAs(PathBuf),
    #[error("it is a worktree of {}, but its .git is gone", quote(.0))]
    LostDotGit(PathBuf),
    #[error("git still has another worktree at that path on record, in {}; if you moved that one, run git worktree repair in it; if you deleted it and need none of its commits, run git worktree remove on that path", quote(.0))]
    StillRegistered(PathBuf),
    #[error("a submodule of another worktree still takes that path for its own; in {}, set core.worktree to where that submodule is now", quote(.0))]
    StillWorkedIn(PathBuf),
    #[error("the .git in {} has gone", quote(.0))]
    VanishedDotGit(PathBuf),
    #[error("git cannot answer for {}: {cause}", quote(.root))]
    InRepository { root: PathBuf, cause: Box<ItemError> },
    #[error("its repository has no default branch (git remote set-head origin --auto names one)")]
    NoDefaultBranch,
    #[error("it has no commit checked out")]
    NoCommit,
    #[error("its ref {} names something other than a commit", quote(.0))]
    NotACommit(String),
    #[error("cannot ask {host}: {cause}")]
    Forge { host: String, cause: String },

    #[error("it is kept by another system than git, which gleaner cannot ask")]
    OtherVersionControl,
    #[error("its folders are nested too deep to compare them with git's")]
    TooDeep,
    #[error("it was read only until it was found held")]
    CutShort,
    #[error("the run was stopped")]
    Stopped,
    #[error("git has worked in it since it was read")]
    GitWorkedSince,
    #[error("{0}, which may point into it")]
    UnreadReference(Box<ItemError>),
    #[error("cannot tell which volumes are mounted")]
    UnknownVolumes,
    #[error("nothing says where the Codex thread {} works", inert(.0))]
    UnplacedThread(String),

    #[error("{} was written while it was rewritten: compare it with {}, and then delete that file", quote(.record), quote(.draft))]
    WrittenMeanwhile { record: PathBuf, draft: PathBuf },

    #[error("its repository is no longer at {}: move it back", quote(.0))]
    RepositoryMoved(PathBuf),
    #[error("the commit {0} was in the default branch, which has been rewritten since")]
    HistoryRewritten(String),
    #[error("the clone is shallow, and no longer has the commit {0}: run git fetch --unshallow")]
    CutOff(String),
    #[error("a submodule needs history from {}, so clone it there again: {cause}", quote(.main_copy))]
    MainCopyLost { main_copy: PathBuf, cause: Box<ItemError> },

    #[error("{} does not read back from the shelf as it is on the disk", quote(.0))]
    ReadsBackOtherwise(PathBuf),
    #[error("{} is not as it was written", quote(.0))]
    DamagedShelf(PathBuf),
    #[error("its files are in {}, but gleaner cannot read them: {cause}", quote(.folder))]
    UnreadableCopy { folder: PathBuf, cause: Box<ItemError> },
    #[error("it belongs to a tree of {}, and something else is at {} now", quote(.repository), quote(.path))]
    Stranger { path: PathBuf, repository: PathBuf },
    #[error("{} lacks the commit {commit}: fetch that, or see {}", quote(.repository), quote(.entry.join("NOTE.txt")))]
    ShelfLacksBase { repository: PathBuf, commit: String, entry: PathBuf },
    #[error("{} is in version {version} of the shelf's format, which only a later gleaner reads", quote(.entry))]
    LaterShelf { entry: PathBuf, version: u32 },

    #[error("the files that it was built from are not in {} now", quote(.0))]
    ProjectAway(PathBuf),
    #[error("{} now leads through a link, so its rebuild would run elsewhere", quote(.0))]
    BehindALink(PathBuf),
    #[error("its rebuild could wipe {}, which no rebuild is known to have made; move that away first", quote(.0))]
    WouldWipe(PathBuf),
    #[error("its rebuild could wipe {}, which no rebuild brings back; move that away first", quote(.0))]
    WouldWipePrecious(PathBuf),
    #[error("its rebuild could wipe {}, which a pin or a keep pattern holds", quote(.0))]
    WouldWipePinned(PathBuf),
    #[error("its dependencies could not be installed")]
    NoDependencies,
    #[error("it was configured for {}, and its rebuild would write there; configure it yourself", quote(.0))]
    ConfiguredElsewhere(PathBuf),
    #[error("its package no longer has the script that built it")]
    ScriptAway,
}

/// How one call of git went wrong.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub(crate) enum GitFailure {
    /// It may still be at work. This has the error that ended the wait, if it was not the time.
    #[error("{}it did not answer in time", .0.as_ref().map(|error| format!("{error}; ")).unwrap_or_default())]
    NoAnswer(Option<String>),
    /// It would not change one particular branch, and said so in these words.
    #[error("{0}")]
    RefusedBranch(String),
    /// It could not be started, or it failed as a whole.
    #[error("{0}")]
    Failed(String),
}

impl ItemError {
    /// What the user can do about it, where the message does not say that already.
    pub(crate) fn hint(&self) -> Option<&str> {
        match self {
            Self::Wrapped { hint, .. } => hint.as_deref(),
            Self::Hidden { remedy, .. } => Some(remedy),
            Self::Unable(ability) => Some(AbilityWords::of(*ability).remedy),
            Self::NoSelfCheck(_) => Some("fix that, and run gleaner doctor"),
            Self::Git { cause: GitFailure::NoAnswer(_), .. } => {
                Some("run again, or give git longer with GLEANER_GIT_TIMEOUT=2m")
            }
            Self::MissingObject(_) | Self::DamagedTree(_) => Some("run git fsck in its repository"),
            Self::MissingIndex(_) => Some("git reset writes the index again"),
            Self::NoCommit => Some("commit there, or remove that worktree yourself"),
            Self::NotACommit(_) => Some("delete that ref"),
            Self::CutShort | Self::GitWorkedSince => Some("run again"),
            Self::InRepository { cause, .. } | Self::UnreadReference(cause) => cause.hint(),
            _ => None,
        }
    }

    /// What could not be read keeps the item that it is about.
    pub(crate) fn hold(&self) -> Hold {
        Reason::Unread(self.clone()).hold()
    }

    pub(crate) fn of_git(&self) -> Option<&GitFailure> {
        if let Self::Git { cause, .. } = self { Some(cause) } else { None }
    }
}

/// A file that could not be dealt with, as in "cannot read /x: Permission denied".
pub(crate) fn cannot(doing: &'static str, path: &Path, cause: &dyn Display) -> ItemError {
    let mut cause = cause.to_string();
    // The number means nothing to a reader.
    cause.truncate(cause.find(" (os error").unwrap_or(cause.len()));
    ItemError::File { doing, path: path.to_owned(), cause }
}

/// Says what could not be done to which file.
pub(crate) trait OrCannot<T> {
    /// As an error that concerns one item.
    fn or_cannot(self, doing: &'static str, path: &Path) -> ItemResult<T>;
    /// As an error that ends the call.
    fn or_fail(self, doing: &'static str, path: &Path) -> Result<T, Error>;
}

impl<T> OrCannot<T> for std::io::Result<T> {
    fn or_cannot(self, doing: &'static str, path: &Path) -> ItemResult<T> {
        self.map_err(|cause| cannot(doing, path, &cause))
    }

    fn or_fail(self, doing: &'static str, path: &Path) -> Result<T, Error> {
        self.map_err(|cause| Error::io(doing, path, &cause))
    }
}

impl From<NoProcessTable> for ItemError {
    fn from(error: NoProcessTable) -> Self {
        let cause = error.to_string();
        let remedy = match error {
            NoProcessTable::Sandboxed => "run gleaner outside the sandbox",
            NoProcessTable::HidePid => {
                "ask to be put in the group that the gid= option of /proc names"
            }
            NoProcessTable::Unreadable(_) => return Self::System { table: "process", cause },
        };
        Self::Hidden { cause, remedy }
    }
}

impl From<Error> for ItemError {
    fn from(error: Error) -> Self {
        Self::Wrapped { message: error.to_string(), hint: error.hint().map(Into::into) }
    }
}

impl From<ItemError> for Error {
    fn from(error: ItemError) -> Self {
        error.hint().into_iter().fold(Self::failed(&error), Self::with_hint)
    }
}

/// For the places where it is only shown: an item's detail, a warning, an error's message.
impl From<&ItemError> for String {
    fn from(error: &ItemError) -> Self {
        error.to_string()
    }
}

impl From<ItemError> for String {
    fn from(error: ItemError) -> Self {
        error.to_string()
    }
}
