//! The `[store]` tables of the config, which say what may go from a tool's own folder, and when.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use gleaner_fs::as_name;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::invalid::{Invalid, deserialize_checked};
use super::tool_settings::ToolSetting;
use crate::model::Environment;
use crate::model::schema_parts::OneOrMany;
use crate::model::units::{SizeLimit, TimeLimit};
use crate::pattern::strings::{deserialize_from_str, one_or_many};
use crate::pattern::{Choices, NameGlob, PathPattern, Patterns};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, remote = "Self", rename = "Store")]
pub(crate) struct Store {
    /// A path, or a list in which the first whose `$VARIABLE` is set counts.
    #[serde(default)]
    root: Choices,
    /// Several roots, each written like `root`. The buckets and limits apply to each by itself.
    #[serde(default)]
    roots: Vec<Choices>,
    /// The git folder of every repository is a root.
    #[serde(default)]
    pub(crate) in_repositories: bool,
    /// The profile whose sessions use it, if that has another name than the store.
    pub(crate) agent: Option<String>,
    /// A percentage is of the filesystem.
    #[serde(default)]
    pub(crate) budget: SizeLimit,
    /// The least that a budget in percent comes to.
    #[serde(default)]
    pub(crate) budget_min: SizeLimit,
    /// The most that a budget in percent comes to.
    #[serde(default)]
    pub(crate) budget_max: SizeLimit,
    /// An entry that changed within this time stays.
    #[serde(default = "ten_minutes")]
    pub(crate) grace: TimeLimit,
    /// The user has opted this store's history in.
    #[serde(default)]
    pub(crate) history: bool,
    /// The user has agreed that `store boot` sets the buckets' `repeats` to null.
    #[serde(default)]
    pub(crate) drop_repeats: bool,
    /// The sorts of entry in the store, each with its own limits.
    #[serde(default)]
    pub(crate) bucket: IndexMap<String, Bucket>,
    /// Its tool's own settings, which win where they keep longer.
    #[serde(default)]
    pub(crate) setting: IndexMap<String, ToolSetting>,
}

impl Store {
    fn check(&self) -> Result<(), Invalid> {
        let has_a_root = !self.root.is_empty() || !self.roots.is_empty() || self.in_repositories;
        has_a_root.then_some(()).ok_or(Invalid::Missing("root"))
    }

    fn locations(&self) -> impl Iterator<Item = &Choices> {
        std::iter::once(&self.root).chain(&self.roots)
    }

    /// Each root that exists, once.
    pub(crate) fn roots(&self, env: &Environment) -> Vec<PathBuf> {
        let all = self.locations().flat_map(|root| root.existing(env));
        Vec::from_iter(all.collect::<indexmap::IndexSet<_>>())
    }

    /// The first root that exists, or else where the first would be.
    pub(crate) fn first_root(&self, env: &Environment) -> Option<PathBuf> {
        self.roots(env)
            .into_iter()
            .next()
            .or_else(|| self.locations().find_map(|root| root.resolve(env)))
    }
}

fn ten_minutes() -> TimeLimit {
    TimeLimit(Some(std::time::Duration::from_mins(10)))
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[expect(clippy::struct_excessive_bools, reason = "each is a key of the config")]
pub(crate) struct Bucket {
    /// Patterns below the root. One that ends in `/` matches folders only. They may hold name forms
    /// such as `<uuid>` and `<number>`.
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(with = "OneOrMany")]
    pub(crate) entries: Vec<EntryPattern>,
    /// No folder is an entry, whatever it is called.
    #[serde(default)]
    pub(crate) files_only: bool,
    /// A folder is an entry only if this file is in it.
    pub(crate) holding: Option<String>,
    /// Files that go or stay with an entry. `{stem}` or `{name}` stands for the entry's.
    #[serde(default, deserialize_with = "one_or_many")]
    #[schemars(with = "OneOrMany")]
    pub(crate) companions: Vec<Companion>,
    /// What follows the last of these in an entry's stem is an id. An entry whose whole stem is that
    /// id belongs to it, in whichever folder it lies.
    pub(crate) id_after: Option<char>,
    /// Names that are not entries. A folder with one of them in it stays.
    #[serde(default)]
    pub(crate) skip: Patterns,
    /// Entries that never go. A folder with one of them in it stays.
    #[serde(default)]
    pub(crate) protect: Patterns,
    /// So many of the newest are protected, even from `ttl`.
    #[serde(default)]
    pub(crate) protect_newest: usize,
    /// Why its entries are sized and shown, and never removed.
    pub(crate) report_only: Option<String>,
    /// The age at which an entry expires.
    #[serde(default)]
    pub(crate) ttl: TimeLimit,
    /// A percentage is of the store's budget.
    #[serde(default)]
    pub(crate) cap: SizeLimit,
    /// A floor under `cap` and `budget`. With `superseded`, so many of the highest versions stay.
    /// By default 1.
    pub(crate) keep_newest: Option<usize>,
    /// `derived` for caches, `log` for diagnostics, or `history` for conversations.
    #[serde(default)]
    pub(crate) class: EntryClass,
    /// For a cache: the files in an entry that name its project. The first that exists counts.
    #[serde(default)]
    pub(crate) owner: Vec<Marker>,
    /// The files in an entry whose date says when it was last used, for the order in which a cap or
    /// the budget takes entries. By default, all its files.
    #[serde(default)]
    pub(crate) last_use: Vec<String>,
    /// No session of its tool can use a cache whose project is gone, so none holds one.
    #[serde(default)]
    pub(crate) needs_project: bool,
    /// The links and manifests that say which entries are in use.
    #[serde(default)]
    pub(crate) current: Vec<Current>,
    /// The entries are versions, and one that is not in use goes after this idle time.
    #[serde(default)]
    pub(crate) superseded: TimeLimit,
    /// Its entries are things that can be run or imported, so whatever points into one holds it.
    /// `superseded` implies this.
    #[serde(default)]
    runnable: bool,
    /// Its entries are what this rule for outputs knows, so that a stray holds one. It implies `runnable`.
    pub(crate) rule: Option<String>,
    /// The names that its tool puts at the top of an entry. Any other holds the entry.
    #[serde(default)]
    pub(crate) only: Patterns,
    /// A folder in an entry, with a file for each process that uses it, named by its id.
    pub(crate) leases: Option<String>,
    /// Its tool clones repositories into its entries. One that nobody has worked in holds nothing.
    #[serde(default)]
    pub(crate) clones: bool,
    /// Its entries lie below a folder that has a project's path for its name, with a dash for each
    /// other character than a letter or digit. Any session in that project holds them.
    #[serde(default)]
    pub(crate) per_project: bool,
    /// JSON members that repeat another, which `drop_repeats` lets a boot drop.
    #[serde(default)]
    pub(crate) repeats: Vec<Repeat>,
}

impl Bucket {
    pub(crate) fn is_runnable(&self) -> bool {
        self.runnable || self.superseded.0.is_some() || self.rule.is_some()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum EntryClass {
    #[default]
    Derived,
    /// Diagnostics and leftovers, which go early on a short disk.
    Log,
    History,
}

/// `text` without the slashes at its end.
fn inside_the_root(text: &str) -> Result<&str, Invalid> {
    let path = text.trim_end_matches('/');
    if path.split('/').any(|name| ["", ".", "..", "~"].contains(&name.trim())) {
        return Err(Invalid::OutsideTheStore(text.into()));
    }
    Ok(path)
}

/// A pattern below the root. It has at least one level, and the last is no `**`.
#[derive(Debug)]
pub(crate) struct EntryPattern(pub(crate) PathPattern);

impl FromStr for EntryPattern {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        inside_the_root(text)?;
        let for_this_user = text.replace("{uid}", &gleaner_fs::current_user().to_string());
        let pattern = PathPattern::with(&for_this_user, NameGlob::with_forms)?;
        if pattern.levels.last().is_some_and(NameGlob::is_any_depth) {
            return Err(Invalid::EntriesAtAnyDepth(text.into()));
        }
        Ok(Self(pattern))
    }
}

/// A path beside the entry, or with a leading slash below the root, that has the entry's name in it.
#[derive(Debug)]
pub(crate) struct Companion {
    pub(crate) from_root: bool,
    before: String,
    /// `{stem}` is the name without its last extension; `{name}` is all of it.
    pub(crate) by_stem: bool,
    after: String,
}

impl FromStr for Companion {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let path = inside_the_root(text.strip_prefix('/').unwrap_or(text))?;
        let split = path
            .split_once("{stem}")
            .or(path.split_once("{name}"))
            .filter(|(a, b)| !format!("{a}{b}").contains(['*', '?', '{']));
        let (before, after) = split.ok_or_else(|| Invalid::Companion(text.into()))?;
        Ok(Self {
            from_root: text.starts_with('/'),
            before: before.into(),
            by_stem: path.contains("{stem}"),
            after: after.into(),
        })
    }
}

impl Companion {
    pub(crate) fn filled(&self, part: &OsStr) -> OsString {
        [self.before.as_ref(), self.after.as_ref()].map(|text: &OsStr| text).join(part)
    }

    /// What stands for the placeholder, if `name` is that of such a companion.
    pub(crate) fn part_of<'n>(&self, name: &'n OsStr) -> Option<&'n OsStr> {
        if self.from_root || self.before.len() + self.after.len() == 0 {
            return None;
        }
        let part = name
            .as_encoded_bytes()
            .strip_prefix(self.before.as_bytes())?
            .strip_suffix(self.after.as_bytes())?;
        (!part.is_empty()).then(|| as_name(part))
    }
}

deserialize_from_str!(EntryPattern, Companion);

/// A file in an entry that names the entry's project, as a path or a `file:` URL.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Marker {
    /// It may have wildcards.
    pub(crate) file: String,
    /// The key in that JSON file or `.plist`. With none, the file's text is the path.
    pub(crate) key: Option<String>,
    /// The path, written with `{project}`, whose hash must be in the entry's name: the first eight
    /// characters of its SHA-256 in URL-safe Base64.
    pub(crate) hashed: Option<String>,
}

impl Marker {
    pub(crate) fn is_plist(&self) -> bool {
        Path::new(&self.file).extension().is_some_and(|its| its == "plist")
    }

    pub(crate) fn has_wildcard(&self) -> bool {
        self.file.contains('*')
    }

    /// Its key, if gleaner could write such a marker itself.
    pub(crate) fn json_key(&self) -> Option<&String> {
        self.key
            .as_ref()
            .filter(|_| !self.is_plist() && !self.has_wildcard() && self.hashed.is_none())
    }
}

/// What names the entries that are in use. A relative location starts at the store's root.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "{ link = PATH }, or { file = PATH, key = KEY }"
)]
pub(crate) enum Current {
    /// A symbolic link that leads into an entry.
    Link { link: String },
    /// A JSON file, and the keys that lead to paths in it, joined by dots. `*` is every member or element.
    Manifest { file: String, key: String },
}

/// In each object at `within`, `member` may be set to null where it is the same as `same_as`.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, remote = "Self", rename = "Repeat")]
pub(crate) struct Repeat {
    /// Keys from the top, joined by dots. `*` is every member or element.
    #[serde(default)]
    pub(crate) within: String,
    /// The member that may be set to null.
    pub(crate) member: String,
    /// The member that it must equal.
    pub(crate) same_as: String,
}

impl Repeat {
    fn check(&self) -> Result<(), Invalid> {
        let problem = "`member` and `same_as` name the same member, which would be lost";
        (self.member != self.same_as).then_some(()).ok_or(Invalid::Keys(problem))
    }

    /// Differs whenever the rule does.
    pub(crate) fn key(&self) -> [&str; 3] {
        [&self.within, &self.member, &self.same_as]
    }
}

deserialize_checked!(Store, Repeat);
