//! Everything that the library knows of the world outside the disk, as one value.

use std::collections::{BTreeMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::SystemTime;

use gleaner_fs::MoreMetadata;

use super::cannot;
use super::error::{Error, Result};
use super::git_timeout::GitTimeout;
use super::paths::resolved;
use super::text::quote;
use super::units::SizeLimit;

/// The home, variables, working folder and clock. The library reads none of them itself, so it
/// reaches only the places that this value leads to.
#[derive(Clone)]
pub struct Environment {
    home: PathBuf,
    working_folder: PathBuf,
    temp: Arc<[PathBuf]>,
    added_configs: Vec<PathBuf>,
    variables: BTreeMap<OsString, OsString>,
    clock: Arc<dyn Fn() -> SystemTime + Send + Sync>,
    pub(crate) git_timeout: Arc<GitTimeout>,
    /// What `GLEANER_KEEP_FREE` puts in the place of the built-in default.
    pub(crate) default_keep_free: Option<SizeLimit>,
    /// In a survey: the commands that git has answered, such as `ls-files`.
    pub(crate) answered_by_git: Option<Arc<Mutex<HashSet<String>>>>,
    /// The run lock, once this run has it.
    pub(crate) run_lock: Arc<OnceLock<gleaner_fs::Lock>>,
}

impl Environment {
    /// `variables` must hold an absolute `HOME`, and a `PATH` that leads to git. For root, that home
    /// must be its own.
    pub fn new(
        variables: impl IntoIterator<Item = (OsString, OsString)>,
        working_folder: PathBuf,
        clock: impl Fn() -> SystemTime + Send + Sync + 'static,
    ) -> Result<Self> {
        let variables = variables.into_iter().collect();
        let mut env = Self {
            home: PathBuf::new(),
            working_folder,
            temp: Arc::default(),
            added_configs: Vec::new(),
            variables,
            clock: Arc::new(clock),
            git_timeout: Arc::default(),
            default_keep_free: None,
            answered_by_git: None,
            run_lock: Arc::default(),
        };
        let home = env.folder_variable("HOME");
        env.home =
            resolved(home.ok_or_else(|| Error::usage("HOME is not set to an absolute path"))?);
        env.refuse_root_in_anothers_home()?;
        let named = env.variable("GLEANER_KEEP_FREE").filter(|text| !text.is_empty());
        env.default_keep_free =
            (named.map(|text| SizeLimit::parse(&text.to_string_lossy())).transpose())
                .map_err(|error| Error::usage(format!("GLEANER_KEEP_FREE: {error}")))?;
        Ok(Self { git_timeout: GitTimeout::new(&env, false).into(), ..env })
    }

    /// The same, with one more file of settings, as `--with` adds it. Such a file can add stores,
    /// profiles, rules, places and protections. It can neither overrule the user nor remove a protection.
    pub fn adding_config(mut self, file: &Path) -> Result<Self> {
        let file = self.absolute(file)?;
        if !self.added_configs.contains(&file) {
            self.added_configs.push(file);
        }
        Ok(self)
    }

    /// The files that [`Self::adding_config`] was given, as absolute paths.
    pub fn added_configs(&self) -> &[PathBuf] {
        &self.added_configs
    }

    /// The same, with the temp folders that the config names, or else those of the platform.
    pub(crate) fn with_temp(self, named: Option<Vec<PathBuf>>) -> Self {
        let of_platform = || platform_temp(self.variable("TMPDIR"), cfg!(target_os = "macos"));
        let mut temp: Vec<_> =
            named.unwrap_or_else(of_platform).iter().map(|folder| resolved(folder)).collect();
        // The home and the root are never temp folders, whatever a variable says.
        temp.retain(|folder| *folder != self.home && folder.parent().is_some());
        Self { temp: temp.into(), ..self }
    }

    /// The temp folders, with their links resolved.
    pub(crate) fn temp_folders(&self) -> &[PathBuf] {
        &self.temp
    }

    /// Whether other users and programs may keep files at `path`. A home in a temp folder is still a home.
    pub(crate) fn is_temp(&self, path: &Path) -> bool {
        self.temp.iter().any(|temp| {
            path.starts_with(temp) && !(self.home.starts_with(temp) && path.starts_with(&self.home))
        })
    }

    /// The same, with the shorter wait for git that a survey has.
    pub(crate) fn for_a_survey(self) -> Self {
        let git_timeout = GitTimeout::new(&self, true).into();
        Self { git_timeout, answered_by_git: Some(Arc::default()), ..self }
    }

    /// The same, with its own [`GitTimeout`], so that a stop ends only the gits that are started from it.
    pub(crate) fn for_saving(self) -> Self {
        Self { git_timeout: GitTimeout::new(&self, false).into(), ..self }
    }

    /// The same, with a clock that stands still at `moment`.
    pub(crate) fn at(self, moment: SystemTime) -> Self {
        Self { clock: Arc::new(move || moment), ..self }
    }

    /// An environment with another home and temp folder. It keeps only this one's clock, and the variables
    /// that git needs in order to start.
    pub(crate) fn confined_to(&self, home: &Path, temp: &Path) -> Result<Self> {
        let to_git = ["PATH", "GIT_EXEC_PATH", "DEVELOPER_DIR", "LD_LIBRARY_PATH"].into_iter();
        let own = [
            ("HOME", home.as_os_str()),
            ("TMPDIR", temp.as_os_str()),
            ("GIT_CONFIG_NOSYSTEM", "1".as_ref()),
        ];
        let variables = to_git.filter_map(|name| Some((name, self.variable(name)?))).chain(own);
        let variables = variables.map(|(name, value)| (name.into(), value.into()));
        let clock = Arc::clone(&self.clock);
        Self::new(variables, home.into(), move || clock())
    }

    /// Root would leave files that their owner cannot change, in gleaner's state and in repositories.
    fn refuse_root_in_anothers_home(&self) -> Result<()> {
        if gleaner_fs::current_user() != 0 {
            return Ok(());
        }
        for folder in [self.home.clone(), self.state_folder(), self.shelf_folder()] {
            let nearest = folder.ancestors().find_map(|above| above.metadata().ok());
            if let Some(owner) = nearest.map(|found| found.owner()).filter(|&owner| owner != 0) {
                let message =
                    format!("gleaner runs as root, but {} belongs to user {owner}", quote(folder));
                return Err(Error::usage(message).with_hint("run it as that user, without sudo"));
            }
        }
        Ok(())
    }

    /// The same for one run, which holds the run lock until its last copy is dropped.
    pub(crate) fn holding(self, lock: Option<gleaner_fs::Lock>) -> Self {
        Self { run_lock: Arc::new(lock.map(Into::into).unwrap_or_default()), ..self }
    }

    /// The user's home folder.
    pub fn home(&self) -> &Path {
        &self.home
    }

    /// What the environment's clock shows.
    pub fn now(&self) -> SystemTime {
        (self.clock)()
    }

    /// A variable that is set but empty counts as unset.
    pub fn variable(&self, name: &str) -> Option<&OsStr> {
        let value = self.variables.get(OsStr::new(name))?;
        (!value.is_empty()).then_some(value)
    }

    /// A variable that names a folder. A relative path, which would mean "here", counts as unset.
    pub fn folder_variable(&self, name: &str) -> Option<&Path> {
        self.variable(name).map(Path::new).filter(|path| path.is_absolute())
    }

    pub(crate) fn variable_names(&self) -> impl Iterator<Item = &OsStr> {
        self.variables.keys().map(OsString::as_os_str)
    }

    pub(crate) fn with_variables(
        &self,
        change: impl FnOnce(&mut BTreeMap<OsString, OsString>),
    ) -> Self {
        let mut changed = self.clone();
        change(&mut changed.variables);
        changed
    }

    fn own_folder(&self, variable: &str, default: &str) -> PathBuf {
        let base =
            self.folder_variable(variable).map_or_else(|| self.home.join(default), Into::into);
        base.join("gleaner")
    }

    pub(crate) fn config_file(&self) -> PathBuf {
        self.own_folder("XDG_CONFIG_HOME", ".config").join("config.toml")
    }

    /// Where gleaner keeps its ledger and attic.
    pub fn state_folder(&self) -> PathBuf {
        resolved(&self.own_folder("XDG_STATE_HOME", ".local/state"))
    }

    /// Where gleaner keeps what exists nowhere else.
    pub fn shelf_folder(&self) -> PathBuf {
        resolved(&self.own_folder("XDG_DATA_HOME", ".local/share").join("shelf"))
    }

    /// A path as the user typed it, made absolute. A leading `~` is the home, quoted or not.
    pub fn absolute(&self, typed: &Path) -> Result<PathBuf> {
        if typed.as_os_str().is_empty() {
            return Err(Error::usage("the path is empty"));
        }
        let path = match typed.strip_prefix("~") {
            Ok(below_home) => self.home.join(below_home),
            Err(_) => self.working_folder.join(typed),
        };
        if !path.is_absolute() {
            let message = format!("{} is relative, and the working folder is gone", quote(typed));
            return Err(Error::usage(message));
        }
        Ok(path.components().collect())
    }

    /// The real path of something that the user named, and that must exist.
    pub(crate) fn existing(&self, typed: &Path) -> Result<PathBuf> {
        let real = gleaner_fs::real_path(self.absolute(typed)?);
        real.map_err(|error| Error::usage(cannot("open", typed, &error)))
    }

    /// A command for `program`, found on this environment's `PATH` and given its variables only.
    #[expect(clippy::disallowed_methods, reason = "the one place that starts programs")]
    pub fn command(&self, program: &OsStr, folder: &Path) -> Result<Command> {
        let mut command = Command::new(self.find_program(program, folder)?);
        command.env_clear().envs(&self.variables).current_dir(folder);
        Ok(command)
    }

    fn find_program(&self, program: &OsStr, folder: &Path) -> Result<PathBuf> {
        let search = self.variable("PATH").unwrap_or("/usr/bin:/bin".as_ref());
        // A relative entry would let the folder that is being looked at supply the program.
        let absolute = std::env::split_paths(search).filter(|entry| entry.is_absolute());
        which::which_in(program, std::env::join_paths(absolute).ok(), folder).map_err(|_| {
            Error::failed(format!("{} is not installed, or not on the PATH", quote(program)))
        })
    }
}

/// `/tmp` counts only where `TMPDIR` is unset, so that one variable confines a run. macOS sets it for
/// every login, and its programs use both folders; so there `/tmp` also counts beside the system's own value.
fn platform_temp(variable: Option<&OsStr>, is_macos: bool) -> Vec<PathBuf> {
    let is_of_a_login = |folder: &Path| {
        let below =
            folder.strip_prefix("/var/folders").or(folder.strip_prefix("/private/var/folders"));
        below.is_ok_and(|below| below.iter().count() == 3 && below.ends_with("T"))
    };
    match variable.map(Path::new) {
        None => vec!["/tmp".into()],
        Some(folder) if folder.is_relative() => Vec::new(),
        Some(folder) if is_macos && is_of_a_login(folder) => vec![folder.into(), "/tmp".into()],
        Some(folder) => vec![folder.into()],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_machines_temp_folder_counts_only_where_the_environment_leads_there() {
        let login = "/var/folders/zz/k3x9/T/";
        let confined = "/var/folders/zz/k3x9/T/gleaner-a/tmp";
        for (variable, is_macos, expected) in [
            (None, false, &["/tmp"][..]),
            (None, true, &["/tmp"]),
            (Some("/scratch"), false, &["/scratch"]),
            (Some("tmp"), false, &[]),
            (Some(login), false, &[login]),
            (Some(login), true, &[login, "/tmp"]),
            (Some(confined), true, &[confined]),
        ] {
            let expected: Vec<_> = expected.iter().map(PathBuf::from).collect();
            assert_eq!(platform_temp(variable.map(OsStr::new), is_macos), expected, "{variable:?}");
        }
    }
}
