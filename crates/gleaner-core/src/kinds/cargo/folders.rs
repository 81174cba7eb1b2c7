//! Where Cargo builds a workspace, if a setting takes it elsewhere than `target`.

use std::path::{Path, PathBuf};

use gleaner_fs::{FileKind, Listing};

use super::units::{first_source, is_profile, profiles_in};
use crate::holds::tool_settings::value_in;
use crate::model::paths::{entries_in, resolved};
use crate::model::{Environment, ItemError, ItemResult};
use crate::rebuild::notes::read_text;

const HASH: &str = "{workspace-path-hash}";
const ROOT: &str = "{workspace-root}";
/// Each key of the config, with the variables that take its place.
const KEYS: [(&str, &[&str]); 2] = [
    ("build.target-dir", &["CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR"]),
    ("build.build-dir", &["CARGO_BUILD_BUILD_DIR"]),
];

/// The top of `tree` and the folders directly in it, where those have a lockfile.
pub(crate) fn workspaces_in(tree: &Path) -> Vec<PathBuf> {
    let listing = Listing::of(tree).unwrap_or_default();
    if listing.kind_of("Cargo.lock").is_some() {
        return vec![tree.into()];
    }
    let folders = listing.iter().filter(|it| it.kind == FileKind::Folder);
    folders.map(|it| tree.join(it.name)).filter(|it| it.join("Cargo.lock").exists()).collect()
}

/// One value of one of the [`KEYS`].
#[derive(Clone)]
pub(crate) struct Setting {
    template: String,
    /// Where a relative path starts.
    base: PathBuf,
}

/// The settings that hold for all of a user's projects.
pub(crate) struct UserSettings {
    cargo_home: PathBuf,
    /// For each key: that of the variables, and that of the user's config.
    values: [(Option<Setting>, Option<Setting>); 2],
    /// A config that could not be read. Any project may then be built anywhere.
    pub(crate) unread: Option<ItemError>,
}

/// A folder in which one workspace is built.
pub(crate) struct BuildFolder {
    pub(crate) path: PathBuf,
    /// Any other project of the user's may be built there too.
    pub(crate) is_open_to_all: bool,
}

/// Cargo prefers the older name, where both files are there.
fn in_config(folder: &Path, key: &str) -> ItemResult<Option<Setting>> {
    let older = Some(folder.join("config")).filter(|file| file.is_file());
    let template = value_in(&older.unwrap_or_else(|| folder.join("config.toml")), key)?;
    Ok(template
        .zip(folder.parent())
        .map(|(template, base)| Setting { template, base: base.into() }))
}

impl UserSettings {
    pub(crate) fn read(env: &Environment) -> Self {
        let cargo_home =
            env.folder_variable("CARGO_HOME").map_or(env.home().join(".cargo"), Into::into);
        let mut unread = None;
        let values = KEYS.map(|(key, variables)| {
            let value = variables.iter().find_map(|name| env.variable(name)?.to_str());
            let is_anchored = |text: &&str| text.starts_with(['/', '{']);
            let of_variable = value
                .filter(is_anchored)
                .map(|it| Setting { template: it.into(), base: "/".into() });
            (
                of_variable,
                in_config(&cargo_home, key).map_err(|it| unread = Some(it)).ok().flatten(),
            )
        });
        Self { cargo_home, values, unread }
    }

    fn expand(&self, Setting { template, base }: &Setting) -> PathBuf {
        base.join(template.replace("{cargo-cache-home}", &self.cargo_home.to_string_lossy()))
    }

    pub(crate) fn folders_of(&mut self, workspace: &Path) -> Vec<BuildFolder> {
        let configs = workspace.ancestors().map(|above| above.join(".cargo"));
        let configs: Vec<_> = configs.filter(|it| *it != self.cargo_home && it.exists()).collect();
        let mut unread = None;
        let folder =
            |(&(key, _), (of_variable, of_user)): (_, &(Option<Setting>, Option<Setting>))| {
                let own = configs.iter().find_map(|folder| {
                    in_config(folder, key).map_err(|it| unread = Some(it)).ok()?
                });
                let setting = of_variable.clone().or(own).or(of_user.clone())?;
                let hash = hex::encode(super::hash_of(workspace.join("Cargo.toml")).to_le_bytes());
                let template = (setting.template)
                    .replace(HASH, &format!("{}/{}", &hash[..2], &hash[2..]))
                    .replace(ROOT, &workspace.to_string_lossy());
                let is_open_to_all = template == setting.template && setting.base != workspace;
                let path = resolved(&self.expand(&Setting { template, ..setting }));
                Some(BuildFolder { path, is_open_to_all })
            };
        let folders = KEYS.iter().zip(&self.values).filter_map(folder).collect();
        self.unread = self.unread.take().or(unread);
        folders
    }

    /// What may be the folder of some workspace, which may be gone, under a setting with a hash in it.
    pub(crate) fn hashed_folders(&self) -> Vec<PathBuf> {
        let (of_variable, of_user) = &self.values[1];
        let mut folders = Vec::new();
        for setting in of_variable.iter().chain(of_user) {
            let Some((before, after)) = setting.template.split_once(HASH) else { continue };
            let pool =
                resolved(&self.expand(&Setting { template: before.into(), ..setting.clone() }));
            let hashed = entries_in(&pool).flat_map(|first| entries_in(&first.path()));
            let below = Path::new(after.trim_start_matches('/'));
            folders.extend(hashed.map(|it| it.path().iter().chain(below).collect::<PathBuf>()));
        }
        folders
    }
}

/// A source file of each program and library that was last built in `target`. `None` if a list cannot be read.
pub(crate) fn built_from(target: &Path) -> Option<Vec<PathBuf>> {
    let mut sources = Vec::new();
    for profile in profiles_in(target) {
        for entry in Listing::of(&profile).ok()?.iter() {
            if entry.kind != FileKind::Folder && entry.name.as_encoded_bytes().ends_with(b".d") {
                let list = read_text(&profile.join(entry.name)).ok()?;
                sources.extend(first_source(&list).filter(|it| it.is_absolute()));
            }
        }
    }
    Some(sources)
}

pub(crate) fn lies_in_a_profile(folder: &Path) -> bool {
    folder.parent().is_some_and(is_profile)
}
