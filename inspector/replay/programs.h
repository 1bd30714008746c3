// Follows how each program of a process was built, and adds what its launches need to a plan.
#pragma once

#include <set>

#include "analysis/findings/inside.h"
#include "analysis/model/model.h"
#include "inspector/replay/plan.h"
#include "trace/capture/records.h"
#include "twin/messages.h"

namespace clwatch::replay {

// The headers of one build.
class Headers {
 public:
  void Add(const rec::CapturedHeader& header);
  // The source with each header in place of its #include, so that it needs no other file.
  std::string Inlined(std::string_view source) const;
  // Where the line with this index in that text came from.
  CodePlace PlaceOf(std::string_view source, size_t index) const;
  void Pack(Packer<twin::Request::Header>& headers) const;

 private:
  struct Inlining {
    // From this offset of `text` on, it is the file at `path`, from the line with this index.
    struct Origin {
      size_t offset;
      std::string path;
      ptrdiff_t line;
    };
    std::string text;
    std::vector<std::string> open = {""};
    std::vector<Origin> origins;
  };
  void Append(std::string_view text, ptrdiff_t first_line, Inlining& out) const;

  std::map<std::pair<std::string, std::string>, std::string> paths_;  // By includer and name.
  std::map<std::string, std::string> contents_;                       // By path.
};

class Programs {
 public:
  void AddHeader(const rec::CapturedHeader& header) { headers_[header.program].Add(header); }
  // A binary of known origin is built from that.
  void AddProgram(const rec::Program& program, uint64_t id);
  // After a call with Role::kBuild that succeeded.
  void AddBuild(const Process& process, const Call& call);
  void MarkSpecialised(const Process& process, Handle program);

  // The index of the kernel in the plan, to which it is added if need be.
  std::variant<size_t, Unsupported> CodeOf(const Kernel& kernel, Plan& plan);

 private:
  std::map<Handle, Headers> headers_;  // For the next build.
  std::map<uint64_t, Build> built_;    // By the program's id, as are the next two.
  std::map<uint64_t, size_t> planned_;
  std::set<uint64_t> specialised_;
  std::map<uint64_t, size_t> builds_by_hash_;
  std::map<std::pair<size_t, std::string>, size_t> kernels_;
};

}  // namespace clwatch::replay
