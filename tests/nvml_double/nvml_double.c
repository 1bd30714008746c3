// Stands in for NVML: one GPU of 8 GiB with 3 GiB in use, 1 GiB of it by process 7311.
#include <stdint.h>
#include <string.h>

enum { kNotFound = 6 };
static const uint64_t kGiB = 1 << 30;

struct Process {
  uint32_t pid;
  uint64_t bytes;
  uint32_t gpu_instance, compute_instance;
};

int nvmlInit_v2(void) { return 0; }

int nvmlDeviceGetHandleByPciBusId_v2(const char* pci, const void** device) {
  *device = &kGiB;
  return strcmp(pci, "0000:01:00.0") == 0 ? 0 : kNotFound;
}

int nvmlDeviceGetMemoryInfo(const void* device, uint64_t total_free_used[3]) {
  total_free_used[0] = 8 * kGiB;
  total_free_used[1] = 5 * kGiB;
  total_free_used[2] = 3 * kGiB;
  return device == &kGiB ? 0 : kNotFound;
}

int nvmlDeviceGetComputeRunningProcesses_v3(const void* device, uint32_t* count,
                                            struct Process* processes) {
  processes[0] = (struct Process){.pid = 900, .bytes = 2 * kGiB};
  processes[1] = (struct Process){.pid = 7311, .bytes = kGiB};
  *count = 2;
  return device == &kGiB ? 0 : kNotFound;
}
