// A pack: the files of traces in one tar archive, compressed with zstd.
#pragma once

#include <filesystem>
#include <functional>
#include <vector>

namespace clwatch {

// A pack beyond these is neither written nor read.
inline constexpr uint64_t kMaxPackBytes = uint64_t{4} << 30;  // Unpacked.
inline constexpr size_t kMaxPackFiles = 50'000;

// Writes the files in `folder`. Throws if they are past the limits.
void WritePack(const std::filesystem::path& folder,
               const std::function<void(std::string_view)>& write);

// The same paths, but in place of each pack a folder with its files, which lasts until we exit.
// Throws TraceError for a pack that is damaged, too large or holds anything else.
std::vector<std::filesystem::path> Unpacked(std::vector<std::filesystem::path> paths);

// A new private folder, which is removed when we exit.
std::filesystem::path ScratchFolder();

}  // namespace clwatch
