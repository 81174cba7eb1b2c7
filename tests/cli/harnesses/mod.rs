//! Five harnesses wrote collectors of their own. These tests put gleaner in the situations that those
//! were made for, on each tool's real layout. `docs/design/harnesses.md` lists where it differs on purpose.

mod agent_code;
mod agentic_os;
mod billion_context;
mod codeaf;
mod cortex;
mod rewrites;

use std::time::{Duration, SystemTime};

use crate::support::{Home, Json, Ran};

const NO_SUCH_PID: u32 = 4_000_000;

fn minutes_ago(minutes: u64) -> SystemTime {
    SystemTime::now() - Duration::from_mins(minutes)
}

fn hours_ago(hours: u64) -> SystemTime {
    minutes_ago(hours * 60)
}

/// Runs with some of a tool's own variables set.
fn run_with(home: &Home, variables: &[(&str, &str)], arguments: &[&str]) -> Json {
    let mut command = home.gleaner();
    Ran::of(command.envs(variables.iter().copied()).args(arguments).arg("--json")).exits(0).json()
}
