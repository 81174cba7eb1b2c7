//! The folders in which every byte is accounted for.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::config::Context;
use crate::model::Scope;

pub(super) struct Folder<'a> {
    /// It may be a single file.
    pub(super) path: PathBuf,
    /// The tool that it belongs to, or `None` for a temp folder.
    pub(super) tool: Option<&'a str>,
}

/// Those within `scope`. None lies in another, unless it is on a filesystem of its own.
pub(super) fn within<'a>(Context { env, config }: &'a Context, scope: &Scope) -> Vec<Folder<'a>> {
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
    let all: BTreeMap<_, _> =
        of_tools.chain(env.temp_folders().iter().map(|temp| (temp.clone(), None))).collect();

    let mut narrowed = BTreeMap::new();
    for (folder, tool) in all {
        let is_in_it =
            |named: &&PathBuf| named.starts_with(&folder) && (tool.is_some() || env.is_temp(named));
        narrowed.extend(scope.0.iter().filter(is_in_it).map(|named| (named.clone(), tool)));
        narrowed.extend(scope.covers(&folder).then_some((folder, tool)));
    }
    let device = |path: &Path| gleaner_fs::stat(path).ok().map(|found| found.id.device);
    let mut folders: Vec<Folder> = Vec::new();
    for (path, tool) in narrowed {
        let Some(own) = device(&path) else { continue };
        let is_reached_from = |outer: &Folder| {
            path.starts_with(&outer.path)
                && env.is_temp(&path) == env.is_temp(&outer.path)
                && device(&outer.path) == Some(own)
        };
        if !folders.iter().any(is_reached_from) {
            folders.push(Folder { path, tool });
        }
    }
    folders
}
