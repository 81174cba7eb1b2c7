//! Lets each large tree, repository and store rest in which a pass has found nothing to take.

use std::collections::HashMap;

use super::Plan;
use crate::config::Context;
use crate::kinds::{self, Planned, Survey};
use crate::model::Kind;
use crate::model::report::system_time;

impl Plan {
    pub(crate) fn note_rests(&self, context: &Context, survey: &Survey) {
        let mut groups: HashMap<_, Vec<_>> = HashMap::new();
        for Planned { subject, item } in &self.entries {
            groups.entry((item.kind, subject.group)).or_default().push(item);
        }
        for (&(kind, group), limits) in &self.limits {
            let items = groups.remove(&(kind, group)).unwrap_or_default();
            if items.iter().any(|item| item.goes())
                || (kind == Kind::Entry && self.has_pending_bulk(group))
            {
                continue;
            }
            if let Some(watch) = kinds::of(kind).watch(survey, group, limits) {
                let due = items.iter().filter_map(|item| item.due).min();
                watch.until(due.map(system_time)).rest(context);
            }
        }
    }
}
