#include "tests/programs/scenario.h"

#include <sys/resource.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <map>

namespace clwatch::kernels {
namespace {

constexpr char kSource[] = R"(
void count_to(__global volatile int* cell, int turns) {
#ifdef ENDLESS
  turns = -1;
#endif
  for (int turn = 0; turn != turns && !cell[1]; turn += turns > 0) {}
}

__kernel void count(__global volatile int* cell, int tag, int turns) {
  count_to(cell, turns);
  cell[0] = tag;
}

__kernel void twin(__global volatile int* cell, int tag, int turns) {
  count_to(cell, turns);
  cell[0] = tag;
}

__kernel void copy(__global const int* from, __global int* to) { to[0] = from[0]; }
)";
constexpr size_t kOne = 1;

std::map<std::string, void (*)(Rig&)>& Scenarios() {
  static std::map<std::string, void (*)(Rig&)> scenarios;
  return scenarios;
}

}  // namespace

Rig::Rig(int number)
    : number(number),
      queue(device.NewQueue()),
      program(Build()),
      kernel(NewKernel(program, "count")),
      cell(NewCell()) {
  Launch();
  Finish();
}

Program Rig::Build(const std::string& options) const {
  return device.Build(kSource, options);  // blame: build
}

Buffer Rig::NewCell() const {
  const cl_int zeros[2] = {};
  return device.NewBuffer(sizeof zeros, zeros);  // blame: new-cell
}

cl_event Rig::NewUserEvent() const {
  cl_int status = CL_SUCCESS;
  cl_event event = clCreateUserEvent(device.context(), &status);
  Check(status);
  return event;
}

cl_int Rig::TryLaunch(const Work& work) const {
  cl_kernel which = work.kernel != nullptr ? work.kernel : kernel;
  cl_command_queue on = work.queue != nullptr ? work.queue : queue;
  cl_mem target = work.cell != nullptr ? work.cell : cell;
  SetArgs(which, target, work.tag, work.turns);
  const bool waits = work.after != nullptr;
  return clEnqueueNDRangeKernel(on, which, 1, nullptr, &kOne, &kOne, waits ? 1 : 0,
                                waits ? &work.after : nullptr, work.event);
}

void Rig::Launch(const Work& work) const { Check(TryLaunch(work)); }

void Rig::LaunchAsIs(cl_command_queue on, cl_kernel which) const {
  Check(clEnqueueNDRangeKernel(on, which, 1, nullptr, &kOne, &kOne, 0, nullptr, nullptr));
}

cl_int Rig::Read(cl_command_queue on, cl_mem from) const {
  cl_int value = 0;
  Check(clEnqueueReadBuffer(on, from, CL_TRUE, 0, sizeof value, &value, 0, nullptr, nullptr));
  return value;
}

void Rig::Write(cl_command_queue on, cl_mem to, cl_int value) const {
  Check(clEnqueueWriteBuffer(on, to, CL_TRUE, 0, sizeof value, &value, 0, nullptr, nullptr));
}

void Rig::Finish() const { Check(clFinish(queue)); }

int Rig::TurnsFor(double seconds) const {
  constexpr int kTurns = 5'000'000;
  double quickest = 1e9;  // Load only ever adds time.
  for (int attempt = 0; attempt < 4; ++attempt) {
    const Stopwatch watch;
    Launch({.turns = kTurns});
    Finish();
    quickest = std::min(quickest, watch.Seconds());
  }
  return static_cast<int>(std::min(kTurns * seconds / quickest, 2e9));
}

SharedCell::SharedCell(const Rig& rig) {
  cl_int status = CL_SUCCESS;
  buffer = Buffer(clCreateBuffer(rig.device.context(), CL_MEM_USE_HOST_PTR, sizeof numbers,
                                 const_cast<cl_int*>(numbers), &status));
  Check(status);
}

void Say(const std::string& line) {
  std::puts(line.c_str());
  std::fflush(stdout);
}

void Sleep(double seconds) { usleep(static_cast<useconds_t>(seconds * 1e6)); }

void LeaveNoCore() {
  const rlimit no_core = {0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
}

void SleepForever() {
  for (;;) pause();
}

void AwaitGo() {
  Say("ready");
  while (access("go", F_OK) != 0) Sleep(0.01);
}

cl_int StatusOf(cl_event event) {
  cl_int status = CL_QUEUED;
  Check(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, nullptr));
  return status;
}

void Poll(cl_event event) {
  while (StatusOf(event) > CL_COMPLETE) Sleep(0.002);
}

void CL_CALLBACK SetUserEvent(cl_event, cl_int, void* user_event) {
  clSetUserEventStatus(static_cast<cl_event>(user_event), CL_COMPLETE);
}

bool AddScenario(const char* name, void (*run)(Rig&)) {
  return Scenarios().emplace(name, run).second;
}

}  // namespace clwatch::kernels

int main(int argc, char** argv) {
  using namespace clwatch::kernels;
  const auto found = Scenarios().find(argc > 1 ? argv[1] : "");
  if (found == Scenarios().end()) {
    std::string names;
    for (const auto& [name, run] : Scenarios()) names += "\n  " + name;
    Fail("give one of these scenarios:" + names);
  }
  Rig rig(argc > 2 ? std::atoi(argv[2]) : 0);
  found->second(rig);
  Say("done");
}
