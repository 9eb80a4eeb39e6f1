//! What the names of files and folders say.

use std::path::Path;

/// The folder of a file, which is `.` for a bare name.
pub fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// A key that puts `input2` before `input10`.
pub fn with_padded_numbers(path: &Path) -> Vec<Vec<u8>> {
    let name = path.as_os_str().as_encoded_bytes();
    let runs = name.chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit());
    let pad =
        |run: &[u8]| if run[0].is_ascii_digit() { 20_usize.saturating_sub(run.len()) } else { 0 };
    runs.map(|run| [&vec![b'0'; pad(run)], run].concat()).collect()
}

/// The `N` of the last `<word>N`, `<word>_N`, `<word>-N` or `<word>.N` in the name of a file or of
/// one of the three folders above it.
pub fn number_after(word: &str, path: &Path) -> Option<u32> {
    const MAX_NAMES: usize = 4;
    let path = std::path::absolute(path).ok()?;
    path.iter().rev().take(MAX_NAMES).find_map(|name| {
        let name = name.to_string_lossy().to_lowercase();
        name.rmatch_indices(word).find_map(|(at, _)| {
            let rest = &name[at + word.len()..];
            let rest = rest.strip_prefix(['_', '-', '.']).unwrap_or(rest);
            let digits = rest.split(|c: char| !c.is_ascii_digit()).next()?;
            digits.parse().ok().filter(|_| !name[..at].ends_with(char::is_alphabetic))
        })
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_rank_is_a_whole_word_and_a_number() {
        for (path, rank) in [
            ("/t/rank3.json", Some(3)),
            ("/t/Rank-34.Jul_15.pt.trace.json.gz", Some(34)),
            ("/rank_1/rank_12/pmc_2/node/77_kernel_trace.csv", Some(12)),
            ("/home/frank2/t/trace.json", None),
            ("/t/ranks/rank.json", None),
        ] {
            assert_eq!(super::number_after("rank", path.as_ref()), rank, "{path}");
        }
    }
}
