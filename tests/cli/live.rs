//! Runs a real agent in a network namespace that has only a stand-in for its model, on loopback.
#![cfg(target_os = "linux")]

use std::path::PathBuf;

use gleaner_testkit::{Folder, succeed};

use crate::support::Home;

/// The `node_modules` into which `.ci/run` has installed them.
pub fn installed() -> PathBuf {
    std::env::var_os("GLEANER_TEST_AGENTS")
        .expect("GLEANER_TEST_AGENTS names a node_modules with the agents")
        .into()
}

const URL: &str = "http://127.0.0.1:8099";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Agent {
    Claude,
    Codex,
    Gemini,
    Copilot,
}

impl Agent {
    /// Gives it its folder, and the settings that lead it to the stand-in.
    pub fn settle_in(self, home: &Home) {
        match self {
            Self::Claude => home.folder(".claude"),
            Self::Copilot => home.folder(".copilot"),
            Self::Codex => home.folder(".codex").write(
                "config.toml",
                format!(
                    "model = 'stand-in'\nmodel_provider = 'local'\n[model_providers.local]\n\
                     name = 'stand-in'\nbase_url = '{URL}/v1'\nwire_api = 'responses'"
                ),
            ),
            Self::Gemini => home.folder(".gemini").write(
                "settings.json",
                r#"{"security": {"auth": {"selectedType": "gemini-api-key"}}, "experimental": {"worktrees": true}}"#,
            ),
        };
    }

    /// The shell command that asks it one question, and lets it use its shell tool.
    pub fn command(self, options: &str) -> String {
        match self {
            Self::Claude => format!(
                "ANTHROPIC_API_KEY=none ANTHROPIC_BASE_URL={URL} claude --allowedTools Bash {options} -p Hello"
            ),
            // Trusting a hook takes a person at a terminal.
            Self::Codex => {
                format!(
                    "codex exec --dangerously-bypass-hook-trust -s danger-full-access {options} Hello"
                )
            }
            Self::Gemini => format!(
                "GEMINI_API_KEY=none GOOGLE_GEMINI_BASE_URL={URL} gemini --skip-trust -y -m gemini-2.5-flash {options} -p Hello"
            ),
            Self::Copilot => format!(
                "COPILOT_OFFLINE=true COPILOT_MODEL=stand-in COPILOT_PROVIDER_BASE_URL={URL}/v1 copilot --allow-all {options} -p Hello"
            ),
        }
    }

    /// The options with which it makes a worktree of its own.
    pub fn in_a_worktree(self, name: &str) -> String {
        if self == Self::Codex { "--worktree".into() } else { format!("--worktree {name}") }
    }

    /// Has it run `task` with its shell tool, and returns the folder in which that ran.
    pub fn work(self, home: &Home, folder: &Folder, options: &str, task: &str) -> Folder {
        let top = home.folder("..").write("task.sh", task).write("requests", "");
        let files = top.display();
        top.write(
            "task",
            format!(
                "sh -e {files}/task.sh > {files}/log 2>&1 && pwd > {files}/ran; touch {files}/over"
            ),
        );
        // Codex asks its model again while a long command is still running.
        let wait = "[ -e task ] || timeout 200 sh -c \"until [ -e over ]; do sleep 0.1; done\"";
        let said = converse(home, folder, &self.command(options), wait);
        assert!(top.has("ran"), "{self:?}: {said}\n{}", top.shell("cat log || :"));
        let ran = top.read("ran");
        top.remove("ran").remove("over");
        home.folder(ran.trim_end())
    }
}

/// Runs `command` in `folder`. The model runs `meanwhile` beside the home before each answer, and writes
/// what it is asked to `requests` there.
pub fn converse(home: &Home, folder: &Folder, command: &str, meanwhile: &str) -> String {
    converse_at(&home.folder(".."), home, folder, command, meanwhile)
}

/// The same with a `desk` of its own for the model, so that several agents can work at once.
pub fn converse_at(
    desk: &Folder,
    home: &Home,
    folder: &Folder,
    command: &str,
    meanwhile: &str,
) -> String {
    desk.write("model.js", include_str!("stand_in_model.js"));
    let script = format!(
        "ip link set lo up; rm -f $1/ready; mkfifo $1/ready
         (cd $1; exec node model.js 8099 requests '{meanwhile}' > ready) &
         read line < $1/ready; PATH=$0/.bin:$PATH
         {command}"
    );
    // The namespace of processes ends all that the agent has started.
    let mut unshare = folder.command("timeout");
    unshare.args(["900", "unshare", "--net", "--pid", "--mount-proc", "--kill-child", "sh", "-ec"]);
    let said =
        succeed(unshare.envs(home.rust_variables()).arg(script).arg(installed()).arg(&**desk));
    assert!(said.contains("Done."), "{said}");
    said
}
