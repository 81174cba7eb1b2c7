//! The part of a shelved tree's note that says how to open it without gleaner.

use std::path::Path;

use crate::backup::shelf::FILES;
use crate::backup::shelf::contents::{COMMITS, GIT_FILES, LFS_FILES, Shape, ShelvedTree};
use crate::git::bundle::{LFS_STORE, pack_offset};
use crate::git::layout::main_checkout;
use crate::model::ItemResult;
use crate::model::text::quote;

/// For the record in `folder`.
pub(crate) fn instructions(tree: &ShelvedTree, folder: &Path) -> ItemResult<String> {
    let ShelvedTree { repository, head, branch, .. } = tree;
    let repository = quote(main_checkout(repository).unwrap_or(repository));
    let what = match (&tree.shape, branch) {
        (Shape::Folder, _) => "a folder that git no longer knew, nearest to".to_owned(),
        (Shape::Clone, _) => "a clone, at".to_owned(),
        (Shape::Worktree { .. }, None) => "a worktree, detached at".to_owned(),
        (Shape::Worktree { .. }, Some(branch)) => format!("a worktree on {}, at", quote(branch)),
    };
    let hash = if head.len() == 64 { "sha256" } else { "sha1" };
    let mut steps = vec![format!("git init --quiet --object-format={hash} NEW")];
    if let Some(history) = tree.histories.iter().find(|history| history.bundle == COMMITS) {
        let kept = history.folder_in(Path::new(""));
        if folder.join(&kept).exists() {
            steps.push(format!("cp -R {}/. NEW/.git", quote(kept)));
        }
        // `git bundle` would ask for every base, and a copied history has only those that are needed.
        let start = pack_offset(&folder.join(COMMITS))? + 1;
        steps.push(format!("tail -c +{start} {COMMITS} | git -C NEW index-pack --stdin"));
    }
    if folder.join(LFS_FILES).exists() {
        steps.push(format!(
            "mkdir -p NEW/.git/{LFS_STORE} && tar -xzpf {LFS_FILES} -C NEW/.git/{LFS_STORE}"
        ));
    }
    if matches!(tree.shape, Shape::Clone) {
        steps.push(format!("tar -xzpf {GIT_FILES} -C NEW/.git"));
        steps.push(format!("git -C NEW checkout {head} -- ."));
    } else {
        steps.push(format!("git -C NEW checkout --quiet -b shelved {head}"));
    }
    steps.push(format!("tar -xzpf {FILES} -C NEW --exclude .git"));
    let steps = steps.join("\n  ");
    Ok(format!(
        "It was {what} the commit {head}.
Its repository was {repository}, and is not needed to open it.

  {FILES}  each file that differs from that commit, and each untracked or ignored one
  *.bundle      its own commits and staged files
  *.history     the git objects that a bundle builds on
  {GIT_FILES}    its own git folder, if it had one: the index, HEAD and the reflog
  {LFS_FILES}    what its commits and staged files have in Git LFS, if anything
  entry.json    what gleaner needs; \"converted\" lists the files that were changed or deleted

To see the work without gleaner, run this here, with a new absolute path for NEW:

  {steps}
"
    ))
}
