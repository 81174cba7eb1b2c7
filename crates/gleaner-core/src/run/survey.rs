//! Reads everything that a verdict rests on. It writes nothing but gleaner's own state.

use std::collections::BTreeSet;
use std::sync::Arc;

use gleaner_fs::{TrashEntry, Usage};

use crate::config::Context;
use crate::disk::measure::{Purpose, measure_watched};
use crate::kinds::{self, Reading, Survey, Unfinished};
use crate::model::threads::in_own_pool;
use crate::model::{Environment, Error, Observer, Request, Result, Scope, Stage};

impl Survey {
    pub(crate) fn take(
        context: &Context,
        request: &Request,
        scope: Scope,
        observer: &dyn Observer,
    ) -> Result<Self> {
        let context = Context { env: context.env.clone().for_a_survey(), ..context.clone() };
        let survey = context
            .env
            .git_timeout
            .following(observer, || in_own_pool(|| Self::read(&context, request, scope, observer)));
        if observer.should_stop() {
            return Err(Error::stopped());
        }
        Ok(survey)
    }

    fn read(context: &Context, request: &Request, scope: Scope, observer: &dyn Observer) -> Self {
        let (env, reading) = (&context.env, Reading { context, observer });
        let mut survey = Self::begin(context, request, scope);
        survey.warnings.extend(crate::backup::shelf::warning(env));
        observer.stage(Stage::Searching);
        for kind in kinds::ALL {
            kind.find(&mut survey, reading);
        }
        survey.unfinished = survey.find_unfinished(env, observer);
        // The time stands still from here on. Otherwise an item could be too young to be examined,
        // and old enough to go by the time it is judged.
        Arc::get_mut(&mut survey.live).expect("nothing has been judged yet").now = env.now();
        observer.stage(Stage::Checking);
        for kind in kinds::ALL {
            kind.examine(&mut survey, reading);
        }
        survey
    }

    fn find_unfinished(&self, env: &Environment, observer: &dyn Observer) -> Unfinished {
        let of_kinds = kinds::ALL.iter().flat_map(|kind| kind.trash_folders(self, env));
        let trash_folders: BTreeSet<_> =
            of_kinds.chain([env.state_folder(), env.shelf_folder()]).collect();
        let trash: Vec<_> = trash_folders
            .iter()
            .flat_map(|trash_folder| TrashEntry::find_in(trash_folder))
            .collect();
        let paths: Vec<_> = trash.iter().map(TrashEntry::path).collect();
        let mut usage = Usage::default();
        for found in measure_watched(&paths, Purpose::Size, observer) {
            usage.absorb(found.usage);
        }
        Unfinished { trash, usage }
    }
}
