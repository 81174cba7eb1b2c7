//! Sessions, and the outputs that they lack.

use gleaner_core::internal::units::{format_age, format_size};
use gleaner_core::text::inert;
use gleaner_core::{Reclaimed, Session, SessionState};

use jiff::Timestamp;

use super::style::{dim, good, warning};
use super::{Page, heading};

/// "running", or "resumable (paused)".
pub fn state(session: &Session) -> String {
    match session.state {
        SessionState::Running => good(session.state),
        SessionState::Resumable if session.paused => warning("resumable (paused)"),
        SessionState::Resumable => warning("resumable (died)"),
        _ => session.state.to_string(),
    }
}

pub fn age(session: &Session, now: Timestamp) -> String {
    format_age(now.duration_since(session.since).try_into().unwrap_or_default())
}

/// `node_modules, target (1.2 GB)`
pub fn reclaimed(outputs: &[&Reclaimed]) -> String {
    let names: Vec<_> = outputs
        .iter()
        .map(|output| inert(output.path.strip_prefix(&output.tree).unwrap_or(&output.path)))
        .collect();
    let more =
        if names.len() > 4 { format!(" and {} more", names.len() - 4) } else { String::new() };
    let size = format_size(outputs.iter().map(|output| output.bytes).sum());
    format!("{}{more} ({size})", names[..names.len().min(4)].join(", "))
}

pub fn list(page: &mut Page, sessions: &[Session], now: Timestamp) {
    if sessions.is_empty() {
        return page.line("No sessions. A harness starts one with gleaner session start.");
    }
    let or_dash = |text: String| if text.is_empty() { dim("-") } else { text };
    let mut rows = vec![heading(&["id", "state", "for", "tree", "branches", "reclaimed"])];
    for session in sessions {
        let outputs: Vec<_> = session.reclaimed.iter().collect();
        rows.push(vec![
            inert(&session.id),
            state(session),
            age(session, now),
            or_dash(
                session.trees.iter().map(|tree| page.path(tree)).collect::<Vec<_>>().join(", "),
            ),
            or_dash(inert(session.branches.join(", "))),
            if outputs.is_empty() { dim("-") } else { reclaimed(&outputs) },
        ]);
    }
    page.table(0, &rows);
}
