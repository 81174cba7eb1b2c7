//! A project's own entry in a store, for an indexer to work in.
//!
//! Lock order: the holds lock, while the entry is found and opened; then the entry's own lock, which its
//! user holds throughout. The lock on the main checkout's entry, which a new one is cloned from, is only tried.

pub(crate) mod indexed;
pub(crate) mod project_entries;
mod project_files;

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use gleaner_fs::Lock;

use indexed::Indexed;
use project_entries::ProjectEntries;
use project_files::project_files;

use super::Gleaner;
use crate::git::layout::Checkout;
use crate::kinds::entries::projects::Volumes;
use crate::model::paths::resolved;
use crate::model::text::quote;
use crate::model::threads::in_own_pool;
use crate::model::{Environment, Error, ItemResult, Observer, OrCannot, Result, Stage};
use crate::pattern::{NameGlob, has_wildcard};
use crate::state::locks::StateLock;

/// An entry that is in use until this is finished or dropped.
pub struct Cache<'a> {
    env: &'a Environment,
    entries: ProjectEntries<'a>,
    folder: PathBuf,
    project: PathBuf,
    lock: Lock,
    /// The project's files as the work begins, or why they are not known.
    files: ItemResult<Indexed>,
    changed: Option<PathBuf>,
}

impl Gleaner {
    /// Opens the entry of `store` for the project at `root`, by default the working copy around the
    /// working folder. A worktree's first entry starts as a clone of its main checkout's. This waits
    /// while another has the entry open.
    ///
    /// ```
    /// # use gleaner_core::{Environment, Gleaner};
    /// # let sandbox = gleaner_testkit::Sandbox::new();
    /// # let project = sandbox.repository("code/shop");
    /// # let env = Environment::new(sandbox.variables(), sandbox.home().into(), std::time::SystemTime::now)?;
    /// # let gleaner = Gleaner::open(env, None)?;
    /// let cache = gleaner.open_cache("cortex", Some(&project), &())?;
    /// assert!(cache.changed_files().is_none());
    /// std::fs::write(cache.folder().join("graph"), "every file")?;
    /// cache.finish(true)?;
    ///
    /// std::fs::write(project.join("new.rs"), "")?;
    /// let cache = gleaner.open_cache("cortex", Some(&project), &())?;
    /// assert_eq!(std::fs::read_to_string(cache.changed_files().unwrap())?, "new.rs\n");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn open_cache(
        &self,
        store: &str,
        root: Option<&Path>,
        observer: &dyn Observer,
    ) -> Result<Cache<'_>> {
        let entries = self.entries(store)?;
        let project = self.project(root)?;
        let failure = |error: io::Error| Error::io("make a cache in", &entries.folder, &error);
        let (folder, open) = loop {
            let holds_lock = StateLock::Holds.acquire(&self.env)?;
            if let Some(folder) = entries.entry_of(&project) {
                let open = File::open(&folder).map_err(failure)?;
                break (folder, open);
            }
            // Cloning can take long. If another run gets there first, its entry is found next time round.
            drop(holds_lock);
            entries.create(&project).map_err(failure)?;
        };
        let lock = Lock::on(open, || observer.stage(Stage::Waiting)).map_err(failure)?;
        entries.mark(&folder, &project).map_err(failure)?;
        let mounts = gleaner_fs::MountTable::read().ok();
        let mut volumes = Volumes::new(&self.env, mounts.as_ref());
        volumes.look_for(&project);
        volumes.remember()?;

        let (env, time) = (&self.env, self.env.now());
        let list = || project_files(env, &project, &entries.root);
        let (before, files) = in_own_pool(|| {
            let (before, files) = rayon::join(|| Indexed::read(&folder), list);
            let files = files.map(|files| Indexed::of(&project, files, time, before.as_ref()));
            (before, files)
        });
        let changed = Indexed::begin(&folder, before, files.as_ref().ok(), self.env.now())
            .map_err(failure)?;
        Ok(Cache { env: &self.env, entries, folder, project, lock, files, changed })
    }

    fn entries(&self, name: &str) -> Result<ProjectEntries<'_>> {
        let store = self.store(name)?;
        let root = store.first_root(&self.env);
        let root = root.ok_or_else(|| {
            Error::usage(format!("no variable is set for the root of {}", quote(name)))
        })?;
        let buckets = store.bucket.values().filter(|bucket| {
            !bucket.owner.is_empty()
                && bucket.owner.iter().all(|marker| marker.json_key().is_some())
        });
        let mut patterns =
            buckets.flat_map(|bucket| bucket.entries.iter().map(move |pattern| (bucket, pattern)));
        let entries = patterns.find_map(|(bucket, pattern)| {
            let (last, above) = pattern.0.levels.split_last()?;
            let is_plain = |(start, end): &(&str, &str)| !has_wildcard(start) && !has_wildcard(end);
            let affixes = last.text().split_once('*').filter(is_plain)?;
            let folder =
                root.join(above.iter().map(NameGlob::literal).collect::<Option<PathBuf>>()?);
            let (root, folder) = (root.clone(), resolved(&folder));
            Some(ProjectEntries { root, folder, affixes, markers: &bucket.owner })
        });
        entries.ok_or_else(|| {
            Error::usage(format!("the store {} has no bucket for projects' caches", quote(name)))
                .with_hint(r#"give it one with entries = "graphs/*" and owner = [{ file = "root.json", key = "project_root" }]"#)
        })
    }

    fn project(&self, named: Option<&Path>) -> Result<PathBuf> {
        let path = self.env.existing(named.unwrap_or(Path::new(".")))?;
        let around = Checkout::root_around(&path)
            .filter(|root| named.is_none() && !self.env.home().starts_with(root));
        match around.unwrap_or(&path) {
            path if !path.is_dir() => Err(Error::usage(format!("{} is not a folder", quote(path)))),
            path if path.to_str().is_none() => {
                Err(Error::usage(format!("{} is not UTF-8, so no marker can name it", quote(path))))
            }
            path => Ok(path.to_owned()),
        }
    }
}

impl Cache<'_> {
    /// The folder in which the indexer keeps its files.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// A file that lists, a line each and relative to the project, the paths that differ from what
    /// the entry last indexed. `None` if there is nothing to start from.
    pub fn changed_files(&self) -> Option<&Path> {
        self.changed.as_deref()
    }

    /// Why the project's files could not be listed, so that this run and the next start from nothing.
    pub fn warning(&self) -> Option<String> {
        self.files.as_ref().err().map(ToString::to_string)
    }

    /// Sets `GLEANER_CACHE_DIR`, `GLEANER_PROJECT_ROOT` and `GLEANER_CHANGED_FILES`, and lets the
    /// command keep the entry in use even if this process is killed.
    pub fn lend_to(&self, command: &mut Command) -> Result<()> {
        const CHANGED: &str = "GLEANER_CHANGED_FILES";
        command.env("GLEANER_CACHE_DIR", &self.folder).env("GLEANER_PROJECT_ROOT", &self.project);
        command.env_remove(CHANGED).envs(self.changed.as_ref().map(|file| (CHANGED, file)));
        self.lock.share_with(command).or_fail("lock", &self.folder)
    }

    /// Records the use, and if the work `succeeded`, that the entry is current.
    pub fn finish(self, succeeded: bool) -> Result<()> {
        if !self.folder.is_dir() {
            return Ok(());
        }
        let Self { env, entries, folder, project, files, .. } = self;
        let now = env.now();
        // An indexer may begin by emptying its folder.
        entries.mark(&folder, &project).or_fail("write to", &folder)?;
        let recorded = if succeeded
            && let Ok(files) = files
            && let Ok(after) = project_files(env, &project, &entries.root)
        {
            files.finish(&folder, &after, now)
        } else {
            Indexed::record_use(&folder, now)
        };
        recorded.or_fail("write to", &folder)
    }
}
