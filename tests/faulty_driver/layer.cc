// OPENCL_LAYERS=libfaulty_driver.so FAULTY_DRIVER=NAME[=NUMBER],... PROGRAM
//
// Launches and waits are counted from 1 in each process.

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <sstream>
#include <string>

#include "tests/faulty_driver/faults.h"

namespace clwatch::faulty {
namespace {

Table driver;
Table faulty;
int delay_milliseconds = 50;

constexpr struct Fault {
  const char* name;
  void (*install)(Table& table, int number);
} kFaults[] = {
    // How many milliseconds late things are, and how long a launch runs before a reset.
    {"delay", [](Table&, int milliseconds) { delay_milliseconds = milliseconds; }},
    // That clFinish or clWaitForEvents, or each, flushes and returns at once.
    {"early-wait", EarlyWait},
    // That launch, or each, says complete after half a millisecond; its work lands late.
    {"early-completion", EarlyCompletion},
    // The device has so many MiB. Buffers past that are made, and then launches fail with -4.
    {"late-allocation-failure", LateAllocationFailure},
    // The device is reset during that launch, with all three signs or with only one.
    {"reset", Reset},
    {"reset-waits", ResetSeenInWaits},
    {"reset-status", ResetSeenInStatus},
    {"reset-callback", ResetSeenInCallback},
    // That launch is called complete, and only the later ones fail.
    {"reset-enqueues", ResetSeenInEnqueues},
    // Only so many queues can be made.
    {"few-queues", FewQueues},
    // Nothing starts before its queue is flushed.
    {"lazy-submission", LazySubmission},
    // Every unfinished command says CL_SUBMITTED.
    {"no-running", NoRunning},
    // Event callbacks come late, on a thread of their own.
    {"late-callbacks", LateCallbacks},
    // clBuildProgram takes so many milliseconds longer, or for ever.
    {"sleeping-compiler", SleepingCompiler},
    {"busy-compiler", BusyCompiler},
    // As the specification allows, a build that has a callback tells of its failure only there.
    {"background-compiler", BackgroundCompiler},
    // clCreateBuffer, clReleaseContext, or the command of a clEnqueueReadBuffer never ends.
    {"endless-allocation", EndlessAllocation},
    {"endless-release", EndlessRelease},
    {"endless-transfer", EndlessTransfer},
    // As on NVIDIA, clReleaseEvent waits while another thread is in clEnqueueReadBuffer.
    {"locked-release", LockedRelease},
    // A real driver, with its names. Give one at most, and after the faults above.
    {"clover", Clover},
    {"rusticl", Rusticl},
    {"rocm", Rocm},
    {"intel", Intel},
    {"vc4cl", Vc4cl},
    // Profiling that can be switched on and off, under NVIDIA's name.
    {"nvidia", Nvidia},
    // The platform gets a name that nobody knows.
    {"rename", Rename},
    // Every device tells one PCI bus in AMD's way, which has no domain.
    {"amd-topology", AmdTopology},
    // Each query for a status that flushes or blocks is told on standard error.
    {"tell-disturbances", TellDisturbances},
};

void Install(const std::string& setting) {
  const size_t equals = setting.find('=');
  const int number = equals == std::string::npos ? 0 : std::atoi(&setting[equals + 1]);
  for (const Fault& fault : kFaults) {
    if (setting.substr(0, equals) == fault.name) return fault.install(faulty, number);
  }
  std::fprintf(stderr, "faulty driver: there is no fault '%s'\n", setting.c_str());
  std::abort();
}

}  // namespace

const Table& Driver() { return driver; }

const Table& Faulty() { return faulty; }

int DelayMilliseconds() { return delay_milliseconds; }

void SleepMilliseconds(double milliseconds) { usleep(static_cast<useconds_t>(milliseconds * 1e3)); }

void SleepForever() {
  for (;;) pause();
}

cl_context ContextOf(cl_command_queue queue) {
  cl_context context = nullptr;
  driver.clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof context, &context, nullptr);
  return context;
}

cl_int EnqueueStandIn(cl_command_queue queue, std::function<void()> body, FAULTY_EVENT_PARAMETERS) {
  using Body = std::function<void()>;
  Body* pending = new Body(std::move(body));
  const auto run = [](void* copy) { (*std::unique_ptr<Body>(*static_cast<Body**>(copy)))(); };
  return driver.clEnqueueNativeKernel(queue, run, &pending, sizeof pending, 0, nullptr, nullptr,
                                      wait_count, waits, event);
}

}  // namespace clwatch::faulty

#pragma GCC visibility push(default)
extern "C" {

cl_int clGetLayerInfo(cl_uint name, size_t size, void* value, size_t* size_out) {
  constexpr cl_uint kApiVersionQuery = 0x4240, kApiVersion = 100;
  if (name != kApiVersionQuery || (value != nullptr && size < sizeof kApiVersion)) {
    return CL_INVALID_VALUE;
  }
  if (value != nullptr) std::memcpy(value, &kApiVersion, sizeof kApiVersion);
  if (size_out != nullptr) *size_out = sizeof kApiVersion;
  return CL_SUCCESS;
}

cl_int clInitLayer(cl_uint entries, const cl_icd_dispatch* next, cl_uint* entries_out,
                   const cl_icd_dispatch** table_out) {
  using namespace clwatch::faulty;
  *entries_out = std::min<cl_uint>(entries, sizeof driver / sizeof(void*));
  std::memcpy(&driver, next, *entries_out * sizeof(void*));
  faulty = driver;
  const char* settings = std::getenv("FAULTY_DRIVER");
  std::istringstream list(settings == nullptr ? "" : settings);
  for (std::string setting; std::getline(list, setting, ',');) Install(setting);
  *table_out = &faulty;
  return CL_SUCCESS;
}

}  // extern "C"
#pragma GCC visibility pop
