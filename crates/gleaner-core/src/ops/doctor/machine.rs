//! The checks that try something out, in a folder of their own in the temp folder.

use std::fs;
use std::path::Path;
use std::time::Duration;

use gleaner_fs::{TrashEntry, permissions};

use super::{Finding, forecast};
use crate::git::Git;
use crate::git::program::{self, OLDEST, make_worktree};
use crate::holds::live_state::LiveState;
use crate::holds::self_check;
use crate::model::abilities::AbilityWords;
use crate::model::{
    Environment, Error, Item, ItemError, ItemResult, Kind, OrCannot, Request, Result,
};
use crate::ops::Gleaner;

const NO_ROOM: &str = "make room in that folder, or set TMPDIR to one that you may write in";

pub(super) fn examine(env: &Environment) -> Vec<Finding> {
    let trash_folder = env.temp_folders().first().cloned().unwrap_or_else(|| env.state_folder());
    // A trash entry, so that a later run sweeps it up if this one is killed.
    let make_scratch = || {
        gleaner_fs::create_private_folder(&trash_folder)?;
        let scratch = TrashEntry::new_folder(&trash_folder)?;
        // Whatever the umask, nobody else may change the script that is run there.
        fs::set_permissions(scratch.path(), permissions(0o700)).map(|()| scratch)
    };
    let scratch = make_scratch().or_cannot("write in", &trash_folder);
    let path = scratch.as_ref().map(TrashEntry::path).map_err(Clone::clone);

    let mut findings = processes(env, path.as_deref().unwrap_or(&trash_folder));
    findings.push(git(env));
    match &path {
        Ok(path) => {
            // A run passes over a trash entry that somebody has open.
            let _occupied = gleaner_fs::Dir::open(path);
            let is_ready = findings.iter().all(Finding::has_passed);
            findings.push(if is_ready {
                undo(env, path)
            } else {
                Finding::skipped("undo", "it needs the checks above")
            });
            let forecast = forecast::examine(path);
            findings.push(forecast.unwrap_or_else(|it| Finding::failed("forecast", it, NO_ROOM)));
        }
        Err(error) => {
            findings.extend(["undo", "forecast"].map(|it| Finding::failed(it, error, NO_ROOM)));
        }
    }
    gleaner_fs::purge(&Vec::from_iter(&scratch), &());
    findings
}

/// Reads the whole process table, and makes the self-check that comes before every removal.
fn processes(env: &Environment, trash_folder: &Path) -> Vec<Finding> {
    let tried: ItemResult<_> =
        LiveState::read_processes().and_then(|_| self_check::abilities(env, trash_folder));
    let describe = |(ability, has_it)| {
        let AbilityWords { check, action, remedy } = AbilityWords::of(ability);
        if has_it {
            Finding::passed(check, format!("it can {action}"))
        } else {
            Finding::failed(check, format!("it cannot {action}, so nothing can go"), remedy)
        }
    };
    match tried {
        Ok(tried) => tried.into_iter().map(describe).collect(),
        Err(error @ ItemError::NoSelfCheck(_)) => {
            let remedy = "gleaner needs /bin/sh, and a TMPDIR that it may write in";
            vec![Finding::failed("processes", error, remedy)]
        }
        Err(error) => {
            let remedy = "mount /proc, or run gleaner outside any sandbox";
            vec![Finding::of_error("processes", &error, remedy)]
        }
    }
}

fn git(env: &Environment) -> Finding {
    let install = if cfg!(target_os = "macos") {
        // `/usr/bin/git` is always there, but without Apple's tools it only offers to install them.
        format!("run xcode-select --install, or put git {OLDEST} or later first on the PATH")
    } else {
        format!("install git {OLDEST} or later, and put it first on the PATH")
    };
    match program::version(env) {
        Ok(version) if version >= OLDEST => {
            Finding::passed("git", format!("it is version {version}"))
        }
        Ok(version) => Finding::failed("git", format!("version {version} is too old"), install),
        Err(error) if error.of_git().is_some() => {
            let remedy = format!("run git version, and do what it asks; or {install}");
            Finding::failed("git", error, remedy)
        }
        Err(error) => Finding::failed("git", error, install),
    }
}

/// Removes a real worktree and its branch from a throwaway home, and brings them back.
fn undo(env: &Environment, scratch: &Path) -> Finding {
    match remove_and_undo(env, scratch) {
        Ok(()) => {
            Finding::passed("undo", "a worktree and its branch went, and came back as they were")
        }
        Err(error) => Finding::failed(
            "undo",
            error.to_string(),
            "see that the first git on the PATH is a whole one; until this passes, keep to gleaner apply --only output",
        ),
    }
}

fn remove_and_undo(outer: &Environment, scratch: &Path) -> Result<()> {
    const BRANCH: &str = "codex/doctor";
    const FILE: &str = "work.txt";
    const TEXT: &str = "This must come back.\n";
    let (home, temp) = (scratch.join("home"), scratch.join("temp"));
    let (repository, tree) = (home.join("project"), home.join(".codex/worktrees/0000/project"));
    let folders =
        fs::create_dir_all(repository.join(".git")).and_then(|()| fs::create_dir_all(&temp));
    folders.and_then(|()| fs::write(repository.join(FILE), TEXT)).or_fail("write in", scratch)?;
    let gleaner = Gleaner::open(outer.confined_to(&home, &temp)?, None)?;
    make_worktree(&gleaner.env, &repository, &tree, BRANCH)?;

    let request = Request {
        older_than: Some(Duration::ZERO),
        only: vec![Kind::Tree, Kind::Branch],
        paths: vec![home],
        offline: true,
        keeps_to_the_waits: true,
        ..Request::default()
    };
    let receipt = gleaner.apply(&request, None, &())?;
    let git_dir = repository.join(".git");
    let branches = || Git::in_git_dir(&gleaner.env, &git_dir).refs(&["refs/heads/codex"]);
    if tree.exists() || !branches()?.is_empty() {
        let has_stayed = |it: &&Item| !it.goes() && it.path != repository || it.branch.is_some();
        let why = receipt.items.iter().find(has_stayed).map_or("it was not found", |it| &it.detail);
        let message = format!("a finished worktree did not go with its branch: {why}");
        return Err(Error::failed(message));
    }

    let undone = gleaner.undo(receipt.run.as_deref(), &())?;
    if fs::read(tree.join(FILE)).is_ok_and(|text| text == TEXT.as_bytes())
        && !branches()?.is_empty()
    {
        return Ok(());
    }
    let details: Vec<_> = undone.items.iter().map(|item| item.detail.as_str()).collect();
    Err(Error::failed(format!("a worktree went, and did not come back: {}", details.join("; "))))
}
