// Interns the sources, kernel variants and shapes of one process. Each table starts afresh when it
// is full; what objects and commands still point to lives on.
#pragma once

#include <memory>
#include <string>
#include <unordered_map>

#include "analysis/model/model.h"
#include "base/flat_map.h"

namespace clwatch {

class Catalog {
 public:
  std::shared_ptr<const Source> InternSource(const rec::Program& record,
                                             std::vector<std::shared_ptr<const Source>> inputs);

  // `program` may be null.
  std::shared_ptr<const Variant> InternVariant(const Program* program, const rec::Kernel& kernel);
  std::shared_ptr<const Variant> MakeGraph(const Process& process, const rec::Kernel& record);

  // `kernel` may be null. The reference lasts until the next call.
  const std::shared_ptr<Shape>& InternShape(Process& process, const rec::Enqueue& record,
                                            Kernel* kernel);

 private:
  std::unordered_map<uint64_t, std::shared_ptr<const Source>> sources_;
  std::unordered_map<std::string, std::shared_ptr<const Variant>> variants_;
  FlatMap<std::shared_ptr<Shape>> shapes_;  // By a hash.
  size_t text_bytes_ = 0;                   // In sources_ and variants_.
  uint32_t last_variant_ = 0, last_shape_ = 0;
  std::string key_;  // Keeps its capacity.
};

}  // namespace clwatch
