//! What a cache last indexed: a hash of each of its project's files, kept in the entry's `.gleaner/`.
//! Hashes are of raw bytes, so they compare across working copies, committed or not.

use std::collections::HashMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use gleaner_fs::{
    Dir, FileKind, Outlast, Stamp, StampNumbers, as_name, bytes_of, remove_own_file, unix_time,
    write_whole,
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
/// While this is there, the last command has not succeeded, whatever the record says.
const UNFINISHED: &str = ".gleaner/unfinished";
const LAST_USE: &str = ".gleaner/last-use";
const SIZE_LIMIT: u64 = 1 << 30;

/// A file that changed this lately can change again within the same tick of its date.
const TICK: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Indexed {
    /// The last command on the entry succeeded.
    pub(super) is_finished: bool,
    files: HashMap<OsString, FileVersion>,
    /// Its files are not as the record has them.
    is_altered: bool,
    /// The names in the entry itself. If one of those goes missing, the index is not trusted.
    contents: Vec<ExactPath>,
}

#[derive(Serialize, Deserialize)]
struct StoredIndex {
    finished: bool,
    files: Vec<(ExactPath, FileVersion)>,
    contents: Vec<ExactPath>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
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
            files.into_iter().map(|(path, version)| (path.as_os_str().into(), version)).collect();
        let is_whole = contents.iter().all(|name| entry.join(&**name).symlink_metadata().is_ok());
        let is_finished = finished && !entry.join(UNFINISHED).exists();
        is_whole.then_some(Self { is_finished, files, is_altered: !finished, contents })
    }

    fn write(self, entry: &Path) -> io::Result<()> {
        let Self { is_finished: finished, files, contents, .. } = self;
        let files =
            files.into_iter().map(|(path, version)| (Path::new(&path).into(), version)).collect();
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
        let (mut names, mut files) = (Vec::new(), HashMap::new());
        let around = Checkout::root_around(project);
        match around.filter(|root| *root == project || !env.home().starts_with(root)) {
            Some(root) if !is_ignored(env, root, project)? => {
                names = unignored(env, root, project)?;
            }
            _ => list_all(project, store, &mut names).or_cannot("read", project)?,
        }
        let (settled, _) = unix_time(env.now() - TICK);
        let (top, store) = (
            Dir::open(project).or_cannot("read", project)?,
            store
                .strip_prefix(project)
                .ok()
                .or(project.starts_with(store).then_some(Path::new(""))),
        );
        let is_in_the_store =
            |name: &OsString| store.is_some_and(|store| Path::new(name).starts_with(store));
        // `Err` is a folder that git tracks, which is a submodule.
        let version = |name: OsString| {
            let Ok(metadata) = if_present(top.metadata_of(&name)) else {
                return Some(Ok((name, FileVersion::default())));
            };
            let metadata = metadata.filter(|it| it.kind != FileKind::Special)?;
            if metadata.kind == FileKind::Folder {
                return Some(Err(project.join(name)));
            }
            let stamp @ (_, _, changed, _) = Stamp::from(&metadata).numbers();
            let same = known
                .and_then(|known| known.files.get(&name))
                .filter(|its| its.is_settled && its.stamp == stamp);
            let hash = same
                .and_then(|its| its.hash.clone())
                .or_else(|| hash(&project.join(&name), metadata.kind).ok());
            Some(Ok((name, FileVersion { hash, stamp, is_settled: changed < settled })))
        };
        while !names.is_empty() {
            let some = names.par_drain(..).filter(|name| !is_in_the_store(name));
            let found: Vec<_> = in_own_pool(|| some.filter_map(version).collect());
            files.reserve(found.len());
            for one in found {
                match one {
                    Ok((name, version)) => drop(files.insert(name, version)),
                    Err(submodule) => names.extend(unignored(env, &submodule, project)?),
                }
            }
        }
        let is_altered = known.is_none_or(|known| known.is_altered || known.files != files);
        let contents = known.map(|known| known.contents.clone()).unwrap_or_default();
        Ok(Self { is_finished: true, files, is_altered, contents })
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
        let is_changed = |path: &&OsString| {
            let [old, new] = [&before, now]
                .map(|side| side.files.get(*path).and_then(|version| version.hash.as_ref()));
            old.is_none() || old != new
        };
        let may_differ = now.is_altered || now.files.values().any(|it| it.hash.is_none());
        let all = before.files.keys().chain(now.files.keys()).take_while(|_| may_differ);
        let mut changed: Vec<_> = all.filter(is_changed).map(PathBuf::from).collect();
        changed.sort();
        changed.dedup();
        if changed.is_empty() {
            write_whole(&entry.join(UNFINISHED), b"", Outlast::PowerCut)?;
        } else {
            before.files.extend(changed.iter().map(|path| (path.into(), FileVersion::default())));
            Self { is_finished: false, ..before }.write(entry)?;
        }

        let lines = changed.iter().map(bytes_of);
        if lines.clone().any(|line| line.contains(&b'\n')) {
            return Ok(None);
        }
        let text: Vec<_> = lines.flat_map(|line| [line, b"\n"]).flatten().copied().collect();
        write_whole(&entry.join(CHANGED), &text, Outlast::Kill).map(|()| Some(entry.join(CHANGED)))
    }

    /// Records that `entry` has indexed these files, but for those that changed while it did.
    pub(super) fn finish(mut self, entry: &Path, after: Self, time: SystemTime) -> io::Result<()> {
        if after.is_altered {
            for (path, version) in &mut self.files {
                if after.files.get(path).is_none_or(|now| now.stamp != version.stamp) {
                    *version = FileVersion::default();
                }
            }
            for path in after.files.into_keys() {
                self.files.entry(path).or_default();
            }
        }
        Self::record_use(entry, time)?;
        let names = entry.read_dir()?.map(|found| Ok(Path::new(&found?.file_name()).into()));
        let contents: Vec<ExactPath> = names.collect::<io::Result<_>>()?;
        let is_as_recorded = !after.is_altered
            && contents.iter().map(|it| &**it).eq(self.contents.iter().map(|it| &**it))
            && entry.join(UNFINISHED).exists()
            && entry.join(RECORD).exists()
            && self.files.values().all(|it| it.hash.is_some());
        if !is_as_recorded {
            Self { contents, ..self }.write(entry)?;
        }
        remove_own_file(&entry.join(UNFINISHED))
    }

    /// Dates a file of gleaner's own. An entry's age is that of its newest file, so that is enough, and
    /// no date that its tool relies on is moved.
    pub(super) fn record_use(entry: &Path, time: SystemTime) -> io::Result<()> {
        std::fs::create_dir_all(entry.join(".gleaner"))?;
        std::fs::File::create(entry.join(LAST_USE))?.set_modified(time)
    }
}

fn hash(path: &Path, kind: FileKind) -> io::Result<String> {
    if kind == FileKind::Symlink {
        return Ok(format!("link {}", digest::<Sha1>(bytes_of(&path.read_link()?))?));
    }
    digest::<Sha1>(gleaner_fs::open_regular(path)?)
}

fn is_ignored(env: &Environment, root: &Path, folder: &Path) -> ItemResult<bool> {
    let below = folder.strip_prefix(root).ok().filter(|_| folder != root).map(Path::to_owned);
    let Some((checkout, below)) = Checkout::at(root)?.zip(below) else { return Ok(false) };
    Ok(!Git::in_checkout(env, &checkout).ignored(&[below])?.is_empty())
}

/// What the checkout at `root` tracks or does not ignore below `project`, by its names in that.
fn unignored(env: &Environment, root: &Path, project: &Path) -> ItemResult<Vec<OsString>> {
    let Some(checkout) = Checkout::at(root)? else { return Ok(Vec::new()) };
    let git = Git::in_checkout(env, &checkout);
    let listed =
        git.call(["ls-files", "-z", "--cached", "--others", "--exclude-standard"]).output()?;
    let (root, project) = (root.join(""), project.join(""));
    let in_project = |name: &[u8]| {
        Some(as_name([bytes_of(&root), name].concat().strip_prefix(bytes_of(&project))?).into())
    };
    // A name that ends in a slash is another repository, which is no part of this one.
    Ok(records(&listed).filter(|name| !name.ends_with(b"/")).filter_map(in_project).collect())
}

fn list_all(top: &Path, store: &Path, names: &mut Vec<OsString>) -> io::Result<()> {
    let mut pending = vec![top.to_owned()];
    while let Some(folder) = pending.pop() {
        for entry in folder.read_dir()? {
            let entry = entry?;
            if entry.file_name() != ".git" && entry.path() != store {
                if entry.file_type()?.is_dir() {
                    pending.push(entry.path());
                } else {
                    names.extend(entry.path().strip_prefix(top).map(Into::into));
                }
            }
        }
    }
    Ok(())
}
