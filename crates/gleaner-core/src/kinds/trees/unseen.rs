//! Folders under the roots that the search could not read.
//!
//! Nothing in such a folder can be deleted. But a link in it may point into a tree, and does not keep
//! that tree, so the user is told.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use crate::model::{Environment, Fault, cannot};

/// The folders of the home for which macOS asks the user's leave.
const GUARDED: [&str; 3] = ["Desktop", "Documents", "Downloads"];

/// Enough for a disk to wake up, and for a person at the screen to answer.
const LONGEST_WAIT: Duration = Duration::from_secs(5);

#[derive(Debug)]
pub(crate) struct Unseen {
    pub(crate) folder: PathBuf,
    pub(crate) barrier: Barrier,
    fault: Fault,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Barrier {
    /// The system refuses this program, although the user may read it.
    Privacy,
    /// It has not answered, as when a dialog is waiting.
    Silence,
    /// Its permissions, or a fault of the disk. A database's folder that a container wrote is a usual case.
    Ordinary,
}

/// Returns those that do not answer. Call it before anything is opened in them.
pub(super) fn knock_at_guarded_folders(env: &Environment) -> Vec<Unseen> {
    let present = GUARDED.map(|name| env.home().join(name)).into_iter().filter(|it| it.is_dir());
    let knock = |folder: PathBuf| {
        let error = gleaner_fs::knock(&folder, LONGEST_WAIT).err()?;
        Unseen::new(folder, &error)
    };
    present.filter_map(knock).collect()
}

impl Unseen {
    /// `None` if the folder has gone.
    pub(crate) fn new(folder: PathBuf, error: &io::Error) -> Option<Self> {
        let barrier = match error.kind() {
            _ if gleaner_fs::leads_nowhere(error) => return None,
            _ if gleaner_fs::is_refused_by_policy(error) => Barrier::Privacy,
            io::ErrorKind::TimedOut => Barrier::Silence,
            _ => Barrier::Ordinary,
        };
        Some(Self { fault: cannot("search", &folder, error), folder, barrier })
    }

    pub(crate) fn consequence(&self) -> String {
        format!(
            "{}, so nothing in there is collected, and a link in there keeps no tree",
            self.fault
        )
    }

    pub(crate) fn remedy(&self) -> &'static str {
        match self.barrier {
            Barrier::Privacy => {
                "on macOS, let gleaner or your terminal in under System Settings > Privacy & Security > Files & Folders; or pin the trees that it points into"
            }
            Barrier::Silence => {
                "on macOS, answer the dialog that asks for that folder; elsewhere, see to its disk or server"
            }
            Barrier::Ordinary => "make it readable, or pin the trees that it points into",
        }
    }

    /// Only for those that the user would expect to be searched. `doctor` lists them all.
    pub(crate) fn warning(&self) -> Option<String> {
        (self.barrier != Barrier::Ordinary)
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
