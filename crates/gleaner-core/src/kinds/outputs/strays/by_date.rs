//! Checks what a file's name suggests against its date. A file is its tool's only if both agree, so an edit
//! to a built file is a stray, and so is a new file with a likely name.

use std::cell::LazyCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use gleaner_fs::{FileKind, Metadata};

use super::builds::{BuildScript, InferredBuilds};
use super::dates::{ActiveTimes, Burst, MINUTE, PAUSE, Span, date_of, time_to_write};
use super::files::{FolderCursor, open};
use super::{File, Search};
use crate::config::layouts::{Builder, Layout};

/// Files that a build wrote under names that no layout knows count as its products from this size on.
/// Smaller ones are shelved.
const LARGE_PRODUCT: u64 = 32 << 20;

/// How well a file's name and place fit its tool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum NameFit {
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

struct NamedFile<'a> {
    file: File,
    fit: NameFit,
    layout: &'a Layout,
}

/// The files of a folder that no record or private cache accounts for.
#[derive(Default)]
pub(super) struct Undecided<'a> {
    files: Vec<NamedFile<'a>>,
    pub(super) traces: Vec<Span>,
    /// The folders that are the tool's alone, and were not read.
    pub(super) private: Vec<PathBuf>,
}

impl<'a> Undecided<'a> {
    pub(super) fn add(
        &mut self,
        files: impl IntoIterator<Item = File>,
        fit: NameFit,
        layout: &'a Layout,
    ) {
        self.files.extend(files.into_iter().map(|file| NamedFile { file, fit, layout }));
    }
}

impl NamedFile<'_> {
    /// `traced` is when the tool's traces show it active, and `activity` is that with what was written around it.
    fn is_accounted_for(&self, activity: &ActiveTimes, traced: &ActiveTimes) -> bool {
        let Metadata { modified, changed, .. } = self.file.metadata;
        let Some(start) = activity.start() else { return true };
        match self.fit {
            NameFit::Old if modified < start && !self.was_edited_in_place() => true,
            NameFit::Built | NameFit::Dated | NameFit::Old => {
                // A tool may copy a file with its date. The inode then says when that was.
                let was_copied = activity.is_amid(changed) && traced.goes_on_after(changed);
                activity.is_near(modified) || (modified < start && was_copied)
            }
            NameFit::Doubtful => activity.is_amid(modified),
            NameFit::None => false,
        }
    }

    /// Whether it has the date of its last change, and that is long after its folder was made.
    fn was_edited_in_place(&self) -> bool {
        let Metadata { modified, changed, .. } = self.file.metadata;
        let folder = || gleaner_fs::stat(self.file.path.parent()?).ok()?.born;
        changed <= modified + PAUSE && folder().is_some_and(|born| born + MINUTE < modified)
    }
}

impl Search<'_> {
    /// Reports each file that nothing accounts for. `layout` is that of `top`.
    pub(super) fn settle(&self, top: &Path, layout: &Layout, undecided: Undecided) {
        let Undecided { mut files, traces, private } = undecided;
        for NamedFile { file, .. } in files.extract_if(.., |it| self.was_put_back(&it.file)) {
            self.report(&file);
        }
        let project = || self.project();
        let script = (layout.builder == Some(Builder::Script)).then(|| BuildScript {
            top,
            project: &project,
            sources: &layout.sources,
            stamps: self.stamps_of_builds(),
        });
        let is_scripted = script.is_some();
        let with = |fit| files.iter().filter(move |it| it.fit == fit).map(|it| &it.file);
        let mut built: Vec<_> = with(NameFit::Built).collect();
        if is_scripted && built.is_empty() {
            built.extend(with(NameFit::Dated));
        }
        let has_evidence = !traces.is_empty() || !built.is_empty();
        let builds = if is_scripted || traces.is_empty() {
            InferredBuilds::of(built, script.as_ref())
        } else {
            InferredBuilds::default()
        };
        let traced: ActiveTimes = traces.into_iter().chain(builds.spans.iter().copied()).collect();
        let metadata = || files.iter().map(|it| &it.file.metadata);
        let bursts = Burst::all_of(metadata());
        let (activity, unbroken) = (traced.with_all(&bursts), traced.with_unbroken(&bursts));
        // Copying a large cache leaves a gap in the dates of the rest.
        let with_private = LazyCell::new(|| {
            let mut all = files_below(&private);
            all.extend(metadata());
            traced.with_all(&Burst::all_of(all.iter()))
        });
        let is_in_doubt = has_evidence && traced.start().is_none();
        let is_dated = |it: &NamedFile| {
            it.is_accounted_for(&activity, &traced) || it.is_accounted_for(&with_private, &traced)
        };
        let is_stray = |it: &&NamedFile| {
            it.fit == NameFit::None || !((!is_in_doubt && is_dated(it)) || builds.explain(&it.file))
        };
        let strays: Vec<_> = files.iter().filter(is_stray).collect();

        // A script may write such a file last. Any other tool must leave a trace after it.
        let came_with_the_build = |file: &File| {
            !self.is_handwritten(file)
                && unbroken.is_amid(file.modified())
                && (is_scripted || traced.goes_on_after(file.modified()))
        };
        let mut products = HashMap::<_, u64>::new();
        for NamedFile { file, .. } in strays.iter().filter(|it| came_with_the_build(&it.file)) {
            *products.entry(file.top_entry(top)).or_default() += file.metadata.length;
        }
        let dates_mean_something = LazyCell::new(|| {
            metadata().any(|file| file.modified != files[0].file.modified())
                && !self.was_copied_with_the_project(&unbroken)
        });
        let is_product = |file: &File| {
            products.get(&file.top_entry(top)).is_some_and(|bytes| *bytes >= LARGE_PRODUCT)
                && came_with_the_build(file)
                && !was_touched(&file.metadata)
                && *dates_mean_something
        };
        for NamedFile { file, layout, .. } in strays {
            let has_a_copy = || self.by_content(file, || self.project().has_copy_of(file));
            if !(is_product(file) || (layout.copies && has_a_copy())) {
                self.report(file);
            }
        }
    }

    /// The dates of the files in which a compiler keeps its state, in the output and beside it.
    fn stamps_of_builds(&self) -> Vec<SystemTime> {
        let folders = self.site.path.ancestors().take(2);
        let stamps = folders.flat_map(|folder| self.site.rule.stamps.all_in(folder));
        stamps.filter_map(date_of).collect()
    }

    /// Whether the project's own files were written along with the output, as no build does.
    fn was_copied_with_the_project(&self, activity: &ActiveTimes) -> bool {
        let Some(Ok((dir, listing))) = self.site.path.parent().map(open) else { return true };
        let files =
            listing.iter().filter(|it| it.kind == FileKind::File && !self.holds_no_data(*it));
        files
            .filter_map(|entry| dir.metadata_of(entry.name).ok())
            .any(|file| Some(file.modified) > activity.start() && activity.is_amid(file.modified))
    }
}

/// Whether its date is later than its writing can have ended.
fn was_touched(file: &Metadata) -> bool {
    file.born.is_some_and(|born| file.modified > born + PAUSE + time_to_write(file.length))
}

/// What cannot be read here has no date.
fn files_below(folders: &[PathBuf]) -> Vec<Metadata> {
    let (mut files, mut pending, mut cursor) =
        (Vec::new(), folders.to_vec(), FolderCursor::default());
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
