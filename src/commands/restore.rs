use std::path::PathBuf;
use std::process::ExitCode;

use gleaner_core::internal::{Rebuilding, RestoreOrder};
use gleaner_core::text::quote;
use gleaner_core::{
    Error, ErrorKind, Rebuild, RebuildOutcome, Restoration, RestoreOutcome, Result, internal,
};

use super::Context;
use crate::progress::Progress;
use crate::{console, failure, render};

/// Bring back anything that gleaner removed, and rebuild its outputs; or list what can come back
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  gleaner restore                              list what can come back\n  gleaner restore ~/.codex/worktrees/a1b2/shop\n  gleaner restore codex/fix-login --install-only"
)]
#[expect(clippy::struct_excessive_bools, reason = "flags")]
pub struct Restore {
    /// A path, a run's number, a branch, or a name from the shelf [default: the tree you are in]
    name: Option<PathBuf>,
    /// Only show what would come back
    #[arg(long, conflicts_with = "forget")]
    dry_run: bool,
    /// Install packages, but build nothing
    #[arg(long, conflicts_with_all = ["forget", "no_rebuild"])]
    install_only: bool,
    /// Install and build nothing, and so run none of the project's code
    #[arg(long, requires = "name", conflicts_with = "forget")]
    no_rebuild: bool,
    /// Rebuild nothing: accept things as they are, and stop reporting what is missing or different
    #[arg(long)]
    forget: bool,
    /// List everything, however long that gets
    #[arg(long)]
    all: bool,
    /// It never asks, but the commands around it do
    #[arg(long, short, hide = true)]
    yes: bool,
}

impl Restore {
    pub(super) fn run(self, context: &Context) -> Result<ExitCode> {
        let (gleaner, name) = (&context.gleaner, self.name.as_deref());
        if self.forget {
            return show(context, &internal::forget_reclaimed(gleaner, name)?);
        }
        let rebuilding = match (self.no_rebuild, self.install_only) {
            (true, _) => Rebuilding::Nothing,
            (_, true) => Rebuilding::Installs,
            _ => Rebuilding::All,
        };
        let order = RestoreOrder { name, rebuilding, dry_run: self.dry_run };
        let (runner, progress) = (&mut context.runner(), &Progress::stoppable()?);
        let restoration = internal::restore_by_name(gleaner, order, runner, progress)?;
        match &restoration.can_come_back {
            Some(gone) if !gone.is_empty() => {
                context.show(&restoration, |page| render::restore::list(page, gone, self.all))
            }
            _ => show(context, &restoration),
        }
    }
}

pub(super) fn show(context: &Context, restoration: &Restoration) -> Result<ExitCode> {
    let mut errors = Vec::new();
    let with = |outcome| restoration.brought_back.iter().find(|item| item.outcome == outcome);
    let failed = with(RestoreOutcome::Failed);
    if let Some(item) =
        failed.or(with(RestoreOutcome::Skipped)).filter(|_| !restoration.succeeded())
    {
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
        if restoration.interrupted && failed.is_none() {
            return failure::stopped();
        }
        let first = errors.first().cloned().unwrap_or_else(|| Error::failed("not all is back"));
        let incomplete = Error::new(ErrorKind::Incomplete, first.to_string());
        first.hint().into_iter().fold(incomplete, Error::with_hint)
    });
    let status = context.show_outcome(restoration, failure.as_ref(), |page| {
        render::restore::draw(page, restoration);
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
