//! Joins a page's figures, styles and scripts into one file.

use std::io::{self, Write};

use serde_json::Value;

/// Nothing may be fetched, and no text may be taken for markup.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; \
                      img-src data:; base-uri 'none'; require-trusted-types-for 'script'";

const STYLES: &[&str] = &[
    include_str!("style/theme.css"),
    include_str!("style/page.css"),
    include_str!("style/charts.css"),
    include_str!("style/tables.css"),
    include_str!("style/findings.css"),
];

/// Each script comes after those that it imports.
const SHARED_SCRIPTS: &[&str] = &[
    include_str!("script/numbers.js"),
    include_str!("script/elements.js"),
    include_str!("script/layout.js"),
    include_str!("script/names.js"),
    include_str!("script/labels.js"),
    include_str!("script/chart.js"),
    include_str!("script/table.js"),
    include_str!("script/frame.js"),
];

/// JSON that cannot end the element around it.
pub fn script_text(value: &Value) -> String {
    value.to_string().replace('<', "\\u003c")
}

/// A module's lines without its imports. An inline script cannot import another, so the modules are
/// joined into one, in which their top-level names must differ.
fn without_imports(module: &str) -> impl Iterator<Item = &str> {
    let mut is_in_import = false;
    module.lines().filter(move |line| {
        let is_dropped = is_in_import || line.starts_with("import ");
        is_in_import = is_dropped && !line.ends_with(';');
        !is_dropped
    })
}

/// Writes a page that `scripts` draw from `data`, with the help of the shared scripts.
pub fn write(mut out: impl Write, title: &str, data: &Value, scripts: &[&str]) -> io::Result<()> {
    let modules = SHARED_SCRIPTS.iter().chain(scripts);
    let script: Vec<_> = modules.flat_map(|module| without_imports(module)).collect();
    let page = format!(
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"{POLICY}\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <title>{title}</title>\n<link rel=\"icon\" href=\"data:,\">\n<style>\n{}</style>\n\
         <body>\n<noscript>This page draws its charts with JavaScript.</noscript>\n\
         <script type=\"application/json\" id=\"run\">{}</script>\n\
         <script type=\"module\">\n{}\n</script>\n",
        STYLES.concat(),
        script_text(data),
        script.join("\n"),
    );
    out.write_all(page.as_bytes())
}
