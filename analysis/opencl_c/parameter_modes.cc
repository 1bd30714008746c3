// What a kernel does through each of its pointer parameters, according to its source.
#include "analysis/model/command.h"
#include "analysis/opencl_c/kernel_signature.h"

namespace clwatch {
namespace {

constexpr uint8_t kUnknownMode = rec::Access::kRead | rec::Access::kWrite | Use::kUnsure;

uint8_t ModeFor(const KernelParameter& parameter) {
  if (parameter.read_only || !parameter.may_write) return rec::Access::kRead;
  if (!parameter.writes) return kUnknownMode;
  return rec::Access::kWrite | (parameter.may_read ? rec::Access::kRead : 0);
}

}  // namespace

uint8_t Variant::ModeOf(size_t parameter, const Arguments& arguments) const {
  if (!has_modes_) {
    has_modes_ = true;
    for (const KernelParameter& each : ParametersOf(*this, arguments)) {
      modes_.emplace_back(ModeFor(each) | (each.only_atomic ? Use::kAtomic : 0), each.sure);
    }
  }
  return parameter < modes_.size() ? modes_[parameter].first : kUnknownMode;
}

SureUse Variant::SureUseOf(size_t parameter, const Arguments& arguments) const {
  if (!has_modes_) ModeOf(parameter, arguments);
  return parameter < modes_.size() ? modes_[parameter].second : SureUse{};
}

}  // namespace clwatch
