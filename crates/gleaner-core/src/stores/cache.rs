//! A project's own entry in a store, for an indexer to work in.
//!
//! Lock order: the gate, while the entry is found and opened; the entry's own lock, which its user
//! holds throughout; the parent's entry is only tried.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use gleaner_fs::{Grave, Lock, Outlast, write_whole};
use indexmap::IndexMap;
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

use super::indexed::Indexed;
use super::projects::{MARKER_LIMIT, Volumes, named_by};
use super::schema::Marker;
use crate::environment::resolved;
use crate::error::{cannot, if_present};
use crate::git::layout::{Checkout, main_checkout};
use crate::ledger::StateLock;
use crate::text::quote;
use crate::{Environment, Error, Gleaner, Observer, Result, Stage};

/// An entry that is in use until this is finished or dropped.
pub struct Cache<'a> {
    env: &'a Environment,
    rack: Rack<'a>,
    folder: PathBuf,
    project: PathBuf,
    lock: Lock,
    /// The project's files as the work begins, or why they are not known.
    files: Result<Indexed, String>,
    changed: Option<PathBuf>,
}

/// The folder in which a store keeps an entry for each project.
struct Rack<'a> {
    root: PathBuf,
    folder: PathBuf,
    /// What an entry's name begins and ends with.
    affixes: (&'a str, &'a str),
    markers: &'a [Marker],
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
        let rack = self.rack(store)?;
        let project = self.project(root)?;
        let failure = |error: io::Error| Error::io("make a cache in", &rack.folder, &error);
        let (folder, open) = loop {
            let gate = StateLock::Gate.acquire(&self.env)?;
            if let Some(folder) = rack.entry_of(&project) {
                let open = File::open(&folder).map_err(failure)?;
                break (folder, open);
            }
            // Cloning can take long. If another run gets there first, its entry is found next time round.
            drop(gate);
            rack.create(&project).map_err(failure)?;
        };
        let lock = Lock::on(open, || observer.stage(Stage::Waiting)).map_err(failure)?;
        rack.mark(&folder, &project).map_err(failure)?;
        let mounts = gleaner_fs::MountTable::read().ok();
        let mut volumes = Volumes::new(&self.env, mounts.as_ref());
        volumes.look_for(&project);
        volumes.remember()?;

        let before = Indexed::read(&folder);
        let files = Indexed::take(&self.env, &project, &rack.root, before.as_ref());
        let changed = Indexed::begin(&folder, before, files.as_ref().ok(), self.env.now())
            .map_err(failure)?;
        Ok(Cache { env: &self.env, rack, folder, project, lock, files, changed })
    }

    fn rack(&self, name: &str) -> Result<Rack<'_>> {
        let store = self.store(name)?;
        let root = store.root.resolve(&self.env);
        let root = root.ok_or_else(|| {
            Error::usage(format!("no variable is set for the root of {}", quote(name)))
        })?;
        let is_literal = |text: &str| !text.contains(['*', '?', '[', '{']);
        let buckets = store.bucket.values().filter(|bucket| !bucket.owner.is_empty());
        let mut patterns =
            buckets.flat_map(|bucket| bucket.entries.iter().map(move |pattern| (bucket, pattern)));
        let rack = patterns.find_map(|(bucket, pattern)| {
            let (last, above) = pattern.names.split_last()?;
            let affixes =
                last.split_once('*').filter(|(start, end)| is_literal(start) && is_literal(end))?;
            let folder = root.join(Some(above.join("/")).filter(|path| is_literal(path))?);
            Some(Rack {
                root: root.clone(),
                folder: resolved(&folder),
                affixes,
                markers: &bucket.owner,
            })
        });
        rack.ok_or_else(|| {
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

impl Rack<'_> {
    /// Where a project's entry may be put, the best first. The first is where Cortex has it.
    fn places(&self, project: &Path) -> [PathBuf; 2] {
        let hash = hex::encode(Sha256::digest(project.as_os_str().as_bytes()));
        let name = project.file_name().unwrap_or_default().to_string_lossy();
        let name = name.trim_start_matches('.');
        let ((start, end), name) = (self.affixes, &name[..name.floor_char_boundary(160)]);
        [8, 32].map(|digits| self.folder.join(format!("{start}{name}-{}{end}", &hash[..digits])))
    }

    fn entry_of(&self, project: &Path) -> Option<PathBuf> {
        let (start, end) = self.affixes;
        let fits = |name: &OsString| {
            let name = name.as_bytes();
            name.starts_with(start.as_bytes())
                && name.ends_with(end.as_bytes())
                && !name.starts_with(b".")
        };
        let is_folder =
            |entry: &PathBuf| entry.symlink_metadata().is_ok_and(|found| found.is_dir());
        let owner = |entry: &Path| named_by(entry, self.markers).map(|named| resolved(&named));
        let names =
            self.folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name());
        let others = names.filter(fits).map(|name| self.folder.join(name));
        let places = self.places(project);
        let marked = (places.clone().into_iter().chain(others).filter(is_folder))
            .find(|entry| owner(entry).is_some_and(|its| its == project));
        // The hash in its name speaks for one that a tool began to build without a marker.
        marked.or_else(|| places.into_iter().filter(is_folder).find(|entry| owner(entry).is_none()))
    }

    /// Builds the entry out of sight, so that it never shows without its marker or half cloned.
    fn create(&self, project: &Path) -> io::Result<()> {
        gleaner_fs::create_private_folder(&self.folder)?;
        let Some(place) =
            self.places(project).into_iter().find(|place| place.symlink_metadata().is_err())
        else {
            return Err(io::ErrorKind::AlreadyExists.into());
        };
        let build = |seed: Option<&Path>| {
            let draft = Grave::dig(&resolved(&self.root))?;
            // While it is open, no collector takes it for one that a killed run left.
            let made = File::open(draft.path()).and_then(|_in_use| {
                seed.map_or(Ok(()), |seed| {
                    gleaner_fs::clone_contents(seed, &draft.path(), &place)
                })?;
                self.mark(&draft.path(), project)?;
                match self.entry_of(project) {
                    Some(_) => Err(io::ErrorKind::AlreadyExists.into()),
                    None => draft.exhume(&place),
                }
            });
            made.or_else(|error| {
                gleaner_fs::purge(&[&draft], &());
                self.entry_of(project).map(drop).ok_or(error)
            })
        };
        match self.finished_parent(project) {
            // Where the clone fails, starting from nothing is only slower.
            Some((seed, _lock)) => build(Some(&seed)).or_else(|_| build(None)),
            None => build(None),
        }
    }

    /// The entry for the same folder in the main checkout, locked against its indexer.
    fn finished_parent(&self, project: &Path) -> Option<(PathBuf, Lock)> {
        let checkout =
            Checkout::at(Checkout::root_around(project)?).ok()?.filter(Checkout::is_linked)?;
        let parent = resolved(
            &main_checkout(&checkout.common_dir)?.join(project.strip_prefix(&checkout.root).ok()?),
        );
        let entry = self.entry_of(&parent)?;
        let lock = Lock::try_shared(File::open(&entry).ok()?).ok()??;
        Indexed::read(&entry)?.is_finished.then_some((entry, lock))
    }

    /// Makes every marker that names a project name this one, and writes the first if none does.
    /// A marker may be the indexer's own file, so its other keys stay.
    fn mark(&self, entry: &Path, project: &Path) -> io::Result<()> {
        let project = project.to_str().unwrap_or_default();
        for (rank, Marker { file, key }) in self.markers.iter().enumerate() {
            let file = entry.join(file);
            let bytes = match if_present(gleaner_fs::read_bounded(&file, MARKER_LIMIT)) {
                Ok(bytes) => bytes.unwrap_or_default(),
                Err(_) if rank > 0 => continue,
                Err(error) => return Err(io::Error::other(cannot("read", &file, &error))),
            };
            let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
            let mut keys: IndexMap<String, Box<RawValue>> =
                serde_json::from_slice(json).unwrap_or_default();
            let is_other = |named: &RawValue| {
                serde_json::from_str::<String>(named.get()).ok().as_deref() != Some(project)
            };
            if keys.get(key).map_or(rank == 0, |named| is_other(named)) {
                keys.insert(key.clone(), serde_json::value::to_raw_value(project)?);
                std::fs::create_dir_all(file.parent().unwrap_or(entry))?;
                write_whole(&file, &serde_json::to_vec(&keys)?, Outlast::PowerCut)?;
            }
        }
        Ok(())
    }
}

impl Cache<'_> {
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// A file that lists, a line each and relative to the project, the paths that differ from what
    /// the entry last indexed. `None` if there is nothing to start from.
    pub fn changed_files(&self) -> Option<&Path> {
        self.changed.as_deref()
    }

    /// Why the project's files could not be listed, so that this run and the next start from nothing.
    pub fn warning(&self) -> Option<&str> {
        self.files.as_ref().err().map(String::as_str)
    }

    /// Sets `GLEANER_CACHE_DIR`, `GLEANER_PROJECT_ROOT` and `GLEANER_CHANGED_FILES`, and lets the
    /// command keep the entry in use even if this process is killed.
    pub fn lend_to(&self, command: &mut Command) -> Result<()> {
        const CHANGED: &str = "GLEANER_CHANGED_FILES";
        command.env("GLEANER_CACHE_DIR", &self.folder).env("GLEANER_PROJECT_ROOT", &self.project);
        command
            .env_remove(CHANGED)
            .envs(self.changed.as_ref().map(|file| (OsStr::new(CHANGED), file)));
        self.lock.share_with(command).map_err(|error| Error::io("lock", &self.folder, &error))
    }

    /// Records the use, and if the work `succeeded`, that the entry is current.
    pub fn finish(self, succeeded: bool) -> Result<()> {
        if !self.folder.is_dir() {
            return Ok(());
        }
        let now = self.env.now();
        // An indexer may begin by emptying its folder.
        let finished =
            self.rack.mark(&self.folder, &self.project).and_then(|()| match self.files {
                Ok(files)
                    if succeeded
                        && let Ok(after) = Indexed::take(
                            self.env,
                            &self.project,
                            &self.rack.root,
                            Some(&files),
                        ) =>
                {
                    files.finish(&self.folder, after, now)
                }
                _ => Indexed::note_use(&self.folder, now),
            });
        finished.map_err(|error| Error::io("write to", &self.folder, &error))
    }
}
