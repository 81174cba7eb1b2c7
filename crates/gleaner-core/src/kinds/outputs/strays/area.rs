//! Applies one layout to its area: a folder and all below it that no other layout takes over.

use std::cell::LazyCell;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use gleaner_fs::{Entry, FileKind};

use super::folders::Cursor;
use super::words::Words;
use super::{File, Search, dates};
use crate::config::layouts::{Installer, Layout};
use crate::model::Answer;

/// What the names alone leave open.
#[derive(Default)]
struct Area {
    /// Where records may lie.
    folders: Vec<PathBuf>,
    unknown: Vec<File>,
    dated: Vec<File>,
    stamps: Vec<SystemTime>,
}

impl Search<'_> {
    pub(super) fn folder(&self, top: &Path, layout: &Layout) -> Answer<()> {
        if layout.installer == Some(Installer::Node) {
            return self.node_modules(top, layout);
        }
        let Area { folders, mut unknown, dated, mut stamps } = self.read_area(top, layout)?;
        stamps.sort();
        let handwritten = &self.context.config.outputs.handwritten;
        let is_handwritten = |file: &File| {
            handwritten.matches_entry(Entry { name: file.name(), kind: FileKind::File })
        };
        // Where the records that a layout relies on are not there, it knows no more than an open one.
        let mut has_records = true;
        if layout.installer == Some(Installer::Python) {
            has_records = self.sift_by_wheels(top, &mut unknown);
        }
        if !unknown.is_empty() && Words::are_used_by(layout) {
            let words = Words::of_tool(layout, &folders);
            has_records = !words.is_empty();
            let of_project = LazyCell::new(|| self.project().words(&layout.named_in_project));
            unknown.retain(|file| !words.has(file.name()) && !of_project.has(file.name()));
        }
        if layout.open || !has_records {
            unknown.retain(is_handwritten);
        }
        let modified = |file: &File| file.metadata.modified;
        let last_stamp = stamps.last().copied();
        // A build that does not clean leaves what someone put there since the build before it.
        let is_passed_over = |file: &&File| {
            Some(modified(file)) < last_stamp
                && !dates::is_amid(&stamps, modified(file))
                && is_handwritten(file)
        };
        let start = last_stamp.or_else(|| dates::middle(&dated, modified));
        let late = start.map(|start| dates::after_a_pause(&dated, start, modified));
        for file in unknown
            .iter()
            .chain(late.unwrap_or_default())
            .chain(dated.iter().filter(is_passed_over))
        {
            if !(layout.copies && self.by_content(file, || self.project().has_copy_of(file))) {
                self.report(file);
            }
        }
        Ok(())
    }

    fn read_area(&self, top: &Path, layout: &Layout) -> Answer<Area> {
        let (mut area, mut pending) = (Area::default(), vec![(PathBuf::new(), 0)]);
        let mut cursor = Cursor::default();
        while let Some((below_top, depth)) = pending.pop() {
            let folder = if depth == 0 { top.to_owned() } else { top.join(&below_top) };
            let (dir, listing) = cursor.open(&folder)?;
            for entry in listing.iter().filter(|entry| !self.is_void(*entry)) {
                let file = || File::in_folder(&folder, dir, entry.name);
                if layout.stamps.matches(&below_top, depth, entry) {
                    area.stamps.push(file()?.metadata.modified);
                }
                if layout.made.matches(&below_top, depth, entry) {
                    continue;
                }
                if entry.kind == FileKind::Folder {
                    let path = folder.join(entry.name);
                    match self.layout_for(&path, &layout.folders)? {
                        Some(other) => self.folder(&path, other)?,
                        None => pending.push((below_top.join(entry.name), depth + 1)),
                    }
                } else if layout.dated.matches(&below_top, depth, entry) {
                    area.dated.push(file()?);
                } else {
                    area.unknown.push(file()?);
                }
            }
            area.folders.extend(Words::are_used_by(layout).then_some(folder));
        }
        Ok(area)
    }
}
