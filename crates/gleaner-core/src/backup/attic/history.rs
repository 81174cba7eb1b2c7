//! History in the attic. It enters by hard links, unread, into an attic record's `entries/`; a later step
//! gzips that into `packed/`, which then takes its place.

use std::collections::HashMap;
use std::io;
use std::io::Write;
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::GzEncoder;
use gleaner_fs::{
    Backlog, Outlast, Room, TrashEntry, attribute, convert_file, flush_filesystem, mirror_except,
    sync_folder,
};
use rayon::prelude::*;

use super::AtticRecord;
use super::contents::{AtticContents, SavedEntry};
use crate::backup::extras::Parents;
use crate::backup::shelf::draft::Scratch;
use crate::disk::measure::{Purpose, measure};
use crate::model::observer::Stoppable;
use crate::model::paths::folder_of;
use crate::model::threads::in_own_pool;
use crate::model::{Environment, Observer, Stage};
use crate::state::Unknown;

type Sizes = Vec<(PathBuf, u64)>;

impl AtticRecord {
    /// Keeps each unit of one store. Unit `n` lies in `entries/n/`, its members by number.
    pub(crate) fn of_history(
        env: &Environment,
        run: i64,
        root: &Path,
        units: &[Vec<PathBuf>],
        observer: &dyn Observer,
    ) -> io::Result<(Self, AtticContents)> {
        let outlast = Outlast::for_each_of(units.len());
        let (is_flushed_at_once, mut parents) = (outlast == Outlast::Kill, HashMap::new());
        let mut backlog = Backlog::default();
        let record = Self::of_a_store(env, run)?;
        let (mut entries, space) = (Vec::new(), Room::at(&record.folder)?);
        let keep = |from: &Path, to: &Path| space.link_or_copy(from, to, outlast);
        for (number, unit) in units.iter().enumerate() {
            observer.step().map_err(io::Error::other)?;
            let folder = record.folder.join(format!("entries/{number}"));
            gleaner_fs::create_private_folder(&folder)?;
            for (position, member) in unit.iter().enumerate() {
                mirror_except(
                    member,
                    &folder.join(position.to_string()),
                    &|_| false,
                    (&keep, outlast),
                )?;
            }
            if is_flushed_at_once {
                backlog.add(&folder, 0)?;
            } else {
                sync_folder(&folder)?;
            }
            let folders: Vec<_> = unit.iter().map(|path| folder_of(path)).collect();
            entries.push(SavedEntry {
                number,
                members: unit.iter().map(|path| path.as_path().into()).collect(),
                parents: parents
                    .entry(folders)
                    .or_insert_with_key(|all| Parents::read(all.iter().map(Path::new), env.home()))
                    .clone(),
                unknown: Unknown::new(),
            });
        }
        if is_flushed_at_once {
            backlog.wait().and_then(|()| flush_filesystem(&record.folder))?;
        }
        sync_folder(&record.folder.join("entries"))?;
        let contents = AtticContents { entries, ..AtticContents::of_store(root) };
        record.write_contents(&contents).map(|()| (record, contents))
    }

    /// Returns the trash entry of the plain copies, and each entry with the space that it takes now.
    pub(crate) fn compress(
        &self,
        env: &Environment,
        contents: &AtticContents,
        observer: &dyn Observer,
    ) -> io::Result<Option<(TrashEntry, Sizes)>> {
        let (plain, packed) = (self.folder.join("entries"), self.folder.join("packed"));
        if contents.entries.is_empty() || !plain.exists() {
            return Ok(None);
        }
        let (room, outlast) =
            (Room::at(&self.folder)?, Outlast::for_each_of(contents.entries.len()));
        let gzip = |from: &Path, to: &Path| {
            observer.advanced(1);
            convert_file(from, to, outlast, |from, to| {
                let mut from = Stoppable(from, observer);
                let mut encoder = GzEncoder::new(room.writer(to), Compression::new(3));
                io::copy(&mut from, &mut encoder).and_then(|_| encoder.finish()?.flush())
            })
        };
        if !packed.exists() {
            observer.stage(Stage::Compressing);
            let draft = Scratch::new_folder(&env.state_folder())?;
            let folder = draft.path();
            let pack = |entry: &SavedEntry| {
                let name = entry.number.to_string();
                mirror_except(&plain.join(&name), &folder.join(name), &|_| false, (&gzip, outlast))
            };
            // No signal ends the wait for a flush, so none should have much to do.
            let made = contents.entries.chunks(2_000).try_for_each(|some| {
                if outlast == Outlast::PowerCut {
                    return some.iter().try_for_each(pack);
                }
                in_own_pool(|| some.par_iter().try_for_each(pack))?;
                flush_filesystem(&folder)
            });
            let made = made
                .and_then(|()| sync_folder(&draft.path()))
                .and_then(|()| draft.move_to(&packed));
            draft.discard(observer);
            made?;
        }
        sync_folder(&self.folder)?;
        let trashed = TrashEntry::move_own_aside(&plain, env.state_folder())?;
        let folders: Vec<_> =
            contents.entries.iter().map(|entry| packed.join(entry.number.to_string())).collect();
        let sizes = attribute(measure(&folders, Purpose::Size, &()).iter().map(|its| &its.usage));
        let paths = contents.entries.iter().map(|entry| entry.members[0].to_path_buf());
        Ok(Some((trashed, paths.zip(sizes.iter().map(|size| size.bytes)).collect())))
    }

    /// Where the members of unit `number` lie now.
    pub(crate) fn entry_folder(&self, number: usize) -> PathBuf {
        let packed = self.folder.join("packed");
        if packed.exists() { packed } else { self.folder.join("entries") }.join(number.to_string())
    }
}
