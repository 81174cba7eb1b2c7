//! Writes the backup for trees and branches. Those of one repository share an attic record, and so one pack
//! of commits.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io;

use gleaner_fs::Room;

use crate::backup::attic::AtticRecord;
use crate::backup::attic::contents::{AtticContents, SavedBranch};
use crate::git::Git;
use crate::git::identity::RepositoryId;
use crate::git::layout::Checkout;
use crate::git::settings::branch_of;
use crate::kinds::branches::survey::{BranchFacts, RepositoryFacts};
use crate::kinds::round::Packed;
use crate::kinds::trees::contents::Contents;
use crate::kinds::trees::save::TreeSaver;
use crate::kinds::trees::survey::TreeFacts;
use crate::kinds::{Planned, Round, Survey};
use crate::model::error::if_present;
use crate::model::{Environment, ItemError, ItemResult, Kind, cannot};
use crate::state::Unknown;

impl Round<'_> {
    /// Packs up each tree and branch of the round. Whichever of the two kinds asks second finds that done.
    pub(crate) fn pack_up_repositories(&mut self) {
        if !self.work.packed.is_empty() {
            return;
        }
        let Survey { trees, repositories, .. } = &*self.survey;
        let mut groups: BTreeMap<usize, (Departing, Vec<usize>)> = BTreeMap::new();
        let mut pending = [self.pending(Kind::Tree), self.pending(Kind::Branch)].concat();
        pending.retain(|&index| !self.plan[index].item.is_shelved());
        for index in pending {
            let Planned { subject, item } = &self.plan[index];
            let tree = (item.kind == Kind::Tree).then(|| {
                let facts = &trees[subject.group];
                let (checkout, contents) = facts
                    .tree
                    .checkout()
                    .zip(facts.contents.as_ref())
                    .expect("a tree that goes was examined");
                (facts, checkout, contents)
            });
            let number = tree.map_or(subject.group, |(_, checkout, _)| {
                let its =
                    repositories.iter().position(|facts| facts.common_dir == checkout.common_dir);
                its.expect("a tree is judged with its repository")
            });
            let repository = &repositories[number];
            let empty =
                || (Departing { repository, branches: Vec::new(), trees: Vec::new() }, Vec::new());
            let (departing, items) = groups.entry(number).or_insert_with(empty);
            items.push(index);
            match tree {
                Some(tree) => departing.trees.push(tree),
                None => departing.branches.push(&repository.branches[subject.member]),
            }
        }
        let (env, mut crowded_out) = (&self.context.env, Vec::new());
        let pack_up = |(number, (mut departing, mut items)): (_, (Departing, _))| {
            let may_begin =
                if self.observer.should_stop() { Err(ItemError::Stopped) } else { Ok(()) };
            let mut packed = may_begin.and_then(|()| departing.pack_up(env, self.run, number));
            if let Err(error) = &packed
                && error.of_git().is_none()
                && !self.observer.should_stop()
            {
                let left_out = departing.keep_what_fits(env, &mut items);
                crowded_out.push((Err(error.clone()), left_out.clone()));
                if !left_out.is_empty() && !items.is_empty() {
                    packed = departing.pack_up(env, self.run, number);
                }
            }
            (packed, items)
        };
        let results: Vec<_> = groups.into_iter().map(pack_up).collect();
        for (packed, items) in results.into_iter().chain(crowded_out) {
            match packed {
                Ok((attic_record, record)) => {
                    self.work.packed.push(Packed { attic_record, record, items });
                }
                Err(error) => {
                    for index in items {
                        self.lack_a_backup(index, &error);
                    }
                }
            }
        }
    }
}

/// What goes from one repository.
struct Departing<'a> {
    repository: &'a RepositoryFacts,
    branches: Vec<&'a BranchFacts>,
    trees: Vec<(&'a TreeFacts, &'a Checkout, &'a Contents)>,
}

impl Departing<'_> {
    /// Leaves out each tree and branch whose commits the attic's disk has no room for, so that it does not
    /// keep the others too. `items` has the trees and then the branches. Returns those taken out of it.
    fn keep_what_fits(&mut self, env: &Environment, items: &mut Vec<usize>) -> Vec<usize> {
        let Ok(room) = Room::at(&crate::state::attic::attic(env)) else { return Vec::new() };
        let (repository, mut taken, mut verdicts) = (self.repository, 0, Vec::new());
        let git = Git::in_git_dir(env, &repository.common_dir);
        let mut fits = |commits: Vec<&str>| {
            let staying = repository.staying_history(git, &commits);
            let staying: Vec<_> = staying.iter().map(String::as_str).collect();
            let bytes = git.pack_size(&commits, &staying).unwrap_or(0);
            let fits = room.check(taken + bytes).is_ok();
            taken += if fits { bytes } else { 0 };
            verdicts.push(fits);
            fits
        };
        self.trees.retain(|(_, _, contents)| fits(contents.commits().collect()));
        self.branches.retain(|branch| {
            fits(branch.former.iter().chain([&branch.tip]).map(String::as_str).collect())
        });
        let mut verdicts = verdicts.into_iter();
        items.extract_if(.., |_| verdicts.next() == Some(false)).collect()
    }

    fn pack_up(
        &self,
        env: &Environment,
        run: Option<i64>,
        number: usize,
    ) -> ItemResult<(AtticRecord, AtticContents)> {
        let failure =
            |error: io::Error| cannot("write to", &crate::state::attic::attic(env), &error);
        let run = run.ok_or(io::ErrorKind::StorageFull.into());
        let attic_record =
            run.and_then(|run| AtticRecord::create(env, run, number)).map_err(failure)?;
        let RepositoryFacts { common_dir, path, .. } = self.repository;
        let git = Git::in_git_dir(env, common_dir);

        let of_branches = self.branches.iter().map(|branch| &branch.tip);
        let contents = || self.trees.iter().map(|(_, _, contents)| contents);
        let former = contents().flat_map(|contents| &contents.former);
        let former = former.chain(self.branches.iter().flat_map(|branch| &branch.former));
        let former = git.existing_commits(&former.map(String::as_str).collect::<Vec<_>>())?;
        let of_trees =
            contents().flat_map(|contents| contents.loose.iter().chain([&contents.head]));
        let commits: BTreeSet<_> =
            of_branches.chain(of_trees).chain(&former).map(String::as_str).collect();
        let commits = Vec::from_iter(commits);
        let staying = self.repository.staying_history(git, &commits);
        let staying: Vec<_> = staying.iter().map(String::as_str).collect();
        git.pack(&commits, &staying, &attic_record.folder.join("objects.pack"))?;

        let mut saver = TreeSaver::new(env, &attic_record);
        let record = AtticContents {
            common_dir: common_dir.as_path().into(),
            checkout: path.as_path().into(),
            repository_id: RepositoryId::of(env, common_dir),
            branches: self
                .branches
                .iter()
                .map(|branch| self.save_branch(branch, &former))
                .collect::<io::Result<_>>()
                .map_err(failure)?,
            trees: (self.trees.iter().enumerate())
                .map(|(number, tree)| saver.save(number, *tree))
                .collect::<ItemResult<_>>()?,
            cut: git.cut()?,
            entries: Vec::new(),
            originals: Vec::new(),
            finished: false,
            unknown: Unknown::new(),
        };
        attic_record.write_contents(&record).map_err(failure)?;
        Ok((attic_record, record))
    }

    fn save_branch(
        &self,
        branch: &BranchFacts,
        existing: &HashSet<String>,
    ) -> io::Result<SavedBranch> {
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
            former: branch.former.iter().filter(|id| existing.contains(*id)).cloned().collect(),
            reflog: reflog.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()),
            unknown: Unknown::new(),
        })
    }
}
