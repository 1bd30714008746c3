// The arguments of calls, by name, with our ids in place of the driver's handles.
#pragma once

#include <optional>

#include "analysis/listener.h"
#include "report/arguments.h"

namespace clwatch {

struct CallField {
  std::string_view name;
  std::string text;
  // What JSON has in place of the text, if anything.
  std::optional<Number> number;
  std::optional<std::vector<uint64_t>> numbers;
  std::optional<std::vector<std::string>> names;
  bool quoted = false;  // The program's own words.
};

// "buffer 17", "kernel 3 (sgemm)"
std::string ObjectName(const Object& object);

class CallFields : public Listener {
 public:
  void OnCreated(const Process& process, const Object& object) override;
  void OnDestroyed(const Process& process, const Object& object) override;

  // Call these before the call has had its effects.
  std::vector<CallField> Of(const Process& process, const Call& call);
  std::vector<CallField> Of(const Process& process, const Command& command,
                            const rec::Enqueue& record);

  // What a finished clSetKernelArg has set.
  CallField ArgumentSet(const Process& process, const rec::SetArg& call, std::string_view bytes);

  // The kernel's parameters; empty if its source does not tell.
  const std::vector<KernelParameter>& Parameters(const std::shared_ptr<const Variant>& variant,
                                                 const Arguments& arguments);

 private:
  void AddValues(const Process& process, Api api, Packed<rec::Value> values,
                 std::vector<CallField>& fields);
  std::string NameOf(const Process& process, Handle handle, bool is_event);

  PerProcess<std::unordered_map<Handle, std::string>> names_;
  std::unordered_map<std::shared_ptr<const Variant>, std::vector<KernelParameter>> parameters_;
};

}  // namespace clwatch
