// Each kernel ends if `fault` is 0. Otherwise it spins in the loop whose comment names it.
#include "loops.clh"

#define KERNEL(name) __kernel void name(__global int* data, __global float* unused, int fault)
#define ID ((int)get_global_id(0))

typedef struct {
  int steps;
  float2 place;
} Walk;

Walk walk(int from) {
  Walk result = {0, (float2)(fold(from, 7), 0)};
  for (int i = 0; i < from; i += 3) result.steps += i;
  return result;
}

KERNEL(header) {
  const float near = fold(ID, 10);
  const float far = fold(fault && ID == 77 ? 1e13f : ID * 30, 10);  // caller
  data[ID] = near + far + walk(ID).steps;
}

KERNEL(macro) {
  uint left = 2 * ID + (fault && ID / 2 == 50);
  UNTIL(left == 0) {  // macro
    left -= 2;
    data[ID] += left % 7;
  }
}

KERNEL(jumps) {
  int at = ID;
again:
  data[ID] += at;
  at = fault && at == 255 ? at : at - 1;
  if (at > 0) goto again;  // jumps
}

KERNEL(outer) {
  int left = 3;
  while (left > 0) {  // outer
    for (int i = 0; i < ID + 900; ++i) data[ID] ^= i;
    left -= !(fault && ID == 9);
  }
}

KERNEL(inner) {
  for (int round = 0; round < ID; ++round) {
    volatile int step = !(fault && ID == 40 && round == 30);
    for (int i = 0; i < 5; i += step) data[ID] += i;  // inner
  }
}

KERNEL(underflow) {
  const uint count = (ID == 3 && fault ? 0 : 1000 + ID) - 1;
  uint hash = 1;
  for (uint i = 0; i < count; ++i) hash = (hash * 31 + i) / (1 + hash % 3) % (count - i);  // underflow
  data[ID] = hash;
}

void exchange(__local int* shared, int* value) {
  shared[get_local_id(0)] = *value;
  barrier(CLK_LOCAL_MEM_FENCE);
  *value += shared[GROUP - 1 - get_local_id(0)] % 5;
  barrier(CLK_LOCAL_MEM_FENCE);
}

KERNEL(meeting) {
  __local int shared[GROUP];
  int value = ID;
  for (int i = 0; i < 100 + get_group_id(0); ++i) exchange(shared, &value);
  for (int left = 200; left != 0; left -= !(fault && get_group_id(0) == 2)) {  // meeting
    exchange(shared, &value);
  }
  data[ID] = value;
}

KERNEL(meeting_in_turns) {
  __local int shared[GROUP];
  int value = ID, rounds = 3;
  for (;;) {
    int left = 70;
  again:
    exchange(shared, &value);
    if (--left > 0) goto again;
    rounds -= !(fault && get_group_id(0) == 1);
    if (rounds == 0) break;  // meeting_in_turns
  }
  data[ID] = value;
}

// The others of its group wait for it at the barrier.
KERNEL(before_barrier) {
  __local int shared[GROUP];
  int value = 3 * ID + (fault && ID == 70);
  while (value % 3 != 0 || value > 50) value = (value + 3) % 999;  // before_barrier
  exchange(shared, &value);
  data[ID] = value;
}

// The first work-item of the second group waits for that of the first.
KERNEL(waited_for) {
  volatile __global int* flag = data + 1;
  if (ID == 0) {
    for (float x = fault ? 1e13f : 50; x > 0; x -= 1) data[0] += 1;  // waited_for
    *flag = 0;
  }
  while (ID == GROUP && *flag != 0) continue;  // waiter
}

KERNEL(drivers_own) {
  uint left = 4 + fault;
#if defined(cl_khr_fp64) && __OPENCL_VERSION__ >= 120 && defined(__x86_64__) + defined(__aarch64__)
  __asm__ volatile("nop");
  do data[ID] += FLT_DIG; while ((left -= 2) != 0);  // drivers_own
#endif
}

// No loop here can turn for long.
KERNEL(brief) {
  for (int i = 0; i < 8; ++i) data[ID] += i;
}
