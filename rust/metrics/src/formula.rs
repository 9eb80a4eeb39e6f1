//! The table's formulas: parsing them, and computing them.

use std::iter::Peekable;
use std::str::FromStr;

/// Arithmetic on numbers and on leaves, which are first names and then places in a list of values.
#[derive(Clone, Debug, PartialEq)]
pub enum Formula<Leaf> {
    Number(f64),
    Leaf(Leaf),
    /// One of `+`, `-`, `*` and `/`, and its operands.
    Operation(char, Box<[Self; 2]>),
}

/// A name in a formula.
#[derive(Clone, Debug, PartialEq)]
pub struct Name {
    pub text: String,
    /// Whether it counts as 0 where it is undefined.
    pub is_optional: bool,
}

fn apply(operator: char, left: f64, right: f64) -> f64 {
    match operator {
        '+' => left + right,
        '-' => left - right,
        '*' => left * right,
        _ => left / right,
    }
}

impl<Leaf> Formula<Leaf> {
    /// Replaces each leaf, and computes what is then constant. `None` if a leaf has no replacement.
    pub fn substitute<New>(
        &self,
        replace: &mut impl FnMut(&Leaf) -> Option<Formula<New>>,
    ) -> Option<Formula<New>> {
        Some(match self {
            Self::Number(number) => Formula::Number(*number),
            Self::Leaf(leaf) => replace(leaf)?,
            Self::Operation(operator, operands) => {
                match [operands[0].substitute(replace)?, operands[1].substitute(replace)?] {
                    [Formula::Number(left), Formula::Number(right)] => {
                        Formula::Number(apply(*operator, left, right))
                    }
                    operands => Formula::Operation(*operator, Box::new(operands)),
                }
            }
        })
    }

    /// The leaves from left to right.
    pub fn leaves(&self) -> Vec<&Leaf> {
        match self {
            Self::Number(_) => Vec::new(),
            Self::Leaf(leaf) => vec![leaf],
            Self::Operation(_, operands) => operands.iter().flat_map(Self::leaves).collect(),
        }
    }

    /// The value, which is not finite after a division by zero or if a leaf is NaN.
    pub fn compute(&self, value: &impl Fn(&Leaf) -> f64) -> f64 {
        match self {
            Self::Number(number) => *number,
            Self::Leaf(leaf) => value(leaf),
            Self::Operation(operator, operands) => {
                apply(*operator, operands[0].compute(value), operands[1].compute(value))
            }
        }
    }
}

type Tokens<'a> = Peekable<std::str::SplitWhitespace<'a>>;

/// `levels` has the operators of each precedence, the loosest first.
fn parse(tokens: &mut Tokens, levels: &[&str]) -> Result<Formula<Name>, String> {
    let Some((operators, tighter)) = levels.split_first() else { return operand(tokens) };
    let mut left = parse(tokens, tighter)?;
    while let Some(token) = tokens.next_if(|token| token.len() == 1 && operators.contains(token)) {
        let operands = [left, parse(tokens, tighter)?];
        left = Formula::Operation(token.as_bytes()[0].into(), Box::new(operands));
    }
    Ok(left)
}

const LEVELS: [&str; 2] = ["+-", "*/"];

fn operand(tokens: &mut Tokens) -> Result<Formula<Name>, String> {
    let token = tokens.next().ok_or("it ends too early")?;
    if token == "(" {
        let inner = parse(tokens, &LEVELS)?;
        return tokens.next_if_eq(&")").map(|_| inner).ok_or("expected ')'".into());
    }
    let text = token.strip_suffix('?').unwrap_or(token);
    if text.starts_with(char::is_alphabetic)
        && text.chars().all(|c| c == '_' || c.is_alphanumeric())
    {
        return Ok(Formula::Leaf(Name { text: text.into(), is_optional: text != token }));
    }
    token.parse().map(Formula::Number).map_err(|_| format!("'{token}' is no name or number"))
}

impl FromStr for Formula<Name> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let space = |c| if "+-*/()".contains(c) { format!(" {c} ") } else { String::from(c) };
        let spaced: String = text.chars().map(space).collect();
        let mut tokens = spaced.split_whitespace().peekable();
        let whole = parse(&mut tokens, &LEVELS).and_then(|formula| match tokens.next() {
            Some(token) => Err(format!("expected an operator before '{token}'")),
            None => Ok(formula),
        });
        whole.map_err(|cause| format!("in the formula \"{text}\": {cause}"))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn value(text: &str) -> Result<f64, String> {
        Ok(text.parse::<Formula<Name>>()?.compute(&|name| name.text.len() as f64))
    }

    #[test]
    fn precedence_and_order() {
        for (text, expected) in [
            ("2+3*4", 14.0),
            ("(2+3)*4", 20.0),
            ("8 - 3 - 2", 3.0),
            ("8/4/2", 1.0),
            ("a_b? * .5", 1.5),
        ] {
            assert_eq!(value(text), Ok(expected), "{text}");
        }
    }

    #[test]
    fn a_mistake_is_named() {
        for (text, cause) in [
            ("1 +", "it ends too early"),
            ("(1", "expected ')'"),
            ("1 2", "expected an operator before '2'"),
            ("2x", "'2x' is no name or number"),
        ] {
            assert_eq!(value(text), Err(format!("in the formula \"{text}\": {cause}")));
        }
    }

    proptest! {
        #![proptest_config(rocprof_test_support::seeded(256))]

        #[test]
        fn a_sum_of_products_has_its_value(terms in prop::collection::vec((0..99_u32, 0..99_u32), 1..6)) {
            let text: Vec<_> = terms.iter().map(|(a, b)| format!("{a}*({b})")).collect();
            let sum: u32 = terms.iter().map(|(a, b)| a * b).sum();
            prop_assert_eq!(value(&text.join(" + ")), Ok(sum.into()));
        }
    }
}
