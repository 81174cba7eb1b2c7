//! Keeps commits outside their repository. A pack is a bundle without the refs, so making one needs
//! none, and commits that only a reflog names fit in it too.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use gleaner_fs::{Outlast, Replacement, Room, read_at};

use super::bundle::{PACK, size_in};
use super::history::range;
use super::{Call, Git, bundle};
use crate::model::item_error::GitFailure;
use crate::model::paths::read_if_present;
use crate::model::{ItemError, ItemResult, OrCannot, cannot};

const CUT_LIMIT: u64 = 64 << 20;

pub(super) fn at_offset(mut file: File, offset: u64) -> std::io::Result<File> {
    file.seek(SeekFrom::Start(offset)).map(|_| file)
}

/// It leaves some objects to its remote, or its packs cannot be listed.
pub(crate) fn is_partial(git_dir: &Path) -> bool {
    let is_promised =
        |pack: std::fs::DirEntry| pack.path().extension().is_some_and(|its| its == "promisor");
    !git_dir.join("objects/pack").read_dir().is_ok_and(|packs| !packs.flatten().any(is_promised))
}

/// Readies `folder` for the pack `name`, whose history ends at `cut`, and returns that pack's path.
pub(super) fn prepare_to_lend(folder: &Path, name: &str, cut: &[String]) -> ItemResult<PathBuf> {
    let pack = folder.join(name);
    let mut made = gleaner_fs::create_private_folder(pack.parent().unwrap_or(folder));
    if !cut.is_empty() {
        made = made.and_then(|()| std::fs::write(folder.join("shallow"), range(cut, [""; 0])));
    }
    made.map(|()| pack).or_cannot("write to", folder)
}

impl Call<'_> {
    /// Appends what git prints to `file`, which lies at `path`, for as long as that disk has room.
    /// Afterwards it is on the disk.
    pub(super) fn append_to(self, file: &File, path: &Path) -> ItemResult<()> {
        let failure = |error| cannot("write", path, &error);
        let room = Room::at(path.parent().unwrap_or(path)).map_err(failure)?;
        let mut output = room.writer(file);
        self.run(false, Some((&mut output, path)))?;
        output.flush().and_then(|()| file.sync_all()).map_err(failure)
    }

    /// The same for a new file.
    pub(super) fn write_to(self, path: &Path) -> ItemResult<()> {
        let file = File::create_new(path).or_cannot("write", path)?;
        // Half a pack would only take the room that the next one needs.
        self.append_to(&file, path).inspect_err(|_| drop(file.set_len(0)))
    }
}

impl Git<'_> {
    /// Writes to the new file `pack` all that `commits` need and `bases` do not have.
    pub(crate) fn pack(self, commits: &[&str], bases: &[&str], pack: &Path) -> ItemResult<()> {
        let call = self.call(PACK).args(["--revs", "--missing=allow-promisor"]);
        call.input(range(commits, bases)).write_to(pack)
    }

    /// The same for all that this repository's refs, reflogs and index need.
    pub(crate) fn pack_everything(self, bases: &[&str], pack: &Path) -> ItemResult<()> {
        let call = self.call(PACK).args(["--revs", "--all", "--reflog", "--indexed-objects"]);
        call.input(range([""; 0], bases)).write_to(pack)
    }

    /// Makes the empty `folder` one that git can borrow `tips` and their history from, out of the one
    /// pack `name`.
    pub(crate) fn copy_history(self, tips: &[&str], folder: &Path, name: &str) -> ItemResult<()> {
        self.pack_and_index(tips, &[], &prepare_to_lend(folder, name, &self.cut()?)?)
    }

    /// As [`Self::pack`], with the index that git needs to read it where it lies.
    pub(crate) fn pack_and_index(self, ids: &[&str], bases: &[&str], to: &Path) -> ItemResult<()> {
        self.pack(ids, bases, to)?;
        self.call(["index-pack"]).args([to]).output().map(drop)
    }

    /// Makes its folder a repository, unless it has a config: an empty one, or one of what a worktree's
    /// admin folder holds. `id` is any object's, and tells the hash function.
    pub(crate) fn init(self, id: &str) -> ItemResult<()> {
        let has = |name: &str| self.folder.join(name).symlink_metadata().is_ok();
        let extensions = [
            (id.len() == 64, "\tobjectFormat = sha256\n"),
            (has("reftable"), "\trefStorage = reftable\n"),
            (has("config.worktree"), "\tworktreeConfig = true\n"),
        ];
        let extensions: String = extensions.iter().filter(|its| its.0).map(|its| its.1).collect();
        let config = format!("[core]\n\trepositoryFormatVersion = 1\n[extensions]\n{extensions}");
        let files = [("config", config.as_str()), ("HEAD", "ref: refs/heads/main\n")];
        let make = || {
            for inner in ["objects/pack", "objects/info", "refs"] {
                std::fs::create_dir_all(self.folder.join(inner))?;
            }
            let mut missing = files.iter().filter(|(name, _)| !has(name));
            missing.try_for_each(|(name, text)| std::fs::write(self.folder.join(name), text))
        };
        make().or_cannot("write to", self.folder)
    }

    /// Changes its own config. `how` is an option of `git config`, such as `--add`.
    pub(crate) fn configure(self, how: &str, key: &str, value: &std::ffi::OsStr) -> ItemResult<()> {
        self.call(["config", "--local", how, "--", key]).args([value]).writing().output().map(drop)
    }

    /// About how large [`Self::pack`] would make that file.
    pub(crate) fn pack_size(self, commits: &[&str], bases: &[&str]) -> ItemResult<u64> {
        let call = self.call(["rev-list", "--disk-usage", "--objects", "--missing=allow-any"]);
        size_in(&call.args(["--ignore-missing", "--stdin"]).input(range(commits, bases)).output()?)
    }

    /// Adds the pack whole, so that after a power cut it is either there or not. It is dated now, so a
    /// `gc` that runs before the refs exist spares it.
    pub(crate) fn unpack(self, pack: &Path) -> ItemResult<()> {
        self.unpack_from(File::open(pack).or_cannot("read", pack)?, 0, pack)
    }

    /// The same for the objects of a bundle. No ref is added.
    pub(crate) fn unbundle(self, bundle: &Path) -> ItemResult<()> {
        let (file, start) = bundle::open(bundle)?;
        self.unpack_from(file, start, bundle)
    }

    fn unpack_from(self, file: File, start: u64, path: &Path) -> ItemResult<()> {
        let (unreadable, mut count) = (|error| cannot("read", path, &error), [0; 4]);
        // After the signature and the version comes the number of objects.
        read_at(&file, &mut count, start + 8).map_err(unreadable)?;
        if count == [0; 4] {
            return Ok(());
        }
        let file = at_offset(file, start).map_err(unreadable)?;
        self.call(["index-pack", "--stdin"]).stdin(file).writing().output()?;
        self.flush()
    }

    /// Waits until what git has written is on the disk, with the names of its new files.
    pub(crate) fn flush(self) -> ItemResult<()> {
        gleaner_fs::flush_filesystem(self.folder).or_cannot("write to", self.folder)
    }

    /// Drops the refs and reflog entries whose history is incomplete. Fails if that of HEAD is.
    pub(crate) fn forget_what_is_lost(self) -> ItemResult<()> {
        let walk = |revisions: &[&str]| {
            self.call(["rev-list", "--objects", "--quiet"]).args(revisions).args(["--"]).output()
        };
        let is_whole = |revisions: &[&str]| match walk(revisions) {
            Err(ItemError::Git { cause: GitFailure::Failed(_), .. }) => Ok(false),
            walked => walked.map(|_| true),
        };
        if !is_whole(&["--all"])? {
            walk(&["HEAD"])?;
            let refs = self.call(["for-each-ref", "--format=%(objectname) %(refname)"]);
            for (id, name) in refs.lines::<Vec<_>>()?.iter().filter_map(|line| line.split_once(' '))
            {
                if !is_whole(&[id, "^HEAD"])? {
                    self.call(["update-ref", "--no-deref", "-d", name]).writing().output()?;
                }
            }
        }
        let call = self.call(["reflog", "expire", "--all", "--stale-fix"]);
        call.args(["--expire=never", "--expire-unreachable=never"]).writing().output().map(drop)
    }

    /// Copies in all the objects that it has only borrowed.
    pub(crate) fn stop_borrowing(self) -> ItemResult<()> {
        self.call(["repack", "-a", "-d", "-n", "-q"]).writing().output().map(drop)
    }

    pub(crate) fn is_shallow(self) -> bool {
        self.folder.join("shallow").exists()
    }

    /// The commits whose parents a shallow clone does without.
    pub(crate) fn cut(self) -> ItemResult<Vec<String>> {
        let bytes = read_if_present(&self.folder.join("shallow"), CUT_LIMIT)?;
        Ok(String::from_utf8_lossy(&bytes.unwrap_or_default()).lines().map(Into::into).collect())
    }

    /// Makes a shallow clone end again at those commits of a former `cut` whose history it lacks.
    pub(crate) fn cut_again(self, cut: &[String]) -> ItemResult<()> {
        if cut.is_empty() {
            return Ok(());
        }
        let present = self.cut()?;
        let former = cut.iter().filter(|commit| !present.contains(commit)).map(String::as_str);
        let mut ends = self.existing_commits(&former.collect::<Vec<_>>())?;
        ends.retain(|commit| {
            let walked = self.call(["rev-list", "--quiet", commit, "--"]).output();
            matches!(walked, Err(ItemError::Git { cause: GitFailure::Failed(_), .. }))
        });
        if ends.is_empty() {
            return Ok(());
        }
        let (file, ends) = (self.folder.join("shallow"), range(ends, [""; 0]));
        let failure = |error| cannot("rewrite", &file, &error);
        // `git fetch --unshallow` does not fetch the history of a branch that the clone no longer has.
        if !self.is_shallow() {
            return gleaner_fs::write_whole(&file, &ends, Outlast::PowerCut).map_err(failure);
        }
        let mut replacement = Replacement::of(&file, CUT_LIMIT).map_err(failure)?;
        let text = [replacement.original(), &ends].concat();
        replacement.write(&text).and_then(|()| replacement.commit()).map_err(failure)
    }

    /// Fails unless the repository has all that its refs and its index need.
    pub(crate) fn check_all(self) -> ItemResult<()> {
        let call = self.call(["rev-list", "--objects", "--quiet", "--all", "--indexed-objects"]);
        // With this option git also passes over a ref that it cannot read.
        call.args(is_partial(self.folder).then_some("--missing=allow-promisor")).output().map(drop)
    }

    /// The objects that it lacks in the whole history of these commits. It may also fail instead.
    pub(crate) fn missing_below(self, commits: &[&str]) -> ItemResult<BTreeSet<String>> {
        let call = self.call(["rev-list", "--objects", "--quiet", "--missing=print", "--stdin"]);
        let mut missing: BTreeSet<_> = call.revisions(commits).lines()?;
        let present = self.existing_commits(commits)?;
        missing
            .extend(commits.iter().filter(|its| !present.contains(**its)).map(|&its| its.into()));
        Ok(missing)
    }

    /// As [`Self::check_whole`], but it fails only if git could not answer.
    pub(crate) fn has_whole(self, commits: &[&str]) -> ItemResult<bool> {
        match self.check_whole(commits) {
            Err(
                ItemError::CutOff(_)
                | ItemError::HistoryRewritten(_)
                | ItemError::Git { cause: GitFailure::Failed(_), .. },
            ) => Ok(false),
            checked => checked.map(|()| true),
        }
    }

    /// Fails unless the repository has all that these commits need.
    pub(crate) fn check_whole(self, commits: &[&str]) -> ItemResult<()> {
        // The walk below lets a missing tip pass on some versions of git.
        let present = self.existing_commits(commits)?;
        if let Some(lost) = commits.iter().find(|commit| !present.contains(**commit)) {
            let error =
                if self.is_shallow() { ItemError::CutOff } else { ItemError::HistoryRewritten };
            return Err(error((*lost).to_owned()));
        }
        let call = self.call(["rev-list", "--objects", "--quiet", "--missing=allow-promisor"]);
        call.args(["--stdin", "--not", "--all"]).revisions(commits).output().map(drop)
    }
}
