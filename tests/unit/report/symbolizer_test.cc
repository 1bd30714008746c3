// The test's own executable is the module.
#include "report/symbolizer.h"

#include <gmock/gmock.h>
#include <link.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "base/notation.h"
#include "report/elf_file.h"

namespace clwatch {
namespace {

namespace fs = std::filesystem;
using testing::EndsWith;

[[gnu::noinline]] uint64_t ReturnAddress() {
  return reinterpret_cast<uintptr_t>(__builtin_return_address(0));
}

struct Place {
  uint64_t address;
  uint32_t inner_line, outer_line;
};

struct Layer {
  [[gnu::always_inline]] static Place Inner(uint32_t line) {
    return {ReturnAddress(), __LINE__, line};
  }
  static Place Outer() { return Inner(__LINE__); }
};

Module OwnModule() {
  Module module = {.path = fs::read_symlink("/proc/self/exe")};
  module.build_id = ElfFile::Open(module.path)->BuildId();
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t, void* bias) {
        *static_cast<uint64_t*>(bias) = info->dlpi_addr;
        return 1;
      },
      &module.bias);
  return module;
}

StackRef StackAt(uint64_t address, const Module& module) {
  return std::make_shared<Stack>(Stack{.frames = {{address, std::make_shared<Module>(module)}}});
}

TEST(Symbolizer, FindsInlinedFramesAndTheirLines) {
  const Place place = Layer::Outer();
  const Frames frames = Symbolizer().Resolve(StackAt(place.address, OwnModule()));
  ASSERT_EQ(frames.size(), 2);
  EXPECT_EQ(frames[0].function, "clwatch::Layer::Inner");
  EXPECT_EQ(frames[0].line, place.inner_line);
  EXPECT_TRUE(frames[0].inlined);
  EXPECT_EQ(frames[1].function, "clwatch::Layer::Outer");
  EXPECT_EQ(frames[1].line, place.outer_line);
  EXPECT_THAT(frames[1].file, EndsWith("symbolizer_test.cc"));
}

TEST(Symbolizer, GivesNoLinesFromARebuiltFile) {
  Module module = OwnModule();
  module.build_id = "another build";
  const uint64_t address = Layer::Outer().address;
  const Frames frames = Symbolizer().Resolve(StackAt(address, module));
  ASSERT_EQ(frames.size(), 1);
  EXPECT_TRUE(frames[0].changed);
  EXPECT_EQ(Describe(frames[0]), "report_test+" + Hex(address - module.bias));
}

TEST(Symbolizer, SkipsAPipeAndFindsTheDebugFileByBuildId) {
  const fs::path folder = testing::TempDir() + "symbols-" + std::to_string(getpid());
  Module module = OwnModule();
  const std::string id = HexBytes(module.build_id);
  fs::create_directories(folder / ".build-id" / id.substr(0, 2));
  fs::create_symlink(module.path,
                     folder / ".build-id" / id.substr(0, 2) / (id.substr(2) + ".debug"));
  module.path = folder / "pipe";
  ASSERT_EQ(mkfifo(module.path.c_str(), 0600), 0);
  const Place place = Layer::Outer();
  EXPECT_EQ(Symbolizer().Resolve(StackAt(place.address, module)).at(0).line, 0);
  EXPECT_EQ(Symbolizer(folder).Resolve(StackAt(place.address, module)).at(0).line,
            place.inner_line);
  fs::remove_all(folder);
}

TEST(Frames, ShortenMangledNames) {
  EXPECT_EQ(ShortFunctionName("_ZN4Conv8backwardEi.isra.0"), "Conv::backward");
  EXPECT_EQ(ShortFunctionName("_ZN7clblast4GemmIfEENS_10StatusCodeEm"), "clblast::Gemm");
  EXPECT_EQ(ShortFunctionName("_ZNK12_GLOBAL__N_13RunclEv"), "Run::operator()");
  EXPECT_EQ(ShortFunctionName("_Zbroken"), "_Zbroken");
}

TEST(Frames, TheSiteIsTheUsersOwnLine) {
  Frames frames = {{.function = "cl::Queue::run",
                    .file = "/usr/include/CL/opencl.hpp",
                    .line = 9,
                    .module = "/a"},
                   {.function = "clblast::Gemm", .module = "/usr/lib/libclblast.so.1"},
                   {.function = "Multiply", .file = "/src/a.cc", .line = 12, .module = "/a"},
                   {.function = "main", .file = "/src/a.cc", .line = 40, .module = "/a"}};
  for (Frame& frame : frames) frame.owner = OwnerOf(frame);
  const CallSite site = FindCallSite(frames);
  EXPECT_EQ(site.frame, &frames[2]);
  EXPECT_EQ(site.library, &frames[1]);
  EXPECT_THAT(site.callers, testing::ElementsAre(&frames[3]));
}

TEST(CallSite, ADecoratorGivesWayToTheFunctionThatItWraps) {
  const auto in = [](const char* function, const char* file) {
    Frame frame{.function = function, .file = file, .line = 1, .script = true};
    frame.owner = OwnerOf(frame);
    return frame;
  };
  const Frames frames = {in("all_reduce", "/v/site-packages/dist/c10d.py"),
                         in("logged.<locals>.wrapper", "/v/site-packages/dist/logger.py"),
                         in("train", "/src/train.py")};
  EXPECT_EQ(FindCallSite(frames).library, &frames.front());
  const Frames only_nested(frames.begin() + 1, frames.end());
  EXPECT_EQ(FindCallSite(only_nested).library, &only_nested.front());
}

}  // namespace
}  // namespace clwatch
