//! The values of properties and counters, as rocprof writes them.

use rocprof_model::Cell;
use rocprof_records::cursor::Cursor;

const DECIMALS: usize = 10;

/// `text` is ASCII. A number in any other form than rocprof's stays text, so it is written as read.
#[inline]
pub fn parse(text: &[u8]) -> Cell<'_> {
    parse_number(text).unwrap_or_else(|| Cell::Text(str::from_utf8(text).unwrap_or_default()))
}

#[inline]
fn parse_number(text: &[u8]) -> Option<Cell<'static>> {
    match text {
        [b'0', b'x', b'0', _, ..] => None,
        [b'0', b'x', digits @ ..] if (1..=16).contains(&digits.len()) => {
            let value = digits.iter().try_fold(0, |value: u64, &digit| match digit {
                b'0'..=b'9' => Some(value << 4 | u64::from(digit - b'0')),
                b'a'..=b'f' => Some(value << 4 | u64::from(digit - b'a' + 10)),
                _ => None,
            });
            value.map(Cell::Hex)
        }
        _ => {
            let mut text = Cursor::new(text);
            take_decimal(&mut text).filter(|_| text.rest().is_empty())
        }
    }
}

/// Takes an `Integer` or a `Fixed`.
#[inline(always)]
pub fn take_decimal(text: &mut Cursor) -> Option<Cell<'static>> {
    if matches!(text.rest(), [b'0', b'0'..=b'9', ..]) {
        return None;
    }
    let whole = text.number()?;
    let Some(before) = text.skip(b".").map(|text| text.rest().len()) else {
        return Some(Cell::Integer(whole));
    };
    let decimals = text.number()?;
    (before - text.rest().len() == DECIMALS).then_some(Cell::Fixed(whole, decimals))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rocprof_model::{Counters, RowBatch};

    proptest! {
        #![proptest_config(rocprof_test_support::seeded(256))]

        #[test]
        fn a_row_gives_back_its_text(texts in prop::collection::vec(
            "-?[0-9]{1,21}(\\.[0-9]{9,11})?|0x[0-9a-fA]{0,17}|nan|0|", 0..40
        )) {
            let (mut counters, mut batch) = (Counters::default(), RowBatch::default());
            for (column, text) in texts.iter().enumerate() {
                batch.push(column, super::parse(text.as_bytes()));
            }
            batch.end_row();
            let row = counters.append(&batch, &Vec::from_iter(0..40));
            let mut read = vec![Vec::new(); texts.len()];
            counters.read_row(row, |column, cell| cell.write(&mut read[column]));
            prop_assert_eq!(read, texts.into_iter().map(String::into_bytes).collect::<Vec<_>>());
        }
    }
}
