//! What lets `undo` take a rewrite back: the originals in the attic, and a run in the log.
//!
//! Each batch has an attic record of its own. Nothing is dropped from the attic to make room, so a record
//! that does not fit waits. A boot that rewrites nothing writes nothing here.

use std::collections::HashMap;
use std::io;
use std::path::Path;

use super::rewrite::Rewritten;
use crate::backup::attic;
use crate::backup::attic::originals::Originals;
use crate::model::text::count;
use crate::model::{Item, ItemResult, Kind, Outcome, Proof, Report, Result, Verdict, cannot};
use crate::ops::Gleaner;
use crate::state::StateDir;
use crate::state::ledger::Ledger;

/// What a copy can take beyond its length: its last block, and its line in the attic record's record.
const PER_COPY: u64 = 8 << 10;
/// An attic record's own folder and record.
const PER_RECORD: u64 = 8 << 10;

pub(super) struct OriginalsBackup<'a> {
    gleaner: &'a Gleaner,
    store: &'a str,
    root: &'a Path,
    receipt: &'a Report,
    /// Its number in the log, once it has had something to save.
    run: Option<i64>,
    /// What is left below the attic's cap, once that has been asked.
    room: Option<u64>,
    crowded_out: usize,
    /// The attic record of this batch, and the size of each copy in it.
    open: Option<Originals>,
    sizes: HashMap<usize, u64>,
    rewritten: Vec<Item>,
}

impl<'a> OriginalsBackup<'a> {
    pub(super) fn new(
        gleaner: &'a Gleaner,
        (store, root): (&'a str, &'a Path),
        receipt: &'a Report,
    ) -> Self {
        Self {
            gleaner,
            store,
            root,
            receipt,
            run: None,
            room: None,
            crowded_out: 0,
            open: None,
            sizes: HashMap::new(),
            rewritten: Vec::new(),
        }
    }

    /// Goes by the record's full length, so that one which must wait is not read at every boot.
    pub(super) fn has_room_for(&mut self, length: u64) -> bool {
        let Gleaner { env, config, .. } = self.gleaner;
        let room = self.room.get_or_insert_with(|| {
            attic::cap(env, config)
                .map_or(u64::MAX, |cap| cap.saturating_sub(attic::summary(env).bytes))
        });
        let fits = length + PER_COPY + PER_RECORD <= *room;
        self.crowded_out += usize::from(!fits);
        fits
    }

    /// `texts` are the original and the shorter one.
    pub(super) fn save(&mut self, number: usize, path: &Path, texts: [&[u8]; 2]) -> io::Result<()> {
        let originals = if let Some(originals) = &mut self.open {
            originals
        } else {
            let run = self.run.map_or_else(|| self.log(true), Ok);
            let run = run.map_err(|error| io::Error::other(error.to_string()))?;
            self.room = self.room.map(|room| room.saturating_sub(PER_RECORD));
            self.open.insert(Originals::begin(&self.gleaner.env, run, self.root)?)
        };
        let size = originals.add(number, path, texts)?;
        self.room = self.room.map(|room| room.saturating_sub(size + PER_COPY));
        self.sizes.insert(number, size);
        Ok(())
    }

    /// No record of the batch may be exchanged before this has succeeded.
    pub(super) fn seal(&self) -> ItemResult<()> {
        let sealed = self.open.as_ref().map_or(Ok(()), Originals::seal);
        sealed.map_err(|error| cannot("write to", &StateDir::of(&self.gleaner.env).attic(), &error))
    }

    /// Ends the batch. `rewritten` has each record's number, its path, and by how much it is shorter.
    pub(super) fn settle(&mut self, rewritten: &[(usize, &Path, u64)]) -> ItemResult<()> {
        let sizes = std::mem::take(&mut self.sizes);
        for &(number, path, saved) in rewritten {
            let mut item = Item::new(Kind::Entry, path, Verdict::Reclaim(Proof::Duplicate));
            item.end(Outcome::Compacted, "its repeated members were set to null");
            (item.store, item.bytes, item.attic_bytes) =
                (Some(self.store.into()), saved, sizes[&number]);
            self.rewritten.push(item);
        }
        let (env, Some(originals)) = (&self.gleaner.env, self.open.take()) else { return Ok(()) };
        let settled = originals.keep_only(env, |number| rewritten.iter().any(|it| it.0 == number));
        settled.map_err(|error| cannot("write to", &StateDir::of(env).attic(), &error))
    }

    /// Also returns the number of the run, if it got one here.
    pub(super) fn finish(mut self, warnings: &mut Vec<String>) -> (Rewritten, Option<i64>) {
        if self.crowded_out > 0 {
            warnings.push(format!(
                "the attic has no room for the originals of {}, so no repeats were dropped there; raise attic.cap, or wait until earlier runs expire",
                count(self.crowded_out, "record")
            ));
        }
        if self.run.is_some() {
            warnings
                .extend(self.log(self.receipt.interrupted).err().map(|error| error.to_string()));
        }
        let saved_bytes = self.rewritten.iter().map(|item| item.bytes).sum();
        (Rewritten { records: self.rewritten.len(), saved_bytes }, self.run)
    }

    /// Logs the boot's receipt with what has been rewritten so far.
    fn log(&mut self, interrupted: bool) -> Result<i64> {
        let env = &self.gleaner.env;
        let mut receipt = Report { interrupted, ..self.receipt.clone() };
        receipt.items.extend(self.rewritten.iter().cloned());
        let number = self.run.or_else(|| receipt.run.as_ref()?.parse().ok());
        Ok(*self.run.insert(Ledger::open(env)?.record_run(env, number, &receipt)?))
    }
}
