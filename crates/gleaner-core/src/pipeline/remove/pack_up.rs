//! Writes the way back for what is about to go.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;

use crate::git::Git;
use crate::git::layout::Checkout;
use crate::git::settings::branch_of;
use crate::kinds::branches::survey::{BranchFacts, RepositoryFacts};
use crate::kinds::trees::contents::Contents;
use crate::kinds::trees::save::TreeSaver;
use crate::kinds::trees::survey::TreeFacts;
use crate::model::cannot;
use crate::model::error::if_present;
use crate::model::{Answer, Environment};
use crate::state::attic::Parcel;
use crate::state::attic::record::{Record, SavedBranch};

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
        number: usize,
    ) -> Answer<(Parcel, Record)> {
        let failure =
            |error: io::Error| cannot("write to", &crate::state::attic::attic(env), &error);
        let parcel = Parcel::create(env, run, number).map_err(failure)?;
        let RepositoryFacts { common_dir, path, .. } = self.repository;
        let git = Git::in_git_dir(env, common_dir);

        let of_branches =
            self.branches.iter().flat_map(|branch| branch.former.iter().chain([&branch.tip]));
        let contents = || self.trees.iter().map(|(_, _, contents)| contents);
        let former: Vec<_> =
            contents().flat_map(|contents| &contents.former).map(String::as_str).collect();
        let former = git.existing_commits(&former)?;
        let of_trees =
            contents().flat_map(|contents| contents.loose.iter().chain([&contents.head]));
        let commits: BTreeSet<_> =
            of_branches.chain(of_trees).chain(&former).map(String::as_str).collect();
        let commits = Vec::from_iter(commits);
        let staying = self.repository.staying_history(git, &commits);
        let pack = File::create_new(parcel.folder.join("objects.pack")).map_err(failure)?;
        let staying: Vec<_> = staying.iter().map(String::as_str).collect();
        git.pack(&commits, &staying, pack.try_clone().map_err(failure)?)?;
        pack.sync_all().map_err(failure)?;

        let mut saver = TreeSaver::new(env, &parcel);
        let record = Record {
            common_dir: common_dir.as_path().into(),
            checkout: path.as_path().into(),
            branches: self
                .branches
                .iter()
                .map(|branch| self.save_branch(branch))
                .collect::<io::Result<_>>()
                .map_err(failure)?,
            trees: (self.trees.iter().enumerate())
                .map(|(number, tree)| saver.save(number, *tree))
                .collect::<Answer<_>>()?,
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
