//! Where CPython keeps the few fields that a stack needs, in each version.
//!
//! The numbers are `offsetof` in the headers of 64-bit builds, whose names the comments give. They
//! stay the same within a minor version. From 3.13 on, those of the runtime and the interpreter may
//! not, and the runtime begins with a table of them.

/// `PyObject.ob_type`.
pub const OBJECT_TYPE: u64 = 8;
/// `PyASCIIObject.length` and `PyBytesObject.ob_size`.
pub const LENGTH: u64 = 16;
/// `PyASCIIObject.state`.
pub const STRING_STATE: u64 = 32;
/// `PyBytesObject.ob_sval`.
pub const BYTES_DATA: u64 = 32;
/// `PyThreadState.next`.
pub const NEXT_THREAD: u64 = 8;

/// How a frame says where it is, and whether C has called it.
#[derive(Clone, Copy)]
pub enum FrameKind {
    /// `f_lasti` counts in units of this many bytes. Each frame has a C frame of its own.
    Object { instruction_bytes: u64 },
    /// The frame points at its instruction, and has `is_entry` here.
    Flagged { is_entry: u64 },
    /// The frame points at its instruction. A call from C adds a frame whose `owner` is 3 or more.
    WithShims { owner: u64 },
}

/// The format of a code object's table of lines.
#[derive(Clone, Copy)]
pub enum LineTable {
    /// `co_lnotab`.
    Increments,
    /// `co_linetable` in 3.10.
    Ranges,
    /// `co_linetable` since.
    Locations,
}

#[derive(Clone, Copy)]
pub struct Layout {
    /// `_PyRuntimeState.interpreters.head`.
    pub first_interpreter: u64,
    /// `PyInterpreterState.next`.
    pub next_interpreter: u64,
    /// `PyInterpreterState.threads.head`, or `tstate_head`.
    pub first_thread: u64,
    /// `PyThreadState.thread_id`, which is a `pthread_t`.
    pub pthread: u64,
    /// The pointers that lead from a `PyThreadState` to its innermost frame.
    pub to_frame: &'static [u64],
    pub frame_kind: FrameKind,
    /// A frame's `previous`, or `f_back`.
    pub caller: u64,
    /// A frame's `f_executable`, or `f_code`.
    pub code: u64,
    /// A frame's `instr_ptr`, `prev_instr` or `f_lasti`.
    pub instruction: u64,
    /// `co_qualname`, or `co_name`.
    pub name: u64,
    /// `co_filename`.
    pub file: u64,
    /// `co_firstlineno`.
    pub first_line: u64,
    /// `co_linetable`, or `co_lnotab`.
    pub lines: u64,
    pub line_table: LineTable,
    /// `co_code_adaptive`, in the versions whose frames point into it.
    pub bytecode: u64,
    /// The sizes of `PyASCIIObject` and of `PyCompactUnicodeObject`.
    pub string_headers: [u64; 2],
}

const V3_8: Layout = Layout {
    first_interpreter: 32,
    next_interpreter: 0,
    first_thread: 8,
    pthread: 176,
    to_frame: &[24],
    frame_kind: FrameKind::Object { instruction_bytes: 1 },
    caller: 24,
    code: 32,
    instruction: 104,
    name: 112,
    file: 104,
    first_line: 40,
    lines: 120,
    line_table: LineTable::Increments,
    bytecode: 0,
    string_headers: [48, 72],
};

const V3_10: Layout = Layout {
    frame_kind: FrameKind::Object { instruction_bytes: 2 },
    instruction: 96,
    line_table: LineTable::Ranges,
    ..V3_8
};

const V3_11: Layout = Layout {
    first_interpreter: 40,
    first_thread: 16,
    pthread: 152,
    to_frame: &[56, 8],
    frame_kind: FrameKind::Flagged { is_entry: 68 },
    caller: 48,
    instruction: 56,
    name: 128,
    file: 112,
    first_line: 72,
    lines: 136,
    line_table: LineTable::Locations,
    bytecode: 184,
    ..V3_10
};

const V3_12: Layout = Layout {
    first_thread: 72,
    pthread: 136,
    to_frame: &[56, 0],
    frame_kind: FrameKind::WithShims { owner: 70 },
    caller: 8,
    code: 0,
    first_line: 68,
    bytecode: 192,
    string_headers: [40, 56],
    ..V3_11
};

const V3_13: Layout = Layout { pthread: 152, to_frame: &[72], bytecode: 200, ..V3_12 };

const V3_14: Layout =
    Layout { frame_kind: FrameKind::WithShims { owner: 74 }, bytecode: 208, ..V3_13 };

/// The versions that [`Layout::of`] knows, for messages.
pub const SUPPORTED: &str = "CPython 3.8 to 3.14 with the GIL";

impl Layout {
    /// That of Python `3.minor`. `runtime` is the first words of its `_PyRuntime`.
    pub fn of(minor: u8, runtime: [u64; 10]) -> Option<Self> {
        // These are the fields of `_Py_DebugOffsets`.
        let [_, _, free_threaded, _, _, first_interpreter, _, _, next_interpreter, first_thread] =
            runtime;
        let published = |layout| {
            (free_threaded == 0).then_some(Self {
                first_interpreter,
                next_interpreter,
                first_thread,
                ..layout
            })
        };
        match minor {
            8 | 9 => Some(V3_8),
            10 => Some(V3_10),
            11 => Some(V3_11),
            12 => Some(V3_12),
            13 => published(V3_13),
            14 => published(V3_14),
            _ => None,
        }
    }
}
