//! What an agent's hook says, and what it is told in return. This needs no config, and waits for no lock.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::PathBuf;

use gleaner_fs::Process;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::backup::restore_note::is_vacant;
use crate::holds::leases::hook::HookLease;
use crate::model::gone::Gone;
use crate::model::paths::resolved;
use crate::model::text::quote;
use crate::model::{Environment, Error, Reclaimed, Result};
use crate::ops::Gleaner;
use crate::state::StateDir;
use crate::state::date_file::DateFile;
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
    source: Option<Value>,
    transcript_path: Option<Value>,
    /// Where its conversation last worked, if the agent did not say so.
    #[serde(skip)]
    former: Option<PathBuf>,
    /// The words that tell its model how to move there.
    #[serde(skip)]
    enter: Option<String>,
    /// The trees that were missing from its folders when it started.
    #[serde(skip)]
    pub(super) gone: Vec<Gone>,
}

/// When a hook last took a lease for the agent with this profile.
pub fn last_hook(gleaner: &Gleaner, profile: &str) -> Option<std::time::SystemTime> {
    DateFile(StateDir::of(&gleaner.env).last_hook(profile)).date()
}

impl Hook {
    /// Reads one JSON object, and does not wait for the end of `input`.
    pub fn read(input: impl Read) -> Result<Self> {
        let mut json = serde_json::Deserializer::from_reader(input.take(SIZE_LIMIT));
        Self::deserialize(&mut json)
            .map_err(|error| Error::usage(format!("the hook's input: {error}")))
    }

    /// The profile of the agent that wrote it, as far as its form tells. Nothing is decided by this.
    fn profile(&self) -> Option<&'static str> {
        let transcript = self.transcript_path.as_ref().and_then(Value::as_str);
        match transcript.and_then(|path| path.rsplit('/').next()) {
            _ if self.conversation_id.is_some() => Some("cursor"),
            _ if self.camel_case_id.is_some() => Some("copilot"),
            Some(name) if name.starts_with("rollout-") => Some("codex"),
            Some(name) if name.starts_with("session-") => Some("gemini"),
            Some(name) if !name.is_empty() => Some("claude-code"),
            _ => None,
        }
    }

    fn named_id(&self) -> Option<&str> {
        let named = [&self.conversation_id, &self.session_id, &self.camel_case_id];
        named.into_iter().flatten().filter_map(Value::as_str).find(|id| super::is_id(id))
    }

    fn id(&self, agent: &Process) -> String {
        self.named_id().map_or_else(|| format!("pid-{}", agent.pid), Into::into)
    }

    pub(super) fn resumed_id(&self) -> Option<&str> {
        self.named_id().filter(|_| self.source.as_ref().is_some_and(|source| source == "resume"))
    }

    pub(super) fn follow(&mut self, folder: PathBuf, enter: Option<String>) {
        if self.folders().all(|known| known != folder) {
            (self.former, self.enter) = (Some(folder), enter);
        }
    }

    /// The folders that the session works in. A path that is relative, or too long to open, is none.
    pub fn folders(&self) -> impl Iterator<Item = PathBuf> {
        let named =
            self.cwd.iter().chain(&self.former).chain(self.workspace_roots.iter().flatten());
        let is_usable =
            |path: &&PathBuf| path.is_absolute() && path.as_os_str().len() <= LONGEST_PATH;
        named.filter(is_usable).take(MOST_FOLDERS).map(|path| resolved(path))
    }

    /// Takes a lease on each of the session's folders, for as long as the agent lives: the process
    /// `pid`, or else the nearest ancestor that is not a shell.
    pub fn start(&self, env: &Environment, pid: Option<u32>) -> Result<()> {
        let agent = agent(pid).ok_or_else(|| Error::failed("the agent's process was not found"))?;
        let id = self.id(&agent);
        self.folders().try_for_each(|folder| HookLease::take(env, &id, &folder, &agent))?;
        let _ = crate::state::views::note(env);
        if let Some(profile) = self.profile() {
            DateFile(StateDir::of(env).last_hook(profile)).set(env);
        }
        Ok(())
    }

    /// Ends the lease that [`Self::start`] took.
    pub fn end(&self, env: &Environment, pid: Option<u32>) -> Result<()> {
        // If the agent has exited, its lease has ended with it.
        let Some(agent) = agent(pid) else { return Ok(()) };
        HookLease::end_session(env, &self.id(&agent), Some(&agent)).map(drop)
    }

    /// What to print for the model, in its agent's format, if its tree or outputs were removed, or the disk is short.
    /// `program` is how its shell can call gleaner. Ask after [`Self::start`], since nothing more is removed then.
    pub fn notice(&self, env: &Environment, program: &str) -> Result<Option<Value>> {
        let gone = &self.gone;
        let mut news: Vec<_> = gone.iter().map(|tree| super::resume::news(tree, program)).collect();
        news.extend(
            crate::ops::warning::standing(env)
                .iter()
                .map(|line| format!("For the user, from gleaner: {line}")),
        );
        let mut sentences = news.clone();
        let is_its_own = |tree: &&Gone| {
            tree.command.is_some()
                && self.former.as_ref().is_some_and(|its| its.starts_with(&tree.path))
        };
        if let Some(tree) = gone.iter().find(is_its_own) {
            sentences.push(format!(
                "This conversation's work belongs in {}. If your working directory is another, {} before you change anything, and tell the user.",
                quote(&tree.path),
                self.enter.as_deref().unwrap_or("move there")
            ));
        }
        // A ledger that cannot be read must not suppress the news of a tree.
        let ledger = Ledger::open_existing(env)
            .or_else(|error| if gone.is_empty() { Err(error) } else { Ok(None) })?;
        for (ledger, folder) in
            ledger.iter().flat_map(|ledger| self.folders().map(move |folder| (ledger, folder)))
        {
            let missing = crate::rebuild::missing::still_missing(ledger.reclaimed_above(&folder)?);
            let sentence = advice(&crate::rebuild::missing::around(&missing, &folder), program);
            sentences.extend(sentence.filter(|sentence| !sentences.contains(sentence)));
        }
        let text = sentences.join("\n");
        // The format is chosen by the input, since Cursor runs the hooks of Claude Code too.
        Ok((!text.is_empty()).then(|| match self {
            Self { conversation_id: Some(_), .. } => json!({"additional_context": text}),
            Self { camel_case_id: Some(_), .. } => json!({"additionalContext": text}),
            _ => {
                let mut notice = json!({"hookSpecificOutput": {"hookEventName": "SessionStart", "additionalContext": text}});
                if !news.is_empty() {
                    notice["systemMessage"] = news.join("\n").into();
                }
                notice
            }
        }))
    }
}

/// Whether it goes on with an earlier conversation, or one of its folders is missing. Only then can
/// it need a tree that has gone.
pub fn may_need_a_tree(hook: &Hook) -> bool {
    hook.resumed_id().is_some() || hook.folders().any(|folder| is_vacant(&folder))
}

fn agent(pid: Option<u32>) -> Option<Process> {
    pid.map_or_else(gleaner_fs::hook_caller, Process::find).ok().flatten()
}

fn advice(outputs: &[Reclaimed], program: &str) -> Option<String> {
    let tree = &outputs.first()?.tree;
    let name = |output: &Reclaimed| quote(output.path.strip_prefix(tree).unwrap_or(&output.path));
    let mut names: Vec<_> = outputs.iter().take(MOST_NAMES).map(name).collect();
    names.extend(
        (outputs.len() > MOST_NAMES).then(|| format!("{} more", outputs.len() - MOST_NAMES)),
    );
    let fallbacks: BTreeSet<_> = outputs.iter().filter_map(|its| its.fallback.as_ref()).collect();
    let warnings: Vec<_> = fallbacks.iter().map(|words| format!("Beware: {words}. ")).collect();
    Some(format!(
        "While this working copy was idle, gleaner removed build outputs from it to free disk space: {}. \
         {}Before building or testing, run this command to rebuild them: {program} restore {}",
        names.join(", "),
        warnings.concat(),
        quote(tree)
    ))
}
