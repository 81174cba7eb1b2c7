//! The settings: built-in TOML under the user's own file, and what other programs add, in one schema.

mod added;
mod builds;
pub(crate) mod caches;
pub(crate) mod evidence;
pub(crate) mod files;
pub(crate) mod forges;
mod go_programs;
mod invalid;
pub(crate) mod layers;
pub(crate) mod layouts;
pub(crate) mod manifest;
pub(crate) mod profiles;
pub(crate) mod references;
pub(crate) mod settings;
pub(crate) mod stores;
pub(crate) mod tool_files;
pub(crate) mod tool_settings;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use caches::SharedCache;
use forges::Forge;
use manifest::Manifest;
use profiles::{AbsolutePlace, Profile};
use references::ReferenceSource;
use stores::Store;

use crate::model::Environment;
use crate::model::units::{SizeLimit, TimeLimit};
use crate::pattern::{BranchPatterns, KeepSetting, Location, Patterns};

/// What every step of a run is given.
#[derive(Clone)]
pub(crate) struct Context {
    pub(crate) env: Environment,
    pub(crate) config: Arc<Config>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Config {
    /// Where repositories are searched for.
    pub(crate) roots: Vec<Location>,
    /// The temp folders, instead of the platform's.
    pub(crate) temp: Option<Vec<Location>>,
    /// Like a pin, for all that matches.
    pub(crate) keep: Vec<KeepSetting>,
    /// On a disk with less than this free, things go early. A percentage is of each filesystem. Unset, it is
    /// the smaller of 10% and 20 GB, and passes only warn.
    pub(crate) keep_free: Option<SizeLimit>,
    /// How a pass tells of a disk that stays short: "desktop", "off", or a command for the shell, which finds the
    /// text in `$GLEANER_MESSAGE`.
    pub(crate) notify: String,
    /// Where to look for links and settings that point into a tree.
    #[serde(deserialize_with = "crate::config::references::outside_a_profile")]
    pub(crate) references: Vec<ReferenceSource>,
    /// What counts as a build output, and when it goes.
    pub(crate) outputs: Outputs,
    /// When whole worktrees go.
    pub(crate) trees: Trees,
    /// The limits of the attic, which has the backups of what went.
    pub(crate) attic: Attic,
    /// How the sessions of harnesses are treated.
    pub(crate) sessions: Sessions,
    /// Which branches may go, and when.
    pub(crate) branches: Branches,
    /// Folders in which a tool keeps entries, such as logs or conversations.
    pub(crate) store: BTreeMap<String, Store>,
    /// Package caches that projects share.
    pub(crate) cache: BTreeMap<String, SharedCache>,
    /// The hosts that are asked whether a branch was merged.
    pub(crate) forge: BTreeMap<String, Forge>,
    /// Of two profiles that claim a tree, a built-in one or the user's has it before an added one.
    pub(crate) agent: IndexMap<String, Profile>,
    /// The real settings could not be loaded, so nothing may be removed or forgotten by these.
    #[serde(skip)]
    pub(crate) is_stand_in: bool,
    /// Differs whenever the text of a config file does.
    #[serde(skip)]
    pub(crate) digest: String,
    /// The dotted keys that a config file sets. No built-in shortcut overrules those.
    #[serde(skip)]
    set_keys: HashSet<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Outputs {
    /// How long a tree must have been idle to lose its outputs.
    pub(crate) after: TimeLimit,
    /// The same for a finished tree. A hand-made one waits for at least a day.
    pub(crate) finished_after: TimeLimit,
    /// The same for a main checkout, with `--checkouts`.
    pub(crate) checkouts_after: TimeLimit,
    /// How long dead files must have had a replacement.
    pub(crate) dead_after: TimeLimit,
    /// How long a leaked copy must have lain there unchanged.
    pub(crate) copies_after: TimeLimit,
    /// A build cache with such a file in it stays whole, since no tool would put it there.
    pub(crate) never_cached: Patterns,
    /// Precious in every output, beside what its rule names.
    pub(crate) precious: Patterns,
    /// The same at any depth, but not in the folders that a rule lists as `copied`.
    pub(crate) precious_unless_copied: Patterns,
    /// Names that people also give to folders of their own.
    pub(crate) generic: Patterns,
    /// What shows a folder to be an agent's skill or plugin, which may run from an output in it.
    pub(crate) signs_of_plugins: Patterns,
    /// Folders of installed software, in which nothing is a project.
    pub(crate) installed: Patterns,
    /// What a build leaves in a dependency's clone. Any other new file there is someone's work.
    pub(crate) built_in_clones: Patterns,
    /// What is taken for a stray in a folder where the tool may write any name.
    pub(crate) handwritten: Patterns,
    /// What each tool puts into its output, by which other files there are found and saved.
    pub(crate) layout: BTreeMap<String, layouts::Layout>,
    /// How each sort of output is recognised, and rebuilt.
    pub(crate) rule: Manifest,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Trees {
    /// How long an agent's worktree must have been idle to go whole.
    pub(crate) after: TimeLimit,
    /// The same for a finished one.
    pub(crate) finished_after: TimeLimit,
    /// While all linked worktrees with their outputs take more, things go early. A percentage is of the
    /// home's filesystem.
    pub(crate) budget: SizeLimit,
    /// Hand-made linked worktrees go too, on the same proof. Like `--all-trees`.
    pub(crate) all: bool,
    /// A tree with work of its own goes too, once that is on the shelf. Like `--shelve`.
    pub(crate) shelve: bool,
    /// How long a tree must have been idle to be shelved.
    pub(crate) shelve_after: TimeLimit,
    /// The most that one tree, or one output, may put on the shelf.
    pub(crate) shelve_limit: SizeLimit,
    /// Files that hold nothing of a user's, and so do not keep a tree.
    pub(crate) disposable: Patterns,
    /// The same for symbolic links, which a build makes again.
    pub(crate) disposable_links: Patterns,
    /// Files that do not keep a tree while their content shows them to be a tool's alone.
    pub(crate) tool_file: BTreeMap<String, tool_files::ToolFile>,
    /// Each match is a tree, which loses outputs only.
    pub(crate) places: Vec<AbsolutePlace>,
    /// The git filters that may be run, to show that a file is only its blob in another form.
    pub(crate) filters: Vec<String>,
    /// VM disk images.
    pub(crate) images: Patterns,
    /// Names that are disk images only if the content says so.
    pub(crate) possible_images: Patterns,
}

impl Trees {
    /// For a file that git does not track, in `folder` below the top of its tree.
    pub(crate) fn is_disposable(&self, folder: &std::path::Path, entry: gleaner_fs::Entry) -> bool {
        let matches = |patterns: &Patterns| patterns.matches(folder, folder.iter().count(), entry);
        matches(&self.disposable)
            || (entry.kind == gleaner_fs::FileKind::Symlink && matches(&self.disposable_links))
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Attic {
    /// At this size, further trees and history wait. A percentage is of the attic's filesystem.
    pub(crate) cap: SizeLimit,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Sessions {
    /// A session that crashed this long ago counts as ended.
    pub(crate) abandon_after: TimeLimit,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Branches {
    /// How long a branch that has landed must have been idle.
    pub(crate) after: TimeLimit,
    /// Considered, beside the branches that the agents make.
    pub(crate) include: BranchPatterns,
    /// Branches that never go.
    pub(crate) protect: BranchPatterns,
    /// `protect` without what added files have put there. Work on these counts as landed, so more goes.
    #[serde(skip)]
    pub(crate) bases: BranchPatterns,
    /// Whether squashed and rebased branches are recognised by their content.
    pub(crate) content_proof: bool,
}

impl Config {
    pub(crate) fn is_set(&self, key: &str) -> bool {
        self.set_keys.contains(key)
    }

    /// What `keep_free` comes to on a filesystem of this size.
    pub(crate) fn keep_free(&self, env: &Environment, total: u64) -> Option<u64> {
        const MOST: u64 = 20_000_000_000;
        let limit = self.keep_free.or(env.default_keep_free);
        limit.map_or(Some(MOST.min(total / 10)), |limit| limit.of(Some(total)))
    }

    pub(crate) fn is_session_branch(&self, branch: &str) -> bool {
        self.branches.include.matches(branch) || self.agents_of_branch(branch).next().is_some()
    }

    /// The same without the profiles of added files, which must not change what counts as a base branch.
    pub(crate) fn is_never_a_base(&self, branch: &str) -> bool {
        self.branches.include.matches(branch)
            || self.agents_of_branch(branch).any(|name| !self.agent[name].is_added)
    }

    /// What people call the tool whose profile or store has this name.
    pub(crate) fn title_of<'a>(&'a self, name: &'a str) -> &'a str {
        self.agent.get(name).and_then(|profile| profile.title.as_deref()).unwrap_or(name)
    }

    /// Each folder, or single file, of a profile or a store, with its tool's title. The whole home is no tool's,
    /// even if a store's patterns start there.
    pub(crate) fn folders_of_tools(&self, env: &Environment) -> BTreeMap<std::path::PathBuf, &str> {
        let of_stores = self.store.iter().flat_map(|(name, store)| {
            let tool = self.title_of(store.agent.as_ref().unwrap_or(name));
            store.roots(env).into_iter().map(move |root| (root, tool))
        });
        let of_agents = self.agent.iter().flat_map(|(name, profile)| {
            let locations = std::iter::once(&profile.home).chain(&profile.folders);
            locations.flat_map(|its| its.existing(env)).map(|folder| (folder, self.title_of(name)))
        });
        of_stores.chain(of_agents).filter(|(folder, _)| !env.home().starts_with(folder)).collect()
    }

    /// A session that ended longer ago than this holds nothing any more.
    pub(crate) fn longest_wait(&self) -> Duration {
        let waits = [
            self.outputs.after,
            self.outputs.checkouts_after,
            self.trees.after,
            self.trees.shelve_after,
            self.branches.after,
        ];
        waits.iter().filter_map(|wait| wait.0).max().unwrap_or_default()
    }

    /// The profiles whose sessions make branches of this name.
    pub(crate) fn agents_of_branch<'a>(&'a self, branch: &str) -> impl Iterator<Item = &'a str> {
        let profiles =
            self.agent.iter().filter(move |(_, profile)| profile.branches.matches(branch));
        profiles.map(|(name, _)| name.as_str())
    }
}
