//! Which projects a build from further up covers, by the lists in its tool's own files.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use toml::Table;

use super::notes::text_of;
use super::packages::Package;
use crate::config::manifest::Workspace;
use crate::model::paths::without_dots;
use crate::pattern::glob;

const GRADLE_SETTINGS: [&str; 2] = ["settings.gradle", "settings.gradle.kts"];

/// With one of these words, Gradle's settings may include projects that they do not name.
const COMPUTING: [&str; 9] =
    ["for", "forEach", "each", "eachDir", "eachFile", "listFiles", "walk", "apply", "fileTree"];

/// Where a build of `project` is started.
pub(crate) fn root_of<'a>(tool: Workspace, project: &'a Path, tree: &Path) -> &'a Path {
    let mut upward = project.ancestors().take_while(|folder| folder.starts_with(tree));
    let root = match tool {
        Workspace::Node | Workspace::Cargo => None,
        // Modules find each other only when they are built from the top.
        Workspace::Maven => upward.filter(|top| maven_builds(top, project)).last(),
        Workspace::Gradle => {
            upward.find(|folder| !folder.ends_with("buildSrc") && gradle_settings(folder).is_some())
        }
    };
    root.unwrap_or(project)
}

/// The file that leaves `project` out of a workspace around it, where its tool then refuses to
/// build it.
pub(crate) fn excluder_of(tool: Workspace, project: &Path, tree: &Path) -> Option<PathBuf> {
    match tool {
        Workspace::Node | Workspace::Maven => None,
        Workspace::Cargo => cargo_excluder(project),
        Workspace::Gradle => {
            let root = root_of(tool, project, tree);
            let below = project.strip_prefix(root).ok()?;
            let is_built_anyway = root == project || below.starts_with("buildSrc");
            gradle_settings(root).filter(|file| !is_built_anyway && !includes(file, below))
        }
    }
}

/// Whether an install in `root`, whose lockfile is `lockfile`, also installs the package in `folder`.
pub(crate) fn installs(root: &Path, lockfile: &Path, folder: &Path) -> bool {
    let is_locked = |below: &Path| {
        let (text, below) = (text_of(lockfile), below.display());
        // One that cannot be read rules nothing out.
        let keys = [format!("\"{below}\":"), format!(" {below}:\n")];
        text.is_empty() || keys.iter().any(|key| text.contains(key))
    };
    root == folder
        || Package::has_member(root, folder)
        || folder.strip_prefix(root).is_ok_and(is_locked)
}

/// `text` without what lies between each `start` and the next `end`, unless that is to be kept.
fn without(text: &str, (start, end): (&str, &str), is_kept: impl Fn(&str) -> bool) -> String {
    let mut parts = text.split(start);
    let mut left = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        left += part.split_once(end).filter(|(it, _)| !is_kept(it)).map_or(part, |(_, rest)| rest);
    }
    left
}

/// Whether Maven, started in `top`, comes to `project`.
fn maven_builds(top: &Path, project: &Path) -> bool {
    let (mut pending, mut seen) = (vec![top.to_owned()], HashSet::new());
    while let Some(module) = pending.pop() {
        let pom = if module.is_dir() { module.join("pom.xml") } else { module };
        let folder = pom.parent().unwrap_or(top);
        if folder == project {
            return true;
        }
        let text = without(&text_of(&pom), ("<!--", "-->"), |_| false);
        let text = without(&text, ("<profile>", "</profile>"), |its| its.contains("<activation>"));
        let listed = ["<module>", "<subproject>"].map(|tag| text.split(tag).skip(1));
        let names = listed.into_iter().flatten().filter_map(|rest| rest.split('<').next());
        let mut modules: Vec<_> = names.map(|it| without_dots(&folder.join(it.trim()))).collect();
        // The way to the project is tried first, which spares reading a large build's other modules.
        modules.sort_by_key(|module| project.starts_with(module));
        pending.extend(modules.into_iter().filter(|it| seen.insert(it.clone())));
    }
    false
}

fn gradle_settings(folder: &Path) -> Option<PathBuf> {
    GRADLE_SETTINGS.iter().map(|name| folder.join(name)).find(|file| file.is_file())
}

/// The settings are a program, so this is false only if they plainly do not name the project.
fn includes(settings: &Path, project: &Path) -> bool {
    let text = without(&text_of(settings), ("/*", "*/"), |_| false);
    let code = text.lines().filter(|line| !line.trim_start().starts_with("//"));
    let is_in_a_word = |letter: char| letter.is_alphanumeric() || "_-.".contains(letter);
    let is_in_a_path = |letter: char| is_in_a_word(letter) || ":/".contains(letter);
    let code: String = code.flat_map(|line| [line, "\n"]).collect();
    // Including `a:b` makes a project of `a` too.
    let is_named = |word: &str| {
        let path = word.replace(':', "/");
        Path::new(path.trim_start_matches(['.', '/'])).starts_with(project)
    };
    let is_moved = || {
        let name = project.file_name().unwrap_or_default();
        code.contains("projectDir") && code.split(|it| !is_in_a_word(it)).any(|word| name == word)
    };
    code.split(|letter| !is_in_a_path(letter)).any(is_named)
        || is_moved()
        || project.to_str().is_none_or(|path| !path.chars().all(is_in_a_path))
        || code.split(|it: char| !it.is_alphanumeric()).any(|word| COMPUTING.contains(&word))
}

/// Cargo climbs to the nearest workspace that does not exclude the package, even out of the tree.
fn cargo_excluder(project: &Path) -> Option<PathBuf> {
    let read = |file: &Path| text_of(file).parse::<Table>().unwrap_or_default();
    let own = read(&project.join("Cargo.toml"));
    let package = own.get("package").filter(|_| !own.contains_key("workspace"))?;
    let name = package.get("name")?.as_str().filter(|_| package.get("workspace").is_none())?;
    for root in project.ancestors().skip(1) {
        let file = root.join("Cargo.toml");
        let manifest = read(&file);
        let Some(workspace) = manifest.get("workspace") else { continue };
        let below = project.strip_prefix(root).ok()?;
        let list = |key: &str| {
            let paths = workspace.get(key).and_then(|its| its.as_array()).into_iter().flatten();
            paths.filter_map(|path| Some(without_dots(Path::new(path.as_str()?))))
        };
        let is_it = |pattern: PathBuf| {
            glob(&pattern.to_string_lossy()).is_ok_and(|its| its.compile_matcher().is_match(below))
        };
        if list("members").any(is_it) {
            return None;
        }
        if !list("exclude").any(|excluded| below.starts_with(excluded)) {
            // What a member depends on by its path is a member too.
            let is_a_dependency = text_of(&file).contains(&format!("{}\"", below.display()))
                || text_of(&root.join("Cargo.lock")).contains(&format!(" \"{name}\",\n"));
            return (!is_a_dependency).then_some(file);
        }
    }
    None
}
