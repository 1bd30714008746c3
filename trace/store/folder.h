// The files of a trace folder. Each process has a stem, HOST-PID-NONCE, and these files:
//
//   STEM.NNNNNN.clw   its records, in parts numbered from 1
//   STEM.base.clw     what is still needed of the parts that --max-trace dropped
//   STEM.NNNNNN.checkpoint   the same for all up to that part, though those are still there
//   STEM.notes.clw    what watchdogs learnt about it from outside
//   STEM.N.total      empty; made when the disk refuses records, to say that there were N in all
//   STEM.why.unrecorded   a link whose text says why recording could not start
//
// Each host may have these empty files:
//
//   dropped-on-HOST.N.processes   --max-trace has removed N of its processes whole
//   HOST-trim.lock                locked by whoever trims its files
//
// An empty file that ends in .removable marks a trace in the default folder (default_folder.h).
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "base/file.h"

namespace clwatch {

// A trace cannot be used. what() is one line for the user that names the path and the cause.
class TraceError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct ProcessFiles {
  // What FindProcesses saw of them. It saves a reader from listing the folder for each process.
  struct Listing {
    std::vector<uint32_t> parts, checkpoints;  // Ascending.
    uint64_t marked_total = 0;
  };

  std::filesystem::path folder;
  std::string stem;
  std::shared_ptr<const Listing> listing = nullptr;
  uint32_t checkpoint = 0;  // The one from which a reader starts; 0 to read all that is left.

  // STEM.`suffix`
  std::filesystem::path File(const std::string& suffix) const;
  std::filesystem::path Part(uint32_t number) const;
  std::filesystem::path Base() const { return File("base.clw"); }
  std::filesystem::path Checkpoint(uint32_t after_part) const;
  std::filesystem::path Notes() const { return File("notes.clw"); }
  // The numbers of the parts that exist now, ascending.
  std::vector<uint32_t> Parts() const;
  // The same for checkpoints, from the listing if there is one.
  std::vector<uint32_t> Checkpoints() const;
  // The first part after `part`. The listing is not trusted while the process is `growing`.
  std::optional<uint32_t> PartAfter(uint32_t part, bool growing) const;
  std::filesystem::path TotalMarker(uint64_t records) const;
  // The count that such a marker gives, or 0.
  uint64_t MarkedTotal() const;
};

// The files that one host has written in a trace folder. --max-trace limits each host's.
struct HostFiles {
  std::filesystem::path folder;
  std::string host;  // As in stems.

  // Those of the host that wrote `files`.
  static HostFiles Beside(const ProcessFiles& files);

  std::vector<std::filesystem::path> List() const;
  std::filesystem::path TrimLock() const { return folder / (host + "-trim.lock"); }
};

struct StemParts {
  int pid = 0;
  std::string nonce;  // Begins with the token of the `clwatch run` that started it, if one did.

  bool launched() const { return nonce.size() > 8; }  // It has such a token.
};
StemParts ParseStem(const std::string& stem);

// Whether clwatch gives files such a name.
bool IsTraceFileName(std::string_view name);

// This host's name as it appears in stems.
std::string HostInStems();

// Sorted by stem; empty if the folder holds none or cannot be read.
std::vector<ProcessFiles> ListProcesses(const std::filesystem::path& folder);

// The processes in `path`: a trace folder, or one process's file. Throws TraceError if there is
// none; for the folder of a run that made no call, the message gives the likely reasons.
std::vector<ProcessFiles> FindProcesses(const std::filesystem::path& path);

// `clwatch run` marks its folder, so that a run without calls can be told from a wrong path.
// Returns an errno, or 0.
int MarkAsRun(const std::filesystem::path& folder);
// While the descriptor is open, IsRunUnderWay says so.
Descriptor HoldRun(const std::filesystem::path& folder);
bool IsRunUnderWay(const std::filesystem::path& folder);
extern const char* const kNoCallsExplanation;

// The subfolder in which the watchdogs of a job meet. It is no part of the trace.
inline constexpr const char* kMeetingFolder = "meeting";

void MarkAsUnrecorded(const ProcessFiles& files, const std::string& reason);
// The caller holds its host's TrimLock.
// One of its files becomes the new tally, so that both happen at once even if we exit meanwhile.
void CountDroppedProcess(const std::filesystem::path& file, bool checked);
// Those that a watchdog had `checked` to their end, and found sound, are counted apart.
uint64_t DroppedProcesses(const std::filesystem::path& folder, bool checked);
// A line for each reason why processes that ran are in `folder` neither recorded nor checked.
std::vector<std::string> MissingProcesses(const std::filesystem::path& folder);
inline constexpr const char* kNoCallsYet = "no OpenCL call had been seen by then";

// $XDG_STATE_HOME/clwatch, where traces go by default.
std::filesystem::path StateFolder();

// $CLWATCH_DIR if set, or else the newest trace in StateFolder().
std::optional<std::filesystem::path> LatestTrace();

// Makes `folder` and its missing parents, for their owner alone. Returns an errno, or 0.
int MakePrivateFolder(const std::filesystem::path& folder);

}  // namespace clwatch
