//! Brings back what is in one attic record: its commits, then its branches, then its trees; or its history.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use super::{RestoreOutcome, UndoItem};
use crate::backup::attic::AtticRecord;
use crate::backup::attic::contents::{AtticContents, SavedBranch, SavedEntry, SavedTree};
use crate::backup::restore_note::is_vacant;
use crate::backup::tree::put_back::{PutBack, attach, position};
use crate::git::Git;
use crate::git::refs::{HEADS, Refs};
use crate::model::text::quote;
use crate::model::{Environment, ItemError, ItemResult, Kind, Observer, cannot};

pub(crate) struct Unpacker<'a> {
    pub(crate) env: &'a Environment,
    pub(crate) observer: &'a dyn Observer,
    pub(crate) attic_record: &'a AtticRecord,
    pub(crate) record: &'a AtticContents,
    /// Otherwise it only says what it would do.
    pub(crate) for_real: bool,
}

pub(super) type Fate = (RestoreOutcome, String);

pub(crate) fn fate(result: ItemResult<String>) -> Fate {
    result.map_or_else(
        |why| (RestoreOutcome::Failed, why.into()),
        |detail| (RestoreOutcome::Restored, detail),
    )
}

/// For work that a stop cuts short, and so is no failure. Once stopped, it does not begin.
pub(crate) fn unless_stopped(
    observer: &dyn Observer,
    work: impl FnOnce() -> ItemResult<String>,
) -> Fate {
    match observer.step().and_then(|()| work()) {
        Err(_) if observer.should_stop() => stopped(),
        result => fate(result),
    }
}

pub(super) fn stopped() -> Fate {
    (RestoreOutcome::Skipped, "it was stopped before this was back".to_owned())
}

impl Unpacker<'_> {
    fn git(&self) -> Git<'_> {
        Git::in_git_dir(self.env, &self.record.common_dir)
    }

    pub(crate) fn run(&self) -> Vec<UndoItem> {
        let AtticContents { branches, trees, checkout, entries, .. } = self.record;
        if !self.record.originals.is_empty() {
            return self.originals();
        }
        if !entries.is_empty() {
            return entries.iter().map(|entry| self.entry(entry)).collect();
        }
        let (branch_fates, tree_fates) = match self.load() {
            Ok(refs) => (self.branches(&refs), trees.iter().map(|tree| self.tree(tree)).collect()),
            Err(why) => {
                let each = unless_stopped(self.observer, || Err(why));
                (vec![each.clone(); branches.len()], vec![each; trees.len()])
            }
        };
        let item = |kind, path: &Path, branch, (outcome, detail)| UndoItem {
            kind,
            path: path.into(),
            branch,
            outcome,
            detail,
        };
        let branches = branches
            .iter()
            .zip(branch_fates)
            .map(|(branch, fate)| item(Kind::Branch, checkout, Some(branch.name.clone()), fate));
        branches
            .chain(
                trees
                    .iter()
                    .zip(tree_fates)
                    .map(|(tree, fate)| item(Kind::Tree, &tree.path, None, fate)),
            )
            .collect()
    }

    fn entry(&self, entry: &SavedEntry) -> UndoItem {
        let path = entry.members[0].to_path_buf();
        let describe = |blocked: Vec<PathBuf>| {
            if blocked.is_empty() {
                return "history".to_owned();
            }
            let (files, attic_record) = (
                blocked.iter().map(quote).collect::<Vec<_>>().join(", "),
                quote(&self.attic_record.folder),
            );
            format!(
                "history, but for {files}, which existed; their old content is in {attic_record}"
            )
        };
        let (outcome, detail) = if path.symlink_metadata().is_ok() {
            (RestoreOutcome::Skipped, "something is at that path".to_owned())
        } else if self.for_real {
            unless_stopped(self.observer, || {
                let blocked = self.attic_record.put_back_entry(&self.record.common_dir, entry);
                blocked.map(describe).map_err(|error| cannot("write", &path, &error))
            })
        } else {
            (RestoreOutcome::Planned, "history".to_owned())
        };
        UndoItem { kind: Kind::Entry, path, branch: None, outcome, detail }
    }

    fn load(&self) -> ItemResult<Refs> {
        if !self.record.common_dir.is_dir() {
            return Err(ItemError::RepositoryMoved(self.record.checkout.to_path_buf()));
        }
        if let Some(id) = &self.record.repository_id
            && !id.is_that_of(self.env, &self.record.common_dir)?
        {
            return Err(ItemError::RepositoryMoved(self.record.checkout.to_path_buf()));
        }
        if self.for_real {
            self.observer.step()?;
            self.git().unpack(&self.attic_record.folder.join("objects.pack"))?;
            self.git().cut_again(&self.record.cut)?;
        }
        self.git().refs(&["refs/heads"])
    }

    fn branches(&self, refs: &Refs) -> Vec<Fate> {
        let short = |id: &str| id.chars().take(10).collect::<String>();
        let standing = |branch: &SavedBranch| match refs.get(&format!("{HEADS}{}", branch.name)) {
            None => (RestoreOutcome::Planned, format!("at {}", short(&branch.tip))),
            Some(found) if found.id == branch.tip => {
                (RestoreOutcome::Skipped, "it is there already".to_owned())
            }
            Some(_) => (
                RestoreOutcome::Skipped,
                format!("another branch has its name; its own tip was {}", branch.tip),
            ),
        };
        let mut fates: Vec<_> = self.record.branches.iter().map(standing).collect();
        let mut absent: Vec<_> = self
            .record
            .branches
            .iter()
            .zip(&mut fates)
            .filter(|(_, (outcome, _))| *outcome == RestoreOutcome::Planned)
            .collect();
        if !self.for_real || absent.is_empty() {
            return fates;
        }
        let git = self.git();
        if git
            .check_whole(&absent.iter().map(|(branch, _)| branch.tip.as_str()).collect::<Vec<_>>())
            .is_err()
        {
            absent.retain_mut(|(branch, its)| {
                git.check_whole(&[&branch.tip]).map_err(|why| **its = fate(Err(why))).is_ok()
            });
        }
        // Settings and reflogs first: if this is cut short, the branch is still absent next time.
        let settings = git.add_sections(
            &absent.iter().flat_map(|(branch, _)| &branch.settings).collect::<Vec<_>>(),
        );
        for (branch, _) in &absent {
            self.put_back_reflog(branch);
        }
        let tips: Vec<_> =
            absent.iter().map(|(branch, _)| (branch.name.as_str(), branch.tip.as_str())).collect();
        let created = (settings.and_then(|()| self.flush()))
            .map_or_else(|why| vec![Err(why); tips.len()], |()| git.swap_branches("create", &tips));
        let flushed = self.flush();
        let failed = tips
            .iter()
            .zip(&created)
            .filter(|(_, result)| result.is_err())
            .map(|((name, _), _)| *name);
        let strays: Vec<_> = failed
            .filter(|name| {
                git.refs(&[&format!("{HEADS}{name}")])
                    .is_ok_and(|refs| !refs.contains_key(&format!("{HEADS}{name}")))
            })
            .collect();
        if !strays.is_empty() {
            let _ = git.remove_sections(&strays);
        }
        for ((_, its), result) in absent.into_iter().zip(created) {
            *its = fate(result.and(flushed.clone()).map(|()| its.1.clone()));
        }
        fates
    }

    /// Git waits for its files to reach the disk, but not for their names.
    fn flush(&self) -> ItemResult<()> {
        let folder = &self.record.common_dir;
        gleaner_fs::flush_filesystem(folder).map_err(|error| cannot("write to", folder, &error))
    }

    /// A branch does without its reflog, so this may fail.
    fn put_back_reflog(&self, branch: &SavedBranch) {
        let file = self.record.common_dir.join("logs/refs/heads").join(&branch.name);
        if let Some((text, folder)) = branch.reflog.as_ref().zip(file.parent()) {
            let _ = std::fs::create_dir_all(folder).and_then(|()| {
                // One that is there is another branch's, unless a power cut has left it empty.
                let mut log = File::options().append(true).create(true).open(&file)?;
                if log.metadata()?.len() == 0 { log.write_all(text.as_bytes()) } else { Ok(()) }
            });
        }
    }

    fn tree(&self, tree: &SavedTree) -> Fate {
        if !is_vacant(&tree.path) {
            return (RestoreOutcome::Skipped, "something is at that path".to_owned());
        }
        if !self.for_real {
            return (RestoreOutcome::Planned, position(tree.branch.as_deref(), true));
        }
        let put_back = || {
            let (env, common_dir, branch) =
                (self.env, &*self.record.common_dir, tree.branch.as_deref());
            self.git().check_whole(&[&tree.head])?;
            let attached =
                branch.map(|branch| attach(env, common_dir, (branch, &tree.head), &tree.path));
            let detach = attached.transpose()? == Some(false);
            let saved = self.attic_record.tree_folder(tree.number);
            let is_a_new_clone = (self.record.repository_id.as_ref())
                .is_some_and(|its| !its.is_of_the_folder(common_dir));
            PutBack {
                env,
                observer: self.observer,
                common_dir,
                is_a_new_clone,
                tree,
                saved,
                detach,
            }
            .run()
        };
        let advise = |detail| {
            if tree.submodules.is_empty() && tree.path.join(".gitmodules").exists() {
                format!("{detail}; git submodule update --init fetches its submodules")
            } else {
                detail
            }
        };
        unless_stopped(self.observer, || put_back().map(advise))
    }
}
