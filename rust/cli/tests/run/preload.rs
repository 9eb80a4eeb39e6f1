//! The preloaded library in processes that use no GPU, where it must change nothing.

use std::process::Command;

use rocprof_test_support::{preload_library, repository, run};

use crate::harness::job_with;

const EXEC_CHAIN: &str = r#"
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <fcntl.h>
#include <unistd.h>
int main(int, char** words) {
  char* self = words[0];
  const int step = atoi(words[1]);
  char next[8], own[] = "OWN=given";
  snprintf(next, sizeof next, "%d", step + 1);
  char *all[] = {self, next, nullptr}, *variables[] = {own, nullptr};
  printf("%d", step);
  fflush(stdout);
  if (execl("missing", "missing", nullptr) != -1 || errno != ENOENT) return 1;
  if (step == 0) execl(self, self, next, nullptr);
  if (step == 1) execlp(self, self, next, nullptr);
  if (step == 2) execv(self, all);
  if (step == 3) execvp(self, all);
  if (step == 4) execve(self, all, environ);
  if (step == 5) execvpe(self, all, environ);
  if (step == 6) fexecve(open(self, O_RDONLY), all, environ);
  if (step == 7) execle(self, self, next, nullptr, variables);
  if (step == 8) puts(getenv("OWN")), fflush(stdout);
  _Exit(40 + step);
}"#;

#[test]
fn every_kind_of_exec_passes_its_arguments_on() {
    let files = [("chain.cpp", EXEC_CHAIN.as_bytes())];
    job_with(&files, "c++ chain.cpp -o chain && run ./chain 0")
        .ends_with(48)
        .prints("012345678given\n");
}

#[test]
fn a_program_built_with_address_sanitizer_starts() {
    let files = [("main.cpp", &b"int main() { return 9; }"[..])];
    let job = job_with(
        &files,
        "export ASAN_OPTIONS=detect_leaks=0; c++ -fsanitize=address main.cpp; ./a.out
         [ $? = 9 ] || exit 77; run ./a.out",
    );
    if job.finished.status == 77 {
        return rocprof_test_support::skip("AddressSanitizer does not work here");
    }
    job.ends_with(9);
}

#[test]
fn it_needs_only_the_c_library() {
    let dynamic = run(Command::new("readelf").arg("--dynamic").arg(preload_library())).stdout;
    let needed: Vec<_> = dynamic.lines().filter(|line| line.contains("NEEDED")).collect();
    let is_glibc =
        |line: &&str| ["[libc.", "[libdl.", "[libpthread."].iter().any(|name| line.contains(name));
    assert!(!needed.is_empty() && needed.iter().all(is_glibc), "{dynamic}");
}

/// roctx as far as the preloaded library knows it, and a program that takes its calls as the plugin does.
const EARLY_RANGES: [(&str, &str); 2] = [
    (
        "roctx.cpp",
        r#"
struct Data { const char* message; unsigned long id; };
static int (*listener)(int, unsigned, void*);
extern "C" void roctxRegisterTracerCallback(decltype(listener) function) { listener = function; }
void call(unsigned operation, const char* message, unsigned long id) {
  Data data{message, id};
  listener(0, operation, &data);
}"#,
    ),
    (
        "main.cpp",
        r#"
#include <cstdio>
#include <cstdlib>
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>
#include "early_ranges.h"
void call(unsigned operation, const char* message = nullptr, unsigned long id = 0);
void show() {
  auto take = (decltype(&rocprof_preload_take_early_ranges))dlsym(RTLD_DEFAULT, "rocprof_preload_take_early_ranges");
  take([](const rocprof::preload::EarlyCall& it, void*) {
    if ((int)it.thread != getpid()) abort();
    printf("%u%s%.0lu ", (unsigned)it.call, it.message ? it.message : "", it.id);
  }, nullptr);
  puts("|");
  fflush(stdout);
}
int main(int, char** words) {
  call(1, "main"), call(3, "load", 5), call(1, "read"), call(0, "mark"), call(2), call(4, nullptr, 5);
  for (int n = atoi(words[1]); n > 0; --n) call(1, "step"), call(2);
  call(1, "last");
  if (fork() == 0) return show(), 0;
  wait(nullptr);
  show();
  call(0, "late");
  show();
}"#,
    ),
];

#[test]
fn ranges_from_before_the_runtime_are_kept_in_order_and_within_a_limit() {
    let (preload, sources) = (preload_library(), repository().join("cpp/preload"));
    let job = job_with(
        &EARLY_RANGES.map(|(name, text)| (name, text.as_bytes())),
        &format!(
            "c++ -shared -fPIC roctx.cpp -o roctx.so; c++ -I'{}' main.cpp ./roctx.so -ldl; cp '{}' preload.so
             export ROCTRACER_DOMAIN=:roctx; for count in 0 40000; do LD_PRELOAD=./preload.so ./a.out $count; done",
            sources.display(),
            preload.display()
        ),
    );
    let lines: Vec<_> = job.ends_with(0).finished.stdout.lines().collect();
    assert_eq!(lines[..3], ["1main 1last |", "1main 3load5 1read 0mark 2 45 1last |", "|"]);
    assert!(lines[4].starts_with("1main ") && lines[4].ends_with(" 1step 2 1last |"));
    assert_eq!(lines[4].matches("1step 2").count(), 32765);
    job.prints("7235 ranges and marks from before the first HIP call are lost");
}

const TWO_THREADS: &str = r#"
#include <dlfcn.h>
#include <iostream>
#include <thread>
int main(int, char** words) {
  auto mute = (void (*)(bool))dlsym(dlopen(words[1], RTLD_NOW), "rocprof_mute_cout");
  auto* buffer = std::cout.rdbuf();
  std::cout << "before ";
  mute(true);
  std::cout << "banner " << 1 << std::endl;
  std::thread([] { std::cout << "other " << 2 << ' '; }).join();
  mute(false);
  std::cout << "after" << std::endl;
  return std::cout.rdbuf() != buffer || !std::cout;
}"#;

#[test]
fn muting_roctracers_banners_spares_the_programs_other_threads() {
    let library = preload_library().with_file_name("librocprof-quiet.so");
    let script = format!("c++ main.cpp -pthread -ldl && ./a.out '{}'", library.display());
    let job = job_with(&[("main.cpp", TWO_THREADS.as_bytes())], &script);
    assert_eq!(job.ends_with(0).finished.stdout, "before other 2 after\n");
}
