//! What gleaner knows of each agent: a TOML file each, in the schema of the user's config.

use serde::Deserialize;

use crate::config::{Locations, Patterns, PlacePattern};

pub(crate) const BUILT_IN: &[&str] = &[
    include_str!("claude_code.toml"),
    include_str!("claude_squad.toml"),
    include_str!("codeaf.toml"),
    include_str!("codex.toml"),
    include_str!("conductor.toml"),
    include_str!("cursor.toml"),
    include_str!("gemini.toml"),
    include_str!("opencode.toml"),
    include_str!("vibe_kanban.toml"),
];

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Profile {
    pub(crate) title: Option<String>,
    /// The agent's own folder.
    pub(crate) home: Locations,
    /// Each match is a tree. Relative to `home`, unless it starts with `/` or `~/`.
    pub(crate) places: Vec<PlacePattern<String>>,
    /// The same, relative to each checkout of each repository.
    pub(crate) repository_places: Vec<PlacePattern<String>>,
    /// A match may be a folder of trees, some levels down, instead of a tree.
    pub(crate) nested: bool,
    /// Folder names that mark a linked worktree as this agent's, wherever it was found.
    pub(crate) marks: Patterns,
}
