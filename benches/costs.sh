# What each command costs, beside the least that answers the same question. `home_NAME` builds the home
# NAME, and `cost_NAME` measures in it.

status_in_each='for tree in "$@"; do git --no-optional-locks -C $tree status -s; done'
pass='gleaner watch --once'
state=.local/state/gleaner

home_log() {
    make_small_trees log 1
    inside log $apply >/dev/null
    inside log $apply >/dev/null
    python3 -c 'import sqlite3, sys
with sqlite3.connect(sys.argv[1]) as ledger:
    copy = "INSERT INTO runs SELECT NULL, created, eventful, receipt FROM runs WHERE number = 1"
    ledger.executemany(copy, [()] * int(sys.argv[2]))' "log/$state/ledger.sqlite" $((4000 * times))
}
cost_log() {
    cost log "log with $((4000 * times)) receipts / log 3" '' 'gleaner log' 'gleaner log 3'
    peak_memory log gleaner log
    peak_memory log gleaner log --all
    peak_memory log gleaner log --json
}

home_conversations() { make_conversations conversations $((10000 * times)); }
cost_conversations() {
    local all=(conversations/.claude/projects/-code-app7/*)
    cost conversations "why of one of $((10000 * times)) conversations / du" '' "gleaner why $sandbox/${all[0]}" 'du -s .'
    cost conversations 'scan / du' '' gleaner 'du -s .'
}

home_history() {
    make_conversations history $((5000 * times))
    mv history/.claude history/.pristine
}
cost_history() {
    rounds=${ROUNDS:-3} shell=sh cost history "apply --history of $((5000 * times)) / tar and gzip" \
        'rm -rf .claude .local .all.tar.gz; cp -a .pristine .claude; sync -f .' \
        'gleaner apply --history --yes' 'tar -czf .all.tar.gz .claude'
}

home_rollouts() {
    make_rollouts rollouts $((5000 * times))
    mv rollouts/.codex rollouts/.pristine
}
cost_rollouts() {
    rounds=${ROUNDS:-3} cost rollouts "compact of $((5000 * times)) rollouts / zstd -r" 'rm -rf .codex .local; cp -a .pristine .codex; sync -f .' \
        'gleaner compact --yes' 'zstd -qr --rm .codex'
}

home_branch() { make_installed_trees branch 1 && make_small_trees branch 1 $((10 * times)); }
cost_branch() {
    local tree=code/1/.claude/worktrees/3
    cost branch "why --branch among $((10 * times)) trees / why of that tree" '' \
        'gleaner why code/1 --branch worktree-3 --older-than 0' "gleaner why $tree --older-than 0"
}

home_unrelated() {
    make_small_trees unrelated 1
    make_files unrelated/pictures $((200000 * times))
}
cost_unrelated() {
    local tree=code/1/.claude/worktrees/1
    cost unrelated "apply PATH beside $((200000 * times)) files / find" \
        "[ -e $tree/.git ] || gleaner undo --yes; mkdir -p $tree/node_modules; echo {} >$tree/node_modules/.package-lock.json" \
        "$apply $tree" 'find . -name none'
    inside unrelated $pass >/dev/null
    cost unrelated 'a pass there / du' '' "$pass" 'du -s .'
}

home_grown() {
    make_small_trees grown 1 2
    echo edit >>grown/code/1/.claude/worktrees/1/src/1.js
    head -c $((500 * times))M /dev/urandom >>grown/code/1/.claude/worktrees/2/src/1.js
}
cost_grown() {
    cost grown "scan with a file grown to $((500 * times)) MB / a small edit" '' \
        "$scan code/1/.claude/worktrees/2" "$scan code/1/.claude/worktrees/1"
}

home_untracked() {
    make_wide_trees untracked 3 $((50000 * times))
    sleep 1
    for tree in untracked/.codex/worktrees/*/wide; do
        echo mine >"$tree/notes.txt"
        inside untracked git -C "$tree" status -s >/dev/null
    done
}
cost_untracked() {
    shell=sh cost untracked 'scan of wide trees with a note / git status in each' '' \
        "$scan" "set .codex/worktrees/*/wide; $status_in_each"
}

home_shelve() { make_wide_trees shelve 1 $((50000 * times)); }
cost_shelve() {
    local tree=.codex/worktrees/1/wide
    rounds=${ROUNDS:-3} shell=sh cost shelve "shelving a note from $((50000 * times)) files / tar, git worktree remove" \
        "rm -rf .local; [ -e $tree/.git ] || { rm -rf $tree; $(add_wide_trees 1); }; echo mine >$tree/notes.txt; sync -f ." \
        "gleaner remove --yes $tree" "tar -czf notes.tar.gz -C $tree notes.txt && git -C code/wide worktree remove --force ~/$tree"
}

home_cache() {
    make_wide_trees cache 1 $((50000 * times))
    sleep 3
    inside cache sh -ec 'cd ~/.codex/worktrees/1/wide; git status -s; gleaner cache run cortex -- true'
}
cost_cache() {
    cost cache "cache run on $((50000 * times)) unchanged files / git status" '' \
        'gleaner cache run cortex --root .codex/worktrees/1/wide -- true' 'git -C .codex/worktrees/1/wide status -s'
}

home_repositories() { make_small_trees repositories $((200 * times)) 1; }
cost_repositories() {
    local baseline="set code/*/.claude/worktrees/1; $status_in_each"
    shell=sh cost repositories "scan of $((200 * times)) repositories / git status in each" '' gleaner "$baseline"
    gits repositories gleaner
    shell=sh cost repositories 'the same when all can go' '' "$scan" "$baseline"
    gits repositories $scan
    inside repositories $pass >/dev/null
    cost repositories 'a pass there / du' '' "$pass" 'du -s .'
    gits repositories $pass
}

home_landed() {
    make_history landed $((10000 * times)) $((600 * times))
    inside landed sh -ec 'cd ~/code/long; git tag start; git tag two claude/2'
}
cost_landed() {
    local land="git -C code/long reset -q --hard start; rm -rf $state; $pass
        git -C code/long branch -f claude/2 two; git -C code/long cherry-pick two; rm $state/last-thorough-pass"
    shell=sh cost landed "a pass after one of $((600 * times)) branches landed / the first" \
        "$land; find code/long/.git/refs code/long/.git/logs -exec touch -d \"40 days ago\" {} +" "$pass" "rm -rf $state; $pass"
}

home_links() { make_installed_trees links 1 pnpm; }
cost_links() {
    local tree=.codex/worktrees/1/app
    rounds=${ROUNDS:-3} cost links 'apply PATH of a pnpm tree / rm -rf' \
        "rm -rf $tree/node_modules; cd $tree; npx --yes pnpm@10.33.0 install --silent --offline --ignore-scripts --no-lockfile --package-import-method hardlink; sync -f ." \
        "$apply --only output $tree" "rm -rf $tree/node_modules"
}

home_headline() {
    make_installed_trees headline $((6 * times))
    mkdir installed
    for tree in $(seq $((6 * times))); do cp -a "headline/.codex/worktrees/$tree/app/node_modules" "installed/$tree"; done
}
cost_headline() {
    local outputs='.codex/worktrees/*/app/node_modules'
    local again='rm -rf .local; for tree in $(ls ../installed); do to=.codex/worktrees/$tree/app/node_modules; [ -e $to ] || cp -a ../installed/$tree $to; done; sync -f .; diskus'
    (cd headline && inside headline sh -ec "$again" >/dev/null)
    count_files headline
    rounds=15 cost headline 'the dry run / diskus' '' "$scan" diskus
    rounds=15 cost headline 'its system calls alone / diskus' '' "$bare_walk ." diskus
    rounds=15 cost headline 'the same on a short disk / with room' '' 'env GLEANER_KEEP_FREE=99% gleaner' gleaner
    shell=sh cost headline 'surveying and deleting / diskus, then rmz' "$again" "$apply --only output" "diskus && rmz $outputs"
}

home_xfs() { make_installed_trees xfs $((4 * times)); }
cost_xfs() {
    is_root || return 0
    truncate -s $((2 * times))G xfs.image
    mkfs.xfs -qf xfs.image
    mount -o loop xfs.image disk
    cp -a xfs/code disk
    rounds=${ROUNDS:-3} cost disk "compact of $((4 * times)) node_modules on XFS / jdupes -B" \
        'rm -rf .codex .local; cp -a ../xfs/.codex .; git -C code/app worktree repair ~/.codex/worktrees/*/app; sync -f .' \
        'gleaner compact --yes' 'jdupes -qrB .codex'
    umount disk
    rm xfs.image
}

home_ui() { make_records ui $((100000 * times)) '10 days'; }
cost_ui() {
    echo "  $((100000 * times)) entries"
    { sleep $((3 * times)) && printf q; } | inside ui TERM=xterm script -qec \
        "stty rows 40 cols 120; command time -f '  ui: peak memory %M KiB' -o $sandbox/memory gleaner ui" /dev/null >/dev/null
    cat memory
}

# How soon a run on a short disk gives something back.
home_short() {
    make_installed_trees short $((6 * times))
    find short -exec touch -h -d '5 days ago' {} +
    sync -f short
}
cost_short() {
    local began=$EPOCHREALTIME
    inside short GLEANER_KEEP_FREE=99% gleaner apply --yes -v 2>&1 >/dev/null | while read -r line; do echo "$EPOCHREALTIME $line"; done |
        awk -v began="$began" '/ self-check / { planned = $1 } /INFO Deleting/ && !first { first = $1 } { last = $1 } END {
            printf "  the plan is made after %.2f s, deleting begins %.2f s later, and all has ended after %.2f s\n",
                planned - began, first - planned, last - began }'
}

# The same questions through the library and each client, beside the command line.
home_interfaces() {
    make_small_trees interfaces $((5 * times))
    make_conversations interfaces $((1000 * times))
    inside interfaces $apply --only output interfaces/code/1 >/dev/null
}
cost_interfaces() {
    local program=${PROGRAM_FOLDER:-$checkout/target/release}/gleaner tree=code/2/.claude/worktrees/1 command operand prepare words method
    if [ ! -d "$checkout/packages/npm/dist" ]; then
        python3 -m venv tools && tools/bin/pip install --quiet --requirement "$checkout/packages/requirements.txt"
        PATH=$sandbox/tools/bin:$PATH "$checkout/packages/clients" "$program" packed >/dev/null
    fi
    while IFS='|' read -r command operand prepare; do
        words="gleaner $command $operand --json" method=${command%% *}
        cost interfaces "$method: the library / the command line" "$prepare" "$examples/ask $command $operand" "$words"
        cost interfaces "$method: Python / the command line" "$prepare" "env PYTHONPATH=$checkout/packages/python python3 -c \
            'import sys, gleaner; gleaner.Gleaner(program=sys.argv[1]).run(*sys.argv[2:])' $program '$command' $operand" "$words"
        cost interfaces "$method: JavaScript / the command line" "$prepare" "node --input-type=module -e \
            'const [client, program, command, ...paths] = process.argv.slice(1); await new (await import(client)).Gleaner({ program }).run(command, {}, paths)' \
            $checkout/packages/npm/dist/index.js $program '$command' $operand" "$words"
    done <<END
scan|.
why|$tree
log
session list
shelf
remove --yes|$tree|[ -e $tree/.git ] || gleaner undo --yes
undo --yes||[ ! -e $tree/.git ] || gleaner remove --yes $tree
pin|$tree|gleaner unpin $tree || :
END
    cost interfaces 'starting Python / starting Node' '' 'python3 -c pass' 'node -e 0'
}
