//! Whether what `setup` installed is still in place, and when it last ran. This only reads.
//!
//! What was never installed is a note, since gleaner works without it. What was, and is broken, is a failure.

use std::path::Path;
use std::time::SystemTime;

use gleaner_core::internal::units::format_age;
use gleaner_core::text::quote;
use gleaner_core::{Environment, Finding, Gleaner, internal};

use super::agents::{AGENTS, Agent};
use super::change::read;
use super::hooks_file::{Created, Edit};
use super::service::Service;
use crate::pass_record;

const SET_UP: &str = "run gleaner setup";

pub fn examine(gleaner: &Gleaner) -> Vec<Finding> {
    let env = gleaner.environment();
    let mut created = super::read_record(env);
    let mut findings = Vec::new();
    for agent in &AGENTS {
        for file in super::hook_files(gleaner, agent, Some(&created)) {
            findings.push(hooks(gleaner, agent, &file, &mut created));
        }
    }
    findings.extend([watcher(env, &created), passes(gleaner)]);
    findings
}

/// Whether passes are made: the watcher is there, or a hook is and a pass has run. An agent may not trust its hook.
pub fn is_installed(gleaner: &Gleaner) -> bool {
    let env = gleaner.environment();
    let has_the_hook = |file: &String| {
        read(file.as_ref()).is_ok_and(|text| text.is_some_and(|it| it.contains(" hook ")))
    };
    Service::new(env).file().exists()
        || gleaner_core::internal::last_pass(gleaner).is_some()
            && super::read_record(env).files.iter().any(|(_, file)| has_the_hook(file))
}

fn hooks(gleaner: &Gleaner, agent: &Agent, file: &Path, created: &mut Created) -> Finding {
    let (env, title, name) = (gleaner.environment(), agent.title, quote(file));
    let was_installed = created.files.iter().any(|(_, its)| Path::new(its) == file);
    let absent = |detail, remedy| {
        let finding = if was_installed { Finding::failed } else { Finding::note };
        finding("hook", detail, remedy)
    };
    // So that a hook is recognised even if this program has another name than `gleaner`.
    let program = std::env::current_exe().map_or("gleaner".into(), quote);
    let edit = Edit { agent, file, program: &program, created };
    let text = read(file).map_err(super::change::EditError::Unreadable);
    let programs = match text.and_then(|text| edit.programs(text.as_deref().unwrap_or("{}"))) {
        Ok(programs) => programs,
        Err(error) => {
            return absent(
                format!("{title}'s {name}: {error}"),
                "fix that file, and run gleaner setup",
            );
        }
    };
    for (event, program) in programs {
        match program {
            None => return absent(format!("{title} has no hook for {event} in {name}"), SET_UP),
            Some(program) if !can_run(env, &program) => {
                let detail = format!("{title}'s hook runs {}, which is not there", quote(program));
                return Finding::failed("hook", detail, SET_UP);
            }
            Some(_) => {}
        }
    }
    match internal::last_hook(gleaner, agent.profile) {
        Some(ran) => Finding::passed(
            "hook",
            format!("{title}'s are in place, and last ran {}", ago(env, ran)),
        ),
        None => Finding::note(
            "hook",
            format!("{title}'s are in place, but no run of them is on record"),
            agent.next_step.unwrap_or("start a session, and look again"),
        ),
    }
}

fn watcher(env: &Environment, created: &Created) -> Finding {
    let service = Service::new(env);
    let name = quote(service.file());
    let text = match read(&service.file()) {
        Ok(Some(text)) => text,
        Ok(None) if created.has_watcher => {
            return Finding::failed("watcher", format!("{name} is gone"), SET_UP);
        }
        Ok(None) => return Finding::note("watcher", "it is not installed", SET_UP),
        Err(error) => {
            return Finding::failed(
                "watcher",
                format!("cannot read {name}: {error}"),
                "make that file readable for you",
            );
        }
    };
    match service.program_in(&text) {
        Some(program) if !can_run(env, &program) => Finding::failed(
            "watcher",
            format!("it runs {}, which is not there", quote(program)),
            SET_UP,
        ),
        _ if service.is_running() => Finding::passed("watcher", "it is installed, and running"),
        _ => Finding::failed(
            "watcher",
            "it is installed, but not running",
            "run gleaner setup, which starts it; where there is no service manager, run gleaner watch yourself",
        ),
    }
}

fn passes(gleaner: &Gleaner) -> Finding {
    let env = gleaner.environment();
    if let Some(failure) = pass_record::last_failure(env) {
        let remedy =
            format!("see {}, fix the cause, and run gleaner watch --once", quote(failure.log));
        return Finding::failed(
            "passes",
            format!("the last one failed: {}", failure.reason),
            remedy,
        );
    }
    let last =
        internal::last_pass(gleaner).map(|ran| format!("the last one was {}", ago(env, ran)));
    Finding::passed("passes", last.unwrap_or("none has been made yet".into()))
}

fn can_run(env: &Environment, program: &str) -> bool {
    env.command(program.as_ref(), env.home()).is_ok()
}

fn ago(env: &Environment, moment: SystemTime) -> String {
    format!("{} ago", format_age(env.now().duration_since(moment).unwrap_or_default()))
}
