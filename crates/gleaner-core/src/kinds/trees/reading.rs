//! What the walk of a tree carries along: the tree's findings so far, and what each folder is to it.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use gleaner_fs::{Dir, Sizer};

use super::Tree;
use crate::config::manifest::Rule;
use crate::disk::findings::{Findings, Owner};
use crate::kinds::outputs::Candidate;
use crate::pattern::KeepPattern;

/// A tree that is being read.
pub(super) struct Reading<'a> {
    pub(super) tree: &'a Tree,
    pub(super) device: u64,
    pub(super) sizer: Sizer,
    /// It lies in a temp folder, where only the user's own files may go.
    pub(super) is_shared: bool,
    pub(super) keep: Vec<&'a KeepPattern>,
    pub(super) body: Mutex<Findings>,
    pub(super) outputs: Mutex<Vec<Arc<Region>>>,
    /// Anything in it that is newer than this holds it, so the rest need not be read.
    pub(super) enough_after: Option<SystemTime>,
    pub(super) is_cut_short: AtomicBool,
}

pub(super) struct Region {
    pub(super) candidate: Candidate,
    pub(super) findings: Mutex<Findings>,
}

impl<'a> Reading<'a> {
    pub(super) fn new(
        tree: &'a Tree,
        (root, device): (&Dir, u64),
        is_shared: bool,
        keep: &'a [KeepPattern],
        enough_after: Option<SystemTime>,
    ) -> Self {
        Self {
            tree,
            device,
            sizer: Sizer::for_filesystem_of(root),
            is_shared,
            keep: keep.iter().filter(|pattern| pattern.may_match_below(&tree.path)).collect(),
            body: Mutex::default(),
            outputs: Mutex::default(),
            enough_after,
            is_cut_short: AtomicBool::new(false),
        }
    }

    pub(super) fn is_cut_short(&self) -> bool {
        self.is_cut_short.load(Ordering::Relaxed)
    }

    /// Starts a walk at `path`, which is not taken for an output by its name.
    pub(super) fn start(
        &'a self,
        path: &Path,
        owner: Owner,
        seek: Seek,
    ) -> (PathBuf, Position<'a>) {
        let role = Role::Source { owner, seek, rules: Vec::new() };
        (path.to_owned(), Position { reading: self, path: path.to_owned(), role })
    }

    /// What the walks since the last call found.
    pub(super) fn take(&self) -> (Findings, Vec<(Candidate, Findings)>) {
        let regions = std::mem::take(&mut *self.outputs.lock().unwrap());
        let finished =
            regions.into_iter().map(|region| Arc::into_inner(region).expect("the walk is over"));
        let outputs =
            finished.map(|region| (region.candidate, region.findings.into_inner().unwrap()));
        (std::mem::take(&mut *self.body.lock().unwrap()), outputs.collect())
    }
}

pub(super) struct Position<'a> {
    pub(super) reading: &'a Reading<'a>,
    pub(super) path: PathBuf,
    pub(super) role: Role,
}

/// Which outputs are looked for at and below a folder.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Seek {
    All,
    /// Git has shown a folder here to be no output, so its marks mean nothing.
    Named,
    /// It is installed software, or a repository that no index answers for.
    Nothing,
}

pub(super) enum Role {
    /// Not in an output, but it becomes one if its contents satisfy one of `rules`.
    Source { owner: Owner, seek: Seek, rules: Vec<Arc<Rule>> },
    Output {
        region: Arc<Region>,
        depth: usize,
        in_git_dir: bool,
        /// The tool filled this folder from packages or sources.
        is_copied: bool,
    },
}
