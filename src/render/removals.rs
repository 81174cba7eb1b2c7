//! The trees, outputs and branches that a plan will remove, or that a run has removed. Each tree
//! gets one row.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use gleaner_core::internal::units::format_size;
use gleaner_core::text::{count, inert};
use gleaner_core::{Item, Kind, Proof, Report, Verdict};

use super::style::{dim, good};
use super::{Page, heading, idle, rows_that_fit};

const ROWS: usize = 7;
const REPOSITORIES: usize = 3;
const NAMES: usize = 3;

pub struct TreeGroup<'a> {
    tree: &'a Path,
    items: Vec<&'a Item>,
}

impl<'a> TreeGroup<'a> {
    fn session(&self) -> Option<&'a str> {
        self.items[0].session.as_deref()
    }
}

/// It counts what snapshots still hold, which only the headline shows apart.
pub(super) fn bytes(items: &[&Item]) -> u64 {
    items.iter().map(|item| item.bytes + item.snapshot_bytes).sum()
}

/// The largest first, with the trees of one session together.
pub fn by_tree(report: &Report) -> Vec<TreeGroup<'_>> {
    let mut trees: BTreeMap<&Path, Vec<&Item>> = BTreeMap::new();
    for item in report.items.iter().filter(|item| item.goes()) {
        // Leaked copies have a row for the folder that they lie in.
        let folder = match (item.kind, &item.verdict) {
            (Kind::Scrap, Verdict::Reclaim(Proof::Leaked)) => item.path.parent(),
            (Kind::Scrap, _) => Some(&*item.path),
            _ => None,
        };
        if let Some(tree) = item.tree.as_deref().or(folder) {
            trees.entry(tree).or_default().push(item);
        }
    }
    let mut groups: Vec<_> =
        trees.into_iter().map(|(tree, items)| TreeGroup { tree, items }).collect();
    let mut sessions: HashMap<&str, u64> = HashMap::new();
    for group in &groups {
        if let Some(session) = group.session() {
            *sessions.entry(session).or_default() += bytes(&group.items);
        }
    }
    groups.sort_by_key(|group| {
        let own = bytes(&group.items);
        (
            Reverse(group.session().map_or(own, |session| sessions[session])),
            group.session(),
            Reverse(own),
        )
    });
    groups
}

pub fn draw(
    page: &mut Page,
    report: &Report,
    groups: &[TreeGroup],
    headings: [&str; 2],
    all: bool,
) {
    if groups.is_empty() {
        return;
    }
    let sizes: HashMap<_, _> = report.trees.iter().map(|tree| (&*tree.path, tree.bytes)).collect();
    let (shown, rest) = groups.split_at(rows_that_fit(groups.len(), ROWS, all));
    let mut rows = vec![heading(&[headings[0], "of", "idle", "tree", headings[1]])];
    let mut session = None;
    for group @ TreeGroup { tree, items } in shown {
        // A session's trees are indented under its name.
        if let Some(id) = group.session().filter(|&id| session != Some(id)) {
            let own = || groups.iter().filter(|its| its.session() == Some(id));
            let size = format_size(own().map(|its| bytes(&its.items)).sum());
            rows.push(vec![
                String::new(),
                String::new(),
                String::new(),
                dim(format!("session {}", inert(id))),
                dim(format!("{size} in {}", count(own().count(), "tree"))),
            ]);
        }
        session = group.session();
        rows.push(vec![
            good(format_size(bytes(items))),
            sizes.get(tree).copied().map(format_size).unwrap_or_default(),
            idle(report, items[0].last_active),
            format!("{}{}", if session.is_some() { "  " } else { "" }, page.path(tree)),
            match items.iter().any(|item| item.kind == Kind::Tree) {
                true if items.iter().any(|item| item.is_shelved()) => {
                    "the whole tree, shelved".to_owned()
                }
                true => "the whole tree".to_owned(),
                false if all => each_by_path(tree, items),
                false => by_name(items),
            },
        ]);
    }
    if !rest.is_empty() {
        let size = format_size(rest.iter().map(|group| bytes(&group.items)).sum());
        let more = dim(format!("in {} (--all lists them)", count(rest.len(), "more tree")));
        rows.push(vec![good(size), String::new(), String::new(), more]);
    }
    page.gap();
    page.table(3, &rows);
}

/// The branches, a row for each repository.
pub fn branches(page: &mut Page, report: &Report, verb: &str, all: bool) {
    let mut repositories: BTreeMap<&Path, Vec<&Item>> = BTreeMap::new();
    for item in report.items.iter().filter(|item| item.kind == Kind::Branch && item.goes()) {
        repositories.entry(&item.path).or_default().push(item);
    }
    let total = repositories.values().map(Vec::len).sum();
    if total == 0 {
        return;
    }
    page.gap();
    page.line(format!("{} with nothing left to land {verb}:", good(count(total, "branch"))));
    if all || total <= REPOSITORIES {
        let row = |item: &&Item| {
            vec![page.subject(&item.path, item.branch.as_deref()), page.prose(&item.detail)]
        };
        let rows: Vec<_> = repositories.values().flatten().map(row).collect();
        return page.table(0, &rows);
    }
    let mut repositories = Vec::from_iter(repositories);
    repositories.sort_by_key(|(_, items)| Reverse(items.len()));
    let (shown, rest) =
        repositories.split_at(rows_that_fit(repositories.len(), REPOSITORIES, false));
    let row = |(path, items): &(&Path, Vec<&Item>)| {
        let mut proofs: BTreeMap<String, usize> = BTreeMap::new();
        for item in items {
            // A branch that never had work of its own has this proof too, and was not merged.
            let is_an_ancestor = item.verdict == Verdict::Reclaim(Proof::Merged);
            *proofs
                .entry(if is_an_ancestor {
                    "already in a base".into()
                } else {
                    item.verdict.reason()
                })
                .or_default() += 1;
        }
        vec![
            page.path(path),
            proofs
                .iter()
                .map(|(proof, items)| format!("{items} {proof}"))
                .collect::<Vec<_>>()
                .join(", "),
        ]
    };
    let mut rows: Vec<_> = shown.iter().map(row).collect();
    if !rest.is_empty() {
        rows.push(vec![dim(format!(
            "and in {} (--all lists them)",
            count(rest.len(), "more repository")
        ))]);
    }
    page.table(0, &rows);
}

/// What goes of an item with this name, which for some scraps is not all that is at their path.
pub fn part_name(item: &Item, name: String) -> String {
    match (item.kind, &item.verdict) {
        (Kind::Scrap, Verdict::Reclaim(Proof::Dead)) => format!("dead files in {name}"),
        (Kind::Scrap, Verdict::Reclaim(Proof::Duplicate)) => {
            format!("nothing; {name} shares its blocks")
        }
        (Kind::Scrap, Verdict::Reclaim(Proof::Expired)) => "old snapshots".into(),
        _ => name,
    }
}

fn each_by_path(tree: &Path, items: &[&Item]) -> String {
    let top = if items[0].path == tree { tree.parent().unwrap_or(tree) } else { tree };
    let paths = items
        .iter()
        .map(|item| part_name(item, inert(item.path.strip_prefix(top).unwrap_or(&item.path))));
    paths.collect::<Vec<_>>().join(", ")
}

/// `node_modules (3), target, 2 more`: the largest first.
fn by_name(items: &[&Item]) -> String {
    let mut names: BTreeMap<String, Vec<&Item>> = BTreeMap::new();
    for item in items {
        let name = match item.verdict {
            Verdict::Reclaim(Proof::Leaked) => "leaked copies".into(),
            _ => part_name(item, inert(item.path.file_name().unwrap_or_default())),
        };
        names.entry(name).or_default().push(item);
    }
    let mut names = Vec::from_iter(names);
    names.sort_by_key(|(_, items)| Reverse(bytes(items)));
    let (shown, rest) = names.split_at(rows_that_fit(names.len(), NAMES, false));
    let mut words: Vec<_> = (shown.iter())
        .map(
            |(name, items)| {
                if items.len() > 1 { format!("{name} ({})", items.len()) } else { name.clone() }
            },
        )
        .collect();
    if !rest.is_empty() {
        words.push(format!("{} more", rest.iter().map(|(_, items)| items.len()).sum::<usize>()));
    }
    words.join(", ")
}
