//! What a cache last indexed: a hash of each of its project's files, kept in the entry's `.gleaner/`.
//! Hashes are of raw bytes, so they compare across working copies, committed or not.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use gleaner_fs::{
    Outlast, Stamp, StampNumbers, as_path, bytes_of, remove_own_file, unix_time, write_whole,
};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use sha1::Sha1;

use crate::git::content::digest;
use crate::git::layout::Checkout;
use crate::git::{Git, records};
use crate::model::error::if_present;
use crate::model::text::ExactPath;
use crate::model::threads::in_own_pool;
use crate::model::{Environment, ItemResult, OrCannot};
use crate::state::json::{read_json, write_json};

const RECORD: &str = ".gleaner/indexed.json";
const CHANGED: &str = ".gleaner/changed";
const LAST_USE: &str = ".gleaner/last-use";
const SIZE_LIMIT: u64 = 1 << 30;

/// A file that changed this lately can change again within the same tick of its date.
const TICK: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Indexed {
    /// The last command on the entry succeeded.
    pub(super) is_finished: bool,
    files: BTreeMap<PathBuf, FileVersion>,
    /// The names in the entry itself. If one of those goes missing, the index is not trusted.
    contents: Vec<ExactPath>,
}

#[derive(Serialize, Deserialize)]
struct StoredIndex {
    finished: bool,
    files: Vec<(ExactPath, FileVersion)>,
    contents: Vec<ExactPath>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct FileVersion {
    /// `None` if it is not known which version was indexed.
    hash: Option<String>,
    stamp: StampNumbers,
    /// The file was older than a [`TICK`], so while its stamp stays the same, so does its content.
    is_settled: bool,
}

impl Indexed {
    /// `None` where there is no usable record, which only means starting from nothing.
    pub(super) fn read(entry: &Path) -> Option<Self> {
        let StoredIndex { finished, files, contents } =
            read_json(&entry.join(RECORD), SIZE_LIMIT).ok()?;
        let files =
            files.into_iter().map(|(path, version)| (path.to_path_buf(), version)).collect();
        let is_whole = contents.iter().all(|name| entry.join(&**name).symlink_metadata().is_ok());
        is_whole.then_some(Self { is_finished: finished, files, contents })
    }

    fn write(self, entry: &Path) -> io::Result<()> {
        let Self { is_finished: finished, files, contents } = self;
        let files = files.into_iter().map(|(path, version)| ((*path).into(), version)).collect();
        let stored = StoredIndex { finished, files, contents };
        write_json(&entry.join(RECORD), &stored, Outlast::PowerCut)
    }

    /// The files of `project` now, but for those of the `store`. Only those that differ from `known` are read.
    pub(super) fn take(
        env: &Environment,
        project: &Path,
        store: &Path,
        known: Option<&Self>,
    ) -> ItemResult<Self> {
        let mut paths = Vec::new();
        let around = Checkout::root_around(project);
        match around.filter(|root| *root == project || !env.home().starts_with(root)) {
            Some(root) if !is_ignored(env, root, project)? => {
                list_unignored(env, root, project, &mut paths)?;
            }
            _ => list_all(project, store, &mut paths).or_cannot("read", project)?,
        }
        let (settled, _) = unix_time(env.now() - TICK);
        let version = |path: PathBuf| {
            let name =
                path.strip_prefix(project).ok().filter(|_| !path.starts_with(store))?.to_owned();
            let Ok(metadata) = if_present(path.symlink_metadata()) else {
                return Some((name, FileVersion::default()));
            };
            let metadata =
                metadata.filter(|metadata| metadata.is_file() || metadata.is_symlink())?;
            let stamp @ (_, _, changed, _) = Stamp::from(&metadata).numbers();
            let same = known
                .and_then(|known| known.files.get(&name))
                .filter(|its| its.is_settled && its.stamp == stamp);
            let hash =
                same.and_then(|its| its.hash.clone()).or_else(|| hash(&path, &metadata).ok());
            Some((name, FileVersion { hash, stamp, is_settled: changed < settled }))
        };
        let files = in_own_pool(|| paths.into_par_iter().filter_map(version).collect());
        Ok(Self { is_finished: true, files, contents: Vec::new() })
    }

    /// Records that work on `entry` begins, and returns the file that lists what has changed.
    ///
    /// Until that work has succeeded, the entry may hold either version of each of those paths. So
    /// they stay on the list, even if they are changed back.
    pub(super) fn begin(
        entry: &Path,
        before: Option<Self>,
        now: Option<&Self>,
        time: SystemTime,
    ) -> io::Result<Option<PathBuf>> {
        Self::record_use(entry, time)?;
        let Some((mut before, now)) = before.zip(now) else {
            return remove_own_file(&entry.join(RECORD)).map(|()| None);
        };
        let is_changed = |path: &&PathBuf| {
            let [old, new] = [&before, now]
                .map(|side| side.files.get(*path).and_then(|version| version.hash.as_ref()));
            old.is_none() || old != new
        };
        let mut changed: Vec<_> =
            before.files.keys().chain(now.files.keys()).filter(is_changed).cloned().collect();
        changed.sort();
        changed.dedup();
        before.files.extend(changed.iter().map(|path| (path.clone(), FileVersion::default())));
        Self { is_finished: false, ..before }.write(entry)?;

        let lines = changed.iter().map(bytes_of);
        if lines.clone().any(|line| line.contains(&b'\n')) {
            return Ok(None);
        }
        let text: Vec<_> = lines.flat_map(|line| [line, b"\n"]).flatten().copied().collect();
        write_whole(&entry.join(CHANGED), &text, Outlast::Kill).map(|()| Some(entry.join(CHANGED)))
    }

    /// Records that `entry` has indexed these files, but for those that changed while it did.
    pub(super) fn finish(mut self, entry: &Path, after: Self, time: SystemTime) -> io::Result<()> {
        for (path, version) in &mut self.files {
            if after.files.get(path).is_none_or(|now| now.stamp != version.stamp) {
                *version = FileVersion::default();
            }
        }
        for path in after.files.into_keys() {
            self.files.entry(path).or_default();
        }
        Self::record_use(entry, time)?;
        let names = entry.read_dir()?.map(|found| Ok(Path::new(&found?.file_name()).into()));
        self.contents = names.collect::<io::Result<_>>()?;
        self.write(entry)
    }

    /// Dates a file of gleaner's own. An entry's age is that of its newest file, so that is enough, and
    /// no date that its tool relies on is moved.
    pub(super) fn record_use(entry: &Path, time: SystemTime) -> io::Result<()> {
        std::fs::create_dir_all(entry.join(".gleaner"))?;
        std::fs::File::create(entry.join(LAST_USE))?.set_modified(time)
    }
}

fn hash(path: &Path, metadata: &std::fs::Metadata) -> io::Result<String> {
    if metadata.is_symlink() {
        return Ok(format!("link {}", digest::<Sha1>(bytes_of(&path.read_link()?))?));
    }
    digest::<Sha1>(gleaner_fs::open_regular(path)?)
}

fn is_ignored(env: &Environment, root: &Path, folder: &Path) -> ItemResult<bool> {
    let below = folder.strip_prefix(root).ok().filter(|_| folder != root).map(Path::to_owned);
    let Some((checkout, below)) = Checkout::at(root)?.zip(below) else { return Ok(false) };
    Ok(!Git::in_checkout(env, &checkout).ignored(&[below])?.is_empty())
}

/// The files below `within` that the checkout at `root` and its submodules track or do not ignore.
fn list_unignored(
    env: &Environment,
    root: &Path,
    within: &Path,
    paths: &mut Vec<PathBuf>,
) -> ItemResult<()> {
    let Some(checkout) = Checkout::at(root)? else { return Ok(()) };
    let git = Git::in_checkout(env, &checkout);
    let call = git.call(["ls-files", "-z", "--cached", "--others", "--exclude-standard"]);
    // A name that ends in a slash is another repository, which is no part of this one.
    for name in records(&call.output()?).filter(|name| !name.ends_with(b"/")) {
        match root.join(as_path(name)) {
            path if !path.starts_with(within) => {}
            path if !path.is_symlink() && path.join(".git").exists() => {
                list_unignored(env, &path, within, paths)?;
            }
            path => paths.push(path),
        }
    }
    Ok(())
}

fn list_all(top: &Path, store: &Path, paths: &mut Vec<PathBuf>) -> io::Result<()> {
    let mut pending = vec![top.to_owned()];
    while let Some(folder) = pending.pop() {
        for entry in folder.read_dir()? {
            let entry = entry?;
            if entry.file_name() != ".git" && entry.path() != store {
                if entry.file_type()?.is_dir() { &mut pending } else { &mut *paths }
                    .push(entry.path());
            }
        }
    }
    Ok(())
}
