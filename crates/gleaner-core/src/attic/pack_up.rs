//! Writes the way back for what is about to go.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::path::Path;

use gleaner_fs::{Dir, copy_durably, create_private_folder};
use jiff::Timestamp;

use super::Parcel;
use super::record::{Record, SavedBranch, SavedTree};
use crate::Environment;
use crate::branches::survey::{BranchFacts, RepositoryFacts};
use crate::error::{Answer, cannot, if_present};
use crate::git::Git;
use crate::git::layout::Checkout;
use crate::git::settings::branch_of;
use crate::trees::contents::Contents;
use crate::trees::survey::TreeFacts;

/// What goes from one repository.
pub(crate) struct Going<'a> {
    pub(crate) repository: &'a RepositoryFacts,
    pub(crate) branches: Vec<&'a BranchFacts>,
    pub(crate) trees: Vec<(&'a TreeFacts, &'a Checkout, &'a Contents)>,
}

impl Going<'_> {
    pub(crate) fn pack_up(
        &self,
        env: &Environment,
        run: i64,
        created: Timestamp,
        number: usize,
    ) -> Answer<(Parcel, Record)> {
        let failure = |error: io::Error| cannot("write to", &super::attic(env), &error);
        let parcel = Parcel::create(env, run, created, number).map_err(failure)?;
        let RepositoryFacts { common_dir, path, bases, .. } = self.repository;

        let of_branches =
            self.branches.iter().flat_map(|branch| branch.former.iter().chain([&branch.tip]));
        let contents = || self.trees.iter().map(|(_, _, contents)| contents);
        let former: Vec<_> =
            contents().flat_map(|contents| &contents.former).map(String::as_str).collect();
        let former = Git::in_git_dir(env, common_dir).existing_commits(&former)?;
        let of_trees =
            contents().flat_map(|contents| contents.loose.iter().chain([&contents.head]));
        let commits: BTreeSet<_> =
            of_branches.chain(of_trees).chain(&former).map(String::as_str).collect();
        let bases: Vec<_> = bases.lasting().map(|base| base.tip.as_str()).collect();
        let pack = File::create_new(parcel.folder.join("objects.pack")).map_err(failure)?;
        Git::in_git_dir(env, common_dir).pack(
            &Vec::from_iter(commits),
            &bases,
            pack.try_clone().map_err(failure)?,
        )?;
        pack.sync_all().map_err(failure)?;

        let save_tree = |(number, tree)| save_tree(&parcel.folder.join("trees"), number, tree);
        let record = Record {
            common_dir: common_dir.as_path().into(),
            checkout: path.as_path().into(),
            branches: self
                .branches
                .iter()
                .map(|branch| self.save_branch(branch))
                .collect::<io::Result<_>>()
                .map_err(failure)?,
            trees: self
                .trees
                .iter()
                .copied()
                .enumerate()
                .map(save_tree)
                .collect::<io::Result<_>>()
                .map_err(failure)?,
            entries: Vec::new(),
            finished: false,
        };
        parcel.write_record(&record).map_err(failure)?;
        Ok((parcel, record))
    }

    fn save_branch(&self, branch: &BranchFacts) -> io::Result<SavedBranch> {
        let is_own = |key: &str| branch_of(key).is_some_and(|(name, _)| name == branch.name);
        let reflog = if_present(gleaner_fs::read_bounded(
            &self.repository.common_dir.join("logs/refs/heads").join(&branch.name),
            64 << 20,
        ))?;
        Ok(SavedBranch {
            name: branch.name.clone(),
            tip: branch.tip.clone(),
            settings: self
                .repository
                .settings
                .iter()
                .filter(|(key, _)| is_own(key))
                .cloned()
                .collect(),
            former: branch.former.clone(),
            reflog: reflog.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()),
        })
    }
}

fn save_tree(
    trees: &Path,
    number: usize,
    (facts, checkout, contents): (&TreeFacts, &Checkout, &Contents),
) -> io::Result<SavedTree> {
    let folder = trees.join(number.to_string());
    let admin = Dir::open_exact(&checkout.git_dir)?;
    let mut made = BTreeSet::from([trees.to_owned()]);
    let mut copy = |from: &Path, to: &Path| {
        let parent = to.parent().unwrap_or(to);
        create_private_folder(parent)?;
        made.extend(parent.ancestors().take_while(|above| *above != trees).map(Path::to_owned));
        copy_durably(from, to)
    };
    // The submodules hold nothing that their remotes do not.
    for entry in admin.list()?.iter().filter(|entry| entry.name != "modules") {
        copy(&checkout.git_dir.join(entry.name), &folder.join("admin").join(entry.name))?;
    }
    for file in &contents.copies {
        copy(&checkout.root.join(file), &folder.join("files").join(file))?;
    }
    made.iter().try_for_each(|folder| File::open(folder)?.sync_all())?;
    Ok(SavedTree {
        number,
        path: checkout.root.as_path().into(),
        identity: gleaner_fs::stat(&checkout.root)?.identity().to_string(),
        admin: checkout.git_dir.as_path().into(),
        admin_identity: admin.metadata()?.identity().to_string(),
        head: contents.head.clone(),
        branch: facts.branch.clone(),
        copies: contents.copies.iter().map(|file| file.as_path().into()).collect(),
        converted: contents
            .converted
            .iter()
            .map(|(file, conversion)| (file.as_path().into(), *conversion))
            .collect(),
    })
}
