//! When Cargo was active. For each unit it dates one file when the compiler or the build script
//! starts, and writes the unit's hash when that has ended, however long it took.

use std::path::Path;
use std::time::{Duration, SystemTime};

use gleaner_fs::{Dir, FileKind};

use super::File;
use super::dates::Span;
use crate::rebuild::notes::{entries, text_of};

const STARTED: &str = "invoked.timestamp";
/// Each has a fixed length, so one that anyone else has written to is no evidence.
const STARTED_LENGTH: u64 = "This file has an mtime of when this was started.".len() as u64;
const HASH_LENGTH: u64 = 16;
const LONGEST_UNIT: Duration = Duration::from_hours(3);

/// `profile` is a folder such as `target/debug`.
pub(super) fn spans(profile: &Path) -> Vec<Span> {
    let (fingerprints, build) = (profile.join(".fingerprint"), profile.join("build"));
    let mut spans = Vec::new();
    for (unit, _) in entries(&fingerprints) {
        add_unit(&fingerprints.join(&unit), &build.join(&unit), &mut spans);
    }
    // Cargo's newer layout has a folder for each package, and in it one for each unit.
    if !fingerprints.exists() {
        for (package, _) in entries(&build) {
            for (hash, _) in entries(&build.join(&package)) {
                let unit = build.join(&package).join(hash);
                add_unit(&unit.join("fingerprint"), &unit.join("run"), &mut spans);
            }
        }
    }
    spans
}

/// Whether Cargo has left its traces in a neighbour of `folder`, and not even its lock in that itself.
pub(super) fn has_built_only_beside(folder: &Path) -> bool {
    let is_built = |name| !spans(&folder.with_file_name(name)).is_empty();
    !folder.join(".cargo-lock").exists() && ["debug", "release"].into_iter().any(is_built)
}

/// Whether `file` is the one line in which Cargo lists the sources of a product for other build tools.
/// Cargo writes it only when that list changes, so its date may be of a build that has left no other trace.
pub(super) fn is_dep_info(file: &File) -> bool {
    file.path.extension().is_some_and(|extension| extension == "d") && {
        let text = text_of(&file.path);
        let line = text.strip_suffix('\n').filter(|line| !line.contains('\n'));
        let product = line.and_then(|line| Path::new(line.split_once(": ")?.0).file_stem());
        product.is_some() && product == file.path.file_stem()
    }
}

/// The start of a build script is noted in `run`, and not with its fingerprint.
fn add_unit(fingerprint: &Path, run: &Path, spans: &mut Vec<Span>) {
    let Ok(dir) = Dir::open_exact(fingerprint) else { return };
    let date_if_intact = |file: std::io::Result<gleaner_fs::Metadata>, length| {
        file.ok().filter(|file| file.length == length).map(|file| file.modified)
    };
    let start = date_if_intact(dir.metadata_of(STARTED.as_ref()), STARTED_LENGTH)
        .or_else(|| date_if_intact(gleaner_fs::stat(&run.join(STARTED)), STARTED_LENGTH));
    spans.extend(start.map(Span::at));
    let listing = dir.list().unwrap_or_default();
    let has_details = |name: &str| listing.kind_of(&format!("{name}.json")) == Some(FileKind::File);
    for entry in listing.iter().filter(|entry| entry.name.to_str().is_some_and(has_details)) {
        let Some(end) = date_if_intact(dir.metadata_of(entry.name), HASH_LENGTH) else { continue };
        let is_its = |start: &SystemTime| (*start..*start + LONGEST_UNIT).contains(&end);
        spans.push(Span { start: start.filter(is_its).unwrap_or(end), end });
    }
}
