//! What tools leave outside the trees: in the temp folder, in staging, as old versions and as caches.

use std::path::PathBuf;

use fastrand::Rng;

use crate::generate::World;

const TARGET: &str = "target() { mkdir -p $1/debug/.fingerprint $1/debug/deps; touch $1/.rustc_info.json $1/debug/.cargo-lock; }";

/// Each is a script that runs in the home, what must go afterwards, and what must stay as it is.
/// `@` is a line of work.
const LEAVINGS: &[(&str, &[&str], &[&str])] = &[
    ("target ../tmp/t1", &["../tmp/t1"], &[]),
    ("target ../tmp/t2; echo @ > ../tmp/t2/notes; mkdir ../tmp/t2/doc; echo @ > ../tmp/t2/doc/a", &["../tmp/t2/debug"], &[]),
    ("target ../tmp/t3; echo @ > ../tmp/t3/debug/a-keypair.json", &[], &["../tmp/t3"]),
    ("mkdir -p ../tmp/t4-target/debug; echo @ > ../tmp/t4-target/debug/a", &[], &[]),
    ("target kept; ln -s ~/kept ../tmp/t5", &[], &["kept"]),
    (
        "git clone -q --template= code/shop ../tmp/review; cd ../tmp/review; mkdir node_modules; touch node_modules/.package-lock.json
         echo @ > fix; git add fix; git commit -qm Fix; echo @ > .env",
        &["../tmp/review/node_modules"],
        &["../tmp/review/.git"],
    ),
    (
        "cd ../tmp; touch .0123456789abcdef-00000000.so; mkdir .1123456789abcdef-00000000.so; echo @ > .1123456789abcdef-00000000.so/a; echo @ > libmine.so",
        &["../tmp/.0123456789abcdef-00000000.so"],
        &[],
    ),
    (
        "mkdir -p .codex/.tmp/marketplaces/.staging; cd .codex/.tmp/marketplaces; mkdir marketplace-backup-a; echo @ > marketplace-backup-a/a
         for end in a b; do git clone -q --template= ~/code/shop .staging/marketplace-upgrade-$end; done
         cd .staging/marketplace-upgrade-b; echo @ > fix; git add fix; git commit -qm Fix",
        &[".codex/.tmp/marketplaces/.staging/marketplace-upgrade-a"],
        &[],
    ),
    (
        "mkdir -p .local/bin .local/share/claude/versions; cd .local/share/claude/versions; touch 2.1.10
         echo @ > 2.1.9; echo @ > 2.1.100; echo @ > 2.1.9-mine; ln -s $PWD/2.1.9 ~/.local/bin/claude",
        &[".local/share/claude/versions/2.1.10"],
        &[],
    ),
    (
        "cd code/shop/.git/objects/pack; touch tmp_pack_Xk3Zq9 tmp_pack_rescued.txt",
        &["code/shop/.git/objects/pack/tmp_pack_Xk3Zq9"],
        &["code/shop/.git/objects/pack/tmp_pack_rescued.txt"],
    ),
    ("mkdir -p .codex/leak; echo @ > .codex/leak/a", &[], &[".codex/leak"]),
];

impl World {
    pub fn leavings(&mut self, trees: &[(PathBuf, String)], random: &mut Rng) {
        self.run(TARGET);
        for (script, going, staying) in LEAVINGS.iter().filter(|_| random.u8(..3) == 0) {
            self.run(&format!("cd; {script}"));
            let [going, staying] = [going, staying]
                .map(|paths| paths.iter().map(|path| self.home.join(path)).collect::<Vec<_>>());
            self.remade.extend(going.clone());
            self.residue.extend(going);
            self.untouched.extend(staying);
        }
        for (number, (tree, _)) in trees.iter().enumerate().filter(|_| random.u8(..3) == 0) {
            let base = self.home.join(format!(".cache/bazel/_bazel_me/{number:032x}"));
            self.run(&format!(
                "mkdir -p {0}; printf %s {1} > {0}/DO_NOT_BUILD_HERE",
                base.display(),
                tree.display()
            ));
            if self.residue.contains(tree) {
                self.residue.push(base.clone());
            } else if self.untouched.iter().any(|path| path.starts_with(tree)) {
                self.untouched.push(base.clone());
            }
            self.remade.push(base);
        }
    }
}
