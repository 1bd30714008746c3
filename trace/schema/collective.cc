#include "trace/schema/collective.h"

#include <iterator>

namespace clwatch::nccl {
namespace {

struct Type {
  const char* name;
  uint64_t size;
};

constexpr Type kTypes[] = {{"int8", 1},    {"uint8", 1},    {"int32", 4},      {"uint32", 4},
                           {"int64", 8},   {"uint64", 8},   {"float16", 2},    {"float32", 4},
                           {"float64", 8}, {"bfloat16", 2}, {"float8e4m3", 1}, {"float8e5m2", 1}};
constexpr const char* kOps[kBuiltInOps] = {"sum", "product", "max", "min", "average"};

bool IsKnownType(int32_t type) { return type >= 0 && type < std::ssize(kTypes); }

}  // namespace

uint64_t SizeOfType(int32_t type) { return IsKnownType(type) ? kTypes[type].size : 0; }

std::string NameOfType(int32_t type) {
  return IsKnownType(type) ? kTypes[type].name : "type " + std::to_string(type);
}

std::string NameOfOp(int32_t op) {
  return op >= 0 && op < kBuiltInOps ? kOps[op] : "a reduction of its own";
}

}  // namespace clwatch::nccl
