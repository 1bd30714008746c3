#include "base/printable.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/command.h"

namespace clwatch::cli {

std::optional<Nanos> Arguments::Duration(const std::string& name) const {
  if (!Has(name)) return std::nullopt;
  const std::optional<Nanos> duration = ParseDuration(Get(name));
  if (!duration) Refuse(name, "a duration such as 500ms, 1.5s or 2m");
  return duration;
}

std::optional<uint64_t> Arguments::Size(const std::string& name) const {
  if (!Has(name)) return std::nullopt;
  const std::optional<uint64_t> size = ParseSize(Get(name));
  if (!size) Refuse(name, "a size such as 512M, 2GB or 2 GiB");
  return size;
}

std::optional<uint64_t> Arguments::Number(const std::string& name) const {
  if (!Has(name)) return std::nullopt;
  const std::optional<uint64_t> number = ParseNumber<uint64_t>(Get(name));
  if (!number) Refuse(name, "a whole number");
  return number;
}

void Arguments::Refuse(const std::string& name, const std::string& expected) const {
  const auto variable = variables_.find(name);
  const std::string origin =
      variable == variables_.end() ? name : variable->second + " (" + name + ")";
  throw std::runtime_error(origin + ": '" + Abridged(Get(name), 200) + "' is not " + expected);
}

}  // namespace clwatch::cli
