//! Reads everything that a verdict rests on. It writes nothing.

use std::collections::HashSet;

use std::time::Instant;

use rayon::prelude::*;

use crate::graves::Unfinished;
use crate::guards::Guards;
use crate::judge::{Judge, Policy};
use crate::request::Scope;
use crate::trees::inventory::Inventory;
use crate::trees::links;
use crate::trees::survey::TreeFacts;
use crate::{Error, ErrorKind, Gleaner, Observer, Request, Result, Stage, trees};

pub(crate) struct Survey {
    pub(crate) scope: Scope,
    pub(crate) policy: Policy,
    pub(crate) guards: Guards,
    pub(crate) inventory: Inventory,
    /// In the order of their paths.
    pub(crate) trees: Vec<TreeFacts>,
    pub(crate) unfinished: Unfinished,
    /// When the reading of the trees began.
    pub(crate) began: Instant,
}

impl Survey {
    pub(crate) fn take(
        gleaner: &Gleaner,
        request: &Request,
        scope: Scope,
        observer: &dyn Observer,
    ) -> Result<Self> {
        let Gleaner { env, config, .. } = gleaner;
        // First, while this process has nothing open and no git running in any tree.
        let mut guards = Guards::read(env, config);
        observer.stage(Stage::Searching);
        let inventory = Inventory::take(env, config, &scope, &guards, observer);
        observer.stage(Stage::Measuring);
        let began = Instant::now();
        let chosen = inventory.to_survey(&scope, request.checkouts);
        let trees = trees::survey::survey(env, config, &guards, &inventory, &chosen, observer);
        let unfinished = Unfinished::find(env, &inventory, &scope);
        guards.now = env.now();

        let mut survey = Self {
            scope,
            policy: Policy::new(config, request),
            guards,
            inventory,
            trees,
            unfinished,
            began,
        };
        observer.stage(Stage::Checking);
        survey.look_closer(gleaner, observer);
        if observer.should_stop() {
            return Err(Error::new(ErrorKind::Interrupted, "stopped; nothing was changed"));
        }
        Ok(survey)
    }

    pub(crate) fn judge(&self) -> Judge<'_> {
        Judge { policy: &self.policy, guards: &self.guards, trees: &self.trees }
    }

    /// Gathers the facts that cost most, and matter only where nothing else holds.
    fn look_closer(&mut self, gleaner: &Gleaner, observer: &dyn Observer) {
        let judge = self.judge();
        let unheld: Vec<_> =
            self.trees.iter().map(|tree| judge.tree_holds(tree).is_empty()).collect();
        if !unheld.contains(&true) {
            return;
        }
        let walked: HashSet<_> = self.trees.iter().map(|facts| facts.tree.path.as_path()).collect();
        let known = self.trees.iter().flat_map(TreeFacts::regions).flat_map(|region| &region.links);
        let mut incoming = links::incoming(&gleaner.env, &self.inventory, &walked, known, observer);
        for facts in &mut self.trees {
            facts.linked_from = incoming.remove(&facts.tree.path);
        }
        let open = self.trees.par_iter_mut().zip(unheld).filter(|(_, unheld)| *unheld);
        open.flat_map(|(facts, _)| &mut facts.outputs)
            .for_each(|output| output.examine_clones(&gleaner.env, &gleaner.config.outputs));
    }
}
