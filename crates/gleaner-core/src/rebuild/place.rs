//! Whether an output's project is still where it was, as after a switch of branches it may not be.
//!
//! npm, Cargo and uv climb from a folder that is no project to the next one above, and build that.

use std::path::Path;

use gleaner_fs::{Dir, real_path};

use super::jobs::{Maker, Output};
use crate::config::manifest::Manifest;
use crate::model::{ItemError, ItemResult, cannot};

pub(crate) fn check(output: &Output, manifest: &Manifest) -> ItemResult<()> {
    let Output { site, notes, maker, .. } = output;
    let has_project = |folder: &Path| {
        if real_path(folder).is_ok_and(|real| real != folder) {
            return Err(ItemError::BehindALink(folder.into()));
        }
        let listing = Dir::open_exact(folder).and_then(|dir| dir.list());
        let listing = listing.map_err(|error| cannot("read", folder, &error))?;
        let rules = manifest.candidates(site.path.file_name().unwrap_or_default(), &listing);
        let is_there = rules.iter().any(|rule| rule.name == site.rule.name);
        is_there.then_some(()).ok_or_else(|| ItemError::ProjectAway(folder.into()))
    };
    match maker {
        Maker::NoScript if notes.had_script => Err(ItemError::ScriptAway),
        Maker::NoScript | Maker::ItsTool => Ok(()),
        Maker::Commands(_) => {
            // An ignored lockfile outlasts the package that it lay beside.
            let root = site.rule.package.map(|_| site.folder);
            site.path.parent().into_iter().chain(root).try_for_each(has_project)
        }
    }
}
