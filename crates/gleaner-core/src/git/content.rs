//! Whether files on disk are what git has stored.
//!
//! `git status` cannot be asked: it trusts timestamps and index flags, obeys settings that blind it,
//! and runs filters, which are a project's code and may hide content. So raw bytes are hashed here.

use std::collections::{BTreeMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::io;
use std::io::Read;
use std::path::{Path, PathBuf};

use gleaner_fs::{Dir, MoreMetadata, as_path, bytes_of, open_regular};
use serde::{Deserialize, Serialize};
use sha1::Sha1;
use sha2::{Digest, Sha256};

use super::bundle::LFS_STORE;
use super::history::is_object_id;
use super::index_file::{Indexed, Seen};
use super::objects::Objects;
use super::{Git, records};
use crate::model::{ItemError, ItemResult};

/// Beyond this a file is not read whole to try it with other line endings.
const TEXT_LIMIT: u64 = 64 << 20;
/// From this length on, asking git how long the blob is takes far less time than reading the file.
const LARGE: u64 = 16 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Mode {
    File,
    Executable,
    Symlink,
    Submodule,
}

impl Mode {
    /// `None` for a folder, and for the zeros that stand for no file.
    pub(crate) fn parse(octal: &[u8]) -> Option<Self> {
        match octal {
            b"100755" => Some(Self::Executable),
            [b'1', b'0', b'0', _, _, _] => Some(Self::File),
            b"120000" => Some(Self::Symlink),
            b"160000" => Some(Self::Submodule),
            _ => None,
        }
    }
}

/// One path in a commit or in the index.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Stored {
    pub(crate) mode: Mode,
    pub(crate) id: String,
}

/// How a blob becomes the file on disk.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Conversion {
    None,
    Crlf,
    /// The blob points to an object in the repository's LFS store.
    Lfs,
    /// A sparse checkout leaves it out.
    Absent,
}

/// What the index says of a file.
#[derive(Clone, Copy, PartialEq)]
enum IndexFlag {
    Plain(Option<Seen>),
    /// A sparse checkout leaves it out.
    Skipped,
    /// It is one side of a conflict.
    Unmerged,
}

pub(crate) type Snapshot = BTreeMap<PathBuf, Stored>;

pub(crate) struct Committed {
    pub(crate) files: foldhash::HashMap<OsString, (Stored, Option<Seen>)>,
    /// Those that the index expects not to be on disk.
    pub(crate) sparse: HashSet<PathBuf>,
}

impl Git<'_> {
    /// The files of `commit`, in git's order.
    pub(crate) fn listed_in(self, commit: &str) -> ItemResult<Vec<(PathBuf, Stored)>> {
        let output = self.call(["ls-tree", "-r", "-z", "--full-tree", commit]).output()?;
        Ok(entries(&output, 0)?.into_iter().map(|(path, stored, _)| (path, stored)).collect())
    }

    pub(crate) fn files_of(self, commit: &str) -> ItemResult<Snapshot> {
        Ok(self.listed_in(commit)?.into_iter().collect())
    }

    fn index(self) -> ItemResult<Vec<(PathBuf, Stored, IndexFlag)>> {
        let own = |file: &Indexed| {
            let stored = Stored { mode: file.mode, id: hex::encode(file.id) };
            let flag = if file.is_skipped {
                IndexFlag::Skipped
            } else {
                IndexFlag::Plain(Some(file.seen))
            };
            (as_path(&file.path).to_owned(), stored, flag)
        };
        if let Some(index) = self.with_index(|index| index.iter().map(own).collect()) {
            return Ok(index);
        }
        entries(&self.call(["ls-files", "-z", "-t", "--stage"]).output()?, 1)
    }

    /// The files of HEAD, whose `tree` may be known. The inner error is a path at which the index
    /// differs from it.
    pub(crate) fn committed_files(
        self,
        tree: Option<&str>,
    ) -> ItemResult<Result<Committed, PathBuf>> {
        let index = self.index()?;
        let with =
            |wanted| index.iter().filter(move |its| its.2 == wanted).map(|its| its.0.clone());
        if let Some(path) = with(IndexFlag::Unmerged).next() {
            return Ok(Err(path));
        }
        let sparse = with(IndexFlag::Skipped).collect();
        let listed: Vec<_> =
            index.iter().map(|(path, stored, _)| (bytes_of(path), stored)).collect();
        // An index that hashes to that tree is that tree, which saves asking git.
        if tree.is_none_or(|tree| tree_id(&listed, tree.len(), 0).as_deref() != Some(tree)) {
            let head = self.listed_in("HEAD")?;
            // Git keeps both in the order of their paths' bytes.
            let head: Vec<_> = head.iter().map(|(path, stored)| (bytes_of(path), stored)).collect();
            let same = listed.iter().zip(&head).take_while(|(staged, its)| staged == its).count();
            if let Some(path) =
                [&listed, &head].iter().filter_map(|its| Some(its.get(same)?.0)).min()
            {
                return Ok(Err(as_path(path).into()));
            }
        }
        self.check_stopped()?;
        let seen = |flag| if let IndexFlag::Plain(seen) = flag { seen } else { None };
        let files = index
            .into_iter()
            .map(|(path, stored, flag)| (path.into(), (stored, seen(flag))))
            .collect();
        Ok(Ok(Committed { files, sparse }))
    }
}

/// The id, of so many `digits`, of the tree with these files. They are in the index's order, which is
/// also a tree's.
fn tree_id(files: &[(&[u8], &Stored)], digits: usize, depth: usize) -> Option<String> {
    const DEEPEST: usize = 100;
    let folder = |path: &[u8]| path.iter().position(|&byte| byte == b'/');
    let in_one_folder =
        |a: &[u8], b: &[u8]| folder(a).is_some_and(|slash| b.starts_with(&a[..=slash]));
    let mut tree = Vec::new();
    for group in files.chunk_by(|(a, _), (b, _)| in_one_folder(a, b)) {
        let (path, stored) = group[0];
        let mut add = |mode: &str, name: &[u8], id: &str| {
            for part in [mode.as_bytes(), b" ", name, b"\0"] {
                tree.extend_from_slice(part);
            }
            let start = tree.len();
            tree.resize(start + id.len() / 2, 0);
            hex::decode_to_slice(id, &mut tree[start..]).ok()
        };
        match (folder(path), stored.mode) {
            (Some(slash), _) => {
                let inside: Vec<_> =
                    group.iter().map(|(path, stored)| (&path[slash + 1..], *stored)).collect();
                let id = (depth < DEEPEST).then(|| tree_id(&inside, digits, depth + 1))??;
                add("40000", &path[..slash], &id)
            }
            (None, Mode::File) => add("100644", path, &stored.id),
            (None, Mode::Executable) => add("100755", path, &stored.id),
            (None, Mode::Symlink) => add("120000", path, &stored.id),
            (None, Mode::Submodule) => add("160000", path, &stored.id),
        }?;
    }
    object_id("tree", tree.len() as u64, &tree[..], digits).ok()
}

fn object_id(kind: &str, length: u64, content: impl Read, digits: usize) -> io::Result<String> {
    let header = format!("{kind} {length}\0");
    let object = header.as_bytes().chain(content);
    if digits == 40 { digest::<Sha1>(object) } else { digest::<Sha256>(object) }
}

/// Reads `<mode> <type> <id> TAB <path>`, or with the mode in field 1, `<tag> <mode> <id> <stage>
/// TAB <path>`.
fn entries(output: &[u8], mode_at: usize) -> ItemResult<Vec<(PathBuf, Stored, IndexFlag)>> {
    let parse = |record: &[u8]| {
        let tab = record.iter().position(|&byte| byte == b'\t')?;
        let fields: Vec<_> = str::from_utf8(&record[..tab]).ok()?.split(' ').collect();
        let mode = Mode::parse(fields.get(mode_at)?.as_bytes())?;
        let stored = Stored { mode, id: (*fields.get(2)?).to_owned() };
        let flag = match fields[..] {
            [_, _, _, stage] if stage != "0" => IndexFlag::Unmerged,
            ["S", ..] => IndexFlag::Skipped,
            _ => IndexFlag::Plain(None),
        };
        Some((as_path(&record[tab + 1..]).to_owned(), stored, flag))
    };
    let parsed: Option<_> = records(output).map(parse).collect();
    parsed.ok_or(ItemError::UnknownForm("listed files"))
}

impl Stored {
    /// How git would store a regular file, in a repository whose ids are as long as `like`.
    pub(crate) fn of_file(bytes: &[u8], mode: Mode, like: &str) -> io::Result<Self> {
        Ok(Self { mode, id: object_id("blob", bytes.len() as u64, bytes, like.len())? })
    }

    /// Whether the small regular file `name`, of this `length`, has this blob's bytes. That is the usual case of
    /// [`Self::compare`], with fewer system calls.
    pub(crate) fn is_small_file_in(
        &self,
        dir: &Dir,
        name: &OsStr,
        length: u64,
    ) -> io::Result<bool> {
        Ok(length < LARGE && self.is_id_of(length, dir.open_file(name)?)?)
    }

    /// Only for a large file is git asked. What a filter hides in that would weigh on the shelf.
    pub(crate) fn may_be_as_long_as(&self, length: u64, objects: &Objects) -> bool {
        length < LARGE || objects.length_of(&self.id) == Some(length)
    }

    /// How this blob gives exactly the file at `path`, or `None` if it does not.
    pub(crate) fn compare(
        &self,
        path: &Path,
        common_dir: &Path,
        objects: &mut Objects,
    ) -> io::Result<Option<Conversion>> {
        let metadata = path.symlink_metadata()?;
        let is_executable = metadata.mode() & 0o100 != 0;
        let length = metadata.len();
        let of_blob = (length >= LARGE).then(|| objects.length_of(&self.id)).flatten();
        let may_be = |least: u64| of_blob.is_none_or(|it| (least..=length).contains(&it));
        let is_same = match self.mode {
            Mode::Submodule => metadata.is_dir(),
            Mode::Symlink => metadata.is_symlink() && self.is_blob(bytes_of(&path.read_link()?))?,
            _ if !metadata.is_file() || is_executable != (self.mode == Mode::Executable) => false,
            _ if may_be(length) && self.is_id_of(length, open_regular(path)?)? => true,
            _ if length <= TEXT_LIMIT && may_be(length / 2) && self.is_blob_with_crlf(path)? => {
                return Ok(Some(Conversion::Crlf));
            }
            _ => return Ok(self.is_in_lfs(path, common_dir, objects)?.then_some(Conversion::Lfs)),
        };
        Ok(is_same.then_some(Conversion::None))
    }

    fn is_blob_with_crlf(&self, path: &Path) -> io::Result<bool> {
        let bytes = gleaner_fs::read_bounded(path, TEXT_LIMIT)?;
        if memchr::memmem::find(&bytes, b"\r\n").is_none() {
            return Ok(false);
        }
        let is_ending = |at: usize| bytes[at..].starts_with(b"\r\n");
        let unix: Vec<u8> =
            (0..bytes.len()).filter(|&at| !is_ending(at)).map(|at| bytes[at]).collect();
        Ok(self.is_blob(&unix)? && with_crlf(&unix) == bytes)
    }

    fn is_in_lfs(&self, path: &Path, common_dir: &Path, objects: &mut Objects) -> io::Result<bool> {
        if !common_dir.join("lfs").exists() {
            return Ok(false);
        }
        let pointer = objects.read(&self.id).unwrap_or_default();
        let length = path.symlink_metadata()?.len();
        let is_as_long =
            |it: &PathBuf| it.metadata().is_ok_and(|it| it.is_file() && it.len() == length);
        let Some(stored) = lfs_object(common_dir, &pointer).filter(is_as_long) else {
            return Ok(false);
        };
        let hash = hash_of(path)?;
        Ok(stored.ends_with(&hash) && hash_of(&stored)? == hash)
    }

    fn is_blob(&self, bytes: &[u8]) -> io::Result<bool> {
        self.is_id_of(bytes.len() as u64, bytes)
    }

    fn is_id_of(&self, length: u64, content: impl Read) -> io::Result<bool> {
        Ok(self.id == object_id("blob", length, content, self.id.len())?)
    }
}

pub(crate) fn with_crlf(text: &[u8]) -> Vec<u8> {
    text.split(|&byte| byte == b'\n').collect::<Vec<_>>().join(&b"\r\n"[..])
}

/// Where the object lies that an LFS pointer names.
pub(crate) fn lfs_object(common_dir: &Path, pointer: &[u8]) -> Option<PathBuf> {
    let text =
        str::from_utf8(pointer).ok().filter(|it| it.starts_with("version https://git-lfs"))?;
    let id = text.lines().find_map(|line| line.strip_prefix("oid sha256:"))?;
    is_object_id(id).then(|| common_dir.join(LFS_STORE).join(&id[..2]).join(&id[2..4]).join(id))
}

/// The SHA-256 of a regular file, in hexadecimal.
pub(crate) fn hash_of(file: &Path) -> io::Result<String> {
    digest::<Sha256>(open_regular(file)?)
}

/// The hash of all that `content` yields, in hexadecimal.
pub(crate) fn digest<Hash: Digest>(content: impl Read) -> io::Result<String> {
    raw_digest::<Hash>(content).map(hex::encode)
}

pub(crate) fn raw_digest<Hash: Digest>(mut content: impl Read) -> io::Result<Vec<u8>> {
    let (mut hash, mut buffer) = (Hash::new(), [0; 16 << 10]);
    loop {
        match content.read(&mut buffer)? {
            0 => return Ok(hash.finalize().to_vec()),
            length => hash.update(&buffer[..length]),
        }
    }
}
