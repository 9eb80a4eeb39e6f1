//! The preloaded library in processes that use no GPU, where it must change nothing.

use std::process::Command;

use rocprof_test_support::{preload_library, run};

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
