//! Finds the shared caches, and reads what lies in them.
//!
//! A variable can name any folder as a cache, even the home. So only the names that the tool writes
//! count as the cache, and whatever lies beside them is noted, since some tools would delete it.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use gleaner_fs::{Dir, Entry, FileKind, Listing, Metadata, Sizer, real_path};

use super::judge::{self, Asker};
use crate::config::caches::{PruneCommand, SharedCache};
use crate::config::{Config, Context};
use crate::disk::findings::Findings;
use crate::disk::measure::measure_keeping;
use crate::kinds::pointers::Pointers;
use crate::kinds::{Reading, Survey};
use crate::model::error::if_present;
use crate::model::paths::without_dots;
use crate::model::{Environment, Found, Kind, Observer, Reason, cannot, trace};
use crate::pattern::KeepPattern;
use crate::state::StateDir;
use crate::state::date_file::{DateFile, name_for};

/// Where a cache is, and what lies at its top.
#[derive(Clone, Debug)]
pub(crate) struct Site {
    /// Its table in the config.
    pub(crate) name: String,
    pub(crate) folder: PathBuf,
    /// A variable names that very folder, which may therefore be anyone's.
    is_chosen: bool,
    pub(crate) metadata: Metadata,
    /// The folder, if all in it is the tool's; or else each name in it that is.
    pub(crate) parts: Vec<PathBuf>,
    /// Something that is not the tool's, and that its command would delete.
    pub(crate) endangered: Option<PathBuf>,
    /// A part that projects run from.
    pub(crate) installed: Option<PathBuf>,
}

#[derive(Debug)]
pub(crate) enum Pruner {
    Ready(PruneCommand),
    /// With the name of the program.
    NotInstalled(String),
    /// The tool has no command that is safe to run. With what the user can do instead.
    None(Option<String>),
}

#[derive(Debug)]
pub(crate) struct CacheFacts {
    pub(crate) site: Site,
    pub(crate) title: String,
    pub(crate) drops: Option<String>,
    pub(crate) pruner: Pruner,
    /// Its command spares what projects have hard links to, some do, and it has not run for a day.
    pub(crate) may_be_pruned_early: bool,
    /// Its command drops all that nothing has a hard link to.
    pub(crate) drops_unlinked: bool,
    /// Its tool's command for emptying it.
    pub(crate) emptier: Option<PruneCommand>,
    pub(crate) findings: Findings,
    /// Something that runs from a file in it. This is looked for only if it is to be pruned.
    pub(crate) pointer: Option<Reason>,
    /// Once this run has pruned it.
    pub(crate) pruned: Option<Pruned>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Pruned {
    pub(crate) freed: u64,
    /// All that it takes now, as `du` would say.
    pub(crate) left: u64,
}

impl Survey {
    pub(crate) fn find_caches(&mut self, Reading { context, observer }: Reading) {
        let Self { request, scope, live, inventory, caches, shortage, .. } = self;
        if !request.must_find(Kind::Cache) {
            return;
        }
        let is_asked = |site: &&Site| {
            site.parts.iter().any(|part| scope.covers(part) || scope.reaches_into(part))
                && (!request.unattended
                    || !shortage.low_disks.is_empty() && is_due_early(context, site))
        };
        for site in inventory.caches.iter().filter(is_asked).cloned() {
            trace::read("cache", &site.folder);
            let facts = CacheFacts::read(context, site, &live.keep, observer);
            observer.found(Found::Store { root: &facts.site.folder, name: &facts.site.name });
            observer.sized(&facts.site.folder, facts.findings.usage.gross());
            caches.push(facts);
        }
    }

    /// What names only the cache itself is a setting for its tool, and depends on nothing in it.
    pub(crate) fn examine_caches(&mut self, reading: Reading) {
        let is_wanted = |facts: &CacheFacts| {
            self.request.caches
                || self.is_urgent()
                || facts.emptier.is_some() && self.request.makes_offers()
        };
        if self
            .caches
            .iter()
            .any(|facts| is_wanted(facts) && judge::verdict(facts, self, Asker::User).is_reclaim())
        {
            let pointers = Pointers::read(self, reading);
            for CacheFacts { site, pointer, .. } in &mut self.caches {
                *pointer = pointers.find(|end, origin| {
                    site.parts.iter().any(|part| end.starts_with(part) && end != part)
                        && !origin.is_some_and(|origin| origin.starts_with(&site.folder))
                });
            }
        }
    }
}

/// Every cache that exists. This reads only their tops. No two of them share a part.
pub(crate) fn locate(env: &Environment, config: &Config) -> Vec<Site> {
    let mut sites: Vec<Site> = Vec::new();
    for (name, cache) in &config.cache {
        for location in &cache.at {
            let read = |folder| Site::read(name, cache, folder, location.is_any_folder()).ok()?;
            sites.extend(location.existing(env).into_iter().filter_map(read));
        }
    }
    // The outer of two comes first, and has what they share.
    sites.sort_by(|a, b| (&a.folder, a.is_chosen).cmp(&(&b.folder, b.is_chosen)));
    let mut taken: Vec<PathBuf> = Vec::new();
    sites.retain_mut(|site| {
        site.parts.retain(|part| !taken.iter().any(|other| part.starts_with(other)));
        taken.extend(site.parts.iter().cloned());
        !site.parts.is_empty()
    });
    sites
}

impl Site {
    /// `None` if the folder holds no such cache.
    fn read(
        name: &str,
        cache: &SharedCache,
        folder: PathBuf,
        is_chosen: bool,
    ) -> io::Result<Option<Self>> {
        let Some(dir) = if_present(Dir::open_exact(&folder))? else { return Ok(None) };
        let listing = dir.list()?;
        let is_own = |entry: &Entry| {
            cache.own.is_empty()
                || cache.own.matches_entry(*entry)
                || is_index(&dir, &folder, *entry)
        };
        let named = listing.iter().filter(|entry| entry.name != ".DS_Store");
        let (own, others): (Vec<_>, Vec<_>) = named.partition(is_own);
        let is_mark =
            |entry: &Entry| cache.holding.is_empty() || cache.holding.matches_entry(*entry);
        if !own.iter().any(is_mark) {
            return Ok(None);
        }
        let path = |entry: &Entry| folder.join(entry.name);
        let needs_marks = is_chosen && !cache.marks.is_empty();
        let unproven = own.iter().filter(|_| needs_marks && !cache.marks.found_in(&dir, &listing));
        let foreign = others.iter().filter(|_| needs_marks || !cache.spares_others);
        Ok(Some(Self {
            is_chosen,
            name: name.to_owned(),
            metadata: dir.metadata()?,
            parts: if others.is_empty() {
                vec![folder.clone()]
            } else {
                own.iter().map(path).collect()
            },
            endangered: foreign.map(path).min().or_else(|| unproven.map(path).min()),
            installed: own.iter().find(|entry| cache.installed.matches_entry(**entry)).map(path),
            folder,
        }))
    }

    pub(crate) fn as_it_is_now(&self, config: &Config) -> Option<Self> {
        Self::read(&self.name, &config.cache[&self.name], self.folder.clone(), self.is_chosen)
            .ok()?
    }

    /// Whether nothing else lies in its folder.
    pub(crate) fn is_whole_folder(&self) -> bool {
        self.parts[0] == self.folder
    }

    pub(crate) fn measure(&self, keep: &[KeepPattern], observer: &dyn Observer) -> Findings {
        let is_folder = |part: &PathBuf| part.symlink_metadata().is_ok_and(|its| its.is_dir());
        let (folders, files): (Vec<_>, Vec<_>) = self.parts.iter().cloned().partition(is_folder);
        let mut findings = Findings::default();
        for found in measure_keeping(&folders, keep, &|_, _| false, &[], observer) {
            findings.absorb(found);
        }
        if let Err(error) = self.add_files(&files, &mut findings) {
            findings.unreadable.note(cannot("read", &self.folder, &error));
        }
        findings
    }

    fn add_files(&self, files: &[PathBuf], findings: &mut Findings) -> io::Result<()> {
        let dir = Dir::open_exact(&self.folder)?;
        let sizer = Sizer::for_filesystem_of(&dir);
        for name in files.iter().filter_map(|file| file.file_name()) {
            if let Some(metadata) = if_present(dir.metadata_of(name))? {
                findings.saw(metadata.written());
                findings.usage.add(sizer, &dir, name, &metadata);
            }
        }
        Ok(())
    }
}

/// A folder of nothing but links into the cache, such as Bun keeps under each package's name.
fn is_index(cache: &Dir, top: &Path, entry: Entry) -> bool {
    let leads_inside = |dir: &Dir, link: Entry| {
        let target = dir.read_link(link.name).map(|target| top.join(entry.name).join(target));
        target.is_ok_and(|target| {
            without_dots(&target).starts_with(top)
                || real_path(target).is_ok_and(|real| real.starts_with(top))
        })
    };
    let has_only_those = |dir: &Dir, listing: &Listing| {
        listing.iter().next().is_some() && listing.iter().all(|link| leads_inside(dir, link))
    };
    entry.kind == FileKind::Folder
        && (cache.open_child(entry.name))
            .is_ok_and(|dir| dir.list().is_ok_and(|listing| has_only_those(&dir, &listing)))
}

impl CacheFacts {
    fn read(
        context @ Context { env, config }: &Context,
        site: Site,
        keep: &[KeepPattern],
        observer: &dyn Observer,
    ) -> Self {
        let cache = &config.cache[&site.name];
        let is_installed = |program: &str| env.command(program.as_ref(), Path::new("/")).is_ok();
        let installed = cache.prune.iter().find(|template| is_installed(&template.program));
        let findings = site.measure(keep, observer);
        Self {
            title: cache.title.as_ref().unwrap_or(&site.name).clone(),
            drops: cache.drops.clone(),
            pruner: match (installed, cache.prune.first()) {
                (Some(template), _) => Pruner::Ready(template.fill(&site.folder, &scratch(env))),
                (None, Some(template)) => Pruner::NotInstalled(template.program.clone()),
                (None, None) => Pruner::None(cache.advice.clone()),
            },
            may_be_pruned_early: findings.usage.alone().is_none() && is_due_early(context, &site),
            drops_unlinked: cache.drops_unlinked,
            emptier: cache
                .empty
                .as_ref()
                .map(|template| template.fill(&site.folder, &scratch(env))),
            findings,
            pointer: None,
            pruned: None,
            site,
        }
    }
}

/// The folder that `{scratch}` stands for.
pub(crate) fn scratch(env: &Environment) -> PathBuf {
    StateDir::of(env).scratch()
}

/// Dates the last time that gleaner had it pruned.
pub(crate) fn last_prune(env: &Environment, site: &Site) -> DateFile {
    DateFile(StateDir::of(env).last_prune(&name_for(&site.folder)))
}

fn is_due_early(Context { env, config }: &Context, site: &Site) -> bool {
    config.cache[&site.name].prune_when_short
        && last_prune(env, site).is_older_than(env, Duration::from_hours(24))
}
