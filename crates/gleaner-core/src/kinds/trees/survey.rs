//! Gathers the facts about each tree: the walk, then what only git can say.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use gleaner_fs::{Dir, Metadata};
use rayon::prelude::*;

use super::contents::{Contents, admin_date};
use super::inventory::Inventory;
use super::shelving::Estimate;
use super::walk::{Seek, TreeWalk, Walker};
use super::{Form, Origin, Tree};
use crate::backup::shelf::packing::Refusal;
use crate::config::Context;
use crate::disk::findings::{Example, Findings, Owner};
use crate::git::Git;
use crate::git::layout::Checkout;
use crate::holds::agents::claude_code::is_stale_lock;
use crate::holds::live_state::LiveState;
use crate::holds::references::Reference;
use crate::kinds::judge::Judge;
use crate::kinds::outputs::survey::{InTree, OutputFacts, confirm};
use crate::model::text::quote;
use crate::model::{Environment, Found, ItemError, Observer, Reason, cannot};
use crate::state::finished;
use crate::state::skip_cache::{SkipCache, SkipCondition, WatchedPath};

/// A tree with fewer files is read at every pass.
const LARGE: u64 = 5_000;

#[derive(Debug)]
#[expect(clippy::struct_excessive_bools, reason = "independent facts")]
pub(crate) struct TreeFacts {
    pub(crate) tree: Tree,
    pub(crate) root: Option<Metadata>,
    /// All that is not in an output.
    pub(crate) body: Findings,
    pub(crate) outputs: Vec<OutputFacts>,
    /// A VM disk image that git does not track.
    pub(crate) image: Example,
    /// The branch that it has out.
    pub(crate) branch: Option<String>,
    /// The profiles that it may belong to, by its place or by its branch.
    pub(crate) agents: Vec<String>,
    /// The reason given to `git worktree lock`, unless that names an agent that is dead.
    pub(crate) lock: Option<String>,
    /// The newest sign of activity on disk, in it or in a tree inside it.
    pub(crate) touched: Option<SystemTime>,
    index_date: Option<SystemTime>,
    /// It is a linked worktree that some option lets go whole, and the run is about all of it.
    pub(crate) is_removable: bool,
    /// It is a linked worktree that no agent or session made.
    pub(crate) is_hand_made: bool,
    /// When a harness last said that its work was over.
    pub(crate) called_finished: Option<SystemTime>,
    /// Its own work has landed, and nothing has been begun since.
    pub(crate) landed: Option<Landed>,
    /// If its work was looked for and has not landed: the files that show when it may have.
    pub(crate) awaited_bases: Vec<WatchedPath>,
    /// Its files, as read to see whether it is finished. They become its `contents` if it may go.
    pub(crate) peeked: Option<Contents>,
    /// Whether the unsaved work that an earlier pass found is still there, once that has been asked.
    pub(crate) is_known_unsaved: std::sync::OnceLock<bool>,
    /// Why it never goes whole, and for a clone, what it has not pushed.
    pub(crate) never_goes: Vec<Reason>,
    /// It is of a sort that may go with its own work on the shelf.
    pub(crate) may_be_shelved: bool,
    /// With `--shelve`, if nothing else holds it: whether it fits on the shelf.
    pub(crate) estimate: Option<Result<Estimate, Refusal>>,
    /// Without that option: about what it would put there, if it would go.
    pub(crate) shelf_forecast: Option<u64>,
    /// Once this run has put it on the shelf: the name of its entry there, and what that has.
    pub(crate) shelved_as: Option<(String, String)>,
    /// It was found held before all of it was read, so its links are not known.
    pub(crate) is_cut_short: bool,
    pub(crate) contents: Option<Contents>,
    pub(crate) linked_from: Option<Reference>,
    /// Its linked worktrees, if it is their repository; or the trees that are built in it, if it is an output.
    pub(crate) dependants: Vec<PathBuf>,
}

#[derive(Debug)]
pub(crate) struct Landed {
    /// In words.
    pub(crate) how: String,
    /// What has landed is its uncommitted change.
    pub(crate) is_uncommitted: bool,
}

impl TreeFacts {
    pub(crate) fn new(tree: Tree) -> Self {
        Self {
            index_date: index_date(&tree),
            tree,
            root: None,
            body: Findings::default(),
            outputs: Vec::new(),
            image: Example::default(),
            branch: None,
            agents: Vec::new(),
            lock: None,
            touched: None,
            is_removable: false,
            is_hand_made: false,
            called_finished: None,
            landed: None,
            awaited_bases: Vec::new(),
            peeked: None,
            is_known_unsaved: std::sync::OnceLock::new(),
            never_goes: Vec::new(),
            may_be_shelved: false,
            estimate: None,
            shelf_forecast: None,
            shelved_as: None,
            is_cut_short: false,
            contents: None,
            linked_from: None,
            dependants: Vec::new(),
        }
    }

    /// Whatever becomes of the hold that was found, a tree that was not read whole cannot go.
    fn cut_short(&mut self) {
        self.is_cut_short = true;
        self.body.unreadable.note(ItemError::CutShort);
    }

    /// For a tree that was read whole, and is large or waits for its work to land. What changes further
    /// down makes it recent anyway.
    pub(crate) fn skip_condition(&self, env: &Environment) -> Option<SkipCondition> {
        let files: u64 = self.regions().map(|region| region.files).sum();
        let outputs = self.outputs.iter().map(|output| output.candidate.path.clone());
        let index = self.tree.checkout().map(|checkout| checkout.git_dir.join("index"));
        let paths = outputs
            .chain(index)
            .chain([self.tree.path.clone(), finished::file(env, &self.tree.path)]);
        let watched =
            paths.map(|path| WatchedPath::of(&path)).chain(self.awaited_bases.iter().cloned());
        let is_costly = files >= LARGE || !self.awaited_bases.is_empty();
        (is_costly && !self.is_cut_short)
            .then(|| SkipCondition::new(skip_key(&self.tree), watched.collect()))
    }

    /// The trees that are built in it, if it is an output that lies apart from them.
    pub(crate) fn builders(&self) -> &[PathBuf] {
        if self.tree.is_loose() { &self.dependants } else { &[] }
    }

    /// Whether it is neither a main checkout nor a worktree that a person made.
    pub(crate) fn is_an_agents(&self) -> bool {
        self.tree.origin != Origin::Checkout && !self.is_hand_made
    }

    /// Whether there is nothing to it but one output, as with a Cargo target in a temp folder.
    pub(crate) fn is_one_output(&self) -> bool {
        self.outputs.first().is_some_and(|output| output.candidate.path == self.tree.path)
    }

    pub(crate) fn regions(&self) -> impl Iterator<Item = &Findings> {
        std::iter::once(&self.body).chain(self.outputs.iter().map(|output| &output.findings))
    }

    /// Reads the facts that are cheap enough to read again just before a removal.
    pub(crate) fn refresh(&mut self) {
        if let Some(checkout) = self.tree.checkout() {
            match checkout.lock_reason().and_then(|lock| Ok((lock, checkout.head_moved()?))) {
                Ok((lock, head_moved)) => {
                    self.lock = lock.filter(|reason| !is_stale_lock(reason, &checkout.git_dir));
                    self.touched = self.touched.max(Some(head_moved));
                }
                Err(reason) => self.body.unreadable.note(reason),
            }
        }
        for output in &mut self.outputs {
            output.probe_locks();
        }
        self.touched = self.regions().map(|region| region.newest).fold(self.touched, Option::max);
    }

    /// Looks again at the folders from the root down to each output, in which any change to what
    /// lies beside or directly in an output shows.
    pub(crate) fn look_again(&mut self) {
        let tops = self
            .outputs
            .iter()
            .filter(|output| !output.is_in_trash)
            .map(|output| &*output.candidate.path)
            .chain([&*self.tree.path]);
        let folders: HashSet<_> = tops
            .flat_map(Path::ancestors)
            .filter(|path| path.starts_with(&self.tree.path))
            .collect();
        for folder in folders {
            match Dir::open_exact(folder).and_then(|dir| dir.metadata()) {
                Ok(metadata) => self.body.saw(metadata.written()),
                Err(error) => self.body.unreadable.note(cannot("read", folder, &error)),
            }
        }
        let admin_changed =
            |(contents, checkout): (&Contents, _)| admin_date(checkout) != contents.admin_date;
        if index_date(&self.tree) != self.index_date
            || self.contents.as_ref().zip(self.tree.checkout()).is_some_and(admin_changed)
        {
            self.body.unreadable.note(ItemError::GitWorkedSince);
        }
        self.refresh();
    }
}

fn skip_key(tree: &Tree) -> String {
    format!("tree {}", quote(&tree.path))
}

fn index_date(tree: &Tree) -> Option<SystemTime> {
    tree.checkout()?.git_dir.join("index").metadata().and_then(|index| index.modified()).ok()
}

/// Reads `trees`, which are in the order of their paths. One that has a `hasty` judge is read only
/// until that finds it held, and not at all if the skip cache has it.
pub(crate) fn survey<'j>(
    context @ Context { env, config }: &Context,
    (live, skip_cache): (&LiveState, &SkipCache),
    inventory: &Inventory,
    trees: &[&Tree],
    hasty: &dyn Fn(&Tree) -> Option<Judge<'j>>,
    observer: &dyn Observer,
) -> Vec<TreeFacts> {
    let mut facts: Vec<_> = trees.iter().map(|&tree| TreeFacts::new(tree.clone())).collect();
    let mut readings = Vec::new();
    for (&tree, facts) in trees.iter().zip(&mut facts) {
        observer.found(Found::Tree { path: &tree.path, project: tree.project() });
        // The age of a tree inside another is part of that one's.
        let is_outermost = || {
            tree.path
                .ancestors()
                .skip(1)
                .all(|above| trees.binary_search_by(|other| (*other.path).cmp(above)).is_err())
        };
        let hasty = hasty(tree);
        if let Some(judge) = hasty.filter(|_| is_outermost()) {
            facts.refresh();
            if !judge.tree_holds(facts).is_empty() || skip_cache.has(context, &skip_key(tree)) {
                facts.cut_short();
            }
        }
        readings.push(open(env, tree, facts, live, hasty.and_then(Judge::recent_after)));
    }
    // Compared as bytes, which is much quicker than name by name, and the same for real paths.
    let roots: HashSet<_> = inventory.trees.keys().map(|path| path.as_os_str()).collect();
    let walker = Walker {
        config,
        processes: live.processes.as_ref().ok(),
        is_tree: &|path| roots.contains(path.as_os_str()),
        caches: &inventory.caches,
        user: gleaner_fs::current_user(),
        observer,
    };

    let mut starts: Vec<_> = (trees.iter().zip(&readings))
        .filter_map(|(tree, reading)| {
            Some(reading.as_ref()?.start(&tree.path, owner_of(tree), Seek::All))
        })
        .collect();
    // A folder that git shows to be no output after all is read again, for the outputs inside it.
    while !starts.is_empty() && !observer.should_stop() {
        gleaner_fs::walk(&walker, starts);
        starts = (facts.par_iter_mut().zip(&readings))
            .filter_map(|(facts, reading)| Some((facts, reading.as_ref()?)))
            .flat_map_iter(|(facts, reading)| {
                let (body, candidates) = reading.take();
                let rejected = if reading.is_cut_short() {
                    facts.cut_short();
                    facts.body.absorb_activity(body);
                    for (_, found) in candidates {
                        facts.body.absorb_activity(found);
                    }
                    Vec::new()
                } else {
                    let mut tree = InTree {
                        path: &facts.tree.path,
                        is_stranded: matches!(facts.tree.form, Form::Stranded { .. }),
                        body: &mut facts.body,
                        image: &mut facts.image,
                        outputs: &mut facts.outputs,
                    };
                    confirm(env, &config.outputs, &mut tree, body, candidates)
                };
                rejected.into_iter().map(|candidate| {
                    let installed = config.outputs.installed.matches_folder(candidate.name());
                    let seek = if installed { Seek::Nothing } else { Seek::Named };
                    reading.start(&candidate.path, candidate.owner, seek)
                })
            })
            .collect();
    }

    facts.par_iter_mut().for_each(|facts| {
        facts.outputs.sort_by(|a, b| a.candidate.path.cmp(&b.candidate.path));
        facts.dependants =
            inventory.dependants_of(&facts.tree).map(|tree| tree.path.clone()).collect();
        facts.refresh();
        match facts.tree.checkout().map(|checkout| Git::in_checkout(env, checkout).current_branch())
        {
            Some(Err(reason)) => facts.body.unreadable.note(reason),
            branch => facts.branch = branch.and_then(Result::ok).flatten(),
        }
        let by_branch = facts.branch.iter().flat_map(|branch| config.agents_of_branch(branch));
        facts.agents = facts.tree.agent.iter().cloned().chain(by_branch.map(Into::into)).collect();
    });
    for outer in 0..facts.len() {
        let inside = facts[outer..]
            .iter()
            .take_while(|inner| inner.tree.path.starts_with(&facts[outer].tree.path));
        facts[outer].touched = inside.filter_map(|inner| inner.touched).max();
    }
    facts
}

fn open<'a>(
    env: &Environment,
    tree: &'a Tree,
    facts: &mut TreeFacts,
    live: &'a LiveState,
    enough_after: Option<SystemTime>,
) -> Option<TreeWalk<'a>> {
    if facts.is_cut_short || matches!(tree.form, Form::Symlink(_)) {
        return None;
    }
    let opened = Dir::open_exact(&tree.path).and_then(|dir| Ok((dir.metadata()?, dir)));
    let (root, dir) = opened
        .map_err(|error| facts.body.unreadable.note(cannot("read", &tree.path, &error)))
        .ok()?;
    facts.root = Some(root);
    Some(TreeWalk::new(
        tree,
        (&dir, root.id.device),
        env.is_temp(&tree.path),
        &live.keep,
        enough_after,
    ))
}

/// A plain copy may still lie in a repository, which may track files in it.
fn owner_of(tree: &Tree) -> Owner {
    match tree.form {
        Form::Git(_) => Some(tree.path.as_path().into()),
        // In a temp folder, anyone can have left something called `.git` further up.
        Form::Copy if tree.is_loose() => Checkout::own_root_around(&tree.path).map(Into::into),
        Form::Copy => Checkout::root_around(&tree.path).map(Into::into),
        Form::Symlink(_) | Form::Broken(_) | Form::Orphan { .. } | Form::Stranded { .. } => None,
    }
}
