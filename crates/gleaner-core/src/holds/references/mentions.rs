//! Finds the paths that a text names. This reads nothing.
//!
//! Units, scripts, crontabs and property lists each quote in their own way, and a path may have
//! spaces in it. So this parses none of them: wherever a path may begin, it offers each place where
//! it may end. A wrong guess names no tree, or at worst keeps one.

use std::path::{Path, PathBuf};

/// How many separators a path may have in it, such as the spaces in `/My Code/old shop`.
const MOST_ENDS: usize = 6;
const LONGEST_PATH: usize = 4096;

fn is_separator(letter: char) -> bool {
    letter.is_whitespace() || letter.is_control() || "\"'`=:;,<>()[]{}|&".contains(letter)
}

/// The lines that count: no comments and, if there are `keys`, only those that set one.
pub(super) fn lines(text: &str, keys: &[String]) -> Vec<String> {
    let counts = |line: &&str| {
        let is_comment = line.starts_with(['#', ';']) && !line.starts_with("#!");
        let name = line.split('=').next().unwrap_or_default();
        let name = name.rsplit(']').next().unwrap_or_default().trim();
        !is_comment && (keys.is_empty() || keys.iter().any(|key| key.eq_ignore_ascii_case(name)))
    };
    text.lines().map(str::trim).filter(counts).map(Into::into).collect()
}

/// Git's settings, as `section.name` in lower case and the value. A subsection is left out.
pub(super) fn git_settings(text: &str) -> Vec<(String, String)> {
    let (mut section, mut settings) = (String::new(), Vec::new());
    for line in lines(&text.replace("\\\n", ""), &[]) {
        let mut line = line.as_str();
        if let Some(header) = line.strip_prefix('[') {
            section = header.split([' ', '.', ']']).next().unwrap_or_default().to_lowercase();
            line = header.split_once("\"]").or(header.split_once(']')).unwrap_or_default().1;
        }
        let (name, value) = line.split_once('=').unwrap_or(("", line));
        settings.push((format!("{section}.{}", name.trim().to_lowercase()), value.trim().into()));
    }
    settings
}

/// The value of a setting of git's that is one path.
pub(super) fn git_path(value: &str, home: &Path) -> PathBuf {
    let text = match value.strip_prefix('"') {
        Some(quoted) => quoted.split('"').next(),
        None => value.split(['#', ';']).next().map(str::trim),
    };
    from_home(text.unwrap_or_default().trim_start_matches("file://"), home)
}

/// `text` as a path, with `home` in place of a leading `~/`.
pub(super) fn from_home(text: &str, home: &Path) -> PathBuf {
    text.strip_prefix("~/").map_or_else(|| text.into(), |below| home.join(below))
}

/// Every path that `line` may name, absolute or relative.
pub(super) fn paths(line: &str, home: &Path) -> Vec<PathBuf> {
    if !line.contains('/') {
        return Vec::new();
    }
    let home = home.to_string_lossy();
    let spellings = [
        ("${HOME}", &*home),
        ("$HOME", &home),
        ("%h/", "~/"),
        ("file://", " "),
        (r"\x20", " "),
        ("%20", " "),
        ("&amp;", "&"),
        ("&apos;", "'"),
    ];
    let spelled_out =
        spellings.iter().fold(line.to_owned(), |line, (short, long)| line.replace(short, long));
    let unquoted = spelled_out.replace(['"', '\'', '\\'], "");
    let mut forms = vec![line, &spelled_out, &unquoted];
    forms.dedup();

    let mut found = Vec::new();
    for line in forms {
        let after_separators = line.match_indices(is_separator).map(|(at, gap)| at + gap.len());
        // In a binary file, or after an option such as `-I`, nothing sets a path apart.
        let homes = line.match_indices(&*home).map(|(at, _)| at);
        for start in after_separators.chain(homes).chain([0]) {
            let rest = &line[start..];
            let rest = rest[..rest.floor_char_boundary(LONGEST_PATH)]
                .trim_start_matches(['-', '+', '!', '#', '@']);
            let mut ends =
                rest.match_indices(is_separator).map(|(at, _)| at).chain([rest.len()]).peekable();
            if ends.peek().is_some_and(|&end| rest[..end].contains('/')) {
                found.extend(
                    ends.take(MOST_ENDS).map(|end| from_home(&rest[..end], (*home).as_ref())),
                );
            }
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_found_however_its_file_quotes_it() {
        for line in [
            "ExecStart=-/home/me/my shop/run --fast",
            r#"ExecStart="%h/my shop/run""#,
            r"ExecStart=/home/me/my\x20shop/run",
            r#"exec "$HOME"/my\ shop/run "$@""#,
            "export PATH=/bin:${HOME}/'my shop'/run:$PATH",
            "@reboot cd ~/my shop/run && ./a",
            "<string>/home/me/my shop/run</string>",
            r#"{"url": "file:///home/me/my%20shop/run"}"#,
            "#!/home/me/my shop/run",
            "cc -I/home/me/my shop/run",
        ] {
            let found = paths(line, Path::new("/home/me"));
            assert!(found.contains(&"/home/me/my shop/run".into()), "{line}: {found:?}");
        }
    }

    #[test]
    fn a_path_does_not_end_inside_a_name() {
        assert_eq!(paths("run /a/shop-2", Path::new("/home/me")), [Path::new("/a/shop-2")]);
    }
}
