//! Writes the backup for trees and branches. Those of one repository share an attic record, and so one pack
//! of commits.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io;

use gleaner_fs::Room;

use super::Removal;
use super::trees::TreeSaver;
use crate::backup::attic::AtticRecord;
use crate::backup::attic::contents::{AtticContents, SavedBranch};
use crate::backup::life::Backup;
use crate::git::Git;
use crate::git::identity::RepositoryIdentity;
use crate::git::layout::Checkout;
use crate::git::settings::branch_of;
use crate::kinds::branches::survey::{BranchFacts, RepositoryFacts};
use crate::kinds::trees::contents::Contents;
use crate::kinds::trees::survey::TreeFacts;
use crate::kinds::{ItemId, RepositoryId, Survey};
use crate::model::error::if_present;
use crate::model::{Environment, ItemResult, Proof, cannot};
use crate::run::Run;
use crate::state::{StateDir, Unknown};

impl Run<'_> {
    pub(super) fn pack_repositories(&mut self, ids: &[ItemId], removal: &mut Removal) {
        let mut by_repository = BTreeMap::<RepositoryId, Vec<ItemId>>::new();
        for id in self.pending(ids) {
            let repository = match id {
                ItemId::Branch(branch) => branch.repository,
                ItemId::Tree(tree) if self.plan[id].proof() != Some(Proof::Shelved) => {
                    let survey = &self.survey;
                    let common_dir = survey[tree].tree.checkout().map(|it| &it.common_dir);
                    let is_its = |&it: &RepositoryId| Some(&survey[it].common_dir) == common_dir;
                    let its = survey.repository_ids().find(is_its);
                    its.expect("a tree is judged with its repository")
                }
                _ => continue,
            };
            by_repository.entry(repository).or_default().push(id);
        }
        for (number, (repository, ids)) in by_repository.into_iter().enumerate() {
            let mut ids = self.pending(&ids);
            while !ids.is_empty() {
                let (env, survey) = (&self.context.env, &self.survey);
                let departing =
                    Departing { env, survey, repository: &survey[repository], ids: &ids };
                let error = match departing.pack(self.number, number) {
                    Ok(backup) => {
                        removal.backups.push((backup, ids));
                        break;
                    }
                    Err(error) => error,
                };
                // What the disk has no room for must not keep the others too.
                let may_lack_room = error.of_git().is_none() && !self.observer.should_stop();
                let too_large =
                    if may_lack_room { departing.those_that_do_not_fit() } else { Vec::new() };
                self.lack_a_backup(if too_large.is_empty() { &ids } else { &too_large }, &error);
                ids = self.pending(&ids);
            }
        }
    }
}

/// The trees and branches that go from one repository.
struct Departing<'a> {
    env: &'a Environment,
    survey: &'a Survey,
    repository: &'a RepositoryFacts,
    ids: &'a [ItemId],
}

impl Departing<'_> {
    fn trees(&self) -> impl Iterator<Item = (&TreeFacts, &Checkout, &Contents)> {
        self.ids.iter().filter_map(|id| id.tree()).map(|tree| {
            let facts = &self.survey[tree];
            let examined = facts.tree.checkout().zip(facts.contents.as_ref());
            let (checkout, contents) = examined.expect("a tree that goes was examined");
            (facts, checkout, contents)
        })
    }

    fn branches(&self) -> impl Iterator<Item = &BranchFacts> {
        self.ids.iter().filter_map(|id| id.branch()).map(|branch| &self.survey[branch])
    }

    /// Each tree and branch whose commits the attic's disk has no room for, after those before it.
    fn those_that_do_not_fit(&self) -> Vec<ItemId> {
        let Ok(room) = Room::at(&StateDir::of(self.env).attic()) else { return Vec::new() };
        let (git, mut taken) = (Git::in_git_dir(self.env, &self.repository.common_dir), 0);
        let mut fits = |commits: &[&str]| {
            let staying = self.repository.staying_history(git, commits);
            let staying: Vec<_> = staying.iter().map(String::as_str).collect();
            let bytes = git.pack_size(commits, &staying).unwrap_or(0);
            let fits = room.check(taken + bytes).is_ok();
            taken += if fits { bytes } else { 0 };
            fits
        };
        // Trees come before branches in `ids` too.
        let of_trees = self.trees().map(|(_, _, contents)| contents.commits().collect::<Vec<_>>());
        let of_branches = self.branches().map(|it| it.former.iter().chain([&it.tip]));
        let of_branches = of_branches.map(|commits| commits.map(String::as_str).collect());
        let commits = self.ids.iter().zip(of_trees.chain(of_branches));
        commits.filter(|(_, commits)| !fits(commits)).map(|(&id, _)| id).collect()
    }

    fn pack(&self, run: Option<i64>, number: usize) -> ItemResult<Backup> {
        let env = self.env;
        let failure = |error: io::Error| cannot("write to", &StateDir::of(env).attic(), &error);
        let run = run.ok_or(io::ErrorKind::StorageFull.into());
        let record = run.and_then(|run| AtticRecord::create(env, run, number)).map_err(failure)?;
        let RepositoryFacts { common_dir, path, .. } = self.repository;
        let git = Git::in_git_dir(env, common_dir);

        let of_branches = self.branches().map(|branch| &branch.tip);
        let contents = || self.trees().map(|(_, _, contents)| contents);
        let former = contents().flat_map(|contents| &contents.former);
        let former = former.chain(self.branches().flat_map(|branch| &branch.former));
        let former = git.existing_commits(&former.map(String::as_str).collect::<Vec<_>>())?;
        let of_trees =
            contents().flat_map(|contents| contents.loose.iter().chain([&contents.head]));
        let commits: BTreeSet<_> =
            of_branches.chain(of_trees).chain(&former).map(String::as_str).collect();
        let commits = Vec::from_iter(commits);
        let staying = self.repository.staying_history(git, &commits);
        let staying: Vec<_> = staying.iter().map(String::as_str).collect();
        git.pack(&commits, &staying, &record.folder.join("objects.pack"))?;

        let branches: io::Result<_> =
            self.branches().map(|it| self.save_branch(it, &former)).collect();
        let trees = TreeSaver::save_all(env, &record, &self.trees().collect::<Vec<_>>());
        let whole = AtticContents {
            common_dir: common_dir.as_path().into(),
            checkout: path.as_path().into(),
            repository_id: RepositoryIdentity::of(env, common_dir),
            branches: branches.map_err(failure)?,
            trees: trees?,
            cut: git.cut()?,
            ..AtticContents::default()
        };
        record.write_contents(&whole).map_err(failure)?;
        Ok(Backup::Attic(record, whole.into()))
    }

    fn save_branch(
        &self,
        branch: &BranchFacts,
        existing: &HashSet<String>,
    ) -> io::Result<SavedBranch> {
        let RepositoryFacts { common_dir, settings, .. } = self.repository;
        let is_own = |key: &str| branch_of(key).is_some_and(|(name, _)| name == branch.name);
        let reflog = common_dir.join("logs/refs/heads").join(&branch.name);
        let reflog = if_present(gleaner_fs::read_bounded(&reflog, 64 << 20))?;
        Ok(SavedBranch {
            name: branch.name.clone(),
            tip: branch.tip.clone(),
            settings: settings.iter().filter(|(key, _)| is_own(key)).cloned().collect(),
            former: branch.former.iter().filter(|id| existing.contains(*id)).cloned().collect(),
            reflog: reflog.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()),
            unknown: Unknown::new(),
        })
    }
}
