//! Writes a saved tree's files into a draft folder, with the modes, links and holes that they had.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs::{File, Permissions};
use std::io::Read;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::{fs, io};

use gleaner_fs::{Backlog, copy_file, link_or_copy_file, mirror, write_with_holes};

use crate::git::content::{Conversion, Mode, Stored, lfs_object, with_crlf};
use crate::git::objects::Objects;
use crate::git::{Git, as_path};
use crate::model::observer::Stoppable;
use crate::model::paths::resolved;
use crate::model::text::ExactPath;
use crate::model::{Answer, Environment, Fault, Observer, cannot};
use crate::state::attic::modes::{Class, Modes};
use crate::state::attic::record::SavedTree;
use crate::state::graves::is_in_place;

type ModeOf<'a> = Box<dyn Fn(&Path, Class) -> Option<u32> + 'a>;

/// All paths are relative to the tree.
pub(super) struct FileWriter<'a> {
    env: &'a Environment,
    observer: &'a dyn Observer,
    /// Where the tree is said to be, in a message.
    root: &'a Path,
    draft: &'a Path,
    mode_of: ModeOf<'a>,
    conversions: HashMap<&'a Path, Conversion>,
    folders: HashSet<PathBuf>,
    /// Unless the files are only a trial, and need not reach the disk.
    backlog: Option<Backlog>,
}

impl<'a> FileWriter<'a> {
    pub(super) fn new(
        (env, observer): (&'a Environment, &'a dyn Observer),
        root: &'a Path,
        draft: &'a Path,
        (modes, converted): (&'a Modes, &'a [(ExactPath, Conversion)]),
    ) -> Answer<Self> {
        let mode_of = Box::new(modes.lookup());
        // Folders get their own modes last, and until then nobody else may look in.
        if mode_of(Path::new(""), Class::Folder).is_some() {
            fs::set_permissions(draft, Permissions::from_mode(0o700))
                .map_err(|error| cannot("write", draft, &error))?;
        }
        let conversions = converted.iter().map(|(file, how)| (&**file, *how)).collect();
        let (folders, backlog) = ([PathBuf::new()].into(), None);
        Ok(Self { env, observer, root, draft, mode_of, conversions, folders, backlog })
    }

    /// For files that are to stay, and so will be flushed.
    pub(super) fn lasting(self) -> Self {
        Self { backlog: Some(Backlog::default()), ..self }
    }

    /// Writes the files of `commit`, from the repository at `git_dir`, into the folder `below`.
    pub(super) fn commit(&mut self, git_dir: &Path, commit: &str, below: &Path) -> Answer<()> {
        let git = Git::in_module(self.env, git_dir);
        let mut objects = Objects::new(git);
        let with_conversion = |(file, stored): (PathBuf, Stored)| {
            let file = below.join(file);
            let conversion = self.conversions.get(&*file).copied().unwrap_or(Conversion::None);
            (conversion != Conversion::Absent).then_some((file, stored, conversion))
        };
        let files: Vec<_> =
            git.listed_in(commit)?.into_iter().filter_map(with_conversion).collect();
        let blobs =
            files.iter().map(|(_, stored, _)| stored).filter(|it| it.mode != Mode::Submodule);
        objects.expect(blobs.map(|stored| stored.id.as_str()));
        for (file, stored, conversion) in files {
            self.observer.step()?;
            let written = match (conversion, stored.mode) {
                (_, Mode::Submodule) => self.make_folder(&file),
                (_, Mode::Symlink) => {
                    let target = objects.read(&stored.id)?;
                    self.place(&file)
                        .and_then(|path| std::os::unix::fs::symlink(as_path(&target), path))
                }
                (_, mode) => {
                    let blob = objects.read(&stored.id)?;
                    // If the LFS object was pruned meanwhile, its pointer is what `git lfs pull` needs.
                    let large = lfs_object(git_dir, &blob).filter(|object| object.is_file());
                    match (conversion, large) {
                        (Conversion::Lfs, Some(object)) => {
                            File::open(object).and_then(|object| self.write(&file, mode, object))
                        }
                        (Conversion::Crlf, _) => self.write(&file, mode, &*with_crlf(&blob)),
                        _ => self.write(&file, mode, &*blob),
                    }
                }
            };
            written.map_err(|error| self.failure(&file, &error))?;
        }
        Ok(())
    }

    /// Writes the `.git` file of the checkout in `folder`.
    pub(super) fn pointer(&mut self, folder: &Path, text: &[u8]) -> Answer<()> {
        let file = folder.join(".git");
        self.write(&file, Mode::File, text).map_err(|error| self.failure(&file, &error))
    }

    /// Adds what only the attic has, from the folder `saved`.
    pub(super) fn add_from_attic(&mut self, tree: &SavedTree, saved: &Path) -> Answer<()> {
        for file in &tree.copies {
            self.observer.step()?;
            self.copy(tree, saved, file).map_err(|error| self.failure(file, &error))?;
        }
        for folder in &tree.modes.empty_folders {
            self.make_folder(folder).map_err(|error| self.failure(folder, &error))?;
        }
        Ok(())
    }

    /// Adds what only the shelf has.
    pub(super) fn add_from_shelf(&mut self, archive: &Path) -> Answer<()> {
        crate::state::shelf::unpack::unpack(archive, self.draft, self.observer)
    }

    /// Gives each folder its mode.
    pub(super) fn finish(mut self) -> Answer<()> {
        let flushed = self.backlog.as_mut().map_or(Ok(()), Backlog::wait);
        flushed.map_err(|error| cannot("write", self.root, &error))?;
        for folder in BTreeSet::from_iter(&self.folders).into_iter().rev() {
            if let Some(mode) = (self.mode_of)(folder, Class::Folder) {
                fs::set_permissions(self.draft.join(folder), Permissions::from_mode(mode))
                    .map_err(|error| self.failure(folder, &error))?;
            }
        }
        Ok(())
    }

    fn copy(&mut self, tree: &SavedTree, saved: &Path, file: &Path) -> io::Result<()> {
        let path = self.place(file)?;
        let Some(link) = tree.hard_links.iter().find(|link| *link.file == *file) else {
            return mirror(&saved.join(file), &path, &copy_file);
        };
        // An attic on another filesystem has only a copy, but the file itself may still be there.
        let original = link.original.as_deref().filter(|its| is_in_place(its, &link.identity));
        link_or_copy_file(original.unwrap_or(&saved.join(file)), &path)
    }

    fn write(&mut self, file: &Path, mode: Mode, content: impl Read) -> io::Result<()> {
        let by_umask = if mode == Mode::Executable { 0o777 } else { 0o666 };
        let written =
            File::options().write(true).create_new(true).mode(by_umask).open(self.place(file)?)?;
        let mut content = Stoppable(content, self.observer).take(u64::MAX);
        write_with_holes(&mut content, &written)?;
        if let Some(backlog) = &mut self.backlog {
            backlog.add(self.draft, u64::MAX - content.limit())?;
        }
        let noted = Class::of(mode).and_then(|class| (self.mode_of)(file, class));
        noted.map_or(Ok(()), |bits| written.set_permissions(Permissions::from_mode(bits)))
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

    fn failure(&self, file: &Path, error: &io::Error) -> Fault {
        cannot("write", &self.root.join(file), error)
    }
}
