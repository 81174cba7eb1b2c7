//! Finds and reads the config files: the user's own, and those that other programs add.
//!
//! A file that cannot be read is an error and never an empty one, since it may hold protections.
//! Each file's values are given a range of positions of their own, above those of the built-in
//! settings. So after the layers are joined, a position still tells the file and the line.

use std::ops::Range;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::model::paths::{is_own, resolved};
use crate::model::text::quote;
use crate::model::{Environment, Error, Result, cannot, trace};

const SIZE_LIMIT: u64 = 1 << 20;
/// How many positions each file has, which is more than it can fill.
const STRIDE: usize = 2 << 20;

/// One file, as read.
#[derive(Clone, Debug)]
pub(super) struct ConfigFile {
    pub(super) path: PathBuf,
    /// `None` for the user's own file, if there is none.
    pub(super) text: Option<String>,
    first_position: usize,
}

#[derive(Clone, Debug)]
pub(crate) struct ConfigFiles {
    pub(super) own: ConfigFile,
    pub(super) added: Vec<ConfigFile>,
}

impl ConfigFiles {
    /// No file at all, which leaves the built-in settings.
    pub(super) fn none(env: &Environment) -> Self {
        let own = ConfigFile { path: env.config_file(), text: None, first_position: STRIDE };
        Self { own, added: Vec::new() }
    }

    /// `named` takes the place of the user's usual file, and of none of the added ones.
    pub(super) fn read(env: &Environment, named: Option<&Path>) -> Result<Self> {
        let path = named.map_or_else(|| Ok(env.config_file()), |named| env.absolute(named))?;
        let mut paths = in_folder(&env.config_file().with_file_name("config.d"))?;
        let beside = path.with_file_name("config.d");
        if path.ends_with("config.toml") && is_own(&beside) {
            paths.extend(in_folder(&beside)?);
        }
        paths.extend_from_slice(env.added_configs());
        let own = ConfigFile::read(path, 0, named.is_none())?;
        let mut seen = std::collections::HashSet::from([resolved(&own.path)]);
        paths.retain(|path| seen.insert(resolved(path)));
        let added = (1..).zip(paths).map(|(number, path)| ConfigFile::read(path, number, false));
        Ok(Self { own, added: added.collect::<Result<_>>()? })
    }

    /// The file and the line that a value was written in. `None` for a built-in one.
    pub(super) fn locate(&self, position: usize) -> Option<(&ConfigFile, usize)> {
        let number = (position / STRIDE).checked_sub(1)?;
        let file = std::iter::once(&self.own).chain(&self.added).nth(number)?;
        Some((file, file.line_at(position)))
    }

    pub(super) fn digest(&self) -> String {
        let texts = std::iter::once(&self.own).chain(&self.added).map(ConfigFile::text);
        hex::encode(Sha256::digest(texts.collect::<Vec<_>>().join("\0")))
    }

    pub(super) fn is_own(&self, position: usize) -> bool {
        position / STRIDE == self.own.first_position / STRIDE
    }

    /// `error`, with the file and the line that it is about.
    pub(super) fn located(&self, error: &toml::de::Error) -> Error {
        match error.span().and_then(|span| Some((self.locate(span.start)?.0, span.start))) {
            Some((file, position)) => file.error_at(position, error.message()),
            None => {
                Error::config(format!("{}: {}", quote(&self.own.path), clipped(error.message())))
            }
        }
    }
}

/// The files of a `config.d`, by name. Hidden ones are the locks and copies of editors.
fn in_folder(folder: &Path) -> Result<Vec<PathBuf>> {
    let list = || folder.read_dir()?.map(|entry| Ok(entry?.path())).collect();
    let mut paths: Vec<PathBuf> = match list() {
        Ok(paths) => paths,
        Err(error) if is_absent(folder, &error) => Vec::new(),
        Err(error) => return Err(Error::config(cannot("read the configs in", folder, &error))),
    };
    paths.retain(|path| {
        path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
            && path.file_name().is_some_and(|name| !name.as_encoded_bytes().starts_with(b"."))
    });
    paths.sort();
    Ok(paths)
}

/// A link that leads nowhere does not count as absent: the config behind it may have `keep` patterns.
fn is_absent(path: &Path, error: &std::io::Error) -> bool {
    error.kind() == std::io::ErrorKind::NotFound
        && !path.ancestors().any(|above| above.is_symlink() && !above.exists())
}

impl ConfigFile {
    fn read(path: PathBuf, number: usize, may_be_absent: bool) -> Result<Self> {
        let unreadable =
            |cause: &dyn std::fmt::Display| Error::config(cannot("read the config", &path, cause));
        let text = match gleaner_fs::read_bounded(&path, SIZE_LIMIT) {
            Ok(bytes) => Some(
                String::from_utf8(bytes).map_err(|_| unreadable(&"it is not saved as UTF-8"))?,
            ),
            Err(error) if may_be_absent && is_absent(&path, &error) => None,
            Err(error) => return Err(unreadable(&error)),
        };
        trace::read(if text.is_some() { "config" } else { "no config" }, &path);
        Ok(Self { path, text, first_position: (number + 1) * STRIDE })
    }

    fn text(&self) -> &str {
        self.text.as_deref().unwrap_or_default()
    }

    fn line_at(&self, position: usize) -> usize {
        let before = self.text().get(..position - self.first_position);
        before.unwrap_or_default().matches('\n').count() + 1
    }

    pub(super) fn parsed(&self) -> Result<Spanned<DeTable<'_>>> {
        let table = DeTable::parse(self.text()).map_err(|error| {
            let offset = error.span().map_or(0, |span| span.start);
            self.error_at(self.first_position + offset, error.message())
        })?;
        Ok(Spanned::new(self.shifted(table.span()), self.shifted_table(table.into_inner())))
    }

    fn shifted(&self, span: Range<usize>) -> Range<usize> {
        span.start + self.first_position..span.end + self.first_position
    }

    fn shifted_table<'i>(&self, table: DeTable<'i>) -> DeTable<'i> {
        let mut shifted = DeTable::new();
        for (key, value) in table {
            let key = Spanned::new(self.shifted(key.span()), key.into_inner());
            shifted.insert(key, self.shifted_value(value));
        }
        shifted
    }

    fn shifted_value<'i>(&self, value: Spanned<DeValue<'i>>) -> Spanned<DeValue<'i>> {
        let span = self.shifted(value.span());
        let value = match value.into_inner() {
            DeValue::Table(table) => DeValue::Table(self.shifted_table(table)),
            DeValue::Array(list) => {
                DeValue::Array(list.into_iter().map(|value| self.shifted_value(value)).collect())
            }
            plain => plain,
        };
        Spanned::new(span, value)
    }

    /// Names the file, the line and the key, and shows the line.
    pub(super) fn error_at(&self, position: usize, message: &str) -> Error {
        let (file, line, message) = (quote(&self.path), self.line_at(position), clipped(message));
        let text = clipped(self.text().lines().nth(line - 1).unwrap_or_default().trim());
        let top = DeTable::parse(self.text()).ok();
        let key = top.and_then(|top| key_at(top.get_ref(), position - self.first_position));
        let key = key.map(|key| format!(" (in {})", clipped(&key))).unwrap_or_default();
        Error::config(format!("{file}, line {line}: {message}{key}"))
            .with_hint(format!("that line reads: {}", text.replace('\u{a0}', "<no-break space>")))
    }
}

/// The dotted key whose value lies at `offset`.
fn key_at(table: &DeTable, offset: usize) -> Option<String> {
    table.iter().find_map(|(key, value)| match value.get_ref() {
        DeValue::Table(inner) => Some(format!("{}.{}", key.get_ref(), key_at(inner, offset)?)),
        _ => value.span().contains(&offset).then(|| key.get_ref().to_string()),
    })
}

/// Keeps both ends of a text that would flood the terminal.
fn clipped(text: &str) -> String {
    const END: usize = 250;
    if text.len() <= 3 * END {
        return text.to_owned();
    }
    let (start, end) = (text.floor_char_boundary(END), text.floor_char_boundary(text.len() - END));
    format!("{} ... {}", &text[..start], &text[end..])
}
