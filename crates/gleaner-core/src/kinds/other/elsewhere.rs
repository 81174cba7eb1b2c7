//! Sizes the folders in which a tool that no profile knows may be filling the disk: the home's hidden folders,
//! the XDG folders and those of `~/Library`. It has only a moment, and says where that was too short.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use super::OtherFacts;
use super::split::LARGE;
use super::survey::pieces;
use super::walk::{Claimed, walk};
use crate::config::Context;
use crate::kinds::trees::unseen::is_a_media_library;
use crate::model::paths::{entries_in, resolved};
use crate::model::reason::Whose;
use crate::model::{Environment, Observer, Scope};
use crate::pattern::Location;

const TIME_LIMIT: Duration = Duration::from_secs(2);
/// Of each folder, so that one with very many small files leaves time for the others.
const MOST_NAMES: usize = 50_000;
/// What lies directly in one of these is sized by itself.
const CONTAINERS: [&str; 6] =
    ["{cache}", "{config}", "{data}", "{state}", "~/.local", "~/Library/Developer"];
/// For these, macOS asks the user's leave.
const GUARDED: [&str; 6] = [
    ".Trash",
    "AddressBook",
    "CallHistoryDB",
    "CallHistoryTransactions",
    "MobileSync",
    "com.apple.",
];

pub(super) fn size(
    context: &Context,
    scope: &Scope,
    claimed: &Claimed,
    observer: &dyn Observer,
) -> Vec<OtherFacts> {
    let env = &context.env;
    let is_open = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().as_encoded_bytes();
        let is_guarded =
            cfg!(target_os = "macos") && GUARDED.iter().any(|it| name.starts_with(it.as_bytes()));
        // The home itself is claimed, for a temp folder that lies around it.
        let mut around = path.ancestors().take_while(|above| *above != env.home());
        !is_guarded
            && !is_a_media_library(path)
            && !env.is_temp(path)
            && ![env.state_folder(), env.shelf_folder()].iter().any(|own| own.starts_with(path))
            && !around.any(|above| claimed.paths.contains(above.as_os_str()))
    };
    let roots: Vec<_> = roots(env, scope).into_iter().filter(is_open).collect();
    let progress: Vec<_> =
        roots.iter().map(|_| (AtomicUsize::new(0), AtomicBool::new(false))).collect();
    let deadline = Instant::now() + TIME_LIMIT;
    let is_over = |root: usize, more| {
        let (names, is_partial) = &progress[root];
        let is_over =
            names.fetch_add(more, Ordering::Relaxed) > MOST_NAMES || Instant::now() > deadline;
        is_partial.fetch_or(is_over, Ordering::Relaxed) || is_over
    };
    let paths: Vec<_> = roots.iter().map(PathBuf::as_path).collect();
    let nodes = walk(context, &paths, claimed, Some(&is_over), observer);
    let whose = |path: &Path| {
        let root = roots.iter().position(|root| path.starts_with(root));
        Whose::Unknown {
            is_partial: root.is_some_and(|root| progress[root].1.load(Ordering::Relaxed)),
        }
    };
    let pieces = pieces(nodes, &whose, roots.len()).into_iter().map(|(_, piece)| piece);
    pieces
        .filter(|piece| piece.usage.gross() >= LARGE)
        .map(|piece| OtherFacts { doubt: None, ..piece })
        .collect()
}

/// None of them lies in another. For a PATH that does not have the home in it, they are what lies in that PATH.
fn roots(env: &Environment, scope: &Scope) -> BTreeSet<PathBuf> {
    let inside = |folder: &Path| entries_in(folder).map(|it| it.path());
    let mut roots = BTreeSet::new();
    if scope.covers(env.home()) {
        let containers = CONTAINERS.iter().flat_map(|it| Location::new(it).paths(env));
        roots.extend(containers.flat_map(|folder| inside(&resolved(&folder))));
        roots
            .extend(inside(env.home()).filter(|it| {
                it.file_name().is_some_and(|name| name.as_encoded_bytes()[0] == b'.')
            }));
    }
    roots.extend(
        scope.0.iter().filter(|path| !env.home().starts_with(path)).flat_map(|path| inside(path)),
    );
    let outer: BTreeSet<_> =
        roots.iter().flat_map(|root| root.ancestors().skip(1)).map(Path::to_owned).collect();
    &roots - &outer
}
