//! The files by which a tool says something about the entries of its store: which project a cache is
//! for, and which version is in use.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;

use super::paths::UserPath;
use crate::model::Environment;

/// A file in an entry that names the entry's project, as a path or a `file:` URL.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Marker {
    /// It may have wildcards.
    pub(crate) file: String,
    /// The key in that JSON file or `.plist`. With none, the file's text is the path.
    pub(crate) key: Option<String>,
    /// The path, written with `{project}`, whose hash must be in the entry's name: the first eight
    /// characters of its SHA-256 in URL-safe Base64.
    pub(crate) hashed: Option<String>,
}

impl Marker {
    pub(crate) fn is_plist(&self) -> bool {
        Path::new(&self.file).extension().is_some_and(|its| its == "plist")
    }

    pub(crate) fn has_wildcard(&self) -> bool {
        self.file.contains('*')
    }

    /// Its key, if gleaner could write such a marker itself.
    pub(crate) fn json_key(&self) -> Option<&String> {
        self.key
            .as_ref()
            .filter(|_| !self.is_plist() && !self.has_wildcard() && self.hashed.is_none())
    }
}

/// What names the entries that are in use. A relative path starts at the store's root.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "{ link = PATH }, or { file = PATH, key = KEY }"
)]
pub(crate) enum Current {
    /// A symbolic link that leads into an entry.
    Link { link: String },
    /// A JSON file, and the keys that lead to paths in it, joined by dots. `*` is every member or element.
    Manifest { file: String, key: String },
}

impl Current {
    /// Its last name is not resolved, since that may be the link.
    pub(crate) fn path(&self, env: &Environment, root: &Path) -> PathBuf {
        let (Self::Link { link: text } | Self::Manifest { file: text, .. }) = self;
        match UserPath::try_from(text.clone()) {
            Ok(path) => {
                let (base, rest) = path.split(env);
                base.join(rest)
            }
            Err(_) => root.join(text),
        }
    }
}
