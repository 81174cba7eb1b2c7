//! Lets `gleaner watch` sleep until the next pass is due, a worktree is removed, or a signal
//! arrives.
//!
//! Git has no hook for removing a worktree. So this watches the folder that contains each worktree,
//! and the folder in which git registers it. If watching fails, the next regular pass still finds
//! the removal.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use gleaner_core::{Error, Looked, Result, internal};
use notify::{Config, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher as _};
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::console;
use crate::log_file::LogFile;

/// Git takes several steps to add or remove a worktree, so the watcher lets it finish.
const REFRESH_DELAY: Duration = Duration::from_secs(1);

pub enum Wake {
    Time,
    Removal,
    Stop,
}

enum Message {
    /// These paths were created or removed. An empty list means that events were lost.
    Changed {
        paths: Vec<PathBuf>,
        is_removal: bool,
    },
    Stop,
}

pub struct Watcher {
    events: Option<RecommendedWatcher>,
    messages: Receiver<Message>,
    looked: Looked,
    /// The worktrees and their registrations.
    folders: BTreeSet<PathBuf>,
    watched: BTreeSet<PathBuf>,
    /// When to look again, after something has changed.
    refresh_at: Option<Instant>,
    saw_removal: bool,
    has_warned: bool,
    log: LogFile,
}

impl Watcher {
    pub fn new(log: LogFile) -> Result<Self> {
        let failure =
            |error: std::io::Error| Error::failed(format!("cannot handle signals: {error}"));
        let (sender, messages) = channel();
        let (stop, mut received) = (
            sender.clone(),
            signal_hook::iterator::Signals::new([SIGINT, SIGTERM]).map_err(failure)?,
        );
        let relay = move || received.forever().try_for_each(|_| stop.send(Message::Stop));
        std::thread::Builder::new().spawn(relay).map_err(failure)?;

        let on_event = move |event: notify::Result<notify::Event>| {
            let is_removal = !event.as_ref().is_ok_and(|event| event.kind.is_create());
            let _ = sender.send(Message::Changed {
                paths: event.map(|event| event.paths).unwrap_or_default(),
                is_removal,
            });
        };
        gleaner_fs::raise_descriptor_limit();
        let kinds = EventKindMask::CREATE | EventKindMask::REMOVE | EventKindMask::MODIFY_NAME;
        let events = RecommendedWatcher::new(on_event, Config::default().with_event_kinds(kinds));
        let events = events.map_err(|error| warn(&log, &error)).ok();
        let (folders, watched) = Default::default();
        Ok(Self {
            events,
            messages,
            looked: Looked::default(),
            folders,
            watched,
            refresh_at: None,
            saw_removal: false,
            has_warned: false,
            log,
        })
    }

    /// Follows the repositories that a pass has found.
    pub fn follow(&mut self, looked: Looked) {
        self.looked = looked;
        // Nothing was watched during the first pass, so a removal may have been missed.
        self.saw_removal |= self.watched.is_empty() && self.looked.repositories > 0;
        self.refresh_at = Some(Instant::now());
    }

    pub fn wait_until(&mut self, due: Instant) -> Wake {
        loop {
            if self.refresh_at.take_if(|refresh_at| *refresh_at <= Instant::now()).is_some() {
                self.refresh_watches();
                if std::mem::take(&mut self.saw_removal) {
                    return Wake::Removal;
                }
            }
            if Instant::now() >= due {
                return Wake::Time;
            }
            let until = self.refresh_at.map_or(due, |refresh_at| refresh_at.min(due));
            match self.messages.recv_timeout(until.saturating_duration_since(Instant::now())) {
                Ok(Message::Changed { paths, is_removal })
                    if paths.is_empty()
                        || paths.iter().any(|path| self.concerns_a_worktree(path)) =>
                {
                    self.saw_removal |= is_removal;
                    self.refresh_at.get_or_insert(Instant::now() + REFRESH_DELAY);
                }
                Ok(Message::Changed { .. }) | Err(RecvTimeoutError::Timeout) => {}
                Ok(Message::Stop) | Err(RecvTimeoutError::Disconnected) => return Wake::Stop,
            }
        }
    }

    fn concerns_a_worktree(&self, path: &PathBuf) -> bool {
        let is_registration = path
            .parent()
            .is_some_and(|above| above.ends_with("worktrees") && self.folders.contains(above));
        is_registration || self.folders.contains(path) || self.watched.contains(path)
    }

    /// Watches the folders around the worktrees that exist now.
    fn refresh_watches(&mut self) {
        self.folders = internal::worktree_folders(&self.looked).into_iter().collect();
        let above = self.folders.iter().filter_map(|folder| folder.parent());
        let wanted: BTreeSet<_> =
            above.filter(|folder| folder.is_dir()).map(PathBuf::from).collect();
        if let Some(events) = &mut self.events {
            for folder in self.watched.difference(&wanted) {
                let _ = events.unwatch(folder);
            }
            // All of them, since a folder that was made anew has lost its watch.
            for folder in &wanted {
                if let Err(error) = events.watch(folder, RecursiveMode::NonRecursive)
                    && folder.is_dir()
                    && !std::mem::replace(&mut self.has_warned, true)
                {
                    warn(&self.log, &error);
                }
            }
        }
        self.watched = wanted;
    }
}

fn warn(log: &LogFile, error: &notify::Error) {
    let warning = format!("a removed worktree may be noticed only by the next pass: {error}");
    log.write(&format!("warning: {warning}"));
    console::warn(&warning);
}
