//! Whether a worktree holds anything of its own: files, or commits, that exist nowhere else.
//! This reads every file outside its outputs, so it is done only where nothing else holds the tree.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use gleaner_fs::{Dir, FileKind};
use sha2::Sha256;

use super::survey::TreeFacts;
use crate::config::Config;
use crate::error::{Answer, cannot, if_present};
use crate::git::Git;
use crate::git::content::{Conversion, Mode, Snapshot, digest};
use crate::git::layout::{Checkout, main_checkout};
use crate::git::objects::Objects;
use crate::measure::{Purpose, measure_alone};
use crate::text::{count, quote};
use crate::{Environment, Hold, HoldKind};

/// Git itself reaches no file beyond this.
const LONGEST_PATH: usize = 4096;

/// What git keeps in a worktree's admin folder while an operation waits for the user.
const PAUSED: [(&str, &str); 8] = [
    ("rebase-merge", "a rebase"),
    ("rebase-apply", "a rebase"),
    ("MERGE_HEAD", "a merge"),
    ("MERGE_AUTOSTASH", "a merge"),
    ("CHERRY_PICK_HEAD", "a cherry-pick"),
    ("REVERT_HEAD", "a revert"),
    ("sequencer", "a cherry-pick or revert"),
    ("BISECT_START", "a bisection"),
];

#[derive(Debug, Default)]
pub(crate) struct Contents {
    pub(crate) holds: Vec<Hold>,
    pub(crate) head: String,
    /// The commits that no shared ref need name: a detached HEAD, and the worktree's own refs.
    pub(crate) loose: Vec<String>,
    /// The commits that its reflog names, which may have been pruned.
    pub(crate) former: Vec<String>,
    /// Files that are the same as the main checkout's, which the undo has to keep.
    pub(crate) copies: Vec<PathBuf>,
    pub(crate) copied_bytes: u64,
    /// Committed files that are not on disk as their blobs are.
    pub(crate) converted: Vec<(PathBuf, Conversion)>,
    /// The newest date in its admin folder, before any of this was read.
    pub(crate) admin_stamp: Option<SystemTime>,
}

pub(crate) fn admin_stamp(checkout: &Checkout) -> Option<SystemTime> {
    measure_alone(&checkout.git_dir, Purpose::Activity).newest
}

impl Contents {
    /// `head` is its commit and tree if those are known, which they were no sooner than `admin_stamp`.
    pub(crate) fn examine(
        env: &Environment,
        config: &Config,
        facts: &TreeFacts,
        checkout: &Checkout,
        (admin_stamp, head): (Option<SystemTime>, Option<&(String, String)>),
    ) -> Self {
        let outputs = facts.outputs.iter().map(|output| output.candidate.path.as_path()).collect();
        let contents = Self { admin_stamp, ..Self::default() };
        let mut examiner =
            Examiner { env, config, root: &checkout.root, outputs, contents, unsaved: Vec::new() };
        let (commit, tree) = head.map(|(commit, tree)| (commit.as_str(), tree.as_str())).unzip();
        if let Err(reason) =
            examiner.commits(facts, checkout, commit).and_then(|()| examiner.files(checkout, tree))
        {
            examiner.contents.holds.push(Hold::unknown(reason));
        }
        let Examiner { mut contents, mut unsaved, .. } = examiner;
        unsaved.sort();
        if let [first, others @ ..] = unsaved.as_slice() {
            let more = if others.is_empty() {
                String::new()
            } else {
                format!(", and {}", verb(others.len()))
            };
            contents.holds.push(Hold::new(
                HoldKind::Unsaved,
                format!("{first}{more}"),
                "commit, move or delete what is unsaved",
            ));
        }
        contents
    }
}

fn verb(others: usize) -> String {
    format!("{} {} unsaved", count(others, "other file"), if others == 1 { "is" } else { "are" })
}

struct Examiner<'a> {
    env: &'a Environment,
    config: &'a Config,
    root: &'a Path,
    outputs: HashSet<&'a Path>,
    contents: Contents,
    unsaved: Vec<String>,
}

impl Examiner<'_> {
    fn name(&self, path: &Path) -> String {
        quote(path.strip_prefix(self.root).unwrap_or(path))
    }

    fn unsaved(&mut self, path: &Path, how: &str) {
        self.unsaved.push(format!("{} {how}", self.name(path)));
    }

    fn commits(
        &mut self,
        facts: &TreeFacts,
        checkout: &Checkout,
        head: Option<&str>,
    ) -> Answer<()> {
        let git = Git::in_checkout(self.env, checkout);
        self.contents.head = match head {
            Some(commit) => commit.to_owned(),
            None => git.head()?.ok_or("it has no commit checked out")?,
        };
        self.contents.loose.extend(facts.branch.is_none().then(|| self.contents.head.clone()));
        let own_refs = git.own_refs()?;
        let own_ids: Vec<_> = own_refs.values().map(|found| found.id.as_str()).collect();
        let commits = git.existing_commits(&own_ids)?;
        if let Some((name, _)) = own_refs.iter().find(|(_, found)| !commits.contains(&found.id)) {
            return Err(format!("its ref {} names something other than a commit", quote(name)));
        }
        self.contents.loose.extend(commits);
        self.contents.former = git.former_heads()?;
        self.paused(&checkout.git_dir, "");
        self.modules(&checkout.git_dir.join("modules"))
    }

    fn paused(&mut self, git_dir: &Path, place: &str) {
        if let Some((_, what)) =
            PAUSED.iter().find(|(file, _)| git_dir.join(file).symlink_metadata().is_ok())
        {
            self.contents.holds.push(Hold::new(
                HoldKind::Unlanded,
                format!("{what} is under way{place}"),
                "finish or abort it",
            ));
        }
    }

    /// A worktree's submodules have their repositories in its admin folder, checked out or not.
    fn modules(&mut self, folder: &Path) -> Answer<()> {
        let unreadable = |error: io::Error| cannot("read", folder, &error);
        for entry in
            if_present(std::fs::read_dir(folder)).map_err(unreadable)?.into_iter().flatten()
        {
            let path = entry.map_err(unreadable)?.path();
            if !path.join("HEAD").is_file() {
                self.modules(&path)?;
                continue;
            }
            let name = quote(path.file_name().unwrap_or_default());
            if path.join("worktrees").exists()
                || Git::in_module(self.env, &path).has_commits_beyond_remotes()?
            {
                let detail =
                    format!("the submodule {name} has commits or worktrees that exist only here");
                self.contents.holds.push(Hold::new(HoldKind::Unlanded, detail, "push them"));
            }
            self.paused(&path, &format!(" in the submodule {name}"));
            self.modules(&path.join("modules"))?;
        }
        Ok(())
    }

    fn files(&mut self, checkout: &Checkout, tree: Option<&str>) -> Answer<()> {
        let git = Git::in_checkout(self.env, checkout);
        let mut committed = match git.committed_files(tree)? {
            Ok(committed) => committed,
            Err(staged) => {
                self.unsaved(&checkout.root.join(staged), "is staged");
                return Ok(());
            }
        };
        let others = self.walk(checkout, &mut committed.files)?;
        // What is left was not found on disk, which only a sparse checkout may do.
        for file in committed.files.into_keys() {
            if !committed.sparse.contains(&file) {
                self.unsaved(&checkout.root.join(&file), "is deleted");
            }
            self.converted(checkout, file, Conversion::Absent);
        }
        let ignored = git.ignored(&others)?;
        // In a tool's own folder, only what git ignores is taken to be the tool's.
        let is_disposable =
            |file: &PathBuf| ignored.contains(file) && self.config.trees.disposable.encloses(file);
        for file in others.into_iter().filter(|file| !is_disposable(file)).collect::<Vec<_>>() {
            let path = checkout.root.join(&file);
            let is_copy = self.is_copy(checkout, &path, ignored.contains(&file));
            match is_copy.map_err(|error| cannot("compare", &path, &error))? {
                Some(bytes) => {
                    self.contents
                        .copies
                        .push(path.strip_prefix(self.root).unwrap_or(&file).to_owned());
                    self.contents.copied_bytes += bytes;
                }
                None if ignored.contains(&file) => {
                    self.unsaved(&path, "is ignored, and the main checkout has no such copy");
                }
                None => self.unsaved(&path, "is untracked"),
            }
        }
        Ok(())
    }

    fn converted(&mut self, checkout: &Checkout, file: PathBuf, conversion: Conversion) {
        if checkout.root == self.root {
            self.contents.converted.push((file, conversion));
        }
    }

    /// Takes out of `committed` all that is on disk, and returns the files that are not in it.
    fn walk(&mut self, checkout: &Checkout, committed: &mut Snapshot) -> Answer<Vec<PathBuf>> {
        let git = Git::in_checkout(self.env, checkout);
        let mut objects = Objects::new(git);
        let mut others = Vec::new();
        let mut pending = vec![PathBuf::new()];
        while let Some(folder) = pending.pop() {
            let absolute = checkout.root.join(&folder);
            if absolute.as_os_str().len() > LONGEST_PATH {
                return Err("its folders are nested too deep to compare them with git's".to_owned());
            }
            let listing = Dir::open_exact(&absolute)
                .and_then(|dir| dir.list())
                .map_err(|error| cannot("read", &absolute, &error))?;
            for entry in
                listing.iter().filter(|entry| entry.name != ".git" || folder != Path::new(""))
            {
                let (file, path) = (folder.join(entry.name), absolute.join(entry.name));
                match (committed.remove(&file), entry.kind) {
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
                        self.unsaved(&path, "is now a folder");
                    }
                    (_, FileKind::Folder) => {
                        pending.extend((!self.outputs.contains(&*path)).then_some(file));
                    }
                    (Some(stored), _) => {
                        match stored.compare(&path, &checkout.common_dir, &mut objects) {
                            Ok(Some(Conversion::None)) => {}
                            Ok(Some(conversion)) => self.converted(checkout, file, conversion),
                            Ok(None) => self.unsaved(&path, "is changed"),
                            Err(error) => return Err(cannot("read", &path, &error)),
                        }
                    }
                    // A socket or a FIFO holds no data.
                    (None, FileKind::Special) => {}
                    (None, _) => {
                        let is_disposable = self.config.trees.disposable.matches(
                            &folder,
                            folder.iter().count(),
                            entry,
                        );
                        others.extend((!is_disposable).then_some(file));
                    }
                }
            }
        }
        Ok(others)
    }

    fn submodule(&mut self, outer: &Checkout, path: &Path, recorded: Option<String>) -> Answer<()> {
        // Only then have its commits been looked at, among the admin folder's modules.
        let inner = Checkout::at(path)?
            .filter(|inner| inner.git_dir.starts_with(outer.git_dir.join("modules")));
        let Some((inner, recorded)) = inner.zip(recorded) else {
            let detail = format!("{} is a repository", self.name(path));
            self.contents.holds.push(Hold::new(
                HoldKind::NestedRepo,
                detail,
                "move or delete that repository",
            ));
            return Ok(());
        };
        if Git::in_checkout(self.env, &inner).head()? != Some(recorded) {
            // Its commits are judged with the other modules', and may well be the weightier hold.
            if self.contents.holds.iter().all(|hold| hold.kind != HoldKind::Unlanded) {
                self.unsaved(path, "is at another commit than the recorded one");
            }
            return Ok(());
        }
        self.files(&inner, None)
    }

    /// The space that a file takes, if the main checkout has the same.
    fn is_copy(
        &self,
        checkout: &Checkout,
        path: &Path,
        is_ignored: bool,
    ) -> io::Result<Option<u64>> {
        use std::os::unix::fs::MetadataExt;
        let Some(main) = main_checkout(&checkout.common_dir).filter(|_| checkout.root == self.root)
        else {
            return Ok(None);
        };
        let original = main.join(path.strip_prefix(self.root).unwrap_or(path));
        let (own, Some(theirs)) = (path.symlink_metadata()?, if_present(original.canonicalize())?)
        else {
            return Ok(None);
        };
        let is_same = if theirs.starts_with(self.root) {
            false
        } else if own.is_symlink() {
            // As agents link `node_modules` or `.env` to the main checkout's.
            if_present(path.canonicalize())? == Some(theirs)
        } else {
            let hash = |path: &Path| digest::<Sha256>(gleaner_fs::open_regular(path)?);
            is_ignored
                && theirs.is_file()
                && theirs.metadata()?.len() == own.len()
                && hash(path)? == hash(&theirs)?
        };
        Ok(is_same.then_some(own.blocks() * 512))
    }
}
