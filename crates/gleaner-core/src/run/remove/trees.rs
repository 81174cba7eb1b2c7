//! Puts into an attic record what git cannot give back of a worktree.
//!
//! Files enter by hard links where they can, so that collecting never needs more room than it had. Files
//! that are alike are kept once for all the trees of an attic record.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::path::{Path, PathBuf};

use gleaner_fs::{
    Outlast, Room, as_path, create_private_folder, flush_filesystem, mirror, mirror_except,
    sync_folder,
};

use crate::backup::attic::contents::{SavedLink, SavedSubmodule, SavedTree, ThinModule};
use crate::backup::attic::{AtticRecord, module_pack};
use crate::backup::extras::{Parents, SavedExtras};
use crate::backup::tree::listing::list;
use crate::git::Git;
use crate::git::layout::Checkout;
use crate::git::module::lasting_tips;
use crate::git::submodules::{Module, Submodule};
use crate::kinds::trees::contents::Contents;
use crate::kinds::trees::copies::{Copy, Likeness};
use crate::kinds::trees::survey::TreeFacts;
use crate::model::paths::identity_at;
use crate::model::{Environment, ItemResult, OrCannot, cannot};
use crate::state::Unknown;

type Tree<'a> = (&'a TreeFacts, &'a Checkout, &'a Contents);

pub(super) struct TreeSaver<'a> {
    env: &'a Environment,
    attic_record: &'a AtticRecord,
    kept: HashMap<Likeness<'a>, PathBuf>,
    outlast: Outlast,
}

impl<'a> TreeSaver<'a> {
    /// They are on the disk when this returns.
    pub(super) fn save_all(
        env: &'a Environment,
        attic_record: &'a AtticRecord,
        trees: &[Tree<'a>],
    ) -> ItemResult<Vec<SavedTree>> {
        /// About so many files and folders has a worktree's admin folder.
        const ADMIN: usize = 10;
        let files = trees.iter().map(|(_, _, contents)| ADMIN + contents.copies.len()).sum();
        let outlast = Outlast::for_each_of(files);
        let mut saver = Self { env, attic_record, kept: HashMap::new(), outlast };
        let all = trees
            .iter()
            .enumerate()
            .map(|(number, &tree)| saver.save(number, tree))
            .collect::<ItemResult<_>>()?;
        if outlast == Outlast::Kill {
            flush_filesystem(&attic_record.folder).or_cannot("write to", &attic_record.folder)?;
        }
        Ok(all)
    }

    fn save(
        &mut self,
        number: usize,
        (facts, checkout, contents): Tree<'a>,
    ) -> ItemResult<SavedTree> {
        let folder = self.attic_record.tree_folder(number);
        let failure = |error: io::Error| cannot("write to", &folder, &error);
        create_private_folder(&folder).map_err(failure)?;
        let thin = |module: &Module| {
            let main_copy = module.main_copy.as_deref()?.into();
            Some(ThinModule { git_dir: (*module.git_dir).into(), main_copy })
        };
        let thin_modules: Vec<_> = contents.modules.iter().filter_map(thin).collect();
        for (position, module) in thin_modules.iter().enumerate() {
            self.pack_module(checkout, module, &module_pack(&folder, position))?;
        }
        let objects_of = |it: &ThinModule| checkout.git_dir.join(&*it.git_dir).join("objects");
        let is_packed = |path: &Path| thin_modules.iter().any(|it| objects_of(it) == path);
        let room = Room::at(&folder).map_err(failure)?;
        let outlast = self.outlast;
        let keep = |from: &Path, to: &Path| room.link_or_copy(from, to, outlast);
        mirror_except(&checkout.git_dir, &folder.join("admin"), &is_packed, (&keep, outlast))
            .and_then(|()| self.keep_copies(&checkout.root, &contents.copies, (&folder, &room)))
            .map_err(failure)?;

        let identity = |path| identity_at(path).map_err(failure);
        let is_output = |path: &Path| facts.outputs.iter().any(|its| its.candidate.path == path);
        let listed = list(&checkout.root, &is_output, &())?;
        let pointer_in = |folder: &Path| {
            gleaner_fs::read_bounded(&checkout.root.join(folder).join(".git"), 64 << 10)
        };
        let save_submodule = |submodule: &Submodule| {
            let pointer = as_path(&pointer_in(&submodule.path)?).into();
            Ok(SavedSubmodule { submodule: submodule.clone(), pointer })
        };
        let save_link = |copy: &Copy| SavedLink {
            file: (*copy.file).into(),
            identity: copy.metadata.identity().to_string(),
            original: copy.original.as_deref().map(Into::into),
        };
        let Contents { copies, converted, submodules, .. } = contents;
        let submodules: io::Result<_> = submodules.iter().map(save_submodule).collect();
        Ok(SavedTree {
            number,
            path: (*checkout.root).into(),
            identity: identity(&checkout.root)?,
            admin: (*checkout.git_dir).into(),
            admin_identity: identity(&checkout.git_dir)?,
            head: contents.head.clone(),
            branch: facts.branch.clone(),
            copies: copies.iter().map(|copy| (*copy.file).into()).collect(),
            converted: converted.iter().map(|(file, how)| ((**file).into(), *how)).collect(),
            modes: contents.modes.clone(),
            hard_links: copies.iter().filter(|it| it.is_hard_linked()).map(save_link).collect(),
            thin_modules,
            submodules: submodules.map_err(failure)?,
            pointer: pointer_in(Path::new("")).ok().map(|text| as_path(&text).into()),
            extras: SavedExtras::read(&checkout.root, listed.iter().map(|its| &*its.name))?,
            parents: Parents::read(checkout.root.parent(), self.env.home()),
            unknown: Unknown::new(),
        })
    }

    /// Packs what the main checkout's copy does not have for good.
    fn pack_module(&self, checkout: &Checkout, module: &ThinModule, pack: &Path) -> ItemResult<()> {
        let lasting = lasting_tips(self.env, &module.main_copy)?;
        let bases: Vec<_> = lasting.iter().map(String::as_str).collect();
        let git_dir = checkout.git_dir.join(&*module.git_dir);
        let git = Git::in_module(self.env, &git_dir);
        git.borrowing_from(&module.main_copy).pack_everything(&bases, pack)
    }

    fn keep_copies(
        &mut self,
        tree: &Path,
        copies: &'a [Copy],
        (folder, room): (&Path, &Room),
    ) -> io::Result<()> {
        let mut folders =
            BTreeSet::from([folder.to_owned(), self.attic_record.folder.join("trees")]);
        for copy in copies {
            let kept = folder.join("files").join(&copy.file);
            let parent = kept.parent().unwrap_or(folder);
            create_private_folder(parent)?;
            let above = parent.ancestors().take_while(|above| *above != folder);
            folders.extend(above.map(Path::to_owned));
            let own = tree.join(&copy.file);
            let alike =
                copy.likeness().and_then(|likeness| self.kept.insert(likeness, kept.clone()));
            mirror(alike.as_ref().unwrap_or(&own), &kept, &|from, to| {
                room.link_or_copy(from, to, self.outlast)
            })?;
        }
        folders
            .iter()
            .filter(|_| self.outlast == Outlast::PowerCut)
            .try_for_each(|folder| sync_folder(folder))
    }
}
