//! Codex's permanent worktrees, its pinned threads, and the threads that have a writer.

use std::collections::{HashMap, HashSet};
use std::fmt::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::{Connection, OpenFlags};
use serde::Deserialize;

use super::reader::{Probe, at, children, files_ending, json, name_of, session_is};
use crate::git::layout::Checkout;
use crate::holds::signs::Effect;
use crate::model::error::if_present;
use crate::model::paths::resolved;
use crate::model::reason::{Doing, Owner};
use crate::model::{Answer, Environment, Fault, Reason, cannot};

/// The sidebar section that holds the pinned threads.
const PINNED_SECTION: &str = "01984de2-8f74-7c91-a3b2-5c5e937cf318";

struct Thread {
    id: String,
    folder: PathBuf,
    is_pinned: bool,
}

#[derive(Default, Deserialize)]
struct AppState {
    #[serde(rename = "pinned-thread-ids", default)]
    pinned: HashSet<String>,
    /// The folders of its projects, as older versions of the app list them.
    #[serde(rename = "electron-saved-workspace-roots")]
    saved_roots: Option<Vec<PathBuf>>,
    #[serde(rename = "local-projects")]
    projects: Option<HashMap<String, Project>>,
}

#[derive(Deserialize)]
struct Project {
    #[serde(rename = "rootPaths", default)]
    roots: Vec<PathBuf>,
}

/// Of `config.toml`.
#[derive(Deserialize)]
struct Settings {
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

pub(super) fn probe(probe: &mut Probe) {
    let read = report_all(probe);
    probe.or_hold_all(read);
}

fn report_all(probe: &mut Probe) -> Answer<()> {
    // First, so that the database already has each thread that is found here.
    let writing = threads_with_a_writer(probe)?;
    let settings = settings(&probe.home)?;
    let app = json::<AppState>(&probe.home.join(".codex-global-state.json"))?.unwrap_or_default();
    let database = database(probe.env, &probe.home, &settings)?;
    let (threads, mut projects) = match &database {
        Some(file) => read_database(file).map_err(|error| cannot("read", file, &error))?,
        None => Default::default(),
    };
    projects.extend(app.saved_roots.into_iter().flatten());
    projects.extend(app.projects.into_iter().flatten().flat_map(|(_, project)| project.roots));
    report_permanent_worktrees(probe, &settings, &projects);
    report_threads(probe, threads, &writing, app.pinned, database.is_some())
}

pub(super) fn folders_of_threads(env: &Environment, home: &Path) -> Answer<Vec<PathBuf>> {
    let Some(file) = database(env, home, &settings(home)?)? else { return Ok(Vec::new()) };
    let (threads, _) = read_database(&file).map_err(|error| cannot("read", &file, &error))?;
    Ok(threads.into_iter().map(|thread| thread.folder).collect())
}

/// Codex makes a worktree permanent by making it a project. Every other folder that was ever opened
/// is a project too, so this counts only for the worktrees that Codex made.
fn report_permanent_worktrees(probe: &mut Probe, settings: &Settings, projects: &[PathBuf]) {
    let moved = settings.desktop.worktree_root.iter().filter(|path| path.is_absolute());
    let places: Vec<_> =
        moved.chain([&probe.home.join("worktrees")]).map(|place| resolved(place)).collect();
    let is_main =
        |root| Checkout::at(root).is_ok_and(|found| found.is_some_and(|its| !its.is_linked()));
    let effect = Effect::Keeps(Reason::PermanentCodexWorktree);
    let projects = projects.iter().filter(|path| path.is_absolute()).map(|path| resolved(path));
    for project in &projects.collect::<Vec<_>>() {
        let tree = Checkout::root_around(project)
            .filter(|&root| places.iter().any(|place| root.starts_with(place)) && !is_main(root));
        probe.report(tree.and_then(at), &effect, None);
    }
}

fn report_threads(
    probe: &mut Probe,
    mut threads: Vec<Thread>,
    writing: &HashSet<String>,
    mut pinned: HashSet<String>,
    has_database: bool,
) -> Answer<()> {
    pinned.extend(threads.iter().filter(|thread| thread.is_pinned).map(|thread| thread.id.clone()));
    if pinned.is_empty() && writing.is_empty() {
        return Ok(());
    }
    threads.extend(owners_of_worktrees(&probe.home)?);
    for Thread { id, folder, .. } in &threads {
        for (threads, doing) in [(writing, Doing::Running), (&pinned, Doing::Pinned)] {
            if threads.contains(id) {
                probe.report(at(folder), &session_is(&Owner::Codex(id.clone()), doing), Some(id));
            }
        }
    }
    // A pin that the database does not know is of a thread that was deleted, or that is not local.
    let must_be_placed = writing.iter().chain(pinned.iter().filter(|_| !has_database));
    match must_be_placed.filter(|id| threads.iter().all(|thread| thread.id != **id)).min() {
        Some(id) => Err(Fault::UnplacedThread(id.clone())),
        None => Ok(()),
    }
}

fn threads_with_a_writer(probe: &Probe) -> Answer<HashSet<String>> {
    let folder = probe.home.join("thread-writer-locks");
    let coordination = folder.join(".coordination.lock");
    let mut ids = HashSet::new();
    for path in files_ending(&folder, "lock")? {
        let is_held = gleaner_fs::open_regular(&path)
            .and_then(|file| probe.locks.is_held(&file, Some(&coordination)));
        if if_present(is_held).map_err(|error| cannot("test the lock on", &path, &error))?
            == Some(true)
        {
            ids.insert(name_of(&path.with_extension("")));
        }
    }
    Ok(ids)
}

fn owners_of_worktrees(home: &Path) -> Answer<Vec<Thread>> {
    let mut threads = Vec::new();
    for slot in children(&home.join("worktrees"))? {
        for folder in children(&slot)? {
            let Ok(Some(checkout)) = Checkout::at(&resolved(&folder)) else { continue };
            let owner = json::<ThreadFile>(&checkout.git_dir.join("codex-thread.json"))?
                .and_then(|owner| owner.id);
            threads.extend(owner.map(|id| Thread { id, folder, is_pinned: false }));
        }
    }
    Ok(threads)
}

fn settings(home: &Path) -> Answer<Settings> {
    let file = home.join("config.toml");
    let bytes = if_present(gleaner_fs::read_bounded(&file, 16 << 20))
        .map_err(|error| cannot("read", &file, &error))?;
    toml::from_slice(&bytes.unwrap_or_default())
        .map_err(|error| cannot("understand", &file, &error.message()))
}

/// The `state_N.sqlite` with the highest N.
fn database(env: &Environment, home: &Path, settings: &Settings) -> Answer<Option<PathBuf>> {
    let configured = settings.sqlite_home.as_ref().map(|folder| match folder.strip_prefix("~") {
        Ok(below) => env.home().join(below),
        Err(_) => home.join(folder),
    });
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
    Ok((read_threads(&connection)?, projects))
}

fn read_threads(connection: &Connection) -> rusqlite::Result<Vec<Thread>> {
    let columns: HashSet<String> = connection
        .prepare("SELECT name FROM pragma_table_info('threads')")?
        .query_map([], |row| row.get(0))?
        .collect::<Result<_, _>>()?;
    // Older versions have neither column.
    let column = |name| if columns.contains(name) { name } else { "NULL" };
    let (flag, section) = (column("is_pinned"), column("thread_section_id"));
    let mut query = connection.prepare(&format!(
        "SELECT id, cwd, coalesce({flag} != 0, 0) OR {section} IS ? FROM threads"
    ))?;
    let rows = query.query_map([PINNED_SECTION], |row| {
        Ok(Thread {
            id: row.get(0)?,
            folder: row.get::<_, String>(1)?.into(),
            is_pinned: row.get(2)?,
        })
    })?;
    rows.collect()
}

/// Opens a database so that no file is made or changed: merely read-only, SQLite would create the
/// `-wal` and `-shm` files, and write to the second.
fn open_untouched(file: &Path) -> rusqlite::Result<Connection> {
    let has = |suffix| file.with_extension(format!("sqlite-{suffix}")).exists();
    let mut uri = String::from("file:");
    for byte in file.as_os_str().as_bytes() {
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
