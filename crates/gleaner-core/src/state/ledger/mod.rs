//! Gleaner's own records, in SQLite.
//!
//! The file appears whole or not at all, so an empty one is damage and never "no pins". It uses a
//! rollback journal, because reading a write-ahead log needs free space. For the same reason a file
//! of an older format is read as it is, and upgraded by the first write.

pub(crate) mod forges;
pub(crate) mod mounts;
pub(crate) mod pins;
pub(crate) mod reclaimed;
mod run_parts;
pub(crate) mod runs;
pub(crate) mod sessions;
pub(crate) mod stored_receipt;

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use gleaner_fs::{as_path, bytes_of};
use jiff::Timestamp;
use rusqlite::{
    Connection, ErrorCode, OpenFlags, OptionalExtension, Params, Row, Transaction,
    TransactionBehavior,
};

use crate::model::error::if_present;
use crate::model::report::system_time;
use crate::model::text::quote;
use crate::model::{Environment, Error, ErrorKind, OrCannot, Result};
use crate::state::StateDir;

/// Each takes the format one version further. A released one is never edited. Since an older file is
/// read as it is, a migration may only add, and a query must do without what it adds.
const MIGRATIONS: &[&str] = &[include_str!("schema_1.sql"), include_str!("schema_2.sql")];

/// How long receipts, and what forges have said, are kept.
const KEPT_MILLISECONDS: i64 = 90 * 24 * 60 * 60 * 1000;

const PATIENCE: Duration = Duration::from_mins(2);

pub(crate) struct Ledger {
    connection: Connection,
    file: PathBuf,
}

impl Ledger {
    /// `None` if nothing was ever recorded. Creates nothing.
    pub(crate) fn open_existing(env: &Environment) -> Result<Option<Self>> {
        let file = StateDir::of(env).ledger();
        match if_present(file.symlink_metadata()).or_fail("read", &file)? {
            None => Ok(None),
            Some(_) if !file.is_file() => Err(damaged(&file, &"not a regular file")),
            Some(_) => Self::connect(file).and_then(Self::checked).map(Some),
        }
    }

    pub(crate) fn open(env: &Environment) -> Result<Self> {
        if let Some(ledger) = Self::open_existing(env)? {
            return Ok(ledger);
        }
        let (folder, file) = (env.state_folder(), StateDir::of(env).ledger());
        gleaner_fs::create_private_folder(&folder).or_fail("create", &file)?;
        let draft = tempfile::NamedTempFile::with_prefix_in(gleaner_fs::DRAFT_PREFIX, folder);
        let draft = draft.or_fail("create", &file)?.into_temp_path();
        Self::connect(draft.to_path_buf())?.write(|_| Ok(()))?;
        match draft.persist_noclobber(&file) {
            Err(lost) if lost.error.kind() != std::io::ErrorKind::AlreadyExists => {
                Err(Error::io("create", &file, &lost.error))
            }
            _ => Self::connect(file).and_then(Self::checked),
        }
    }

    fn connect(file: PathBuf) -> Result<Self> {
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(&file, flags)
            .and_then(|connection| connection.busy_timeout(PATIENCE).map(|()| connection))
            .map_err(|error| explain(&file, &error))?;
        Ok(Self { connection, file })
    }

    fn checked(self) -> Result<Self> {
        match self.read(version)? {
            0 => Err(damaged(&self.file, &"it is empty")),
            known if known <= MIGRATIONS.len() => Ok(self),
            newer => Err(Error::failed(format!(
                "the ledger {} has format {newer}, and this gleaner knows only up to {}",
                quote(&self.file),
                MIGRATIONS.len()
            ))
            .with_hint("upgrade gleaner")),
        }
    }

    /// Reads every page, where a query reads only those that it needs.
    pub(crate) fn verify(&self) -> Result<()> {
        let first_complaint = |connection: &Connection| {
            connection.pragma_query_value(None, "integrity_check", |row| row.get::<_, String>(0))
        };
        match self.read(first_complaint)?.as_str() {
            "ok" => Ok(()),
            complaint => Err(damaged(&self.file, &complaint.replace('\n', " "))),
        }
    }

    fn read<T>(&self, query: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        query(&self.connection).map_err(|error| explain(&self.file, &error))
    }

    fn rows<T>(&self, query: &str, values: impl Params, read: impl ReadRow<T>) -> Result<Vec<T>> {
        self.read(|connection| connection.prepare(query)?.query_map(values, read)?.collect())
    }

    fn row<T>(&self, query: &str, values: impl Params, read: impl ReadRow<T>) -> Result<Option<T>> {
        self.read(|connection| connection.query_row(query, values, read).optional())
    }

    /// Returns how many rows it has changed.
    fn execute(&self, statement: &str, values: impl Params) -> Result<usize> {
        self.write(|connection| connection.execute(statement, values))
    }

    /// Runs `statement` once for each of `all`, in one transaction. With none, nothing is written.
    fn execute_each(&self, statement: &str, all: impl Iterator<Item: Params>) -> Result<()> {
        let mut all = all.peekable();
        if all.peek().is_none() {
            return Ok(());
        }
        self.write(|connection| {
            let mut statement = connection.prepare(statement)?;
            all.try_for_each(|values| statement.execute(values).map(drop))
        })
    }

    /// Takes the write lock at the start, so that waiting for it can never deadlock.
    fn write<T>(&self, change: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        self.read(|connection| {
            let transaction =
                Transaction::new_unchecked(connection, TransactionBehavior::Immediate)?;
            migrate(&transaction)?;
            let value = change(&transaction)?;
            transaction.commit().map(|()| value)
        })
    }
}

trait ReadRow<T>: FnMut(&Row) -> rusqlite::Result<T> {}

impl<T, F: FnMut(&Row) -> rusqlite::Result<T>> ReadRow<T> for F {}

fn migrate(transaction: &Transaction) -> rusqlite::Result<()> {
    for (number, migration) in (1..).zip(MIGRATIONS).skip(version(transaction)?) {
        transaction.execute_batch(migration)?;
        transaction.pragma_update(None, "user_version", number)?;
    }
    Ok(())
}

fn version(connection: &Connection) -> rusqlite::Result<usize> {
    connection
        .pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))
        .map(|version| version as usize)
}

fn explain(file: &Path, error: &rusqlite::Error) -> Error {
    let message = format!("cannot use the ledger {}: {error}", quote(file));
    let is_full =
        || Some(gleaner_fs::Volume::at(file.parent()?).ok()?.space().ok()?.available < 1 << 20);
    match error.sqlite_error_code() {
        Some(ErrorCode::DiskFull) => Error::new(ErrorKind::DiskFull, message),
        // This is how failing to create the journal shows.
        Some(ErrorCode::CannotOpen | ErrorCode::SystemIoFailure) if is_full() == Some(true) => {
            Error::new(ErrorKind::DiskFull, message)
        }
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase | ErrorCode::Unknown) | None => {
            damaged(file, error)
        }
        Some(_) => Error::failed(message),
    }
}

fn damaged(file: &Path, cause: &dyn std::fmt::Display) -> Error {
    Error::failed(format!("the ledger {} is damaged: {cause}", quote(file)))
        .with_hint("restore it from a backup, or move it away and pin again what you had pinned")
}

pub(super) fn blob(path: &Path) -> &[u8] {
    bytes_of(path)
}

#[expect(clippy::needless_pass_by_value, reason = "a row gives its bytes away")]
fn path_from(blob: Vec<u8>) -> PathBuf {
    as_path(&blob).into()
}

fn milliseconds(time: SystemTime) -> i64 {
    crate::model::report::timestamp(time).as_millisecond()
}

fn time_from(milliseconds: i64) -> SystemTime {
    system_time(Timestamp::from_millisecond(milliseconds).unwrap_or(Timestamp::MAX))
}

fn to_json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("records are plain data")
}

fn from_json<T: serde::de::DeserializeOwned>(row: &Row, column: &str) -> rusqlite::Result<T> {
    let unreadable = |error: serde_json::Error| {
        rusqlite::Error::FromSqlConversionFailure(0, rusqlite::types::Type::Text, error.into())
    };
    serde_json::from_str(&row.get::<_, String>(column)?).map_err(unreadable)
}
