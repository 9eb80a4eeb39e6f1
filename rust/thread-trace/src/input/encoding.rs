//! Converts a trace file to the bytes that the decoder expects.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::str::FromStr;

use encoding_rs_io::DecodeReaderBytes;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Encoding {
    Binary,
    /// A line of four hex digits for each 16-bit word, as librocprof-tool.so writes.
    HexWords(Option<Gfx9Header>),
}

/// The word that a gfx9 trace must begin with. rocprofv3 adds it, and librocprofiler64 does not.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Gfx9Header(u64);

impl FromStr for Gfx9Header {
    type Err = String;

    /// From `GPU:CU`.
    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.to_ascii_lowercase();
        let (gpu, cu) = text.split_once(':').ok_or("expected GPU:CU, such as gfx90a:1")?;
        let generation = match gpu.as_bytes() {
            [b'g', b'f', b'x', b'9', b'0', _] => 4,
            [b'g', b'f', b'x', b'9', b'4', _] => 5,
            [b'g', b'f', b'x', b'9', b'5', _] => 6,
            _ => return Err(format!("{gpu} is not a gfx9 GPU, and only those need the header")),
        };
        let cu: u64 = cu.parse().ok().filter(|&cu| cu < 32).ok_or("the CU is from 0 to 31")?;
        let all_simds = 0xf;
        Ok(Self(0x11 | generation << 13 | all_simds << 16 | cu << 20))
    }
}

impl Encoding {
    pub fn read(self, path: &Path) -> Result<Vec<u8>, String> {
        let (bytes, header) = match self {
            Self::Binary => (fs::read(path).map_err(|error| error.to_string())?, None),
            Self::HexWords(header) => {
                (hex_words(File::open(path).map_err(|error| error.to_string())?)?, header)
            }
        };
        match header {
            _ if bytes.is_empty() => Err("it is empty".into()),
            Some(Gfx9Header(word)) => Ok([&word.to_le_bytes(), &bytes[..]].concat()),
            None => Ok(bytes),
        }
    }
}

fn hex_words(file: impl Read) -> Result<Vec<u8>, String> {
    const MAX_LINE_LENGTH: u64 = 256;
    let mut text = BufReader::new(DecodeReaderBytes::new(file));
    let (mut bytes, mut line) = (Vec::new(), Vec::new());
    for number in 1_u64.. {
        line.clear();
        let read = text.by_ref().take(MAX_LINE_LENGTH).read_until(b'\n', &mut line);
        if read.map_err(|error| error.to_string())? == 0 {
            break;
        }
        let digits = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
        let append = |word: u16, &digit| Some(word << 4 | char::from(digit).to_digit(16)? as u16);
        match (digits.len(), digits.iter().try_fold(0, append)) {
            (0, _) => {}
            (4, Some(word)) => bytes.extend(word.to_le_bytes()),
            _ => {
                let shown = digits[..digits.len().min(20)].escape_ascii();
                return Err(format!("line {number}: \"{shown}\" is not four hex digits"));
            }
        }
    }
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_read_however_the_file_was_saved() {
        let utf16: Vec<u8> =
            "\u{feff}12ab\r\n00ff".encode_utf16().flat_map(u16::to_le_bytes).collect();
        for text in [b"12ab\n00ff\n", "\u{feff}12AB\r\n\r\n 00ff".as_bytes(), &utf16] {
            assert_eq!(hex_words(text).unwrap(), [0xab, 0x12, 0xff, 0]);
        }
        assert_eq!(
            hex_words(&b"12ab\n00f"[..]).unwrap_err(),
            "line 2: \"00f\" is not four hex digits"
        );
        assert!(hex_words(&b"+2ab"[..]).is_err());
    }

    #[test]
    fn the_header_names_the_generation_and_the_compute_unit() {
        let word = |text: &str| text.parse().map(|Gfx9Header(word)| word).ok();
        assert_eq!(word("gfx90a:1"), Some(0x1f_8011));
        assert_eq!(word("GFX942:0"), Some(0x0f_a011));
        assert_eq!(word("gfx950:31"), Some(0x1ff_c011));
        assert_eq!(["gfx90a", "gfx1030:1", "gfx90a:32"].map(word), [None; 3]);
    }
}
