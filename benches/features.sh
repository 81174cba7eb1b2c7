# The commands that `costs.sh` has no case for, in the same form.

# A home that has been in use for long: in each of its COUNT repositories, gleaner has removed five trees and
# shelved a sixth. The other four have lost their outputs; one is pinned, and one has a session.
make_used_home() {
    make_small_trees "$1" "$2"
    make_conversations "$1" $((100 * $2))
    make_files "$1/pictures" $((2000 * $2))
    inside "$1" sh -ec 'cd ~/code; for tree in */.claude/worktrees/[1-5]; do echo mine >$tree/notes.txt; done'
    inside "$1" $apply >/dev/null
    inside "$1" sh -ec 'cd ~/code; gleaner remove --yes */.claude/worktrees/5
        for trees in */.claude/worktrees; do gleaner pin $trees/1; gleaner session start --tree $trees/2 --pid $0; done' $$ >/dev/null 2>&1
}

# A question about one item should take no longer where there are many more of them.
home_everyday() { make_used_home everyday $((50 * times)) && make_used_home everyday.small 1; }
cost_everyday() {
    local tree=code/1/.claude/worktrees/3 gone=code/1/.claude/worktrees/5 prepare words
    while IFS='|' read -r words prepare; do
        cost everyday "${words//code\/1\/.claude\/worktrees\//tree-}: large home / small" \
            "${prepare:+for HOME in $sandbox/everyday $sandbox/everyday.small; do cd; $prepare || :; done}" \
            "gleaner $words" "env -C ../everyday.small HOME=$sandbox/everyday.small gleaner $words"
    done <<END
pin $tree|gleaner unpin $tree
unpin $tree|gleaner pin $tree
session start --id one --tree $tree|gleaner session end one
session heartbeat one|gleaner session start --id one --tree $tree --pid $$
session end one|gleaner session start --id one --tree $tree --pid $$
session list
config
why $tree
why $gone
scan $tree
remove --dry-run ${tree%3}4
restore --dry-run $gone
restore
shelf
log
doctor --offline
setup --dry-run
END
    rm -rf everyday.small
}

home_undo() {
    make_small_trees undo $((10 * times))
    make_conversations undo.history $((5000 * times))
    make_wide_trees undo.wide 1 $((50000 * times))
}
cost_undo() {
    local add='for at in code/*; do for tree in $(seq 10); do git -C $at worktree add -qfB worktree-$tree .claude/worktrees/$tree; done; done'
    rounds=${ROUNDS:-3} shell=sh cost undo "undo of $((100 * times)) trees / git worktree add" "$apply" 'gleaner undo --yes' "$add"
    tar -czf history.tar.gz -C undo.history .claude
    rounds=${ROUNDS:-3} cost undo.history "undo of $((5000 * times)) conversations / tar -x" \
        'rm -rf .claude .local; tar -xzf ../history.tar.gz; gleaner apply --history --yes; sync -f .' 'gleaner undo --yes' 'tar -xzf ../history.tar.gz'
    local tree=.codex/worktrees/1/wide
    rounds=${ROUNDS:-3} cost undo.wide "restore of a shelved tree / git worktree add" \
        "echo mine >$tree/notes.txt; gleaner remove --yes $tree; rm -rf $tree; sync -f ." \
        "gleaner restore $sandbox/undo.wide/$tree" "git -C code/wide worktree add -q --detach $sandbox/undo.wide/$tree"
    rm -rf undo.history undo.wide history.tar.gz
}

home_rebuild() { make_installed_trees rebuild 1; }
cost_rebuild() {
    local tree=.codex/worktrees/1/app npm="env npm_config_cache=$sandbox/npm/.npm npm_config_offline=true"
    rounds=${ROUNDS:-3} cost rebuild 'restore of a node_modules / npm install' "$apply --only output; sync -f ." \
        "$npm gleaner restore $tree" "$npm npm install --prefix $tree --no-package-lock"
}

home_boot() { make_records boot $((100000 * times)) '1 hour'; }
cost_boot() {
    cost boot "store boot with $((100000 * times)) entries / du" '' 'gleaner store boot agent-code --newest 50' 'du -s .'
}
