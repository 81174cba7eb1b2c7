//! Keeps commits outside their repository. A pack is a bundle without the refs, so making one needs
//! none, and commits that only a reflog names fit in it too.

use std::fs::File;

use super::Git;
use super::history::range;
use crate::error::Answer;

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

    pub(crate) fn unpack(self, file: File) -> Answer<()> {
        // Loose objects are dated now, so a `gc` that runs before the refs exist spares them.
        self.call(["unpack-objects", "-q"]).stdin(file).writing().output().map(drop)
    }

    /// Fails unless the repository has all that these commits need.
    pub(crate) fn check_whole(self, commits: &[&str]) -> Answer<()> {
        // The walk below lets a missing tip pass on some versions of git.
        let present = self.existing_commits(commits)?;
        if let Some(lost) = commits.iter().find(|commit| !present.contains(**commit)) {
            return Err(format!(
                "the commit {lost} was in the default branch, which has been rewritten since"
            ));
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
