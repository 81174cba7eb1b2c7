//! Reads CodeAF's sessions. One is over when its transcript is unlocked, every task is done or failed,
//! and no tree waits to be merged.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::reader::{AgentReader, at, branch, children, json, name_of, session_is};
use crate::holds::claims::{Effect, Target};
use crate::model::error::if_present;
use crate::model::paths::resolved;
use crate::model::reason::{Doing, Owner};
use crate::model::report::system_time;
use crate::model::{ItemResult, Reason, cannot};

type TaskFields = Map<String, Value>;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Meta {
    last_user_at: Option<Moment>,
    #[serde(default)]
    trees: Value,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Moment {
    Text(Timestamp),
    /// Seconds or milliseconds since the epoch.
    Number(i64),
}

pub(super) fn read_claims(reader: &mut AgentReader) {
    let workspaces = children(&reader.home.join("v3/projects"));
    for workspace in reader.or_hold_all(workspaces).unwrap_or_default() {
        for folder in reader.or_hold_all(children(&workspace)).unwrap_or_default() {
            let folder = resolved(&folder);
            if let Err(reason) = session(reader, &folder) {
                // Its tasks may name trees that lie outside its folder.
                let targets =
                    [Target::Below(folder.clone()), Target::Below(reader.home.join("trees"))];
                reader.report(targets, &Effect::Keeps(Reason::Unread(reason)), None);
            }
        }
    }
}

fn session(reader: &mut AgentReader, folder: &Path) -> ItemResult<()> {
    let id = name_of(folder);
    let is_running = places(folder).iter().any(|place| {
        let transcript = if_present(gleaner_fs::open_regular(&place.join("transcript.jsonl")));
        transcript
            .and_then(|file| file.map_or(Ok(false), |file| reader.locks.is_held(&file, None)))
            .unwrap_or(true)
    });
    let owner = Owner::CodeAf(id.clone());
    let running = session_is(&owner, Doing::Running);
    let own_folder = Target::Below(folder.to_owned());
    if is_running {
        reader.report([own_folder.clone()], &running, Some(&id));
    }

    let (meta, tasks) = read_session(folder)?;
    let mut targets = vec![own_folder];
    let trees = named_trees(&reader.home, folder, &meta, &tasks);
    targets.extend(trees.iter().filter_map(|path| at(path)));
    targets.extend(tasks.iter().filter_map(|task| Some(branch(None, &text(task, "branch")?))));
    let mut states = tasks.iter().map(|task| text(task, "state").unwrap_or_default());
    let unfinished = states.find(|state| !["done", "failed"].contains(&state.as_str()));
    let effect = match unfinished {
        _ if is_running => running,
        Some(state) => session_is(&owner, Doing::OpenTask(state)),
        None if !is_empty(&meta.trees) => session_is(&owner, Doing::UnlandedChanges),
        None => Effect::Ended(
            meta.last_user_at.and_then(Moment::time).unwrap_or(SystemTime::UNIX_EPOCH),
        ),
    };
    reader.report(targets, &effect, Some(&id));
    Ok(())
}

/// Where a session keeps its transcript and its tasks.
fn places(folder: &Path) -> [PathBuf; 2] {
    [folder.join(".cell"), folder.to_owned()]
}

fn read_session(folder: &Path) -> ItemResult<(Meta, Vec<TaskFields>)> {
    let meta = json(&folder.join("meta.json"))?.unwrap_or_default();
    let mut tasks = Vec::new();
    for place in places(folder) {
        tasks.extend(read_tasks(&place.join("tasks.json"))?);
    }
    Ok((meta, tasks))
}

fn text(task: &TaskFields, key: &str) -> Option<String> {
    task.get(key).and_then(Value::as_str).filter(|text| !text.is_empty()).map(str::to_owned)
}

/// Each path that a name in the session's records could mean.
fn named_trees(home: &Path, folder: &Path, meta: &Meta, tasks: &[TaskFields]) -> Vec<PathBuf> {
    let worktrees = tasks.iter().filter_map(|task| text(task, "worktree"));
    let meanings = |path: String| [folder, home, &home.join("trees")].map(|it| it.join(&path));
    worktrees.chain(strings_in(&meta.trees)).flat_map(meanings).collect()
}

/// The working copies of the session with this id, if there is one: those in its own folder, and those
/// that it names in the `trees` of CodeAF's home. A task can also name the user's own checkout, which
/// is none of the session's.
pub(crate) fn trees_of_session(home: &Path, id: &str) -> ItemResult<Option<BTreeSet<PathBuf>>> {
    let (shared, mut found) = (resolved(&home.join("trees")), None::<BTreeSet<_>>);
    let workspaces = children(&home.join("v3/projects"))?;
    // An id is one name, and never a path.
    let named =
        workspaces.iter().map(|workspace| workspace.join(id)).filter(|path| name_of(path) == id);
    for session in named.filter(|path| path.is_dir()).map(|path| resolved(&path)) {
        let mut trees = children(&session.join("trees"))?;
        let (meta, tasks) = read_session(&session).unwrap_or_default();
        let named = named_trees(home, &session, &meta, &tasks).into_iter().map(|it| resolved(&it));
        trees.extend(named.filter(|path| path.parent() == Some(&shared)));
        // CodeAF removes a tree itself once its work has landed.
        found.get_or_insert_default().extend(trees.into_iter().filter(|tree| tree.is_dir()));
    }
    Ok(found)
}

impl Moment {
    fn time(self) -> Option<SystemTime> {
        match self {
            Self::Text(moment) => Some(moment),
            Self::Number(seconds @ ..100_000_000_000) => Timestamp::from_second(seconds).ok(),
            Self::Number(milliseconds) => Timestamp::from_millisecond(milliseconds).ok(),
        }
        .map(system_time)
    }
}

fn is_empty(value: &Value) -> bool {
    value.is_null()
        || value.as_array().is_some_and(Vec::is_empty)
        || value.as_object().is_some_and(Map::is_empty)
}

fn members(value: &Value) -> impl Iterator<Item = &Value> {
    let elements = value.as_array().into_iter().flatten();
    elements.chain(value.as_object().into_iter().flat_map(Map::values))
}

fn strings_in(value: &Value) -> Vec<String> {
    let own = value.as_str().filter(|text| !text.is_empty()).map(str::to_owned);
    own.into_iter().chain(members(value).flat_map(strings_in)).collect()
}

/// A row of `runs` only shows work in a column, and nothing resumes it. CodeAF itself reads one that
/// was still under way as failed, so only the transcript's lock says whether it is.
fn settle_runs(document: &mut Value) {
    let rows = document.get_mut("runs").and_then(Value::as_array_mut).into_iter().flatten();
    for state in rows.filter_map(|row| row.get_mut("state")) {
        if matches!(state.as_str(), Some("queued" | "running")) {
            *state = "failed".into();
        }
    }
}

/// A task is any object with a `state`, under whichever key a version of CodeAF puts it.
fn read_tasks(file: &Path) -> ItemResult<Vec<TaskFields>> {
    /// Says whether all of `value` was understood: a list of tasks holds nothing else.
    fn gather(value: &Value, tasks: &mut Vec<TaskFields>) -> bool {
        let is_task = |value: &Value| value.get("state").is_some();
        tasks.extend(value.as_object().filter(|_| is_task(value)).cloned());
        let is_mixed =
            value.is_array() && members(value).any(is_task) && !members(value).all(is_task);
        members(value).fold(!is_mixed, |understood, member| gather(member, tasks) && understood)
    }
    let Some(mut value) = json::<Value>(file)? else { return Ok(Vec::new()) };
    settle_runs(&mut value);
    let mut tasks = Vec::new();
    let has_no_tasks = || {
        let is_a_list = |it: &&Value| it.is_null() || it.is_array() || it.is_object();
        let mut lists = members(&value).filter(is_a_list).peekable();
        is_empty(&value) || (lists.peek().is_some() && lists.all(is_empty))
    };
    if gather(&value, &mut tasks) && (!tasks.is_empty() || has_no_tasks()) {
        return Ok(tasks);
    }
    Err(cannot("understand", file, &"its tasks have no state"))
}
