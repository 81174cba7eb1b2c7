//! Name forms, such as `<uuid>`, with which an entry pattern says exactly how a tool names its files.
//!
//! Each form is shorthand for a glob. They are written in angle brackets because braces already mean
//! a choice of names: `{uuid}` matches a file that is called `uuid`.

const DIGIT: &str = "[0-9]";
const HEX: &str = "[0-9a-fA-F]";
const LETTER_OR_DIGIT: &str = "[0-9a-zA-Z]";

/// Enough for any 64-bit number, such as a time in nanoseconds.
const MOST_DIGITS: usize = 20;

/// Room for a dozen numbers in one name. A much longer glob could not be compiled, and would match nothing.
pub(super) const LONGEST_EXPANSION: usize = 16 << 10;

/// `pattern` with each form written out as a glob. All other text stays as it is.
pub(super) fn expand(pattern: &str) -> String {
    let mut pieces = pattern.split('<');
    let mut expanded = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let form = piece.split_once('>').filter(|_| !expanded.ends_with('\\'));
        match form.and_then(|(name, rest)| Some((glob_for(name)?, rest))) {
            Some((glob, rest)) => expanded.extend([&glob, rest]),
            None => expanded.extend(["<", piece]),
        }
    }
    expanded
}

fn glob_for(form: &str) -> Option<String> {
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
            let glob = crate::config::patterns::glob(&expand(pattern)).unwrap().compile_matcher();
            assert!(glob.is_match(matching) && !glob.is_match(other), "{pattern}");
        }
    }

    #[test]
    fn what_is_no_form_keeps_its_meaning() {
        for pattern in ["{uuid}", "{number,hex}", "<notes>", "a<b", "<hex>", r"\<uuid>", "[<>]"] {
            assert_eq!(expand(pattern), pattern);
        }
    }
}
