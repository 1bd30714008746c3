// A program that is not linked to OpenCL: opening_host HOW [LIBRARY]

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "tests/hosts/work.h"

static void* Open(const char* path, int flags) {
  void* library = dlopen(path, RTLD_NOW | flags);
  Require(library != NULL, library ? "" : dlerror());
  return library;
}

static void WorkInModule(const char* path, int flags) {
  void (*work)(void) = (void (*)(void))dlsym(Open(path, flags), "DoWork");
  work();
}

static void Probe(const char* where, void* handle, const char* name) {
  const void* found = dlsym(handle, name);
  printf("%s in %s: %s, %s\n", name, where, found ? "found" : "absent",
         dlerror() ? "an error" : "no error");
}

int main(int argc, char** argv) {
  REQUIRE(argc > 1);
  const char* how = argv[1];
  if (strcmp(how, "module") == 0) {
    WorkInModule(argv[2], RTLD_LOCAL);
  } else if (strcmp(how, "deepbind") == 0) {
    WorkInModule(argv[2], RTLD_LOCAL | RTLD_DEEPBIND);
  } else if (strcmp(how, "dlsym") == 0) {
    opencl_library = Open(argv[2], RTLD_LOCAL);
    DoWork();
  } else if (strcmp(how, "global") == 0) {
    Open(argv[2], RTLD_GLOBAL);
    opencl_library = RTLD_DEFAULT;
    DoWork();
  } else if (strcmp(how, "reopen") == 0) {
    REQUIRE(dlsym(opencl_library = Open(argv[2], RTLD_LOCAL), "clFinish"));
    REQUIRE(dlclose(opencl_library) == 0);
    opencl_library = Open(argv[2], RTLD_LOCAL);
    DoWork();
    REQUIRE(dlclose(opencl_library) == 0);
  } else if (strcmp(how, "open") == 0) {
    Open(argv[2], RTLD_LOCAL);
  } else {
    REQUIRE(strcmp(how, "probe") == 0);
    if (argc > 2) Open(argv[2], RTLD_LOCAL);
    Probe("all", RTLD_DEFAULT, "clGetPlatformIDs");
    Probe("the program", dlopen(NULL, RTLD_NOW), "clFinish");
    Probe("all", RTLD_DEFAULT, "clNoSuchFunction");
    Probe("all", RTLD_DEFAULT, "clock");
  }
  return 0;
}
