# Outputs and trees of unusual shapes. Each is surveyed and deleted, beside the plain tools.

# make_shape HOME SCRIPT: one worktree, in which SCRIPT runs before and after the first commit, as `before` and `after`.
make_shape() {
    mkdir -p "$1/code/app"
    inside "$1" times="$times" bash -ec "before() { :; }; $2"'
        cd ~/code/app; git init -qb main; echo {} >package.json; printf "%s\n" node_modules __pycache__ "*.log" >.gitignore
        before; git add .; git commit -qm Start; git worktree add -q --detach ~/.codex/worktrees/1/app
        cd ~/.codex/worktrees/1/app; after'
    inside "$1" sh -ec 'cd; mkdir ../$0.pristine; cp -a code .codex ../$0.pristine' "$1"
}

# survey_and_delete HOME LABEL LOOK OPTIONS DELETE: a scan beside LOOK, and `apply OPTIONS` beside LOOK and DELETE.
survey_and_delete() {
    local again="rm -rf code .codex .local; cp -a ../$1.pristine/. .; sync -f .; $3" rounds=${ROUNDS:-3} shell=sh
    cost "$1" "$2: scan" '' "$scan" "$3"
    cost "$1" "$2: apply" "$again" "$apply $4 | grep ^Freed" "$3; $5"
    rm -rf "$1.pristine"
}
beside_du_and_rm() { survey_and_delete "$1" "$2" 'du -s .' '--only output' "rm -r $shaped/$3"; }

install='package() { mkdir -p "$@"; printf "%s/package.json\n" "$@" | xargs sh -c '\''echo {} | tee "$@"'\'' - >/dev/null; }
    finish() { for modules; do echo {} >$modules/.package-lock.json; done; }'
shaped=.codex/worktrees/1/app

home_flat() {
    make_shape flat "$install"'; after() { package node_modules/a; (cd node_modules/a; seq -f %g.js $((100000 * times)) | xargs touch); finish node_modules; }'
}
cost_flat() { beside_du_and_rm flat "$((100000 * times)) files in one folder" 'node_modules'; }

home_deep() {
    make_shape deep "$install"'; after() { for chain in $(seq $((10 * times))); do
        package node_modules/$chain; mkdir -p node_modules/$chain/$(printf "d/%.0s" {1..1000}); done; finish node_modules; }'
}
cost_deep() { beside_du_and_rm deep "$((10 * times)) chains of 1,000 folders" 'node_modules'; }

home_monorepo() {
    make_shape monorepo "$install"'; before() { package $(seq -f packages/%g $((1000 * times))); }
        after() { package $(seq -f packages/%g/node_modules/a $((1000 * times))); finish packages/*/node_modules; }'
}
cost_monorepo() { beside_du_and_rm monorepo "$((1000 * times)) node_modules in one tree" 'packages/*/node_modules'; }

home_python() {
    make_shape python 'before() { touch pyproject.toml; seq -f src/%g $((1000 * times)) | xargs mkdir -p; for at in src/*; do echo 1 >$at/a.py; done; }
        after() { python3 -m compileall -q src; }'
}
cost_python() { beside_du_and_rm python "$((1000 * times)) __pycache__ in one tree" 'src/*/__pycache__'; }

home_littered() {
    make_shape littered 'after() { mkdir logs drafts; for at in $(seq $((2000 * times))); do echo $at >logs/$at.log; echo $at >drafts/$at.md; done; }'
}
cost_littered() {
    survey_and_delete littered "$((4000 * times)) unsaved files" "du -s .; git -C $shaped status -s -uall --ignored" --shelve \
        "tar -czf own.tar.gz -C $shaped logs drafts && git -C code/app worktree remove --force ~/$shaped"
}

home_crowded() {
    make_shape crowded 'after() { for tree in $(seq 2 $((200 * times))); do git worktree add -qb codex/$tree ~/.codex/worktrees/$tree/app; done; }'
}
cost_crowded() {
    survey_and_delete crowded "$((200 * times)) trees of one repository" "set .codex/worktrees/*/app; $status_in_each" '' \
        'for tree; do git -C code/app worktree remove ~/$tree; done'
}
