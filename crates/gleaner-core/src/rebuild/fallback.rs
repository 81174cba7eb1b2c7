//! What a tool uses in place of a missing output. Some look for it in every folder above, and so find
//! the main checkout's from a tree that lies inside that. The project then runs, with the wrong packages.
//!
//! Hooks ask this and have no config, so the names are not in the manifest.

use std::path::Path;

use crate::model::text::quote;
use crate::model::{Item, Kind};

/// A folder's name, and what is done with the next one above.
const SOUGHT_UPWARD: [(&str, &str); 2] =
    [("node_modules", "Node loads packages from"), (".venv", "uv pip reads and changes")];

/// The words for what stands in for `output`, if that lies outside its `tree`.
pub(crate) fn of(output: &Path, tree: &Path) -> Option<String> {
    let (name, use_of_it) = SOUGHT_UPWARD.iter().find(|(name, _)| output.ends_with(name))?;
    let mut above = tree.ancestors().skip(1).map(|folder| folder.join(name));
    let other = above.find(|folder| folder.is_dir())?;
    Some(format!("until it is rebuilt, {use_of_it} {}, which is not this tree's", quote(&other)))
}

/// A warning, if this output is gone and its tool silently uses a folder outside its tree
/// instead. This reads the disk.
pub fn fallback_of(item: &Item) -> Option<String> {
    let tree = item.tree.as_ref().filter(|_| item.kind == Kind::Output && item.goes())?;
    let is_missing = || !item.path.exists() && item.path.parent().is_some_and(Path::is_dir);
    of(&item.path, tree).filter(|_| is_missing())
}
