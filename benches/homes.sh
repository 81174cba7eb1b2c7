# The homes that are measured.

# A project with a real node_modules, and a real target: that of this checkout's release build. They
# lie in folders of their own, since kondo cleans only one kind in each.
make_project() {
    [ -d project ] && return
    mkdir -p project/{web,engine/src,engine/target} npm
    echo '{"name": "app"}' >project/web/package.json
    (cd project/web && inside npm npm install --silent --ignore-scripts react-scripts@5.0.1)
    printf '[package]\nname = "app"\n' >project/engine/Cargo.toml
    echo 'fn main() {}' >project/engine/src/main.rs
    printf 'node_modules\ntarget\n' >project/.gitignore
    mkdir sources
    tar -cC project --exclude node_modules . | tar -xC sources
    cp -R "$checkout/target/CACHEDIR.TAG" "$checkout/target/release" project/engine/target/
}

# make_trees HOME COUNT: worktrees of that project. Beyond the seventh, the files are empty, which
# a dry run cannot tell and which spares 50 GB.
make_trees() {
    make_project
    mkdir -p "$1/code"
    cp -R sources "$1/code/app"
    inside "$1" sh -ec 'cd ~/code/app; git init -qb main; git add .; git commit -qm Start'
    for tree in $(seq "$2"); do
        inside "$1" git -C "$1/code/app" worktree add -q --detach "$sandbox/$1/.codex/worktrees/$tree/app"
        cp -R $([ "$tree" -le 7 ] || echo --attributes-only) project/{web,engine} "$1/.codex/worktrees/$tree/app"
    done
    sync -f "$1"
}

# make_small_trees HOME REPOSITORIES: ten worktrees in each.
make_small_trees() {
    mkdir -p "$1"
    inside "$1" sh -ec '
        for repository in $(seq "$0"); do
            mkdir -p ~/code/$repository/src && cd ~/code/$repository && git init -qb main
            echo {} >package.json
            printf "node_modules\n.claude\n" >.gitignore
            for file in $(seq 20); do echo $file >src/$file.js; done
            git add . && git commit -qm Start
            for tree in $(seq 10); do
                git worktree add -qb worktree-$tree .claude/worktrees/$tree
                mkdir -p .claude/worktrees/$tree/node_modules/a
                echo 1 >.claude/worktrees/$tree/node_modules/a/package.json
            done
        done' "$2"
}

# make_records HOME: a store of 100,000 entries.
make_records() {
    mkdir -p "$1/.config/agent-code/feed-debug"
    (cd "$1/.config/agent-code/feed-debug" && seq -f 00000000-0000-4000-8000-%012g.jsonl 100000 | xargs touch -d '1 hour ago')
}

# make_bundles HOME: 6,500 files in 650 bundles, and a ledger of 45,000 lines.
make_bundles() (
    mkdir -p "$1/.config/agent-code/debug-bundles"
    cd "$1/.config/agent-code/debug-bundles"
    mkdir 2026-01-01T00-00-00-000-{1..650}
    touch 2026-01-01T00-00-00-000-{1..650}/{1..10}
    seq -f "{\"event\":\"saved\",\"bundlePath\":\"$PWD/2026-01-01T00-00-00-000-%g\",\"reason\":\"autosave-idle\"}" \
        45000 >saved-debug-bundles.jsonl
)
