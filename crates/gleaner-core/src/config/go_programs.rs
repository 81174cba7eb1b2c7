//! Tells a program that `go build` wrote by the record that Go links into it, which `go version -m` shows.

use std::io::Read;
use std::path::Path;

use super::builds::read;

/// How ELF, Mach-O and Windows programs begin.
const MAGIC: [&[u8]; 3] = [b"\x7fELF", b"\xcf\xfa\xed\xfe", b"MZ"];
/// The record's first bytes, up to the name of the main package.
const START: &[u8] = b"\x30\x77\xaf\x0c\x92\x74\x08\x02\x41\xe1\xc1\x07\xe6\xd6\x18\xe6path\t";
/// Stands for the package of a build that was given files.
const FROM_FILES: &str = "command-line-arguments";
const LONGEST_NAME: usize = 1024;
const CHUNK: u64 = 1 << 20;

/// Where a project gives its programs other names than Go would.
const BUILD_FILES: [&str; 5] = ["Makefile", "justfile", "Justfile", "Taskfile.yml", ".air.toml"];
/// Where people tell a build to put its programs.
const USUAL_FOLDERS: [&str; 5] = ["bin", "build", "dist", "out", "tmp"];

/// Whether its package is in a module of `tree` around it, and it has the name and the place that a build
/// gives it. Under another name or in another folder it is a copy that somebody has kept.
pub(super) fn is_built_in(tree: &Path, program: &Path) -> bool {
    let Some(package) = main_package(program) else { return false };
    let Some(name) = program.file_name().and_then(|name| name.to_str()) else { return false };
    let name = name.trim_end_matches(".exe");
    let has_it = |root: &Path| {
        let settings = read(&root.join("go.mod"));
        let module = settings.lines().find_map(|line| line.strip_prefix("module "))?;
        if package == FROM_FILES {
            return Some(program.with_file_name(format!("{name}.go")).is_file());
        }
        let below = Path::new(&package).strip_prefix(module.split_whitespace().next()?).ok()?;
        let mut files = root.join(below).read_dir().ok()?.flatten();
        let folder = program.parent()?.strip_prefix(root).ok()?;
        let is_for_programs =
            |name: &str| USUAL_FOLDERS.contains(&name) || a_build_names(root, name);
        Some(
            files.any(|file| file.path().extension().is_some_and(|its| its == "go"))
                && (default_name(&package) == Some(name) || a_build_names(root, name))
                && (folder == below
                    || folder.iter().all(|it| it.to_str().is_some_and(is_for_programs))),
        )
    };
    let mut above = program.ancestors().skip(1).take_while(|folder| folder.starts_with(tree));
    above.any(|root| has_it(root) == Some(true))
}

/// Whether a build file has `name` in a command or a setting. Comments and the names of make's
/// targets do not count.
fn a_build_names(root: &Path, name: &str) -> bool {
    let is_in_a_name = |letter: char| letter.is_alphanumeric() || "_-.".contains(letter);
    BUILD_FILES.iter().any(|file| {
        let text = read(&root.join(file));
        let code = text.lines().filter_map(|line| line.split('#').next());
        code.filter(|line| line.starts_with([' ', '\t']) || line.contains('='))
            .any(|line| line.split(|it| !is_in_a_name(it)).any(|word| word == name))
    })
}

/// The last part of a package's path that is no major version.
fn default_name(package: &str) -> Option<&str> {
    let is_version =
        |part: &str| part.strip_prefix('v').is_some_and(|it| it.parse::<u32>().is_ok());
    package.rsplit('/').find(|part| !is_version(part))
}

fn main_package(program: &Path) -> Option<String> {
    let (file, mut bytes) = (gleaner_fs::open_regular(program).ok()?, Vec::new());
    let more = |bytes: &mut Vec<u8>, length| (&file).take(length).read_to_end(bytes).ok();
    more(&mut bytes, 4)?;
    MAGIC.iter().find(|magic| bytes.starts_with(magic))?;
    while more(&mut bytes, CHUNK)? > 0 {
        if let Some(start) = memchr::memmem::find(&bytes, START) {
            more(&mut bytes, LONGEST_NAME as u64)?;
            let name = bytes[start + START.len()..].split(|byte| *byte == b'\n').next()?;
            return String::from_utf8(name.into()).ok();
        }
        bytes.drain(..bytes.len().saturating_sub(START.len()));
    }
    None
}
