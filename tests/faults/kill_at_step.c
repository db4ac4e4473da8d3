/* Preloaded into the program. It is killed at its KILL_AT_STEP-th change to a file; a write is cut off halfway. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#define NEXT(function) ((__typeof__(&function))dlsym(RTLD_NEXT, #function))

static int is_last_step(void) {
  static _Atomic int steps;
  return ++steps == atoi(getenv("KILL_AT_STEP"));
}

static void step(void) {
  if (is_last_step()) raise(SIGKILL);
}

ssize_t write(int file, const void* data, size_t bytes) {
  if (file > STDERR_FILENO && is_last_step()) {
    NEXT(write)(file, data, bytes / 2);
    raise(SIGKILL);
  }
  return NEXT(write)(file, data, bytes);
}

int rename(const char* from, const char* to) {
  step();
  return NEXT(rename)(from, to);
}

int remove(const char* path) {
  step();
  return NEXT(remove)(path);
}

int link(const char* from, const char* to) {
  step();
  return NEXT(link)(from, to);
}
