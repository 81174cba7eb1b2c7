//! The folders in which every byte is accounted for.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::config::Context;
use crate::model::{Environment, Scope};

/// Each folder, or single file, with the tool that it belongs to. A temp folder has none.
pub(super) type Folders<'a> = BTreeMap<PathBuf, Option<&'a str>>;

pub(super) fn all(Context { env, config }: &Context) -> Folders<'_> {
    let of_stores = config.store.iter().flat_map(|(name, store)| {
        let tool = config.title_of(store.agent.as_ref().unwrap_or(name));
        store.roots(env).into_iter().map(move |root| (root, Some(tool)))
    });
    let of_agents = config.agent.iter().flat_map(|(name, profile)| {
        let locations = std::iter::once(&profile.home).chain(&profile.folders);
        locations
            .flat_map(|its| its.existing(env))
            .map(|folder| (folder, Some(config.title_of(name))))
    });
    // The whole home is not a tool's, even if a store's patterns start there.
    let of_tools = of_stores.chain(of_agents).filter(|(folder, _)| !env.home().starts_with(folder));
    of_tools.chain(env.temp_folders().iter().map(|temp| (temp.clone(), None))).collect()
}

/// Where to start so as to read all of `folders` that is within `scope`. None of these lies in another,
/// unless it is on a filesystem of its own.
pub(super) fn starts(env: &Environment, folders: &Folders, scope: &Scope) -> Vec<PathBuf> {
    let mut narrowed = BTreeSet::new();
    for (folder, tool) in folders {
        let is_in_it =
            |named: &&PathBuf| named.starts_with(folder) && (tool.is_some() || env.is_temp(named));
        narrowed
            .extend(scope.0.iter().filter(is_in_it).chain(scope.covers(folder).then_some(folder)));
    }
    let device = |path: &Path| gleaner_fs::stat(path).ok().map(|found| found.id.device);
    let mut starts: Vec<PathBuf> = Vec::new();
    for path in narrowed {
        let Some(own) = device(path) else { continue };
        let is_reached_from = |outer: &PathBuf| {
            path.starts_with(outer)
                && env.is_temp(path) == env.is_temp(outer)
                && device(outer) == Some(own)
        };
        if !starts.iter().any(is_reached_from) {
            starts.push(path.clone());
        }
    }
    starts
}
