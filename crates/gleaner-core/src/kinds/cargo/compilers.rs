//! The Rust compilers that are installed, by the hashes that Cargo's fingerprints give them.

use std::collections::HashSet;
use std::hash::{Hash, Hasher};
use std::path::{Path, PathBuf};
use std::time::Duration;

use gleaner_fs::{Listing, Program, leads_nowhere};
use rayon::prelude::*;

use crate::model::Environment;
use crate::model::error::if_present;

const TIME_LIMIT: Duration = Duration::from_secs(10);

/// Those of rustup, and the one on the `PATH`. `None` if rustup's cannot be listed, or one does not answer.
pub(crate) fn installed(env: &Environment) -> Option<HashSet<u64>> {
    let rustup = env.folder_variable("RUSTUP_HOME").map_or(env.home().join(".rustup"), Into::into);
    let toolchains = rustup.join("toolchains");
    let listing = if_present(Listing::of(&toolchains)).ok()?.unwrap_or_default();
    let programs = listing.iter().map(|it| toolchains.join(it.name).join("bin/rustc"));
    let is_absent = |program: &PathBuf| program.metadata().is_err_and(|it| leads_nowhere(&it));
    let programs: Vec<PathBuf> = programs.filter(|program| !is_absent(program)).collect();
    let mut versions: Vec<_> =
        programs.par_iter().map(|program| version_of(env, program)).collect::<Option<_>>()?;
    versions.extend(version_of(env, "rustc".as_ref()));
    Some(versions.iter().flat_map(|text| [super::hash_of(text), older_hash_of(text)]).collect())
}

fn version_of(env: &Environment, program: &Path) -> Option<String> {
    // In `/`, no project chooses the toolchain.
    let mut command = env.command(program.as_ref(), Path::new("/")).ok()?;
    command.arg("-vV").env("RUSTUP_AUTO_INSTALL", "0");
    let output = Program::new(&mut command).run(TIME_LIMIT).ok()?;
    String::from_utf8(output.stdout).ok().filter(|_| output.status.success())
}

#[expect(deprecated, reason = "Cargo used this one before 1.85")]
fn older_hash_of(text: &str) -> u64 {
    let mut hasher = std::hash::SipHasher::new();
    text.hash(&mut hasher);
    hasher.finish()
}
