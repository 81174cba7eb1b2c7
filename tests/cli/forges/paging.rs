//! How much of a long list of pull requests is read. The stand-in has fifty on a page.

use serde_json::json;

use super::stand_in::Reply;
use super::*;

const PROJECT: &str = "%shop";

/// The numbers of the pages of closed pull requests that were asked for since the last call.
fn pages_read(stand_in: &StandIn) -> Vec<usize> {
    let page = |address: &str| {
        let (path, query) = address.split_once('?')?;
        let number = query.split('&').find_map(|pair| pair.strip_prefix("page="));
        (path.ends_with("shop/pulls") || path.ends_with("shop/merge_requests"))
            .then(|| number.map_or(1, |number| number.parse().unwrap()))
    };
    stand_in.requests().iter().filter_map(|request| page(&request.address)).collect()
}

fn days_ago(days: i64) -> Timestamp {
    Timestamp::now() - SignedDuration::from_hours(24 * days)
}

/// Puts 1,000 pull requests before the others, one a day up to a week ago.
fn add_history(stand_in: &StandIn) {
    let history = closed(1000, days_ago(1007), SignedDuration::from_hours(24));
    stand_in.edit_pulls(|pulls| drop(pulls.splice(..0, history)));
}

fn add_news(stand_in: &StandIn, count: i32) {
    stand_in.edit_pulls(|pulls| {
        pulls.extend(closed(count, pulls.last().unwrap().updated, SignedDuration::from_secs(1)));
    });
}

/// Answers so many requests, and refuses the rest for an hour. An earlier such hour is over.
fn grant(home: &Home, stand_in: &StandIn, mut quota: i32) {
    if home.state_folder().has("ledger.sqlite") {
        ledger(home).execute("DELETE FROM forge_memory WHERE project LIKE 'limit %'", []).unwrap();
    }
    stand_in.set_fault(move |_, usual| {
        quota -= 1;
        if quota < 0 { Reply::new(429).with("Retry-After", "3600") } else { usual }
    });
}

/// Commits to a new branch with this date, and returns the commit.
fn commit_at(home: &Home, name: &str, date: Timestamp) -> String {
    let date = date.as_second();
    home.play(&format!(
        "begin {name}; touch {name}; GIT_COMMITTER_DATE='@{date} +0000' save; back"
    ));
    home.age(5);
    home.repository.git(["rev-parse", &format!("claude/{name}")])
}

fn merge(stand_in: &StandIn, index: usize, head: &str) {
    stand_in.edit_pulls(|pulls| (pulls[index].head, pulls[index].is_merged) = (head.into(), true));
}

#[test]
fn a_list_that_is_longer_than_the_quota_is_read_over_several_runs() {
    for kind in KINDS {
        let (home, stand_in) = setup(kind);
        add_news(&stand_in, 6_100);
        grant(&home, &stand_in, 60);
        assert_warned(&home, &[], "rate limit");
        assert_eq!(pages_read(&stand_in), (1..=61).collect::<Vec<_>>());

        // Meanwhile new ones push the rest two pages down.
        add_news(&stand_in, 100);
        grant(&home, &stand_in, 60);
        assert_warned(&home, &[], "rate limit");
        assert_eq!(pages_read(&stand_in)[..5], [1, 2, 3, 62, 63]);

        grant(&home, &stand_in, 60);
        assert_all_proven(&home, &[]);
        stand_in.requests();
        assert_all_proven(&home, &[]);
        assert_eq!(stand_in.requests().len(), 1, "{kind}");
    }
}

#[test]
fn what_has_moved_up_past_the_place_to_resume_at_is_not_missed() {
    let (home, stand_in) = setup("github");
    add_history(&stand_in);
    add_news(&stand_in, 500);
    grant(&home, &stand_in, 10);
    assert_warned(&home, &[], "rate limit");
    // Reopened ones leave the list.
    stand_in.edit_pulls(|pulls| drop(pulls.drain(1200..1500)));
    grant(&home, &stand_in, 60);
    assert_all_proven(&home, &[]);
}

#[test]
fn the_list_is_read_no_further_back_than_the_open_tips_need() {
    for kind in KINDS {
        let (home, stand_in) = setup(kind);
        add_history(&stand_in);
        assert_all_proven(&home, &[]);
        assert_eq!(pages_read(&stand_in), [1, 2, 3], "{kind}");

        // This one is 900 days old, but the reading ends at its merge, 207 days ago.
        merge(&stand_in, 799, &commit_at(&home, "old", days_ago(900)));
        assert!(proven(&scan(&home, &[]).0).contains(&"old"));
        assert_eq!(pages_read(&stand_in), [1, 3, 4, 5, 6, 7], "{kind}");

        // A date in the future says nothing about when a commit was made.
        merge(&stand_in, 0, &commit_at(&home, "misdated", days_ago(-400)));
        assert!(proven(&scan(&home, &[]).0).contains(&"misdated"));
    }
}

#[test]
fn a_commit_that_only_a_tree_has_is_dated_like_a_branch() {
    let (home, stand_in) = setup("github");
    add_history(&stand_in);
    let tree = home.tree("loose");
    tree.git(["switch", "--quiet", "--detach"]);
    tree.write("loose", "").commit("Loose");
    home.age(40);
    let (plan, _) = scan(&home, &[]);
    plan.assert_reason(&tree, "unlanded");
    assert_eq!((proven(&plan), pages_read(&stand_in)), (MERGED.to_vec(), vec![1, 2, 3]));
}

#[test]
fn a_list_that_is_out_of_order_is_read_to_its_end() {
    let (home, stand_in) = setup("github");
    stand_in.edit_pulls(|pulls| {
        pulls.extend(closed(200, days_ago(100), SignedDuration::from_hours(-1)));
    });
    assert_all_proven(&home, &[]);
}

#[test]
fn clones_of_one_project_share_what_is_read() {
    let (home, stand_in) = setup("github");
    add_clone(&home, "copy", "shop");
    assert_eq!(proven(&scan(&home, &[]).0).len(), 2 * MERGED.len());
    assert_eq!(pages_read(&stand_in), [1, 2, 3, 1]);
}

#[test]
fn questions_about_single_commits_go_on_where_the_quota_ended() {
    let (home, stand_in) = setup("github");
    // Its head is not here, so each open tip might lie behind it.
    merge(&stand_in, 100, &"3".repeat(40));
    let is_done = || {
        grant(&home, &stand_in, 4);
        scan(&home, &[]).1.is_empty()
    };
    assert!((0..8).any(|_| is_done()));
    stand_in.recover();
    stand_in.requests();
    assert_all_proven(&home, &[]);
    assert_eq!(stand_in.requests().len(), 1);
}

#[test]
fn the_first_releases_memory_is_read_unless_it_is_dated_in_the_future() {
    let (home, stand_in) = setup("github");
    assert_all_proven(&home, &[]);
    edit_record(&home, PROJECT, |memory| {
        *memory = json!({"pulls": memory["pulls"], "complete_until": memory["complete_until"]});
    });
    stand_in.requests();
    assert_eq!(proven(&home.scan(&["--offline"])), MERGED);
    assert_all_proven(&home, &[]);
    assert_eq!(pages_read(&stand_in), [1]);

    edit_record(&home, PROJECT, |memory| {
        *memory = json!({"pulls": {}, "complete_until": "2999-01-01T00:00:00Z"});
    });
    assert_all_proven(&home, &[]);
}
