#include <algorithm>
#include <cctype>

#include "analysis/apis/dialect.h"

namespace clwatch {
namespace {

bool HasWord(std::string_view text, std::string_view word) {
  const auto letter_at = [text](size_t index) {
    return index < text.size() && std::isalpha(static_cast<unsigned char>(text[index])) != 0;
  };
  for (size_t at = text.find(word); at != text.npos; at = text.find(word, at + 1)) {
    if (!letter_at(at - 1) && !letter_at(at + word.size())) return true;
  }
  return false;
}

}  // namespace

Dialect OpenClDialect() {
  using enum ResultClass;
  Dialect dialect{.errors_tell_of_device = true, .lost_in_fork = true};
  dialect.results = {
      {0, "CL_SUCCESS"},
      {-1, "CL_DEVICE_NOT_FOUND"},
      {-2, "CL_DEVICE_NOT_AVAILABLE", kDeviceFault},
      {-3, "CL_COMPILER_NOT_AVAILABLE"},
      {-4, "CL_MEM_OBJECT_ALLOCATION_FAILURE", kNoMemory},
      {-5, "CL_OUT_OF_RESOURCES", kExhausted},
      {-6, "CL_OUT_OF_HOST_MEMORY", kExhausted},
      {-7, "CL_PROFILING_INFO_NOT_AVAILABLE"},
      {-8, "CL_MEM_COPY_OVERLAP"},
      {-9, "CL_IMAGE_FORMAT_MISMATCH"},
      {-10, "CL_IMAGE_FORMAT_NOT_SUPPORTED"},
      {-11, "CL_BUILD_PROGRAM_FAILURE"},
      {-12, "CL_MAP_FAILURE"},
      {-13, "CL_MISALIGNED_SUB_BUFFER_OFFSET"},
      {-14, "CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST", kPassedOn},
      {-15, "CL_COMPILE_PROGRAM_FAILURE"},
      {-16, "CL_LINKER_NOT_AVAILABLE"},
      {-17, "CL_LINK_PROGRAM_FAILURE"},
      {-18, "CL_DEVICE_PARTITION_FAILED"},
      {-19, "CL_KERNEL_ARG_INFO_NOT_AVAILABLE"},
      {-30, "CL_INVALID_VALUE", kBadArgument},
      {-31, "CL_INVALID_DEVICE_TYPE", kBadArgument},
      {-32, "CL_INVALID_PLATFORM", kBadArgument},
      {-33, "CL_INVALID_DEVICE", kBadArgument},
      {-34, "CL_INVALID_CONTEXT", kBadArgument},
      {-35, "CL_INVALID_QUEUE_PROPERTIES", kBadArgument},
      {-36, "CL_INVALID_COMMAND_QUEUE", kQueueLost},
      {-37, "CL_INVALID_HOST_PTR", kBadArgument},
      {-38, "CL_INVALID_MEM_OBJECT", kBadArgument},
      {-39, "CL_INVALID_IMAGE_FORMAT_DESCRIPTOR", kBadArgument},
      {-40, "CL_INVALID_IMAGE_SIZE", kBadArgument},
      {-41, "CL_INVALID_SAMPLER", kBadArgument},
      {-42, "CL_INVALID_BINARY", kBadArgument},
      {-43, "CL_INVALID_BUILD_OPTIONS", kBadArgument},
      {-44, "CL_INVALID_PROGRAM", kBadArgument},
      {-45, "CL_INVALID_PROGRAM_EXECUTABLE", kBadArgument},
      {-46, "CL_INVALID_KERNEL_NAME", kBadArgument},
      {-47, "CL_INVALID_KERNEL_DEFINITION", kBadArgument},
      {-48, "CL_INVALID_KERNEL", kBadArgument},
      {-49, "CL_INVALID_ARG_INDEX", kBadArgument},
      {-50, "CL_INVALID_ARG_VALUE", kBadArgument},
      {-51, "CL_INVALID_ARG_SIZE", kBadArgument},
      {-52, "CL_INVALID_KERNEL_ARGS", kBadArgument},
      {-53, "CL_INVALID_WORK_DIMENSION", kBadArgument},
      {-54, "CL_INVALID_WORK_GROUP_SIZE", kBadArgument},
      {-55, "CL_INVALID_WORK_ITEM_SIZE", kBadArgument},
      {-56, "CL_INVALID_GLOBAL_OFFSET", kBadArgument},
      {-57, "CL_INVALID_EVENT_WAIT_LIST", kBadArgument},
      {-58, "CL_INVALID_EVENT", kBadArgument},
      {-59, "CL_INVALID_OPERATION", kBadArgument},
      {-60, "CL_INVALID_GL_OBJECT", kBadArgument},
      {-61, "CL_INVALID_BUFFER_SIZE", kTooLarge},
      {-62, "CL_INVALID_MIP_LEVEL", kBadArgument},
      {-63, "CL_INVALID_GLOBAL_WORK_SIZE", kBadArgument},
      {-64, "CL_INVALID_PROPERTY", kBadArgument},
      {-65, "CL_INVALID_IMAGE_DESCRIPTOR", kBadArgument},
      {-66, "CL_INVALID_COMPILER_OPTIONS", kBadArgument},
      {-67, "CL_INVALID_LINKER_OPTIONS", kBadArgument},
      {-68, "CL_INVALID_DEVICE_PARTITION_COUNT", kBadArgument},
      {-69, "CL_INVALID_PIPE_SIZE", kBadArgument},
      {-70, "CL_INVALID_DEVICE_QUEUE", kBadArgument},
      {-71, "CL_INVALID_SPEC_ID", kBadArgument},
      {-72, "CL_MAX_SIZE_RESTRICTION_EXCEEDED", kBadArgument},
      {-1001, "CL_PLATFORM_NOT_FOUND_KHR"},
      {-9999, "", kDeviceFault},  // NVIDIA's, for an illegal access.
  };
  dialect.terms = {
      {"api", "OpenCL"},
      {"idle", "OpenCL is idle"},
      {"nothing_in_flight", "nothing: OpenCL is idle, so a hang would be in the host's own code"},
      {"program", "cl_program"},

      {"complete", "CL_COMPLETE"},
      {"largest_allocation", "CL_DEVICE_MAX_MEM_ALLOC_SIZE"},
      {"finish", "clFinish"},
      {"flush", "clFlush"},
      {"set_event", "clSetUserEventStatus"},
      {"release_event", "clReleaseEvent"},
      {"release_memory", "clReleaseMemObject"},
      {"free_shared", "clSVMFree"},
      {"no_optimising", "-cl-opt-disable"},
      {"checker", "Oclgrind"}};
  dialect.libraries = {"libOpenCL"};
  dialect.scripts = {"/pyopencl/", "/pytools/", "<pyopencl"};
  return dialect;
}

bool TellsOfFault(std::string_view message) {
  static constexpr std::string_view kSigns[] = {"out_of_resources",
                                                "device_not_available",
                                                "invalid_command_queue",
                                                "unknown error",
                                                "hang",
                                                "hung",
                                                "lockup",
                                                "reset",
                                                "device lost",
                                                "page fault",
                                                "memory fault",
                                                "access fault",
                                                "illegal",
                                                "timed out"};
  constexpr size_t kMaxRead = 4096;
  std::string text(message.substr(0, kMaxRead));
  for (char& c : text) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  if (HasWord(text, "allocation_failure") || HasWord(text, "performance hint")) return false;
  return std::ranges::any_of(kSigns, [&](std::string_view sign) { return HasWord(text, sign); });
}

bool CompilesAtLaunch(const rec::Device& device) {
  return device.platform.starts_with("Portable Computing Language");
}

}  // namespace clwatch
