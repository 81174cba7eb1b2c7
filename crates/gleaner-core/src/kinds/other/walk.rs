//! Sizes what no item claims, folder by folder. It follows no link and crosses no mount.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::SystemTime;

use gleaner_fs::{Descent, Dir, FileKind, Metadata, Sizer, Usage, Visitor};

use super::split::LARGE;
use crate::config::Context;
use crate::disk::findings::Example;
use crate::kinds::trees::unseen::is_a_media_library;
use crate::model::error::if_present;
use crate::model::paths::child;
use crate::model::{ItemError, Observer, cannot};

/// No name that lies deeper would tell anyone more.
const DEEPEST: usize = 8;

/// A folder, or a large file, that could be named as an item.
#[derive(Default)]
pub(super) struct Node {
    /// It comes before this one. A node with none is one of the roots, and its name is its whole path.
    pub(super) parent: Option<usize>,
    pub(super) name: OsString,
    pub(super) is_file: bool,
    /// What is in it and in no node below it.
    pub(super) own: Contents,
}

#[derive(Default)]
pub(super) struct Contents {
    pub(super) usage: Usage,
    pub(super) files: usize,
    pub(super) modified: Option<SystemTime>,
    pub(super) unreadable: Example<ItemError>,
}

impl Contents {
    pub(super) fn absorb(&mut self, other: Self) {
        self.usage.absorb(other.usage);
        self.files += other.files;
        self.modified = self.modified.max(other.modified);
        self.unreadable.absorb(other.unreadable);
    }

    fn of_file(sizer: Sizer, dir: &Dir, name: &OsStr, metadata: &Metadata) -> Self {
        let mut file = Self { files: 1, modified: Some(metadata.modified), ..Self::default() };
        file.usage.add(sizer, dir, name, metadata);
        file
    }
}

/// What other items account for.
pub(super) struct Claimed<'a> {
    pub(super) paths: HashSet<&'a OsStr>,
    pub(super) contents_of: HashSet<&'a OsStr>,
}

impl Claimed<'_> {
    pub(super) fn covers(&self, path: &Path) -> bool {
        path.ancestors().any(|above| {
            self.paths.contains(above.as_os_str())
                || (above != path && self.contents_of.contains(above.as_os_str()))
        })
    }
}

/// Is told the number of a root, and how many more of its names have been read. Says whether to leave the rest.
pub(super) type IsOver<'a> = dyn Fn(usize, usize) -> bool + Sync + 'a;

/// The nodes at and below `roots`, beginning with one for each of those.
pub(super) fn walk(
    context: &Context,
    roots: &[&Path],
    claimed: &Claimed,
    is_over: Option<&IsOver<'_>>,
    observer: &dyn Observer,
) -> Vec<Node> {
    let (mut nodes, mut starts) = (Vec::new(), Vec::new());
    for (node, &root) in roots.iter().enumerate() {
        let mut own = Contents::default();
        match gleaner_fs::stat(root) {
            Ok(file) if file.kind != FileKind::Folder => {
                if let Some(Ok(dir)) = root.parent().map(Dir::open_exact) {
                    let name = root.file_name().unwrap_or_default();
                    own = Contents::of_file(Sizer::for_filesystem_of(&dir), &dir, name, &file);
                }
            }
            _ => {
                let (path, only_own) = (root.into(), context.env.is_temp(root));
                let place = SizedFolder {
                    path,
                    root: node,
                    node,
                    room: DEEPEST,
                    only_own,
                    filesystem: None,
                };
                starts.push((root.to_owned(), place));
            }
        }
        nodes.push(Node { name: root.into(), own, ..Node::default() });
    }
    let user = gleaner_fs::current_user();
    let walker = Walker { context, claimed, is_over, observer, user, nodes: nodes.into() };
    gleaner_fs::walk(&walker, starts);
    walker.nodes.into_inner().unwrap()
}

struct Walker<'a> {
    context: &'a Context,
    claimed: &'a Claimed<'a>,
    is_over: Option<&'a IsOver<'a>>,
    observer: &'a dyn Observer,
    user: u32,
    nodes: Mutex<Vec<Node>>,
}

struct SizedFolder {
    path: PathBuf,
    root: usize,
    /// The node that it counts toward.
    node: usize,
    /// How many more levels get nodes of their own.
    room: usize,
    only_own: bool,
    /// The root's device and how to measure on it, once the root has been read.
    filesystem: Option<(u64, Sizer)>,
}

impl Walker<'_> {
    fn add(&self, node: Node) -> usize {
        let mut nodes = self.nodes.lock().unwrap();
        nodes.push(node);
        nodes.len() - 1
    }

    fn read(
        &self,
        place: &SizedFolder,
        dir: &Dir,
        own: &mut Contents,
    ) -> io::Result<Descent<SizedFolder>> {
        let metadata = dir.metadata()?;
        let (device, sizer) =
            place.filesystem.unwrap_or_else(|| (metadata.id.device, Sizer::for_filesystem_of(dir)));
        let mut descent = Vec::new();
        if place.filesystem.is_some() && metadata.leaves(device) {
            return Ok(descent);
        }
        let counts = |found: &Metadata| !place.only_own || found.owner == self.user;
        if counts(&metadata) {
            own.usage.add_folder(sizer, &metadata);
        }
        let is_over = |names| self.is_over.is_some_and(|is_over| is_over(place.root, names));
        if self.claimed.contents_of.contains(place.path.as_os_str()) || is_over(0) {
            return Ok(descent);
        }
        let listing = dir.list()?;
        self.observer.advanced(listing.iter().count() as u64);
        // A repository or an installed package is one thing, whatever is large inside it.
        let (outputs, name) = (&self.context.config.outputs, place.path.file_name());
        let is_one_thing = place.filesystem.is_some()
            && (listing.kind_of(".git").is_some()
                || outputs.installed.matches_folder(name.unwrap_or_default()));
        let room = if is_one_thing { 0 } else { place.room };
        for entry in listing.iter() {
            let path = child(&place.path, entry.name);
            if self.claimed.paths.contains(path.as_os_str())
                || self.is_over.is_some() && is_a_media_library(&path)
            {
                continue;
            }
            if is_over(1) {
                break;
            }
            let node =
                || Node { parent: Some(place.node), name: entry.name.into(), ..Node::default() };
            if entry.kind == FileKind::Folder {
                let node = if room > 0 { self.add(node()) } else { place.node };
                let filesystem = Some((device, sizer));
                let below =
                    SizedFolder { path, node, room: room.saturating_sub(1), filesystem, ..*place };
                descent.push((entry.name.to_owned(), below));
            } else if let Some(found) = if_present(dir.metadata_of(entry.name))?.filter(counts) {
                let file = Contents::of_file(sizer, dir, entry.name, &found);
                if room > 0 && found.allocated >= LARGE {
                    self.add(Node { is_file: true, own: file, ..node() });
                } else {
                    own.absorb(file);
                }
            }
        }
        Ok(descent)
    }
}

impl Visitor for Walker<'_> {
    type Position = SizedFolder;

    fn visit(&self, place: SizedFolder, folder: io::Result<&Dir>) -> Descent<SizedFolder> {
        if self.observer.should_stop() {
            return Vec::new();
        }
        let mut own = Contents::default();
        let descent = if_present(folder.and_then(|dir| self.read(&place, dir, &mut own)));
        // Another user's folder is not meant to be read.
        if let Err(error) = &descent
            && (!place.only_own || crate::model::paths::is_own(&place.path))
        {
            own.unreadable.note(cannot("read", &place.path, error));
        }
        self.nodes.lock().unwrap()[place.node].own.absorb(own);
        descent.ok().flatten().unwrap_or_default()
    }
}
