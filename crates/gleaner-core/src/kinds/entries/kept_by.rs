//! What keeps an entry that can be run: a version, a plugin or an environment. A service, a link or an
//! agent's settings may start such a thing long after it was last changed, and its user may have patched it.

use std::path::Path;
use std::time::SystemTime;

use super::facts::EntryFacts;
use super::survey::StoreFacts;
use crate::config::Context;
use crate::kinds::outputs::strays::{Found, search};
use crate::kinds::pointers::Pointers;
use crate::kinds::{Reading, Survey};
use crate::model::Reason;
use crate::model::reason::Protection;
use crate::model::text::{ExactPath, quote};
use crate::rebuild::site::Site;
use crate::state::memory;

/// For each of `entries`, which are about to go, what points into it or is the user's in it.
pub(super) fn reasons_to_keep(
    entries: &[(&StoreFacts, &EntryFacts)],
    survey: &Survey,
    reading: Reading,
) -> Vec<Option<Reason>> {
    let pointers = std::cell::LazyCell::new(|| Pointers::read(survey, reading));
    let reason = |(store, entry): &(&StoreFacts, &EntryFacts)| {
        // A cache goes only after its project, and so do that project's own links to it.
        let project = entry.project().map(|(path, _)| path);
        let pointer = pointers.find(|end, origin| {
            // Pipenv also finds an environment by its bare name, which has its project's hash in it.
            let is_named = project.is_some() && end.file_name() == entry.path().file_name();
            (end.starts_with(entry.path()) || (is_named && !end.exists()))
                && !origin.zip(project).is_some_and(|(origin, its)| origin.starts_with(its))
        });
        pointer.or_else(|| {
            stray_in(entry, store.buckets[entry.bucket].rule.as_ref()?, reading.context)
        })
    };
    entries.iter().map(reason).collect()
}

/// No `restore` makes such an entry again, so its strays would have nowhere to come back to.
fn stray_in(entry: &EntryFacts, rule: &str, context: &Context) -> Option<Reason> {
    let (env, path) = (&context.env, entry.path());
    let Some(rule) = context.config.outputs.rule.named(rule) else {
        let why = format!(
            "the rule {} for outputs is off, so its files cannot be told from yours",
            quote(rule)
        );
        return Some(Reason::Protected(Protection::Stated(why)));
    };
    // The search reads every file, and an entry that it holds is asked about at each pass.
    let key = format!("stray in {}", quote(path));
    let date = |file: &Path| Some(gleaner_fs::stat(file).ok()?.modified);
    if let Some((file, then)) = memory::recall::<(ExactPath, SystemTime)>(env, &key)
        && date(&file) == Some(then)
    {
        return Some(Reason::Precious(file.to_path_buf()));
    }
    let project = entry.project().map_or(path, |(project, _)| project);
    match search(context, &Site::of(rule, &[], project, path), (&[path], &[]), &Found::default()) {
        Ok(found) => {
            let file = path.join(&found.strays.first()?.path);
            if let Some(date) = date(&file).filter(|date| *date >= SystemTime::UNIX_EPOCH) {
                memory::remember(env, &key, &(ExactPath::from(&*file), date));
            }
            Some(Reason::Precious(file))
        }
        Err(error) => Some(Reason::Unread(error)),
    }
}
