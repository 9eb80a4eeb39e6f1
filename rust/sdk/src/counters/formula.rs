//! The formulas that this library evaluates itself: those of `-m`, in rocprof v1's grammar, and
//! those of [`super::translations`], which may also use the sdk's `reduce`.

use rocprof_input::formula::MAX_INSTANCES;

/// Parentheses and metrics within metrics, together. ROCm's own formulas nest less than ten deep.
const MAX_DEPTH: usize = 64;
/// The operands of one formula, with its metrics written out. ROCm's own have a few hundred.
const MAX_OPERANDS: usize = 100_000;

/// How several values become one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reduction {
    Sum,
    Mean,
    Min,
    Max,
}

impl Reduction {
    fn named(name: &str) -> Option<Self> {
        let all = [("sum", Self::Sum), ("avr", Self::Mean), ("min", Self::Min), ("max", Self::Max)];
        all.into_iter().find(|(known, _)| *known == name).map(|(_, reduction)| reduction)
    }
}

/// The values that a reduction has taken so far.
#[derive(Clone, Copy, Debug, Default)]
pub struct Total {
    value: f64,
    count: u32,
}

impl Total {
    #[inline]
    pub fn add(&mut self, reduction: Reduction, value: f64) {
        self.value = match reduction {
            _ if self.count == 0 => value,
            Reduction::Sum | Reduction::Mean => self.value + value,
            Reduction::Min => self.value.min(value),
            Reduction::Max => self.value.max(value),
        };
        self.count += 1;
    }

    /// `None` if it has taken no value.
    #[inline]
    pub fn result(self, reduction: Reduction) -> Option<f64> {
        let divisor = if reduction == Reduction::Mean { self.count } else { 1 };
        (self.count > 0).then(|| self.value / f64::from(divisor))
    }
}

/// A name in a formula.
pub struct Operand<'a> {
    pub name: &'a str,
    /// One instance of its block, or all of them.
    pub instance: Option<u32>,
    /// How its values in the parts of the GPU become one.
    pub reduction: Reduction,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Expression {
    Number(f64),
    /// The value with this index.
    Value(usize),
    /// The first operand, and then each operator with its operand.
    Chain(Box<Self>, Vec<(u8, Self)>),
    /// Instances that the GPU lacks are left out.
    OverInstances(Reduction, Vec<Self>),
}

impl Expression {
    /// `None` if one of the values is missing.
    pub fn evaluate(&self, value: &impl Fn(usize) -> Option<f64>) -> Option<f64> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Value(index) => value(*index),
            Self::Chain(first, rest) => {
                rest.iter().try_fold(first.evaluate(value)?, |left, (operator, right)| {
                    let right = right.evaluate(value)?;
                    Some(match operator {
                        b'+' => left + right,
                        b'-' => left - right,
                        b'*' => left * right,
                        // Both of AMD's profilers give 0 for a kernel that has nothing to divide by.
                        _ if right == 0.0 => 0.0,
                        _ => left / right,
                    })
                })
            }
            Self::OverInstances(reduction, instances) => {
                let mut total = Total::default();
                let values = instances.iter().filter_map(|instance| instance.evaluate(value));
                values.for_each(|value| total.add(*reduction, value));
                total.result(*reduction)
            }
        }
    }
}

/// What a name stands for.
pub enum Meaning<'a> {
    /// The value with this index.
    Value(usize),
    Formula(&'a str),
}

/// Parses a formula without spaces. `resolve` is asked for each name, from left to right.
pub fn parse<'a>(
    formula: &'a str,
    resolve: &mut dyn FnMut(Operand) -> Result<Meaning<'a>, String>,
) -> Result<Expression, String> {
    Parser { rest: "", resolve, depth: 0, operands: 0 }.whole(formula)
}

struct Parser<'a, 'r> {
    rest: &'a str,
    resolve: &'r mut dyn FnMut(Operand) -> Result<Meaning<'a>, String>,
    depth: usize,
    operands: usize,
}

impl<'a> Parser<'a, '_> {
    fn whole(&mut self, formula: &'a str) -> Result<Expression, String> {
        let outer = std::mem::replace(&mut self.rest, formula);
        let expression = self.sum()?;
        if !self.rest.is_empty() {
            return Err(self.expected("an operator"));
        }
        self.rest = outer;
        Ok(expression)
    }

    fn sum(&mut self) -> Result<Expression, String> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(format!("it refers to itself, or nests more than {MAX_DEPTH} deep"));
        }
        let sum = self.chain(b"+-", |parser| parser.chain(b"*/", Self::factor));
        self.depth -= 1;
        sum
    }

    fn chain(
        &mut self,
        operators: &[u8; 2],
        operand: fn(&mut Self) -> Result<Expression, String>,
    ) -> Result<Expression, String> {
        let next_operator = |rest: &str| rest.bytes().next().filter(|it| operators.contains(it));
        let has_sign = operators == b"+-" && next_operator(self.rest).is_some();
        let first = if has_sign { Expression::Number(0.0) } else { operand(self)? };
        let mut rest = Vec::new();
        while let Some(operator) = next_operator(self.rest) {
            self.rest = &self.rest[1..];
            rest.push((operator, operand(self)?));
        }
        Ok(if rest.is_empty() { first } else { Expression::Chain(first.into(), rest) })
    }

    fn factor(&mut self) -> Result<Expression, String> {
        if self.take("(") {
            let inner = self.sum()?;
            return self.expect(")").map(|()| inner);
        }
        let word = self.word()?;
        if word.starts_with(|first: char| first.is_ascii_digit()) {
            let number = word.parse().map_err(|_| format!("'{word}' is not a number"))?;
            Ok(Expression::Number(number))
        } else if self.take("(") {
            self.call(word)
        } else if self.take("[") {
            let instance = self.word()?.parse().map_err(|_| "an index is not a number")?;
            self.expect("]")?;
            self.operand(word, Some(instance), Reduction::Sum)
        } else {
            self.operand(word, None, Reduction::Sum)
        }
    }

    /// `reduce(NAME,max)`, or `max(NAME,16)` over the first sixteen instances.
    fn call(&mut self, function: &str) -> Result<Expression, String> {
        let name = self.word()?;
        self.expect(",")?;
        let last = self.word()?;
        self.expect(")")?;
        let count = last.parse().ok().filter(|count| (1..=MAX_INSTANCES).contains(count));
        match (function, Reduction::named(last), Reduction::named(function).zip(count)) {
            ("reduce", Some(reduction), _) => self.operand(name, None, reduction),
            (_, _, Some((reduction, count))) => {
                let each = (0..count).map(|index| self.operand(name, Some(index), Reduction::Sum));
                Ok(Expression::OverInstances(reduction, each.collect::<Result<_, _>>()?))
            }
            _ => Err(format!("'{function}({name},{last})' is not like sum(NAME,16)")),
        }
    }

    fn operand(
        &mut self,
        name: &str,
        instance: Option<u32>,
        reduction: Reduction,
    ) -> Result<Expression, String> {
        self.operands += 1;
        if self.operands > MAX_OPERANDS {
            return Err(format!("it has more than {MAX_OPERANDS} operands"));
        }
        match (self.resolve)(Operand { name, instance, reduction })? {
            Meaning::Value(index) => Ok(Expression::Value(index)),
            Meaning::Formula(formula) => self.whole(formula),
        }
    }

    fn word(&mut self) -> Result<&'a str, String> {
        let is_outside = |c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '.';
        let (word, rest) =
            self.rest.split_at(self.rest.find(is_outside).unwrap_or(self.rest.len()));
        if word.is_empty() {
            return Err(self.expected("a name or a number"));
        }
        self.rest = rest;
        Ok(word)
    }

    fn take(&mut self, text: &str) -> bool {
        self.rest.strip_prefix(text).map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, text: &str) -> Result<(), String> {
        if self.take(text) { Ok(()) } else { Err(self.expected(&format!("'{text}'"))) }
    }

    fn expected(&self, what: &str) -> String {
        match self.rest {
            "" => format!("expected {what} at the end"),
            rest => format!("expected {what} before '{}'", rocprof_text::truncate(rest, 30)),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// `A` is 6 in all, and has the instances 1, 2 and 3. `M` is `A/4`, and `LOOP` is itself.
    fn value(formula: &str) -> Result<Option<f64>, String> {
        let mut resolve = |operand: Operand| match (operand.name, operand.instance) {
            ("A", None) => {
                Ok(Meaning::Value(if operand.reduction == Reduction::Max { 3 } else { 6 }))
            }
            ("A", Some(instance)) => {
                Ok(Meaning::Value(if instance < 3 { instance as usize + 1 } else { 0 }))
            }
            ("M", _) => Ok(Meaning::Formula("A/4")),
            ("LOOP", _) => Ok(Meaning::Formula("LOOP+1")),
            (name, _) => Err(format!("no {name}")),
        };
        let value = |index| Some(index as f64).filter(|_| index > 0);
        Ok(parse(formula, &mut resolve)?.evaluate(&value))
    }

    #[test]
    fn formulas_have_their_usual_values() {
        for (formula, expected) in [
            ("1+2*3-4", 3.0),
            ("100*A/4/5", 30.0),
            ("-(A-8)*M", 3.0),
            ("12/M", 8.0),
            ("A/(A-6)", 0.0),
            ("A[1]", 2.0),
            ("sum(A,2)", 3.0),
            ("avr(A,32)", 2.0),
            ("min(A,3)+max(A,3)", 4.0),
            ("reduce(A,max)", 3.0),
        ] {
            assert_eq!(value(formula), Ok(Some(expected)), "{formula}");
        }
        assert_eq!(value("A[3]+1"), Ok(None));
    }

    #[test]
    fn a_bad_formula_gets_its_cause() {
        for (formula, cause) in [
            ("A+", "expected a name or a number at the end"),
            ("(A", "expected ')' at the end"),
            ("A)", "expected an operator before ')'"),
            ("top(A,2)", "'top(A,2)' is not like sum(NAME,16)"),
            ("B", "no B"),
            ("LOOP", "it refers to itself, or nests more than 64 deep"),
        ] {
            assert_eq!(value(formula), Err(cause.into()), "{formula}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn parentheses_change_no_value(formula in "(A|M|A\\[1\\]|[0-9]|sum\\(A,2\\)|[-+*/()é,]){0,9}") {
            if let Ok(expected) = value(&formula) {
                prop_assert_eq!(value(&format!("({formula})")), Ok(expected));
            }
        }
    }
}
