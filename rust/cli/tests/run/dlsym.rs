//! The preloaded library's `dlsym`, which must give a program the answers that it gets without us.

use rocprof_test_support::{preload_library, skip};

use crate::harness::job_with;

/// Runs `command` after `build`, without our library and with it, and expects the same output.
#[track_caller]
fn assert_unchanged(files: &[(&str, &str)], build: &str, command: &str, expected: &str) {
    let files: Vec<_> = files.iter().map(|(name, text)| (*name, text.as_bytes())).collect();
    let script = format!(
        "set -e; cp '{}' ours.so; export LD_LIBRARY_PATH=$PWD
         cc() {{ command cc -D_GNU_SOURCE -L. -Wl,--no-as-needed \"$@\" -ldl; }}
         library() {{ cc -shared -fPIC $1.c -o lib$1.so \"${{@:2}}\"; }}
         {build}; for ours in '' ./ours.so; do {command}; done",
        preload_library().display()
    );
    let job = job_with(&files, &script);
    if job.finished.status == 77 {
        return skip("this sanitizer does not work here");
    }
    assert_eq!(job.ends_with(0).finished.stdout, expected.repeat(2), "{}", job.text());
}

const ROCTX: (&str, &str) = ("roctx.c", "int roctxRangePop(void) { return 7; }");

#[test]
fn a_function_is_found_only_if_rocm_has_it() {
    let main = r#"
#include <dlfcn.h>
#include <stdio.h>
int main(void) {
  void* handles[] = {RTLD_DEFAULT, RTLD_NEXT, dlopen(0, RTLD_LAZY)};
  for (int at = 0; at < 3; ++at) {
    int (*pop)(void) = dlsym(handles[at], "roctxRangePop");
    printf("%d,%d ", !!dlerror(), pop ? pop() : 0);
  }
}"#;
    assert_unchanged(
        &[ROCTX, ("main.c", main)],
        "library roctx; cc main.c -o without; cc main.c -lroctx -o with",
        "for it in without with; do LD_PRELOAD=$ours ./$it; done",
        "1,0 1,0 1,0 0,7 0,7 0,7 ",
    );
}

#[test]
fn a_library_sees_what_was_loaded_with_it() {
    let user = r#"
#include <dlfcn.h>
int probe(void) { int (*pop)(void) = dlsym(RTLD_DEFAULT, "roctxRangePop"); return pop ? pop() : 0; }"#;
    let main = r#"
#include <dlfcn.h>
#include <stdio.h>
int main(int count, char** words) {
  dlopen("libroctx.so", RTLD_LAZY);
  printf("%d ", ((int (*)(void))dlsym(dlopen(words[1], RTLD_LAZY), "probe"))());
}"#;
    assert_unchanged(
        &[ROCTX, ("user.c", user), ("module.c", ""), ("main.c", main)],
        "library roctx; library user; library module -luser -lroctx; cc main.c",
        "for it in module user; do LD_PRELOAD=$ours ./a.out lib$it.so; done",
        "7 0 ",
    );
}

#[test]
fn a_linked_call_leaves_the_programs_error_alone() {
    let main = r#"
#include <dlfcn.h>
#include <stdio.h>
int roctxRangePop(void);
int main(void) {
  dlopen("missing.so", RTLD_LAZY);
  printf("%d ", roctxRangePop());
  printf("%d ", !!dlerror());
}"#;
    let build = "library roctx; cc main.c -lroctx";
    assert_unchanged(&[ROCTX, ("main.c", main)], build, "LD_PRELOAD=$ours ./a.out", "7 1 ");
}

#[test]
fn another_dlsym_works_before_and_after_ours() {
    let hook = r#"
#include <dlfcn.h>
#include <string.h>
void* dlsym(void* handle, const char* name) {
  void* (*real)(void*, const char*) = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
  if (!real) real = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.17");
  return strcmp(name, "hooked") ? real(handle, name) : "yes ";
}"#;
    let main = r#"
#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>
int main(void) {
  fputs(dlsym(RTLD_DEFAULT, "hooked") ?: "no ", stdout);
  fflush(stdout);
  _exit(0);
}"#;
    assert_unchanged(
        &[("hook.c", hook), ("main.c", main)],
        "library hook; cc main.c",
        "for order in libhook.so:$ours $ours:libhook.so; do timeout 20 env LD_PRELOAD=$order ./a.out; done",
        "yes yes ",
    );
}

#[test]
fn a_wrapper_of_malloc_finds_the_next_one_before_our_constructors_have_run() {
    let wrapper = r#"
#include <dlfcn.h>
#include <unistd.h>
static void* (*next)(size_t);
void* malloc(size_t size) {
  if (!next) write(1, "found ", 6), next = dlsym(RTLD_NEXT, "malloc");
  return next(size);
}
__attribute__((constructor)) static void early(void) { void* volatile block = malloc(1); }"#;
    assert_unchanged(
        &[("wrapper.c", wrapper), ("main.c", "int main(void) {}")],
        "library wrapper; cc main.c -lwrapper",
        "LD_PRELOAD=$ours ./a.out",
        "found ",
    );
}

#[test]
fn programs_with_sanitizers_start() {
    let main = "#include <stdio.h>\nint main(void) { printf(\"ran \"); }";
    for options in ["address -static-libasan", "thread", "leak"] {
        assert_unchanged(
            &[("main.c", main)],
            &format!("cc main.c -fsanitize={options} && setarch -R ./a.out > log || exit 77"),
            "setarch -R env LD_PRELOAD=$ours ./a.out",
            "ran ",
        );
    }
}
