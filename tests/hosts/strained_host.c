// strained_host stacks BITS ROUNDS [hang]: calls from 2^BITS different stacks, 37 frames deep.
// strained_host once | idle: makes one call, and then exits or sleeps.
// strained_host hang: waits for an event that nobody sets.
// strained_host addresses | threads: says how much of either the process uses.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/hosts/work.h"

enum { kDepth = 37 };

static struct Bench bench;

static void Flush(void) { clFinish(bench.queue); }

static void Hang(void) {
  cl_event never = clCreateUserEvent(bench.context, NULL);  // blame: strained-hang
  clWaitForEvents(1, &never);
}

// Each bit of `path` chooses between two return addresses, the lowest being the innermost.
static void Descend(int depth, unsigned long long path, void (*then)(void)) {
  if (depth == 0) {
    then();
  } else if (path >> (depth - 1) & 1) {  // NOLINT(bugprone-branch-clone)
    Descend(depth - 1, path, then);
  } else {
    Descend(depth - 1, path, then);
  }
}

static long StatusField(const char* name) {
  char text[4096] = "";
  FILE* status = fopen("/proc/self/status", "r");
  REQUIRE(status && fread(text, 1, sizeof text - 1, status) > 0);
  fclose(status);
  return strtol(strstr(text, name) + strlen(name), NULL, 10);
}

int main(int count, char** words) {
  REQUIRE(count > 1);
  if (strcmp(words[1], "stacks") == 0 && count > 3) {
    bench = OpenBench();
    const long stacks = 1L << strtol(words[2], NULL, 10);
    for (long i = 0; i < stacks * strtol(words[3], NULL, 10); ++i)
      Descend(kDepth, i % stacks, Flush);
    if (count > 4) Descend(kDepth, 0, Hang);
    return 0;
  }
  if (strcmp(words[1], "hang") == 0) {
    bench = OpenBench();
    Hang();
  }
  cl_uint platforms = 0;
  clGetPlatformIDs(0, NULL, &platforms);
  if (strcmp(words[1], "once") == 0) return 0;
  if (strcmp(words[1], "idle") == 0) sleep(120);
  usleep(100000);  // For any new thread to take what it needs.
  printf("%ld\n", StatusField(strcmp(words[1], "threads") == 0 ? "Threads:" : "VmSize:"));
  return 0;
}
