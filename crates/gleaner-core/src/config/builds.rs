//! Reads from a project's scripts and settings which folders its build writes to. A mere mention of a
//! folder is not enough, since these files also name what the build reads, runs and ignores.

use std::path::Path;

use gleaner_fs::Listing;
use serde_json::Value;

/// Settings files and build scripts are small. A larger file is something else.
const SETTINGS_LIMIT: u64 = 256 << 10;

/// Settings and options that take a destination, in lower case and without `-` or `_`.
const DESTINATIONS: [&str; 16] = [
    "o",
    "d",
    "out",
    "outdir",
    "outfile",
    "output",
    "outputdir",
    "outputfile",
    "outputpath",
    "dest",
    "destination",
    "distdir",
    "distpath",
    "builddir",
    "buildpath",
    "declarationdir",
];
/// What may stand between such a setting and its path, as in `path.resolve(__dirname, "build")`.
const FILLERS: [&str; 9] =
    ["path", "resolve", "join", "dirname", "import", "meta", "process", "cwd", "base"];
/// A script is a build if its name or its command has one of these words.
const BUILDS: [&str; 13] = [
    "build", "compile", "bundle", "tsc", "tsup", "esbuild", "babel", "swc", "webpack", "rollup",
    "parcel", "ncc", "vite",
];
/// Commands that only prepare a build, and produce nothing.
const TIDYING: [&str; 8] = ["rm", "rimraf", "del", "del-cli", "shx", "mkdir", "clean", "echo"];
const RUNNERS: [&str; 8] = ["node", "tsx", "ts-node", "bun", "deno", "zx", "sh", "bash"];

pub(super) fn read(file: &Path) -> String {
    let bytes = gleaner_fs::read_bounded(file, SETTINGS_LIMIT).unwrap_or_default();
    String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned()
}

fn lies_in(path: &str, folder: &str) -> bool {
    let path = path.trim_matches(['"', '\'']).trim_start_matches("./");
    path.split_once('/').is_some_and(|(first, _)| first == folder)
}

/// How much of a folder a build must write.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Share {
    /// Anything in it, which is enough to put the rest at risk when the build runs.
    Any,
    /// The folder itself, or a script or style at its top. Less does not show that the rest is the build's.
    Whole,
}

/// A `package.json`.
pub(super) struct PackageScripts(Value);

impl PackageScripts {
    pub(super) fn of(project: &Path) -> Self {
        Self(serde_json::from_str(&read(&project.join("package.json"))).unwrap_or_default())
    }

    fn all(&self) -> impl Iterator<Item = (&str, &str)> {
        let scripts = self.0["scripts"].as_object().into_iter().flatten();
        scripts.filter_map(|(name, line)| Some((name.as_str(), line.as_str()?)))
    }

    /// Whether the build starts by running a file in `folder`, which it therefore cannot have made.
    pub(super) fn build_from(&self, folder: &str) -> bool {
        let line = |name: &str| self.0["scripts"][name].as_str();
        let makes_something = |command: &&str| {
            runs(command, folder) || !(command.trim().is_empty() || is_tidying(command))
        };
        let needs_it = |line: &str| {
            commands(line).find(makes_something).is_some_and(|first| runs(first, folder))
        };
        line("prebuild").is_some_and(needs_it) || line("build").is_some_and(needs_it)
    }

    /// Whether a script clears `folder` away, as `rm -rf build` does.
    pub(super) fn clear(&self, folder: &str) -> bool {
        let is_it = |word: &str| lies_in(&format!("{}/", word.trim_matches(['"', '\''])), folder);
        let mut commands = self.all().flat_map(|(_, line)| commands(line));
        commands.any(|command| is_tidying(command) && command.split_whitespace().any(is_it))
    }

    pub(super) fn has_a_build(&self) -> bool {
        // An Nx workspace keeps its builds out of `scripts`.
        self.all().any(|(name, line)| is_a_build(name, line) && !commands(line).all(only_checks))
            || self.0["devDependencies"]["nx"].is_string()
    }

    fn write_to(&self, folder: &str, share: Share) -> bool {
        let is_entry = |key| self.0[key].as_str().is_some_and(|path| lies_in(path, folder));
        (self.has_a_build() && ["main", "module", "types"].into_iter().any(is_entry))
            || self.all().any(|(name, line)| builds_into(name, line, folder, share))
    }
}

fn commands(line: &str) -> impl Iterator<Item = &str> {
    line.split(['&', ';', '|'])
}

fn runs(command: &str, folder: &str) -> bool {
    let is_a_prelude = |word: &&str| {
        word.starts_with('-')
            || word.contains('=')
            || RUNNERS.contains(word)
            || ["npx", "cross-env", "run"].contains(word)
    };
    let program = command.split_whitespace().find(|word| !is_a_prelude(word));
    program.is_some_and(|it| lies_in(it, folder))
}

fn is_tidying(command: &str) -> bool {
    command.split_whitespace().any(|word| TIDYING.contains(&word))
}

fn only_checks(command: &str) -> bool {
    command.trim().is_empty() || command.contains("--noEmit")
}

fn is_a_build(name: &str, command: &str) -> bool {
    name.split([':', '-', '_']).chain(command.split_whitespace()).any(|word| BUILDS.contains(&word))
}

fn builds_into(name: &str, line: &str, folder: &str, share: Share) -> bool {
    commands(line).any(|command| {
        // The folder's own name does not show that this is a build.
        let others = command.rsplit_once(folder).map_or("", |(before, _)| before);
        is_a_build(name, others) && is_destination(command, folder, share)
    })
}

/// Whether `file` gives the folder beside it as where a build writes.
pub(super) fn is_destination_in(file: &Path, folder: &str, share: Share) -> bool {
    match file.file_name().and_then(|name| name.to_str()) {
        Some("package.json") => {
            PackageScripts::of(file.parent().unwrap_or(file)).write_to(folder, share)
        }
        Some("Makefile") => read(file).lines().any(|line| builds_into("", line, folder, share)),
        _ => is_destination(&read(file), folder, share),
    }
}

fn is_destination(text: &str, folder: &str, share: Share) -> bool {
    let is_in_a_word = |letter: char| letter.is_alphanumeric() || "_-".contains(letter);
    let is_in_a_name = |letter: char| is_in_a_word(letter) || letter == '.';
    text.match_indices(folder).any(|(start, _)| {
        let (before, after) = (&text[..start], &text[start + folder.len()..]);
        let before = before.strip_suffix("./").unwrap_or(before);
        let words = before.rsplit(|letter| !is_in_a_word(letter)).filter(|word| !word.is_empty());
        let mut words = words.map(|word| word.replace(['-', '_'], "").to_lowercase());
        // Webpack and Rollup have it among the other settings of an `output`.
        let is_in_output =
            before.rsplit_once("output:").is_some_and(|(_, inner)| !inner.contains('}'));
        let is_a_place = |word: &str| is_in_output && ["path", "dir", "file"].contains(&word);
        let mut paths = after.split(|letter| !is_in_a_name(letter) && letter != '/');
        let below = paths.next().unwrap_or_default().trim_matches('/');
        let is_a_bundle = !below.contains('/')
            && [".js", ".mjs", ".cjs", ".css"].iter().any(|end| below.ends_with(end));
        // In a shell, `[ -d build ]` only asks whether it is there.
        let is_a_test = ["[ -d", "[ ! -d", "test -d"]
            .iter()
            .any(|test| before.trim_end_matches([' ', '"']).ends_with(test));
        (share == Share::Any || below.is_empty() || is_a_bundle)
            && !is_a_test
            && !before.ends_with(|letter| is_in_a_name(letter) || letter == '/')
            && !after.starts_with(is_in_a_name)
            && !after.trim_start_matches(['"', '\'']).starts_with(':')
            && words
                .find(|word| is_a_place(word) || !FILLERS.contains(&word.as_str()))
                .is_some_and(|word| is_a_place(&word) || DESTINATIONS.contains(&word.as_str()))
    })
}

/// Whether `listing` has a source distribution or a wheel of the Python project in `project`.
pub(super) fn has_distribution(project: &Path, listing: &Listing) -> bool {
    let plain = |name: &str| name.to_lowercase().replace(['-', '.'], "_");
    let settings: Value =
        toml::from_str(&read(&project.join("pyproject.toml"))).unwrap_or_default();
    let setup = ["setup.py", "setup.cfg"].map(|file| read(&project.join(file))).join("\n");
    let in_setup = setup.split(['\n', ',', '(', ')']).filter_map(|part| {
        let (key, value) = part.split_once('=')?;
        (key.trim() == "name").then(|| value.trim().trim_matches(['"', '\'']))
    });
    let stated = [&settings["project"]["name"], &settings["tool"]["poetry"]["name"]];
    let names: Vec<_> =
        stated.into_iter().filter_map(Value::as_str).chain(in_setup).map(plain).collect();
    // `setup.py` may compute the name, and a workspace builds its members' wheels too.
    let is_name_certain =
        stated.iter().any(|name| name.is_string()) && settings["tool"]["uv"]["workspace"].is_null();
    listing.iter().filter_map(|entry| entry.name.to_str()).any(|file| {
        let sdist = file.strip_suffix(".tar.gz").and_then(|stem| stem.rsplit_once('-'));
        let wheel = file.strip_suffix(".whl").and_then(|stem| stem.split_once('-'));
        (wheel.is_some() && !is_name_certain)
            || sdist.or(wheel).is_some_and(|(name, version)| {
                version.starts_with(|first: char| first.is_ascii_digit())
                    && names.contains(&plain(name))
            })
    })
}

#[cfg(test)]
mod tests {
    use super::{Share, is_destination};

    #[test]
    fn a_folder_counts_only_where_it_is_written_to() {
        for text in [
            r#""outDir": "build""#,
            "outDir: './build',",
            "babel src -d build",
            "esbuild --outfile=build/a.js a.js",
            "output: {\n filename: '[name].js',\n path: path.resolve(__dirname, 'build') }",
            "output: [{ format: 'es', file: 'build/a.js' }]",
            ".pipe(gulp.dest('build'))",
        ] {
            assert!(is_destination(text, "build", Share::Whole), "{text}");
        }
        for text in [
            r#""build": "vite build""#,
            "tsc --build",
            "if [ -d build ]; then node build/release.js; fi",
            "node ./build/release.js",
            "tool --config build/a.js",
            r#""exclude": ["build"]"#,
            "ignores: ['build/']",
            "outDir: '../build'",
            "outDir: 'out/build'",
            "outDir: 'build-2'",
            "output: { file: 'a.js' }, input: { path: 'build' }",
        ] {
            assert!(!is_destination(text, "build", Share::Any), "{text}");
        }
        for text in ["esbuild --outfile=build/js/a.js", "outputPath: 'build/results.json'"] {
            assert!(is_destination(text, "build", Share::Any), "{text}");
            assert!(!is_destination(text, "build", Share::Whole), "{text}");
        }
    }
}
