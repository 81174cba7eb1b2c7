//! Reads everything that a verdict rests on. It writes nothing but gleaner's own state.

use std::collections::{BTreeSet, HashSet};
use std::time::Instant;

use gleaner_fs::{Grave, Usage};

use crate::config::Context;
use crate::disk::measure::{Purpose, measure};
use crate::holds::guards::Guards;
use crate::kinds::judge::Policy;
use crate::kinds::trees::inventory::Inventory;
use crate::kinds::{self, Reading, Survey, Unfinished};
use crate::model::{Environment, Error, Observer, Request, Result, Scope, Stage};
use crate::state::attic;

impl Survey {
    pub(crate) fn take(
        context: &Context,
        request: &Request,
        scope: Scope,
        observer: &dyn Observer,
    ) -> Result<Self> {
        let context = Context { env: context.env.clone().with_patience(true), ..context.clone() };
        let survey = context
            .env
            .patience
            .following(observer, || Self::read(&context, request, scope, observer));
        if observer.should_stop() {
            return Err(Error::stopped());
        }
        Ok(survey)
    }

    fn read(context: &Context, request: &Request, scope: Scope, observer: &dyn Observer) -> Self {
        let (Context { env, config }, reading) = (context, Reading { context, observer });
        // The guards come first, while this process has nothing open and no git running in any tree.
        let guards = Guards::read(env, config);
        let mut survey = Self {
            request: request.clone(),
            scope,
            policy: Policy::new(config, request),
            warnings: guards.warnings(),
            guards,
            unfinished: Unfinished::default(),
            attic: attic::summary(env),
            attic_cap: attic::cap(env, config),
            state_folder: env.state_folder(),
            began: Instant::now(),
            inventory: Inventory::default(),
            trees: Vec::new(),
            entered: HashSet::new(),
            repositories: Vec::new(),
            stores: Vec::new(),
        };
        observer.stage(Stage::Searching);
        kinds::ALL.iter().for_each(|kind| kind.find(&mut survey, reading));
        survey.unfinished = survey.find_unfinished(env);
        // The time stands still from here on. Otherwise an item could be too young to be examined,
        // and old enough to go by the time it is judged.
        survey.guards.now = env.now();
        observer.stage(Stage::Checking);
        kinds::ALL.iter().for_each(|kind| kind.examine(&mut survey, reading));
        survey
    }

    fn find_unfinished(&self, env: &Environment) -> Unfinished {
        let of_kinds = kinds::ALL.iter().flat_map(|kind| kind.yards(self, env));
        let yards: BTreeSet<_> = of_kinds.chain([env.state_folder()]).collect();
        let graves: Vec<_> = yards.iter().flat_map(|yard| Grave::find_in(yard)).collect();
        let paths: Vec<_> = graves.iter().map(Grave::path).collect();
        let mut usage = Usage::default();
        measure(&paths, Purpose::Size).into_iter().for_each(|found| usage.absorb(found.usage));
        Unfinished { graves, usage }
    }
}
