use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use crate::Folder;
use crate::watchdog::Watchdog;

pub const DAY: Duration = Duration::from_hours(24);
pub const NOBODY: u32 = 65_534;

pub fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

/// Whether the seeded tests are to run at full length.
pub fn is_long_run() -> bool {
    std::env::var_os("GLEANER_TEST_LONG").is_some()
}

/// Runs a command that must work, and returns what it printed.
pub fn succeed(command: &mut Command) -> String {
    let output =
        command.output().unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    assert!(
        output.status.success(),
        "{command:?} failed:\n{}{}",
        text(&output.stdout),
        text(&output.stderr)
    );
    text(&output.stdout).trim_end().to_owned()
}

/// A folder that holds a `home` and a `tmp`. Clones share it.
#[derive(Clone, Debug)]
pub struct Sandbox {
    root: Arc<Root>,
    /// What `keep_free` is where the config has none. It is off, or each test would depend on how full the
    /// machine's disk is.
    keep_free: Option<&'static str>,
}

#[derive(Debug)]
struct Root {
    path: PathBuf,
    home: PathBuf,
    /// Only a temporary sandbox has one.
    watchdog: Option<Watchdog>,
}

impl Drop for Root {
    fn drop(&mut self) {
        if self.watchdog.is_some() && std::fs::remove_dir_all(&self.path).is_err() {
            // Tests leave folders that are read-only, or too deep for the standard library.
            let _ = Command::new("chmod")
                .args(["-R", "u+rwX"])
                .arg(&self.path)
                .stderr(Stdio::null())
                .status();
            let _ = Command::new("rm").arg("-rf").arg(&self.path).status();
        }
    }
}

impl Default for Sandbox {
    fn default() -> Self {
        Self::new()
    }
}

impl Sandbox {
    /// A sandbox that is deleted when the last handle on it is dropped.
    pub fn new() -> Self {
        Self::create(&tempfile::TempDir::with_prefix("gleaner-").unwrap().keep(), true)
    }

    /// A sandbox in `path` that stays.
    pub fn lasting(path: &Path) -> Self {
        Self::create(path, false)
    }

    fn create(path: &Path, is_temporary: bool) -> Self {
        for folder in ["home", "tmp"] {
            std::fs::create_dir_all(path.join(folder)).unwrap();
        }
        let path = path.canonicalize().unwrap();
        let watchdog = is_temporary.then(Watchdog::start);
        Self {
            root: Arc::new(Root { home: path.join("home"), path, watchdog }),
            keep_free: Some("off"),
        }
    }

    /// For a sandbox that lies on a disk of its own.
    #[must_use]
    pub fn with_the_default_keep_free(self) -> Self {
        Self { keep_free: None, ..self }
    }

    pub fn root(&self) -> &Path {
        &self.root.path
    }

    pub fn home(&self) -> &Path {
        &self.root.home
    }

    /// A folder below the home, which is created. `../x` lies outside the home.
    pub fn folder(&self, path: impl AsRef<Path>) -> Folder {
        Folder::create(self, &self.home().join(path))
    }

    /// A repository with one commit, of a JavaScript and a Rust project.
    pub fn repository(&self, path: impl AsRef<Path>) -> Folder {
        let repository = self.folder(path);
        repository.git(["init", "--quiet", "--initial-branch=main"]);
        repository.with_projects().commit("Start")
    }

    pub fn variables(&self) -> Vec<(OsString, OsString)> {
        let identity = ["AUTHOR", "COMMITTER"].into_iter().flat_map(|role| {
            [
                (format!("GIT_{role}_NAME"), "Test".into()),
                (format!("GIT_{role}_EMAIL"), "test@example.invalid".into()),
            ]
        });
        let fixed: [(&str, OsString); 5] = [
            ("HOME", self.home().into()),
            ("TMPDIR", self.root().join("tmp").into()),
            ("PATH", std::env::var_os("PATH").unwrap_or_default()),
            ("GIT_CONFIG_NOSYSTEM", "1".into()),
            ("TZ", "UTC".into()),
        ];
        let keep_free = self.keep_free.map(|limit| ("GLEANER_KEEP_FREE", limit.into()));
        let fixed =
            fixed.into_iter().chain(keep_free).map(|(name, value)| (name.to_owned(), value));
        fixed.chain(identity).map(|(name, value)| (name.into(), value)).collect()
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(self.variables()).current_dir(self.root()).stdin(Stdio::null());
        command
    }

    /// The variables that let `cargo` find this toolchain with a throwaway home.
    pub fn rust_variables(&self) -> Vec<(OsString, OsString)> {
        let cargo = PathBuf::from(std::env::var_os("CARGO").expect("run by cargo"));
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let folders =
            cargo.parent().map(Path::to_owned).into_iter().chain(std::env::split_paths(&inherited));
        vec![("PATH".into(), std::env::join_paths(folders).unwrap())]
    }

    pub fn write_config(&self, text: &str) {
        self.folder(".config/gleaner").write("config.toml", text);
    }

    /// Dates everything in the sandbox `days` back.
    pub fn age(&self, days: u32) {
        self.folder("..").age(days);
    }
}
