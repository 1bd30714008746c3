// ranks SCENARIO JOB_LIBRARY [GPU_LIBRARY]: runs a scenario of job.c in four processes, until they
// end or a file named "stop" appears. The job is loaded privately, as Python loads PyTorch.
// ranks probe [LIBRARY]: says whether dlsym finds NCCL, and calls it if so.
// Under mpirun each process is one rank, and they meet through a file in the working folder.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/collective/nccl_double.h"

int RunRank(const char* scenario, int rank, void* shared);

static int Probe(const char* library) {
  void* handle = library ? dlopen(library, RTLD_NOW) : RTLD_DEFAULT;
  if (dlsym(RTLD_DEFAULT, "ncclAllReduce") || !dlerror()) puts("global");
  int (*get_id)(UniqueId*) = dlsym(handle, "ncclGetUniqueId");
  UniqueId id;
  puts(get_id && get_id(&id) == 0 ? "called" : "absent");
  return 0;
}

static int BeRank(int rank, char** argv, void* shared) {
  const char number[] = {(char)('0' + rank), 0};
  setenv("RANK", number, 1);
  setenv("WORLD_SIZE", "4", 1);
#ifdef LINKED_IN
  return RunRank(argv[1], rank, shared);
#else
  void* job = dlopen(argv[2], RTLD_NOW | RTLD_LOCAL);
  if (!job || (argv[3] && !dlopen(argv[3], RTLD_NOW | RTLD_GLOBAL))) {
    fprintf(stderr, "%s\n", dlerror());
    return 2;
  }
  __typeof__(&RunRank) run = dlsym(job, "RunRank");
  return run(argv[1], rank, shared);
#endif
}

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  if (strcmp(argv[1], "probe") == 0) return Probe(argv[2]);
  const char* own_rank = getenv("OMPI_COMM_WORLD_RANK");
  if (own_rank) {
    const int file = open("rendezvous", O_RDWR | O_CREAT, 0600);
    if (file < 0 || ftruncate(file, 4096) != 0) return 2;
    return BeRank(own_rank[0] - '0', argv,
                  mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
  }
  void* shared = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  pid_t children[kMaxRanks];
  for (int rank = 0; rank < kMaxRanks; ++rank) {
    children[rank] = fork();
    if (children[rank] == 0) return BeRank(rank, argv, shared);
  }
  int failed = 0;
  for (int alive = kMaxRanks; alive > 0; usleep(10000)) {
    const int stop = access("stop", F_OK) == 0;
    for (int rank = 0; rank < kMaxRanks; ++rank) {
      int status = 0;
      if (children[rank] == 0) continue;
      if (stop) kill(children[rank], SIGKILL);
      if (waitpid(children[rank], &status, WNOHANG) <= 0) continue;
      children[rank] = 0;
      failed |= status != 0;
      --alive;
    }
  }
  return failed;
}
