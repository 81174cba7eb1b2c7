//! Keeps track of the items that the user has marked for removal.
//!
//! A held item is never marked, unless it is only recent and the user picks its own row.
//! An item that can only go after another, such as a branch after its
//! tree, is marked only while that other one is.

use std::collections::BTreeSet;

use gleaner_core::Report;

use super::outline::{Key, Outline};
use super::task::ScanResult;

pub struct Marks {
    pub scan: Box<dyn ScanResult>,
    items: BTreeSet<usize>,
    /// The plan for just those.
    pub plan: Report,
    /// For each node of the outline, how many are at or below it and pass the filter.
    pub within: Vec<usize>,
}

impl Marks {
    /// What was marked in an `earlier` scan stays so, if it can still go.
    pub fn new(scan: Box<dyn ScanResult>, outline: &Outline, earlier: Option<&Self>) -> Self {
        let keys = earlier.iter().flat_map(|marks| &marks.plan.items).map(Key::of);
        let items = keys.filter_map(|key| outline.nodes[outline.find(&key)?].item);
        let was_recent = |item| scan.only_waits(item) && earlier.is_some_and(Self::has_recent);
        let items =
            items.filter(|&item| scan.report().items[item].goes() || was_recent(item)).collect();
        let mut marks = Self { plan: scan.only(&[]), scan, items, within: Vec::new() };
        marks.update_plan(outline);
        marks
    }

    pub fn report(&self) -> &Report {
        self.scan.report()
    }

    pub fn has_recent(&self) -> bool {
        self.items.iter().any(|&item| self.scan.only_waits(item))
    }

    /// Marks those of `items` that can go. If all of those are marked, it marks the row's `own` item if that
    /// is only recent, and otherwise unmarks them. Returns how many others were marked with them, or `None`
    /// if all are held.
    pub fn toggle(
        &mut self,
        mut items: Vec<usize>,
        own: Option<usize>,
        outline: &Outline,
    ) -> Option<usize> {
        items.retain(|&item| self.report().items[item].goes() || self.items.contains(&item));
        if items.iter().all(|item| self.items.contains(item)) {
            items.extend(own.filter(|&item| self.scan.only_waits(item)));
        }
        let mut others = 0;
        if items.is_empty() {
            return None;
        } else if items.iter().all(|item| self.items.contains(item)) {
            for item in &items {
                self.items.remove(item);
            }
        } else {
            self.items.extend(&items);
            while let Some(item) = items.pop() {
                let known = items.len();
                items.extend(
                    self.scan.needs(item).iter().filter(|&&needed| self.items.insert(needed)),
                );
                others += items.len() - known;
            }
        }
        self.update_plan(outline);
        Some(others)
    }

    fn update_plan(&mut self, outline: &Outline) {
        loop {
            let lacks = |item: &&usize| {
                self.scan.needs(**item).iter().any(|needed| !self.items.contains(needed))
            };
            let stranded: BTreeSet<_> = self.items.iter().filter(lacks).copied().collect();
            if stranded.is_empty() {
                break;
            }
            self.items.retain(|item| !stranded.contains(item));
        }
        self.plan = self.scan.only(&self.items.iter().copied().collect::<Vec<_>>());
        self.count(outline);
    }

    /// This is due again whenever the filter changes.
    pub fn count(&mut self, outline: &Outline) {
        self.within = vec![0; outline.nodes.len()];
        for (index, node) in outline.nodes.iter().enumerate() {
            if node.is_counted && node.item.is_some_and(|item| self.items.contains(&item)) {
                outline.path_to(index).for_each(|above| self.within[above] += 1);
            }
        }
    }
}
