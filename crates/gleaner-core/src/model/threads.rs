//! The library's own threads.
//!
//! A host may have set up rayon's global pool for its own work, or may want to. So each step that
//! works in parallel does so in a pool that ends with that step. Renames and writes to gleaner's
//! own state stay on the caller's thread.

/// Runs `work`, with a pool for the parallel iterators in it.
pub(crate) fn in_own_pool<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    if rayon::current_thread_index().is_some() {
        return work();
    }
    // As much stack as a main thread has, since all of a survey runs here.
    let pool = rayon::ThreadPoolBuilder::new().stack_size(8 << 20).build();
    pool.expect("threads can be started").install(work)
}
