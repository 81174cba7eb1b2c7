//! The screen of `gleaner why`: each item's proof or all of its holds, the sessions there, and what
//! was removed there.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use gleaner_core::internal::units::format_size;
use gleaner_core::text::{inert, quote};
use gleaner_core::{Gone, Hold, HoldKind, Item, Kind, Report, WayBack};

use super::prospect::{in_time, time_until};
use super::style::{dim, good, strong, warning};
use super::{Page, idle, sessions};

pub fn draw(page: &mut Page, report: &Report, asked: &Path) {
    if report.items.is_empty() && report.reclaimed.is_empty() && report.gone.is_empty() {
        not_an_item(page, report, asked);
    }
    removed(page, report);
    for tree in &report.trees {
        let items: Vec<_> =
            report.items.iter().filter(|item| tree_of(item) == Some(&tree.path)).collect();
        if items.is_empty() {
            continue;
        }
        page.gap();
        let whose = tree
            .agent
            .as_ref()
            .map_or("a tree".to_owned(), |agent| format!("a tree of {}", inert(agent)));
        let (size, idle) = (format_size(tree.bytes), idle(report, tree.last_active));
        page.line(format!("{}: {whose}, {size}, idle {idle}", strong(page.path(&tree.path))));
        let own = items.iter().find(|item| item.kind == Kind::Tree);
        let tree_holds = own.map_or(&[][..], |item| item.verdict.holds());
        if let Some(own) = own {
            can_go(page, own);
        }
        holds(page, tree_holds.iter());
        if let Some(own) = own {
            due(page, report, own);
        }
        for alike in by_sort(items.iter().copied().filter(|item| item.kind != Kind::Tree)) {
            item_in_tree(page, &alike, &tree.path, tree_holds);
            due(page, report, alike[0]);
        }
    }
    in_no_tree(page, report);
    sessions_and_reclaimed(page, report);
    super::plan::offers(page, report);
}

pub fn branch(page: &mut Page, report: &Report, name: &str) {
    if report.items.is_empty() {
        page.line(format!("{} is kept: gleaner does not consider it.", strong(inert(name))));
        page.line("If there is such a branch, no pattern or session names it; --all-branches considers every one.");
    }
    in_no_tree(page, report);
    sessions_and_reclaimed(page, report);
}

/// An output in the temp folder is its own tree, and is shown by itself.
fn tree_of(item: &Item) -> Option<&PathBuf> {
    item.tree.as_ref().filter(|&tree| item.kind == Kind::Tree || *tree != item.path)
}

/// The largest first.
fn in_no_tree(page: &mut Page, report: &Report) {
    let mut items: Vec<_> = report.items.iter().filter(|item| tree_of(item).is_none()).collect();
    items.sort_by_key(|item| std::cmp::Reverse(item.bytes));
    for item in items {
        let subject = strong(page.subject(&item.path, item.branch.as_deref()));
        let size = format_size(item.cache_bytes.unwrap_or(item.bytes + item.attic_bytes));
        page.gap();
        page.line(match item.last_active {
            _ if item.kind == Kind::Branch => subject,
            None => format!("{subject}: {size}"),
            active => format!("{subject}: {size}, idle {}", idle(report, active)),
        });
        can_go(page, item);
        holds(page, item.verdict.holds().iter());
        due(page, report, item);
    }
}

pub fn can_go(page: &mut Page, item: &Item) {
    if item.verdict.is_reclaim() {
        page.line(format!(
            "  {} ({}): {}",
            good("can go"),
            item.verdict.reason(),
            page.prose(&item.detail)
        ));
    }
}

pub fn due(page: &mut Page, report: &Report, item: &Item) {
    let Some(due) = item.due else { return };
    let proof = match item.kind {
        Kind::Tree => " and then holds no work of its own",
        Kind::Branch => " and has landed by then",
        _ => "",
    };
    let when = in_time(time_until(report, due));
    page.line(format!("  {} {when}, if it stays idle{proof}", good("can go")));
}

fn sessions_and_reclaimed(page: &mut Page, report: &Report) {
    for session in &report.sessions {
        let (state, age) = (sessions::state(session), sessions::age(session, report.created));
        page.gap();
        page.line(format!(
            "{}: {state} for {age}",
            strong(format!("Session {}", inert(&session.id)))
        ));
        if let Some(tree) = &session.tree {
            page.line(format!("  tree: {}", page.path(tree)));
        }
        if !session.branches.is_empty() {
            page.line(format!("  branches: {}", inert(session.branches.join(", "))));
        }
    }
    let mut trees: BTreeMap<&Path, Vec<_>> = BTreeMap::new();
    for output in &report.reclaimed {
        trees.entry(&output.tree).or_default().push(output);
    }
    for (tree, outputs) in trees {
        page.gap();
        let ago = idle(report, outputs.iter().map(|output| output.removed).max());
        page.line(format!(
            "{} {ago} ago: {}. To rebuild:",
            strong("Reclaimed"),
            sessions::reclaimed(&outputs)
        ));
        page.command(&format!("gleaner restore {}", quote(tree)));
        for fallback in
            outputs.iter().filter_map(|its| its.fallback.as_ref()).collect::<BTreeSet<_>>()
        {
            page.line(format!("{} {}.", warning("Beware:"), page.prose(fallback)));
        }
    }
}

/// Items of one name and one fate together, such as a project's many `__pycache__`.
fn by_sort<'a>(items: impl Iterator<Item = &'a Item>) -> Vec<Vec<&'a Item>> {
    let mut sorts: Vec<Vec<&Item>> = Vec::new();
    for item in items {
        let is_alike = |its: &Item| {
            (its.kind, its.path.file_name(), its.due, its.verdict.reason(), its.verdict.holds())
                == (
                    item.kind,
                    item.path.file_name(),
                    item.due,
                    item.verdict.reason(),
                    item.verdict.holds(),
                )
        };
        match sorts.iter_mut().find(|sort| is_alike(sort[0])) {
            Some(sort) => sort.push(item),
            None => sorts.push(vec![item]),
        }
    }
    sorts
}

fn item_in_tree(page: &mut Page, alike: &[&Item], tree: &Path, tree_holds: &[Hold]) {
    let (item, sum) =
        (alike[0], |of: fn(&Item) -> u64| alike.iter().map(|its| of(its)).sum::<u64>());
    let mut name = inert(item.path.strip_prefix(tree).unwrap_or(&item.path));
    if alike.len() > 1 {
        name = format!("{name} and {} more of that name", alike.len() - 1);
    }
    let shared = match sum(|its| its.shared_bytes) {
        0 => String::new(),
        bytes if bytes == sum(|its| its.snapshot_bytes) => {
            format!(", and {} that snapshots have", format_size(bytes))
        }
        bytes => format!(", and {} shared with files elsewhere", format_size(bytes)),
    };
    page.gap();
    page.line(format!("{}: {}{shared}", strong(name), format_size(sum(|its| its.bytes))));
    can_go(page, item);
    // The holds that it shares with its tree are shown above, with the tree.
    let (said, own): (Vec<_>, Vec<_>) = item.verdict.holds().iter().partition(|hold| {
        tree_holds
            .iter()
            .any(|its| its == *hold || its.kind == HoldKind::Recent && its.kind == hold.kind)
    });
    if let Some(hold) = said.first() {
        page.line(format!("  {} ({}), as above", warning("kept"), hold.kind));
    }
    holds(page, own.into_iter());
}

pub fn holds<'a>(page: &mut Page, holds: impl Iterator<Item = &'a Hold>) {
    for hold in holds {
        page.line(format!("  {} ({}): {}", warning("kept"), hold.kind, page.prose(&hold.detail)));
        page.line(dim(format!("    → {}", page.prose(&hold.release))));
    }
}

fn not_an_item(page: &mut Page, report: &Report, asked: &Path) {
    page.line(format!("{} is kept: gleaner does not touch it.", strong(page.path(asked))));
    page.line(if !report.trees.is_empty() {
        "It is in a tree, but is no build output. An output needs a rule, its build file beside it, \
         sources and a script to make it again, and for a name like build or dist, git's ignoring it."
    } else if !report.looked.checkouts_left_out.is_empty() {
        "It is in a main checkout, and those are left out unless you pass --checkouts."
    } else {
        "It is in no linked worktree or agent's tree, and is no entry of a store."
    });
}

/// What was removed from the path, and how to get it back.
fn removed(page: &mut Page, report: &Report) {
    // An output that can be rebuilt is listed with the others of its tree.
    for gone in report.gone.iter().filter(|gone| gone.way_back != WayBack::Rebuild) {
        let what = match (gone.kind, &gone.branch) {
            (Kind::Tree, Some(branch)) => format!("a tree on {}", inert(branch)),
            (Kind::Tree, None) => "a tree".to_owned(),
            (Kind::Output, _) => "an output".to_owned(),
            _ => "an entry of a store".to_owned(),
        };
        let by = gone.run.as_ref().map(|run| format!(" by run {run}")).unwrap_or_default();
        let (path, ago) = (strong(page.path(&gone.path)), idle(report, Some(gone.removed)));
        page.gap();
        page.line(format!("{path}: {what}, removed {ago} ago{by}"));
        page.line(format!("  {}", whereabouts(gone)));
        if let Some(command) = &gone.command {
            page.command(command);
        }
    }
}

fn whereabouts(gone: &Gone) -> String {
    let next = if gone.blocked {
        "Something else has taken its path. Move that away, and then run:"
    } else {
        "To bring it back:"
    };
    let until = gone.expires.map(|day| day.strftime(" until %F").to_string()).unwrap_or_default();
    match gone.way_back {
        WayBack::Attic => format!("It is {}{until}. {next}", good("in the attic")),
        WayBack::Shelf => format!("It is {}. {next}", good("on the shelf")),
        WayBack::Expired => {
            format!("It has {} from the attic, and cannot be brought back.", warning("expired"))
        }
        WayBack::Unreadable => format!("Gleaner has a copy, but {}.", warning("cannot read it")),
        _ => format!("It has {}: gleaner has no copy of it.", warning("no backup")),
    }
}
