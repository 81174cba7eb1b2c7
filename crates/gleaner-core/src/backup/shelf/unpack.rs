//! Takes files out of an archive. Nothing is overwritten, and nothing is written through a link.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use gleaner_fs::{
    Dir, MoreMetadata, as_path, create_file, create_new_private_folder, flush_filesystem,
    permissions, symlink, write_with_holes,
};

use super::archive::{self, ArchiveMember, Body};
use super::contents::ShelfContents;
use super::draft::Scratch;
use super::{FILES, ShelfRecord, hash_of};
use crate::model::error::if_present;
use crate::model::observer::Stoppable;
use crate::model::{ItemResult, Observer, OrCannot, cannot};

/// Unpacks into `draft`, a real path that only gleaner uses. Folders may be there already; any other
/// name that is taken is an error. Returns the members' names.
pub(crate) fn unpack(
    archive: &Path,
    draft: &Path,
    observer: &dyn Observer,
) -> ItemResult<Vec<PathBuf>> {
    let (mut names, mut folders) = (Vec::new(), Vec::new());
    archive::read(archive, |member, content| {
        observer.step()?;
        let path = make(draft, &member, &mut Stoppable(content, observer))
            .or_cannot("unpack", &member.name)?;
        names.push(member.name.clone());
        folders.extend((member.body == Body::Folder).then_some((path, member)));
        Ok(())
    })?;
    // Last, and the deepest first: writing in a folder changes its date, and its mode may forbid it.
    folders.iter().rev().try_for_each(|(path, member)| {
        File::open(path)
            .and_then(|folder| describe(&folder, member))
            .or_cannot("unpack", &member.name)
    })?;
    Ok(names)
}

/// Where `name` lies in `draft`, if only real folders lead there.
fn place(draft: &Path, name: &Path) -> io::Result<PathBuf> {
    if !name.components().all(|part| matches!(part, Component::Normal(_))) {
        return Err(io::Error::other("it would lie outside its folder"));
    }
    let path = draft.join(name);
    Dir::open_exact(path.parent().unwrap_or(draft)).map(|_| path)
}

fn make(draft: &Path, member: &ArchiveMember, content: &mut dyn Read) -> io::Result<PathBuf> {
    let path = place(draft, &member.name)?;
    match &member.body {
        Body::Folder if path.symlink_metadata().is_ok_and(|found| found.is_dir()) => {}
        Body::Folder => create_new_private_folder(&path)?,
        Body::Symlink(target) => symlink(as_path(target), &path)?,
        Body::HardLink(first) => fs::hard_link(place(draft, first)?, &path)?,
        Body::File { .. } => {
            let file = create_file(&path, 0o600)?;
            write_with_holes(content, &file)?;
            describe(&file, member)?;
        }
    }
    Ok(path)
}

fn describe(file: &File, member: &ArchiveMember) -> io::Result<()> {
    file.set_modified(member.modified)?;
    file.set_permissions(permissions(member.mode))
}

impl ShelfRecord {
    /// Puts its files back into the folder `root`, which is made if it is missing. Each file appears
    /// whole or not at all, and is on the disk when this returns.
    ///
    /// Returns the paths at which something else stands. `trash_folder` is a folder on the same filesystem in
    /// which runs look for trash entries.
    pub(crate) fn put_back_files(
        &self,
        contents: &ShelfContents,
        root: &Path,
        trash_folder: &Path,
    ) -> ItemResult<Vec<PathBuf>> {
        let failure = |error| cannot("write to", root, &error);
        let scratch = Scratch::new_folder(trash_folder).map_err(failure)?;
        let names = unpack(&self.part(contents, FILES)?, &scratch.path(), &())?;
        let is_exact =
            contents.extras.give_to(&scratch.path(), names.iter().map(PathBuf::as_path))?;
        let mode = contents.parents.mode_of(&contents.label.path);
        let blocked = (contents.parents.make(root))
            .and_then(|()| mode.map_or(Ok(()), |mode| narrow(root, mode)))
            .and_then(|()| merge_draft(&scratch, root))
            .map_err(failure)?;
        if !is_exact {
            let doing = "set every group and extended attribute in";
            return Err(cannot(doing, root, &"it is refused"));
        }
        Ok(blocked)
    }
}

/// `folder` has been made anew, and must not be open to those whom its former `mode` kept out.
fn narrow(folder: &Path, mode: u32) -> io::Result<()> {
    let now = folder.metadata()?.mode();
    match now & (mode | !0o077) {
        same if same == now => Ok(()),
        less => fs::set_permissions(folder, permissions(less)),
    }
}

/// Whether a rename can lead from the folder `other` to `folder`.
pub(crate) fn is_on_disk_of(folder: &Path, other: &Path) -> bool {
    let device = |path: &Path| path.metadata().ok().map(|its| its.id().device);
    device(folder) == device(other)
}

/// Moves what is in `draft` into `root`. It is on the disk before it moves, and after. Returns the paths at
/// which something else stands.
pub(super) fn merge_draft(draft: &Scratch, root: &Path) -> io::Result<Vec<PathBuf>> {
    let mut blocked = Vec::new();
    flush_filesystem(root)?;
    merge_contents(&draft.path(), root, &mut blocked)?;
    flush_filesystem(root)?;
    blocked.sort();
    Ok(blocked)
}

fn merge_contents(from: &Path, to: &Path, blocked: &mut Vec<PathBuf>) -> io::Result<()> {
    fs::set_permissions(from, permissions(0o700))?;
    let names: Vec<_> =
        from.read_dir()?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<_>>()?;
    names.iter().try_for_each(|name| merge(&from.join(name), &to.join(name), blocked))
}

/// Moves `from` to `to`, or into it if both are folders. What is there already as it should be counts as back.
pub(crate) fn merge(from: &Path, to: &Path, blocked: &mut Vec<PathBuf>) -> io::Result<()> {
    let Some(present) = if_present(to.symlink_metadata())? else {
        return gleaner_fs::move_to_free_path(from, to);
    };
    let own = from.symlink_metadata()?;
    if own.is_dir() && present.is_dir() {
        return narrow(to, own.mode()).and_then(|()| merge_contents(from, to, blocked));
    }
    let is_same = own.file_type() == present.file_type()
        && if own.is_symlink() {
            from.read_link()? == to.read_link()?
        } else {
            hash_of(to).ok() == Some(hash_of(from)?)
        };
    blocked.extend((!is_same).then(|| to.to_owned()));
    Ok(())
}
