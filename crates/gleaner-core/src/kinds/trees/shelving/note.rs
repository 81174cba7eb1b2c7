//! The part of a shelved tree's note that says how to open it without gleaner.

use crate::git::layout::main_checkout;
use crate::model::text::quote;
use crate::state::shelf::tree::{COMMITS, Shape, ShelvedTree, anchors_of};

pub(super) fn instructions(tree: &ShelvedTree, entry: &str) -> String {
    let ShelvedTree { repository, head, branch, .. } = tree;
    let repository = quote(main_checkout(repository).unwrap_or(repository));
    let what = match (&tree.shape, branch) {
        (Shape::Folder, _) => "a folder that git no longer knew, nearest to".to_owned(),
        (Shape::Clone, _) => "a clone, at".to_owned(),
        (Shape::Worktree { .. }, None) => "a worktree, detached at".to_owned(),
        (Shape::Worktree { .. }, Some(branch)) => format!("a worktree on {}, at", quote(branch)),
    };
    let anchors = anchors_of(entry);
    let is_archived_whole = !tree.histories.iter().any(|history| history.bundle == COMMITS);
    let check_out = if is_archived_whole {
        format!(
            "mkdir -p NEW/.git && tar -xpf git.tar -C NEW/.git\n  git -C NEW checkout {head} -- ."
        )
    } else if matches!(tree.shape, Shape::Clone) {
        // Its stashes may hold ignored files, which must not enter the other repository.
        let objects = quote(tree.repository.join("objects"));
        let hash = if head.len() == 64 { "sha256" } else { "sha1" };
        // The refs come last, since git reads no bundle while a ref names a commit that it lacks.
        format!(
            "git init --quiet --object-format={hash} NEW
  echo {objects} > NEW/.git/objects/info/alternates
  git -C NEW bundle unbundle \"$PWD/{COMMITS}\"
  tar -xpf git.tar -C NEW/.git
  git -C NEW checkout {head} -- ."
        )
    } else {
        format!(
            "git -C {repository} bundle unbundle \"$PWD/{COMMITS}\"\n  git -C {repository} worktree add --detach NEW {head}"
        )
    };
    format!(
        "It was {what} the commit {head}.
Its repository is {repository}.

  files.tar    each file that differs from that commit, and each untracked or ignored one
  *.bundle     the commits and staged files that the repository may lose
  git.tar      its own git folder, if it had one: the index, HEAD and the reflog
  entry.json   what gleaner needs; \"converted\" lists the files that were changed or deleted

The bundles build on commits that the refs below {anchors} keep.

To see the work without gleaner, run this here, with a new absolute path for NEW:

  {check_out}
  tar -xpf files.tar -C NEW --exclude .git
"
    )
}
