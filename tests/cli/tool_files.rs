//! A tool's own file does not keep a tree, and anything of the user's in such a file does.

use crate::strays::shelved;
use crate::support::Home;
use crate::workshop::Workshop;

const ID: &str = "3bab4577-3c7a-4c77-abeb-fd558a091b6b";

#[test]
fn what_agents_write_into_a_tree_goes_with_it_and_comes_back_with_undo() {
    let lock =
        format!(r#"{{"sessionId":"{ID}","pid":7,"procStart":"9","acquiredAt":1777700753311}}"#);
    let package = |more: &str| {
        format!(
            "{{\n  \"dependencies\": {{\n    \"@opencode-ai/plugin\": \"1.1.42\"{more}\n  }}\n}}"
        )
    };
    let allowing = |commands: &str| format!(r#"{{"permissions": {{"allow": [{commands}]}}}}"#);
    // The file, what its tool writes, and what a person has made of it.
    let files = [
        (".bashrc", "", "alias up='make up'"),
        ("web/.codex", "", "notes"),
        (".context/todos.md", "", "- call Ann"),
        (".qwen-session", ID, &format!("{ID}\nresume on Friday")),
        (".venv", "/home/a/.local/share/virtualenvs/shop-Eos0q82h\n", "# try 3.13\n/opt/env"),
        (".claude/scheduled_tasks.lock", &lock, "mine"),
        (".claude/settings.local.json", &allowing(r#""ls""#), &allowing(r#""ls", "deploy""#)),
        (".opencode/.gitignore", "node_modules\npackage.json\nbun.lock\n.gitignore", "plans/"),
        (".opencode/package.json", &package(""), &package(",\n    \"zod\": \"4.0.0\"")),
        (".opencode/bun.lock", r#"{"lockfileVersion": 1}"#, "mine"),
    ];
    let home = Home::new();
    home.repository.write(".claude/settings.local.json", allowing(r#""make", "ls""#));
    let going = home.repository.worktree(".codex/worktrees/going/shop", None);
    let mut kept = vec![home.tree("elsewhere").write("docs/config", "")];
    for (number, (file, tools, users)) in files.iter().enumerate() {
        going.write(file, tools);
        kept.push(home.tree(&number.to_string()).write(file, users));
    }
    home.age(40);
    let receipt = home.apply(&[]);
    receipt.assert_outcome(&going, "removed", "");
    for tree in &kept {
        receipt.assert_reason(tree, "unsaved");
    }
    home.run(&["undo", "--yes"]).exits(0);
    for (file, tools, _) in files {
        assert_eq!(going.read(file), tools);
    }
}

#[test]
#[ignore = "needs Go"]
fn a_program_that_go_built_from_the_tree_does_not_keep_it_and_any_other_does() {
    let shop = Workshop::new();
    let main = "package main\nfunc main() {}\n";
    shop.tree.write("go.mod", "module example.com/shop/v2\ngo 1.22\n").write("main.go", main);
    shop.tree
        .write("cmd/server/main.go", main)
        .write("Makefile", "# Replaces the old one.\nrelease:\n\tgo build -o bin/api");
    shop.tree.commit("Add").git(["branch", "kept"]);
    shop.home.folder("other").write("go.mod", "module example.org/tool").write("main.go", main);
    shop.shell("go build; go build main.go; go build -o bin/ ./cmd/server; make");
    for (make, file) in [
        ("cp shop shop-before-the-fix", "shop-before-the-fix"),
        ("cp shop old", "old"),
        ("mkdir release; cp shop release", "release"),
        ("mkdir bin/v1; cp shop bin/v1", "bin/v1"),
        ("go build -C ~/other -o $PWD/tool", "tool"),
        ("cp /bin/sh server", "server"),
        ("mkdir cmd/try; cp main.go cmd/try; go build ./cmd/try; rm -r cmd/try", "try"),
    ] {
        shop.shell(make);
        shop.home.scan(&["--older-than", "0"]).assert_reason(&shop.tree, "unsaved");
        shop.tree.remove(file);
    }
    shop.home.apply(&["--older-than", "0"]).assert_outcome(&shop.tree, "removed", "");
}

#[test]
#[ignore = "needs Pipenv and coverage.py"]
fn what_pipenv_and_coverage_write_does_not_keep_a_tree() {
    let shop = Workshop::new();
    shop.tree
        .write("Pipfile", "[packages]\n")
        .write("app.py", "print(1)")
        .write(".gitignore", ".coverage");
    shop.tree.commit("Add").git(["branch", "kept"]);
    shop.shell("pipenv --python 3.12; coverage run app.py; coverage xml; coverage html");
    assert!(shop.tree.join(".venv").is_file());
    shop.home.scan(&["--older-than", "0"]).assert_reason(&shop.tree, "reproducible");

    shop.tree.write("htmlcov/gaps.md", "mine");
    shop.home.apply(&["--older-than", "0"]).assert_outcome(&shop.tree, "removed", "");
    assert_eq!(shelved(&shop.home), ["gaps.md"]);
}
