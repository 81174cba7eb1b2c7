//! Rate limits. Time is made to pass by moving the dates of the remembered pause.

use super::stand_in::Reply;
use super::*;

const PAUSE: &str = "limit %";
const SECONDARY: &str = r#"{"message": "You have exceeded a secondary rate limit."}"#;

fn in_minutes(minutes: i64) -> String {
    (Timestamp::now().as_second() + minutes * 60).to_string()
}

/// Moves the pause by `hours`, and returns its length in whole minutes.
fn move_pause(home: &Home, hours: i64) -> i64 {
    let moment = |value: &Value| value.as_str().unwrap().parse::<Timestamp>().unwrap();
    let pause = edit_record(home, PAUSE, |pause| {
        for end in ["since", "until"] {
            pause[end] =
                (moment(&pause[end]) + SignedDuration::from_hours(hours)).to_string().into();
        }
    });
    moment(&pause["until"]).duration_since(moment(&pause["since"])).as_mins()
}

#[test]
fn a_long_limit_stops_the_asking_of_that_host_in_this_run_and_the_next() {
    let (home, stand_in) = setup("github");
    add_clone(&home, "copy", "copy");
    let linked =
        r#"{"message": "Wait.", "documentation_url": "/rest#about-secondary-rate-limits"}"#;
    let spent = Reply::new(403).with("X-RateLimit-Remaining", "0");
    for reply in [
        Reply::new(403).with("X-RateLimit-Remaining", "4000").saying(SECONDARY),
        Reply::new(403).saying(linked),
        Reply::new(429),
        Reply::new(429).with("Retry-After", "3600"),
        Reply::new(503).with("Retry-After", "Fri, 01 Jan 2100 00:00:00 GMT"),
        spent.with("X-RateLimit-Reset", in_minutes(50)),
    ] {
        forget(&home);
        stand_in.answer_next([reply.clone()]);
        assert_warned(&home, &WITH_TOKEN, "rate limit");
        assert_warned(&home, &WITH_TOKEN, "rate limit");
        assert_eq!(stand_in.requests().len(), 1, "{reply:?}");
    }
    move_pause(&home, -1);
    assert_eq!(proven(&scan(&home, &WITH_TOKEN).0), MERGED);
}

#[test]
fn a_limit_of_unsaid_length_doubles_until_a_request_succeeds() {
    let (home, stand_in) = setup("github");
    let pause_after_a_refusal = || {
        stand_in.answer_next([Reply::new(403).saying(SECONDARY)]);
        assert!(scan(&home, &[]).1.contains("rate limit"));
        move_pause(&home, -1)
    };
    assert_eq!([(); 3].map(|()| pause_after_a_refusal()), [1, 2, 4]);
    assert_all_proven(&home, &[]);
    assert_eq!(pause_after_a_refusal(), 1);
}

#[test]
fn a_short_limit_is_waited_for_but_not_again_and_again() {
    let (home, stand_in) = setup("gitlab");
    stand_in.answer_next([Reply::new(429).with("Retry-After", "1")]);
    assert_all_proven(&home, &[]);

    forget(&home);
    stand_in.requests();
    stand_in.answer_all(Reply::new(429).with("Retry-After", "0"));
    assert_warned(&home, &[], "rate limit");
    assert_warned(&home, &[], "rate limit");
    assert_eq!(stand_in.requests().len(), 4);
}

#[test]
fn nothing_is_sent_after_the_last_request_of_a_quota() {
    for (kind, remaining, reset) in [
        ("github", "X-RateLimit-Remaining", "X-RateLimit-Reset"),
        ("gitlab", "RateLimit-Remaining", "RateLimit-Reset"),
    ] {
        let (home, stand_in) = setup(kind);
        stand_in.set_fault(move |_, usual| usual.with(remaining, "0").with(reset, in_minutes(30)));
        assert_warned(&home, &[], "it may need a token");
        assert_eq!(stand_in.requests().len(), 1);

        // A token has a quota of its own.
        stand_in.recover();
        assert_all_proven(&home, &WITH_TOKEN);
    }
}

#[test]
fn no_wrong_clock_and_no_reply_makes_a_pause_last() {
    let (home, stand_in) = setup("github");
    let spent = Reply::new(403).with("X-RateLimit-Remaining", "0");
    for (reply, minutes) in [
        (spent.with("X-RateLimit-Reset", "4000000000"), 60),
        (Reply::new(429).with("Retry-After", u64::MAX.to_string()), 24 * 60),
    ] {
        forget(&home);
        stand_in.answer_next([reply]);
        assert_warned(&home, &[], "rate limit");
        // As if it had begun while this machine's clock was 400 days ahead.
        assert_eq!(move_pause(&home, 400 * 24), minutes);
        assert_all_proven(&home, &[]);
    }
}
