//! What a clone has that its remotes do not, so that its owner can decide about it.

use crate::git::Git;
use crate::git::layout::Checkout;
use crate::model::{Environment, Reason};

pub(super) fn of(env: &Environment, clone: &Checkout) -> Option<Reason> {
    let asked = ["rev-list", "--count", "--ignore-missing", "--branches", "HEAD", "refs/stash"];
    let answer =
        Git::in_checkout(env, clone).call(asked).args(["--not", "--remotes", "--"]).output();
    match answer {
        Ok(text) => {
            let commits = String::from_utf8_lossy(&text).trim().parse().ok()?;
            (commits > 0).then_some(Reason::Unpushed(commits))
        }
        Err(error) => Some(Reason::Unread(error)),
    }
}
