//! Works out which rows are visible under the current filter and order. A row's size and counts take
//! in only what the filter lets through.

use std::cmp::Reverse;

use super::{Node, Outline, Own};
use crate::render::prospect::Section;

#[derive(Default)]
pub struct Filter {
    pub words: String,
    pub section: Option<Section>,
}

impl Filter {
    pub fn is_set(&self) -> bool {
        !self.words.is_empty() || self.section.is_some()
    }

    /// Goes through the sections, and then back to all of them.
    pub fn next_section(&mut self) {
        self.section = Section::ALL.into_iter().find(|&section| Some(section) > self.section);
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Order {
    #[default]
    Size,
    Age,
    Name,
}

impl Order {
    pub fn next(self) -> Self {
        match self {
            Self::Size => Self::Age,
            Self::Age => Self::Name,
            Self::Name => Self::Size,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Size => "size",
            Self::Age => "age",
            Self::Name => "name",
        }
    }
}

impl Outline {
    /// Finds what the filter lets through, and adds that up. Returns for each node whether it is
    /// only on the way to a match of the filter's words.
    fn sift(&mut self, filter: &Filter) -> Vec<bool> {
        let words = filter.words.to_lowercase();
        self.totals = [0; 4];
        for index in 0..self.nodes.len() {
            let inherits =
                self.nodes[index].parent.is_some_and(|parent| self.nodes[parent].is_match);
            let node = &mut self.nodes[index];
            node.is_match =
                inherits || words.split_whitespace().all(|word| node.words.contains(word));
            node.is_counted =
                node.is_match && (filter.section.is_none() || filter.section == node.own.section);
            node.is_shown = node.is_counted;
            let own = if node.is_counted { node.own } else { Own::default() };
            (node.bytes, node.last_active) = (own.bytes, own.last_active);
            node.can_go = if own.section == Some(Section::Now) { own.count } else { 0 };
            if let Some(section) = own.section {
                self.totals[section as usize] += own.bytes;
            }
        }
        let mut leads_to_match = vec![false; self.nodes.len()];
        for index in (0..self.nodes.len()).rev() {
            let Node { parent, bytes, last_active, can_go, is_shown, .. } = self.nodes[index];
            let Some(above) = parent.filter(|_| is_shown) else { continue };
            let parent = &mut self.nodes[above];
            (parent.is_shown, leads_to_match[above]) = (true, !parent.is_match);
            parent.bytes += bytes;
            parent.can_go += can_go;
            parent.last_active = parent.last_active.max(last_active);
        }
        leads_to_match
    }

    /// Lists the rows anew. While there is a filter, the way to each match is open.
    pub fn arrange(&mut self, filter: &Filter, order: Order) {
        let leads_to_match = self.sift(filter);
        let in_order = |nodes: &mut dyn Iterator<Item = usize>| {
            let mut shown: Vec<_> = nodes.filter(|&node| self.nodes[node].is_shown).collect();
            match order {
                Order::Size => shown.sort_by_key(|&node| Reverse(self.nodes[node].bytes)),
                Order::Age => shown.sort_by_key(|&node| self.nodes[node].last_active),
                Order::Name => shown.sort_by_key(|&node| &self.nodes[node].label),
            }
            shown.into_iter().rev()
        };
        let mut pending: Vec<_> =
            in_order(&mut (0..self.nodes.len()).filter(|&node| self.nodes[node].parent.is_none()))
                .collect();
        let mut rows = Vec::new();
        while let Some(node) = pending.pop() {
            rows.push(node);
            if self.nodes[node].is_open || leads_to_match[node] {
                pending.extend(in_order(&mut self.nodes[node].children.iter().copied()));
            }
        }
        self.rows = rows;
    }
}
