#include "shim/videocore/path.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "shim/session.h"
#include "shim/thread_state.h"
#include "shim/videocore/mappings.h"
#include "trace/schema/mailbox.h"

namespace clwatch::shim::videocore {
namespace {

using mailbox::kMailboxPath;
using mailbox::kPathAdviceFact;
using mailbox::kPathFact;
using mailbox::kRegisterPath;
using mailbox::kVchiqPath;
namespace fs = std::filesystem;

constexpr std::string_view kVchiqAdvice =
    "seen from queueing to completion. VCHIQ reports no job's failure, and jobs here can seem to "
    "end at once, so check results with --verify, and compare a run as root with "
    "VC4CL_EXECUTE_MAILBOX=1";
constexpr std::string_view kRegisterAdvice =
    "not visible, as they are plain stores to the V3D registers: verdicts rest on OpenCL alone. "
    "Check results with --verify, make sure that nothing else drives V3D (the vc4 graphics "
    "driver does), and set VC4CL_EXECUTE_MAILBOX=1 to see each job";

// The latest session in which each thing has happened, so that a forked child looks again.
constinit std::atomic<const Session*> opencl_in = nullptr, call_in = nullptr, job_in = nullptr,
                                      vchiq_in = nullptr;

bool IsFirst(std::atomic<const Session*>& happened_in, const Session* session) {
  return happened_in != session && happened_in.exchange(session) != session;
}

struct Survey {
  bool mailbox = false, vchiq = false, shared_memory = false, registers = false;
};

void ReadDescriptors(Survey& survey) {
  constexpr int kMaxDescriptors = 4096;
  std::error_code error;
  fs::directory_iterator entry("/proc/self/fd", error);
  for (int i = 0; !error && entry != fs::directory_iterator() && i < kMaxDescriptors; ++i) {
    std::error_code closed;
    const std::string file = fs::read_symlink(entry->path(), closed);
    survey.mailbox |= file.ends_with("/dev/vcio");
    survey.vchiq |= file.ends_with("/dev/vchiq");
    survey.shared_memory |= file.ends_with("/dev/vcsm") || file.ends_with("/dev/vcsm-cma");
    entry.increment(error);
  }
}

// VC4CL sets up every way that it may, and then takes the one asked for or else the most direct.
std::string_view ChoosePath(const Survey& survey, const Session& session) {
  if (job_in == &session) return kMailboxPath;
  if (vchiq_in == &session) return kVchiqPath;
  if (survey.mailbox && std::getenv("VC4CL_EXECUTE_MAILBOX")) return kMailboxPath;
  if (survey.vchiq && std::getenv("VC4CL_EXECUTE_VCHI")) return kVchiqPath;
  if (survey.registers) return kRegisterPath;
  // Cameras and codecs use VCHIQ too.
  if (survey.vchiq && UsesOpenCl()) return kVchiqPath;
  return survey.mailbox ? kMailboxPath : "";
}

std::string DescribeFiles(const Survey& survey) {
  std::string text;
  const auto add = [&](bool used, std::string_view name) {
    if (used) text.append(text.empty() ? "" : ", ").append(name);
  };
  add(survey.mailbox, "the mailbox");
  add(survey.vchiq, "/dev/vchiq");
  add(survey.shared_memory, "VCSM memory");
  add(survey.registers, "the V3D registers in /dev/mem");
  return text;
}

std::string DescribeSettings() {
  constexpr std::string_view kKnown[] = {"VC4CL_EXECUTE_",  "VC4CL_MEMORY_",      "VC4CL_NO_",
                                         "VC4CL_EMULATOR=", "VC4CL_CACHE_FORCE=", "VC4CL_DEBUG="};
  constexpr size_t kMaxSize = 1024;
  std::string text;
  for (char** entry = environ; entry && *entry && text.size() < kMaxSize; ++entry) {
    const std::string_view variable = *entry;
    const auto begins = [&](std::string_view start) { return variable.starts_with(start); };
    if (std::ranges::none_of(kKnown, begins)) continue;
    text.append(text.empty() ? "" : " ").append(variable.substr(0, kMaxSize));
  }
  return text;
}

void Look(const Session& session) {
  Survey survey{.mailbox = call_in == &session,
                .vchiq = vchiq_in == &session,
                .registers = std::ranges::any_of(SharedMappings(), &SharedMapping::HoldsRegisters)};
  ReadDescriptors(survey);
  const std::string_view path = ChoosePath(survey, session);
  if (path.empty()) return;

  Write(rec::Fact{kPathFact, path});
  const uid_t user = geteuid();
  const std::string who = user == 0 ? "root" : "uid " + std::to_string(user) + ", not root";
  Write(rec::Fact{"QPU access", DescribeFiles(survey) + "; as " + who});
  if (const std::string settings = DescribeSettings(); !settings.empty()) {
    Write(rec::Fact{"VC4CL settings", settings});
  }
  // A fact cannot be taken back, only replaced.
  static constinit std::atomic<const Session*> advised_in = nullptr;
  if (path != kMailboxPath) {
    if (!UsesOpenCl()) return;
    advised_in = &session;
    Write(rec::Fact{kPathAdviceFact, path == kVchiqPath ? kVchiqAdvice : kRegisterAdvice});
  } else if (advised_in == &session) {
    Write(rec::Fact{kPathAdviceFact, "visible, each as a call to the mailbox"});
  }
}

}  // namespace

void NoticeOpenClDevice(Session& session) {
  if (IsFirst(opencl_in, &session)) Look(session);
}

bool UsesOpenCl() { return opencl_in != nullptr; }

void NoticeMailbox(Session& session, bool job) {
  const bool first_call = IsFirst(call_in, &session);
  const bool first_job = job && IsFirst(job_in, &session);
  if (first_call || first_job) Look(session);
}

void NoticeServiceJob(Session& session) {
  if (IsFirst(vchiq_in, &session)) Look(session);
}

}  // namespace clwatch::shim::videocore
