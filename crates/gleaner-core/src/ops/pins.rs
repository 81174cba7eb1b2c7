//! Pins, by which the user says that a path or a branch must stay.
//!
//! Adding one takes the holds lock of every view, so it falls wholly before a removal or wholly after it.

use std::path::{Path, PathBuf};

use gleaner_fs::{Listing, Lock};

use super::Gleaner;
use crate::git::Git;
use crate::git::layout::{Checkout, is_git_dir, main_checkout};
use crate::git::refs::HEADS;
use crate::model::paths::{identity_at, resolved};
use crate::model::text::quote;
use crate::model::{Environment, Error, Result};
use crate::state::ledger::Ledger;
use crate::state::ledger::pins::Pin;
use crate::state::locks::StateLock;
use crate::state::views;

impl Gleaner {
    /// Takes the holds lock of every view, in the order of their paths, so that two who pin at once cannot deadlock.
    fn lock_holds(&self) -> Result<Vec<Lock>> {
        let (views, own) = (views::all(&self.env)?, self.env.state_folder());
        let mut folders = views::distinct(&views, Environment::state_folder);
        folders.retain(|(folder, _)| *folder == own || folder.exists());
        folders.sort_by(|(one, _), (other, _)| one.cmp(other));
        folders.into_iter().map(|(_, env)| StateLock::Holds.acquire(env)).collect()
    }

    /// The ledger of every view that has one.
    fn ledgers(&self) -> Result<Vec<Ledger>> {
        let views = views::all(&self.env)?;
        let folders = views::distinct(&views, Environment::state_folder).into_iter();
        folders.filter_map(|(_, env)| Ledger::open_existing(env).transpose()).collect()
    }

    /// Says whether there was such a pin.
    fn remove_pin(&self, pin: &Pin) -> Result<bool> {
        self.ledgers()?.iter().try_fold(false, |found, ledger| Ok(ledger.remove_pin(pin)? || found))
    }

    /// Keeps `path`, and everything in it, until it is unpinned.
    pub fn pin(&self, path: &Path) -> Result<Pin> {
        let _holds_locks = self.lock_holds()?;
        let path = self.env.existing(path)?;
        let pin = Pin { identity: identity_at(&path).ok(), path, branch: None };
        Ledger::open(&self.env)?.add_pin(&pin, self.env.now())?;
        Ok(pin)
    }

    /// The common git folder of the repository at or around `path`, and a pin for its branch.
    pub(crate) fn branch_pin(&self, typed: &Path, branch: &str) -> Result<(PathBuf, Pin)> {
        let path = self.env.existing(typed)?;
        let common_dir = match Checkout::root_around(&path) {
            _ if Listing::of(&path).is_ok_and(|listing| is_git_dir(&listing)) => Some(path),
            Some(root) => Checkout::at(root)?.map(|checkout| checkout.common_dir),
            None => None,
        };
        let common_dir = common_dir
            .ok_or_else(|| Error::usage(format!("{} is in no repository", quote(typed))))?;
        let branch = Some(branch.strip_prefix(HEADS).unwrap_or(branch).to_owned());
        let path = main_checkout(&common_dir).unwrap_or(&common_dir).to_owned();
        Ok((common_dir, Pin { path, branch, identity: None }))
    }

    /// Takes a pin back. The path need not exist any more.
    pub fn unpin(&self, path: &Path) -> Result<Pin> {
        let pin = Pin { path: resolved(&self.env.absolute(path)?), branch: None, identity: None };
        if self.remove_pin(&pin)? {
            return Ok(pin);
        }
        let is_above = |it: &Pin| it.branch.is_none() && pin.path.starts_with(&it.path);
        let hint = match self.pins()?.into_iter().find(is_above) {
            Some(above) => format!("a folder above it has: gleaner unpin {}", quote(&above.path)),
            None => "`gleaner pin` lists the pins".to_owned(),
        };
        Err(Error::usage(format!("{} has no pin", quote(&pin.path))).with_hint(hint))
    }

    /// Every pin.
    pub fn pins(&self) -> Result<Vec<Pin>> {
        Ok(self.ledgers()?.iter().map(Ledger::pins).collect::<Result<Vec<_>>>()?.concat())
    }
}

/// Keeps a branch of the repository at or around `path`.
pub fn pin_branch(gleaner: &Gleaner, path: &Path, branch: &str) -> Result<Pin> {
    let _holds_locks = gleaner.lock_holds()?;
    let (common_dir, pin) = gleaner.branch_pin(path, branch)?;
    let full = format!("{HEADS}{}", pin.branch.as_deref().unwrap_or_default());
    if !Git::in_git_dir(&gleaner.env, &common_dir).refs(&[&full])?.contains_key(&full) {
        return Err(Error::usage(format!("{} has no branch {}", quote(&pin.path), quote(branch))));
    }
    Ledger::open(&gleaner.env)?.add_pin(&pin, gleaner.env.now())?;
    Ok(pin)
}

/// Takes back [`pin_branch`].
pub fn unpin_branch(gleaner: &Gleaner, path: &Path, branch: &str) -> Result<Pin> {
    let (_, pin) = gleaner.branch_pin(path, branch)?;
    if gleaner.remove_pin(&pin)? {
        return Ok(pin);
    }
    Err(Error::usage(format!("the branch {} has no pin", quote(branch)))
        .with_hint("`gleaner pin` lists the pins"))
}
