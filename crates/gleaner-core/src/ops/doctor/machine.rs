//! The checks that try something out, in a folder of their own in the temp folder.

use std::fs;
use std::path::Path;

use gleaner_fs::{TrashEntry, permissions};

use super::{Finding, forecast, round_trip};
use crate::git::program::{self, OLDEST};
use crate::holds::live_state::LiveState;
use crate::holds::self_check;
use crate::model::{Environment, ItemError, ItemResult, abilities, cannot};

const NO_ROOM: &str = "make room in that folder, or set TMPDIR to one that you may write in";

pub(super) fn examine(env: &Environment) -> Vec<Finding> {
    let trash_folder = env.temp_folders().first().cloned().unwrap_or_else(|| env.state_folder());
    // A trash entry, so that a later run sweeps it up if this one is killed.
    let site = gleaner_fs::create_private_folder(&trash_folder)
        .and_then(|()| TrashEntry::new_folder(&trash_folder));
    // Whatever the umask, nobody else may change the script that is run there.
    let make_private =
        |site: TrashEntry| fs::set_permissions(site.path(), permissions(0o700)).map(|()| site);
    let site =
        site.and_then(make_private).map_err(|error| cannot("write in", &trash_folder, &error));
    let path = site.as_ref().map(TrashEntry::path).map_err(Clone::clone);

    let mut findings = sight(env, path.as_deref().unwrap_or(&trash_folder));
    findings.push(git(env));
    match &path {
        Ok(path) => {
            // A run passes over a trash entry that somebody has open.
            let _occupied = gleaner_fs::Dir::open(path);
            let is_ready = findings.iter().all(Finding::has_passed);
            findings.push(if is_ready {
                round_trip::examine(env, path)
            } else {
                Finding::skipped("undo", "it needs the checks above")
            });
            findings.push(
                forecast::examine(path)
                    .unwrap_or_else(|item_error| Finding::failed("forecast", item_error, NO_ROOM)),
            );
        }
        Err(item_error) => {
            findings
                .extend(["undo", "forecast"].map(|it| Finding::failed(it, item_error, NO_ROOM)));
        }
    }
    gleaner_fs::purge(&Vec::from_iter(&site), &());
    findings
}

/// The self-check that comes before every removal, and the whole table besides.
fn sight(env: &Environment, trash_folder: &Path) -> Vec<Finding> {
    let tried: ItemResult<_> =
        LiveState::read_processes().and_then(|_| self_check::abilities(env, trash_folder));
    let describe = |(ability, has_it)| {
        let (check, words) = (abilities::name(ability), abilities::in_words(ability));
        if has_it {
            Finding::passed(check, format!("it can {words}"))
        } else {
            Finding::failed(
                check,
                format!("it cannot {words}, so nothing can go"),
                abilities::remedy(ability),
            )
        }
    };
    match tried {
        Ok(tried) => tried.into_iter().map(describe).collect(),
        Err(item_error @ ItemError::NoSelfCheck(_)) => {
            vec![Finding::failed(
                "processes",
                item_error,
                "gleaner needs /bin/sh, and a TMPDIR that it may write in",
            )]
        }
        Err(item_error) => vec![Finding::of_error(
            "processes",
            &item_error,
            "mount /proc, or run gleaner outside any sandbox",
        )],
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
        Err(item_error) if item_error.of_git().is_some() => Finding::failed(
            "git",
            item_error,
            format!("run git version, and do what it asks; or {install}"),
        ),
        Err(item_error) => Finding::failed("git", item_error, install),
    }
}
