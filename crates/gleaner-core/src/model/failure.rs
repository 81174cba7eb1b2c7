//! An error as another program sees it: the `error` member of the JSON that gleaner prints.

use schemars::JsonSchema;
use serde::Serialize;

/// What sort of failure it is. A name keeps its meaning, and later releases may add names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum FailureKind {
    /// An argument or a plan file is wrong, or there is nobody to ask. Nothing was changed.
    Usage,
    /// A config file cannot be read, or has a mistake. Nothing was changed.
    Config,
    /// There is no session, store, run or shelf entry of that name.
    NotFound,
    /// The session is not in a state that allows this: its id is taken, or it has ended.
    Conflict,
    /// Another collector is at work, and this one was not to wait.
    Busy,
    /// Gleaner's own state could not be written for want of space.
    DiskFull,
    /// A signal stopped the command.
    Interrupted,
    /// The command ran and a part of it failed. The rest of the document is its usual result.
    Incomplete,
    /// Something else could not be done.
    Failed,
}

/// Why a command did not succeed.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Failure {
    /// What a program should look at.
    pub kind: FailureKind,
    /// The cause, for people. Its wording may change.
    pub message: String,
    /// What the user can do about it.
    pub hint: Option<String>,
}

impl Failure {
    /// A failure with no hint.
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), hint: None }
    }
}
