//! Keeps commits outside their repository. A pack is a bundle without the refs, so making one needs
//! none, and commits that only a reflog names fit in it too.

use std::fs::File;
use std::io::{Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::Path;

use gleaner_fs::Replacement;

use super::Git;
use super::history::range;
use crate::model::error::if_present;
use crate::model::fault::GitFailure;
use crate::model::{Answer, Fault, cannot};

const CUT_LIMIT: u64 = 64 << 20;

pub(super) fn at_offset(mut file: File, offset: u64) -> std::io::Result<File> {
    file.seek(SeekFrom::Start(offset)).map(|_| file)
}

impl Git<'_> {
    /// Writes to `file` all that `commits` need and `bases` do not have.
    pub(crate) fn pack(self, commits: &[&str], bases: &[&str], file: File) -> Answer<()> {
        let call = self.call([
            "pack-objects",
            "--revs",
            "--stdout",
            "--quiet",
            "--missing=allow-promisor",
        ]);
        call.input(range(commits, bases)).stdout(file).output().map(drop)
    }

    /// The same for all that this repository's refs, reflogs and index need.
    pub(crate) fn pack_everything(self, bases: &[&str], file: File) -> Answer<()> {
        let call = self.call(["pack-objects", "--revs", "--stdout", "--quiet"]);
        let call = call.args(["--all", "--reflog", "--indexed-objects"]);
        call.input(range([""; 0], bases)).stdout(file).output().map(drop)
    }

    /// About how large [`Self::pack`] would make that file.
    pub(crate) fn pack_size(self, commits: &[&str], bases: &[&str]) -> Answer<u64> {
        let call = self.call(["rev-list", "--disk-usage", "--objects", "--missing=allow-any"]);
        let output =
            call.args(["--ignore-missing", "--stdin"]).input(range(commits, bases)).output()?;
        let size = String::from_utf8_lossy(&output).trim().parse().ok();
        size.ok_or(Fault::UnknownForm("gave a size"))
    }

    /// Adds the pack whole, so that after a power cut it is either there or not. It is dated now, so a
    /// `gc` that runs before the refs exist spares it.
    pub(crate) fn unpack(self, pack: &Path) -> Answer<()> {
        self.unpack_from(File::open(pack).map_err(|error| cannot("read", pack, &error))?, 0, pack)
    }

    /// The same for a pack that begins at `start` in the file at `path`.
    pub(super) fn unpack_from(self, file: File, start: u64, path: &Path) -> Answer<()> {
        let (unreadable, mut count) = (|error| cannot("read", path, &error), [0; 4]);
        // After the signature and the version comes the number of objects.
        file.read_exact_at(&mut count, start + 8).map_err(unreadable)?;
        if count == [0; 4] {
            return Ok(());
        }
        let file = at_offset(file, start).map_err(unreadable)?;
        self.call(["index-pack", "--stdin"]).stdin(file).writing().output()?;
        gleaner_fs::flush_filesystem(self.folder)
            .map_err(|error| cannot("write to", self.folder, &error))
    }

    /// Drops the refs and reflog entries whose history is incomplete. Fails if that of HEAD is.
    pub(crate) fn forget_what_is_lost(self) -> Answer<()> {
        let walk = |revisions: &[&str]| {
            self.call(["rev-list", "--objects", "--quiet"]).args(revisions).args(["--"]).output()
        };
        let is_whole = |revisions: &[&str]| match walk(revisions) {
            Err(Fault::Git { cause: GitFailure::Failed(_), .. }) => Ok(false),
            walked => walked.map(|_| true),
        };
        if !is_whole(&["--all"])? {
            walk(&["HEAD"])?;
            let refs = self.call(["for-each-ref", "--format=%(objectname) %(refname)"]).output()?;
            for (id, name) in
                String::from_utf8_lossy(&refs).lines().filter_map(|line| line.split_once(' '))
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
    pub(crate) fn stop_borrowing(self) -> Answer<()> {
        self.call(["repack", "-a", "-d", "-n", "-q"]).writing().output().map(drop)
    }

    pub(crate) fn is_shallow(self) -> bool {
        self.folder.join("shallow").exists()
    }

    /// The commits whose parents a shallow clone does without.
    pub(crate) fn cut(self) -> Answer<Vec<String>> {
        let file = self.folder.join("shallow");
        let bytes = if_present(gleaner_fs::read_bounded(&file, CUT_LIMIT))
            .map_err(|error| cannot("read", &file, &error))?;
        Ok(String::from_utf8_lossy(&bytes.unwrap_or_default()).lines().map(Into::into).collect())
    }

    /// Makes a shallow clone end again at those commits of a former `cut` whose history it lacks.
    pub(crate) fn cut_again(self, cut: &[String]) -> Answer<()> {
        if cut.is_empty() {
            return Ok(());
        }
        let present = self.cut()?;
        let former = cut.iter().filter(|commit| !present.contains(commit)).map(String::as_str);
        let mut ends = self.existing_commits(&former.collect::<Vec<_>>())?;
        ends.retain(|commit| {
            let walked = self.call(["rev-list", "--quiet", commit, "--"]).output();
            matches!(walked, Err(Fault::Git { cause: GitFailure::Failed(_), .. }))
        });
        if ends.is_empty() {
            return Ok(());
        }
        let file = self.folder.join("shallow");
        let failure = |error| cannot("rewrite", &file, &error);
        // `git fetch --unshallow` does not fetch the history of a branch that the clone no longer has.
        if !self.is_shallow() {
            return gleaner_fs::write_whole(
                &file,
                &range(ends, [""; 0]),
                gleaner_fs::Outlast::PowerCut,
            )
            .map_err(failure);
        }
        let mut replacement = Replacement::of(&file, CUT_LIMIT).map_err(failure)?;
        let text = [replacement.original(), &range(ends, [""; 0])].concat();
        replacement.write(&text).and_then(|()| replacement.commit()).map_err(failure)
    }

    /// Fails unless the repository has all that its refs and its index need.
    pub(crate) fn check_all(self) -> Answer<()> {
        self.call(["rev-list", "--objects", "--quiet", "--all", "--indexed-objects"])
            .output()
            .map(drop)
    }

    /// Fails unless the repository has all that these commits need.
    pub(crate) fn check_whole(self, commits: &[&str]) -> Answer<()> {
        // The walk below lets a missing tip pass on some versions of git.
        let present = self.existing_commits(commits)?;
        if let Some(lost) = commits.iter().find(|commit| !present.contains(**commit)) {
            let fault = if self.is_shallow() { Fault::CutOff } else { Fault::HistoryRewritten };
            return Err(fault((*lost).to_owned()));
        }
        let call = self.call([
            "rev-list",
            "--objects",
            "--quiet",
            "--missing=allow-promisor",
            "--stdin",
            "--not",
            "--all",
        ]);
        call.input(range(commits, [""; 0])).output().map(drop)
    }
}
