//! Turns each way in which a command can go wrong into an [`Error`] and an exit status.
//!
//! With `--json`, stdout is one document, and that has an `error` exactly when the status is not 0.
//! A command that has a result to show all the same prints the `error` beside it.

use std::process::ExitCode;

use gleaner_core::text::quote;
use gleaner_core::{Error, ErrorKind, Outcome, Report};

use crate::console;
use crate::json::{Failed, VERSION};

/// On one line, so that it also fits among the lines that `watch --json` prints.
pub fn print(error: Error) {
    let _ = console::print_json_line(&Failed { schema: VERSION, error });
}

pub fn exit_with(error: &Error, json: bool) -> ExitCode {
    console::report_error(error);
    if json {
        print(error.clone());
    }
    ExitCode::from(if error.kind().is_bad_input() { 2 } else { 1 })
}

/// Clap's text has the cause in its first paragraph, and then its tips and the usage.
pub fn of_arguments(error: &clap::Error) -> Error {
    let text = error.render().to_string();
    let mut paragraphs =
        text.split("\n\n").map(|lines| lines.lines().map(str::trim).collect::<Vec<_>>().join(" "));
    let cause = paragraphs.next().unwrap_or_default();
    let message = cause.strip_prefix("error: ").unwrap_or("a command is missing");
    match paragraphs.next() {
        Some(hint) => Error::usage(message).with_hint(hint.trim_start_matches("tip: ")),
        None => Error::usage(message),
    }
}

/// For a command that has done the rest of its work. `None` if there are no `causes`.
pub fn incomplete(causes: impl IntoIterator<Item = String>) -> Option<Error> {
    let mut causes = causes.into_iter();
    let message = match (causes.next()?, causes.count()) {
        (only, 0) => only,
        (first, more) => format!("{first} (and {more} more)"),
    };
    Some(Error::new(ErrorKind::Incomplete, message))
}

pub fn stopped() -> Error {
    Error::new(ErrorKind::Interrupted, "it was stopped before it had finished")
}

pub fn of_report(report: &Report) -> Option<Error> {
    report.has_failures().then(|| incomplete(causes(report)).unwrap_or_else(stopped))
}

/// What went wrong in a run: each item that failed, and each error that belongs to no item.
pub fn causes(receipt: &Report) -> impl Iterator<Item = String> {
    let failed = receipt.items.iter().filter(|item| item.outcome == Some(Outcome::Failed));
    let named = failed.map(|item| {
        let branch = item.branch.as_ref().map(|branch| format!("branch {} in ", quote(branch)));
        format!("{}{}: {}", branch.unwrap_or_default(), quote(&item.path), item.detail)
    });
    named.chain(receipt.errors.iter().cloned())
}
