// Makes objects from the records that define them.
#pragma once

#include "analysis/tracking/catalog.h"
#include "analysis/tracking/references.h"

namespace clwatch {

class Definitions : ModelWriter {
 public:
  Definitions(const ModelWriter& writer, References& references, Catalog& catalog)
      : ModelWriter(writer), references_(references), catalog_(catalog) {}

  // The record stands in `call`, which is null if that was lost.
  void Define(const Record& record, Call* call);

 private:
  template <typename... T>
  void DefineAsOneOf(const Record& record) {
    ((record.type == T::kType ? Define(record.As<T>()) : void()), ...);
  }
  template <typename T>
  std::shared_ptr<T> New(Handle handle);
  void Define(const rec::Device& definition);
  void Define(const rec::Context& definition);
  void Define(const rec::Queue& definition);
  void Define(const rec::Memory& definition);
  void Define(const rec::Program& definition);
  void Define(const rec::Kernel& definition);
  void Define(const rec::Sampler& definition);
  void Define(const rec::UserEvent& definition);

  References& references_;
  Catalog& catalog_;
  uint64_t id_ = 0;  // Of the record that is being applied.
  Call* call_ = nullptr;
};

}  // namespace clwatch
