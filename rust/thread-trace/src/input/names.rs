//! What a file's name says about it.

#[derive(Debug, PartialEq, Eq)]
pub enum Name<'a> {
    /// `<prefix>_<agent>_shader_engine_<engine>_<dispatch>.att`. Only the last two parts are needed.
    Att {
        prefix: &'a str,
        agent: u64,
        engine: u32,
        dispatch: u64,
    },
    /// `thread_trace_<label>_se<engine>.out`.
    HexWords {
        label: &'a str,
        engine: u32,
    },
    /// The name looks like a trace's, but does not have this form.
    BadTrace(&'static str),
    /// `<prefix>_<gpu>_code_object_id_<id>.out`.
    CodeObject {
        prefix: &'a str,
        id: u64,
    },
    /// Any other `*_<id>.out`. It could also be a batch job's log.
    PossibleCodeObject {
        id: u64,
    },
    /// `<prefix>_results.json`.
    Results {
        prefix: &'a str,
    },
    Other,
}

/// Splits off a decimal number, and the separator before it.
fn number_after<'a, T: std::str::FromStr>(text: &'a str, separator: &str) -> Option<(&'a str, T)> {
    let (rest, digits) = text.rsplit_once(separator)?;
    digits.bytes().all(|byte| byte.is_ascii_digit()).then_some((rest, digits.parse().ok()?))
}

fn att(stem: &str) -> Option<Name<'_>> {
    let (rest, dispatch) = number_after(stem, "_")?;
    let (rest, engine) = number_after::<u16>(rest, "_")?;
    let (prefix, agent) = match rest.strip_suffix("_shader_engine") {
        Some(rest) => number_after(rest, "_").unwrap_or((rest, 0)),
        None => (rest, 0),
    };
    Some(Name::Att { prefix, agent, engine: engine.into(), dispatch })
}

fn out(stem: &str) -> Name<'_> {
    if let Some((rest, id)) = number_after(stem, "_code_object_id_") {
        Name::CodeObject { prefix: rest.rsplit_once("_gfx").map_or(rest, |(prefix, _)| prefix), id }
    } else if let Some(rest) = stem.strip_prefix("thread_trace_") {
        match number_after::<u16>(rest, "_se") {
            Some((label, engine)) => Name::HexWords { label, engine: engine.into() },
            None => Name::BadTrace("thread_trace_<label>_se<engine>.out"),
        }
    } else {
        number_after(stem, "_").map_or(Name::Other, |(_, id)| Name::PossibleCodeObject { id })
    }
}

pub fn classify(name: &str) -> Name<'_> {
    let (stem, extension) = name.rsplit_once('.').unwrap_or_default();
    match extension.to_ascii_lowercase().as_str() {
        "att" => att(stem).unwrap_or(Name::BadTrace("*_<engine>_<dispatch>.att")),
        "out" => out(stem),
        "json" => {
            stem.strip_suffix("_results").map_or(Name::Other, |prefix| Name::Results { prefix })
        }
        _ => Name::Other,
    }
}

#[cfg(test)]
mod tests {
    use super::Name::*;
    use super::classify;

    #[test]
    fn numbers_are_counted_from_the_end() {
        let att = |prefix, agent, engine, dispatch| Att { prefix, agent, engine, dispatch };
        let long = "a_name_too_long_for_a_small_string_7";
        for (name, meaning) in [
            ("41_32435_shader_engine_12_197.att", att("41", 32435, 12, 197)),
            (&format!("{long}_9_shader_engine_31_2.ATT"), att(long, 9, 31, 2)),
            ("mine_3_4.att", att("mine", 0, 3, 4)),
            ("thread_trace_7__k_se1.9-2_se3.out", HexWords { label: "7__k_se1.9-2", engine: 3 }),
            ("my_run_gfx90a_code_object_id_5.out", CodeObject { prefix: "my_run", id: 5 }),
            ("codeobj_5.out", PossibleCodeObject { id: 5 }),
            ("my_run_results.json", Results { prefix: "my_run" }),
            ("a.out", Other),
            ("att", Other),
        ] {
            assert_eq!(classify(name), meaning);
        }
    }

    #[test]
    fn an_engine_is_a_small_plain_number() {
        for name in
            ["x.att", "_1.att", "x_+1_2.att", "x_1x_2.att", "x_70000_2.att", "thread_trace_k.out"]
        {
            assert!(matches!(classify(name), BadTrace(_)), "{name}");
        }
    }
}
