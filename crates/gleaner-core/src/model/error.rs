//! The error that ends a whole call. What concerns only one item is a [`ItemError`](super::Fault).

use std::path::Path;

use super::failure::{Failure, FailureKind};
use super::item_error::cannot;

/// A result whose error is gleaner's own.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What sort of error it is, for a caller that treats some of them differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An argument, the config or a plan file is wrong. Nothing was changed.
    Usage,
    /// Something could not be done.
    Failed,
    /// Gleaner's own state could not be written for want of space.
    DiskFull,
    /// The observer asked to stop before anything was changed.
    Interrupted,
    /// Another collector is at work, and this one was not to wait.
    Busy,
}

/// What ends a whole call. Its text is for people; a program should look at its [`kind`](Self::kind).
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    failure_kind: FailureKind,
    message: String,
    hint: Option<String>,
}

impl Error {
    /// An error with no hint.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let failure_kind = match kind {
            ErrorKind::Usage => FailureKind::Usage,
            ErrorKind::Failed => FailureKind::Failed,
            ErrorKind::DiskFull => FailureKind::DiskFull,
            ErrorKind::Interrupted => FailureKind::Interrupted,
            ErrorKind::Busy => FailureKind::Busy,
        };
        Self { kind, failure_kind, message: message.into(), hint: None }
    }

    pub(crate) fn config(message: impl Into<String>) -> Self {
        Self { failure_kind: FailureKind::Config, ..Self::usage(message) }
    }

    pub(crate) fn not_found(message: impl Into<String>) -> Self {
        Self { failure_kind: FailureKind::NotFound, ..Self::usage(message) }
    }

    pub(crate) fn conflict(message: impl Into<String>) -> Self {
        Self { failure_kind: FailureKind::Conflict, ..Self::failed(message) }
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
        Self::new(
            if is_full(cause) { ErrorKind::DiskFull } else { ErrorKind::Failed },
            cannot(doing, path, cause),
        )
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

    /// The error as `--json` prints it, whose kinds are finer than [`ErrorKind`].
    pub fn to_failure(&self) -> Failure {
        Failure { kind: self.failure_kind, message: self.message.clone(), hint: self.hint.clone() }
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
