//! The dry run, the real one, and the log of past runs.

use std::path::PathBuf;

use super::Gleaner;
use super::processes::Outlook;
use crate::git::layout::registered_worktrees;
use crate::model::units::SizeLimit;

use crate::model::text::quote;
use crate::model::{Error, Looked, Observer, Report, Request, Result};
use crate::run::Run;
use crate::run::plan::Plan;
use crate::run::plan::consent::Consent;
use crate::state::ledger::Ledger;

impl Gleaner {
    /// The dry run: what would go and why the rest stays.
    pub fn scan(&self, request: &Request, observer: &dyn Observer) -> Result<Report> {
        preview(self, request, None, observer)
    }

    /// Surveys afresh, removes what may go, and returns the receipt. With a `consent`, nothing goes
    /// that it does not name. An item that fails is no error here: see [`Report::has_failures`].
    pub fn apply(
        &self,
        request: &Request,
        consent: Option<&Consent>,
        observer: &dyn Observer,
    ) -> Result<Report> {
        let mut run = Run::begin(&self.context(), request, consent, observer)?;
        run.remove_all()?;
        Ok(run.finish())
    }

    /// The recorded receipts, the latest first, without the items that were kept. Beyond a run's first
    /// thousand entries, those that are alike are one item: see [`Item::parts`](crate::Item::parts).
    pub fn runs(&self) -> Result<Vec<Report>> {
        each_run(self)?.1.collect()
    }

    /// The one of [`Self::runs`] that has this number.
    pub fn run(&self, run: &str) -> Result<Report> {
        let found = match (run.trim().parse(), Ledger::open_existing(&self.env)?) {
            (Ok(number), Some(ledger)) => ledger.run(&self.env, number)?,
            _ => None,
        };
        found.ok_or_else(|| {
            Error::not_found(format!("there is no run {}", quote(run)))
                .with_hint("`gleaner log` lists the runs")
        })
    }
}

/// How many [`Gleaner::runs`] there are, and each of them, which is read only when it is asked for.
pub fn each_run(gleaner: &Gleaner) -> Result<(usize, impl Iterator<Item = Result<Report>>)> {
    let ledger = Ledger::open_existing(&gleaner.env)?;
    let numbers = ledger.as_ref().map_or(Ok(Vec::new()), Ledger::run_numbers)?;
    let count = numbers.len();
    let read = move |number| ledger.as_ref()?.run(&gleaner.env, number).transpose();
    Ok((count, numbers.into_iter().filter_map(read)))
}

/// What [`Gleaner::apply`] would do with the same arguments.
pub fn preview(
    gleaner: &Gleaner,
    request: &Request,
    consent: Option<&Consent>,
    observer: &dyn Observer,
) -> Result<Report> {
    let (context, scope) = (gleaner.context(), Consent::scope(consent, request, &gleaner.env)?);
    let request = Request { looks_around: request.makes_offers(), ..request.clone() };
    let (plan, survey) = Plan::with_offers(&context, &request, (scope, consent), observer)?;
    let outlook = request.looks_around.then(|| Outlook::of(&context.env, &survey));
    let mut report = plan.into_report(&context, survey);
    outlook.inspect(|it| it.add_to(&mut report));
    Ok(report)
}

/// What the next pass would do, with every kept item's holds and size.
pub fn preview_pass(gleaner: &Gleaner, observer: &dyn Observer) -> Result<Report> {
    let mut gleaner = gleaner.clone();
    // A pass goes by no default.
    gleaner.env.default_keep_free = Some(SizeLimit::Off);
    gleaner.scan(&Request::default(), observer)
}

/// For each repository that was found, the folder in which git lists its linked worktrees,
/// whether that exists or not; and each worktree that it lists now, with its entry there.
pub fn worktree_folders(looked: &Looked) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    for git_folder in &looked.git_folders {
        let list = git_folder.join("worktrees");
        folders.extend(list.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()));
        folders.extend(registered_worktrees(git_folder).unwrap_or_default());
        folders.push(list);
    }
    folders
}
