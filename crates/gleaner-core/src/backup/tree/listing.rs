//! Every name below a folder, and the two hashes by which a tree is compared with itself.

use std::fs::Metadata;
use std::io;
use std::path::{Path, PathBuf};

use gleaner_fs::{MoreMetadata, Stamp, bytes_of, unix_time};
use sha2::{Digest, Sha256};

use crate::git::content::digest;
use crate::model::observer::Stoppable;
use crate::model::paths::child;
use crate::model::{ItemError, ItemResult, Observer, OrCannot};

/// A file, link or folder. The top folder's name is empty.
#[derive(Debug)]
pub(crate) struct ListedFile {
    pub(crate) name: PathBuf,
    pub(crate) metadata: Metadata,
}

impl ListedFile {
    /// About what it takes in an archive, where holes are filled.
    pub(crate) fn archived_bytes(&self) -> u64 {
        const HEADERS: u64 = 3 * 512;
        HEADERS
            + if self.metadata.is_file() { self.metadata.len().next_multiple_of(512) } else { 0 }
    }
}

/// In the order of their paths, which the stored hashes depend on. Sockets and FIFOs hold no data, and are
/// left out.
pub(crate) fn list(
    root: &Path,
    is_left_out: &dyn Fn(&Path) -> bool,
    observer: &dyn Observer,
) -> ItemResult<Vec<ListedFile>> {
    let top = root.join("").symlink_metadata().or_cannot("read", root)?;
    let (mut listed, mut pending) =
        (Vec::new(), vec![ListedFile { name: PathBuf::new(), metadata: top }]);
    while let Some(file) = pending.pop() {
        observer.step()?;
        if file.metadata.is_dir() {
            let (folder, first) = (root.join(&file.name), pending.len());
            for entry in folder.read_dir().or_cannot("read", &folder)? {
                let entry = entry.or_cannot("read", &folder)?;
                let path = entry.path();
                if !is_left_out(&path) {
                    let metadata = entry.metadata().or_cannot("read", &path)?;
                    pending
                        .push(ListedFile { name: child(&file.name, &entry.file_name()), metadata });
                }
            }
            pending[first..].sort_unstable_by(|a, b| b.name.as_os_str().cmp(a.name.as_os_str()));
        }
        if file.metadata.is_dir() || file.metadata.is_file() || file.metadata.is_symlink() {
            listed.push(file);
        }
    }
    Ok(listed)
}

fn hash_lines<'a>(lines: impl Iterator<Item = (&'a Path, String)>) -> String {
    let mut hash = Sha256::new();
    for (name, line) in lines {
        hash.update([bytes_of(name), b"\0", line.as_bytes(), b"\0"].concat());
    }
    hex::encode(hash.finalize())
}

/// Changes with any write, even one that puts the file's date back: no program can set `ctime`.
pub(crate) fn stamp(listed: &[ListedFile]) -> String {
    hash_lines(listed.iter().map(|ListedFile { name, metadata }| {
        // Git dates a split index's shared part on each read, and moving a folder aside dates it.
        let is_shared_index =
            name.file_name().is_some_and(|its| bytes_of(its).starts_with(b"sharedindex."));
        // A local clone shares its objects' files with its origin, and linking those changes `ctime`.
        let is_shared_object = metadata.links() > 1
            && metadata.permissions().readonly()
            && (name.starts_with(".git") || name.starts_with("modules"))
            && name.iter().any(|part| part == "objects");
        let stamp = Stamp::from(metadata);
        let (inode, length, seconds, nanoseconds) = stamp.numbers();
        let is_dated = !metadata.is_dir() && !is_shared_index && !is_shared_object;
        let written =
            is_dated.then_some((length, unix_time(stamp.modified).0, seconds, nanoseconds));
        (&**name, format!("{inode} {:o} {written:?}", metadata.mode()))
    }))
}

pub(crate) fn link_line(target: &[u8]) -> String {
    format!("link {}", hex::encode(target))
}

pub(crate) fn folder_line(mode: u32) -> String {
    format!("{:o}", 0o40_000 | mode)
}

pub(crate) fn file_line(mode: u32, content: impl io::Read) -> io::Result<String> {
    digest::<Sha256>(content).map(|hash| format!("{:o} {hash}", 0o100_000 | mode))
}

/// Each name with its mode and the hash of its bytes.
#[derive(PartialEq)]
pub(crate) struct FileHashes(pub(crate) Vec<(PathBuf, String)>);

impl FileHashes {
    pub(crate) fn read(
        root: &Path,
        listed: &[ListedFile],
        observer: &dyn Observer,
    ) -> ItemResult<Self> {
        let describe = |ListedFile { name, metadata }: &ListedFile| {
            observer.step()?;
            let path = root.join(name);
            let line = if metadata.is_symlink() {
                path.read_link().map(|target| link_line(bytes_of(&target)))
            } else if metadata.is_dir() {
                Ok(folder_line(metadata.mode()))
            } else {
                let file = gleaner_fs::open_regular(&path);
                file.and_then(|file| file_line(metadata.mode(), Stoppable(file, observer)))
            };
            line.map(|line| (name.clone(), line)).or_cannot("read", &path)
        };
        listed.iter().map(describe).collect::<ItemResult<_>>().map(Self)
    }

    pub(crate) fn hash(&self) -> String {
        hash_lines(self.0.iter().map(|(name, line)| (&**name, line.clone())))
    }

    /// Fails with the first name at which the two differ, as a path below `root`.
    pub(crate) fn compare(&self, copy: &Self, root: &Path) -> ItemResult<()> {
        let same = self.0.iter().zip(&copy.0).take_while(|(own, other)| own == other).count();
        let first =
            [self.0.get(same), copy.0.get(same)].into_iter().flatten().map(|(name, _)| name).min();
        first.map_or(Ok(()), |name| Err(ItemError::ReadsBackOtherwise(root.join(name))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Stopped;

    impl Observer for Stopped {
        fn should_stop(&self) -> bool {
            true
        }
    }

    #[test]
    fn names_come_in_the_order_of_paths_until_the_run_is_stopped() {
        let folder = tempfile::tempdir().unwrap();
        let names = ["", "B", "a", "a/b", "a/b/c", "a/b.c", "a-b", "a.b", "a0", "é"];
        assert!(names.map(Path::new).is_sorted());
        for name in names {
            std::fs::create_dir_all(folder.path().join(name)).unwrap();
        }
        let listed = list(folder.path(), &|_| false, &()).unwrap();
        assert_eq!(listed.iter().map(|its| &*its.name).collect::<Vec<_>>(), names.map(Path::new));
        assert!(matches!(list(folder.path(), &|_| false, &Stopped), Err(ItemError::Stopped)));
    }

    #[test]
    fn a_stamp_has_the_form_that_the_shelf_stores() {
        let listed =
            |file: &Path| ListedFile { name: "file".into(), metadata: file.metadata().unwrap() };
        let noticed = gleaner_testkit::changes_noticed(|file| stamp(&[listed(file)]));
        assert_eq!(noticed, "rewrite grow touch chmod link move replace");

        let file = tempfile::NamedTempFile::new().unwrap();
        let epoch = std::time::SystemTime::UNIX_EPOCH;
        file.as_file().set_modified(epoch + std::time::Duration::new(1_000, 5)).unwrap();
        let file = listed(file.path());
        let (inode, changed) =
            (file.metadata.id().inode, file.metadata.changed().duration_since(epoch).unwrap());
        let (seconds, nanoseconds) = (changed.as_secs(), changed.subsec_nanos());
        let text = format!("file\0{inode} 100600 Some((0, 1000, {seconds}, {nanoseconds}))\0");
        assert_eq!(stamp(&[file]), hex::encode(Sha256::digest(text)));
    }
}
