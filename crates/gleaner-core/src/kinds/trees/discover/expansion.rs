//! Finds the trees in a *place*, which is a pattern such as `~/.codex/worktrees/*/*` for where an
//! agent puts them.

use std::io;
use std::path::{Path, PathBuf};

use crate::config::patterns::{Patterns, glob};
use crate::model::cannot;
use crate::model::error::if_present;
use crate::model::paths::resolved;

/// How far below a match its trees may lie, where a profile says that they nest.
const NESTING: usize = 5;

pub(super) struct Expansion<'a> {
    pub(super) installed: &'a Patterns,
    /// Gains the folder at which each pattern's wildcards begin, where it has a match.
    pub(super) tops: &'a mut Vec<PathBuf>,
    pub(super) warnings: &'a mut Vec<String>,
}

impl Expansion<'_> {
    /// The matches of `pattern` below `base`. Links are followed only before the first wildcard:
    /// one after it is itself the match, so that nothing elsewhere is taken for an agent's.
    pub(super) fn matches(&mut self, base: &Path, pattern: &str, nested: bool) -> Vec<PathBuf> {
        let names: Vec<_> = pattern.split('/').filter(|name| !name.is_empty()).collect();
        let first_wild = names.iter().position(|name| name.contains(['*', '?', '[', '{']));
        let (literal, wild) = names.split_at(first_wild.unwrap_or(names.len().saturating_sub(1)));
        let mut found = Vec::new();
        let top = resolved(&base.join(literal.join("/")));
        let mut level = vec![top.clone()];
        for name in wild {
            let children: Vec<_> =
                level.iter().flat_map(|folder| self.children(folder, name)).collect();
            // The folders of a repository that lies a level too high are not trees.
            let (ends, deeper) = children.into_iter().partition(|child| is_end(child));
            level = deeper;
            found.extend::<Vec<_>>(ends);
        }
        for folder in level {
            let below = if nested { self.repositories_below(&folder, NESTING) } else { Vec::new() };
            found.extend(if below.is_empty() { vec![folder] } else { below });
        }
        self.tops.extend((!found.is_empty()).then_some(top));
        found
    }

    fn repositories_below(&mut self, folder: &Path, levels: usize) -> Vec<PathBuf> {
        let mut found = Vec::new();
        for child in self.children(folder, "*").into_iter().filter(|child| !child.is_symlink()) {
            if is_end(&child) {
                found.push(child);
            } else if levels > 1 {
                found.extend(self.repositories_below(&child, levels - 1));
            }
        }
        found
    }

    fn children(&mut self, folder: &Path, pattern: &str) -> Vec<PathBuf> {
        let list = || -> io::Result<Vec<PathBuf>> {
            gleaner_fs::refuse_if_silent(folder)?;
            let Some(entries) = if_present(std::fs::read_dir(folder))? else {
                return Ok(Vec::new());
            };
            // Most places are `*`, which needs no compiling.
            let matcher =
                (pattern != "*").then(|| glob(pattern).map(|glob| glob.compile_matcher()));
            let matcher = matcher.transpose().map_err(io::Error::other)?;
            let mut children = Vec::new();
            for entry in entries {
                let name = entry?.file_name();
                let is_hidden =
                    name.as_encoded_bytes().starts_with(b".") && !pattern.starts_with('.');
                let is_match =
                    name == pattern || matcher.as_ref().is_none_or(|glob| glob.is_match(&name));
                if is_match
                    && !is_hidden
                    && !self.installed.matches_folder(&name)
                    && folder.join(&name).is_dir()
                {
                    children.push(folder.join(name));
                }
            }
            Ok(children)
        };
        list().unwrap_or_else(|error| {
            self.warnings.push(cannot("read", folder, &error).into());
            Vec::new()
        })
    }
}

fn is_end(folder: &Path) -> bool {
    folder.is_symlink() || folder.join(".git").symlink_metadata().is_ok()
}
