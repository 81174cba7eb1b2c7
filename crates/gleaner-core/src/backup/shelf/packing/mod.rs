//! Puts one tree on the shelf, and proves that it comes back.

mod files;
mod histories;
mod note;
mod trial;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use gleaner_fs::stat;

use super::contents::{self, Label, ShelfContents};
use crate::backup::shelf::draft::{Draft, Scratch};
use crate::backup::shelf::history::COPY;
use crate::backup::shelf::tree::{COMMITS, GIT_FILES, History, LFS_FILES, Shape, ShelvedTree};
use crate::backup::shelf::{self, FILES, ShelfRecord};
use crate::backup::tree::listing::{FileHashes, list, stamp};
use crate::config::Context;
use crate::git::Git;
use crate::git::bundle::lfs_store;
use crate::git::head::paused_operation;
use crate::git::identity::RepositoryId;
use crate::git::layout::Checkout;
use crate::git::refs::HEADS;
use crate::git::settings::branch_of;
use crate::model::reason::Unshelvable;
use crate::model::text::count;
use crate::model::{Environment, ItemError, ItemResult, Observer, Reason, cannot};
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
}

impl ShelfSource {
    pub(crate) fn stamp(&self, observer: &dyn Observer) -> ItemResult<String> {
        let admin = (self.sort == SourceForm::Worktree).then_some(&*self.checkout.git_dir);
        stamp_of(&self.checkout.root, admin, &|path| self.outputs.contains(path), observer)
    }

    /// The stamp comes first, so that any change during the reading shows at the last look.
    pub(crate) fn shelve(
        &self,
        context: &Context,
        observer: &dyn Observer,
        run: Option<i64>,
    ) -> Result<(ShelfRecord, ShelfContents), Refusal> {
        let stamp = self.stamp(observer)?;
        ShelfLoad::estimate(context, observer, self, 0)?.shelve(context, observer, run, stamp)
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
    listed.extend(
        admin.map(|admin| list(admin, &|_| false, observer)).transpose()?.into_iter().flatten(),
    );
    Ok(stamp(&listed))
}

/// All that a tree would put on the shelf.
pub(crate) struct ShelfLoad<'a> {
    source: &'a ShelfSource,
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
        context: &Context,
        observer: &dyn Observer,
        source: &'a ShelfSource,
        unread_below: u64,
    ) -> Result<Self, Refusal> {
        let mut sorted = Vec::new();
        for head in source.possible_heads(&context.env)? {
            sorted.push(Files::sort(context, observer, source, &head, unread_below)?);
        }
        let files =
            sorted.into_iter().min_by_key(|files| files.own_bytes).ok_or(ItemError::NoCommit)?;
        let histories = Histories::plan(context, observer, source, &files.head)?;
        let summary = summary(&context.env, source, &files, &histories)?;
        let load = Self { source, files, histories, summary };
        within_limit(context, load.bytes()).map(|()| load)
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.files.own_bytes + self.histories.bytes
    }

    /// When this returns a record, the tree can be made again from it, even after a power cut.
    pub(crate) fn shelve(
        self,
        context: &Context,
        observer: &dyn Observer,
        run: Option<i64>,
        stamp: String,
    ) -> Result<(ShelfRecord, ShelfContents), Refusal> {
        let (env, checkout) = (&context.env, &self.source.checkout);
        let draft = Draft::begin(env, &checkout.root)?;
        draft.add_archive(FILES, &checkout.root, &self.files.own)?;
        if self.source.has_git_folder() {
            let names: Vec<_> = self.histories.listed.iter().map(|its| its.name.clone()).collect();
            draft.add_archive(GIT_FILES, &checkout.git_dir, &names)?;
        }
        if !self.histories.lfs_objects.is_empty() {
            draft.add_archive(
                LFS_FILES,
                &lfs_store(&self.source.repository),
                &self.histories.lfs_objects,
            )?;
        }
        let original = FileHashes::read(&checkout.root, &self.files.listed, observer)?;
        let tree = self.describe(env, &draft, original.hash(), stamp)?;
        within_limit(context, draft.bytes())?;

        trial::content((env, observer), &tree, &checkout.git_dir, &draft.path_of(FILES))?
            .compare(&original, &checkout.root)?;

        let in_a_clone =
            self.histories.listed.iter().filter(|_| self.source.sort == SourceForm::Clone);
        let in_a_clone: Vec<_> = in_a_clone.map(|its| Path::new(".git").join(&its.name)).collect();
        let names = self.files.listed.iter().map(|its| &its.name).chain(&in_a_clone);
        draft.note_extras(&checkout.root, names.map(|name| &**name))?;
        let instructions = note::instructions(&tree, &draft.folder())?;
        let label = Label {
            path: (*checkout.root).into(),
            identity: identity(&checkout.root)?,
            run,
            summary: self.summary,
            leftovers: self.source.has_only_leftovers,
            sort: contents::Sort::Tree(tree.clone().into()),
        };
        Ok(draft.finish(label, &instructions)?)
    }

    fn describe(
        &self,
        env: &Environment,
        draft: &Draft,
        content: String,
        stamp: String,
    ) -> ItemResult<ShelvedTree> {
        let Self { source, files, histories, .. } = self;
        let admin = &source.checkout.git_dir;
        let (shape, mut settings) = match source.sort {
            SourceForm::Worktree => (
                Shape::Worktree { admin: (**admin).into(), admin_identity: identity(admin)? },
                Git::in_git_dir(env, &source.repository).settings()?,
            ),
            SourceForm::Clone => (Shape::Clone, Vec::new()),
            SourceForm::Folder => (Shape::Folder, Vec::new()),
        };
        let branch = if source.has_git_folder() {
            Git::in_module(env, admin).current_branch()?
        } else {
            None
        };
        let is_needed = |key: &str| OWN_CONFIG.iter().any(|start| key.starts_with(start));
        let config = settings.iter().filter(|(key, _)| is_needed(key)).cloned().collect();
        settings.retain(|(key, _)| {
            branch_of(key).is_some_and(|(name, _)| Some(name) == branch.as_deref())
        });
        let write = |(number, planned)| self.write_bundle(env, draft, number, planned);
        Ok(ShelvedTree {
            shape,
            repository: (*source.repository).into(),
            repository_id: RepositoryId::of(env, &source.repository),
            config,
            head: files.head.clone(),
            branch,
            settings,
            submodules: files.submodules.clone(),
            histories: histories
                .bundles
                .iter()
                .enumerate()
                .map(write)
                .collect::<ItemResult<_>>()?,
            converted: files.converted.clone(),
            modes: files.modes.clone(),
            content,
            stamp,
            git_folder_mode: stat(admin)
                .map_err(|error| cannot("read", admin, &error))?
                .permissions,
        })
    }

    fn write_bundle(
        &self,
        env: &Environment,
        draft: &Draft,
        number: usize,
        planned: &PlannedBundle,
    ) -> ItemResult<History> {
        let (git, top) = (planned.git(env), &self.source.checkout.git_dir);
        let is_top = planned.git_dir == *top;
        let name = if is_top { COMMITS.to_owned() } else { format!("submodule-{number}.bundle") };
        let head = if is_top { Some(self.files.head.clone()) } else { git.head()? };
        let mut branches = git.refs(&["refs/heads"])?;
        if !planned.is_thin {
            let own = git.current_branch()?.filter(|_| self.source.has_git_folder());
            branches.retain(|full, _| full.strip_prefix(HEADS) == own.as_deref());
        }
        let refs = branches.iter().map(|(full, found)| (found.id.as_str(), full.clone()));
        let refs: Vec<_> =
            head.as_deref().map(|id| (id, "HEAD".to_owned())).into_iter().chain(refs).collect();
        let file = (draft.create(&name)?, &*draft.path_of(&name));
        git.write_bundle(&planned.bundle, &refs, file, &scratch(env)?.path())?;
        let history = History {
            bundle: name,
            base_repository: (*planned.base_repository).into(),
            bases: planned.bundle.bases.clone(),
            thin_repository: planned
                .git_dir
                .strip_prefix(top)
                .ok()
                .filter(|_| planned.is_thin)
                .map(Into::into),
            cut: Git::in_module(env, &planned.base_repository).cut()?,
        };
        let folder = history.folder_in(&draft.folder());
        if !history.bases.is_empty() {
            match history.link(env, &draft.room) {
                Ok(linked) => {
                    linked.move_to(&folder).map_err(|error| cannot("make", &folder, &error))
                }
                Err(_) => git.write_base((&planned.bundle, &planned.base(env)?), &folder, COPY),
            }?;
        }
        Ok(history)
    }
}

fn scratch(env: &Environment) -> ItemResult<Scratch> {
    let trash_folder = env.shelf_folder();
    Scratch::new_folder(&trash_folder).map_err(|error| cannot("write to", &trash_folder, &error))
}

fn identity(path: &Path) -> ItemResult<String> {
    stat(path)
        .map(|found| found.identity().to_string())
        .map_err(|error| cannot("read", path, &error))
}

/// "2 changed files, 1 untracked file, staged changes, 3 commits"
fn summary(
    env: &Environment,
    source: &ShelfSource,
    files: &Files,
    histories: &Histories,
) -> ItemResult<String> {
    let Changes { changed, deleted, added, ignored } = files.changes;
    let numbers = [
        (changed, "changed file"),
        (deleted, "deleted file"),
        (added, "new file"),
        (ignored, "ignored file"),
    ];
    let mut parts: Vec<_> = numbers
        .iter()
        .filter(|(number, _)| *number > 0)
        .map(|&(number, noun)| count(number, noun))
        .collect();
    if source.has_git_folder() {
        let git = Git::in_checkout(env, &source.checkout);
        parts.extend(git.committed_files(None)?.is_err().then(|| "staged changes".to_owned()));
        parts.extend(
            paused_operation(&source.checkout.git_dir)
                .map(|operation| format!("{operation} under way")),
        );
    }
    let commits = histories.bundles.iter().map(|planned| planned.bundle.commits).sum();
    parts.extend((commits > 0).then(|| count(commits, "commit")));
    Ok(if parts.is_empty() { "no changes".to_owned() } else { parts.join(", ") })
}
