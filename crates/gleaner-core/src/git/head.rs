//! A checkout's HEAD and its other refs of its own. With many worktrees the time goes to starting
//! git, so where these are plain files as `gitrepository-layout(5)` has them, they are read as such.

use std::collections::HashMap;
use std::path::Path;

use super::Git;
use super::history::is_object_id;
use super::refs::{Reflog, Refs, has_reftable};
use crate::model::error::if_present;
use crate::model::paths::read_if_present;
use crate::model::text::inert;
use crate::model::{ItemResult, cannot};

/// What git keeps in a worktree's admin folder while an operation waits for the user.
const PAUSED: [(&str, &str); 8] = [
    ("rebase-merge", "a rebase"),
    ("rebase-apply", "a rebase"),
    ("MERGE_HEAD", "a merge"),
    ("MERGE_AUTOSTASH", "a merge"),
    ("CHERRY_PICK_HEAD", "a cherry-pick"),
    ("REVERT_HEAD", "a revert"),
    ("sequencer", "a cherry-pick or revert"),
    ("BISECT_START", "a bisection"),
];

pub(crate) fn paused_operation(git_dir: &Path) -> Option<&'static str> {
    PAUSED
        .iter()
        .find(|(file, _)| git_dir.join(file).symlink_metadata().is_ok())
        .map(|(_, operation)| *operation)
}

const REF_LIMIT: u64 = 64 << 10;
const REFLOG_LIMIT: u64 = 256 << 20;

fn line_in(file: &Path) -> std::io::Result<String> {
    gleaner_fs::read_bounded(file, REF_LIMIT)
        .map(|bytes| String::from_utf8_lossy(bytes.trim_ascii_end()).into_owned())
}

impl Git<'_> {
    pub(crate) fn has_plain_refs(self) -> bool {
        !has_reftable(self.folder)
            && !self.folder.join("HEAD").is_symlink()
            && self.unknown_extension().is_none()
    }

    /// The short name of the branch that is checked out.
    pub(crate) fn current_branch(self) -> ItemResult<Option<String>> {
        let file = self.folder.join("HEAD");
        let head = if self.has_plain_refs() {
            line_in(&file).map_err(|error| cannot("read", &file, &error))?
        } else {
            let name = self.call(["symbolic-ref", "--quiet", "HEAD"]).output_or_none()?;
            format!("ref: {}", String::from_utf8_lossy(name.trim_ascii_end()))
        };
        Ok(head.strip_prefix("ref: refs/heads/").map(Into::into))
    }

    /// Leaves the branch, and changes no file.
    pub(crate) fn detach(self, commit: &str) -> ItemResult<()> {
        self.call(["update-ref", "--no-deref", "HEAD", commit]).writing().output().map(drop)
    }

    pub(crate) fn forget_last_move(self) -> ItemResult<()> {
        self.call(["reflog", "delete", "HEAD@{0}"]).writing().output().map(drop)
    }

    /// The commit that is checked out, or `None` before the first one.
    pub(crate) fn head(self) -> ItemResult<Option<String>> {
        let output = self.call(["rev-parse", "--quiet", "--verify", "HEAD"]).output_or_none()?;
        Ok(Some(String::from_utf8_lossy(&output).trim().to_owned()).filter(|id| !id.is_empty()))
    }

    /// The commit and the tree that each of these linked worktrees has out, by its admin folder, in
    /// one process. One that git cannot tell is left out.
    pub(crate) fn heads_of<'p>(self, admins: &[&'p Path]) -> HashMap<&'p Path, (String, String)> {
        let name = |admin: &&'p Path| {
            let name = admin.file_name()?.to_str().filter(|name| {
                name.chars().all(|letter| letter.is_alphanumeric() || "-_+.".contains(letter))
            })?;
            (admin.parent()? == self.folder.join("worktrees")).then_some((*admin, name))
        };
        let named: Vec<_> = admins.iter().filter_map(name).collect();
        let questions = named.iter().flat_map(|(_, name)| {
            ["commit", "tree"].map(|kind| format!("worktrees/{name}/HEAD^{{{kind}}}"))
        });
        let call = self.call(["cat-file", "--batch-check=%(objectname)"]);
        let lines: Vec<_> = call.revisions(questions).lines().unwrap_or_default();
        let answers = named.iter().zip(lines.chunks(2)).filter(|_| lines.len() == 2 * named.len());
        answers
            .filter(|(_, ids)| ids.iter().all(|id| is_object_id(id)))
            .map(|((admin, _), ids)| (*admin, (ids[0].clone(), ids[1].clone())))
            .collect()
    }

    /// The refs that belong to this linked worktree alone, beside its HEAD. Git never packs those.
    ///
    /// Fails where they may lie outside its git folder, since saving that would then not bring it back.
    pub(crate) fn own_refs(self) -> ItemResult<Refs> {
        if let Some(extension) = self.unknown_extension() {
            let cause = format!("gleaner does not know git's extension {}", inert(&extension));
            return Err(cannot("save the refs of", self.folder, &cause));
        }
        let folder = if_present(self.folder.join("refs").read_dir());
        if self.has_plain_refs()
            && folder.is_ok_and(|folder| folder.is_none_or(|mut names| names.next().is_none()))
        {
            return Ok(Refs::new());
        }
        self.refs(&["refs/worktree", "refs/bisect", "refs/rewritten"])
    }

    /// Its lines are `<old> <new> <who> <when> <zone> TAB <message>`.
    pub(super) fn reflog_file(self, name: &str) -> ItemResult<String> {
        let bytes = read_if_present(&self.folder.join("logs").join(name), REFLOG_LIMIT)?;
        Ok(String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned())
    }

    pub(crate) fn head_reflog(self) -> ItemResult<Reflog> {
        Ok(self.reflogs(&["HEAD".to_owned()])?.into_values().flatten().collect())
    }

    /// What HEAD's reflog names. Some of those may have been pruned.
    pub(crate) fn former_heads(self) -> ItemResult<Vec<String>> {
        if !self.has_plain_refs() {
            return Ok(self.head_reflog()?.into_iter().map(|entry| entry.commit).collect());
        }
        let text = self.reflog_file("HEAD")?;
        let ids = text.lines().flat_map(|line| line.split(' ').take(2));
        Ok(ids
            .filter(|id| is_object_id(id) && id.bytes().any(|digit| digit != b'0'))
            .map(Into::into)
            .collect())
    }
}
