//! A home with the residue of a few busy weeks. The README and the manual show gleaner's output in
//! it, so after a change here, run the tests in `tests/cli/manual.rs` and `examples/screenshot.rs`.

use std::time::SystemTime;

use crate::{DAY, Folder, Sandbox};

const MEGABYTE: usize = 1_000_000;

fn install(tree: &Folder, megabytes: usize) -> Folder {
    for package in ["react", "typescript", "vite", "eslint"] {
        let package = tree.folder("node_modules").folder(package);
        package.write("package.json", "{}").fill("dist/index.js", megabytes * MEGABYTE / 4);
    }
    // Outside a repository, only this mark of npm shows that the folder is an output.
    tree.write("node_modules/.package-lock.json", "{}")
}

fn compile(tree: &Folder, megabytes: usize) -> Folder {
    tree.with_outputs().fill("target/debug/deps/libserde.rlib", megabytes * MEGABYTE)
}

pub fn populate(sandbox: &Sandbox) {
    let shop = install(&sandbox.repository("code/shop"), 8);
    let claude = |name: &str| {
        shop.worktree(
            format!("code/shop/.claude/worktrees/{name}"),
            Some(&format!("worktree-{name}")),
        )
    };
    shop.write(".git/info/exclude", ".claude/\n");
    let engine = sandbox.repository("code/engine");
    let api = sandbox.repository("code/api").write("pyproject.toml", "[project]\nname = \"api\"\n");
    api.write("uv.lock", "version = 1\n")
        .write("app.py", "")
        .write(".gitignore", ".venv\n__pycache__\n")
        .commit("Add the API");

    let checkout = install(&claude("checkout"), 46)
        .write("cart.js", "// unfinished\n")
        .commit("Start the cart");
    let search =
        install(&shop.worktree(".cursor/worktrees/shop/search", Some("cursor/search")), 31);
    let parser = install(&compile(&engine.worktree(".codex/worktrees/a1b2/engine", None), 72), 12);
    let wallet = compile(&engine.worktree(".codex/worktrees/c3d4/engine", None), 24);
    wallet.write("target/deploy/wallet-keypair.json", "[1, 2, 3]");
    let auth = api.worktree(".local/share/opencode/worktree/9f3c/auth", Some("opencode/auth"));
    auth.write(".venv/pyvenv.cfg", "home = /usr/bin\n")
        .fill(".venv/lib/site-packages/numpy.so", 19 * MEGABYTE);
    auth.fill("__pycache__/app.pyc", 30_000);
    let session = sandbox.folder(".codeaf/v3/projects/shop/0123456789abcdef");
    session.write("transcript.jsonl", "{}\n").write("artifacts/report.md", "# Findings\n");
    session.write("meta.json", "{}").write("tasks.json", r#"{"nodes": [{"state": "done"}]}"#);
    install(&session.folder("trees/audit").with_projects(), 27);
    let demo = install(&claude("demo"), 14);
    shop.git(["worktree", "lock", "--reason", "demo on Friday", &demo.to_string_lossy()]);
    let landed = install(&claude("login"), 38).write("login.js", "// done\n").commit("Add login");
    // With the branch's own message, a squash within the same second would be the same commit.
    shop.shell(
        "git merge -q --squash worktree-login; git commit -qm 'Squash login'; git branch claude/typo",
    );
    let today = install(&claude("today"), 22);

    shop.worktree("code/shop-hotfix", Some("hotfix")).fill("orders.sql", 6 * MEGABYTE);

    // No profile knows this folder.
    let leak = sandbox.folder(".claude/paste-spool");
    for number in 0..40 {
        leak.fill(format!("chunk-{number}.bin"), MEGABYTE / 2);
    }

    let logs = sandbox.folder(".claude/debug");
    for session in 0..6 {
        logs.fill(format!("5fcd821d-883e-4449-b814-{session:012x}.txt"), 3 * MEGABYTE);
    }
    let talk = sandbox.folder(".claude/projects/-code-shop").write(
        "9f3c07aa-51d2-4c6e-8b1f-0a7e3d52c9b4.jsonl",
        "{\"role\": \"user\"}\n".repeat(200_000),
    );

    sandbox.age(21);
    talk.age(120);
    for (tree, days) in
        [(&checkout, 12), (&search, 4), (&parser, 9), (&wallet, 16), (&auth, 6), (&landed, 19)]
    {
        tree.age(days);
    }
    today.write("cart.js", "// being written\n").date_all(SystemTime::now() - DAY / 8);
}
