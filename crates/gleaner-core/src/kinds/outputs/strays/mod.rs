//! Strays: the files in an output that its tool did not make, or that were edited after the install.
//!
//! A file is a stray unless something accounts for it:
//!
//! - an installer's record or cache (`wheels`, `node`);
//! - a copy among the project's files (`project`);
//! - a cache that its tool alone uses and wipes (`made` in a layout);
//! - a name that its tool gives (`by_name`), with a date at which that tool was active (`by_date`).
//!
//! The search reads the date of nearly every file, so it runs only when an output is about to go. It errs
//! towards a stray, which costs a little room on the shelf.

mod builds;
mod by_content;
mod by_date;
mod by_name;
mod cargo;
mod dates;
mod files;
mod node;
pub(crate) mod oversize;
mod project;
pub(crate) mod returned;
mod wheels;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use gleaner_fs::{FileKind, Stamp};

pub(crate) use by_content::ContentCheck;
use dates::PAUSE;
use files::{File, file_digest, open};
use project::ProjectFiles;
pub(crate) use project::digest_of_sources;

use super::survey::OutputFacts;
use crate::config::Context;
use crate::config::layouts::Layout;
use crate::model::ItemResult;
use crate::model::text::{count, quote};
use crate::rebuild::site::Site;

/// A file or a link.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Stray {
    /// From the top of its output.
    pub(crate) path: PathBuf,
    stamp: Stamp,
}

/// The result of one search.
#[derive(Debug, Default)]
pub(crate) struct FoundStrays {
    /// In the order of their paths.
    pub(crate) strays: Vec<Stray>,
    /// What was concluded from a file's content, which need not be read again while its stamp is the same.
    read: HashMap<PathBuf, (Stamp, bool)>,
}

impl FoundStrays {
    pub(crate) fn bytes(&self) -> u64 {
        self.strays.iter().map(|stray| stray.stamp.length).sum()
    }

    pub(crate) fn largest(&self) -> Option<&Stray> {
        self.strays.iter().max_by_key(|stray| stray.stamp.length)
    }
}

/// Finds the strays of the output at `site`. `outputs` are all those of its tree, git accounts for
/// the `clones` in it, and `earlier` is a search of the same folder in this run. Call it in `in_own_pool`.
pub(crate) fn search(
    context: &Context,
    site: &Site,
    (outputs, clones): (&[&Path], &[&Path]),
    earlier: &FoundStrays,
) -> ItemResult<FoundStrays> {
    let search = Search {
        context,
        site,
        clones,
        content: ContentCheck::new(context, site.tree, site.path, outputs),
        earlier,
        returned: returned::recall(&context.env, site.path)?,
        found: Mutex::default(),
    };
    let layouts = &site.rule.layouts;
    let fitting = search.layout_for(site.path, layouts, false)?;
    if let Some(layout) = fitting.or(layouts.last().map(|name| search.layout(name))) {
        search.folder(site.path, layout)?;
    }
    let mut found = search.found.into_inner().expect("no thread has panicked");
    found.strays.sort_by(|first, second| first.path.cmp(&second.path));
    found.strays.dedup();
    Ok(found)
}

/// The same for an output that a survey has found, among `all` those of its tree.
pub(crate) fn search_in(
    context: &Context,
    tree: &Path,
    all: &[OutputFacts],
    output: &OutputFacts,
    earlier: &FoundStrays,
) -> ItemResult<FoundStrays> {
    let site = output.site(tree);
    let outputs: Vec<_> = all.iter().map(|output| &*output.candidate.path).collect();
    let clones: Vec<_> = output.spare_clones.iter().map(PathBuf::as_path).collect();
    search(context, &site, (&outputs, &clones), earlier)
}

/// `a.md, b.md and 7 more files`.
pub(crate) fn summary(names: &[PathBuf]) -> String {
    let (shown, rest) = names.split_at(if names.len() > 3 { 2 } else { names.len() });
    let shown = shown.iter().map(quote).collect::<Vec<_>>().join(", ");
    if rest.is_empty() { shown } else { format!("{shown} and {}", count(rest.len(), "more file")) }
}

struct Search<'a> {
    context: &'a Context,
    site: &'a Site<'a>,
    clones: &'a [&'a Path],
    content: ContentCheck<'a>,
    earlier: &'a FoundStrays,
    returned: HashMap<PathBuf, returned::Returned>,
    found: Mutex<FoundStrays>,
}

impl<'a> Search<'a> {
    fn layout(&self, name: &str) -> &'a Layout {
        &self.context.config.outputs.layout[name]
    }

    /// The first of the layouts with these `names` that is for `folder`, perhaps only by what is `inside`.
    fn layout_for(
        &self,
        folder: &Path,
        names: &[String],
        only_by_contents: bool,
    ) -> ItemResult<Option<&'a Layout>> {
        if names.is_empty() {
            return Ok(None);
        }
        let (dir, listing) = open(folder)?;
        Ok(names.iter().map(|name| self.layout(name)).find(|Layout { called, inside, .. }| {
            let by_name = (called.is_empty() && inside.is_empty())
                || called.matches_folder(folder.file_name().unwrap_or_default());
            (by_name && !only_by_contents) || inside.found_in(&dir, &listing)
        }))
    }

    fn project(&self) -> &ProjectFiles {
        self.content.project()
    }

    /// Whether it holds no data: a socket, a FIFO, or a disposable file such as `.DS_Store`.
    fn holds_no_data(&self, entry: gleaner_fs::Entry) -> bool {
        entry.kind == FileKind::Special
            || (entry.kind == FileKind::File
                && self.context.config.trees.disposable.matches_entry(entry))
    }

    fn report(&self, file: &File) {
        let path = file.path.strip_prefix(self.site.path).unwrap_or(&file.path).to_owned();
        let stray = Stray { path, stamp: Stamp::from(&file.metadata).despite_moves() };
        self.found.lock().expect("no thread has panicked").strays.push(stray);
    }

    /// What `read` concludes from the content of `file`, unless the earlier search has asked already.
    fn by_content(&self, file: &File, read: impl FnOnce() -> bool) -> bool {
        let stamp = Stamp::from(&file.metadata).despite_moves();
        let known = self.earlier.read.get(&file.path).filter(|(then, _)| *then == stamp);
        let answer = known.map_or_else(read, |(_, answer)| *answer);
        let mut found = self.found.lock().expect("no thread has panicked");
        found.read.insert(file.path.clone(), (stamp, answer));
        answer
    }
}
