//! The pane below the list. It shows the selected row's proof and way back, or its holds and what
//! would release them.

use std::collections::BTreeMap;

use gleaner_core::text::{count, quote};
use gleaner_core::units::format_size;
use gleaner_core::{Item, Kind, Report};

use super::outline::{Key, Node, Outline};
use crate::render::style::{dim, good, warning};
use crate::render::{Page, why};

pub fn title(page: &Page, node: &Node) -> String {
    match &node.key {
        Key::Path(path) => page.path(path),
        Key::Branch(path, name) => page.subject(path, Some(name)),
        _ => node.label.clone(),
    }
}

pub fn draw(page: &mut Page, report: &Report, outline: &Outline, node: &Node) {
    let own = node.item.map(|item| &report.items[item]);
    if !node.children.is_empty() && !own.is_some_and(|item| item.goes() || node.can_go == 0) {
        group(page, report, outline, node, own.is_none());
    }
    if let Some(item) = own {
        why::can_go(page, item);
        why::holds(page, item.verdict.holds().iter());
        if item.goes() {
            page.line(format!("  {} {}", dim("way back:"), page.prose(&way_back(item))));
        }
        if item.attic_bytes > 0 {
            page.line(dim(
                "  It moves to the attic, so only what compressing it saves is freed now.",
            ));
        }
        if item.shared_bytes > 0 {
            page.line(dim(format!(
                "  Not counted: {} that files elsewhere share.",
                format_size(item.shared_bytes)
            )));
        }
    }
}

fn way_back(item: &Item) -> String {
    match (item.kind, &item.tree) {
        (Kind::Output, Some(tree)) => format!("gleaner restore {}", quote(tree)),
        (Kind::Tree, _) => "gleaner undo, for 30 days; then gleaner restore for its outputs".into(),
        _ if crate::render::can_be_undone(item) => "gleaner undo, for 30 days".into(),
        _ => "none; it is a log or a cache, which its tool does without".into(),
    }
}

fn group(page: &mut Page, report: &Report, outline: &Outline, top: &Node, with_holds: bool) {
    let mut reasons: [BTreeMap<String, (usize, u64)>; 2] = Default::default();
    let mut pending = top.children.clone();
    while let Some(node) = pending.pop().map(|node| &outline.nodes[node]) {
        pending.extend(&node.children);
        if let Some(item) = node.item.map(|item| &report.items[item]) {
            let (items, bytes) =
                reasons[usize::from(!item.goes())].entry(item.verdict.reason()).or_default();
            (*items, *bytes) = (*items + 1, *bytes + item.bytes + item.attic_bytes);
        }
    }
    let [going, kept] = reasons;
    for (word, reasons) in [
        (good("can go"), going),
        (warning("kept"), if with_holds { kept } else { BTreeMap::new() }),
    ] {
        let (items, bytes) =
            reasons.values().fold((0, 0), |sum, part| (sum.0 + part.0, sum.1 + part.1));
        let reasons: Vec<_> =
            reasons.iter().map(|(reason, (items, _))| format!("{items} {reason}")).collect();
        if items > 0 {
            page.line(format!(
                "  {word}: {} in {} ({})",
                format_size(bytes),
                count(items, "item"),
                reasons.join(", ")
            ));
        }
    }
    if let Key::Store(name) = &top.key {
        for unmet in
            report.stores.iter().filter(|store| store.name == *name).flat_map(|store| &store.unmet)
        {
            page.line(format!("  {}", warning(page.prose(unmet))));
        }
    }
}
