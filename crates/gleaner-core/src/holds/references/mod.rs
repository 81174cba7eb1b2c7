//! What points into a tree without a link in any working copy: the `PATH`, an agent's settings, a
//! git hook, a service. The places to look, and the form of each file, are data in the config.
//!
//! A list that only records where a tool has been is never among them, or no tree would ever go.
//! A file that cannot be parsed is searched as plain text, which finds more and never less.
//! A file that another sources, and a script that another names, are read in their turn.

mod containers;
mod mentions;
pub(crate) mod remembered;
mod shell;

use std::collections::BTreeSet;
use std::io;
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use gleaner_fs::{FileKind, Listing, MoreMetadata};
use rayon::prelude::*;

use super::syntax;
use crate::config::Config;
use crate::config::references::{FileForm, ReferencePath, ReferenceSource, ReferenceTable, Within};
use crate::disk::link::Link;
use crate::model::paths::{entries_in, resolved, without_dots};
pub(crate) use crate::model::reason::Pointer;
use crate::model::text::{inert, quote};
use crate::model::{Environment, ItemError, cannot};
use crate::pattern::{DottedKey, Expander, Hidden, Links, Match, PathPattern, Start};

const SIZE_LIMIT: u64 = 256 << 20;
/// A wrapper names its program at the top. What is longer is a bundled program.
const SCRIPT_LIMIT: u64 = 64 << 10;
const COMMAND_TIMEOUT: Duration = Duration::from_secs(5);
/// How many files in a row may lead on to another.
const LONGEST_CHAIN: usize = 16;
/// Scripts in these folders are the system's, and are not followed.
const SYSTEM: [&str; 8] =
    ["/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/lib", "/usr/share", "/dev", "/proc"];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Reference {
    pub(crate) pointer: Pointer,
    /// Absolute, but otherwise as it is written.
    pub(crate) target: PathBuf,
    /// The file or checkout that depends on the target. A reference from a tree into itself holds nothing.
    pub(crate) origin: Option<PathBuf>,
}

impl From<Link> for Reference {
    fn from(Link { at, target }: Link) -> Self {
        Self { origin: Some(at.clone()), pointer: Pointer::Link(at), target }
    }
}

/// The folders that `{checkout}`, `{git}`, `{output}` and `{anywhere}` stand for.
pub(crate) struct StartFolders<'a> {
    pub(crate) checkouts: Vec<&'a Path>,
    /// Each git folder, with the folder in which its hooks run.
    pub(crate) repositories: Vec<(&'a Path, &'a Path)>,
    pub(crate) outputs: Vec<&'a Path>,
    pub(crate) with_sought_files: BTreeSet<&'a Path>,
}

#[derive(Default)]
pub(crate) struct References {
    pub(crate) found: BTreeSet<Reference>,
    /// For files that every run would fail to read, which therefore must not hold every tree.
    pub(crate) warnings: BTreeSet<String>,
    /// An error that may pass, such as an I/O error. Until it has, any tree may be pointed at.
    pub(crate) failure: Option<ItemError>,
}

impl References {
    pub(crate) fn read(env: &Environment, config: &Config, folders: &StartFolders) -> Self {
        let of_agents = config.agent.values().flat_map(|profile| {
            let home = profile.home.resolve(env);
            profile.references.iter().map(move |source| (source, home.clone()))
        });
        let sources: Vec<_> =
            config.references.iter().map(|source| (source, None)).chain(of_agents).collect();
        let read = |(ReferenceSource(source), home): (&ReferenceSource, Option<PathBuf>)| {
            let (references, included, variables) = Default::default();
            let mut reader =
                SourceReader { env, folders, source, references, included, variables, chain: 0 };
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
struct SourceReader<'a> {
    env: &'a Environment,
    folders: &'a StartFolders<'a>,
    source: &'a ReferenceTable,
    references: References,
    /// The files that others have led to, each with the checkout that it was read for.
    included: BTreeSet<(PathBuf, Option<PathBuf>)>,
    /// What the scripts have set so far. One start-up file counts on another's.
    variables: shell::Variables,
    /// How many files have led to the one that is being read.
    chain: usize,
}

impl SourceReader<'_> {
    fn read(&mut self, home: Option<PathBuf>) {
        let ReferenceTable { at, via, command, form, .. } = self.source;
        self.variables.set("HOME", vec![self.env.home().to_string_lossy().into()]);
        for name in ["XDG_CONFIG_HOME", "XDG_DATA_HOME", "ZDOTDIR"] {
            if let Some(folder) = self.env.folder_variable(name) {
                self.variables.set(name, vec![folder.to_string_lossy().into()]);
            }
        }
        let mut given = Vec::from_iter(home);
        if !via.is_empty() {
            for path in via {
                self.visit(path, &given, FileForm::Text, &self.source.keys);
            }
            // What `via` names is only where `at` starts, and is no reference itself.
            let named = std::mem::take(&mut self.references.found).into_iter();
            let folders: BTreeSet<_> = named.map(|reference| reference.target).collect();
            given = folders.into_iter().filter(|folder| folder.is_dir()).collect();
        }
        for path in at {
            self.visit(path, &given, *form, if via.is_empty() { &self.source.keys } else { &[] });
        }
        if let Some(text) = self.output_of(command) {
            let pointer = Pointer::Command(command.iter().map(quote).collect::<Vec<_>>().join(" "));
            for line in mentions::lines(&text, &self.source.keys) {
                self.add_line(&pointer, &line, None, &[self.env.home()]);
            }
        }
    }

    fn visit(&mut self, path: &ReferencePath, given: &[PathBuf], form: FileForm, keys: &[String]) {
        let known = self.folders;
        let alone = |folder: &Path| (folder.to_owned(), None);
        let for_itself = |folder: &Path| (folder.to_owned(), Some(folder.to_owned()));
        // Each with the checkout that its files belong to.
        let starts: Vec<(PathBuf, Option<PathBuf>)> = match &path.within {
            Within::Output => known.outputs.iter().copied().map(alone).collect(),
            Within::Checkout => known.checkouts.iter().copied().map(for_itself).collect(),
            Within::Anywhere => known.with_sought_files.iter().copied().map(for_itself).collect(),
            Within::Project => {
                let projects = known.checkouts.iter().flat_map(|root| projects_in(root));
                projects.map(|folder| for_itself(&folder)).collect()
            }
            Within::Git => {
                known.repositories.iter().map(|it| (it.0.into(), Some(it.1.into()))).collect()
            }
            Within::Location(location) => match &location.start {
                Start::Relative => given.iter().map(|folder| alone(folder)).collect(),
                Start::Variable(name) => {
                    let listed = std::env::split_paths(self.env.variable(name).unwrap_or_default());
                    let folders = listed.filter(|folder| folder.is_absolute());
                    if path.levels.is_empty() {
                        let pointer = Pointer::Variable(name.clone());
                        let refer =
                            |target| Reference { pointer: pointer.clone(), target, origin: None };
                        return self.references.found.extend(folders.map(refer));
                    }
                    folders.map(|folder| (folder, None)).collect()
                }
                _ => location.starts(self.env).iter().map(|folder| alone(folder)).collect(),
            },
        };
        // A folder that is closed to this user is no project of theirs.
        let is_in_a_closed_project = |file: &Path| {
            matches!(path.within, Within::Project)
                && file.symlink_metadata().is_err_and(|it| it.kind() == ErrorKind::PermissionDenied)
        };
        for (start, checkout) in starts {
            for file in self.expand(Match::start(start, &path.levels), Hidden::Matched) {
                if !is_in_a_closed_project(&file) {
                    self.add_file(&file, checkout.as_deref(), form, keys);
                }
            }
        }
    }

    fn expand(&mut self, start: Match, hidden: Hidden) -> Vec<PathBuf> {
        let skip = &self.source.skip;
        let is_wanted = |Match { path, .. }: &Match| {
            skip.is_empty()
                || !skip.covers(path.strip_prefix("/").unwrap_or(path), FileKind::Folder)
        };
        if !is_wanted(&start) {
            return Vec::new();
        }
        let list = |folder: &Path| {
            Listing::of(folder).unwrap_or_else(|error| {
                self.add_error(folder, &error);
                Listing::default()
            })
        };
        Expander(hidden, Links::Followed).expand(start, list, is_wanted).map(|it| it.path).collect()
    }

    fn add_file(&mut self, file: &Path, checkout: Option<&Path>, form: FileForm, keys: &[String]) {
        if let Err(error) = self.read_file(file, checkout, form, keys) {
            self.add_error(file, &error);
        }
    }

    fn read_file(
        &mut self,
        file: &Path,
        checkout: Option<&Path>,
        form: FileForm,
        keys: &[String],
    ) -> io::Result<()> {
        let folder = file.parent().unwrap_or(file);
        if file.symlink_metadata()?.is_symlink() {
            let link = Link { at: file.into(), target: folder.join(file.read_link()?) };
            self.references.found.insert(link.into());
        }
        if form == FileForm::Containers {
            for (name, target) in containers::mounts(file)? {
                let pointer = Pointer::Container(name);
                self.references.found.insert(Reference { pointer, target, origin: None });
            }
            return Ok(());
        }
        if form == FileForm::Link || !file.metadata()?.is_file() {
            return Ok(());
        }
        let bytes = if form == FileForm::Script {
            script(file)?
        } else {
            gleaner_fs::read_bounded(file, SIZE_LIMIT)?
        };
        let text = String::from_utf8_lossy(&bytes);
        let text = text.trim_start_matches('\u{feff}');
        let (pointer, origin) = (Pointer::File(file.into()), checkout.unwrap_or(file));
        let bases = [folder, checkout.unwrap_or(folder)];
        let parsed = match form {
            FileForm::Json => Some(syntax::json(text)),
            FileForm::Toml => Some(syntax::toml(text)),
            FileForm::Path => {
                let (target, origin) =
                    (folder.join(text.trim_end_matches(['\r', '\n'])), Some(origin.into()));
                self.references.found.insert(Reference { pointer, target, origin });
                return Ok(());
            }
            FileForm::Git => {
                self.add_git_settings(file, text, checkout);
                return Ok(());
            }
            FileForm::Link | FileForm::Text | FileForm::Script | FileForm::Containers => None,
        };
        // Deep in a working copy, a broken manifest is most often a test's fixture.
        let below = checkout.and_then(|top| folder.strip_prefix(top).ok()?.iter().next());
        let is_a_members = below.is_some_and(|first| !first.as_encoded_bytes().starts_with(b"."));
        let matters = !keys.is_empty() && !is_a_members;
        if let Some(Err(cause)) = parsed.as_ref().filter(|_| matters) {
            let why = cannot("understand", file, cause);
            self.references.warnings.insert(format!("{why}; every tree that it names is held"));
        }
        if let Some(Ok(value)) = &parsed {
            let keys = keys.iter().map(String::as_str).chain(keys.is_empty().then_some(""));
            for (project, string) in keys.flat_map(|key| DottedKey(key).strings(value)) {
                let bases = project.map_or(bases, |project| [project; 2]);
                self.add_paths(&pointer, string, project.or(Some(origin)), &bases);
            }
        } else {
            for line in mentions::lines(text, if form == FileForm::Text { keys } else { &[] }) {
                self.add_line(&pointer, &line, Some(origin), &bases);
            }
        }
        Ok(())
    }

    fn add_git_settings(&mut self, file: &Path, text: &str, checkout: Option<&Path>) {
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
            self.add_paths(&pointer, &value, Some(origin), &bases);
            // The condition of an `includeIf` is taken to be true in some repository.
            if key == "include.path" || key == "includeif.path" {
                self.follow(&folder.join(whole), checkout, FileForm::Git);
            }
        }
    }

    /// Reads a file that another has led to, once.
    fn follow(&mut self, file: &Path, checkout: Option<&Path>, form: FileForm) {
        if self.chain < LONGEST_CHAIN
            && self.included.insert((resolved(file), checkout.map(Into::into)))
        {
            self.chain += 1;
            self.add_file(file, checkout, form, &[]);
            self.chain -= 1;
        }
    }

    /// The same for a script. One that lies outside `origin` is an origin of its own.
    fn follow_script(&mut self, file: &Path, origin: Option<&Path>, form: FileForm) {
        let plain = without_dots(file);
        if !SYSTEM.iter().any(|folder| plain.starts_with(folder)) {
            self.follow(file, origin.filter(|&top| plain != top && plain.starts_with(top)), form);
        }
    }

    /// For a line of text, which may be a shell's.
    fn add_line(&mut self, pointer: &Pointer, line: &str, origin: Option<&Path>, bases: &[&Path]) {
        let shell::LineMentions { expanded, sourced } = self.variables.follow(line);
        for text in sourced {
            let home = self.env.home();
            let path = mentions::from_home(&text, home);
            // A start-up file runs in the home, wherever it lies. But `$DIR/*` means its own neighbours.
            let from = bases.iter().chain((!text.starts_with('*')).then_some(&home));
            let paths: BTreeSet<_> = from.map(|it| it.join(&path)).collect();
            for file in paths.into_iter().flat_map(|path| self.matches_of(path)).collect::<Vec<_>>()
            {
                self.follow_script(&file, origin, FileForm::Text);
            }
        }
        for text in expanded.iter().map(String::as_str).chain([line]) {
            self.add_paths(pointer, text, origin, bases);
        }
    }

    /// The path itself if it is there, or else what it matches as a shell's glob. That passes over hidden
    /// files, such as the histories and lists of projects that name every tree.
    fn matches_of(&mut self, path: PathBuf) -> Vec<PathBuf> {
        match PathPattern::new(&path.to_string_lossy().replace("**", "*")) {
            Ok(pattern) if !path.exists() => {
                self.expand(Match::start("/", &pattern.levels), Hidden::NotByWildcard)
            }
            _ => vec![path],
        }
    }

    /// A relative path is tried from each of `bases`.
    fn add_paths(&mut self, pointer: &Pointer, line: &str, origin: Option<&Path>, bases: &[&Path]) {
        for path in mentions::paths(line, self.env.home()) {
            for target in bases.iter().map(|base| base.join(&path)) {
                let reference = Reference {
                    pointer: pointer.clone(),
                    target: target.clone(),
                    origin: origin.map(Into::into),
                };
                if self.references.found.insert(reference)
                    && let Some(form) = form_of_script(&target)
                {
                    self.follow_script(&target, origin, form);
                }
            }
        }
    }

    /// `None` if the program is not installed, has nothing to list, or has failed, which sets `failure`.
    fn output_of(&mut self, words: &[String]) -> Option<String> {
        let (program, arguments) = words.split_first()?;
        let mut command = self.env.command(program.as_ref(), Path::new("/")).ok()?;
        command.args(arguments).env("LC_ALL", "C");
        let cause = match gleaner_fs::Program::new(&mut command).run(COMMAND_TIMEOUT) {
            Ok(output) if output.status.success() => {
                return Some(String::from_utf8_lossy(&output.stdout).into_owned());
            }
            Ok(output) => {
                let complaint = String::from_utf8_lossy(&output.stderr);
                if self.source.empty_if.iter().any(|text| complaint.contains(text)) {
                    return None;
                }
                complaint.lines().next().map_or(output.status.to_string(), inert)
            }
            Err(error) => error.to_string(),
        };
        self.references.failure = Some(cannot("read the output of", program.as_ref(), &cause));
        None
    }

    fn add_error(&mut self, path: &Path, error: &io::Error) {
        let why = if gleaner_fs::leads_nowhere(error) {
            return;
        } else if gleaner_fs::is_only_in_the_cloud(error) {
            // There may be hundreds, so they share one warning.
            "some files that may point into a tree are only in the cloud".to_owned()
        } else if is_permanent(error) {
            cannot("read", path, error).to_string()
        } else {
            return self.references.failure = Some(cannot("read", path, error));
        };
        let warning = format!("{why}; only what an earlier run saw there holds a tree");
        self.references.warnings.insert(warning);
    }
}

/// Whether every later run would fail in the same way, so that waiting for it would keep all for ever.
pub(crate) fn is_permanent(error: &io::Error) -> bool {
    use ErrorKind::{FileTooLarge, PermissionDenied, TimedOut};
    gleaner_fs::leads_nowhere(error)
        || gleaner_fs::is_only_in_the_cloud(error)
        || [PermissionDenied, FileTooLarge, TimedOut].contains(&error.kind())
}

/// How to read a file that may be run as a script. Any other may be a mere record, such as a history.
fn form_of_script(path: &Path) -> Option<FileForm> {
    let file = path.metadata().ok().filter(std::fs::Metadata::is_file)?;
    let is_a_shells = |end| ["sh", "bash", "zsh", "fish"].iter().any(|its| end == *its);
    if path.extension().is_some_and(is_a_shells) && file.len() <= SCRIPT_LIMIT {
        return Some(FileForm::Text);
    }
    (file.mode() & 0o111 != 0).then_some(FileForm::Script)
}

/// `root`, and the folders down to `crates/name` or `packages/name` in it.
fn projects_in(root: &Path) -> Vec<PathBuf> {
    let below = |folder: &Path| {
        let may_be_a_member = |entry: &std::fs::DirEntry| {
            let name = entry.file_name();
            entry.file_type().is_ok_and(|kind| kind.is_dir())
                && !name.as_encoded_bytes().starts_with(b".")
                && name != "node_modules"
        };
        entries_in(folder).filter(may_be_a_member).map(|entry| entry.path()).collect::<Vec<_>>()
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
