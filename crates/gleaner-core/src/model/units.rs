//! Sizes and times, read as people type them and written as people read them.

use std::time::Duration;

use bytesize::ByteSize;
use serde::{Deserialize, Deserializer, de};

use super::error::{Error, Result};
use super::text::count;

/// Any longer time means the same, and adding it to a date could overflow.
const FOR_EVER: Duration = Duration::from_hours(1_000 * 365 * 24);

fn is_zero(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte == b'0')
}

/// Reads `3d`, `3 days`, `1.5h`, `1w 2d` or `0`.
pub fn parse_duration(text: &str) -> Result<Duration> {
    let text = text.trim();
    let refuse =
        |why: &str| Error::usage(format!("{text:?} {why}: write it like 3d, 12h or \"2 weeks\""));
    if is_zero(text) {
        return Ok(Duration::ZERO);
    }
    if text.split(|letter: char| !letter.is_alphabetic()).any(|unit| unit == "M") {
        return Err(refuse("could mean minutes or months"));
    }
    let spaced = text.to_lowercase().split_whitespace().collect::<Vec<_>>().join(" ");
    humantime::parse_duration(&spaced).map(|time| time.min(FOR_EVER)).map_err(|_| {
        refuse(if text.parse::<f64>().is_ok_and(|number| number > 0.0) {
            "has no unit"
        } else {
            "is not a time"
        })
    })
}

/// Reads `10GB` (powers of 1000), `10 GiB` (powers of 1024), `1.5 tb` or `0`.
pub fn parse_size(text: &str) -> Result<u64> {
    let text = text.trim();
    let refuse =
        |why: &str| Error::usage(format!("{text:?} {why}: write it like 10GB or \"500 MiB\""));
    if !is_zero(text) && text.parse::<f64>().is_ok_and(|number| number > 0.0) {
        return Err(refuse("has no unit"));
    }
    let joined: String = text.split_whitespace().collect();
    joined.parse::<ByteSize>().map(|size| size.0).map_err(|_| refuse("is not a size"))
}

/// `36h`: in the largest unit that is exact.
pub(crate) fn duration_as_typed(time: Duration) -> String {
    const SECOND: u128 = 1_000_000_000;
    let units = [("d", 86_400 * SECOND), ("h", 3_600 * SECOND), ("m", 60 * SECOND), ("s", SECOND)];
    match units.into_iter().find(|&(_, unit)| time.as_nanos().is_multiple_of(unit)) {
        _ if time.is_zero() => "0".into(),
        Some((name, unit)) => format!("{}{name}", time.as_nanos() / unit),
        None => format!("{}ns", time.as_nanos()),
    }
}

/// "9.8 GB", in powers of 1000.
pub fn format_size(bytes: u64) -> String {
    ByteSize(bytes).display().si().to_string()
}

/// "12 days": the largest whole unit.
pub fn format_age(age: Duration) -> String {
    let seconds = usize::try_from(age.as_secs()).unwrap_or(usize::MAX);
    match seconds {
        86_400.. => count(seconds / 86_400, "day"),
        3_600.. => count(seconds / 3_600, "hour"),
        60.. => count(seconds / 60, "minute"),
        _ => count(seconds, "second"),
    }
}

/// A time limit in the config. `0` and `"off"` switch its rule off; they never mean "at once".
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct TimeLimit(pub(crate) Option<Duration>);

impl<'de> Deserialize<'de> for TimeLimit {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Some(text) = limit_text(deserializer)? else { return Ok(Self(None)) };
        let duration = parse_duration(&text).map_err(de::Error::custom)?;
        Ok(Self((!duration.is_zero()).then_some(duration)))
    }
}

/// A size limit in the config: a size, or a share of some whole. `0` and `"off"` switch its rule off.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) enum SizeLimit {
    #[default]
    Off,
    Bytes(u64),
    /// In hundredths of a percent.
    Share(u64),
}

impl SizeLimit {
    pub(crate) fn parse(text: &str) -> Result<Self> {
        Self::deserialize(toml::Value::from(text)).map_err(|error| Error::usage(error.message()))
    }

    pub(crate) fn is_set(self) -> bool {
        !matches!(self, Self::Off)
    }

    pub(crate) fn of(self, whole: Option<u64>) -> Option<u64> {
        match self {
            Self::Off => None,
            Self::Bytes(bytes) => Some(bytes),
            Self::Share(share) => {
                u64::try_from(u128::from(whole?) * u128::from(share) / 10_000).ok()
            }
        }
    }
}

impl<'de> Deserialize<'de> for SizeLimit {
    #[expect(
        clippy::cast_possible_truncation,
        clippy::cast_sign_loss,
        reason = "its range is checked"
    )]
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Some(text) = limit_text(deserializer)? else { return Ok(Self::Off) };
        let limit = match text.trim().strip_suffix('%').map(|number| number.trim().parse::<f64>()) {
            Some(Ok(percent @ 0.0..=100.0)) => Self::Share((percent * 100.0).round() as u64),
            Some(_) => {
                return Err(de::Error::custom(format!("{text:?} is not a share from 0% to 100%")));
            }
            None => Self::Bytes(parse_size(&text).map_err(de::Error::custom)?),
        };
        Ok(if matches!(limit, Self::Bytes(0) | Self::Share(0)) { Self::Off } else { limit })
    }
}

/// Checks that the config would take `text` as a size limit: a size, a percentage or `off`.
pub fn check_size_limit(text: &str) -> Result<()> {
    SizeLimit::parse(text).map(drop)
}

/// A limit as it was typed, or `None` for "off".
pub(crate) fn limit_text<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<String>, D::Error> {
    let text = match toml::Value::deserialize(deserializer)? {
        toml::Value::String(text) => text,
        other => other.to_string(),
    };
    Ok((!text.trim().eq_ignore_ascii_case("off")).then_some(text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_read_as_people_type_them() {
        for text in ["3d", "3 days", " 3 Days ", "3D", "72h", "2d 24h", "3\u{a0}days"] {
            assert_eq!(parse_duration(text).unwrap(), Duration::from_hours(72), "{text}");
        }
        assert_eq!(parse_duration("1.5d").unwrap(), Duration::from_hours(36));
        assert_eq!(parse_duration("0").unwrap(), Duration::ZERO);
    }

    #[test]
    fn a_doubtful_time_is_refused_with_its_cause() {
        for (text, cause) in [
            ("3", "no unit"),
            ("3M", "minutes or months"),
            ("-3d", "not a time"),
            ("", "not a time"),
        ] {
            assert!(parse_duration(text).unwrap_err().to_string().contains(cause), "{text}");
        }
    }

    #[test]
    fn sizes_read_as_people_type_them() {
        assert_eq!(parse_size("10GB").unwrap(), 10_000_000_000);
        assert_eq!(parse_size("10 GiB").unwrap(), 10 << 30);
        assert_eq!(parse_size("1.5 mb").unwrap(), 1_500_000);
        for text in ["10", "1,5GB", "-1GB", "lots", ""] {
            assert!(parse_size(text).is_err(), "{text}");
        }
    }
}
