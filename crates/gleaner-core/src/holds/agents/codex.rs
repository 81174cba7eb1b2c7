//! Codex's permanent worktrees, its pinned threads, the threads that have a writer, and when each was
//! last at work in a worktree.

use std::collections::{HashMap, HashSet};
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use gleaner_fs::bytes_of;
use rusqlite::{Connection, OpenFlags};
use serde::Deserialize;
use serde_json::Value;

use super::reader::{
    AgentReader, activity_in, at, children, files_ending, json, name_of, session_is,
};
use crate::git::layout::{Checkout, registered_worktrees};
use crate::holds::claims::{Effect, Target};
use crate::model::error::if_present;
use crate::model::paths::{read_if_present, resolved};
use crate::model::reason::{Doing, Owner};
use crate::model::{Environment, ItemError, ItemResult, Reason, cannot};

/// The sidebar section that holds the pinned threads.
const PINNED_SECTION: &str = "01984de2-8f74-7c91-a3b2-5c5e937cf318";

/// A thread can be listed with several folders: the one it runs in, and the worktrees that it has.
#[derive(Default)]
struct Thread {
    id: String,
    folder: PathBuf,
    is_pinned: bool,
    archived: Option<SystemTime>,
    /// Its transcript.
    rollout: Option<PathBuf>,
}

#[derive(Default, Deserialize)]
struct AppState {
    #[serde(rename = "pinned-thread-ids", default)]
    pinned: HashSet<String>,
    /// The folders of its projects, as older versions of the app list them.
    #[serde(rename = "electron-saved-workspace-roots")]
    saved_roots: Option<Vec<PathBuf>>,
    #[serde(rename = "local-projects")]
    projects: Option<HashMap<String, AppProject>>,
}

#[derive(Deserialize)]
struct AppProject {
    #[serde(rename = "rootPaths", default)]
    roots: Vec<PathBuf>,
}

/// Of `config.toml`.
#[derive(Deserialize)]
struct ConfigToml {
    sqlite_home: Option<PathBuf>,
    #[serde(default)]
    desktop: Desktop,
}

#[derive(Default, Deserialize)]
struct Desktop {
    #[serde(rename = "git-worktree-root")]
    worktree_root: Option<PathBuf>,
}

#[derive(Deserialize)]
struct ThreadFile {
    #[serde(rename = "ownerThreadId")]
    id: Option<String>,
}

pub(super) fn read_claims(reader: &mut AgentReader) {
    let read = report_all(reader);
    reader.or_hold_all(read);
}

fn report_all(reader: &mut AgentReader) -> ItemResult<()> {
    // First, so that the database already has each thread that is found here.
    let writing = threads_with_a_writer(reader)?;
    let settings = settings(&reader.home)?;
    let app = json::<AppState>(&reader.home.join(".codex-global-state.json"))?.unwrap_or_default();
    let database = database(reader.env, &reader.home, &settings)?;
    let (threads, mut projects) = match &database {
        Some(file) => read_database(file).map_err(|error| cannot("read", file, &error))?,
        None => Default::default(),
    };
    projects.extend(app.saved_roots.into_iter().flatten());
    projects.extend(app.projects.into_iter().flatten().flat_map(|(_, project)| project.roots));
    let moved = settings.desktop.worktree_root.map(|root| path_in(reader.env, &reader.home, &root));
    let pools = moved.into_iter().chain([reader.home.join("worktrees")]);
    let pools: Vec<_> = pools.map(|pool| resolved(&pool)).collect();
    report_permanent_worktrees(reader, &pools, &projects);
    report_activity(reader, &threads);
    report_archived(reader, &threads);
    report_threads(reader, threads, &pools, &writing, app.pinned, database.is_some())
}

pub(super) fn folders_of_threads(env: &Environment, home: &Path) -> ItemResult<Vec<PathBuf>> {
    let Some(file) = database(env, home, &settings(home)?)? else { return Ok(Vec::new()) };
    let threads = open_untouched(&file).and_then(|connection| read_threads(&connection));
    let threads = threads.map_err(|error| cannot("read", &file, &error))?;
    Ok(threads.into_iter().map(|thread| thread.folder).collect())
}

/// Codex makes a worktree permanent by making it a project. Every other folder that was ever opened
/// is a project too, so this counts only for the worktrees that Codex made.
fn report_permanent_worktrees(reader: &mut AgentReader, pools: &[PathBuf], projects: &[PathBuf]) {
    let is_main =
        |root| Checkout::at(root).is_ok_and(|found| found.is_some_and(|its| !its.is_linked()));
    let effect = Effect::Keeps(Reason::PermanentCodexWorktree);
    let projects = projects.iter().filter(|path| path.is_absolute()).map(|path| resolved(path));
    for project in &projects.collect::<Vec<_>>() {
        let tree = Checkout::root_around(project)
            .filter(|&root| pools.iter().any(|pool| root.starts_with(pool)) && !is_main(root));
        reader.report(tree.and_then(at), &effect, None);
    }
}

/// A thread that only reads leaves no trace in its tree, but its transcript grows.
fn report_activity(reader: &mut AgentReader, threads: &[Thread]) {
    let mut rollouts: HashMap<&Path, Vec<&Path>> = HashMap::new();
    for Thread { folder, rollout, .. } in threads {
        rollouts.entry(folder).or_default().extend(rollout.as_deref());
    }
    let is_in_a_worktree = |folder: &Path| {
        folder.is_absolute()
            && folder.exists()
            && Checkout::root_around(folder).is_some_and(|root| root.join(".git").is_file())
    };
    for (folder, rollouts) in rollouts.into_iter().filter(|(folder, _)| is_in_a_worktree(folder)) {
        if let Some(effect) = activity_in(rollouts, reader.horizon) {
            reader.report(at(folder), &effect, None);
        }
    }
}

/// The worktrees of which the user has archived every thread.
fn report_archived(reader: &mut AgentReader, threads: &[Thread]) {
    if threads.iter().all(|thread| thread.archived.is_none()) {
        return;
    }
    let (mut roots, mut trees) = (HashMap::new(), HashMap::<PathBuf, Option<SystemTime>>::new());
    for Thread { folder, archived, .. } in threads.iter().filter(|it| it.folder.is_absolute()) {
        let root = || Checkout::root_around(&resolved(folder)).map(Path::to_owned);
        if let Some(root) = roots.entry(folder).or_insert_with(root) {
            let last = trees.entry(root.clone()).or_insert(*archived);
            *last = last.zip(*archived).map(|(last, own)| last.max(own));
        }
    }
    for (tree, moment) in trees.into_iter().filter_map(|(tree, moment)| Some((tree, moment?))) {
        reader.report([Target::Tree(tree)], &Effect::Archived(moment), None);
    }
}

fn report_threads(
    reader: &mut AgentReader,
    mut threads: Vec<Thread>,
    pools: &[PathBuf],
    writing: &HashSet<String>,
    mut pinned: HashSet<String>,
    has_database: bool,
) -> ItemResult<()> {
    pinned.extend(threads.iter().filter(|thread| thread.is_pinned).map(|thread| thread.id.clone()));
    if pinned.is_empty() && writing.is_empty() {
        return Ok(());
    }
    let holding = threads.iter().filter(|it| pinned.contains(&it.id) || writing.contains(&it.id));
    let mut worktrees = worktrees_beside(holding.map(|thread| &*thread.folder));
    for pool in pools {
        worktrees.extend(worktrees_in(pool, pool.starts_with(&reader.home))?);
    }
    threads.extend(owners_of(worktrees)?);
    for Thread { id, folder, .. } in &threads {
        for (threads, doing) in [(writing, Doing::Running), (&pinned, Doing::Pinned)] {
            if threads.contains(id) {
                reader.report(at(folder), &session_is(&Owner::Codex(id.clone()), doing), Some(id));
            }
        }
    }
    // A pin that the database does not know is of a thread that was deleted, or that is not local.
    let must_be_placed = writing.iter().chain(pinned.iter().filter(|_| !has_database));
    match must_be_placed.filter(|id| threads.iter().all(|thread| thread.id != **id)).min() {
        Some(id) => Err(ItemError::UnplacedThread(id.clone())),
        None => Ok(()),
    }
}

fn threads_with_a_writer(reader: &AgentReader) -> ItemResult<HashSet<String>> {
    let folder = reader.home.join("thread-writer-locks");
    let coordination = folder.join(".coordination.lock");
    let mut ids = HashSet::new();
    for path in files_ending(&folder, "lock")? {
        let is_held = gleaner_fs::open_regular(&path)
            .and_then(|file| reader.locks.is_held(&file, Some(&coordination)));
        if if_present(is_held).map_err(|error| cannot("test the lock on", &path, &error))?
            == Some(true)
        {
            ids.insert(name_of(&path.with_extension("")));
        }
    }
    Ok(ids)
}

/// The worktrees of the repositories around `folders`, wherever the pool was when they were made.
fn worktrees_beside<'a>(folders: impl Iterator<Item = &'a Path>) -> HashSet<PathBuf> {
    let repository = |folder: &Path| {
        Some(Checkout::at(Checkout::root_around(&resolved(folder))?).ok()??.common_dir)
    };
    let repositories: HashSet<_> =
        folders.filter(|folder| folder.is_absolute()).filter_map(repository).collect();
    repositories.iter().flat_map(|its| registered_worktrees(its).unwrap_or_default()).collect()
}

/// A pool that is not Codex's own folder may have anything else in it, too.
fn worktrees_in(pool: &Path, is_own: bool) -> ItemResult<Vec<PathBuf>> {
    let is_slot = |name: String| name.len() == 4 && name.bytes().all(|it| it.is_ascii_hexdigit());
    let slots = children(pool)?.into_iter().filter(|slot| is_own || is_slot(name_of(slot)));
    Ok(slots.map(|slot| children(&slot)).collect::<ItemResult<Vec<_>>>()?.concat())
}

fn owners_of(worktrees: HashSet<PathBuf>) -> ItemResult<Vec<Thread>> {
    let mut threads = Vec::new();
    for folder in worktrees {
        let Ok(Some(checkout)) = Checkout::at(&resolved(&folder)) else { continue };
        let owner = json::<ThreadFile>(&checkout.git_dir.join("codex-thread.json"))?
            .and_then(|owner| owner.id);
        threads.extend(owner.map(|id| Thread { id, folder, ..Thread::default() }));
    }
    Ok(threads)
}

/// Where a `setting` of the Codex in `home` leads.
fn path_in(env: &Environment, home: &Path, setting: &Path) -> PathBuf {
    setting.strip_prefix("~").map_or_else(|_| home.join(setting), |below| env.home().join(below))
}

fn settings(home: &Path) -> ItemResult<ConfigToml> {
    let file = home.join("config.toml");
    let bytes = read_if_present(&file, 16 << 20)?;
    toml::from_slice(&bytes.unwrap_or_default())
        .map_err(|error| cannot("understand", &file, &error.message()))
}

/// The `state_N.sqlite` with the highest N.
fn database(env: &Environment, home: &Path, settings: &ConfigToml) -> ItemResult<Option<PathBuf>> {
    let configured = settings.sqlite_home.as_ref().map(|folder| path_in(env, home, folder));
    let folder = configured.or(env.folder_variable("CODEX_SQLITE_HOME").map(Into::into));
    let version = |path: &Path| {
        name_of(path).strip_prefix("state_")?.strip_suffix(".sqlite")?.parse::<u32>().ok()
    };
    let files = children(folder.as_deref().unwrap_or(home))?.into_iter();
    Ok(files.filter_map(|path| Some((version(&path)?, path))).max().map(|(_, path)| path))
}

/// The threads, and the folders of the projects.
fn read_database(file: &Path) -> rusqlite::Result<(Vec<Thread>, Vec<PathBuf>)> {
    let connection = open_untouched(file)?;
    let mut projects = Vec::new();
    // Older versions keep their projects in the app's state alone.
    if connection.table_exists(None, "project_roots")? {
        let mut query = connection.prepare("SELECT path FROM project_roots")?;
        let paths = query.query_map([], |row| row.get::<_, String>(0).map(PathBuf::from))?;
        projects = paths.collect::<Result<_, _>>()?;
    }
    let mut threads = read_threads(&connection)?;
    let attached = read_attached(&connection, &threads)?;
    threads.extend(attached);
    Ok((threads, projects))
}

/// The worktrees that threads have made or taken over, while they themselves run elsewhere.
fn read_attached(connection: &Connection, threads: &[Thread]) -> rusqlite::Result<Vec<Thread>> {
    let by_id: HashMap<_, _> = threads.iter().map(|it| (&it.id, it)).collect();
    let mut attached = Vec::new();
    // The first is what older versions call it.
    for noun in ["artifact", "attachment"] {
        let table = format!("thread_{noun}s");
        if !connection.table_exists(None, &*table)? {
            continue;
        }
        let mut query = connection.prepare(&format!(
            "SELECT thread_id, identity_key, payload FROM {table} WHERE {noun}_type = 'worktree'"
        ))?;
        let mut rows = query.query([])?;
        while let Some(row) = rows.next()? {
            let (id, key, payload): (String, String, String) = row.try_into()?;
            let payload: Value = serde_json::from_str(&payload).unwrap_or_default();
            let folders = [payload["root"].as_str(), payload["workspaceRoot"].as_str(), Some(&key)];
            attached.extend(folders.into_iter().flatten().map(|folder| Thread {
                id: id.clone(),
                folder: folder.into(),
                is_pinned: false,
                archived: by_id.get(&id).and_then(|its| its.archived),
                rollout: by_id.get(&id).and_then(|its| its.rollout.clone()),
            }));
        }
    }
    Ok(attached)
}

fn read_threads(connection: &Connection) -> rusqlite::Result<Vec<Thread>> {
    let columns: HashSet<String> = connection
        .prepare("SELECT name FROM pragma_table_info('threads')")?
        .query_map([], |row| row.get(0))?
        .collect::<Result<_, _>>()?;
    // Older versions lack some columns.
    let column = |name| if columns.contains(name) { name } else { "NULL" };
    let (flag, section) = (column("is_pinned"), column("thread_section_id"));
    let rollout = column("rollout_path");
    let (is_archived, archived_at) = (column("archived"), column("archived_at"));
    let mut query = connection.prepare(&format!(
        "SELECT id, cwd, coalesce({flag} != 0, 0) OR {section} IS ?, {rollout},
         iif({is_archived} != 0, CAST({archived_at} AS INTEGER), NULL) FROM threads"
    ))?;
    let rows = query.query_map([PINNED_SECTION], |row| {
        Ok(Thread {
            id: row.get(0)?,
            folder: row.get::<_, String>(1)?.into(),
            is_pinned: row.get(2)?,
            // It is cut to the second, and Codex writes the transcript's last lines in that second.
            archived: (row.get::<_, Option<u32>>(4).unwrap_or_default()).map(|seconds| {
                SystemTime::UNIX_EPOCH + Duration::from_secs(u64::from(seconds) + 1)
            }),
            rollout: row.get::<_, Option<String>>(3)?.map(Into::into),
        })
    })?;
    rows.collect()
}

/// Opens a database so that no file is made or changed: merely read-only, SQLite would create the
/// `-wal` and `-shm` files, and write to the second.
fn open_untouched(file: &Path) -> rusqlite::Result<Connection> {
    let has = |suffix| file.with_extension(format!("sqlite-{suffix}")).exists();
    let mut uri = String::from("file:");
    for byte in bytes_of(file) {
        let _ = write!(uri, "%{byte:02x}");
    }
    let is_unindexed_log = has("wal") && !has("shm");
    uri += if is_unindexed_log {
        "?vfs=unix-none"
    } else if has("wal") || has("journal") {
        "?readonly_shm=1"
    } else {
        "?immutable=1"
    };
    if !file.is_file() {
        return Err(rusqlite::Error::InvalidPath(file.to_owned()));
    }
    let connection = Connection::open_with_flags(
        uri,
        OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI,
    )?;
    connection.busy_timeout(Duration::from_secs(2))?;
    if is_unindexed_log {
        // With no locks behind it, this only keeps the log's index in memory.
        connection.pragma_update(None, "locking_mode", "exclusive")?;
    }
    Ok(connection)
}
