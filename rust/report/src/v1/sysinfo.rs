//! What `rocminfo` prints, as a file and as the dotted keys of the Chrome trace's `otherData`.

use std::io::Write;
use std::process::{Command, Stdio};

use crate::output_file::Outputs;

/// Writes the file and returns its text. A failing `rocminfo` costs only a warning.
pub fn write(outputs: &Outputs) -> String {
    let mut text = b"CMD: rocminfo\n".to_vec();
    let failure = match Command::new("rocminfo").stdin(Stdio::null()).output() {
        Ok(output) => {
            text.extend(output.stdout);
            let message = String::from_utf8_lossy(&output.stderr);
            (!output.status.success()).then(|| format!("{} {}", output.status, message.trim()))
        }
        Err(cause) => Some(cause.to_string()),
    };
    if let Some(cause) = failure {
        outputs.warn(format!("rocminfo failed, so the system is not described: {}", cause.trim()));
    }
    outputs.create(".sysinfo.txt", |file| file.write_all(&text));
    String::from_utf8_lossy(&text).into_owned()
}

fn without_spaces(text: &str) -> String {
    text.split_whitespace().collect()
}

/// The keys that `tblextr.py` makes, oddities included, since scripts look them up.
///
/// A word alone at the margin starts a path, a key without a value extends it, and each two
/// spaces that a line steps back drop one part of it.
pub fn flatten(text: &str) -> Vec<(String, String)> {
    let mut pairs = Vec::new();
    let (mut path, mut depth, mut in_dimensions) = (String::new(), 0, false);
    let under =
        |path: &str, key: &str| if path.is_empty() { key.into() } else { format!("{path}.{key}") };
    for line in text.lines() {
        if line.starts_with("*** Done ***") {
            (path, depth, in_dimensions) = (String::new(), 0, false);
            continue;
        }
        let content = line.trim_start();
        if in_dimensions
            && let Some((axis @ ("x" | "y" | "z"), size)) = content.split_once(char::is_whitespace)
        {
            pairs.push((under(&path, axis), without_spaces(size)));
            in_dimensions = axis != "z";
        }
        let (before, indent) = (depth, line.len() - content.len());
        let word = without_spaces(line);
        if indent > 0 && content.starts_with(|c: char| c.is_alphanumeric() || c == '_') {
            depth = indent / 2;
        } else if !word.is_empty() && word.chars().all(char::is_alphanumeric) {
            path = word;
        }
        for _ in depth..before {
            path.truncate(path.rfind('.').unwrap_or(path.len()));
        }
        for part in line.split(';').map(without_spaces) {
            match part.rsplit_once(':') {
                Some((key, "")) => {
                    path = under(&path, key);
                    in_dimensions |= path.contains("Dimension");
                }
                Some((key, value)) => pairs.push((under(&path, key), value.into())),
                None if depth != before && !in_dimensions => path = format!("{path}.{part}"),
                None => {}
            }
        }
    }
    pairs
}
