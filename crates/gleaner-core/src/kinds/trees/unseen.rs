//! Folders under the roots that the search could not read.
//!
//! Nothing in such a folder can be deleted. But a link in it may point into a tree, and keeps that tree
//! only if an earlier run has seen it, so the user is told.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::model::{Environment, ItemError, cannot};

/// The folders of the home for which macOS asks the user's leave.
const GUARDED: [&str; 3] = ["Desktop", "Documents", "Downloads"];

/// It also asks for the libraries of Photos, Music and TV, which hold no project and so are never opened.
pub(crate) fn is_a_media_library(folder: &Path) -> bool {
    const ENDINGS: [&str; 6] = [
        "photoslibrary",
        "photolibrary",
        "migratedphotolibrary",
        "aplibrary",
        "musiclibrary",
        "tvlibrary",
    ];
    const FOLDERS: [&str; 4] =
        ["/Music/Music", "/Music/iTunes", "/Movies/TV", "/Pictures/Photo Booth Library"];
    let path = folder.as_os_str().as_encoded_bytes();
    let has_ending = || folder.extension().is_some_and(|its| ENDINGS.iter().any(|end| its == *end));
    (path.ends_with(b"library") && has_ending())
        || FOLDERS.iter().any(|end| path.ends_with(end.as_bytes()))
}

/// Enough for a disk to wake up, and for a person at the screen to answer.
const LONGEST_WAIT: Duration = Duration::from_secs(5);

#[derive(Debug)]
pub(crate) struct Unseen {
    pub(crate) folder: PathBuf,
    pub(crate) barrier: Barrier,
    item_error: ItemError,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Barrier {
    /// The system refuses this program, although the user may read it.
    Privacy,
    /// It has not answered, as when a dialog is waiting.
    Silence,
    /// Its contents are only in the cloud, and so take no room.
    Cloud,
    /// Its permissions, or a fault of the disk. A database's folder that a container wrote is a usual case.
    Ordinary,
}

/// Returns those that do not answer. Call it before anything is opened in them.
pub(super) fn probe_guarded_folders(env: &Environment) -> Vec<Unseen> {
    let present = GUARDED.map(|name| env.home().join(name)).into_iter().filter(|it| it.is_dir());
    let probe = |folder: PathBuf| {
        let error = gleaner_fs::probe(&folder, LONGEST_WAIT).err()?;
        Unseen::new(folder, &error)
    };
    present.filter_map(probe).collect()
}

impl Unseen {
    /// `None` if the folder has gone.
    pub(crate) fn new(folder: PathBuf, error: &io::Error) -> Option<Self> {
        let barrier = match error.kind() {
            _ if gleaner_fs::leads_nowhere(error) => return None,
            _ if gleaner_fs::is_refused_by_policy(error) => Barrier::Privacy,
            _ if gleaner_fs::is_only_in_the_cloud(error) => Barrier::Cloud,
            io::ErrorKind::TimedOut => Barrier::Silence,
            _ => Barrier::Ordinary,
        };
        let cause: &dyn std::fmt::Display =
            if barrier == Barrier::Cloud { &"it is only in the cloud" } else { error };
        Some(Self { item_error: cannot("search", &folder, cause), folder, barrier })
    }

    pub(crate) fn consequence(&self) -> String {
        let error = &self.item_error;
        format!("{error}, so nothing in there is collected, and a new link in there keeps no tree")
    }

    pub(crate) fn remedy(&self) -> &'static str {
        match self.barrier {
            Barrier::Privacy => {
                "on macOS, let gleaner or your terminal in under System Settings > Privacy & Security > Files & Folders; or pin the trees that it points into"
            }
            Barrier::Silence => {
                "on macOS, answer the dialog that asks for that folder; elsewhere, see to its disk or server"
            }
            Barrier::Cloud => "download it, or pin the trees that it points into",
            Barrier::Ordinary => "make it readable, or pin the trees that it points into",
        }
    }

    /// Only for those that the user would expect to be searched. `doctor` lists them all.
    pub(crate) fn warning(&self) -> Option<String> {
        matches!(self.barrier, Barrier::Privacy | Barrier::Silence)
            .then(|| format!("{}: {}", self.consequence(), self.remedy()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_by_the_system_is_told_from_one_by_the_folders_mode() {
        let warning = |number| {
            Unseen::new("/Users/me/Documents".into(), &io::Error::from_raw_os_error(number))?
                .warning()
        };
        let (not_permitted, missing, denied) = (1, 2, 13);
        assert!(warning(not_permitted).unwrap().contains("keeps no tree: on macOS, let gleaner"));
        assert_eq!((warning(missing), warning(denied)), (None, None));
    }
}
