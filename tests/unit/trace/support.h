// What the tests of trace/ share: a scratch folder, and traces made from lists of records.
#pragma once

#include <gtest/gtest.h>

#include <fstream>
#include <random>

#include "trace/schema/records.h"
#include "trace/store/block_file.h"
#include "trace/store/folder.h"
#include "trace/store/trace_reader.h"

namespace clwatch {

struct Kept {
  RecordType type{};
  uint32_t thread = 0;
  Nanos time = 0;
  uint64_t id = 0;
  std::string payload;

  static Kept Of(const Record& r) {
    return {r.type, r.thread, r.time, r.id, std::string(r.payload)};
  }
  Record View() const { return {type, thread, time, id, payload}; }
  bool operator==(const Kept&) const = default;
};

inline std::vector<Kept> RandomRecords(uint32_t seed, size_t count, size_t longest = 40) {
  std::mt19937_64 random(seed);
  std::vector<Kept> records;
  Nanos time = kSecond;
  while (records.size() < count) {
    time += static_cast<Nanos>(random() % 5000) - 100;
    std::string payload(random() % longest, '\0');
    for (char& c : payload) c = static_cast<char>(random());
    if (!records.empty() && random() % 2 == 0) payload = records[random() % records.size()].payload;
    records.push_back({static_cast<RecordType>(1 + random() % 10),
                       static_cast<uint32_t>(random() % 3), time,
                       random() % 2 == 0 ? 0 : random() >> 20, payload});
  }
  return records;
}

inline std::vector<std::string> MakeBlocks(const std::vector<Kept>& records, size_t per_block) {
  std::vector<std::string> blocks;
  BlockEncoder encoder;
  for (size_t i = 0; i < records.size(); ++i) {
    encoder.Add(records[i].View());
    if (encoder.full() || (i + 1) % per_block == 0 || i + 1 == records.size()) {
      blocks.emplace_back(encoder.Finish().bytes);
    }
  }
  return blocks;
}

class InFolder : public testing::Test {
 protected:
  InFolder() {
    std::string pattern = std::filesystem::temp_directory_path() / "clwatch-test-XXXXXX";
    files_.folder = mkdtemp(pattern.data());
    files_.stem = "test-" + std::to_string(getpid()) + "-" + pattern.substr(pattern.size() - 6);
  }
  ~InFolder() override { std::filesystem::remove_all(files_.folder); }

  static void Overwrite(const std::filesystem::path& path, std::string_view bytes) {
    std::filesystem::remove(path);  // Truncating a file makes ext4 flush it.
    std::ofstream(path, std::ios::binary) << bytes;
  }

  // Everything in the folder, with the final kEnd.
  std::vector<Kept> ReadAll() {
    TraceReader reader(std::vector{files_.folder});
    std::vector<Kept> records;
    while (const Record* record = reader.Next()) records.push_back(Kept::Of(*record));
    damage_ = reader.Damage();
    return records;
  }

  ProcessFiles files_;
  std::vector<std::string> damage_;
};

}  // namespace clwatch
