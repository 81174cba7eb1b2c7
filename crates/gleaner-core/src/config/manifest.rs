//! The rules that say which folders are build outputs.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::Path;
use std::sync::Arc;

use gleaner_fs::{Dir, FileKind, Listing};
use globset::GlobSet;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

use super::builds::{PackageScripts, has_distribution};
use super::evidence::{AnyName, Clues, PlainContents};
use super::invalid::{Invalid, deserialize_checked};
use crate::pattern::Patterns;
use crate::pattern::strings::one_or_many;

pub(crate) const BUILT_IN: &str = include_str!("manifest.toml");

/// A program and its arguments, never a line for a shell.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub(crate) struct CommandLine(pub(crate) Vec<String>);

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, remote = "Self", rename = "Rule")]
#[expect(clippy::struct_excessive_bools, reason = "each is a key of the config")]
pub(crate) struct Rule {
    /// A rule with the name of a built-in one changes that.
    #[serde(skip)]
    pub(crate) name: String,
    /// Only an added file knows it.
    #[serde(skip)]
    is_added: bool,
    /// The names of the output's folder.
    folder: Patterns,
    /// In place of `folder`, `beside` and `inside`, for an output that can have any name.
    any_name: Option<AnyName>,
    /// Evidence: one of these lies beside the folder.
    beside: Patterns,
    /// Evidence: one of these lies in it, at the path that the pattern spells out.
    inside: Clues,
    /// Stands in for `inside`: plainer contents, in a folder that the project builds into.
    or_plain: Option<PlainContents>,
    /// Stands in for `inside`: it holds only links, as a workspace's installer leaves them.
    or_links: bool,
    /// Stands in for `inside`: it holds a source distribution or a wheel with the Python project's name.
    or_sdist: bool,
    /// Stands in for `inside`: a file beside the folder holds this text.
    or_mentions: BTreeMap<String, String>,
    /// Whether git must ignore the folder. By default, only if its name is a generic one.
    // Or the schema would give null as its default, which TOML lacks.
    /// Git must ignore it. By default that is so if its name is in `outputs.generic`.
    #[schemars(skip_serializing_if = "Option::is_none")]
    pub(crate) generic: Option<bool>,
    /// One of these in the folder tells as much as git's ignoring it.
    signature: Patterns,
    /// Files that keep such an output.
    pub(crate) precious: Patterns,
    /// More that is precious, by the name of the folder.
    precious_in: BTreeMap<String, Patterns>,
    /// Folders in it that the tool fills from packages or sources, where a key or a database is a copy.
    pub(crate) copied: Patterns,
    /// Files beside it that tell the tool that it is built. Unless git tracks them, they go with it.
    pub(crate) stamps: Clues,
    /// Files that the tool locks while it works.
    pub(crate) locks: Patterns,
    /// Where the tool keeps clones of dependencies.
    pub(crate) clones: Patterns,
    /// The command that makes it again, run in the folder's parent without a shell.
    pub(crate) rebuild: CommandLine,
    /// A second command, after `rebuild`.
    pub(crate) then: CommandLine,
    /// Rebuilds that take the place of `rebuild` when their file is found. The first counts.
    pub(crate) lockfiles: Vec<Lockfile>,
    /// Where a lockfile is looked for: `beside`, `upward`, `workspace` or `outermost`.
    pub(crate) lockfile_search: LockfileSearch,
    /// The tool whose files say which projects a command further up builds.
    pub(crate) workspace: Option<Workspace>,
    /// Files in it that were compiled from the project's sources. Without those sources it is no output.
    pub(crate) compiled: Clues,
    /// What its rebuild must make again. A version in a name may change.
    pub(crate) products: Clues,
    /// One of these in the folder says that it was installed by itself, not from a workspace above.
    pub(crate) standalone: Vec<String>,
    /// Further commands, each for an output that held something.
    pub(crate) also: Vec<Also>,
    /// What reads the folder when it goes, and again to compare what was rebuilt.
    pub(crate) notes: Option<Ecosystem>,
    /// Rebuilds that use the notes. The first that applies takes the place of all the commands above.
    pub(crate) recipes: Vec<Recipe>,
    /// Named lists of commands, for what a recipe leaves different.
    #[serde(rename = "mends")]
    pub(crate) fix_ups: BTreeMap<String, Vec<FixUp>>,
    /// What the folder is to a JavaScript package, which says what else its rebuild can write.
    pub(crate) package: Option<PackageRole>,
    /// The script in `package.json` that its rebuild runs. Of several, the first that is there.
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(with = "Patterns")]
    pub(crate) script: Vec<String>,
    /// Caches that other tools leave in it. A folder with nothing else in it is as good as absent.
    pub(crate) caches: Patterns,
    /// Folders in it whose loss only slows the next build. On a short disk they go before the rest.
    pub(crate) build_caches: Clues,
    /// What tells its tool's files from strays: the first that fits, or else the last. With none, nothing is a stray.
    pub(crate) layouts: Vec<String>,
    /// Its rebuild adds to the folders that it shares a command with, and empties none.
    pub(crate) incremental: bool,
    /// Lower numbers are rebuilt first: 0 for dependencies, 1 for what is built with them.
    #[serde(default = "one")]
    pub(crate) order: u32,
    /// `false` switches the rule off.
    #[serde(default = "yes")]
    enabled: bool,
}

fn one() -> u32 {
    1
}

fn yes() -> bool {
    true
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Lockfile {
    /// The lockfile's names.
    pub(crate) file: Patterns,
    /// The command that makes the output again.
    pub(crate) rebuild: CommandLine,
    /// A second command, after that.
    #[serde(default)]
    pub(crate) then: CommandLine,
    /// Variables for those commands.
    #[serde(default)]
    pub(crate) env: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum LockfileSearch {
    #[default]
    Beside,
    /// The nearest on the way up to the tree's root; the command still runs beside the folder.
    Upward,
    /// The nearest on the way up; the command runs beside the lockfile.
    Workspace,
    /// The last in an unbroken row of parents; the command runs beside it.
    Outermost,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Workspace {
    Node,
    Cargo,
    Gradle,
    Maven,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum PackageRole {
    /// An installer makes it, and in a workspace makes every member's anew.
    Install,
    /// A script makes it, and may empty the package's other build folders first.
    Build,
}

/// A family of tools whose outputs gleaner has code to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Ecosystem {
    Node,
    Python,
    Cargo,
    Cmake,
    Dotnet,
}

/// Takes the place of a rule's plain commands.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Recipe {
    /// It applies only if the lockfile that was found is one of these.
    #[serde(default)]
    pub(crate) lockfile: Patterns,
    /// It applies only if each of these has a value.
    #[serde(default, deserialize_with = "one_or_many")]
    #[schemars(with = "Patterns")]
    pub(crate) when: Vec<String>,
    /// Its commands, in order.
    pub(crate) run: Vec<CommandLine>,
    /// Variables for those commands.
    #[serde(default)]
    pub(crate) env: BTreeMap<String, String>,
    /// The name of one of the rule's fix-ups.
    #[serde(rename = "mend")]
    pub(crate) fix_up: Option<String>,
}

/// A command for what a recipe left different. It may fail: the comparison has the last word.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct FixUp {
    /// It runs only if this has values. If it fails for all at once, it is run for each.
    pub(crate) each: String,
    /// The command.
    pub(crate) run: CommandLine,
}

/// A further command, for a folder that held `inside`.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Also {
    /// What the output must have held.
    pub(crate) inside: String,
    /// The command that makes that again.
    pub(crate) rebuild: CommandLine,
}

deserialize_checked!(Rule);

impl Rule {
    fn check(&self) -> Result<(), Invalid> {
        let Self { folder, beside, inside, .. } = self;
        let has_no_evidence = beside.is_empty() && inside.is_empty();
        Err(Invalid::Keys(match &self.any_name {
            Some(its) if its.has_marks() && folder.is_empty() && has_no_evidence => return Ok(()),
            Some(_) => {
                "`any_name` needs `marks`, and takes the place of `folder`, `beside` and `inside`"
            }
            None if folder.is_empty() => return Err(Invalid::Missing("folder")),
            None if !folder.are_names() => "`folder` must be a folder's name, without a slash",
            None if has_no_evidence => {
                "a name alone is no proof: give this rule `beside` or `inside`"
            }
            None if !beside.are_names() => "`beside` takes names, not paths",
            None => return Ok(()),
        }))
    }

    /// Whether its folder holds dependencies, and not what is built with them.
    pub(crate) fn is_installed(&self) -> bool {
        self.order == 0
    }

    pub(crate) fn runs_a_script(&self) -> bool {
        !self.script.is_empty()
    }

    /// Whether `entry` is one of the files that make a folder this rule's project.
    pub(crate) fn is_project_file(&self, entry: gleaner_fs::Entry) -> bool {
        self.beside.matches_entry(entry)
    }

    pub(crate) fn is_for_any_name(&self) -> bool {
        self.any_name.is_some()
    }

    /// Whether a folder that it accepts holds something that only its tool writes.
    pub(crate) fn is_signed(&self, listing: &Listing) -> bool {
        self.is_for_any_name() || self.signature.found_in(listing)
    }

    pub(crate) fn accepts_contents(&self, folder: &Path, dir: &Dir, listing: &Listing) -> bool {
        let mentions = |(file, text): (&String, &String)| {
            let bytes = gleaner_fs::read_bounded(&folder.with_file_name(file), 1 << 20);
            bytes.is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(text))
        };
        let (project, name) = (folder.parent().unwrap_or(folder), folder.file_name());
        if self.package == Some(PackageRole::Build)
            && PackageScripts::of(project).build_from(&name.unwrap_or_default().to_string_lossy())
        {
            return false;
        }
        self.inside.is_empty()
            || self.inside.found_in(dir, listing)
            || self.or_plain.as_ref().is_some_and(|plain| plain.found_in(folder, dir, listing))
            || (self.or_links && has_only_links(dir, listing))
            || (self.or_sdist && has_distribution(project, listing))
            || self.or_mentions.iter().any(mentions)
    }

    /// What no rebuild restores in a folder called `name`.
    pub(crate) fn precious_for(&self, name: &OsStr) -> impl Iterator<Item = &Patterns> {
        let more = self.precious_in.iter().filter(move |(its, _)| name == its.as_str());
        more.map(|(_, patterns)| patterns).chain([&self.precious])
    }

    /// Whether the project's build may write to `folder`, whoever made what is in it now.
    pub(crate) fn may_write_to(&self, folder: &Path) -> bool {
        let opened = Dir::open(folder).and_then(|dir| Ok((dir.list()?, dir)));
        self.or_plain
            .as_ref()
            .is_none_or(|plain| plain.is_built_into(folder, super::builds::Share::Any))
            || opened.is_ok_and(|(listing, dir)| self.accepts_contents(folder, &dir, &listing))
    }

    /// The names in the folder that its rebuild depends on, to be remembered when it is gone.
    pub(crate) fn marks_in(&self, listing: &Listing) -> Vec<String> {
        let known = self.standalone.iter().chain(self.also.iter().map(|also| &also.inside));
        known.filter(|name| listing.kind_of(name).is_some()).cloned().collect()
    }
}

/// Links may lie one folder down, as those to scoped packages do.
fn has_only_links(dir: &Dir, listing: &Listing) -> bool {
    let is_link = |entry: gleaner_fs::Entry| entry.kind == FileKind::Symlink;
    listing.iter().all(|entry| {
        let below = || dir.open_child(entry.name).and_then(|dir| dir.list());
        is_link(entry) || below().is_ok_and(|below| below.iter().all(is_link))
    })
}

#[derive(Debug)]
pub(crate) struct Manifest {
    /// The user's own first, then the built-in ones as they are written.
    rules: Vec<Arc<Rule>>,
    folders: GlobSet,
}

crate::model::schema_parts::same_schema!(Manifest => BTreeMap<String, Rule>);

impl Manifest {
    pub(super) fn all(&self) -> impl Iterator<Item = &Rule> {
        self.rules.iter().map(|rule| &**rule)
    }

    pub(crate) fn named(&self, name: &str) -> Option<&Rule> {
        self.all().find(|rule| rule.name == name)
    }

    /// The rule that knows a folder by its contents alone.
    pub(crate) fn by_marks(&self, dir: &Dir, listing: &Listing) -> Option<Arc<Rule>> {
        let knows = |rule: &&Arc<Rule>| {
            rule.any_name.as_ref().is_some_and(|its| its.found_in(dir, listing, &rule.precious))
        };
        self.rules.iter().find(knows).cloned()
    }

    /// Whether a folder has a file beside which some rule expects an output.
    pub(crate) fn is_project(&self, listing: &Listing) -> bool {
        self.rules.iter().any(|rule| !rule.beside.is_empty() && rule.beside.found_in(listing))
    }

    pub(super) fn mark_as_added(&mut self, is_added: impl Fn(&String) -> bool) {
        for rule in self.rules.iter_mut().filter_map(Arc::get_mut) {
            rule.is_added = is_added(&rule.name);
        }
    }

    /// Whether some rule is for folders of this name.
    pub(crate) fn has_name(&self, name: &OsStr) -> bool {
        self.folders.is_match(name)
    }

    /// The rules for a folder called `name`, whose evidence is among its `siblings`.
    pub(crate) fn candidates(&self, name: &OsStr, siblings: &Listing) -> Vec<Arc<Rule>> {
        if !self.has_name(name) {
            return Vec::new();
        }
        let applies = |rule: &&Arc<Rule>| {
            rule.folder.matches_folder(name)
                && (rule.beside.is_empty() || rule.beside.found_in(siblings))
        };
        let mut rules: Vec<_> = self.rules.iter().filter(applies).cloned().collect();
        // Or an added rule could take a folder that another rule's evidence or protections would keep.
        if rules.iter().any(|rule| !rule.is_added) {
            rules.retain(|rule| !rule.is_added);
        }
        rules
    }
}

impl<'de> Deserialize<'de> for Manifest {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let rules: Vec<_> = indexmap::IndexMap::<String, Rule>::deserialize(deserializer)?
            .into_iter()
            .filter(|(_, rule)| rule.enabled)
            .map(|(name, rule)| Arc::new(Rule { name, ..rule }))
            .collect();
        let folders = GlobSet::new(rules.iter().flat_map(|rule| rule.folder.globs()));
        Ok(Self { folders: folders.map_err(serde::de::Error::custom)?, rules })
    }
}
