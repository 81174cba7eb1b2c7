//! Outputs, which are build folders such as `target`: recognising one, what holds it, and which of its files are strays.
//!
//! A name is never enough. A folder is an output only if a rule of the manifest finds its evidence,
//! something can make it again, and git tracks nothing in it.

pub(crate) mod clones;
mod examine;
pub(crate) mod judge;
pub(crate) mod precious;
pub(crate) mod remaking;
pub(crate) mod strays;
pub(crate) mod survey;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use gleaner_fs::{Identity, Listing, Metadata, as_path, bytes_of};

use crate::config::manifest::Rule;
use crate::disk::findings::Owner;

/// A folder whose name and evidence match a rule. Git may yet show that it is no output.
#[derive(Debug)]
pub(crate) struct Candidate {
    pub(crate) path: PathBuf,
    /// Never empty. The first says how to rebuild it; all say what is precious.
    pub(crate) rules: Vec<Arc<Rule>>,
    pub(crate) owner: Owner,
    pub(crate) identity: Identity,
    /// It holds a file that only its tool writes.
    pub(crate) signed: bool,
    pub(crate) marks: Vec<String>,
    /// Files outside it that tell its tool that it exists, and so go with it.
    pub(crate) stamps: Vec<PathBuf>,
}

impl Candidate {
    pub(crate) fn new(
        path: &Path,
        rules: Vec<Arc<Rule>>,
        owner: &Owner,
        metadata: &Metadata,
        listing: &Listing,
    ) -> Option<Self> {
        Some(Self {
            marks: rules.first()?.marks_in(listing),
            stamps: rules[0].stamps.all_in(path.parent()?),
            path: path.to_owned(),
            owner: owner.clone(),
            identity: metadata.identity(),
            signed: rules.iter().any(|rule| rule.is_signed(listing)),
            rules,
        })
    }

    pub(crate) fn rule(&self) -> &Rule {
        &self.rules[0]
    }

    pub(crate) fn name(&self) -> &OsStr {
        self.path.file_name().unwrap_or_default()
    }

    /// `path`, which lies at or below this folder, as seen from it.
    pub(crate) fn relative<'p>(&self, path: &'p Path) -> &'p Path {
        let rest = bytes_of(path).get(self.path.as_os_str().len() + 1..);
        as_path(rest.unwrap_or_default())
    }
}
