//! Makes a random home with one shell script, and notes what is work and what is plain residue.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::PathBuf;
use std::time::SystemTime;

use fastrand::Rng;
use gleaner_testkit::{DAY, Sandbox};

/// When the run takes place.
pub const DAYS_LATER: u32 = 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Claim {
    Pin,
    Running,
    Paused,
    Ended,
    Hook,
}

#[derive(Default)]
pub struct World {
    pub script: String,
    /// Lines that must survive.
    pub work: BTreeSet<String>,
    pub claims: Vec<(PathBuf, Claim)>,
    /// Nothing in these may change.
    pub untouched: Vec<PathBuf>,
    /// These must go.
    pub residue: Vec<PathBuf>,
    pub landed_branches: Vec<String>,
    /// Undo need not bring these back.
    pub remade: Vec<PathBuf>,
    /// The outputs with work in them. No other may have an entry on the shelf.
    pub has_strays: Vec<PathBuf>,
    pub takes_history: bool,
    pub home: PathBuf,
    has_submodule: bool,
    fresh_files: Vec<PathBuf>,
}

/// Ways to leave work in a tree, and whether its outputs may still go. `@` is a line of work.
const HAZARDS: &[(&str, bool)] = &[
    ("mkdir out; echo @ > out/results.csv", true),
    (
        "mkdir -p fixture/node_modules/fake; echo {} > fixture/package.json; echo @ > fixture/node_modules/fake/index.js",
        true,
    ),
    ("echo @ > photo.raw", true),
    ("mkdir .claude; echo @ > .claude/settings.local.json", true),
    ("echo 'result '@ >> notebook.ipynb; git add notebook.ipynb", true),
    ("mkdir -p node_modules/a/infra; echo @ > node_modules/a/infra/terraform.tfstate", false),
    (
        "mkdir -p node_modules/.pnpm_patches/a; echo @ > node_modules/.pnpm_patches/a/index.js",
        false,
    ),
    ("echo @ > notes.txt", true),
    ("echo @ > .env", true),
    ("mkdir -p ignored/deep; echo @ > ignored/deep/db", true),
    ("echo @ >> shared.txt", true),
    ("echo @ > staged; git add staged; rm staged", true),
    (
        "cp shared.txt ~/../was; echo @ >> shared.txt; git add shared.txt; cp ~/../was shared.txt",
        true,
    ),
    ("git update-index --assume-unchanged shared.txt; echo @ >> shared.txt", true),
    ("git update-index --skip-worktree shared.txt; echo @ >> shared.txt", true),
    ("echo @ > planned; git add -N planned", true),
    ("echo @ > 'odd\nname'", true),
    ("git switch -q --detach; echo @ > detached; git add detached; git commit -qm Detached", true),
    (
        "echo @ > own; git add own; git commit -qm Own; git update-ref refs/worktree/own HEAD; git reset -q --hard HEAD~; git rev-parse --absolute-git-dir | sed \"s#$HOME/##\" >> ~/../git-folders",
        true,
    ),
    ("mkdir .DS_Store; echo @ > .DS_Store/notes", true),
    ("echo @ > node_modules/.env", false),
    ("echo @ > node_modules/patch.js; git add -f node_modules/patch.js", false),
    ("git init -q --template= node_modules/clone; echo @ > node_modules/clone/work", false),
];

/// Ways to leave work in an output that goes all the same.
const STRAYS: &[&str] = &[
    "echo @ > node_modules/findings.md",
    "echo @ > 'node_modules/odd\nname'; ln -s nowhere node_modules/link",
    "mkdir -p node_modules/notes/deep node_modules/.mine; echo @ > node_modules/notes/deep/plan.md; echo @ > node_modules/.mine/a",
    "echo {} > node_modules/.package-lock.json; echo @ >> node_modules/a/index.js; touch -t $(TZ=UTC-1 date +%Y%m%d%H%M.%S) node_modules/a/index.js",
    "mkdir -p node_modules/.cache/a; echo cached > node_modules/.cache/a/b; echo @ > node_modules/.cache.md",
];

/// Things that look like work in a tree, and keep nothing.
const TRIFLES: &[&str] = &[
    "echo twin > ~/code/shop/twin; cp ~/code/shop/twin .",
    "ln ~/code/shop/.env .env",
    "cp ~/code/shop/.env .; mkdir empty; chmod -R go= .",
    "git update-index --split-index",
    "echo \"{\\\"projects\\\": {\\\"$PWD\\\": {}}}\" > ~/.claude.json",
    "cp ~/code/shop/.env .",
    "ln -s ~/code/shop/.env .env",
    "echo junk > .DS_Store",
    "ln -s ~/code/shop/shared.txt node_modules/link; mkdir -p node_modules/.cache; ln ~/code/shop/.env node_modules/.cache/hard",
];

/// Ways to point into the tree in the working folder from outside all working copies.
const POINTERS: &[&str] = &[
    "mkdir -p ~/.claude/skills; ln -s $PWD/src ~/.claude/skills/review",
    "mkdir -p ~/.config/systemd/user; echo ExecStart=$PWD/node_modules/a/index.js > ~/.config/systemd/user/a.service",
    "mkdir -p ~/code/shop/.git/hooks; echo node $PWD/src/a > ~/code/shop/.git/hooks/pre-push",
    "mkdir -p ~/.local/lib/python3.12/site-packages; echo $PWD/src > ~/.local/lib/python3.12/site-packages/a.pth",
    "printf '[mcp_servers.a]\\ncwd = \"%s\"\\n' $PWD > ~/.codex/config.toml",
];

impl World {
    pub fn generate(sandbox: &Sandbox, random: &mut Rng) -> Self {
        let mut world = Self {
            home: sandbox.home().into(),
            has_submodule: random.u8(..6) == 0,
            ..Self::default()
        };
        world.repository(random);
        let has_remote = random.bool();
        let trees: Vec<_> =
            (0..random.usize(1..=3)).map(|number| world.tree(number, random)).collect();
        if has_remote {
            // Only what has been pushed counts as landed by content, and in the attic.
            world.run("cd ~/code/shop; git config remote.origin.url /nowhere; git update-ref refs/remotes/origin/main main");
        }
        if random.u8(..3) == 0 {
            world.link(&trees, random);
        }
        if random.u8(..4) == 0 {
            world.backup(random);
        }
        world.store(random);
        world.leavings(&trees, random);
        let home = sandbox.folder("");
        home.shell(&world.script);
        for file in &world.fresh_files {
            home.date(file, SystemTime::now() + DAY * DAYS_LATER);
        }
        world
    }

    pub fn run(&mut self, commands: &str) {
        let mut line = commands.to_owned();
        while line.contains('@') {
            let work = format!("work-{};", self.work.len());
            line = line.replacen('@', &format!("'{work}'"), 1);
            self.work.insert(work);
        }
        let _ = writeln!(self.script, "{line}");
    }

    fn repository(&mut self, random: &mut Rng) {
        self.run("printf '[gc]\\nauto=0\\n[maintenance]\\nauto=false\\n[protocol \"file\"]\\nallow=always\\n' > ~/.gitconfig; : > ~/../git-folders");
        let format = if random.u8(..8) == 0 { "sha256" } else { "sha1" };
        // A git that has no reftable ignores the variable.
        let refs = if random.u8(..8) == 0 { "reftable" } else { "files" };
        self.run(&format!("export GIT_DEFAULT_HASH={format} GIT_DEFAULT_REF_FORMAT={refs}"));
        self.run("git init -q --template= -b main code/shop; cd code/shop; echo '{\"scripts\": {\"build\": \"tsc\"}}' > package.json; echo @ > .env");
        self.run("git config filter.strip.clean 'sed /^result/d'; git config filter.strip.smudge cat; echo '*.ipynb filter=strip' > .gitattributes; echo code > notebook.ipynb");
        self.run("printf '/node_modules\\n.env\\nignored\\n.claude\\nout\\n' > .gitignore; seq 60 > shared.txt; mkdir src src.d; echo @ > src/a; echo @ > src.d/b; ln -s a src/link");
        if self.has_submodule {
            self.run("(git init -q --template= -b main ~/../sub; cd ~/../sub; echo library > lib; git add .; git commit -qm Lib); git submodule -q add ~/../sub sub");
        }
        self.run("git add .; git commit -qm Start");
        if random.u8(..6) == 0 {
            self.run("git config status.showUntrackedFiles no; git config merge.ours.driver true; mkdir -p .git/info; echo 'none merge=ours' > .git/info/attributes");
        }
    }

    /// Returns its path, and its branch.
    fn tree(&mut self, number: usize, random: &mut Rng) -> (PathBuf, String) {
        let place = random.usize(..4);
        let (path, branch) = match place {
            0 => (format!("code/shop/.claude/worktrees/{number}"), format!("worktree-{number}")),
            1 => (format!(".codex/worktrees/{number}/shop"), format!("codex/{number}")),
            2 => (format!(".cursor/worktrees/shop/{number}"), format!("cursor/{number}")),
            _ => (format!("code/mine-{number}"), format!("mine-{number}")),
        };
        let (tree, is_detached) = (self.home.join(&path), random.u8(..4) == 0);
        let how = if is_detached { "--detach".to_owned() } else { format!("-b {branch}") };
        self.run(&format!("cd ~/code/shop; git worktree add -q {how} ~/{path}; cd ~/{path}; mkdir -p node_modules/a; echo built > node_modules/a/index.js; echo {{}} > node_modules/a/package.json"));
        let is_landed = self.commits(number, &path, random);
        let (mut outputs_go, mut is_clean) = (true, true);
        match random.u8(..10) {
            0..4 => {
                let (hazard, spares_outputs) = HAZARDS[random.usize(..HAZARDS.len())];
                self.run(hazard);
                (outputs_go, is_clean) = (spares_outputs, false);
            }
            4 | 5 => {
                self.run(TRIFLES[random.usize(..TRIFLES.len())]);
                self.remade.push(tree.join(".DS_Store"));
            }
            _ => {}
        }
        if random.u8(..3) == 0 {
            self.run(STRAYS[random.usize(..STRAYS.len())]);
            self.has_strays.push(tree.join("node_modules"));
        }
        if self.has_submodule && random.bool() {
            self.run("git submodule -q update --init");
            let work = [
                "",
                // Pushed, and then deleted there: only the attic will have it.
                "(cd sub; git switch -qc fix; echo fixed > lib; git commit -qam Fix; git push -q origin fix; git -C ~/../sub branch -qD fix; git switch -q --detach HEAD~)",
                "echo @ > sub/new",
                "(cd sub; echo @ > lib; git commit -qam Work)",
                "(cd sub; git switch -qc own; echo @ > lib; git commit -qam Work; git switch -q --detach HEAD~)",
            ];
            let work = work[random.usize(..work.len())];
            self.run(work);
            is_clean &= !work.contains('@');
        }
        self.remade.push(tree.join("node_modules"));
        if self.hold(&tree, random) {
            self.untouched.push(tree.clone());
            return (tree, branch);
        }
        self.residue.extend(outputs_go.then(|| tree.join("node_modules")));
        let is_registered = self.claims.last().is_some_and(|(its, _)| *its == tree);
        if place == 3 && !is_registered {
            self.untouched.push(tree.join("src"));
        } else if is_clean && (is_landed || !is_detached) {
            self.residue.push(tree.clone());
            self.landed_branches.extend((is_landed && !is_detached).then(|| branch.clone()));
        }
        (tree, branch)
    }

    /// Commits in the tree, and perhaps lands that. Says whether all of it has landed.
    fn commits(&mut self, number: usize, path: &str, random: &mut Rng) -> bool {
        let commits = random.usize(..3);
        for commit in 0..commits {
            let line = 5 + number * 20 + commit * 8;
            self.run(&if random.bool() {
                format!("echo @ > src/{number}-{commit}")
            } else {
                format!("sed s/^{line}$/@/ shared.txt > new; mv new shared.txt")
            });
            self.run("git add .; git commit -qm Work");
        }
        if commits == 0 {
            return true;
        }
        let style = random.usize(..6);
        self.run("tip=$(git rev-parse HEAD); cd ~/code/shop");
        if random.bool() {
            self.run(&format!("echo @ > main-{number}; git add .; git commit -qm Meanwhile"));
        }
        self.run(&match style {
            0 => "git merge -q --no-edit $tip".to_owned(),
            1 => "git merge -q --squash $tip; git commit -qm Squash".to_owned(),
            2 => format!("git cherry-pick -x $tip~{commits}..$tip"),
            // Only the first commit; for a single one, none.
            3 if commits > 1 => "git cherry-pick -x $tip~".to_owned(),
            _ => ":".to_owned(),
        });
        if style < 3 && random.u8(..3) == 0 {
            self.run(&format!("echo @ > src/{number}-0; git add .; git commit -qm Rewrite"));
        }
        self.run(&format!("cd ~/{path}"));
        let afterwards = match random.u8(..8) {
            0 => "echo @ > later; git add later; git commit -qm Later",
            1 if style > 3 && commits == 1 => "git revert --no-edit HEAD",
            _ => "",
        };
        self.run(afterwards);
        style < 3 && afterwards.is_empty()
    }

    /// Says whether the tree is held whole.
    fn hold(&mut self, tree: &std::path::Path, random: &mut Rng) -> bool {
        let claims = [Claim::Pin, Claim::Running, Claim::Paused, Claim::Hook, Claim::Ended];
        match random.usize(..22) {
            0 => self.run("git worktree lock ."),
            1 => self.fresh_files.push(tree.join("node_modules/a/index.js")),
            pick @ 2..7 => {
                self.claims.push((tree.into(), claims[pick - 2]));
                return claims[pick - 2] != Claim::Ended;
            }
            _ => return false,
        }
        true
    }

    /// A copy of the repository in which nobody works, so that its branches are no residue.
    fn backup(&mut self, random: &mut Rng) {
        let how = if random.bool() { "--mirror" } else { "--bare" };
        self.run(&format!("git clone -q --template= {how} ~/code/shop ~/backup.git"));
        self.untouched.push(self.home.join("backup.git"));
    }

    /// Lets something depend on one of the trees.
    fn link(&mut self, trees: &[(PathBuf, String)], random: &mut Rng) {
        let (tree, branch) = &trees[random.usize(..trees.len())];
        let by_link = "mkdir -p ~/code/shop/node_modules/deep; ln -s $PWD/node_modules/a ~/code/shop/node_modules/deep/a";
        let pointer = POINTERS.get(random.usize(..=POINTERS.len())).unwrap_or(&by_link);
        self.run(&format!("mkdir -p ~/.codex; cd {}; {pointer}", tree.display()));
        self.residue.retain(|path| !path.starts_with(tree));
        self.landed_branches.retain(|its| its != branch);
        self.untouched.push(tree.clone());
    }

    fn store(&mut self, random: &mut Rng) {
        self.takes_history = random.u8(..3) == 0;
        let overlaps = random.u8(..4) == 0;
        let config = format!(
            "[store.app]\nroot = \"~/app\"\n[store.app.bucket]\nlogs = {{ entries = \"logs/*\", ttl = \"7d\", protect = \"manual-*\" }}\n\
             talks = {{ entries = \"talks/*.json\", companions = \"{{stem}}\", ttl = \"7d\", class = \"history\" }}\n{}",
            if overlaps { "all = { entries = \"talks/\", ttl = \"1d\" }" } else { "" }
        );
        self.run(&format!("cd; mkdir -p .config/gleaner app/logs/run app/talks/a app/talks/memory; echo '{config}' > .config/gleaner/config.toml; cd app"));
        self.run("mkdir -p ~/.claude/todos; echo @ > ~/.claude/todos/my-plan.md");
        self.run("echo log > logs/old; echo log > logs/run/log; echo @ > logs/manual-1; echo @ > talks/memory/notes");
        let logs = ["old", "run"].map(|name| self.home.join("app/logs").join(name));
        self.remade.extend(logs.clone());
        let is_spared = random.bool();
        self.run(if is_spared { "echo @ > logs/run/manual-2" } else { "" });
        self.residue.extend(logs.into_iter().take(if is_spared { 1 } else { 2 }));
        if self.takes_history && !overlaps {
            self.run("echo talk > talks/a.json; echo result > talks/a/tool");
            self.residue.extend(["a.json", "a"].map(|name| self.home.join("app/talks").join(name)));
        } else {
            self.run("echo @ > talks/a.json; echo @ > talks/a/tool");
        }
    }
}
