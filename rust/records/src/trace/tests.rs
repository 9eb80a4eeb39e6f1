use proptest::prelude::*;

use super::*;
use crate::escape;

#[test]
fn an_hsa_call_keeps_its_result_and_may_lack_its_id() {
    let call = parse_call(b"1:2 3:4 hsa_init() = 0").unwrap();
    assert_eq!((call.arguments, call.kernel, call.correlation), (&b"() = 0"[..], None, None));
}

#[test]
fn a_line_cut_before_its_ids_is_refused() {
    type Accepts = fn(&[u8]) -> bool;
    let cases: [(&str, Accepts); 4] = [
        ("10:20 3:4 hipFree(ptr=0x1)", |line| parse_call(line).is_ok()),
        ("10:20 3:4 ns::k:5:6", |line| parse_operation(line).is_ok()),
        ("10:20 async-copy:5:6", |line| parse_async_copy(line).is_ok()),
        ("10 3:4 1:0:\"step\"", |line| parse_marker(line).is_ok()),
    ];
    for (line, accepts) in cases {
        for length in 0..=line.len() {
            assert_eq!(accepts(&line.as_bytes()[..length]), length == line.len(), "{line}");
        }
    }
}

#[test]
fn a_line_joined_to_a_cut_one_is_refused() {
    let call = b"1:2 3:4 launch(stream=0) kernel=alp10:20 5:6 hipInit(flags=0) :1";
    assert!(parse_call(call).is_err());
    assert!(parse_operation(b"1:2 3:4 alp10:20 5:6 beta:1:7").is_err());
    assert!(parse_operation(b"1:2 3:4 alpha:1:7\r10:20 5:6 beta:1:7").is_err());
    assert!(parse_marker(br#"1 3:4 1:0:"ste10 5:6 2:0:"""#).is_err());
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_launch_reads_back(begin: u64, end: u64, pid: u32, tid: u32, id: u64, name in "[ -~]{1,30}") {
        let line = format!("{begin}:{end} {pid}:{tid} launch(a={{x=1}}) kernel={name} :{id}");
        let (function, arguments) = (&b"launch"[..], &b"(a={x=1})"[..]);
        let (kernel, correlation) = (Some(name.as_bytes()), Some(id));
        let expected = Call { begin, end, pid, tid, function, arguments, kernel, correlation };
        prop_assert_eq!(parse_call(line.as_bytes()), Ok(expected));
    }

    #[test]
    fn an_operation_reads_back(device: u32, queue: u64, correlation: u64, name in "[a:0-9 ]{1,6}") {
        let line = format!("1:2 {device}:{queue} {name}:{correlation}:7");
        let name = name.as_bytes();
        let expected = Operation { begin: 1, end: 2, device, queue, name, correlation, pid: 7 };
        prop_assert_eq!(parse_operation(line.as_bytes()), Ok(expected));
    }

    #[test]
    fn an_escaped_message_reads_back(kind in 0..5_u8, id: u64, message: Vec<u8>) {
        let mut line = format!("5 6:7 {kind}:{id}:\"").into_bytes();
        escape::push_name(&mut line, &message);
        line.push(b'"');
        let marker = parse_marker(&line).unwrap();
        prop_assert_eq!((marker.kind as u8, marker.id, &*marker.message), (kind, id, &*message));
    }
}
