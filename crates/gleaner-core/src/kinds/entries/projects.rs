//! Whether the project that a cache belongs to is gone, or only away: with its volume, with another
//! branch, or for the moment that it takes to clone it again.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use gleaner_fs::{MountTable, bytes_of};

use crate::backup::restore_note::is_placeholder;
use crate::git::Git;
use crate::git::history::is_object_id;
use crate::git::layout::Checkout;
use crate::git::refs::HEADS;
use crate::model::error::if_present;
use crate::model::paths::resolved;
use crate::model::text::quote;
use crate::model::{Environment, ItemError, ItemResult, cannot};
use crate::state::hints;
use crate::state::ledger::Ledger;

/// Where removable and network volumes are mounted.
const REMOVABLE: [&str; 6] = ["/Volumes", "/media", "/run/media", "/mnt", "/net", "/run/user"];
/// A pass believes that a project is gone once it has been missing for so long.
const MOMENT: Duration = Duration::from_hours(1);

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Whereabouts {
    Present,
    Gone,
    Away,
    /// It is not checked out, and this branch or stash of the working copy around it has it.
    InGit(String),
    Unknown(ItemError),
}

/// The mounts now, and where each project was mounted when it was last seen.
pub(crate) struct Volumes<'a> {
    env: &'a Environment,
    mounts: Option<&'a MountTable>,
    remembered: ItemResult<HashMap<PathBuf, PathBuf>>,
    seen: Vec<(PathBuf, PathBuf)>,
}

impl<'a> Volumes<'a> {
    pub(crate) fn new(env: &'a Environment, mounts: Option<&'a MountTable>) -> Self {
        let remembered = Ledger::open_existing(env)
            .and_then(|ledger| ledger.map_or(Ok(HashMap::new()), |ledger| ledger.project_mounts()));
        Self { env, mounts, remembered: remembered.map_err(ItemError::from), seen: Vec::new() }
    }

    pub(crate) fn look_for(&mut self, project: &Path) -> Whereabouts {
        let (Some(mounts), Ok(remembered)) = (self.mounts, &self.remembered) else {
            return Whereabouts::Unknown(ItemError::UnknownVolumes);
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
        let is_unmounted = |known: &PathBuf| mounts.iter().all(|mount| mount.point != *known);
        let was_elsewhere = remembered.get(project).is_some_and(is_unmounted);
        let is_under = |place| real.starts_with(place) && Path::new(place).starts_with(point);
        let is_removable =
            !real.starts_with(self.env.home()) && REMOVABLE.into_iter().any(is_under);
        let nearest =
            project.ancestors().find(|above| above.symlink_metadata().is_ok()).unwrap_or(project);
        let is_likely_mount_point = nearest.iter().count() <= 3
            || nearest.ancestors().take(2).any(|above| above.ends_with("mnt"));
        // A link that leads nowhere, or such a folder with nothing in it, is what an absent volume leaves.
        let is_hollow = !nearest.exists()
            || (is_likely_mount_point
                && nearest.read_dir().is_ok_and(|mut entries| entries.next().is_none()));
        if was_elsewhere || is_removable || is_hollow {
            return Whereabouts::Away;
        }
        match revision_with(self.env, &real) {
            Ok(revision) => revision.map_or(Whereabouts::Gone, Whereabouts::InGit),
            Err(error) => Whereabouts::Unknown(error),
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

/// A local branch or a stash that has the missing `project`, if that lies in a working copy.
fn revision_with(env: &Environment, project: &Path) -> ItemResult<Option<String>> {
    let Some(root) = Checkout::own_root_around(project) else { return Ok(None) };
    let (Some(checkout), Ok(below)) = (Checkout::at(root)?, project.strip_prefix(root)) else {
        return Ok(None);
    };
    let below = bytes_of(below);
    if below.contains(&b'\n') {
        return Err(cannot("ask git about", project, &"its name has a line break"));
    }
    let git = Git::in_checkout(env, &checkout);
    let mut revisions: Vec<_> = git.refs(&["refs/heads"])?.into_keys().collect();
    // A sparse checkout leaves out what HEAD has. A stash's third parent has the untracked files.
    revisions.extend(["HEAD", "refs/stash", "refs/stash^3"].map(Into::into));
    let questions = revisions.iter().map(|name| [name.as_bytes(), b":", below, b"\n"].concat());
    let call = git.call(["cat-file", "--batch-check=%(objectname)"]);
    let answers = call.input(questions.flatten().collect()).output()?;
    let found = String::from_utf8_lossy(&answers).lines().position(is_object_id);
    Ok(found.and_then(|line| revisions.get(line)).map(|name| {
        name.strip_prefix(HEADS).or(name.strip_prefix("refs/")).unwrap_or(name).to_owned()
    }))
}

/// Those of the `missing` projects of one bucket that may have been there a moment ago. A project went
/// at the latest when the folder around it last changed, or when a pass first missed it.
pub(super) fn just_gone(env: &Environment, bucket: &str, missing: &[&Path]) -> Vec<PathBuf> {
    let (key, now) = (format!("missing projects of {bucket}"), env.now());
    let before: HashMap<String, SystemTime> = hints::recall(env, &key).unwrap_or_default();
    let (mut since, mut recent) = (HashMap::new(), Vec::new());
    for &project in missing {
        let name = quote(project);
        let changed = project.ancestors().find_map(|above| above.metadata().ok()?.modified().ok());
        let moment = changed.into_iter().chain(before.get(&name).copied()).fold(now, Ord::min);
        if moment + MOMENT > now {
            recent.push(project.to_owned());
        }
        since.insert(name, moment);
    }
    if since != before {
        hints::remember(env, &key, &since);
    }
    recent
}
