//! The user's word that something must stay.

use std::path::Path;

use gleaner_fs::Dir;

use crate::environment::resolved;
use crate::ledger::{Ledger, StateLock};
use crate::text::quote;
use crate::{Error, Gleaner, Pin, Result};

impl Gleaner {
    /// Keeps `path`, and everything in it, until it is unpinned.
    pub fn pin(&self, path: &Path) -> Result<Pin> {
        let _gate = StateLock::Gate.acquire(&self.env, || {})?;
        let path = self.env.existing(path)?;
        let folder = Dir::open_exact(&path).and_then(|dir| dir.metadata()).ok();
        let pin = Pin {
            path,
            branch: None,
            identity: folder.map(|folder| folder.identity().to_string()),
        };
        Ledger::open(&self.env)?.add_pin(&pin, self.env.now())?;
        Ok(pin)
    }

    /// Takes a pin back. The path need not exist any more.
    pub fn unpin(&self, path: &Path) -> Result<Pin> {
        let pin = Pin { path: resolved(&self.env.absolute(path)?), branch: None, identity: None };
        if let Some(ledger) = Ledger::open_existing(&self.env)?
            && ledger.remove_pin(&pin)?
        {
            return Ok(pin);
        }
        let error = Error::usage(format!("{} has no pin", quote(&pin.path)));
        Err(
            match self
                .pins()?
                .iter()
                .find(|above| above.branch.is_none() && pin.path.starts_with(&above.path))
            {
                Some(above) => error.with_hint(format!(
                    "a folder above it has: gleaner unpin {}",
                    quote(&above.path)
                )),
                None => error.with_hint("`gleaner pin` lists the pins"),
            },
        )
    }

    pub fn pins(&self) -> Result<Vec<Pin>> {
        Ledger::open_existing(&self.env)?.map_or(Ok(Vec::new()), |ledger| ledger.pins())
    }
}
