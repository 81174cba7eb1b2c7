//! Puts one tree on the shelf, and proves that it comes back.

mod files;
mod histories;
mod note;
mod trial;

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use gleaner_fs::stat;

use super::contents::{self, Label, ShelfContents};
use crate::backup::shelf::contents::{COMMITS, GIT_FILES, History, LFS_FILES, Shape, ShelvedTree};
use crate::backup::shelf::draft::{Draft, Scratch};
use crate::backup::shelf::history::COPY;
use crate::backup::shelf::{self, FILES, ShelfRecord};
use crate::backup::tree::listing::{FileHashes, list, stamp};
use crate::config::Context;
use crate::git::Git;
use crate::git::bundle::lfs_store;
use crate::git::head::paused_operation;
use crate::git::identity::RepositoryIdentity;
use crate::git::layout::Checkout;
use crate::git::refs::HEADS;
use crate::git::settings::branch_of;
use crate::model::paths::identity_at;
use crate::model::reason::Unshelvable;
use crate::model::text::count;
use crate::model::{ItemError, ItemResult, Observer, OrCannot, Reason};
use files::{Changes, Files};
use histories::{Histories, PlannedBundle};

/// How the keys begin that a worktree needs of its repository's config, should it come back without that.
const OWN_CONFIG: [&str; 9] = [
    "remote.",
    "submodule.",
    "core.autocrlf",
    "core.eol",
    "core.filemode",
    "core.ignorecase",
    "core.precomposeunicode",
    "core.sparsecheckout",
    "core.symlinks",
];

/// Why a tree cannot be shelved.
#[derive(Debug)]
pub(crate) struct Refusal(pub(crate) Box<Reason>);

impl From<Reason> for Refusal {
    fn from(reason: Reason) -> Self {
        Self(reason.into())
    }
}

impl From<ItemError> for Refusal {
    fn from(error: ItemError) -> Self {
        Reason::Unread(error).into()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SourceForm {
    Worktree,
    Clone,
    /// One that git no longer knows.
    Folder,
}

/// A tree, and the repository against which it is shelved.
#[derive(Debug)]
pub(crate) struct ShelfSource {
    pub(crate) sort: SourceForm,
    /// A folder that git no longer knows is read through its repository's own git folder.
    pub(crate) checkout: Checkout,
    /// The git folder of the repository that stays.
    pub(crate) repository: PathBuf,
    /// That is no clone in an agent's place or a temp folder, so it can be trusted to keep history.
    pub(crate) is_lasting: bool,
    /// The tips of its base branches, whose history is left to it.
    pub(crate) kept: Vec<String>,
    pub(crate) outputs: HashSet<PathBuf>,
    pub(crate) has_only_leftovers: bool,
    /// The committed files that the survey has found to differ from their blobs, if it has looked. The others
    /// need not be read to sort them, since the trial compares every byte.
    pub(crate) differing: Option<HashSet<OsString>>,
}

impl ShelfSource {
    pub(crate) fn stamp(&self, observer: &dyn Observer) -> ItemResult<String> {
        let admin = (self.sort == SourceForm::Worktree).then_some(&*self.checkout.git_dir);
        stamp_of(&self.checkout.root, admin, &|path| self.outputs.contains(path), observer)
    }

    /// The stamp comes first, so that any change during the reading shows at the last look.
    pub(crate) fn shelve(
        &mut self,
        context: &Context,
        observer: &dyn Observer,
        run: Option<i64>,
    ) -> Result<(ShelfRecord, ShelfContents), Refusal> {
        let stamp = self.stamp(observer)?;
        let shelved = ShelfLoad::estimate(context, observer, self, 0)?.shelve(run, stamp);
        let has_failed_the_trial = shelved
            .as_ref()
            .is_err_and(|it| matches!(*it.0, Reason::Unread(ItemError::ReadsBackOtherwise(_))));
        if has_failed_the_trial && self.differing.take().is_some() {
            self.shelve(context, observer, run)
        } else {
            shelved
        }
    }

    fn has_git_folder(&self) -> bool {
        self.sort != SourceForm::Folder
    }
}

/// The stamp of the tree at `root`, and of a worktree's `admin` folder.
pub(crate) fn stamp_of(
    root: &Path,
    admin: Option<&Path>,
    is_output: &dyn Fn(&Path) -> bool,
    observer: &dyn Observer,
) -> ItemResult<String> {
    let mut listed = list(root, is_output, observer)?;
    if let Some(admin) = admin {
        listed.extend(list(admin, &|_| false, observer)?);
    }
    Ok(stamp(&listed))
}

/// What each step in reading one tree needs.
#[derive(Clone, Copy)]
struct Packer<'a> {
    context: &'a Context,
    observer: &'a dyn Observer,
    source: &'a ShelfSource,
}

/// All that a tree would put on the shelf.
pub(crate) struct ShelfLoad<'a> {
    packer: Packer<'a>,
    files: Files,
    histories: Histories,
    pub(crate) summary: String,
}

fn within_limit(context: &Context, need: u64) -> Result<(), Refusal> {
    match shelf::limit(&context.env, &context.config).filter(|&limit| need > limit) {
        Some(limit) => Err(Reason::Unshelvable(Unshelvable::TooLarge { need, limit }).into()),
        None => Ok(()),
    }
}

impl<'a> ShelfLoad<'a> {
    /// Reads the whole tree, and writes nothing.
    pub(crate) fn estimate(
        context: &'a Context,
        observer: &'a dyn Observer,
        source: &'a ShelfSource,
        unread_below: u64,
    ) -> Result<Self, Refusal> {
        let (packer, mut sorted) = (Packer { context, observer, source }, Vec::new());
        for head in source.possible_heads(&context.env)? {
            sorted.push(Files::sort(packer, &head, unread_below)?);
        }
        let files =
            sorted.into_iter().min_by_key(|files| files.own_bytes).ok_or(ItemError::NoCommit)?;
        let histories = Histories::plan(packer, &files.head)?;
        let summary = summary(packer, &files, &histories)?;
        let load = Self { packer, files, histories, summary };
        within_limit(context, load.bytes()).map(|()| load)
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.files.own_bytes + self.histories.bytes
    }

    /// When this returns a record, the tree can be made again from it, even after a power cut.
    fn shelve(
        self,
        run: Option<i64>,
        stamp: String,
    ) -> Result<(ShelfRecord, ShelfContents), Refusal> {
        let Packer { context, observer, source } = self.packer;
        let (env, checkout) = (&context.env, &source.checkout);
        let draft = Draft::begin(env, &checkout.root)?;
        draft.add_archive(FILES, &checkout.root, &self.files.own)?;
        if source.has_git_folder() {
            let names: Vec<_> = self.histories.listed.iter().map(|its| its.name.clone()).collect();
            draft.add_archive(GIT_FILES, &checkout.git_dir, &names)?;
        }
        if !self.histories.lfs_objects.is_empty() {
            let store = lfs_store(&source.repository);
            draft.add_archive(LFS_FILES, &store, &self.histories.lfs_objects)?;
        }
        let original = FileHashes::read(&checkout.root, &self.files.listed, observer)?;
        let tree = self.describe(&draft, original.hash(), stamp)?;
        within_limit(context, draft.bytes())?;

        trial::content((env, observer), &tree, &checkout.git_dir, &draft.path_of(FILES))?
            .compare(&original, &checkout.root)?;

        let in_a_clone = self.histories.listed.iter().filter(|_| source.sort == SourceForm::Clone);
        let in_a_clone: Vec<_> = in_a_clone.map(|its| Path::new(".git").join(&its.name)).collect();
        let names = self.files.listed.iter().map(|its| &its.name).chain(&in_a_clone);
        draft.note_extras(&checkout.root, names.map(|name| &**name))?;
        let instructions = note::instructions(&tree, &draft.folder())?;
        let label = Label {
            path: (*checkout.root).into(),
            identity: identity_at(&checkout.root).or_cannot("read", &checkout.root)?,
            run,
            summary: self.summary,
            leftovers: source.has_only_leftovers,
            sort: contents::Sort::Tree(tree.clone().into()),
        };
        Ok(draft.finish(label, &instructions)?)
    }

    fn describe(&self, draft: &Draft, content: String, stamp: String) -> ItemResult<ShelvedTree> {
        let Self { packer: Packer { context, source, .. }, files, histories, .. } = self;
        let (env, admin) = (&context.env, &source.checkout.git_dir);
        let (shape, mut settings) = match source.sort {
            SourceForm::Worktree => {
                let admin_identity = identity_at(admin).or_cannot("read", admin)?;
                let settings = Git::in_git_dir(env, &source.repository).settings()?;
                (Shape::Worktree { admin: (**admin).into(), admin_identity }, settings)
            }
            SourceForm::Clone => (Shape::Clone, Vec::new()),
            SourceForm::Folder => (Shape::Folder, Vec::new()),
        };
        let git = Git::in_module(env, admin);
        let branch = if source.has_git_folder() { git.current_branch()? } else { None };
        let is_needed = |key: &str| OWN_CONFIG.iter().any(|start| key.starts_with(start));
        let config = settings.iter().filter(|(key, _)| is_needed(key)).cloned().collect();
        settings.retain(|(key, _)| {
            branch_of(key).is_some_and(|(name, _)| Some(name) == branch.as_deref())
        });
        let write = |(number, planned)| self.write_bundle(draft, number, planned);
        Ok(ShelvedTree {
            shape,
            repository: (*source.repository).into(),
            repository_id: RepositoryIdentity::of(env, &source.repository),
            config,
            head: files.head.clone(),
            branch,
            settings,
            submodules: files.submodules.clone(),
            histories: (0..).zip(&histories.bundles).map(write).collect::<ItemResult<_>>()?,
            converted: files.converted.clone(),
            modes: files.modes.clone(),
            content,
            stamp,
            git_folder_mode: stat(admin).or_cannot("read", admin)?.permissions,
        })
    }

    fn write_bundle(
        &self,
        draft: &Draft,
        number: usize,
        plan: &PlannedBundle,
    ) -> ItemResult<History> {
        let (env, source) = (&self.packer.context.env, self.packer.source);
        let (git, top) = (plan.git(env), &source.checkout.git_dir);
        let is_top = plan.git_dir == *top;
        let name = if is_top { COMMITS.to_owned() } else { format!("submodule-{number}.bundle") };
        let head = if is_top { Some(self.files.head.clone()) } else { git.head()? };
        let mut branches = git.refs(&["refs/heads"])?;
        if !plan.is_thin {
            let own = git.current_branch()?.filter(|_| source.has_git_folder());
            branches.retain(|full, _| full.strip_prefix(HEADS) == own.as_deref());
        }
        let refs = branches.iter().map(|(full, found)| (found.id.as_str(), full.clone()));
        let refs: Vec<_> =
            head.as_deref().map(|id| (id, "HEAD".to_owned())).into_iter().chain(refs).collect();
        let file = (draft.create(&name)?, &*draft.path_of(&name));
        git.write_bundle(&plan.bundle, &refs, file, &Scratch::on_shelf(env)?.path())?;
        let below_top = plan.git_dir.strip_prefix(top).ok();
        let history = History {
            bundle: name,
            base_repository: (*plan.base_repository).into(),
            bases: plan.bundle.bases.clone(),
            thin_repository: below_top.filter(|_| plan.is_thin).map(Into::into),
            cut: Git::in_module(env, &plan.base_repository).cut()?,
        };
        let folder = history.folder_in(&draft.folder());
        if !history.bases.is_empty() {
            match history.link(env, &draft.room) {
                Ok(linked) => linked.move_to(&folder).or_cannot("make", &folder),
                Err(_) => git.write_base((&plan.bundle, &plan.base(env)?), &folder, COPY),
            }?;
        }
        Ok(history)
    }
}

/// "2 changed files, 1 untracked file, staged changes, 3 commits"
fn summary(packer: Packer, files: &Files, histories: &Histories) -> ItemResult<String> {
    let Packer { context, source, .. } = packer;
    let Changes { changed, deleted, added, ignored } = files.changes;
    let numbers = [
        (changed, "changed file"),
        (deleted, "deleted file"),
        (added, "new file"),
        (ignored, "ignored file"),
    ];
    let present = numbers.into_iter().filter(|&(number, _)| number > 0);
    let mut parts: Vec<_> = present.map(|(number, noun)| count(number, noun)).collect();
    if source.has_git_folder() {
        let git = Git::in_checkout(&context.env, &source.checkout);
        let tree = git.call(["rev-parse", "HEAD^{tree}"]).lines::<Vec<_>>()?.pop();
        parts.extend(
            git.committed_files(tree.as_deref())?.is_err().then(|| "staged changes".to_owned()),
        );
        let paused = paused_operation(&source.checkout.git_dir);
        parts.extend(paused.map(|operation| format!("{operation} under way")));
    }
    let commits = histories.bundles.iter().map(|planned| planned.bundle.commits).sum();
    parts.extend((commits > 0).then(|| count(commits, "commit")));
    Ok(if parts.is_empty() { "no changes".to_owned() } else { parts.join(", ") })
}
