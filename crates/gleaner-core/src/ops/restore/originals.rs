//! Takes back what `store boot` rewrote. A file gets its original back only while it still has the
//! very text that the boot gave it, so nothing that its tool has written since is lost.

use std::io;

use gleaner_fs::{flush_filesystem, read_bounded, stat};

use super::outcome::RestoreOutcome;
use super::put_back::{Explained, PutBack, failed, skipped, stopped};
use crate::backup::attic::contents::SavedOriginal;
use crate::backup::attic::put_back::InAttic;
use crate::model::cannot;
use crate::model::error::if_present;
use crate::model::text::quote;
use crate::run::rewrite::drafts::Drafts;
use crate::run::rewrite::exchange::{Batch, SIZE_LIMIT};

const WITH_REPEATS: &str =
    "with its repeats; switch drop_repeats off, or the next boot drops them again";

impl PutBack<'_> {
    pub(super) fn originals(&self, attic: InAttic, saved: &[&SavedOriginal]) -> Vec<Explained> {
        let root = &*attic.contents.common_dir;
        let mut warnings = if self.for_real { Drafts::discard_left_in(root) } else { Vec::new() };
        let mut batch = None;
        let mut all = Vec::new();
        for original in saved {
            all.push(match self.observer.step() {
                Ok(()) => self
                    .draft(attic, original, &mut batch)
                    .unwrap_or_else(|error| failed(cannot("bring back", &original.path, &error))),
                Err(_) => stopped(),
            });
        }
        if let Some(batch) = batch {
            let done = batch.exchange(&mut warnings);
            let done = done.and_then(|done| flush_filesystem(root).map(|()| done));
            let drafted =
                saved.iter().zip(&mut all).filter(|(_, its)| its.0 == RestoreOutcome::Planned);
            for (original, its) in drafted {
                *its = match &done {
                    Ok(done) if done.iter().any(|(number, _)| *number == original.number) => {
                        (RestoreOutcome::Restored, WITH_REPEATS.to_owned())
                    }
                    Ok(_) if warnings.is_empty() => {
                        failed("it is in use or was just written; try again")
                    }
                    Ok(_) => failed(warnings.join("; ")),
                    Err(error) => failed(cannot("write to", root, error)),
                };
            }
        }
        all
    }

    /// One that can come back is `Planned`, and for real is added to the batch.
    fn draft<'a>(
        &self,
        attic: InAttic<'a>,
        saved: &'a SavedOriginal,
        batch: &mut Option<Batch<'a>>,
    ) -> io::Result<Explained> {
        let stays = |why: &str| {
            let file = quote(attic.record.original_file(saved.number));
            Ok(skipped(format!("{why}; what it was before is in {file}")))
        };
        let Some(metadata) = if_present(stat(&saved.path))? else { return stays("it is gone") };
        let (now, original) =
            (read_bounded(&saved.path, SIZE_LIMIT)?, attic.record.original(saved.number)?);
        if now == original {
            return Ok(skipped("it is as it was"));
        }
        if !saved.was_replaced_by(&now) || metadata.kind != gleaner_fs::FileKind::File {
            return stays("it has been written since");
        }
        if self.for_real {
            let begun =
                batch.take().map_or_else(|| Batch::begin(&attic.contents.common_dir), Ok)?;
            batch.insert(begun).add(saved.number, &saved.path, metadata, &original)?;
        }
        Ok((RestoreOutcome::Planned, WITH_REPEATS.to_owned()))
    }
}
