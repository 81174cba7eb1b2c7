//! Arranges a scan's projects, sessions, trees, stores and items as a hierarchy, and works out
//! which rows are visible under the current filter and order.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use gleaner_core::text::inert;
use gleaner_core::{Item, Kind, Report};
use jiff::Timestamp;

use super::task::{Discovery, Owner};
use crate::render::Page;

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
    Store(String),
    Bucket(String, String),
}

impl Key {
    pub fn of(item: &Item) -> Self {
        item.branch.clone().map_or_else(
            || Self::Path(item.path.clone()),
            |name| Self::Branch(item.path.clone(), name),
        )
    }
}

pub struct Node {
    pub key: Key,
    pub label: String,
    pub depth: usize,
    pub parent: Option<usize>,
    pub children: Vec<usize>,
    pub item: Option<usize>,
    /// These three take in everything below it.
    pub bytes: u64,
    pub last_active: Option<Timestamp>,
    pub can_go: usize,
    pub is_open: bool,
    /// In lower case.
    words: String,
    /// It, or something below it, matches the filter.
    is_shown: bool,
    /// It, or something above it, does.
    is_match: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Order {
    #[default]
    Size,
    Age,
    Name,
}

impl Order {
    pub fn next(self) -> Self {
        match self {
            Self::Size => Self::Age,
            Self::Age => Self::Name,
            Self::Name => Self::Size,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Size => "size",
            Self::Age => "age",
            Self::Name => "name",
        }
    }
}

/// A node comes after its parent.
#[derive(Default)]
pub struct Outline {
    pub nodes: Vec<Node>,
    pub rows: Vec<usize>,
    by_key: HashMap<Key, usize>,
}

impl Outline {
    /// What a survey has seen so far.
    pub fn of_discoveries(discoveries: &BTreeMap<PathBuf, Discovery>, page: &Page) -> Self {
        let mut outline = Self::default();
        for (path, discovery) in discoveries {
            let node = match &discovery.owner {
                Owner::Project(project) => outline.tree(project, None, path, page),
                Owner::Store(name) => outline.store(name),
            };
            outline.nodes[node].bytes = discovery.bytes;
        }
        outline.add_up()
    }

    pub fn of(report: &Report, page: &Page) -> Self {
        let mut outline = Self::default();
        let trees: HashMap<_, _> = report.trees.iter().map(|tree| (&tree.path, tree)).collect();
        for (index, item) in report.items.iter().enumerate() {
            let node = match (item.tree.as_ref().and_then(|tree| trees.get(tree)), &item.store) {
                (Some(tree), _) => {
                    let above =
                        outline.tree(&tree.project, item.session.as_deref(), &tree.path, page);
                    outline.node(Key::of(item), Some(above), || {
                        inert(item.path.strip_prefix(&tree.path).unwrap_or(&item.path))
                    })
                }
                (None, Some(store)) => {
                    let (above, bucket) =
                        (outline.store(store), item.bucket.clone().unwrap_or_default());
                    let above = outline.node(
                        Key::Bucket(store.clone(), bucket.clone()),
                        Some(above),
                        || inert(bucket),
                    );
                    outline.node(Key::of(item), Some(above), || {
                        inert(item.path.file_name().unwrap_or_default())
                    })
                }
                (None, None) => {
                    let above = outline.group(&item.path, item.session.as_deref(), page);
                    let above = outline.node(
                        Key::Branches(item.path.clone(), item.session.clone()),
                        Some(above),
                        || "branches".into(),
                    );
                    outline.node(Key::of(item), Some(above), || {
                        inert(item.branch.as_deref().unwrap_or_default())
                    })
                }
            };
            let node = &mut outline.nodes[node];
            (node.item, node.bytes, node.last_active) =
                (Some(index), item.bytes + item.attic_bytes, item.last_active);
            node.can_go = item.goes().into();
            let path =
                if item.kind == Kind::Branch { String::new() } else { page.path(&item.path) };
            node.words = format!("{} {path} {}", node.label, item.verdict.reason()).to_lowercase();
        }
        outline.add_up()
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
            is_open: matches!(key, Key::Project(_) | Key::Session(..) | Key::Store(_)),
            key,
            words: label.to_lowercase(),
            label,
            depth: parent.map_or(0, |parent| self.nodes[parent].depth + 1),
            parent,
            children: Vec::new(),
            item: None,
            bytes: 0,
            last_active: None,
            can_go: 0,
            is_shown: true,
            is_match: true,
        });
        index
    }

    fn store(&mut self, name: &str) -> usize {
        self.node(Key::Store(name.into()), None, || format!("store {}", inert(name)))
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

    fn add_up(mut self) -> Self {
        for index in (0..self.nodes.len()).rev() {
            let Node { parent, bytes, last_active, can_go, .. } = self.nodes[index];
            if let Some(parent) = parent.map(|parent| &mut self.nodes[parent]) {
                parent.bytes += bytes;
                parent.can_go += can_go;
                parent.last_active = parent.last_active.max(last_active);
            }
        }
        self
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

    /// Lists the rows anew. While there is a filter, the way to each match is open.
    pub fn arrange(&mut self, filter: &str, order: Order) {
        let filter = filter.to_lowercase();
        let mut leads_to_match = vec![false; self.nodes.len()];
        for index in 0..self.nodes.len() {
            let inherits =
                self.nodes[index].parent.is_some_and(|parent| self.nodes[parent].is_match);
            let node = &mut self.nodes[index];
            node.is_match =
                inherits || filter.split_whitespace().all(|word| node.words.contains(word));
            node.is_shown = node.is_match;
        }
        for index in (0..self.nodes.len()).rev() {
            if let Some(parent) = self.nodes[index]
                .parent
                .filter(|&parent| self.nodes[index].is_shown && !self.nodes[parent].is_match)
            {
                (self.nodes[parent].is_shown, leads_to_match[parent]) = (true, true);
            }
        }
        let in_order = |nodes: &mut dyn Iterator<Item = usize>| {
            let mut shown: Vec<_> = nodes.filter(|&node| self.nodes[node].is_shown).collect();
            match order {
                Order::Size => shown.sort_by_key(|&node| Reverse(self.nodes[node].bytes)),
                Order::Age => shown.sort_by_key(|&node| self.nodes[node].last_active),
                Order::Name => shown.sort_by_key(|&node| &self.nodes[node].label),
            }
            shown.into_iter().rev()
        };
        let mut pending: Vec<_> =
            in_order(&mut (0..self.nodes.len()).filter(|&node| self.nodes[node].parent.is_none()))
                .collect();
        let mut rows = Vec::new();
        while let Some(node) = pending.pop() {
            rows.push(node);
            if self.nodes[node].is_open || leads_to_match[node] {
                pending.extend(in_order(&mut self.nodes[node].children.iter().copied()));
            }
        }
        self.rows = rows;
    }

    /// The items at and below `top`, or all of them, that match the filter.
    pub fn items_in(&self, top: Option<usize>) -> Vec<usize> {
        let is_within =
            |node: usize| top.is_none_or(|top| self.path_to(node).any(|above| above == top));
        let nodes =
            (0..self.nodes.len()).filter(|&node| self.nodes[node].is_match && is_within(node));
        nodes.filter_map(|node| self.nodes[node].item).collect()
    }

    /// A node, and each one above it.
    pub fn path_to(&self, node: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(node), |&node| self.nodes[node].parent)
    }
}
