//! Writes a saved tree's files into a draft folder, with the modes, links and holes that they had.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::{fs, io};

use gleaner_fs::{
    Backlog, as_path, copy_file, create_file, link_or_copy_file, mirror, permissions, symlink,
    write_with_holes,
};

use super::TreeImage;
use super::listing::list;
use crate::backup::extras::ModeClass;
use crate::git::Git;
use crate::git::content::{Conversion, Mode, Stored, lfs_object, with_crlf};
use crate::git::objects::Objects;
use crate::git::submodules::Submodule;
use crate::model::observer::Stoppable;
use crate::model::paths::resolved;
use crate::model::text::ExactPath;
use crate::model::{Environment, ItemError, ItemResult, Observer, OrCannot, cannot};

type ModeOf<'a> = Box<dyn Fn(&Path, ModeClass) -> Option<u32> + 'a>;

/// The commits that give a tree its files: `head`, then those of its submodules, whose repositories lie
/// in `git_dir`. Each comes with its repository, and with the folder that it fills.
pub(crate) fn commits<'a>(
    (repository, head): (&Path, &'a str),
    git_dir: &Path,
    submodules: &'a [Submodule],
) -> Vec<(PathBuf, &'a str, &'a Path)> {
    let inner = submodules.iter().map(|its| (git_dir.join(&*its.git_dir), &*its.head, &*its.path));
    [(repository.into(), head, Path::new(""))].into_iter().chain(inner).collect()
}

/// What a commit has at one name.
pub(crate) enum CommittedFile<'a> {
    /// For a submodule.
    Folder,
    Link(&'a [u8]),
    File(Mode, &'a mut dyn Read),
}

/// Calls `visit` with each file that `commit`, of the repository at `git_dir`, gives the folder `below`.
pub(crate) fn each_file(
    converted: &[(ExactPath, Conversion)],
    (env, observer): (&Environment, &dyn Observer),
    (git_dir, commit, below): (&Path, &str, &Path),
    mut visit: impl FnMut(&Path, CommittedFile) -> ItemResult<()>,
) -> ItemResult<()> {
    let conversions: HashMap<_, _> = converted.iter().map(|(file, how)| (&**file, *how)).collect();
    let git = Git::in_module(env, git_dir);
    let mut objects = Objects::new(git);
    let with_conversion = |(file, stored): (PathBuf, Stored)| {
        let file = below.join(file);
        let conversion = conversions.get(&*file).copied().unwrap_or(Conversion::None);
        (conversion != Conversion::Absent).then_some((file, stored, conversion))
    };
    let files: Vec<_> = git.listed_in(commit)?.into_iter().filter_map(with_conversion).collect();
    let blobs = files.iter().map(|(_, stored, _)| stored).filter(|it| it.mode != Mode::Submodule);
    objects.expect(blobs.map(|stored| stored.id.as_str()));
    for (file, Stored { mode, id }, conversion) in files {
        observer.step()?;
        if mode == Mode::Submodule {
            visit(&file, CommittedFile::Folder)?;
            continue;
        }
        let blob = objects.read(&id)?;
        // If the LFS object was pruned meanwhile, its pointer is what `git lfs pull` needs.
        let large = lfs_object(git_dir, &blob).filter(|object| object.is_file());
        match (mode, conversion, large) {
            (Mode::Symlink, ..) => visit(&file, CommittedFile::Link(&blob)),
            (_, Conversion::Lfs, Some(object)) => {
                let opened = File::open(&object).or_cannot("read", &object);
                visit(&file, CommittedFile::File(mode, &mut opened?))
            }
            (_, Conversion::Crlf, _) => {
                visit(&file, CommittedFile::File(mode, &mut &*with_crlf(&blob)))
            }
            _ => visit(&file, CommittedFile::File(mode, &mut &*blob)),
        }?;
    }
    Ok(())
}

/// All paths are relative to the tree.
pub(crate) struct FileWriter<'a> {
    image: &'a TreeImage<'a>,
    observer: &'a dyn Observer,
    /// It is private, and gets its own mode last.
    draft: &'a Path,
    mode_of: ModeOf<'a>,
    folders: HashSet<PathBuf>,
    /// The files that are hard links to files elsewhere, and so must not be changed.
    linked: HashSet<PathBuf>,
    backlog: Backlog,
}

impl<'a> FileWriter<'a> {
    pub(super) fn new(image: &'a TreeImage, draft: &'a Path, observer: &'a dyn Observer) -> Self {
        Self {
            image,
            observer,
            draft,
            mode_of: Box::new(image.modes.lookup()),
            folders: [PathBuf::new()].into(),
            linked: HashSet::new(),
            backlog: Backlog::default(),
        }
    }

    /// Writes the files of `commit`, from the repository at `git_dir`, into the folder `below`.
    pub(super) fn commit(&mut self, git_dir: &Path, commit: &str, below: &Path) -> ItemResult<()> {
        let TreeImage { env, converted, .. } = *self.image;
        each_file(converted, (env, self.observer), (git_dir, commit, below), |file, body| {
            let written = match body {
                CommittedFile::Folder => self.make_folder(file),
                CommittedFile::Link(target) => {
                    self.place(file).and_then(|path| symlink(as_path(target), path))
                }
                CommittedFile::File(mode, content) => self.write(file, mode, content),
            };
            written.map_err(|error| self.failure(file, &error))
        })
    }

    /// Writes the `.git` file of the checkout in `folder`.
    pub(crate) fn pointer(&mut self, folder: &Path, text: &[u8]) -> ItemResult<()> {
        let file = folder.join(".git");
        self.write(&file, Mode::File, text).map_err(|error| self.failure(&file, &error))
    }

    /// Copies the file or link `from`. With `is_linked`, it becomes a hard link to it where it can.
    pub(crate) fn copy(&mut self, from: &Path, file: &Path, is_linked: bool) -> ItemResult<()> {
        self.observer.step()?;
        self.linked.extend(is_linked.then(|| file.into()));
        let copy = |to: PathBuf| {
            if is_linked { link_or_copy_file(from, &to) } else { mirror(from, &to, &copy_file) }
        };
        self.place(file).and_then(copy).map_err(|error| self.failure(file, &error))
    }

    pub(crate) fn folder(&mut self, folder: &Path) -> ItemResult<()> {
        self.make_folder(folder).map_err(|error| self.failure(folder, &error))
    }

    /// Gives each folder its mode, and every name its group and extended attributes. Says whether all of those could be given.
    pub(super) fn finish(mut self) -> ItemResult<bool> {
        let extras = self.image.extras;
        self.backlog.wait().or_cannot("write", self.image.path)?;
        let set_mode = |folder: &Path| {
            let set = |mode| fs::set_permissions(self.draft.join(folder), permissions(mode));
            let noted = (self.mode_of)(folder, ModeClass::Folder);
            noted.map_or(Ok(()), set).map_err(|error| self.failure(folder, &error))
        };
        let (top, listed) = (Path::new(""), list(self.draft, &|_| false, self.observer)?);
        let inner = BTreeSet::from_iter(&self.folders).into_iter().skip(1);
        inner.rev().try_for_each(|folder| set_mode(folder))?;
        let inner = listed.iter().skip(1).map(|its| &*its.name);
        let is_exact =
            extras.give_to(self.draft, inner.filter(|name| !self.linked.contains(*name)))?;
        set_mode(top)?;
        Ok(extras.give_to(self.draft, [top])? && is_exact)
    }

    fn write(&mut self, file: &Path, mode: Mode, content: impl Read) -> io::Result<()> {
        let by_umask = if mode == Mode::Executable { 0o777 } else { 0o666 };
        let written = create_file(&self.place(file)?, by_umask)?;
        let mut content = Stoppable(content, self.observer).take(u64::MAX);
        write_with_holes(&mut content, &written)?;
        self.backlog.add(self.draft, u64::MAX - content.limit())?;
        let noted = ModeClass::of(mode).and_then(|class| (self.mode_of)(file, class));
        noted.map_or(Ok(()), |bits| written.set_permissions(permissions(bits)))
    }

    /// Makes the folders for `file`, and returns its place in the draft.
    fn place(&mut self, file: &Path) -> io::Result<PathBuf> {
        self.make_folder(file.parent().ok_or(io::ErrorKind::InvalidInput)?)?;
        Ok(self.draft.join(file))
    }

    /// Refuses a path that leads anywhere but into the draft.
    fn make_folder(&mut self, folder: &Path) -> io::Result<()> {
        if !self.folders.contains(folder) {
            let path = self.draft.join(folder);
            if !resolved(&path).starts_with(self.draft) {
                return Err(io::ErrorKind::InvalidInput.into());
            }
            fs::create_dir_all(path)?;
            self.folders.extend(folder.ancestors().map(Path::to_owned));
        }
        Ok(())
    }

    fn failure(&self, file: &Path, error: &io::Error) -> ItemError {
        cannot("write", &self.image.path.join(file), error)
    }
}
