//! What gleaner knows of each tool. Each has a TOML file here, in the schema of the user's config.

use std::collections::BTreeMap;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::Deserialize;

use super::invalid::Invalid;
use super::references::ReferenceSource;
use super::tool_settings::TreeSetting;
use crate::model::schema_parts::{OneOrMany, same_schema};
use crate::pattern::strings::{deserialize_from_str, one_or_many};
use crate::pattern::{BranchPatterns, Choices, Location, PathPattern, PatternError, Patterns};

pub(crate) const BUILT_IN: &[&str] = &[
    include_str!("agent_code.toml"),
    include_str!("agentic_os.toml"),
    include_str!("aider.toml"),
    include_str!("amazon_q.toml"),
    include_str!("amp.toml"),
    include_str!("antigravity.toml"),
    include_str!("augment.toml"),
    include_str!("bazel.toml"),
    include_str!("billion_context.toml"),
    include_str!("bun.toml"),
    include_str!("chrome_devtools_mcp.toml"),
    include_str!("claude_code.toml"),
    include_str!("claude_squad.toml"),
    include_str!("cline.toml"),
    include_str!("codeaf.toml"),
    include_str!("codex.toml"),
    include_str!("conductor.toml"),
    include_str!("continue.toml"),
    include_str!("copilot.toml"),
    include_str!("cortex.toml"),
    include_str!("crush.toml"),
    include_str!("cursor.toml"),
    include_str!("emdash.toml"),
    include_str!("factory.toml"),
    include_str!("gemini.toml"),
    include_str!("git.toml"),
    include_str!("goose.toml"),
    include_str!("grok.toml"),
    include_str!("jetbrains.toml"),
    include_str!("junie.toml"),
    include_str!("kilo.toml"),
    include_str!("kimi.toml"),
    include_str!("kiro.toml"),
    include_str!("mistral_vibe.toml"),
    include_str!("opencode.toml"),
    include_str!("openhands.toml"),
    include_str!("pi.toml"),
    include_str!("playwright_mcp.toml"),
    include_str!("python_environments.toml"),
    include_str!("qoder.toml"),
    include_str!("qwen.toml"),
    include_str!("roo.toml"),
    include_str!("serena.toml"),
    include_str!("superset.toml"),
    include_str!("trae.toml"),
    include_str!("vibe_kanban.toml"),
    include_str!("vscode.toml"),
    include_str!("warp.toml"),
    include_str!("windsurf.toml"),
    include_str!("xcode.toml"),
    include_str!("zed.toml"),
];

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Profile {
    /// Only an added file knows it.
    #[serde(skip)]
    pub(crate) is_added: bool,
    /// The agent's name on the screen.
    pub(crate) title: Option<String>,
    /// The agent's own folder.
    pub(crate) home: Choices,
    /// Its other folders and files. Like `home`, they are sized and shown.
    pub(crate) folders: Vec<Choices>,
    /// Each match is a tree. A relative one starts at `home`.
    pub(crate) places: Vec<PlacePattern>,
    /// The same, relative to each checkout of each repository.
    pub(crate) repository_places: Vec<RelativePlace>,
    /// Endings such as `.worktrees`, which make a checkout's name that of a folder of trees beside it.
    /// People use such folders too, so a tree there counts only if it was made for a conversation that
    /// `resume.folder` records.
    pub(crate) sibling_places: Vec<String>,
    /// Its own settings that can put its trees elsewhere.
    pub(crate) moved_places: Vec<MovedPlace>,
    /// A match may be a folder of trees, some levels down, instead of a tree.
    pub(crate) nested: bool,
    /// Folder names that mark a linked worktree as this agent's, wherever it was found.
    pub(crate) marks: Patterns,
    /// Its linked worktrees may go whole. Not so where it indexes them, or keeps reports in them.
    pub(crate) remove_trees: bool,
    /// The branches that its sessions make.
    pub(crate) branches: BranchPatterns,
    /// Its extensions and settings that can point into a tree. Relative paths start at `home`.
    pub(crate) references: Vec<ReferenceSource>,
    /// Its own settings that keep its trees from going whole.
    pub(crate) setting: BTreeMap<String, TreeSetting>,
    /// How a conversation whose tree has gone finds its backup.
    pub(crate) resume: Resume,
    /// Repositories in which it keeps snapshots, and its own limit for those.
    pub(crate) snapshots: Option<Snapshots>,
}

/// The git repositories in which an agent keeps snapshots, and prunes them with `git gc`.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Snapshots {
    /// The file `HEAD` of each, below `home`.
    pub(crate) at: super::evidence::Clues,
    /// What the agent gives as `--prune`.
    pub(crate) expire: crate::model::units::TimeLimit,
}

/// A folder that the user may choose for an agent's trees, and may keep other things in. So a match
/// counts only if it is a linked worktree that is named after its repository.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct MovedPlace {
    /// The JSON or TOML file below `home` that names the folder.
    pub(crate) file: String,
    /// The dotted key in that file.
    pub(crate) key: String,
    /// The trees below that folder.
    pub(crate) places: RelativePlace,
}

/// A pattern each match of which is a tree, so it has a fixed number of levels.
#[derive(Debug)]
pub(crate) struct PlacePattern {
    pub(crate) location: Location,
    /// For what lies below the location's start.
    pub(crate) pattern: PathPattern,
}

/// A place in a key that has no folder for a relative one to start at.
#[derive(Debug)]
pub(crate) struct AbsolutePlace(pub(crate) PlacePattern);

/// A place below a folder that its key defines, whatever it starts with.
#[derive(Debug)]
pub(crate) struct RelativePlace {
    pub(crate) text: String,
    pub(crate) pattern: PathPattern,
}

fn place_pattern(text: &str, below: &str) -> Result<PathPattern, Invalid> {
    if text.contains("**") {
        return Err(Invalid::PlaceAtAnyDepth(text.into()));
    }
    if text.trim().is_empty() {
        return Err(PatternError::Empty.into());
    }
    Ok(PathPattern::new(below)?)
}

impl FromStr for PlacePattern {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let location = Location::new(text);
        Ok(Self { pattern: place_pattern(text, &location.below)?, location })
    }
}

impl FromStr for AbsolutePlace {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        Ok(Self(PlacePattern { location: text.parse()?, ..text.parse()? }))
    }
}

impl FromStr for RelativePlace {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        Ok(Self { pattern: place_pattern(text, text)?, text: text.into() })
    }
}

deserialize_from_str!(PlacePattern, AbsolutePlace, RelativePlace);
same_schema!(PlacePattern, AbsolutePlace, RelativePlace => String);

/// How its conversations are resumed, so that none is stranded when its tree goes. Paths start at `home`.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Resume {
    /// Where a conversation records its folder, if its start hook may be told another.
    pub(crate) folder: Option<RecordedFolder>,
    /// How its model can move into a tree that came back too late for the agent itself.
    pub(crate) enter: Option<String>,
    /// If its hook cannot run without the tree: how to tell that it has a conversation for one. A note
    /// is then left when that tree goes.
    pub(crate) conversations: Option<Conversations>,
    /// Also leave an empty folder at the tree's path, in which its hook can run.
    pub(crate) empty_folder: bool,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct RecordedFolder {
    /// A file of JSON lines, or of YAML. `{id}` is the conversation's id, and a `*` is any one folder.
    pub(crate) file: String,
    /// The key at its top level that names the folder. Of JSON lines, the last that has it counts.
    pub(crate) key: String,
    /// Only the JSON lines that have these values count.
    #[serde(default)]
    pub(crate) when: BTreeMap<String, String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(tag = "form", rename_all = "kebab-case", deny_unknown_fields)]
pub(crate) enum Conversations {
    /// The threads in Codex's database.
    CodexThreads,
    /// `at` has a folder for each project, whose file `marker` holds the project's path. Its
    /// conversations are in the folder `holding`.
    Marked { at: String, marker: String, holding: String },
    /// The same, but each folder is named after that path, with its punctuation changed. `at` may
    /// be several folders, and without `holding` the conversations lie in the project's own.
    Named {
        #[serde(deserialize_with = "one_or_many")]
        #[schemars(with = "OneOrMany")]
        at: Vec<String>,
        #[serde(default)]
        holding: String,
    },
}
