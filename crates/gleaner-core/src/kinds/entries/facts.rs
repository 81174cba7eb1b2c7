//! What is known of one entry. A store can have a million, so what few of them have is boxed.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use gleaner_fs::{Identity, Usage};

use super::projects::Whereabouts;
use super::units::Unit;
use crate::model::Reason;
use crate::model::reason::Protection;

/// An entry with its companions.
#[derive(Debug, Default)]
pub(crate) struct EntryFacts {
    pub(crate) bucket: usize,
    /// The first of its members that is there.
    first: Option<(Box<Path>, Identity)>,
    pub(crate) usage: Usage,
    pub(crate) modified: Option<SystemTime>,
    particulars: Option<Box<Particulars>>,
}

#[derive(Debug, Default)]
struct Particulars {
    companions: Vec<(PathBuf, Identity)>,
    absent: Vec<PathBuf>,
    used: Option<SystemTime>,
    reasons: Vec<Reason>,
    project: Option<(PathBuf, Whereabouts)>,
}

impl EntryFacts {
    fn particulars(&mut self) -> &mut Particulars {
        self.particulars.get_or_insert_default()
    }

    pub(crate) fn add_member(&mut self, path: PathBuf, identity: Identity) {
        match self.first {
            None => self.first = Some((path.into(), identity)),
            Some(_) => self.particulars().companions.push((path, identity)),
        }
    }

    /// Notes a companion that it does not have.
    pub(super) fn add_absent(&mut self, path: PathBuf) {
        self.particulars().absent.push(path);
    }

    #[inline]
    pub(crate) fn add_reasons(&mut self, reasons: impl IntoIterator<Item = Reason>) {
        for reason in reasons {
            self.particulars().reasons.push(reason);
        }
    }

    pub(crate) fn protect(&mut self, why: Protection) {
        self.add_reasons([Reason::Protected(why)]);
    }

    pub(super) fn set_used(&mut self, used: SystemTime) {
        self.particulars().used = Some(used);
    }

    pub(crate) fn set_project(&mut self, project: PathBuf, found: Whereabouts) {
        self.particulars().project = Some((project, found));
    }

    /// Whether none of its members is there any more.
    pub(super) fn has_vanished(&self) -> bool {
        self.first.is_none()
    }

    pub(crate) fn path(&self) -> &Path {
        self.first.as_ref().map_or(Path::new(""), |(path, _)| path)
    }

    /// The entry itself comes first.
    pub(crate) fn members(&self) -> impl Iterator<Item = (&Path, Identity)> + Clone {
        let companions = self.particulars.iter().flat_map(|its| &its.companions);
        let first = self.first.iter().map(|(path, identity)| (&**path, *identity));
        first.chain(companions.map(|(path, identity)| (&**path, *identity)))
    }

    pub(crate) fn paths(&self) -> impl Iterator<Item = &Path> {
        self.members().map(|(path, _)| path)
    }

    pub(crate) fn unit(&self) -> Unit {
        let absent = self.particulars.iter().flat_map(|its| &its.absent).map(|path| &**path);
        let companions = self.paths().skip(1).chain(absent).map(Into::into).collect();
        Unit::new(self.path().into(), companions)
    }

    /// All that it takes, shared or not.
    pub(crate) fn size(&self) -> u64 {
        self.usage.allocated()
    }

    /// The date of its bucket's `last_use` files, if it has any.
    pub(super) fn used(&self) -> Option<SystemTime> {
        self.particulars.as_ref()?.used
    }

    /// What the scan, the config and the tool's own records say for keeping it.
    pub(crate) fn reasons(&self) -> &[Reason] {
        self.particulars.as_ref().map_or(&[], |its| &its.reasons)
    }

    pub(crate) fn project(&self) -> Option<&(PathBuf, Whereabouts)> {
        self.particulars.as_ref()?.project.as_ref()
    }

    pub(crate) fn is_orphan(&self) -> bool {
        matches!(self.project(), Some((_, Whereabouts::Gone)))
    }
}
