//! The folders in which no project is looked for, but from which a link may lead into a tree: the
//! home's hidden folders, with their settings and plugins, and software outside any working copy.
//!
//! They can have millions of files, so only their upper levels are read.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use gleaner_fs::MountTable;

use super::inventory::Inventory;
use crate::config::Context;
use crate::model::paths::entries_in;

/// How many folders down. That reaches `~/.config/nvim/pack/mine/start/plugin`.
const LEVELS: usize = 4;
/// In a tool's own folder, which is mostly its records. That reaches `~/.vscode/extensions/mine`.
const LEVELS_OF_A_TOOL: usize = 1;
/// A folder whose own length is greater has tens of thousands of entries, which no person put there.
pub(super) const LONGEST_FOLDER: u64 = 1 << 20;

/// A folder with one of these words in its name is a tool's own. A link in it only records where the
/// tool has been, as mise's and pnpm's do, and would hold a tree for ever.
const OF_RECORDS: [&str; 12] = [
    "cache", "caches", "git", "log", "logs", "state", "store", "temp", "tmp", "tracked", "trash",
    "trusted",
];

pub(super) struct Outskirts {
    pub(super) hidden: Vec<PathBuf>,
    /// What is read otherwise, or holds nothing, or may hang.
    apart: HashSet<PathBuf>,
    of_tools: HashSet<PathBuf>,
}

impl Outskirts {
    pub(super) fn of(Context { env, config }: &Context, inventory: &Inventory) -> Self {
        let mounts = MountTable::read().unwrap_or_default();
        let apart = (mounts.iter().filter(|mount| mount.is_remote()).map(|its| its.point.clone()))
            .chain(inventory.caches.iter().map(|cache| cache.folder.clone()))
            .chain(inventory.trees.keys().chain(&inventory.roots).cloned())
            .chain(env.temp_folders().iter().cloned())
            .chain([env.state_folder(), env.shelf_folder()]);
        let of_tools = (config.agent.values().filter_map(|profile| profile.home.resolve(env)))
            .chain(config.store.values().flat_map(|store| store.roots(env)));
        let mut outskirts =
            Self { hidden: Vec::new(), apart: apart.collect(), of_tools: of_tools.collect() };
        if inventory.roots.iter().any(|root| env.home().starts_with(root)) {
            let hidden = entries_in(env.home()).filter(|entry| {
                entry.file_name().as_encoded_bytes().starts_with(b".")
                    && entry.file_type().is_ok_and(|kind| kind.is_dir())
            });
            let hidden = hidden.map(|entry| entry.path()).filter(|path| outskirts.has(path));
            outskirts.hidden = hidden.collect();
        }
        outskirts
    }

    /// Whether to enter a folder that lies in one of them.
    pub(super) fn has(&self, folder: &Path) -> bool {
        let name = folder.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        !self.apart.contains(folder)
            && !name.split(|it: char| !it.is_alphabetic()).any(|word| OF_RECORDS.contains(&word))
    }

    /// How many levels below `folder` are read at most.
    pub(super) fn levels_below(&self, folder: &Path) -> usize {
        if self.of_tools.contains(folder) { LEVELS_OF_A_TOOL } else { LEVELS }
    }
}
