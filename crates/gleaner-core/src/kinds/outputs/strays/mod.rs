//! Strays: the files in an output that its tool did not make, or that were edited after the install.
//!
//! The search reads every folder that the rule's layouts do not account for, so it runs only when an
//! output is about to go, and never in a dry run. It errs towards a stray, which costs a little room
//! on the shelf. Names and content decide where they can. Dates never decide alone that a whole folder
//! is stray, since copying a tree changes them all.

mod area;
mod dates;
mod folders;
mod node;
pub(crate) mod oversize;
mod project;
pub(crate) mod shelve;
mod wheels;
mod words;

use std::collections::HashMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};
use std::time::SystemTime;

use gleaner_fs::{Dir, FileKind, Identity, Metadata};

pub(crate) use dates::PAUSE;
use folders::open;
use project::Project;

use super::rebuild::Site;
use super::survey::OutputFacts;
use crate::config::Context;
use crate::config::layouts::Layout;
use crate::kinds::trees::survey::TreeFacts;
use crate::model::text::{count, quote};
use crate::model::{Answer, cannot};

/// A file or a link.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Stray {
    /// From the top of its output.
    pub(crate) path: PathBuf,
    state: State,
}

/// What shows that a file has changed, or that another has taken its place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct State {
    identity: Identity,
    length: u64,
    permissions: u32,
    modified: SystemTime,
}

impl From<&Metadata> for State {
    fn from(file: &Metadata) -> Self {
        let Metadata { length, permissions, modified, .. } = *file;
        Self { identity: file.identity(), length, permissions, modified }
    }
}

/// The result of one search.
#[derive(Debug, Default)]
pub(crate) struct Found {
    /// In the order of their paths.
    pub(crate) strays: Vec<Stray>,
    /// What was concluded from a file's content, which need not be read again while its state is the same.
    read: HashMap<PathBuf, (State, bool)>,
}

impl Found {
    pub(crate) fn bytes(&self) -> u64 {
        self.strays.iter().map(|stray| stray.state.length).sum()
    }

    pub(crate) fn largest(&self) -> Option<&Stray> {
        self.strays.iter().max_by_key(|stray| stray.state.length)
    }
}

/// Finds the strays of the output at `site`. `outputs` are all those of its tree, and `earlier` is
/// a search of the same folder in this run. Call it in a pool of the library's own.
pub(crate) fn search(
    context: &Context,
    site: &Site,
    outputs: &[&Path],
    earlier: &Found,
) -> Answer<Found> {
    let search = Search {
        context,
        site,
        outputs,
        earlier,
        project: OnceLock::new(),
        found: Mutex::default(),
    };
    let layouts = &site.rule.layouts;
    let fitting = search.layout_for(site.path, layouts)?;
    if let Some(layout) = fitting.or(layouts.last().map(|name| search.layout(name))) {
        search.folder(site.path, layout)?;
    }
    let mut found = search.found.into_inner().expect("no thread has panicked");
    found.strays.sort_by(|first, second| first.path.cmp(&second.path));
    found.strays.dedup();
    Ok(found)
}

/// The same for an output that a survey has found.
pub(crate) fn search_in(
    context: &Context,
    facts: &TreeFacts,
    output: &OutputFacts,
    earlier: &Found,
) -> Answer<Found> {
    let candidate = &output.candidate;
    let site = Site::of(candidate.rule(), &candidate.marks, &facts.tree.path, &candidate.path);
    let outputs: Vec<_> = facts.outputs.iter().map(|output| &*output.candidate.path).collect();
    search(context, &site, &outputs, earlier)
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
    outputs: &'a [&'a Path],
    earlier: &'a Found,
    project: OnceLock<Project>,
    found: Mutex<Found>,
}

/// A file or link that has to be accounted for.
struct File {
    path: PathBuf,
    metadata: Metadata,
}

impl File {
    fn in_folder(folder: &Path, dir: &Dir, name: &OsStr) -> Answer<Self> {
        let path = folder.join(name);
        let metadata = dir.metadata_of(name).map_err(|error| cannot("read", &path, &error))?;
        Ok(Self { path, metadata })
    }

    fn name(&self) -> &OsStr {
        self.path.file_name().unwrap_or_default()
    }

    fn is_link(&self) -> bool {
        self.metadata.kind == FileKind::Symlink
    }
}

impl<'a> Search<'a> {
    fn layout(&self, name: &str) -> &'a Layout {
        &self.context.config.outputs.layout[name]
    }

    /// The first of the layouts with these `names` that is for `folder`.
    fn layout_for(&self, folder: &Path, names: &[String]) -> Answer<Option<&'a Layout>> {
        if names.is_empty() {
            return Ok(None);
        }
        let (dir, listing) = open(folder)?;
        Ok(names.iter().map(|name| self.layout(name)).find(|Layout { called, inside, .. }| {
            (called.is_empty() && inside.is_empty())
                || called.matches_folder(folder.file_name().unwrap_or_default())
                || inside.found_in(&dir, &listing)
        }))
    }

    fn project(&self) -> &Project {
        self.project.get_or_init(|| Project::read(self.site.tree, self.outputs))
    }

    /// Sockets and FIFOs hold no data, and nor does what a file manager leaves.
    fn is_void(&self, entry: gleaner_fs::Entry) -> bool {
        entry.kind == FileKind::Special
            || (entry.kind == FileKind::File
                && self.context.config.trees.disposable.matches_entry(entry))
    }

    fn report(&self, file: &File) {
        let path = file.path.strip_prefix(self.site.path).unwrap_or(&file.path).to_owned();
        let stray = Stray { path, state: State::from(&file.metadata) };
        self.found.lock().expect("no thread has panicked").strays.push(stray);
    }

    /// What `read` concludes from the content of `file`, unless the earlier search has asked already.
    fn by_content(&self, file: &File, read: impl FnOnce() -> bool) -> bool {
        let state = State::from(&file.metadata);
        let known = self.earlier.read.get(&file.path).filter(|(then, _)| *then == state);
        let answer = known.map_or_else(read, |(_, answer)| *answer);
        let mut found = self.found.lock().expect("no thread has panicked");
        found.read.insert(file.path.clone(), (state, answer));
        answer
    }
}

fn digest_of<D: sha2::Digest>(mut content: impl std::io::Read) -> Option<Vec<u8>> {
    let (mut digest, mut buffer) = (D::new(), [0; 1 << 14]);
    loop {
        match content.read(&mut buffer).ok()? {
            0 => return Some(digest.finalize().to_vec()),
            length => digest.update(&buffer[..length]),
        }
    }
}

fn file_digest<D: sha2::Digest>(path: &Path) -> Option<Vec<u8>> {
    digest_of::<D>(gleaner_fs::open_regular(path).ok()?)
}
