//! Virtual environments made, collected and restored with the real uv, Poetry and pip.

use crate::strays::shelved;
use crate::workshop::Workshop;

/// Writes a wheel for each `NAME-VERSION`. As a build back end, it writes an editable one.
pub const WHEELS: &str = r#"
import os, sys, zipfile
def wheel(folder, name, version, files):
    info, file = f"{name}-{version}.dist-info", f"{name}-{version}-py3-none-any.whl"
    files[f"{info}/METADATA"] = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    files[f"{info}/WHEEL"] = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])
    with zipfile.ZipFile(os.path.join(folder, file), "w") as archive:
        for path, text in files.items():
            archive.writestr(path, text)
    return file
def build_editable(folder, config_settings=None, metadata_directory=None):
    name = os.path.basename(os.getcwd())
    return wheel(folder, name, "1.0", {f"{name}.pth": os.getcwd()})
if __name__ == "__main__":
    for name, version in (word.split("-") for word in sys.argv[1:]):
        wheel(os.environ["PACKAGES"], name, version, {f"{name}.py": ""})
"#;

fn workshop() -> Workshop {
    let shop = Workshop::new();
    shop.tree.write("wheels.py", WHEELS);
    shop.shell("python3 wheels.py base-1.0 base-2.0 extra-1.0 other-1.0 dev-1.0 hand-1.0 hand-2.0 loose-1.0");
    shop
}

/// The interpreter and the packages, as that interpreter sees them.
fn contents(shop: &Workshop, venv: &str) -> String {
    shop.shell(&format!(
        "{venv}/bin/python -B -c 'import sys, importlib.metadata as m
print(*sys.version_info[:2], *sorted(f\"{{d.name}}-{{d.version}}\" for d in m.distributions() if d.name not in (\"pip\", \"setuptools\")))'"
    ))
}

fn add_member(shop: &Workshop, name: &str, rest: &str) {
    let build = "[build-system]\nrequires = []\nbuild-backend = 'wheels'\nbackend-path = ['.']";
    let member = shop.tree.folder(format!("libs/{name}")).write("wheels.py", WHEELS);
    member.write(
        "pyproject.toml",
        format!("{build}\n[project]\nname = '{name}'\nversion = '1.0'\n{rest}"),
    );
}

const PROJECT: &str = "[project]\nname = 'shop'\nversion = '1'\nrequires-python = '>=3.9'\ndependencies = ['base<2']
optional-dependencies = { fast = ['extra'], unused = ['other'] }\n[dependency-groups]\ndev = ['dev']\n";

/// A shell in which another environment is active, and `python3` is not the project's.
const ELSEWHERE: &str =
    "export VIRTUAL_ENV=~/active UV_PROJECT_ENVIRONMENT=~/active PIP_TARGET=~/active/target
export PATH=~/active/bin:~/wrong:$PATH UV_PYTHON=~/wrong/python3 CONDA_PREFIX=~/active";

/// Restores from that shell, and checks that its environment is untouched.
fn restore_from_elsewhere(shop: &Workshop) {
    shop.shell("python3 -m venv --without-pip ~/active");
    shop.home.folder("wrong").script("python3", "exit 9");
    let before = shop.home.folder("active").snapshot();
    shop.restore_after(ELSEWHERE).exits(0);
    before.assert_same(&shop.home.folder("active").snapshot());
}

#[test]
#[ignore = "needs uv"]
fn uv_brings_back_the_extras_the_interpreter_and_what_was_installed_by_hand() {
    for (sync, expected) in [
        ("--all-extras", "3 12 base-1.0 dev-1.0 extra-1.0 hand-1.0 loose-1.0 other-1.0"),
        ("--extra fast --no-dev", "3 12 base-1.0 extra-1.0 hand-1.0 loose-1.0"),
    ] {
        let shop = workshop();
        shop.tree.write("pyproject.toml", PROJECT);
        shop.shell(&format!(
            "mv $PACKAGES/loose* ~; uv sync -p python3.12 {sync}; uv pip install hand==1.0 ~/loose*"
        ));
        assert_eq!(contents(&shop, ".venv"), expected);
        shop.collect(&[".venv"]);
        restore_from_elsewhere(&shop);
        assert_eq!(contents(&shop, ".venv"), expected);
    }
}

#[test]
#[ignore = "needs uv"]
fn a_package_that_cannot_be_had_is_named_and_keeps_no_other_away() {
    let shop = workshop();
    shop.tree.write("pyproject.toml", PROJECT);
    shop.shell("uv sync -p python3.12; uv pip install hand==1.0 loose; mv $PACKAGES/hand-1.0* ~");
    shop.collect(&[".venv"]);
    shop.restore().complains(1, "is not as it was: hand 1.0 is missing\n");
    assert_eq!(contents(&shop, ".venv"), "3 12 base-1.0 dev-1.0 loose-1.0");
}

#[test]
#[ignore = "needs uv"]
fn a_new_lockfile_decides_its_own_packages_and_no_others() {
    let shop = workshop();
    shop.tree.write("pyproject.toml", PROJECT);
    shop.shell("uv sync -p python3.12 --extra fast; uv pip install hand==1.0");
    shop.collect(&[".venv"]);
    shop.tree
        .write("pyproject.toml", PROJECT.replace("base<2", "base>=2").replace("['dev']", "[]"));
    shop.shell("uv lock");
    shop.restore().exits(0);
    assert_eq!(contents(&shop, ".venv"), "3 12 base-2.0 extra-1.0 hand-1.0");
}

#[test]
#[ignore = "needs uv"]
fn a_uv_workspace_has_the_members_that_it_had() {
    for (sync, expected) in [
        ("--all-packages", "3 12 api-1.0 base-1.0 dev-1.0 hand-2.0 loose-1.0 web-1.0"),
        ("--package api", "3 12 api-1.0 hand-2.0"),
    ] {
        let shop = workshop();
        shop.tree
            .write("pyproject.toml", format!("{PROJECT}[tool.uv.workspace]\nmembers = ['libs/*']"));
        add_member(&shop, "api", "dependencies = ['hand']");
        add_member(&shop, "web", "dependencies = ['loose']");
        shop.shell(&format!("uv sync -p python3.12 {sync}"));
        assert_eq!(contents(&shop, ".venv"), expected);
        shop.collect(&[".venv"]);
        shop.restore().exits(0);
        assert_eq!(contents(&shop, ".venv"), expected);
    }
}

#[test]
#[ignore = "needs uv"]
fn with_no_lockfile_the_notes_alone_bring_an_environment_back() {
    let shop = workshop();
    shop.tree.write("pyproject.toml", "[tool.ruff]");
    add_member(&shop, "api", "");
    shop.shell("uv venv -p python3.12; uv pip install base==1.0 --editable libs/api");
    shop.collect(&[".venv"]);
    shop.restore().exits(0);
    assert_eq!(contents(&shop, ".venv"), "3 12 api-1.0 base-1.0");
    assert!(shop.tree.has(".venv/lib/python3.12/site-packages/api.pth"));
}

#[test]
#[ignore = "needs Python"]
fn pip_installs_the_requirements_that_were_installed_at_the_versions_that_were_there() {
    let shop = workshop();
    shop.tree
        .write("requirements-cpu.txt", "base==1.0\nhand\n")
        .write("requirements-gpu.txt", "base==2.0\nextra");
    shop.tree.write("requirements-dev.txt", "# Tools\ndev>=1");
    add_member(&shop, "api", "");
    shop.shell(
        "python3.12 -m venv venv; venv/bin/pip install hand==1.0 loose -r requirements-cpu.txt -r requirements-dev.txt --editable libs/api",
    );
    shop.collect(&["venv"]);
    restore_from_elsewhere(&shop);
    assert_eq!(contents(&shop, "venv"), "3 12 api-1.0 base-1.0 dev-1.0 hand-1.0 loose-1.0");
}

fn poetry_workshop() -> Workshop {
    let shop = workshop();
    let wheel = |name| {
        format!("{name} = {{ path = '{}/{name}-1.0-py3-none-any.whl' }}", shop.packages.display())
    };
    let project = format!(
        "[tool.poetry]\npackage-mode = false\n[tool.poetry.dependencies]\npython = '>=3.9'\n{}
         [tool.poetry.group.dev.dependencies]\n{}
         [tool.poetry.group.docs]\noptional = true\n[tool.poetry.group.docs.dependencies]\n{}",
        wheel("base"),
        wheel("dev"),
        wheel("extra")
    );
    shop.tree.write("pyproject.toml", project);
    shop
}

#[test]
#[ignore = "needs Poetry"]
fn poetry_fills_the_folder_that_went_and_neither_the_active_nor_its_cached_environment() {
    let shop = poetry_workshop();
    shop.shell(
        "python3.12 -m venv --without-pip venv; VIRTUAL_ENV=$PWD/venv poetry install --with docs --without dev
         uv pip install -p venv hand==1.0; poetry env use python3.12",
    );
    shop.collect(&["venv"]);
    let cached = shop.home.folder(".cache/pypoetry/virtualenvs");
    let before = cached.snapshot();
    restore_from_elsewhere(&shop);
    assert_eq!(contents(&shop, "venv"), "3 12 base-1.0 extra-1.0 hand-1.0");
    before.assert_same(&cached.snapshot());
    assert!(cached.has("envs.toml") && !shop.tree.has(".venv"));
}

#[test]
#[ignore = "needs Poetry"]
fn an_interpreter_that_is_gone_is_named() {
    let shop = poetry_workshop();
    shop.shell(
        "python3.12 -m venv --without-pip .venv; poetry install
         mv .venv/lib/python3.12 .venv/lib/python3.1; sed -i.old 's/= 3.12/= 3.1/' .venv/pyvenv.cfg
         sed -i.old 's|^home.*|home = /absent|' .venv/pyvenv.cfg; rm .venv/pyvenv.cfg.old
         mkdir ~/only; ln -s \"$(command -v python3.12)\" ~/only/python3
         ln -s \"$(command -v poetry)\" ~/only",
    );
    shop.collect(&[".venv"]);
    let ran = shop.restore_after("PATH=~/only:/usr/bin:/bin");
    ran.complains(1, "the interpreter was python3.1 and is python3.12\n");
    assert_eq!(contents(&shop, ".venv"), "3 12 base-1.0 dev-1.0");
}

#[test]
#[ignore = "needs uv"]
fn a_fork_and_a_package_that_only_a_comment_names_come_back_whatever_became_of_the_lockfile() {
    for requirements in ["base==1.0\n# hand is optional\n", "base==1.0\n"] {
        let shop = workshop();
        shop.tree.write("requirements.txt", "base==1.0\n# hand is optional\n");
        shop.shell(
            "cp $PACKAGES/base-1.0* ~; uv venv -p python3.12; uv pip install ~/base* hand==1.0",
        );
        shop.collect(&[".venv"]);
        shop.tree.write("requirements.txt", requirements);
        shop.restore().exits(0);
        assert_eq!(contents(&shop, ".venv"), "3 12 base-1.0 hand-1.0");
        assert!(
            shop.tree.has(".venv/lib/python3.12/site-packages/base-1.0.dist-info/direct_url.json")
        );
    }
}

#[test]
#[ignore = "needs uv"]
fn a_bare_environment_neither_hides_the_record_nor_replaces_its_notes() {
    for is_asked_first in [true, false] {
        let shop = workshop();
        shop.tree.write("requirements.txt", "base==1.0");
        shop.shell("uv venv -p python3.12; uv pip install base==1.0 hand==1.0");
        shop.collect(&[".venv"]);
        shop.shell("uv venv -p python3.12");
        shop.home.run(&["apply", "--yes"]).exits(0);
        if is_asked_first {
            shop.restore().complains(1, "hand 1.0 is missing");
        }
        shop.collect(&[".venv"]);
        shop.restore().exits(0);
        assert_eq!(contents(&shop, ".venv"), "3 12 base-1.0 hand-1.0");
    }
}

#[test]
#[ignore = "needs uv"]
fn a_project_that_has_joined_a_workspace_is_not_synced_into_the_roots_environment() {
    let shop = workshop();
    shop.tree
        .write("pyproject.toml", PROJECT)
        .write("api/pyproject.toml", PROJECT.replace("shop", "api"));
    shop.shell("uv sync -p python3.12; uv pip install hand==1.0; cd api; uv sync -p python3.12");
    shop.tree.write(".venv/notes.md", "mine");
    shop.collect(&["api/.venv"]);
    shop.tree.write("pyproject.toml", format!("{PROJECT}[tool.uv.workspace]\nmembers = ['api']"));
    shop.shell("uv lock");
    shop.restore().exits(0);
    assert_eq!(contents(&shop, ".venv"), "3 12 base-1.0 dev-1.0 hand-1.0");
}

#[test]
#[ignore = "needs Python"]
fn pip_puts_a_fork_in_the_place_of_its_original() {
    let shop = workshop();
    shop.tree.write("requirements.txt", "base==1.0");
    shop.shell("cp $PACKAGES/base-1.0* ~; python3 -m venv .venv; .venv/bin/pip install ~/base*");
    shop.collect(&[".venv"]);
    shop.restore().exits(0);
    shop.shell("ls .venv/lib/*/site-packages/base-1.0.dist-info/direct_url.json");
}

#[test]
#[ignore = "needs Pipenv"]
fn pipenv_installs_the_categories_that_were_installed() {
    let shop = workshop();
    let wheel = |name: &str| {
        format!(
            "{name} = {{ file = 'file://{}/{name}-1.0-py3-none-any.whl' }}",
            shop.packages.display()
        )
    };
    let [base, dev, docs] = ["base", "dev", "extra"].map(wheel);
    shop.tree
        .write("Pipfile", format!("[packages]\n{base}\n[dev-packages]\n{dev}\n[docs]\n{docs}"));
    shop.shell("PIPENV_VENV_IN_PROJECT=1 pipenv install --categories packages,docs");
    let before = contents(&shop, ".venv");
    assert!(before.ends_with(" base-1.0 extra-1.0"), "{before}");
    shop.collect(&[".venv"]);
    shop.packages.remove("dev-1.0-py3-none-any.whl");
    restore_from_elsewhere(&shop);
    assert_eq!(contents(&shop, ".venv"), before);
}

#[test]
#[ignore = "needs uv"]
fn a_wheel_that_the_lockfile_needs_and_that_is_gone_keeps_no_other_package_away() {
    for install in [
        "uv add -p python3.12 ~/loose*; uv sync",
        "rm pyproject.toml; (echo base==1.0; echo dev; ls ~/loose*) > requirements.txt
         python3 -m venv .venv; .venv/bin/pip install -r requirements.txt",
    ] {
        let shop = workshop();
        shop.tree.write("pyproject.toml", PROJECT);
        shop.shell(&format!("mv $PACKAGES/loose* ~; {install}"));
        assert_eq!(contents(&shop, ".venv"), "3 12 base-1.0 dev-1.0 loose-1.0");
        shop.shell("rm ~/loose*");
        shop.collect(&[".venv"]);
        shop.restore().exits(0);
        assert_eq!(contents(&shop, ".venv"), "3 12 base-1.0 dev-1.0 loose-1.0");
    }
}

/// An environment with `dep`, which pip has cloned from a repository in the home.
fn with_a_clone(install: &str) -> Workshop {
    let shop = workshop();
    add_member(&shop, "dep", "");
    shop.shell(&format!(
        "mv libs/dep ~; (cd ~/dep; echo 'at = 1' > dep.py; git init -q; git add .; git commit -qm One)
         echo \"-e git+file://$HOME/dep#egg=dep\" > wanted; touch requirements.txt
         python3 -m venv .venv; {install}; .venv/bin/python -c 'import dep'"
    ));
    shop
}

#[test]
#[ignore = "needs pip"]
fn the_clone_that_pip_made_goes_and_comes_back_at_its_commit() {
    for install in [
        ".venv/bin/pip install -r wanted",
        "mv wanted requirements.txt; .venv/bin/pip install -r requirements.txt",
    ] {
        let shop = with_a_clone(install);
        shop.collect(&[".venv"]);
        assert_eq!(shelved(&shop.home), [""; 0]);
        shop.shell("cd ~/dep; echo 'at = 2' > dep.py; git commit -qam Two");
        shop.restore().exits(0);
        let seen = shop.shell(".venv/bin/python -c 'import dep; print(dep.at, dep.__file__)'");
        assert_eq!(seen, format!("1 {}/.venv/src/dep/dep.py", shop.tree.display()));
    }
}

#[test]
#[ignore = "needs pip"]
fn the_clone_that_pip_made_stays_with_work_in_it_or_without_its_origin() {
    let shop = with_a_clone(".venv/bin/pip install -r wanted");
    for (change, back) in [
        ("echo '# mine' >> dep.py", "git checkout -q ."),
        ("touch notes.md", "rm notes.md"),
        ("mkdir -p docs/_build; touch docs/_build/notes.md", "rm -r docs"),
        ("mkdir -p dep.egg-info; touch dep.egg-info/notes.md", "rm dep.egg-info/notes.md"),
        (
            "echo exit > .git/hooks/pre-push; touch -t 202601010000 .git/description .git/packed-refs",
            "rm -r .git/hooks",
        ),
        (
            "mkdir .git/hooks; echo exit > .git/hooks/pre-push; mv .git/description .git/packed-refs ~",
            "rm -r .git/hooks; mv ~/description ~/packed-refs .git",
        ),
        ("mv ~/dep ~/away", "mv ~/away ~/dep"),
        ("git commit -q --allow-empty -m Mine", "true"),
    ] {
        shop.shell(&format!("cd .venv/src/dep; {change}"));
        let receipt = shop.home.apply(&["--older-than", "0", "--only", "output"]);
        receipt.assert_reason(shop.tree.join(".venv"), "nested-repo");
        shop.shell(&format!("cd .venv/src/dep; {back}"));
    }
}
