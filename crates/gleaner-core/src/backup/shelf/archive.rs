//! A gzipped tar of chosen files, links and folders, with their modes, groups and dates, that any `tar` can open.
//!
//! Names and link targets are stored byte for byte, in GNU's form where they are long. Exact dates are
//! in POSIX's extended headers. Extended attributes are in the record's `entry.json`: `tar` programs do not agree
//! on a form for them.

use std::collections::{BTreeSet, HashMap};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use flate2::Compression;
use flate2::bufread::GzDecoder;
use flate2::write::GzEncoder;
use gleaner_fs::{FileId, FileKind, Metadata, MoreMetadata, as_path, bytes_of, open_regular, stat};
use sha2::Sha256;
use tar::{Archive, Builder, EntryType, Header};

use crate::git::content::digest;
use crate::model::{ItemError, ItemResult, OrCannot, cannot};

/// What an archive says of one name.
#[derive(Debug, PartialEq)]
pub(crate) struct ArchiveMember {
    pub(crate) name: PathBuf,
    pub(crate) body: Body,
    pub(crate) mode: u32,
    pub(super) modified: SystemTime,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Body {
    File {
        length: u64,
    },
    Folder,
    /// As bytes, since paths that differ only in their slashes compare as equal.
    Symlink(Vec<u8>),
    /// A second name for an earlier member.
    HardLink(PathBuf),
}

/// `members` and the folders above them, each folder before what is in it.
pub(super) fn with_folders(members: &[PathBuf]) -> BTreeSet<&Path> {
    let all = members.iter().flat_map(|member| member.ancestors());
    all.filter(|name| !name.as_os_str().is_empty()).collect()
}

/// Describes what is on the disk now. `seen` has the first name of each file with several.
fn describe(
    root: &Path,
    name: &Path,
    seen: &mut HashMap<FileId, PathBuf>,
) -> io::Result<ArchiveMember> {
    let path = root.join(name);
    let Metadata { id, kind, permissions, length, modified, links, .. } = stat(&path)?;
    let body = match (kind, seen.get(&id)) {
        (FileKind::File, Some(first)) => Body::HardLink(first.clone()),
        (FileKind::File, None) => {
            seen.extend((links > 1).then(|| (id, name.into())));
            Body::File { length }
        }
        (FileKind::Folder, _) => Body::Folder,
        (FileKind::Symlink, _) => Body::Symlink(bytes_of(&path.read_link()?).into()),
        (FileKind::Special, _) => return Err(io::Error::other("it is no file, link or folder")),
    };
    Ok(ArchiveMember { name: name.into(), body, mode: permissions & 0o7777, modified })
}

/// A folder among `members` stands only for itself, and not for what is in it.
pub(super) fn write(file: impl Write, root: &Path, members: &[PathBuf]) -> ItemResult<()> {
    let mut builder = Builder::new(GzEncoder::new(file, Compression::default()));
    let mut seen = HashMap::new();
    for name in with_folders(members) {
        describe(root, name, &mut seen)
            .and_then(|member| append(&mut builder, &member, &root.join(name)))
            .or_cannot("shelve", &root.join(name))?;
    }
    let finished = builder.into_inner().and_then(|encoder| encoder.finish()?.flush());
    finished.or_cannot("shelve", root)
}

fn append(
    builder: &mut Builder<impl Write>,
    member: &ArchiveMember,
    path: &Path,
) -> io::Result<()> {
    let (kind, length, target) = match &member.body {
        Body::File { length } => (EntryType::Regular, *length, &[][..]),
        Body::Folder => (EntryType::Directory, 0, &[][..]),
        Body::Symlink(target) => (EntryType::Symlink, 0, &target[..]),
        Body::HardLink(first) => (EntryType::Link, 0, bytes_of(first)),
    };
    let (sign, distance) = match member.modified.duration_since(SystemTime::UNIX_EPOCH) {
        Ok(after) => ("", after),
        Err(before) => ("-", before.duration()),
    };
    if distance.subsec_nanos() != 0 || !sign.is_empty() {
        let exact = format!("{sign}{}.{:09}", distance.as_secs(), distance.subsec_nanos());
        builder.append_pax_extensions([("mtime", exact.as_bytes())])?;
    }
    let name = bytes_of(&member.name);
    for (kind, text) in [(EntryType::GNULongName, name), (EntryType::GNULongLink, target)] {
        if text.len() >= 100 {
            let mut long = header(kind, b"././@LongLink", &[], text.len() as u64 + 1);
            long.set_cksum();
            builder.append(&long, text.chain(&[0][..]))?;
        }
    }
    let mut header = header(kind, name, target, length);
    header.set_mode(member.mode);
    header.set_gid(path.symlink_metadata()?.group().into());
    header.set_mtime(if sign.is_empty() { distance.as_secs() } else { 0 });
    header.set_cksum();
    match member.body {
        Body::File { length } => builder.append(&header, open_regular(path)?.take(length)),
        _ => builder.append(&header, io::empty()),
    }
}

/// The library's own setters would tidy a link's target, and refuse some names that are not UTF-8.
fn header(kind: EntryType, name: &[u8], target: &[u8], length: u64) -> Header {
    let mut header = Header::new_gnu();
    let fields = header.as_old_mut();
    for (field, text) in [(&mut fields.name, name), (&mut fields.linkname, target)] {
        let length = text.len().min(field.len());
        field[..length].copy_from_slice(&text[..length]);
    }
    header.set_entry_type(kind);
    header.set_size(length);
    header.set_mode(0o600);
    header.set_uid(gleaner_fs::current_user().into());
    header.set_gid(0);
    header
}

/// Calls `visit` with each member in turn, and its content.
pub(crate) fn read(
    archive: &Path,
    mut visit: impl FnMut(ArchiveMember, &mut dyn Read) -> ItemResult<()>,
) -> ItemResult<()> {
    let unreadable = |error| cannot("read", archive, &error);
    let file = BufReader::new(open_regular(archive).map_err(unreadable)?);
    let is_gzipped = archive.extension().is_some_and(|suffix| suffix == "gz");
    let content: Box<dyn BufRead> =
        if is_gzipped { Box::new(BufReader::new(GzDecoder::new(file))) } else { Box::new(file) };
    let mut tar = Archive::new(content);
    for entry in tar.entries().map_err(unreadable)? {
        let mut entry = entry.map_err(unreadable)?;
        visit(member_of(&mut entry).map_err(unreadable)?, &mut entry)?;
    }
    Ok(())
}

fn member_of(entry: &mut tar::Entry<impl Read>) -> io::Result<ArchiveMember> {
    let mut modified =
        SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(entry.header().mtime()?));
    for extension in entry.pax_extensions()?.into_iter().flatten() {
        let extension = extension?;
        if let (Ok("mtime"), Ok(seconds)) = (extension.key(), extension.value()) {
            modified = exact_date(seconds);
        }
    }
    let target = entry.link_name_bytes().unwrap_or_default().into_owned();
    let body = match entry.header().entry_type() {
        EntryType::Regular => Body::File { length: entry.size() },
        EntryType::Directory => Body::Folder,
        EntryType::Symlink => Body::Symlink(target),
        EntryType::Link => Body::HardLink(as_path(&target).into()),
        _ => return Err(io::Error::other("it has a member that is no file, link or folder")),
    };
    Ok(ArchiveMember {
        name: as_path(&entry.path_bytes()).into(),
        body,
        mode: entry.header().mode()?,
        modified: modified.ok_or_else(|| io::Error::other("it has a date that cannot be read"))?,
    })
}

/// Reads seconds since 1970, with nine decimals.
fn exact_date(text: &str) -> Option<SystemTime> {
    let (seconds, nanoseconds) = text.trim_start_matches('-').split_once('.')?;
    let distance = Duration::new(seconds.parse().ok()?, nanoseconds.parse().ok()?);
    let epoch = SystemTime::UNIX_EPOCH;
    if text.starts_with('-') { epoch.checked_sub(distance) } else { epoch.checked_add(distance) }
}

/// Fails unless the archive has exactly `members`, each as it is on the disk now.
pub(crate) fn compare(archive: &Path, root: &Path, members: &[PathBuf]) -> ItemResult<()> {
    let (mut expected, mut seen) = (with_folders(members).into_iter(), HashMap::new());
    read(archive, |stored, content| {
        let name = expected.next().unwrap_or(Path::new(""));
        let path = root.join(name);
        let mut is_same = || -> io::Result<bool> {
            Ok(describe(root, name, &mut seen)? == stored
                && (!matches!(stored.body, Body::File { .. })
                    || digest::<Sha256>(&mut *content)? == super::hash_of(&path)?))
        };
        match is_same() {
            Ok(true) => Ok(()),
            Ok(false) => Err(ItemError::ReadsBackOtherwise(path)),
            Err(error) => Err(cannot("compare", &path, &error)),
        }
    })?;
    expected.next().map_or(Ok(()), |name| Err(ItemError::ReadsBackOtherwise(root.join(name))))
}
