//! The files of a project that a cache may index, as they are now. None of them is read.

use std::ffi::OsString;
use std::io;
use std::path::Path;

use gleaner_fs::{Dir, FileKind, Stamp, StampNumbers, as_name, bytes_of};
use rayon::prelude::*;

use crate::git::layout::Checkout;
use crate::git::{Git, records};
use crate::model::error::if_present;
use crate::model::paths::folder_of;
use crate::model::threads::in_own_pool;
use crate::model::{Environment, ItemResult, OrCannot};

pub(super) struct ProjectFile {
    /// From the top of the project.
    pub(super) name: OsString,
    /// `None` if it cannot be looked at.
    pub(super) found: Option<(FileKind, StampNumbers)>,
}

/// Those of `project` but for the `store`'s, in the order of their names' bytes.
pub(super) fn project_files(
    env: &Environment,
    project: &Path,
    store: &Path,
) -> ItemResult<Vec<ProjectFile>> {
    let (mut names, mut files) = (Vec::new(), Vec::new());
    let around = Checkout::root_around(project);
    match around.filter(|root| *root == project || !env.home().starts_with(root)) {
        Some(root) if !is_ignored(env, root, project)? => names = unignored(env, root, project)?,
        _ => list_all(project, store, &mut names).or_cannot("read", project)?,
    }
    let top = Dir::open(project).or_cannot("read", project)?;
    let store =
        store.strip_prefix(project).ok().or(project.starts_with(store).then_some(Path::new("")));
    while !names.is_empty() {
        names.retain(|name| store.is_none_or(|store| !Path::new(name).starts_with(store)));
        let start = files.len();
        files.extend(names.drain(..).map(|name| ProjectFile { name, found: None }));
        let are_siblings = |a: &ProjectFile, b: &ProjectFile| {
            folder_of(a.name.as_ref()) == folder_of(b.name.as_ref())
        };
        in_own_pool(|| {
            files[start..].par_chunk_by_mut(are_siblings).for_each(|some| look_at(&top, some));
        });
        // A folder that git tracks is a submodule.
        for submodule in
            files.extract_if(start.., |it| matches!(it.found, Some((FileKind::Folder, _))))
        {
            names.extend(unignored(env, &project.join(submodule.name), project)?);
        }
    }
    files.retain(|file| !matches!(file.found, Some((FileKind::Special, _))));
    files.sort_by(|a, b| a.name.cmp(&b.name));
    files.dedup_by(|a, b| a.name == b.name);
    Ok(files)
}

/// One that is not there has as little content as a socket.
fn look_at(top: &Dir, siblings: &mut [ProjectFile]) {
    let folder = folder_of(siblings[0].name.as_ref());
    // The kernel finds a name much sooner than a path.
    let own = top.open_child(folder).ok().map(|dir| (dir, folder.len() + 1));
    let (dir, skipped) = own.as_ref().map_or((top, 0), |(dir, skipped)| (dir, *skipped));
    for ProjectFile { name, found } in siblings {
        let metadata = if_present(dir.metadata_of(as_name(&name.as_encoded_bytes()[skipped..])));
        let absent = (FileKind::Special, StampNumbers::default());
        *found =
            metadata.ok().map(|it| it.map_or(absent, |it| (it.kind, Stamp::from(&it).numbers())));
    }
}

fn is_ignored(env: &Environment, root: &Path, folder: &Path) -> ItemResult<bool> {
    let below = folder.strip_prefix(root).ok().filter(|_| folder != root).map(Path::to_owned);
    let Some((checkout, below)) = Checkout::at(root)?.zip(below) else { return Ok(false) };
    Ok(!Git::in_checkout(env, &checkout).ignored(&[below])?.is_empty())
}

/// What the checkout at `root` tracks or does not ignore below `project`, by its names in that.
fn unignored(env: &Environment, root: &Path, project: &Path) -> ItemResult<Vec<OsString>> {
    let Some(checkout) = Checkout::at(root)? else { return Ok(Vec::new()) };
    let git = Git::in_checkout(env, &checkout);
    let listed =
        git.call(["ls-files", "-z", "--cached", "--others", "--exclude-standard"]).output()?;
    let (root, project) = (root.join(""), project.join(""));
    let in_project = |name: &[u8]| {
        Some(match bytes_of(&root).strip_prefix(bytes_of(&project)) {
            Some(above) => [as_name(above), as_name(name)].into_iter().collect(),
            None => as_name(name.strip_prefix(bytes_of(&project).strip_prefix(bytes_of(&root))?)?)
                .into(),
        })
    };
    // A name that ends in a slash is another repository, which is no part of this one.
    Ok(records(&listed).filter(|name| !name.ends_with(b"/")).filter_map(in_project).collect())
}

fn list_all(top: &Path, store: &Path, names: &mut Vec<OsString>) -> io::Result<()> {
    let mut pending = vec![top.to_owned()];
    while let Some(folder) = pending.pop() {
        for entry in folder.read_dir()? {
            let entry = entry?;
            if entry.file_name() != ".git" && entry.path() != store {
                if entry.file_type()?.is_dir() {
                    pending.push(entry.path());
                } else {
                    names.extend(entry.path().strip_prefix(top).map(Into::into));
                }
            }
        }
    }
    Ok(())
}
