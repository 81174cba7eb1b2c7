//! The history that a bundle builds on, kept in its record so that the record needs no repository.
//!
//! ```text
//! <bundle's name>.history/objects/   as in a git folder
//!                         shallow    the commits whose parents it lacks, if any
//! ```
//!
//! Git never changes a file in `objects`, so the record has a hard link to each of the repository's,
//! which takes no room and writes nothing there. Where no link can be made it has a [`COPY`] instead.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use gleaner_fs::{Outlast, Room, as_path, create_private_folder, read_bounded, write_whole};
use sha2::{Digest, Sha256};

use super::ShelfRecord;
use super::contents::{History, ShelfContents};
use super::draft::Scratch;
use crate::git::Git;
use crate::git::identity::RepositoryIdentity;
use crate::git::pack::is_partial;
use crate::model::error::if_present;
use crate::model::item_error::GitFailure;
use crate::model::paths::{entries_in, resolved};
use crate::model::text::quote;
use crate::model::{Environment, ItemError, ItemResult, OrCannot, cannot};
use crate::state::json::{read_json, write_json};

/// The one pack of a history that was copied.
pub(crate) const COPY: &str = "objects/pack/copy.pack";
/// Beside the links: what the repository has lost since.
const REST: &str = "objects/pack/rest.pack";

/// The repository's own folder of objects, and those that it borrows from.
fn object_folders(git_dir: &Path) -> Vec<PathBuf> {
    let mut folders = vec![resolved(&git_dir.join("objects"))];
    let mut next = 0;
    while let Some(folder) = folders.get(next).cloned() {
        let listed = read_bounded(&folder.join("info/alternates"), 1 << 20).unwrap_or_default();
        let lines = listed.split(|&byte| byte == b'\n').filter(|line| !line.starts_with(b"#"));
        for other in lines.map(|line| resolved(&folder.join(as_path(line)))) {
            if !folders.contains(&other) {
                folders.push(other);
            }
        }
        next += 1;
    }
    folders
}

fn names_in(folder: &Path) -> io::Result<BTreeSet<PathBuf>> {
    let entries = if_present(folder.read_dir())?.into_iter().flatten();
    entries.map(|entry| Ok(entry?.file_name().into())).collect()
}

/// The folders of loose objects in `objects`.
fn fan_out(objects: &Path) -> io::Result<Vec<PathBuf>> {
    Ok(names_in(objects)?.into_iter().filter(|name| name.as_os_str().len() == 2).collect())
}

/// The files of the finished packs, relative to `objects`.
fn packs(objects: &Path) -> io::Result<Vec<PathBuf>> {
    let names = names_in(&objects.join("pack"))?;
    let is_needed = |name: &&PathBuf| {
        ["idx", "pack", "promisor"].iter().any(|suffix| name.extension() == Some(suffix.as_ref()))
            && ["idx", "pack"].iter().all(|suffix| names.contains(&name.with_extension(suffix)))
    };
    Ok(names.iter().filter(is_needed).map(|name| Path::new("pack").join(name)).collect())
}

/// Links every object of `base_repository` into the empty `folder`.
fn link(base_repository: &Path, folder: &Path, room: &Room) -> io::Result<()> {
    let own = folder.join("objects");
    create_private_folder(&own.join("pack"))?;
    for objects in object_folders(base_repository) {
        let link = |name: &Path| {
            let from = objects.join(name);
            let from = if from.is_symlink() { resolved(&from) } else { from };
            match fs::hard_link(from, own.join(name)) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
                linked => linked,
            }
        };
        // The loose ones first: git deletes one only when it is in a pack, or is of no use.
        for inner in fan_out(&objects)? {
            room.check(0)?;
            create_private_folder(&own.join(&inner))?;
            for name in names_in(&objects.join(&inner))? {
                if_present(link(&inner.join(name)))?;
            }
        }
        let listed = packs(&objects)?;
        listed.iter().try_for_each(|name| link(name))?;
        if packs(&objects)? != listed {
            return Err(io::Error::other("git has repacked it meanwhile"));
        }
    }
    let cut = if_present(fs::read(base_repository.join("shallow")))?;
    cut.map_or(Ok(()), |cut| fs::write(folder.join("shallow"), cut))
}

/// The files of the history in `folder`.
pub(super) fn files_in(folder: &Path) -> Vec<fs::DirEntry> {
    entries_in(&folder.join("objects")).flat_map(|inner| entries_in(&inner.path())).collect()
}

impl History {
    /// Its folder, within the folder of its `record`.
    pub(crate) fn folder_in(&self, record: &Path) -> PathBuf {
        record.join(&self.bundle).with_extension("history")
    }

    /// Links the base repository's objects into a new folder on the shelf, in which git must then find the bases.
    pub(crate) fn link(&self, env: &Environment, room: &Room) -> ItemResult<Scratch> {
        let linked = self.link_unchecked(env, room)?;
        let present =
            self.ask(env, &linked.path(), |git| git.existing_commits(&self.base_ids()))?;
        match self.bases.iter().find(|base| !present.contains(*base)) {
            Some(lost) => Err(ItemError::MissingObject(lost.clone())),
            None => Ok(linked),
        }
    }

    fn link_unchecked(&self, env: &Environment, room: &Room) -> ItemResult<Scratch> {
        let make = || {
            let linked = Scratch::new_folder(&env.shelf_folder())?;
            link(&self.base_repository, &linked.path(), room).map(|()| linked)
        };
        make().or_cannot("link the objects of", &self.base_repository)
    }

    /// Asks a git that has only the objects in `folder`, and ends where the base repository's history ended.
    fn ask<T>(
        &self,
        env: &Environment,
        folder: &Path,
        question: impl FnOnce(Git) -> ItemResult<T>,
    ) -> ItemResult<T> {
        let scratch = Scratch::on_shelf(env)?;
        let git_dir = scratch.path();
        let git = Git::in_module(env, &git_dir).borrowing_from(folder);
        git.init(&self.bases[0])?;
        git.cut_again(&self.cut)?;
        question(git)
    }

    /// Whether `folder` has all of it. A [`COPY`] has not, nor has a shelf that was copied with files left out.
    pub(crate) fn is_whole_in(&self, env: &Environment, folder: &Path) -> bool {
        let lacking = || self.ask(env, folder, |git| git.missing_below(&self.base_ids()));
        folder.is_dir() && lacking().is_ok_and(|lacks| lacks.is_empty())
    }

    /// The file that says that a record of version 1 has given up its refs, and which repository had them.
    fn release_note(&self, record: &Path) -> PathBuf {
        self.folder_in(record).with_extension("released")
    }

    pub(crate) fn base_id(&self, record: &Path) -> Option<RepositoryIdentity> {
        read_json(&self.release_note(record), 1 << 20).ok()?
    }

    pub(crate) fn base_ids(&self) -> Vec<&str> {
        self.bases.iter().map(String::as_str).collect()
    }

    /// Once the base repository has repacked, the links in `folder` take room. This looks at each set of the
    /// base repository's packs only once, since a check of the whole history can take minutes.
    fn follow_repack(&self, env: &Environment, folder: &Path) -> ItemResult<()> {
        let (sources, mark) =
            (object_folders(&self.base_repository), folder.with_extension("compared"));
        let theirs: Vec<_> = sources.iter().filter_map(|its| packs(its).ok()).flatten().collect();
        let now = hex::encode(Sha256::digest(format!("{theirs:?}")));
        if folder.join(COPY).exists()
            || read_bounded(&mark, 1 << 10).is_ok_and(|its| its == now.as_bytes())
        {
            return Ok(());
        }
        let (objects, mut shared, mut own) = (folder.join("objects"), 0, 0);
        for file in files_in(folder) {
            let (path, bytes) = (file.path(), file.metadata().map_or(0, |its| its.len()));
            let name = path.strip_prefix(&objects).unwrap_or(&path);
            let is_shared = sources.iter().any(|its| its.join(name).exists());
            *if is_shared { &mut shared } else { &mut own } += bytes;
        }
        if own > shared / 4 {
            self.link_again(env, folder, own / 2)?;
        }
        write_whole(&mark, now.as_bytes(), Outlast::Kill).or_cannot("write", &mark)
    }

    /// Links the base repository's objects anew, and copies what its refs no longer reach unless that is over `most`
    /// bytes. The old links go only if the new ones lack nothing that they have of the bases.
    fn link_again(&self, env: &Environment, folder: &Path, most: u64) -> ItemResult<()> {
        let (base_repository, bases) =
            (Git::in_module(env, &self.base_repository), self.base_ids());
        let refs = base_repository.refs(&["refs"])?;
        let tips: Vec<_> = refs.values().map(|found| found.id.as_str()).collect();
        let with_both = base_repository.borrowing_from(folder);
        let lost = with_both.pack_size(&bases, &tips)?;
        if lost > most {
            return Ok(());
        }
        let room = Room::at(folder).or_cannot("read", folder)?;
        let linked = self.link_unchecked(env, &room)?;
        if lost > 0 {
            with_both.pack_and_index(&bases, &tips, &linked.path().join(REST))?;
        }
        let lacking = |folder: &Path| self.ask(env, folder, |git| git.missing_below(&bases));
        let lacked = if is_partial(folder) { lacking(folder)? } else { BTreeSet::new() };
        match lacking(&linked.path()) {
            Ok(lacks) if lacks.is_subset(&lacked) => {}
            Ok(_) | Err(ItemError::Git { cause: GitFailure::Failed(_), .. }) => return Ok(()),
            Err(item_error) => return Err(item_error),
        }
        // The old links are swapped into the scratch folder, and go with that.
        let swap = || {
            gleaner_fs::flush_filesystem(folder)?;
            gleaner_fs::exchange(&linked.path().join("objects"), &folder.join("objects"))?;
            gleaner_fs::flush_filesystem(folder)
        };
        swap().or_cannot("write to", folder)
    }

    /// For a record of version 1, whose bases only refs in the base repository keep.
    fn take_over(&self, env: &Environment, folder: &Path, limit: Option<u64>) -> ItemResult<()> {
        let (trash_folder, git) = (env.shelf_folder(), Git::in_module(env, &self.base_repository));
        let failure = |error| cannot("write to", folder, &error);
        let room = Room::at(&trash_folder).map_err(failure)?;
        let made = self.link(env, &room).or_else(|unlinked| {
            let bytes = git.pack_size(&self.base_ids(), &[])?;
            if limit.is_some_and(|limit| bytes > limit) || is_partial(&self.base_repository) {
                return Err(unlinked);
            }
            let copy = Scratch::new_folder(&trash_folder).map_err(failure)?;
            git.copy_history(&self.base_ids(), &copy.path(), COPY).map(|()| copy)
        })?;
        gleaner_fs::flush_filesystem(&trash_folder)
            .and_then(|()| made.move_to(folder))
            .map_err(failure)
    }
}

/// Keeps each record's history from taking room, and from needing a ref. Returns what the user should know.
/// Call it with the run lock held.
pub(crate) fn tend(env: &Environment, limit: Option<u64>) -> Vec<String> {
    let mut warnings = Vec::new();
    for (record, contents) in ShelfRecord::readable(env).unwrap_or_default() {
        let histories = contents.tree().into_iter().flat_map(|tree| &tree.histories);
        for history in histories.filter(|its| !its.bases.is_empty() && its.base_repository.is_dir())
        {
            let folder = history.folder_in(&record.folder);
            if let Err(item_error) = release_refs(env, (&record, &contents), history, limit) {
                warnings.push(format!(
                    "{} on the shelf still needs its refs in {}, which git push --mirror would publish; restore or drop it, or raise trees.shelve_limit: {item_error}",
                    record.name,
                    quote(&*history.base_repository)
                ));
            } else if folder.is_dir() {
                // The old links are whole, so a failure costs only room.
                let _ = history.follow_repack(env, &folder);
            }
        }
    }
    warnings
}

/// The refs go only once the history is on the shelf.
fn release_refs(
    env: &Environment,
    (record, contents): (&ShelfRecord, &ShelfContents),
    history: &History,
    limit: Option<u64>,
) -> ItemResult<()> {
    let folder = history.folder_in(&record.folder);
    let done = history.release_note(&record.folder);
    if contents.version > 1 || done.exists() {
        return Ok(());
    }
    if !folder.exists() {
        let git = Git::in_module(env, &history.base_repository);
        if git.refs(&[&super::contents::keep_refs_of(&record.name)])?.is_empty()
            && !git.has_whole(&history.base_ids())?
        {
            return Ok(());
        }
        history.take_over(env, &folder, limit)?;
    }
    history.drop_keep_refs(env, &record.name)?;
    let identity = RepositoryIdentity::of(env, &history.base_repository);
    write_json(&done, &identity, Outlast::Kill).or_cannot("write", &done)
}
