//! Trees that are used, though never modified: something points into them.

use gleaner_testkit::Folder;

use crate::support::{Home, Ran};

const SITE: &str = "lib/python3.12/site-packages";

/// For each (file, content), a tree for which `@` stands. The content `-> path` makes a link.
fn point(home: &Home, cases: &[(&str, &str)]) -> Vec<Folder> {
    let make = |(number, (file, content)): (usize, &(&str, &str))| {
        // A space and a quote, which every form has to get past.
        let tree = home.tree(&format!("it's {number}"));
        let file = file.replace("SITE", SITE);
        let content = content.replace('@', tree.to_str().unwrap());
        match content.strip_prefix("-> ") {
            Some(target) => home.folder("").symlink(file, target),
            None => home.folder("").write(file, content),
        };
        tree
    };
    cases.iter().enumerate().map(make).collect()
}

#[test]
fn each_kind_of_pointer_holds_its_tree_and_is_named() {
    let cases = [
        (".claude/skills/review", "-> @/src"),
        (".claude/skills/whole", "-> @"),
        (".codex/skills/team/review", "-> @/src"),
        (".claude.json", r#"{"mcpServers": {"a": {"command": "@/target/debug/shop"}}}"#),
        (".claude/settings.json", r#"{"hooks": {"Stop": [{"command": "node \"@/hook.js\""}]}}"#),
        (".codex/config.toml", "[mcp_servers.a]\ncommand = 'node'\nargs = [\"@/src/a.js\"]"),
        (".gemini/settings.json", "// Mine\n{\"mcpServers\": {\"a\": {\"cwd\": \"@\"}},}"),
        ("code/shop/.mcp.json", "\u{feff}{\"mcpServers\": {\"a\": {\"args\": [\"--dir=@\"]}}}"),
        ("code/shop/.venv/SITE/__editable__.app-0.1.pth", "@/src\r\n"),
        (
            "code/shop/api/v2/.venv/SITE/__editable___app_finder.py",
            "MAPPING = {\"app\": \"@/src\"}",
        ),
        (".local/share/uv/tools/app/SITE/_app.pth", "@"),
        (".npm-global/lib/node_modules/app", "-> @"),
        (".npm-global/lib/node_modules/@team/app", "-> @"),
        (".config/yarn/link/app", "-> @"),
        ("code/shop/.git/hooks/pre-commit", "#!/bin/sh\n\"@/node_modules/left-pad/index.js\""),
        (".gitconfig", "[core]\n\thookspath = @/.githooks"),
        (
            ".config/systemd/user/app.service",
            "[Service]\nExecStart=/usr/bin/env \\\n  \"@/target/debug/shop\"",
        ),
        (".config/systemd/user/b.service.d/here.conf", "[Service]\nWorkingDirectory=@"),
        (".config/systemd/user/linked.service", "-> @/src/main.rs"),
        ("Library/LaunchAgents/app.plist", "<array><string>@/target/debug/shop</string></array>"),
        (".local/bin/shop", "#!/bin/sh\nexec \"@/target/debug/shop\""),
        (".zshrc", "export PATH=\"@/target/debug:$PATH\""),
        ("code/shop/go.work", "use \"@\""),
        (".config/mine/jobs.txt", "nightly @/src"),
    ];
    let home = Home::new();
    home.write_config("references = ['~/.config/mine/*.txt']");
    home.folder("").write(".npmrc", "fund=false\nprefix = ${HOME}/.npm-global\n");
    home.repository.write("api/v2/pyproject.toml", "");
    let trees = point(&home, &cases);
    let receipt = home.collect(&[]);
    for (tree, (file, _)) in trees.iter().zip(cases) {
        receipt.assert_reason(tree, "linked");
        let detail = receipt.item(tree)["detail"].as_str().unwrap();
        assert!(detail.contains(&file.replace("SITE", SITE)), "{file}: {detail}");
        assert!(tree.has("target") && tree.has("node_modules"));
    }
    let why = home.run_on(&["why"], &trees[3]).exits(0).stdout;
    assert!(why.contains("~/.claude.json names"), "{why}");
}

#[test]
fn so_do_the_path_a_crontab_a_relative_path_and_a_way_through_a_link() {
    let home = Home::new();
    let trees = ["path", "cron", "through", "tool"].map(|name| home.tree(name));
    let hooks = home.repository.finished_worktree("code/shop/.claude/worktrees/hooks");
    home.repository.git(["config", "core.hooksPath", ".claude/worktrees/hooks/.githooks"]);
    let tools = home.folder("../tools").symlink("shop", trees[3].join("target/debug/shop"));
    tools.script("crontab", "echo '0 3 * * * cd $HOME/.codex/worktrees/cron/shop && make'");
    home.folder("").symlink("current", &trees[2]).write(".profile", ". ~/current/src/main.rs");
    home.age(15);
    let inherited = std::env::var("PATH").unwrap();
    let path = format!("{}/target/debug:{}:{inherited}", trees[0].display(), tools.display());
    let receipt = Ran::of(home.gleaner().env("PATH", path).args(["apply", "--yes", "--json"]))
        .exits(0)
        .json();
    let pointers = ["$PATH", "crontab -l", ".profile", "tools/shop", ".git/config"];
    for (tree, pointer) in trees.iter().chain([&hooks]).zip(pointers) {
        receipt.assert_reason(tree, "linked");
        assert!(receipt.item(tree)["detail"].as_str().unwrap().contains(pointer), "{pointer}");
    }
    assert!(!home.ordinary.exists());
}

#[test]
fn a_file_that_is_sourced_or_run_is_read_in_its_turn() {
    let cases = [
        (".aliases", "alias shop=\"@/target/debug/shop\"\n. ~/.zshrc"),
        ("dots/zsh/work.zsh", "PATH=\"@/target/debug:$PATH\""),
        ("dots/lib/deep", "cd \"@\""),
        ("jobs/nightly", "#!/bin/sh\ncd \"@\" && make"),
        ("jobs/serve.sh", "exec \"@/target/debug/shop\""),
        (".config/shop.env", "ROOT=@"),
        ("code/shop/tools/env", "export TOOL=\"@/src\""),
    ];
    let home = Home::new();
    let mut trees = point(&home, &cases);
    trees.push(home.tree("by-variable"));
    let version = home.folder(".local/share/claude/versions").script("2.0.1", "");
    version.script("2.0.2", "").script("2.1.0", "");
    let zshrc =
        "HISTFILE=~/.zsh_history\n[ -f ~/.aliases ] && source ~/.aliases\nexport DOTS=$HOME/dots
        for file in $DOTS/zsh/*.zsh; do . \"$file\"; done; . $DOTS/lib/first
        POOL=~/.codex/worktrees; alias api=$POOL/by-variable/shop/target/debug/shop";
    home.folder("")
        .write(".zshrc", zshrc)
        .write(".zsh_history", format!("cd {}", home.ordinary.display()))
        .write(
            "dots/lib/first",
            ". \"$(dirname \"$0\")/deep\"\nalias old=~/.local/share/claude/versions/2.0.1",
        )
        .symlink(".local/bin/claude", version.join("2.1.0"))
        .chmod("jobs/nightly", 0o755)
        .write(
            ".config/systemd/user/a.service",
            "ExecStart=%h/jobs/nightly\nEnvironmentFile=-%h/.config/shop.env",
        )
        .write(
            ".claude.json",
            r#"{"mcpServers": {"a": {"command": "bash", "args": ["~/jobs/serve.sh"]}}}"#,
        )
        .write("code/shop/.envrc", "source_env tools/env");
    let receipt = home.collect(&[]);
    for (tree, file) in trees.iter().zip(cases.iter().map(|(file, _)| *file).chain([".zshrc"])) {
        receipt.assert_reason(tree, "linked");
        assert!(receipt.item(tree)["detail"].as_str().unwrap().contains(file), "{file}");
    }
    assert!(version.has("2.0.1") && !version.has("2.0.2"));
}

#[test]
fn sourcing_all_the_files_of_a_folder_reads_no_history() {
    let home = Home::new();
    let trees = point(&home, &[("dots/aliases", "alias shop=@/target/debug/shop")]);
    let folder = home.folder("");
    folder.write("dots/load", r#"for file in "$(dirname "$0")"/*; do . "$file"; done"#);
    folder.write(".bashrc", ". ~/dots/load");
    for record in [".bash_history", "nohup.out", "dots/.history"] {
        folder.write(record, format!("cd {}", home.ordinary.display()));
    }
    home.collect(&[]).assert_reason(&trees[0], "linked");
    assert!(!home.ordinary.has("target"));
}

#[test]
fn a_link_holds_also_from_a_hidden_folder_or_from_software_in_no_working_copy() {
    let cases = [
        (".config/nvim/pack/mine/start/plugin", "-> @"),
        (".vscode/extensions/mine", "-> @"),
        (".docker/cli-plugins/docker-shop", "-> @/target/debug/shop"),
        (".local/share/gh/extensions/gh-shop", "-> @"),
        ("scratch/node_modules/shop", "-> @"),
    ];
    let home = Home::new();
    let trees = point(&home, &cases);
    for record in [
        ".local/state/mise/tracked-configs/1",
        ".pnpm-store/v10/projects/1",
        ".cache/a/last",
        ".local/share/rtx/tracked-config-files/1",
        ".local/share/mise/trusted-configs/1",
    ] {
        home.folder("").symlink(record, home.ordinary.join("package.json"));
    }
    let receipt = home.collect(&[]);
    for (tree, (file, _)) in trees.iter().zip(cases) {
        receipt.assert_reason(tree, "linked");
        assert!(receipt.item(tree)["detail"].as_str().unwrap().contains(file), "{file}");
    }
}

#[test]
fn a_record_that_a_tool_has_been_there_holds_nothing() {
    let home = Home::new();
    let trees = point(
        &home,
        &[
            (
                ".claude.json",
                r#"{"projects": {"@": {"last": "@/src", "mcpServers": {"own": {"command": "@/src/a"}}}}}"#,
            ),
            (".claude/settings.json", r#"{"permissions": {"allow": ["Read(@/**)"]}}"#),
            (".claude/history.jsonl", r#"{"project": "@"}"#),
            (".codex/config.toml", "[projects.\"@\"]\ntrust_level = 'trusted'"),
            (".gitconfig", "[safe]\n\tdirectory = @"),
            (".bash_history", "cd @"),
            (".bashrc", "# export PATH=@/target/debug\nexport PATH=\"@-other/bin\""),
            (".claude/skills/gone", "-> @/absent"),
            ("code/shop/.git/hooks/pre-push.sample", "@/src"),
        ],
    );
    let own = home.tree("own").write("requirements.txt", "").commit("Python");
    own.git(["branch", "python"]);
    own.write(".venv/pyvenv.cfg", "").write(format!(".venv/{SITE}/app.pth"), own.to_str().unwrap());
    let receipt = home.collect(&[]);
    for tree in trees.iter().chain([&own]) {
        assert!(!tree.exists(), "{}", receipt.item(tree));
    }
}

#[test]
fn a_damaged_file_holds_only_what_it_names_and_an_unreadable_one_is_warned_of() {
    let home = Home::new();
    let trees = point(&home, &[(".claude.json", r#"{"mcpServers": {"a": {"command": "@/src"#)]);
    home.folder("").write(".zshrc", "").chmod(".zshrc", 0).symlink(".bashrc", ".bashrc");
    home.folder("").shell("mkfifo .profile");
    home.drop_privileges();
    let receipt = home.collect(&[]);
    receipt.assert_reason(&trees[0], "linked");
    let warnings = receipt["warnings"].as_array().unwrap();
    assert!(warnings.len() == 2 && warnings[0].to_string().contains(".zshrc"), "{warnings:?}");
    assert!(warnings[1].to_string().contains(".claude.json: Unterminated string"), "{warnings:?}");
}

#[test]
fn half_an_emoji_or_a_comment_does_not_turn_a_list_of_projects_into_pointers() {
    let home = Home::new();
    let trees = point(
        &home,
        &[
            (".claude.json", r#"{"projects": {"@": {"history": ["hi \ud83d"]}}}"#),
            (".gemini/settings.json", "// Mine\n{\"recent\": [\"@\",]}"),
            ("code/shop/.codex/config.toml", "[projects.\"@\"]\ntrust_level ="),
        ],
    );
    let receipt = home.collect(&[]);
    assert!(!trees[0].exists() && !trees[1].exists());
    receipt.assert_reason(&trees[2], "linked");
    let warnings = receipt["warnings"].as_array().unwrap();
    assert!(warnings.len() == 1 && warnings[0].to_string().contains("config.toml"), "{warnings:?}");
}

#[test]
fn any_setting_of_gits_and_any_members_dependency_can_point_into_a_tree() {
    let cases = [
        (".config/git/work", "[core]\n\thooksPath = @/hooks"),
        (".config/git/more", "[alias]\n\tx = !@/a"),
        (".config/git/config", "[core] sshCommand = ssh \\\n -F @/a"),
        ("code/shop/crates/api/Cargo.toml", "[dependencies]\na = { path = \"@\" }"),
        ("code/shop/web/package.json", r#"{"dependencies": {"a": "file:@"}}"#),
    ];
    let home = Home::new();
    let includes = "[includeIf \"gitdir:~/elsewhere/\"]\npath = ~/.config/git/work\npath = .gitconfig\n[include]\npath = .config/git/more";
    let visited = format!("\n[maintenance]\nrepo = {}", home.ordinary.display());
    home.folder("").write(".gitconfig", includes.to_owned() + &visited);
    let trees = point(&home, &cases);
    let (remote, other) = (home.tree("remote"), home.repository("code/other"));
    other.git(["remote", "add", "agent", remote.to_str().unwrap()]);
    // A clone of a main checkout needs nothing that gleaner would take from it.
    let upstream = home.repository("code/upstream").with_outputs();
    other.git(["remote", "add", "origin", upstream.to_str().unwrap()]);
    home.write_config("roots = ['~/code']");
    let receipt = home.collect(&["--checkouts", "--older-than", "7d"]);
    let files = cases.iter().map(|(file, _)| *file).chain(["other/.git/config"]);
    for (tree, file) in trees.iter().chain([&remote]).zip(files) {
        receipt.assert_reason(tree, "linked");
        assert!(receipt.item(tree)["detail"].as_str().unwrap().contains(file), "{file}");
    }
    assert!(!upstream.has("target"), "{}", receipt.item(upstream.join("target")));
}

#[test]
fn a_crontab_that_cannot_be_listed_is_not_an_empty_one() {
    let home = Home::new();
    home.age(15);
    let tools = home.folder("../tools");
    let path = format!("{}:{}", tools.display(), std::env::var("PATH").unwrap());
    for (script, is_empty) in [
        ("echo 'no crontab for me' >&2; exit 1", true),
        ("echo 'You (me) are not allowed to use this program' >&2; exit 1", true),
        (r#"echo "crontab: can't open 'me': No such file or directory" >&2; exit 1"#, true),
        ("echo 'cannot open spool: Input/output error' >&2; exit 1", false),
        ("exec sleep 8", false),
    ] {
        tools.script("crontab", script);
        let plan = Ran::of(home.gleaner().env("PATH", &path).args(["scan", "--json"])).json();
        let item = plan.item(&home.ordinary);
        assert_eq!(item["verdict"] == "reclaim", is_empty, "{script}: {item}");
        assert_eq!(item["detail"].to_string().contains("crontab"), !is_empty, "{script}: {item}");
    }
}

#[test]
fn an_environment_holds_also_from_a_tree_that_the_run_does_not_survey() {
    for environment in ["api/.venv", "api/v2/tools/venv"] {
        let home = Home::new();
        let (held, active) = (home.tree("held"), home.tree("active"));
        let its = active.folder(environment).write("pyvenv.cfg", "home = /usr/bin");
        its.write("bin/python", "").write("bin/activate", "");
        its.write(format!("{SITE}/_api.pth"), held.join("src").to_str().unwrap());
        home.run(&["watch", "--once"]).exits(0);
        let narrowed = home.run_on(&["apply", "--yes", "--json"], &*held).exits(0).json();
        narrowed.assert_reason(&held, "linked");
        assert!(held.has("node_modules") && !home.ordinary.has("node_modules"));
    }
}

#[test]
#[ignore = "needs strace"]
fn a_folder_that_fails_to_list_may_hold_a_link_to_anything() {
    let home = Home::new();
    let held = home.tree("held");
    let hidden = home.tree("other").folder("tools").symlink("engine", held.join("target"));
    home.folder("..").shell(&format!(
        "strace -f -o trace -P {} -e inject=getdents64:error=EIO {} apply --yes {}; grep -q INJECTED trace",
        hidden.display(),
        crate::support::PROGRAM,
        held.display()
    ));
    assert!(held.has("target"));
}
