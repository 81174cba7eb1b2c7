//! What gleaner knows of each agent: a TOML file each, in the schema of the user's config.
//! Where data cannot say it, a Rust file of the same name reads the agent's own records.

mod agent_code;
mod agentic_os;
mod claude_code;
mod claude_jobs;
mod claude_squad;
mod codeaf;
mod codex;
mod cortex;
mod probe;
pub(crate) mod setting;

use std::collections::BTreeMap;

use gleaner_fs::{FileLocks, Sight};
use schemars::JsonSchema;
use serde::Deserialize;

pub(crate) use claude_code::is_stale_lock;
use probe::Probe;
use setting::{Retention, TreeSetting};

use crate::Environment;
use crate::claims::Claim;
use crate::config::{BranchPatterns, Config, Locations, Patterns, PlacePattern};
use crate::references::ReferenceSource;
use crate::stores::survey::StoreFacts;

pub(crate) const BUILT_IN: &[&str] = &[
    include_str!("agent_code.toml"),
    include_str!("agentic_os.toml"),
    include_str!("billion_context.toml"),
    include_str!("claude_code.toml"),
    include_str!("claude_squad.toml"),
    include_str!("codeaf.toml"),
    include_str!("codex.toml"),
    include_str!("conductor.toml"),
    include_str!("copilot.toml"),
    include_str!("cortex.toml"),
    include_str!("cursor.toml"),
    include_str!("gemini.toml"),
    include_str!("opencode.toml"),
    include_str!("vibe_kanban.toml"),
];

#[derive(Debug, Default, Deserialize, JsonSchema)]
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
    /// Its linked worktrees may go whole. Not so where it indexes them, or keeps reports in them.
    pub(crate) remove_trees: bool,
    /// The branches that its sessions make.
    pub(crate) branches: BranchPatterns,
    /// Its extensions and settings that can point into a tree. Relative paths start at `home`.
    pub(crate) references: Vec<ReferenceSource>,
    /// Its own settings that keep its trees from going whole.
    setting: BTreeMap<String, TreeSetting>,
}

/// What the agents' own settings ask for their trees, each with its agent's name.
pub(crate) fn tree_retentions(env: &Environment, config: &Config) -> Vec<(String, Retention)> {
    let mut retentions = Vec::new();
    for (agent, profile) in config.agent.iter().filter(|(_, profile)| !profile.setting.is_empty()) {
        let home = profile.home.resolve(env).unwrap_or_else(|| env.home().to_owned());
        let asked = profile.setting.values().filter_map(|setting| setting.0.read(env, &home));
        retentions.extend(asked.map(|retention| (agent.clone(), retention)));
    }
    retentions
}

/// Adds what a tool's own records say of its entries.
pub(crate) fn hold_entries(store: &mut StoreFacts) {
    if store.name == "agent-code" {
        agent_code::hold_entries(store);
    }
}

/// Reads the agents' own signs of life.
pub(crate) fn claims(env: &Environment, config: &Config) -> Vec<Claim> {
    let (locks, sight) = (FileLocks::default(), Sight::default());
    let mut claims = Vec::new();
    for (agent, profile) in &config.agent {
        let read = match agent.as_str() {
            "agentic-os" => agentic_os::probe,
            "claude-code" => claude_code::probe,
            "claude-squad" => claude_squad::probe,
            "codeaf" => codeaf::probe,
            "codex" => codex::probe,
            "cortex" => cortex::probe,
            _ => continue,
        };
        if let Some(home) = profile.home.resolve(env) {
            let abandon_after = config.sessions.abandon_after;
            read(&mut Probe {
                env,
                agent,
                home,
                locks: &locks,
                sight: &sight,
                abandon_after,
                claims: &mut claims,
            });
        }
    }
    claims
}
