#pragma once

#include <filesystem>
#include <string_view>

namespace clwatch::replay {

// For its owner alone, as the trace that it comes from is. Throws if it cannot be written whole.
void WriteFile(const std::filesystem::path& path, std::string_view content);

}  // namespace clwatch::replay
