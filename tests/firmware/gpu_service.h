// The client's side of the GPUS service, working as the Pi's own libraries do: a thread waits for
// completions, and runs their callbacks.
#pragma once

#include "tests/firmware/services.h"

unsigned OpenService(int code);
void StartListening(void);
// Waits for one lot of completions on this thread.
void Listen(void);

struct Job QpuJob(uint32_t code, uint32_t timeout_ms, void (*callback)(void*), void* cookie);
int QueueJobs(unsigned service, const struct Job* jobs, unsigned count);
