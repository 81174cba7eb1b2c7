//! Adds the trees that lie in the agents' places: those of the config, those that an agent's own setting
//! names, and those inside or beside checkouts.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::Taker;
use super::expansion::Expansion;
use crate::config::paths::UserPath;
use crate::config::profiles::MovedPlace;
use crate::git::Git;
use crate::holds::tool_settings::value_in;
use crate::kinds::trees::inventory::Inventory;
use crate::kinds::trees::{Form, Origin, Tree};

/// How long it may take from making a tree to beginning the conversation that it is for.
const CHECKING_OUT: Duration = Duration::from_mins(5);

impl<'a> Taker<'a> {
    /// Each with the name of its profile.
    pub(super) fn repository_places(
        &self,
    ) -> impl Iterator<Item = (&'a String, &'a str)> + use<'a> {
        self.config.agent.iter().flat_map(|(agent, profile)| {
            profile.repository_places.iter().map(move |place| (agent, place.0.as_str()))
        })
    }

    pub(super) fn add_places(&mut self) {
        for pattern in &self.config.trees.places {
            let (base, rest) = pattern.0.split(self.env);
            self.inventory.places.push(base.join(rest));
            self.add_matches(&base, rest, None, true);
        }
        for (name, profile) in &self.config.agent {
            for pattern in &profile.places {
                let absolute = UserPath::try_from(pattern.0.clone()).ok();
                let place = match &absolute {
                    Some(path) => Some(path.split(self.env)),
                    None => profile.home.resolve(self.env).map(|home| (home, pattern.0.as_str())),
                };
                if let Some((base, rest)) = place {
                    self.inventory.places.push(base.join(rest));
                    self.add_matches(&base, rest, Some(name), true);
                }
            }
            for moved in &profile.moved_places {
                self.add_moved_place(name, moved);
            }
        }
    }

    /// A setting that cannot be read names no place, and the trees there then count as hand-made.
    fn add_moved_place(&mut self, agent: &String, MovedPlace { file, key, places }: &MovedPlace) {
        let home = self.config.agent[agent].home.resolve(self.env);
        let text = home.and_then(|home| value_in(&home.join(file), key).ok().flatten());
        let Some(top) = text.and_then(|text| UserPath::try_from(text).ok()) else { return };
        let top = top.resolve(self.env);
        self.inventory.places.push(top.join(&places.0));
        for mut tree in self.matches(&top, &places.0, Some(agent)) {
            tree.form = tree.form.or_orphan();
            let repository = tree.project().file_name().map(Path::new);
            let is_named_after_it =
                [repository.map(Path::as_os_str), repository.and_then(Path::file_stem)]
                    .contains(&tree.path.file_name());
            let is_at_its_level = tree.path.iter().count() == top.join(&places.0).iter().count();
            if tree.project() != tree.path
                && is_named_after_it
                && is_at_its_level
                && !self.may_be_for_a_ticket(&tree, agent)
            {
                self.add(tree, true);
            }
        }
    }

    /// Whether a tree lies in a folder whose name is just a number, on a branch that is not its agent's.
    fn may_be_for_a_ticket(&self, tree: &Tree, agent: &String) -> bool {
        let name = tree.path.parent().and_then(Path::file_name).unwrap_or_default();
        let is_the_agents = |checkout| {
            let branch = Git::in_checkout(self.env, checkout).current_branch();
            branch.is_ok_and(|its| {
                its.is_none_or(|name| self.config.agent[agent].branches.matches(&name))
            })
        };
        name.as_encoded_bytes().iter().all(u8::is_ascii_digit)
            && !tree.checkout().is_some_and(is_the_agents)
    }

    /// The places in one repository's checkouts, and in their subfolders.
    pub(super) fn add_places_in(
        &mut self,
        main: Option<&Path>,
        worktrees: &[PathBuf],
        in_reach: bool,
    ) {
        let checkouts: Vec<_> =
            main.into_iter().chain(worktrees.iter().map(PathBuf::as_path)).collect();
        let is_in_a_checkout =
            |folder: &Path| checkouts.iter().any(|root| folder.starts_with(root));
        let searched = self.subfolders.iter().filter(|folder| is_in_a_checkout(folder));
        let folders: Vec<_> = searched.cloned().chain(checkouts.iter().map(Into::into)).collect();
        for (agent, place) in self.repository_places() {
            // Linked worktrees are not searched, so a place in a subfolder of one shows only by its trees.
            let (top, levels) =
                (place.split("/*").next().unwrap_or(place), place.split('/').count());
            let above = worktrees.iter().filter_map(|tree| {
                let folder = tree.ancestors().nth(levels)?;
                (tree.starts_with(folder.join(top)) && is_in_a_checkout(folder)).then_some(folder)
            });
            for folder in folders.iter().map(PathBuf::as_path).chain(above).collect::<BTreeSet<_>>()
            {
                self.add_matches(folder, place, Some(agent), in_reach || self.temp.has(folder));
            }
        }
    }

    /// Gives an agent those worktrees beside a checkout that were made for one of its conversations. One
    /// that was there long before the conversation began is the user's own.
    pub(super) fn claim_sibling_places(&mut self) {
        for (agent, profile) in &self.config.agent {
            let Some(record) = &profile.resume.folder else { continue };
            let conversations = LazyCell::new(|| {
                profile
                    .home
                    .resolve(self.env)
                    .map(|home| record.read_all(&home))
                    .unwrap_or_default()
            });
            for tree in self.inventory.trees.values_mut() {
                let is_in_a_place = |ending: &String| {
                    let mut place = tree.project().as_os_str().to_owned();
                    place.push(ending);
                    tree.path.starts_with(place)
                };
                let is_for_a_conversation = |git_dir: &Path| {
                    let made = git_dir.metadata().and_then(|its| its.created()).ok();
                    conversations.iter().any(|(folder, began)| {
                        folder.starts_with(&tree.path)
                            && made
                                .zip(*began)
                                .is_some_and(|(made, began)| began < made + CHECKING_OUT)
                    })
                };
                if (tree.origin, &tree.agent) == (Origin::Worktree, &None)
                    && profile.sibling_places.iter().any(is_in_a_place)
                    && tree.checkout().is_some_and(|its| is_for_a_conversation(&its.git_dir))
                {
                    tree.agent = Some(agent.clone());
                }
            }
        }
    }

    fn matches(&mut self, base: &Path, pattern: &str, agent: Option<&String>) -> Vec<Tree> {
        let Inventory { place_tops: tops, warnings, .. } = &mut self.inventory;
        let mut expansion = Expansion { installed: &self.config.outputs.installed, tops, warnings };
        let nested = agent.is_some_and(|name| self.config.agent[name].nested);
        let tree = |path: PathBuf| {
            Some(Tree {
                form: Form::at(&path)?,
                path,
                origin: Origin::Place,
                agent: agent.cloned(),
            })
        };
        expansion.matches(base, pattern, nested).into_iter().filter_map(tree).collect()
    }

    fn add_matches(&mut self, base: &Path, pattern: &str, agent: Option<&String>, in_reach: bool) {
        for tree in self.matches(base, pattern, agent) {
            self.add(tree, in_reach);
        }
    }
}
