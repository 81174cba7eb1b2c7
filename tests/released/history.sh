#!/usr/bin/env bash
# What happens in the throwaway home that `make` packs up: one of everything that gleaner stores.
set -euo pipefail
test "$HOME" = /srv/home

git config --global user.name Test
git config --global user.email test@example.invalid
mkdir -p .config/gleaner code/shop app/talks/first
cat >.config/gleaner/config.toml <<'END'
roots = ["~/code"]
keep = ["~/.codex/worktrees/kept/**"]

[outputs]
after = "2 days"

[outputs.rule.gen]
folder = "generated"
beside = ["schema.txt"]
rebuild = ["sh", "-c", "mkdir -p generated; cp schema.txt generated/schema"]

[outputs.rule.js-build]
or_mentions = { "package.json" = "bundle" }

[outputs.rule.cargo]
signature = ["CACHEDIR.TAG"]
also = [{ inside = "release", rebuild = ["cargo", "build", "--release"] }]

[trees]
disposable = ["*.log"]

[branches]
include = ["bot/**"]

[store.app]
root = "~/app"
bucket.talks = { entries = "talks/*.json", companions = "{stem}", class = "history", ttl = "7d" }

[forge."git.example.invalid"]
kind = "forgejo"
END
echo '{"said": "hello"}' >app/talks/first.json
echo result >app/talks/first/tool.txt

cd code/shop
git init --quiet --template= --initial-branch main
mkdir padding
echo '{"name": "padding", "version": "1.0.0"}' >padding/package.json
echo '{"name": "shop", "dependencies": {"padding": "file:padding-1.0.0.tgz"}}' >package.json
printf 'offline=true\naudit=false\nfund=false\nupdate-notifier=false\n' >.npmrc
npm pack --silent ./padding
npm install --silent --package-lock-only
printf 'node_modules\ngenerated\n.env\n' >.gitignore
echo '*.bat eol=crlf' >.gitattributes
printf 'a\r\nb\r\n' >run.bat
echo fields >schema.txt
echo KEY=1 >.env
git add .
git commit --quiet --message Start
git branch bot/merged

for name in landed unsaved pinned paused kept; do
    git worktree add --quiet -b "codex/$name" ~/.codex/worktrees/$name/shop
    (cd ~/.codex/worktrees/$name/shop && npm ci --silent && mkdir generated && cp schema.txt generated/schema)
done
(cd ~/.codex/worktrees/landed/shop && cp ~/code/shop/.env . && echo work >work.txt && git add . && git commit --quiet --message Work)
git merge --quiet --squash codex/landed
git commit --quiet --message Squash
git config branch.codex/landed.description "The landed work"
echo mine >~/.codex/worktrees/unsaved/shop/notes.txt

cd ~
gleaner pin .codex/worktrees/pinned/shop
gleaner pin code/shop --branch codex/pinned
gleaner session start --id paused-job --tree .codex/worktrees/paused/shop --branch codex/paused --ttl 1h
gleaner session pause paused-job
for id in over open; do
    echo "{\"session_id\": \"$id\", \"cwd\": \"$HOME/code/shop\"}" >"$TMPDIR/$id"
    touch .local/state/gleaner/last-pass
    gleaner hook start --pid $$ <"$TMPDIR/$id"
done
gleaner hook end --pid $$ <"$TMPDIR/over"

find code .codex app -exec touch --no-dereference --date '40 days ago' {} +
gleaner apply --yes --history

# One entry of each sort on the shelf, if this release has one. The trees build on a commit that is then reset away.
if gleaner shelf >/dev/null 2>&1; then
    pool=~/.codex/worktrees/shelved
    git -C code/shop worktree add --quiet -b shelved/strays "$pool-strays/shop"
    git -C code/shop commit --quiet --allow-empty --message Base
    for name in worktree folder; do
        git -C code/shop worktree add --quiet -b "shelved/$name" "$pool-$name/shop"
    done
    git clone --quiet --template= code/shop "$pool-clone/shop"
    for name in worktree clone; do
        (cd "$pool-$name/shop" && echo one >done.txt && git add . && git commit --quiet --message Own &&
            echo staged >schema.txt && git add . && echo edited >>schema.txt && echo KEY=2 >.env && chmod 600 .env)
    done
    echo notes >"$pool-folder/shop/notes.txt"
    rm -r "$(git -C "$pool-folder/shop" rev-parse --git-dir)"
    (cd "$pool-strays/shop" && npm ci --silent && echo findings >node_modules/findings.md)
    find "$pool"-* code/shop/.git/worktrees -exec touch --no-dereference --date '40 days ago' {} +
    gleaner apply --yes --shelve "$pool"-*
    git -C code/shop branch --quiet -D shelved/worktree shelved/folder shelved/strays
    git -C code/shop reset --quiet --hard HEAD^
    gleaner shelf
fi
git -C code/shop reflog expire --expire=now --all
git -C code/shop gc --quiet --prune=now
