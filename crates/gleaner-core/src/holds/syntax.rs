//! Parses other tools' settings as leniently as those tools do. An error never quotes the file, which
//! may have secrets in it.

use serde_json::Value;

use crate::model::text::inert;

/// What a parser says is wrong.
#[derive(Debug, thiserror::Error)]
#[error("{}", inert(.0))]
pub(super) struct SyntaxError(String);

pub(super) fn toml(text: &str) -> Result<Value, SyntaxError> {
    toml::from_str(text).map_err(|error| SyntaxError(error.message().to_owned()))
}

/// Several tools allow comments in their JSON.
pub(super) fn json(text: &str) -> Result<Value, SyntaxError> {
    serde_json::from_str(text).or_else(|_| {
        let options = jsonc_parser::ParseOptions::default();
        jsonc_parser::parse_to_serde_value(&without_lone_surrogates(text), &options)
            .map_err(|error| SyntaxError(error.to_string()))
    })
}

/// JavaScript writes half a pair for a string that was cut inside an emoji, and both parsers refuse that.
fn without_lone_surrogates(mut text: &str) -> String {
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix(r"\u")?.get(..4)?, 16).ok();
    let mut whole = String::with_capacity(text.len());
    while let Some(at) = text.find('\\') {
        whole.push_str(&text[..at]);
        text = &text[at..];
        let escape = match (unit(text), text.get(6..).and_then(unit)) {
            (Some(0xd800..=0xdbff), Some(0xdc00..=0xdfff)) => &text[..12],
            (Some(0xd800..=0xdfff), _) => r"\ufffd",
            _ if text.starts_with(r"\\") => r"\\",
            _ => r"\",
        };
        whole.push_str(escape);
        text = &text[escape.len()..];
    }
    whole + text
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_half_a_pair_is_replaced() {
        let parsed = super::json(r#""\ud83d \ud83d\ude00 \\ud83d \ude00""#).unwrap();
        assert_eq!(parsed, "\u{fffd} \u{1f600} \\ud83d \u{fffd}");
    }
}
