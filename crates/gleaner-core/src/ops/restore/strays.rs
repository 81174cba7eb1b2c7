//! The strays of one tree's outputs during a restore: when they go back, and when they leave the shelf.
//!
//! They go back after their output's rebuild, whatever came of it. A folder that a rebuild had made
//! still counts as the rebuild's, which lets a failed rebuild be tried again. That may wipe the strays, so a record leaves
//! the shelf only when no rebuild that could reach it is still to come.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use gleaner_fs::{FileKind, stat};

use crate::backup::shelf::strays::{StrayFile, StrayRecord};
use crate::backup::shelf::unpack::is_on_disk_of;
use crate::config::Context;
use crate::git::layout::Checkout;
use crate::kinds::outputs::strays::{digest_of_sources, returned, summary};
use crate::model::text::quote;
use crate::model::{
    Attempt, Environment, ItemError, ItemResult, OrCannot, Reclaimed, Result, cannot,
};
use crate::rebuild::notes::LockfileState;
use crate::rebuild::output::Output;
use crate::rebuild::ownership::{Owner, call_witness, fingerprint};
use crate::rebuild::{Rebuild, RebuildOutcome};
use crate::state::ledger::Ledger;
use crate::state::trash::trash_folders;

/// Stands for each output that has strays on the shelf, whether or not the ledger still knows it.
pub(super) fn as_records(env: &Environment) -> Result<Vec<Reclaimed>> {
    let record = |entry: StrayRecord| Reclaimed {
        path: entry.output().into(),
        removed: entry.contents.created,
        tree: entry.tree,
        rule: entry.rule,
        marks: Vec::new(),
        bytes: 0,
        attempted: false,
        fallback: None,
        attempt: Attempt::Whole { left: None },
    };
    Ok(StrayRecord::all(env)?.into_iter().map(record).collect())
}

pub(super) struct Strays<'a> {
    context: Context,
    ledger: &'a Ledger,
    /// By output, the newest first.
    entries: BTreeMap<PathBuf, Vec<StrayRecord>>,
    /// Of the tree before any rebuild, if it has strays.
    sources: Option<String>,
}

impl<'a> Strays<'a> {
    pub(super) fn of(context: Context, ledger: &'a Ledger, tree: &Path) -> Result<Self> {
        let mut entries = BTreeMap::<_, Vec<_>>::new();
        for entry in StrayRecord::all(&context.env)?.into_iter().filter(|its| its.tree == tree) {
            entries.entry(entry.output().to_owned()).or_default().push(entry);
        }
        let sources = entries.first_key_value().and_then(|_| digest_of_sources(&context.env, tree));
        Ok(Self { context, ledger, entries, sources })
    }

    /// Whether the folder may hold strays of which the shelf has no copy any more.
    pub(super) fn are_only_in(&self, output: &Output) -> bool {
        let mut entries = self.entries.get(output.site.path).into_iter().flatten();
        output.notes.strays.as_ref().is_some_and(|name| entries.all(|its| its.entry.name != *name))
    }

    /// Puts back what is shelved of the output at `path`. `known` is that output and its state, if the
    /// ledger has a record of it. Returns a result for each record on the shelf.
    pub(super) fn put_back(
        &self,
        path: &Path,
        known: Option<(&Output, &mut Attempt)>,
    ) -> Result<Vec<ItemResult<Vec<StrayFile>>>> {
        let Some(entries) = self.entries.get(path) else { return Ok(Vec::new()) };
        let put_back = |of_edits: Option<&String>| {
            let mut newer = HashSet::new();
            let each = |its: &StrayRecord| {
                let in_the_way = if of_edits == Some(&its.entry.name) {
                    InTheWay::Replace
                } else {
                    InTheWay::Keep
                };
                put_back_files(&self.context, its, in_the_way, &mut newer)
            };
            entries.iter().map(each).collect()
        };
        let with_owner = known.map(|(output, attempt)| {
            (Owner::of(path, output.site.rule, Some(attempt)), output, attempt)
        });
        let Some((owner @ (Owner::Nobody | Owner::Rebuild), output, attempt)) = with_owner else {
            return Ok(put_back(None));
        };
        // If gleaner is killed now, the next restore knows the folder for its own, and starts afresh.
        let (_witness, running) = call_witness(&self.context.env)?;
        self.ledger.set_attempts(&[(path.to_owned(), running)])?;
        // An edit to one version of a package may break another, and one to an old build would hide
        // the new. The notes speak only for the last removal.
        let is_same = owner == Owner::Rebuild
            && output.notes.lock(&output.site) == LockfileState::Same
            && (output.site.rule.is_installed()
                || (self.sources.is_some() && self.sources == output.notes.sources));
        let results = put_back(output.notes.strays.as_ref().filter(|_| is_same));
        let left = fingerprint(path);
        *attempt = match attempt {
            _ if !path.exists() => attempt.clone(),
            Attempt::Whole { .. } => Attempt::Whole { left },
            Attempt::Differs { .. } | Attempt::Unmade => Attempt::Differs { left },
            _ => Attempt::Failed { left },
        };
        self.ledger.set_attempts(&[(path.to_owned(), attempt.clone())])?;
        Ok(results)
    }

    pub(super) fn outputs(&self) -> impl Iterator<Item = &Path> {
        self.entries.keys().map(PathBuf::as_path)
    }

    /// Says what `put_back` came to, and drops each record that is back unless it `may_be_wiped`.
    pub(super) fn settle(
        &self,
        path: &Path,
        results: Vec<ItemResult<Vec<StrayFile>>>,
        may_be_wiped: bool,
        rows: &mut Vec<Rebuild>,
    ) {
        for (strays, result) in self.entries[path].iter().zip(results) {
            let StrayRecord { entry: record, contents, .. } = strays;
            let stays = |what: &str, why: String| {
                let detail = format!("the shelf keeps {what} in {}: {why}", quote(&record.folder));
                Rebuild::new(path, RebuildOutcome::OnShelf, detail)
            };
            let files = match result {
                Ok(files) => files,
                Err(error) => {
                    rows.push(stays(&contents.label.summary, error.into()));
                    continue;
                }
            };
            let (back, blocked): (Vec<_>, Vec<_>) = files.into_iter().partition(|its| its.is_back);
            let [back, blocked] = [back, blocked]
                .map(|files| files.into_iter().map(|file| file.name).collect::<Vec<_>>());
            if !back.is_empty() {
                say_put_back(path, &back, rows);
            }
            if !blocked.is_empty() {
                rows.push(stays(&summary(&blocked), "something else is in the way".to_owned()));
            } else if !may_be_wiped {
                // One that cannot be deleted is found to be back by the next restore.
                let _ = gleaner_fs::flush_filesystem(path).map(|()| record.delete());
            }
        }
    }
}

fn say_put_back(path: &Path, names: &[PathBuf], rows: &mut Vec<Rebuild>) {
    let detail = format!("put back {}", summary(names));
    let is_its = |row: &&mut Rebuild| row.path == path && row.outcome != RebuildOutcome::OnShelf;
    match rows.iter_mut().find(is_its) {
        Some(row) => row.detail = format!("{}; {detail}", row.detail),
        None => rows.push(Rebuild { path: path.into(), outcome: RebuildOutcome::PutBack, detail }),
    }
}

/// What becomes of a file that stands where a stray belongs.
#[derive(Clone, Copy, PartialEq)]
enum InTheWay {
    Replace,
    Keep,
}

/// A file counts as back only once it has been compared with what lies at its path.
///
/// `newer` has the names that later records of the same output have claimed, and gets this one's too.
fn put_back_files(
    context: &Context,
    strays: &StrayRecord,
    in_the_way: InTheWay,
    newer: &mut HashSet<PathBuf>,
) -> ItemResult<Vec<StrayFile>> {
    strays.check_owner(&context.env)?;
    let (output, mut files) = (strays.output(), strays.files()?);
    let place = output.parent().unwrap_or(output);
    gleaner_fs::Dir::open_exact(place).or_cannot("open", place)?;
    if output.is_symlink() {
        return Err(ItemError::BehindALink(output.into()));
    }
    let unclaimed: Vec<_> = files.iter().filter(|file| newer.insert(file.name.clone())).collect();
    // What the rebuild has made just the same is the tool's after all.
    let missing = files.iter().filter(|file| !file.is_back);
    let missing: HashSet<_> = missing.map(|file| file.name.clone()).collect();
    if !missing.is_empty() {
        for file in unclaimed.iter().filter(|it| !it.is_back && in_the_way == InTheWay::Replace) {
            // Never written over, since it may be a hard link into an installer's store.
            let path = output.join(&file.name);
            if stat(&path).is_ok_and(|found| found.kind != FileKind::Folder) {
                gleaner_fs::remove_own_file(&path).or_cannot("replace", &path)?;
            }
        }
        unpack(context, strays)?;
        files = strays.files()?;
        let back = files.iter().filter(|file| file.is_back && missing.contains(&file.name));
        returned::remember(&context.env, output, back.map(|file| &*file.name))?;
    }
    Ok(files)
}

fn unpack(context: &Context, stray: &StrayRecord) -> ItemResult<()> {
    let checkout = Checkout::at(&stray.tree).ok().flatten();
    let trash_folders =
        trash_folders(&context.env, &stray.tree, checkout.as_ref().map(|its| &*its.common_dir));
    let place = stray.output().parent().unwrap_or(&stray.tree);
    let mut result = Err(cannot("write to", place, &"no folder beside it can hold a draft"));
    for trash_folder in trash_folders.iter().filter(|its| is_on_disk_of(place, its)) {
        result =
            stray.entry.put_back_files(&stray.contents, stray.output(), trash_folder).map(drop);
        if result.is_ok() {
            break;
        }
    }
    result
}
