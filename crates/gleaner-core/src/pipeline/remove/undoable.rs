//! Removes worktrees and branches, each only once its way back is on the disk.

use std::collections::{BTreeMap, HashSet};

use super::pack_up::Going;
use super::{Run, burial};
use crate::git::Git;
use crate::git::refs::{HEADS, blames_a_branch};
use crate::model::cannot;
use crate::model::fault::GitFailure;
use crate::model::{Kind, Outcome, Result};
use crate::pipeline::plan::Subject;
use crate::state::attic::Parcel;
use crate::state::attic::record::Record;
use crate::state::locks::StateLock;

/// One repository's parcel, and the plan's entries that are in it.
struct Packed {
    parcel: Parcel,
    record: Record,
    entries: Vec<usize>,
}

impl Run<'_> {
    pub(super) fn remove_undoable(&mut self) -> Result<()> {
        self.plan.drop_dependants(&self.survey);
        self.skip_if_stopped(&self.going());
        if self.undoable().is_empty() {
            return Ok(());
        }
        let number = self.record_intent()?;
        let packed = self.pack_up(number);

        let gate = StateLock::Gate.acquire(&self.context.env)?;
        self.last_look(Kind::Tree);
        self.bury(Kind::Tree);
        let mut packed: Vec<_> = packed.into_iter().map(|packed| self.unregister(packed)).collect();
        self.last_look(Kind::Branch);
        // A git that did not answer may yet delete, so the next run settles that parcel.
        packed.retain_mut(|packed| {
            self.skip_if_stopped(&self.going_of(Kind::Branch));
            self.delete_branches(packed)
        });
        drop(gate);

        for Packed { parcel, record, .. } in packed {
            match parcel.settle(&self.context.env, record) {
                Ok(grave) => self.rubble.extend(grave),
                Err(fault) => self.errors.push(fault.into()),
            }
        }
        Ok(())
    }

    fn skip_if_stopped(&mut self, entries: &[usize]) {
        for &index in entries.iter().filter(|_| self.observer.should_stop()) {
            self.plan.entries[index].item.skip_as_stopped();
        }
    }

    fn undoable(&self) -> Vec<usize> {
        [self.going_of(Kind::Tree), self.going_of(Kind::Branch)].concat()
    }

    fn pack_up(&mut self, run: i64) -> Vec<Packed> {
        let mut groups: BTreeMap<usize, (Going, Vec<usize>)> = BTreeMap::new();
        for index in self.undoable() {
            let subject = self.plan.entries[index].subject;
            let tree = subject.tree().map(|tree| &self.survey.trees[tree]);
            let tree = tree
                .and_then(|facts| Some((facts, facts.tree.checkout()?, facts.contents.as_ref()?)));
            let of_tree = || {
                self.survey.repositories.iter().position(|facts| {
                    tree.is_some_and(|(_, checkout, _)| checkout.common_dir == facts.common_dir)
                })
            };
            let number = subject
                .repository()
                .or_else(of_tree)
                .expect("a tree is judged with its repository");
            let repository = &self.survey.repositories[number];
            let (going, entries) = groups.entry(number).or_insert_with(|| {
                (Going { repository, branches: Vec::new(), trees: Vec::new() }, Vec::new())
            });
            entries.push(index);
            going.trees.extend(tree);
            if let Subject::Branch { branch, .. } = subject {
                going.branches.push(&repository.branches[branch]);
            }
        }
        let mut packed = Vec::new();
        for (number, (going, entries)) in groups {
            if self.observer.should_stop() {
                for index in entries {
                    self.plan.entries[index].item.skip_as_stopped();
                }
                continue;
            }
            match going.pack_up(&self.context.env, run, number) {
                Ok((parcel, record)) => packed.push(Packed { parcel, record, entries }),
                Err(reason) => {
                    for index in entries {
                        self.plan.entries[index].item.fail_for_want_of_a_way_back(&reason);
                    }
                }
            }
        }
        packed
    }

    /// Takes each buried tree's registration too, and strikes the other trees from the record.
    fn unregister(&mut self, mut packed: Packed) -> Packed {
        let Record { trees, common_dir, .. } = &mut packed.record;
        trees.retain(|tree| {
            let Some(position) = self
                .buried
                .iter()
                .position(|(index, _)| self.plan.entries[*index].item.path == *tree.path)
            else {
                // One that could not be moved back still needs its way back.
                let mut items = packed.entries.iter().map(|&index| &self.plan.entries[index].item);
                return items
                    .any(|item| item.path == *tree.path && item.outcome == Some(Outcome::Failed))
                    && !tree.is_in_place();
            };
            let unregistered = tree.unregister(common_dir).map(|grave| self.rubble.extend(grave));
            if let Err(error) = &unregistered {
                let (index, grave) = self.buried.remove(position);
                let item = &mut self.plan.entries[index].item;
                item.end(Outcome::Failed, cannot("remove", &tree.admin, error));
                burial::exhume(&grave, item);
                return !tree.is_in_place();
            }
            true
        });
        packed
    }

    /// Says whether git has answered.
    fn delete_branches(&mut self, Packed { record, entries, .. }: &mut Packed) -> bool {
        let git = Git::in_git_dir(&self.context.env, &record.common_dir);
        let going = entries.iter().copied().filter(|&index| self.is_pending(index));
        let going: Vec<_> = going
            .filter_map(|index| {
                Some((index, self.plan.entries[index].subject.branch(&self.survey)?))
            })
            .collect();
        let tips: Vec<_> =
            going.iter().map(|(_, branch)| (branch.name.as_str(), branch.tip.as_str())).collect();
        let results = git.swap_branches("delete", &tips);
        // A power cut could otherwise bring back git's lock files. If this fails, nothing is lost.
        if !tips.is_empty() {
            let _ = std::fs::File::open(&*record.common_dir).and_then(|folder| folder.sync_all());
        }
        let has_answered = !results.iter().any(|result| {
            result
                .as_ref()
                .is_err_and(|fault| matches!(fault.of_git(), Some(GitFailure::NoAnswer(_))))
        });
        let tried: HashSet<_> = tips.iter().map(|(name, _)| *name).collect();
        let refs =
            results.iter().any(Result::is_err).then(|| git.refs(&["refs/heads"]).ok()).flatten();
        let mut staying = HashSet::new();
        for ((index, branch), result) in going.into_iter().zip(results) {
            let item = &mut self.plan.entries[index].item;
            let tip = refs
                .as_ref()
                .map(|refs| refs.get(&format!("{HEADS}{}", branch.name)).map(|found| &found.id));
            // Git can fail after it has deleted, so only a branch that is seen loses its way back.
            staying.extend((result.is_err() && tip.flatten().is_some()).then_some(&branch.name));
            match result {
                Ok(()) => item.outcome = Some(Outcome::Removed),
                Err(reason) if tip == Some(None) && !blames_a_branch(&reason) => {
                    item.outcome = Some(Outcome::Removed);
                }
                Err(_) if tip.is_some_and(|tip| tip != Some(&branch.tip)) => {
                    item.end(Outcome::Skipped, "it has moved since the survey");
                }
                Err(reason) => item.end(Outcome::Failed, reason),
            }
        }
        record.branches.retain(|branch| {
            tried.contains(branch.name.as_str()) && !staying.contains(&branch.name)
        });
        has_answered
    }
}
