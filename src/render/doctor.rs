//! What `gleaner doctor` has found: a line for each check, and below a failure its remedy.

use gleaner_core::text::count;
use gleaner_core::{Diagnosis, Finding, Health};

use super::Page;
use super::style::{bad, dim, good, strong, warning};

pub fn draw(page: &mut Page, diagnosis: &Diagnosis) {
    for (title, findings) in
        [("This machine", &diagnosis.machine), ("This installation", &diagnosis.installation)]
    {
        page.line(strong(title));
        for finding in findings {
            row(page, finding);
        }
        page.gap();
    }
    page.line(match diagnosis.failures().count() {
        0 => good("All is well."),
        failures => bad(format!("{} failed.", count(failures, "check"))),
    });
}

fn row(page: &mut Page, Finding { check, health, detail, .. }: &Finding) {
    let (mark, remedy) = match health {
        Health::Passed => (good("ok     "), None),
        Health::Note { remedy } => (warning("note   "), Some(remedy)),
        Health::Failed { remedy } => (bad("failed "), Some(remedy)),
        _ => (dim("skipped"), None),
    };
    page.line(format!("  {mark}  {check:<15}  {}", page.prose(detail)));
    if let Some(remedy) = remedy {
        page.line(format!("{:28}→ {}", "", page.prose(remedy)));
    }
}
