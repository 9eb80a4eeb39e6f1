//! `stats_<folder>.csv`: what each instruction cost.

use std::io;
use std::path::Path;

use rocprof_text::csv::escape_formula;

use crate::listing::Listing;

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
            escape_formula(&text),
            cost.hits,
            cost.latency,
            cost.stall,
            cost.idle,
            escape_formula(source),
        ))?;
    }
    file.flush()
}
