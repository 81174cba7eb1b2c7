//! Names the processes that hold space right now. This needs no profile, and removes nothing.

use std::path::{Path, PathBuf};

use crate::kinds::Survey;
use crate::model::text::inert;
use crate::model::{Environment, OpenFile, Report, StrandedProcess};

/// Where room is short, and where it is not. Every browser has a few megabytes open.
const LARGE: [u64; 2] = [1_000_000, 100_000_000];
/// The rest of a command line is rarely of help, and may have a secret in it.
const LONGEST_COMMAND: usize = 60;

/// The folders in which a run looks at what processes do.
pub(super) struct Outlook {
    folders: Vec<PathBuf>,
    /// A server that does not answer would hold up whoever asks about a file there.
    remote: Vec<PathBuf>,
    is_urgent: bool,
}

impl Outlook {
    pub(super) fn of(env: &Environment, survey: &Survey) -> Self {
        let mut folders = survey.scope.0.clone();
        if folders.is_empty() {
            folders.extend(survey.inventory.roots.iter().chain(env.temp_folders()).cloned());
            folders
                .extend(survey.stores.iter().map(|it| it.root.clone()).chain([env.home().into()]));
        }
        folders.extend(
            survey.trees.iter().filter(|it| survey.is_about(it)).map(|it| it.tree.path.clone()),
        );
        let mounts = survey.live.mounts.iter().flat_map(gleaner_fs::MountTable::iter);
        let remote = mounts.filter(|it| it.is_remote()).map(|it| it.point.clone()).collect();
        Self { folders, remote, is_urgent: survey.is_urgent() }
    }

    fn covers(&self, path: &Path) -> bool {
        let is_in = |folders: &[PathBuf]| folders.iter().any(|folder| path.starts_with(folder));
        is_in(&self.folders) && !is_in(&self.remote)
    }

    pub(super) fn add_to(&self, report: &mut Report) {
        let over_a_limit: Vec<_> = report.stores.iter().filter(|it| !it.unmet.is_empty()).collect();
        let is_large = |file: &gleaner_fs::OpenFile| {
            let is_urgent =
                self.is_urgent || over_a_limit.iter().any(|it| file.path.starts_with(&it.root));
            file.allocated >= LARGE[usize::from(!is_urgent)]
        };
        let files = gleaner_fs::open_files(&|path| self.covers(path)).into_iter().filter(is_large);
        let mut files: Vec<_> = files
            .map(|gleaner_fs::OpenFile { pid, path, allocated, is_deleted, .. }| OpenFile {
                path,
                bytes: allocated,
                deleted: is_deleted,
                pid,
                command: command_of(pid),
            })
            .collect();
        files.sort_by(|a, b| (b.bytes, &a.path).cmp(&(a.bytes, &b.path)));
        report.open_files = files;
        let stranded =
            gleaner_fs::stranded_processes().into_iter().filter(|(_, it)| self.covers(it));
        report.stranded_processes = stranded
            .map(|(pid, folder)| StrandedProcess { folder, pid, command: command_of(pid) })
            .collect();
    }
}

fn command_of(pid: u32) -> String {
    let mut words = gleaner_fs::command_line(pid);
    if let Some(program) = words.first_mut().filter(|it| it.starts_with('/')) {
        *program = program.rsplit('/').next().unwrap_or_default().into();
    }
    inert(words.join(" ").chars().take(LONGEST_COMMAND).collect::<String>())
}
