//! Which items are marked. None that is held can be, and none without what has to go with it.

use std::collections::BTreeSet;

use gleaner_core::Report;

use super::outline::{Key, Outline};
use super::task::Findings;

pub struct Marks {
    pub findings: Box<dyn Findings>,
    items: BTreeSet<usize>,
    /// The plan for just those.
    pub plan: Report,
    /// For each node of the outline, how many are at or below it.
    pub within: Vec<usize>,
}

impl Marks {
    /// What was marked in an `earlier` scan stays so, if it can still go.
    pub fn new(findings: Box<dyn Findings>, outline: &Outline, earlier: Option<&Self>) -> Self {
        let keys = earlier.iter().flat_map(|marks| &marks.plan.items).map(Key::of);
        let items = keys.filter_map(|key| outline.nodes[outline.find(&key)?].item);
        let items = items.filter(|&item| findings.report().items[item].goes()).collect();
        let mut marks = Self { plan: findings.only(&[]), findings, items, within: Vec::new() };
        marks.settle(outline);
        marks
    }

    pub fn report(&self) -> &Report {
        self.findings.report()
    }

    /// Marks those of `items` that can go, or if all of those are marked, unmarks them. Returns how
    /// many others were marked with them, or `None` if all are held.
    pub fn toggle(&mut self, mut items: Vec<usize>, outline: &Outline) -> Option<usize> {
        items.retain(|&item| self.report().items[item].goes());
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
                    self.findings.needs(item).iter().filter(|&&needed| self.items.insert(needed)),
                );
                others += items.len() - known;
            }
        }
        self.settle(outline);
        Some(others)
    }

    fn settle(&mut self, outline: &Outline) {
        loop {
            let lacks = |item: &&usize| {
                self.findings.needs(**item).iter().any(|needed| !self.items.contains(needed))
            };
            let stranded: BTreeSet<_> = self.items.iter().filter(lacks).copied().collect();
            if stranded.is_empty() {
                break;
            }
            self.items.retain(|item| !stranded.contains(item));
        }
        self.plan = self.findings.only(&self.items.iter().copied().collect::<Vec<_>>());
        self.within = vec![0; outline.nodes.len()];
        for (index, node) in outline.nodes.iter().enumerate() {
            if node.item.is_some_and(|item| self.items.contains(&item)) {
                outline.path_to(index).for_each(|above| self.within[above] += 1);
            }
        }
    }
}
