//! What points into a tree without a link in any working copy: the `PATH`, an agent's settings, a
//! git hook, a service. The places to look, and the form of each file, are data in the config.
//!
//! A list that only records where a tool has been is never among them, or no tree would ever go.
//! A file that cannot be parsed is searched as plain text, which finds more and never less.

pub(crate) mod mentions;

use std::collections::BTreeSet;
use std::io;
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use rayon::prelude::*;

use super::syntax;
use crate::config::Config;
use crate::config::references::{Declared, Form, Place, ReferenceSource, Start};
use crate::model::paths::resolved;
pub(crate) use crate::model::reason::Pointer;
use crate::model::text::{inert, quote};
use crate::model::{Environment, Fault, cannot};

const SIZE_LIMIT: u64 = 256 << 20;
/// A wrapper names its program at the top. What is longer is a bundled program.
const SCRIPT_LIMIT: u64 = 64 << 10;
const COMMAND_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Reference {
    pub(crate) pointer: Pointer,
    /// Absolute, but otherwise as it is written.
    pub(crate) target: PathBuf,
    /// On whose behalf it points. What points from a tree into that same tree holds nothing.
    pub(crate) origin: Option<PathBuf>,
}

/// The folders that `{checkout}`, `{git}` and `{output}` stand for.
pub(crate) struct Surroundings<'a> {
    pub(crate) checkouts: Vec<&'a Path>,
    /// Each git folder, with the folder in which its hooks run.
    pub(crate) repositories: Vec<(&'a Path, &'a Path)>,
    pub(crate) outputs: Vec<&'a Path>,
}

#[derive(Default)]
pub(crate) struct References {
    pub(crate) found: BTreeSet<Reference>,
    /// Files that will never be readable as they are, and so must not stop every run.
    pub(crate) warnings: BTreeSet<String>,
    /// A fault that may pass, such as an I/O error. Until it has, anything may be pointed at.
    pub(crate) failure: Option<Fault>,
}

impl References {
    pub(crate) fn read(env: &Environment, config: &Config, around: &Surroundings) -> Self {
        let of_agents = config.agent.values().flat_map(|profile| {
            let home = profile.home.resolve(env);
            profile.references.iter().map(move |source| (source, home.clone()))
        });
        let sources: Vec<_> =
            config.references.iter().map(|source| (source, None)).chain(of_agents).collect();
        let read = |(ReferenceSource(source), home): (&ReferenceSource, Option<PathBuf>)| {
            let (references, included) = Default::default();
            let mut reader = Reader { env, around, source, references, included };
            reader.read(home);
            reader.references
        };
        sources.into_par_iter().map(read).reduce(Self::default, |mut all, mut more| {
            all.found.append(&mut more.found);
            all.warnings.append(&mut more.warnings);
            Self { failure: all.failure.or(more.failure), ..all }
        })
    }
}

/// Reads one entry of a `references` list.
struct Reader<'a> {
    env: &'a Environment,
    around: &'a Surroundings<'a>,
    source: &'a Declared,
    references: References,
    /// The files that git's settings have included, each with the checkout that it was read for.
    included: BTreeSet<(PathBuf, Option<PathBuf>)>,
}

impl Reader<'_> {
    fn read(&mut self, home: Option<PathBuf>) {
        let Declared { at, via, command, form, .. } = self.source;
        let mut given = Vec::from_iter(home);
        if !via.is_empty() {
            for place in via {
                self.visit(place, &given, Form::Text, &self.source.keys);
            }
            // Those only led the way. Where they matter themselves, they have an entry of their own.
            let named = std::mem::take(&mut self.references.found).into_iter();
            let folders: BTreeSet<_> = named.map(|reference| reference.target).collect();
            given = folders.into_iter().filter(|folder| folder.is_dir()).collect();
        }
        for place in at {
            self.visit(place, &given, *form, if via.is_empty() { &self.source.keys } else { &[] });
        }
        if let Some(text) = self.output_of(command) {
            let pointer = Pointer::Command(command.iter().map(quote).collect::<Vec<_>>().join(" "));
            for line in mentions::lines(&text, &self.source.keys) {
                self.note_paths(&pointer, &line, None, &[self.env.home()]);
            }
        }
    }

    fn visit(&mut self, place: &Place, given: &[PathBuf], form: Form, keys: &[String]) {
        let alone = |folder: &Path| (folder.to_owned(), None);
        let is_closed = |error: io::Error| error.kind() == ErrorKind::PermissionDenied;
        let projects: Vec<PathBuf>;
        let starts: Vec<(PathBuf, Option<&Path>)> = match &place.start {
            Start::Root => vec![alone(Path::new("/"))],
            Start::Home => vec![alone(self.env.home())],
            Start::Given => given.iter().map(|folder| alone(folder)).collect(),
            Start::Output => self.around.outputs.iter().map(|folder| alone(folder)).collect(),
            Start::Checkout => {
                self.around.checkouts.iter().map(|&root| (root.into(), Some(root))).collect()
            }
            Start::Project => {
                projects =
                    self.around.checkouts.iter().flat_map(|root| projects_in(root)).collect();
                projects.iter().map(|folder| (folder.clone(), Some(&**folder))).collect()
            }
            Start::Git => self
                .around
                .repositories
                .iter()
                .map(|&(git, root)| (git.into(), Some(root)))
                .collect(),
            Start::Variable(name) => {
                let listed = std::env::split_paths(self.env.variable(name).unwrap_or_default());
                let folders = listed.filter(|folder| folder.is_absolute());
                if place.levels.is_empty() {
                    let pointer = Pointer::Variable(name.clone());
                    let refer =
                        |target| Reference { pointer: pointer.clone(), target, origin: None };
                    return self.references.found.extend(folders.map(refer));
                }
                folders.map(|folder| (folder, None)).collect()
            }
        };
        for (start, checkout) in starts {
            for file in self.expand(start, place) {
                // A folder that is closed to this user is no project of theirs.
                if place.start == Start::Project && file.symlink_metadata().is_err_and(is_closed) {
                    continue;
                }
                let read = self.read_file(&file, checkout, form, keys);
                self.note_error(&file, read);
            }
        }
    }

    fn expand(&mut self, start: PathBuf, place: &Place) -> Vec<PathBuf> {
        let skip = &self.source.skip;
        let is_wanted = |path: &PathBuf| {
            skip.is_empty()
                || !skip
                    .covers(path.strip_prefix("/").unwrap_or(path), gleaner_fs::FileKind::Folder)
        };
        let mut paths = vec![start];
        for level in &place.levels {
            let mut below = Vec::new();
            for folder in paths.into_iter().filter(is_wanted) {
                let mut list = || {
                    for entry in folder.read_dir()? {
                        let entry = entry?;
                        below.extend(level.matches(&entry.file_name()).then(|| entry.path()));
                    }
                    Ok(())
                };
                match level.literal() {
                    Some(name) => below.push(folder.join(name)),
                    None => self.note_error(&folder, list()),
                }
            }
            paths = below;
        }
        paths.retain(is_wanted);
        paths
    }

    fn read_file(
        &mut self,
        file: &Path,
        checkout: Option<&Path>,
        form: Form,
        keys: &[String],
    ) -> io::Result<()> {
        let folder = file.parent().unwrap_or(file);
        if file.symlink_metadata()?.is_symlink() {
            self.references.found.insert(Reference {
                pointer: Pointer::Link(file.into()),
                target: folder.join(file.read_link()?),
                origin: Some(file.into()),
            });
        }
        if form == Form::Link || !file.metadata()?.is_file() {
            return Ok(());
        }
        let bytes = if form == Form::Script {
            script(file)?
        } else {
            gleaner_fs::read_bounded(file, SIZE_LIMIT)?
        };
        let text = String::from_utf8_lossy(&bytes);
        let text = text.trim_start_matches('\u{feff}');
        let (pointer, origin) = (Pointer::File(file.into()), checkout.unwrap_or(file));
        let bases = [folder, checkout.unwrap_or(folder)];
        let parsed = match form {
            Form::Json => Some(syntax::json(text)),
            Form::Toml => Some(syntax::toml(text)),
            Form::Git => {
                self.note_git_settings(file, text, checkout);
                return Ok(());
            }
            Form::Link | Form::Text | Form::Script => None,
        };
        // Deep in a working copy, a broken manifest is most often a test's fixture.
        let below = checkout.and_then(|top| folder.strip_prefix(top).ok()?.iter().next());
        let is_a_members = below.is_some_and(|first| !first.as_encoded_bytes().starts_with(b"."));
        let matters = !keys.is_empty() && !is_a_members;
        if let Some(Err(cause)) = parsed.as_ref().filter(|_| matters) {
            let why = cannot("understand", file, &inert(cause));
            self.references.warnings.insert(format!("{why}; every tree that it names is held"));
        }
        if let Some(Ok(value)) = &parsed {
            for (project, string) in mentions::strings(value, keys) {
                let bases = project.map_or(bases, |project| [project; 2]);
                self.note_paths(&pointer, string, project.or(Some(origin)), &bases);
            }
        } else {
            for line in mentions::lines(text, if form == Form::Text { keys } else { &[] }) {
                self.note_paths(&pointer, &line, Some(origin), &bases);
            }
        }
        Ok(())
    }

    fn note_git_settings(&mut self, file: &Path, text: &str, checkout: Option<&Path>) {
        let (folder, home) = (file.parent().unwrap_or(file), self.env.home());
        let (pointer, origin) = (Pointer::File(file.into()), checkout.unwrap_or(file));
        let bases = [folder, checkout.unwrap_or(folder)];
        for (key, value) in mentions::git_settings(text) {
            if self.source.except.iter().any(|its| its.eq_ignore_ascii_case(&key)) {
                continue;
            }
            // A remote needs only a repository, and that is never removed unless it is a worktree.
            let is_a_remote = ["remote.url", "remote.pushurl", "submodule.url"].contains(&&*key);
            let whole = mentions::git_path(&value, home);
            let is_in_it = |folder| bases[1].join(&whole).join(folder).is_dir();
            if is_a_remote && (is_in_it(".git") || is_in_it("objects/pack")) {
                continue;
            }
            self.note_paths(&pointer, &value, Some(origin), &bases);
            // Whatever its condition, since that holds in some repository.
            if key == "include.path" || key == "includeif.path" {
                let included = folder.join(whole);
                if self.included.insert((resolved(&included), checkout.map(Into::into))) {
                    let read = self.read_file(&included, checkout, Form::Git, &[]);
                    self.note_error(&included, read);
                }
            }
        }
    }

    /// A relative path is tried from each of `bases`.
    fn note_paths(
        &mut self,
        pointer: &Pointer,
        line: &str,
        origin: Option<&Path>,
        bases: &[&Path],
    ) {
        for path in mentions::paths(line, self.env.home()) {
            self.references.found.extend(bases.iter().map(|base| Reference {
                pointer: pointer.clone(),
                target: base.join(&path),
                origin: origin.map(Into::into),
            }));
        }
    }

    /// `None` if the program is not installed, has nothing to list, or has failed, which is noted.
    fn output_of(&mut self, words: &[String]) -> Option<String> {
        let (program, arguments) = words.split_first()?;
        let mut command = self.env.command(program.as_ref(), Path::new("/")).ok()?;
        command.args(arguments).env("LC_ALL", "C");
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let is_too_long = |silence| silence > COMMAND_TIMEOUT;
        let ran =
            command.spawn().and_then(|child| gleaner_fs::collect_output(child, &[], &is_too_long));
        let cause = match ran {
            Ok(Some(output)) if output.status.success() => {
                return Some(String::from_utf8_lossy(&output.stdout).into_owned());
            }
            Ok(Some(output)) => {
                let complaint = String::from_utf8_lossy(&output.stderr);
                if self.source.empty_if.iter().any(|text| complaint.contains(text)) {
                    return None;
                }
                complaint.lines().next().map_or(output.status.to_string(), inert)
            }
            Ok(None) => "it did not answer in time".to_owned(),
            Err(error) => error.to_string(),
        };
        self.references.failure = Some(cannot("read the output of", program.as_ref(), &cause));
        None
    }

    fn note_error(&mut self, path: &Path, result: io::Result<()>) {
        let Err(error) = result else { return };
        match error.kind() {
            _ if gleaner_fs::leads_nowhere(&error) => {}
            ErrorKind::PermissionDenied | ErrorKind::FileTooLarge | ErrorKind::TimedOut => {
                let why = cannot("read", path, &error);
                self.references.warnings.insert(format!("{why}; what it points into is not held"));
            }
            _ => self.references.failure = Some(cannot("read", path, &error)),
        }
    }
}

/// `root`, and the folders down to `crates/name` or `packages/name` in it.
fn projects_in(root: &Path) -> Vec<PathBuf> {
    let below = |folder: &Path| {
        let entries = folder.read_dir().into_iter().flatten().flatten();
        let may_be_a_member = |entry: &std::fs::DirEntry| {
            let name = entry.file_name();
            entry.file_type().is_ok_and(|kind| kind.is_dir())
                && !name.as_encoded_bytes().starts_with(b".")
                && name != "node_modules"
        };
        entries.filter(may_be_a_member).map(|entry| entry.path()).collect::<Vec<_>>()
    };
    let first = below(root);
    let second: Vec<_> = first.iter().flat_map(|folder| below(folder)).collect();
    [vec![root.to_owned()], first, second].concat()
}

fn script(file: &Path) -> io::Result<Vec<u8>> {
    let (mut bytes, file) = (Vec::new(), gleaner_fs::open_regular(file)?);
    (&file).take(2).read_to_end(&mut bytes)?;
    if bytes != b"#!" {
        return Ok(Vec::new());
    }
    file.take(SCRIPT_LIMIT).read_to_end(&mut bytes).map(|_| bytes)
}
