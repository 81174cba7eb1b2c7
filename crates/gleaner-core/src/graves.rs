//! Where items are buried, and what a run that was killed left there.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use gleaner_fs::{Descent, Dir, FileKind, Grave, Sizer, Usage, Visitor};

use crate::Environment;
use crate::request::Scope;
use crate::trees::Tree;
use crate::trees::inventory::Inventory;

/// The folders in which no tool looks, best first. All exist already: on a full disk even `mkdir`
/// fails.
pub(crate) fn yards(env: &Environment, tree: &Tree) -> Vec<PathBuf> {
    let git_folder = tree.checkout().map(|checkout| checkout.common_dir.clone());
    let beside = tree.path.parent().map(Path::to_owned);
    [git_folder, Some(env.state_folder()), beside].into_iter().flatten().collect()
}

#[derive(Default)]
pub(crate) struct Unfinished {
    pub(crate) graves: Vec<Grave>,
    pub(crate) usage: Usage,
}

impl Unfinished {
    pub(crate) fn find(env: &Environment, inventory: &Inventory, scope: &Scope) -> Self {
        let trees = inventory.to_survey(scope, true);
        let repositories =
            inventory.repositories.keys().filter(|key| inventory.covers_repository(scope, key));
        let yards: BTreeSet<_> = (trees.iter().flat_map(|tree| yards(env, tree)))
            .chain(repositories.cloned())
            .chain([env.state_folder()])
            .collect();
        let graves: Vec<_> = yards.iter().flat_map(|yard| Grave::find_in(yard)).collect();
        let measure = Measure::default();
        let roots = graves.iter().map(|grave| (grave.path(), None)).collect();
        gleaner_fs::walk(&measure, roots, crate::trees::walk::threads());
        Self { graves, usage: measure.0.into_inner().unwrap() }
    }
}

#[derive(Default)]
struct Measure(Mutex<Usage>);

impl Visitor for Measure {
    /// The grave's device and how to measure on it, once its top has been read.
    type Place = Option<(u64, Sizer)>;

    fn visit(&self, place: Self::Place, folder: io::Result<&Dir>) -> Descent<Self::Place> {
        let read = |dir: &Dir| {
            let metadata = dir.metadata()?;
            let (device, sizer) =
                place.unwrap_or_else(|| (metadata.id.device, Sizer::for_filesystem_of(dir)));
            let mut descent = Vec::new();
            if metadata.leaves(device) {
                return Ok(descent);
            }
            let mut usage = Usage::default();
            usage.add_folder(sizer, &metadata);
            for entry in dir.list()?.iter() {
                match entry.kind {
                    FileKind::Folder => {
                        descent.push((entry.name.to_owned(), Some((device, sizer))));
                    }
                    _ => usage.add(sizer, dir, entry.name, &dir.metadata_of(entry.name)?),
                }
            }
            self.0.lock().unwrap().absorb(usage);
            Ok(descent)
        };
        // Only a size is at stake, and another run may be deleting this very folder.
        folder.and_then(read).unwrap_or_default()
    }
}
