//! Weighs what the names claim against the dates. A file is its tool's only if both agree, so an edit
//! to a built file is a stray, and so is a new file with a likely name.

use std::cell::LazyCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use gleaner_fs::{FileKind, Metadata};

use super::dates::{PAUSE, time_to_write};
use super::folders::{Cursor, open};
use super::work::{Burst, Span, Work};
use super::{File, Search, builds};
use crate::config::layouts::{Builder, Layout};

/// What a build has written under names that no layout knows is shelved all the same, if it is less than this.
const LARGE_PRODUCT: u64 = 8 << 20;

/// What a file's name and place say for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Claim {
    /// It is the tool's if it was written near the tool's work.
    Built,
    /// The same, but its date is no evidence of that work.
    Dated,
    /// The same, and also if it is older than all that work.
    Old,
    /// People use such names too, so it has to be amid that work.
    Doubtful,
    None,
}

struct Claimed<'a> {
    file: File,
    claim: Claim,
    layout: &'a Layout,
}

/// The files of a folder that no record or private cache accounts for.
#[derive(Default)]
pub(super) struct Account<'a> {
    files: Vec<Claimed<'a>>,
    pub(super) traces: Vec<Span>,
    /// The folders that are the tool's alone, and were not read.
    pub(super) private: Vec<PathBuf>,
}

impl<'a> Account<'a> {
    pub(super) fn add(
        &mut self,
        files: impl IntoIterator<Item = File>,
        claim: Claim,
        layout: &'a Layout,
    ) {
        self.files.extend(files.into_iter().map(|file| Claimed { file, claim, layout }));
    }
}

impl Claimed<'_> {
    fn is_accounted_for(&self, work: &Work) -> bool {
        let Metadata { modified, changed, .. } = self.file.metadata;
        let Some(start) = work.start() else { return self.claim != Claim::None };
        match self.claim {
            Claim::Old if modified < start => true,
            Claim::Built | Claim::Dated | Claim::Old => {
                // A tool may copy a file with its date. The inode then says when that was.
                work.is_near(modified) || (modified < start && work.is_amid(changed))
            }
            Claim::Doubtful => work.is_amid(modified),
            Claim::None => false,
        }
    }
}

impl Search<'_> {
    /// Reports each file that nothing accounts for. `layout` is that of `top`.
    pub(super) fn settle(&self, top: &Path, layout: &Layout, account: Account) {
        let Account { mut files, mut traces, private } = account;
        for Claimed { file, .. } in files.extract_if(.., |it| self.was_put_back(&it.file)) {
            self.report(&file);
        }
        let is_scripted = layout.builder == Some(Builder::Script);
        let built = files.iter().filter(|it| it.claim == Claim::Built).map(|it| &it.file);
        let has_evidence = !traces.is_empty() || built.clone().next().is_some();
        if is_scripted {
            let (project, stamps) = (|| self.project(), self.stamps_of_builds());
            traces.extend(builds::spans(top, built.collect(), Some((&project, &stamps))));
        } else if traces.is_empty() {
            traces = builds::spans(top, built.collect(), None);
        }
        let traced = Work::from_iter(traces);
        let metadata = || files.iter().map(|it| &it.file.metadata);
        let bursts = Burst::all_of(metadata());
        let (work, unbroken) = (traced.with_all(&bursts), traced.with_unbroken(&bursts));
        // Copying a large cache leaves a gap in the dates of the rest.
        let with_private = LazyCell::new(|| {
            let mut all = files_below(&private);
            all.extend(metadata());
            traced.with_all(&Burst::all_of(all.iter()))
        });
        let is_in_doubt = has_evidence && traced.start().is_none();
        let is_stray = |it: &&Claimed| {
            is_in_doubt
                || it.claim == Claim::None
                || !(it.is_accounted_for(&work) || it.is_accounted_for(&with_private))
        };
        let strays: Vec<_> = files.iter().filter(is_stray).collect();

        // A script may end with anything, while another tool's own work has to follow.
        let is_along = |file: &File| {
            !self.is_handwritten(file)
                && unbroken.is_amid(file.modified())
                && (is_scripted || traced.goes_on_after(file.modified()))
        };
        let mut products = HashMap::<_, u64>::new();
        for Claimed { file, .. } in strays.iter().filter(|it| is_along(&it.file)) {
            *products.entry(file.top_entry(top)).or_default() += file.metadata.length;
        }
        let dates_tell = LazyCell::new(|| {
            metadata().any(|file| file.modified != files[0].file.modified())
                && !self.was_copied_whole(&unbroken)
        });
        let is_product = |file: &File| {
            products.get(&file.top_entry(top)).is_some_and(|bytes| *bytes >= LARGE_PRODUCT)
                && is_along(file)
                && !was_touched(&file.metadata)
                && *dates_tell
        };
        for Claimed { file, layout, .. } in strays {
            let has_twin = || self.by_content(file, || self.project().has_copy_of(file));
            if !(is_product(file) || (layout.copies && has_twin())) {
                self.report(file);
            }
        }
    }

    /// The dates of the files in which a compiler keeps its state, in the output and beside it.
    fn stamps_of_builds(&self) -> Vec<SystemTime> {
        let folders = self.site.path.ancestors().take(2);
        let stamps = folders.flat_map(|folder| self.site.rule.stamps.all_in(folder));
        stamps.filter_map(|stamp| Some(gleaner_fs::stat(&stamp).ok()?.modified)).collect()
    }

    /// Whether the project's own files were written along with the output, as no build does.
    fn was_copied_whole(&self, work: &Work) -> bool {
        let Some(Ok((dir, listing))) = self.site.path.parent().map(open) else { return true };
        let files = listing.iter().filter(|it| it.kind == FileKind::File && !self.is_void(*it));
        files
            .filter_map(|entry| dir.metadata_of(entry.name).ok())
            .any(|file| Some(file.modified) > work.start() && work.is_amid(file.modified))
    }
}

/// Whether its date is later than its writing can have ended.
fn was_touched(file: &Metadata) -> bool {
    file.born.is_some_and(|born| file.modified > born + PAUSE + time_to_write(file.length))
}

/// What cannot be read here has no date.
fn files_below(folders: &[PathBuf]) -> Vec<Metadata> {
    let (mut files, mut pending, mut cursor) = (Vec::new(), folders.to_vec(), Cursor::default());
    while let Some(folder) = pending.pop() {
        let Ok((dir, listing)) = cursor.open(&folder) else { continue };
        for entry in listing.iter() {
            match entry.kind {
                FileKind::Folder => pending.push(folder.join(entry.name)),
                _ => files.extend(dir.metadata_of(entry.name)),
            }
        }
    }
    files
}
