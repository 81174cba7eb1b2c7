//! One planned change to one file, kept as the whole text before and after. The file is replaced in
//! a single step, and only if it is still as it was when the plan was made.

use std::io;
use std::path::{Path, PathBuf};

use gleaner_fs::{MoreMetadata, Outlast, permissions, real_path};
use schemars::JsonSchema;
use serde::Serialize;

const SIZE_LIMIT: u64 = 16 << 20;

#[derive(Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Effect {
    Create,
    Edit,
    Delete,
    Unchanged,
    /// It could not be read, understood or written, and is as it was.
    LeftAlone,
}

/// Why a file is left as it is.
#[derive(Debug, thiserror::Error)]
pub(super) enum EditError {
    #[error("cannot read it: {0}")]
    Unreadable(io::Error),
    #[error("cannot parse it: {0}")]
    Syntax(#[from] jsonc_parser::errors::ParseError),
    #[error("it is not a JSON object")]
    NotAnObject,
    #[error("its \"hooks\" is not an object")]
    HooksNotAnObject,
    #[error("it has \"hooks\" twice")]
    HooksTwice,
    #[error("its {0:?} is not a list")]
    EventNotAList(&'static str),
    #[error("it names a config: pass that with --config, or run setup --remove first")]
    WouldDropConfig,
    #[error(
        "it names a file with --with that would be dropped: pass that too, or run setup --remove first"
    )]
    WouldDropAddedConfig,
    #[error("it is no longer the config that was loaded")]
    NotTheConfig,
    #[error("gleaner setup did not write it")]
    NotWrittenBySetup,
}

#[derive(Serialize, JsonSchema)]
pub struct Change {
    /// The agent, "watcher" or "config".
    pub what: &'static str,
    #[serde(serialize_with = "as_text")]
    pub path: PathBuf,
    pub effect: Effect,
    pub detail: String,
    #[serde(skip)]
    before: Option<String>,
    #[serde(skip)]
    after: Option<String>,
    #[serde(skip)]
    is_private: bool,
}

fn as_text<S: serde::Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&path.to_string_lossy())
}

impl Change {
    /// `edit` turns the file's text, if there is a file, into what it should be.
    pub(super) fn new(
        what: &'static str,
        path: PathBuf,
        detail: String,
        edit: impl FnOnce(Option<&str>) -> Result<Option<String>, EditError>,
    ) -> Self {
        let texts = read(&path).map_err(EditError::Unreadable);
        let texts = texts.and_then(|before| Ok((edit(before.as_deref())?, before)));
        let (effect, detail) = match &texts {
            Err(why) => (Effect::LeftAlone, why.to_string()),
            Ok((after, before)) if after == before => (Effect::Unchanged, detail),
            Ok((_, None)) => (Effect::Create, detail),
            Ok((None, _)) => (Effect::Delete, detail),
            Ok(_) => (Effect::Edit, detail),
        };
        let (after, before) = texts.unwrap_or_default();
        Self { what, path, effect, detail, before, after, is_private: false }
    }

    /// Makes the file one that only its owner can read, even if its text stays as it is.
    pub(super) fn private(mut self) -> Self {
        let is_shared =
            |file: std::fs::Metadata| file.mode() & 0o077 != 0 && !file.permissions().readonly();
        if self.effect == Effect::Unchanged && self.path.metadata().is_ok_and(is_shared) {
            self.effect = Effect::Edit;
        }
        Self { is_private: true, ..self }
    }

    pub fn is_pending(&self) -> bool {
        matches!(self.effect, Effect::Create | Effect::Edit | Effect::Delete)
    }

    pub(super) fn write(&self) -> io::Result<()> {
        if read(&self.path)? != self.before {
            return Err(io::Error::other("it has changed meanwhile"));
        }
        let Some(text) = &self.after else { return gleaner_fs::remove_own_file(&self.path) };
        // Settings are often a link into a repository of dotfiles, which must stay a link.
        let real = real_path(&self.path).unwrap_or(self.path.clone());
        if real.metadata().is_ok_and(|file| file.permissions().readonly()) {
            return Err(io::Error::other("it is read-only"));
        }
        // The new text takes the old file's mode, and a new file is private from the start.
        if self.is_private && self.before.is_some() {
            std::fs::set_permissions(&real, permissions(0o600))?;
        }
        std::fs::create_dir_all(real.parent().unwrap_or(&real))?;
        gleaner_fs::write_whole(&real, text.as_bytes(), Outlast::PowerCut)
    }
}

pub(super) fn read(file: &Path) -> io::Result<Option<String>> {
    match gleaner_fs::read_bounded(file, SIZE_LIMIT) {
        Ok(bytes) => String::from_utf8(bytes)
            .map(Some)
            .map_err(|_| io::Error::other("it is not saved as UTF-8")),
        Err(error) if error.kind() == io::ErrorKind::NotFound && !file.is_symlink() => Ok(None),
        Err(error) => Err(error),
    }
}
