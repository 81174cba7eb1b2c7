//! Applies the layouts to a folder: which of its files have names that their tool gives, and which not.

use std::cell::LazyCell;
use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use gleaner_fs::FileKind;

use super::by_date::{NameFit, Undecided};
use super::dates::{ActiveTimes, Span};
use super::files::FolderCursor;
use super::{File, PAUSE, Search, cargo, dates};
use crate::config::layouts::{Builder, Installer, Layout};
use crate::model::ItemResult;
use crate::pattern::Patterns;
use crate::rebuild::notes::text_of;

/// A folder and all below it that no other layout takes over.
#[derive(Default)]
struct Area {
    /// Where records may lie.
    folders: Vec<PathBuf>,
    built: Vec<File>,
    dated: Vec<File>,
    unknown: Vec<File>,
    stamps: Vec<SystemTime>,
}

impl<'a> Search<'a> {
    /// Reports the strays in `top`, whose dates are compared only with each other.
    pub(super) fn folder(&self, top: &Path, layout: &'a Layout) -> ItemResult<()> {
        if layout.installer == Some(Installer::Node) {
            return self.node_modules(top, layout);
        }
        let mut undecided = Undecided::default();
        self.add_area(top, layout, &mut undecided)?;
        self.settle(top, layout, undecided);
        Ok(())
    }

    fn add_area(
        &self,
        top: &Path,
        layout: &'a Layout,
        undecided: &mut Undecided<'a>,
    ) -> ItemResult<()> {
        let Area { folders, mut built, dated, mut unknown, stamps } =
            self.read_area(top, layout, undecided)?;
        let mut has_fingerprints = false;
        if layout.builder == Some(Builder::Cargo) {
            let spans = cargo::spans(top);
            // A library has no program to name, and neither has a folder that Cargo did not make.
            has_fingerprints = !spans.is_empty() || cargo::has_built_only_beside(top);
            undecided.traces.extend(spans);
            built.retain(|file| !cargo::is_dep_info(file));
        }
        // Without the records that it relies on, a layout is treated like an `open` one.
        let mut has_records = true;
        if layout.installer == Some(Installer::Python) {
            has_records = self.sift_by_wheels(top, &mut unknown);
        }
        if !unknown.is_empty() && NameSet::are_used_by(layout) {
            let words = NameSet::of_tool(layout, &folders);
            has_records = has_fingerprints || !words.is_empty();
            let of_project = LazyCell::new(|| self.project().words(&layout.named_in_project));
            let is_named = |file: &mut File| words.has(file.name()) || of_project.has(file.name());
            built.extend(unknown.extract_if(.., is_named));
        }
        if layout.open || !has_records {
            built.extend(unknown.extract_if(.., |file| !self.is_handwritten(file)));
        }

        // A script that was written by itself, among others, may be a person's. It dates nothing that lies beside it.
        let is_in_doubt = layout.builder == Some(Builder::Script) && stamps.len() > 1;
        let stamps = if is_in_doubt { in_company(stamps) } else { stamps };
        let last_stamp = stamps.iter().max().copied();
        let stamped: ActiveTimes = stamps.into_iter().map(Span::at).collect();
        let start = last_stamp.or_else(|| dates::middle(&dated, File::modified));
        let late =
            start.and_then(|start| dates::first_after_a_pause(&dated, start, File::modified));
        for file in dated {
            let date = file.modified();
            let fit = if late.is_some_and(|late| date >= late) {
                NameFit::None
            } else if !self.is_handwritten(&file) || stamped.distance(Span::at(date)) < PAUSE {
                NameFit::Dated
            } else if Some(date) < last_stamp || is_in_doubt && last_stamp.is_none() {
                // A build that does not clean leaves what someone put there since the build before it.
                NameFit::None
            } else if last_stamp.is_none() {
                NameFit::Doubtful
            } else {
                NameFit::Dated
            };
            undecided.add([file], fit, layout);
        }
        undecided.add(built, NameFit::Built, layout);
        undecided.add(unknown, NameFit::None, layout);
        Ok(())
    }

    fn read_area(
        &self,
        top: &Path,
        layout: &'a Layout,
        undecided: &mut Undecided<'a>,
    ) -> ItemResult<Area> {
        let (mut area, mut pending) = (Area::default(), vec![(PathBuf::new(), 0, false)]);
        let mut cursor = FolderCursor::default();
        while let Some((below_top, depth, is_in_built)) = pending.pop() {
            let folder = if depth == 0 { top.to_owned() } else { top.join(&below_top) };
            let (dir, listing) = cursor.open(&folder)?;
            for entry in listing.iter().filter(|entry| !self.holds_no_data(*entry)) {
                let matches = |patterns: &Patterns| patterns.matches(&below_top, depth, entry);
                let file = || File::in_folder(&folder, dir, entry.name);
                if matches(&layout.stamps) {
                    area.stamps.push(file()?.modified());
                }
                if entry.kind == FileKind::Folder {
                    let (path, is_built) = (folder.join(entry.name), matches(&layout.built));
                    // No record lists the files of a package that pip has cloned.
                    if layout.installer.is_some() && self.clones.contains(&&*path) {
                        continue;
                    }
                    if matches(&layout.made) {
                        undecided.private.push(path);
                        continue;
                    }
                    // In a folder that this layout calls `built`, another takes over only by contents, not by name.
                    let is_built = is_built || is_in_built;
                    match self.layout_for(&path, &layout.folders, is_built)? {
                        Some(other) if other.installer.is_some() => self.folder(&path, other)?,
                        Some(other) => self.add_area(&path, other, undecided)?,
                        None => pending.push((below_top.join(entry.name), depth + 1, is_built)),
                    }
                } else if matches(&layout.traces) {
                    undecided.traces.push(Span::at(file()?.modified()));
                } else if matches(&layout.made) {
                    // The tool's alone, whatever its date.
                } else if matches(&layout.old) {
                    undecided.add([file()?], NameFit::Old, layout);
                } else if is_in_built || matches(&layout.built) {
                    area.built.push(file()?);
                } else if matches(&layout.dated) {
                    area.dated.push(file()?);
                } else {
                    area.unknown.push(file()?);
                }
            }
            area.folders.extend(NameSet::are_used_by(layout).then_some(folder));
        }
        Ok(area)
    }

    pub(super) fn is_handwritten(&self, file: &File) -> bool {
        self.context.config.outputs.handwritten.matches_file(file.name())
    }
}

/// Those of `dates` that have another within a pause of them.
fn in_company(mut dates: Vec<SystemTime>) -> Vec<SystemTime> {
    dates.sort_unstable();
    let bursts = dates.chunk_by(|last, next| *next <= *last + PAUSE);
    bursts.filter(|burst| burst.len() > 1).flatten().copied().collect()
}

/// The names that a tool's records give to what it makes. They are taken as words from the text, so
/// one reader serves every format. A record that cannot be read names nothing.
#[derive(Default)]
pub(super) struct NameSet(HashSet<String>);

impl NameSet {
    pub(super) fn are_used_by(layout: &Layout) -> bool {
        !layout.named_in.is_empty() || !layout.named_by.is_empty()
    }

    /// What the records in these `folders` of an output name.
    pub(super) fn of_tool(layout: &Layout, folders: &[PathBuf]) -> Self {
        let mut words = Self::default();
        for folder in folders {
            for record in layout.named_in.all_in(folder) {
                // A tool names what it makes from where it works, and its sources from the root.
                let text = text_of(&record);
                words.extend(paths_in(&text).filter(|path| !path.starts_with('/')).map(last_name));
            }
            let records = layout.named_by.all_in(folder);
            let names = records.iter().filter_map(|record| record.file_name()?.to_str());
            words.extend(names.filter_map(|name| Some(name.split_once('-')?.1)));
        }
        words
    }

    pub(super) fn extend<'a>(&mut self, words: impl Iterator<Item = &'a str>) {
        for word in words {
            if !self.0.contains(word) {
                self.0.insert(word.to_owned());
            }
        }
    }

    pub(super) fn has(&self, name: &OsStr) -> bool {
        name.to_str().is_some_and(|name| self.0.contains(name))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// Each run of the characters that names and paths are usually made of.
pub(super) fn paths_in(text: &str) -> impl Iterator<Item = &str> {
    let is_in_paths = |letter: char| letter.is_alphanumeric() || "/._-+~".contains(letter);
    text.split(move |letter| !is_in_paths(letter)).filter(|path| !path.is_empty())
}

pub(super) fn last_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
