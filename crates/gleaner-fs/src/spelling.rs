//! One name for each file. Holds compare paths as text, so a second spelling would escape them.
//!
//! Beside links, two things make one. On macOS, firmlinks show `/System/Volumes/Data/Users` as
//! `/Users`, and `realpath` keeps whichever it was given. On Linux, it keeps the case that it was
//! given, even where the filesystem ignores case.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use rustix::fs::OFlags;

use crate::sys;

/// Where every firmlink leads.
#[cfg(any(target_os = "macos", test))]
pub(crate) const DATA_VOLUME: &str = "/System/Volumes/Data";

/// The absolute path of something that exists, with no link in it, as a search would spell it.
#[expect(clippy::disallowed_methods, reason = "the one place that resolves paths")]
pub fn real_path(path: impl AsRef<Path>) -> io::Result<PathBuf> {
    let path = path.as_ref();
    // Most paths are real already. One call shows that, where resolving takes one for each name.
    let flags = sys::PASS_THROUGH | OFlags::CLOEXEC;
    sys::usual_spelling(
        match path.is_absolute().then(|| sys::open_without_links(path, flags)).flatten() {
            // With no link on the way, `..` means what it says.
            Some(opened) => opened.map(|_| without_dots(path))?,
            None => path.canonicalize()?,
        },
    )
}

/// `path` with `.` and `..` worked out from its text alone.
pub fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(plain.pop()),
            Component::CurDir => {}
            name => plain.push(name),
        }
    }
    plain
}

/// Whether a folder that a search has come to is better known by another path.
pub fn has_another_name(folder: &Path) -> bool {
    sys::may_be_firmlinked(folder) && real_path(folder).is_ok_and(|usual| usual != folder)
}

/// `path` in the spelling that `name_of` gives for its folder. A file is never asked: opening one
/// can block, and one with hard links has several names.
#[cfg(any(target_os = "macos", test))]
pub(crate) fn as_the_kernel_names(
    path: &Path,
    name_of: impl FnOnce(&Path) -> io::Result<PathBuf>,
) -> io::Result<PathBuf> {
    match path.parent().zip(path.file_name()) {
        Some((folder, name)) if !path.is_dir() => Ok(name_of(folder)?.join(name)),
        _ => name_of(path),
    }
}

/// `path` with each name in the case that its folder lists.
#[cfg_attr(target_os = "macos", expect(dead_code, reason = "`realpath` does that there"))]
pub(crate) fn as_listed(path: PathBuf) -> PathBuf {
    if !ignores_case(&path) {
        return path;
    }
    path.iter().fold(PathBuf::new(), |folder, name| {
        let listed = || folder.read_dir().into_iter().flatten().flatten().map(|it| it.file_name());
        let is_alike = |its: &OsString| folded(its.as_ref()) == folded(name.as_ref());
        let best = listed().filter(is_alike).min_by_key(|its| its != name);
        folder.join(best.as_deref().unwrap_or(name))
    })
}

/// Whether the same file answers to `path` in another case. A folder passes that on to those in it,
/// so the last name that has letters speaks for all.
pub fn ignores_case(path: &Path) -> bool {
    let in_another_case = |name: &OsStr| {
        let name = name.to_str()?;
        [name.to_uppercase(), name.to_lowercase()].into_iter().find(|other| other != name)
    };
    let spellings = path.ancestors().find_map(|above| {
        Some((above, above.with_file_name(in_another_case(above.file_name()?)?)))
    });
    // Not by the inode's number, since a FUSE filesystem may make one up for each spelling.
    let state = |path: &Path| {
        let its = path.symlink_metadata().ok()?;
        Some((its.dev(), its.mode(), its.len(), its.mtime(), its.mtime_nsec()))
    };
    spellings.is_some_and(|(own, other)| state(&other).is_some_and(|its| Some(its) == state(own)))
}

/// The same for all spellings that differ only in case.
pub(crate) fn folded(path: &Path) -> Cow<'_, Path> {
    let bytes = path.as_os_str().as_encoded_bytes();
    if bytes.iter().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase()) {
        return path.into();
    }
    let fold = |name: &OsStr| match name.to_str() {
        Some(name) => name.to_lowercase().into(),
        None => name.to_ascii_lowercase(),
    };
    path.iter().map(fold).collect::<PathBuf>().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_on_the_data_volume_gets_the_name_that_the_kernel_has_for_its_folder() {
        let volume = tempfile::tempdir().unwrap();
        let folder = volume.path().join("Users/me");
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::write(folder.join("notes"), "").unwrap();
        let kernel = |asked: &Path| {
            assert!(asked.is_dir());
            Ok(Path::new("/").join(asked.strip_prefix(volume.path()).unwrap()))
        };
        for (path, usual) in [(folder.join("notes"), "/Users/me/notes"), (folder, "/Users/me")] {
            assert_eq!(as_the_kernel_names(&path, kernel).unwrap(), Path::new(usual));
        }
    }
}
