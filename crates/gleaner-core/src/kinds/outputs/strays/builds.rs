//! When a tool that leaves no traces was active, as tsc and most bundlers do not. Its files fall into
//! waves by their dates, and each wave is a build or somebody's edits.
//!
//! A wave is a build if it wrote nearly all that there is, if the compiler wrote its state file then, or if it
//! is the first and no doubtful one is as large. Of another wave only those files are the tool's that a
//! changed source explains. Where that leaves a build out, its files are shelved.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::Deserialize;

use super::dates::{ActiveTimes, MINUTE, Span, date_of};
use super::project::ProjectFiles;
use super::{File, PAUSE};
use crate::pattern::Patterns;
use crate::rebuild::notes::text_of;

/// Fewer files than this may all have been edited at once.
const TOO_MANY: usize = 5;

#[derive(Default)]
pub(super) struct InferredBuilds {
    pub(super) spans: Vec<Span>,
    /// The files that were built again by themselves.
    rebuilt: HashSet<PathBuf>,
    /// The folders that a command of their own has built, and when.
    folders: HashMap<PathBuf, ActiveTimes>,
}

/// A build that a script of the project's makes from its sources.
pub(super) struct BuildScript<'s, 'p> {
    pub(super) top: &'s Path,
    pub(super) project: &'s dyn Fn() -> &'p ProjectFiles,
    pub(super) sources: &'s Patterns,
    /// The dates of the files in which the compiler keeps its state.
    pub(super) stamps: Vec<SystemTime>,
}

/// Files that were written at about one time.
struct Wave<'f> {
    /// Never empty.
    files: Vec<&'f File>,
    /// A few late files join a wave without lengthening this, or each edit would let the next one in.
    span: Span,
}

/// `files` are in the order of their dates.
fn waves<'f>(files: &[&'f File]) -> Vec<Wave<'f>> {
    let mut waves = Vec::<Wave>::new();
    for burst in files.chunk_by(|last, next| next.modified() <= last.modified() + PAUSE) {
        let span = Span { start: burst[0].modified(), end: burst[burst.len() - 1].modified() };
        match waves.last_mut().filter(|wave| span.start <= wave.span.end + MINUTE) {
            Some(wave) => {
                wave.files.extend(burst);
                wave.span.end = if burst.len() >= TOO_MANY { span.end } else { wave.span.end };
            }
            None => waves.push(Wave { files: burst.to_vec(), span }),
        }
    }
    waves
}

impl InferredBuilds {
    /// `files` are the tool's by their names.
    pub(super) fn of(mut files: Vec<&File>, script: Option<&BuildScript>) -> Self {
        files.sort_by_key(|file| file.modified());
        let (all, mut are_derived) = (files.clone(), script.is_none());
        if let Some(script) = script.filter(|_| waves(&files).len() > 1) {
            are_derived = script.keep_only_derived(&mut files);
        }
        let (waves, mut builds) = (waves(&files), Self::default());
        let Some((first, later)) = waves.split_first() else { return builds };
        // The real bundle may have been left out as not derived, while a later script of the user's was kept.
        let has_an_older_file = all[0].modified() + MINUTE < first.span.start;
        let mut is_first_a_build = first.files.len() >= TOO_MANY
            || script.is_none_or(|it| !has_an_older_file && !it.is_unexplained(first));
        for (wave, previous) in later.iter().zip(&waves) {
            let (since, is_most) = (previous.span.end, is_most(wave.files.len(), files.len()));
            is_first_a_build &= !is_most;
            if (is_most && are_derived && wave.files.len() >= TOO_MANY)
                || script.is_some_and(|script| script.has_stamped(wave, since))
            {
                builds.spans.push(wave.span);
                continue;
            }
            if let Some(script) = script {
                builds.rebuilt.extend(script.rebuilt_in(wave, since));
                builds.folders.extend(script.folders_built_in(wave, since, &files));
            }
            let doubtful = wave.files.iter().filter(|file| !builds.explain(file));
            is_first_a_build &= doubtful.count() < first.files.len();
        }
        builds.spans.extend(is_first_a_build.then_some(first.span));
        builds
    }

    /// Whether `file` is from a partial build, which is too small to count among the `spans`.
    pub(super) fn explain(&self, file: &File) -> bool {
        let is_in = |(folder, activity): (&PathBuf, &ActiveTimes)| {
            file.path.starts_with(folder) && activity.is_near(file.modified())
        };
        self.rebuilt.contains(&file.path) || self.folders.iter().any(is_in)
    }
}

impl BuildScript<'_, '_> {
    /// Anyone may write a file with the right extension. So if some have a source, a map or a hash in their
    /// name, only those stay in `files`. Says whether some have.
    fn keep_only_derived(&self, files: &mut Vec<&File>) -> bool {
        let is_derived = |file: &&File| {
            is_bundled(file) || (self.project)().namesakes(file.name()).next().is_some()
        };
        let has_any = files.iter().any(is_derived);
        files.retain(|file| !has_any || is_derived(file));
        has_any
    }

    /// Whether the files of `wave` are later than their folders, with no change to the project between.
    fn is_unexplained(&self, wave: &Wave) -> bool {
        let made = |file: &&File| {
            let folder = gleaner_fs::stat(file.path.parent()?).ok()?;
            Some(folder.born.map_or(folder.modified, |born| born.min(folder.modified)))
        };
        wave.files.iter().filter_map(made).max().is_some_and(|made| {
            made + MINUTE < wave.span.start
                && !(self.project)().has_changed_between(made, wave.span.end + PAUSE)
        })
    }

    fn has_stamped(&self, Wave { span, .. }: &Wave, since: SystemTime) -> bool {
        self.stamps.iter().any(|stamp| (span.start..=span.end + PAUSE).contains(stamp))
            && (self.project)().has_changed_between(since, span.end)
    }

    /// The files whose sources have changed `since` the wave before, and what a tool writes along with those.
    fn rebuilt_in(&self, wave: &Wave, since: SystemTime) -> Vec<PathBuf> {
        // A tool writes a script and its map together, and a person edits the script.
        let is_in_step = |file: &&&File| {
            let together = |date| ActiveTimes::from_iter([Span::at(date)]).is_amid(file.modified());
            date_of(partner_of(&file.path)).is_none_or(together)
        };
        let has_a_cause = |file: &&&File| {
            let date = file.modified();
            if is_a_map(&file.path) {
                self.sources_in(&file.path).any(|source| since < source && source <= date)
            } else {
                let is_cause =
                    |source| since < source && (source..=source + MINUTE).contains(&date);
                self.sources_of(file).any(is_cause)
            }
        };
        let files = wave.files.iter().filter(is_in_step);
        let caused: Vec<_> = files.clone().filter(has_a_cause).collect();
        let activity: ActiveTimes = caused.iter().map(|file| Span::at(file.modified())).collect();
        let stem =
            |file: &File| file.path.with_file_name(file.path.file_prefix().unwrap_or_default());
        let stems: HashSet<_> = caused.iter().map(|file| stem(file)).collect();
        let came_with_the_build = |file: &&&File| {
            activity.is_amid(file.modified()) && (stems.contains(&stem(file)) || is_bundled(file))
        };
        files.filter(came_with_the_build).map(|file| file.path.clone()).collect()
    }

    /// The dates of the sources that lie at the same path as `file`, below a folder such as `src`.
    fn sources_of(&self, file: &File) -> impl Iterator<Item = SystemTime> {
        let place = file.path.strip_prefix(self.top).unwrap_or(&file.path).with_extension("");
        let at = |place: &Path| {
            let is_source = |source: &&PathBuf| {
                self.sources.matches_file(source.file_name().unwrap_or_default())
                    && source.with_extension("").ends_with(place)
            };
            (self.project)().namesakes(file.name()).filter(is_source).collect::<Vec<_>>()
        };
        let mut sources = at(&place);
        // Each kind of module may have a folder, as with `dist/esm`.
        if sources.is_empty() && place.iter().count() > 1 {
            sources = at(&place.iter().skip(1).collect::<PathBuf>());
        }
        // A deeper one, such as `src/api/index.ts`, has a script of its own.
        let depth = sources.iter().map(|source| source.iter().count()).min();
        sources.into_iter().filter(move |it| Some(it.iter().count()) == depth).filter_map(date_of)
    }

    /// The dates of the sources that a source map names.
    fn sources_in(&self, map: &Path) -> impl Iterator<Item = SystemTime> {
        #[derive(Default, Deserialize)]
        struct Map {
            sources: Vec<String>,
        }
        let Map { sources } = serde_json::from_str(&text_of(map)).unwrap_or_default();
        let dates = |source: String| {
            // As in `../src/a.ts` or `webpack://shop/./src/a.ts`.
            let place = Path::new(source.rsplit("./").next().unwrap_or_default());
            let files = (self.project)().called(place.file_name().unwrap_or_default());
            files.filter(|file| file.ends_with(place)).filter_map(date_of).collect::<Vec<_>>()
        };
        sources.into_iter().flat_map(dates)
    }

    /// The folders at the top that `wave` has built whole: a new one, unless it is a copy of some of `all`
    /// the files, or one whose sources have changed `since` the wave before.
    fn folders_built_in(
        &self,
        wave: &Wave,
        since: SystemTime,
        all: &[&File],
    ) -> Vec<(PathBuf, ActiveTimes)> {
        let mut by_folder = HashMap::<_, Vec<_>>::new();
        let has_a_source =
            |file: &&&File| is_bundled(file) || self.sources_of(file).next().is_some();
        for file in wave.files.iter().filter(has_a_source) {
            by_folder.entry(file.top_entry(self.top)).or_default().push(*file);
        }
        let activity = ActiveTimes::from_iter([wave.span]);
        let built = |(name, files): (Option<&OsStr>, Vec<&File>)| {
            let folder = self.top.join(name.filter(|_| files.len() >= TOO_MANY)?);
            let (own, others): (Vec<&File>, Vec<&File>) =
                all.iter().partition(|file| file.path.starts_with(&folder));
            let others: HashSet<_> =
                others.iter().map(|it| (it.name(), it.metadata.length)).collect();
            let copies =
                files.iter().filter(|it| others.contains(&(it.name(), it.metadata.length)));
            let is_new =
                gleaner_fs::stat(&folder).ok()?.born.is_some_and(|born| activity.is_near(born))
                    && copies.count() * 2 < files.len();
            let is_cause = |source| since < source && source <= wave.span.end;
            let written = wave.files.iter().filter(|it| it.path.starts_with(&folder)).count();
            let is_rebuilt = is_most(written, own.len())
                && files.iter().any(|file| self.sources_of(file).any(is_cause));
            (is_new || is_rebuilt).then(|| (folder, activity.clone()))
        };
        by_folder.into_iter().filter_map(built).collect()
    }
}

fn is_bundled(file: &File) -> bool {
    has_a_hash(file.name()) || partner_of(&file.path).exists()
}

fn is_most(part: usize, all: usize) -> bool {
    part * 5 >= all * 4
}

fn is_a_map(file: &Path) -> bool {
    file.extension().is_some_and(|extension| extension == "map")
}

/// A script's source map, or a map's script.
fn partner_of(file: &Path) -> PathBuf {
    if is_a_map(file) { file.with_extension("") } else { file.with_added_extension("map") }
}

/// As in `index-B1x9QzKd.js` or `main.3f2a9c1e.css`.
fn has_a_hash(name: &OsStr) -> bool {
    let name = name.to_string_lossy();
    let is_hash = |part: &str| {
        let is_hexadecimal = part.len() >= 8
            && part.bytes().all(|it| it.is_ascii_hexdigit())
            && !part.bytes().all(|it| it.is_ascii_digit());
        is_hexadecimal
            || (part.len() == 8 && part.bytes().skip(1).any(|it| it.is_ascii_uppercase()))
    };
    name.match_indices(['-', '.'])
        .any(|(at, _)| name[at + 1..].split('.').next().is_some_and(is_hash))
}
