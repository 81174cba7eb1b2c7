//! Compresses Codex's old conversations, by the rules of Codex's own compression
//! (`codex-rs/rollout/src`: `compression.rs`, `maintenance.rs` and `writer_lock.rs`).
//!
//! Codex reads `NAME.jsonl.zst` wherever it finds no `NAME.jsonl`, and unpacks it when the thread goes on.
//!
//! Lock order: Codex's maintenance lock, for a whole batch of files; then its coordination lock, only to
//! put the copies in place. Every writer takes the second before it locks its thread.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use gleaner_fs::{Dir, FileKind, Lock, Outlast, Volume};
use rayon::prelude::*;
use serde::Deserialize;

use super::compress::{Codec, Failure, Original};
use crate::disk::link::Link;
use crate::holds::tool_settings::value_in;
use crate::kinds::{ItemId, Saving};
use crate::model::error::if_present;
use crate::model::text::quote;
use crate::model::threads::in_own_pool;
use crate::model::{Hold, ItemResult, Observer, OrCannot, Reason, cannot};
use crate::run::plan::decision::{Cause, End};

/// As in Codex.
const COLD_AFTER: Duration = Duration::from_hours(7 * 24);
const SETTING: &str = "features.local_thread_store_compression";
const WRITER_LOCKS: &str = "thread-writer-locks";
const LONGEST_FIRST_LINE: u64 = 16 << 20;

pub(super) struct Thread {
    home: PathBuf,
    /// As its first line has it, which is how Codex names its lock.
    id: String,
    file: Original,
    /// What compressing it should give back.
    pub(super) saves: u64,
}

#[derive(Deserialize)]
#[serde(tag = "type", content = "payload", rename_all = "snake_case")]
enum FirstLine {
    SessionMeta { id: String },
}

/// Why a thread stays as it is.
enum Obstacle {
    Held(Hold),
    Failed(Failure),
}

impl<Cause: Into<Failure>> From<Cause> for Obstacle {
    fn from(cause: Cause) -> Self {
        Self::Failed(cause.into())
    }
}

/// Whether the user has told the Codex in `home` not to compress, or may have.
pub(super) fn refusal(home: &Path) -> Option<Reason> {
    let file = home.join("config.toml");
    let name = format!("{SETTING} in {}", quote(&file));
    match value_in(&file, SETTING) {
        Ok(value) => {
            value.filter(|it| it == "false").map(|value| Reason::ToolSetting { name, value })
        }
        Err(error) => Some(Reason::UnreadSetting { name, why: error.to_string() }),
    }
}

/// The links among the conversations themselves, where no search for references looks.
pub(super) fn links_in(home: &Path) -> ItemResult<Vec<Link>> {
    let mut pending = vec![home.join("sessions"), home.join("archived_sessions")];
    let mut links = Vec::new();
    while let Some(folder) = pending.pop() {
        let listed = if_present(Dir::open(&folder).and_then(|dir| Ok((dir.list()?, dir))));
        let Some((listing, dir)) = listed.or_cannot("read", &folder)? else {
            continue;
        };
        for entry in listing.iter() {
            match entry.kind {
                FileKind::Folder => pending.push(folder.join(entry.name)),
                FileKind::Symlink => links.extend(Link::read(&dir, &folder, entry.name)),
                FileKind::File | FileKind::Special => {}
            }
        }
    }
    Ok(links)
}

impl Thread {
    /// `None` unless `path`, a conversation in Codex's `home`, is old, and compressing makes it smaller.
    pub(super) fn find(
        path: &Path,
        home: &Path,
        now: SystemTime,
        codec: &mut Codec,
    ) -> Option<Self> {
        let is_plain = path.extension() == Some("jsonl".as_ref());
        let metadata = is_plain.then(|| gleaner_fs::stat(path).ok())??;
        // Another link would keep the blocks, and no longer be the same file.
        if (metadata.kind, metadata.links, metadata.owner)
            != (FileKind::File, 1, gleaner_fs::current_user())
            || now.duration_since(metadata.modified).ok()? < COLD_AFTER
        {
            return None;
        }
        let file = Original { path: path.into(), metadata };
        let id = id_in(&file.path)?;
        let saves = file.estimate(codec).ok().filter(|&saves| saves > 0)?;
        Some(Self { home: home.to_owned(), id, file, saves })
    }

    /// Whether it may join `batch`. The copies of a batch take room together, and a stop discards them all.
    pub(super) fn fits(&self, batch: &[(ItemId, Self)]) -> bool {
        let free = || {
            Volume::at(self.file.folder()).and_then(|it| it.space()).map_or(0, |it| it.available)
        };
        let device = |it: &Self| it.file.metadata.id.device;
        let length: u64 = batch.iter().map(|(_, it)| it.file.metadata.length).sum();
        batch.first().is_none_or(|(_, first)| {
            (&first.home, device(first)) == (&self.home, device(self))
                && batch.len() < 500
                && length + self.file.metadata.length <= (free() / 2).min(32 << 20)
        })
    }

    fn require_no_writer(&self) -> Result<(), Obstacle> {
        let writer = self.home.join(format!("{WRITER_LOCKS}/{}.lock", self.id));
        let is_locked = gleaner_fs::open_regular(&writer).and_then(|it| gleaner_fs::is_locked(&it));
        if if_present(is_locked)? == Some(true) { Err(locked(writer)) } else { Ok(()) }
    }
}

/// Returns how each has ended. `last_look` is asked once the copies are ready, since making one can take minutes.
pub(super) fn compress(
    batch: &[(ItemId, Thread)],
    now: SystemTime,
    last_look: impl FnMut(ItemId) -> Option<Hold>,
    observer: &dyn Observer,
) -> Vec<(End, Saving)> {
    let end = |thread: &Thread, obstacle: &Obstacle| {
        let end = match obstacle {
            Obstacle::Held(hold) => End::skipped(hold.clone()),
            Obstacle::Failed(Failure::Stopped) => End::Stopped,
            Obstacle::Failed(Failure::Changed) => End::skipped(Cause::ChangedSincePlan),
            Obstacle::Failed(Failure::Rival) => End::skipped(Cause::OtherCompressedFile),
            Obstacle::Failed(why) => End::failed(cannot("compress", &thread.file.path, why)),
        };
        (end, Saving::default())
    };
    let replaced = replace(batch, now, last_look, observer);
    observer.advanced(batch.len() as u64);
    let each = batch.iter().enumerate().map(|(at, (_, thread))| {
        match replaced.as_ref().and_then(|all| all[at].as_ref()) {
            Ok(&bytes) => (End::Done, Saving { files: 1, bytes }),
            Err(obstacle) => end(thread, obstacle),
        }
    });
    each.collect()
}

/// What each has given back.
fn replace(
    batch: &[(ItemId, Thread)],
    now: SystemTime,
    mut last_look: impl FnMut(ItemId) -> Option<Hold>,
    observer: &dyn Observer,
) -> Result<Vec<Result<u64, Obstacle>>, Obstacle> {
    let (first, outlast) = (&batch[0].1, Outlast::for_each_of(batch.len()));
    let _maintenance = take(&first.home.join(".tmp"), "rollout-maintenance.lock", 1)?;
    let folders: BTreeSet<_> = batch.iter().map(|(_, it)| it.file.folder()).collect();
    // Only one collector works at a time, so any draft there is a dead run's.
    for folder in &folders {
        gleaner_fs::sweep_drafts(folder, now);
    }
    let copy = |codec: &mut Codec, (_, it): &(_, Thread)| it.file.copy(codec, outlast, observer);
    let copies: Vec<_> = if outlast == Outlast::Kill {
        let copies = in_own_pool(|| batch.par_iter().map_init(Codec::default, copy).collect());
        gleaner_fs::flush_filesystem(first.file.folder())?;
        copies
    } else {
        batch.iter().map(|one| copy(&mut Codec::default(), one)).collect()
    };
    let checked = batch.iter().zip(copies).map(|((id, _), copy)| {
        let copy = copy?;
        last_look(*id).map_or(Ok(copy), |hold| Err(Obstacle::Held(hold)))
    });
    let checked: Vec<_> = checked.collect();
    let _coordination = take(&first.home.join(WRITER_LOCKS), ".coordination.lock", 40)?;
    let named = batch.iter().zip(checked).map(|((_, thread), copy)| {
        let copy = copy?;
        thread.require_no_writer()?;
        Ok(thread.file.name(copy)?)
    });
    let named: Vec<Result<_, Obstacle>> = named.collect();
    let flushed = folders.into_iter().try_for_each(gleaner_fs::sync_folder);
    let flushed =
        || flushed.as_ref().copied().map_err(|it| std::io::Error::new(it.kind(), it.to_string()));
    let replaced = batch
        .iter()
        .zip(named)
        .map(|((_, it), copy)| Ok(it.file.give_way_to(&copy?, flushed())?));
    Ok(replaced.collect())
}

fn id_in(file: &Path) -> Option<String> {
    let mut line = Vec::new();
    let start = gleaner_fs::open_regular(file).ok()?.take(LONGEST_FIRST_LINE);
    BufReader::new(start).read_until(b'\n', &mut line).ok()?;
    let FirstLine::SessionMeta { id } = serde_json::from_slice(&line).ok()?;
    let is_uuid = id.len() == 36 && id.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
    is_uuid.then(|| id.to_lowercase())
}

fn take(folder: &Path, name: &str, attempts: u32) -> Result<Lock, Obstacle> {
    gleaner_fs::create_private_folder(folder)?;
    let file = folder.join(name);
    for attempt in 0..attempts {
        if attempt > 0 {
            std::thread::sleep(Duration::from_millis(50));
        }
        if let Some(lock) = Lock::try_acquire(&file)? {
            return Ok(lock);
        }
    }
    Err(locked(file))
}

fn locked(file: PathBuf) -> Obstacle {
    Obstacle::Held(Reason::FileLock(Some(file)).hold())
}
