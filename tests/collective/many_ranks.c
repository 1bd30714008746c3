// many_ranks LIBRARY FIRST COUNT SIZE STEPS: runs COUNT ranks of a job of SIZE, from rank FIRST on.
// Each makes STEPS all-reduces. Then it prints "ready", and they make one more once the file "go"
// exists. Rank $LATE never comes to that, and rank $ODD gives it another count.
//
// Built with LIBRARY defined, this is a mock of NCCL for any number of ranks. They never meet: a
// call returns at once, unless it is the last and a rank is late.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct {
  char bytes[128];
} Id;

#ifdef LIBRARY
#pragma GCC diagnostic ignored "-Wunused-parameter"
int blocks;

int ncclCommInitRank(void** communicator, int size, Id id, int rank) {
  *communicator = &blocks;
  return 0;
}

int ncclAllReduce(void* from, void* to, size_t count, int type, int op, void* communicator,
                  void* stream) {
  while (blocks) pause();
  return 0;
}
#else
enum { kCount = 1024, kFloat32 = 7 };

static int IsNamed(const char* variable, int rank) {
  return getenv(variable) && atoi(getenv(variable)) == rank;
}

static void LoadBatch(void) {
  for (;;) pause();  // blame: many-ranks-late
}

// It tells that it is ready by closing `ready`, and goes on when `go` is closed.
static int RunRank(char** argv, int rank, int ready, int go) {
  char text[16];
  snprintf(text, sizeof text, "%d", rank);
  setenv("RANK", text, 1);
  setenv("WORLD_SIZE", argv[4], 1);
  void* library = dlopen(argv[1], RTLD_NOW);
  if (!library) return 2;
  int (*join)(void**, int, Id, int) = dlsym(library, "ncclCommInitRank");
  int (*reduce)(void*, void*, size_t, int, int, void*, void*) = dlsym(library, "ncclAllReduce");
  void* world = NULL;
  join(&world, atoi(argv[4]), (Id){"job"}, rank);
  for (long step = atol(argv[5]); step > 0; --step)
    reduce(NULL, NULL, kCount, kFloat32, 0, world, NULL);
  close(ready);
  if (read(go, text, 1) != 0) return 2;
  if (IsNamed("LATE", rank)) LoadBatch();
  *(int*)dlsym(library, "blocks") = getenv("LATE") != NULL;
  return reduce(NULL, NULL, kCount + IsNamed("ODD", rank), kFloat32, 0, world, NULL);
}

int main(int argc, char** argv) {
  int ready[2], go[2];
  if (argc != 6 || pipe(ready) != 0 || pipe(go) != 0) return 2;
  for (int i = 0; i < atoi(argv[3]); ++i) {
    if (fork() != 0) continue;
    close(go[1]);
    return RunRank(argv, atoi(argv[2]) + i, ready[1], go[0]);
  }
  close(ready[1]);
  char unused = 0;
  if (read(ready[0], &unused, 1) != 0) return 2;
  puts("ready");
  fflush(stdout);
  while (access("go", F_OK) != 0) usleep(20000);
  close(go[1]);
  int failed = 0;
  for (int status = 0; wait(&status) > 0;) failed |= status != 0;
  return failed;
}
#endif
