// What is done for each kind of call. Each forwards its call once, and returns its result.
#pragma once

namespace clwatch::shim::cuda {

class Invocation;

namespace handlers {

// invocation.cc
int Plain(Invocation& call);
// Only marks the resolvers, which Enter deals with.
inline constexpr int (*Resolve)(Invocation&) = nullptr;

// commands.cc
int Launch(Invocation& call);
int LaunchGraph(Invocation& call);
int Copy(Invocation& call);
int BlockingCopy(Invocation& call);
int HostFunction(Invocation& call);
int Order(Invocation& call);

// waits.cc
int WaitForStream(Invocation& call);
int WaitForEvent(Invocation& call);
int WaitForContext(Invocation& call);
int WaitForGivenContext(Invocation& call);
int Poll(Invocation& call);
int DestroyStream(Invocation& call);
int EndContext(Invocation& call);
int EndPrimary(Invocation& call);

// memory.cc
int Allocate(Invocation& call);
int AllocateManaged(Invocation& call);
int AllocatePinned(Invocation& call);
int AllocatePhysical(Invocation& call);
int Map(Invocation& call);
int Unmap(Invocation& call);

// functions.cc
int LoadModule(Invocation& call);
int UnloadModule(Invocation& call);
int GetFunction(Invocation& call);

// graphs.cc
int BeginCapture(Invocation& call);
int EndCapture(Invocation& call);
int AddKernelNode(Invocation& call);
int AddAnyNode(Invocation& call);
int CopyGraph(Invocation& call);
int Instantiate(Invocation& call);
int DestroyGraph(Invocation& call);

}  // namespace handlers
}  // namespace clwatch::shim::cuda
