// The tool's side of NVTX, and the ROCTX library: both print the ranges that reach them.
// PushWithNvtx is the client's side, which NVTX's headers compile into a program.
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

typedef void (*Function)(void);
enum { kCore = 1, kPushA = 9, kCoreSize = 16 };
struct Callbacks {
  size_t size;
  int (*table_of)(int, Function***, unsigned*);
};

static int ToolPush(const char* message) {
  printf("tool sees %s\n", message);
  fflush(stdout);
  return 7;
}

int roctxRangePushA(const char* message) { return ToolPush(message); }

int InitializeInjectionNvtx2(const void* (*export_table)(uint32_t)) {
  Function** slots = NULL;
  unsigned count = 0;
  ((const struct Callbacks*)export_table(1))->table_of(kCore, &slots, &count);
  *slots[kPushA] = (Function)ToolPush;
  return 1;
}

static Function functions[kCoreSize];
static Function* places[kCoreSize];
static void NotYetFilled(void) { abort(); }

static int TableOf(int module, Function*** slots, unsigned* count) {
  *slots = places;
  *count = kCoreSize;
  return module == kCore;
}

static const void* ExportTable(uint32_t id) {
  static const struct Callbacks callbacks = {sizeof callbacks, TableOf};
  return id == 1 ? &callbacks : NULL;
}

int PushWithNvtx(const char* message) {
  for (int i = 1; i < kCoreSize; ++i) *(places[i] = &functions[i]) = NotYetFilled;
  void* tool = dlopen(getenv("NVTX_INJECTION64_PATH"), RTLD_LAZY);
  __typeof__(&InitializeInjectionNvtx2) start = dlsym(tool, "InitializeInjectionNvtx2");
  return start(ExportTable) ? ((int (*)(const char*))functions[kPushA])(message) : -2;
}

// As a library that links to ROCTX calls it.
int PushWithRoctx(const char* message) { return roctxRangePushA(message); }
