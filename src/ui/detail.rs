//! The pane below the list. It shows the selected row's proof and how to get it back, or its holds and what
//! would release them.

use std::collections::BTreeMap;

use gleaner_core::internal::units::format_size;
use gleaner_core::text::quote;
use gleaner_core::{Item, Kind, Report};

use super::outline::{Key, Node, Outline};
use crate::render::prospect::{Prospect, Section, in_time, time_until};
use crate::render::style::{dim, good, warning};
use crate::render::{Page, why};

pub fn title(page: &Page, node: &Node) -> String {
    match &node.key {
        Key::Path(path) => page.path(path),
        Key::Branch(path, name) => page.subject(path, Some(name)),
        _ => node.label.clone(),
    }
}

/// An item's proof, or in a word or two what is to become of it.
pub fn outlook(report: &Report, item: &Item) -> String {
    match Prospect::of(item) {
        None => item.verdict.reason(),
        Some(Prospect::Due(due)) => in_time(time_until(report, due)),
        Some(Prospect::Flag(options)) => options.split(' ').next().unwrap_or_default().into(),
        Some(Prospect::Held(hold) | Prospect::NotOurs(hold)) => hold.kind.to_string(),
    }
}

pub fn draw(page: &mut Page, report: &Report, outline: &Outline, node: &Node) {
    let own = node.item.map(|item| &report.items[item]);
    if !node.children.is_empty() && !own.is_some_and(|item| item.goes() || node.can_go == 0) {
        group(page, report, outline, node, own.is_none());
    }
    if let Some(item) = own {
        why::can_go(page, item);
        why::due(page, report, item);
        if item.goes_with.is_some() && item.shelf_bytes > 0 {
            page.line(format!("  {} with its own work on the shelf: press v", good("can go")));
        } else if let Some(Prospect::Flag(options)) = Prospect::of(item) {
            page.line(format!("  {} if you start gleaner ui with {}", good("can go"), options));
        }
        why::holds(page, item.verdict.holds().iter());
        if item.goes() {
            page.line(format!("  {} {}", dim("get back:"), page.prose(&how_to_get_back(item))));
        }
        if item.attic_bytes > 0 {
            page.line(dim(
                "  It moves to the attic, so only what compressing it saves is freed now.",
            ));
        }
        if item.snapshot_bytes > 0 {
            let later = format_size(item.snapshot_bytes);
            page.line(dim(format!("  {later} more is freed once the snapshots expire.")));
        }
        if item.shared_bytes > item.snapshot_bytes {
            page.line(dim(format!(
                "  Not counted: {} that files elsewhere share.",
                format_size(item.shared_bytes - item.snapshot_bytes)
            )));
        }
    }
}

fn how_to_get_back(item: &Item) -> String {
    match (item.kind, &item.tree) {
        (Kind::Output, Some(tree)) if *tree != item.path => {
            format!("gleaner restore {}", quote(tree))
        }
        (Kind::Output, _) => "no backup; its tool makes it again".into(),
        (Kind::Scrap, _) => "no backup; nothing needs it".into(),
        _ if item.is_shelved() => format!("gleaner restore {}, from the shelf", quote(&item.path)),
        (Kind::Tree, _) => "gleaner undo, for 30 days; then gleaner restore for its outputs".into(),
        _ if crate::render::can_be_undone(item) => "gleaner undo, for 30 days".into(),
        _ => "no backup; it is a log or a cache, which its tool does without".into(),
    }
}

/// A line for each section, about what lies below `top` and passes the filter.
fn group(page: &mut Page, report: &Report, outline: &Outline, top: &Node, with_holds: bool) {
    let mut sections: BTreeMap<Section, (u64, BTreeMap<String, usize>)> = BTreeMap::new();
    let mut pending = top.children.clone();
    while let Some(node) = pending.pop().map(|node| &outline.nodes[node]) {
        pending.extend(&node.children);
        if let Some(item) = node.item.filter(|_| node.is_counted).map(|item| &report.items[item]) {
            let (bytes, reasons) = sections.entry(Section::of(item)).or_default();
            *bytes += item.bytes + item.attic_bytes;
            let reason = if item.due.is_some() { "waiting".into() } else { outlook(report, item) };
            *reasons.entry(reason).or_default() += 1;
        }
    }
    for (section, (bytes, reasons)) in sections {
        let phrase = match section {
            Section::Now => good(section.phrase()),
            _ if with_holds => warning(section.phrase()),
            _ => continue,
        };
        let reasons: Vec<_> =
            reasons.iter().map(|(reason, items)| format!("{items} {reason}")).collect();
        page.line(format!("  {} {phrase}: {}", format_size(bytes), reasons.join(", ")));
    }
    if let Key::Store(name, root) = &top.key {
        let own = report.stores.iter().filter(|store| store.name == *name && store.root == *root);
        for unmet in own.flat_map(|store| &store.unmet) {
            page.line(format!("  {}", warning(page.prose(unmet))));
        }
    }
}
