//! What gleaner knows of each tool. Each has a TOML file here, in the schema of the user's config.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::locations::Locations;
use super::paths::PlacePattern;
use super::patterns::{BranchPatterns, Patterns};
use super::references::ReferenceSource;
use super::resume::Resume;
use super::tool_settings::TreeSetting;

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
    pub(crate) title: Option<String>,
    /// The agent's own folder.
    pub(crate) home: Locations,
    /// Its other folders and files. Like `home`, they are sized and shown.
    pub(crate) folders: Vec<Locations>,
    /// Each match is a tree. Relative to `home`, unless it starts with `/` or `~/`.
    pub(crate) places: Vec<PlacePattern<String>>,
    /// The same, relative to each checkout of each repository.
    pub(crate) repository_places: Vec<PlacePattern<String>>,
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
}

/// A folder that the user may choose for an agent's trees, and may keep other things in. So a match
/// counts only if it is a linked worktree that is named after its repository.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct MovedPlace {
    /// The JSON or TOML file below `home`, and the dotted key in it, that name the folder.
    pub(crate) file: String,
    pub(crate) key: String,
    /// The trees below that folder.
    pub(crate) places: PlacePattern<String>,
}
