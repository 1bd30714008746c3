// A library that calls OpenCL from its constructor and its destructor, and wraps a C function.
// Preloaded beneath the shim, it starts before the shim and ends after it.

#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

#include "tests/hosts/work.h"

static struct Bench bench;

// If RTLD_NEXT counted from the shim, this would find itself.
pid_t getpgrp(void) {
  pid_t (*next)(void) = (pid_t(*)(void))dlsym(RTLD_NEXT, "getpgrp");
  Dl_info found;
  REQUIRE(dladdr((void*)next, &found));
  printf("next is in %s\n", found.dli_fname);
  return 1;
}

__attribute__((constructor)) static void Early(void) {
  bench = OpenBench();
  for (cl_int value = 1; value <= 5; ++value) Fill(&bench, value);
  printf("result %d\n", ReadBack(&bench));
}

__attribute__((destructor)) static void Late(void) {
  CloseBench(&bench);
  getpgrp();
}
