//! Which reclaimed outputs are still missing, and which records can be forgotten.
//!
//! Hooks ask this at every start, so only [`examined`] looks deeper than the top of a folder.

use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;

use super::notes::Notes;
use super::ownership;
use super::site::Site;
use crate::backup::catalogue::Catalogue;
use crate::backup::restore_note::is_placeholder;
use crate::config::{Config, Context};
use crate::git::layout::Checkout;
use crate::model::paths::{lies_in, overlap};
use crate::model::report::system_time;
use crate::model::text::quote;
use crate::model::{Attempt, Item, Kind, Reclaimed, Result};
use crate::state::attic::KEPT_FOR;
use crate::state::ledger::Ledger;

pub(crate) fn missing(ledger: &Ledger) -> Result<Vec<Reclaimed>> {
    ledger.reclaimed().map(still_missing)
}

/// Those of them in the trees at, around or below `folders`.
pub(crate) fn missing_near(ledger: &Ledger, folders: &[&Path]) -> Result<Vec<Reclaimed>> {
    near(ledger, folders).map(still_missing)
}

fn near(ledger: &Ledger, folders: &[&Path]) -> Result<Vec<Reclaimed>> {
    let mut records = ledger.reclaimed()?;
    records.retain(|output| folders.iter().any(|folder| overlap(folder, &output.tree)));
    Ok(records)
}

/// Every record of the trees at, around and below `folder`. One whose folder someone has made again only in
/// part is given as different, and so stays open.
pub(crate) fn examined(config: &Config, ledger: &Ledger, folder: &Path) -> Result<Vec<Reclaimed>> {
    let mut records = near(ledger, &[folder])?;
    for record in &mut records {
        let seems_back = record.attempt == Attempt::Waiting
            && !record.is_missing()
            && !record.is_linked_elsewhere();
        if seems_back && let Some(rule) = config.outputs.rule.named(&record.rule) {
            let site = Site::of(rule, &record.marks, &record.tree, &record.path);
            if ledger.notes::<Notes>(&record.path)?.finds_lacking(&site) {
                record.attempt = Attempt::Differs { left: None };
            }
        }
    }
    Ok(records)
}

pub(crate) fn still_missing(mut outputs: Vec<Reclaimed>) -> Vec<Reclaimed> {
    outputs.retain(|output| has_a_place(output) && output.is_missing());
    for output in &mut outputs {
        output.fallback = fallback(&output.path, &output.tree);
    }
    outputs
}

/// Those of `missing` that belong to the working copy at or around `folder`.
pub(crate) fn around(missing: &[Reclaimed], folder: &Path) -> Vec<Reclaimed> {
    let mut outputs = of_tree(missing, folder);
    outputs.retain(|output| folder.starts_with(&output.tree));
    outputs
}

/// Those of `missing` that belong to the working copy at or around `folder`. If it is in none, those
/// of all the trees below it.
pub(crate) fn of_tree(missing: &[Reclaimed], folder: &Path) -> Vec<Reclaimed> {
    let trees = missing.iter().map(|output| output.tree.as_path());
    let around = trees.filter(|tree| lies_in(folder, tree)).max();
    // A working copy in which nothing was reclaimed is still not the trees around or inside it.
    let is_linked = |root| matches!(Checkout::at(root), Ok(Some(found)) if found.is_linked());
    let own = Checkout::root_around(folder).filter(|&root| match around {
        Some(tree) => root.starts_with(tree) && is_linked(root),
        None => root == folder,
    });
    let belongs = |output: &&Reclaimed| match own.or(around) {
        Some(tree) => lies_in(tree, &output.tree) && output.tree == tree,
        None => lies_in(&output.tree, folder),
    };
    missing.iter().filter(belongs).cloned().collect()
}

/// Forgets the outputs that are back, or whose tree is long gone. Call it with the holds lock held.
pub(crate) fn forget_spent(Context { env, config }: &Context, ledger: &Ledger) -> Result<()> {
    let records = examined(config, ledger, Path::new("/"))?;
    let open = records.iter().filter(|output| output.is_open());
    let lacking: HashSet<_> = open.map(|output| &output.tree).collect();
    let catalogue = Catalogue::of(env);
    let is_shelved = |tree: &Path| {
        let records = catalogue.shelf().unwrap_or_default();
        records.iter().any(|(_, read)| read.as_ref().is_ok_and(|its| *its.label.path == *tree))
    };
    let is_spent = |output: &&Reclaimed| {
        // A tree may come back by `undo`, or outside the home, with its volume.
        let patience = if output.tree.starts_with(env.home()) {
            config.trees.after.0.unwrap_or_default() + KEPT_FOR
        } else {
            Duration::from_hours(90 * 24)
        };
        let age = env.now().duration_since(system_time(output.removed));
        let is_away = age.is_ok_and(|age| age > patience)
            && !output.tree.exists()
            && !is_shelved(&output.tree);
        let is_needed =
            output.is_open() || (output.attempt.is_whole() && lacking.contains(&output.tree));
        !is_needed || is_away
    };
    ownership::sweep_witness_files(env, &records);
    ledger.forget_reclaimed(records.iter().filter(is_spent).map(|output| &*output.path))
}

/// Whether the folder that it belongs in is there, in a tree that is more than a placeholder.
pub(crate) fn has_a_place(output: &Reclaimed) -> bool {
    output.path.parent().is_some_and(Path::is_dir) && !is_placeholder(&output.tree)
}

/// Some tools look for a missing output in every folder above, and so find the main checkout's from a tree
/// that lies inside that. The project then runs, with the wrong packages. Each row has a folder's name, and
/// what is done with the next one above. Hooks have no config, so these are not in the manifest.
const SOUGHT_UPWARD: [(&str, &str); 2] =
    [("node_modules", "Node loads packages from"), (".venv", "uv pip reads and changes")];

/// The words for what stands in for `output`, if that lies outside its `tree`.
pub(crate) fn fallback(output: &Path, tree: &Path) -> Option<String> {
    let (name, use_of_it) = SOUGHT_UPWARD.iter().find(|(name, _)| output.ends_with(name))?;
    let mut above = tree.ancestors().skip(1).map(|folder| folder.join(name));
    let other = above.find(|folder| folder.is_dir())?;
    Some(format!("until it is rebuilt, {use_of_it} {}, which is not this tree's", quote(&other)))
}

/// A warning, if this output is gone and its tool silently uses a folder outside its tree
/// instead. This reads the disk.
pub fn fallback_of(item: &Item) -> Option<String> {
    let tree = item.tree.as_ref().filter(|_| item.kind == Kind::Output && item.goes())?;
    let is_missing = || !item.path.exists() && item.path.parent().is_some_and(Path::is_dir);
    fallback(&item.path, tree).filter(|_| is_missing())
}
