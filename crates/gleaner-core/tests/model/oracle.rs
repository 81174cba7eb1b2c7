//! What is in a home, by plain git and grep alone.

use std::collections::BTreeSet;

use gleaner_testkit::{Folder, Snapshot};

use crate::generate::World;

/// The lines of work that are in a file or on the shelf, or that a ref, a HEAD or an index reaches. Reflogs and the
/// attic expire, so they do not count.
pub fn work(home: &Folder) -> BTreeSet<String> {
    lines(home, ".local/share/gleaner/shelf")
}

pub fn work_off_the_shelf(home: &Folder) -> BTreeSet<String> {
    lines(home, "nowhere")
}

fn lines(home: &Folder, shelf: &str) -> BTreeSet<String> {
    let script = r"
        reachable() { GIT_DIR=$1 GIT_WORK_TREE=$1; export GIT_DIR GIT_WORK_TREE; git rev-list --objects --no-object-names --all --indexed-objects | git cat-file --batch; }
        {
            grep -rah work- --exclude-dir=.git --exclude-dir=gleaner . ../tmp
            for archive in $shelf/*/files.tar.gz; do
                [ ! -f $archive ] || tar -xzOf $archive
            done
            for repository in code/shop/.git code/shop/.git/worktrees/*/modules/* $(cat ../git-folders); do
                [ ! -d $repository ] || reachable $PWD/$repository
            done
        } | grep -ao 'work-[0-9]*;' || :";
    home.shell(&format!("shelf={shelf}; {script}")).lines().map(Into::into).collect()
}

/// Every file that undo has to give back.
pub fn files(home: &Folder, world: &World) -> Snapshot {
    let own = [".local", "code/shop/.git"];
    home.snapshot().timeless().without(&own).without(
        &world.remade.iter().map(|path| path.strip_prefix(&**home).unwrap()).collect::<Vec<_>>(),
    )
}

pub fn refs(home: &Folder) -> String {
    home.shell("cd code/shop; git for-each-ref; git worktree list --porcelain | sort")
}

/// What git would do by itself in time. A worktree's own refs are not safe from that, with or without gleaner.
pub fn forget_the_unreachable(home: &Folder) {
    home.shell("[ -s ../git-folders ] || { cd code/shop; git reflog expire --expire=now --all; git repack -qad; git prune; }");
}
