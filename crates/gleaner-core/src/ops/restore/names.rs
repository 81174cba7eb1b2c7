//! What a name that gleaner once printed stands for, and the list of all that can be asked for.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::outcome::RestoreOutcome;
use super::put_back::PutBack;
use super::strays;
use crate::backup::catalogue::{Catalogue, CatalogueItem};
use crate::backup::shelf::contents::ShelfContents;
use crate::model::gone::{Gone, WayBack};
use crate::model::paths::resolved;
use crate::model::text::quote;
use crate::model::{Error, Result};
use crate::ops::{Gleaner, gone};
use crate::state::lease::repository_around;

pub(super) enum Named {
    Path(PathBuf),
    Run(String),
    /// One backup in the attic, which need not be the latest of its path.
    InAttic {
        record: PathBuf,
        path: PathBuf,
        /// Without one, it is the tree.
        branch: Option<String>,
    },
}

impl Gleaner {
    /// A path at which something is missing comes first. A name that means nothing is a path too, whose
    /// restore says what is known of it.
    pub(super) fn named(&self, typed: &Path) -> Result<Named> {
        let real = resolved(&self.env.absolute(typed)?);
        let lacks_something = || {
            self.gone_at(&real).is_ok_and(|gone| !gone.is_empty())
                || self.choose(Some(typed)).is_ok_and(|outputs| !outputs.is_empty())
        };
        let Some(name) = typed.to_str().filter(|_| typed.is_relative() && !lacks_something())
        else {
            return Ok(Named::Path(typed.into()));
        };
        let catalogue = Catalogue::of(&self.env);
        if let Some((record, contents)) = catalogue.named(name)? {
            let strays = contents.as_ref().ok().filter(|its| its.tree().is_none());
            let output = strays.map(|ShelfContents { label, .. }| label.path.to_path_buf());
            return Ok(Named::Path(output.unwrap_or_else(|| record.folder.clone())));
        }
        if let Some(named) = self.by_branch(&catalogue, name)? {
            return Ok(named);
        }
        if real.exists() {
            return Ok(Named::Path(typed.into()));
        }
        if let Ok(run) = name.parse::<u64>() {
            return Ok(Named::Run(run.to_string()));
        }
        Ok(Named::Path(by_folder(&catalogue, name)?.unwrap_or_else(|| typed.into())))
    }

    /// The tree that had the branch out, which brings the branch along, or else the branch alone.
    fn by_branch(&self, catalogue: &Catalogue, name: &str) -> Result<Option<Named>> {
        let trees = catalogue.by_path()?.into_iter().filter(|saved| {
            saved.tree().is_some_and(|tree| tree.branch == Some(name)) && !saved.is_back()
        });
        let branches = catalogue.branches().filter(|saved| saved.branch() == Some(name));
        let mut found: Vec<_> = branches.chain(trees).collect();
        let here = self.env.existing(Path::new(".")).ok();
        let here = here.and_then(|here| repository_around(&self.env, &here));
        if here.is_some() && found.iter().any(|saved| saved.repository() == here) {
            found.retain(|saved| saved.repository() == here);
        }
        let repositories: HashSet<_> = found.iter().filter_map(CatalogueItem::repository).collect();
        if repositories.len() > 1 {
            let (name, number) = (quote(name), repositories.len());
            return Err(Error::usage(format!("{number} repositories had a branch {name}"))
                .with_hint("run this in the one that you mean; gleaner restore lists them"));
        }
        let latest = found.into_iter().max_by_key(|saved| (saved.tree().is_some(), saved.removed));
        Ok(latest.map(|saved| match saved.tree() {
            Some(_) if saved.attic().is_none() => Named::Path(saved.folder.into()),
            _ => Named::InAttic {
                record: saved.folder.into(),
                branch: saved.branch().map(Into::into),
                path: saved.real_path,
            },
        }))
    }

    /// All that is in the attic or on the shelf and is not back, and each output that can be rebuilt. The
    /// latest first.
    pub(super) fn all_that_can_come_back(&self) -> Result<Vec<Gone>> {
        let env = &self.env.clone().for_a_survey();
        let catalogue = Catalogue::of(env);
        let mut all = gone::not_back(&catalogue.by_path()?);
        let branches: Vec<_> = catalogue.branches().collect();
        let preview = PutBack { env, observer: &(), for_real: false }.all(&branches);
        let mut seen = HashSet::new();
        let absent = branches.iter().zip(preview).rev().filter(|(saved, its)| {
            its.outcome == RestoreOutcome::Planned && seen.insert((&saved.path, saved.branch()))
        });
        all.extend(absent.map(|(saved, _)| gone::describe(saved, true)));
        let outputs =
            self.reclaimed()?.into_iter().map(|its| gone::of_output(its, WayBack::Rebuild));
        let shelved = strays::as_records(&self.env)?.into_iter();
        let mut seen = HashSet::new();
        let outputs = shelved.map(|its| gone::of_output(its, WayBack::Shelf)).chain(outputs);
        all.extend(outputs.filter(|its| seen.insert(its.path.clone())));
        all.sort_by_key(|its| std::cmp::Reverse(its.removed));
        Ok(all)
    }
}

/// The one tree whose folder, or the folder around that, has this name.
fn by_folder(catalogue: &Catalogue, name: &str) -> Result<Option<PathBuf>> {
    let is_it = |saved: &CatalogueItem| {
        let mut folders = saved.real_path.ancestors().take(2);
        saved.tree().is_some() && !saved.is_back() && folders.any(|it| it.ends_with(name))
    };
    let mut paths: Vec<_> =
        catalogue.by_path()?.into_iter().filter(is_it).map(|it| it.real_path).collect();
    paths.dedup();
    if paths.len() > 1 {
        return Err(Error::usage(format!("{} trees had the name {}", paths.len(), quote(name)))
            .with_hint("name one by its path; gleaner restore lists them"));
    }
    Ok(paths.pop())
}
