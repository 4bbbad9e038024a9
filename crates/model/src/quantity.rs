use std::str::FromStr;

/// A Kubernetes quantity, such as `250m`, `1.5Gi` or `1e3`, rounded up to a thousandth as the API server does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Quantity {
    millis: i128,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a quantity such as 2, 500m or 1.5Gi")]
pub struct QuantityError(String);

impl Quantity {
    pub fn millis(self) -> i64 {
        saturate(self.millis)
    }

    /// Whole units, rounded away from zero.
    pub fn units(self) -> i64 {
        saturate(self.millis.signum() * self.millis.unsigned_abs().div_ceil(1000).cast_signed())
    }
}

fn saturate(value: i128) -> i64 {
    i64::try_from(value).unwrap_or(if value < 0 { i64::MIN } else { i64::MAX })
}

/// The powers of two and of ten that a suffix stands for.
fn scale(suffix: &str) -> Option<(u32, i64)> {
    let binary = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"].into_iter().zip(1..).map(|(name, n)| (name, (10 * n, 0)));
    let decimal = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"].into_iter().zip(-3..).map(|(s, n)| (s, (0, 3 * n)));
    match binary.chain(decimal).find(|(name, _)| *name == suffix) {
        Some((_, powers)) => Some(powers),
        None => Some((0, suffix.strip_prefix(['e', 'E'])?.parse::<i32>().ok()?.into())),
    }
}

fn parse(text: &str) -> Option<Quantity> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (number, suffix) =
        unsigned.split_at(unsigned.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(unsigned.len()));
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits: u128 = format!("{whole}{fraction}").parse().ok()?;
    let (twos, tens) = scale(suffix)?;
    let shift = tens + 3 - i64::try_from(fraction.len()).ok()?;
    let factor = 10u128.saturating_pow(u32::try_from(shift.abs()).unwrap_or(u32::MAX));
    let scaled = digits.saturating_mul(1 << twos);
    let magnitude = if shift >= 0 { scaled.saturating_mul(factor) } else { scaled.div_ceil(factor) };
    let millis = i128::try_from(magnitude).unwrap_or(i128::MAX);
    Some(Quantity { millis: if text.starts_with('-') { -millis } else { millis } })
}

impl FromStr for Quantity {
    type Err = QuantityError;

    fn from_str(text: &str) -> Result<Self, QuantityError> {
        parse(text).ok_or_else(|| QuantityError(text.to_owned()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_notation_is_read() {
        for (text, millis) in [
            ("2", 2_000),
            ("+0.5", 500),
            (".5", 500),
            ("5.", 5_000),
            ("250m", 250),
            ("100u", 1),
            ("1n", 1),
            ("1k", 1_000_000),
            ("1.5Ki", 1_536_000),
            ("1e3", 1_000_000),
            ("12E-1", 1_200),
            ("-3M", -3_000_000_000),
        ] {
            assert_eq!(text.parse::<Quantity>().unwrap().millis(), millis, "{text}");
        }
    }

    #[test]
    fn units_round_up_and_saturate() {
        for (text, units) in [("1500m", 2), ("1E", 10i64.pow(18)), ("8Ei", i64::MAX), ("1e2000000000", i64::MAX)] {
            assert_eq!(text.parse::<Quantity>().unwrap().units(), units, "{text}");
        }
    }

    #[test]
    fn anything_else_is_refused() {
        for text in ["", ".", "Gi", "1GB", "1 Gi", "1.2.3", "1e", "--1", "1K", "１"] {
            assert!(text.parse::<Quantity>().is_err(), "{text}");
        }
    }
}
