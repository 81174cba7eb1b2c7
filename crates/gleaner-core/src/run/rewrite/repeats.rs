//! Finds the members of a JSON record that only repeat another, and sets them to null. The text is
//! cut and never written anew, so every other byte stays: key order, large numbers, escapes. This reads nothing.

use std::collections::BTreeMap;
use std::ops::Range;

use serde_json::value::RawValue;

use crate::config::stores::Repeat;
use crate::pattern::DottedKey;

/// Where in `text` the repeats are, in order.
fn find(rule: &Repeat, text: &str) -> Vec<Range<usize>> {
    let Ok(record) = serde_json::from_str::<&RawValue>(text) else { return Vec::new() };
    let mut level = vec![record];
    for key in DottedKey(&rule.within).names() {
        let below = |value| match (key, members(value)) {
            ("*", Some(members)) => members.into_values().collect(),
            ("*", None) => elements(value).unwrap_or_default(),
            (key, members) => Vec::from_iter(members.and_then(|mut members| members.remove(key))),
        };
        level = level.into_iter().flat_map(below).collect();
    }
    let repeat = |object| {
        let members = members(object)?;
        let (repeat, original) = (members.get(&rule.member)?, members.get(&rule.same_as)?);
        let start = repeat.get().as_ptr().addr() - text.as_ptr().addr();
        (repeat.get() != "null" && is_same(repeat, original, 0))
            .then(|| start..start + repeat.get().len())
    };
    let mut found: Vec<_> = level.into_iter().filter_map(repeat).collect();
    found.sort_by_key(|range| range.start);
    found
}

/// `record` with its repeats set to null, or `None` if it has none or is not JSON.
pub(super) fn without_repeats(record: &[u8], rules: &[Repeat]) -> Option<String> {
    let mut shortened: Option<String> = None;
    // One rule at a time, so that two which name each other cannot take both members.
    for rule in rules {
        let text = shortened.as_deref().or_else(|| str::from_utf8(record).ok())?;
        let (mut new, mut done) = (String::new(), 0);
        for repeat in find(rule, text) {
            new.extend([&text[done..repeat.start], "null"]);
            done = repeat.end;
        }
        if done > 0 {
            shortened = Some(new + &text[done..]);
        }
    }
    shortened
}

fn members(value: &RawValue) -> Option<BTreeMap<String, &RawValue>> {
    serde_json::from_str(value.get()).ok()
}

fn elements(value: &RawValue) -> Option<Vec<&RawValue>> {
    serde_json::from_str(value.get()).ok()
}

/// The same but for spacing and the order of keys. Numbers and strings are compared as written.
fn is_same(a: &RawValue, b: &RawValue, depth: usize) -> bool {
    const DEEPEST: usize = 16;
    let all_same = |a: Vec<&RawValue>, b: Vec<&RawValue>| {
        a.len() == b.len() && a.into_iter().zip(b).all(|(a, b)| is_same(a, b, depth + 1))
    };
    a.get() == b.get()
        || depth < DEEPEST
            && match members(a).zip(members(b)) {
                Some((a, b)) => {
                    a.keys().eq(b.keys())
                        && all_same(a.into_values().collect(), b.into_values().collect())
                }
                None => elements(a).zip(elements(b)).is_some_and(|(a, b)| all_same(a, b)),
            }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shorten(record: &str, rules: &[[&str; 3]]) -> Option<String> {
        let rule = |rule: &[&str; 3]| {
            let [within, member, same_as] = rule.map(Into::into);
            Repeat { within, member, same_as }
        };
        without_repeats(record.as_bytes(), &rules.iter().map(rule).collect::<Vec<_>>())
    }

    #[test]
    fn only_the_repeat_changes() {
        let record = r#"{"n": 12345678901234567890123, "b": {"z": {"one": {"t": "\ud800", "c": 1.0},
            "full": {"c":1.0,"t":"\ud800"}}, "a": {"one": {"t": "x"}, "full": {"t": "y"}}}}"#;
        let expected = record.replace(r#"{"t": "\ud800", "c": 1.0}"#, "null");
        assert_eq!(shorten(record, &[["b.*", "one", "full"]]).unwrap(), expected);
        assert_eq!(shorten(&expected, &[["b.*", "one", "full"]]), None);
    }

    #[test]
    fn numbers_that_only_round_alike_are_no_repeat() {
        assert_eq!(
            shorten(
                r#"[{"a": [9007199254740993.0], "b": [9007199254740992.0]}]"#,
                &[["*", "a", "b"]]
            ),
            None
        );
    }

    #[test]
    fn rules_that_name_each_other_leave_one_copy() {
        let shortened = shorten(r#"{"a": "x", "b": "x"}"#, &[["", "a", "b"], ["", "b", "a"]]);
        assert_eq!(shortened.unwrap(), r#"{"a": null, "b": "x"}"#);
    }
}
