//! The closer looks at the entries that are about to go.
//!
//! Most of them are for an entry that can be run: a version, a plugin or an environment. A service, a link or an
//! agent's settings may start such a thing long after it was last changed, and its user may have patched it.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::time::SystemTime;

use super::facts::EntryFacts;
use super::units::Measurer;
use crate::config::Context;
use crate::holds::live_state::LiveState;
use crate::kinds::outputs::strays::{FoundStrays, search};
use crate::kinds::pointers::Pointers;
use crate::kinds::{EntryId, Reading, Survey};
use crate::model::Reason;
use crate::model::reason::Protection;
use crate::model::text::{ExactPath, quote};
use crate::rebuild::site::Site;
use crate::state::hints;

impl Survey {
    /// Asks what keeps each entry that can be run, and that its store's limits would let go.
    pub(crate) fn examine_entries(&mut self, reading: Reading) {
        let may_go =
            |path: &Path| self.tree_at(path).is_some_and(|tree| self[tree].contents.is_some());
        let mut going = Vec::new();
        for store in
            self.store_ids().filter(|&store| self[store].buckets.iter().any(|it| it.is_runnable))
        {
            let runnable: Vec<_> =
                self.entry_ids(store).filter(|&it| self.bucket(it).is_runnable).collect();
            if !runnable.is_empty() {
                let verdicts = self
                    .judge_store(store, &|project| project.ancestors().any(may_go), &[])
                    .verdicts;
                let goes =
                    |entry: &EntryId| verdicts[entry.position()].is_some_and(|(it, _)| it.goes());
                going.extend(runnable.into_iter().filter(goes));
            }
        }
        self.ask_what_keeps(&going, reading);
    }

    /// Reads these entries of one store again, with what their tool says of them now, and returns those that have changed.
    pub(crate) fn read_entries_again(
        &mut self,
        entries: &[EntryId],
        reading: Reading,
    ) -> HashSet<EntryId> {
        let Reading { context: Context { env, config }, observer } = reading;
        let runnable: Vec<_> =
            entries.iter().copied().filter(|&it| self.bucket(it).is_runnable).collect();
        self.ask_what_keeps(&runnable, reading);
        // A file's lock shows only in the table of processes.
        let (live, mut changed) = (LiveState::read(env, config), HashSet::new());
        let Some(store) = entries.first().map(|entry| entry.store) else { return changed };
        for (number, bucket) in config.store[&self[store].name].bucket.values().enumerate() {
            let own: Vec<_> =
                entries.iter().copied().filter(|&entry| self[entry].bucket == number).collect();
            let (root, paths) = (
                &self[store].root,
                own.iter().map(|&entry| self[entry].path()).collect::<Vec<_>>(),
            );
            let mut in_use = super::current::reasons(env, bucket, root, &paths);
            let measurer = Measurer {
                env,
                root,
                live: &live,
                spared: &[],
                trees: Vec::new(),
                has_clones: bucket.clones,
                observer,
            };
            let fresh = measurer.measure(own.iter().map(|&entry| self[entry].unit()).collect());
            let fresh: HashMap<_, _> = fresh.iter().map(|now| (now.path(), now)).collect();
            for id in own {
                let entry = &mut self[id];
                match fresh.get(entry.path()) {
                    Some(now)
                        if now.modified == entry.modified && now.members().eq(entry.members()) =>
                    {
                        entry.add_reasons(now.reasons().iter().cloned());
                        entry.add_reasons(in_use.remove(now.path()).unwrap_or_default());
                    }
                    _ => drop(changed.insert(id)),
                }
            }
        }
        changed
    }

    /// Adds to each entry what points into it, or is the user's in it.
    fn ask_what_keeps(&mut self, entries: &[EntryId], reading: Reading) {
        if entries.is_empty() {
            return;
        }
        let pointers = Pointers::read(self, reading);
        for &id in entries {
            let entry = &self[id];
            // A cache goes only after its project, and so do that project's own links to it.
            let project = entry.project().map(|(path, _)| path);
            let pointer = pointers.find(|end, origin| {
                // Pipenv also finds an environment by its bare name, which has its project's hash in it.
                let is_named = project.is_some() && end.file_name() == entry.path().file_name();
                (end.starts_with(entry.path()) || (is_named && !end.exists()))
                    && !origin.zip(project).is_some_and(|(origin, its)| origin.starts_with(its))
            });
            let reason = pointer
                .or_else(|| stray_in(entry, self.bucket(id).rule.as_ref()?, reading.context));
            self[id].add_reasons(reason);
        }
    }
}

/// No `restore` makes such an entry again, so its strays would have nowhere to come back to.
fn stray_in(entry: &EntryFacts, rule: &str, context: &Context) -> Option<Reason> {
    let (env, path) = (&context.env, entry.path());
    let Some(rule) = context.config.outputs.rule.named(rule) else {
        let why = format!(
            "the rule {} for outputs is off, so its files cannot be told from yours",
            quote(rule)
        );
        return Some(Reason::Protected(Protection::Stated(why)));
    };
    // The search reads every file, and an entry that it holds is asked about at each pass.
    let key = format!("stray in {}", quote(path));
    let date = |file: &Path| Some(gleaner_fs::stat(file).ok()?.modified);
    if let Some((file, then)) = hints::recall::<(ExactPath, SystemTime)>(env, &key)
        && date(&file) == Some(then)
    {
        return Some(Reason::Precious(file.to_path_buf()));
    }
    let project = entry.project().map_or(path, |(project, _)| project);
    match search(
        context,
        &Site::of(rule, &[], project, path),
        (&[path], &[]),
        &FoundStrays::default(),
    ) {
        Ok(found) => {
            let file = path.join(&found.strays.first()?.path);
            if let Some(date) = date(&file).filter(|date| *date >= SystemTime::UNIX_EPOCH) {
                hints::remember(env, &key, &(ExactPath::from(&*file), date));
            }
            Some(Reason::Precious(file))
        }
        Err(error) => Some(Reason::Unread(error)),
    }
}
