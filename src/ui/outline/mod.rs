//! Arranges a scan's projects, sessions, trees, stores and items as a hierarchy.

mod arrange;

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use gleaner_core::text::inert;
use gleaner_core::{Item, Kind, Report, TreeSummary};
use jiff::Timestamp;

pub use arrange::{Filter, Order};

use crate::render::prospect::Section;
use crate::render::removals::part_name;
use crate::render::{Page, stores};
use crate::ui::detail::outlook;
use crate::ui::task::{Discovery, Parent};

/// Names a row from one scan to the next.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Key {
    Project(PathBuf),
    Session(PathBuf, String),
    /// A tree, an output or an entry.
    Path(PathBuf),
    /// The branches of a project, or of one of its sessions.
    Branches(PathBuf, Option<String>),
    Branch(PathBuf, String),
    /// Several may have the path of their output.
    Scrap(PathBuf, Option<String>),
    /// Many entries that are alike, by the path of the first.
    Sum(PathBuf),
    /// With its root, since one name can have several.
    Store(String, PathBuf),
    Bucket(String, PathBuf, String),
    /// Items of one kind that belong to no project and no store.
    Loose(Kind),
}

impl Key {
    pub fn of(item: &Item) -> Self {
        match &item.branch {
            Some(name) => Self::Branch(item.path.clone(), name.clone()),
            None if item.kind == Kind::Scrap => {
                Self::Scrap(item.path.clone(), item.identity.clone())
            }
            None if item.count() > 1 => Self::Sum(item.path.clone()),
            None => Self::Path(item.path.clone()),
        }
    }
}

#[expect(clippy::struct_excessive_bools, reason = "independent states")]
pub struct Node {
    pub key: Key,
    pub label: String,
    pub depth: usize,
    pub parent: Option<usize>,
    pub children: Vec<usize>,
    pub item: Option<usize>,
    own: Own,
    /// These three take in everything below it that the filter lets through.
    pub bytes: u64,
    pub last_active: Option<Timestamp>,
    pub can_go: usize,
    pub is_open: bool,
    /// In lower case.
    words: String,
    /// It, or something below it, matches the filter.
    is_shown: bool,
    /// It, or something above it, has the filter's words.
    is_match: bool,
    /// It also is in the filter's section, and so counts.
    pub is_counted: bool,
}

/// What a node has without those below it.
#[derive(Clone, Copy, Default)]
struct Own {
    bytes: u64,
    last_active: Option<Timestamp>,
    /// `None` for a node that is no item.
    section: Option<Section>,
    count: usize,
}

/// A node comes after its parent.
#[derive(Default)]
pub struct Outline {
    pub nodes: Vec<Node>,
    pub rows: Vec<usize>,
    /// The bytes that the filter lets through, in the order of [`Section::ALL`].
    pub totals: [u64; 4],
    by_key: HashMap<Key, usize>,
}

impl Outline {
    /// What a survey has seen so far.
    pub fn of_discoveries(discoveries: &BTreeMap<PathBuf, Discovery>, page: &Page) -> Self {
        let mut outline = Self::default();
        for (path, discovery) in discoveries {
            let node = match &discovery.owner {
                Parent::Project(project) => outline.tree(project, None, path, page),
                Parent::Store(name) => outline.store(name, path, || inert(name)),
            };
            outline.nodes[node].own.bytes = discovery.bytes;
        }
        outline
    }

    pub fn of(report: &Report, page: &Page) -> Self {
        let mut outline = Self::default();
        let trees: HashMap<_, _> = report.trees.iter().map(|tree| (&tree.path, tree)).collect();
        for (index, item) in report.items.iter().enumerate() {
            let tree = item.tree.as_ref().and_then(|tree| trees.get(tree).copied());
            let node = outline.place(report, item, tree, page);
            let node = &mut outline.nodes[node];
            node.item = Some(index);
            node.own = Own {
                bytes: item.bytes + item.attic_bytes,
                last_active: item.last_active,
                section: Some(Section::of(item)),
                count: item.count(),
            };
            let path =
                if item.kind == Kind::Branch { String::new() } else { page.path(&item.path) };
            let (first, shown) = (item.verdict.reason(), outlook(report, item));
            node.words = format!("{} {path} {first} {shown}", node.label).to_lowercase();
        }
        outline
    }

    /// Makes the node of an item, and those above it.
    fn place(
        &mut self,
        report: &Report,
        item: &Item,
        tree: Option<&TreeSummary>,
        page: &Page,
    ) -> usize {
        let is_own_tree = item.kind == Kind::Output && item.tree.as_ref() == Some(&item.path);
        let (above, label) = if let Some(tree) = tree.filter(|_| !is_own_tree) {
            let above = self.tree(&tree.project, item.session.as_deref(), &tree.path, page);
            (above, inert(item.path.strip_prefix(&tree.path).unwrap_or(&item.path)))
        } else if let Some(store) = stores::of(report, item) {
            let above = self.store(&store.name, &store.root, || stores::name(page, report, store));
            let bucket = item.bucket.as_deref().unwrap_or_default();
            let key = Key::Bucket(store.name.clone(), store.root.clone(), bucket.into());
            let above = self.node(key, Some(above), || inert(bucket));
            let label = match item.count() {
                1 => inert(item.path.file_name().unwrap_or_default()),
                many => format!("{many} smaller entries (--all lists them)"),
            };
            (above, label)
        } else if let Some(branch) = &item.branch {
            let above = self.group(&item.path, item.session.as_deref(), page);
            let key = Key::Branches(item.path.clone(), item.session.clone());
            (self.node(key, Some(above), || "branches".into()), inert(branch))
        } else {
            let title = match item.kind {
                Kind::Output => "outputs in no project",
                Kind::Cache => "shared package caches",
                Kind::Scrap => "leaked copies and old snapshots",
                _ => "files that no rule covers",
            };
            (self.node(Key::Loose(item.kind), None, || title.into()), page.path(&item.path))
        };
        self.node(Key::of(item), Some(above), || part_name(item, label))
    }

    fn node(&mut self, key: Key, parent: Option<usize>, label: impl FnOnce() -> String) -> usize {
        if let Some(&known) = self.by_key.get(&key) {
            return known;
        }
        let (index, label) = (self.nodes.len(), label());
        if let Some(parent) = parent {
            self.nodes[parent].children.push(index);
        }
        self.by_key.insert(key.clone(), index);
        self.nodes.push(Node {
            is_open: matches!(
                key,
                Key::Project(_) | Key::Session(..) | Key::Store(..) | Key::Loose(_)
            ),
            key,
            words: label.to_lowercase(),
            label,
            depth: parent.map_or(0, |parent| self.nodes[parent].depth + 1),
            parent,
            children: Vec::new(),
            item: None,
            own: Own::default(),
            bytes: 0,
            last_active: None,
            can_go: 0,
            is_shown: true,
            is_match: true,
            is_counted: true,
        });
        index
    }

    fn store(&mut self, name: &str, root: &Path, title: impl FnOnce() -> String) -> usize {
        self.node(Key::Store(name.into(), root.into()), None, || format!("store {}", title()))
    }

    fn group(&mut self, project: &Path, session: Option<&str>, page: &Page) -> usize {
        let top = self.node(Key::Project(project.into()), None, || page.path(project));
        session.map_or(top, |id| {
            self.node(Key::Session(project.into(), id.into()), Some(top), || {
                format!("session {}", inert(id))
            })
        })
    }

    fn tree(&mut self, project: &Path, session: Option<&str>, path: &Path, page: &Page) -> usize {
        let above = self.group(project, session, page);
        self.node(Key::Path(path.into()), Some(above), || match path.strip_prefix(project) {
            Ok(inside) if inside == Path::new("") => inert(path.file_name().unwrap_or_default()),
            Ok(inside) => inert(inside),
            Err(_) => page.path(path),
        })
    }

    pub fn find(&self, key: &Key) -> Option<usize> {
        self.by_key.get(key).copied()
    }

    pub fn open_like(&mut self, earlier: &Self) {
        for node in &mut self.nodes {
            node.is_open =
                earlier.find(&node.key).map_or(node.is_open, |its| earlier.nodes[its].is_open);
        }
    }

    /// The items at and below `top`, or all of them, that match the filter.
    pub fn items_in(&self, top: Option<usize>) -> Vec<usize> {
        let is_within =
            |node: usize| top.is_none_or(|top| self.path_to(node).any(|above| above == top));
        let nodes =
            (0..self.nodes.len()).filter(|&node| self.nodes[node].is_counted && is_within(node));
        nodes.filter_map(|node| self.nodes[node].item).collect()
    }

    /// A node, and each one above it.
    pub fn path_to(&self, node: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(node), |&node| self.nodes[node].parent)
    }
}
