//! Input files, from end to end. The parser's own tests cover the details.

use crate::harness::Sim;

const WITH_A_AND_B: &str = "counter A; counter B per_wave=2; init; queue; dispatch plain";

#[track_caller]
fn assert_counts_a_and_b(sim: Sim) {
    let records = sim.script(WITH_A_AND_B).clean().records();
    assert_eq!(records[0].counters, [("A".into(), "1".into()), ("B".into(), "2".into())]);
}

#[test]
fn ordinary_xml_that_amds_parser_refuses() {
    for text in [
        "\u{feff}<metric name=\"A,B\"></metric>\n",
        "<!-- counters -->\n<metric name=\"A,B\"></metric>\n",
        "<metric name=\"A,B\"></metric>\r\n",
        "<?xml version=\"1.0\"?>\n<metric name=\"A,B\"></metric>\n",
        "<metric name=\"A,B\"/>\n",
        "<metric name = \"A,B\"></metric>\n",
    ] {
        assert_counts_a_and_b(Sim::new().input(text));
    }
}

#[test]
fn ordinary_xml_that_amds_parser_misreads() {
    for text in [
        "<metrics><metric name=\"A,B\"></metric></metrics>\n",
        "<metric name='A,B' ></metric>\n",
        "<metric name=A,B></metric>\n",
        "<metric name=\"A\"></metric>\n<metric name=\"B\"></metric>\n",
    ] {
        assert_counts_a_and_b(Sim::new().input(text));
    }
}

#[test]
fn comments_includes_and_the_traces_of_roctracer() {
    let text = "# <metric name=C >\n#include \"parts/counters.xml\"\n\
        <trace name=\"HIP\"><parameters api=\"hipFree\"></parameters></trace>\n<trace name=\"HSA\"></trace>";
    let sim = Sim::new().input(text).file("parts/counters.xml", "#include \"more.xml\"\n");
    assert_counts_a_and_b(sim.file("parts/more.xml", "<metric name=A,B >"));
}

#[test]
fn an_empty_list_of_counters_is_a_plain_run() {
    Sim::new().input("<metric name= ></metric>").run("dispatch plain").clean().assert_recorded([0]);
}

#[test]
fn bad_input_gives_its_file_and_line_and_status_1() {
    let deep = "<a>".repeat(100_000);
    for (text, message) in [
        ("<metric name=\"A\"></metric></top>\n<metric name=\"B\"></metric>\n", "in.xml:1: "),
        ("\n\n<metric range=invalid >", "in.xml:3: range: "),
        ("\n<metric name=\"A >\n", "in.xml:2: "),
        ("<metric name=A set=2 >", "in.xml:1: set: "),
        ("\n<metric kernel_include=\"f(\" >", "in.xml:2: kernel_include: "),
        ("\n#include \"absent.xml\"", "in.xml:2: cannot include"),
        ("#include \"cycle.xml\"", "cycle.xml:2: include cycle"),
        ("<trace name=SQTT >\n<parameters MASC=1 />", "in.xml:2: 'MASC' is not a trace parameter"),
        (&deep, "in.xml:1: "),
    ] {
        let sim = Sim::new().input(text).file("cycle.xml", "\n#include \"in.xml\"");
        sim.script(WITH_A_AND_B).refused(message);
    }
}

#[test]
fn an_input_that_is_missing_or_endless_is_named() {
    for path in ["absent.xml", "out", "/dev/zero"] {
        Sim::new().env("ROCP_INPUT", path).run("").refused(&format!("{path}: cannot be read"));
    }
}
