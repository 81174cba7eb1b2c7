//! Whether a clone that a tool made, as a submodule or a dependency, has commits of someone's own.

use std::collections::HashSet;

use super::Git;
use crate::model::Answer;

/// How a reflog entry begins when HEAD only moved to a commit that existed.
const PLAIN_MOVES: [&str; 4] = ["clone:", "checkout:", "reset:", "fetch"];

/// What HEAD's reflog says.
struct Moves {
    made_here: Vec<String>,
    is_empty: bool,
    /// It reaches back to the clone, so no commit was made that it does not name.
    is_whole: bool,
}

impl Git<'_> {
    fn moves(self) -> Answer<Moves> {
        let log = self.call(["log", "--walk-reflogs", "--format=%H %gs", "HEAD", "--"]).output()?;
        let log = String::from_utf8_lossy(&log);
        let moves: Vec<_> = log.lines().filter_map(|line| line.split_once(' ')).collect();
        let is_plain = |subject: &str| {
            let is_a_pull = subject.starts_with("pull") && subject.ends_with(": Fast-forward");
            subject.is_empty()
                || is_a_pull
                || PLAIN_MOVES.iter().any(|verb| subject.starts_with(verb))
        };
        let made = moves.iter().filter(|(_, subject)| !is_plain(subject));
        Ok(Moves {
            made_here: made.map(|(commit, _)| (*commit).to_owned()).collect(),
            is_empty: moves.is_empty(),
            is_whole: moves.last().is_some_and(|(_, subject)| subject.starts_with("clone:")),
        })
    }

    /// For a submodule: whether it has a commit that was neither fetched nor pushed.
    pub(crate) fn has_commits_beyond_remotes(self) -> Answer<bool> {
        // The commits at which a shallow clone was cut were fetched.
        let cut =
            gleaner_fs::read_bounded(&self.folder.join("shallow"), 64 << 20).unwrap_or_default();
        let cut = String::from_utf8_lossy(&cut);
        let list = |revisions: &[&str]| -> Answer<HashSet<String>> {
            let output = self.call(["rev-list"]).args(revisions).args(["--"]).output()?;
            let output = String::from_utf8_lossy(&output);
            Ok(output.lines().filter(|commit| !cut.contains(commit)).map(Into::into).collect())
        };
        let beyond = list(&["--all", "--reflog", "--not", "--remotes"])?;
        if beyond.is_empty() {
            return Ok(false);
        }
        // A release is often fetched by its tag or its id alone. Only a whole reflog can vouch for that.
        let moves = self.moves()?;
        Ok(!moves.is_whole
            || moves.made_here.iter().any(|commit| beyond.contains(commit))
            || !list(&["--all", "--not", "--remotes", "--tags", "HEAD"])?.is_empty())
    }

    /// For a build tool's clone: whether any commit was made in it, or a ref names one that was not fetched.
    pub(crate) fn has_commits_of_its_own(self) -> Answer<bool> {
        let moves = self.moves()?;
        // The reflog also catches a commit that was pushed to a mirror in the same output.
        if !moves.made_here.is_empty() {
            return Ok(true);
        }
        // A dependency is often fetched by a tag alone, but only a reflog can vouch for tags.
        let tags = (!moves.is_empty).then_some("--tags");
        let call =
            self.call(["rev-list", "--max-count=1", "--all", "--not", "--remotes"]).args(tags);
        Ok(!call.output()?.is_empty())
    }
}
