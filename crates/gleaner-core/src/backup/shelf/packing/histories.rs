//! What the shelf needs of a tree's git data: its git folder, and for each repository in that a bundle of
//! the commits that the base repository does not keep.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use gleaner_fs::MoreMetadata;

use super::{Packer, Refusal, ShelfSource, SourceForm};
use crate::backup::tree::listing::{ListedFile, list};
use crate::config::Context;
use crate::git::Git;
use crate::git::bundle::{Bundle, BundleBase, Reach, lfs_store};
use crate::git::history::is_object_id;
use crate::git::pack::is_partial;
use crate::git::submodules::{has_all_history, repositories_in};
use crate::model::reason::Unshelvable;
use crate::model::{Environment, ItemResult, Observer, OrCannot, Reason};

/// With reftable these are no files, so they are asked for by name.
const OWN_REFS: [&str; 8] = [
    "HEAD",
    "ORIG_HEAD",
    "AUTO_MERGE",
    "BISECT_HEAD",
    "CHERRY_PICK_HEAD",
    "MERGE_AUTOSTASH",
    "REBASE_HEAD",
    "REVERT_HEAD",
];

/// A bundle that is yet to be written.
pub(super) struct PlannedBundle {
    /// The git folder whose objects it has.
    pub(super) git_dir: PathBuf,
    pub(super) base_repository: PathBuf,
    /// Whether that folder has objects of its own, which are then left out of the archive.
    pub(super) is_thin: bool,
    pub(super) bundle: Bundle,
}

impl PlannedBundle {
    pub(super) fn git<'a>(&'a self, env: &'a Environment) -> Git<'a> {
        let git = Git::in_module(env, &self.git_dir);
        if self.is_thin { git.borrowing_from(&self.base_repository) } else { git }
    }

    /// What must be copied beside the bundle, where the base repository's objects cannot be linked.
    pub(super) fn base(&self, env: &Environment) -> ItemResult<BundleBase> {
        let refs = Git::in_module(env, &self.base_repository).refs(&["refs/remotes"])?;
        let published: Vec<_> = refs.into_values().map(|found| found.id).collect();
        self.git(env).plan_base(&self.bundle, &published)
    }

    fn bytes(&self, env: &Environment) -> ItemResult<u64> {
        let disk =
            |path: &Path| Some(path.ancestors().find_map(|its| its.metadata().ok())?.id().device);
        if disk(&self.base_repository) == disk(&env.shelf_folder()) {
            self.git(env).bundle_size(&self.bundle)
        } else {
            self.git(env).size_with_base(&self.bundle, &self.base(env)?)
        }
    }
}

pub(super) struct Histories {
    pub(super) bundles: Vec<PlannedBundle>,
    /// What is archived of its git folder.
    pub(super) listed: Vec<ListedFile>,
    /// What is archived of its repository's LFS store, which `git lfs prune` no longer keeps for it.
    pub(super) lfs_objects: Vec<PathBuf>,
    pub(super) bytes: u64,
}

impl Histories {
    pub(super) fn plan(packer: Packer, head: &str) -> Result<Self, Refusal> {
        let Packer { context: Context { env, .. }, observer, source } = packer;
        let ShelfSource { checkout, repository, .. } = source;
        let (mut bundles, mut lfs_objects) = (Vec::new(), Vec::new());
        if source.sort != SourceForm::Clone {
            let git = Git::in_module(env, &checkout.git_dir);
            let mut names = vec![head.to_owned()];
            let reach = if source.has_git_folder() {
                names.extend(named_in(&checkout.git_dir)?);
                names.extend(git.former_heads()?);
                names.extend(git.own_refs()?.into_values().map(|found| found.id));
                Reach::Worktree
            } else {
                Reach::Named
            };
            let kept: Vec<_> = source.kept.iter().map(String::as_str).collect();
            let bundle = git.plan_bundle(reach, names, &kept)?;
            if source.has_git_folder() {
                lfs_objects = git.lfs_objects(&bundle, repository)?;
            }
            let (git_dir, base_repository) = (checkout.git_dir.clone(), repository.clone());
            bundles.push(PlannedBundle { git_dir, base_repository, is_thin: false, bundle });
        }
        for inner in source.own_repositories()? {
            let git_dir = checkout.git_dir.join(&inner).components().collect();
            let base = source.is_lasting.then(|| repository.join(&inner).components().collect());
            bundles.extend(thin_repository(env, git_dir, base)?);
        }
        let thin: Vec<_> = bundles.iter().filter(|it| it.is_thin).map(|it| &*it.git_dir).collect();
        let listed = source.list_git_folder(&thin, observer)?;
        let mut bytes = listed.iter().map(ListedFile::archived_bytes).sum();
        for planned in &bundles {
            bytes += planned.bytes(env)?;
        }
        for file in lfs_objects.iter().map(|name| lfs_store(repository).join(name)) {
            bytes += file.metadata().or_cannot("read", &file)?.len();
        }
        Ok(Self { bundles, listed, lfs_objects, bytes })
    }
}

/// The bundle for a repository that goes with the tree. `None` means that it is archived whole.
fn thin_repository(
    env: &Environment,
    git_dir: PathBuf,
    base_repository: Option<PathBuf>,
) -> Result<Option<PlannedBundle>, Refusal> {
    if git_dir.join("worktrees").read_dir().is_ok_and(|mut admins| admins.next().is_some()) {
        return Err(Reason::Unshelvable(Unshelvable::HasWorktrees(git_dir)).into());
    }
    let is_usable = |base: &PathBuf| has_all_history(base) && !is_partial(&git_dir);
    let Some(base_repository) = base_repository.filter(is_usable) else {
        if git_dir.join("objects/info/alternates").exists() || git_dir.join("objects").is_symlink()
        {
            return Err(Reason::Unshelvable(Unshelvable::Borrows(git_dir)).into());
        }
        return Ok(None);
    };
    let refs =
        Git::in_module(env, &base_repository).refs(&["refs/heads", "refs/remotes", "refs/tags"])?;
    let kept: Vec<_> = refs.values().map(|found| found.id.as_str()).collect();
    let git = Git::in_module(env, &git_dir).borrowing_from(&base_repository);
    // A bundle passes over a ref that git cannot read, and that may be all that names a commit.
    git.check_all()?;
    let bundle = git.plan_bundle(Reach::Repository, named_in(&git_dir)?, &kept)?;
    Ok(Some(PlannedBundle { git_dir, base_repository, is_thin: true, bundle }))
}

/// Whatever looks like an object's id in git's files about an operation that is under way, such as a
/// rebase's list of commits.
fn named_in(git_dir: &Path) -> ItemResult<Vec<String>> {
    const FOLDERS: [&str; 3] = ["rebase-merge", "rebase-apply", "sequencer"];
    let is_left_out = |path: &Path| {
        let top = path.strip_prefix(git_dir).ok().and_then(|name| name.iter().next()?.to_str());
        // The other such files are named in capitals, as MERGE_HEAD is. What was only fetched is no work.
        top.is_none_or(|top| {
            top == "FETCH_HEAD" || !(FOLDERS.contains(&top) || top == top.to_uppercase())
        })
    };
    let mut names = BTreeSet::from(OWN_REFS.map(String::from));
    let listed = list(git_dir, &is_left_out, &())?;
    for ListedFile { name, .. } in listed.iter().filter(|its| its.metadata.is_file()) {
        let file = git_dir.join(name);
        let bytes = gleaner_fs::read_bounded(&file, 256 << 20).or_cannot("read", &file)?;
        let text = String::from_utf8_lossy(&bytes);
        // Only a list of steps has short ids.
        let is_a_list = ["git-rebase-todo", "todo", "done"].iter().any(|list| name.ends_with(list));
        let is_short_id =
            |word: &str| word.len() >= 4 && word.bytes().all(|it| it.is_ascii_hexdigit());
        let is_id = |word: &&str| is_object_id(word) || (is_a_list && is_short_id(word));
        names.extend(text.split_whitespace().filter(is_id).map(Into::into));
    }
    Ok(names.into_iter().collect())
}

impl ShelfSource {
    /// The repositories that go with it, relative to its git folder.
    fn own_repositories(&self) -> ItemResult<Vec<PathBuf>> {
        if !self.has_git_folder() {
            return Ok(Vec::new());
        }
        let top = &self.checkout.git_dir;
        let modules = repositories_in(top).or_cannot("read", top)?;
        Ok((self.sort == SourceForm::Clone).then(PathBuf::new).into_iter().chain(modules).collect())
    }

    /// Its git folder, without the objects of the `thin` repositories, and without a dead agent's lock.
    fn list_git_folder(
        &self,
        thin: &[&Path],
        observer: &dyn Observer,
    ) -> ItemResult<Vec<ListedFile>> {
        if !self.has_git_folder() {
            return Ok(Vec::new());
        }
        let top = &self.checkout.git_dir;
        let objects = thin.iter().map(|its| its.join("objects"));
        let left_out: Vec<_> = objects.chain([top.join("locked")]).collect();
        list(top, &|path| left_out.iter().any(|its| its == path), observer)
    }
}
