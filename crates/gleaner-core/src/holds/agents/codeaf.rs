//! Reads CodeAF's sessions. One is over when its transcript is unlocked, every task is done or failed,
//! and no tree waits to be merged.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::reader::{Probe, at, branch, children, json, name_of, session_is};
use crate::holds::signs::{Effect, Target};
use crate::model::error::if_present;
use crate::model::paths::resolved;
use crate::model::reason::{Doing, Owner};
use crate::model::report::system_time;
use crate::model::{Answer, Reason, cannot};

type Task = Map<String, Value>;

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

pub(super) fn probe(probe: &mut Probe) {
    for workspace in
        probe.or_hold_all(children(&probe.home.join("v3/projects"))).unwrap_or_default()
    {
        for folder in probe.or_hold_all(children(&workspace)).unwrap_or_default() {
            let folder = resolved(&folder);
            if let Err(reason) = session(probe, &folder) {
                // Its tasks may name trees that lie outside its folder.
                let targets =
                    [Target::Below(folder.clone()), Target::Below(probe.home.join("trees"))];
                probe.report(targets, &Effect::Keeps(Reason::Unread(reason)), None);
            }
        }
    }
}

fn session(probe: &mut Probe, folder: &Path) -> Answer<()> {
    let id = name_of(folder);
    let places = [folder.join(".cell"), folder.to_owned()];
    let is_running = places.iter().any(|place| {
        let transcript = if_present(gleaner_fs::open_regular(&place.join("transcript.jsonl")));
        transcript
            .and_then(|file| file.map_or(Ok(false), |file| probe.locks.is_held(&file, None)))
            .unwrap_or(true)
    });
    let owner = Owner::CodeAf(id.clone());
    let running = session_is(&owner, Doing::Running);
    let own_folder = Target::Below(folder.to_owned());
    if is_running {
        probe.report([own_folder.clone()], &running, Some(&id));
    }

    let meta: Meta = json(&folder.join("meta.json"))?.unwrap_or_default();
    let mut tasks = Vec::new();
    for place in &places {
        tasks.extend(read_tasks(&place.join("tasks.json"))?);
    }
    let text = |task: &Task, key: &str| {
        task.get(key).and_then(Value::as_str).filter(|text| !text.is_empty()).map(str::to_owned)
    };
    let mut targets = vec![own_folder];
    let named =
        tasks.iter().filter_map(|task| text(task, "worktree")).chain(strings_in(&meta.trees));
    for path in named.map(PathBuf::from) {
        targets.extend(
            [folder.join(&path), probe.home.join(&path), probe.home.join("trees").join(&path)]
                .iter()
                .filter_map(|path| at(path)),
        );
    }
    targets.extend(
        tasks.iter().filter_map(|task| text(task, "branch")).map(|name| branch(None, &name)),
    );

    let unfinished = tasks
        .iter()
        .map(|task| text(task, "state").unwrap_or_default())
        .find(|state| !["done", "failed"].contains(&state.as_str()));
    let effect = match unfinished {
        _ if is_running => running,
        Some(state) => session_is(&owner, Doing::OpenTask(state)),
        None if !is_empty(&meta.trees) => session_is(&owner, Doing::UnlandedChanges),
        None => Effect::Ended(
            meta.last_user_at.and_then(Moment::time).unwrap_or(SystemTime::UNIX_EPOCH),
        ),
    };
    probe.report(targets, &effect, Some(&id));
    Ok(())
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
    value
        .as_array()
        .into_iter()
        .flatten()
        .chain(value.as_object().into_iter().flat_map(Map::values))
}

fn strings_in(value: &Value) -> Vec<String> {
    let own = value.as_str().filter(|text| !text.is_empty()).map(str::to_owned);
    own.into_iter().chain(members(value).flat_map(strings_in)).collect()
}

/// The key that holds the tasks is not known, so a task is any object with a `state`.
fn read_tasks(file: &Path) -> Answer<Vec<Task>> {
    /// Says whether all of `value` was understood: a list of tasks holds nothing else.
    fn gather(value: &Value, tasks: &mut Vec<Task>) -> bool {
        let is_task = |value: &Value| value.get("state").is_some();
        tasks.extend(value.as_object().filter(|_| is_task(value)).cloned());
        let is_mixed =
            value.is_array() && members(value).any(is_task) && !members(value).all(is_task);
        members(value).fold(!is_mixed, |understood, member| gather(member, tasks) && understood)
    }
    let Some(value) = json::<Value>(file)? else { return Ok(Vec::new()) };
    let mut tasks = Vec::new();
    let has_no_tasks = || {
        let mut lists = members(&value)
            .filter(|member| member.is_null() || member.is_array() || member.is_object())
            .peekable();
        is_empty(&value) || (lists.peek().is_some() && lists.all(is_empty))
    };
    if gather(&value, &mut tasks) && (!tasks.is_empty() || has_no_tasks()) {
        return Ok(tasks);
    }
    Err(cannot("understand", file, &"its tasks have no state"))
}
