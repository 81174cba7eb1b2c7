//! The threads of one call.
//!
//! A host may have set up rayon's global pool for its own work, or may want to. So every public call
//! that works in parallel does so in a pool of its own, which ends with the call.

use super::{Error, ErrorKind, Result};

pub(crate) fn in_own_pool<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    // As much stack as a main thread has, since the caller's whole work moves here.
    let pool = rayon::ThreadPoolBuilder::new().stack_size(8 << 20).build();
    let failure = |error| Error::new(ErrorKind::Failed, format!("cannot start threads: {error}"));
    pool.map_err(failure)?.install(work)
}
