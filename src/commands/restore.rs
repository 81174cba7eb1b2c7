use std::path::PathBuf;
use std::process::ExitCode;

use gleaner_core::text::quote;
use gleaner_core::{
    Error, ErrorKind, Rebuild, RebuildOutcome, Restoration, RestoreOutcome, Result, internal,
};

use super::Context;
use crate::progress::Progress;
use crate::{console, failure, render};

/// Bring back the tree or conversation that was at a path, and rebuild a tree's outputs
#[derive(clap::Args)]
#[command(after_help = "Example:\n  gleaner restore ~/.codex/worktrees/a1b2/shop")]
pub struct Restore {
    /// A tree or anything in it, one output, a conversation, or a folder of trees [default: the tree you are in]
    path: Option<PathBuf>,
    /// Rebuild nothing: accept things as they are, and stop reporting what is missing or different
    #[arg(long)]
    forget: bool,
    /// Only bring back what was at PATH, and so run none of the project's code
    #[arg(long, requires = "path", conflicts_with = "forget")]
    no_rebuild: bool,
}

impl Restore {
    pub(super) fn run(self, context: &Context) -> Result<ExitCode> {
        let (gleaner, path) = (&context.gleaner, self.path.as_deref());
        let restoration = if self.forget {
            internal::forget_reclaimed(gleaner, path)?
        } else if let Some(path) = path.filter(|_| self.no_rebuild) {
            internal::bring_back(gleaner, path, &Progress::stoppable()?)?
        } else {
            gleaner.restore(path, &mut context.runner(), &Progress::stoppable()?)?
        };
        show(context, &restoration)
    }
}

pub(super) fn show(context: &Context, restoration: &Restoration) -> Result<ExitCode> {
    let mut errors = Vec::new();
    let mut stuck =
        restoration.brought_back.iter().filter(|item| item.outcome != RestoreOutcome::Restored);
    if let Some(item) = stuck.next().filter(|_| !restoration.succeeded()) {
        errors.push(Error::failed(format!("{} is not back: {}", quote(&item.path), item.detail)));
    }
    if restoration.interrupted && errors.is_empty() {
        errors.push(Error::failed("it was stopped before anything was rebuilt"));
    }
    errors.extend(restoration.outputs.iter().find_map(complaint));
    if let Some(check) = restoration.check.as_ref().filter(|check| !check.passed) {
        errors.push(Error::failed(format!("the session's check did not pass: {}", check.detail)));
    }
    let failure = (!restoration.succeeded()).then(|| {
        if restoration.interrupted {
            return failure::stopped();
        }
        let first = errors.first().cloned().unwrap_or_else(|| Error::failed("not all is back"));
        let incomplete = Error::new(ErrorKind::Incomplete, first.to_string());
        first.hint().into_iter().fold(incomplete, Error::with_hint)
    });
    let status = context.show_outcome(restoration, failure.as_ref(), |page| {
        render::sessions::restoration(page, restoration);
    })?;
    errors.iter().for_each(console::report_error);
    Ok(status)
}

/// What is wrong with an output, with the two things that the user can do.
fn complaint(output: &Rebuild) -> Option<Error> {
    let (path, detail) = (quote(&output.path), &output.detail);
    let (message, next) = match output.outcome {
        RebuildOutcome::Failed => (detail.clone(), "fix that"),
        RebuildOutcome::Skipped => (format!("{path} was not rebuilt: {detail}"), "see to that"),
        RebuildOutcome::Differs => (format!("{path} is not as it was: {detail}"), "fix that"),
        RebuildOutcome::LeftAlone => (format!("{path} is left alone: {detail}"), "move it away"),
        RebuildOutcome::OnShelf => {
            let hint = "see to that, and run gleaner restore again; or let them go with gleaner shelf drop";
            let message = format!("not all of {path} is back: {detail}");
            return Some(Error::failed(message).with_hint(hint));
        }
        _ => return None,
    };
    Some(Error::failed(message).with_hint(format!(
        "{next}, and run gleaner restore again; or accept it as it is: gleaner restore --forget {path}"
    )))
}
