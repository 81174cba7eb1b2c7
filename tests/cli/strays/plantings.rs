//! The accounting as a property. Files are planted and edited at random in what the real tools build, and
//! none may be lost; the same builds untouched may cost next to nothing on the shelf.
//!
//! `GLEANER_TEST_LONG=1` makes over 2,000 plantings, and also waits for the minutes that it otherwise feigns.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use fastrand::Rng;
use gleaner_testkit::{Mounted, is_long_run};

use super::projects::{self, Project};
use super::{files_in, unpacked};
use crate::workshop::Workshop;

/// How time passes between one step and the next, and what the disk says of it in the end.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Clock {
    /// Every date in the tree is set back.
    Feigned,
    /// The same, and then births and links are as on APFS.
    MacOs,
    Real,
}

const IMAGE: &str = "disk.image";
const OVER_A_MINUTE: u64 = 62;
const STEMS: [&str; 12] = [
    "notes",
    "index",
    "main",
    "run",
    "cart",
    "Repro",
    "lib",
    "build",
    "x",
    "data-2",
    ".hidden",
    "chunk-A1b2C3d4",
];
const ENDINGS: [&str; 24] = [
    "", ".md", ".js", ".js.map", ".d.ts", ".css", ".html", ".json", ".py", ".pyc", ".pth", ".rs",
    ".d", ".rlib", ".o", ".so", ".a", ".cmake", ".java", ".png", ".bin", ".db", ".node", ".xyz",
];

/// The files below `top`, and the folders that have any.
fn all_in(top: &Path) -> BTreeSet<PathBuf> {
    let files = files_in(top);
    files.iter().flat_map(|(path, _)| path.ancestors()).map(|path| top.join(path)).collect()
}

struct Day {
    shop: Workshop,
    project: &'static Project,
    clock: Clock,
    random: Rng,
    /// Each with what was written at its end.
    planted: Vec<(PathBuf, String)>,
    disk: Option<Mounted>,
}

impl Day {
    fn begin(project: &'static Project, clock: Clock, seed: u64) -> Self {
        let shop = Workshop::new().with_tools("GLEANER_TEST_VITE");
        let disk = (clock == Clock::MacOs).then(|| {
            let root = shop.home.folder("..").rename("home", "before");
            let disk = Mounted::image("ext4", 600, &root.join(IMAGE), &shop.home.folder(""));
            root.shell("cp -a before/. home");
            disk
        });
        // A precious name would save the other plantings too, by keeping their output.
        shop.home.write_config("[outputs]\nrule.venv.precious = []\nrule.js-build.precious = []");
        (project.prepare)(&shop);
        let day =
            Self { shop, project, clock, random: Rng::with_seed(seed), planted: Vec::new(), disk };
        day.pass(Duration::from_secs(2));
        day
    }

    fn output(&self) -> PathBuf {
        self.shop.tree.join(self.project.output)
    }

    fn pass(&self, time: Duration) {
        if self.clock == Clock::Real {
            return std::thread::sleep(time);
        }
        // All are read first, since some are links to one file.
        let dated = |path: PathBuf| (path.symlink_metadata().unwrap().modified().unwrap(), path);
        let all: Vec<_> = all_in(&self.shop.tree).into_iter().map(dated).collect();
        for (date, path) in all {
            self.shop.tree.date(path, date - time);
        }
    }

    fn wait(&mut self) {
        let is_short = self.clock == Clock::Real || self.random.bool();
        let seconds =
            if is_short { OVER_A_MINUTE } else { self.random.u64(OVER_A_MINUTE..900_000) };
        self.pass(Duration::from_secs(seconds));
    }

    fn is_private(&self, path: &Path) -> bool {
        let path = format!("/{}$", path.display());
        self.project.private.iter().any(|part| path.contains(part))
    }

    /// Plants so many files at once. It edits fewer than half of those that there are, since an edit to
    /// all of them is the same on the disk as a build.
    fn plant(&mut self, count: usize) {
        let output = self.output();
        let mut files = files_in(&output);
        files.retain(|(path, metadata)| metadata.is_file() && !self.is_private(path));
        let mut edits_left = files.len() / 4;
        for _ in 0..count {
            let (mut path, _) = files[self.random.usize(..files.len())].clone();
            if edits_left > 0 && self.random.u8(..5) < 2 {
                edits_left -= 1;
            } else {
                let depth = self.random.usize(..path.iter().count());
                path = path.iter().take(depth).collect();
                for _ in 0..self.random.usize(..4).saturating_sub(1) {
                    path.push(self.random.choice(["tmp", "scratch", "src", "old", "out"]).unwrap());
                }
                path.push(
                    [&STEMS[..], &ENDINGS].map(|all| all[self.random.usize(..all.len())]).concat(),
                );
            }
            // Blanks break few of the builds that follow.
            let mark: String =
                (0..48).map(|_| if self.random.bool() { ' ' } else { '\t' }).collect();
            let mark = format!("\n{mark}\n");
            let file = output.join(&path);
            let open = || File::options().create(true).append(true).open(&file);
            if !self.is_private(&path)
                && !file.is_symlink()
                && let Ok(mut file) =
                    std::fs::create_dir_all(file.parent().unwrap()).and_then(|()| open())
            {
                file.write_all(mark.as_bytes()).unwrap();
                self.planted.push((path, mark));
            }
        }
    }

    /// An installer clones where it would link on Linux, and setting a date back takes the birth along.
    fn turn_into_macos(&mut self) {
        let Some(disk) = self.disk.take() else { return };
        let (output, tree) = (self.output(), &self.shop.tree);
        for (path, metadata) in files_in(&output).iter().filter(|(_, its)| its.nlink() > 1) {
            let (path, clone) = (output.join(path), tree.join("clone"));
            std::fs::copy(&path, &clone).unwrap();
            tree.date(&clone, metadata.modified().unwrap()).rename(&clone, path);
        }
        self.disk =
            Some(disk.with_births_as_on_macos(
                &self.shop.home.root().join(IMAGE),
                all_in(tree).into_iter(),
            ));
        let born = output.metadata().unwrap();
        assert!(born.created().unwrap() <= born.modified().unwrap());
    }

    fn collect(&mut self) -> Vec<(String, Vec<u8>)> {
        self.turn_into_macos();
        self.shop.collect(&[self.project.output]);
        unpacked(&self.shop.home)
    }
}

/// Returns how many plantings the tool had left in place.
fn assert_none_is_lost(project: &'static Project, clock: Clock, seed: u64) -> usize {
    let mut day = Day::begin(project, clock, seed);
    day.shop.shell(project.build);
    let steps = if clock == Clock::Real { 1 } else { day.random.usize(1..=project.later.len()) };
    for step in &project.later[..steps] {
        day.wait();
        day.plant(6);
        day.wait();
        // An edit may have broken it.
        day.shop.shell(&format!("({step}) || :"));
    }
    day.wait();
    day.plant(20);
    for _ in 0..if clock == Clock::Real { 0 } else { 4 } {
        day.wait();
        day.plant(1);
    }
    let has = |content: &[u8], mark: &str| {
        content.windows(mark.len()).rev().any(|it| it == mark.as_bytes())
    };
    let (output, mut planted) = (day.output(), std::mem::take(&mut day.planted));
    planted.retain(|(path, mark)| std::fs::read(output.join(path)).is_ok_and(|it| has(&it, mark)));
    let shelf = day.collect();
    let is_lost = |(path, mark): &&(PathBuf, String)| {
        !shelf.iter().any(|(name, content)| Path::new(name) == path && has(content, mark))
    };
    let lost: Vec<_> = planted.iter().filter(is_lost).map(|(path, _)| path).collect();
    assert!(lost.is_empty(), "{clock:?}, seed {seed}: lost {lost:?}");
    assert!(planted.len() >= 15, "{clock:?}, seed {seed}: only {} plantings", planted.len());
    planted.len()
}

/// Returns the bytes that were shelved, and those that there were.
fn assert_costs_little(project: &'static Project, clock: Clock, steps: usize) -> (u64, u64) {
    let mut day = Day::begin(project, clock, 0);
    day.shop.shell(project.build);
    for step in &project.later[..steps] {
        day.wait();
        day.shop.shell(step);
    }
    let all: u64 = files_in(&day.output()).iter().map(|(_, metadata)| metadata.len()).sum();
    let shelf = day.collect();
    let shelved: u64 = shelf.iter().map(|(_, content)| content.len() as u64).sum();
    let names: Vec<_> = shelf.iter().map(|(name, _)| name).collect();
    assert!(shelved * 1000 <= all, "{clock:?}: {shelved} of {all} bytes, in {names:?}");
    (shelved, all)
}

fn check(name: &str, project: &'static Project) {
    let all = project.later.len();
    let mut costs = vec![(Clock::Feigned, all)];
    let mut days = vec![(Clock::MacOs, 0)];
    if is_long_run() {
        costs.extend([(Clock::Real, 0), (Clock::Real, all), (Clock::MacOs, all)]);
        let fresh = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
        days.extend([(Clock::Real, 1), (Clock::MacOs, 2), (Clock::Feigned, fresh)]);
        days.extend((3..8).map(|seed| (Clock::Feigned, seed)));
    }
    let costs: Vec<_> = costs
        .into_iter()
        .map(|(clock, steps)| assert_costs_little(project, clock, steps))
        .collect();
    let planted: usize =
        days.into_iter().map(|(clock, seed)| assert_none_is_lost(project, clock, seed)).sum();
    println!(
        "{name}: {planted} plantings saved; untouched, these bytes of those were shelved: {costs:?}"
    );
}

macro_rules! tests {
    ($($name:ident: $project:ident),*) => {$(
        #[test]
        #[ignore = "needs root and the build tools"]
        fn $name() {
            check(stringify!($name), &projects::$project);
        }
    )*};
}

tests!(
    cargo: CARGO, npm: NPM, pnpm: PNPM, tsc: TSC, bare_tsc: BARE_TSC, vite: VITE, uv: UV, poetry: POETRY,
    cmake_with_ninja: NINJA, cmake_with_make: MAKE
);
