//! Parses the objects of a long array on several cores.
//!
//! Finding where an element begins would take a scan of the whole text on one core. So the text is
//! cut where `},{` suggests it, and the guess is checked afterwards: it was right if the piece
//! before ends between two elements. Otherwise the piece is parsed again, after that one's remainder.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::values::without_infinities;
use super::{Json, MAX_PIECE_BYTES, MIN_PIECE_BYTES, Position, Stop, cause};
use crate::Error;
use crate::file::MAX_RECORD_BYTES;
use crate::warnings::MAX_WARNINGS;

/// What is kept of the elements in one piece of an array.
pub trait Batch: Default {
    /// An element, which may borrow from the text.
    type Element<'a>: Deserialize<'a>;

    /// The error says why the element is left out.
    fn add(&mut self, element: Self::Element<'_>) -> Result<(), &'static str>;

    /// Adds the element at the beginning of a text without serde, if it has a layout that the batch
    /// knows, and returns its length.
    fn add_known(&mut self, _text: &str) -> Option<usize> {
        None
    }
}

impl<T: for<'a> Deserialize<'a>> Batch for Vec<T> {
    type Element<'a> = T;

    fn add(&mut self, element: T) -> Result<(), &'static str> {
        self.push(element);
        Ok(())
    }
}

#[derive(Default)]
struct Parsed<B> {
    batch: B,
    /// The elements that were left out. Their positions count from the beginning of the piece.
    problems: Vec<(Position, String)>,
    unlisted: usize,
    length: Position,
    /// The text after the last whole element, or after the array.
    rest: Vec<u8>,
    /// What is wrong with `rest`, unless it is only cut.
    damage: Option<String>,
    is_closed: bool,
}

/// Whether the `{` at `at` follows a `}` and a comma.
fn follows_object(text: &[u8], at: usize) -> bool {
    let before = text[..at].trim_ascii_end().strip_suffix(b",");
    before.is_some_and(|before| before.trim_ascii_end().ends_with(b"}"))
}

/// Where to end a piece. Failing a likely element, it is where no character or number is split.
fn cut(text: &[u8]) -> usize {
    let element = memchr::memrchr_iter(b'{', text).find(|&at| follows_object(text, at));
    element.or_else(|| memchr::memrchr2(b',', b'"', text).map(|at| at + 1)).unwrap_or(text.len())
}

/// The value at the beginning of a text that is not blank, and its length.
#[inline]
fn first<'a, T: Deserialize<'a>>(text: &'a str) -> serde_json::Result<(T, usize)> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter();
    let value = values.next().unwrap_or_else(|| serde_json::from_str(text))?;
    Ok((value, values.byte_offset()))
}

fn parse<B: Batch>(piece: &[u8]) -> Parsed<B> {
    // Checking first is several times quicker than the lossy conversion of valid text.
    let text = str::from_utf8(piece).map_or_else(|_| String::from_utf8_lossy(piece), Into::into);
    let parsed = parse_text(&text);
    let is_clean = parsed.problems.is_empty() && parsed.damage.is_none();
    let mended = if is_clean { None } else { without_infinities(&text) };
    mended.map_or(parsed, |mended| parse_text(&mended))
}

fn parse_text<B: Batch>(text: &str) -> Parsed<B> {
    let (mut parsed, mut rest) = (Parsed::<B>::default(), text);
    let position =
        |rest: &str| Position::default().after(&text.as_bytes()[..text.len() - rest.len()]);
    loop {
        let is_gap = |byte: &u8| byte.is_ascii_whitespace() || *byte == b',';
        rest = &rest[rest.bytes().take_while(is_gap).count()..];
        if rest.is_empty() || rest.starts_with(']') {
            parsed.is_closed = !rest.is_empty();
            rest = &rest[parsed.is_closed.into()..];
            break;
        }
        if let Some(length) = parsed.batch.add_known(rest) {
            rest = &rest[length..];
            continue;
        }
        let (length, problem) = match first(rest) {
            Ok((element, length)) => (length, parsed.batch.add(element).err().map(String::from)),
            Err(error) => match first(rest) {
                Ok((IgnoredAny, length)) => (length, Some(cause(&error))),
                Err(error) if error.is_eof() => break,
                // PyTorch has written names with unescaped quotes. Only that element is lost.
                Err(error) => {
                    let mut braces = memchr::memchr_iter(b'{', rest.as_bytes());
                    let Some(next) = braces.find(|&at| follows_object(rest.as_bytes(), at)) else {
                        parsed.damage = Some(cause(&error));
                        break;
                    };
                    (next, Some(cause(&error)))
                }
            },
        };
        match problem {
            Some(_) if parsed.problems.len() == MAX_WARNINGS => parsed.unlisted += 1,
            Some(problem) => parsed.problems.push((position(rest), problem)),
            None => {}
        }
        rest = &rest[length..];
    }
    Parsed { length: position(rest), rest: rest.into(), ..parsed }
}

impl Json<'_> {
    /// Parses the next value, an array of objects, and passes its batches to `merge` in order. A
    /// damaged element is left out with a warning.
    pub fn elements<B: Batch>(
        &mut self,
        mut merge: impl FnMut(B) -> Result<(), Error> + Send,
    ) -> Result<(), Stop> {
        self.expect(b'[')?;
        if self.take_if(b']')? {
            return Ok(());
        }
        self.input.unread(&self.buffer[std::mem::take(&mut self.start)..]);
        self.buffer.clear();
        let (mut ahead, mut step) = (Vec::new(), MIN_PIECE_BYTES);
        let (path, is_closed) = (self.input.path, AtomicBool::new(false));
        let (mut rest, mut damage) = (Vec::new(), None);
        rocprof_parallel::in_order(
            |piece: &mut Vec<u8>| -> Result<_, Stop> {
                if is_closed.load(Relaxed) {
                    return Ok(None);
                }
                piece.clear();
                piece.append(&mut ahead);
                if self.input.read(piece, step)? {
                    ahead.extend(piece.drain(cut(piece)..));
                }
                step = MAX_PIECE_BYTES.min(2 * step);
                Ok((!piece.is_empty() || !ahead.is_empty()).then_some(()))
            },
            |piece, ()| parse::<B>(piece),
            |piece, mut parsed| {
                if is_closed.load(Relaxed) {
                    rest.extend_from_slice(piece);
                    return Ok(());
                }
                if rest.len() > MAX_RECORD_BYTES {
                    let cause = damage.take().unwrap_or("a record is longer than 16 MiB".into());
                    return Err(Stop::Damaged(cause));
                }
                if !rest.is_empty() {
                    rest.extend_from_slice(piece);
                    parsed = parse(&rest);
                }
                for (at, problem) in parsed.problems {
                    let place = self.position.plus(at).show(path);
                    self.warnings.add(place, format_args!("skipped a damaged record: {problem}"));
                }
                self.warnings.unlisted += parsed.unlisted;
                self.position = self.position.plus(parsed.length);
                (rest, damage) = (parsed.rest, parsed.damage);
                is_closed.store(parsed.is_closed, Relaxed);
                Ok(merge(parsed.batch)?)
            },
        )?;
        if !is_closed.into_inner() {
            return Err(damage.map_or(Stop::Cut, Stop::Damaged));
        }
        rest.append(&mut ahead);
        self.input.unread(&rest);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rocprof_model::Run;
    use serde_json::{Value, json};

    use super::*;

    /// The elements of `a`, the value of `z`, and the warnings.
    fn read(text: &[u8]) -> (Vec<Value>, Value, Vec<String>) {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(file.path(), text).unwrap();
        let (mut elements, mut last, mut run) = (Vec::new(), Value::Null, Run::default());
        let mut json = Json::open(file.path(), &()).unwrap();
        let outcome = json.object(|json, key| match key {
            "a" => json.elements(|batch: Vec<Value>| {
                elements.extend(batch);
                Ok(())
            }),
            _ => json.value().map(|value| last = value),
        });
        json.finish(outcome, &mut run).unwrap();
        (elements, last, run.warnings)
    }

    proptest! {
        #![proptest_config(rocprof_test_support::seeded(6))]

        #[test]
        fn text_that_looks_like_a_boundary_changes_nothing(
            parts in prop::collection::vec(r#"(\},\{|\]|"|\\|é|x){1,6}"#, 3..9), cut in 0.1..0.99,
        ) {
            let element = |at: usize| {
                let text = parts[at % parts.len()].repeat(at % 7 * 400);
                json!({ "at": at, "nested": [{ "text": text }, { "text": text }, {}] })
            };
            let elements: Vec<_> = (0..200).map(element).collect();
            let text = json!({ "a": elements, "z": 12345 }).to_string();
            prop_assert_eq!(read(text.as_bytes()), (elements.clone(), json!(12345), vec![]));

            let length = (text.len() as f64 * cut) as usize;
            let ends = elements.iter().scan(r#"{"a":"#.len(), |end, element| {
                *end += element.to_string().len() + 1;
                Some(*end)
            });
            let (read, _, warnings) = read(&text.as_bytes()[..length]);
            prop_assert_eq!(&read[..], &elements[..ends.filter(|&end| end <= length).count()]);
            prop_assert!(matches!(&warnings[..], [only] if only.contains("is cut off")));
        }
    }

    #[test]
    fn short_arrays_do_not_draw_the_file_into_memory() {
        let array = format!(r#""a":[{{"text":"{}"}}],"#, "x".repeat(20_000));
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(file.path(), format!(r#"{{{}"a":[]}}"#, array.repeat(600))).unwrap();
        let mut json = Json::open(file.path(), &()).unwrap();
        let outcome = json.object(|json, _| {
            assert!(json.buffer.len() + json.input.unread.len() < 10 * MAX_PIECE_BYTES);
            json.elements(|_: Vec<IgnoredAny>| Ok(()))
        });
        assert!(outcome.is_ok());
    }

    #[test]
    fn a_damaged_element_is_named_and_the_others_are_read() {
        let (elements, last, warnings) =
            read(b"{\"a\": [{\"n\": 1},\n{\"n\": \"x\"y\"},\n{\"n\": 3},], \"z\": 4}");
        assert_eq!((elements, last), (vec![json!({ "n": 1 }), json!({ "n": 3 })], json!(4)));
        assert!(matches!(&warnings[..], [only] if only.contains(":2: at byte 17: skipped")));
    }
}
