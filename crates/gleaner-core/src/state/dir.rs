//! The name of every file and folder in the state folder. Users have these, so none may change.
//!
//! Trash entries and drafts lie there too for a while, under names that `gleaner-fs` gives them.

use std::path::PathBuf;

use crate::model::Environment;

/// The state folder of one environment.
pub struct StateDir(PathBuf);

/// Makes a method of each line.
macro_rules! names {
    ($($(#[$doc:meta])* $method:ident($($part:ident: $type:ty)?) = $name:literal;)*) => {
        $($(#[$doc])* pub fn $method(&self, $($part: $type)?) -> PathBuf {
            self.0.join(format!($name))
        })*
    };
}

impl StateDir {
    /// Touches nothing.
    pub fn of(env: &Environment) -> Self {
        Self(env.state_folder())
    }

    /// The views. They are always in the usual state folder, so that each view finds the others.
    pub(crate) fn views(env: &Environment) -> PathBuf {
        env.home().join(".local/state/gleaner/views")
    }

    // Records. Losing one could let something go, or lose a way back.
    names! {
        /// Pins, sessions, receipts, reclaimed outputs and forges' answers.
        ledger() = "ledger.sqlite";
        /// The backups that expire.
        attic() = "attic";
        /// The entries with companions that are being moved aside just now.
        journal() = "burying.json";
        /// When each clone and plain folder came to its path.
        arrivals() = "arrivals.json";
        /// The date and the uptime of the last run.
        clock() = "clock.json";
        /// What pointed into trees when it could last be read.
        references_to_trees() = "references.json";
        /// The same for versions, environments and caches.
        references_to_installed() = "references-to-installed.json";
        /// For each output, the strays that were put back into it.
        returned_strays() = "returned-strays";
        /// The hooks' leases.
        running_leases() = "hooks/running";
        /// The last such lease that has ended in each folder.
        ended_leases() = "hooks/ended";
        /// The restore notes that removed trees have left.
        restore_notes() = "signposts";
        /// The trees that are being brought back.
        restoring() = "restoring";
        /// Files whose dates say when a killed rebuild ended.
        rebuilds() = "rebuilds";
        /// Files whose dates say when a harness called a tree finished.
        finished() = "finished";
        /// What `setup` had to make.
        setup() = "setup.json";
    }

    // What is disposable. Losing it costs only time.
    names! {
        /// The hints, and with them the skip cache.
        hints() = "memory";
        /// An empty project, for the prune commands that need one.
        scratch() = "scratch";
        /// Dated by the last pass over everything.
        last_pass() = "last-pass";
        /// Dated by the last pass that examined whole trees.
        last_thorough_pass() = "last-thorough-pass";
        /// Dated by the last pass over some paths that could ask the forges.
        last_narrow_inquiry() = "last-narrow-inquiry";
        /// Dated by the last pruning of a shared cache.
        last_prune(cache: &str) = "last-prune-{cache}";
        /// Dated by the start of a back-off.
        back_off(disk_and_setting: &str) = "last-futile-pass-{disk_and_setting}";
        /// The last warning of each disk that was short.
        warnings() = "warnings";
        /// Dated by the last hook of an agent.
        last_hook(agent: &str) = "hooks/last-{agent}";
        /// The log of hooks and passes.
        log() = "gleaner.log";
        /// What the watcher prints under launchd.
        watcher_log() = "watcher.log";
        /// How the latest passes ended.
        passes() = "passes";
    }

    // Locks, in the order in which they are taken.
    names! {
        /// Held for a whole run.
        run_lock() = "collector.lock";
        /// Held while a tree is rebuilt.
        restore_lock(slot: u8) = "restore-{slot}.lock";
        /// Held while items are moved aside, and by whoever adds a hold.
        holds_lock() = "gate.lock";
    }
}
