//! `gleaner doctor`. Each test breaks one thing for real, and reads the remedy.

mod installation;
mod machine;

use std::process::Command;

use serde_json::Value;

use crate::support::{Home, Ran};

pub struct Report {
    code: Option<i32>,
    findings: Vec<Value>,
}

impl std::fmt::Display for Report {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.findings.iter().try_for_each(|finding| writeln!(formatter, "{finding}"))
    }
}

impl Report {
    pub fn of(gleaner: &mut Command, options: &[&str]) -> Self {
        let ran = Ran::of(gleaner.args(["doctor", "--json"]).args(options));
        let (code, json) = (ran.code, ran.json());
        assert_eq!(json.get("error").is_some(), code != Some(0));
        let findings =
            ["machine", "installation"].map(|part| json[part].as_array().unwrap().clone());
        Self { code, findings: findings.concat() }
    }

    #[track_caller]
    pub fn assert_well(&self) -> &Self {
        assert_eq!(self.code, Some(0), "{self}");
        self
    }

    #[track_caller]
    pub fn assert_says(&self, check: &str, status: &str, detail: &str) -> &Value {
        let is_it = |finding: &&Value| {
            (&finding["check"], &finding["status"]) == (&check.into(), &status.into())
                && finding["detail"].as_str().unwrap().contains(detail)
        };
        let found = self.findings.iter().find(is_it);
        found.unwrap_or_else(|| panic!("no {check} {status} with {detail:?} in {self}"))
    }

    #[track_caller]
    pub fn assert_fails(&self, check: &str, detail: &str, remedy: &str) {
        let finding = self.assert_says(check, "failed", detail);
        assert!(finding["remedy"].as_str().unwrap().contains(remedy), "{finding:#}");
        assert_eq!(self.code, Some(1));
    }
}

impl Home {
    fn doctor(&self) -> Report {
        Report::of(&mut self.gleaner(), &[])
    }
}

#[test]
fn a_sound_machine_passes_and_nothing_is_touched_or_left() {
    let home = Home::new();
    let snapshot = || (home.folder("").snapshot(), home.temp().shell("ls -A"));
    let (before, temp) = snapshot();
    let report = home.doctor();
    report.assert_well();
    let passed = report.findings.iter().filter(|finding| finding["status"] == "passed");
    assert_eq!(
        passed.map(|finding| finding["check"].as_str().unwrap()).collect::<Vec<_>>().join(" "),
        "process-folder process-file process-mapping process-script locks burial process-life \
         git undo forecast config ledger attic shelf places forge passes"
    );
    assert!(home.run(&["doctor"]).exits(0).stdout.ends_with("\nAll is well.\n"));
    before.assert_same(&snapshot().0);
    assert_eq!(temp, snapshot().1);
}

#[test]
fn the_screen_has_the_remedy_below_the_failure() {
    let home = Home::new();
    home.state_folder().write("ledger.sqlite", "");
    let screen = home.run(&["doctor"]).exits(1).stdout;
    let mut lines = screen.lines().skip_while(|line| !line.starts_with("  failed   ledger"));
    assert!(lines.nth(1).unwrap().trim().starts_with("→ restore it from a backup"), "{screen}");
    assert!(screen.ends_with("\n1 check failed.\n"));
}
