//! The results as Markdown, which reads well in a terminal and in a bug report.

use std::fmt::Write;

use rocprof_text::printable;

use super::judge::{Check, Verdict};

/// A check, and the GPUs that had this same result.
struct Row {
    backend: String,
    run: &'static str,
    gpus: Vec<usize>,
    check: Check,
}

#[derive(Default)]
pub struct Table {
    /// The versions and the GPUs.
    pub facts: Vec<(String, String)>,
    rows: Vec<Row>,
    /// Explanations that are too long for a cell. Cells refer to them by number, from 1.
    notes: Vec<String>,
}

impl Table {
    /// `gpu` is `None` for a check of the whole run.
    pub fn add(&mut self, backend: &str, run: &'static str, gpu: Option<usize>, check: Check) {
        let is_same =
            |row: &&mut Row| (&*row.backend, row.run, &row.check) == (backend, run, &check);
        match self.rows.iter_mut().find(is_same) {
            Some(row) => row.gpus.extend(gpu),
            None => self.rows.push(Row {
                backend: backend.into(),
                run,
                gpus: Vec::from_iter(gpu),
                check,
            }),
        }
    }

    /// Returns the text that refers to the note.
    pub fn note(&mut self, text: &str) -> String {
        let position = self.notes.iter().position(|note| note == text).unwrap_or_else(|| {
            self.notes.push(text.into());
            self.notes.len() - 1
        });
        format!("note {}", position + 1)
    }

    fn count(&self, is_counted: impl Fn(&Check) -> bool) -> usize {
        self.rows.iter().filter(|row| is_counted(&row.check)).map(|row| row.gpus.len().max(1)).sum()
    }

    /// Skipping every check is no success.
    pub fn is_success(&self) -> bool {
        self.count(|it| it.verdict == Verdict::Failed) == 0
            && self.count(|it| it.verdict == Verdict::Passed) > 0
    }

    pub fn into_text(mut self) -> String {
        let conclusion = self.conclusion();
        let header = ["Result", "Back end", "Run", "GPU", "Check", "Expected", "Measured"];
        let mut lines = vec![header.map(String::from).to_vec()];
        for Row { backend, run, gpus, check } in std::mem::take(&mut self.rows) {
            let result = match &check.verdict {
                Verdict::Passed => "ok".into(),
                Verdict::Failed => "FAILED".into(),
                Verdict::Skipped(reason) => format!("skipped, {}", self.note(reason)),
            };
            let gpus = Vec::from_iter(gpus.iter().map(usize::to_string)).join(",");
            let Check { name, expected, measured, .. } = check;
            lines.push(vec![result, backend, run.into(), gpus, name.into(), expected, measured]);
        }
        let mut facts = vec![vec!["Part".into(), "Version or kind".into()]];
        facts.extend(self.facts.into_iter().map(|(part, text)| vec![part, text]));
        let mut out = format!("{}\n{}\n", markdown(&facts), markdown(&lines));
        for (note, number) in self.notes.iter().zip(1..) {
            let _ = writeln!(out, "Note {number}: {}\n", printable(note));
        }
        out + &conclusion
    }

    fn conclusion(&self) -> String {
        let passed = self.count(|it| it.verdict == Verdict::Passed);
        let failed = self.count(|it| it.verdict == Verdict::Failed);
        let skipped = self.count(|it| matches!(it.verdict, Verdict::Skipped(_)));
        let counts = format!("{passed} passed, {failed} failed, {skipped} skipped.");
        let has_wrong_count =
            |it: &Check| it.verdict == Verdict::Failed && it.name == super::judge::WAVES;
        match (failed, passed) {
            (0, 0) => format!("Nothing could be verified: {counts}\n"),
            (0, _) => format!("Verified: {counts}\n"),
            _ if self.count(has_wrong_count) > 0 => format!(
                "Verification failed: {counts}\nCounters include other programs' work and a \
                 desktop's, so make sure that the GPU was idle.\n"
            ),
            _ => format!("Verification failed: {counts}\n"),
        }
    }
}

/// The first line is the header.
fn markdown(lines: &[Vec<String>]) -> String {
    let escaped = |line: &Vec<String>| {
        Vec::from_iter(line.iter().map(|it| printable(it).replace('|', "\\|")))
    };
    let mut lines: Vec<_> = lines.iter().map(escaped).collect();
    let width =
        |column: usize| lines.iter().map(|line| line[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<_> = (0..lines[0].len()).map(width).collect();
    lines.insert(1, widths.iter().map(|&width| "-".repeat(width)).collect());
    let mut out = String::new();
    for line in lines {
        for (cell, width) in line.iter().zip(&widths) {
            let _ = write!(out, "| {cell:width$} ");
        }
        out += "|\n";
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    fn records(measured: &str) -> Check {
        Check::new("records", "64".into(), measured.into())
    }

    #[test]
    fn equal_results_share_a_row_and_a_skip_has_its_reason() {
        let mut table = Table { facts: vec![("ROCm".into(), "a|b".into())], ..Table::default() };
        for (gpu, measured) in ["64", "63", "64"].into_iter().enumerate() {
            table.add("v1", "times", Some(gpu), records(measured));
        }
        table.add("sdk", "HIP", None, Check::skipped("all", "there is no HIP"));
        assert_eq!(
            table.into_text(),
            "\
| Part | Version or kind |
| ---- | --------------- |
| ROCm | a\\|b            |

| Result          | Back end | Run   | GPU | Check   | Expected | Measured |
| --------------- | -------- | ----- | --- | ------- | -------- | -------- |
| ok              | v1       | times | 0,2 | records | 64       | 64       |
| FAILED          | v1       | times | 1   | records | 64       | 63       |
| skipped, note 1 | sdk      | HIP   |     | all     |          |          |

Note 1: there is no HIP

Verification failed: 2 passed, 1 failed, 1 skipped.
"
        );
    }

    #[test]
    fn success_needs_a_pass_and_no_failure() {
        let mut table = Table::default();
        for (check, is_success) in
            [(Check::skipped("all", "why"), false), (records("64"), true), (records("1"), false)]
        {
            table.add("v1", "times", Some(0), check);
            assert_eq!(table.is_success(), is_success);
        }
    }
}
