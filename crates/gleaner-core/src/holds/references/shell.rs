//! Follows a shell script far enough to know its variables and the files that it sources. This reads
//! and runs nothing, and takes every branch: a wrong guess names no file, or at worst keeps a tree.

use std::collections::HashMap;

/// These bound what `PATH=$PATH:$PATH` and nested loops can make of a short text.
const MOST_VALUES: usize = 32;
const LONGEST_VALUE: usize = 4096;

/// Stands for what only running the script would tell, such as `$(dirname "$0")`.
const UNKNOWN: char = '\0';

/// What may stand before a command's name or an assignment.
const OPENERS: [&str; 14] = [
    "if", "then", "else", "elif", "do", "{", "!", "and", "or", "builtin", "export", "local",
    "readonly", "typeset",
];

/// Of the shells, and of direnv.
const SOURCING: [&str; 6] =
    [".", "source", "source_env", "source_env_if_exists", "dotenv", "dotenv_if_exists"];

/// Each variable, with the values that it may have.
#[derive(Default)]
pub(super) struct Variables(HashMap<String, Vec<String>>);

/// What one line refers to.
#[derive(Default)]
pub(super) struct LineMentions {
    /// The words that have a variable in them, written out.
    pub(super) expanded: Vec<String>,
    /// Paths or globs. One that starts at an unknown folder is given as a relative one.
    pub(super) sourced: Vec<String>,
}

impl Variables {
    pub(super) fn set(&mut self, name: &str, mut values: Vec<String>) {
        values.truncate(MOST_VALUES);
        self.0.insert(name.to_owned(), values);
    }

    pub(super) fn follow(&mut self, text: &str) -> LineMentions {
        let mut line = LineMentions::default();
        for command in commands(text) {
            let words: Vec<_> =
                command.iter().map(String::as_str).skip_while(|it| OPENERS.contains(it)).collect();
            let with_variables = words.iter().filter(|word| word.contains('$'));
            let expanded = with_variables.flat_map(|word| self.expand(word));
            line.expanded.extend(expanded.filter(|word| !word.contains(UNKNOWN)));
            match words[..] {
                [verb, file, ..] if SOURCING.contains(&verb) => {
                    line.sourced.extend(self.expand(file).iter().filter_map(|it| known_end(it)));
                }
                ["for", name, "in", ref values @ ..] => self.assign(name, values),
                ["set", ref rest @ ..] => {
                    let options = rest.iter().take_while(|word| word.starts_with('-')).count();
                    if let [name, values @ ..] = &rest[options..] {
                        self.assign(name, values);
                    }
                }
                _ => {
                    for (name, value) in words.iter().map_while(|word| word.split_once('=')) {
                        // A systemd unit sources a file in this way.
                        if name == "EnvironmentFile" {
                            line.sourced.push(value.trim_start_matches('-').replace("%h/", "~/"));
                        }
                        self.assign(name, &[value]);
                    }
                }
            }
        }
        line
    }

    fn assign(&mut self, name: &str, words: &[&str]) {
        self.set(name, words.iter().flat_map(|word| self.expand(word)).collect());
    }

    fn expand(&self, word: &str) -> Vec<String> {
        let mut whole = vec![String::new()];
        let mut rest = word;
        while let Some((before, after)) = rest.split_once('$') {
            let (inner, length) = match after.chars().next() {
                Some('{' | '(') => {
                    let length = bracketed(after);
                    (after.get(1..length - 1).filter(|_| after.starts_with('{')), length)
                }
                _ => (Some(name_in(after)), name_in(after).len()),
            };
            let values = inner.and_then(|inner| self.values_of(inner));
            let values = values.unwrap_or_else(|| vec![UNKNOWN.into()]);
            let joined = whole
                .iter()
                .flat_map(|start| values.iter().map(move |value| [start, before, value].concat()));
            whole = joined.filter(|it| it.len() <= LONGEST_VALUE).take(MOST_VALUES).collect();
            rest = &after[length..];
        }
        whole.into_iter().map(|start| start + rest).collect()
    }

    /// For `NAME`, or `NAME:-default`.
    fn values_of(&self, inner: &str) -> Option<Vec<String>> {
        let name = name_in(inner);
        let (known, more) = (self.0.get(name).cloned(), &inner[name.len()..]);
        match more.trim_start_matches(':').strip_prefix(['-', '=']) {
            // Deeper defaults than this are not written by hand.
            Some(default) if default.matches('$').count() < 8 => {
                Some([known.unwrap_or_default(), self.expand(default)].concat())
            }
            _ => known.filter(|_| more.is_empty()),
        }
    }
}

fn name_in(text: &str) -> &str {
    let end = text.find(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    &text[..end.unwrap_or(text.len())]
}

/// The length of `text` up to the bracket that closes its first one.
fn bracketed(text: &str) -> usize {
    let mut depth = 0_usize;
    let closing = text.find(|letter| {
        depth += usize::from("({".contains(letter));
        depth = depth.saturating_sub(")}".contains(letter).into());
        depth == 0
    });
    closing.map_or(text.len(), |at| at + 1)
}

/// A script most often finds its own folder in ways that cannot be followed, and names a file in there.
fn known_end(word: &str) -> Option<String> {
    match word.rsplit_once(UNKNOWN) {
        Some((_, end)) => end.strip_prefix('/').map(Into::into),
        None => Some(word.into()),
    }
}

/// The words of each command, without their quotes. What `$(` or `${` encloses stays in one word.
fn commands(line: &str) -> Vec<Vec<String>> {
    let (mut commands, mut words, mut word) = (Vec::new(), Vec::new(), String::new());
    let (mut rest, mut quote) = (line, None);
    while let Some(letter) = rest.chars().next() {
        let mut length = letter.len_utf8();
        match letter {
            '$' if rest[1..].starts_with(['(', '{']) => {
                length += bracketed(&rest[1..]);
                word.push_str(&rest[..length]);
            }
            _ if quote == Some(letter) => quote = None,
            _ if quote.is_some() => word.push(letter),
            '"' | '\'' => quote = Some(letter),
            '\\' if rest[1..].starts_with(' ') => {
                length += 1;
                word.push(' ');
            }
            '\\' => {}
            '#' if word.is_empty() => break,
            ' ' | '\t' | ';' | '&' | '|' | '(' | ')' => {
                words.extend(Some(std::mem::take(&mut word)).filter(|word| !word.is_empty()));
                if !letter.is_whitespace() {
                    commands.push(std::mem::take(&mut words));
                }
            }
            _ => word.push(letter),
        }
        rest = &rest[length..];
    }
    words.extend(Some(word).filter(|word| !word.is_empty()));
    commands.push(words);
    commands
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sourced(script: &str) -> Vec<String> {
        let mut variables = Variables::default();
        variables.set("HOME", vec!["/me".into()]);
        script.lines().flat_map(|line| variables.follow(line).sourced).collect()
    }

    #[test]
    fn a_sourced_file_is_found_however_it_is_named() {
        for (script, expected) in [
            ("source ~/.aliases # mine", &["~/.aliases"][..]),
            (r#"[ -s "$HOME/a b" ] && \. "$HOME/a b""#, &["/me/a b"]),
            ("export D=${HOME}/dots\nif true; then . $D/a; fi", &["/me/dots/a"]),
            (r#". "${ZDOTDIR:-$HOME}/a""#, &["/me/a"]),
            ("for f in ~/a ~/z/*.zsh(N); do\nsource \"$f\"\ndone", &["~/a", "~/z/*.zsh"]),
            (r#". "$(dirname -- "$0")/_/lib.sh""#, &["_/lib.sh"]),
            ("source ${0:A:h}/a", &["a"]),
            ("set -gx D ~/fish; and source $D/a.fish", &["~/fish/a.fish"]),
            ("EnvironmentFile=-%h/env", &["~/env"]),
            ("HISTFILE=~/.history; grep x . ~/.history; source $UNSET; . $", &[]),
        ] {
            assert_eq!(sourced(script), expected, "{script}");
        }
    }

    #[test]
    fn no_text_makes_it_panic_or_grow() {
        let mut random = fastrand::Rng::with_seed(1);
        let parts =
            ["$", "{", "}", "(", ")", "\"", "'", "\\", " ", "é", "A", ":-", "A=", ". ", "\n"];
        for _ in 0..5_000 {
            sourced(&(0..12).map(|_| parts[random.usize(..parts.len())]).collect::<String>());
        }
        assert!(sourced(&format!("A=ab\n{}. $A", "A=$A$A\n".repeat(64))).is_empty());
    }
}
