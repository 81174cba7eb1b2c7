//! A receipt as the log stores it.
//!
//! These types are apart from [`Report`], so that the API and the JSON can change without changing
//! what is stored. A receipt may have words that a later release wrote, or be damaged. Neither may
//! hide the run, so what is understood is shown, and a warning says that there was more.

use std::collections::HashSet;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::report::{HeldBytes, LowDisk, SCHEMA, Shortfall};
use crate::model::text::{inert, lossy};
use crate::model::{
    Action, AtticSummary, Disk, HoldKind, Item, Kind, Looked, Mode, Outcome, Proof, Report,
    ShelvedStrays, StoreSummary, Totals, TreeSummary, Verdict,
};

/// A value, or what stands in its place that this release cannot read.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum MaybeKnown<T> {
    Known(T),
    Unknown(Value),
}

impl<T: Default> Default for MaybeKnown<T> {
    fn default() -> Self {
        Self::Known(T::default())
    }
}

/// Declares the stored form of a type of the API, with the conversions both ways. `..` gives the
/// fields that are not stored.
macro_rules! stored {
    ($stored:ident for $api:ident { $($(#[$how:meta])* $field:ident: $type:ty,)* $(..$rest:expr)? }) => {
        #[derive(Serialize, Deserialize)]
        #[allow(clippy::struct_field_names, reason = "the names are the stored keys")]
        struct $stored { $($(#[$how])* $field: $type,)* }

        impl From<&$api> for MaybeKnown<$stored> {
            fn from(value: &$api) -> Self {
                Self::Known($stored { $($field: value.$field.clone(),)* })
            }
        }

        impl From<$stored> for $api {
            fn from(stored: $stored) -> Self {
                Self { $($field: stored.$field,)* $(..$rest)? }
            }
        }
    };
}

stored!(ItemFields for Item {
    kind: Kind,
    #[serde(serialize_with = "lossy::path")] path: PathBuf,
    #[serde(skip_serializing_if = "Option::is_none")] path_bytes: Option<Vec<u8>>,
    #[serde(serialize_with = "lossy::option")] tree: Option<PathBuf>,
    #[serde(skip_serializing_if = "Option::is_none")] branch: Option<String>,
    store: Option<String>,
    bucket: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")] cache: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")] cache_bytes: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")] command: Option<String>,
    #[serde(default, serialize_with = "lossy::list")] companions: Vec<PathBuf>,
    session: Option<String>,
    detail: String,
    bytes: u64,
    shared_bytes: u64,
    #[serde(default)] snapshot_bytes: u64,
    #[serde(default)] attic_bytes: u64,
    #[serde(default)] shelf_bytes: u64,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")] early: bool,
    #[serde(skip)] goes_with: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")] rebuild: Vec<String>,
    last_active: Option<Timestamp>,
    identity: Option<String>,
    outcome: Option<Outcome>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")] strays: Vec<ShelvedStrays>,
    ..Item::new(Kind::Entry, "".as_ref(), Verdict::Reclaim(Proof::Unrecognized))
});
stored!(StoredTotals for Totals {
    #[serde(default)] reclaimable_bytes: u64,
    #[serde(default)] shared_bytes: u64,
    #[serde(default)] snapshot_bytes: u64,
    #[serde(default)] unfinished_bytes: u64,
    #[serde(default)] expired_bytes: u64,
    goal_bytes: Option<u64>,
    #[serde(default)] over_budget_bytes: u64,
    freed_bytes: Option<u64>,
});
stored!(StoredTree for TreeSummary {
    #[serde(serialize_with = "lossy::path")] path: PathBuf,
    #[serde(default, serialize_with = "lossy::path")] project: PathBuf,
    agent: Option<String>,
    last_active: Option<Timestamp>,
    bytes: u64,
});
stored!(StoredStore for StoreSummary {
    name: String,
    #[serde(serialize_with = "lossy::path")] root: PathBuf,
    bytes: u64,
    history_bytes: u64,
    budget_bytes: Option<u64>,
    unmet: Vec<String>,
    ..StoreSummary::default()
});
stored!(StoredDisk for Disk {
    #[serde(serialize_with = "lossy::path")] mount: PathBuf,
    total_bytes: u64,
    used_bytes: u64,
    available_bytes: u64,
});
stored!(StoredLowDisk for LowDisk {
    #[serde(serialize_with = "lossy::path")] mount: PathBuf,
    available_bytes: u64,
    wanted_bytes: u64,
    #[serde(default)] out_of_reach: bool,
});
stored!(StoredHeld for HeldBytes { hold: HoldKind, bytes: u64, });
stored!(StoredAttic for AtticSummary { bytes: u64, runs: usize, ..AtticSummary::default() });
stored!(StoredPaths for Looked {
    #[serde(default, serialize_with = "lossy::list")] paths: Vec<PathBuf>,
    ..Looked::default()
});

#[derive(Serialize, Deserialize)]
struct StoredItem {
    reason: MaybeKnown<Proof>,
    #[serde(flatten)]
    fields: MaybeKnown<ItemFields>,
}

#[derive(Serialize, Deserialize)]
struct StoredShortfall {
    bytes: u64,
    held: Vec<MaybeKnown<StoredHeld>>,
}

/// Only the items that were to go are stored, with their trees.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct StoredReceipt {
    action: MaybeKnown<Action>,
    created: Option<Timestamp>,
    items: Vec<MaybeKnown<StoredItem>>,
    totals: Option<MaybeKnown<StoredTotals>>,
    shortfall: Option<StoredShortfall>,
    trees: Vec<MaybeKnown<StoredTree>>,
    stores: Vec<MaybeKnown<StoredStore>>,
    disks: Vec<MaybeKnown<StoredDisk>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    low_disks: Vec<MaybeKnown<StoredLowDisk>>,
    attic: Option<MaybeKnown<StoredAttic>>,
    looked: Option<MaybeKnown<StoredPaths>>,
    warnings: Vec<String>,
    errors: Vec<String>,
    interrupted: bool,
}

impl StoredItem {
    fn of(item: &Item) -> Option<MaybeKnown<Self>> {
        let Verdict::Reclaim(proof) = item.verdict else { return None };
        Some(MaybeKnown::Known(Self { reason: MaybeKnown::Known(proof), fields: item.into() }))
    }
}

pub(super) fn item_to_json(item: &Item) -> String {
    super::to_json(&StoredItem::of(item))
}

pub(super) fn item_from_json(text: &[u8]) -> Option<Item> {
    KnownParts { understands_all: true }.item(serde_json::from_slice(text).ok()?)
}

impl StoredReceipt {
    /// `items` are those of the receipt that are stored in it.
    pub(super) fn new(receipt: &Report, items: &[&Item]) -> Self {
        let going = receipt.items.iter().filter(|item| item.verdict.is_reclaim());
        let touched: HashSet<_> = going.filter_map(|item| item.tree.as_ref()).collect();
        let trees = receipt.trees.iter().filter(|tree| touched.contains(&tree.path));
        let shortfall = |its: &Shortfall| StoredShortfall {
            bytes: its.bytes,
            held: its.held.iter().map(Into::into).collect(),
        };
        Self {
            action: MaybeKnown::Known(receipt.action),
            created: Some(receipt.created),
            items: items.iter().copied().filter_map(StoredItem::of).collect(),
            totals: Some((&receipt.totals).into()),
            shortfall: receipt.shortfall.as_ref().map(shortfall),
            trees: trees.map(Into::into).collect(),
            stores: receipt.stores.iter().map(Into::into).collect(),
            disks: receipt.disks.iter().map(Into::into).collect(),
            low_disks: receipt.low_disks.iter().map(Into::into).collect(),
            attic: Some((&receipt.attic).into()),
            looked: Some((&receipt.looked).into()),
            warnings: receipt.warnings.clone(),
            errors: receipt.errors.clone(),
            interrupted: receipt.interrupted,
        }
    }
}

/// Takes the known parts out of a receipt, and notes whether there were others.
struct KnownParts {
    understands_all: bool,
}

impl KnownParts {
    fn known<T>(&mut self, part: MaybeKnown<T>) -> Option<T> {
        self.understands_all &= matches!(part, MaybeKnown::Known(_));
        if let MaybeKnown::Known(value) = part { Some(value) } else { None }
    }

    fn all<T: Into<A>, A>(&mut self, parts: impl IntoIterator<Item = MaybeKnown<T>>) -> Vec<A> {
        parts.into_iter().filter_map(|part| self.known(part)).map(Into::into).collect()
    }

    fn item(&mut self, part: MaybeKnown<StoredItem>) -> Option<Item> {
        let StoredItem { reason, fields } = self.known(part)?;
        let mut item = Item::from(self.known(fields)?);
        if let MaybeKnown::Unknown(word) = &reason {
            item.detail = format!("{}: {}", inert(word.as_str().unwrap_or_default()), item.detail);
        }
        item.verdict = Verdict::Reclaim(self.known(reason).unwrap_or(Proof::Unrecognized));
        Some(item)
    }
}

/// `created` is the row's own date, for a receipt that cannot be read.
pub(super) fn read(text: &[u8], run: i64, created: i64) -> Report {
    let stored = serde_json::from_slice::<StoredReceipt>(text);
    let mut known = KnownParts { understands_all: stored.is_ok() };
    let stored = stored.unwrap_or_default();
    let mut receipt = Report {
        schema: SCHEMA,
        mode: Mode::Receipt,
        action: known.known(stored.action).unwrap_or_default(),
        run: Some(run.to_string()),
        all_low_disks: Vec::new(),
        open_files: Vec::new(),
        by_session: Vec::new(),
        stranded_processes: Vec::new(),
        created: stored.created.or(Timestamp::from_millisecond(created).ok()).unwrap_or_default(),
        items: stored.items.into_iter().filter_map(|item| known.item(item)).collect(),
        totals: known.all(stored.totals).pop().unwrap_or_default(),
        shortfall: stored
            .shortfall
            .map(|its| Shortfall { bytes: its.bytes, held: known.all(its.held) }),
        trees: known.all(stored.trees),
        stores: known.all(stored.stores),
        disks: known.all(stored.disks),
        low_disks: known.all(stored.low_disks),
        offers: Vec::new(),
        attic: known.all(stored.attic).pop().unwrap_or_default(),
        looked: known.all(stored.looked).pop().unwrap_or_default(),
        sessions: Vec::new(),
        reclaimed: Vec::new(),
        gone: Vec::new(),
        warnings: stored.warnings,
        errors: stored.errors,
        interrupted: stored.interrupted,
    };
    if !known.understands_all {
        receipt.warnings.push("this release does not understand all of this receipt".to_owned());
    }
    receipt
}
