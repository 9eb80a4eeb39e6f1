use std::fs;

use proptest::prelude::*;

use super::*;

/// The elements as `tag[name=value|...](children)`.
fn outline(elements: &[Element]) -> String {
    let one = |element: &Element| {
        let attributes: Vec<_> =
            element.attributes.iter().map(|a| format!("{}={}", a.name, a.value)).collect();
        format!("{}[{}]({})", element.tag, attributes.join("|"), outline(&element.children))
    };
    elements.iter().map(one).collect()
}

fn parsed(text: &str) -> String {
    parse(text, "in.xml".as_ref()).map_or_else(|problem| problem.to_string(), |top| outline(&top))
}

#[test]
fn values() {
    for (text, expected) in [
        ("<m a=A,B ></m>", "a=A,B"),
        ("<m a=A,B></m>", "a=A,B"),
        ("<m a=A/B/>", "a=A/B"),
        ("<M A = 'x y'/>", "a=x y"),
        ("<m a= ></m>", "a="),
        ("<m a= b=1>", "a=|b=1"),
        ("<m a=\"\"b=\"1\">", "a=|b=1"),
        ("<m a=f<g<1>> b=2>", "a=f<g<1>>|b=2"),
        ("<m a=\"f<1>(int&) #2\">", "a=f<1>(int&) #2"),
        ("<m a=\"&lt;&#65;&#x42;&amp;lt;&nope;\">", "a=<AB&lt;&nope;"),
        (r#"<m a="\"\\\d">"#, r#"a="\\d"#),
        (r#"<m a=""f(int,int),[clone,.kd]"" b="">"#, r#"a="f(int,int),[clone,.kd]"|b="#),
        (r#"<m a=""f(int)" g" b="">"#, r#"a="f(int)" g|b="#),
        ("<m # a=\"1\n b=2# c=3\n>", "b=2"),
    ] {
        assert_eq!(parsed(text), format!("m[{expected}]()"), "{text}");
    }
}

#[test]
fn structure() {
    for (text, expected) in [
        ("", ""),
        ("<?xml version='1.0'?><!DOCTYPE a><!-- <b> --># <c>\n<a/>", "a[]()"),
        ("<a><b></a><c>", "a[](b[]())c[]()"),
        ("<a><b/><c></C ></a>", "a[](b[]()c[]())"),
        ("#include these later\n<a/>", "a[]()"),
    ] {
        assert_eq!(parsed(text), expected, "{text}");
    }
}

#[test]
fn errors_name_their_line() {
    for (text, expected) in [
        ("<a></a>\n</top>", "in.xml:2: the closing tag </top> matches no open element"),
        ("\npmc: A", "in.xml:2: expected an element such as <metric ...>, found 'pmc: A'"),
        ("<a\nb=\"1>\n</a>", "in.xml:2: the value of 'b' has no closing quote"),
        ("<a b=\"1\n c=\"2\"\n>", "in.xml:1: the value of 'b' has no closing quote"),
        ("<a\nb=1", "in.xml:1: <a has no '>'"),
        ("\n\n<!-- <a/>", "in.xml:3: this comment or declaration has no '-->'"),
        ("#include \"x", "in.xml:1: the name after #include has no closing quote"),
        (
            "<a b=1, 2>",
            "in.xml:1: expected name=value or '>' (quote a value that has spaces), found '2>'",
        ),
        (&"<a>".repeat(MAX_DEPTH + 1), "in.xml:1: elements nest more than 64 deep"),
    ] {
        assert_eq!(parsed(text), expected, "{text}");
    }
}

fn read_files(files: &[(&str, &[u8])]) -> String {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("sub")).unwrap();
    for (name, bytes) in files {
        fs::write(folder.path().join(name), bytes).unwrap();
    }
    let result = read(&folder.path().join(files[0].0));
    let text = result.map_or_else(|problem| problem.to_string(), |top| outline(&top));
    text.replace(&format!("{}/", folder.path().display()), "")
}

#[test]
fn includes_are_relative_to_their_file_and_work_anywhere() {
    let files: [(_, &[u8]); 3] = [
        ("a", b"# first\n<a/>\n#include \"sub/b\"\n<d/>"),
        ("sub/b", b"<b>\n  #include <c>\n#include 'c'"),
        ("sub/c", b"<c/>"),
    ];
    assert_eq!(read_files(&files), "a[]()b[](c[]()c[]())d[]()");
}

#[test]
fn bad_includes() {
    assert_eq!(
        read_files(&[("a", b"#include \"b\""), ("b", b"\n#include \"./a\"")]),
        "b:2: include cycle: './a' is already being read"
    );
    assert_eq!(
        read_files(&[("a", b"#include \"b\"")]),
        "a:1: cannot include 'b': No such file or directory (os error 2)"
    );
    assert_eq!(
        read_files(&[("a", "#include \"b\"\n".repeat(300).as_bytes()), ("b", b"")]),
        "a:257: more than 256 files are included"
    );
}

#[test]
fn an_endless_file_is_refused() {
    assert_eq!(
        read("/dev/zero".as_ref()).unwrap_err().to_string(),
        "/dev/zero: cannot be read: the input is larger than the limit of 4 MiB"
    );
}

#[test]
fn files_as_editors_save_them() {
    let text = "\u{feff}# note\r\n<m\ra=1\r\n/>";
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.as_bytes(), &utf16, b"# caf\xe9\n<m a=1/>"] {
        assert_eq!(read_files(&[("a", bytes)]), "m[a=1]()");
    }
}

/// An element as ordinary XML, and its outline.
fn any_element() -> impl Strategy<Value = (String, String)> {
    let attribute = ("[a-z]{1,3}", "[ -\\[\\]-~\né]{0,8}", "[\"']", " ?= ?").prop_map(
        |(name, value, quote, equals)| {
            let escaped =
                value.replace('&', "&amp;").replace('"', "&quot;").replace('\'', "&apos;");
            (format!(" {name}{equals}{quote}{escaped}{quote}"), format!("{name}={value}"))
        },
    );
    let gap = "( |\n|<!-- <x> -->|# <x>\n){0,2}";
    let head = ("[a-z]{1,3}", prop::collection::vec(attribute, 0..3), gap).boxed();
    let nothing = Just((String::new(), String::new()));
    nothing.prop_recursive(3, 12, 3, move |inner| {
        (head.clone(), prop::collection::vec(inner, 0..3)).prop_map(
            |((tag, attributes, gap), children)| {
                let (written, meant): (String, Vec<String>) = attributes.into_iter().unzip();
                let (inside, below): (String, String) = children.into_iter().unzip();
                let text = format!("{gap}<{tag}{written}>{inside}{gap}</{tag}>");
                (text, format!("{tag}[{}]({below})", meant.join("|")))
            },
        )
    })
}

proptest! {
    #![proptest_config(rocprof_test_support::seeded(1000))]

    #[test]
    fn ordinary_xml_reads_back((text, expected) in any_element()) {
        prop_assert_eq!(parsed(&text), expected);
    }

    #[test]
    fn any_text_gives_a_request_or_a_line_within_it(
        text in "(<metric|<trace|</metric>|<|>|/| |\n|name|range|kernel|set|=|\"|'|#|&|;|:|,|1|é|\\\\|<!--|-->){0,24}"
    ) {
        let request = parse(&text, "in.xml".as_ref()).and_then(|top| crate::Request::from_xml(&top));
        if let Err(problem) = request {
            prop_assert!((1..=text.split('\n').count()).contains(&(problem.location.line as usize)));
        }
    }
}
