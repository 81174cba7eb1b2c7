//! Globs for one name, and the *name forms*, such as `<uuid>`, that say exactly how a tool names its files.
//!
//! A form is shorthand for a glob. It is written in angle brackets because braces already mean a
//! choice of names: `{uuid}` matches a file that is called `uuid`.

use std::ffi::OsStr;
use std::sync::OnceLock;

use globset::{Glob, GlobBuilder, GlobSet};

use super::PatternError;

/// No path is longer.
pub(super) const LONGEST_PATTERN: usize = 4096;
/// Room for a dozen `<number>`s in one name. A much longer glob could not be compiled.
const LONGEST_WITH_FORMS: usize = 16 << 10;
/// Up to this much text always compiles, so that work can wait until a pattern is used.
const SURELY_COMPILES: usize = 120;

const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];

pub(crate) fn has_wildcard(text: &str) -> bool {
    text.contains(WILDCARDS)
}

/// A glob in which `*` stays within one name and `**` spans folders.
pub(crate) fn glob(text: &str) -> Result<Glob, PatternError> {
    if text.len() > LONGEST_PATTERN {
        return Err(PatternError::TooLong(text.len()));
    }
    checked(text)
}

/// Fails where [`glob`] does. Most texts have nothing that could be wrong, and each start reads many.
pub(super) fn check(text: &str) -> Result<(), PatternError> {
    let is_plain = text.len() <= SURELY_COMPILES && !text.contains(['[', '{', '}', '\\']);
    if is_plain { Ok(()) } else { glob(text).map(drop) }
}

/// A [`glob`] of a text that may have name forms.
pub(crate) fn glob_with_forms(text: &str) -> Result<Glob, PatternError> {
    checked(&without_forms(text))
}

fn checked(text: &str) -> Result<Glob, PatternError> {
    let glob = parse(text)?;
    if text.len() > SURELY_COMPILES && GlobSet::new([&glob]).is_err() {
        return Err(PatternError::TooComplicated);
    }
    Ok(glob)
}

fn parse(text: &str) -> Result<Glob, globset::Error> {
    GlobBuilder::new(text).literal_separator(true).build()
}

/// A glob for a single name. Compiling is slow, so it waits until a name has to be matched.
#[derive(Debug)]
pub(crate) struct NameGlob {
    text: String,
    /// How many bytes of `text` stand for themselves. Most names fail on these, with nothing compiled.
    literal_length: usize,
    compiled: OnceLock<GlobSet>,
}

impl NameGlob {
    pub(crate) fn new(text: &str) -> Result<Self, PatternError> {
        check(text).map(|()| Self::unchecked(text.to_owned()))
    }

    /// A glob that may have name forms. Without a wildcard, a backslash in it is no escape.
    pub(crate) fn with_forms(text: &str) -> Result<Self, PatternError> {
        check(text)?;
        match without_forms(text) {
            long if long.len() > LONGEST_WITH_FORMS => Err(PatternError::TooManyForms(text.into())),
            glob if has_wildcard(&glob) => Ok(Self::unchecked(glob)),
            name => Ok(Self::exactly(name)),
        }
    }

    /// `*`.
    pub(crate) fn any() -> Self {
        Self::unchecked("*".to_owned())
    }

    /// Matches `name` alone, whatever characters it has.
    pub(crate) fn exactly(name: String) -> Self {
        Self { literal_length: name.len(), text: name, compiled: OnceLock::new() }
    }

    fn unchecked(text: String) -> Self {
        let special = text.find(|letter| letter == '\\' || WILDCARDS.contains(&letter));
        Self { literal_length: special.unwrap_or(text.len()), text, compiled: OnceLock::new() }
    }

    /// With its name forms written out.
    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    /// The one name that it matches, if it has no wildcard.
    pub(crate) fn literal(&self) -> Option<&str> {
        (self.literal_length == self.text.len()).then_some(&self.text)
    }

    /// Whether it is `**`, which in a path stands for any number of folders.
    pub(crate) fn is_any_depth(&self) -> bool {
        self.text == "**" && self.literal().is_none()
    }

    pub(crate) fn matches(&self, name: &OsStr) -> bool {
        let (start, rest) = self.text.split_at(self.literal_length);
        name.as_encoded_bytes().starts_with(start.as_bytes())
            && match rest {
                "" => name.len() == start.len(),
                "*" | "**" => true,
                _ => name == self.text.as_str() || self.compiled().is_match(name),
            }
    }

    /// A copy for another thread. Threads that share a compiled glob wait for each other.
    pub(crate) fn for_a_thread(&self) -> Self {
        Self { text: self.text.clone(), compiled: self.compiled().clone().into(), ..*self }
    }

    fn compiled(&self) -> &GlobSet {
        self.compiled.get_or_init(|| GlobSet::new(parse(&self.text)).unwrap_or_default())
    }
}

/// `text` with each name form written out as a glob.
fn without_forms(text: &str) -> String {
    let mut pieces = text.split('<');
    let mut expanded = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let form = piece.split_once('>').filter(|_| !expanded.ends_with('\\'));
        match form.and_then(|(name, rest)| Some((glob_for_form(name)?, rest))) {
            Some((glob, rest)) => expanded.extend([&glob, rest]),
            None => expanded.extend(["<", piece]),
        }
    }
    expanded
}

fn glob_for_form(form: &str) -> Option<String> {
    const DIGIT: &str = "[0-9]";
    const HEX: &str = "[0-9a-fA-F]";
    const LETTER_OR_DIGIT: &str = "[0-9a-zA-Z]";
    /// Enough for any 64-bit number, such as a time in nanoseconds.
    const MOST_DIGITS: usize = 20;

    let groups = |class: &str, lengths: &[usize]| {
        lengths.iter().map(|&length| class.repeat(length)).collect::<Vec<_>>().join("-")
    };
    let counted = |class: &str, length: &str| Some(class.repeat(length.parse::<u8>().ok()?.into()));
    match form.split_once(':').unwrap_or((form, "")) {
        ("uuid", "") => Some(groups(HEX, &[8, 4, 4, 4, 12])),
        ("date", "") => Some(groups(DIGIT, &[4, 2, 2])),
        ("time", "") => Some(groups(DIGIT, &[2, 2, 2])),
        ("number", "") => {
            let choices: Vec<_> = (1..=MOST_DIGITS).map(|length| DIGIT.repeat(length)).collect();
            Some(format!("{{{}}}", choices.join(",")))
        }
        ("number", length) => counted(DIGIT, length),
        ("hex", length) => counted(HEX, length),
        ("alnum", length) => counted(LETTER_OR_DIGIT, length),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_form_matches_names_of_that_form_and_no_others() {
        for (pattern, matching, other) in [
            ("<uuid>.txt", "0A1b2c3d-0000-4000-8000-0123456789ab.txt", "0a1b2c3d.txt"),
            ("logs_<number>", "logs_1798276494847254946", "logs_2-mine"),
            ("logs_<number>", "logs_2", "logs_"),
            ("<date>T<time>", "2026-01-02T03-04-05", "2026-01-02Tto-do-it"),
            ("<hex:4><alnum:2>", "00ffzZ", "00fgzZ"),
            ("{<number:2>,v<number>}", "v123", "123"),
        ] {
            let glob = NameGlob::with_forms(pattern).unwrap();
            assert!(glob.matches(matching.as_ref()) && !glob.matches(other.as_ref()), "{pattern}");
        }
    }

    #[test]
    fn a_check_fails_where_parsing_does() {
        let parts = ["", "a", "*", "**", "/", "?", "[", "]", "{", "}", ",", "!", "-", "\\"];
        for text in
            parts.iter().flat_map(|a| parts.map(|b| parts.map(|c| [a, b, c].concat()))).flatten()
        {
            assert_eq!(check(&text).is_ok(), parse(&text).is_ok(), "{text}");
        }
    }

    #[test]
    fn what_is_no_form_keeps_its_meaning() {
        for pattern in ["{uuid}", "{number,hex}", "<notes>", "a<b", "<hex>", r"\<uuid>", "[<>]"] {
            assert_eq!(without_forms(pattern), pattern);
        }
    }
}
