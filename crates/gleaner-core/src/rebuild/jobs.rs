//! Sorts a tree's outputs into jobs, and the jobs into the order in which they can succeed.
//!
//! A job is all the outputs that the same commands make, as one install makes every `node_modules`
//! of a workspace. So those commands run once.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::output::Output;
use super::packages::Package;
use crate::config::manifest::Rule;

pub(crate) struct Job<'a> {
    /// Never empty. The first lies highest, and its notes say how the commands are run.
    pub(crate) outputs: Vec<Output<'a>>,
}

impl<'a> Job<'a> {
    pub(crate) fn leader(&self) -> &Output<'a> {
        &self.outputs[0]
    }

    pub(crate) fn rule(&self) -> &'a Rule {
        self.leader().site.rule
    }

    pub(crate) fn folder(&self) -> &'a Path {
        self.leader().site.folder
    }
}

/// Installs come before builds, and a package's build after those of the packages that it depends on.
pub(crate) fn in_order(mut outputs: Vec<Output>) -> Vec<Job> {
    outputs.sort_by_key(|output| (output.site.rule.order, output.record.path.iter().count()));
    let mut jobs: Vec<Job> = Vec::new();
    for output in outputs {
        match jobs.iter_mut().find(|job| job.leader().shares_a_job_with(&output)) {
            Some(job) => job.outputs.push(output),
            None => jobs.push(Job { outputs: vec![output] }),
        }
    }
    let places = dependency_order(&jobs);
    jobs.sort_by_key(|job| {
        (job.rule().order, places.get(job.folder()).filter(|_| job.rule().runs_a_script()))
    });
    jobs
}

/// A number for each package's folder, higher than those of the packages that it depends on.
fn dependency_order(jobs: &[Job]) -> HashMap<PathBuf, usize> {
    let built: Vec<_> = jobs.iter().filter(|job| job.rule().runs_a_script()).collect();
    let Some(tree) = built.first().map(|job| job.leader().site.tree) else { return HashMap::new() };
    // A package with nothing to rebuild may still be the link between two that have.
    let above = built.iter().flat_map(|job| job.folder().ancestors());
    let roots: HashSet<_> = above.filter(|folder| folder.starts_with(tree)).collect();
    let mut folders: Vec<_> = built.iter().map(|job| job.folder().to_owned()).collect();
    folders.extend(roots.into_iter().flat_map(Package::members));
    let packages: Vec<_> = folders.iter().map(|folder| Package::at(folder)).collect();
    let named = packages.iter().enumerate().filter_map(|(index, its)| Some((its.name()?, index)));
    let by_name: HashMap<_, _> = named.collect();

    let (mut places, mut entered) = (HashMap::new(), HashSet::new());
    // Each package is met twice: on the way in, and when all that it depends on has its place.
    let mut pending: Vec<_> = (0..built.len()).rev().map(|index| (index, false)).collect();
    while let Some((index, is_ready)) = pending.pop() {
        if is_ready {
            places.insert(folders[index].clone(), places.len());
        } else if entered.insert(&folders[index]) {
            pending.push((index, true));
            let needed = packages[index].dependencies();
            pending.extend(needed.filter_map(|name| Some((*by_name.get(name.as_str())?, false))));
        }
    }
    places
}
