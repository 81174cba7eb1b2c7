//! Which parts of the temp folders are searched for trees.
//!
//! A clone there loses its outputs as soon as a worktree would. So a folder is excluded if it is also a
//! home, a root in the config, a working copy, a store or a shared cache. People also point `TMPDIR` at
//! the disk that they work on: if only that variable calls a folder temporary, its projects are ordinary ones.

use std::path::{Path, PathBuf};

use gleaner_fs::MoreMetadata;

use crate::config::Config;
use crate::git::layout::Checkout;
use crate::kinds::caches::survey::Site;
use crate::kinds::entries::find::Finder;
use crate::model::Environment;

#[derive(Debug, Default)]
pub(super) struct TempArea {
    pub(super) folders: Vec<PathBuf>,
    /// Those of them in which nobody keeps work.
    only_temporary: Vec<PathBuf>,
    /// The parts of them that are something else.
    pub(super) excluded: Vec<PathBuf>,
    /// Those that are entries of a store.
    pub(super) entries: Vec<PathBuf>,
}

impl TempArea {
    pub(super) fn new(
        env: &Environment,
        config: &Config,
        roots: &[PathBuf],
        caches: &[Site],
    ) -> Self {
        let is_in_a_checkout = |folder: &Path| {
            Checkout::own_root_around(folder).is_some_and(|root| !env.home().starts_with(root))
        };
        let is_only_temporary =
            |folder: &Path| config.temp.is_some() || looks_temporary(env, folder);
        // People point the variable at `~/.cache` and the like, where software is installed too.
        let is_of_the_home =
            |folder: &Path| folder.starts_with(env.home()) && !is_only_temporary(folder);
        let mut folders = env.temp_folders().to_vec();
        folders.retain(|folder| {
            !is_in_a_checkout(folder) && !is_of_the_home(folder) && !roots.contains(folder)
        });
        let mut excluded = roots.to_vec();
        excluded.push(env.home().into());
        excluded
            .extend(caches.iter().flat_map(|its| its.parts.iter().chain([&its.folder])).cloned());
        let mut entries = Vec::new();
        for store in config.store.values() {
            for root in store.roots(env).into_iter().filter(|root| env.is_temp(root)) {
                let mut finder = Finder::new(&root, env);
                for bucket in store.bucket.values().filter(|bucket| !bucket.files_only) {
                    entries.extend(finder.matches(bucket).units.into_iter().map(|unit| unit.entry));
                }
                excluded.push(root);
            }
        }
        entries.retain(|entry| folders.iter().any(|temp| entry.starts_with(temp)));
        excluded.extend(entries.iter().cloned());
        excluded.retain(|part| folders.iter().any(|temp| part.starts_with(temp) && part != temp));
        let only_temporary =
            folders.iter().filter(|folder| is_only_temporary(folder)).cloned().collect();
        Self { folders, only_temporary, excluded, entries }
    }

    pub(super) fn is_only_temporary(&self, path: &Path) -> bool {
        self.has(path) && self.only_temporary.iter().any(|temp| path.starts_with(temp))
    }

    pub(super) fn has(&self, path: &Path) -> bool {
        self.folders.iter().any(|temp| path.starts_with(temp))
            && !self.excluded.iter().any(|part| path.starts_with(part))
    }
}

/// By the names on its path that the home's does not share, or because it is open to all as `/tmp` is.
fn looks_temporary(env: &Environment, folder: &Path) -> bool {
    const STICKY_AND_OPEN: u32 = 0o1002;
    let shared = folder.iter().zip(env.home()).take_while(|(one, other)| one == other).count();
    let own = folder.iter().skip(shared).collect::<PathBuf>().to_string_lossy().to_lowercase();
    let is_temporary = |word: &str| ["tmp", "temp", "tmpdir", "scratch"].contains(&word);
    own.split(|it: char| !it.is_alphabetic()).any(is_temporary)
        // What macOS and systemd give each login.
        || ["/private/var/folders", "/run/user"]
            .iter()
            .any(|top| folder.starts_with(top) && !env.home().starts_with(top))
        || folder.metadata().is_ok_and(|its| its.mode() & STICKY_AND_OPEN == STICKY_AND_OPEN)
}
