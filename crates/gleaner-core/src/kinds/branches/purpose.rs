//! What a repository is for. Branches are residue only where someone works: elsewhere they are what
//! other people pushed, or a backup, or another program's records.

use std::path::Path;

use gleaner_fs::MoreMetadata;

use crate::git::layout::{is_bare, registered_worktrees};
use crate::git::settings::Setting;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Purpose {
    Workplace,
    /// It is pushed to, or fetched from.
    Served,
    /// Its branches are copies of another repository's, or another's are of its own.
    Mirror,
    /// Jujutsu keeps its bookmarks there, and abandons the commits of one that vanishes.
    Jujutsu,
    /// Root runs gleaner, and git would leave files there that their owner cannot change.
    AnotherUsers,
}

impl Purpose {
    pub(super) fn of(
        common_dir: &Path,
        checkout: &Path,
        settings: &[Setting],
        has_a_session: bool,
    ) -> Self {
        let of_remotes = |name: &'static str| {
            let own = settings
                .iter()
                .filter(move |(key, _)| key.starts_with("remote.") && key.ends_with(name));
            own.map(|(_, value)| value.as_deref().unwrap_or("true"))
        };
        let is_mirror = of_remotes(".mirror").any(|value| value != "false")
            || of_remotes(".fetch").any(|refspec| refspec.ends_with(":refs/*"));
        // A bare repository with worktrees is one way to lay out a workplace. A server's may have one
        // to deploy from, but it has a name of its own, no remote, and no session at work.
        let is_hidden =
            common_dir.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        let is_worked_in = || {
            registered_worktrees(common_dir).is_ok_and(|worktrees| !worktrees.is_empty())
                && (is_hidden || has_a_session || of_remotes(".url").next().is_some())
        };
        let takes_pushes = settings.iter().any(|(key, _)| key == "receive.denycurrentbranch");
        if is_anothers(common_dir) {
            Self::AnotherUsers
        } else if checkout.join(".jj").exists() {
            Self::Jujutsu
        } else if is_mirror {
            Self::Mirror
        } else if takes_pushes
            || common_dir.join("git-daemon-export-ok").exists()
            || (is_bare(common_dir) && !is_worked_in())
        {
            Self::Served
        } else {
            Self::Workplace
        }
    }
}

fn is_anothers(common_dir: &Path) -> bool {
    gleaner_fs::current_user() == 0 && !common_dir.metadata().is_ok_and(|found| found.owner() == 0)
}
