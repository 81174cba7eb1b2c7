//! Reads the agents' own records of their sessions. Each agent has a form of its own, and so a module.

mod agentic_os;
pub(crate) mod claude_code;
mod claude_jobs;
mod claude_squad;
mod claude_transcripts;
pub(crate) mod codeaf;
pub(crate) mod codex;
pub(crate) mod conversations;
mod cortex;
pub(crate) mod reader;

use std::time::SystemTime;

use gleaner_fs::{FileLocks, ProcessTable, Sight};

use reader::AgentReader;

use super::claims::{Effect, SessionClaim, Target};
use super::tool_settings::Retention;
use crate::config::Config;
use crate::model::{Environment, Reason, trace};
use crate::state::views::distinct;

/// What the agents' own settings ask for their trees, each with its agent's name.
pub(crate) fn tree_retentions(views: &[Environment], config: &Config) -> Vec<(String, Retention)> {
    let mut retentions = Vec::new();
    for (agent, profile) in config.agent.iter().filter(|(_, profile)| !profile.setting.is_empty()) {
        let home = |env: &Environment| profile.home.resolve(env).unwrap_or(env.home().to_owned());
        for (home, env) in distinct(views, home) {
            let asked =
                profile.setting.values().filter_map(|it| Retention::read(&it.0, env, &home));
            retentions.extend(asked.map(|retention| (agent.clone(), retention)));
        }
    }
    retentions
}

/// Reads the claims of the agents' sessions, in each home that one of the `views` gives them. Activity before
/// the `horizon` is left out.
pub(crate) fn claims(
    views: &[Environment],
    config: &Config,
    processes: Option<&ProcessTable>,
    horizon: SystemTime,
) -> Vec<SessionClaim> {
    let (locks, sight) = (&FileLocks::default(), &Sight::default());
    let (mut all, abandon_after) = (Vec::new(), config.sessions.abandon_after);
    for (agent, profile) in &config.agent {
        for (record, processes) in profile.resume.folder.iter().zip(processes) {
            let homes = distinct(views, |env| profile.home.resolve(env))
                .into_iter()
                .filter_map(|(home, _)| home);
            for (folder, pid) in
                homes.flat_map(|home| conversations::open_ones(record, &home, processes))
            {
                let reason = Reason::AgentSession { title: config.title_of(agent).into(), pid };
                all.push(SessionClaim {
                    target: Target::At(folder),
                    effect: Effect::Keeps(reason),
                    session: None,
                });
            }
        }
        let read = match agent.as_str() {
            "agentic-os" => agentic_os::read_claims,
            "claude-code" => claude_code::read_claims,
            "claude-squad" => claude_squad::read_claims,
            "codeaf" => codeaf::read_claims,
            "codex" => codex::read_claims,
            "cortex" => cortex::read_claims,
            _ => continue,
        };
        for (home, env) in distinct(views, |env| profile.home.resolve(env)) {
            let Some(home) = home else { continue };
            trace::read("sessions", &home);
            let claims = &mut all;
            read(&mut AgentReader {
                env,
                agent,
                home,
                locks,
                sight,
                abandon_after,
                horizon,
                claims,
            });
        }
    }
    all
}
