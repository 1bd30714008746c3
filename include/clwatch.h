/* Labels for clwatch's reports. Copy this file into your program: it needs no library, and without
 * clwatch it does nothing. Before glibc 2.34, link with -ldl.
 *
 *   clwatch_label_buffer(weights, "weights");
 *   clwatch_begin("step 501");
 *   ...
 *   clwatch_end();
 *
 * Other languages call clwatch_push, clwatch_pop and clwatch_name, if the process has them.
 */
#ifndef CLWATCH_H
#define CLWATCH_H

#include <dlfcn.h>
#include <string.h>

/* NOLINTBEGIN(modernize-*,readability-*,bugprone-*): this is C. */

/* Leaves `function` null, and no error for dlerror, without clwatch. */
#define CLWATCH_FIND(function, name)                       \
  do {                                                     \
    static void* found;                                    \
    static int searched;                                   \
    void* address;                                         \
    if (!__atomic_load_n(&searched, __ATOMIC_ACQUIRE)) {   \
      address = dlsym(0, name);                            \
      if (!address) dlerror();                             \
      __atomic_store_n(&found, address, __ATOMIC_RELAXED); \
      __atomic_store_n(&searched, 1, __ATOMIC_RELEASE);    \
    }                                                      \
    address = __atomic_load_n(&found, __ATOMIC_RELAXED);   \
    memcpy(&(function), &address, sizeof address);         \
  } while (0)

/* Begins a phase of this thread. Phases nest. The text is copied. */
static inline void clwatch_begin(const char* phase) {
  void (*push)(const char*);
  CLWATCH_FIND(push, "clwatch_push");
  if (push) push(phase);
}

/* Ends this thread's innermost phase. */
static inline void clwatch_end(void) {
  void (*pop)(void);
  CLWATCH_FIND(pop, "clwatch_pop");
  if (pop) pop();
}

/* Names a cl_mem, or an allocation by its address. The text is copied. */
static inline void clwatch_label_buffer(const void* memory, const char* name) {
  void (*label)(const void*, const char*);
  CLWATCH_FIND(label, "clwatch_name");
  if (label) label(memory, name);
}

/* NOLINTEND(modernize-*,readability-*,bugprone-*) */

#endif
