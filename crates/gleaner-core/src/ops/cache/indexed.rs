//! What a cache last indexed: a hash of each of its project's files, kept in the entry's `.gleaner/`.
//! Hashes are of raw bytes, so they compare across working copies, committed or not.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use gleaner_fs::{
    FileKind, Outlast, StampNumbers, bytes_of, remove_own_file, unix_time, write_whole,
};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use sha1::Sha1;

use super::project_files::ProjectFile;
use crate::git::content::digest;
use crate::model::text::ExactPath;
use crate::model::threads::in_own_pool;
use crate::state::json::{read_json, write_json};

const RECORD: &str = ".gleaner/indexed.json";
const CHANGED: &str = ".gleaner/changed";
/// While this is there, the last command has not succeeded, whatever the record says.
const UNFINISHED: &str = ".gleaner/unfinished";
const LAST_USE: &str = ".gleaner/last-use";
const SIZE_LIMIT: u64 = 1 << 30;

/// A file that changed this lately can change again within the same tick of its date.
const TICK: Duration = Duration::from_secs(2);

#[derive(Serialize, Deserialize)]
pub(super) struct Indexed {
    /// The last command on the entry succeeded.
    #[serde(rename = "finished")]
    pub(super) is_finished: bool,
    /// In the order of their names' bytes, once they are read.
    files: Vec<(ExactPath, FileVersion)>,
    /// The names in the entry itself. If one of those goes missing, the index is not trusted.
    contents: Vec<ExactPath>,
    /// Its files are not as the record has them.
    #[serde(skip)]
    is_altered: bool,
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
        let mut record: Self = read_json(&entry.join(RECORD), SIZE_LIMIT).ok()?;
        record.sort();
        record.is_altered = !record.is_finished;
        record.is_finished &= !entry.join(UNFINISHED).exists();
        record
            .contents
            .iter()
            .all(|name| entry.join(&**name).symlink_metadata().is_ok())
            .then_some(record)
    }

    fn write(&self, entry: &Path) -> io::Result<()> {
        write_json(&entry.join(RECORD), self, Outlast::PowerCut)
    }

    fn sort(&mut self) {
        self.files.sort_by(|a, b| a.0.as_os_str().cmp(b.0.as_os_str()));
        self.files.dedup_by(|a, b| a.0.as_os_str() == b.0.as_os_str());
    }

    /// Most files are at the same `position` in each list.
    fn version_of(&self, name: &OsStr, position: usize) -> Option<&FileVersion> {
        let search =
            || self.files.get(self.files.binary_search_by(|it| it.0.as_os_str().cmp(name)).ok()?);
        Some(&self.files.get(position).filter(|it| it.0.as_os_str() == name).or_else(search)?.1)
    }

    /// Of the `files` of `project`, which were looked at after `time`. Only those that differ from `known` are read.
    pub(super) fn of(
        project: &Path,
        files: Vec<ProjectFile>,
        time: SystemTime,
        known: Option<&Self>,
    ) -> Self {
        let (settled, _) = unix_time(time - TICK);
        let version = |position, ProjectFile { name, found }: &ProjectFile| {
            let (kind, stamp @ (_, _, changed, _)) = (*found)?;
            let same = known
                .and_then(|known| known.version_of(name, position))
                .filter(|its| its.is_settled && its.stamp == stamp);
            let hash = same
                .and_then(|its| its.hash.clone())
                .or_else(|| hash(&project.join(name), kind).ok());
            Some(FileVersion { hash, stamp, is_settled: changed < settled })
        };
        let each = files.into_par_iter().enumerate().map(|(position, file)| {
            let version = version(position, &file).unwrap_or_default();
            (PathBuf::from(file.name).into(), version)
        });
        let files: Vec<(ExactPath, _)> = in_own_pool(|| each.collect());
        let is_altered = known
            .is_none_or(|known| known.is_altered || versions(&known.files).ne(versions(&files)));
        let contents = known.map(|known| known.contents.clone()).unwrap_or_default();
        Self { is_finished: true, files, contents, is_altered }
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
        let mut changed = Vec::new();
        if now.is_altered || now.has_unknown_versions() {
            for (one, other) in [(&before, now), (now, &before)] {
                for (position, (name, FileVersion { hash, .. })) in versions(&one.files).enumerate()
                {
                    if hash.is_none()
                        || other.version_of(name, position).is_none_or(|it| it.hash != *hash)
                    {
                        changed.push(PathBuf::from(name));
                    }
                }
            }
        }
        changed.sort();
        changed.dedup();
        if changed.is_empty() {
            write_whole(&entry.join(UNFINISHED), b"", Outlast::PowerCut)?;
        } else {
            before.forget_versions(changed.iter().cloned());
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
    pub(super) fn finish(
        mut self,
        entry: &Path,
        after: &[ProjectFile],
        time: SystemTime,
    ) -> io::Result<()> {
        let mut changed = Vec::new();
        let mut before = versions(&self.files).peekable();
        for ProjectFile { name, found } in after {
            changed.extend(
                std::iter::from_fn(|| before.next_if(|(its, _)| *its < &**name)).map(|it| it.0),
            );
            let then = before.next_if(|(its, _)| its == name).map(|(_, version)| version.stamp);
            changed.extend((then.is_none() || then != found.map(|it| it.1)).then_some(&**name));
        }
        let changed: Vec<_> =
            changed.into_iter().chain(before.map(|it| it.0)).map(PathBuf::from).collect();
        self.forget_versions(changed.into_iter());
        Self::record_use(entry, time)?;
        let names = entry.read_dir()?.map(|found| Ok(Path::new(&found?.file_name()).into()));
        let contents: Vec<ExactPath> = names.collect::<io::Result<_>>()?;
        let is_as_recorded = !self.is_altered
            && contents.iter().map(|it| &**it).eq(self.contents.iter().map(|it| &**it))
            && entry.join(UNFINISHED).exists()
            && entry.join(RECORD).exists()
            && !self.has_unknown_versions();
        if !is_as_recorded {
            Self { contents, ..self }.write(entry)?;
        }
        remove_own_file(&entry.join(UNFINISHED))
    }

    fn forget_versions(&mut self, names: impl Iterator<Item = PathBuf>) {
        // Of two with one name, the first stays.
        self.files.splice(..0, names.map(|name| (name.into(), FileVersion::default())));
        self.sort();
    }

    fn has_unknown_versions(&self) -> bool {
        self.files.iter().any(|(_, version)| version.hash.is_none())
    }

    /// Dates a file of gleaner's own. An entry's age is that of its newest file, so that is enough, and
    /// no date that its tool relies on is moved.
    pub(super) fn record_use(entry: &Path, time: SystemTime) -> io::Result<()> {
        std::fs::create_dir_all(entry.join(".gleaner"))?;
        std::fs::File::create(entry.join(LAST_USE))?.set_modified(time)
    }
}

fn versions(files: &[(ExactPath, FileVersion)]) -> impl Iterator<Item = (&OsStr, &FileVersion)> {
    files.iter().map(|(name, version)| (name.as_os_str(), version))
}

fn hash(path: &Path, kind: FileKind) -> io::Result<String> {
    if kind == FileKind::Symlink {
        return Ok(format!("link {}", digest::<Sha1>(bytes_of(&path.read_link()?))?));
    }
    digest::<Sha1>(gleaner_fs::open_regular(path)?)
}
