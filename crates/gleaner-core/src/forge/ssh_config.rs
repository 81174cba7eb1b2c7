//! Which host an alias in `~/.ssh/config` stands for.
//!
//! The file is read here because `ssh -G` would run the commands of `Match exec`, and would look in
//! the account's home instead of the environment's.

use std::path::{Path, PathBuf};

use crate::pattern::{Expander, Hidden, Links, NameGlob, PathPattern};

const SIZE_LIMIT: u64 = 1 << 20;
/// This ends a file that includes itself.
const MOST_FILES: usize = 200;

#[derive(Debug, PartialEq)]
pub(super) enum RealName {
    Same,
    Is(String),
    /// It depends on a condition that only ssh can test.
    Undecided,
}

/// Whether a block applies. Of several conditions, the least one counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Applies {
    No,
    Perhaps,
    Yes,
}

impl From<bool> for Applies {
    fn from(applies: bool) -> Self {
        if applies { Self::Yes } else { Self::No }
    }
}

/// `alias` is in lower case.
pub(super) fn real_name(home: &Path, alias: &str) -> RealName {
    let mut search = AliasLookup { home, alias, files_left: MOST_FILES, is_undecided: false };
    match search.in_file(&home.join(".ssh/config"), Applies::Yes) {
        Some(name) => RealName::Is(name),
        None if search.is_undecided => RealName::Undecided,
        None => RealName::Same,
    }
}

struct AliasLookup<'a> {
    home: &'a Path,
    alias: &'a str,
    files_left: usize,
    is_undecided: bool,
}

impl AliasLookup<'_> {
    /// The first `HostName` that surely applies. `outer` is the block that included the file.
    fn in_file(&mut self, file: &Path, outer: Applies) -> Option<String> {
        self.files_left = self.files_left.checked_sub(1)?;
        let bytes = gleaner_fs::read_bounded(file, SIZE_LIMIT).ok()?;
        let mut block = outer;
        for line in String::from_utf8_lossy(&bytes).lines() {
            let Some((keyword, rest)) = line.trim().split_once([' ', '\t', '=']) else { continue };
            let words = shlex::split(rest.trim_start_matches([' ', '\t', '='])).unwrap_or_default();
            match (keyword.to_lowercase().as_str(), block, words.first()) {
                ("host", ..) => {
                    block = outer.min(self.is_among(words.iter().map(|it| &**it)).into());
                }
                ("match", ..) => block = outer.min(self.meets(&words)),
                ("hostname", Applies::Yes, Some(name)) => {
                    return Some(name.replace("%h", self.alias).to_lowercase());
                }
                ("hostname", Applies::Perhaps, _) => self.is_undecided = true,
                ("include", Applies::Yes | Applies::Perhaps, _) => {
                    let files: Vec<_> = words.iter().flat_map(|it| self.files_of(it)).collect();
                    if let Some(name) = files.iter().find_map(|file| self.in_file(file, block)) {
                        return Some(name);
                    }
                }
                _ => {}
            }
        }
        None
    }

    /// Whether one of the patterns matches the alias, and none that starts with `!` does.
    fn is_among<'p>(&self, patterns: impl Iterator<Item = &'p str>) -> bool {
        let matching: Vec<_> = patterns
            .filter(|pattern| matches(&pattern.trim_start_matches('!').to_lowercase(), self.alias))
            .collect();
        !matching.is_empty() && !matching.iter().any(|pattern| pattern.starts_with('!'))
    }

    /// The conditions of a `Match` line.
    fn meets(&self, words: &[String]) -> Applies {
        let mut words = words.iter().flat_map(|word| word.splitn(2, '='));
        let mut all = Applies::Yes;
        while let Some(word) = words.next() {
            let is_negated = word.starts_with('!');
            all = all.min(match word.trim_start_matches('!').to_lowercase().as_str() {
                "all" => (!is_negated).into(),
                "host" | "originalhost" => {
                    (self.is_among(words.next().unwrap_or_default().split(',')) != is_negated)
                        .into()
                }
                // Any other word is a condition that is not tested here, or that condition's argument.
                _ => Applies::Perhaps,
            });
        }
        all
    }

    /// The files that a pattern of `Include` names, in the order in which ssh reads them.
    fn files_of(&self, pattern: &str) -> Vec<PathBuf> {
        let (start, rest) = match (pattern.strip_prefix("~/"), pattern.strip_prefix('/')) {
            (Some(rest), _) => (self.home.to_owned(), rest),
            (_, Some(rest)) => ("/".into(), rest),
            _ => (self.home.join(".ssh"), pattern),
        };
        let Ok(pattern) = PathPattern::new(&rest.replace("**", "*")) else { return Vec::new() };
        let expander = Expander(Hidden::OnlyByDot, Links::Followed);
        let mut files = expander.paths(&start, &pattern.levels, |_| true);
        files.sort();
        files
    }
}

/// A pattern for hosts has no other wildcards than `*` and `?`.
fn matches(pattern: &str, host: &str) -> bool {
    let as_glob = || NameGlob::new(pattern).is_ok_and(|glob| glob.matches(host.as_ref()));
    pattern == host || (pattern.contains(['*', '?']) && as_glob())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_host_name_that_applies_counts() {
        let home = gleaner_testkit::Sandbox::new();
        let folder = home.folder(".ssh").write("more/b", "Host work\nHostName b.test");
        folder.write("more/a", "HostName a.test\nHost other").write("empty", "Host other");
        let is = |name: &str| RealName::Is(name.into());
        for (config, expected) in [
            ("Host other\n HostName no.test", RealName::Same),
            ("# Host work\nhost x WORK\r\n\thostname = \"Git.test\" # mine", is("git.test")),
            ("Host w?r*\nHostName=%h.test\nHost work\nHostName no.test", is("work.test")),
            ("Host * !work\nHostName no.test", RealName::Same),
            ("Include more/*", is("a.test")),
            ("Include missing ~/.ssh/more/b", is("b.test")),
            ("Host other\nInclude more/b", RealName::Same),
            ("Host work\nInclude empty\nHostName own.test", is("own.test")),
            ("Include config config\nHost work\nHostName own.test", is("own.test")),
            ("Match originalhost x,work\nHostName own.test", is("own.test")),
            ("Match !host work\nHostName no.test\nMatch all\nHostName all.test", is("all.test")),
            ("Match host other exec true\nHostName no.test", RealName::Same),
            ("Match host work exec \"test a = a\"\nHostName perhaps.test", RealName::Undecided),
        ] {
            folder.write("config", config);
            assert_eq!(real_name(home.home(), "work"), expected, "{config}");
        }
    }
}
