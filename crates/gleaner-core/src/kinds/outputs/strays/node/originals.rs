//! A package as it was published, from the installer's own cache, and as the project's patches change it.
//! This only reads, and a cache that lacks the package says nothing about it.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::read::GzDecoder;
use gleaner_fs::stat;
use serde_json::Value;
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha512};

use super::package::InstalledPackage;
use crate::config::Context;
use crate::git::content::raw_digest;
use crate::kinds::outputs::strays::{File, file_digest};
use crate::rebuild::notes::{entries, text_of};
use crate::rebuild::packages::Package;
use crate::rebuild::site::Site;

pub(super) struct InstallerCaches {
    /// npm keeps each package's tarball under the digest that its record gives. This is by the package's folder.
    tarballs: HashMap<PathBuf, PathBuf>,
    /// pnpm keeps each file under its own digest.
    store: Option<PathBuf>,
    /// Bun keeps each package unpacked, and writes no record.
    unpacked: Vec<PathBuf>,
}

pub(super) enum Published<'a> {
    Digests(Tarball),
    InStore(&'a Path),
    /// Several, if it was patched or came from several registries.
    Unpacked(Vec<PathBuf>),
}

/// The digest of each file that was published, by its name in the package.
pub(super) struct Tarball(HashMap<PathBuf, Vec<u8>>);

impl Tarball {
    /// Whether `name` was published, and `file` has the content of no file that was.
    pub(super) fn has_another_version_of(&self, name: &Path, file: &File) -> bool {
        let is_known = |digest| self.0.values().any(|its| *its == digest);
        self.0.contains_key(name) && !was_published::<Sha256>(&file.path, is_known)
    }
}

impl InstallerCaches {
    /// `modules` is the folder with the installer's records.
    pub(super) fn of(modules: &Path, Context { env, config }: &Context) -> Self {
        let named = ["npm_config_cache", "NPM_CONFIG_CACHE"].map(|name| env.folder_variable(name));
        let cache = named.into_iter().flatten().next().map_or(env.home().join(".npm"), Into::into);
        let record: Value =
            serde_json::from_str(&text_of(&modules.join(".package-lock.json"))).unwrap_or_default();
        let tarball = |(place, package): (&String, &Value)| {
            let mut digests = package["integrity"].as_str()?.split_whitespace();
            let digest = digests.find_map(|digest| digest.strip_prefix("sha512-"))?;
            let hex = hex::encode(STANDARD.decode(digest).ok()?);
            let name = format!("{}/{}/{}", hex.get(..2)?, hex.get(2..4)?, hex.get(4..)?);
            let tarball = cache.join("_cacache/content-v2/sha512").join(name);
            Some((modules.parent()?.join(place), tarball))
        };
        let tarballs = record["packages"].as_object().into_iter().flatten().filter_map(tarball);
        // The file is YAML, or in newer releases JSON.
        let store = text_of(&modules.join(".modules.yaml")).lines().find_map(|line| {
            let (key, value) = line.split_once(':')?;
            let [key, value] = [key, value].map(|text| text.trim_matches([' ', '"', '\'', ',']));
            (key == "storeDir").then(|| modules.join(value).join("files"))
        });
        let is_buns =
            ["bun.lock", "bun.lockb"].iter().any(|name| modules.with_file_name(name).exists());
        let places =
            config.cache.get("bun").filter(|_| is_buns).into_iter().flat_map(|its| &its.at);
        let unpacked = places.flat_map(|place| place.existing(env)).collect();
        Self { tarballs: tarballs.collect(), store, unpacked }
    }

    pub(super) fn original(&self, package: &InstalledPackage) -> Option<Published<'_>> {
        // Another package may have had the same licence, and any one file may have been edited.
        let is_there = |store: &Path| {
            let some = package.files.iter().take(9);
            is_in_store(store, &package.folder.join("package.json"))
                || some.clone().filter(|file| is_in_store(store, &file.path)).count() * 2
                    > some.len()
        };
        match (self.tarballs.get(&package.folder), &self.store) {
            (Some(tarball), _) => digests_in(tarball).map(Tarball).map(Published::Digests),
            (None, Some(store)) if is_there(store) => Some(Published::InStore(store)),
            _ => {
                let copies = self.unpacked.iter().find_map(|it| copies_in(it, &package.folder));
                copies.map(Published::Unpacked)
            }
        }
    }
}

/// Bun calls such a folder `<name>@<version>@@@1`, with any other registry's host between the marks.
fn copies_in(cache: &Path, package: &Path) -> Option<Vec<PathBuf>> {
    let start =
        cache.join(format!("{}@{}@@", Package::at(package).name()?, Package::version_at(package)?));
    let (folder, start) = (start.parent()?, start.file_name()?.to_str()?);
    let names = entries(folder).into_iter().filter(|(name, _)| name.starts_with(start));
    Some(names.map(|(name, _)| folder.join(name)).collect::<Vec<_>>()).filter(|it| !it.is_empty())
}

impl Published<'_> {
    /// Whether `file`, which is called `name` in its package, is as it was published, if that can be told.
    pub(super) fn has(&self, name: &Path, file: &File) -> Option<bool> {
        Some(match self {
            Self::InStore(store) => is_in_store(store, &file.path),
            Self::Unpacked(folders) => {
                let copies = || folders.iter().map(|folder| folder.join(name));
                // An edit through a hard link has changed the cache too.
                let is_linked =
                    |copy: PathBuf| stat(&copy).is_ok_and(|it| it.id == file.metadata.id);
                if copies().any(is_linked) {
                    return None;
                }
                was_published::<Sha256>(&file.path, |digest| {
                    copies().any(|copy| file_digest::<Sha256>(&copy).as_ref() == Some(&digest))
                })
            }
            Self::Digests(Tarball(digests)) => {
                // npm renames this file as it unpacks.
                let before =
                    name.ends_with(".npmignore").then(|| name.with_file_name(".gitignore"));
                let names = || [name].into_iter().chain(before.as_deref());
                was_published::<Sha256>(&file.path, |digest| {
                    names().any(|name| digests.get(name) == Some(&digest))
                })
            }
        })
    }
}

/// An edit through a hard link changes the store's file too, but not the name that it has there.
fn is_in_store(store: &Path, file: &Path) -> bool {
    was_published::<Sha512>(file, |digest| {
        let hex = hex::encode(digest);
        let folder = store.join(&hex[..2]);
        ["", "-exec"].iter().any(|mark| folder.join(format!("{}{mark}", &hex[2..])).exists())
    })
}

fn digests_in(tarball: &Path) -> Option<HashMap<PathBuf, Vec<u8>>> {
    let mut archive = tar::Archive::new(GzDecoder::new(gleaner_fs::open_regular(tarball).ok()?));
    let mut digests = HashMap::new();
    for entry in archive.entries().ok()? {
        let entry = entry.ok()?;
        let name = entry.path().ok()?.iter().skip(1).collect();
        digests.insert(name, raw_digest::<Sha256>(entry).ok()?);
    }
    Some(digests)
}

/// Asks `is_known` about the file's digest. Installers take a carriage return out of a command's `#!`
/// line, so for a script it also asks about the digest with one.
fn was_published<D: Digest>(file: &Path, is_known: impl Fn(Vec<u8>) -> bool) -> bool {
    let with_return = || {
        let (mut rest, mut line) =
            (BufReader::new(gleaner_fs::open_regular(file).ok()?), Vec::new());
        rest.by_ref().take(2048).read_until(b'\n', &mut line).ok()?;
        let line = line.strip_suffix(b"\n").filter(|line| line.starts_with(b"#!"))?;
        raw_digest::<D>(line.chain(&b"\r\n"[..]).chain(rest)).ok()
    };
    file_digest::<D>(file).is_some_and(&is_known) || with_return().is_some_and(&is_known)
}

/// The edits that `patch-package` makes after each install: for each file, how its git object id begins
/// afterwards. A patch that was written by hand has no such id, and accounts for nothing.
pub(super) struct Patches(HashMap<PathBuf, Vec<String>>);

impl Patches {
    pub(super) fn around(site: &Site) -> Self {
        let mut patches = Self(HashMap::new());
        let projects = site.path.ancestors().skip(1);
        for project in projects.take_while(|above| above.starts_with(site.tree)) {
            let folder = project.join("patches");
            for (name, _) in entries(&folder) {
                patches.add(project, &text_of(&folder.join(name)));
            }
        }
        patches
    }

    fn add(&mut self, project: &Path, text: &str) {
        let mut object = None;
        for line in text.lines() {
            if let Some((_, rest)) = line.strip_prefix("index ").and_then(|it| it.split_once(".."))
            {
                object = rest.split(' ').next().filter(|it| !it.is_empty()).map(str::to_owned);
            } else if let Some(name) = line.strip_prefix("+++ b/") {
                // With pnpm the name leads through a link.
                let path = project.join(name.trim_end());
                let path = gleaner_fs::real_path(&path).unwrap_or(path);
                self.0.entry(path).or_default().extend(object.take());
            }
        }
    }

    /// Whether `file` is just what a patch makes of it.
    pub(super) fn made(&self, file: &File) -> bool {
        let Some(objects) = self.0.get(&file.path) else { return false };
        let Ok(content) = gleaner_fs::read_bounded(&file.path, 64 << 20) else { return false };
        let header = format!("blob {}\0", content.len());
        let name = hex::encode(Sha1::new().chain_update(header).chain_update(&content).finalize());
        objects.iter().any(|object| name.starts_with(object))
    }
}
