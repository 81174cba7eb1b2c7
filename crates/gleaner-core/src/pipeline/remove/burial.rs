//! Burying items, and purging the graves.

use std::cell::LazyCell;
use std::collections::HashMap;
use std::path::Path;

use gleaner_fs::{Grave, MountTable, PurgeWatcher};

use super::Run;
use crate::holds::claims::Effect;
use crate::holds::guards::Guards;
use crate::holds::leases::hook::HookLease;
use crate::kinds::trees;
use crate::model::Fault;
use crate::model::cannot;
use crate::model::error::is_full;
use crate::model::text::quote;
use crate::model::{Item, Kind, Observer, Outcome, Stage};
use crate::pipeline::plan::{Planned, Subject};
use crate::state::attic::Parcel;
use crate::state::clock::Clock;

impl Run<'_> {
    pub(super) fn bury(&mut self, kind: Kind) {
        for index in self.going_of(kind) {
            let Planned { subject, item } = &mut self.plan.entries[index];
            let Some(facts) = subject.tree().map(|tree| &self.survey.trees[tree]) else { continue };
            let identity = match *subject {
                Subject::Output { output, .. } => Some(facts.outputs[output].candidate.identity),
                _ => facts.root.map(|root| root.identity()),
            };
            let Some(identity) = identity.filter(|_| !self.observer.should_stop()) else {
                item.skip_as_stopped();
                continue;
            };
            // Stamps go first: without one a tool builds again, and with a stale one it never does.
            for stamp in &item.companions {
                if self.survey.guards.pins_around(stamp).is_empty() {
                    let _ = gleaner_fs::stat(stamp)
                        .and_then(|found| gleaner_fs::unlink_file(stamp, found.identity()));
                }
            }
            match Grave::bury(
                &item.path,
                identity,
                &trees::yards_of(&self.context.env, &facts.tree),
            ) {
                Ok(grave) => self.buried.push((index, grave)),
                Err(error)
                    if kind == Kind::Output && is_full(&error) && !self.buried.is_empty() => {}
                Err(error) => {
                    let changed = error.kind() == std::io::ErrorKind::NotFound;
                    item.end(
                        if changed { Outcome::Skipped } else { Outcome::Failed },
                        cannot("remove", &item.path, &error),
                    );
                }
            }
        }
        self.exhume_entered();
        for (index, _) in &self.buried {
            if let Subject::Output { tree, output } = self.plan.entries[*index].subject {
                self.survey.trees[tree].outputs[output].is_buried = true;
            }
        }
    }

    /// No lock keeps a process, or a hook, from entering between the last look and the burial. Once an item is
    /// buried none can, so one more look settles it.
    pub(super) fn exhume_entered(&mut self) {
        if self.buried.is_empty() {
            return;
        }
        let processes = Guards::read_processes();
        let hooked = HookLease::current(&self.context.env).map_err(Fault::from);
        let in_use = |path: &Path| match (&processes, &hooked) {
            (Ok(table), Ok(leases)) => crate::holds::judge::in_use(table, path).or_else(|| {
                let within = leases.iter().filter(|lease| lease.folder().starts_with(path));
                within.map(HookLease::claim).find_map(|claim| match claim.effect {
                    Effect::Keeps(reason) => Some(reason.hold()),
                    Effect::Ended(_) => None,
                })
            }),
            (Err(fault), _) => Some(fault.hold()),
            (_, Err(error)) => Some(error.hold()),
        };
        // Whoever is in one output needs the tree's others too.
        let whole = |item: &Item| item.tree.clone().unwrap_or(item.path.clone());
        let mut entered = HashMap::new();
        for (index, grave) in &self.buried {
            let whole = whole(&self.plan.entries[*index].item);
            entered
                .extend(in_use(&grave.path()).or_else(|| in_use(&whole)).map(|hold| (whole, hold)));
        }
        self.buried.retain(|(index, grave)| {
            let item = &mut self.plan.entries[*index].item;
            let Some(hold) = entered.get(&whole(item)) else { return true };
            if item.outcome.is_none() {
                item.skip(hold);
            }
            exhume(grave, item);
            false
        });
    }

    /// Takes on what earlier runs left: their graves, and the parcels that have expired.
    pub(super) fn gather_rubble(&mut self) {
        // Afresh, since whoever is building something in a grave may have started during the survey.
        let (processes, mounts) =
            (LazyCell::new(Guards::read_processes), LazyCell::new(MountTable::read));
        for grave in std::mem::take(&mut self.survey.unfinished.graves) {
            let path = grave.path();
            if processes.as_ref().is_ok_and(|table| table.use_within(&path).is_none())
                && mounts
                    .as_ref()
                    .is_ok_and(|table| !table.iter().any(|mount| mount.point.starts_with(&path)))
            {
                self.rubble.push(grave);
            } else {
                self.errors.push(cannot("finish deleting", &path, &"it is in use").into());
            }
        }
        let clock = Clock::read(&self.context.env);
        self.discard(|parcel| parcel.is_expired(&clock));
    }

    /// What could not be packed has stayed where it was, and half a parcel only takes room.
    pub(super) fn discard_half_packed(&mut self) {
        let number = self.number;
        self.discard(|parcel| Some(parcel.run()) == number && !parcel.is_whole());
    }

    fn discard(&mut self, is_spent: impl Fn(&Parcel) -> bool) {
        for parcel in Parcel::all(&self.context.env).into_iter().filter(is_spent) {
            match parcel.discard(&self.context.env) {
                Ok(grave) => self.rubble.push(grave),
                Err(error) => self.errors.push(format!("cannot empty the attic: {error}")),
            }
        }
    }

    pub(super) fn purge(&mut self) {
        let (buried, rubble) = (std::mem::take(&mut self.buried), std::mem::take(&mut self.rubble));
        let graves: Vec<_> = buried.iter().map(|(_, grave)| grave).chain(&rubble).collect();
        if graves.is_empty() {
            return;
        }
        self.observer.stage(Stage::Deleting);
        let results = gleaner_fs::purge(&graves, &Watcher(self.observer));
        for (position, (grave, result)) in graves.iter().zip(results).enumerate() {
            let item = buried.get(position).map(|(index, _)| &mut self.plan.entries[*index].item);
            let why = |error| {
                if self.observer.should_stop() {
                    format!(
                        "the run was stopped; the next deletes the rest, in {}",
                        quote(grave.path())
                    )
                } else {
                    cannot("finish deleting", &grave.path(), &error).into()
                }
            };
            match (item, result) {
                (Some(item), Ok(())) => item.outcome = item.outcome.or(Some(Outcome::Removed)),
                (Some(item), Err(error)) => item.end(Outcome::Failed, why(error)),
                (None, result) => self.errors.extend(result.err().map(why)),
            }
        }
    }
}

/// Moves an item back. If it cannot be, no later run may take it for a grave.
pub(super) fn exhume(grave: &Grave, item: &mut Item) {
    if let Err(error) = grave.exhume(grave.origin().unwrap_or(&item.path)) {
        let why = cannot("move back", &grave.spare().unwrap_or_else(|_| grave.path()), &error);
        item.end(Outcome::Failed, format!("{}, and gleaner {why}", item.detail));
    }
}

struct Watcher<'a>(&'a dyn Observer);

impl PurgeWatcher for Watcher<'_> {
    fn removed(&self, entries: u64) {
        self.0.advanced(entries);
    }

    fn should_stop(&self) -> bool {
        self.0.should_stop()
    }
}
