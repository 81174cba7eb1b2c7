//! A *session claim* is what one session says about some trees, branches or entries: that it still needs
//! them, or that it was done with them at some moment.
//!
//! Claims come from gleaner's own leases and from the agents' own records. A claim can only keep
//! something, or make its wait start later. Only an archived thread can make a wait shorter.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use super::leases::damaged::HashedFolder;
use crate::model::paths::{lies_in, overlap};
use crate::model::{Hold, Reason};
use crate::state::lease::ANY_BRANCH;

#[derive(Clone, Debug)]
pub(crate) enum Target {
    /// Every tree that this path lies in.
    At(PathBuf),
    /// The tree at this very path.
    Tree(PathBuf),
    /// Those, and every tree below it.
    Below(PathBuf),
    /// Every tree that the folder with this hash lies in.
    Hashed(Arc<HashedFolder>),
    /// The tree whose path reads so, with a dash for each character that is no letter or digit.
    Dashed(String),
    /// The tree with this identity, wherever it has been moved.
    Folder(String),
    /// A branch, in the repository with this common git folder or else in any.
    Branch { repository: Option<PathBuf>, name: String },
    /// The entries of a store that belong to this project.
    Caches { store: String, project: PathBuf },
    /// All trees and branches of the profile with this name, and all entries of its store.
    Agent(String),
}

#[derive(Clone, Debug)]
pub(crate) enum Effect {
    Keeps(Reason),
    /// The session was last at work then, so a wait counts from this moment at the earliest.
    Ended(SystemTime),
    /// The user archived the last of its threads then.
    Archived(SystemTime),
}

#[derive(Clone, Debug)]
pub(crate) struct SessionClaim {
    pub(crate) target: Target,
    pub(crate) effect: Effect,
    pub(crate) session: Option<String>,
}

/// A longer name is cut, and given a hash.
pub(crate) const LONGEST_DASHED: usize = 200;

/// A path as Claude Code spells it in the name of a folder.
pub(crate) fn dashed(path: &str) -> impl Iterator<Item = char> {
    path.chars().map(|letter| if letter.is_ascii_alphanumeric() { letter } else { '-' })
}

impl SessionClaim {
    /// A shorter id could be part of a name by chance.
    pub(crate) fn distinctive_id(&self) -> Option<&str> {
        self.session.as_deref().filter(|id| id.len() >= 8)
    }

    /// A tool names a session's log, records and scratch folder after it.
    pub(crate) fn is_named_in(&self, path: &Path) -> bool {
        self.distinctive_id().is_some_and(|id| path.to_string_lossy().contains(id))
    }

    pub(crate) fn is_on_tree(&self, tree: &Path, identity: Option<&str>, agents: &[&str]) -> bool {
        match &self.target {
            Target::At(path) => lies_in(path, tree),
            Target::Tree(path) => lies_in(path, tree) && path == tree,
            Target::Below(path) => overlap(path, tree),
            Target::Hashed(folder) => folder.may_be_in(tree),
            Target::Dashed(name) => dashed(&tree.to_string_lossy())
                .take(LONGEST_DASHED)
                .eq(name.chars().take(LONGEST_DASHED)),
            Target::Folder(its) => Some(its.as_str()) == identity,
            Target::Agent(agent) => agents.contains(&agent.as_str()),
            Target::Branch { .. } | Target::Caches { .. } => false,
        }
    }

    /// Whether it may be on some tree in `folder`.
    pub(crate) fn may_reach_into(&self, folder: &Path) -> bool {
        match &self.target {
            Target::At(path) | Target::Tree(path) | Target::Below(path) => overlap(path, folder),
            Target::Dashed(name) => dashed(&folder.to_string_lossy())
                .zip(name.chars())
                .take(LONGEST_DASHED)
                .all(|(a, b)| a == b),
            Target::Hashed(_) | Target::Folder(_) | Target::Agent(_) => true,
            Target::Branch { .. } | Target::Caches { .. } => false,
        }
    }

    pub(crate) fn is_on_branch(
        &self,
        common_dir: &Path,
        is_it: impl Fn(&str) -> bool,
        agents: &[&str],
    ) -> bool {
        match &self.target {
            Target::Branch { repository, name } => {
                (is_it(name) || name == ANY_BRANCH)
                    && repository.as_ref().is_none_or(|its| its == common_dir)
            }
            Target::Agent(agent) => agents.contains(&agent.as_str()),
            Target::At(_)
            | Target::Tree(_)
            | Target::Below(_)
            | Target::Hashed(_)
            | Target::Dashed(_)
            | Target::Folder(_)
            | Target::Caches { .. } => false,
        }
    }
}

/// All claims, in their order. Each of thousands of trees is judged many times, so they are also kept by target.
#[derive(Debug, Default)]
pub(crate) struct Claims {
    all: Vec<SessionClaim>,
    by_path: BTreeMap<PathBuf, Vec<usize>>,
    /// By a folder's identity, or its dashed path.
    by_name: HashMap<String, Vec<usize>>,
    on_any_tree: Vec<usize>,
}

impl Claims {
    pub(crate) fn push(&mut self, claim: SessionClaim) {
        let position = self.all.len();
        match &claim.target {
            Target::At(path) | Target::Tree(path) | Target::Below(path) => {
                self.by_path.entry(path.clone()).or_default().push(position);
            }
            Target::Dashed(name) => self
                .by_name
                .entry(name.chars().take(LONGEST_DASHED).collect())
                .or_default()
                .push(position),
            Target::Folder(identity) => {
                self.by_name.entry(identity.clone()).or_default().push(position);
            }
            Target::Hashed(_) | Target::Agent(_) => self.on_any_tree.push(position),
            Target::Branch { .. } | Target::Caches { .. } => {}
        }
        self.all.push(claim);
    }

    pub(crate) fn iter(&self) -> std::slice::Iter<'_, SessionClaim> {
        self.all.iter()
    }

    /// Those that may be [on this tree](SessionClaim::is_on_tree).
    pub(crate) fn near(&self, tree: &Path, identity: Option<&str>) -> Vec<&SessionClaim> {
        let inside = self.by_path.range::<Path, _>((Bound::Included(tree), Bound::Unbounded));
        let inside = inside.take_while(|(path, _)| lies_in(path, tree)).map(|(_, its)| its);
        let around = tree.ancestors().filter_map(|above| self.by_path.get(above));
        let own: String = dashed(&tree.to_string_lossy()).take(LONGEST_DASHED).collect();
        let named = identity.into_iter().chain([&*own]).filter_map(|name| self.by_name.get(name));
        let positions: BTreeSet<_> =
            inside.chain(around).chain(named).flatten().chain(&self.on_any_tree).collect();
        positions.into_iter().map(|&position| &self.all[position]).collect()
    }
}

impl FromIterator<SessionClaim> for Claims {
    fn from_iter<I: IntoIterator<Item = SessionClaim>>(all: I) -> Self {
        let mut claims = Self::default();
        all.into_iter().for_each(|claim| claims.push(claim));
        claims
    }
}

/// What the claims on one item add up to.
#[derive(Debug, Default)]
pub(crate) struct Standing {
    pub(crate) holds: Vec<Hold>,
    pub(crate) ended: Option<SystemTime>,
    pub(crate) archived: Option<SystemTime>,
    /// The session with the most important hold, or else the one that ended last.
    pub(crate) session: Option<String>,
}

impl<'a> FromIterator<&'a SessionClaim> for Standing {
    fn from_iter<I: IntoIterator<Item = &'a SessionClaim>>(claims: I) -> Self {
        let mut standing = Self::default();
        let mut named = Vec::new();
        for claim in claims {
            let rank = match &claim.effect {
                Effect::Keeps(reason) => {
                    let hold = reason.hold();
                    let kind = hold.kind;
                    standing.holds.push(hold);
                    Ok(kind)
                }
                Effect::Archived(moment) => {
                    standing.archived = standing.archived.max(Some(*moment));
                    continue;
                }
                Effect::Ended(moment) => {
                    standing.ended = standing.ended.max(Some(*moment));
                    Err(std::cmp::Reverse(*moment))
                }
            };
            named.extend(claim.session.as_ref().map(|session| (rank, session)));
        }
        standing.session = named.into_iter().min().map(|(_, session)| session.clone());
        standing
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_claim_on_a_tree_is_passed_over_as_far_from_it() {
        let long = format!("/a/{}", "n".repeat(300));
        let paths =
            ["/", "/a", "/a/", "/a/b", "/a//b/./c", "/a/b-c", "/a/b.c/d", "/a/bc", "/z", &long];
        let targets = paths.iter().flat_map(|&path| {
            let (at, name) = (
                || PathBuf::from(path),
                dashed(path).chain("-hash".chars().filter(|_| path == long)),
            );
            [
                Target::At(at()),
                Target::Tree(at()),
                Target::Below(at()),
                Target::Dashed(name.collect()),
                Target::Folder(path.into()),
            ]
        });
        let claim = |target| SessionClaim {
            target,
            effect: Effect::Ended(SystemTime::UNIX_EPOCH),
            session: None,
        };
        let claims: Claims = targets.chain([Target::Agent("codex".into())]).map(claim).collect();
        for name in paths {
            let tree = Path::new(name);
            let is_on = |claim: &&SessionClaim| claim.is_on_tree(tree, Some(name), &["codex"]);
            let near = claims.near(tree, Some(name)).into_iter().filter(is_on);
            assert!(
                near.map(std::ptr::from_ref)
                    .eq(claims.iter().filter(is_on).map(std::ptr::from_ref)),
                "{name}"
            );
            assert!(claims.iter().filter(is_on).count() >= 6, "{name}");
            for folder in tree
                .ancestors()
                .filter(|folder| folder.to_str().is_some_and(|it| name.starts_with(it)))
            {
                assert!(
                    claims.iter().filter(is_on).all(|claim| claim.may_reach_into(folder)),
                    "{name}"
                );
            }
        }
    }
}
