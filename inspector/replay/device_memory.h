// A plan's memory objects on the device. Each is made when it is first needed, zeroed or with what
// the program gave it. Contents pass to and fro without padding.
#pragma once

#include "inspector/replay/target.h"
#include "trace/capture_files.h"

namespace clwatch::replay {

class DeviceMemory {
 public:
  // One or the other.
  struct Made {
    cl_mem handle = nullptr;
    char* pointer = nullptr;
  };

  DeviceMemory(const Plan& plan, const Target& target)
      : plan_(plan), target_(target), chunks_(plan.files) {}

  Made Get(uint64_t id);
  // Frees an object that owns storage, and all that use it.
  void Free(uint64_t storage);

  // Throws unless the region lies within its object.
  size_t SizeOf(const Region& region) const;
  std::string Read(const Region& region);
  void Write(const Region& region, std::string_view bytes);
  void Fill(const Region& region, const std::string& pattern);

  // What the host gave for the region; zeros if nothing was captured at all.
  std::string Load(const ContentRef& content, const Region& region);

 private:
  Made Make(const MemoryObject& object, uint64_t id);
  cl_mem MakeSubBuffer(const MemoryObject& object, uint64_t size);
  cl_mem MakeImage(const MemoryObject& object, uint64_t id);
  std::string ReadRow(uint64_t id, uint64_t offset, size_t size);
  void WriteRow(uint64_t id, uint64_t offset, std::string_view bytes);
  void RefuseStoredPointers(std::string_view bytes) const;

  const Plan& plan_;
  const Target& target_;
  ChunkReader chunks_;
  std::map<std::pair<uint64_t, uint64_t>, Made> made_;  // By storage and id.
  std::map<uint64_t, uint64_t> recorded_svm_;           // Sizes by address.
};

}  // namespace clwatch::replay
