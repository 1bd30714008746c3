#include "inspector/replay/files.h"

#include <fcntl.h>

#include <system_error>

#include "base/file.h"

namespace clwatch::replay {

void WriteFile(const std::filesystem::path& path, std::string_view content) {
  const Descriptor file = OpenRegular(path, O_WRONLY | O_CREAT | O_TRUNC);
  if (const int error = file ? AppendWhole(file.get(), content) : errno) {
    throw std::system_error(error, std::generic_category(), "cannot write " + path.string());
  }
}

}  // namespace clwatch::replay
