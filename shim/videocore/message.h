// A property message of the VideoCore firmware, copied out of the program's memory.
//
// It is 32-bit words: its size in bytes, a status, then tags up to a zero. A tag is its number, the
// size of its values, a word in which the reply sets bit 31 and its length, and the values.
#pragma once

#include <string>
#include <vector>

#include "trace/schema/mailbox.h"

namespace clwatch::shim::videocore {

struct Tag {
  uint32_t number = 0;
  Api api{};
  size_t start = 0, size = 0;  // Of its values within the message, in bytes.
};

// What became of a tag, as in rec::Return.
struct Answer {
  int32_t result = 0;
  std::string_view words;
};

class Message {
 public:
  // Any address is safe. The copy is empty if the kernel could not read the message either.
  explicit Message(const void* address);

  // Those before the first that does not fit the message.
  std::vector<Tag> Tags() const;

  std::string_view ValuesOf(const Tag& tag) const;

  // Of a reply, for a tag of its request.
  Answer AnswerTo(const Tag& tag) const;

 private:
  std::string bytes_;
};

}  // namespace clwatch::shim::videocore
