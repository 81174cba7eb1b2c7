//! The layers of the core, checked on its source text. There are three rules:
//!
//! - A top folder uses only the folders before it in [`LAYERS`].
//! - The sub-folders of one folder do not use each other in a circle.
//! - An `impl` block stands in the layer of its type, or of its trait. A method that is added from above
//!   could be called from below without any import to show it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

const LAYERS: [&str; 13] = [
    "model", "pattern", "config", "git", "forge", "state", "disk", "holds", "backup", "rebuild",
    "kinds", "run", "ops",
];

/// The exceptions, in order. One that is not found fails the test too, so this list only shrinks.
const KNOWN: &[&str] = &[
    // The one tree image has an enum of its two formats.
    "backup/tree uses backup/attic",
    "backup/tree uses backup/shelf",
];

/// Each source file, relative to `src`, with its text.
type Sources = Vec<(PathBuf, String)>;

fn sources() -> Sources {
    let top = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let (mut found, mut pending) = (Vec::new(), vec![top.clone()]);
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|its| its == "rs") && path != top.join("lib.rs") {
            let text = std::fs::read_to_string(&path).unwrap();
            found.push((path.strip_prefix(&top).unwrap().to_owned(), text));
        }
    }
    assert!(found.len() > 100);
    found
}

fn code(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter(|line| !line.trim_start().starts_with("//"))
}

fn layer_of(path: &Path) -> &str {
    path.iter().next().map_or("", |name| name.to_str().unwrap())
}

/// The words of `text`, and each mark between them.
fn tokens(text: &str) -> Vec<&str> {
    let is_mark = |it: char| !it.is_alphanumeric() && it != '_';
    let pieces = text.split_inclusive(is_mark).flat_map(|piece| {
        let (word, mark) = piece.split_at(piece.trim_end_matches(is_mark).len());
        [word, mark.trim()]
    });
    pieces.filter(|token| !token.is_empty()).collect()
}

/// Reads one path, which may branch as in `a::{b, c::d}`, and adds each of its ends to `found`.
fn read_path(mut path: PathBuf, rest: &mut &[&str], found: &mut Vec<PathBuf>) {
    while let Some(&token) = rest.split_off_first() {
        match token {
            "{" => {
                while rest.first().is_some_and(|next| *next != "}") {
                    read_path(path.clone(), rest, found);
                    while rest.first().is_some_and(|next| !["}", ","].contains(next)) {
                        rest.split_off_first();
                    }
                    *rest = rest.strip_prefix(&[","]).unwrap_or(rest);
                }
                rest.split_off_first();
                return;
            }
            "crate" => path.clear(),
            "super" => drop(path.pop()),
            name => path.push(name),
        }
        let Some(further) = rest.strip_prefix(&[":", ":"]) else { break };
        *rest = further;
    }
    found.push(path);
}

/// What a file names by a path that begins with `crate` or `super`, from the crate's root.
fn paths_in(file: &Path, text: &str) -> Vec<PathBuf> {
    let module = if file.ends_with("mod.rs") {
        file.parent().unwrap().into()
    } else {
        file.with_extension("")
    };
    let (outer, tests) = text.split_once("\nmod tests {").unwrap_or((text, ""));
    let mut found = Vec::new();
    for (module, text) in [(module.clone(), outer), (module.join("tests"), tests)] {
        let tokens: Vec<_> = code(text).flat_map(tokens).collect();
        let mut rest = tokens.as_slice();
        while !rest.is_empty() {
            match rest {
                ["crate" | "super", ":", ":", ..] => {
                    read_path(module.clone(), &mut rest, &mut found);
                }
                _ => rest = &rest[1..],
            }
        }
    }
    found
}

fn uses_of_later_layers(sources: &Sources) -> Vec<String> {
    let height = |path: &Path| LAYERS.iter().position(|layer| *layer == layer_of(path));
    let mut found = Vec::new();
    for (file, text) in sources {
        let own = height(file).unwrap_or_else(|| panic!("{} is in no layer", file.display()));
        // What has no height is exported by `lib.rs`, and may come from any layer.
        let later =
            paths_in(file, text).into_iter().filter(|it| height(it).is_none_or(|it| it > own));
        found.extend(later.map(|path| format!("{} uses {}", file.display(), path.display())));
    }
    found
}

/// Each use between two sub-folders that closes a circle, and is the one of the fewest paths in it.
fn circles(sources: &Sources) -> Vec<String> {
    let folders: BTreeSet<_> =
        sources.iter().flat_map(|(file, _)| file.ancestors().skip(1)).collect();
    let mut uses: BTreeMap<(&Path, &Path), usize> = BTreeMap::new();
    for (file, text) in sources {
        for path in paths_in(file, text) {
            let shared = file.iter().zip(&path).take_while(|(one, other)| one == other).count();
            let folder = |of: &Path| folders.get(&*of.iter().take(shared + 1).collect::<PathBuf>());
            if let (1.., Some(from), Some(to)) = (shared, folder(file), folder(&path))
                && !from.starts_with(to)
            {
                *uses.entry((from, to)).or_default() += 1;
            }
        }
    }
    let mut uses: Vec<_> = uses.into_iter().collect();
    uses.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    let (mut allowed, mut found) = (Vec::new(), Vec::new());
    for ((from, to), _) in uses {
        if leads(&allowed, to, from) {
            found.push(format!("{} uses {}", from.display(), to.display()));
        } else {
            allowed.push((from, to));
        }
    }
    found
}

fn leads(uses: &[(&Path, &Path)], from: &Path, to: &Path) -> bool {
    from == to || uses.iter().any(|&(user, used)| user == from && leads(uses, used, to))
}

fn methods_apart_from_their_type(sources: &Sources) -> Vec<String> {
    let mut layers_of_type: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for (file, text) in sources {
        for pair in code(text).flat_map(tokens).collect::<Vec<_>>().windows(2) {
            if let ["struct" | "enum" | "trait", name] = pair {
                layers_of_type.entry(name).or_default().push(layer_of(file));
            }
        }
    }
    let mut found = Vec::new();
    for (file, text) in sources {
        let (own, imported) = (layer_of(file), paths_in(file, text));
        for line in code(text).filter(|line| line.starts_with("impl")) {
            // Two layers may each have a type of one name. An import says which is meant.
            let is_own = |name: &&str| match imported.iter().find(|path| path.ends_with(name)) {
                Some(path) => layer_of(path) == own,
                None => layers_of_type[name].contains(&own),
            };
            let mut names = tokens(line);
            names.retain(|name| layers_of_type.contains_key(name));
            if let Some(name) = names.last().filter(|_| !names.iter().any(is_own)) {
                found.push(format!("{own} adds methods to {name}"));
            }
        }
    }
    found
}

fn breaches(sources: &Sources) -> BTreeSet<String> {
    let rules = [uses_of_later_layers, circles, methods_apart_from_their_type];
    rules.iter().flat_map(|rule| rule(sources)).collect()
}

#[test]
fn the_core_keeps_to_its_layers() {
    let found = Vec::from_iter(breaches(&sources()));
    assert!(found == KNOWN, "{found:#?}");
}

#[test]
fn each_sort_of_breach_is_found() {
    let sources = [
        (
            "model/request.rs",
            "pub struct Request;\n// crate::ops\nmod tests {\nuse super::super::X;",
        ),
        (
            "git/deep/mod.rs",
            "use super::super::run::Plan;\nuse crate::{model::A, kinds::{B as C, D}};",
        ),
        ("git/refs.rs", "fn f(_: crate::Gleaner) {}\nstruct Ref;\nimpl From<Ref> for Request {}"),
        ("kinds/a/mod.rs", "use super::b::{X, Y};\nuse super::Shared;"),
        ("kinds/b/x.rs", "use crate::kinds::c::{X, Y};"),
        ("kinds/c/x.rs", "use super::super::a::X;"),
        ("run/plan.rs", "use crate::model::Request;\nimpl Request {}"),
        ("run/other.rs", "struct Request;\nimpl Request {}"),
    ];
    let found = breaches(&sources.map(|(file, text)| (file.into(), text.into())).into());
    let expected = [
        "git/deep/mod.rs uses kinds/B",
        "git/deep/mod.rs uses kinds/D",
        "git/deep/mod.rs uses run/Plan",
        "git/refs.rs uses Gleaner",
        "kinds/c uses kinds/a",
        "run adds methods to Request",
    ];
    assert_eq!(Vec::from_iter(found), expected);
}

#[test]
fn readers_make_no_holds_and_one_file_words_them() {
    let readers = [
        "config",
        "disk",
        "forge",
        "git",
        "state",
        "backup",
        "holds/agents",
        "holds/leases",
        "holds/references",
    ];
    let sources = sources();
    for folder in readers {
        assert!(sources.iter().any(|(file, _)| file.starts_with(folder)), "{folder} has moved");
    }
    for (file, text) in sources {
        let is_reader =
            readers.iter().any(|folder| file.starts_with(folder)) || file.ends_with("survey.rs");
        let words_a_hold = |line: &str| line.contains(" Hold { kind");
        assert!(
            !is_reader || !code(&text).any(|line| line.contains(".hold()")),
            "{}",
            file.display()
        );
        assert_eq!(
            code(&text).any(words_a_hold),
            file.ends_with("wording.rs"),
            "{}",
            file.display()
        );
    }
}
