//! Reads what a tool itself says is in use: by its launcher, by its manifest, or by a lease in an entry.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use gleaner_fs::Sight;
use serde_json::Value;

use crate::config::stores::{Bucket, Current};
use crate::holds::agents::reader::json;
use crate::holds::recorded_process::RecordedProcess;
use crate::model::error::if_present;
use crate::model::paths::resolved;
use crate::model::{Environment, ItemResult, Reason, cannot};
use crate::pattern::{DottedKey, Location, Start};

/// What keeps each of `entries`. Those that nothing keeps are left out.
pub(super) fn reasons(
    env: &Environment,
    bucket: &Bucket,
    root: &Path,
    entries: &[&Path],
) -> HashMap<PathBuf, Vec<Reason>> {
    let mut reasons: HashMap<PathBuf, Vec<Reason>> = HashMap::new();
    let mut note = |entry: &Path, reason| reasons.entry(entry.into()).or_default().push(reason);
    for current in bucket.current.iter().filter(|_| !entries.is_empty()) {
        let (Current::Link { link: text } | Current::Manifest { file: text, .. }) = current;
        let location = Location::new(text);
        let is_relative = location.start == Start::Relative;
        let sources = if is_relative { vec![root.join(text)] } else { location.paths(env) };
        let unset = || Reason::Unread(cannot("read", text.as_ref(), &Location::UNSET));
        let kept = sources.iter().map(|source| kept_by(current, source, bucket, root, entries));
        for (kept, reason) in kept.chain(sources.is_empty().then(|| (entries.to_vec(), unset()))) {
            for entry in kept {
                note(entry, reason.clone());
            }
        }
    }
    if let Some(folder) = &bucket.leases {
        let sight = Sight::default();
        for entry in entries {
            if let Some(reason) = lease_in(&entry.join(folder), &sight) {
                note(entry, reason);
            }
        }
    }
    reasons
}

/// Which of `entries` the link or manifest at `source` keeps, and why.
fn kept_by<'e>(
    current: &Current,
    source: &Path,
    bucket: &Bucket,
    root: &Path,
    entries: &[&'e Path],
) -> (Vec<&'e Path>, Reason) {
    let paths = match named_by(current, source) {
        Ok(paths) => paths,
        Err(error) => return (entries.to_vec(), Reason::Unread(error)),
    };
    let is_a_version = |path: &PathBuf| {
        let mut folders = entries.iter().filter_map(|entry| entry.parent());
        path.exists() && folders.any(|folder| path.starts_with(folder) && path != folder)
    };
    // A manifest may rightly name none of them, but a launcher then starts something else.
    let tells_nothing = paths.as_ref().is_none_or(|paths| {
        matches!(current, Current::Link { .. }) && !paths.iter().any(is_a_version)
    });
    if tells_nothing && bucket.superseded.0.is_some() {
        return (entries.to_vec(), Reason::NoCurrentVersion(source.into()));
    }
    let is_named = |entry: &&Path| paths.iter().flatten().any(|path| names(path, entry, root));
    (entries.iter().copied().filter(is_named).collect(), Reason::Current(source.into()))
}

/// `None` if there is no such link, or no such key in the manifest.
fn named_by(current: &Current, source: &Path) -> ItemResult<Option<Vec<PathBuf>>> {
    let Current::Manifest { key, .. } = current else {
        return Ok(source.is_symlink().then(|| vec![resolved(source)]));
    };
    if source.is_symlink() && !source.exists() {
        return Err(cannot("read", source, &"it is a link that leads nowhere"));
    }
    let Some(manifest) = json::<Value>(source)? else { return Ok(None) };
    let key = DottedKey(key);
    if key.names().next().is_none_or(|first| first != "*" && manifest.get(first).is_none()) {
        return Ok(None);
    }
    let folder = source.parent().unwrap_or(source);
    Ok(Some(key.strings(&manifest).iter().map(|(_, path)| resolved(&folder.join(path))).collect()))
}

/// A manifest that was written in a container, or before the home was moved, has another root.
fn names(path: &Path, entry: &Path, root: &Path) -> bool {
    let below_root = entry.strip_prefix(root).unwrap_or(entry);
    path.ancestors().any(|above| above.ends_with(below_root))
}

/// In each folder, the entries with the `number` highest versions. A newer one than is in use may just
/// have been fetched.
pub(super) fn highest_versions<'e>(entries: &[&'e Path], number: usize) -> Vec<&'e Path> {
    let mut versions: HashMap<_, BTreeSet<_>> = HashMap::new();
    for entry in entries {
        versions.entry(entry.parent()).or_default().insert(version_of(entry));
    }
    let is_high = |entry: &&Path| {
        versions[&entry.parent()].iter().rev().take(number).any(|high| *high == version_of(entry))
    };
    entries.iter().copied().filter(is_high).collect()
}

/// The first run of dotted numbers in its name.
fn version_of(entry: &Path) -> Vec<u64> {
    let name = entry.file_name().unwrap_or_default().to_string_lossy();
    let start = name.trim_start_matches(|it: char| !it.is_ascii_digit());
    let dotted =
        start.split(|it: char| it != '.' && !it.is_ascii_digit()).next().unwrap_or_default();
    dotted.split('.').map_while(|number| number.parse().ok()).collect()
}

fn lease_in(folder: &Path, sight: &Sight) -> Option<Reason> {
    let list = || folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>, _>>();
    let files = match if_present(list()) {
        Ok(files) => files?,
        Err(error) => return Some(Reason::Unread(cannot("read", folder, &error))),
    };
    files.into_iter().find_map(|file| {
        let pid = file.file_prefix()?.to_str()?.parse().ok()?;
        let process = RecordedProcess::new(&file, pid, None);
        // After a restart, whatever has that id is another process.
        let reason = Reason::Leased { pid, file: file.clone() };
        process.while_alive(sight, reason).filter(|_| !process.is_of_an_earlier_boot(sight))
    })
}
