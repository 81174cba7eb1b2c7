//! A repository's folders, read as `gitrepository-layout(5)` describes them. Starts no process.

use std::io;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use gleaner_fs::{Dir, FileKind, Listing, as_path, open_regular, read_bounded, real_path};

use crate::model::error::if_present;
use crate::model::paths::{entries_in, is_own, read_if_present, resolved};
use crate::model::{ItemError, ItemResult, OrCannot, cannot};

/// What a default branch is called, in the order tried, where nothing says.
pub(crate) const USUAL_BRANCHES: [&str; 3] = ["main", "master", "trunk"];

const SMALL_FILE: u64 = 64 << 10;

/// A working copy and the git folders that answer for it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Checkout {
    pub(crate) root: PathBuf,
    /// Holds its HEAD and index.
    pub(crate) git_dir: PathBuf,
    /// Holds the objects and refs, and names the repository.
    pub(crate) common_dir: PathBuf,
}

impl Checkout {
    /// The checkout whose root is `root`, or `None` if there is no `.git` there.
    pub(crate) fn at(root: &Path) -> ItemResult<Option<Self>> {
        let dot_git = root.join(".git");
        let unreadable = |error: io::Error| cannot("read", &dot_git, &error);
        if if_present(dot_git.symlink_metadata()).map_err(unreadable)?.is_none() {
            return Ok(None);
        }
        let git_dir = if dot_git.is_dir() {
            real_path(&dot_git).map_err(unreadable)?
        } else {
            pointer(&dot_git, b"gitdir: ").map_err(unreadable)?
        };
        if !git_dir.join("HEAD").symlink_metadata().is_ok_and(|head| !head.is_dir()) {
            return Err(ItemError::NoRepositoryAt(git_dir));
        }
        let common_dir = common_dir_of(&git_dir).map_err(unreadable)?;
        let checkout = Self { root: root.to_owned(), common_dir, git_dir };
        if checkout.is_linked() {
            let registered = registered_root(&checkout.git_dir).map_err(unreadable)?;
            if resolved(&registered) != root {
                return Err(ItemError::KnownAs(registered));
            }
        }
        Ok(Some(checkout))
    }

    /// The root of the nearest working copy at or above `path`.
    pub(crate) fn root_around(path: &Path) -> Option<&Path> {
        path.ancestors().find(|above| above.join(".git").symlink_metadata().is_ok())
    }

    /// The same, among the working copies that are whole and the user's own.
    pub(crate) fn own_root_around(path: &Path) -> Option<&Path> {
        path.ancestors().find(|above| {
            is_own(&above.join(".git")) && Self::at(above).is_ok_and(|found| found.is_some())
        })
    }

    pub(crate) fn is_linked(&self) -> bool {
        self.git_dir != self.common_dir
    }

    pub(crate) fn is_submodule(&self) -> bool {
        let holds_modules =
            |above: &Path| above.ends_with("modules") && above.with_file_name("HEAD").exists();
        !self.is_linked() && self.git_dir.ancestors().skip(1).any(holds_modules)
    }

    /// The reason given to `git worktree lock`, which may be empty.
    pub(crate) fn lock_reason(&self) -> ItemResult<Option<String>> {
        let reason = read_if_present(&self.git_dir.join("locked"), SMALL_FILE)?;
        Ok(reason.map(|bytes| String::from_utf8_lossy(&bytes).trim().to_owned()))
    }

    pub(crate) fn head_moved(&self) -> ItemResult<SystemTime> {
        let read = || -> io::Result<SystemTime> {
            let head = self.git_dir.join("HEAD").symlink_metadata()?.modified()?;
            let reftable = modified(&self.git_dir.join("reftable/tables.list"))?;
            let logged = last_logged(&self.git_dir.join("logs/HEAD"))?;
            // Where the refs lie elsewhere, the index shows a commit or a checkout.
            let is_foreign = unknown_extension(&self.common_dir).is_some();
            let index = if is_foreign { modified(&self.git_dir.join("index"))? } else { None };
            Ok([reftable, logged, index].into_iter().flatten().fold(head, SystemTime::max))
        };
        read().or_cannot("read", &self.git_dir)
    }
}

pub(super) fn common_dir_of(git_dir: &Path) -> io::Result<PathBuf> {
    Ok(if_present(pointer(&git_dir.join("commondir"), b""))?.unwrap_or_else(|| git_dir.into()))
}

/// The main checkout of the repository at `common_dir`, where its place says so.
pub(crate) fn main_checkout(common_dir: &Path) -> Option<&Path> {
    common_dir.parent().filter(|_| common_dir.ends_with(".git"))
}

/// Whether the repository at `common_dir` has no working copy of its own.
pub(crate) fn is_bare(common_dir: &Path) -> bool {
    ["config", "config.worktree"].iter().any(|file| {
        let text = read_bounded(&common_dir.join(file), 64 << 20).unwrap_or_default();
        String::from_utf8_lossy(&text).lines().any(|line| {
            let setting = line.split_whitespace().collect::<String>().to_ascii_lowercase();
            ["bare", "bare=true", "bare=yes", "bare=on", "bare=1"].contains(&&*setting)
        })
    })
}

/// The linked worktrees that serve a bare repository as its main checkout: those that are named after
/// its default branch, or have it out.
pub(crate) fn stand_in_checkouts(common_dir: &Path) -> Vec<PathBuf> {
    let branch_in = |git_dir: &Path| {
        let head = String::from_utf8(first_line(&git_dir.join("HEAD")).ok()?).ok()?;
        // With reftable this file is a dummy, and only the folder's name tells.
        head.strip_prefix("ref: refs/heads/").filter(|&name| name != ".invalid").map(str::to_owned)
    };
    let default = branch_in(common_dir);
    let is_default =
        |name: &str| USUAL_BRANCHES.contains(&name) || default.as_deref() == Some(name);
    let admins =
        is_bare(common_dir).then(|| common_dir.join("worktrees").read_dir().ok()).flatten();
    let stand_in = |admin: std::fs::DirEntry| {
        let root = registered_root(&admin.path()).ok()?;
        let is_named_so = root.file_name()?.to_str().is_some_and(is_default);
        (is_named_so || branch_in(&admin.path()).is_some_and(|branch| is_default(&branch)))
            .then_some(root)
    };
    let mut roots: Vec<_> = admins.into_iter().flatten().flatten().filter_map(stand_in).collect();
    roots.sort();
    roots
}

/// Whether a folder may be a working copy. An empty file called `.git`, as uv leaves in its cache, only
/// stops git from looking further up.
pub(crate) fn has_dot_git(dir: &Dir, listing: &Listing) -> bool {
    let is_empty = || dir.metadata_of(".git".as_ref()).is_ok_and(|file| file.length == 0);
    listing.kind_of(".git").is_some_and(|kind| kind != FileKind::File || !is_empty())
}

/// Whether a folder is itself a git folder, as a bare repository is.
pub(crate) fn is_git_dir(listing: &Listing) -> bool {
    listing.kind_of("HEAD") == Some(FileKind::File)
        && listing.kind_of("objects").is_some()
        && listing.kind_of("refs").is_some()
}

/// Where the repository at `common_dir` says that its linked worktrees are.
pub(crate) fn registered_worktrees(common_dir: &Path) -> io::Result<Vec<PathBuf>> {
    let entries = if_present(common_dir.join("worktrees").read_dir())?.into_iter().flatten();
    let roots = entries.map(|entry| if_present(registered_root(&entry?.path())));
    roots.filter_map(Result::transpose).collect()
}

/// Those of them at whose path there is nothing, and that no lock says are only away.
pub(crate) fn vanished_worktrees(common_dir: &Path) -> Vec<PathBuf> {
    let admins = entries_in(&common_dir.join("worktrees"));
    let unlocked = admins.map(|admin| admin.path()).filter(|admin| !admin.join("locked").exists());
    let is_gone = |root: &PathBuf| matches!(if_present(root.symlink_metadata()), Ok(None));
    unlocked.filter_map(|admin| registered_root(&admin).ok()).filter(is_gone).collect()
}

/// The root that a worktree's admin folder names. If that is a link now, it is not followed.
pub(crate) fn registered_root(admin: &Path) -> io::Result<PathBuf> {
    let dot_git = admin.join(as_path(&first_line(&admin.join("gitdir"))?));
    let root = dot_git.parent().unwrap_or(&dot_git);
    Ok(match root.parent().zip(root.file_name()) {
        Some((parent, name)) => resolved(parent).join(name),
        None => resolved(root),
    })
}

fn first_line(file: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = read_bounded(file, SMALL_FILE)?;
    while bytes.pop_if(|byte| matches!(byte, b'\n' | b'\r')).is_some() {}
    Ok(bytes)
}

/// The path that a file holds after `prefix`, relative to the file's folder.
fn pointer(file: &Path, prefix: &[u8]) -> io::Result<PathBuf> {
    let line = first_line(file)?;
    let target = line.strip_prefix(prefix).filter(|target| !target.is_empty());
    let target = target.ok_or_else(|| io::Error::other("it names no git folder"))?;
    Ok(resolved(&file.parent().unwrap_or(file).join(as_path(target))))
}

fn modified(path: &Path) -> io::Result<Option<SystemTime>> {
    if_present(path.symlink_metadata().and_then(|metadata| metadata.modified()))
}

/// When a reflog last grew.
///
/// `git gc` writes every reflog anew, which is no activity. That renames a file, and so moves the
/// folder's mtime as well, which appending does not: then the last entry's own date counts.
fn last_logged(reflog: &Path) -> io::Result<Option<SystemTime>> {
    let Some(written) = modified(reflog)? else { return Ok(None) };
    if modified(reflog.parent().unwrap_or(reflog))? < Some(written) {
        return Ok(Some(written));
    }
    let mut file = open_regular(reflog)?;
    let length = file.metadata()?.len();
    if length == 0 {
        return Ok(None);
    }
    file.seek(SeekFrom::Start(length.saturating_sub(SMALL_FILE)))?;
    let mut tail = Vec::new();
    file.take(SMALL_FILE).read_to_end(&mut tail)?;
    let tail = String::from_utf8_lossy(&tail);
    // <old> <new> <name> <email> <seconds> <zone> TAB <message>
    let date_in = |line: &str| {
        let seconds = line.split('\t').next()?.rsplit(' ').nth(1)?.parse().ok()?;
        SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(seconds))
    };
    Ok(Some(tail.lines().next_back().and_then(date_in).map_or(written, |it| it.min(written))))
}

/// The extensions of `git-config(1)` with which all that git knows of a checkout lies in its git folder.
const KNOWN_EXTENSIONS: [&str; 9] = [
    "compatObjectFormat",
    "noop",
    "noop-v1",
    "objectFormat",
    "partialClone",
    "preciousObjects",
    "relativeWorktrees",
    "submodulePathConfig",
    "worktreeConfig",
];

/// The first line that sets any other. That may keep refs anywhere, as `refStorage = files://DIR` does.
/// The files in the git folder are then stubs, and only git can answer.
///
/// Git takes extensions from this one file, and follows no include.
pub(crate) fn unknown_extension(common_dir: &Path) -> Option<String> {
    // Git refuses to work on a repository whose config it cannot read.
    let config = read_bounded(&common_dir.join("config"), 64 << 20).ok()?;
    let config = String::from_utf8_lossy(&config);
    let sections = config.split('[').filter_map(|section| section.split_once(']'));
    let ours = sections.filter(|(name, _)| name.eq_ignore_ascii_case("extensions"));
    let mut lines = ours.flat_map(|(_, body)| body.lines());
    lines.find(|line| !is_known_extension(line)).map(|line| line.trim().to_owned())
}

fn is_known_extension(line: &str) -> bool {
    let setting = line.split(['#', ';']).next().unwrap_or_default();
    let (name, value) = setting.split_once('=').unwrap_or((setting, ""));
    let is = |known: &str| name.trim().eq_ignore_ascii_case(known);
    is("")
        || KNOWN_EXTENSIONS.into_iter().any(is)
        || (is("refStorage") && ["files", "reftable"].contains(&value.trim().trim_matches('"')))
}
