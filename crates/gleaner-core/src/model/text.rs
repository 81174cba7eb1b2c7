//! Names as text that does nothing in a terminal and survives a paste into a shell.

use std::ffi::{OsStr, OsString};
use std::fmt::Write;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// Control characters, and those that reorder or hide the text around them.
fn is_active(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn escaped(name: &OsStr, also: &[char]) -> String {
    let mut text = String::new();
    let hex = |text: &mut String, bytes: &[u8]| {
        for byte in bytes {
            let _ = write!(text, "\\x{byte:02x}");
        }
    };
    for chunk in name.as_encoded_bytes().utf8_chunks() {
        for character in chunk.valid().chars() {
            match character {
                '\n' => text.push_str("\\n"),
                '\t' => text.push_str("\\t"),
                _ if is_active(character) => hex(&mut text, character.to_string().as_bytes()),
                _ if also.contains(&character) => text.extend(['\\', character]),
                _ => text.push(character),
            }
        }
        hex(&mut text, chunk.invalid());
    }
    text
}

/// `name` with everything that a terminal would act on spelled out.
pub fn inert(name: impl AsRef<OsStr>) -> String {
    escaped(name.as_ref(), &[])
}

/// `name` as one word for a shell, quoted only if it has to be.
pub fn quote(name: impl AsRef<OsStr>) -> String {
    let name = name.as_ref();
    let is_plain =
        |character: char| character.is_alphanumeric() || "/._-+,:@%=".contains(character);
    match name.to_str() {
        Some(text) if !text.is_empty() && text.chars().all(is_plain) => text.to_owned(),
        Some(text) if !text.chars().any(is_active) => format!("'{}'", text.replace('\'', r"'\''")),
        _ => format!("$'{}'", escaped(name, &['\\', '\''])),
    }
}

/// "1 tree", "2 trees", "3 branches", "4 entries".
pub fn count(number: usize, noun: &str) -> String {
    match noun.strip_suffix('y') {
        _ if number == 1 => format!("1 {noun}"),
        Some(stem) if !stem.ends_with('a') => format!("{number} {stem}ies"),
        _ if noun.ends_with("ch") => format!("{number} {noun}es"),
        _ => format!("{number} {noun}s"),
    }
}

/// A path as text, or as bytes where it is not UTF-8.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum ExactPath {
    Text(PathBuf),
    Bytes(OsString),
}

impl From<PathBuf> for ExactPath {
    fn from(path: PathBuf) -> Self {
        if path.to_str().is_some() { Self::Text(path) } else { Self::Bytes(path.into()) }
    }
}

impl From<&Path> for ExactPath {
    fn from(path: &Path) -> Self {
        path.to_owned().into()
    }
}

impl Default for ExactPath {
    fn default() -> Self {
        Self::Text(PathBuf::new())
    }
}

impl std::ops::Deref for ExactPath {
    type Target = Path;

    fn deref(&self) -> &Path {
        match self {
            Self::Text(path) => path,
            Self::Bytes(bytes) => bytes.as_ref(),
        }
    }
}

/// Serializes a path that need not be UTF-8, with U+FFFD for the bytes that are not.
pub(crate) mod lossy {
    use std::path::{Path, PathBuf};

    use serde::Serializer;

    pub(crate) fn path<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&path.to_string_lossy())
    }

    #[expect(clippy::ref_option, reason = "serde passes a reference to the field")]
    pub(crate) fn option<S: Serializer>(
        path: &Option<PathBuf>,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        serde::Serialize::serialize(&path.as_deref().map(Path::to_string_lossy), serializer)
    }

    pub(crate) fn list<S: Serializer>(paths: &[PathBuf], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(paths.iter().map(|path| path.to_string_lossy()))
    }
}

#[cfg(test)]
mod tests {

    use super::*;

    #[test]
    fn quotes_only_what_a_shell_would_change() {
        assert_eq!(quote("/a/b-c_d.é"), "/a/b-c_d.é");
        assert_eq!(quote("a b$(x)'"), r"'a b$(x)'\'''");
        assert_eq!(quote(gleaner_fs::as_name(b"a\n\x1b[2J'\\\xff")), r"$'a\n\x1b[2J\'\\\xff'");
        assert_eq!(inert("x\u{202e}y"), r"x\xe2\x80\xaey");
    }
}
