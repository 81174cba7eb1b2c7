//! The *views* of one home: each set of variables that has moved gleaner's folders or an agent's.
//!
//! A pass from cron lacks the variables of the user's shell, and must still see what was pinned there.
//! So each view is noted in the one folder that no variable moves, and what holds in any view holds in all.
//! Another view never makes anything go.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use gleaner_fs::Outlast;
use sha2::{Digest, Sha256};

use super::StateDir;
use crate::model::error::if_present;
use crate::model::text::ExactPath;
use crate::model::{Environment, Error, OrCannot, Result};
use crate::state::json::{read_json, store_json};

const VARIABLES: [&str; 5] =
    ["XDG_CONFIG_HOME", "XDG_STATE_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "CODEX_SQLITE_HOME"];
const SIZE_LIMIT: u64 = 64 << 10;
/// A view whose folders are all gone is forgotten once its note is this old.
const KEPT_FOR: Duration = Duration::from_hours(30 * 24);

type View = BTreeMap<String, ExactPath>;

fn view_of(env: &Environment) -> View {
    let value = |name: &str| Some((name.to_owned(), env.folder_variable(name)?.into()));
    VARIABLES.into_iter().filter_map(value).collect()
}

fn seen_as(env: &Environment, view: &View) -> Environment {
    env.with_variables(|variables| {
        variables.retain(|name, _| VARIABLES.iter().all(|its| name != its));
        variables.extend(view.iter().map(|(name, its)| (name.into(), its.as_os_str().into())));
    })
}

/// Notes the view that `env` has, unless it is the usual one or is known.
pub(crate) fn note(env: &Environment) -> Result<()> {
    let view = view_of(env);
    let bytes = serde_json::to_vec(&view).expect("a view is plain data");
    let file =
        StateDir::views(env).join(hex::encode(&Sha256::digest(&bytes)[..8])).with_extension("json");
    if view.is_empty() || file.exists() {
        return Ok(());
    }
    forget_the_spent(env);
    store_json(&file, &view, Outlast::PowerCut).or_fail("write", &file)
}

/// `env` itself, then the usual view, then each one that was noted.
pub(crate) fn all(env: &Environment) -> Result<Vec<Environment>> {
    let noted = noted(env)?.into_iter().map(|(_, view)| view);
    let usual = (!view_of(env).is_empty()).then(View::new);
    let others = usual.into_iter().chain(noted).map(|view| seen_as(env, &view));
    Ok(std::iter::once(env.clone()).chain(others).collect())
}

/// Each `place` that the views give, with the first view that gives it.
pub(crate) fn distinct<P: PartialEq>(
    views: &[Environment],
    place: impl Fn(&Environment) -> P,
) -> Vec<(P, &Environment)> {
    let mut found: Vec<(P, _)> = Vec::new();
    for (its, view) in views.iter().map(|view| (place(view), view)) {
        if found.iter().all(|(known, _)| *known != its) {
            found.push((its, view));
        }
    }
    found
}

fn noted(env: &Environment) -> Result<Vec<(PathBuf, View)>> {
    let folder = StateDir::views(env);
    let unlisted = |error| Error::io("read", &folder, &error);
    let mut views = Vec::new();
    for entry in if_present(folder.read_dir()).map_err(unlisted)?.into_iter().flatten() {
        let file = entry.map_err(unlisted)?.path();
        if file.extension().is_some_and(|its| its == "json") {
            let view = if_present(read_json(&file, SIZE_LIMIT)).or_fail("read", &file)?;
            views.extend(view.map(|view| (file, view)));
        }
    }
    Ok(views)
}

fn forget_the_spent(env: &Environment) {
    for (file, view) in noted(env).unwrap_or_default() {
        let written = file.metadata().and_then(|its| its.modified());
        if written.is_ok_and(|written| written + KEPT_FOR < env.now())
            && view.values().all(|folder| matches!(folder.try_exists(), Ok(false)))
        {
            let _ = gleaner_fs::remove_own_file(&file);
        }
    }
}
