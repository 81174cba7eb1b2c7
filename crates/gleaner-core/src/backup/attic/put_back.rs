//! Takes branches and trees out of an attic record. The record is left as it is, so that
//! each can come back again, and nothing is overwritten.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use gleaner_fs::{bytes_of, copy_file, link_or_copy_file, mirror};

use super::contents::{AtticContents, SavedBranch, SavedSubmodule, SavedTree, ThinModule};
use super::{AtticRecord, module_pack};
use crate::backup::tree::write_files::FileWriter;
use crate::backup::tree::{TreeFormat, TreeImage};
use crate::git::Git;
use crate::git::refs::{HEADS, Refs};
use crate::model::paths::is_in_place;
use crate::model::{Environment, ItemError, ItemResult, OrCannot};

/// In a tree's folder in its record: a byte for each time that it has come back.
const TALLY: &str = "restored";

/// An attic record that has been read.
#[derive(Clone, Copy)]
pub(crate) struct InAttic<'a> {
    pub(crate) env: &'a Environment,
    pub(crate) record: &'a AtticRecord,
    pub(crate) contents: &'a AtticContents,
}

impl<'a> InAttic<'a> {
    fn git(self) -> Git<'a> {
        Git::in_git_dir(self.env, &self.contents.common_dir)
    }

    /// Fails if its repository has gone, or another has taken that path.
    pub(crate) fn check_repository(self) -> ItemResult<()> {
        let AtticContents { common_dir, repository_id, checkout, .. } = self.contents;
        let is_there = common_dir.is_dir()
            && repository_id.as_ref().map_or(Ok(true), |id| id.is_that_of(self.env, common_dir))?;
        if is_there { Ok(()) } else { Err(ItemError::RepositoryMoved(checkout.to_path_buf())) }
    }

    /// Gives the repository the commits of the record's branches and trees.
    pub(crate) fn load(self) -> ItemResult<()> {
        self.git().unpack(&self.record.folder.join("objects.pack"))?;
        self.git().cut_again(&self.contents.cut)
    }

    /// The branches that its repository has now.
    pub(crate) fn present_branches(self) -> ItemResult<Refs> {
        self.git().refs(&["refs/heads"])
    }

    /// Makes the `absent` branches again, and returns a result for each.
    pub(crate) fn put_back_branches(self, absent: &[&SavedBranch]) -> Vec<ItemResult<()>> {
        let git = self.git();
        let all = git.check_whole(&absent.iter().map(|its| &*its.tip).collect::<Vec<_>>());
        let check =
            |branch: &&SavedBranch| all.clone().or_else(|_| git.check_whole(&[&branch.tip]));
        let mut results: Vec<_> = absent.iter().map(check).collect();
        let (whole, own_results): (Vec<&SavedBranch>, Vec<_>) =
            absent.iter().copied().zip(&mut results).filter(|(_, result)| result.is_ok()).unzip();
        // Settings and reflogs first: if this is cut short, the branch is still absent next time.
        let settings =
            git.add_sections(&whole.iter().flat_map(|its| &its.settings).collect::<Vec<_>>());
        for branch in &whole {
            // A branch does without its reflog.
            let _ = self.put_back_reflog(branch);
        }
        let tips: Vec<_> = whole.iter().map(|its| (&*its.name, &*its.tip)).collect();
        let created = (settings.and_then(|()| git.flush()))
            .map_or_else(|why| vec![Err(why); tips.len()], |()| git.swap_branches("create", &tips));
        let flushed = git.flush();
        let is_absent = |name: &&str| {
            let full = format!("{HEADS}{name}");
            git.refs(&[&full]).is_ok_and(|refs| !refs.contains_key(&full))
        };
        let failed = tips.iter().zip(&created).filter(|(_, result)| result.is_err());
        let failed: Vec<_> = failed.map(|((name, _), _)| *name).filter(is_absent).collect();
        if !failed.is_empty() {
            let _ = git.remove_sections(&failed);
        }
        for (result, created) in own_results.into_iter().zip(created) {
            *result = created.and(flushed.clone());
        }
        results
    }

    fn put_back_reflog(self, branch: &SavedBranch) -> io::Result<()> {
        let file = self.contents.common_dir.join("logs/refs/heads").join(&branch.name);
        let Some((text, folder)) = branch.reflog.as_ref().zip(file.parent()) else { return Ok(()) };
        fs::create_dir_all(folder)?;
        // One that is there is another branch's, unless a power cut has left it empty.
        let mut log = File::options().append(true).create(true).open(&file)?;
        if log.metadata()?.len() == 0 { log.write_all(text.as_bytes()) } else { Ok(()) }
    }

    pub(in crate::backup) fn image_of(self, tree: &'a SavedTree) -> TreeImage<'a> {
        TreeImage {
            env: self.env,
            path: &tree.path,
            identity: &tree.identity,
            admin: Some((&tree.admin, &tree.admin_identity)),
            repository: &self.contents.common_dir,
            head: &tree.head,
            branch: tree.branch.as_deref(),
            settings: &[],
            submodules: tree.submodules.iter().map(|saved| saved.submodule.clone()).collect(),
            converted: &tree.converted,
            modes: &tree.modes,
            extras: &tree.extras,
            parents: &tree.parents,
            format: TreeFormat::Attic(AtticTree { attic: self, tree }),
        }
    }
}

/// The attic's side of a [`TreeImage`].
#[derive(Clone, Copy)]
pub(crate) struct AtticTree<'a> {
    pub(crate) attic: InAttic<'a>,
    tree: &'a SavedTree,
}

impl AtticTree<'_> {
    fn folder(self) -> PathBuf {
        self.attic.record.tree_folder(self.tree.number)
    }

    /// Makes its admin folder in `draft`, and returns a name for that.
    pub(crate) fn fill_admin(self, draft: &Path) -> ItemResult<PathBuf> {
        let AtticContents { common_dir, repository_id, .. } = self.attic.contents;
        self.copy_admin(draft).or_cannot("write to", common_dir)?;
        for (position, module) in self.tree.thin_modules.iter().enumerate() {
            self.fill_module(draft, position, module)?;
        }
        // No name is used twice: a tree that came back and was moved still names its admin folder, even
        // once git has pruned that. So may a worktree of the clone that was here before.
        let mut name = self.tree.admin.file_name().unwrap_or_default().to_owned();
        let times = self.folder().join(TALLY).metadata().map_or(0, |tally| tally.len());
        if times > 0 || repository_id.as_ref().is_some_and(|its| !its.is_of_the_folder(common_dir))
        {
            name.push(format!("-again-{times}"));
        }
        Ok(name.into())
    }

    fn copy_admin(self, draft: &Path) -> io::Result<()> {
        // Git never changes an object's file, and makes it read-only.
        let file = |from: &Path, to: &Path| {
            let is_object = from.metadata()?.permissions().readonly();
            if is_object { link_or_copy_file(from, to) } else { copy_file(from, to) }
        };
        let saved = self.folder().join("admin");
        for entry in saved.read_dir()? {
            let entry = entry?;
            // The agent that had locked it is gone.
            if entry.file_name() != "locked" {
                mirror(&entry.path(), &draft.join(entry.file_name()), &file)?;
            }
        }
        fs::set_permissions(draft, saved.metadata()?.permissions())
    }

    fn fill_module(self, admin: &Path, position: usize, module: &ThinModule) -> ItemResult<()> {
        let git_dir = admin.join(&*module.git_dir);
        fs::create_dir_all(git_dir.join("objects/pack")).or_cannot("write to", &git_dir)?;
        let git = Git::in_module(self.attic.env, &git_dir).borrowing_from(&module.main_copy);
        git.unpack(&module_pack(&self.folder(), position))
            .and_then(|()| git.forget_what_is_lost())
            .and_then(|()| git.stop_borrowing())
            .map_err(|why| ItemError::MainCopyLost {
                main_copy: module.main_copy.to_path_buf(),
                cause: why.into(),
            })
    }

    /// Adds what its commits do not give. Its `.git` files are as they were, and so may need to be repointed.
    pub(crate) fn add_files(self, writer: &mut FileWriter, admin: &Path) -> ItemResult<()> {
        let Self { tree, .. } = self;
        // Git makes both paths between a worktree and its admin folder relative, or neither.
        let former = tree.pointer.as_ref().map_or_else(
            || fs::read(admin.join("gitdir")).unwrap_or_default(),
            |pointer| bytes_of(&**pointer).into(),
        );
        writer.pointer(Path::new(""), &former)?;
        for SavedSubmodule { submodule, pointer } in &tree.submodules {
            writer.pointer(&submodule.path, bytes_of(&**pointer))?;
        }
        for file in &tree.copies {
            let saved = self.folder().join("files").join(&**file);
            let link = tree.hard_links.iter().find(|link| *link.file == **file);
            // An attic on another filesystem has only a copy, but the file itself may still be there.
            let original = link.and_then(|link| {
                link.original.as_deref().filter(|original| is_in_place(original, &link.identity))
            });
            writer.copy(original.unwrap_or(&saved), file, link.is_some())?;
        }
        tree.modes.empty_folders.iter().try_for_each(|folder| writer.folder(folder))
    }

    /// Counts that it has come back, and adds to `standing` what the user has yet to do.
    pub(crate) fn arrived(self, standing: String) -> String {
        // If this fails a name may come twice, as it may with git itself.
        let tally = File::options().append(true).create(true).open(self.folder().join(TALLY));
        let _ = tally.and_then(|mut tally| tally.write_all(b"\n"));
        if self.tree.submodules.is_empty() && self.tree.path.join(".gitmodules").exists() {
            return format!("{standing}; git submodule update --init fetches its submodules");
        }
        standing
    }
}
