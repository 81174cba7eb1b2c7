//! History in the attic. It enters by hard links, unread, into an attic record's `entries/`; a later step
//! gzips that into `packed/`, which then takes its place.

use std::io;
use std::io::Write;
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::GzEncoder;
use gleaner_fs::{
    Backlog, Room, TrashEntry, attribute, convert_file, flush_filesystem, mirror, sync_folder,
};

use super::AtticRecord;
use super::contents::{AtticContents, SavedEntry};
use crate::backup::extras::Parents;
use crate::backup::shelf::draft::Scratch;
use crate::disk::measure::{Purpose, measure};
use crate::model::observer::Stoppable;
use crate::model::{Environment, Observer, Stage};
use crate::state::Unknown;

/// For more units than this, flushing the whole filesystem is quicker than waiting for each.
const SYNCED_SINGLY: usize = 100;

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
        let is_flushed_at_once = units.len() > SYNCED_SINGLY;
        let mut backlog = Backlog::default();
        let record = Self::of_a_store(env, run)?;
        let (mut entries, space) = (Vec::new(), Room::at(&record.folder)?);
        let keep = |from: &Path, to: &Path| space.link_or_copy(from, to);
        for (number, unit) in units.iter().enumerate() {
            observer.step().map_err(io::Error::other)?;
            let folder = record.folder.join(format!("entries/{number}"));
            gleaner_fs::create_private_folder(&folder)?;
            for (position, member) in unit.iter().enumerate() {
                mirror(member, &folder.join(position.to_string()), &keep)?;
            }
            if is_flushed_at_once {
                backlog.add(&folder, 0)?;
            } else {
                sync_folder(&folder)?;
            }
            entries.push(SavedEntry {
                number,
                members: unit.iter().map(|path| path.as_path().into()).collect(),
                parents: Parents::read(unit.iter().filter_map(|path| path.parent()), env.home()),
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
        let room = Room::at(&self.folder)?;
        let gzip = |from: &Path, to: &Path| {
            observer.advanced(1);
            convert_file(from, to, |from, to| {
                let mut from = Stoppable(from, observer);
                let mut encoder = GzEncoder::new(room.writer(to), Compression::new(3));
                io::copy(&mut from, &mut encoder).and_then(|_| encoder.finish()?.flush())
            })
        };
        if !packed.exists() {
            observer.stage(Stage::Compressing);
            let draft = Scratch::new_folder(&env.state_folder())?;
            let mut names = contents.entries.iter().map(|entry| entry.number.to_string());
            let made = names
                .try_for_each(|name| mirror(&plain.join(&name), &draft.path().join(name), &gzip));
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
