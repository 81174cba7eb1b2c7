//! The error that ends a whole call. What concerns only one item is an [`ItemError`](super::ItemError).
//!
//! It is also the `error` member of the JSON, whose schema and clients know it as `Failure`.

use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;

use super::item_error::cannot;

/// A result whose error is gleaner's own.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What sort of failure it is. A name keeps its meaning, and later releases may add names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(rename = "FailureKind")]
#[non_exhaustive]
pub enum ErrorKind {
    /// An argument or a plan file is wrong, or there is nobody to ask. Nothing was changed.
    Usage,
    /// A config file cannot be read, or has a mistake. Nothing was changed.
    Config,
    /// There is no session, store, run or shelf entry of that name.
    NotFound,
    /// The session is not in a state that allows this: its id is taken, or it has ended.
    Conflict,
    /// Another gleaner is at work, and this one was not to wait.
    Busy,
    /// Gleaner's own state could not be written for want of space.
    DiskFull,
    /// A signal, or the observer, stopped the command.
    Interrupted,
    /// The command ran and a part of it failed. The rest of the document is its usual result.
    Incomplete,
    /// Something else could not be done.
    Failed,
}

impl ErrorKind {
    /// Whether the caller's input is wrong: an argument, the config or a name. Nothing was changed.
    pub fn is_bad_input(self) -> bool {
        matches!(self, Self::Usage | Self::Config | Self::NotFound)
    }
}

/// Why a command did not succeed.
#[derive(Clone, Debug, thiserror::Error, Serialize, JsonSchema)]
#[error("{message}")]
#[schemars(rename = "Failure")]
pub struct Error {
    /// What a program should look at.
    kind: ErrorKind,
    /// The cause, for people. Its wording may change.
    message: String,
    /// What the user can do about it.
    hint: Option<String>,
}

impl Error {
    /// An error with no hint.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), hint: None }
    }

    pub(crate) fn config(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Config, message)
    }

    pub(crate) fn not_found(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::NotFound, message)
    }

    pub(crate) fn conflict(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Conflict, message)
    }

    /// An error of the kind [`ErrorKind::Usage`].
    pub fn usage(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Usage, message)
    }

    /// An error of the kind [`ErrorKind::Failed`].
    pub fn failed(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Failed, message)
    }

    pub(crate) fn stopped() -> Self {
        Self::new(ErrorKind::Interrupted, "stopped; nothing was changed")
    }

    pub(crate) fn io(doing: &'static str, path: &Path, cause: &std::io::Error) -> Self {
        let kind = if is_full(cause) { ErrorKind::DiskFull } else { ErrorKind::Failed };
        Self::new(kind, cannot(doing, path, cause))
    }

    /// Adds the next step that the user can take.
    #[must_use]
    pub fn with_hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    /// What sort of error it is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// What the user can do about it.
    pub fn hint(&self) -> Option<&str> {
        self.hint.as_deref()
    }
}

pub(crate) fn is_full(error: &std::io::Error) -> bool {
    matches!(error.kind(), std::io::ErrorKind::StorageFull | std::io::ErrorKind::QuotaExceeded)
}

/// Turns "there is no such file" into `None`, and leaves every other error one.
pub(crate) fn if_present<T>(result: std::io::Result<T>) -> std::io::Result<Option<T>> {
    use std::io::ErrorKind::{NotADirectory, NotFound};
    match result {
        Ok(value) => Ok(Some(value)),
        Err(error) if matches!(error.kind(), NotFound | NotADirectory) => Ok(None),
        Err(error) => Err(error),
    }
}

/// A full disk is when gleaner is needed most, so it goes on without what it cannot write yet.
pub(crate) fn unless_full<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::DiskFull => Ok(None),
        other => other.map(Some),
    }
}
