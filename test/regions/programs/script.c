/* Marks regions as its arguments say, through AMD's names alone unless NATIVE is defined.
 * With ROCPROFSYS it uses that prefix. In a name, %d is the round of the innermost `repeat`. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "saved.h"

#ifdef ROCPROFSYS
#include <rocprofiler-systems/runtime.h>
#define API(name) rocprofsys_##name
#else
#include <omnitrace/runtime.h>
#define API(name) omnitrace_##name
#endif
#ifdef NATIVE
#include <rocprof-tool/regions.h>
#endif

#define IS(word) (strcmp(verb, word) == 0)
#define NUMBER strtoull(*at++, NULL, 10)
#define NAME expand(*at++)

static _Thread_local long round_number;
static _Thread_local pthread_t threads[4096];
static _Thread_local int thread_count;
static pthread_barrier_t barrier;

static void run(char** at);

/* One buffer for all numbered names, so the library must copy them. */
static const char* expand(const char* name) {
  static _Thread_local char buffer[256];
  if (!strstr(name, "%d")) return name;
  snprintf(buffer, sizeof buffer, name, (int)round_number);
  return buffer;
}

static char** after_block(char** at) {
  for (int depth = 0;; ++at) {
    depth += (strcmp(*at, "{") == 0) - (strcmp(*at, "}") == 0);
    if (depth == 0) return at + 1;
  }
}

static void* run_thread(void* block) {
  run(block);
  return NULL;
}

static void check(int status) {
  if (status != 0) printf("status %d\n", status);
}

static void burn(uint64_t milliseconds) {
  struct timespec start, now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
  do clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  while ((now.tv_sec - start.tv_sec) * 1e3 + (now.tv_nsec - start.tv_nsec) / 1e6 < milliseconds);
}

static void touch(uint64_t megabytes) {
  volatile char* memory = malloc(megabytes * 1000000);
  for (size_t at = 0; at < megabytes * 1000000; at += 4096) memory[at] = 1;
}

static void print_peak(void) {
  char line[256];
  FILE* status = fopen("/proc/self/status", "r");
  while (fgets(line, sizeof line, status)) {
    if (strncmp(line, "VmHWM:", 6) == 0) printf("%ld\n", atol(line + 6));
  }
  fclose(status);
}

/* Waits until a file has this text in it. */
static void await_text(const char* path, const char* text) {
  static char bytes[1 << 20];
  alarm(60); /* Ends a wait in vain. */
  for (size_t size = 0; !memmem(bytes, size, text, strlen(text)); usleep(1000)) {
    FILE* file = fopen(path, "r");
    if (file) size = fread(bytes, 1, sizeof bytes, file), fclose(file);
  }
}

/* Waits until the journal is short. */
static void await_compacted(void) {
  char path[64];
  struct stat about;
  snprintf(path, sizeof path, "out/unfinished-%d.regions", (int)getpid());
  alarm(60); /* Ends a wait in vain. */
  while (stat(path, &about) != 0 || about.st_size > 6 << 20) usleep(1000);
}

/* Waits until a write to the journal with this extension has failed. */
static void await_failure(const char* extension) {
  char path[64];
  snprintf(path, sizeof path, "out/unfinished-%d.%s.incomplete", (int)getpid(), extension);
  alarm(60); /* Ends a wait in vain. */
  while (access(path, F_OK) != 0) usleep(1000);
}

static void load_and_close(const char* path) {
  void* library = dlopen(path, RTLD_NOW);
  check(!library || dlclose(library));
}

/* As `| head` leaves a stream. */
static void break_stream(int stream) {
  int ends[2];
  check(pipe(ends) || close(ends[0]) || dup2(ends[1], stream) < 0);
}

static char** handler_block;
static void on_signal(int number) {
  (void)number;
  run(handler_block);
}

static void start_alarms(char** block) {
  handler_block = block;
  signal(SIGALRM, on_signal);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
}

static void on_child(int number) {
  (void)number;
  puts("SIGCHLD");
}

static char** exit_block;
static void on_leaving(void) { run(exit_block); }

#ifdef NATIVE
#define CATEGORY rocprof_regions_category(*at++)

static void run_finalizer(void* block) { run(block); }
static void on_start(uint32_t index, void* text) { printf("%s start %u\n", (char*)text, index); }
static void on_stop(uint32_t index, void* text) {
  rocprof_regions_mark_at(rocprof_regions_category("user"), "stop", ROCPROF_REGIONS_NOW, NULL, 0);
  printf("%s stop %u\n", (char*)text, index);
}

static char** run_native(const char* verb, char** at) {
  if (IS("begin") || IS("end")) {
    rocprof_regions_category_t* category = CATEGORY;
    check((IS("begin") ? rocprof_regions_push : rocprof_regions_pop)(category, NAME));
  } else if (IS("begin-at") || IS("end-at")) {
    rocprof_regions_category_t* category = CATEGORY;
    const char* name = NAME;
    check((IS("begin-at") ? rocprof_regions_push_at : rocprof_regions_pop_at)(category, name,
                                                                              NUMBER, NULL, 0));
  } else if (IS("track-begin") || IS("track-end")) {
    rocprof_regions_category_t* category = CATEGORY;
    uint64_t key = NUMBER;
    rocprof_regions_track_t* track = rocprof_regions_track(category, &key, 1, *at++);
    const char* name = NAME;
    check((IS("track-begin") ? rocprof_regions_track_push : rocprof_regions_track_pop)(
        track, name, NUMBER, NULL, 0));
  } else if (IS("on") || IS("off")) {
    check(rocprof_regions_set_enabled(CATEGORY, IS("on")));
  } else if (IS("state")) {
    rocprof_regions_category_t* category = CATEGORY;
    int is_enabled = rocprof_regions_is_enabled(category);
    puts(is_enabled ? "on" : rocprof_regions_is_off(category) ? "off" : "closing");
  } else if (IS("counts")) {
    rocprof_regions_counts_t counts = rocprof_regions_counts(CATEGORY);
    printf("%" PRIu64 " %" PRIu64 " %" PRIu64 "\n", counts.pushes, counts.pops,
           counts.surplus_pops);
  } else if (IS("on-finalize")) {
    check(rocprof_regions_on_finalize(run_finalizer, at + 1));
    at = after_block(at);
  } else if (IS("on-thread")) {
    rocprof_regions_on_thread(on_start, on_stop, *at++);
  } else if (IS("index")) {
    printf("%" PRId64 "\n", rocprof_regions_init_thread());
  } else {
    return NULL;
  }
  return at;
}
#else
#define run_native(verb, at) NULL
#endif

/* These return where the next verb is, or null for a verb that is not theirs. */
static char** run_region(const char* verb, char** at) {
  if (IS("push"))
    check(API(user_push_region)(NAME));
  else if (IS("pop"))
    check(API(user_pop_region)(NAME));
  else if (IS("progress"))
    check(API(user_progress)(NAME));
  else if (IS("push-host"))
    API(push_trace)(NAME);
  else if (IS("pop-host"))
    API(pop_trace)(NAME);
  else if (IS("push-region"))
    check(API(push_region)(NAME));
  else if (IS("pop-region"))
    check(API(pop_region)(NAME));
  else if (IS("push-number"))
    check(API(push_category_region)(atoi(at[0]), at[1], NULL, 0)), at += 2;
  else if (IS("pop-number"))
    check(API(pop_category_region)(atoi(at[0]), at[1], NULL, 0)), at += 2;
  else if (IS("start"))
    check(API(user_start_trace)());
  else if (IS("stop"))
    check(API(user_stop_trace)());
  else if (IS("start-thread"))
    check(API(user_start_thread_trace)());
  else if (IS("stop-thread"))
    check(API(user_stop_thread_trace)());
  else if (IS("set"))
    API(set_env)(at[0], at[1]), at += 2;
  else if (IS("init"))
    API(init)(*at++, false, "script");
  else if (IS("finalize"))
    API(finalize)();
  else
    return NULL;
  return at;
}

static char** run_block(const char* verb, char** at) {
  if (IS("repeat")) {
    long outer = round_number, rounds = NUMBER;
    for (long round = 0; round < rounds; ++round) round_number = round, run(at + 1);
    round_number = outer;
  } else if (IS("thread")) {
    if (pthread_create(&threads[thread_count++], NULL, run_thread, at + 1) != 0) abort();
  } else if (IS("fork")) {
    int status;
    fflush(stdout);
    pid_t child = fork();
    if (child == 0) run(at + 1), exit(0);
    waitpid(child, &status, 0);
    check(status);
  } else if (IS("alarms")) {
    start_alarms(at + 1);
  } else if (IS("at-exit")) {
    exit_block = at + 1;
    atexit(on_leaving);
  } else {
    return NULL;
  }
  return after_block(at);
}

static char** run_system(const char* verb, char** at) {
  char name[17] = "";
  if (IS("join"))
    while (thread_count > 0) pthread_join(threads[--thread_count], NULL);
  else if (IS("cancel"))
    pthread_cancel(threads[thread_count - 1]);
  else if (IS("test-cancel"))
    pthread_testcancel();
  else if (IS("barrier"))
    pthread_barrier_init(&barrier, NULL, NUMBER);
  else if (IS("meet"))
    pthread_barrier_wait(&barrier);
  else if (IS("name"))
    prctl(PR_SET_NAME, *at++);
  else if (IS("print-name"))
    prctl(PR_GET_NAME, name), puts(name);
  else if (IS("print"))
    puts(*at++);
  else if (IS("sleep"))
    usleep(NUMBER * 1000);
  else if (IS("burn"))
    burn(NUMBER);
  else if (IS("touch"))
    touch(NUMBER);
  else if (IS("peak-kb"))
    print_peak();
  else if (IS("await"))
    await_text(at[0], at[1]), at += 2;
  else if (IS("await-saved"))
    await_saved("regions");
  else if (IS("await-samples"))
    await_saved("samples");
  else if (IS("await-failure"))
    await_failure(*at++);
  else if (IS("await-compacted"))
    await_compacted();
  else if (IS("raise"))
    signal(atoi(*at), SIG_DFL), raise(NUMBER);
  else if (IS("set-errno"))
    errno = EDOM;
  else if (IS("check-errno"))
    check(errno == EDOM ? 0 : errno);
  else if (IS("limit-files"))
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){NUMBER, RLIM_INFINITY});
  else if (IS("unlimit-files"))
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY});
  else if (IS("chdir"))
    check(chdir(*at++));
  else if (IS("close"))
    check(close(NUMBER));
  else if (IS("close-all"))
    for (int file = 3; file < 64; ++file) close(file);
  else if (IS("create"))
    check(!fopen(*at++, "w"));
  else if (IS("load"))
    load_and_close(*at++);
  else if (IS("break-stream"))
    break_stream(NUMBER);
  else if (IS("watch-children"))
    signal(SIGCHLD, on_child);
  else if (IS("check-childless"))
    check(waitpid(-1, NULL, WNOHANG | __WALL) >= 0);
  else if (IS("exec"))
    execv("/proc/self/exe", at - 1);
  else if (IS("leave-thread"))
    pthread_exit(NULL);
  else if (IS("exit"))
    exit(0);
  else if (IS("_exit"))
    _exit(0);
  else if (IS("kill"))
    raise(SIGKILL);
  else
    return NULL;
  return at;
}

static void run(char** at) {
  while (*at && strcmp(*at, "}") != 0) {
    const char* verb = *at++;
    char** next = run_region(verb, at);
    if (!next) next = run_block(verb, at);
    if (!next) next = run_system(verb, at);
    if (!next) next = run_native(verb, at);
    if (!next) fprintf(stderr, "no verb %s\n", verb), abort();
    at = next;
  }
}

int main(int count, char** arguments) {
  static char* words[256];
  /* For ranks that differ, though their commands are equal. */
  char* text = count == 1 ? getenv("WORDS") : NULL;
  for (char** word = words; text && (*word = strsep(&text, " ")); ++word) continue;
  run(count == 1 ? words : arguments + 1);
}
