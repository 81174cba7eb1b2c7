//! What makes a run take things early: disks below `keep_free`, and worktrees over `trees.budget`.
//!
//! If a pass cannot help a disk, a *back-off* begins: passes leave that disk to its usual waits for an hour.

use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;

use gleaner_fs::Usage;

use super::scraps::Sort;
use super::trees::inventory::Inventory;
use super::trees::survey::TreeFacts;
use super::{ItemId, Survey};
use crate::config::Context;
use crate::disk::filesystems::{Disks, disk_size};
use crate::git::layout::Checkout;
use crate::holds::live_state::LiveState;
use crate::model::text::quote;
use crate::model::units::format_size;
use crate::model::{Disk, Environment, LowDisk, Request, Scope};
use crate::state::StateDir;
use crate::state::date_file::{DateFile, name_for};
use crate::state::hints::HintIndex;

/// As long as the shortest wait, so that something may have come of age meanwhile.
const BACK_OFF: Duration = Duration::from_hours(1);

#[derive(Default)]
pub(crate) struct Shortage {
    pub(crate) low_disks: Vec<LowDisk>,
    /// Those, and the ones on which this pass takes nothing early.
    pub(crate) all_low_disks: Vec<LowDisk>,
    pub(crate) budget: Option<u64>,
    /// How far the linked worktrees are over it.
    pub(crate) over_budget: u64,
    /// What `--free` asks, which takes the place of the other two.
    pub(crate) to_free: Option<u64>,
    /// The trees and outputs that have gone early before, and are back.
    pub(crate) rebuilt: HashSet<ItemId>,
}

impl Shortage {
    pub(crate) fn of_disks(
        context @ Context { env, config }: &Context,
        request: &Request,
        (inventory, scope): (&Inventory, &Scope),
        live: &LiveState,
        warnings: &mut Vec<String>,
    ) -> Self {
        if request.keeps_to_the_waits || request.free.is_some() {
            return Self { to_free: request.free, ..Self::default() };
        }
        let trees = inventory.to_survey(scope, false).into_iter().map(|tree| &*tree.path);
        let usual = env
            .temp_folders()
            .iter()
            .map(|it| &**it)
            .chain([env.home()])
            .filter(|_| scope.0.is_empty());
        let places = trees.chain(usual).chain(scope.0.iter().map(|it| &**it));
        let mut low_disks = low_among(context, live.mounts.as_ref().ok(), places);
        let all_low_disks = low_disks.clone();
        if request.unattended && config.keep_free.is_none() {
            warnings.extend(low_disks.drain(..).map(|disk| {
                let (mount, wanted) = (quote(&disk.mount), format_size(disk.wanted_bytes));
                format!("the disk at {mount} has under {wanted} free. gleaner apply makes room, and so do passes once keep_free is in the config")
            }));
        }
        low_disks.retain(|disk| {
            !request.unattended || back_off(context, disk).is_older_than(env, BACK_OFF)
        });
        let budget = config
            .trees
            .budget
            .is_set()
            .then(|| config.trees.budget.of(disk_size(env.home())))
            .flatten();
        Self { low_disks, all_low_disks, budget, ..Self::default() }
    }

    pub(crate) fn measure_trees<'t>(&mut self, trees: impl Iterator<Item = &'t TreeFacts>) {
        if let Some(budget) = self.budget {
            let regions =
                trees.filter(|facts| is_in_the_budget(facts)).flat_map(TreeFacts::regions);
            self.over_budget = taken_by(regions.map(|region| &region.usage)).saturating_sub(budget);
        }
    }

    pub(crate) fn is_felt(&self) -> bool {
        !self.low_disks.is_empty() || self.over_budget > 0 || self.to_free.is_some()
    }
}

impl Survey {
    pub(super) fn find_the_rebuilt(&mut self, env: &Environment) {
        if self.shortage.is_felt() {
            let index = HintIndex::read(env);
            let items = self.tree_ids().flat_map(|tree| {
                self.output_ids(tree).map(ItemId::Output).chain([ItemId::Tree(tree)])
            });
            let items = items
                .chain(self.scrap_ids().map(ItemId::Scrap))
                .filter(|&id| self.can_be_rebuilt(id));
            self.shortage.rebuilt =
                items.filter(|&id| index.has(&taken_early(self.path(id)))).collect();
        }
    }

    /// Whether a build or a restore would bring it back to its path.
    pub(crate) fn can_be_rebuilt(&self, id: ItemId) -> bool {
        id.tree().is_some()
            || id.scrap().is_some_and(|it| matches!(self[it].sort, Sort::BuildCache))
    }

    /// Whether somebody has needed it again, so that taking it early once more would only thrash.
    pub(crate) fn was_taken_early(&self, id: ItemId) -> bool {
        self.shortage.rebuilt.contains(&id)
    }
}

/// The key of the hint that the tree or output at `path` went early.
pub(crate) fn taken_early(path: &Path) -> String {
    format!("taken early {}", quote(path))
}

pub(crate) fn is_in_the_budget(facts: &TreeFacts) -> bool {
    facts.tree.checkout().is_some_and(Checkout::is_linked)
}

/// As one `du` of them all would say.
pub(crate) fn taken_by<'u>(usages: impl Iterator<Item = &'u Usage>) -> u64 {
    let mut all = Usage::default();
    usages.for_each(|usage| all.absorb(usage.clone()));
    all.allocated()
}

/// Those of the disks at these places that are below `keep_free`.
fn low_among<'p>(
    Context { env, config }: &Context,
    mounts: Option<&gleaner_fs::MountTable>,
    places: impl Iterator<Item = &'p Path>,
) -> Vec<LowDisk> {
    if config.keep_free(env, u64::MAX).is_none() {
        return Vec::new();
    }
    let if_low = |Disk { mount, total_bytes, available_bytes, .. }| {
        // Some filesystems report no size at all, and so no free space either.
        let wanted_bytes = config.keep_free(env, total_bytes).filter(|_| total_bytes > 0)?;
        (available_bytes < wanted_bytes).then_some(LowDisk {
            mount,
            available_bytes,
            wanted_bytes,
            out_of_reach: false,
        })
    };
    Disks::of(mounts, places.map(|path| (path, 0)))
        .describe()
        .into_iter()
        .filter_map(if_low)
        .collect()
}

/// Dates the last back-off. Its name says what was tried, so that a new setting is tried at once. A full disk
/// has no room for more than a name.
pub(crate) fn back_off(Context { env, .. }: &Context, disk: &LowDisk) -> DateFile {
    DateFile(StateDir::of(env).back_off(&name_for(format!(
        "{} {}",
        quote(&disk.mount),
        disk.wanted_bytes
    ))))
}
