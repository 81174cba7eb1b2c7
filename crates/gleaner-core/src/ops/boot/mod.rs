//! Collects one store and lists what is left, for a tool that loads its own records when it starts.

pub(crate) mod drafts;
pub(crate) mod repeats;
pub(crate) mod rewrite;

use std::path::PathBuf;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use rewrite::Rewritten;

use super::Gleaner;
use crate::model::schema_parts::Moment;
use crate::model::text::lossy;
use crate::model::{Item, Kind, Observer, Outcome, Report, Request, Result};

/// An entry that is still there after its store was collected.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Survivor {
    /// Where it is.
    #[serde(serialize_with = "lossy::path")]
    pub path: PathBuf,
    /// The files that belong to it.
    #[serde(serialize_with = "lossy::list")]
    pub companions: Vec<PathBuf>,
    /// Its bucket.
    pub bucket: String,
    /// When it was last used.
    #[schemars(with = "Option<Moment>")]
    pub last_active: Option<Timestamp>,
    /// What it takes on the disk, with its companions.
    pub bytes: u64,
}

/// The result of [`Gleaner::boot_store`].
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Boot {
    /// What was removed, and what was kept.
    #[serde(flatten)]
    pub receipt: Report,
    /// The newest first.
    pub survivors: Vec<Survivor>,
    /// What dropping repeated members has saved.
    pub rewritten: Rewritten,
}

impl Gleaner {
    /// Collects one store, its history included, and returns the `newest` of the entries that are
    /// left, from the same scan. Where the store has `drop_repeats`, they are rewritten first.
    ///
    /// ```
    /// # use gleaner_core::{Environment, Gleaner};
    /// # let sandbox = gleaner_testkit::Sandbox::new();
    /// # sandbox.write_config("[store.app]\nroot = '~/app'\n[store.app.bucket.records]\nentries = '*.json'\nttl = '90d'");
    /// # sandbox.folder("app").write("old.json", "{}").age(100).write("new.json", "{}");
    /// # let env = Environment::new(sandbox.variables(), sandbox.home().into(), std::time::SystemTime::now)?;
    /// let gleaner = Gleaner::open(env, None)?;
    /// let boot = gleaner.boot_store("app", Some(50), &())?;
    /// let records: Vec<_> = boot.survivors.iter().map(|record| std::fs::read(&record.path)).collect();
    /// assert_eq!(records.len(), 1);
    /// # Ok::<(), gleaner_core::Error>(())
    /// ```
    pub fn boot_store(
        &self,
        store: &str,
        newest: Option<usize>,
        observer: &dyn Observer,
    ) -> Result<Boot> {
        let settings = self.store(store)?;
        let request = Request {
            only: vec![Kind::Entry],
            history: true,
            store: Some(store.to_owned()),
            ..Request::default()
        };
        let mut receipt = self.apply(&request, None, observer)?;
        let mut rewritten = Rewritten::default();
        if settings.drop_repeats {
            match self.drop_repeats(
                (store, settings),
                &receipt.items,
                &mut receipt.warnings,
                observer,
            ) {
                Ok(done) => rewritten = done,
                Err(error) => receipt.warnings.push(error.to_string()),
            }
        }
        let is_left =
            |item: &&Item| !item.verdict.is_reclaim() || item.outcome == Some(Outcome::Skipped);
        let mut left: Vec<_> = receipt.items.iter().filter(is_left).collect();
        left.sort_by_key(|item| std::cmp::Reverse(item.last_active));
        let describe = |item: &Item| Survivor {
            path: item.path.clone(),
            companions: item.companions.clone(),
            bucket: item.bucket.clone().unwrap_or_default(),
            last_active: item.last_active,
            bytes: item.bytes + item.shared_bytes,
        };
        let survivors = left.into_iter().take(newest.unwrap_or(usize::MAX)).map(describe).collect();
        Ok(Boot { receipt, survivors, rewritten })
    }
}
