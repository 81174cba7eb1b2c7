//! The dry run, the real one, and the log of past runs.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Gleaner;
use crate::config::layers;
use crate::config::paths::UserPath;
use crate::config::settings::Settings;
use crate::git::layout::registered_worktrees;
use crate::kinds::Survey;
use crate::model::text::quote;
use crate::model::{Environment, Error, Looked, Mode, Observer, Report, Request, Result};
use crate::run::plan::Plan;
use crate::run::plan::consent::Consent;
use crate::run::remove;
use crate::state::ledger::Ledger;

impl Gleaner {
    /// Loads `config_file`, or else the user's own if there is one; then the files in `config.d`, and
    /// those of [`Environment::adding_config`]. Writes only a note of the variables that move its folders.
    pub fn open(env: Environment, config_file: Option<&Path>) -> Result<Self> {
        // A home that cannot be written must not stop every command.
        let _ = crate::state::views::note(&env);
        let (config, files) = layers::load(&env, config_file)?;
        let resolve = |folders: &Vec<UserPath>| folders.iter().map(|it| it.resolve(&env)).collect();
        let temp = config.temp.as_ref().map(resolve);
        Ok(Self { env: env.with_temp(temp), config: config.into(), config_files: files.into() })
    }

    /// The environment that it was opened in.
    pub fn environment(&self) -> &Environment {
        &self.env
    }

    /// The dry run: what would go and why the rest stays.
    pub fn scan(&self, request: &Request, observer: &dyn Observer) -> Result<Report> {
        self.preview(request, None, observer)
    }

    /// What [`Self::apply`] would do with the same arguments.
    pub fn preview(
        &self,
        request: &Request,
        consent: Option<&Consent>,
        observer: &dyn Observer,
    ) -> Result<Report> {
        let scope = request.scope(&self.env, consent)?;
        let survey = Arc::new(Survey::take(&self.context(), request, scope, observer)?);
        let report =
            Plan::summed(&survey, consent).into_summed_report(&self.context(), &survey, Mode::Plan);
        // Freeing a large survey takes a while, and nobody need wait for that.
        let _ = std::thread::Builder::new().spawn(move || drop(survey));
        Ok(report)
    }

    /// Surveys afresh, removes what may go, and returns the receipt. With a `consent`, nothing goes
    /// that it does not name. An item that fails is no error here: see [`Report::has_failures`].
    pub fn apply(
        &self,
        request: &Request,
        consent: Option<&Consent>,
        observer: &dyn Observer,
    ) -> Result<Report> {
        remove::apply(&self.context(), request, consent, observer)
    }

    /// The recorded receipts, the latest first, without the items that were kept.
    pub fn runs(&self) -> Result<Vec<Report>> {
        self.summed_runs()?.into_iter().map(Report::without_sums).collect()
    }

    /// The receipt of the run with this number.
    pub fn run(&self, run: &str) -> Result<Report> {
        self.summed_run(run)?.without_sums()
    }

    /// Like [`Self::runs`], but beyond a run's first thousand entries, those that are alike are one
    /// item. See [`Request::summed`].
    pub fn summed_runs(&self) -> Result<Vec<Report>> {
        let ledger = Ledger::open_existing(&self.env)?;
        ledger.map_or(Ok(Vec::new()), |ledger| ledger.runs(&self.env, None))
    }

    /// One of [`Self::summed_runs`].
    pub fn summed_run(&self, run: &str) -> Result<Report> {
        let found = match (run.trim().parse(), Ledger::open_existing(&self.env)?) {
            (Ok(number), Some(ledger)) => ledger.runs(&self.env, Some(number))?.pop(),
            _ => None,
        };
        found.ok_or_else(|| {
            Error::not_found(format!("there is no run {}", quote(run)))
                .with_hint("`gleaner log` lists the runs")
        })
    }

    /// Where the profile with this name says that its agent keeps its own files.
    pub fn agent_home(&self, agent: &str) -> Option<std::path::PathBuf> {
        self.config.agent.get(agent)?.home.resolve(&self.env)
    }

    /// The settings in effect, each with where it comes from.
    pub fn settings(&self) -> Result<Settings> {
        self.config_files.settings(&self.env)
    }
}

impl Looked {
    /// For each repository that was found, the folder in which git lists its linked worktrees,
    /// whether that exists or not; and each worktree that it lists now, with its entry there.
    pub fn worktree_folders(&self) -> Vec<PathBuf> {
        let mut folders = Vec::new();
        for git_folder in &self.git_folders {
            let list = git_folder.join("worktrees");
            folders
                .extend(list.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()));
            folders.extend(registered_worktrees(git_folder).unwrap_or_default());
            folders.push(list);
        }
        folders
    }
}
