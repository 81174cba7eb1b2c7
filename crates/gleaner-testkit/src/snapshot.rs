use std::collections::BTreeMap;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// Every name, mode, mtime and content below a folder, to show that nothing changed.
#[derive(Clone, Debug)]
pub struct Snapshot(BTreeMap<PathBuf, State>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct State {
    mode: u32,
    modified: (i64, i64),
    content: u64,
}

impl Snapshot {
    pub fn of(root: &Path) -> Self {
        let mut states = BTreeMap::new();
        let mut pending = vec![root.to_owned()];
        while let Some(path) = pending.pop() {
            let metadata = path.symlink_metadata().unwrap();
            let mut content = DefaultHasher::new();
            if metadata.is_dir() {
                pending.extend(fs::read_dir(&path).unwrap().map(|entry| entry.unwrap().path()));
            } else if metadata.is_symlink() {
                path.read_link().unwrap().hash(&mut content);
            } else if metadata.is_file() {
                fs::read(&path).unwrap().hash(&mut content);
            }
            let modified = (metadata.mtime(), metadata.mtime_nsec());
            let state = State { mode: metadata.mode(), modified, content: content.finish() };
            states.insert(path.strip_prefix(root).unwrap().to_owned(), state);
        }
        Self(states)
    }

    /// Leaves out these paths and what is below them.
    pub fn without(mut self, paths: &[impl AsRef<Path>]) -> Self {
        self.0.retain(|path, _| !paths.iter().any(|left_out| path.starts_with(left_out)));
        self
    }

    /// Leaves out mtimes, for files that were put back.
    pub fn timeless(mut self) -> Self {
        self.0.values_mut().for_each(|state| state.modified = (0, 0));
        self
    }

    #[track_caller]
    pub fn assert_same(&self, other: &Self) {
        let paths = self.0.keys().chain(other.0.keys().filter(|path| !self.0.contains_key(*path)));
        let changed: Vec<_> =
            paths.filter(|path| self.0.get(*path) != other.0.get(*path)).take(20).collect();
        assert!(changed.is_empty(), "these changed: {changed:#?}");
    }
}
