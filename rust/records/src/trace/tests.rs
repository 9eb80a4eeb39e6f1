use proptest::prelude::*;

use super::*;

/// The one line that `write` appends, without its line feed.
fn line(write: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
    let mut out = Vec::new();
    write(&mut out);
    assert_eq!(memchr::memchr2(b'\n', b'\r', &out), Some(out.len() - 1));
    out.pop();
    out
}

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
    #![proptest_config(rocprof_test_support::seeded(2000))]

    #[test]
    fn a_launch_reads_back(begin: u64, end: u64, pid: u32, tid: u32, id: u64, name in "[ -~]{1,30}") {
        let line = format!("{begin}:{end} {pid}:{tid} launch(a={{x=1}}) kernel={name} :{id}");
        let (function, arguments) = (&b"launch"[..], &b"(a={x=1})"[..]);
        let (kernel, correlation) = (Some(name.as_bytes()), Some(id));
        let expected = Call { begin, end, pid, tid, function, arguments, kernel, correlation };
        prop_assert_eq!(parse_call(line.as_bytes()), Ok(expected));
        prop_assert_eq!(self::line(|out| write_call(out, &expected)), line.as_bytes());
    }

    #[test]
    fn an_operation_reads_back(device in 0..1_u32 << 31, queue: u64, correlation: u64, name in "[a:0-9 ]{1,6}") {
        let line = format!("1:2 {device}:{queue} {name}:{correlation}:7");
        let name = name.as_bytes();
        let expected = Operation { begin: 1, end: 2, device, queue, name, correlation, pid: 7 };
        prop_assert_eq!(parse_operation(line.as_bytes()), Ok(expected));
        prop_assert_eq!(self::line(|out| write_operation(out, &expected)), line.as_bytes());
    }

    #[test]
    fn a_copy_reads_back(begin: u64, end: u64, correlation: u64, pid: u32) {
        let copy = AsyncCopy { begin, end, correlation, pid };
        prop_assert_eq!(parse_async_copy(&line(|out| write_async_copy(out, &copy))), Ok(copy));
    }

    #[test]
    fn any_message_reads_back(kind in 0..5_u32, time: u64, id: u64, message: Vec<u8>) {
        let kind = MarkerKind::from_number(kind).unwrap();
        let marker = Marker { time, pid: 6, tid: 7, kind, id, message: message.into() };
        let line = line(|out| write_marker(out, &marker));
        prop_assert!(str::from_utf8(&line).is_ok());
        prop_assert_eq!(parse_marker(&line), Ok(marker));
    }
}
