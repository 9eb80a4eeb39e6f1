// The ways a profiled process can end.
#pragma once

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string>

// Forks a child that calls exit() at once. A child still alive after 5 s dies of SIGALRM.
inline void fork_and_exit() {
  fflush(stdout);
  const pid_t child = fork();
  if (child == 0) {
    alarm(5);
    exit(0);
  }
  int status = 0;
  waitpid(child, &status, 0);
  if (WIFSIGNALED(status))
    printf("child killed by signal %d\n", WTERMSIG(status));
  else
    printf("child exited with %d\n", WEXITSTATUS(status));
}

// Returns only for "return" and "fork".
inline void end_process(const std::string& how) {
  if (how == "exit")
    exit(0);
  else if (how == "_exit")
    _exit(0);
  else if (how == "abort")
    abort();
  else if (how == "sigterm")
    raise(SIGTERM);
  else if (how == "fork")
    fork_and_exit();
  else if (how != "return") {
    fprintf(stderr, "end= takes return, exit, _exit, abort, sigterm or fork\n");
    exit(2);
  }
}
