use gleaner_fs::Lock;

use crate::{Environment, Error, Result};

/// The locks in the state folder, in the order in which they are taken.
#[derive(Clone, Copy)]
pub(crate) enum StateLock {
    /// Held for a whole run: one collector works at a time.
    Collector,
    /// Held while items are buried, and by whoever adds a hold, so that the two never overlap.
    Gate,
}

impl StateLock {
    pub(crate) fn acquire(self, env: &Environment, waiting: impl FnOnce()) -> Result<Lock> {
        let folder = env.state_folder();
        let file = folder.join(match self {
            Self::Collector => "collector.lock",
            Self::Gate => "gate.lock",
        });
        gleaner_fs::create_private_folder(&folder)
            .and_then(|()| Lock::acquire(&file, waiting))
            .map_err(|error| Error::io("lock", &file, &error))
    }
}
