//! The costly facts about trees: what points into them, and whether they hold anything of their own.
//!
//! Each step is taken only for the trees that nothing holds so far.

use crate::config::Context;
use crate::disk::measure::{Purpose, measure};
use crate::git::Git;
use crate::git::layout::Checkout;
use crate::kinds::judge::Judge;
use crate::kinds::outputs::precious::account_for_the_precious;
use crate::kinds::trees::contents::{Contents, admin_date};
use crate::kinds::trees::inventory::Inventory;
use crate::kinds::trees::links::{AlreadyRead, Incoming};
use crate::kinds::trees::survey::TreeFacts;
use crate::kinds::trees::unsaved;
use crate::kinds::{ItemId, Reading, Survey};
use crate::model::threads::in_own_pool;
use crate::model::{ItemError, Observer};
use rayon::prelude::*;
use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

impl Survey {
    pub(crate) fn examine_trees(&mut self, reading @ Reading { context, observer }: Reading) {
        // A pass shows no holds, so it needs the links only if some item could otherwise go.
        if !self.request.unattended {
            self.find_links(context, observer);
        }
        self.look_closer(context, observer);
        self.estimate_for_the_shelf(reading);
        if self.request.unattended && self.may_take_from_a_tree() {
            self.find_links(context, observer);
        }
    }

    /// Finds what points into each tree. That reads every working copy, even those that the run is not about.
    fn find_links(&mut self, context: &Context, observer: &dyn Observer) {
        if self.trees.iter().all(|facts| !self.judge().tree_holds(facts).is_empty()) {
            return;
        }
        let walked = self.trees.iter().filter(|facts| !facts.is_cut_short);
        let known = AlreadyRead {
            links: walked.clone().flat_map(TreeFacts::regions).flat_map(|its| &its.links).collect(),
            folders: walked.map(|facts| facts.tree.path.as_path()).collect(),
        };
        let mut incoming = Incoming::find(
            context,
            &self.inventory,
            self.outputs(),
            &known,
            &self.live.keep,
            observer,
        );
        self.warnings.extend(std::mem::take(&mut incoming.warnings));
        self.note_incoming(incoming);
    }

    /// For the last look at these trees or outputs: searches anew for what points into their trees, and with
    /// `every_date` reads the date of each file there. Links in the folders that are `going` go with them.
    pub(crate) fn read_trees_again(
        &mut self,
        going: &[ItemId],
        every_date: bool,
        reading: Reading,
    ) {
        let Reading { context: context @ Context { env, config }, observer } = reading;
        let known = AlreadyRead {
            folders: going.iter().map(|&id| self.path(id)).collect(),
            links: Vec::new(),
        };
        let incoming = in_own_pool(|| {
            let inventory = Inventory::take(env, config, &self.scope, &self.live, observer);
            // A link that a pattern leads through may be newer than the live state.
            let keep = config.keep.iter().flat_map(|it| it.patterns(std::slice::from_ref(env)));
            let keep: Vec<_> = keep.flatten().collect();
            Incoming::find(context, &inventory, self.outputs(), &known, &keep, observer)
        });
        self.note_incoming(incoming);
        if every_date {
            let trees: BTreeSet<_> = going.iter().filter_map(|id| id.tree()).collect();
            let paths: Vec<_> = trees.iter().map(|&tree| self[tree].tree.path.clone()).collect();
            for (tree, found) in trees.into_iter().zip(measure(&paths, Purpose::Activity, observer))
            {
                self[tree].body.absorb_activity(found);
            }
        }
    }

    fn outputs(&self) -> Vec<&Path> {
        let outputs = self.trees.iter().flat_map(|facts| &facts.outputs);
        outputs.map(|output| &*output.candidate.path).collect()
    }

    fn note_incoming(&mut self, mut incoming: Incoming) {
        for facts in &mut self.trees {
            facts.linked_from =
                incoming.by_tree.remove(&facts.tree.path).or(facts.linked_from.take());
            if let Some(failure) = &incoming.failure {
                facts.body.unreadable.note(ItemError::UnreadReference(failure.clone().into()));
            }
        }
    }

    fn may_take_from_a_tree(&self) -> bool {
        let may_take = self.for_each_tree(|judge, facts| {
            let holds = judge.tree_holds(facts);
            facts.outputs.iter().any(|output| judge.output(facts, &holds, output).is_reclaim())
                || judge.whole_tree(facts, &holds).is_reclaim()
        });
        may_take.contains(&true)
    }

    /// Gathers the facts that cost most, and matter only where nothing else holds.
    fn look_closer(
        &mut self,
        context @ Context { env, config }: &Context,
        observer: &dyn Observer,
    ) {
        let unheld = self.for_each_tree(|judge, facts| judge.tree_holds(facts).is_empty());
        let open = self.trees.par_iter_mut().zip(unheld).filter(|(_, unheld)| *unheld);
        open.for_each(|(facts, _)| {
            account_for_the_precious(context, &facts.tree.path, &mut facts.outputs);
            facts.outputs.par_iter_mut().for_each(|it| it.examine_clones(env, &config.outputs));
        });

        // With shelving on, unsaved work is no reason to keep a tree.
        let remembers = self.request.unattended && self.scope.0.is_empty() && !self.policy.shelve;
        let may_go = self.for_each_tree(|judge, facts| {
            facts.is_removable
                && judge.removal_holds(facts, &judge.tree_holds(facts)).is_empty()
                && !(remembers && unsaved::is_still_there(context, facts))
        });
        let mut repositories: HashMap<PathBuf, Vec<(Checkout, &mut TreeFacts)>> = HashMap::new();
        for (facts, _) in self.trees.iter_mut().zip(may_go).filter(|(_, may_go)| *may_go) {
            if let Some(checkout) = facts.tree.checkout().cloned() {
                repositories
                    .entry(checkout.common_dir.clone())
                    .or_default()
                    .push((checkout, facts));
            }
        }
        repositories.into_par_iter().for_each(|(common_dir, trees)| {
            let (checkouts, trees): (Vec<_>, Vec<_>) = trees.into_iter().unzip();
            // Before anything is read there, so that any later change shows.
            let dates: Vec<_> = checkouts.iter().map(admin_date).collect();
            let admins: Vec<_> = checkouts.iter().map(|checkout| &*checkout.git_dir).collect();
            let heads = Git::in_git_dir(env, &common_dir).heads_of(&admins);
            let mains = self.inventory.main_checkouts(&common_dir);
            (trees, &checkouts, dates)
                .into_par_iter()
                .filter(|_| !observer.should_stop())
                .for_each(|(facts, checkout, date)| {
                    facts.contents = Some(Contents::examine(
                        env,
                        config,
                        facts,
                        (checkout, &mains),
                        (date, heads.get(&*checkout.git_dir)),
                    ));
                    if remembers {
                        unsaved::remember(context, facts, &mains);
                    }
                });
        });
    }

    fn for_each_tree(&self, question: impl Fn(Judge, &TreeFacts) -> bool) -> Vec<bool> {
        self.trees.iter().map(|facts| question(self.judge(), facts)).collect()
    }
}
