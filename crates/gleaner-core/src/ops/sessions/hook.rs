//! What an agent's hook says, and what it is told in return. This needs no config, and waits for no lock.

use std::io::Read;
use std::path::PathBuf;

use gleaner_fs::Process;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::holds::leases::hook::HookLease;
use crate::model::paths::resolved;
use crate::model::text::quote;
use crate::model::{Environment, Error, Reclaimed, Result};
use crate::state::ledger::Ledger;

const SIZE_LIMIT: u64 = 4 << 20;
const MOST_FOLDERS: usize = 64;
/// No system opens a longer path.
const LONGEST_PATH: usize = 4096;
const MOST_NAMES: usize = 8;

/// The JSON that an agent gives its session hooks.
#[derive(Debug, Deserialize)]
pub struct Hook {
    session_id: Option<Value>,
    /// Cursor's.
    conversation_id: Option<Value>,
    workspace_roots: Option<Vec<PathBuf>>,
    /// Copilot's.
    #[serde(rename = "sessionId")]
    camel_case_id: Option<Value>,
    cwd: Option<PathBuf>,
}

impl Hook {
    /// Reads one JSON object, and does not wait for the end of `input`.
    pub fn read(input: impl Read) -> Result<Self> {
        let mut json = serde_json::Deserializer::from_reader(input.take(SIZE_LIMIT));
        Self::deserialize(&mut json)
            .map_err(|error| Error::usage(format!("the hook's input: {error}")))
    }

    fn id(&self, agent: &Process) -> String {
        let named = [&self.conversation_id, &self.session_id, &self.camel_case_id];
        let named = named
            .into_iter()
            .flatten()
            .filter_map(Value::as_str)
            .find(|id| crate::ops::sessions::is_id(id));
        named.map_or_else(|| format!("pid-{}", agent.pid), Into::into)
    }

    /// The folders that the session works in. A path that is relative, or too long to open, is none.
    pub fn folders(&self) -> impl Iterator<Item = PathBuf> {
        let named = self.cwd.iter().chain(self.workspace_roots.iter().flatten());
        let is_usable =
            |path: &&PathBuf| path.is_absolute() && path.as_os_str().len() <= LONGEST_PATH;
        named.filter(is_usable).take(MOST_FOLDERS).map(|path| resolved(path))
    }

    /// Takes a lease on each of the session's folders, for as long as the agent lives: the process
    /// `pid`, or else the nearest ancestor that is not a shell.
    pub fn start(&self, env: &Environment, pid: Option<u32>) -> Result<()> {
        let agent = agent(pid).ok_or_else(|| Error::failed("the agent's process was not found"))?;
        let id = self.id(&agent);
        self.folders().try_for_each(|folder| HookLease::take(env, &id, &folder, &agent))
    }

    /// Ends the lease that [`Self::start`] took.
    pub fn end(&self, env: &Environment, pid: Option<u32>) -> Result<()> {
        // If the agent has exited, its lease has ended with it.
        let Some(agent) = agent(pid) else { return Ok(()) };
        HookLease::end_session(env, &self.id(&agent), Some(&agent)).map(drop)
    }

    /// What to print for the model, in its agent's format, if outputs are missing from its tree.
    /// `program` is how its shell can call gleaner. Ask after [`Self::start`], so that none goes unsaid.
    pub fn notice(&self, env: &Environment, program: &str) -> Result<Option<Value>> {
        let Some(ledger) = Ledger::open_existing(env)? else { return Ok(None) };
        let mut sentences = Vec::new();
        for folder in self.folders() {
            let missing =
                crate::kinds::outputs::missing::still_missing(ledger.reclaimed_above(&folder)?);
            let sentence =
                advice(&crate::kinds::outputs::missing::around(&missing, &folder), program);
            sentences.extend(sentence.filter(|sentence| !sentences.contains(sentence)));
        }
        let text = sentences.join("\n");
        // By the input, since Cursor runs the hooks of Claude Code too.
        Ok((!text.is_empty()).then(|| match self {
            Self { conversation_id: Some(_), .. } => json!({"additional_context": text}),
            Self { camel_case_id: Some(_), .. } => json!({"additionalContext": text}),
            _ => json!({"hookSpecificOutput": {"hookEventName": "SessionStart", "additionalContext": text}}),
        }))
    }
}

fn agent(pid: Option<u32>) -> Option<Process> {
    pid.map_or_else(Process::real_caller, Process::find).ok().flatten()
}

fn advice(outputs: &[Reclaimed], program: &str) -> Option<String> {
    let tree = &outputs.first()?.tree;
    let name = |output: &Reclaimed| quote(output.path.strip_prefix(tree).unwrap_or(&output.path));
    let mut names: Vec<_> = outputs.iter().take(MOST_NAMES).map(name).collect();
    names.extend(
        (outputs.len() > MOST_NAMES).then(|| format!("{} more", outputs.len() - MOST_NAMES)),
    );
    Some(format!(
        "While this working copy was idle, gleaner removed build outputs from it to free disk space: {}. \
         Before building or testing, run this command to rebuild them: {program} restore {}",
        names.join(", "),
        quote(tree)
    ))
}
