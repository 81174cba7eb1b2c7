//! Whether a worktree holds anything of its own: files, or commits, that exist nowhere else.
//! This reads every file outside its outputs, so it is done only where nothing else holds the tree. The files
//! that git takes for unchanged come last, and are left unread once an edit or a new file keeps the tree anyway.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use gleaner_fs::{Dir, FileKind, Metadata};

use super::copies::Copy;
use super::survey::TreeFacts;
use crate::backup::extras::{ModeClass, Modes};
use crate::config::Config;
use crate::config::tool_files::Proven;
use crate::disk::measure::{Purpose, measure_alone};
use crate::git::Git;
use crate::git::content::{Committed, Conversion, Mode, Stored};
use crate::git::head::paused_operation;
use crate::git::index::Converter;
use crate::git::index_file::Seen;
use crate::git::layout::Checkout;
use crate::git::objects::Objects;
use crate::git::submodules::{Module, Submodule, modules_of};
use crate::model::paths::child;
use crate::model::reason::Unsaved;
use crate::model::{Environment, ItemError, ItemResult, OrCannot, Reason, cannot};

/// Git itself reaches no file beyond this.
const LONGEST_PATH: usize = 4096;

#[derive(Debug, Default)]
pub(crate) struct Contents {
    /// Empty if all that is in it exists elsewhere too.
    pub(crate) reasons: Vec<Reason>,
    pub(crate) head: String,
    /// The commits that no shared ref need name: a detached HEAD, and the worktree's own refs.
    pub(crate) loose: Vec<String>,
    /// The commits that its reflog names, which may have been pruned.
    pub(crate) former: Vec<String>,
    pub(crate) copies: Vec<Copy>,
    pub(crate) modes: Modes,
    pub(crate) modules: Vec<Module>,
    pub(crate) submodules: Vec<Submodule>,
    /// About what its commits and its admin folder would take in the attic.
    pub(crate) history_bytes: u64,
    /// Each file that exists nowhere else as it is, relative to the tree.
    pub(crate) unsaved: Vec<(PathBuf, Unsaved)>,
    /// Those of the `copies` that git neither tracks nor ignores.
    pub(crate) untracked_copies: Vec<PathBuf>,
    /// The part of `unsaved_bytes` that git ignores.
    pub(crate) ignored_bytes: u64,
    /// The lengths of the files that were found unsaved.
    pub(crate) unsaved_bytes: u64,
    /// Committed files that are not on disk as their blobs are.
    pub(crate) converted: Vec<(PathBuf, Conversion)>,
    /// The newest date in its admin folder, before any of this was read.
    pub(crate) admin_date: Option<SystemTime>,
    /// Some files were left unread, so more may be unsaved.
    pub(crate) is_partial: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Depth {
    UntilItIsKept,
    EveryFile,
}

pub(crate) fn admin_date(checkout: &Checkout) -> Option<SystemTime> {
    measure_alone(&checkout.git_dir, Purpose::GitActivity).newest
}

impl Contents {
    /// Whether all of it was read, and nothing but unsaved files would keep it.
    pub(crate) fn is_at_rest(&self) -> bool {
        self.reasons.iter().all(|reason| matches!(reason, Reason::Unsaved { .. }))
    }

    /// The committed files that are not their blobs, if all were looked at and none lies in a submodule.
    pub(crate) fn differing(&self) -> Option<HashSet<OsString>> {
        let is_whole = !self.reasons.iter().any(|it| matches!(it, Reason::Unread(_)));
        (is_whole && self.modules.is_empty())
            .then(|| self.converted.iter().map(|(file, _)| file.into()).collect())
    }

    /// What its copies would take in the attic, and so not give back.
    pub(crate) fn copied_bytes(&self) -> u64 {
        let own = self.copies.iter().filter(|copy| !copy.is_hard_linked());
        own.map(|copy| copy.metadata.allocated).sum()
    }

    /// Every commit that undo has to bring back. Some may have been pruned already.
    pub(crate) fn commits(&self) -> impl Iterator<Item = &str> {
        self.loose.iter().chain(&self.former).chain([&self.head]).map(String::as_str)
    }

    /// `head` is its commit and tree if those are known, which they were no sooner than `admin_date`.
    pub(crate) fn examine(
        env: &Environment,
        config: &Config,
        facts: &TreeFacts,
        (checkout, mains): (&Checkout, &[&Path]),
        (admin_date, head): (Option<SystemTime>, Option<&(String, String)>),
        depth: Depth,
    ) -> Self {
        let outputs = facts.outputs.iter().map(|output| output.candidate.path.as_path()).collect();
        let contents = Self { admin_date, ..Self::default() };
        let mut examiner = Examiner {
            env,
            config,
            root: &checkout.root,
            admin: &checkout.git_dir,
            mains,
            outputs,
            depth,
            folder_sums: facts.body.folder_sums.iter().copied().collect(),
            ignores_modes: HashMap::new(),
            contents,
        };
        let (commit, tree) = head.map(|(commit, tree)| (commit.as_str(), tree.as_str())).unzip();
        if let Err(reason) =
            examiner.commits(facts, checkout, commit).and_then(|()| examiner.files(checkout, tree))
        {
            examiner.contents.reasons.push(Reason::Unread(reason));
        }
        let mut contents = examiner.contents;
        let is_staged = |(_, how): &&(PathBuf, Unsaved)| *how == Unsaved::Staged;
        let first =
            contents.unsaved.iter().find(is_staged).or(contents.unsaved.iter().min()).cloned();
        contents.reasons.extend(first.map(|(file, how)| {
            let others = contents.unsaved.iter().filter(|(other, _)| *other != file).count();
            Reason::Unsaved { file, how, others }
        }));
        contents
    }
}

/// The files of one checkout that are not simply what git has stored.
#[derive(Default)]
struct Walked {
    /// Not committed.
    others: Vec<PathBuf>,
    /// Committed, but otherwise.
    differing: Vec<(PathBuf, Stored)>,
    /// By folder: those that are as git last saw them, and have not been read.
    unread: Vec<(PathBuf, Vec<Unread>)>,
}

/// A committed regular file's name and blob.
type Unread = (OsString, Stored);

fn mode_of(file: &Metadata) -> Mode {
    if file.permissions & 0o100 == 0 { Mode::File } else { Mode::Executable }
}

struct Examiner<'a> {
    env: &'a Environment,
    config: &'a Config,
    root: &'a Path,
    admin: &'a Path,
    /// The checkouts that outlive it.
    mains: &'a [&'a Path],
    outputs: HashSet<&'a Path>,
    depth: Depth,
    /// As the survey's walk has found them.
    folder_sums: HashSet<u64>,
    /// By git folder, once that has been asked.
    ignores_modes: HashMap<PathBuf, bool>,
    contents: Contents,
}

impl Examiner<'_> {
    fn in_tree<'p>(&self, path: &'p Path) -> &'p Path {
        path.strip_prefix(self.root).unwrap_or(path)
    }

    fn unsaved(&mut self, path: &Path, how: Unsaved) {
        let bytes = path.symlink_metadata().map_or(0, |found| found.len());
        self.contents.unsaved_bytes += bytes;
        self.contents.ignored_bytes += if how == Unsaved::Ignored { bytes } else { 0 };
        self.contents.unsaved.push((self.in_tree(path).into(), how));
    }

    /// With one edit, whether other files are edited too decides nothing.
    fn has_an_edit(&self) -> bool {
        self.contents
            .unsaved
            .iter()
            .any(|(_, how)| !matches!(how, Unsaved::Ignored | Unsaved::Untracked))
    }

    fn commits(
        &mut self,
        facts: &TreeFacts,
        checkout: &Checkout,
        head: Option<&str>,
    ) -> ItemResult<()> {
        let git = Git::in_checkout(self.env, checkout);
        self.contents.head = match head {
            Some(commit) => commit.to_owned(),
            None => git.head()?.ok_or(ItemError::NoCommit)?,
        };
        self.contents.loose.extend(facts.branch.is_none().then(|| self.contents.head.clone()));
        let own_refs = git.own_refs()?;
        let own_ids: Vec<_> = own_refs.values().map(|found| found.id.as_str()).collect();
        let commits = git.existing_commits(&own_ids)?;
        if let Some((name, _)) = own_refs.iter().find(|(_, found)| !commits.contains(&found.id)) {
            return Err(ItemError::NotACommit(name.clone()));
        }
        self.contents.loose.extend(commits);
        self.contents.former = git.former_heads()?;
        self.paused(&checkout.git_dir, None);
        self.modules(checkout)
    }

    fn paused(&mut self, git_dir: &Path, submodule: Option<PathBuf>) {
        if let Some(operation) = paused_operation(git_dir) {
            self.contents.reasons.push(Reason::Paused { operation, submodule });
        }
    }

    fn modules(&mut self, checkout: &Checkout) -> ItemResult<()> {
        let size = |folder: &Path| measure_alone(folder, Purpose::Size).usage.allocated();
        let modules = modules_of(checkout).map_err(|error| cannot("read", self.admin, &error))?;
        let mut saved_bytes = size(self.admin);
        for Module { git_dir, main_copy } in &modules {
            let path = self.admin.join(git_dir);
            let name = PathBuf::from(path.file_name().unwrap_or_default());
            if path.join("worktrees").exists()
                || Git::in_module(self.env, &path)
                    .has_commits_beyond_remotes(main_copy.as_deref())?
            {
                self.contents.reasons.push(Reason::SubmoduleCommits(name.clone()));
            }
            self.paused(&path, Some(name));
            if main_copy.is_some() {
                saved_bytes = saved_bytes.saturating_sub(size(&path.join("objects")));
            }
        }
        (self.contents.modules, self.contents.history_bytes) = (modules, saved_bytes);
        Ok(())
    }

    fn files(&mut self, checkout: &Checkout, tree: Option<&str>) -> ItemResult<()> {
        let git = Git::in_checkout(self.env, checkout);
        let mut committed = match git.committed_files(tree)? {
            Ok(committed) => committed,
            Err(staged) => {
                self.unsaved(&checkout.root.join(staged), Unsaved::Staged);
                let files = git
                    .listed_in("HEAD")?
                    .into_iter()
                    .map(|(file, stored)| (file.into(), (stored, None)));
                Committed { files: files.collect(), sparse: HashSet::new() }
            }
        };
        let Walked { others, differing, unread } = self.walk(checkout, &mut committed)?;
        // What is left was not found on disk, which only a sparse checkout may do.
        for file in committed.files.into_keys().map(PathBuf::from).collect::<BTreeSet<_>>() {
            if !committed.sparse.contains(&file) {
                self.unsaved(&checkout.root.join(&file), Unsaved::Deleted);
            }
            self.converted(&checkout.root.join(file), Conversion::Absent);
        }
        let ignored = git.ignored(&others)?;
        // In a tool's own folder, only what git ignores is taken to be the tool's.
        let is_disposable =
            |file: &PathBuf| ignored.contains(file) && self.config.trees.disposable.encloses(file);
        for file in others.into_iter().filter(|file| !is_disposable(file)).collect::<Vec<_>>() {
            let path = checkout.root.join(&file);
            if self.keep_if_main_has_it(&path)? {
                let untracked = (!ignored.contains(&file)).then(|| self.in_tree(&path).to_owned());
                self.contents.untracked_copies.extend(untracked);
            } else if !self.is_a_tools_own(&path)? {
                let how =
                    if ignored.contains(&file) { Unsaved::Ignored } else { Unsaved::Untracked };
                self.unsaved(&path, how);
            }
        }
        self.explain(checkout, differing)?;
        let is_kept = self.contents.unsaved.iter().any(|(_, how)| *how != Unsaved::Ignored);
        // Files in Git LFS count as the tree's own on the shelf, and only reading them shows which they are.
        if is_kept
            && self.depth == Depth::UntilItIsKept
            && !checkout.common_dir.join("lfs").exists()
        {
            self.contents.is_partial |= !unread.is_empty();
            return Ok(());
        }
        let (mut objects, mut differing) = (Objects::new(git), Vec::new());
        for (folder, files) in unread {
            let absolute = checkout.root.join(&folder);
            let dir = Dir::open_exact(&absolute).or_cannot("read", &absolute)?;
            differing.extend(self.read((checkout, &mut objects), (&folder, &dir), files)?);
        }
        // Last, since the first file sets the usual mode.
        let pointer = checkout.root.join(".git");
        let found = gleaner_fs::stat(&pointer).map_err(|error| cannot("read", &pointer, &error))?;
        if found.kind == FileKind::File {
            self.contents.modes.note(self.in_tree(&pointer), ModeClass::File, found.permissions);
        }
        self.explain(checkout, differing)
    }

    /// Returns those of these files of one folder that no blob gives.
    fn read(
        &mut self,
        (checkout, objects): (&Checkout, &mut Objects),
        (folder, dir): (&Path, &Dir),
        files: Vec<Unread>,
    ) -> ItemResult<Vec<(PathBuf, Stored)>> {
        let (git, mut differing) = (Git::in_checkout(self.env, checkout), Vec::new());
        dir.read_ahead(files.iter().map(|it| &*it.0).take_while(|_| git.check_stopped().is_ok()));
        let in_tree = self.in_tree(&checkout.root).join(folder);
        for (name, mut stored) in files {
            git.check_stopped()?;
            let found = dir
                .metadata_of(&name)
                .map_err(|error| cannot("read", &checkout.root.join(folder).join(&name), &error))?;
            if let Some(class) = ModeClass::of(stored.mode) {
                self.contents.modes.note(&child(&in_tree, &name), class, found.permissions);
            }
            if mode_of(&found) != stored.mode
                && *self
                    .ignores_modes
                    .entry(checkout.git_dir.clone())
                    .or_insert_with(|| git.ignores_modes().unwrap_or(false))
            {
                stored.mode = mode_of(&found);
            }
            // A failure is met again below, and named.
            let is_its_blob = found.kind == FileKind::File
                && mode_of(&found) == stored.mode
                && stored.is_small_file_in(dir, &name, found.length).unwrap_or(false);
            if !is_its_blob {
                differing.extend(self.compare((checkout, objects), folder.join(name), stored)?);
            }
        }
        Ok(differing)
    }

    /// Returns the file if its blob does not give it.
    fn compare(
        &mut self,
        (checkout, objects): (&Checkout, &mut Objects),
        file: PathBuf,
        stored: Stored,
    ) -> ItemResult<Option<(PathBuf, Stored)>> {
        let path = checkout.root.join(&file);
        match stored.compare(&path, &checkout.common_dir, objects).or_cannot("read", &path)? {
            Some(Conversion::None) => {}
            Some(conversion) => self.converted(&path, conversion),
            None => return Ok(Some((file, stored))),
        }
        Ok(None)
    }

    fn keep_if_main_has_it(&mut self, path: &Path) -> ItemResult<bool> {
        let copy = Copy::of_main(self.root, self.in_tree(path), self.mains);
        let copy = copy.map_err(|error| cannot("compare", path, &error))?;
        Ok(copy.map(|copy| self.contents.copies.push(copy)).is_some())
    }

    fn is_a_tools_own(&mut self, path: &Path) -> ItemResult<bool> {
        let mut known = self.config.trees.tool_file.values();
        match known.find_map(|its| its.prove(self.root, self.in_tree(path), self.mains)) {
            Some(Proven::Text(bytes)) => {
                let copy = Copy::of_bytes(self.root, self.in_tree(path), &bytes);
                let copy = copy.map_err(|error| cannot("read", path, &error))?;
                Ok(copy.map(|copy| self.contents.copies.push(copy)).is_some())
            }
            Some(Proven::Product) => Ok(true),
            None => Ok(false),
        }
    }

    /// Looks for a good reason why committed files differ from their blobs. Git runs a filter only if
    /// the user's own config names it, since the command for it comes from the repository.
    fn explain(
        &mut self,
        checkout: &Checkout,
        differing: Vec<(PathBuf, Stored)>,
    ) -> ItemResult<()> {
        const LARGEST: u64 = 256 << 20;
        let git = Git::in_checkout(self.env, checkout);
        let files: Vec<_> = differing.iter().map(|(file, _)| &**file).collect();
        let is_worth_asking = !self.has_an_edit() && !files.is_empty();
        let converters = if is_worth_asking { git.converters(&files)? } else { HashMap::new() };
        for (file, stored) in differing {
            let path = checkout.root.join(&file);
            let is_plain = |found: Metadata| {
                found.kind == FileKind::File
                    && found.length < LARGEST
                    && mode_of(&found) == stored.mode
            };
            let converter =
                converters.get(&file).filter(|_| gleaner_fs::stat(&path).is_ok_and(is_plain));
            match converter {
                Some(_) if self.keep_if_main_has_it(&path)? => {}
                Some(Converter::Filter(name)) if !self.config.trees.filters.contains(name) => {
                    self.unsaved(&path, Unsaved::ChangedOrFiltered(name.clone()));
                }
                Some(_) if !self.has_an_edit() => {
                    let bytes = git.as_checked_out(&file, &stored.id)?;
                    match Copy::of_bytes(self.root, self.in_tree(&path), &bytes) {
                        Ok(Some(copy)) => self.contents.copies.push(copy),
                        Ok(None) => self.unsaved(&path, Unsaved::Changed),
                        Err(error) => return Err(cannot("read", &path, &error)),
                    }
                }
                _ => self.unsaved(&path, Unsaved::Changed),
            }
            self.converted(&path, Conversion::Absent);
        }
        Ok(())
    }

    fn converted(&mut self, path: &Path, conversion: Conversion) {
        self.contents.converted.push((self.in_tree(path).into(), conversion));
    }

    /// Takes out of `committed` all that is on disk.
    fn walk(&mut self, checkout: &Checkout, committed: &mut Committed) -> ItemResult<Walked> {
        let git = Git::in_checkout(self.env, checkout);
        let mut objects = Objects::new(git);
        let mut walked = Walked::default();
        let mut pending = vec![PathBuf::new()];
        while let Some(folder) = pending.pop() {
            let absolute = checkout.root.join(&folder);
            if absolute.as_os_str().len() > LONGEST_PATH {
                return Err(ItemError::TooDeep);
            }
            let (listing, own, dir) = Dir::open_exact(&absolute)
                .and_then(|dir| Ok((dir.list()?, dir.metadata()?, dir)))
                .map_err(|error| cannot("read", &absolute, &error))?;
            let in_tree = self.in_tree(&absolute);
            self.contents.modes.note(in_tree, ModeClass::Folder, own.permissions);
            self.contents
                .modes
                .empty_folders
                .extend(listing.iter().next().is_none().then(|| in_tree.into()));
            let (mut sum, mut regular) = (own.id.inode, Vec::new());
            for entry in listing.iter() {
                git.check_stopped()?;
                let file = child(&folder, entry.name);
                let (mut stored, seen) = committed.files.remove(file.as_os_str()).unzip();
                if entry.kind == FileKind::File {
                    let now = || dir.metadata_of(entry.name).ok().map(|it| Seen::from(&it));
                    seen.unwrap_or_else(now).inspect(|it| it.add_to(&mut sum));
                    if let Some(stored) = stored.take_if(|it| ModeClass::of(it.mode).is_some()) {
                        regular.push(((entry.name.to_owned(), stored), seen.flatten()));
                        continue;
                    }
                }
                if file.as_os_str() == ".git" {
                    continue;
                }
                let path = absolute.join(entry.name);
                match (stored, entry.kind) {
                    (stored, FileKind::Folder)
                        if !self.outputs.contains(&*path)
                            && path.join(".git").symlink_metadata().is_ok() =>
                    {
                        self.submodule(
                            checkout,
                            &path,
                            stored
                                .filter(|stored| stored.mode == Mode::Submodule)
                                .map(|stored| stored.id),
                        )?;
                    }
                    (Some(stored), FileKind::Folder) if stored.mode != Mode::Submodule => {
                        self.unsaved(&path, Unsaved::NowAFolder);
                    }
                    (_, FileKind::Folder) => {
                        pending.extend((!self.outputs.contains(&*path)).then_some(file));
                    }
                    (Some(stored), _) => {
                        walked.differing.extend(self.compare(
                            (checkout, &mut objects),
                            file,
                            stored,
                        )?);
                    }
                    // A socket or a FIFO holds no data.
                    (None, FileKind::Special) => {}
                    (None, _) => {
                        let is_disposable = self.config.trees.is_disposable(&folder, entry);
                        walked.others.extend((!is_disposable).then_some(file));
                    }
                }
            }
            // If the sums agree, no file there has changed since git saw it, and none needs a look of its own.
            let are_all_as_seen = self.folder_sums.contains(&sum);
            let (mut unread, mut doubtful) = (Vec::new(), Vec::new());
            for (file, seen) in regular {
                let is_as_seen = seen.is_some_and(|seen| {
                    are_all_as_seen
                        || dir.metadata_of(&file.0).is_ok_and(|now| Seen::from(&now) == seen)
                });
                let is_as_seen = is_as_seen
                    && seen.is_some_and(|it| file.1.may_be_as_long_as(it.length(), &objects));
                if is_as_seen { &mut unread } else { &mut doubtful }.push(file);
            }
            walked.differing.extend(self.read(
                (checkout, &mut objects),
                (&folder, &dir),
                doubtful,
            )?);
            walked.unread.extend((!unread.is_empty()).then_some((folder, unread)));
        }
        Ok(walked)
    }

    fn submodule(
        &mut self,
        outer: &Checkout,
        path: &Path,
        recorded: Option<String>,
    ) -> ItemResult<()> {
        // Only then have its commits been looked at, among the admin folder's modules.
        let inner = Checkout::at(path)?
            .filter(|inner| inner.git_dir.starts_with(outer.git_dir.join("modules")));
        let Some((inner, recorded)) = inner.zip(recorded) else {
            let repository = self.in_tree(path).into();
            self.contents.reasons.push(Reason::Nested { repository, work: None });
            return Ok(());
        };
        if Git::in_checkout(self.env, &inner).head()?.as_ref() != Some(&recorded) {
            // Its commits are judged with the other modules', and a hold for those says more.
            let is_unlanded = |reason: &Reason| {
                matches!(reason, Reason::SubmoduleCommits(_) | Reason::Paused { .. })
            };
            if !self.contents.reasons.iter().any(is_unlanded) {
                self.unsaved(path, Unsaved::OtherCommit);
            }
            return Ok(());
        }
        let git_dir = inner.git_dir.strip_prefix(self.admin).unwrap_or(&inner.git_dir).into();
        let path = self.in_tree(path).into();
        self.contents.submodules.push(Submodule { path, git_dir, head: recorded });
        self.files(&inner, None)
    }
}
