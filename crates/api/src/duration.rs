//! Durations in Go's syntax, for flags and annotations.

use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ParseDurationError {
    #[error("expected a duration such as 15s or 1m30s")]
    Malformed,
    #[error("a duration cannot be negative")]
    Negative,
    #[error("a duration cannot exceed a year")]
    TooLong,
}

pub fn parse_go_duration(text: &str) -> Result<Duration, ParseDurationError> {
    let parsed: kube_core::Duration = text.parse().map_err(|_| ParseDurationError::Malformed)?;
    match Duration::from(parsed) {
        // kube parses text without digits as zero; Go rejects it.
        _ if !text.contains(|c: char| c.is_ascii_digit()) => Err(ParseDurationError::Malformed),
        _ if parsed.is_negative() => Err(ParseDurationError::Negative),
        duration if duration > Duration::from_hours(24 * 365) => Err(ParseDurationError::TooLong),
        duration => Ok(duration),
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::{ParseDurationError::*, *};

    #[test]
    fn parses_valid_durations_and_classifies_errors() {
        assert_eq!(["0", "1m30s"].map(parse_go_duration), [0, 90].map(Duration::from_secs).map(Ok));
        assert_eq!(["", "+", "10", "soon"].map(parse_go_duration), [Err(Malformed); 4]);
        assert_eq!(["-1s", "9000h"].map(parse_go_duration), [Err(Negative), Err(TooLong)]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 5000, failure_persistence: None, ..Default::default() })]

        #[test]
        fn zero_duration_requires_a_zero_digit(text in "[-+]?((|0|[1-9][0-9]{0,30}|\\.|1\\.5)(|h|m|s|ms|µs|e9|é)){0,4}") {
            prop_assert!(parse_go_duration(&text) != Ok(Duration::ZERO) || text.contains('0'));
        }
    }
}
