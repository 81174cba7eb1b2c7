//! Applies an agent's own rule to the git repositories in which it keeps snapshots. The agent prunes one only
//! while it works on that project, so a project that is left keeps its old objects for ever.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rayon::prelude::*;

use super::{ScrapFacts, Sort};
use crate::git::Git;
use crate::kinds::{Reading, Survey};
use crate::model::paths::entries_in;

pub(super) fn find(survey: &Survey, reading: Reading) -> Vec<ScrapFacts> {
    let (env, mut repositories) = (&reading.context.env, Vec::new());
    for profile in reading.context.config.agent.values() {
        let Some(snapshots) = &profile.snapshots else { continue };
        let Some(before) = snapshots.expire.0.and_then(|it| survey.live.now.checked_sub(it)) else {
            continue;
        };
        let found =
            profile.home.existing(env).into_iter().flat_map(|home| snapshots.at.all_in(&home));
        let folders = found.filter_map(|head| Some(head.parent()?.to_owned()));
        repositories.extend(folders.filter(|it| survey.scope.covers(it)).map(|it| (it, before)));
    }
    let scrap = |(folder, before): (PathBuf, SystemTime)| {
        has_an_older_object(&folder, before).then_some(())?;
        let objects = Git::in_module(env, &folder).unreachable_objects(before).ok()?;
        let files: Vec<_> =
            objects.iter().map(|id| folder.join("objects").join(&id[..2]).join(&id[2..])).collect();
        let scrap = ScrapFacts::of(folder, Sort::Unreachable { before }, &files, reading);
        (!scrap.members.is_empty()).then_some(scrap)
    };
    repositories.into_par_iter().filter_map(scrap).collect()
}

fn has_an_older_object(repository: &Path, moment: SystemTime) -> bool {
    let folders = entries_in(&repository.join("objects")).filter(|it| it.file_name().len() == 2);
    let mut objects = folders.flat_map(|folder| entries_in(&folder.path()));
    objects.any(|it| it.metadata().and_then(|it| it.modified()).is_ok_and(|date| date <= moment))
}
