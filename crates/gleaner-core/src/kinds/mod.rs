//! The kinds of item: outputs, trees, branches, entries, and all other bytes.
//!
//! Each kind is one folder, whose `kind.rs` implements [`ItemKind`]. The pipeline knows a kind only
//! through that trait and the list [`ALL`]. Within a folder, `survey.rs` reads facts and `judge.rs`
//! turns them into holds without reading anything.
//!
//! A kind may use the facts of another: outputs are found by the walk of the trees, and a tree goes
//! into the attic with its repository's branches.

pub(crate) mod branches;
pub(crate) mod caches;
pub(crate) mod entries;
pub(crate) mod judge;
#[cfg(test)]
mod judge_tables;
pub(crate) mod other;
pub(crate) mod outputs;
pub(crate) mod pointers;
pub(crate) mod round;
mod survey;
pub(crate) mod trees;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use gleaner_fs::Usage;

pub(crate) use round::Round;
pub(crate) use survey::{Survey, Unfinished};

use self::entries::bulk::Bulk;
use crate::config::Context;
use crate::model::units::format_age;
use crate::model::{EntrySum, Environment, Item, Kind, Observer, Result};
use crate::state::rest::Watch;

/// Every kind. One is read and judged after those whose facts or verdicts it needs.
pub(crate) const ALL: [&dyn ItemKind; 6] = [
    &trees::kind::Trees,
    &outputs::kind::Outputs,
    &branches::kind::Branches,
    &entries::kind::Entries,
    &caches::kind::Caches,
    &other::kind::Others,
];

pub(crate) fn of(kind: Kind) -> &'static dyn ItemKind {
    ALL.into_iter().find(|its| its.kind() == kind).expect("every kind is in the list")
}

/// What the pipeline asks of a kind, in the order in which it asks.
pub(crate) trait ItemKind: Sync {
    fn kind(&self) -> Kind;

    /// Finds and measures its items, and puts the facts into the survey.
    fn find(&self, _survey: &mut Survey, _reading: Reading) {}

    /// The files and folders whose bytes its items account for. The rest is `other`.
    fn claims<'s>(&self, _survey: &'s Survey) -> Vec<&'s Path> {
        Vec::new()
    }

    /// Reads the facts that cost most, only for the items that nothing holds so far.
    fn examine(&self, _survey: &mut Survey, _reading: Reading) {}

    /// The folders in which a run that was killed may have left trash entries of this kind.
    fn trash_folders(&self, _survey: &Survey, _env: &Environment) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Items are judged in groups: a tree's outputs, a repository's branches, a store's entries.
    fn groups(&self, survey: &Survey) -> usize;

    /// Gives each item of a group its verdict. This reads nothing.
    fn judge(&self, survey: &Survey, group: usize, progress: &Progress) -> Judged;

    /// For a group that is large: how a later pass can tell that reading it again is not worth while.
    fn watch(&self, _survey: &Survey, _group: usize, _limits: &LimitsMet) -> Option<Watch> {
        None
    }

    /// Adds what an item takes on the disk to `usages`.
    fn usages<'s>(&self, _survey: &'s Survey, _subject: Subject, _usages: &mut Vec<&'s Usage>) {}

    /// For a kind whose items do not go whole: what one is known to give back, instead of its usages.
    fn gives_back(&self, _survey: &Survey, _subject: Subject) -> Option<u64> {
        None
    }

    /// What an item would take in the attic.
    fn attic_share(&self, _survey: &Survey, planned: &Planned) -> AtticShare {
        AtticShare { moved: planned.item.attic_bytes, ..AtticShare::default() }
    }

    /// The trees and outputs that have to go if this item is to.
    fn prerequisites<'s>(&self, _survey: &'s Survey, _planned: &Planned) -> Prerequisites<'s> {
        Prerequisites::default()
    }

    /// How much an item would be missed; `--free` takes the cheapest first. A prerequisite costs less.
    fn cost(&self, survey: &Survey, planned: &Planned) -> u8;

    /// When an item is removed. Items with equal turns go in one [`Round`].
    fn turn(&self, survey: &Survey, planned: &Planned) -> Turn;

    /// Puts the backup on the disk, and fails each item that would have none.
    fn save(&self, round: &mut Round) -> Result<()>;

    /// Reads again those facts of its own that may have changed. The holds lock is held from here on.
    fn read_again(&self, _round: &mut Round) {}

    /// Skips each item that is held or changed now. The live state has just been read again.
    fn judge_again(&self, round: &mut Round);

    /// Renames each item into a trash entry. The pipeline moves back whatever a process has entered meanwhile.
    fn move_aside(&self, _round: &mut Round) -> Result<()> {
        Ok(())
    }

    /// Does what cannot be taken back, and strikes from the backup each item that has stayed.
    fn complete(&self, round: &mut Round);

    /// Lets another program do the removing. The holds lock is free again, since that may take long.
    fn hand_over(&self, _round: &mut Round) {}

    /// Brings the ledger up to date, now that the trash entries are deleted.
    fn record(&self, _round: &mut Round) {}

    /// Whether the group is judged again when an item could not go, so that another may go instead.
    fn has_limits(&self) -> bool {
        false
    }
}

/// What a reader needs beside the survey.
#[derive(Clone, Copy)]
pub(crate) struct Reading<'a> {
    pub(crate) context: &'a Context,
    pub(crate) observer: &'a dyn Observer,
}

/// Where in the survey an item's facts are. Only its own kind knows what the numbers count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Subject {
    pub(crate) group: usize,
    pub(crate) member: usize,
}

/// An item, and where its facts are.
pub(crate) struct Planned {
    pub(crate) subject: Subject,
    pub(crate) item: Item,
}

impl Planned {
    pub(crate) fn kind(&self) -> &'static dyn ItemKind {
        of(self.item.kind)
    }

    /// It is to go, and nothing has become of it yet.
    pub(crate) fn is_pending(&self) -> bool {
        self.item.verdict.is_reclaim() && self.item.outcome.is_none()
    }
}

/// What has been decided before a group is judged.
#[derive(Default)]
pub(crate) struct Progress<'a> {
    /// The trees that this run removes.
    pub(crate) going_trees: HashSet<PathBuf>,
    /// By member of the group: whether it went, if this run has tried to remove it.
    pub(crate) went: Vec<Option<bool>>,
    /// A group with very many members may have a bulk.
    pub(crate) may_sum: bool,
    /// The group's bulk, from when it was last judged.
    pub(crate) bulk: Option<&'a Bulk>,
}

#[derive(Default)]
pub(crate) struct Judged {
    pub(crate) items: Vec<Planned>,
    /// The members that are too many to be items.
    pub(crate) bulk: Option<Bulk>,
    pub(crate) limits: LimitsMet,
}

/// How a group stands against its limits.
#[derive(Default)]
pub(crate) struct LimitsMet {
    /// Those that cannot be met, in words.
    pub(crate) unmet: Vec<String>,
    /// What stays only because none asks for it, whether or not it is among the items.
    pub(crate) within: Vec<EntrySum>,
}

impl FromIterator<Planned> for Judged {
    fn from_iter<I: IntoIterator<Item = Planned>>(items: I) -> Self {
        Self { items: items.into_iter().collect(), ..Self::default() }
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct AtticShare {
    /// Bytes of the item itself, which are not freed until they leave the attic.
    pub(crate) moved: u64,
    /// Bytes that are written for it, such as a pack of commits.
    pub(crate) added: u64,
    /// Bytes that are written to the shelf instead, where the attic's cap does not count them.
    pub(crate) shelved: u64,
}

#[derive(Default)]
pub(crate) struct Prerequisites<'s> {
    pub(crate) paths: Vec<&'s Path>,
    /// Why the item is skipped if one of them stays.
    pub(crate) or_else: &'static str,
}

/// The order of removal. What needs no backup goes first, which on a full disk makes room for the attic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Turn {
    Outputs,
    /// Of the store with this number.
    DerivedEntries(usize),
    TreesAndBranches,
    /// History, and the caches of the trees that have just gone.
    OtherEntries(usize),
    /// The shared cache with this number. Its tool can now drop what only the removed outputs used.
    Cache(usize),
}

/// "idle 3 days", which begins the detail of every item that may go.
fn idle(last_active: Option<SystemTime>, now: SystemTime) -> String {
    let idle = last_active.and_then(|active| now.duration_since(active).ok());
    format!("idle {}", format_age(idle.unwrap_or_default()))
}
