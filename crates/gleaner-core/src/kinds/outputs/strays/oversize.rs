//! Strays that are too large for the shelf keep their output.
//!
//! A dry run does not search for strays, so it would go on promising such an output. Therefore a run
//! leaves a mark for it among the hints, and each survey searches the marked outputs. The mark
//! only says where to look: the hold always comes from a fresh search.

use std::path::Path;

use super::{FoundStrays, search_in};
use crate::backup::shelf;
use crate::config::Context;
use crate::kinds::outputs::survey::OutputFacts;
use crate::model::text::quote;
use crate::model::{Environment, Reason};
use crate::state::hints::{self, HintIndex};

fn key(output: &Path) -> String {
    format!("large strays in {}", quote(output))
}

fn reason(context: &Context, tree: &Path, output: &Path, found: &FoundStrays) -> Option<Reason> {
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
    found: &FoundStrays,
) -> Option<Reason> {
    let reason = reason(context, tree, output, found);
    match reason {
        Some(_) => hints::remember(&context.env, &key(output), &()),
        None => hints::forget(&context.env, &key(output)),
    }
    reason
}

pub(crate) struct OversizeMarks(HintIndex);

impl OversizeMarks {
    pub(crate) fn read(env: &Environment) -> Self {
        Self(HintIndex::read(env))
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
        if !self.0.has(&key(path)) {
            return None;
        }
        let found = search_in(context, tree, all, output, &FoundStrays::default()).ok()?;
        reason(context, tree, path, &found)
    }
}
