//! Rewrites a store's records without their repeats. None is touched before its original is safe in
//! the attic, and each version of a record is read only once. A boot that rewrites nothing logs nothing.

pub(crate) mod drafts;
pub(crate) mod exchange;
mod repeats;

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use gleaner_fs::{FileKind, Metadata, stat};
use schemars::JsonSchema;
use serde::Serialize;
use sha1::{Digest, Sha1};

use drafts::{Drafts, version};
use exchange::{Batch, SIZE_LIMIT};
use repeats::without_repeats;

use super::Run;
use crate::backup::attic::{self, originals::Originals};
use crate::config::stores::{Repeat, Store};
use crate::holds::self_check;
use crate::model::text::count;
use crate::model::{
    Hold, HoldKind, Item, ItemError, Kind, OrCannot, Outcome, Proof, Verdict, cannot,
};
use crate::state::{StateDir, hints};

/// So many records share one look at the processes.
const BATCH: usize = 64;
/// What a copy in the attic can take beyond its length: its last block, and its line in the list of contents.
const PER_COPY: u64 = 8 << 10;
/// The folder of a batch's attic record, and that list.
const PER_BATCH: u64 = 8 << 10;

/// What setting repeated members to null has saved.
#[derive(Clone, Copy, Debug, Default, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Rewritten {
    /// How many records were made shorter.
    pub records: usize,
    /// By how much, together.
    pub saved_bytes: u64,
}

/// A record, as it was when it was looked at.
#[derive(Clone)]
struct Record<'a> {
    path: PathBuf,
    repeats: &'a [Repeat],
    metadata: Metadata,
}

impl Record<'_> {
    /// Names this version of the record, under these rules.
    fn key(&self) -> String {
        let repeats: Vec<_> = self.repeats.iter().map(Repeat::key).collect();
        let facts = serde_json::json!([version(&self.metadata), repeats]);
        hex::encode(&Sha1::digest(facts.to_string())[..8])
    }
}

/// One store's rewriting, as far as it has come.
struct Rewriting<'r, 'a> {
    run: &'r mut Run<'a>,
    store: &'r str,
    root: &'r Path,
    /// What is left below the attic's cap. Nothing is dropped from there to make room.
    attic_room: u64,
    /// How many records have to wait for that reason.
    crowded_out: usize,
    /// The keys of the versions that have no repeats.
    examined: HashSet<String>,
}

impl Run<'_> {
    /// Rewrites the entries that this run has left in the store with this `name`.
    pub(crate) fn drop_repeats(&mut self, name: &str, store: &Store) -> Rewritten {
        let env = self.context.env.clone();
        let Some(root) = store.first_root(&env).filter(|root| root.is_dir()) else {
            return Rewritten::default();
        };
        self.survey.warnings.extend(Drafts::discard_left_in(&root));
        let key = format!("records with no repeats in {name}");
        let known: HashSet<String> = hints::recall(&env, &key).unwrap_or_default();
        let (examined, mut pending): (Vec<_>, Vec<_>) =
            self.records(store).into_iter().partition(|record| known.contains(&record.key()));
        if !pending.is_empty()
            && let Err(error) = self_check::run(&env)
        {
            self.survey.warnings.push(format!("{error}, so no record is rewritten"));
            pending.clear();
        }
        let cap = self.survey.attic_cap.filter(|_| !pending.is_empty());
        let attic_room = cap.map_or(u64::MAX, |cap| cap.saturating_sub(attic::summary(&env).bytes));
        let (observer, examined) = (self.observer, examined.iter().map(Record::key).collect());
        let mut rewriting =
            Rewriting { run: self, store: name, root: &root, attic_room, crowded_out: 0, examined };
        for batch in pending.chunks(BATCH).take_while(|_| !observer.should_stop()) {
            let failure = rewriting.replace(batch).or_cannot("write to", &root).err();
            rewriting.warn(failure);
        }
        let Rewriting { examined, crowded_out, .. } = rewriting;
        if examined != known {
            hints::remember(&env, &key, &examined);
        }
        self.survey.warnings.extend((crowded_out > 0).then(|| format!(
            "the attic has no room for the originals of {}, so no repeats were dropped there; raise attic.cap, or wait until earlier runs expire",
            count(crowded_out, "record")
        )));
        Rewritten {
            records: self.rewritten.len(),
            saved_bytes: self.rewritten.iter().map(|item| item.bytes).sum(),
        }
    }

    /// The files that may have repeats, in the entries that are kept for no reason which forbids changing them.
    fn records<'s>(&self, store: &'s Store) -> Vec<Record<'s>> {
        use HoldKind::{History, Newest, Recent, WithinLimits};
        let (describer, mut records) = (self.plan.describer(&self.survey), Vec::new());
        // Another link to it would keep the old content, and stop being the same file.
        let is_plain = |file: &Metadata| {
            file.kind == FileKind::File && file.links == 1 && file.length <= SIZE_LIMIT
        };
        for decision in self.plan.decisions.iter().filter(|decision| decision.proof().is_none()) {
            let Some(entry) = decision.id.entry() else { continue };
            let rules = &*store.bucket[&self.survey.bucket(entry).name].repeats;
            let allows =
                |hold: &Hold| matches!(hold.kind, Recent | Newest | WithinLimits | History);
            if !rules.is_empty() && describer.verdict(decision).holds().iter().all(allows) {
                let as_record = |path: &Path| {
                    let metadata = stat(path).ok().filter(is_plain)?;
                    Some(Record { path: path.into(), repeats: rules, metadata })
                };
                records.extend(self.survey[entry].paths().filter_map(as_record));
            }
        }
        records
    }
}

impl Rewriting<'_, '_> {
    fn warn(&mut self, error: Option<ItemError>) {
        self.run.survey.warnings.extend(error.map(|error| error.to_string()));
    }

    /// Each batch has an attic record of its own, which is on the disk before any record is exchanged.
    fn replace(&mut self, records: &[Record]) -> io::Result<()> {
        let (mut batch, mut originals, mut copy_sizes) =
            (Batch::begin(self.root)?, None, HashMap::new());
        for (number, record) in records.iter().enumerate() {
            // By its full length, so that a record which must wait is not read at every boot.
            if record.metadata.length + PER_COPY + PER_BATCH > self.attic_room {
                self.crowded_out += 1;
                continue;
            }
            let drafted = gleaner_fs::read_bounded(&record.path, SIZE_LIMIT).and_then(|original| {
                let Some(shorter) = without_repeats(&original, record.repeats) else {
                    self.examined.insert(record.key());
                    return Ok(());
                };
                let begun = originals.take().map_or_else(|| self.begin_attic_record(), Ok)?;
                let texts = [&original, shorter.as_bytes()];
                let size = originals.insert(begun).add(number, &record.path, texts)?;
                self.attic_room = self.attic_room.saturating_sub(size + PER_COPY);
                copy_sizes.insert(number, size);
                batch.add(number, &record.path, record.metadata, shorter.as_bytes())
            });
            self.warn(drafted.err().map(|error| cannot("rewrite", &record.path, &error)));
        }
        let attic = StateDir::of(&self.run.context.env).attic();
        let exchanged = if let Some(Err(error)) = originals.as_ref().map(Originals::seal) {
            self.warn(Some(cannot("write to", &attic, &error)));
            batch.abandon();
            Ok(Vec::new())
        } else {
            batch.exchange(&mut self.run.survey.warnings)
        };
        for &(number, metadata) in exchanged.iter().flatten() {
            let (record, shorter) =
                (&records[number], Record { metadata, ..records[number].clone() });
            let mut item = Item::new(Kind::Entry, &record.path, Verdict::Reclaim(Proof::Duplicate));
            item.end(Outcome::Compacted, "its repeated members were set to null");
            item.bytes = record.metadata.length.saturating_sub(metadata.length);
            (item.store, item.attic_bytes) = (Some(self.store.into()), copy_sizes[&number]);
            self.run.rewritten.push(item);
            self.examined.insert(shorter.key());
        }
        let was_exchanged = |number| exchanged.iter().flatten().any(|&(its, _)| its == number);
        let settled =
            originals.map_or(Ok(()), |it| it.keep_only(&self.run.context.env, was_exchanged));
        self.warn(settled.err().map(|error| cannot("write to", &attic, &error)));
        exchanged.map(drop)
    }

    fn begin_attic_record(&mut self) -> io::Result<Originals> {
        let run = self.run.log_intent().map_err(io::Error::other)?;
        self.attic_room = self.attic_room.saturating_sub(PER_BATCH);
        Originals::begin(&self.run.context.env, run, self.root)
    }
}
