//! The links and files that have held something, for the runs that cannot read them.
//!
//! On a Mac the watcher may be refused a folder that the terminal may read, and iCloud takes files off
//! the disk. So what was seen once holds until a run sees that it has gone. Unlike a hint, this list
//! outlasts an upgrade of gleaner, which is when macOS withdraws its permissions.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use gleaner_fs::Outlast;
use serde::{Deserialize, Serialize};

use super::{Pointer, Reference};
use crate::model::paths::resolved;
use crate::model::{Environment, ItemResult};
use crate::state::StateDir;
use crate::state::json::{read_list, store_json};

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct SavedReference {
    at: OsString,
    is_link: bool,
    target: OsString,
}

pub(crate) struct Remembered {
    file: PathBuf,
    seen: BTreeSet<SavedReference>,
}

/// What the references point into. Each has a search of its own, and so a list of its own.
#[derive(Clone, Copy)]
pub(crate) enum Targets {
    Trees,
    /// Versions, environments and shared caches.
    Installed,
}

impl Remembered {
    pub(crate) fn read(env: &Environment, targets: Targets) -> ItemResult<Self> {
        let file = match targets {
            Targets::Trees => StateDir::of(env).references_to_trees(),
            Targets::Installed => StateDir::of(env).references_to_installed(),
        };
        Ok(Self { seen: read_list(&file)?, file })
    }

    /// Those that a search may have missed, and that are not known to have gone.
    pub(crate) fn standing(&self) -> impl Iterator<Item = Reference> {
        self.seen.iter().filter(|seen| seen.stands()).map(|seen| {
            let (at, target) = (PathBuf::from(&seen.at), PathBuf::from(&seen.target));
            let pointer = if seen.is_link { Pointer::Link } else { Pointer::File };
            Reference { pointer: pointer(at.clone()), target, origin: Some(at) }
        })
    }

    /// If this fails, the references still hold in every run that can read them.
    pub(crate) fn replace<'a>(self, holding: impl Iterator<Item = &'a Reference>) {
        let seen: BTreeSet<_> = holding.filter_map(SavedReference::of).collect();
        if seen != self.seen {
            let _ = store_json(&self.file, &seen, Outlast::PowerCut);
        }
    }
}

impl SavedReference {
    fn of(Reference { pointer, target, .. }: &Reference) -> Option<Self> {
        let is_link = matches!(pointer, Pointer::Link(_));
        Some(Self { at: pointer.path()?.into(), is_link, target: target.into() })
    }

    fn stands(&self) -> bool {
        let at = Path::new(&self.at);
        let look = || -> io::Result<bool> {
            gleaner_fs::refuse_if_silent(at)?;
            if self.is_link {
                let is_link = at.symlink_metadata()?.is_symlink();
                return Ok(is_link && resolved(at) == resolved(self.target.as_ref()));
            }
            // If the file can be listed and read, this run has read it, so the saved reference is not needed.
            let _ = gleaner_fs::open_regular(at)?.read(&mut [0])?;
            at.parent().unwrap_or(at).read_dir().map(|_| false)
        };
        look().unwrap_or_else(|error| {
            !gleaner_fs::leads_nowhere(&error) && error.kind() != ErrorKind::InvalidData
        })
    }
}
