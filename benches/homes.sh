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

# make_small_trees HOME REPOSITORIES [TREES]: ten worktrees in each, or so many.
make_small_trees() {
    mkdir -p "$1"
    inside "$1" sh -ec '
        for repository in $(seq "$0"); do
            mkdir -p ~/code/$repository/src && cd ~/code/$repository && git init -qb main
            echo {} >package.json
            printf "node_modules\n.claude\n" >.gitignore
            for file in $(seq 20); do echo $file >src/$file.js; done
            git add . && git commit -qm Start
            for tree in $(seq "$1"); do
                git worktree add -qb worktree-$tree .claude/worktrees/$tree
                mkdir -p .claude/worktrees/$tree/node_modules/a
                echo {} | tee .claude/worktrees/$tree/node_modules/.package-lock.json >.claude/worktrees/$tree/node_modules/a/package.json
            done
        done' "$2" "${3:-10}"
}

# make_records HOME COUNT AGE: a store of so many entries, which expire after two days.
make_records() (
    mkdir -p "$1/.config/agent-code/feed-debug"
    cd "$1/.config/agent-code/feed-debug"
    awk -v count="$2" 'function digits(n) { return sprintf("%0" n "x", rand() * 16 ^ n) }
        BEGIN { while (count--) print digits(4) digits(4) "-" digits(4) "-4" digits(3) "-8" digits(3) "-" digits(6) digits(6) ".jsonl" }' |
        xargs touch -d "$3 ago"
)

# make_history HOME COMMITS BRANCHES: each commit changes a line in one of 2,000 files. The branches fork
# all along the way, and never land. Half of them change a file that the base goes on changing.
make_history() {
    mkdir -p "$1/code/long"
    awk -v commits="$2" -v branches="$3" '
        function commit(ref, parent, path, first, last,    text, line) {
            text = first "\n"
            for (line = 0; line < 30; line++) text = text "line " line " of " path "\n"
            text = text last "\n"
            printf "commit refs/heads/%s\nmark :%d\ncommitter Bench <bench@example.invalid> %d +0000\ndata 0\n", ref, ++mark, 1.6e9 + mark
            if (parent) print "from :" parent
            printf "M 644 inline %s\ndata %d\n%s\n", path, length(text), text
            return mark
        }
        function name(file) { return "src/" file % 40 "/" file ".txt" }
        BEGIN {
            for (step = 1; step <= commits; step++) {
                file = int(rand() * 2000)
                main = commit("main", main, name(file), "step " step, "end")
                if (int(step * branches / commits) > made) {
                    made++
                    commit("claude/" made, main, made % 2 ? name(file) : "new/" made ".txt", "step " step, "work " made)
                }
            }
        }' | inside "$1" sh -ec 'cd ~/code/long; git init -qb main; git fast-import --quiet; git reset -q --hard'
    find "$1/code/long/.git/"{refs,logs} -exec touch -d '40 days ago' {} +
}

# make_wide_trees HOME TREES FILES: worktrees of so many tracked files each.
make_wide_trees() {
    mkdir -p "$1/code/wide"
    awk -v files="$3" 'BEGIN {
        print "commit refs/heads/main\ncommitter Bench <bench@example.invalid> 1600000000 +0000\ndata 0"
        while (files--) printf "M 644 inline src/%d/%d/%d.txt\ndata <<END\nThe text of file %d.\nEND\n", files / 2500, files / 50 % 50, files, files
    }' | inside "$1" sh -ec 'cd ~/code/wide; git init -qb main; git fast-import --quiet'
    inside "$1" sh -ec "$(add_wide_trees "$2")"
}

# The command that adds those of the trees that are missing.
add_wide_trees() {
    echo "for tree in \$(seq $1); do [ -e ~/.codex/worktrees/\$tree/wide/.git ] ||
        git -C ~/code/wide worktree add -q --detach ~/.codex/worktrees/\$tree/wide; done" | tr -d '\n'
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

# make_files FOLDER COUNT: empty files that are nothing to gleaner, twenty to a folder.
make_files() (
    mkdir -p "$1" && cd "$1"
    awk -v count="$2" 'BEGIN { while (count > 0) print int((count -= 20) / 1000) "/" count }' | xargs mkdir -p
    awk -v count="$2" 'BEGIN { while (count--) print int(count / 1000) "/" count - count % 20 "/" count ".txt" }' | xargs touch
)

# make_conversations HOME COUNT: Claude Code's, of about 20 kB each, 200 to a project and 100 days old.
make_conversations() {
    mkdir -p $(seq -f "$1/.claude/projects/-code-app%g" 0 $(($2 / 200)))
    write_records "$2" "$1/.claude/projects/-code-app%d/%s.jsonl"
    find "$1/.claude" -exec touch -d '100 days ago' {} +
}

# make_rollouts HOME COUNT: the same for Codex.
make_rollouts() {
    mkdir -p $(seq -f "$1/.codex/sessions/2026/01/%g" 0 $(($2 / 200)))
    write_records "$2" "$1/.codex/sessions/2026/01/%d/rollout-2026-01-01T00-00-00-%s.jsonl"
    find "$1/.codex" -exec touch -d '100 days ago' {} +
}

# write_records COUNT FORMAT: the format makes a path of a folder's number and an id.
write_records() {
    awk -v count="$1" -v format="$2" 'function digits(n) { return sprintf("%0" n "x", rand() * 16 ^ n) }
        BEGIN { while (count--) {
            id = digits(4) digits(4) "-" digits(4) "-4" digits(3) "-8" digits(3) "-" digits(6) digits(6)
            file = sprintf(format, count / 200, id)
            printf "{\"type\":\"session_meta\",\"payload\":{\"id\":\"%s\"}}\n", id >file
            for (line = 0; line < 200; line++)
                printf "{\"type\":\"message\",\"text\":\"Step %d changed the file src/%s.rs, and its tests pass now.\"}\n", line, digits(6) >file
            close(file)
        } }'
}

# make_installed_trees HOME TREES [TOOL]: worktrees with about 20,000 files of real packages each, by npm or by pnpm.
make_installed_trees() {
    mkdir -p "$1/code/app" npm
    inside "$1" sh -ec 'cd ~/code/app; git init -qb main; echo node_modules >.gitignore
        echo "{\"dependencies\": {\"date-fns\": \"2.30.0\", \"core-js\": \"3.38.1\", \"rxjs\": \"7.8.1\", \"lodash\": \"4.17.21\", \"eslint\": \"8.57.1\", \"webpack\": \"5.95.0\", \"ramda\": \"0.30.1\"}}" >package.json
        git add .; git commit -qm Start
        for tree in $(seq "$0"); do git worktree add -q --detach ~/.codex/worktrees/$tree/app; done' "$2"
    for tree in "$1"/.codex/worktrees/*/app; do install_in "$1" "$tree" "${3:-npm}"; done
}

# install_in HOME TREE TOOL
install_in() (
    cd "$2"
    case $3 in
    npm) inside npm npm install --silent --ignore-scripts --no-package-lock --prefer-offline ;;
    pnpm) inside "$1" npx --yes pnpm@10.33.0 install --silent --ignore-scripts --no-lockfile --package-import-method hardlink ;;
    esac
)
