//! `gleaner setup`: shows the changes that `crate::setup` has planned, asks, and makes them.

use std::process::ExitCode;

use gleaner_core::text::quote;
use gleaner_core::{Environment, Mode, Report, Result, internal};

use super::Context;
use crate::json::{self, VERSION};

use crate::setup::offers::{self, Choice, KEEP_FREE, Offer};
use crate::setup::{Direction, Effect, Installation};
use crate::{console, failure, render};

/// Keep the disk clean unattended: install the agents' hooks and the watcher, after asking
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  gleaner setup\n  gleaner setup --keep-free 20GB\n  gleaner setup --remove"
)]
#[expect(clippy::struct_excessive_bools, reason = "flags")]
pub struct Setup {
    /// Take back all that setup installed
    #[arg(long)]
    remove: bool,

    /// Leave the watcher's service as it is; the hooks make passes too
    #[arg(long)]
    no_watch: bool,

    /// Let passes take things early on a disk that has less than this free (10%, 20GB, off) [default: the smaller of those]
    #[arg(long, value_name = "SIZE", value_parser = offers::size_limit, conflicts_with = "remove")]
    keep_free: Option<String>,

    /// Let passes take things early while all worktrees take more than this (40GB, 10%)
    #[arg(long, value_name = "SIZE", value_parser = offers::size_limit, conflicts_with = "remove")]
    budget: Option<String>,
    /// Let passes remove hand-made worktrees, on the same proof as an agent's
    #[arg(long, conflicts_with = "remove")]
    all_trees: bool,
    /// Let passes put the work of untidy trees on the shelf, and remove those trees
    #[arg(long, conflicts_with = "remove")]
    shelve: bool,

    /// Do not ask
    #[arg(long, short)]
    yes: bool,

    /// Only show the plan
    #[arg(long, conflicts_with = "yes")]
    dry_run: bool,
}

impl Setup {
    /// One program's setup must not take away the files that another's has added.
    pub(super) fn environment(&self, env: Environment) -> Result<Environment> {
        if self.remove { Ok(env) } else { crate::setup::with_earlier_configs(env) }
    }

    /// The offers that a flag answers.
    fn choices(&self) -> Vec<Choice> {
        let flags = [
            self.keep_free.as_ref().map(|limit| Choice { key: KEEP_FREE, value: limit.into() }),
            self.budget.as_ref().map(|limit| offers::BUDGET.set_to(limit)),
            self.all_trees.then(|| offers::ALL_TREES.accepted()),
            self.shelve.then(|| offers::SHELVE.accepted()),
        ];
        flags.into_iter().flatten().collect()
    }

    pub(super) fn run(self, context: &Context) -> Result<ExitCode> {
        let direction = if self.remove { Direction::Remove } else { Direction::Install };
        let mut choices = self.choices();
        let gleaner = &context.gleaner;
        let is_open = !self.remove
            && !offers::is_answered(KEEP_FREE, &internal::settings(gleaner)?, &choices);
        let proposed = internal::default_keep_free(gleaner).filter(|_| is_open);
        choices.extend(proposed.iter().map(|limit| Choice { key: KEEP_FREE, value: limit.into() }));
        let mut installation = Installation::plan(
            &context.gleaner,
            context.config_option.as_deref(),
            direction,
            !self.no_watch,
            &choices,
        )?;
        let is_worth_a_look =
            !self.remove && (installation.has_work() || !installation.offers.is_empty());
        let mut first_pass =
            is_worth_a_look.then(|| offers::first_pass(gleaner, &choices)).transpose()?;
        if let Some(pass) =
            first_pass.as_ref().filter(|_| self.dry_run || self.yes || !installation.has_work())
        {
            let sized =
                installation.offers.drain(..).map(|offer| offer.sized(gleaner, &choices, pass));
            installation.offers = sized.collect::<Result<_>>()?;
        }
        first_pass = first_pass.filter(|_| installation.has_work());
        let draw_plan = |page: &mut render::Page| {
            render::setup::plan(page, &installation, direction, first_pass.as_ref());
        };
        if self.dry_run {
            return context.show(
                &document(Mode::Plan, direction, &installation, first_pass.as_ref()),
                |page| {
                    draw_plan(page);
                    render::setup::offers(page, &installation);
                },
            );
        }
        if installation.has_work() {
            context.preview(draw_plan)?;
            if !self.yes && !console::confirm("\nMake these changes?")? {
                console::tell("Nothing was changed.\n");
                return Ok(ExitCode::SUCCESS);
            }
        } else if !self.yes {
            console::require_terminal()?;
        }
        let was_shown = installation.has_work();
        if let Some(pass) = first_pass.as_mut().filter(|_| !self.yes) {
            if let Some(limit) = proposed {
                let question = format!(
                    "\nOn a disk with under {limit} free, passes take the cheapest losses early, as shown above.\nSet {KEEP_FREE} = \"{limit}\" in the config?"
                );
                if !console::confirm_by_default(&question)? {
                    choices.retain(|choice| choice.key != KEEP_FREE);
                    *pass = offers::first_pass(gleaner, &choices)?;
                }
            }
            for offer in std::mem::take(&mut installation.offers) {
                let offer @ Offer { key, value, .. } = offer.sized(gleaner, &choices, pass)?;
                if console::confirm(&format!(
                    "\n{}\nSet {key} = {value} in the config?",
                    offer.sentence()
                ))? {
                    choices.push(offer.accepted());
                    *pass = offers::first_pass(gleaner, &choices)?;
                }
            }
            installation.accept(&choices);
        }
        installation.carry_out()?;
        let left_alone = installation.changes.iter().filter(|it| it.effect == Effect::LeftAlone);
        let error =
            failure::incomplete(left_alone.map(|it| format!("{}: {}", quote(&it.path), it.detail)));
        let receipt = document(Mode::Receipt, direction, &installation, first_pass.as_ref());
        context.show_outcome(&receipt, error.as_ref(), |page| {
            render::setup::receipt(page, &installation, direction, was_shown);
            render::setup::offers(page, &installation);
        })
    }
}

fn document<'a>(
    mode: Mode,
    direction: Direction,
    installation: &'a Installation,
    first_pass: Option<&'a Report>,
) -> json::Setup<'a> {
    let Installation { changes, notes, offers, .. } = installation;
    json::Setup { schema: VERSION, mode, direction, changes, notes, offers, first_pass }
}
