//! Turns a survey into items, each with its verdict and its true size.

pub(crate) mod attic_cap;
pub(crate) mod consent;
pub(crate) mod disks;
pub(crate) mod goal;
pub(crate) mod items;
pub(crate) mod sizes;
pub(crate) mod summary;

use std::collections::{HashMap, HashSet};
use std::path::Path;

use gleaner_fs::Usage;

use consent::Consent;
use sizes::measure;

use super::survey::Survey;
use crate::kinds::branches::survey::BranchFacts;
use crate::kinds::entries::passes::Status;
use crate::kinds::entries::projects::Whereabouts;
use crate::model::{Item, Kind, Outcome, Proof, Request, Verdict};

/// Where in the survey an item's facts are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Subject {
    Tree {
        tree: usize,
        /// Its outputs are no items of their own, so they count as part of it.
        with_outputs: bool,
    },
    Output {
        tree: usize,
        output: usize,
    },
    Branch {
        repository: usize,
        branch: usize,
    },
    Entry {
        store: usize,
        entry: usize,
    },
}

impl Subject {
    pub(crate) fn tree(self) -> Option<usize> {
        match self {
            Self::Tree { tree, .. } | Self::Output { tree, .. } => Some(tree),
            Self::Branch { .. } | Self::Entry { .. } => None,
        }
    }

    pub(crate) fn repository(self) -> Option<usize> {
        if let Self::Branch { repository, .. } = self { Some(repository) } else { None }
    }

    pub(crate) fn branch(self, survey: &Survey) -> Option<&BranchFacts> {
        let Self::Branch { repository, branch } = self else { return None };
        Some(&survey.repositories[repository].branches[branch])
    }

    /// The project of a cache that is an orphan only once this run has removed that.
    pub(crate) fn awaited_project<'s>(self, survey: &'s Survey, item: &Item) -> Option<&'s Path> {
        let Self::Entry { store, entry } = self else { return None };
        let (project, found) = survey.stores[store].entries[entry].project.as_ref()?;
        (item.verdict == Verdict::Reclaim(Proof::Orphaned) && *found == Whereabouts::Present)
            .then_some(project)
    }

    fn usages(self, survey: &Survey) -> impl Iterator<Item = &Usage> + Clone {
        let (own, outputs) = match self {
            Self::Tree { tree, with_outputs } => {
                let facts = &survey.trees[tree];
                (Some(&facts.body.usage), if with_outputs { &facts.outputs[..] } else { &[] })
            }
            Self::Output { tree, output } => (None, &survey.trees[tree].outputs[output..=output]),
            Self::Branch { .. } => (None, &[][..]),
            Self::Entry { store, entry } => {
                (Some(&survey.stores[store].entries[entry].usage), &[][..])
            }
        };
        own.into_iter().chain(outputs.iter().map(|output| &output.findings.usage))
    }
}

/// An item, and where its facts are.
pub(crate) struct Planned {
    pub(crate) subject: Subject,
    pub(crate) item: Item,
}

pub(crate) struct Plan {
    pub(crate) entries: Vec<Planned>,
    /// The trees that the run is about, in whole or in part.
    trees: Vec<usize>,
    /// For each store, the limits that cannot be met.
    unmet: Vec<Vec<String>>,
    /// What was agreed to, but not found.
    lost: Vec<Item>,
    goal: Option<u64>,
}

impl Plan {
    pub(crate) fn new(survey: &Survey, request: &Request, consent: Option<&Consent>) -> Self {
        let Survey { scope, inventory, .. } = survey;
        let mut plan = Self {
            entries: Vec::new(),
            trees: Vec::new(),
            unmet: Vec::new(),
            lost: Vec::new(),
            goal: request.free,
        };
        let entered: HashSet<_> = scope
            .0
            .iter()
            .filter_map(|path| inventory.tree_around(path))
            .map(|tree| &tree.path)
            .collect();
        for (tree, facts) in survey.trees.iter().enumerate() {
            let is_whole = inventory.covers(scope, &facts.tree);
            if is_whole || entered.contains(&facts.tree.path) {
                plan.trees.push(tree);
                plan.entries.extend(items::of_tree(survey, request, tree, is_whole));
            }
        }
        // Before the branches and caches, which go only if their trees do.
        plan.fit_attic(survey);
        let going = plan.going_trees(survey);
        for repository in 0..survey.repositories.len() {
            plan.entries.extend(items::of_repository(survey, repository, &going));
        }
        for store in 0..survey.stores.len() {
            let (mut entries, unmet) = items::of_store(survey, store, &going, &HashMap::new());
            // The larger list stays where it is.
            if entries.len() > plan.entries.len() {
                entries.splice(..0, std::mem::take(&mut plan.entries));
                plan.entries = entries;
            } else {
                plan.entries.append(&mut entries);
            }
            plan.unmet.push(unmet);
        }
        plan.entries.retain(|entry| request.wants(entry.item.kind));
        plan.fit_attic(survey);
        if let Some(consent) = consent {
            plan.lost = consent.narrow(&mut plan);
            plan.lost.retain(|item| request.wants(item.kind));
            plan.drop_dependants(survey);
        }
        plan.measure(survey);
        if let Some(goal) = request.free {
            plan.stop_at(survey, goal);
        }
        plan
    }

    /// Runs a store's passes again, without the entries that this run has removed or failed to.
    pub(crate) fn judge_again(&mut self, survey: &Survey, store: usize) {
        let settle = |Planned { subject, item }: &Planned| match *subject {
            Subject::Entry { store: its, entry } if its == store && item.outcome.is_some() => {
                Some((entry, if item.goes() { Status::Gone } else { Status::Held }))
            }
            _ => None,
        };
        let settled = self.entries.iter().filter_map(settle).collect();
        let (fresh, unmet) = items::of_store(survey, store, &self.going_trees(survey), &settled);
        let place = |entry: &Planned| match entry.subject {
            Subject::Entry { store: its, entry } if its == store => Some(entry),
            _ => None,
        };
        let known: HashMap<_, _> = self
            .entries
            .iter()
            .enumerate()
            .filter_map(|(index, entry)| Some((place(entry)?, index)))
            .collect();
        for fresh in fresh {
            match place(&fresh).and_then(|entry| known.get(&entry)) {
                Some(&index) if self.entries[index].item.outcome.is_some() => {}
                Some(&index) => self.entries[index] = fresh,
                None => self.entries.push(fresh),
            }
        }
        self.unmet[store] = unmet;
        self.fit_attic(survey);
    }

    fn going_trees<'s>(&self, survey: &'s Survey) -> HashSet<&'s Path> {
        let trees =
            self.entries.iter().filter(|entry| entry.item.kind == Kind::Tree && entry.item.goes());
        trees
            .filter_map(|entry| Some(survey.trees[entry.subject.tree()?].tree.path.as_path()))
            .collect()
    }

    /// Skips each tree that has an output which stays after all, and each branch whose tree does.
    pub(crate) fn drop_dependants(&mut self, survey: &Survey) {
        let mut going_outputs = vec![0; survey.trees.len()];
        for entry in self.entries.iter().filter(|entry| entry.item.goes()) {
            if let Subject::Output { tree, .. } = entry.subject {
                going_outputs[tree] += 1;
            }
        }
        for Planned { subject, item } in self.entries.iter_mut().filter(|entry| entry.item.goes()) {
            if let Subject::Tree { tree, with_outputs: false } = *subject
                && going_outputs[tree] < survey.trees[tree].outputs.len()
            {
                item.end(Outcome::Skipped, "an output in it stays");
            }
        }
        let going = self.going_trees(survey);
        for Planned { subject, item } in self.entries.iter_mut().filter(|entry| entry.item.goes()) {
            let uses = subject.repository().into_iter().flat_map(|repository| {
                survey.repositories[repository].checked_out.iter().flatten()
            });
            if uses
                .filter(|used| Some(&used.branch) == item.branch.as_ref())
                .any(|used| !going.contains(&*used.root))
            {
                item.end(Outcome::Skipped, "its worktree stays");
            }
        }
    }

    /// This is due again whenever the plan is narrowed.
    pub(crate) fn measure(&mut self, survey: &Survey) {
        measure(&mut self.entries, survey);
    }
}
