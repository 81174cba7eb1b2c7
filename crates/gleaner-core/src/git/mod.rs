//! The only code that starts git.
//!
//! Every call names its repository outright, so that git cannot answer for another, and switches
//! off whatever would write, run a project's code, reach the network or wait for a person.

pub(crate) mod bundle;
pub(crate) mod content;
pub(crate) mod head;
pub(crate) mod history;
pub(crate) mod identity;
pub(crate) mod index;
pub(crate) mod index_file;
pub(crate) mod layout;
pub(crate) mod module;
pub(crate) mod objects;
pub(crate) mod pack;
mod plain;
pub(crate) mod program;
pub(crate) mod refs;
pub(crate) mod settings;
pub(crate) mod submodules;

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::process::{Command, ExitStatus};

use gleaner_fs::{Program, ProgramError, as_name, bytes_of};
use layout::Checkout;

use crate::model::item_error::GitFailure;
use crate::model::text::inert;
use crate::model::{Environment, ItemError, ItemResult, cannot, trace};

/// These say where the user's own settings and git's own programs are. Every other `GIT_*` goes.
const KEPT_VARIABLES: [&str; 4] =
    ["GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "GIT_EXEC_PATH"];

const VARIABLES: [(&str, &str); 7] = [
    ("GIT_OPTIONAL_LOCKS", "0"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GIT_NO_LAZY_FETCH", "1"),
    ("GIT_ALLOW_PROTOCOL", ""),
    ("GIT_NO_REPLACE_OBJECTS", "1"),
    ("GIT_GRAFT_FILE", "/dev/null/none"),
    ("LC_ALL", "C"),
];

const SETTINGS: [&str; 9] = [
    "advice.graftFileDeprecated=false",
    "core.fsmonitor=false",
    "core.hooksPath=/dev/null",
    "core.untrackedCache=false",
    "gc.auto=0",
    // `core.hooksPath` does not stop the hooks that the config defines.
    "hook.post-checkout.enabled=false",
    "hook.post-index-change.enabled=false",
    "hook.reference-transaction.enabled=false",
    "log.showSignature=false",
];

/// By default git does not wait for refs and loose objects to reach the disk.
const DURABLY: [&str; 4] = ["-c", "core.fsync=all", "-c", "core.fsyncMethod=fsync"];

/// Git, bound to one repository.
#[derive(Clone, Copy)]
pub(crate) struct Git<'a> {
    env: &'a Environment,
    folder: &'a Path,
    work_tree: Option<&'a Path>,
    /// That of `folder`, if the caller has it.
    common_dir: Option<&'a Path>,
    /// The git folder of another repository whose objects it may read.
    base_repository: Option<&'a Path>,
}

impl<'a> Git<'a> {
    pub(crate) fn in_checkout(env: &'a Environment, checkout: &'a Checkout) -> Self {
        Self {
            work_tree: Some(&checkout.root),
            common_dir: Some(&checkout.common_dir),
            ..Self::in_git_dir(env, &checkout.git_dir)
        }
    }

    pub(crate) fn in_git_dir(env: &'a Environment, git_dir: &'a Path) -> Self {
        Self { env, folder: git_dir, work_tree: None, common_dir: None, base_repository: None }
    }

    /// For a submodule's git folder, whose config names a working copy that may not be there.
    pub(crate) fn in_module(env: &'a Environment, git_dir: &'a Path) -> Self {
        Self { work_tree: Some(git_dir), ..Self::in_git_dir(env, git_dir) }
    }

    pub(crate) fn borrowing_from(self, git_dir: &'a Path) -> Self {
        Self { base_repository: Some(git_dir), ..self }
    }

    pub(crate) fn call(self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Call<'a> {
        Call { git: self, arguments: Vec::new(), input: Vec::new(), stdin: None, writes: false }
            .args(arguments)
    }

    fn common_dir(self) -> Option<Cow<'a, Path>> {
        self.common_dir
            .map(Cow::Borrowed)
            .or_else(|| layout::common_dir_of(self.folder).ok().map(Cow::Owned))
    }

    fn unknown_extension(self) -> Option<String> {
        layout::unknown_extension(&self.common_dir()?)
    }

    fn command(self) -> ItemResult<Command> {
        let folder = self.work_tree.unwrap_or(self.folder);
        let mut command = self.env.command("git".as_ref(), folder)?;
        for name in self.env.variable_names() {
            if bytes_of(name).starts_with(b"GIT_")
                && !KEPT_VARIABLES.iter().any(|kept| name == *kept)
            {
                command.env_remove(name);
            }
        }
        command.envs(VARIABLES).env("GIT_DIR", self.folder);
        command.envs(self.work_tree.map(|root| ("GIT_WORK_TREE", root)));
        if let Some(base_repository) = self.base_repository {
            // Quoted, since a colon would otherwise split the path in two.
            let path = base_repository.join("objects").into_os_string().into_encoded_bytes();
            let escaped = path.iter().flat_map(|byte| format!("\\{byte:03o}").into_bytes());
            let quoted: Vec<_> = [b'"'].into_iter().chain(escaped).chain([b'"']).collect();
            command.env("GIT_ALTERNATE_OBJECT_DIRECTORIES", as_name(&quoted));
        }
        command.args(SETTINGS.iter().flat_map(|setting| ["-c", setting]));
        Ok(command)
    }

    /// Variables that take each hook of the config off its events. Git 2.54 has such hooks, and cannot
    /// switch a whole event off. `-c` would not do, since a hook's name may have a `=` in it.
    fn without_named_hooks(self) -> ItemResult<Vec<(String, OsString)>> {
        let call = self.call(["config", "-z", "--name-only", "--get-regexp", r"^hook\..*\.event$"]);
        let keys = call.output_or_none()?;
        let mut variables =
            vec![("GIT_CONFIG_COUNT".into(), records(&keys).count().to_string().into())];
        for (number, key) in records(&keys).enumerate() {
            variables.push((format!("GIT_CONFIG_KEY_{number}"), as_name(key).into()));
            variables.push((format!("GIT_CONFIG_VALUE_{number}"), OsString::new()));
        }
        Ok(variables)
    }
}

#[must_use]
pub(crate) struct Call<'a> {
    git: Git<'a>,
    arguments: Vec<OsString>,
    input: Vec<u8>,
    stdin: Option<File>,
    writes: bool,
}

impl Call<'_> {
    pub(crate) fn args(mut self, more: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.arguments.extend(more.into_iter().map(|argument| argument.as_ref().to_owned()));
        self
    }

    pub(crate) fn input(self, input: Vec<u8>) -> Self {
        Self { input, ..self }
    }

    /// Gives it these object names or revisions as its input, a line each.
    pub(crate) fn revisions(self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.input(history::range(names, [""; 0]))
    }

    pub(crate) fn stdin(self, file: File) -> Self {
        Self { stdin: Some(file), ..self }
    }

    /// For a call that changes the repository. Puts it out of reach of a signal to gleaner's group, which would
    /// leave its locks behind. Since it can so outlive gleaner, it holds the run lock too.
    pub(crate) fn writing(self) -> Self {
        Self { writes: true, ..self }
    }

    pub(crate) fn output(self) -> ItemResult<Vec<u8>> {
        self.run(false, None)
    }

    /// For output that is plain text, such as ids.
    pub(crate) fn lines<C: FromIterator<String>>(self) -> ItemResult<C> {
        Ok(String::from_utf8_lossy(&self.output()?).lines().map(Into::into).collect())
    }

    /// For the commands that exit with 1 when their answer is "none".
    pub(crate) fn output_or_none(self) -> ItemResult<Vec<u8>> {
        self.run(true, None)
    }

    /// `file` takes what git prints, and comes with its path.
    fn run(self, one_is_none: bool, file: Option<(&mut dyn Write, &Path)>) -> ItemResult<Vec<u8>> {
        let verb = self.arguments.first().map(inert).unwrap_or_default();
        let place = self.git.work_tree.unwrap_or(self.git.folder);
        let item_error = |cause| ItemError::Git { verb: verb.clone(), place: place.into(), cause };
        let failure =
            |cause: &dyn std::fmt::Display| item_error(GitFailure::Failed(cause.to_string()));
        let mut command = self.git.command()?;
        command.args(if self.writes { &DURABLY[..] } else { &[] }).args(&self.arguments);
        if self.writes {
            command.envs(self.git.without_named_hooks()?);
        }
        let lock = self.git.env.run_lock.get().filter(|_| self.writes);
        if let Some(lock) = lock {
            lock.share_with(&mut command).map_err(|error| failure(&error))?;
        }
        let timeout = &self.git.env.git_timeout;
        let gives_up = |silence| {
            if self.writes { timeout.has_hung(silence) } else { timeout.give_up_after(silence) }
        };
        let mut program = Program::new(&mut command).input(&self.input);
        if self.writes {
            program = program.in_own_group();
        }
        if let Some(stdin) = self.stdin {
            program = program.input_file(stdin);
        }
        let (sink, path) = file.unzip();
        if let Some(sink) = sink {
            program = program.output_to(sink);
        }
        let began = std::time::Instant::now();
        let ran = program.run_until(&gives_up);
        trace::git(&self.arguments, place, began);
        let output = ran.map_err(|error| {
            let cause = match error {
                ProgramError::NotStarted(error) => return failure(&error),
                ProgramError::NotWritten(error) => {
                    return cannot("write", path.unwrap_or(place), &error);
                }
                ProgramError::GivenUp => None,
                ProgramError::Pipe(error) => Some(error.to_string()),
            };
            // Git may still be at work.
            lock.inspect(|lock| lock.leave_to_children());
            item_error(GitFailure::NoAnswer(cause))
        })?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        match output.status.code() {
            Some(0) => {
                if let Some(answered) = &self.git.env.answered_by_git {
                    answered.lock().unwrap().insert(verb.clone());
                }
                Ok(output.stdout)
            }
            Some(1) if one_is_none && complaint.is_empty() => Ok(output.stdout),
            _ => Err(item_error(failure_in(&complaint, output.status))),
        }
    }
}

/// What a git that ended with `status` has said of that in its `complaint`.
fn failure_in(complaint: &str, status: ExitStatus) -> GitFailure {
    let is_the_cause = |line: &&str| line.starts_with("fatal:") || line.starts_with("error:");
    match (complaint.lines().find(is_the_cause), complaint.trim().lines().next()) {
        // Git has no exit status for this, but quotes the ref that it could not change.
        (Some(line), _) if line.contains("'refs/heads/") => GitFailure::RefusedBranch(inert(line)),
        (Some(line), _) => GitFailure::Failed(inert(line)),
        // What stands in for git may speak otherwise, as Xcode does of its licence.
        (None, Some(line)) => GitFailure::Failed(format!("{} ({status})", inert(line))),
        (None, None) => GitFailure::Failed(status.to_string()),
    }
}

/// The records of `-z` output.
pub(crate) fn records(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|&byte| byte == 0).filter(|record| !record.is_empty())
}
