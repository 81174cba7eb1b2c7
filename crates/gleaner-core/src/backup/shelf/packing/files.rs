//! Sorts a tree's files into those that a commit gives back exactly, and its own.
//!
//! Whatever is in doubt is its own. So are files in Git LFS, whose store may be pruned, and copies of the
//! main checkout's files, which may change.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use gleaner_fs::MoreMetadata;

use super::{Packer, Refusal, ShelfSource};
use crate::backup::extras::{ModeClass, Modes};
use crate::backup::tree::listing::{ListedFile, list};
use crate::git::Git;
use crate::git::content::{Conversion, Stored};
use crate::git::layout::Checkout;
use crate::git::objects::Objects;
use crate::git::submodules::Submodule;
use crate::model::text::ExactPath;
use crate::model::{Environment, ItemError, ItemResult, Observer, OrCannot, Reason};

/// By the bytes of their paths, which are far quicker to compare than name by name.
type Committed = BTreeMap<OsString, Stored>;

#[derive(Default)]
pub(super) struct Files {
    pub(super) head: String,
    /// All that comes back.
    pub(super) listed: Vec<ListedFile>,
    /// What goes into the archive.
    pub(super) own: Vec<PathBuf>,
    pub(super) own_bytes: u64,
    pub(super) converted: Vec<(ExactPath, Conversion)>,
    pub(super) modes: Modes,
    pub(super) submodules: Vec<Submodule>,
    pub(super) changes: Changes,
}

/// How many files differ from the commit, and how.
#[derive(Default)]
pub(super) struct Changes {
    pub(super) changed: usize,
    pub(super) deleted: usize,
    pub(super) added: usize,
    pub(super) ignored: usize,
}

impl Files {
    pub(super) fn sort(packer: Packer, head: &str, unread_below: u64) -> Result<Self, Refusal> {
        let Packer { context, observer, source } = packer;
        let git = Git::in_checkout(&context.env, &source.checkout);
        let mut files =
            Self { head: head.into(), listed: source.list(observer)?, ..Self::default() };
        let mut committed: Committed =
            git.listed_in(head)?.into_iter().map(|(file, stored)| (file.into(), stored)).collect();
        files.enter_submodules(packer, &mut committed)?;

        let mut new = Vec::new();
        for ListedFile { name, metadata } in &files.listed {
            git.check_stopped()?;
            if !metadata.is_dir()
                && !committed.contains_key(name.as_os_str())
                && !name.ends_with(".git")
            {
                new.push(name.clone());
            }
        }
        let (disposable, ignored): (HashSet<_>, HashSet<_>) = (git.ignored(&new)?.into_iter())
            .partition(|file| {
                context.config.trees.disposable.covers(file, gleaner_fs::FileKind::File)
            });
        files.listed.retain(|its| !disposable.contains(&its.name));
        files.changes.ignored = ignored.len();
        files.changes.added = new.len() - ignored.len() - disposable.len();

        files.compare(packer, &mut committed, unread_below)?;
        files.changes.deleted = committed.len();
        files
            .converted
            .extend(committed.keys().map(|file| (Path::new(file).into(), Conversion::Absent)));
        Ok(files)
    }

    /// Adds the files that each submodule has committed. Any other repository keeps the tree.
    fn enter_submodules(
        &mut self,
        Packer { context, source, .. }: Packer,
        committed: &mut Committed,
    ) -> Result<(), Refusal> {
        let Checkout { root, git_dir, .. } = &source.checkout;
        let marked = self.listed.iter().filter(|its| its.name.ends_with(".git"));
        for folder in
            marked.filter_map(|its| its.name.parent()).filter(|folder| *folder != Path::new(""))
        {
            let inner = match Checkout::at(&root.join(folder)) {
                // Its repository went when git forgot the tree, and now these are only files.
                Err(ItemError::NoRepositoryAt(gone))
                    if !source.has_git_folder() && !gone.exists() =>
                {
                    continue;
                }
                found => found.ok().flatten(),
            };
            let own = inner.filter(|inner| {
                source.has_git_folder() && inner.git_dir.starts_with(git_dir.join("modules"))
            });
            let inner =
                own.ok_or_else(|| Reason::Nested { repository: folder.into(), work: None })?;
            let git = Git::in_checkout(&context.env, &inner);
            let head = git.head()?.ok_or(ItemError::NoCommit)?;
            // What the outer commit has there, as before the folder became a submodule, is not on the disk.
            let hidden = committed
                .extract_if(.., |file, _| Path::new(file).starts_with(folder) && file != folder);
            let hidden: Vec<_> = hidden.map(|(file, _)| PathBuf::from(file)).collect();
            let files =
                git.files_of(&head)?.into_iter().map(|(file, stored)| (folder.join(file), stored));
            committed.extend(
                files
                    .filter(|(file, _)| !hidden.contains(file))
                    .map(|(file, it)| (file.into(), it)),
            );
            self.converted.extend(hidden.iter().map(|file| ((**file).into(), Conversion::Absent)));
            let git_dir = inner.git_dir.strip_prefix(git_dir).unwrap_or(&inner.git_dir).into();
            self.submodules.push(Submodule { path: folder.into(), git_dir, head });
        }
        Ok(())
    }

    /// Takes out of `committed` all that has something in its place.
    fn compare(
        &mut self,
        packer: Packer,
        committed: &mut Committed,
        unread_below: u64,
    ) -> ItemResult<()> {
        let Packer { context, observer, source } = packer;
        let mut objects = Objects::new(Git::in_checkout(&context.env, &source.checkout));
        for (position, listed @ ListedFile { name, metadata }) in self.listed.iter().enumerate() {
            observer.step()?;
            let (path, mode) = (source.checkout.root.join(name), metadata.mode() & 0o7777);
            let stored = committed.remove(name.as_os_str());
            let compare = |stored: &Stored| {
                let is_known =
                    source.differing.as_ref().is_some_and(|all| !all.contains(name.as_os_str()));
                if metadata.is_file()
                    && (metadata.len() < unread_below
                        || is_known && ModeClass::of(stored.mode).is_some())
                {
                    return Ok(Some(Conversion::None));
                }
                stored.compare(&path, &source.checkout.common_dir, &mut objects)
            };
            let conversion = stored.as_ref().map(compare).transpose().or_cannot("read", &path)?;
            let is_given = matches!(conversion, Some(Some(Conversion::None | Conversion::Crlf)));
            match conversion {
                None | Some(Some(Conversion::None)) => {}
                Some(Some(Conversion::Crlf)) => {
                    self.converted.push(((**name).into(), Conversion::Crlf));
                }
                Some(other) => {
                    self.changes.changed += usize::from(other.is_none());
                    self.converted.push(((**name).into(), Conversion::Absent));
                }
            }
            let of_file = stored.filter(|_| is_given).and_then(|stored| ModeClass::of(stored.mode));
            let class = if metadata.is_dir() { Some(ModeClass::Folder) } else { of_file };
            class.inspect(|&class| self.modes.note(name, class, mode));
            let has_contents = metadata.is_dir()
                && self.listed.get(position + 1).is_some_and(|next| next.name.starts_with(name));
            if !is_given && !has_contents {
                self.own.push(name.clone());
                self.own_bytes += listed.archived_bytes();
            }
        }
        Ok(())
    }
}

impl ShelfSource {
    /// The commits that its files may be from. Only for a folder that git has forgotten is that a guess.
    pub(super) fn possible_heads(&self, env: &Environment) -> Result<Vec<String>, ItemError> {
        const NAMESAKES: usize = 3;
        let git = Git::in_checkout(env, &self.checkout);
        let mut heads = Vec::from_iter(git.head()?);
        if self.has_git_folder() {
            return Ok(heads);
        }
        heads.extend_from_slice(&self.kept);
        // Its `.git` was written when it was checked out.
        let pointer = self.checkout.root.join(".git");
        let made = gleaner_fs::stat(&pointer).or_cannot("read", &pointer)?.modified;
        for tip in heads.clone() {
            heads.extend(git.latest_before(&tip, made)?);
        }
        let name = self.checkout.root.file_name().unwrap_or_default().to_string_lossy();
        let namesakes =
            git.refs(&["refs/heads"])?.into_iter().filter(|(full, _)| full.ends_with(&*name));
        heads.extend(namesakes.take(NAMESAKES).map(|(_, found)| found.id));
        heads.sort();
        heads.dedup();
        Ok(heads)
    }

    /// All that is in the tree, but for its outputs and a clone's `.git`.
    pub(super) fn list(&self, observer: &dyn Observer) -> Result<Vec<ListedFile>, ItemError> {
        let Checkout { root, git_dir, .. } = &self.checkout;
        list(root, &|path| path == git_dir || self.outputs.contains(path), observer)
    }
}
