//! Removes a real worktree and its branch from a throwaway home, and brings them back.

use std::fs;
use std::path::Path;
use std::time::Duration;

use super::Finding;
use crate::git::Git;
use crate::git::program::make_worktree;
use crate::model::{Environment, Error, Kind, Request, Result};
use crate::ops::Gleaner;

const BRANCH: &str = "codex/doctor";
const FILE: &str = "work.txt";
const TEXT: &str = "This must come back.\n";

pub(super) fn examine(env: &Environment, site: &Path) -> Finding {
    match there_and_back(env, site) {
        Ok(()) => {
            Finding::passed("undo", "a worktree and its branch went, and came back as they were")
        }
        Err(error) => Finding::failed(
            "undo",
            error.to_string(),
            "see that the first git on the PATH is a whole one; until this passes, keep to gleaner apply --only output",
        ),
    }
}

fn there_and_back(outer: &Environment, site: &Path) -> Result<()> {
    let (home, temp) = (site.join("home"), site.join("temp"));
    let (repository, tree) = (home.join("project"), home.join(".codex/worktrees/0000/project"));
    [repository.join(".git"), temp.clone()]
        .iter()
        .try_for_each(fs::create_dir_all)
        .and_then(|()| fs::write(repository.join(FILE), TEXT))
        .map_err(|error| Error::io("write in", site, &error))?;
    let gleaner = Gleaner::open(outer.confined_to(&home, &temp)?, None)?;
    make_worktree(&gleaner.env, &repository, &tree, BRANCH)?;

    let request = Request {
        older_than: Some(Duration::ZERO),
        only: vec![Kind::Tree, Kind::Branch],
        paths: vec![home],
        offline: true,
        ..Request::default()
    };
    let receipt = gleaner.apply(&request, None, &())?;
    let git_dir = repository.join(".git");
    let branches = || Git::in_git_dir(&gleaner.env, &git_dir).refs(&["refs/heads/codex"]);
    if tree.exists() || !branches()?.is_empty() {
        let stayed = receipt
            .items
            .iter()
            .find(|item| !item.goes() && item.path != repository || item.branch.is_some());
        let why = stayed.map_or("it was not found", |item| &item.detail);
        return Err(Error::failed(format!(
            "a finished worktree did not go with its branch: {why}"
        )));
    }

    let undone = gleaner.undo(receipt.run.as_deref(), &())?;
    if fs::read(tree.join(FILE)).is_ok_and(|text| text == TEXT.as_bytes())
        && !branches()?.is_empty()
    {
        return Ok(());
    }
    let details: Vec<_> = undone.items.iter().map(|item| item.detail.as_str()).collect();
    Err(Error::failed(format!("a worktree went, and did not come back: {}", details.join("; "))))
}
