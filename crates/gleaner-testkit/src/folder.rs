use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use rustix::fs::{AtFlags, CWD, Timespec, Timestamps};

use crate::{Background, DAY, Sandbox, Snapshot, succeed};

/// A folder in a sandbox. Its methods take paths relative to it, and create what is missing.
#[derive(Clone, Debug)]
pub struct Folder {
    sandbox: Sandbox,
    path: PathBuf,
}

impl std::ops::Deref for Folder {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.path
    }
}

impl AsRef<Path> for Folder {
    fn as_ref(&self) -> &Path {
        &self.path
    }
}

impl AsRef<OsStr> for Folder {
    fn as_ref(&self) -> &OsStr {
        self.path.as_os_str()
    }
}

impl Folder {
    pub(crate) fn create(sandbox: &Sandbox, path: &Path) -> Self {
        fs::create_dir_all(path).unwrap();
        let path = path.canonicalize().unwrap();
        assert!(path.starts_with(sandbox.root()), "{} is outside the sandbox", path.display());
        Self { sandbox: sandbox.clone(), path }
    }

    pub fn folder(&self, path: impl AsRef<Path>) -> Self {
        Self::create(&self.sandbox, &self.join(path))
    }

    fn prepare(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = self.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> Self {
        fs::write(self.prepare(path), content).unwrap();
        self.clone()
    }

    pub fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.join(path)).unwrap()
    }

    /// Writes a file of `size` bytes that no filesystem can compress.
    pub fn fill(&self, path: impl AsRef<Path>, size: usize) -> Self {
        let mut state = 0x9e37_79b9_7f4a_7c15_u64;
        let words = std::iter::repeat_with(|| {
            state ^= state << 13;
            state ^= state >> 7;
            state ^= state << 17;
            state.to_le_bytes()
        });
        let mut bytes = words.take(size.div_ceil(8)).collect::<Vec<_>>().into_flattened();
        bytes.truncate(size);
        self.write(path, bytes)
    }

    /// Writes an executable shell script.
    pub fn script(&self, path: &str, body: &str) -> Self {
        // By a child, since a file that this process has open for writing cannot be run.
        let text = format!("#!/bin/sh\n{body}\n");
        succeed(
            self.command("sh")
                .args(["-c", "printf %s \"$1\" > \"$0\""])
                .arg(self.prepare(path))
                .arg(text),
        );
        self.chmod(path, 0o755)
    }

    pub fn symlink(&self, path: impl AsRef<Path>, target: impl AsRef<Path>) -> Self {
        std::os::unix::fs::symlink(target, self.prepare(path)).unwrap();
        self.clone()
    }

    pub fn hard_link(&self, path: impl AsRef<Path>, original: impl AsRef<Path>) -> Self {
        fs::hard_link(self.join(original), self.prepare(path)).unwrap();
        self.clone()
    }

    pub fn chmod(&self, path: impl AsRef<Path>, mode: u32) -> Self {
        fs::set_permissions(self.join(path), fs::Permissions::from_mode(mode)).unwrap();
        self.clone()
    }

    pub fn remove(&self, path: impl AsRef<Path>) -> Self {
        let path = self.join(path);
        fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path)).unwrap();
        self.clone()
    }

    pub fn rename(&self, from: impl AsRef<Path>, to: impl AsRef<Path>) -> Self {
        fs::rename(self.join(from), self.prepare(to)).unwrap();
        self.clone()
    }

    pub fn has(&self, path: impl AsRef<Path>) -> bool {
        self.join(path).symlink_metadata().is_ok()
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = self.sandbox.command(program);
        command.current_dir(&self.path);
        command
    }

    pub fn shell(&self, script: &str) -> String {
        succeed(self.command("sh").args(["-ec", script]))
    }

    /// A process that runs `script` here, and then waits until it is dropped.
    pub fn occupy(&self, script: &str) -> Background {
        Background::start(
            self.command("sh").args(["-ec", &format!("{script}\necho ready; read line")]),
        )
    }

    pub fn git(&self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> String {
        succeed(
            self.command("git")
                .args(["-c", "maintenance.auto=false", "-c", "gc.auto=0"])
                .args(arguments),
        )
    }

    pub fn commit(&self, message: &str) -> Self {
        self.git(["add", "--all"]);
        self.git(["commit", "--quiet", "--allow-empty", "--message", message]);
        self.clone()
    }

    /// Adds a linked worktree below the home, on a new `branch` or else detached.
    pub fn worktree(&self, path: impl AsRef<Path>, branch: Option<&str>) -> Self {
        let tree = self.sandbox.folder(path);
        let mut arguments: Vec<&OsStr> = ["worktree", "add", "--quiet"].map(OsStr::new).into();
        arguments.extend(
            branch
                .map_or(vec!["--detach"], |branch| vec!["-b", branch])
                .into_iter()
                .map(OsStr::new),
        );
        arguments.push(tree.as_ref());
        self.git(arguments);
        tree
    }

    /// A detached worktree with outputs, which like its repository has been idle for five days.
    pub fn finished_worktree(&self, path: impl AsRef<Path>) -> Self {
        let tree = self.worktree(path, None).with_outputs();
        self.age(5);
        tree.age(5)
    }

    /// The files that make this a JavaScript and a Rust project.
    pub fn with_projects(&self) -> Self {
        self.write(".gitignore", "node_modules\n/target\n.env\n")
            .write("package.json", "{\"name\": \"shop\", \"version\": \"1.0.0\"}\n")
            .write(
                "package-lock.json",
                "{\"name\": \"shop\", \"lockfileVersion\": 3, \"packages\": {}}\n",
            )
            .write("Cargo.toml", "[package]\nname = \"shop\"\nedition = \"2021\"\n\n[workspace]\n")
            .write("src/main.rs", "fn main() {}\n")
    }

    /// A small `node_modules` and `target`.
    pub fn with_outputs(&self) -> Self {
        self.fill("node_modules/left-pad/index.js", 40_000)
            .write("node_modules/left-pad/package.json", "{}")
            .write("node_modules/.package-lock.json", "{}")
            .write("target/CACHEDIR.TAG", "Signature: 8a477f597d28d172789f06886806bc55\n")
            .write("target/debug/.cargo-lock", "")
            .fill("target/debug/shop", 80_000)
    }

    /// What Cargo leaves in a folder that was made for it, and given to it as its target.
    pub fn as_cargo_target(&self) -> Self {
        self.write(".rustc_info.json", "{}")
            .write("debug/.cargo-lock", "")
            .write("debug/.fingerprint/shop-0123456789abcdef/bin-shop", "0")
            .fill("debug/deps/shop-0123456789abcdef", 80_000)
    }

    /// Dates this folder and all that is in it `days` back.
    pub fn age(&self, days: u32) -> Self {
        self.date_all(SystemTime::now() - DAY * days)
    }

    /// Dates this folder, and if it is a linked worktree its git folder too, `minutes` back.
    pub fn idle_for(&self, minutes: u64) -> Self {
        let then = SystemTime::now() - std::time::Duration::from_mins(minutes);
        if self.join(".git").is_file() {
            self.folder(self.git(["rev-parse", "--absolute-git-dir"])).date_all(then);
        }
        self.date_all(then)
    }

    /// Makes all that has happened here so much longer ago, in the same order.
    pub fn let_pass(&self, minutes: u64) -> Self {
        let (mut pending, mut dates) = (vec![self.path.clone()], Vec::new());
        while let Some(path) = pending.pop() {
            let found = path.symlink_metadata().unwrap();
            if found.is_dir() {
                pending.extend(fs::read_dir(&path).unwrap().map(|entry| entry.unwrap().path()));
            }
            dates.push((path, found.modified().unwrap() - std::time::Duration::from_mins(minutes)));
        }
        dates.into_iter().fold(self.clone(), |folder, (path, date)| folder.date(path, date))
    }

    pub fn date_all(&self, then: SystemTime) -> Self {
        let mut pending = vec![self.path.clone()];
        while let Some(path) = pending.pop() {
            if path.symlink_metadata().unwrap().is_dir() {
                pending.extend(fs::read_dir(&path).unwrap().map(|entry| entry.unwrap().path()));
            }
            self.date(path, then);
        }
        self.clone()
    }

    pub fn date(&self, path: impl AsRef<Path>, time: SystemTime) -> Self {
        let time =
            Timespec::try_from(time.duration_since(SystemTime::UNIX_EPOCH).unwrap()).unwrap();
        let times = Timestamps { last_access: time, last_modification: time };
        rustix::fs::utimensat(CWD, self.join(path), &times, AtFlags::SYMLINK_NOFOLLOW).unwrap();
        self.clone()
    }

    pub fn snapshot(&self) -> Snapshot {
        Snapshot::of(&self.path)
    }
}

impl Folder {
    /// So many files of one byte, `<prefix>00000.log` and on. Each is a second newer than the one before,
    /// and the last is `days` old.
    pub fn logs(&self, prefix: &str, count: u32, days: u32) -> Self {
        let now = SystemTime::now();
        for number in 0..count {
            let age = crate::DAY * days + std::time::Duration::from_secs((count - number).into());
            let mut file =
                std::fs::File::create(self.join(format!("{prefix}{number:05}.log"))).unwrap();
            std::io::Write::write_all(&mut file, b"x").unwrap();
            file.set_modified(now - age).unwrap();
        }
        self.clone()
    }
}
