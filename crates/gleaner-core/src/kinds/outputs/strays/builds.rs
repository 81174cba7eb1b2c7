//! When a tool that leaves no traces was at work, as tsc and most bundlers do not. Its files fall into
//! rounds by their dates, and each round is a build or somebody's edits.
//!
//! A round is a build if it wrote nearly all that there is, if a changed source explains it, or if it
//! is the first and no doubtful one is larger. Where that leaves a build out, its files are shelved.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::path::Path;
use std::time::SystemTime;

use super::project::Project;
use super::work::{MINUTE, Span};
use super::{File, PAUSE};

/// Fewer files than this may all have been edited at once.
const TOO_MANY: usize = 5;

/// Files that were each written within a minute of the one before. Never empty.
type Round<'r, 'f> = &'r [&'f File];

fn span_of(round: Round) -> Span {
    Span { start: round[0].modified(), end: round[round.len() - 1].modified() }
}

/// `files` are the tool's by their names, and lie below `top`. A `script` builds from the sources of
/// its project, and writes the `stamps` when it does.
pub(super) fn spans<'p>(
    top: &Path,
    mut files: Vec<&File>,
    script: Option<(&dyn Fn() -> &'p Project, &[SystemTime])>,
) -> Vec<Span> {
    files.sort_by_key(|file| file.modified());
    let follows = |last: &&File, next: &&File| next.modified() <= last.modified() + MINUTE;
    if let Some((project, _)) = script.filter(|_| files.chunk_by(follows).count() > 1) {
        // Anyone may write a file with the right extension. These have more to show.
        let paths: HashSet<_> = files.iter().map(|file| &*file.path).collect();
        let is_derived = |File { path, .. }: &&File| {
            let name = path.file_name().unwrap_or_default();
            let pair = if is_a_map(path) {
                path.with_extension("")
            } else {
                path.with_added_extension("map")
            };
            paths.contains(&*pair) || has_a_hash(name) || project().namesakes(name).is_some()
        };
        if files.iter().any(is_derived) {
            files.retain(is_derived);
        }
    }
    let rounds: Vec<Round> = files.chunk_by(follows).collect();
    let Some((first, later)) = rounds.split_first() else { return Vec::new() };
    let dates = LazyCell::new(|| files.iter().map(|it| (&*it.path, it.modified())).collect());
    let totals = LazyCell::new(|| count_by_folder(top, &files));
    let (builds, doubtful): (Vec<_>, Vec<_>) =
        later.iter().zip(&rounds).partition(|(round, previous)| {
            let counts = count_by_folder(top, round).into_iter();
            let is_whole = |(folder, count)| count >= TOO_MANY && is_most(count, totals[&folder]);
            counts.into_iter().any(is_whole)
                || script.is_some_and(|(project, stamps)| {
                    has_a_cause(round, span_of(previous).end, project(), stamps, &dates)
                })
        });
    let is_first_a_build = doubtful.iter().all(|(round, _)| round.len() < first.len())
        && !later.iter().any(|round| is_most(round.len(), files.len()));
    let builds = builds.into_iter().map(|(round, _)| round);
    builds.chain(is_first_a_build.then_some(first)).map(|round| span_of(round)).collect()
}

fn is_most(part: usize, all: usize) -> bool {
    part * 5 >= all * 4
}

/// For each folder at the top, which a command of its own may build, and under `None` for all.
fn count_by_folder<'f>(top: &Path, files: &[&'f File]) -> HashMap<Option<&'f OsStr>, usize> {
    let mut counts = HashMap::from([(None, files.len())]);
    for folder in files.iter().filter_map(|file| file.top_entry(top)) {
        *counts.entry(Some(folder)).or_default() += 1;
    }
    counts
}

fn is_a_map(file: &Path) -> bool {
    file.extension().is_some_and(|extension| extension == "map")
}

/// As in `index-B1x9QzKd.js` or `main.3f2a9c1e.css`.
fn has_a_hash(name: &OsStr) -> bool {
    let name = name.to_string_lossy();
    let is_hash = |part: &str| {
        part.len() >= 8 && part.contains(|it: char| it.is_ascii_digit() || it.is_ascii_uppercase())
    };
    name.match_indices(['-', '.'])
        .any(|(at, _)| name[at + 1..].split('.').next().is_some_and(is_hash))
}

/// Whether a source has changed `since` the round before, and this one shows a tool's answer to it.
fn has_a_cause(
    round: Round,
    since: SystemTime,
    project: &Project,
    stamps: &[SystemTime],
    dates: &HashMap<&Path, SystemTime>,
) -> bool {
    let Span { start, end } = span_of(round);
    let any_has_changed = LazyCell::new(|| project.has_changed_between(since, end));
    let is_stamped = stamps.iter().any(|stamp| (start..=end + PAUSE).contains(stamp));
    let is_rebuilt = |file: &&File| {
        let date = file.modified();
        match dates.get(&*file.path.with_added_extension("map")) {
            // A tool writes a script and its map together, and a person edits the script.
            Some(&map) => map <= date + PAUSE && date <= map + PAUSE && *any_has_changed,
            None if is_a_map(&file.path) => false,
            None => {
                let mut sources = project.namesakes(file.name()).into_iter().flatten();
                sources.any(|source| since < source && source <= date && date <= source + MINUTE)
            }
        }
    };
    (is_stamped && *any_has_changed) || round.iter().any(is_rebuilt)
}
