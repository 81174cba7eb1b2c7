//! Picks the files in a `node_modules` whose dates are suspect: newer than the installer's stamp file, or,
//! since each install moves that stamp, not written along with their own package.

use std::sync::{LazyLock, OnceLock};
use std::time::SystemTime;

use gleaner_fs::Metadata;
use rayon::prelude::*;

use super::package::{InstalledPackage, PROGRAM};
use super::{NodeModules, Stamps};
use crate::kinds::outputs::strays::dates::{ActiveTimes, Burst, MINUTE, Span};
use crate::kinds::outputs::strays::{File, PAUSE, dates};

/// Nobody edits this many packages within a minute of an install, if they are also most of those that there are.
const TOO_MANY: usize = 5;
/// After the first install, one of fewer packages is cheap to compare with the cache.
const LARGE_INSTALL: usize = 50;

/// Why a file's date makes it a suspect.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Suspicion {
    None,
    /// It is later than its package, but may be from before the end of that install.
    AfterAPause(SystemTime),
    AfterTheInstall,
    /// It came from elsewhere with its date, or has been put back.
    Foreign,
}

pub(super) struct InstallDates<'p> {
    packages: &'p [InstalledPackage],
    top: &'p NodeModules<'p>,
    /// For each file of each package.
    pub(super) suspicions: Vec<Vec<Suspicion>>,
    /// When the last install ended.
    end: Option<SystemTime>,
    /// No package is newer than that.
    is_exact: bool,
    /// The stamps' dates were set by something else than the installer.
    is_redated: bool,
    /// Most packages have a suspect, so the dates tell little.
    are_shuffled: bool,
    /// When the folders of the first install were made, and those of each large one.
    whole_installs: ActiveTimes,
    bursts: OnceLock<Vec<Burst>>,
    installs: OnceLock<Installs>,
}

/// When the installer, or whatever set the dates, was active. A busy machine makes it pause too.
struct Installs {
    written: ActiveTimes,
    born: ActiveTimes,
    with_scripts: ActiveTimes,
}

impl<'p> InstallDates<'p> {
    pub(super) fn of(packages: &'p [InstalledPackage], top: &'p NodeModules) -> Self {
        let stamps = top.stamps.as_ref();
        let (end, is_redated) = (stamps.map(Stamps::last), stamps.is_some_and(Stamps::are_redated));
        let is_exact = end.is_some_and(|end| !packages.iter().any(|package| package.is_since(end)));
        let mut births: Vec<_> = packages.iter().filter_map(|its| its.metadata.born).collect();
        births.sort_unstable();
        let installs = births.chunk_by(|last, next| *next <= *last + MINUTE);
        let is_whole =
            |(number, its): &(usize, &[SystemTime])| *number == 0 || its.len() >= LARGE_INSTALL;
        let spans = installs.enumerate().filter(is_whole);
        let whole_installs =
            spans.map(|(_, its)| Span { start: its[0], end: its[its.len() - 1] }).collect();
        let mut dates = Self {
            packages,
            top,
            suspicions: Vec::new(),
            end,
            is_exact,
            is_redated,
            are_shuffled: false,
            whole_installs,
            bursts: OnceLock::new(),
            installs: OnceLock::new(),
        };
        // Whatever copies a `node_modules` goes on after the stamp, but makes no pause.
        let last = LazyLock::new(|| dates.work_around(end));
        let is_after = |moment| {
            !is_redated && end.is_some_and(|end| moment > end + PAUSE) && !last.is_amid(moment)
        };
        // pnpm's files keep the dates of its store, where each has its own.
        let keeps_dates = top.records().join(".modules.yaml").exists();
        // Deleting a store changes every file that was a link into it.
        let came_later = |package: &InstalledPackage| package.arrived().is_some_and(is_after);
        let is_rare = !keeps_dates
            && packages.par_iter().filter(|it| came_later(it)).count() * 2 <= packages.len();
        let suspicions = |package: &InstalledPackage| {
            let is_replaced = package.start(&File::modified).is_some_and(is_after)
                || (package.was_moved() && is_after(package.metadata.changed))
                || (is_rare && came_later(package));
            if is_replaced || package.is_unlisted {
                vec![Suspicion::Foreign; package.files.len()]
            } else {
                package.suspicions(end, is_exact, is_redated, keeps_dates)
            }
        };
        let suspicions: Vec<_> = packages.par_iter().map(suspicions).collect();
        drop(last);
        let suspects = suspicions.iter().filter(|its| its.iter().any(|it| *it != Suspicion::None));
        let suspects = suspects.count();
        dates.are_shuffled = suspects >= TOO_MANY && suspects * 2 > packages.len();
        dates.suspicions = suspicions;
        dates
    }

    /// Whether a file of `package` that is under no suspicion may be edited too: the dates have been set
    /// anew, or all of the package may have been replaced before a later install.
    pub(super) fn are_in_doubt(&self, package: &InstalledPackage) -> bool {
        let is_odd = |born: SystemTime| {
            !self.whole_installs.is_amid(born)
                || package.start(&File::modified).max(package.arrived()) > Some(born + MINUTE)
        };
        (self.end.is_some() && (self.is_redated || self.are_shuffled || !self.is_exact))
            || package.was_moved()
            || package.metadata.born.is_some_and(is_odd)
    }

    /// The `moments`, and all that a program has written on either side of them.
    fn work_around(&self, moments: impl IntoIterator<Item = SystemTime>) -> ActiveTimes {
        let files = self.packages.iter().flat_map(|its| &its.files).map(|it| &it.metadata);
        let bursts = self.bursts.get_or_init(|| Burst::all_of(files));
        moments.into_iter().map(Span::at).collect::<ActiveTimes>().with_all(bursts)
    }

    fn installs(&self) -> &Installs {
        self.installs.get_or_init(|| {
            let (mut written, mut born) = (Vec::from_iter(self.end), Vec::new());
            written.extend(&self.top.linked);
            for (package, suspicions) in self.packages.iter().zip(&self.suspicions) {
                let is_trusted = !self.is_redated && !suspicions.contains(&Suspicion::Foreign);
                written.extend(package.metadata.born.filter(|_| is_trusted));
                // Where most of a package was edited, the edits are under no suspicion.
                let first = package.files.iter().map(File::modified).min();
                for (File { metadata, .. }, suspicion) in package.files.iter().zip(suspicions) {
                    if *suspicion == Suspicion::None && Some(metadata.modified - MINUTE) <= first {
                        written.push(metadata.modified);
                        born.extend(metadata.born);
                    }
                }
            }
            let with_scripts = self.work_around(written.iter().copied());
            let [written, born]: [ActiveTimes; 2] =
                [written, born].map(|all| all.into_iter().map(Span::at).collect());
            Installs { written, born, with_scripts }
        })
    }

    pub(super) fn is_near_an_install(&self, moment: SystemTime) -> bool {
        self.end.is_some_and(|end| (end - MINUTE..=end + MINUTE).contains(&moment))
            || self.installs().written.is_near(moment)
    }

    /// Whether `file` is a stray, where no cache can say.
    pub(super) fn show_a_stray(&self, file: &File, suspicion: Suspicion) -> bool {
        let (date, written) = (file.modified(), || &self.installs().written);
        match suspicion {
            Suspicion::None => false,
            Suspicion::Foreign => true,
            _ if self.are_shuffled => !written().is_near(date),
            Suspicion::AfterTheInstall => self.is_exact || !written().is_amid(date),
            Suspicion::AfterAPause(moment) => {
                !written().is_amid(moment)
                    && (moment == date || !self.installs().born.is_amid(moment))
            }
        }
    }

    /// Whether the install script of `package` can have written `file`.
    pub(super) fn allow_a_script(
        &self,
        package: &InstalledPackage,
        file: &File,
        suspicion: Suspicion,
    ) -> bool {
        let is_near = |moment| self.installs().with_scripts.is_near(moment);
        let moments = || package.metadata.born.into_iter().chain(package.start(&File::modified));
        let own = || self.work_around(moments());
        match suspicion {
            // It seldom runs again in a later install, and a small file costs little on the shelf.
            Suspicion::AfterAPause(_) if !self.is_redated && file.metadata.length < PROGRAM => {
                own().is_near(file.modified())
            }
            Suspicion::None | Suspicion::AfterAPause(_) => is_near(file.modified()),
            // It may unpack an archive, with its dates.
            Suspicion::Foreign => {
                let changed = file.metadata.changed;
                !self.is_redated && Some(changed) <= self.end && own().is_near(changed)
            }
            Suspicion::AfterTheInstall => !self.show_a_stray(file, suspicion),
        }
    }
}

impl InstalledPackage {
    /// Whether it was written as a whole since `stamp`, as when a tree is copied.
    fn is_since(&self, stamp: SystemTime) -> bool {
        self.files.len() > 1 && self.files.iter().all(|file| file.modified() >= stamp)
    }

    /// When it was unpacked, by one of its files' dates. Most of them may have been added since.
    fn start(&self, date: &dyn Fn(&File) -> SystemTime) -> Option<SystemTime> {
        let manifest = self.folder.join("package.json");
        let manifest = self.files.iter().find(|file| file.path.as_os_str() == manifest.as_os_str());
        let middle = dates::middle(&self.files, date)?;
        Some(manifest.map(date).filter(|its| *its + MINUTE < middle).unwrap_or(middle))
    }

    /// One for each file. `end` is when the last install ended, and `is_exact` if no package is newer.
    fn suspicions(
        &self,
        end: Option<SystemTime>,
        is_exact: bool,
        is_redated: bool,
        keeps_dates: bool,
    ) -> Vec<Suspicion> {
        let born = |file: &File| file.metadata.born.unwrap_or(SystemTime::UNIX_EPOCH);
        let late = |date: &dyn Fn(&File) -> SystemTime, floor: Option<SystemTime>| {
            dates::first_after_a_pause(&self.files, self.start(date).max(floor)?, date)
        };
        let first_edit = late(&File::modified, self.metadata.born.filter(|_| !is_redated));
        // On Linux no program sets the date of a file's birth, so that outlasts a reset of the others.
        let first_birth = late(&born, self.metadata.born);
        let start = self.start(&File::modified).unwrap_or(SystemTime::UNIX_EPOCH);
        let arrived = self.arrived();
        let suspicion = |file: &File| {
            let Metadata { modified, changed, links, .. } = file.metadata;
            let is_late = first_edit.is_some_and(|first| modified >= first);
            let came_later = arrived.is_none_or(|arrived| changed > arrived + PAUSE);
            if end.is_some_and(|end| modified > end) && (is_exact || is_late) {
                Suspicion::AfterTheInstall
            } else if links == 1 && modified + MINUTE < start && (!keeps_dates || came_later) {
                Suspicion::Foreign
            } else if is_late {
                Suspicion::AfterAPause(modified)
            } else if first_birth.is_some_and(|first| born(file) >= first) {
                Suspicion::AfterAPause(born(file))
            } else {
                Suspicion::None
            }
        };
        self.files.iter().map(suspicion).collect()
    }

    /// When most of its files came to lie here, unless they are links that any other install may change.
    fn arrived(&self) -> Option<SystemTime> {
        let own = self.files.iter().filter(|file| file.metadata.links == 1).count();
        dates::middle(&self.files, |file| file.metadata.changed)
            .filter(|_| own * 2 > self.files.len())
    }

    /// Whether its folder was renamed, or given a date, after it was filled.
    fn was_moved(&self) -> bool {
        self.metadata.changed > self.metadata.modified + PAUSE
    }
}
