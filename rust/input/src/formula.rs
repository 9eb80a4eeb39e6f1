//! The formulas of derived metrics, in the grammar that the host accepts.

use crate::problem::excerpt;

const OPERATORS: [char; 4] = ['+', '-', '*', '/'];
const FUNCTIONS: [&str; 4] = ["sum", "avr", "min", "max"];
/// Far more instances than any block has.
pub const MAX_INSTANCES: u32 = 4096;

/// The names in a formula, which must have no spaces. A call such as `sum(NAME,4)` is expanded to
/// `NAME[0]` to `NAME[3]`.
pub fn operands(formula: &str) -> Result<Vec<String>, String> {
    let (mut names, mut depth) = (Vec::new(), 0_usize);
    for term in formula.split(OPERATORS) {
        let unopened = term.trim_start_matches('(');
        let operand = unopened.trim_end_matches(')');
        let mut closed = unopened.len() - operand.len();
        if let Some((function, arguments)) = operand.split_once('(') {
            let malformed = || format!("'{}' is not like sum(NAME,16)", excerpt(unopened));
            let (name, count) = arguments.split_once(',').ok_or_else(malformed)?;
            let count = count.parse().ok().filter(|count| (1..=MAX_INSTANCES).contains(count));
            let count = count.filter(|_| FUNCTIONS.contains(&function)).ok_or_else(malformed)?;
            closed = closed.checked_sub(1).ok_or_else(malformed)?;
            names.extend((0..count).map(|index| format!("{name}[{index}]")));
        } else if operand.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
            // The host reads numbers as C's `int`.
            operand
                .parse::<i32>()
                .map_err(|_| format!("'{}' is not a whole number below 2^31", excerpt(operand)))?;
        } else if !operand.is_empty() {
            names.push(operand.into());
        } else if closed > 0 || !is_sign(formula, term) {
            return Err("an operator lacks an operand".into());
        }
        depth += term.len() - unopened.len();
        depth = depth.checked_sub(closed).ok_or("a ')' has no '('")?;
    }
    if depth > 0 { Err("a '(' has no ')'".into()) } else { Ok(names) }
}

/// The words of a formula in either back end's grammar: its names, functions and numbers.
pub fn words(formula: &str) -> impl Iterator<Item = &str> {
    formula.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// Splits `NAME[3]` into the name and the index.
pub fn split_index(text: &str) -> (&str, Option<u32>) {
    let indexed = text.strip_suffix(']').and_then(|text| {
        let (name, index) = text.split_once('[')?;
        Some((name, Some(index.parse().ok()?)))
    });
    indexed.unwrap_or((text, None))
}

/// Whether the empty `term` of `formula` comes before a leading sign. The host treats a missing
/// operand as 0, which is correct only there.
fn is_sign(formula: &str, term: &str) -> bool {
    let start = term.as_ptr().addr() - formula.as_ptr().addr();
    (start == 0 || !term.is_empty()) && formula[start + term.len()..].starts_with(['+', '-'])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn operands_are_listed_and_invalid_formulas_rejected() {
        for (formula, expected) in [
            ("100*(A/(B[1]+sum(C,2)))", Ok("A B[1] C[0] C[1]")),
            ("-A*(-B)", Ok("A B")),
            ("A*-B", Err("an operator lacks an operand")),
            ("A+", Err("an operator lacks an operand")),
            ("A*0.5", Err("'0.5' is not a whole number below 2^31")),
            ("A/4294967296", Err("'4294967296' is not a whole number below 2^31")),
            ("sqrt(A)", Err("'sqrt(A)' is not like sum(NAME,16)")),
            ("max(A,B)", Err("'max(A,B)' is not like sum(NAME,16)")),
            ("(A+B", Err("a '(' has no ')'")),
            ("A)+B", Err("a ')' has no '('")),
        ] {
            let found = operands(formula).map(|names| names.join(" "));
            assert_eq!(found.as_deref().map_err(String::as_str), expected, "{formula}");
        }
    }
}
