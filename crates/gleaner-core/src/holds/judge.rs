//! The holds that an item of any kind can have: pins, processes, and whatever could not be read.
//!
//! Like every judge, this reads nothing. It only looks at what [`LiveState`] has read.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use gleaner_fs::{Identity, ProcessTable, Use};

use super::live_state::LiveState;
use crate::disk::findings::Findings;
use crate::model::paths::{lies_in, overlap};
use crate::model::{Hold, ItemError, Reason};

impl LiveState {
    /// What could not be read here might hold anything, so it holds everything.
    pub(crate) fn blind_spots(&self) -> Vec<Hold> {
        let errors = [
            self.processes.as_ref().err(),
            self.mounts.as_ref().err(),
            self.records.as_ref().err(),
        ];
        errors.into_iter().flatten().map(ItemError::hold).collect()
    }

    /// The settings of its `agent` that keep a tree from going whole.
    pub(crate) fn agents_settings(
        &self,
        agent: Option<&str>,
        last_active: Option<SystemTime>,
    ) -> Vec<Hold> {
        let own = self.tree_retentions.iter().filter(|(its, _)| Some(its.as_str()) == agent);
        let last_active = last_active.unwrap_or(self.now);
        own.filter_map(|(_, retention)| retention.keeps(last_active, self.now)).collect()
    }

    fn pinned_paths(&self) -> impl Iterator<Item = &Path> {
        self.pins().iter().filter(|pin| pin.branch.is_none()).map(|pin| pin.path.as_path())
    }

    /// Whether anything in `folder` may have a pin around it or inside it.
    pub(crate) fn may_pin_within(&self, folder: &Path) -> bool {
        self.pinned_paths().chain([&*self.shelf]).any(|pin| overlap(pin, folder))
            || self.keep.iter().any(|it| overlap(&it.literal, folder) || it.may_match_below(folder))
    }

    /// The pins and `keep` patterns on `path` or on a folder above it. The shelf is always pinned.
    pub(crate) fn pins_around(&self, path: &Path) -> Vec<Hold> {
        let pins = self.pinned_paths().filter(|pin| lies_in(path, pin)).map(pinned);
        let patterns = self.keep.iter().filter(|pattern| pattern.covers(path));
        let own = lies_in(path, &self.shelf).then(|| Reason::Shelf(self.shelf.clone()).hold());
        pins.chain(patterns.map(|pattern| kept(&pattern.text, None))).chain(own).collect()
    }

    /// The pins that were put on this very folder when it had another path.
    pub(crate) fn pins_following(&self, path: &Path, identity: Identity) -> Vec<Hold> {
        let identity = Some(identity.to_string());
        let moved = self.pins().iter().filter(|pin| pin.identity == identity && pin.path != path);
        moved.map(|pin| pinned(&pin.path)).collect()
    }

    /// Those on something below `path`, which would go with it.
    pub(crate) fn pins_inside(&self, path: &Path, findings: &Findings) -> Vec<Hold> {
        let is_inside = |inner: &Path| lies_in(inner, path) && inner != path;
        let pins = self.pinned_paths().filter(|pin| is_inside(pin)).map(pinned);
        let literal = self
            .keep
            .iter()
            .filter(|pattern| is_inside(&pattern.literal) && !pattern.may_match_below(path));
        let matched = findings.kept.get().map(|(file, pattern)| kept(pattern, Some(file)));
        let own = is_inside(&self.shelf).then(|| Reason::Shelf(self.shelf.clone()).hold());
        pins.chain(literal.map(|pattern| kept(&pattern.text, None)))
            .chain(matched)
            .chain(own)
            .collect()
    }
}

/// A process that uses `path`, or anything below it.
pub(crate) fn in_use(processes: &ProcessTable, path: &Path) -> Option<Hold> {
    let (used, Use { pid, program, manner }) = processes.use_within(path)?;
    let part = used.strip_prefix(path).ok().filter(|rest| *rest != Path::new("")).map(Into::into);
    Some(Reason::Process { pid: *pid, program: program.clone(), manner: *manner, part }.hold())
}

fn pinned(pin: &Path) -> Hold {
    Reason::Pin(pin.into()).hold()
}

fn kept(pattern: &str, part: Option<&PathBuf>) -> Hold {
    Reason::KeepPattern { pattern: pattern.into(), part: part.cloned() }.hold()
}
