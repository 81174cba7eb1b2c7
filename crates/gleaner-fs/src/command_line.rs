//! Finds the scripts and files that a process was started with, by its command line.
//!
//! An interpreter neither keeps its script open, nor shows the link that it was started by. A process
//! can also write a title over its command line, as Node's `process.title` does. Then its variables
//! and its parent are asked. Its memory would tell too, but is never read.

use std::cell::LazyCell;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use crate::{Mount, MountTable};

/// A linker has thousands of arguments, and each costs a `stat`.
const MOST_WORDS: usize = 32;

/// Set by shells, by npm and its like, by pm2 and by Python's environments.
const PATH_VARIABLES: [&str; 6] =
    ["_", "PWD", "INIT_CWD", "npm_package_json", "pm_exec_path", "VIRTUAL_ENV"];

static OWN_ARGUMENTS: LazyLock<Vec<OsString>> =
    LazyLock::new(|| std::env::args_os().skip(1).collect());

/// The files that `arguments` name, and for a process with a title, what else shows where it runs from.
/// `folder` is its working folder. `variables` are its first ones, as `NAME=value`.
pub(crate) fn started_from(
    arguments: &[OsString],
    folder: Option<&Path>,
    mounts: &MountTable,
    variables: impl FnOnce() -> Vec<OsString>,
    parents_arguments: impl FnOnce() -> Vec<OsString>,
) -> Vec<PathBuf> {
    let variables = LazyCell::new(variables);
    let variable = |name: &str| {
        let mut values =
            variables.iter().filter_map(|it| it.as_bytes().strip_prefix(name.as_bytes()));
        let value = values.find_map(|rest| rest.strip_prefix(b"="));
        value.map(|value| Path::new(OsStr::from_bytes(value))).filter(|path| path.is_absolute())
    };
    // A look at a share may hang, so there a word is taken as it is.
    let is_remote = |path: &Path| mounts.containing(path).is_some_and(Mount::is_remote);
    let file = |word: &OsStr| {
        let path = as_path(word)?;
        let from =
            |base: &Path| Some(base.join(path)).filter(|file| is_remote(file) || file.is_file());
        if path.is_absolute() {
            return from("/".as_ref());
        }
        // It may have left the folder in which it was started.
        folder.and_then(from).or_else(|| from(variable("PWD")?))
    };
    let mut found: Vec<_> =
        without_own(arguments).iter().take(MOST_WORDS).filter_map(|word| file(word)).collect();
    if has_a_title(arguments) {
        let lines = [&arguments[..1], &parents_arguments()].concat();
        found.extend(lines.iter().flat_map(|line| words_in(line)).filter_map(|word| file(&word)));
        found.extend(PATH_VARIABLES.into_iter().filter_map(variable).map(Into::into));
    }
    let real = |path: PathBuf| {
        if is_remote(&path) {
            return Some(path);
        }
        Some(crate::real_path(path.parent()?).ok()?.join(path.file_name()?))
    };
    found.into_iter().filter_map(real).collect()
}

/// The path that a word may be, also as the value in `--config=FILE`.
fn as_path(word: &OsStr) -> Option<&Path> {
    let value = match word.as_bytes() {
        option @ [b'-', ..] => option.splitn(2, |&byte| byte == b'=').nth(1)?,
        plain => plain,
    };
    value.iter().any(|byte| b"./".contains(byte)).then(|| Path::new(OsStr::from_bytes(value)))
}

/// Asking gleaner about a file is no use of it, also by way of `sudo` or `timeout`.
fn without_own(arguments: &[OsString]) -> &[OsString] {
    arguments.strip_suffix(&OWN_ARGUMENTS[..]).unwrap_or(arguments)
}

/// A title is one word, with NULs or spaces where the rest was.
fn has_a_title(arguments: &[OsString]) -> bool {
    match arguments {
        [] => false,
        [only] => only.as_bytes().contains(&b' ') && !Path::new(only).exists(),
        [_, rest @ ..] => rest.iter().all(|word| word.is_empty()),
    }
}

/// The words of a title, or of the line that `sh -c` was given, of which some may be quoted.
fn words_in(line: &OsStr) -> impl Iterator<Item = OsString> {
    let split =
        |separators: &'static [u8]| line.as_bytes().split(move |byte| separators.contains(byte));
    let words = split(b" \t\n;&|()'\"").filter(|word| !word.is_empty()).take(MOST_WORDS);
    let words = words.chain(split(b"'").take(MOST_WORDS)).chain(split(b"\"").take(MOST_WORDS));
    words.map(|word| OsStr::from_bytes(word).to_owned())
}
