use std::{borrow::Cow, fmt, ops::Sub, str::FromStr};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, de};

const NANOS: i128 = 1_000_000_000;
const MAX_NANOS: i128 = i64::MAX as i128 * NANOS;

/// A Kubernetes quantity such as `250m`, `1.5Gi` or `12e6`, parsed without floating point.
///
/// As in Kubernetes, it is rounded away from zero to nano-units, and saturates at 2⁶³ − 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Quantity {
    nanos: i128,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a quantity such as 250m, 2 or 1.5Gi")]
pub struct ParseQuantityError(String);

impl Quantity {
    /// The value in whole units, rounded away from zero.
    pub fn value(self) -> i64 {
        self.div_round_up(NANOS)
    }

    /// The value in milli-units, rounded away from zero.
    pub fn milli_value(self) -> i64 {
        self.div_round_up(NANOS / 1000)
    }

    fn div_round_up(self, divisor: i128) -> i64 {
        let magnitude = (self.nanos.abs() + divisor - 1) / divisor;
        i64::try_from(magnitude).unwrap_or(i64::MAX) * self.nanos.signum() as i64
    }
}

impl Sub for Quantity {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self { nanos: (self.nanos - other.nanos).clamp(-MAX_NANOS, MAX_NANOS) }
    }
}

impl FromStr for Quantity {
    type Err = ParseQuantityError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let invalid = || ParseQuantityError(text.chars().take(64).collect());
        let trimmed = text.trim();
        if trimmed.is_empty() {
            return Err(invalid());
        }
        let unsigned = trimmed.strip_prefix(['+', '-']).unwrap_or(trimmed);
        let (integer, rest) = split_digits(unsigned);
        let (fraction, suffix) = rest.strip_prefix('.').map_or(("", rest), split_digits);
        let (power_of_two, power_of_ten) = parse_suffix(suffix).ok_or_else(invalid)?;

        let digits = integer.bytes().chain(fraction.bytes()).map(|digit| digit - b'0');
        let exponent = i64::from(power_of_ten) + 9 - fraction.len() as i64;
        let magnitude = scale_round_up(digits, power_of_two, exponent);
        Ok(Self { nanos: if trimmed.starts_with('-') { -magnitude } else { magnitude } })
    }
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

/// The exponents of two and of ten that `suffix` denotes.
fn parse_suffix(suffix: &str) -> Option<(u32, i32)> {
    const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
    const BINARY: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
    if let Some(index) = DECIMAL.iter().position(|known| *known == suffix) {
        return Some((0, 3 * index as i32 - 9));
    }
    if let Some(index) = BINARY.iter().position(|known| *known == suffix) {
        return Some((10 * (index as u32 + 1), 0));
    }
    Some((0, suffix.strip_prefix(['e', 'E'])?.parse().ok()?))
}

/// ⌈digits × 2^`power_of_two` × 10^`exponent`⌉, by long multiplication so that any number of
/// digits is exact.
fn scale_round_up(
    digits: impl DoubleEndedIterator<Item = u8>,
    power_of_two: u32,
    exponent: i64,
) -> i128 {
    let shift = |value: i128, position: i64| {
        value.saturating_mul(10_i128.saturating_pow(position.min(40) as u32))
    };
    let (mut sum, mut carry, mut position, mut inexact) = (0_i128, 0_u64, exponent, false);
    let mut digits = digits.rev();
    while let Some(digit) = digits.next().or((carry > 0).then_some(0)) {
        carry += u64::from(digit) << power_of_two;
        match (carry % 10, position) {
            (0, _) => {}
            (_, ..0) => inexact = true,
            (digit, _) => sum = sum.saturating_add(shift(digit.into(), position)),
        }
        carry /= 10;
        position += 1;
    }
    sum.saturating_add(inexact.into()).min(MAX_NANOS)
}

impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct QuantityVisitor;

        impl de::Visitor<'_> for QuantityVisitor {
            type Value = Quantity;

            fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str("a quantity such as 250m, 2 or 1.5Gi")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Quantity, E> {
                text.parse().map_err(E::custom)
            }

            fn visit_i64<E: de::Error>(self, number: i64) -> Result<Quantity, E> {
                self.visit_str(&number.to_string())
            }

            fn visit_u64<E: de::Error>(self, number: u64) -> Result<Quantity, E> {
                self.visit_str(&number.to_string())
            }

            // The shortest decimal that round-trips to this float is the literal in the input.
            fn visit_f64<E: de::Error>(self, number: f64) -> Result<Quantity, E> {
                self.visit_str(&number.to_string())
            }
        }

        deserializer.deserialize_any(QuantityVisitor)
    }
}

impl JsonSchema for Quantity {
    fn schema_name() -> Cow<'static, str> {
        "Quantity".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "x-kubernetes-int-or-string": true })
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn parse_nanos(text: &str) -> i128 {
        text.parse::<Quantity>().unwrap().nanos
    }

    #[test]
    fn parses_every_number_form_with_every_suffix() {
        // Each number with its value in milli-units; each suffix with its multiplier as a fraction.
        let numbers =
            [("0", 0), ("7", 7000), ("007", 7000), ("7.", 7000), (".5", 500), ("1.250", 1250)];
        let mut suffixes = vec![("n", 1, NANOS), ("u", 1, 1_000_000), ("m", 1, 1000), ("", 1, 1)];
        for (base, names) in [(1000_i128, "k M G T P E"), (1024, "Ki Mi Gi Ti Pi Ei")] {
            suffixes.extend(names.split(' ').zip(1..).map(|(name, n)| (name, base.pow(n), 1)));
        }
        suffixes.extend([("e0", 1, 1), ("e3", 1000, 1), ("E3", 1000, 1), ("e+2", 100, 1)]);
        suffixes.extend([("E+02", 100, 1), ("e-2", 1, 100), ("E-12", 1, 1000 * NANOS)]);
        for (sign, factor) in [("", 1), ("+", 1), ("-", -1)] {
            for (number, millis) in numbers {
                for &(suffix, numerator, denominator) in &suffixes {
                    let text = format!("{sign}{number}{suffix}");
                    let exact = (millis * 1_000_000 * numerator + denominator - 1) / denominator;
                    assert_eq!(parse_nanos(&text), factor * exact, "{text}");
                }
            }
        }
    }

    #[test]
    fn missing_number_is_zero_as_in_kubernetes() {
        assert_eq!([".", "-.", "+", "Ki", ".m"].map(parse_nanos), [0; 5]);
    }

    #[test]
    fn long_and_extreme_numbers_are_exact_or_saturate() {
        assert_eq!(parse_nanos("9223372036854775807"), MAX_NANOS);
        assert_eq!(parse_nanos("8Ei"), MAX_NANOS);
        assert_eq!(parse_nanos("-1e2147483647"), -MAX_NANOS);
        assert_eq!(parse_nanos("0e2147483647"), 0);
        assert_eq!(parse_nanos("1e-2147483648"), 1);
        assert_eq!(parse_nanos("9007199254740993"), 9_007_199_254_740_993 * NANOS);
        assert_eq!(parse_nanos(&format!("1.{}1", "0".repeat(60))), NANOS + 1);
        // 2⁻⁶⁰, in decimal.
        let tiny = "0.000000000000000000867361737988403547205962240695953369140625Ei";
        assert_eq!(parse_nanos(tiny), NANOS);
    }

    #[test]
    fn malformed_text_is_rejected() {
        for text in ["", "1K", "1ki", "1GB", "1 Gi", "1e", "1e1.5", "1.2.3", "--1", "0x10", "1,5"] {
            assert_eq!(text.parse::<Quantity>(), Err(ParseQuantityError(text.into())));
        }
    }

    #[test]
    fn scaled_values_round_away_from_zero() {
        let decode = |json| serde_json::from_str::<Quantity>(json).unwrap();
        assert_eq!(decode(r#""100m""#).value(), 1);
        assert_eq!(decode(r#""-1500m""#).value(), -2);
        assert_eq!(decode(r#""1u""#).milli_value(), 1);
        assert_eq!(decode("0.1").milli_value(), 100);
        assert_eq!(decode("3").milli_value(), 3000);
        assert_eq!(decode("9223372036854775807").milli_value(), i64::MAX);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn arbitrary_text_is_rejected_or_within_range(text in "[-+.0-9eEinumkKMGTP é]{0,24}") {
            if let Ok(quantity) = text.parse::<Quantity>() {
                prop_assert!(quantity.nanos.abs() <= MAX_NANOS);
                prop_assert!(quantity.value().abs() <= quantity.milli_value().abs());
            }
        }

        #[test]
        fn equivalent_notations_are_equal(millis in 0..1_u64 << 50) {
            let expected = i128::from(millis) * 1_000_000;
            prop_assert_eq!(parse_nanos(&format!("{millis}m")), expected);
            prop_assert_eq!(parse_nanos(&format!("{millis}e-3")), expected);
            prop_assert_eq!(parse_nanos(&format!("{}.{:03}", millis / 1000, millis % 1000)), expected);
            prop_assert_eq!(parse_nanos(&format!("{millis}Ki")), expected * 1_024_000);
        }
    }
}
