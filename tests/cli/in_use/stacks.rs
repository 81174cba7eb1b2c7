//! Branches that others are built on.

use crate::support::Home;

const STACK: &str =
    "begin 1; echo 1 > one; save; git switch -q -c part-2; echo 2 > two; save; squash 1
    begin alone; echo 3 > three; save; squash alone";

#[test]
fn a_squashed_branch_stays_until_the_one_on_it_has_moved_or_landed() {
    for release in [
        "git rebase -q --onto main claude/1 part-2; back",
        "git cherry-pick part-2 > /dev/null",
        "git branch -q -D part-2",
    ] {
        let home = Home::new();
        home.play(STACK);
        home.age(5);
        let receipt = home.apply(&[]);
        receipt.assert_branch("claude/1", "linked");
        assert!(receipt.branch("claude/1")["detail"].as_str().unwrap().contains("part-2"));
        assert_eq!(home.branches(), ["claude/1", "main", "part-2"]);

        home.play(release);
        home.apply(&[]).assert_branch("claude/1", "content-landed");
    }
}

#[test]
fn a_merged_branch_stays_only_for_one_that_has_it_as_its_upstream() {
    let home = Home::new();
    home.play(
        "begin followed; save; git switch -q -c follower --track claude/followed; echo 1 > one; save
         back; git merge -q claude/followed
         begin forked; save; git switch -q -c fork; echo 2 > two; save; back; git merge -q claude/forked",
    );
    home.age(5);
    home.apply(&[]).assert_branch("claude/followed", "linked");
    assert_eq!(home.branches(), ["claude/followed", "follower", "fork", "main"]);
}
