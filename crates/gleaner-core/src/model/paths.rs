//! Small questions about a path: its plain form, its owner, and what is there.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

pub(crate) use gleaner_fs::without_dots;
use gleaner_fs::{MoreMetadata, as_name, bytes_of};

use super::error::if_present;
use super::{ItemResult, OrCannot};

/// `path` with the links resolved in as much of it as exists.
pub(crate) fn resolved(path: &Path) -> PathBuf {
    let real = path.ancestors().find_map(|above| {
        Some(gleaner_fs::real_path(above).ok()?.join(path.strip_prefix(above).ok()?))
    });
    without_dots(real.as_deref().unwrap_or(path))
}

/// The path in a `file://` address.
pub(crate) fn from_file_url(url: &[u8]) -> Option<PathBuf> {
    let bytes: Vec<_> = percent_encoding::percent_decode(url.strip_prefix(b"file://")?).collect();
    Some(as_name(&bytes).into())
}

/// `folder.join(name)` in one allocation of the right size, for where there are very many.
pub(crate) fn child(folder: &Path, name: &OsStr) -> PathBuf {
    let mut path = PathBuf::with_capacity(folder.as_os_str().len() + 1 + name.len());
    path.as_mut_os_string().push(folder);
    path.push(name);
    path
}

/// `path.starts_with(folder)`, for comparing each of many paths with each of many others. That takes both apart
/// name by name, although the first byte that differs nearly always tells.
pub(crate) fn lies_in(path: &Path, folder: &Path) -> bool {
    let (one, other) = (bytes_of(path), bytes_of(folder));
    let words = one.as_chunks::<8>().0.iter().zip(other.as_chunks::<8>().0);
    let start = 8 * words.take_while(|(a, b)| a == b).count();
    let same = start + one[start..].iter().zip(&other[start..]).take_while(|(a, b)| a == b).count();
    let rests = [&one[same..], &other[same..]];
    let may_agree = if matches!(one[..same], [] | [b'.'] | [.., b'/'] | [.., b'/', b'.']) {
        // Either may go on with something that is no name.
        rests.iter().any(|rest| matches!(rest, [] | [b'/', ..] | [b'.'] | [b'.', b'/', ..]))
    } else {
        rests.iter().all(|rest| matches!(rest, [] | [b'/', ..]))
    };
    may_agree && path.starts_with(folder)
}

/// Whether either lies in the other.
pub(crate) fn overlap(one: &Path, other: &Path) -> bool {
    lies_in(one, other) || lies_in(other, one)
}

/// Whether what is at `path`, and not what it may link to, belongs to the user that gleaner runs as.
pub(crate) fn is_own(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.owner() == gleaner_fs::current_user())
}

/// The parent of a plain, absolute path, found from its bytes, for where there are very many.
pub(crate) fn folder_of(path: &Path) -> &OsStr {
    let bytes = bytes_of(path);
    as_name(&bytes[..memchr::memrchr(b'/', bytes).unwrap_or(0)])
}

/// The identity of what is at `path`, in the form that is stored.
pub(crate) fn identity_at(path: &Path) -> io::Result<String> {
    Ok(gleaner_fs::stat(path)?.identity().to_string())
}

/// Whether what had this identity is still at `path`.
pub(crate) fn is_in_place(path: &Path, identity: &str) -> bool {
    identity_at(path).is_ok_and(|found| found == identity)
}

/// The bytes of a regular file of at most `limit` bytes. `None` only if there is no such file.
pub(crate) fn read_if_present(file: &Path, limit: u64) -> ItemResult<Option<Vec<u8>>> {
    if_present(gleaner_fs::read_bounded(file, limit)).or_cannot("read", file)
}

/// What is in `folder`, as far as that can be read.
pub(crate) fn entries_in(folder: &Path) -> impl Iterator<Item = std::fs::DirEntry> + use<> {
    folder.read_dir().into_iter().flatten().flatten()
}

/// Whether `path` was deleted. If its folder is missing too, its volume may only be away.
pub(crate) fn is_gone(path: &Path) -> bool {
    matches!(path.try_exists(), Ok(false)) && path.parent().is_some_and(Path::is_dir)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lying_in_a_folder_is_starting_with_it_however_both_are_spelled() {
        let parts = ["", "a", "b", "/", ".", "/./", "/1234567"];
        let three = parts.iter().flat_map(|a| parts.map(|b| parts.map(|c| [a, b, c].concat())));
        let paths: Vec<_> = three.flatten().map(PathBuf::from).collect();
        for path in &paths {
            for folder in &paths {
                assert_eq!(lies_in(path, folder), path.starts_with(folder), "{path:?} {folder:?}");
            }
        }
    }
}
