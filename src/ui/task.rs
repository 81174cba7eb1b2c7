//! The work that the interface asks of the library. A task runs on a worker thread, and reports its
//! progress through a shared `Status`. The two mutexes there are never held together.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use gleaner_core::{
    Consent, Error, Found, Gleaner, Observer, Report, Request, Result, Review, Stage, Undo,
    internal,
};

/// A scan to choose from. Tests of the screens bring their own, with sizes that never vary.
pub trait ScanResult: Send {
    fn report(&self) -> &Report;
    fn needs(&self, item: usize) -> &[usize];
    fn only_waits(&self, item: usize) -> bool;

    fn only(&self, items: &[usize]) -> Report;
}

impl ScanResult for Review {
    fn report(&self) -> &Report {
        self.report()
    }

    fn needs(&self, item: usize) -> &[usize] {
        self.needs(item)
    }

    fn only_waits(&self, item: usize) -> bool {
        self.only_waits(item)
    }

    fn only(&self, items: &[usize]) -> Report {
        self.only(items)
    }
}

pub enum Task {
    Scan,
    Apply(Box<Consent>),
    /// The same with no wait, since something that is only recent was marked.
    ApplyNow(Box<Consent>),
    /// Pins a path or branch, or takes back the pin that it has.
    Pin(PathBuf, Option<String>),
    PreviewUndo(Option<String>),
    Undo(String),
    /// Plans the removal of the tree at this path, by way of the shelf if it has work of its own.
    PreviewShelving(PathBuf),
    Shelve(PathBuf, Box<Consent>),
}

pub enum Done {
    Scanned(Box<dyn ScanResult>),
    Applied(Box<Report>),
    Pinned(bool),
    PreviewedUndo(Undo),
    Undone(Undo),
    /// The plan for one tree and its outputs.
    PreviewedShelving(Box<Report>),
}

impl Task {
    pub fn run(self, gleaner: &Gleaner, request: &Request, status: &Status) -> Result<Done> {
        Ok(match self {
            Self::Scan => Done::Scanned(Box::new(gleaner.review(request, status)?)),
            Self::Apply(consent) => {
                Done::Applied(gleaner.apply(request, Some(&consent), status)?.into())
            }
            Self::ApplyNow(consent) => {
                let mut request = request.clone();
                (request.older_than, request.free) = (Some(Duration::ZERO), None);
                Done::Applied(gleaner.apply(&request, Some(&consent), status)?.into())
            }
            Self::Pin(path, branch) => {
                let was_pinned =
                    gleaner.pins()?.iter().any(|pin| pin.path == path && pin.branch == branch);
                match (branch, was_pinned) {
                    (None, false) => gleaner.pin(&path),
                    (None, true) => gleaner.unpin(&path),
                    (Some(branch), false) => internal::pin_branch(gleaner, &path, &branch),
                    (Some(branch), true) => internal::unpin_branch(gleaner, &path, &branch),
                }?;
                Done::Pinned(!was_pinned)
            }
            Self::PreviewUndo(run) => {
                Done::PreviewedUndo(internal::preview_undo(gleaner, run.as_deref())?)
            }
            Self::Undo(run) => Done::Undone(gleaner.undo(Some(&run), status)?),
            Self::PreviewShelving(tree) => {
                let plan = gleaner.scan(&removing(request, tree), status)?;
                match plan.errors.first() {
                    Some(refusal) => return Err(Error::failed(refusal)),
                    None => Done::PreviewedShelving(plan.into()),
                }
            }
            Self::Shelve(tree, consent) => Done::Applied(
                gleaner.apply(&removing(request, tree), Some(&consent), status)?.into(),
            ),
        })
    }
}

fn removing(own: &Request, tree: PathBuf) -> Request {
    let mut request = Request::removing(vec![tree]);
    request.offline = own.offline;
    request
}

/// A tree or a store that the survey has come to.
#[derive(Clone)]
pub struct Discovery {
    pub owner: Parent,
    pub bytes: u64,
}

#[derive(Clone)]
pub enum Parent {
    Project(PathBuf),
    Store(String),
}

#[derive(Default)]
pub struct Status {
    pub stage: Mutex<Option<Stage>>,
    pub files: AtomicU64,
    pub discoveries: Mutex<BTreeMap<PathBuf, Discovery>>,
    stop: AtomicBool,
}

impl Status {
    pub fn stop(&self) {
        self.stop.store(true, Ordering::Relaxed);
    }
}

impl Observer for Status {
    fn stage(&self, stage: Stage) {
        crate::progress::trace_stage(stage);
        *self.stage.lock().unwrap() = Some(stage);
        self.files.store(0, Ordering::Relaxed);
    }

    fn advanced(&self, files: u64) {
        self.files.fetch_add(files, Ordering::Relaxed);
    }

    fn found(&self, found: Found) {
        let (path, owner) = match found {
            Found::Tree { path, project } => (path, Parent::Project(project.into())),
            Found::Store { root, name } => (root, Parent::Store(name.into())),
            _ => return,
        };
        self.discoveries.lock().unwrap().insert(path.into(), Discovery { owner, bytes: 0 });
    }

    fn sized(&self, path: &Path, bytes: u64) {
        if let Some(discovery) = self.discoveries.lock().unwrap().get_mut(path) {
            discovery.bytes += bytes;
        }
    }

    fn should_stop(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }
}
