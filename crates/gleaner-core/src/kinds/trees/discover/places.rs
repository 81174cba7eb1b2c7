//! Adds the trees that lie in the agents' places: those of the config, those that an agent's own setting
//! names, and those inside or beside checkouts.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use gleaner_fs::{FileKind, Listing};

use super::Discovery;
use crate::config::profiles::{MovedPlace, PlacePattern, RelativePlace};
use crate::git::Git;
use crate::holds::agents::conversations;
use crate::holds::tool_settings::value_in;
use crate::kinds::trees::{Form, Origin, Tree};
use crate::model::cannot;
use crate::model::error::if_present;
use crate::model::paths::resolved;
use crate::pattern::{
    Expander, Hidden, Links, Location, Match, NameGlob, PathPattern, Start, has_wildcard,
};

/// How long it may take from making a tree to beginning the conversation that it is for.
const CHECKING_OUT: Duration = Duration::from_mins(5);
/// How far below a match its trees may lie, where a profile says that they nest.
const NESTING: usize = 5;

impl<'a> Discovery<'a> {
    /// Each with the name of its profile.
    pub(super) fn repository_places(
        &self,
    ) -> impl Iterator<Item = (&'a String, &'a RelativePlace)> + use<'a> {
        self.config.agent.iter().flat_map(|(agent, profile)| {
            profile.repository_places.iter().map(move |place| (agent, place))
        })
    }

    pub(super) fn add_places(&mut self) {
        for place in &self.config.trees.places {
            self.add_place(&place.0, None, None);
        }
        for (name, profile) in &self.config.agent {
            if profile.places.is_empty() && profile.moved_places.is_empty() {
                continue;
            }
            let home = profile.home.resolve(self.env);
            for place in &profile.places {
                self.add_place(place, home.as_deref(), Some(name));
            }
            let Some(home) = home else { continue };
            for moved in &profile.moved_places {
                self.add_moved_place(name, &home, moved);
            }
        }
    }

    fn add_place(&mut self, place: &PlacePattern, home: Option<&Path>, agent: Option<&String>) {
        for start in place.location.starts_or(home, self.env) {
            self.inventory.places.push(start.join(&place.location.below));
            self.add_matches(&start, &place.pattern, agent, true);
        }
    }

    /// A setting that cannot be read names no place, and the trees there then count as hand-made.
    fn add_moved_place(&mut self, agent: &String, home: &Path, moved: &MovedPlace) {
        let text = value_in(&home.join(&moved.file), &moved.key).ok().flatten();
        let location = text.and_then(|text| text.parse::<Location>().ok());
        // The value is the agent's, which knows none of the other starts.
        let location = location.filter(|it| matches!(it.start, Start::Root | Start::Home));
        let Some(top) = location.and_then(|it| it.paths(self.env).pop()) else { return };
        let top = resolved(&top);
        let place = top.join(&moved.places.text);
        for mut tree in self.matches(&top, &moved.places.pattern, Some(agent)) {
            tree.form = tree.form.or_orphan();
            let repository = tree.project().file_name().map(Path::new);
            let is_named_after_it =
                [repository.map(Path::as_os_str), repository.and_then(Path::file_stem)]
                    .contains(&tree.path.file_name());
            let is_at_its_level = tree.path.iter().count() == place.iter().count();
            if tree.project() != tree.path
                && is_named_after_it
                && is_at_its_level
                && !self.may_be_for_a_ticket(&tree, agent)
            {
                self.add(tree, true);
            }
        }
        self.inventory.places.push(place);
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
        linked: &[PathBuf],
        in_reach: bool,
    ) {
        let checkouts: Vec<_> =
            main.into_iter().chain(linked.iter().map(PathBuf::as_path)).collect();
        let is_in_a_checkout =
            |folder: &Path| checkouts.iter().any(|root| folder.starts_with(root));
        let searched = self.subfolders.iter().filter(|folder| is_in_a_checkout(folder));
        let folders: Vec<_> = searched.cloned().chain(checkouts.iter().map(Into::into)).collect();
        for (agent, RelativePlace { text, pattern }) in self.repository_places() {
            // Linked worktrees are not searched, so a place in a subfolder of one shows only by its trees.
            let (top, levels) = (text.split("/*").next().unwrap_or(text), text.split('/').count());
            let above = linked.iter().filter_map(|tree| {
                let folder = tree.ancestors().nth(levels)?;
                (tree.starts_with(folder.join(top)) && is_in_a_checkout(folder)).then_some(folder)
            });
            for folder in folders.iter().map(PathBuf::as_path).chain(above).collect::<BTreeSet<_>>()
            {
                self.add_matches(folder, pattern, Some(agent), in_reach || self.temp.has(folder));
            }
        }
    }

    /// Gives an agent those worktrees beside a checkout that were made for one of its conversations. One
    /// that was there long before the conversation began is the user's own.
    pub(super) fn claim_sibling_places(&mut self) {
        for (agent, profile) in &self.config.agent {
            let Some(record) = &profile.resume.folder else { continue };
            let conversations = LazyCell::new(|| {
                let home = profile.home.resolve(self.env);
                home.map(|home| conversations::all_folders(record, &home)).unwrap_or_default()
            });
            for tree in self.inventory.trees.values_mut() {
                let is_in_a_place = |ending: &String| {
                    let mut place = tree.project().as_os_str().to_owned();
                    place.push(ending);
                    tree.path.starts_with(place)
                };
                let is_for_a_conversation = |git_dir: &Path| {
                    let made = git_dir.metadata().and_then(|its| its.created()).ok();
                    let is_soon = |began| made.is_some_and(|made| began < made + CHECKING_OUT);
                    let mut inside = conversations.iter().filter(|it| it.0.starts_with(&tree.path));
                    inside.any(|(_, began)| began.is_some_and(is_soon))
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

    fn add_matches(
        &mut self,
        start: &Path,
        pattern: &PathPattern,
        agent: Option<&String>,
        in_reach: bool,
    ) {
        for tree in self.matches(start, pattern, agent) {
            self.add(tree, in_reach);
        }
    }

    /// Links are followed only before the first wildcard. One after it is itself the match, so that
    /// nothing elsewhere is taken for an agent's.
    fn matches(
        &mut self,
        start: &Path,
        pattern: &PathPattern,
        agent: Option<&String>,
    ) -> Vec<Tree> {
        let first_wild = pattern.levels.iter().position(|level| has_wildcard(level.text()));
        let (plain, wild) =
            pattern.levels.split_at(first_wild.unwrap_or(pattern.levels.len().saturating_sub(1)));
        let top = start.join(plain.iter().map(NameGlob::text).collect::<PathBuf>());
        // Each place is looked for in each checkout, and few are there.
        if matches!(top.try_exists(), Ok(false)) && !top.iter().any(|name| name == "..") {
            return Vec::new();
        }
        let top = resolved(&top);
        let (mut found, folders) = self.folders_matching(&top, wild);
        let is_nested = agent.is_some_and(|name| self.config.agent[name].nested);
        let any_names: Vec<_> =
            (0..NESTING).filter(|_| is_nested).map(|_| NameGlob::any()).collect();
        for folder in folders {
            let (mut below, _) = self.folders_matching(&folder, &any_names);
            below.retain(|path| !path.is_symlink());
            found.extend(if below.is_empty() { vec![folder] } else { below });
        }
        self.inventory.place_tops.extend((!found.is_empty()).then_some(top));
        let tree = |path: PathBuf| {
            let known = self.inventory.trees.get(&path).and_then(Tree::checkout).cloned();
            let form = known.map(Form::Git).or_else(|| Form::at(&path))?;
            Some(Tree { path, form, origin: Origin::Place, agent: agent.cloned() })
        };
        found.into_iter().filter_map(tree).collect()
    }

    /// The repositories and links that match any of the `levels`, and the plain folders that match all.
    /// A repository is not entered: if it lies a level too high, its own folders are no trees.
    fn folders_matching(
        &mut self,
        top: &Path,
        levels: &[NameGlob],
    ) -> (Vec<PathBuf>, Vec<PathBuf>) {
        let list = |folder: &Path| {
            let listed = if_present(Listing::of(folder));
            let warn = |error| self.inventory.warnings.push(cannot("read", folder, &error).into());
            listed.map_err(warn).ok().flatten().unwrap_or_default()
        };
        let (installed, mut ends) = (&self.config.outputs.installed, Vec::new());
        let admits = |Match { path, kind, .. }: &Match| {
            if installed.matches_folder(path.file_name().unwrap_or_default()) || !path.is_dir() {
                return false;
            }
            let is_end =
                *kind == Some(FileKind::Symlink) || path.join(".git").symlink_metadata().is_ok();
            ends.extend(is_end.then(|| path.clone()));
            !is_end
        };
        let expander = Expander(Hidden::OnlyByDot, Links::NotFollowed);
        let plain =
            expander.expand(Match::start(top, levels), list, admits).map(|it| it.path).collect();
        (ends, plain)
    }
}
