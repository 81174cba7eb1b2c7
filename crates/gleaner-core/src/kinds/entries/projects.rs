//! Whether the project that a cache belongs to is gone, or only away.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use gleaner_fs::MountTable;

use crate::model::error::if_present;
use crate::model::paths::resolved;
use crate::model::{Answer, Environment, Fault, cannot};
use crate::state::ledger::Ledger;
use crate::state::signposts::is_placeholder;

/// Where removable and network volumes are mounted.
const REMOVABLE: [&str; 6] = ["/Volumes", "/media", "/run/media", "/mnt", "/net", "/run/user"];

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Whereabouts {
    Present,
    Gone,
    Away,
    Unknown(Fault),
}

/// The mounts now, and where each project was mounted when it was last seen.
pub(crate) struct Volumes<'a> {
    env: &'a Environment,
    mounts: Option<&'a MountTable>,
    remembered: Answer<HashMap<PathBuf, PathBuf>>,
    seen: Vec<(PathBuf, PathBuf)>,
}

impl<'a> Volumes<'a> {
    pub(crate) fn new(env: &'a Environment, mounts: Option<&'a MountTable>) -> Self {
        let remembered = Ledger::open_existing(env)
            .and_then(|ledger| ledger.map_or(Ok(HashMap::new()), |ledger| ledger.project_mounts()));
        Self { env, mounts, remembered: remembered.map_err(Fault::from), seen: Vec::new() }
    }

    pub(crate) fn look_for(&mut self, project: &Path) -> Whereabouts {
        let (Some(mounts), Ok(remembered)) = (self.mounts, &self.remembered) else {
            return Whereabouts::Unknown(Fault::UnknownVolumes);
        };
        let real = resolved(project);
        let point_of = |path| mounts.containing(path).map_or(Path::new("/"), |mount| &mount.point);
        let point = point_of(&real);
        match if_present(project.metadata()) {
            Err(error) => return Whereabouts::Unknown(cannot("look at", project, &error)),
            Ok(Some(_)) if is_placeholder(&real) => return Whereabouts::Gone,
            Ok(Some(_)) => {
                // The home's own volume is never away while gleaner runs. And if an empty folder
                // shows where a volume was, that must not replace the memory of it.
                let known = remembered.get(project).is_some_and(|known| known.starts_with(point));
                if !known && !self.env.home().starts_with(point) {
                    self.seen.push((project.to_owned(), point.to_owned()));
                }
                return Whereabouts::Present;
            }
            Ok(None) => {}
        }
        let was_elsewhere = remembered
            .get(project)
            .is_some_and(|known| mounts.iter().all(|mount| mount.point != *known));
        let is_removable = !real.starts_with(self.env.home())
            && REMOVABLE
                .iter()
                .any(|place| real.starts_with(place) && Path::new(place).starts_with(point));
        let nearest =
            project.ancestors().find(|above| above.symlink_metadata().is_ok()).unwrap_or(project);
        let is_likely_mount_point = nearest.iter().count() <= 3
            || nearest.ancestors().take(2).any(|above| above.ends_with("mnt"));
        // A link that leads nowhere, or such a folder with nothing in it, is what an absent volume leaves.
        let is_hollow = !nearest.exists()
            || (is_likely_mount_point
                && nearest.read_dir().is_ok_and(|mut entries| entries.next().is_none()));
        if was_elsewhere || is_removable || is_hollow {
            Whereabouts::Away
        } else {
            Whereabouts::Gone
        }
    }

    pub(crate) fn remember(self) -> crate::model::Result<()> {
        if self.seen.is_empty() {
            Ok(())
        } else {
            Ledger::open(self.env)?.remember_mounts(&self.seen)
        }
    }
}
