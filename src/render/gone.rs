//! The part of `gleaner why` that says what was removed from the path, and how to get it back.

use gleaner_core::text::inert;
use gleaner_core::{Gone, Kind, Report, WayBack};

use super::style::{good, strong, warning};
use super::{Page, idle};

pub fn draw(page: &mut Page, report: &Report) {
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
            format!("It has {} from the attic, and has no way back.", warning("expired"))
        }
        WayBack::Unreadable => format!("Gleaner has a copy, but {}.", warning("cannot read it")),
        _ => format!("It has {}: gleaner has no copy of it.", warning("no way back")),
    }
}
