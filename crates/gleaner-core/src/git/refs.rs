//! Refs: reading them, and changing them only if they are as they were read.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::Git;
use super::history::is_object_id;
use super::layout::{main_checkout, registered_root};
use crate::model::error::if_present;
use crate::model::item_error::GitFailure;
use crate::model::{Environment, ItemError, ItemResult, cannot};

pub(crate) const HEADS: &str = "refs/heads/";
/// The folder that has the refs, where they are not files.
pub(crate) const REFTABLE: &str = "reftable";

/// Git reads a worktree's HEAD only in the format that its repository has.
pub(crate) fn has_reftable(git_dir: &Path) -> bool {
    git_dir.join(REFTABLE).exists()
}

#[derive(Clone, Debug)]
pub(crate) struct Ref {
    pub(crate) id: String,
    /// The ref that this one stands for, if it is symbolic.
    pub(crate) target: Option<String>,
}

/// By full name.
pub(crate) type Refs = BTreeMap<String, Ref>;

/// A ref's reflog, the latest first.
pub(crate) type Reflog = Vec<ReflogEntry>;

pub(crate) struct ReflogEntry {
    pub(crate) commit: String,
    pub(crate) time: SystemTime,
    message: String,
}

impl ReflogEntry {
    /// Whether the commit was made by this move, and not merely reached. Git writes these words in English
    /// in every locale, as `<action>: <subject>`.
    pub(crate) fn is_own_work(&self) -> bool {
        const ACTIONS: [&str; 4] = ["commit", "cherry-pick", "revert", "am"];
        const REBASE_STEPS: [&str; 6] =
            ["(pick)", "(reword)", "(edit)", "(squash)", "(fixup)", "(continue)"];
        let (action, subject) = self.message.split_once(": ").unwrap_or_default();
        subject != "fast-forward"
            && (ACTIONS.iter().any(|own| action.split(' ').next() == Some(own))
                || REBASE_STEPS.iter().any(|step| action.ends_with(step)))
    }

    /// Whether it made a merge commit, which is work only on top of other work.
    pub(crate) fn is_merge(&self) -> bool {
        self.message.contains(": Merge made by ")
    }

    pub(crate) fn is_checkout(&self) -> bool {
        self.message.starts_with("checkout: ")
    }
}

fn time(seconds: &str) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(seconds.parse::<u64>().unwrap_or(0).min(1 << 37))
}

impl Git<'_> {
    /// The refs below these prefixes. One whose name is not UTF-8 is left out, and so left alone.
    pub(crate) fn refs(self, prefixes: &[&str]) -> ItemResult<Refs> {
        if let Some(refs) = self.plain_refs(prefixes) {
            return Ok(refs);
        }
        // For the type, git must find the object.
        let format = "--format=%(refname) %(objectname) %(objecttype) %(symref)";
        let output = self.call(["for-each-ref", format]).args(prefixes).output()?;
        let parse = |line: &[u8]| {
            let [name, id, _, target] =
                str::from_utf8(line).ok()?.split(' ').collect::<Vec<_>>().try_into().ok()?;
            let target = (!target.is_empty()).then(|| target.to_owned());
            Some((name.to_owned(), Ref { id: id.to_owned(), target }))
        };
        Ok(output.split(|&byte| byte == b'\n').filter_map(parse).collect())
    }

    /// Fails if git cannot work in the repository, or a ref names no object. It could then not bring anything back.
    pub(crate) fn check_refs(self) -> ItemResult<()> {
        let call = self.call(["for-each-ref", "--format=%(objecttype)"]);
        call.args(super::plain::SHARED).output().map(drop)
    }

    /// Some of the commits may have been pruned.
    pub(crate) fn reflogs(self, names: &[String]) -> ItemResult<HashMap<String, Reflog>> {
        let mut reflogs: HashMap<String, Reflog> = HashMap::new();
        if names.is_empty() {
            return Ok(reflogs);
        }
        if self.has_plain_refs() {
            let entry = |line: &str| {
                let (fields, message) = line.split_once('\t').unwrap_or((line, ""));
                let (id, seconds) = (fields.split(' ').nth(1)?, fields.rsplit(' ').nth(1)?);
                is_object_id(id).then(|| ReflogEntry {
                    commit: id.into(),
                    time: time(seconds),
                    message: message.into(),
                })
            };
            let read = |name: &String| {
                Ok((
                    name.clone(),
                    self.reflog_file(name)?.lines().rev().filter_map(entry).collect(),
                ))
            };
            return names.iter().map(read).collect();
        }
        let call =
            self.call(["log", "--walk-reflogs", "--date=unix", "--format=%H %gD %gs", "--stdin"]);
        for line in String::from_utf8_lossy(&call.revisions(names).output()?).lines() {
            let mut words = line.splitn(3, ' ');
            let entry = words
                .next()
                .zip(words.next().and_then(|it| it.strip_suffix('}')?.rsplit_once("@{")));
            let (id, (name, seconds)) = entry.ok_or(ItemError::UnknownForm("listed a reflog"))?;
            let (commit, message) = (id.into(), words.next().unwrap_or_default().into());
            reflogs.entry(name.to_owned()).or_default().push(ReflogEntry {
                commit,
                time: time(seconds),
                message,
            });
        }
        Ok(reflogs)
    }

    /// Runs `verb`, which is `create` or `delete`, on each (branch, tip), and fails for one that
    /// exists already or has moved. One transaction does them all, unless some of them fail.
    pub(crate) fn swap_branches(
        self,
        verb: &str,
        branches: &[(&str, &str)],
    ) -> Vec<ItemResult<()>> {
        if branches.is_empty() {
            return Vec::new();
        }
        let input = branches
            .iter()
            .flat_map(|(name, tip)| [verb, " ", HEADS, name, "\0", tip, "\0"])
            .collect::<String>();
        let call = self.call([
            "update-ref",
            "--no-deref",
            "--create-reflog",
            "-m",
            "gleaner undo",
            "-z",
            "--stdin",
        ]);
        match call.input(input.into()).writing().output() {
            Ok(_) => vec![Ok(()); branches.len()],
            // Unless git blames a branch, each half would only fail or hang in the same way.
            Err(reason) if branches.len() == 1 || !blames_a_branch(&reason) => {
                vec![Err(reason); branches.len()]
            }
            Err(_) => {
                let (first, second) = branches.split_at(branches.len() / 2);
                [first, second]
                    .into_iter()
                    .flat_map(|half| self.swap_branches(verb, half))
                    .collect()
            }
        }
    }
}

/// Whether a failure of [`Git::swap_branches`] is about one of them, and not about git or the repository.
pub(crate) fn blames_a_branch(error: &ItemError) -> bool {
    matches!(error.of_git(), Some(GitFailure::RefusedBranch(_)))
}

/// A working copy's need of a branch.
#[derive(Clone, Debug)]
pub(crate) struct CheckedOut {
    pub(crate) branch: String,
    pub(crate) root: PathBuf,
    pub(crate) how: &'static str,
}

/// Every branch that a worktree has out, or is rebasing or bisecting, whether that worktree is
/// there or on a drive that is away.
pub(crate) fn checked_out(env: &Environment, common_dir: &Path) -> ItemResult<Vec<CheckedOut>> {
    const NOTES: [(&str, &str); 4] = [
        ("rebase-merge/head-name", "is being rebased in"),
        ("rebase-merge/update-refs", "is being rebased in"),
        ("rebase-apply/head-name", "is being rebased in"),
        ("BISECT_START", "is being bisected in"),
    ];
    let unreadable = |error: std::io::Error| cannot("read the worktrees of", common_dir, &error);
    let mut admins =
        vec![(common_dir.to_owned(), main_checkout(common_dir).unwrap_or(common_dir).to_owned())];
    for entry in if_present(std::fs::read_dir(common_dir.join("worktrees")))
        .map_err(unreadable)?
        .into_iter()
        .flatten()
    {
        let admin = entry.map_err(unreadable)?.path();
        if if_present(admin.join("HEAD").symlink_metadata()).map_err(unreadable)?.is_some() {
            admins.push((admin.clone(), registered_root(&admin).unwrap_or(admin)));
        }
    }
    let mut found = Vec::new();
    for (admin, root) in admins {
        let mut add = |branch: &str, how| {
            found.push(CheckedOut { branch: branch.to_owned(), root: root.clone(), how });
        };
        if let Some(branch) = Git::in_git_dir(env, &admin).current_branch()? {
            add(&branch, "is checked out in");
        }
        for (file, how) in NOTES {
            let text = if_present(gleaner_fs::read_bounded(&admin.join(file), 1 << 20))
                .map_err(unreadable)?;
            for line in String::from_utf8_lossy(&text.unwrap_or_default()).lines() {
                add(line.strip_prefix(HEADS).unwrap_or(line), how);
            }
        }
    }
    Ok(found)
}
