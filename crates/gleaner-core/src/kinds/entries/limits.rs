//! A store's limits in bytes and seconds: those of the config, and those in force once its tool's own
//! settings have changed them.

use std::path::Path;
use std::time::Duration;

use gleaner_fs::Volume;

use super::eviction::Limits;
use crate::config::stores::Store;
use crate::config::tool_settings::{Force, Raises};
use crate::holds::tool_settings::Retention;
use crate::model::Environment;
use crate::model::text::quote;

#[derive(Debug, PartialEq)]
pub(crate) struct StoreLimits {
    pub(super) budget: Option<u64>,
    pub(super) buckets: Vec<Limits>,
}

impl StoreLimits {
    /// `retentions` has a list for each bucket, or is empty for the limits of the config alone.
    pub(super) fn of(store: &Store, root: &Path, retentions: &[Vec<Retention>]) -> Self {
        let disk = Volume::at(root).and_then(|volume| volume.space()).ok().map(|space| space.total);
        let clamp = |budget: u64| {
            budget
                .max(store.budget_min.of(disk).unwrap_or(0))
                .min(store.budget_max.of(disk).unwrap_or(u64::MAX))
        };
        let budget =
            in_force(store.budget.of(disk).map(clamp), Raises::Budget, &retentions.concat());
        let buckets = store.bucket.values().enumerate().map(|(number, bucket)| {
            let own = retentions.get(number).map_or(&[][..], Vec::as_slice);
            let asked = in_force(Some(0), Raises::Ttl, own).map(Duration::from_secs);
            let ttl = bucket
                .ttl
                .0
                .map(|ttl| if is_replaced(Raises::Ttl, own) { Duration::ZERO } else { ttl });
            Limits {
                ttl: ttl.zip(asked).map(|(ttl, asked)| ttl.max(asked)),
                cap: in_force(bucket.cap.of(budget), Raises::Cap, own),
                keep_newest: bucket.keep_newest.unwrap_or(usize::from(!is_exact(own))),
            }
        });
        Self { budget, buckets: buckets.collect() }
    }
}

/// The longest of `ttl` and what the tool's own settings ask. `None` is for ever.
pub(super) fn raised_ttl(ttl: Duration, retentions: &[Retention]) -> Option<Duration> {
    Some(ttl.max(Duration::from_secs(in_force(Some(0), Raises::Ttl, retentions)?)))
}

/// Whether a bucket's cap is its tool's own, and is kept as that tool keeps it.
pub(super) fn is_exact(retentions: &[Retention]) -> bool {
    retentions.iter().any(|asked| asked.force == Force::Exact && asked.amount.is_some())
}

fn is_replaced(kind: Raises, retentions: &[Retention]) -> bool {
    retentions.iter().any(|asked| asked.raises == kind && asked.force != Force::OnlyRaises)
}

/// The highest of what is asked for `limit`, and of itself unless it is replaced. `None` is no limit,
/// and so above all. No setting makes a limit where there is none, which a pass relies on.
fn in_force(limit: Option<u64>, kind: Raises, retentions: &[Retention]) -> Option<u64> {
    let limit = limit.map(|limit| if is_replaced(kind, retentions) { 0 } else { limit });
    let mut asked = retentions.iter().filter(|retention| retention.raises == kind);
    asked.try_fold(limit?, |highest, retention| Some(highest.max(retention.amount?)))
}

/// For each bucket, what the tool's own settings ask.
pub(super) fn retentions(
    env: &Environment,
    store: &Store,
    root: &Path,
    warnings: &mut Vec<String>,
) -> Vec<Vec<Retention>> {
    let mut by_bucket = vec![Vec::new(); store.bucket.len()];
    for (name, setting) in &store.setting {
        let Some(retention) = Retention::read(setting, env, root) else { continue };
        let slip = setting.buckets.iter().find(|bucket| !store.bucket.contains_key(*bucket));
        warnings.extend(slip.map(|bucket| {
            format!(
                "the setting {} names {}, which is no bucket, so it bears on all",
                quote(name),
                quote(bucket)
            )
        }));
        let is_for_all =
            setting.buckets.is_empty() || slip.is_some() || retention.raises == Raises::Budget;
        for (bucket, own) in store.bucket.keys().zip(&mut by_bucket) {
            if is_for_all || setting.buckets.contains(bucket) {
                own.push(retention.clone());
            }
        }
    }
    by_bucket
}
