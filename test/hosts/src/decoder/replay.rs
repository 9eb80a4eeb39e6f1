//! Turns a folder that AMD's tool wrote back into a code object and the stand-in's traces.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs;
use std::path::Path;

use serde_json::Value;

/// The first LLVM in Debian 12 that knows gfx950.
pub const LLVM: u32 = 22;

fn read(folder: &Path, name: &str) -> Value {
    serde_json::from_slice(&fs::read(folder.join(name)).unwrap()).unwrap()
}

fn rows(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn members(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_object().unwrap().values()
}

/// Fills `input` from a gfx950 folder of one kernel. Its source files are made up, below `input`.
pub fn make_input(recorded: &Path, input: &Path) {
    let code = &read(recorded, "code.json")["code"];
    let (id, entry) = (&code[0][4], &code[0][5]);
    let object = input.join(format!("1_gfx950_code_object_id_{id}.out"));
    super::assemble(LLVM, "gfx950", &assembly(code, input), entry.as_u64().unwrap(), &object);

    let name = recorded.file_name().unwrap().to_str().unwrap();
    let (agent, dispatch) =
        name.strip_prefix("ui_output_agent_").unwrap().split_once("_dispatch_").unwrap();
    let (occupancy, realtime) = (read(recorded, "occupancy.json"), read(recorded, "realtime.json"));
    let files = read(recorded, "filenames.json");
    for engine in realtime.as_object().unwrap().keys().filter_map(|key| key.strip_prefix("SE")) {
        let mut script =
            format!("gfx {} frequency {}\n", files["gfxip"], realtime["metadata"]["frequency"]);
        for row in rows(&realtime[format!("SE{engine}")]) {
            writeln!(script, "realtime {} {}", row[0], row[1]).unwrap();
        }
        for row in rows(&occupancy[engine]) {
            let fields: Vec<_> = rows(row).take(5).map(Value::to_string).collect();
            writeln!(script, "occupancy {entry} {id} {}", fields.join(" ")).unwrap();
        }
        let simds = files["wave_filenames"].get(engine).into_iter().flat_map(members);
        for file in simds.flat_map(members).flat_map(members) {
            add_wave(&mut script, &read(recorded, file[0].as_str().unwrap())["wave"], code);
        }
        fs::write(input.join(format!("1_{agent}_shader_engine_{engine}_{dispatch}.att")), script)
            .unwrap();
    }
}

fn add_wave(script: &mut String, wave: &Value, code: &Value) {
    let [cu, simd, slot, begin, end] = ["cu", "simd", "slot", "begin", "end"].map(|key| &wave[key]);
    writeln!(script, "wave {cu} {simd} {slot} 0 {begin} {end}").unwrap();
    for state in rows(&wave["timeline"]) {
        writeln!(script, "state {} {}", state[0], state[1]).unwrap();
    }
    for row in rows(&wave["instructions"]) {
        let line = &code[row[4].as_u64().unwrap() as usize];
        let (time, category, stall, duration) = (&row[0], &row[1], &row[2], &row[3]);
        writeln!(
            script,
            "instruction {category} {stall} {duration} {time} {} {}",
            line[5], line[4]
        )
        .unwrap();
    }
    script.push_str("send 1 1\n");
}

fn assembly(code: &Value, source_root: &Path) -> String {
    let name = code[0][0].as_str().unwrap().strip_prefix("; ").unwrap();
    let mut text = format!(".text\n.globl {name}\n.type {name},@function\n{name}:\n");
    let mut files = BTreeMap::new();
    for row in rows(code).skip(1) {
        if let Some((path, line)) = row[3].as_str().unwrap().rsplit_once(':') {
            let next = files.len() + 1;
            let number = *files.entry(path).or_insert_with(|| {
                let copy = source_root.join(&path[1..]);
                fs::create_dir_all(copy.parent().unwrap()).unwrap();
                fs::write(&copy, path).unwrap();
                writeln!(text, ".file {next} {copy:?}").unwrap();
                next
            });
            writeln!(text, ".loc {number} {line}").unwrap();
        }
        writeln!(text, "{}", row[0].as_str().unwrap()).unwrap();
    }
    writeln!(text, ".Lend:\n.size {name}, .Lend-{name}").unwrap();
    if !files.is_empty() {
        // One DWARF 4 compilation unit, with only its line table and its addresses.
        text += ".section .debug_abbrev\n.byte 1, 0x11, 0, 0x10, 0x17, 0x11, 1, 0x12, 6, 0, 0, 0\n";
        text += ".section .debug_info\n.long 24\n.short 4\n.long 0\n.byte 8, 1\n.long 0\n";
        writeln!(text, ".quad {name}\n.long .Lend-{name}").unwrap();
    }
    text
}
