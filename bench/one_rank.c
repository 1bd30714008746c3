// One of many ranks: `one_rank LIBRARY RANK COUNT`. After a hundred collectives, all but rank 7
// wait in one that it never joins. Built with LIBRARY defined, this is that library.
#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct {
  char bytes[128];
} Id;
enum { kSteps = 100, kLateRank = 7, kFloat = 7 };

#ifdef LIBRARY
static int calls;

int ncclCommInitRank(void** communicator, int count, Id id, int rank) {
  *communicator = &calls;
  return 0;
}

int ncclAllReduce(void* from, void* to, size_t count, int type, int op, void* communicator,
                  void* stream) {
  while (calls == kSteps) pause();
  ++calls;
  return 0;
}
#else
int main(int argc, char** argv) {
  void* library = argc == 4 ? dlopen(argv[1], RTLD_NOW) : NULL;
  if (!library) return 2;
  int (*join)(void**, int, Id, int) = dlsym(library, "ncclCommInitRank");
  int (*reduce)(void*, void*, size_t, int, int, void*, void*) = dlsym(library, "ncclAllReduce");
  const int rank = atoi(argv[2]);
  void* communicator = NULL;
  join(&communicator, atoi(argv[3]), (Id){"job"}, rank);
  for (int step = 0; step < kSteps + (rank != kLateRank); ++step)
    reduce(NULL, NULL, 1024, kFloat, 0, communicator, NULL);
  pause();
}
#endif
