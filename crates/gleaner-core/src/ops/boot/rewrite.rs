//! Rewrites a store's records without their repeats.
//!
//! A rename would overwrite whatever the host wrote meanwhile. So a record is *exchanged* with its
//! draft, and what came out is then compared with what was read; if it differs, or some process has
//! it open, the two are exchanged again. [`Drafts`] sees to it that no version is lost meanwhile.

use std::cell::LazyCell;
use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::io::{Read, Write};
use std::os::unix::fs::{PermissionsExt, fchown};
use std::path::Path;

use gleaner_fs::{FileKind, Grave, Metadata, Outlast, exchange, stat};
use schemars::JsonSchema;
use serde::Serialize;
use sha1::{Digest, Sha1};

use super::drafts::{Drafts, Swap, is_unused, version};
use super::repeats::without_repeats;
use crate::config::stores::{Repeat, Store};
use crate::holds::guards::Guards;
use crate::model::{HoldKind, Item, Observer, Result, cannot};
use crate::ops::Gleaner;
use crate::state::locks::StateLock;

const SIZE_LIMIT: u64 = 512 << 20;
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

fn is_unchanged(now: &Metadata, then: &Metadata) -> bool {
    version(now) == version(then)
}

impl Record<'_> {
    /// Names this version of the record, under these rules.
    fn key(&self) -> String {
        let Metadata { length, modified, .. } = self.metadata;
        let rules: Vec<_> = self.rules.iter().map(Repeat::key).collect();
        let facts = serde_json::json!([
            self.metadata.identity().to_string(),
            length,
            crate::model::report::timestamp(modified),
            rules
        ]);
        hex::encode(&Sha1::digest(facts.to_string())[..8])
    }

    fn is_at(&self, path: &Path) -> bool {
        stat(path).is_ok_and(|now| is_unchanged(&now, &self.metadata))
    }

    /// Writes the shorter record to `draft`, if there is one.
    fn draft(&self, draft: &Path) -> io::Result<Option<Metadata>> {
        let (mut bytes, file) = (Vec::new(), gleaner_fs::open_regular(self.path)?);
        (&file).take(SIZE_LIMIT).read_to_end(&mut bytes)?;
        let Some(text) = without_repeats(&bytes, self.rules) else { return Ok(None) };
        let (original, mut shorter) = (file.metadata()?, File::create_new(draft)?);
        let (user, group) = (self.metadata.owner, std::os::unix::fs::MetadataExt::gid(&original));
        fchown(&shorter, Some(user), Some(group))?;
        shorter.set_permissions(PermissionsExt::from_mode(self.metadata.permissions))?;
        shorter.write_all(text.as_bytes())?;
        shorter.set_modified(self.metadata.modified)?;
        shorter.sync_all()?;
        stat(draft).map(Some)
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
    /// `items` are the store's entries, as a scan has just found them.
    pub(super) fn drop_repeats(
        &self,
        (name, store): (&str, &Store),
        items: &[Item],
        warnings: &mut Vec<String>,
        observer: &dyn Observer,
    ) -> Result<Rewritten> {
        let mut rewritten = Rewritten::default();
        let Some(root) = store.first_root(&self.env).filter(|root| root.is_dir()) else {
            return Ok(rewritten);
        };
        let _collector = StateLock::Collector.wait_for(&self.env, observer)?;
        warnings.extend(
            Drafts::left_in(&root)
                .into_iter()
                .filter_map(|left| left.discard().err())
                .map(String::from),
        );
        let memory =
            self.env.state_folder().join("examined").join(hex::encode(&Sha1::digest(name)[..8]));
        let known = gleaner_fs::read_bounded(&memory, SIZE_LIMIT).unwrap_or_default();
        let known: HashSet<_> =
            String::from_utf8_lossy(&known).lines().map(str::to_owned).collect();

        let (mut examined, mut pending) = (HashSet::new(), Vec::new());
        for item in items.iter().filter(|item| !is_untouchable(item)) {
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
        for batch in pending.chunks_mut(BATCH).take_while(|_| !observer.should_stop()) {
            match replace(batch, &root, &mut rewritten, warnings) {
                Ok(keys) => examined.extend(keys),
                Err(error) => warnings.push(cannot("write to", &root, &error).into()),
            }
        }
        if examined != known {
            let text: String = examined.iter().flat_map(|key| [key, "\n"]).collect();
            let written = gleaner_fs::create_private_folder(memory.parent().unwrap_or(&memory))
                .and_then(|()| gleaner_fs::write_whole(&memory, text.as_bytes(), Outlast::Kill));
            warnings.extend(written.err().map(|error| cannot("write", &memory, &error).into()));
        }
        Ok(rewritten)
    }
}

/// Returns the keys of the records that have no repeats now.
///
/// All the slow work comes first, so that a record is out of its place only between two looks at
/// the processes.
fn replace(
    batch: &mut [Record],
    root: &Path,
    rewritten: &mut Rewritten,
    warnings: &mut Vec<String>,
) -> io::Result<Vec<String>> {
    let grave = Grave::dig(root)?;
    let (mut done, mut ready) = (Vec::new(), Vec::new());
    for (number, record) in batch.iter_mut().enumerate() {
        let name = number.to_string();
        match record.draft(&grave.path().join(&name)) {
            Ok(Some(shorter)) => {
                let swap = Swap::new(name, record.path, [&record.metadata, &shorter]);
                ready.push((record, swap, shorter));
            }
            Ok(None) => done.push(record.key()),
            Err(error) => warnings.push(cannot("rewrite", record.path, &error).into()),
        }
    }
    let abandon = || drop(gleaner_fs::purge(&[&grave], &()));
    if ready.is_empty() {
        abandon();
        return Ok(done);
    }
    let swaps: Vec<_> = ready.iter().map(|(_, swap, _)| swap).collect();
    let drafts = Drafts::out_of(&grave, root, &swaps).inspect_err(|_| abandon())?;

    let before = Guards::read_processes();
    ready.retain(|(record, swap, _)| {
        is_unused(&before, record.path)
            && record.is_at(record.path)
            && exchange(record.path, &drafts.path().join(&swap.draft))
                .map_err(|error| warnings.push(cannot("rewrite", record.path, &error).into()))
                .is_ok()
    });
    let after = LazyCell::new(Guards::read_processes);
    for (record, swap, shorter) in ready {
        let old = drafts.path().join(swap.draft);
        if is_unused(&after, &old) && record.is_at(&old) {
            rewritten.records += 1;
            rewritten.saved_bytes += record.metadata.length.saturating_sub(shorter.length);
            record.metadata = shorter;
            done.push(record.key());
        } else if let Err(error) = take_back(record.path, &old, &shorter) {
            warnings.push(cannot("put back", record.path, &error).into());
        }
    }
    warnings.extend(drafts.discard().err().map(String::from));
    Ok(done)
}

/// Puts the host's version back in its place, unless it has written a later one over the draft.
fn take_back(record: &Path, old: &Path, draft: &Metadata) -> io::Result<()> {
    exchange(record, old)?;
    if is_unchanged(&stat(old)?, draft) { Ok(()) } else { exchange(record, old) }
}
