//! What a tree's `.gitignore` files say once its repository is gone, and git cannot be asked.
//!
//! Some projects commit `node_modules` or `Pods`, patches and all. Such a folder has its installer's
//! marks, and one date throughout. So only a folder that is ignored counts as an output.

use std::path::Path;

use gleaner_fs::FileKind;

use crate::model::Environment;
use crate::model::error::if_present;
use crate::pattern::Patterns;
use crate::rebuild::notes::read_text;

/// Whether a line ignores all that is in `folder`, and none makes an exception that names or covers it.
pub(super) fn is_ignored(env: &Environment, tree: &Path, folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let inner = folder.join("any-file");
    let settings = env.folder_variable("XDG_CONFIG_HOME").map(Path::to_owned);
    let global = settings.unwrap_or_else(|| env.home().join(".config")).join("git/ignore");
    let bases = folder.ancestors().take_while(|above| above.starts_with(tree));
    let mut is_ignored = false;
    for (base, file) in bases.map(|base| (base, base.join(".gitignore"))).chain([(tree, global)]) {
        let below = inner.strip_prefix(base).unwrap_or(&inner);
        // What cannot be read may make an exception.
        let Ok(text) = if_present(read_text(&file)) else { return false };
        for line in text.unwrap_or_default().lines().map(str::trim_end) {
            let covers =
                |pattern| Patterns::one(pattern).map(|its| its.covers(below, FileKind::File));
            match line.strip_prefix('!') {
                Some(it) if it.split('/').any(|part| part == name) || covers(it) != Some(false) => {
                    return false;
                }
                None if !line.starts_with('#') => is_ignored |= covers(line) == Some(true),
                _ => {}
            }
        }
    }
    is_ignored
}
