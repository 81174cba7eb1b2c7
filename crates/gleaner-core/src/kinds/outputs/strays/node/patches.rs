//! The edits that `patch-package` makes after each install, from the patches that the project keeps.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use sha1::{Digest, Sha1};

use crate::kinds::outputs::strays::File;
use crate::rebuild::notes::{entries, text_of};
use crate::rebuild::site::Site;

/// For each file that the patches change, how its name as a git object begins afterwards. A patch that
/// was written by hand has no such name, and accounts for nothing.
pub(super) struct Patches(HashMap<PathBuf, Vec<String>>);

impl Patches {
    pub(super) fn around(site: &Site) -> Self {
        let mut patches = Self(HashMap::new());
        let projects = site.path.ancestors().skip(1);
        for project in projects.take_while(|above| above.starts_with(site.tree)) {
            let folder = project.join("patches");
            for (name, _) in entries(&folder) {
                patches.add(project, &text_of(&folder.join(name)));
            }
        }
        patches
    }

    fn add(&mut self, project: &Path, text: &str) {
        let mut object = None;
        for line in text.lines() {
            if let Some((_, rest)) = line.strip_prefix("index ").and_then(|it| it.split_once(".."))
            {
                object = rest.split(' ').next().filter(|it| !it.is_empty()).map(str::to_owned);
            } else if let Some(name) = line.strip_prefix("+++ b/") {
                // With pnpm the name leads through a link.
                let path = project.join(name.trim_end());
                let path = gleaner_fs::real_path(&path).unwrap_or(path);
                self.0.entry(path).or_default().extend(object.take());
            }
        }
    }

    /// Whether `file` is just what a patch makes of it.
    pub(super) fn made(&self, file: &File) -> bool {
        let Some(objects) = self.0.get(&file.path) else { return false };
        let Ok(content) = gleaner_fs::read_bounded(&file.path, 64 << 20) else { return false };
        let header = format!("blob {}\0", content.len());
        let name = hex::encode(Sha1::new().chain_update(header).chain_update(&content).finalize());
        objects.iter().any(|object| name.starts_with(object))
    }
}
