// Uses the firmware mailbox with no OpenCL: `mailbox_client SCENARIO [COUNT]`. It prints all that
// it gets back, so a run under the shim can be compared with a plain one.
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/firmware/property.h"

static int count;

// With `shown` words of the message as it is afterwards.
static void Send(unsigned long request, void* message, size_t shown) {
  errno = EDOM;
  const int result = ioctl(STDIN_FILENO, request, message);  // blame: mailbox-ioctl
  printf("%d errno %d:", result, errno);
  for (size_t i = 0; i < shown; ++i) {
    uint32_t word = 0;
    memcpy(&word, (char*)message + 4 * i, 4);
    printf(" %x", word);
  }
  printf("\n");
}

static uint32_t Ask(uint32_t tag, uint32_t a, uint32_t b, uint32_t c, uint32_t d) {
  uint32_t message[] = {40, 0, tag, 16, 16, a, b, c, d, 0};
  Send(kProperty, message, 10);
  return message[5];
}

static void Jobs(void) {
  Ask(kVcMemory, 0, 0, 0, 0);
  Ask(kTemperature, 0, 0, 0, 0);
  Ask(kThrottled, 0, 0, 0, 0);
  Ask(kEnableQpu, 1, 0, 0, 0);
  const uint32_t handle = Ask(kAllocate, 1 << 20, 4096, 0xc, 0);
  for (int i = 0; i < count; ++i) {
    Ask(kExecuteQpu, 12, kLongJob, 0, 30000);  // blame: mailbox-job
  }
  Ask(kRelease, handle, 0, 0, 0);
}

// From one line, as a helper library would.
static void OtherJobLast(void) {
  for (int i = 1; i <= count; ++i) Ask(kExecuteQpu, 12, i < count ? kLongJob : kShortJob, 0, 1000);
}

static void* JobsOfThread(void* unused) {
  for (int i = 0; i < count; ++i) Ask(kExecuteQpu, 12, kLongJob, 0, 1000);
  return unused;
}

static void Threads(void) {
  pthread_t threads[3];
  for (int i = 0; i < 3; ++i) pthread_create(&threads[i], NULL, JobsOfThread, NULL);
  for (int i = 0; i < 3; ++i) pthread_join(threads[i], NULL);
}

static void Forks(void) {
  Ask(kExecuteQpu, 12, kLongJob, 0, 1000);
  fflush(stdout);
  if (fork() == 0) Jobs();
  wait(NULL);
}

static void Tour(void) {
  // clang-format off
  uint32_t chain[] = {116, 0,
                      kVcMemory, 8, 0, 0, 0,
                      kClockRate, 8, 4, 5, 0,
                      kTemperature, 8, 4, 0, 0,
                      kThrottled, 4, 4, 0,
                      kBoardRevision, 4, 0, 0,
                      0x00077777, 0, 0,
                      0};
  // clang-format on
  Send(kProperty32, chain, 29);
  uint32_t code[] = {52, 0, kExecuteCode, 28, 28, 0xbe001000, 40, 2, 0, 0, 0, 0, 0};
  Send(kProperty64, code, 13);
  // As from a caller that holds the request in an int.
  uint32_t enable[] = {28, 0, kEnableQpu, 4, 4, 1, 0};
  Send((unsigned long)(long)(int32_t)kProperty, enable, 7);

  const uint32_t handle = Ask(kAllocate, 4096, 4096, 0xc, 0);
  Ask(kLock, handle, 0, 0, 0);
  Ask(kExecuteQpu, 12, kLongJob, 0, 30000);
  Ask(kUnlock, handle, 0, 0, 0);
  Ask(kRelease, handle, 0, 0, 0);
}

// A job, then COUNT other tags.
static void LongChain(void) {
  uint32_t chain[1024] = {0, 0, kExecuteQpu, 16, 16, 12, kLongJob, 0, 1000};
  size_t at = 9;
  for (int i = 0; i < count && at < 1000; ++i, at += 5) {
    chain[at] = kTemperature;
    chain[at + 1] = 8;
  }
  chain[0] = 4 * (at + 1);
  Send(kProperty, chain, at);
}

static void BadMessages(void) {
  const size_t page = sysconf(_SC_PAGESIZE);
  char* pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(pages + page, page, PROT_NONE);
  Send(kProperty, NULL, 0);
  Send(kProperty, (void*)UINTPTR_MAX, 0);
  Send(kProperty, pages + page, 0);
  Send(kProperty, pages + page - 2, 0);

  const uint32_t starts[][5] = {{40, 0, kExecuteQpu, 16, 16},  // It runs into the closed page.
                                {0, 0, kExecuteQpu, 0, 0},
                                {0xfffffffc, 0, kExecuteQpu, 0, 0},
                                {20, 0, kExecuteQpu, 0xfffffff0, 0}};
  for (size_t i = 0; i < sizeof starts / sizeof *starts; ++i) {
    Send(kProperty, memcpy(pages + page - sizeof *starts, starts[i], sizeof *starts), 5);
  }
  const uint32_t good[] = {28, 0, kThrottled, 4, 4, 0, 0};
  Send(kProperty, memcpy(pages + 1, good, sizeof good), 7);
}

static void OtherRequests(void) {
  const unsigned long drm_version = 0xc0406400, drm_get_magic = 0x80046402, vchiq = 0x400cc404;
  uint32_t message[16] = {28, 0, kThrottled, 4, 4, 0, 0};
  Send(drm_version, message, 7);
  Send(drm_get_magic, message, 7);
  Send(vchiq, message, 7);
  int ends[2];
  if (pipe(ends) != 0 || write(ends[1], "abc", 3) != 3) abort();
  int waiting = 0;
  const int result = ioctl(ends[0], FIONREAD, &waiting);
  printf("%d, %d bytes wait\n", result, waiting);
}

static void Hoard(void) {
  Ask(kVcMemory, 0, 0, 0, 0);
  while (Ask(kAllocate, 10 << 20, 4096, 0xc, 0) != 0) continue;  // blame: mailbox-hoard
}

static void Recycle(void) {
  Ask(kVcMemory, 0, 0, 0, 0);
  for (int i = 0; i < 10; ++i) Ask(kRelease, Ask(kAllocate, 30 << 20, 4096, 0xc, 0), 0, 0, 0);
}

int main(int argc, char** argv) {
  static const struct {
    const char* name;
    void (*run)(void);
  } kScenarios[] = {{"jobs", Jobs},
                    {"other-job-last", OtherJobLast},
                    {"threads", Threads},
                    {"forks", Forks},
                    {"tour", Tour},
                    {"long-chain", LongChain},
                    {"bad-messages", BadMessages},
                    {"other-requests", OtherRequests},
                    {"hoard", Hoard},
                    {"recycle", Recycle}};
  count = argc > 2 ? atoi(argv[2]) : 1;
  for (size_t i = 0; argc > 1 && i < sizeof kScenarios / sizeof *kScenarios; ++i) {
    if (strcmp(argv[1], kScenarios[i].name) != 0) continue;
    kScenarios[i].run();
    return 0;
  }
  fprintf(stderr, "usage: mailbox_client SCENARIO [COUNT]\n");
  return 2;
}
