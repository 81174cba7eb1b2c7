//! Names for the things in a [`Survey`]. Each is a position there, and `survey[id]` has its facts.

use std::ops::{Index, IndexMut};
use std::path::Path;

use gleaner_fs::{Identity, Usage};

use super::Survey;
use super::branches::survey::{BranchFacts, RepositoryFacts};
use super::caches::survey::{CacheFacts, Pruner};
use super::entries::facts::EntryFacts;
use super::entries::survey::{BucketFacts, StoreFacts};
use super::other::OtherFacts;
use super::outputs::survey::OutputFacts;
use super::scraps::ScrapFacts;
use super::trees::survey::TreeFacts;
use crate::model::Kind;

/// Defines the id of each list in a survey, or in one of its parts, and the method that gives all of them.
macro_rules! ids {
    ($($id:ident $(($parent:ident: $of:ident))? => $list:ident: $facts:ident, $all:ident;)*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub(crate) struct $id {
            $(pub(crate) $parent: $of,)?
            /// Not a `usize`, since a plan can have a million ids.
            position: u32,
        }

        impl Survey {
            pub(crate) fn $all(&self $(, $parent: $of)?) -> impl ExactSizeIterator<Item = $id> + Clone + use<> {
                let count = u32::try_from(self$([$parent])?.$list.len()).expect("no survey is that large");
                (0..count).map(move |position| $id { $($parent,)? position })
            }
        }

        impl Index<$id> for Survey {
            type Output = $facts;

            fn index(&self, id: $id) -> &$facts {
                &self$([id.$parent])?.$list[id.position as usize]
            }
        }

        impl IndexMut<$id> for Survey {
            fn index_mut(&mut self, id: $id) -> &mut $facts {
                &mut self$([id.$parent])?.$list[id.position as usize]
            }
        }
    )*};
}

ids! {
    TreeId => trees: TreeFacts, tree_ids;
    OutputId(tree: TreeId) => outputs: OutputFacts, output_ids;
    RepositoryId => repositories: RepositoryFacts, repository_ids;
    BranchId(repository: RepositoryId) => branches: BranchFacts, branch_ids;
    StoreId => stores: StoreFacts, store_ids;
    EntryId(store: StoreId) => entries: EntryFacts, entry_ids;
    CacheId => caches: CacheFacts, cache_ids;
    OtherId => others: OtherFacts, other_ids;
    ScrapId => scraps: ScrapFacts, scrap_ids;
}

impl EntryId {
    /// For lists that run parallel to its store's entries.
    pub(crate) fn position(self) -> usize {
        self.position as usize
    }
}

/// Anything that gets a verdict. Ids sort as a report lists them: each tree with its outputs, and then
/// kind by kind. So an item comes after the tree that must go before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum ItemId {
    Tree(TreeId),
    Output(OutputId),
    Branch(BranchId),
    Entry(EntryId),
    Cache(CacheId),
    Other(OtherId),
    Scrap(ScrapId),
}

impl Ord for ItemId {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        let place = |id: &Self| match *id {
            Self::Tree(tree) => (0, tree.position, None),
            Self::Output(output) => (0, output.tree.position, Some(output.position)),
            Self::Branch(branch) => (1, branch.repository.position, Some(branch.position)),
            Self::Entry(entry) => (2, entry.store.position, Some(entry.position)),
            Self::Cache(cache) => (3, cache.position, None),
            Self::Other(other) => (4, other.position, None),
            Self::Scrap(scrap) => (5, scrap.position, None),
        };
        place(self).cmp(&place(other))
    }
}

impl PartialOrd for ItemId {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl ItemId {
    pub(crate) fn kind(self) -> Kind {
        match self {
            Self::Tree(_) => Kind::Tree,
            Self::Output(_) => Kind::Output,
            Self::Branch(_) => Kind::Branch,
            Self::Entry(_) => Kind::Entry,
            Self::Cache(_) => Kind::Cache,
            Self::Other(_) => Kind::Other,
            Self::Scrap(_) => Kind::Scrap,
        }
    }

    /// The tree that it is, or lies in.
    pub(crate) fn tree(self) -> Option<TreeId> {
        match self {
            Self::Tree(tree) | Self::Output(OutputId { tree, .. }) => Some(tree),
            _ => None,
        }
    }

    pub(crate) fn branch(self) -> Option<BranchId> {
        if let Self::Branch(branch) = self { Some(branch) } else { None }
    }

    pub(crate) fn scrap(self) -> Option<ScrapId> {
        if let Self::Scrap(scrap) = self { Some(scrap) } else { None }
    }

    pub(crate) fn entry(self) -> Option<EntryId> {
        if let Self::Entry(entry) = self { Some(entry) } else { None }
    }
}

/// What can be asked of an item of any kind.
impl Survey {
    /// For a branch, that is its repository's main checkout.
    pub(crate) fn path(&self, id: ItemId) -> &Path {
        match id {
            ItemId::Tree(tree) => &self[tree].tree.path,
            ItemId::Output(output) => &self[output].candidate.path,
            ItemId::Branch(branch) => &self[branch.repository].path,
            ItemId::Entry(entry) => self[entry].path(),
            ItemId::Cache(cache) => &self[cache].site.folder,
            ItemId::Other(other) => &self[other].path,
            ItemId::Scrap(scrap) => &self[scrap].path,
        }
    }

    /// The files and folders that are moved aside to remove it. A branch and a cache have none.
    pub(crate) fn members(&self, id: ItemId) -> impl Iterator<Item = (&Path, Identity)> + Clone {
        let folder = match id {
            ItemId::Tree(tree) => self[tree].root.map(|root| root.identity()),
            ItemId::Output(output) => Some(self[output].candidate.identity),
            _ => None,
        };
        let of_entry = id.entry().into_iter().flat_map(|entry| self[entry].members());
        let of_scrap = id.scrap().into_iter().flat_map(|scrap| &self[scrap].members);
        let of_scrap = of_scrap.map(|(path, identity)| (&**path, *identity));
        folder.map(|identity| (self.path(id), identity)).into_iter().chain(of_entry).chain(of_scrap)
    }

    /// The item that a scrap lies in.
    pub(crate) fn host(&self, id: ItemId) -> Option<ItemId> {
        self[id.scrap()?].host
    }

    /// The tree that it is, or lies in. Unlike [`ItemId::tree`], this answers for a scrap too.
    pub(crate) fn tree_around(&self, id: ItemId) -> Option<TreeId> {
        self.host(id).unwrap_or(id).tree()
    }

    /// What belongs to an entry or an output, and goes or stays with it.
    pub(crate) fn companions(&self, id: ItemId) -> impl Iterator<Item = &Path> {
        let of_output =
            if let ItemId::Output(output) = id { &self[output].candidate.stamps[..] } else { &[] };
        let of_entry = id.entry().into_iter().flat_map(|entry| self[entry].paths().skip(1));
        of_entry.chain(of_output.iter().map(AsRef::as_ref))
    }

    /// Tells it from another that later takes its path or its name.
    pub(crate) fn identity(&self, id: ItemId) -> Option<String> {
        match id {
            ItemId::Branch(branch) => Some(self[branch].tip.clone()),
            ItemId::Cache(cache) => Some(self[cache].site.metadata.identity().to_string()),
            _ => self.members(id).next().map(|(_, identity)| identity.to_string()),
        }
    }

    /// The command that prunes it, if it is a shared cache.
    pub(crate) fn command(&self, id: ItemId) -> Option<String> {
        let ItemId::Cache(cache) = id else { return None };
        let Pruner::Ready(command) = &self[cache].pruner else { return None };
        Some(command.to_string())
    }

    /// The outputs that go with it. Where outputs are items of their own, none goes with its tree.
    pub(crate) fn outputs_in(&self, id: ItemId) -> Vec<OutputId> {
        match id {
            ItemId::Output(output) => vec![output],
            ItemId::Tree(tree) if !self.request.wants(Kind::Output) => {
                self.output_ids(tree).collect()
            }
            _ => Vec::new(),
        }
    }

    /// What it takes on the disk, part by part.
    pub(crate) fn usages(&self, id: ItemId) -> impl Iterator<Item = &Usage> {
        let own = match id {
            ItemId::Tree(tree) => Some(&self[tree].body.usage),
            ItemId::Entry(entry) => Some(&self[entry].usage),
            ItemId::Cache(cache) => Some(&self[cache].findings.usage),
            ItemId::Other(other) => Some(&self[other].usage),
            ItemId::Scrap(scrap) => Some(&self[scrap].findings.usage),
            ItemId::Output(_) | ItemId::Branch(_) => None,
        };
        let outputs = self.outputs_in(id).into_iter().map(|output| &self[output].findings.usage);
        own.into_iter().chain(outputs)
    }

    pub(crate) fn tree_at(&self, path: &Path) -> Option<TreeId> {
        let position = self.trees.binary_search_by(|facts| facts.tree.path.as_path().cmp(path));
        Some(TreeId { position: position.ok()?.try_into().ok()? })
    }

    pub(crate) fn bucket(&self, entry: EntryId) -> &BucketFacts {
        &self[entry.store].buckets[self[entry].bucket]
    }
}
