//! Reads the *units* in a Cargo target. A unit is one run of the compiler or of a build script, and its
//! files have its hash in their names.
//!
//! | Layout | Its fingerprint | Its files |
//! |---|---|---|
//! | the older | `.fingerprint/PACKAGE-HASH` | `deps/*-HASH*`, `examples/*-HASH*`, `build/PACKAGE-HASH` |
//! | the newer | `build/PACKAGE/HASH/fingerprint` | the folder around that |

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use gleaner_fs::FileKind;
use rayon::prelude::*;
use serde::Deserialize;

use crate::rebuild::notes::{entries, text_of};

const STARTED: &str = "invoked.timestamp";

/// What Cargo compares to see whether a unit is fresh, apart from its files and dependencies.
#[derive(Debug, Deserialize, PartialEq, Eq, Hash)]
pub(super) struct Settings {
    pub(super) rustc: u64,
    features: String,
    target: u64,
    profile: u64,
    path: u64,
    rustflags: Vec<String>,
    config: u64,
    compile_kind: u64,
}

#[derive(Deserialize)]
struct Fingerprint {
    #[serde(flatten)]
    settings: Settings,
    /// Each with the hash of its package's id, its name, whether it is public, and its fingerprint's hash.
    deps: Vec<(u64, String, bool, u64)>,
}

#[derive(Debug, PartialEq)]
pub(super) enum Source {
    /// With its version.
    Registry(String),
    /// With the start of its commit's id.
    Git(String),
    Path,
    /// It is the run of a build script, and so has no sources of its own.
    Script,
}

#[derive(Debug)]
pub(super) struct Unit {
    pub(super) profile: PathBuf,
    pub(super) package: String,
    /// Such as `lib-serde` or `test-bin-shop`.
    pub(super) kind: String,
    /// As the compiler spells it.
    pub(super) crate_name: String,
    pub(super) source: Source,
    pub(super) is_by_clippy: bool,
    pub(super) settings: Settings,
    pub(super) hash: u64,
    /// The hashes of each one's package and fingerprint.
    pub(super) dependencies: Vec<(u64, u64)>,
    pub(super) first_built: SystemTime,
    /// Of its latest build.
    pub(super) started: SystemTime,
    pub(super) ended: SystemTime,
    /// Its fingerprint comes last, so that a unit which has lost only some can still be recognised.
    pub(super) files: Vec<PathBuf>,
}

pub(super) fn is_profile(folder: &Path) -> bool {
    [".cargo-lock", ".cargo-build-lock"].iter().any(|it| folder.join(it).is_file())
}

/// The folders such as `debug` and `TRIPLE/release` that have Cargo's lock in them.
pub(super) fn profiles_in(target: &Path) -> Vec<PathBuf> {
    let (mut profiles, others): (Vec<_>, Vec<_>) =
        folders_in(target).partition(|it| is_profile(it));
    // A tool's own target, such as `target/rust-analyzer`, has no dashes or has Cargo's mark.
    let is_triple = |it: &&PathBuf| {
        it.file_name().is_some_and(|name| name.as_encoded_bytes().contains(&b'-'))
            && !it.join(".rustc_info.json").exists()
    };
    profiles.extend(
        others.iter().filter(is_triple).flat_map(|it| folders_in(it)).filter(|it| is_profile(it)),
    );
    profiles
}

pub(super) fn folders_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let (found, folder) = (entries(folder).into_iter(), folder.to_owned());
    found.filter(|(_, kind)| *kind == FileKind::Folder).map(move |(name, _)| folder.join(name))
}

/// The first source in a list that rustc or Cargo has written for `make`.
pub(super) fn first_source(list: &str) -> Option<PathBuf> {
    let sources = list.lines().next()?.split_once(": ")?.1.replace("\\ ", "\0");
    Some(sources.split(' ').next()?.replace('\0', " ").into())
}

fn is_hash(text: &str) -> bool {
    text.len() == 16 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn name_of(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

/// The hash in a name such as `libserde-0123456789abcdef.rlib`.
fn hash_in(name: &str) -> Option<&str> {
    Some(name.split('.').next()?.rsplit_once('-')?.1).filter(|hash| is_hash(hash))
}

/// Only those that are whole and as expected. The others are left alone.
pub(super) fn units_in(profile: &Path) -> Vec<Unit> {
    let mut by_hash: HashMap<String, Vec<PathBuf>> = HashMap::new();
    let mut found = Vec::new();
    if profile.join(".fingerprint").exists() {
        for folder in ["deps", "examples", "build"].map(|name| profile.join(name)) {
            for (name, _) in entries(&folder) {
                if let Some(hash) = hash_in(&name) {
                    by_hash.entry(hash.into()).or_default().push(folder.join(&name));
                }
            }
        }
        for fingerprint in folders_in(&profile.join(".fingerprint")) {
            let Some((package, hash)) = name_of(&fingerprint).rsplit_once('-') else { continue };
            let mut files = by_hash.remove(hash).unwrap_or_default();
            files.sort_by_key(|file| is_list(file));
            files.push(fingerprint.clone());
            found.push((package.to_owned(), hash.to_owned(), fingerprint, files));
        }
    } else {
        for package in folders_in(&profile.join("build")) {
            for unit in folders_in(&package).filter(|unit| is_hash(name_of(unit))) {
                let (package, hash) = (name_of(&package).into(), name_of(&unit).into());
                found.push((package, hash, unit.join("fingerprint"), vec![unit]));
            }
        }
    }
    let read = |(package, hash, fingerprint, files): (String, String, PathBuf, Vec<PathBuf>)| {
        Unit::read(profile, (package, &hash), &fingerprint, files)
    };
    found.into_par_iter().filter_map(read).collect()
}

fn is_list(file: &Path) -> bool {
    file.extension().is_some_and(|its| its == "d")
}

impl Unit {
    fn read(
        profile: &Path,
        (package, id): (String, &str),
        folder: &Path,
        files: Vec<PathBuf>,
    ) -> Option<Self> {
        let names = entries(folder);
        let kind = names.iter().find_map(|(name, _)| name.strip_suffix(".json"))?.to_owned();
        let own = [
            STARTED.into(),
            kind.clone(),
            format!("{kind}.json"),
            format!("dep-{kind}"),
            format!("output-{kind}"),
        ];
        if !names.iter().all(|(name, sort)| *sort == FileKind::File && own.contains(name)) {
            return None;
        }
        let Fingerprint { settings, deps } =
            serde_json::from_str(&text_of(&folder.join(&own[2]))).ok()?;
        let hash = u64::from_str_radix(&text_of(&folder.join(&kind)), 16).ok()?.swap_bytes();
        let (crate_name, source, is_by_clippy) = if kind.starts_with("run-") {
            (String::new(), Source::Script, false)
        } else {
            let list = list_among(&files, id)?;
            let (stem, text) = (list.file_stem()?.to_str()?, text_of(&list));
            let name = stem.strip_suffix(&format!("-{id}")).unwrap_or(stem).into();
            (
                name,
                Source::of(&first_source(&text)?, &package),
                text.contains("\n# env-dep:CLIPPY_ARGS"),
            )
        };
        let (top, ended) =
            (gleaner_fs::stat(folder).ok()?, gleaner_fs::stat(&folder.join(&kind)).ok()?.modified);
        Some(Self {
            profile: profile.into(),
            started: gleaner_fs::stat(&folder.join(STARTED)).map_or(ended, |it| it.modified),
            first_built: top.born.map_or(top.modified, |born| born.min(top.modified)),
            dependencies: deps.into_iter().map(|(package, _, _, hash)| (package, hash)).collect(),
            package,
            kind,
            crate_name,
            source,
            is_by_clippy,
            settings,
            hash,
            ended,
            files,
        })
    }
}

/// The list of a unit's sources, which lies among its files or in one of them.
fn list_among(files: &[PathBuf], id: &str) -> Option<PathBuf> {
    files.iter().find(|file| is_list(file)).cloned().or_else(|| {
        let first = files.first()?;
        let folder = if name_of(first) == id { first.join("out") } else { first.clone() };
        entries(&folder).into_iter().map(|(name, _)| folder.join(name)).find(|file| is_list(file))
    })
}

impl Source {
    fn of(file: &Path, package: &str) -> Self {
        let names: Vec<_> = file.iter().map(|name| name.to_str().unwrap_or_default()).collect();
        let downloaded =
            names.windows(4).filter(|_| file.is_absolute()).find_map(|names| match names {
                ["registry", "src", _, folder] => {
                    Some(Self::Registry(folder.strip_prefix(package)?.strip_prefix('-')?.into()))
                }
                ["git", "checkouts", _, commit] => Some(Self::Git((*commit).into())),
                _ => None,
            });
        downloaded.unwrap_or(Self::Path)
    }
}
