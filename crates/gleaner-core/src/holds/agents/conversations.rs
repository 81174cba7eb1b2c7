//! Which folders the agents' conversations worked in. That says whose a tree is, who could come back
//! to one that has gone, and where an agent is at work whose process stays elsewhere.

use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use gleaner_fs::{ProcessTable, Use};
use serde_json::Value;

use super::codex;
use super::reader::{children, modified, name_of};
use crate::config::profiles::{Conversations, RecordedFolder};
use crate::model::paths::resolved;
use crate::model::{Environment, ItemResult};
use crate::pattern::{Expander, Hidden, Links, NameGlob};

/// A transcript can be far larger, and only its end is of interest.
const TAIL: u64 = 8 << 20;

/// The folders in which one agent has conversations.
pub(crate) enum Folders {
    Exact(Vec<PathBuf>),
    /// Only the letters and digits of each path.
    Blurred(Vec<String>),
}

fn blur(text: &str) -> String {
    text.chars().filter(char::is_ascii_alphanumeric).collect()
}

impl Folders {
    pub(crate) fn read(env: &Environment, home: &Path, form: &Conversations) -> ItemResult<Self> {
        let projects = |at: &str, holding: &str| {
            let has_any = |project: &PathBuf| {
                children(&project.join(holding)).is_ok_and(|in_it| !in_it.is_empty())
            };
            children(&home.join(at)).map(|all| all.into_iter().filter(has_any).collect::<Vec<_>>())
        };
        let exact = |mut folders: Vec<PathBuf>| {
            folders.retain(|folder| folder.is_absolute());
            folders.sort();
            folders.dedup();
            Self::Exact(folders.iter().map(|folder| resolved(folder)).collect())
        };
        Ok(match form {
            Conversations::CodexThreads => exact(codex::folders_of_threads(env, home)?),
            Conversations::Marked { at, marker, holding } => {
                let named = |project: &PathBuf| Some(tail(&project.join(marker))?.trim().into());
                exact(projects(at, holding)?.iter().filter_map(named).collect())
            }
            Conversations::Named { at, holding } => {
                let all =
                    at.iter().map(|at| projects(at, holding)).collect::<ItemResult<Vec<_>>>()?;
                Self::Blurred(all.iter().flatten().map(|its| blur(&name_of(its))).collect())
            }
        })
    }

    pub(crate) fn any_in(&self, tree: &Path) -> bool {
        match self {
            Self::Exact(folders) => folders.iter().any(|folder| folder.starts_with(tree)),
            Self::Blurred(names) => names.contains(&blur(&tree.to_string_lossy())),
        }
    }
}

/// The folder that the conversation `id` last worked in.
pub(crate) fn last_folder(record: &RecordedFolder, home: &Path, id: &str) -> Option<PathBuf> {
    if id.contains('/') || id.starts_with('.') {
        return None;
    }
    let dated = |file: PathBuf| Some((modified(&file)?, file));
    let (_, file) = files_at(home, &record.file, id).into_iter().filter_map(dated).max()?;
    folder_in(record, &file)
}

/// For an agent that has a folder for each conversation: the folder that it works in, for each one in which a
/// process has a file open. Copilot CLI keeps its own working folder where it was started.
pub(crate) fn open_ones(
    record: &RecordedFolder,
    home: &Path,
    processes: &ProcessTable,
) -> Vec<(PathBuf, u32)> {
    let Some((all, file)) = record.file.split_once("/{id}/") else { return Vec::new() };
    let all = home.join(all);
    let folder_of = |(used, by): (&Path, &Use)| {
        let id = used.iter().nth(all.iter().count())?;
        Some((resolved(&folder_in(record, &all.join(id).join(file))?), by.pid))
    };
    processes.uses_within(&all).filter_map(folder_of).collect()
}

/// Every conversation's folder, with when its record's own folder was made, where that can be told.
pub(crate) fn all_folders(
    record: &RecordedFolder,
    home: &Path,
) -> Vec<(PathBuf, Option<SystemTime>)> {
    let read = |file: &PathBuf| {
        let began = file.parent()?.metadata().and_then(|folder| folder.created()).ok();
        Some((resolved(&folder_in(record, file)?), began))
    };
    files_at(home, &record.file.replace("{id}", "*"), "").iter().filter_map(read).collect()
}

fn folder_in(record: &RecordedFolder, file: &Path) -> Option<PathBuf> {
    let text = tail(file)?;
    let folder = match file.extension()?.to_str()? {
        "yaml" | "yml" => yaml_value(&text, &record.key),
        _ => text.lines().rev().find_map(|line| value_in(record, line)),
    };
    folder.map(PathBuf::from).filter(|folder| folder.is_absolute())
}

fn value_in(record: &RecordedFolder, line: &str) -> Option<String> {
    let line: Value = serde_json::from_str(line).ok()?;
    let counts = record.when.iter().all(|(key, value)| line[key] == **value);
    line[&record.key].as_str().filter(|_| counts).map(Into::into)
}

fn files_at(home: &Path, pattern: &str, id: &str) -> Vec<PathBuf> {
    let level = |name: &str| match name {
        "*" => NameGlob::any(),
        _ => NameGlob::exactly(name.replace("{id}", id)),
    };
    let levels: Vec<_> = pattern.split('/').map(level).collect();
    Expander(Hidden::OnlyByDot, Links::Followed).paths(home, &levels, |_| true)
}

fn tail(file: &Path) -> Option<String> {
    let mut file = gleaner_fs::open_regular(file).ok()?;
    file.seek(SeekFrom::Start(file.metadata().ok()?.len().saturating_sub(TAIL))).ok()?;
    let mut bytes = Vec::new();
    file.take(TAIL).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// A text at the top level of a YAML file: plain or quoted, and perhaps folded over several lines.
fn yaml_value(text: &str, key: &str) -> Option<String> {
    let mut lines = text.lines();
    let first = lines.find_map(|line| line.strip_prefix(key)?.strip_prefix(':'))?;
    let parts = [first].into_iter().chain(lines.take_while(|line| line.starts_with(' ')));
    let parts: Vec<_> =
        parts.map(str::trim).filter(|part| !["", ">-", "|-"].contains(part)).collect();
    let value = parts.join(" ");
    match value.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\'')) {
        Some(quoted) => Some(quoted.replace("''", "'")),
        None if value.starts_with('"') => serde_json::from_str(&value).ok(),
        None => Some(value),
    }
}

#[cfg(test)]
mod tests {
    use super::yaml_value;

    #[test]
    fn a_path_is_read_however_yaml_spells_it() {
        for (spelled, path) in [
            ("/a/b c", "/a/b c"),
            ("/a/b\n  c", "/a/b c"),
            (">-\n  /a/b\n  c", "/a/b c"),
            ("'/a/it''s #1'", "/a/it's #1"),
            (r#""/a/b: \"c\"""#, "/a/b: \"c\""),
        ] {
            let text = format!("id: 1\ncwd_before: /x\ncwd: {spelled}\nbranch: one\n");
            assert_eq!(yaml_value(&text, "cwd").as_deref(), Some(path));
        }
    }
}
