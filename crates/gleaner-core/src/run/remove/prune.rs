//! Lets a shared cache's own tool prune it.
//!
//! The command runs in `/`, where no project's settings apply, with no input, and for a limited time.

use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use gleaner_fs::{Outlast, Program, ProgramError};

use crate::config::Context;
use crate::config::caches::{PruneCommand, SharedCache};
use crate::kinds::caches::survey::{Pruned, Pruner, last_prune, scratch};
use crate::kinds::{CacheId, ItemId};
use crate::model::text::inert;
use crate::model::threads::in_own_pool;
use crate::model::{Environment, Observer};
use crate::run::Run;
use crate::run::plan::decision::{Cause, End, PruneError};

impl Run<'_> {
    /// No lock is held meanwhile but the run's own, since this may take long.
    pub(super) fn prune(&mut self, id: CacheId) {
        let (Context { env, config }, cache) = (&self.context, &mut self.survey[id]);
        let Pruner::Ready(command) = &cache.pruner else {
            unreachable!("a cache with no command is held")
        };
        last_prune(env, &cache.site).set(env);
        self.observer.running(&command.to_string());
        let end = match run(env, &config.cache[&cache.site.name], command, self.observer) {
            Ok(()) => {
                let site = cache.site.as_it_is_now(config);
                let left = site
                    .map(|site| in_own_pool(|| site.measure(&[], &())).usage)
                    .unwrap_or_default();
                let freed = cache.findings.usage.freed().saturating_sub(left.freed());
                cache.pruned = Some(Pruned { freed, left: left.allocated() });
                End::Done
            }
            Err(failure @ (PruneError::Absent | PruneError::Stopped)) => {
                End::skipped(Cause::NotPruned(command.to_string(), failure))
            }
            Err(failure) => End::failed(Cause::NotPruned(command.to_string(), failure)),
        };
        self.plan[ItemId::Cache(id)].end(end);
    }
}

fn run(
    env: &Environment,
    cache: &SharedCache,
    prune: &PruneCommand,
    observer: &dyn Observer,
) -> Result<(), PruneError> {
    if prune.needs_scratch {
        make_empty_project(&scratch(env))?;
    }
    let mut command =
        env.command(prune.program.as_ref(), Path::new("/")).map_err(|_| PruneError::Absent)?;
    command.args(&prune.arguments).env("PWD", "/").envs(&cache.variables);
    command.envs(prune.variables.iter().cloned());
    let (began, limit) = (Instant::now(), cache.timeout.0.unwrap_or(Duration::MAX));
    let gives_up = |_| observer.should_stop() || began.elapsed() > limit;
    let ran = Program::new(&mut command).in_own_group().run_until(&gives_up);
    let output = ran.map_err(|error| match error {
        ProgramError::GivenUp if observer.should_stop() => PruneError::Stopped,
        ProgramError::GivenUp => PruneError::TooSlow(limit),
        error => PruneError::NotStarted(io::Error::other(error)),
    })?;
    if output.status.success() {
        return Ok(());
    }
    let said = [&output.stderr, &output.stdout].map(|bytes| String::from_utf8_lossy(bytes));
    if cache.absent_if.iter().any(|text| said.iter().any(|said| said.contains(text))) {
        return Err(PruneError::Absent);
    }
    let lines = said.iter().flat_map(|said| said.lines()).map(str::trim);
    let start: Vec<_> = lines.filter(|line| !line.is_empty()).take(3).collect();
    let start: String = start.join("; ").chars().take(500).collect();
    let complaint = if start.is_empty() { start } else { format!(": {}", inert(start)) };
    Err(PruneError::Ended { status: output.status, complaint })
}

fn make_empty_project(folder: &Path) -> io::Result<()> {
    let manifest = folder.join("package.json");
    if manifest.metadata().is_ok_and(|file| file.len() > 0) {
        return Ok(());
    }
    gleaner_fs::create_private_folder(folder)?;
    gleaner_fs::write_whole(&manifest, b"{}\n", Outlast::Kill)
}
