// The versions of the GPU libraries that are loaded. Python's wheels name them libnccl.so.2 and
// the like, so only the libraries can tell. None of the functions asked here touches a device.
#include <dlfcn.h>

#include <string>

#include "shim/linking/lookup.h"
#include "shim/nccl/library.h"
#include "shim/thread_state.h"
#include "trace/schema/records.h"

namespace clwatch::shim::nccl {
namespace {

std::string Dotted(int major, int minor, int patch) {
  return std::to_string(major) + "." + std::to_string(minor) + "." + std::to_string(patch);
}

// For a function that gives the major, minor and patch number in turn.
std::string AskInParts(void* function) {
  const auto ask = reinterpret_cast<int (*)(int, int*)>(function);
  int parts[3] = {};
  for (int i = 0; i < 3; ++i) {
    if (ask(i, &parts[i]) != 0) return "";
  }
  return Dotted(parts[0], parts[1], parts[2]);
}

int AskCode(void* function) {
  int code = 0;
  return reinterpret_cast<int (*)(int*)>(function)(&code) == 0 ? code : 0;
}

std::string AskCuda(void* function) {
  const int code = AskCode(function);
  return code == 0 ? "" : std::to_string(code / 1000) + "." + std::to_string(code % 1000 / 10);
}

std::string AskHip(void* function) {
  const int code = AskCode(function);
  return code == 0 ? "" : Dotted(code / 10'000'000, code / 100'000 % 100, code % 100'000);
}

struct Known {
  const char* name;
  const char* file;
  const char* function;
  std::string (*ask)(void* function);
};

// cuDNN's own front would load its parts to answer, so a part that is loaded is asked.
constexpr Known kKnown[] = {
    {"CUDA driver", "libcuda.so", "cuDriverGetVersion", AskCuda},
    {"CUDA runtime", "libcudart.so", "cudaRuntimeGetVersion", AskCuda},
    {"cuBLAS", "libcublas.so", "cublasGetProperty", AskInParts},
    {"cuDNN", "libcudnn_graph.so", "cudnnGetProperty", AskInParts},
    {"cuDNN", "libcudnn_ops_infer.so", "cudnnGetProperty", AskInParts},
    {"cuFFT", "libcufft.so", "cufftGetProperty", AskInParts},
    {"cuSPARSE", "libcusparse.so", "cusparseGetProperty", AskInParts},
    {"HIP", "libamdhip64.so", "hipRuntimeGetVersion", AskHip},
};

void WriteVersion(const std::string& name, const std::string& version) {
  if (!version.empty()) Write(rec::Fact{"library " + name, version});
}

}  // namespace

void WriteVersions(const Library& library) {
  if (int code = 0; library.version && library.version(&code) == 0) {
    // The minor number got a second digit with 2.9.
    const int major = code < 10000 ? 1000 : 10000;
    WriteVersion(library.is_rccl ? "RCCL" : "NCCL",
                 Dotted(code / major, code % major / 100, code % 100));
  }
  for (const Known& known : kKnown) {
    void* const module = OpenIfLoaded(known.file);
    if (!module) continue;
    if (void* function = RealDlsym(module, known.function)) {
      WriteVersion(known.name, known.ask(function));
    }
    dlclose(module);
  }
  dlerror();
}

}  // namespace clwatch::shim::nccl
