//! Whether a clone that a tool made, as a submodule or a dependency, has commits of someone's own.
//!
//! A commit is someone's own unless something shows that it is elsewhere too. A reflog's silence shows
//! nothing: entries expire, and a commit from a scratch clone arrives as any other does.

use std::path::Path;

use super::Git;
use super::history::{is_object_id, range};
use super::refs::HEADS;
use crate::model::{Environment, ItemResult};

/// How a reflog entry begins when HEAD only moved to a commit that existed.
const PLAIN_MOVES: [&str; 4] = ["clone:", "checkout:", "reset:", "fetch"];

/// One entry of a reflog.
struct Move {
    commit: String,
    seconds: u64,
    subject: String,
}

impl Move {
    fn is_the_clone(&self) -> bool {
        self.subject.starts_with("clone:")
    }

    fn made_its_commit(&self) -> bool {
        let Self { subject, .. } = self;
        let is_a_pull = subject.starts_with("pull") && subject.ends_with(": Fast-forward");
        !(subject.is_empty()
            || is_a_pull
            || PLAIN_MOVES.iter().any(|verb| subject.starts_with(verb)))
    }
}

/// A URL as `FETCH_HEAD` spells it: with no user, and no `.git` at its end.
fn as_fetched(url: &str) -> String {
    let url = url.trim_end_matches('/');
    let url = url.strip_suffix(".git").unwrap_or(url);
    let (scheme, rest) = url.split_at(url.find("://").map_or(0, |at| at + 3));
    let has_no_slash = |(user, _): &(&str, &str)| !user.contains('/');
    [scheme, rest.split_once('@').filter(has_no_slash).map_or(rest, |(_, rest)| rest)].concat()
}

/// The tips whose history the main checkout's copy of a submodule keeps for good. Its own branches
/// get deleted, and the remote's other branches pruned.
pub(crate) fn lasting_tips(env: &Environment, main_copy: &Path) -> ItemResult<Vec<String>> {
    let refs = Git::in_module(env, main_copy).refs(&["refs/tags", "refs/remotes/origin/HEAD"])?;
    Ok(refs.into_values().map(|found| found.id).collect())
}

impl Git<'_> {
    /// A file in the git folder. One that cannot be read is no evidence.
    fn text_of(self, file: &str) -> String {
        let bytes = gleaner_fs::read_bounded(&self.folder.join(file), 64 << 20);
        String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned()
    }

    fn moves(self, of: &str) -> ItemResult<Vec<Move>> {
        let call = self.call(["log", "--walk-reflogs", "--date=unix", "--format=%H %gd %gs"]);
        let log = call.args([of, "--"]).output()?;
        let parse = |line: &str| {
            let (commit, rest) = line.split_once(' ')?;
            let (seconds, subject) = rest.split_once("@{")?.1.split_once("} ")?;
            let seconds = seconds.parse().unwrap_or(0);
            Some(Move { commit: commit.into(), seconds, subject: subject.into() })
        };
        Ok(String::from_utf8_lossy(&log).lines().filter_map(parse).collect())
    }

    /// Whether `tips` reach a commit that neither a tracking ref nor any of `known` does.
    fn reaches_beyond(self, tips: &[&str], known: &[String]) -> ItemResult<bool> {
        let known: Vec<_> = known.iter().map(String::as_str).collect();
        let known = self.existing_commits(&known)?;
        let call = self.call(["rev-list", "--max-count=1", "--stdin"]).args(tips);
        let call = call.args(["--not", "--remotes", "--"]).input(range([""; 0], known));
        Ok(!call.output()?.is_empty())
    }

    /// Each remote's name and URL.
    fn remotes(self) -> ItemResult<Vec<(String, String)>> {
        let listed = self.call(["remote", "--verbose"]).output()?;
        let parse = |line: &str| {
            let (name, url) = line.split_once(" (fetch)")?.0.split_once('\t')?;
            Some((name.into(), url.into()))
        };
        Ok(String::from_utf8_lossy(&listed).lines().filter_map(parse).collect())
    }

    /// Whether commits came from a remote that someone added for a folder on this machine, such as a
    /// scratch clone, which may be gone tomorrow.
    fn has_commits_from_a_folder(self) -> ItemResult<bool> {
        let refs = self.refs(&["refs/remotes"])?;
        if refs.keys().all(|name| name.starts_with("refs/remotes/origin/")) {
            return Ok(false);
        }
        let is_a_folder = |url: &str| url.starts_with(['/', '.', '~']) || url.starts_with("file:");
        let is_added_folder = |(name, url): &(String, String)| name != "origin" && is_a_folder(url);
        let (folders, others): (Vec<_>, _) = self.remotes()?.into_iter().partition(is_added_folder);
        let tips = |remotes: &[(String, String)]| -> Vec<_> {
            let is_theirs = |full: &str| {
                remotes.iter().any(|(name, _)| full.starts_with(&format!("refs/remotes/{name}/")))
            };
            refs.iter().filter(|(full, _)| is_theirs(full)).map(|(_, found)| &found.id).collect()
        };
        let call = self.call(["rev-list", "--max-count=1", "--stdin"]);
        Ok(!folders.is_empty()
            && !call.input(range(tips(&folders), tips(&others))).output()?.is_empty())
    }

    /// Where the tracking refs have been.
    fn formerly_tracked(self) -> ItemResult<Vec<String>> {
        let mut ids: Vec<_> = self.moves("--remotes")?.into_iter().map(|its| its.commit).collect();
        // A clone logs none of them, so where each began is only its first entry's old value.
        for name in self.refs(&["refs/remotes"])?.keys() {
            let log = self.text_of(&format!("logs/{name}"));
            ids.extend(log.split(' ').next().filter(|id| is_object_id(id)).map(Into::into));
        }
        Ok(ids)
    }

    /// What came with the clone or with the last fetch from a remote, as a release often does by its
    /// tag or its id alone. `head` is HEAD's reflog.
    fn arrivals(self, head: &[Move], main_copy: Option<&Path>) -> ItemResult<Vec<String>> {
        let mut ids = cloned_tips(head);
        let packed = self.text_of("packed-refs");
        let packed: Vec<_> = packed.lines().filter_map(|line| line.split_once(' ')).collect();
        // A clone packs its tags and leaves its branch loose. A gc packs both, and expires reflogs.
        let is_as_cloned =
            !packed.is_empty() && !packed.iter().any(|(_, name)| name.starts_with(HEADS));
        let clone = self.moves("--branches")?.into_iter().find(Move::is_the_clone);
        let clone = clone.filter(|_| is_as_cloned);
        if let Some(Move { seconds, .. }) = clone {
            let tags = packed.iter().filter(|(_, name)| name.starts_with("refs/tags/"));
            // `git pack-refs` packs later tags and no branch, so the commits must be as old as the clone.
            let dated = self.commit_dates(tags.map(|(id, _)| id))?;
            ids.extend(dated.into_iter().filter(|(_, date)| *date <= seconds).map(|(id, _)| id));
        }

        let urls: Vec<_> = self.remotes()?.iter().map(|(_, url)| as_fetched(url)).collect();
        let came_by_id = |id: &str| {
            let mut visits = head.iter().filter(|its| its.commit == id).peekable();
            visits.peek().is_some()
                && visits.all(|visit| visit.subject.ends_with(&format!(" to {id}")))
        };
        // A shallow clone ends at each commit that `submodule update` has fetched.
        ids.extend(self.cut()?.into_iter().filter(|id| came_by_id(id)));
        // Asked for the id of a commit that it has, git notes it as fetched whether or not the remote
        // has it. So such a note counts only if the main checkout has got that commit too.
        let is_shared = |id: &str| {
            let in_main_copy = main_copy.and_then(|main_copy| {
                Git::in_module(self.env, main_copy).existing_commits(&[id]).ok()
            });
            came_by_id(id) && in_main_copy.is_some_and(|found| !found.is_empty())
        };
        // <id> TAB [not-for-merge] TAB [[<kind> ]'<name>' of ]<url>
        ids.extend(self.text_of("FETCH_HEAD").lines().filter_map(|line| {
            let (id, source) = (line.split('\t').next()?, line.splitn(3, '\t').nth(2)?);
            let (name, url) = source.split_once("' of ").unwrap_or(("", source));
            let is_proof = is_object_id(id)
                && urls.iter().any(|its| its == url)
                && (!is_object_id(name.trim_start_matches('\'')) || is_shared(id));
            is_proof.then(|| id.to_owned())
        }));
        Ok(ids)
    }

    /// For a submodule: whether it has a commit that was neither fetched nor pushed, and that `main_copy`,
    /// the main checkout's copy, does not keep.
    pub(crate) fn has_commits_beyond_remotes(self, main_copy: Option<&Path>) -> ItemResult<bool> {
        const EVERYTHING: [&str; 2] = ["--all", "--reflog"];
        if self.has_commits_from_a_folder()? {
            return Ok(true);
        }
        if !self.reaches_beyond(&EVERYTHING, &[])? {
            return Ok(false);
        }
        let head = self.moves("HEAD")?;
        // A branch is someone's work, unless it is still where the clone put it.
        if self.reaches_beyond(&["--branches"], &cloned_tips(&head))? {
            return Ok(true);
        }
        let mut known = [self.formerly_tracked()?, self.arrivals(&head, main_copy)?].concat();
        let Some(main_copy) = main_copy else { return self.reaches_beyond(&EVERYTHING, &known) };
        known.extend(lasting_tips(self.env, main_copy)?);
        self.borrowing_from(main_copy).reaches_beyond(&EVERYTHING, &known)
    }

    /// For a build tool's clone: whether any commit was made in it, or a ref names one that was not fetched.
    pub(crate) fn has_commits_of_its_own(self) -> ItemResult<bool> {
        let head = self.moves("HEAD")?;
        // The reflog also catches a commit that was pushed to a mirror in the same output.
        Ok(head.iter().any(Move::made_its_commit)
            || (self.reaches_beyond(&["--all"], &[])?
                && self.reaches_beyond(&["--all"], &self.arrivals(&head, None)?)?))
    }
}

fn cloned_tips(head: &[Move]) -> Vec<String> {
    head.iter().filter(|its| its.is_the_clone()).map(|its| its.commit.clone()).collect()
}

#[cfg(test)]
mod tests {
    use super::as_fetched;

    #[test]
    fn a_url_is_spelled_as_a_fetch_notes_it() {
        assert_eq!(as_fetched("git@example.com:team/lib.git"), "example.com:team/lib");
        assert_eq!(as_fetched("https://me:pw@example.com/lib.git/"), "https://example.com/lib");
        assert_eq!(as_fetched("/srv/@team/lib"), "/srv/@team/lib");
    }
}
