//! The parallel, descriptor-relative traversal behind both surveying and deleting.
//!
//! A folder stays open while its subfolders wait in the queue. That takes a descriptor from a fixed
//! budget; when none is left, a worker goes on alone below that folder with a single descriptor,
//! and climbs back through `..`. So neither depth nor a low descriptor limit can stop a walk.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, LazyLock, Mutex, PoisonError};
use std::thread::Scope;
use std::time::{Duration, Instant};

use rustix::process::{Resource, getrlimit};
use rustix::time::{ClockId, clock_gettime};

use crate::{Dir, FileId};

/// The subfolders to go into, each with what the visitor already knows of it.
pub type Descent<Position> = Vec<(OsString, Position)>;

pub trait Visitor: Sync {
    type Position: Send;

    /// Those beyond one for each core join only while the others wait for the disk.
    fn most_threads(&self) -> usize {
        cores() + 7
    }

    /// Reads one folder, or learns that it could not be opened.
    fn visit(&self, position: Self::Position, folder: io::Result<&Dir>) -> Descent<Self::Position>;

    fn open(&self, parent: &Dir, name: &OsStr) -> io::Result<Dir> {
        parent.open_child(name)
    }

    /// Called when everything below `name` has been visited. Never called for a root.
    fn leave(&self, _parent: &Dir, _name: &OsStr) {}
}

/// Visits every folder below `roots`, which are absolute paths with no link in them.
pub fn walk<V: Visitor>(visitor: &V, roots: Vec<(PathBuf, V::Position)>) {
    walk_with(visitor, roots, visitor.most_threads());
}

/// The same with no thread but this one, for a small folder.
pub fn walk_alone<V: Visitor>(visitor: &V, roots: Vec<(PathBuf, V::Position)>) {
    walk_with(visitor, roots, 1);
}

fn walk_with<V: Visitor>(visitor: &V, roots: Vec<(PathBuf, V::Position)>, threads: usize) {
    if roots.is_empty() {
        return;
    }
    let limit = getrlimit(Resource::Nofile).current.and_then(|limit| usize::try_from(limit).ok());
    // Half of the limit is left to the rest of the program; a worker needs up to three.
    let descriptors = (limit.unwrap_or(usize::MAX) / 2).min(512);
    let threads = threads.min(descriptors / 6).max(1);
    let tasks =
        roots.into_iter().map(|(path, position)| (Location::Root(path), position)).collect();
    let walk = Walk {
        visitor,
        queue: Mutex::new(Queue { tasks, busy: 0, waiting: 0 }),
        changed: Condvar::new(),
        done: Condvar::new(),
        spare_descriptors: AtomicUsize::new(descriptors.saturating_sub(3 * threads)),
    };
    if threads == 1 {
        walk.work();
    } else {
        std::thread::scope(|scope| walk.manage(scope, threads));
    }
}

enum Location {
    Root(PathBuf),
    Below(Arc<SharedFolder>, OsString),
}

struct SharedFolder {
    dir: Dir,
    location: Location,
}

struct Queue<Position> {
    tasks: Vec<(Location, Position)>,
    busy: usize,
    waiting: usize,
}

struct Walk<'a, V: Visitor> {
    visitor: &'a V,
    queue: Mutex<Queue<V::Position>>,
    changed: Condvar,
    done: Condvar,
    spare_descriptors: AtomicUsize,
}

/// Counts a worker as busy until dropped, so that a panic in a visitor cannot strand the others.
struct Busy<'w, 'a, V: Visitor>(&'w Walk<'a, V>);

impl<V: Visitor> Drop for Busy<'_, '_, V> {
    fn drop(&mut self) {
        let mut queue = self.0.queue.lock().unwrap_or_else(PoisonError::into_inner);
        queue.busy -= 1;
        if queue.busy == 0 && queue.tasks.is_empty() {
            self.0.changed.notify_all();
            self.0.done.notify_all();
        }
    }
}

impl<V: Visitor> Walk<'_, V> {
    /// Starts a worker for each core, and more whenever there is work and the cores are not busy with
    /// it. That is so on a cold disk, and on one where each unlink waits for a discard.
    fn manage<'s>(&'s self, scope: &'s Scope<'s, '_>, most: usize) {
        const ROUND: Duration = Duration::from_millis(10);
        let cores = cores();
        let start = || std::thread::Builder::new().spawn_scoped(scope, || self.work());
        let hire = |more| (0..more).filter(|_| start().is_ok()).count();
        let spent =
            || Duration::try_from(clock_gettime(ClockId::ProcessCPUTime)).unwrap_or_default();
        let mut workers = hire(cores.min(most));
        while (1..most).contains(&workers) {
            let (began, spent_before) = (Instant::now(), spent());
            let is_under_way = |queue: &mut Queue<_>| queue.busy > 0 || !queue.tasks.is_empty();
            let queue = self.queue.lock().unwrap();
            let (queue, wait) = self.done.wait_timeout_while(queue, ROUND, is_under_way).unwrap();
            let waiting_tasks = queue.tasks.len();
            drop(queue);
            if !wait.timed_out() {
                return;
            }
            let busy_cores = spent().saturating_sub(spent_before).div_duration_f64(began.elapsed());
            if busy_cores < 0.6 * f64::from(u32::try_from(cores).unwrap_or(u32::MAX)) {
                workers += hire(waiting_tasks.min(workers.div_ceil(2)).min(most - workers));
            }
        }
        // With no thread to be had, this one does it all.
        self.work();
    }

    fn work(&self) {
        while let Some(task) = self.take() {
            let _busy = Busy(self);
            let mut next = Some(task);
            while let Some((location, position)) = next {
                next = self.run(location, position);
            }
        }
    }

    fn take(&self) -> Option<(Location, V::Position)> {
        let mut queue = self.queue.lock().unwrap();
        loop {
            if let Some(task) = queue.tasks.pop() {
                queue.busy += 1;
                return Some(task);
            }
            if queue.busy == 0 {
                return None;
            }
            queue.waiting += 1;
            queue = self.changed.wait(queue).unwrap();
            queue.waiting -= 1;
        }
    }

    /// Visits one folder, and returns the subfolder that this worker keeps for itself.
    fn run(&self, location: Location, position: V::Position) -> Option<(Location, V::Position)> {
        let opened = match &location {
            Location::Root(path) => Dir::open_exact(path),
            Location::Below(parent, name) => self.visitor.open(&parent.dir, name),
        };
        if let Some((dir, descent)) = self.visit(opened, position) {
            if self.reserve_descriptor() {
                return self.share(SharedFolder { dir, location }, descent);
            }
            self.descend_alone(dir, descent);
        }
        self.finish(location);
        None
    }

    /// Returns the folder only if there is more to do below it.
    fn visit(
        &self,
        opened: io::Result<Dir>,
        position: V::Position,
    ) -> Option<(Dir, Descent<V::Position>)> {
        match opened {
            Ok(dir) => {
                let descent = self.visitor.visit(position, Ok(&dir));
                (!descent.is_empty()).then_some((dir, descent))
            }
            Err(error) => {
                self.visitor.visit(position, Err(error));
                None
            }
        }
    }

    fn reserve_descriptor(&self) -> bool {
        self.spare_descriptors
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, |spare| spare.checked_sub(1))
            .is_ok()
    }

    fn share(
        &self,
        folder: SharedFolder,
        mut descent: Descent<V::Position>,
    ) -> Option<(Location, V::Position)> {
        let folder = Arc::new(folder);
        // Work is taken from the end, and the order given is the quickest on the disk.
        descent.reverse();
        let (own_name, own_position) = descent.pop()?;
        if !descent.is_empty() {
            let mut queue = self.queue.lock().unwrap();
            for _ in 0..queue.waiting.min(descent.len()) {
                self.changed.notify_one();
            }
            let below = |(name, position)| (Location::Below(Arc::clone(&folder), name), position);
            queue.tasks.extend(descent.into_iter().map(below));
        }
        Some((Location::Below(folder, own_name), own_position))
    }

    /// Leaves a finished folder, and each one above it that waited only for this.
    fn finish(&self, mut location: Location) {
        while let Location::Below(parent, name) = location {
            self.visitor.leave(&parent.dir, &name);
            let Some(finished) = Arc::into_inner(parent) else { return };
            drop(finished.dir);
            self.spare_descriptors.fetch_add(1, Ordering::Relaxed);
            location = finished.location;
        }
    }

    fn descend_alone(&self, mut current: Dir, mut pending: Descent<V::Position>) {
        let mut above: Vec<(Option<FileId>, OsString, Descent<V::Position>)> = Vec::new();
        loop {
            if let Some((name, position)) = pending.pop() {
                match self.visit(self.visitor.open(&current, &name), position) {
                    Some((dir, descent)) => {
                        let siblings = std::mem::replace(&mut pending, descent);
                        above.push((id_of(&current), name, siblings));
                        current = dir;
                    }
                    None => self.visitor.leave(&current, &name),
                }
                continue;
            }
            let Some((id, name, siblings)) = above.pop() else { return };
            match current.open_child(OsStr::new("..")) {
                Ok(parent) if id.is_some() && id_of(&parent) == id => {
                    current = parent;
                    pending = siblings;
                    self.visitor.leave(&current, &name);
                }
                // `..` now leads somewhere else, which must not be touched.
                _ => {
                    let unvisited = above.into_iter().flat_map(|(_, _, pending)| pending);
                    for (_, position) in unvisited.chain(siblings) {
                        self.visitor
                            .visit(position, Err(io::Error::other("moved while being read")));
                    }
                    return;
                }
            }
        }
    }
}

pub(crate) fn cores() -> usize {
    // Asking reads several files.
    static CORES: LazyLock<usize> =
        LazyLock::new(|| std::thread::available_parallelism().map_or(2, usize::from));
    *CORES
}

fn id_of(dir: &Dir) -> Option<FileId> {
    dir.metadata().ok().map(|metadata| metadata.id)
}
