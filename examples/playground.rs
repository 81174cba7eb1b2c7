//! Builds a throwaway home with realistic residue, and a wrapper that runs gleaner inside it.

use gleaner_testkit::{Sandbox, playground, succeed};

#[expect(clippy::disallowed_methods, reason = "this builds gleaner, and is no part of it")]
fn main() {
    let mut build = std::process::Command::new(env!("CARGO"));
    build.current_dir(env!("CARGO_MANIFEST_DIR")).stderr(std::process::Stdio::inherit());
    let messages =
        succeed(build.args(["build", "--bin=gleaner", "--message-format=json-render-diagnostics"]));
    let program = messages.lines().find_map(|line| {
        Some(
            serde_json::from_str::<serde_json::Value>(line).ok()?["executable"]
                .as_str()?
                .to_owned(),
        )
    });

    let root =
        tempfile::TempDir::with_prefix("gleaner-playground-").expect("a temporary folder").keep();
    let sandbox = Sandbox::lasting(&root);
    playground::populate(&sandbox);
    let quote = |path: &std::path::Path| gleaner_core::text::quote(path);
    let wrapper = format!(
        "exec env -i HOME={} TMPDIR={} GLEANER_KEEP_FREE=off PATH=\"$PATH\" TERM=\"$TERM\" NO_COLOR=\"$NO_COLOR\" {} \"$@\"",
        quote(sandbox.home()),
        quote(&sandbox.root().join("tmp")),
        quote(program.expect("cargo names the program").as_ref()),
    );
    sandbox.folder("..").script("gleaner", &wrapper);

    let root = quote(sandbox.root());
    println!("A throwaway home is ready. The wrapper ./gleaner sees nothing outside it.\n");
    println!("  cd {root}");
    println!("  ./gleaner");
    println!("  ./gleaner why home/.codex/worktrees/c3d4/engine");
    println!("  ./gleaner pin home/.cursor/worktrees/shop/search");
    println!("  ./gleaner apply");
    println!("  ./gleaner log");
    println!("  ./gleaner undo\n");
    println!("When you are done: rm -rf {root}");
}
