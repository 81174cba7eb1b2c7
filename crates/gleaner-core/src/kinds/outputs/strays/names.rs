//! The names that a tool's records give to what it makes. They are taken as words from the text, so
//! one reader serves every format. A record that cannot be read names nothing.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::PathBuf;

use crate::config::layouts::Layout;
use crate::rebuild::notes::text_of;

#[derive(Default)]
pub(super) struct NameSet(HashSet<String>);

impl NameSet {
    pub(super) fn are_used_by(layout: &Layout) -> bool {
        !layout.named_in.is_empty() || !layout.named_by.is_empty()
    }

    /// What the records in these `folders` of an output name.
    pub(super) fn of_tool(layout: &Layout, folders: &[PathBuf]) -> Self {
        let mut words = Self::default();
        for folder in folders {
            for record in layout.named_in.all_in(folder) {
                // A tool names what it makes from where it works, and its sources from the root.
                let text = text_of(&record);
                words.extend(paths_in(&text).filter(|path| !path.starts_with('/')).map(last_name));
            }
            let records = layout.named_by.all_in(folder);
            let names = records.iter().filter_map(|record| record.file_name()?.to_str());
            words.extend(names.filter_map(|name| Some(name.split_once('-')?.1)));
        }
        words
    }

    pub(super) fn extend<'a>(&mut self, words: impl Iterator<Item = &'a str>) {
        for word in words {
            if !self.0.contains(word) {
                self.0.insert(word.to_owned());
            }
        }
    }

    pub(super) fn has(&self, name: &OsStr) -> bool {
        name.to_str().is_some_and(|name| self.0.contains(name))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// Each run of the characters that names and paths are usually made of.
pub(super) fn paths_in(text: &str) -> impl Iterator<Item = &str> {
    let is_in_paths = |letter: char| letter.is_alphanumeric() || "/._-+~".contains(letter);
    text.split(move |letter| !is_in_paths(letter)).filter(|path| !path.is_empty())
}

pub(super) fn last_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
