//! The costly facts about trees: what points into them, and whether they hold anything of their own.
//!
//! Each step is taken only for the trees that nothing holds so far.

use crate::config::Context;
use crate::disk::measure::{Purpose, measure};
use crate::git::Git;
use crate::git::layout::Checkout;
use crate::kinds::judge::Judge;
use crate::kinds::outputs::precious::account_for_the_precious;
use crate::kinds::trees::contents::{Contents, Depth, admin_date};
use crate::kinds::trees::discover::memory::Search;
use crate::kinds::trees::inventory::Inventory;
use crate::kinds::trees::links::{AlreadyRead, Incoming};
use crate::kinds::trees::survey::TreeFacts;
use crate::kinds::trees::unsaved;
use crate::kinds::{ItemId, Reading, Survey, TreeId};
use crate::model::ItemError;
use crate::model::threads::in_own_pool;
use rayon::prelude::*;
use std::collections::{BTreeSet, HashMap};
use std::path::Path;

impl Survey {
    pub(crate) fn examine_trees(&mut self, reading: Reading) {
        self.find_finished(reading);
        // A pass shows no holds, so it needs the links only if some item could otherwise go.
        if !self.request.unattended {
            self.find_links(reading);
        }
        self.look_closer(reading);
        if self.request.unattended && self.may_take_from_a_tree() {
            self.find_links(reading);
        }
    }

    /// Looks for landed work in each worktree of which that could change the verdict.
    fn find_finished(&mut self, reading @ Reading { context, .. }: Reading) {
        let (judge, hopeful) = (self.judge(), self.policy.if_all_are_finished());
        let (mut waiting, mut old) = (Vec::new(), Vec::new());
        for (id, facts) in self
            .tree_ids()
            .zip(&self.trees)
            .filter(|(_, it)| it.tree.checkout().is_some_and(Checkout::is_linked))
        {
            let holds = judge.tree_holds(facts);
            if self.request.removes
                || !self.is_about(facts)
                || holds.iter().any(|hold| hold.until.is_none())
            {
                continue;
            }
            // A screen also says when a wait will end. A pass needs to know only what can go now.
            let hopeful = Judge { policy: &hopeful, ..judge };
            let hoped =
                if self.request.unattended { hopeful.tree_holds(facts) } else { Vec::new() };
            let may_go_whole = judge.may_go_whole(facts)
                && (!self.request.unattended
                    || hopeful.removal_holds(facts, &hoped).is_empty()
                        && !self.is_known_unsaved(context, facts));
            let outputs_wait = self.outputs_wait(facts);
            if hoped.is_empty() && outputs_wait || may_go_whole && !self.has_waited_whole(facts) {
                waiting.push(id);
            } else if may_go_whole {
                old.push(id);
            }
        }
        // A tree that has had its usual wait goes anyway, unless it has files of its own.
        self.peek(&old, Depth::UntilItIsKept, reading);
        old.retain(|&id| self[id].peeked.as_ref().is_some_and(|it| !it.unsaved.is_empty()));
        self.find_landed_trees(&[waiting, old].concat(), reading);
    }

    fn outputs_wait(&self, facts: &TreeFacts) -> bool {
        !facts.outputs.is_empty() && !self.usual_judge().tree_holds(facts).is_empty()
    }

    fn has_waited_whole(&self, facts: &TreeFacts) -> bool {
        let judge = self.usual_judge();
        judge.removal_holds(facts, &judge.tree_holds(facts)).iter().all(|hold| hold.until.is_none())
    }

    /// With shelving on, unsaved work is no reason to keep a tree.
    fn remembers_the_unsaved(&self) -> bool {
        self.request.unattended && self.scope.0.is_empty() && !self.policy.shelve
    }

    fn is_known_unsaved(&self, context: &Context, facts: &TreeFacts) -> bool {
        self.remembers_the_unsaved()
            && *facts.is_known_unsaved.get_or_init(|| unsaved::is_still_there(context, facts))
    }

    fn find_links(&mut self, reading: Reading) {
        if self.trees.iter().any(|facts| self.judge().tree_holds(facts).is_empty()) {
            self.find_links_once(reading);
        }
    }

    /// Finds what points into each tree. That reads every working copy, even those that the run is not about.
    pub(crate) fn find_links_once(&mut self, Reading { context, observer }: Reading) {
        if self.inventory.is_recalled || std::mem::replace(&mut self.has_links, true) {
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
            let mut inventory = Inventory::take(
                env,
                config,
                (&self.scope, Search::After(&self.inventory.visited)),
                &self.live,
                observer,
            );
            inventory.add_loose_trees_of(&self.inventory);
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
                || judge.tree(facts, &holds).is_some_and(|it| it.is_reclaim())
                || judge.only_lacks_an_estimate(facts)
        });
        may_take.contains(&true)
    }

    /// Gathers the facts that cost most, and matter only where nothing else holds.
    fn look_closer(&mut self, reading @ Reading { context, .. }: Reading) {
        let Context { env, config } = context;
        let unheld = self.for_each_tree(|judge, facts| judge.tree_holds(facts).is_empty());
        let open = self.trees.par_iter_mut().zip(unheld).filter(|(_, unheld)| *unheld);
        open.for_each(|(facts, _)| {
            account_for_the_precious(context, &facts.tree.path, &mut facts.outputs);
            facts.outputs.par_iter_mut().for_each(|it| it.examine_clones(env, &config.outputs));
        });

        let judge = self.judge();
        let may_go = |&id: &TreeId| {
            let facts = &self[id];
            judge.may_go_whole(facts)
                && judge.removal_holds(facts, &judge.tree_holds(facts)).is_empty()
                && !self.is_known_unsaved(context, facts)
        };
        let may_go: Vec<_> = self.tree_ids().filter(may_go).collect();
        self.peek(&may_go, Depth::UntilItIsKept, reading);
        for id in may_go {
            self[id].contents = self[id].peeked.take();
            let facts = &self[id];
            if let Some(checkout) = facts
                .tree
                .checkout()
                .filter(|_| self.remembers_the_unsaved() && !self.judge().has_only_leftovers(facts))
            {
                unsaved::remember(
                    context,
                    facts,
                    &self.inventory.main_checkouts(&checkout.common_dir),
                );
            }
        }
    }

    /// Compares the files of these worktrees with git's, unless that has been done.
    pub(crate) fn peek(
        &mut self,
        trees: &[TreeId],
        depth: Depth,
        Reading { context: Context { env, config }, observer }: Reading,
    ) {
        let mut repositories: HashMap<&Path, Vec<(TreeId, &Checkout)>> = HashMap::new();
        let is_due = |&&id: &&TreeId| {
            self[id].peeked.as_ref().is_none_or(|it| it.is_partial && depth == Depth::EveryFile)
        };
        for &id in trees.iter().filter(is_due) {
            if let Some(checkout) = self[id].tree.checkout() {
                repositories.entry(&checkout.common_dir).or_default().push((id, checkout));
            }
        }
        let read = |(common_dir, trees): (&Path, Vec<(TreeId, &Checkout)>)| {
            // Before anything is read there, so that any later change shows.
            let dates: Vec<_> = trees.iter().map(|(_, checkout)| admin_date(checkout)).collect();
            let admins: Vec<_> = trees.iter().map(|(_, checkout)| &*checkout.git_dir).collect();
            let heads = Git::in_git_dir(env, common_dir).heads_of(&admins);
            let mains = self.inventory.main_checkouts(common_dir);
            let examine = |(&(id, checkout), date): (&(TreeId, &Checkout), _)| {
                (
                    id,
                    Contents::examine(
                        env,
                        config,
                        &self[id],
                        (checkout, &mains),
                        (date, heads.get(&*checkout.git_dir)),
                        depth,
                    ),
                )
            };
            (&trees, dates)
                .into_par_iter()
                .filter(|_| !observer.should_stop())
                .map(examine)
                .collect::<Vec<_>>()
        };
        for (id, contents) in repositories.into_par_iter().flat_map(read).collect::<Vec<_>>() {
            self[id].peeked = Some(contents);
        }
    }

    fn for_each_tree(&self, question: impl Fn(Judge, &TreeFacts) -> bool) -> Vec<bool> {
        self.trees.iter().map(|facts| question(self.judge(), facts)).collect()
    }
}
