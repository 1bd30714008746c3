// The handles whose last reference the program has released, until a new object gets them.
#pragma once

#include <vector>

#include "analysis/findings/statement.h"
#include "analysis/model/model.h"

namespace clwatch {

struct Grave {
  Handle handle = 0;
  ObjectType type{};
  Phrase noun;      // Empty for the event of a command.
  uint64_t id = 0;  // For an event, its command's.
  Nanos created = 0;
  StackId creation = 0, release = 0;
  // Others that need it keep it in the driver, and a program can get its handle back from them.
  bool may_live_on = false;
  bool addressed = false;  // See Memory.
  uint32_t regained = 0;   // References that the program has taken since.

  static Grave Of(const Object& object);
  static Grave Of(const Event& event);
  Statement Name() const;
};

// It is asked about most calls, so each handle has one place: a clash only forgets the older.
class Graves {
 public:
  Grave* Find(Handle handle) {
    if (graves_.empty()) return nullptr;
    Grave& grave = graves_[PlaceOf(handle)];
    return grave.handle == handle && handle != 0 ? &grave : nullptr;
  }
  void Add(const Grave& grave) {
    graves_.resize(size_t{1} << kBits);
    graves_[PlaceOf(grave.handle)] = grave;
  }
  void Remove(Handle handle) {
    if (Grave* grave = Find(handle)) grave->handle = 0;
  }
  void Clear() { graves_ = std::vector<Grave>(); }

 private:
  static constexpr int kBits = 11;
  static size_t PlaceOf(Handle handle) { return handle * 0x9e3779b97f4a7c15 >> (64 - kBits); }

  std::vector<Grave> graves_;
};

}  // namespace clwatch
