//! The agents that setup knows: the file in which each keeps its hooks, and the format of a hook.

use jsonc_parser::cst::CstInputValue;
use jsonc_parser::json;

pub struct Agent {
    pub profile: &'static str,
    pub title: &'static str,
    /// Its command, which shows that it is installed even before it has made its folder.
    pub program: &'static str,
    /// The file with its hooks, below its home.
    pub file: &'static str,
    pub format: Format,
    /// What the user must still do once its hooks are installed.
    pub next_step: Option<&'static str>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Claude,
    /// Claude's, with times in milliseconds, and comments allowed.
    Gemini,
    Cursor,
    Copilot,
}

pub const AGENTS: [Agent; 5] = [
    Agent {
        profile: "claude-code",
        title: "Claude Code",
        program: "claude",
        file: "settings.json",
        format: Format::Claude,
        next_step: None,
    },
    Agent {
        profile: "codex",
        title: "Codex",
        program: "codex",
        file: "hooks.json",
        format: Format::Claude,
        next_step: Some(
            "Codex runs a new hook only once you trust it: start Codex, and type /hooks.",
        ),
    },
    Agent {
        profile: "gemini",
        title: "Gemini CLI",
        program: "gemini",
        file: "settings.json",
        format: Format::Gemini,
        next_step: None,
    },
    Agent {
        profile: "cursor",
        title: "Cursor",
        program: "cursor-agent",
        file: "hooks.json",
        format: Format::Cursor,
        next_step: None,
    },
    Agent {
        profile: "copilot",
        title: "Copilot CLI",
        program: "copilot",
        file: "hooks/gleaner.json",
        format: Format::Copilot,
        next_step: None,
    },
];

impl Format {
    /// The agent's name for each event, and gleaner's.
    pub fn events(self) -> [(&'static str, &'static str); 2] {
        match self {
            Self::Claude | Self::Gemini => [("SessionStart", "start"), ("SessionEnd", "end")],
            Self::Cursor | Self::Copilot => [("sessionStart", "start"), ("sessionEnd", "end")],
        }
    }

    /// Whether the file must say `"version": 1`.
    pub fn is_versioned(self) -> bool {
        matches!(self, Self::Cursor | Self::Copilot)
    }

    pub fn command_key(self) -> &'static str {
        if self == Self::Copilot { "bash" } else { "command" }
    }

    /// The key for a hook's time limit, and its value for gleaner's `action`. Three seconds is the most
    /// that Codex allows at the end. A start may have a tree to bring back, except in Cursor, which
    /// does not wait for it.
    pub fn time_limit(self, action: &str) -> (&'static str, u32) {
        let seconds = if action == "start" && self != Self::Cursor { 30 } else { 3 };
        match self {
            Self::Claude | Self::Cursor => ("timeout", seconds),
            Self::Gemini => ("timeout", seconds * 1000),
            Self::Copilot => ("timeoutSec", seconds),
        }
    }

    /// What is added to an event's list.
    pub fn hook(self, command: &str, action: &str) -> CstInputValue {
        let (_, limit) = self.time_limit(action);
        match self {
            Self::Claude | Self::Gemini => {
                json!({"hooks": [{"type": "command", "command": command, "timeout": limit}]})
            }
            Self::Cursor => json!({"command": command, "timeout": limit}),
            Self::Copilot => json!({"type": "command", "bash": command, "timeoutSec": limit}),
        }
    }
}
