//! Rewrites a store's records without their repeats. None is touched before its original is safe in
//! the attic, and each version of a record is read only once.

use std::collections::HashSet;
use std::io;
use std::path::Path;

use gleaner_fs::{FileKind, Metadata, stat};
use schemars::JsonSchema;
use serde::Serialize;
use sha1::{Digest, Sha1};

use super::backup::OriginalsBackup;
use super::drafts::{Drafts, version};
use super::exchange::{Batch, SIZE_LIMIT};
use super::repeats::without_repeats;
use crate::config::stores::{Repeat, Store};
use crate::model::{HoldKind, Item, Observer, Report, Result, cannot};
use crate::ops::Gleaner;
use crate::state::hints;
use crate::state::locks::StateLock;

/// So many records share one look at the processes.
const BATCH: usize = 64;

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
struct Record<'a> {
    path: &'a Path,
    rules: &'a [Repeat],
    metadata: Metadata,
}

impl Record<'_> {
    /// Names this version of the record, under these rules.
    fn key(&self) -> String {
        let rules: Vec<_> = self.rules.iter().map(Repeat::key).collect();
        let facts = serde_json::json!([version(&self.metadata), rules]);
        hex::encode(&Sha1::digest(facts.to_string())[..8])
    }
}

/// Whether what keeps an entry also forbids changing it.
fn is_untouchable(item: &Item) -> bool {
    use HoldKind::{History, Newest, Recent, WithinLimits};
    item.verdict.is_reclaim()
        || !item
            .verdict
            .holds()
            .iter()
            .all(|hold| matches!(hold.kind, Recent | Newest | WithinLimits | History))
}

impl Gleaner {
    /// `receipt` has the store's entries, as a run has just left them. What is rewritten joins that run.
    pub(super) fn drop_repeats(
        &self,
        (name, store): (&str, &Store),
        receipt: &mut Report,
        observer: &dyn Observer,
    ) -> Result<Rewritten> {
        let Some(root) = store.first_root(&self.env).filter(|root| root.is_dir()) else {
            return Ok(Rewritten::default());
        };
        let _run_lock = StateLock::Run.wait_for(&self.env, observer)?;
        let mut warnings = Drafts::discard_left_in(&root);
        let key = format!("records with no repeats in {name}");
        let known: HashSet<String> = hints::recall(&self.env, &key).unwrap_or_default();

        let (mut examined, mut pending) = (HashSet::new(), Vec::new());
        for item in receipt.items.iter().filter(|item| !is_untouchable(item)) {
            let rules = &store.bucket[item.bucket.as_deref().unwrap_or_default()].repeats;
            for path in
                std::iter::once(&item.path).chain(&item.companions).filter(|_| !rules.is_empty())
            {
                // Another link to it would keep the old content, and stop being the same file.
                let is_plain = |file: &Metadata| {
                    file.kind == FileKind::File && file.links == 1 && file.length <= SIZE_LIMIT
                };
                let Some(metadata) = stat(path).ok().filter(is_plain) else { continue };
                match (Record { path, rules, metadata }) {
                    record if known.contains(&record.key()) => drop(examined.insert(record.key())),
                    record => pending.push(record),
                }
            }
        }
        if !pending.is_empty()
            && let Err(item_error) = crate::holds::self_check::run(&self.env)
        {
            warnings.push(format!("{item_error}, so no record is rewritten"));
            pending.clear();
        }
        let mut backup = OriginalsBackup::new(self, (name, &root), receipt);
        for batch in pending.chunks(BATCH).take_while(|_| !observer.should_stop()) {
            match replace(batch, &root, &mut backup, &mut warnings) {
                Ok(keys) => examined.extend(keys),
                Err(error) => warnings.push(cannot("write to", &root, &error).into()),
            }
        }
        if examined != known {
            hints::remember(&self.env, &key, &examined);
        }
        let (rewritten, run) = backup.finish(&mut warnings);
        receipt.warnings.append(&mut warnings);
        if let Some(run) = run {
            (receipt.run, receipt.attic) =
                (Some(run.to_string()), crate::backup::attic::summary(&self.env));
        }
        Ok(rewritten)
    }
}

/// Returns the keys of the records that have no repeats now.
fn replace(
    records: &[Record],
    root: &Path,
    backup: &mut OriginalsBackup,
    warnings: &mut Vec<String>,
) -> io::Result<Vec<String>> {
    let (mut batch, mut done) = (Batch::begin(root)?, Vec::new());
    for (number, record) in records.iter().enumerate() {
        if !backup.has_room_for(record.metadata.length) {
            continue;
        }
        let drafted = gleaner_fs::read_bounded(record.path, SIZE_LIMIT).and_then(|original| {
            let Some(shorter) = without_repeats(&original, record.rules) else {
                done.push(record.key());
                return Ok(());
            };
            backup.save(number, record.path, [&original, shorter.as_bytes()])?;
            batch.add(number, record.path, record.metadata, shorter.as_bytes())
        });
        warnings.extend(drafted.err().map(|error| cannot("rewrite", record.path, &error).into()));
    }
    let exchanged = match backup.seal() {
        Ok(()) => batch.exchange(warnings),
        Err(item_error) => {
            warnings.push(item_error.into());
            batch.abandon();
            Ok(Vec::new())
        }
    };
    let mut rewritten = Vec::new();
    for &(number, metadata) in exchanged.iter().flatten() {
        let record = &records[number];
        rewritten.push((
            number,
            record.path,
            record.metadata.length.saturating_sub(metadata.length),
        ));
        done.push(Record { metadata, ..*record }.key());
    }
    warnings.extend(backup.settle(&rewritten).err().map(String::from));
    exchanged.map(|_| done)
}
