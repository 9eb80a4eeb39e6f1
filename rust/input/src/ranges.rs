//! Sets of dispatch, call or GPU numbers.

use std::ops::Range;
use std::str::FromStr;

use crate::problem::excerpt;

/// A list of `a` (that one), `a:` (from it on) and `a:b` (up to, but without, `b`).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ranges(
    /// The ranges are sorted, non-empty and disjoint.
    Vec<Range<u64>>,
);

impl Ranges {
    /// Whether `number` is in the set.
    #[inline]
    pub fn contains(&self, number: u64) -> bool {
        let next = self.0.partition_point(|range| range.end <= number);
        self.0.get(next).is_some_and(|range| range.start <= number)
    }

    /// How many numbers are in the set.
    pub fn count(&self) -> u64 {
        self.0.iter().map(|range| range.end - range.start).sum()
    }
}

/// The items of a list of counters or numbers, separated by commas, semicolons or spaces.
pub(crate) fn list_items(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c == ',' || c == ';' || c.is_whitespace()).filter(|item| !item.is_empty())
}

fn parse_item(item: &str) -> Option<Range<u64>> {
    let or =
        |text: &str, open_end| if text.is_empty() { Some(open_end) } else { text.parse().ok() };
    match item.split_once(':') {
        Some((start, end)) => Some(or(start, 0)?..or(end, u64::MAX)?),
        None => item.parse().ok().map(|only: u64| only..only.saturating_add(1)),
    }
}

impl FromStr for Ranges {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.split(':').map(str::trim).collect::<Vec<_>>().join(":");
        let mut ranges = Vec::new();
        for item in list_items(&text) {
            let range = parse_item(item).ok_or_else(|| {
                format!("expected a number, FIRST:END or FIRST:, found '{}'", excerpt(item))
            })?;
            if range.end < range.start {
                return Err(format!("'{item}' ends before it starts"));
            }
            ranges.extend(Some(range).filter(|range| !range.is_empty()));
        }
        ranges.sort_by_key(|range| range.start);
        ranges.dedup_by(|next, kept| {
            let touches = next.start <= kept.end;
            if touches {
                kept.end = kept.end.max(next.end);
            }
            touches
        });
        Ok(Self(ranges))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn forms() {
        for (text, expected) in [
            ("3", vec![3]),
            ("1 : 4", vec![1, 2, 3]),
            ("8:", vec![8, 9]),
            (":2", vec![0, 1]),
            ("0, 1", vec![0, 1]),
            (",5;1:3 2,", vec![1, 2, 5]),
            ("0 : 0", vec![]),
        ] {
            let ranges: Ranges = text.parse().unwrap();
            assert_eq!((0..10).filter(|&n| ranges.contains(n)).collect::<Vec<_>>(), expected);
        }
    }

    #[test]
    fn numbers_past_32_bits_do_not_wrap() {
        let ranges: Ranges = "10000000,7710000000".parse().unwrap();
        assert!(ranges.contains(7_710_000_000) && !ranges.contains(7_710_000_000 % (1 << 32)));
    }

    #[test]
    fn invalid_ranges() {
        for text in ["invalid", "1-4", "-1", "1:2:3", "4:1", "1.5", "99999999999999999999"] {
            assert!(text.parse::<Ranges>().unwrap_err().contains(text), "{text}");
        }
    }

    proptest! {
        #![proptest_config(rocprof_test_support::seeded(1000))]

        #[test]
        fn a_list_is_the_union_of_its_items(items in prop::collection::vec((0..20_u64, 0..6_u64), 0..5)) {
            let text: String = items.iter().map(|(a, n)| format!("{a}:{},", a + n)).collect();
            let ranges: Ranges = text.parse().unwrap();
            let union: Vec<u64> = (0..30).filter(|x| items.iter().any(|&(a, n)| (a..a + n).contains(x))).collect();
            prop_assert_eq!(ranges.count(), union.len() as u64);
            prop_assert_eq!((0..30).filter(|&x| ranges.contains(x)).collect::<Vec<_>>(), union);
        }
    }
}
