//! Strays that are too large for the shelf keep their output.
//!
//! A dry run does not search for strays, so it would go on promising such an output. Therefore a run
//! leaves a mark for it in the state folder, and each survey searches the marked outputs. The mark
//! only says where to look: the hold always comes from a fresh search.

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use gleaner_fs::Outlast;
use sha1::{Digest, Sha1};

use super::{Found, search_in};
use crate::backup::shelf;
use crate::config::Context;
use crate::kinds::outputs::survey::OutputFacts;
use crate::model::{Environment, Reason};

fn marks(env: &Environment) -> PathBuf {
    env.state_folder().join("large-strays")
}

fn mark_for(output: &Path) -> OsString {
    hex::encode(Sha1::digest(output.as_os_str().as_encoded_bytes())).into()
}

fn reason(context: &Context, tree: &Path, output: &Path, found: &Found) -> Option<Reason> {
    let largest = output.join(&found.largest()?.path);
    let limit = shelf::limit(&context.env, &context.config).filter(|it| found.bytes() > *it)?;
    let largest = largest.strip_prefix(tree).unwrap_or(&largest).to_owned();
    Some(Reason::LargeStrays { largest, bytes: found.bytes(), limit })
}

/// Says why the strays cannot be shelved, and sets or clears the mark. Without a mark only the forecast suffers.
pub(crate) fn check(
    context: &Context,
    tree: &Path,
    output: &Path,
    found: &Found,
) -> Option<Reason> {
    let (folder, reason) = (marks(&context.env), reason(context, tree, output, found));
    let mark = folder.join(mark_for(output));
    if reason.is_some() {
        let _ = gleaner_fs::create_private_folder(&folder)
            .and_then(|()| gleaner_fs::write_whole(&mark, &[], Outlast::Kill));
    } else if mark.exists() {
        let _ = gleaner_fs::remove_own_file(&mark);
    }
    reason
}

pub(crate) struct Marks(HashSet<OsString>);

impl Marks {
    pub(crate) fn read(env: &Environment) -> Self {
        Self(
            marks(env)
                .read_dir()
                .into_iter()
                .flatten()
                .flatten()
                .map(|entry| entry.file_name())
                .collect(),
        )
    }

    /// Searches an output if it is marked, and says why its strays cannot be shelved.
    pub(crate) fn look_into(
        &self,
        context: &Context,
        tree: &Path,
        all: &[OutputFacts],
        output: &OutputFacts,
    ) -> Option<Reason> {
        let path = &output.candidate.path;
        let is_marked = !self.0.is_empty() && self.0.contains(&mark_for(path));
        let found =
            is_marked.then(|| search_in(context, tree, all, output, &Found::default()))?.ok()?;
        reason(context, tree, path, &found)
    }
}
