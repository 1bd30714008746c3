// A table whose cells know their unit, so that one table serves as text and as JSON.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "analysis/findings/statement.h"

namespace clwatch {

struct Table {
  using Duration = Statement::Time;
  using Size = Statement::Size;
  // Empty, text, a count, a ratio or rate, nanoseconds or bytes.
  using Cell = std::variant<std::monostate, std::string, uint64_t, double, Duration, Size>;

  struct Column {
    std::string key;    // In JSON: "total_ns".
    std::string title;  // In text: "total". A column without one is for JSON alone.
  };

  std::vector<Column> columns;
  std::vector<std::vector<Cell>> rows;

  // Aligned and Printable, each line indented by two spaces. It leaves out columns with nothing in
  // them, and says how many rows there are past `max_rows`.
  std::string Text(size_t max_rows = SIZE_MAX) const;
};

}  // namespace clwatch
