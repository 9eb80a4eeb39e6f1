//! `stats_<folder>.csv`: what each instruction cost.

use std::io;
use std::path::Path;

use crate::listing::Listing;

/// Keeps a spreadsheet from taking a path or a name for a formula.
fn as_text(text: &str) -> String {
    let looks_active = text.starts_with(['=', '+', '-', '@', '\t', '\r']);
    if looks_active { format!("'{text}") } else { text.into() }
}

pub fn write(path: &Path, listing: &Listing) -> io::Result<()> {
    let mut file =
        csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_path(path)?;
    file.write_record([
        "CodeObj",
        "Vaddr",
        "Instruction",
        "Hitcount",
        "Latency",
        "Stall",
        "Idle",
        "Source",
    ])?;
    let mut rows: Vec<_> = listing.rows().collect();
    // The sort is stable, so a label stays before its first instruction.
    rows.sort_by_key(|row| (row.function.code_object_id, row.line.address));
    for row in rows {
        let ((text, source), cost) = (row.texts(), row.cost);
        let place = (row.function.code_object_id, row.line.address);
        file.serialize((
            place,
            as_text(&text),
            cost.hits,
            cost.latency,
            cost.stall,
            cost.idle,
            as_text(source),
        ))?;
    }
    file.flush()
}
