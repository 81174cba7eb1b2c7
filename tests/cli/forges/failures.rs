//! Forges that fail, for a moment or for good.

use serde_json::json;

use super::relays::Relay;
use super::stand_in::Reply;
use super::*;

#[test]
fn doctor_says_whether_the_forge_answers() {
    let (home, stand_in) = super::setup("github");
    let doctor = |options: &[&str]| {
        crate::doctor::Report::of(home.gleaner().envs(super::WITH_TOKEN), options)
    };
    doctor(&[]).assert_well().assert_says("forge", "passed", "forge.test answers");
    stand_in.answer_all(Reply::new(401));
    doctor(&[]).assert_fails("forge", "HTTP 401", "the token");
    stand_in.requests();
    doctor(&["--offline"]).assert_well().assert_says("forge", "skipped", "--offline");
    assert!(stand_in.requests().is_empty());
}

#[test]
fn a_forge_that_fails_costs_one_warning_and_keeps_its_branches() {
    let malformed = "not what its API describes";
    let faults = [
        (Reply::new(401).saying(TOKEN), "refused the token in MY_TOKEN (HTTP 401)", 2),
        (Reply::new(403), "(HTTP 403); check the token in MY_TOKEN", 1),
        (Reply::new(404), "no project", 1),
        (Reply::new(400), "HTTP 400", 1),
        (Reply::new(200).saying(r#"{"errors": [{"type": "RATE_LIMITED"}]}"#), malformed, 1),
        (Reply::new(200).saying(r#"[{"message": "sorry"}]"#), malformed, 1),
        (Reply::new(302).with("Location", "/api/again"), "in a circle", 6),
        (Reply::new(502), "HTTP 502", 4),
    ];
    for kind in KINDS {
        let (home, stand_in) = setup(kind);
        for (reply, cause, requests) in faults.clone() {
            stand_in.answer_all(reply);
            assert_warned(&home, &WITH_TOKEN, cause);
            assert_eq!(stand_in.requests().len(), requests, "{kind}: {cause}");
        }
        stand_in.set_fault(|request, usual| {
            if request.address.contains("page=2") { Reply::new(400) } else { usual }
        });
        let (plan, _) = scan(&home, &WITH_TOKEN);
        assert_eq!(plan.branch("claude/merged")["holds"], json!(["unlanded", "unknown"]));
        stand_in.recover();
        assert_all_proven(&home, &WITH_TOKEN);
    }
}

#[test]
fn a_passing_error_is_tried_again() {
    let (home, stand_in) = setup("gitlab");
    for statuses in [vec![502], vec![500, 503, 504], vec![408]] {
        forget(&home);
        stand_in.answer_next(statuses.into_iter().map(Reply::new));
        assert_all_proven(&home, &[]);
    }

    // Each request has its own attempts.
    forget(&home);
    let mut fails = false;
    stand_in.set_fault(move |_, usual| {
        fails = !fails;
        if fails { Reply::new(502) } else { usual }
    });
    assert_all_proven(&home, &[]);
}

#[test]
fn a_dropped_connection_is_tried_again() {
    let (home, stand_in) = setup("github");
    // Before the reply, in its head, and in its body.
    let line = Relay::breaking(stand_in.socket, vec![0, 10, 1000]);
    configure(&home, "forge.test", "github", &format!("http://{}", line.socket));
    assert_all_proven(&home, &[]);

    let line = Relay::breaking(stand_in.socket, vec![1000; 4]);
    configure(&home, "forge.test", "github", &format!("http://{}", line.socket));
    assert_warned(&home, &[], "did not answer");
}

#[test]
fn one_broken_project_does_not_keep_the_others_from_being_asked() {
    let (home, stand_in) = setup("github");
    add_clone(&home, "copy", "shop");
    // Whichever clone asks first uses up its attempts.
    stand_in.answer_next(vec![Reply::new(500); 4]);
    let (plan, warnings) = scan(&home, &[]);
    assert!(proven(&plan) == MERGED && warnings.contains("HTTP 500"), "{warnings}");
}

#[test]
fn a_forge_that_is_down_is_warned_of_once_and_given_up() {
    let (home, stand_in) = setup("github");
    for name in ["a", "b", "c"] {
        add_clone(&home, name, name);
    }
    stand_in.answer_all(Reply::new(503));
    assert_warned(&home, &[], "HTTP 503");
    assert_eq!(stand_in.requests().len(), 3 * 4);

    configure(&home, "forge.test", "github", "http://127.0.0.1:1");
    assert_warned(&home, &[], "did not answer");
}

#[test]
fn a_damaged_memory_costs_only_another_question() {
    let (home, _stand_in) = setup("github");
    assert_all_proven(&home, &[]);
    ledger(&home).execute("UPDATE forge_memory SET memory = '{\"pulls\": ['", []).unwrap();
    assert_all_proven(&home, &[]);
}
