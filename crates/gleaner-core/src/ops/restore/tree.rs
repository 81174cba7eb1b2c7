//! Rebuilds the outputs of one tree, job by job. The caller holds the tree's restore lock.
//!
//! Just before a job runs, each folder within its reach is asked whose it is. Those that are nobody's
//! or a rebuild's are claimed: they are marked as running, and fingerprinted when the job ends. A
//! folder that appears anywhere else meanwhile is never taken for the job's work.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::risk;
use super::strays::Strays;
use crate::backup::shelf::strays::StrayFile;
use crate::model::text::quote;
use crate::model::{Attempt, ItemError, ItemResult, OrCannot, Reclaimed, Result};
use crate::ops::Gleaner;
use crate::rebuild::commands::Runner;
use crate::rebuild::jobs::Job;
use crate::rebuild::missing::has_a_place;
use crate::rebuild::output::{Assessment, Maker, Output};
use crate::rebuild::ownership::{Owner, fingerprint};
use crate::rebuild::{Rebuild, RebuildOutcome, commands, jobs, ownership, reach};
use crate::state::ledger::Ledger;

pub(super) fn rebuild(
    gleaner: &Gleaner,
    tree: &Path,
    asked: &HashSet<&Path>,
    runner: &mut dyn Runner,
) -> Result<Vec<Rebuild>> {
    // Read again: another restore may have done the work while this one waited.
    let ledger = Ledger::open(&gleaner.env)?;
    ledger.set_attempts(&ownership::interrupted(&gleaner.env, &records_of(&ledger, tree)?))?;
    let records = records_of(&ledger, tree)?;
    let is_asked = |record: &Reclaimed| asked.contains(record.path.as_path());

    let (mut outputs, mut rows) = (Vec::new(), Vec::new());
    for record in &records {
        if let Some(rule) = gleaner.config.outputs.rule.named(&record.rule) {
            let output = Output::new(record, rule, ledger.notes(&record.path)?);
            match output.check_project(&gleaner.config.outputs.rule) {
                Ok(()) => outputs.push(output),
                Err(error) if is_asked(record) && record.is_open() => {
                    rows.push(output.row(RebuildOutcome::Skipped, error));
                }
                Err(_) => {}
            }
        } else if is_asked(record) && record.is_open() {
            let detail = format!("the config has no rule {} any more", quote(&record.rule));
            rows.push(Rebuild::new(&record.path, RebuildOutcome::Failed, detail));
        }
    }
    let jobs = jobs::in_order(outputs);
    let attempts = records.iter().map(|its| (its.path.clone(), its.attempt.clone())).collect();
    let strays = &Strays::of(gleaner.context(), &ledger, tree)?;
    let (ledger, jobs, ran) = (&ledger, &jobs, HashSet::new());
    let mut work = TreeRebuild { gleaner, ledger, jobs, strays, ran, attempts, runner };
    work.disown_strays();
    let due = jobs.iter().filter(|job| job.outputs.iter().any(|output| is_asked(output.record)));
    rows.extend(work.run_all(&due.collect::<Vec<_>>())?);
    work.return_strays(tree, asked, &mut rows)?;

    let records = records_of(ledger, tree)?;
    if !records.iter().any(Reclaimed::is_open) {
        let whole = records.iter().filter(|record| record.attempt.is_whole());
        ledger.forget_reclaimed(whole.map(|record| record.path.as_path()))?;
    }
    Ok(rows)
}

fn records_of(ledger: &Ledger, tree: &Path) -> Result<Vec<Reclaimed>> {
    let mut records = ledger.reclaimed_above(tree)?;
    records.retain(|record| record.tree == tree && has_a_place(record));
    Ok(records)
}

struct TreeRebuild<'a> {
    gleaner: &'a Gleaner,
    ledger: &'a Ledger,
    jobs: &'a [Job<'a>],
    strays: &'a Strays<'a>,
    /// The folders that a command may have wiped.
    ran: HashSet<PathBuf>,
    /// The state of each record, as the ledger has it now.
    attempts: HashMap<PathBuf, Attempt>,
    runner: &'a mut dyn Runner,
}

impl<'a> TreeRebuild<'a> {
    fn output_at(&self, path: &Path) -> Option<&'a Output<'a>> {
        self.jobs.iter().flat_map(|job| &job.outputs).find(|output| output.site.path == path)
    }

    /// A folder with strays in it is a rebuild's to wipe only while the shelf has them too.
    fn disown_strays(&mut self) {
        for output in self.jobs.iter().flat_map(|job| &job.outputs) {
            if let Some(
                Attempt::Failed { left } | Attempt::Differs { left } | Attempt::Whole { left },
            ) = self.attempts.get_mut(output.site.path)
                && self.strays.are_only_in(output)
            {
                *left = None;
            }
        }
    }

    fn put_back(&mut self, path: &Path) -> Result<Vec<ItemResult<Vec<StrayFile>>>> {
        // A cache has no record any more.
        let output = self.output_at(path).filter(|its| matches!(its.maker, Maker::Commands(_)));
        self.strays.put_back(path, output.zip(self.attempts.get_mut(path)))
    }

    fn return_strays(
        &mut self,
        tree: &Path,
        asked: &HashSet<&Path>,
        rows: &mut Vec<Rebuild>,
    ) -> Result<()> {
        for path in self.strays.outputs() {
            if !asked.contains(path) && !self.ran.contains(path) {
                continue;
            }
            let results = self.put_back(path)?;
            // Only the commands of JavaScript packages reach beyond their own folder.
            let is_shared = self.output_at(path).is_some_and(|its| its.site.rule.package.is_some());
            let reaches_it = |its: &Reclaimed| {
                let is_package = |its: &Output| its.site.rule.package.is_some();
                its.path == path || (is_shared && self.output_at(&its.path).is_some_and(is_package))
            };
            let may_be_wiped = self.attempts.get(path).is_some_and(|its| its.left().is_some())
                && records_of(self.ledger, tree)?.iter().any(|it| it.is_open() && reaches_it(it));
            self.strays.settle(path, results, may_be_wiped, rows);
        }
        Ok(())
    }

    fn run_all(&mut self, jobs: &[&Job<'a>]) -> Result<Vec<Rebuild>> {
        let has = |rows: &[Rebuild], outcome| rows.iter().any(|row| row.outcome == outcome);
        let (mut all, mut lacks_dependencies) = (Vec::new(), false);
        for stage in jobs.chunk_by(|first, second| first.rule().order == second.rule().order) {
            let mut rows = vec![Vec::new(); stage.len()];
            let mut due: Vec<_> = (0..stage.len()).collect();
            while !due.is_empty() {
                // A script may need another package's build without saying so. It is tried again
                // whenever one has succeeded since it failed.
                let (mut failed, mut again) = (Vec::new(), Vec::new());
                for index in due {
                    rows[index] = self.run(stage[index], lacks_dependencies)?;
                    match stage[index].rule().script.first() {
                        Some(_) if has(&rows[index], RebuildOutcome::Failed) => failed.push(index),
                        Some(_) if has(&rows[index], RebuildOutcome::Rebuilt) => {
                            again.append(&mut failed);
                        }
                        _ => {}
                    }
                }
                // Those that failed last may be waiting for the ones that are now tried again.
                if !again.is_empty() {
                    again.append(&mut failed);
                }
                due = again;
            }
            let rows = rows.concat();
            lacks_dependencies |=
                has(&rows, RebuildOutcome::Failed) || has(&rows, RebuildOutcome::Skipped);
            all.extend(rows);
        }
        Ok(all)
    }

    fn run(&mut self, job: &Job<'a>, lacks_dependencies: bool) -> Result<Vec<Rebuild>> {
        let nothing_to_do = match job.leader().maker {
            Maker::Commands(_) => None,
            Maker::ItsTool => Some("its tool makes it when it next runs"),
            Maker::NoScript => Some("its package has no script that builds it"),
        };
        if let Some(why) = nothing_to_do {
            let output = job.leader();
            self.ledger.forget_reclaimed([output.site.path].into_iter())?;
            let row = output.row(RebuildOutcome::NotNeeded, why);
            return Ok(Vec::from_iter(output.record.is_open().then_some(row)));
        }

        let reach = match reach::of(job, self.jobs, &self.gleaner.config.outputs.rule) {
            Ok(reach) => reach.into_iter(),
            Err(error) => {
                let open = job.outputs.iter().filter(|output| output.record.is_open());
                return Ok(open.map(|its| its.row(RebuildOutcome::Skipped, &error)).collect());
            }
        };
        let with_owner = |(path, rule): (PathBuf, _)| {
            let owner = Owner::of(&path, rule, self.attempts.get(&path));
            (path, owner)
        };
        let reach: Vec<_> = reach.map(with_owner).collect();
        let (taken, due): (Vec<_>, Vec<_>) = (job.outputs.iter())
            .filter(|output| !self.attempts[output.site.path].is_whole())
            .partition(|output| reach.contains(&(output.site.path.to_owned(), Owner::User)));
        let left_alone = taken.iter().map(|its| its.left_alone(&self.attempts[its.site.path]));
        let mut rows = self.record(left_alone.collect(), Vec::new())?;
        if due.is_empty() {
            return Ok(rows);
        }

        let Output { site, notes, .. } = job.leader();
        let obstacle =
            notes.check_they_fit(site).and_then(|()| risk::check(self.gleaner, job, &reach)).err();
        if let Some(why) = obstacle.or(lacks_dependencies.then_some(ItemError::NoDependencies)) {
            rows.extend(due.iter().map(|output| output.row(RebuildOutcome::Skipped, &why)));
        } else {
            let claimed = reach.into_iter().filter(|(_, owner)| *owner != Owner::User);
            rows.extend(self.make(job, &due, claimed.map(|(path, _)| path))?);
        }
        Ok(rows)
    }

    /// Runs the job's commands for the outputs that are `due`.
    fn make(
        &mut self,
        job: &Job,
        due: &[&Output],
        claimed: impl Iterator<Item = PathBuf>,
    ) -> Result<Vec<Rebuild>> {
        let mut claimed: Vec<_> = claimed.filter(|path| self.attempts.contains_key(path)).collect();
        let wiped = claimed.clone();
        let (witness, running) = ownership::call_witness(&self.gleaner.env)?;
        let marks: Vec<_> = claimed.iter().map(|path| (path.clone(), running.clone())).collect();
        self.ledger.set_attempts(&marks)?;
        let stamps: Vec<_> =
            due.iter().map(|output| risk::remove_stamps(self.gleaner, output)).collect();
        let made = commands::make(&self.gleaner.env, job.leader(), &witness, self.runner);

        // Or a power cut could leave a record of a whole folder, and the folder with empty files.
        let tree = job.leader().site.tree;
        gleaner_fs::flush_filesystem(tree).or_fail("write to", tree)?;

        let judge = |(output, stamps): (&&Output, &Vec<PathBuf>)| match &made {
            Ok(lines) => output.after_rebuild(&lines.join(" && "), stamps),
            Err(failure) => Assessment {
                row: output.row(RebuildOutcome::Failed, failure.to_string()),
                attempt: Attempt::Failed { left: fingerprint(output.site.path) },
            },
        };
        let assessments: Vec<_> = due.iter().zip(&stamps).map(judge).collect();
        let differs =
            |assessment: &Assessment| matches!(assessment.attempt, Attempt::Differs { .. });
        let differed: Vec<_> = assessments.iter().map(differs).collect();
        claimed.retain(|path| due.iter().all(|output| output.site.path != path));
        let bystander = |path: PathBuf| {
            let attempt = match (&self.attempts[&path], fingerprint(&path)) {
                (before, left) if before.left() == left.as_ref() => before.clone(),
                (Attempt::Whole { .. }, left @ Some(_)) if made.is_ok() => Attempt::Whole { left },
                (_, left) => Attempt::Failed { left },
            };
            (path, attempt)
        };
        let bystanders = claimed.into_iter().map(bystander).collect();
        let mut rows = self.record(assessments, bystanders)?;

        // Now, since what is built next needs the packages as they were edited.
        for path in wiped {
            let has_strays = !self.put_back(&path)?.is_empty();
            // The notes were taken with the strays in place.
            if let Some(index) = due.iter().position(|output| output.site.path == path)
                && has_strays
                && differed[index]
            {
                let assessment = judge((&due[index], &stamps[index]));
                rows[index] = self.record(vec![assessment], Vec::new())?.remove(0);
            }
            self.ran.insert(path);
        }
        Ok(rows)
    }

    fn record(
        &mut self,
        assessments: Vec<Assessment>,
        mut attempts: Vec<(PathBuf, Attempt)>,
    ) -> Result<Vec<Rebuild>> {
        attempts.extend(assessments.iter().map(|its| (its.row.path.clone(), its.attempt.clone())));
        self.ledger.set_attempts(&attempts)?;
        self.attempts.extend(attempts);
        Ok(assessments.into_iter().map(|assessment| assessment.row).collect())
    }
}
