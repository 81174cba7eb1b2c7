//! Reads two options from the raw arguments, where clap cannot give them.
//!
//! No option takes a separate value that starts with a dash, and what follows `--` is a PATH or another
//! program's. So a word before that which looks like an option is one.

use std::ffi::OsString;
use std::path::PathBuf;

use gleaner_fs::{as_name, bytes_of};

fn own(arguments: &[OsString]) -> impl Iterator<Item = &OsString> {
    arguments.iter().skip(1).take_while(|word| *word != "--")
}

/// For arguments that could not be parsed.
pub fn ask_for_json(arguments: &[OsString]) -> bool {
    own(arguments).any(|word| word == "--json" || bytes_of(word).starts_with(b"--json="))
}

/// Every `--with`. If there are some before a command's name and some after it, clap keeps only the
/// latter, and the protections in the former would be lost.
pub fn added_configs(arguments: &[OsString]) -> Vec<PathBuf> {
    let (mut words, mut files) = (own(arguments), Vec::new());
    while let Some(word) = words.next() {
        if word == "--with" {
            files.extend(words.next().map(PathBuf::from));
        } else if let Some(file) = bytes_of(word).strip_prefix(b"--with=") {
            files.push(as_name(file).into());
        }
    }
    files
}
