//! Parsers for the values of settings. Each error says what is allowed.

use std::fmt::Display;
use std::num::NonZeroU32;
use std::str::FromStr;
use std::time::Duration;

use axum::http::Uri;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use clap::{Arg, ArgAction};

const LONGEST_DURATION: Duration = Duration::from_secs(8760 * 60 * 60);

/// Go's spellings.
pub fn boolean(text: &str) -> Result<bool, String> {
    match text {
        "true" | "True" | "TRUE" | "t" | "T" | "1" => Ok(true),
        "false" | "False" | "FALSE" | "f" | "F" | "0" => Ok(false),
        _ => Err("use true or false".into()),
    }
}

pub trait Switch: Sized {
    /// `--name` turns it on, and `--name=false` off.
    fn switch(self, default: bool) -> Self;

    /// A switch whose other position asks for `feature`, which Tenon does not have.
    fn fixed_switch(self, position: bool, feature: &'static str) -> Self;
}

impl Switch for Arg {
    fn switch(self, default: bool) -> Self {
        self.action(ArgAction::Set)
            .num_args(0..=1)
            .require_equals(true)
            .default_missing_value("true")
            .default_value(default.to_string())
            .value_parser(boolean)
    }

    fn fixed_switch(self, position: bool, feature: &'static str) -> Self {
        self.switch(position).value_parser(move |text: &str| match boolean(text) {
            Ok(value) if value == position => Ok(value),
            _ => Err(format!("only {position} is allowed, as Tenon does not have {feature}")),
        })
    }
}

pub fn duration(text: &str) -> Result<Duration, String> {
    go_duration(text).ok_or_else(|| "use a duration from 0s to 8760h, such as 500ms, 10s or 1h30m".into())
}

pub fn refresh_interval(text: &str) -> Result<Duration, String> {
    let interval = go_duration(text).filter(|interval| interval.as_secs() >= 60);
    interval.ok_or_else(|| "use a duration from 1m to 8760h, such as 90s or 1h30m".into())
}

fn go_duration(text: &str) -> Option<Duration> {
    let parsed = text.parse::<kube::core::Duration>().ok()?;
    // kube reads an empty text, or a sign alone, as zero.
    let has_number = text.contains(|letter: char| letter.is_ascii_digit());
    Some(Duration::from(parsed)).filter(|length| has_number && !parsed.is_negative() && *length <= LONGEST_DURATION)
}

fn whole_number<T: FromStr + Display>(text: &str, least: T, most: T) -> Result<T, String> {
    text.parse().map_err(|_| format!("use a whole number from {least} to {most}"))
}

pub fn count(text: &str) -> Result<u32, String> {
    whole_number(text, 0, u32::MAX)
}

pub fn positive(text: &str) -> Result<NonZeroU32, String> {
    whole_number(text, NonZeroU32::MIN, NonZeroU32::MAX)
}

/// A limit as Kubernetes's Go client reads it: 0 stands for `USUAL`, and a negative number for no limit.
pub fn client_limit<const USUAL: u32>(text: &str) -> Result<NonZeroU32, String> {
    let limit = match text.parse::<i64>().map_err(|_| "use a whole number, or -1 for no limit")? {
        0 => Some(USUAL),
        other => u32::try_from(other).ok(),
    };
    Ok(limit.and_then(NonZeroU32::new).unwrap_or(NonZeroU32::MAX))
}

/// Karpenter's logger also takes a file as a URL.
pub fn log_path(text: &str) -> Result<String, std::convert::Infallible> {
    Ok(text.strip_prefix("file://").unwrap_or(text).into())
}

pub fn port(text: &str) -> Result<u16, String> {
    whole_number(text, 0, u16::MAX)
}

pub fn address(text: &str) -> Result<std::net::IpAddr, String> {
    text.parse().map_err(|_| "use an IPv4 or IPv6 address, such as 127.0.0.1 or ::1".into())
}

pub fn fraction(text: &str) -> Result<f64, String> {
    let share = text.parse().ok().filter(|share| (0.0..1.0).contains(share));
    share.ok_or_else(|| "use a fraction that is at least 0 and below 1, such as 0.075 for 7.5%".into())
}

pub fn cluster_name(text: &str) -> Result<String, String> {
    let is_valid = !text.is_empty() && !text.contains(|letter: char| letter.is_whitespace() || letter.is_control());
    is_valid.then(|| text.into()).ok_or_else(|| "use the cluster's name, which has no spaces".into())
}

/// The name of a Kubernetes object.
pub fn object_name(text: &str) -> Result<String, String> {
    let is_edge = |letter: char| letter.is_ascii_lowercase() || letter.is_ascii_digit();
    let is_label = |label: &str| {
        label.starts_with(is_edge) && label.ends_with(is_edge) && label.chars().all(|it| is_edge(it) || it == '-')
    };
    let is_valid = text.len() <= 253 && text.split('.').all(is_label);
    let allowed = "use at most 253 lower-case letters, digits, dashes and dots, with a letter or digit at each end";
    is_valid.then(|| text.into()).ok_or_else(|| allowed.into())
}

pub fn url(text: &str) -> Result<String, String> {
    let is_web =
        |uri: Uri| matches!(uri.scheme_str(), Some("https" | "http")) && uri.host().is_some_and(|it| !it.is_empty());
    let is_valid = text.parse().is_ok_and(is_web);
    is_valid.then(|| text.into()).ok_or_else(|| "use a URL such as https://api.example.com".into())
}

/// The text is kept as it is, line breaks included, because it goes into node class hashes.
pub fn base64(text: &str) -> Result<String, String> {
    let is_valid = BASE64_STANDARD.decode(text.split_whitespace().collect::<String>()).is_ok_and(|pem| !pem.is_empty());
    is_valid.then(|| text.into()).ok_or_else(|| "use the base64 of a PEM file".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_gos() {
        for (text, millis) in [("0", 0), ("250ms", 250), ("1.5s", 1500), ("1h30m", 5_400_000)] {
            assert_eq!(duration(text), Ok(Duration::from_millis(millis)), "{text}");
        }
        for text in ["", "+", "10", "-1s", "1d", "s", "8761h", "99999999999999999999999h", "1 s"] {
            assert!(duration(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_percentage_or_a_non_number_is_no_fraction() {
        assert_eq!((fraction("0"), fraction("7.5e-2")), (Ok(0.0), Ok(0.075)));
        for text in ["7.5", "1", "-0.1", "NaN", "inf", "7%"] {
            assert!(fraction(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_wrapped_bundle_is_kept_verbatim() {
        assert_eq!(base64("cGVt\ncGVt\n").as_deref(), Ok("cGVt\ncGVt\n"));
        assert!(base64("-----BEGIN CERTIFICATE-----").is_err());
    }
}
