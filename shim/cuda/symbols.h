// The exports of CUDA's driver and of HIP that we stand in for. HIP mirrors CUDA, so one handler
// serves the like calls of both.
//
// All their parameters are integers and pointers. On a 64-bit machine each takes one register or
// one word of the stack, so every call is taken and passed on as the same list of words, of which
// its function reads as many as it has.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "trace/schema/records.h"

namespace clwatch::shim::cuda {

using Word = uintptr_t;
using Words = std::array<Word, 14>;

class Invocation;

// The parameters that handlers look for, by their names in the table of calls.
// clang-format off
#define CLWATCH_CUDA_FIELDS(X) \
  X(address) X(arguments) X(block_x) X(block_xy) X(callback) X(child) X(config) X(device) \
  X(direction) X(driver_context) X(event) X(executable) X(extra) X(flags) X(from) X(function) X(graph) \
  X(grid_x) X(grid_xy) X(height) X(memory) X(module) X(name) X(new_address) X(new_executable) \
  X(new_function) X(new_graph) X(new_memory) X(new_module) X(new_pitch) X(offset) X(parameters) \
  X(properties) X(shared_bytes) X(shorts) X(size) X(stream) X(stub) X(threads_x) X(to) \
  X(user_data) X(width) X(words)
// clang-format on

enum class Field : uint8_t {
#define CLWATCH_FIELD(name) name,
  CLWATCH_CUDA_FIELDS(CLWATCH_FIELD)
#undef CLWATCH_FIELD
      kCount
};

// How to read the words of one call.
struct Signature {
  enum class Type : uint8_t { kOutput, kInt, kUnsigned, kSize, kAddress, kStream, kText };

  const ApiInfo* info = nullptr;
  uint8_t count = 0;
  std::array<Type, std::tuple_size_v<Words>> types{};
  std::array<int8_t, static_cast<size_t>(Field::kCount)> places{};  // -1 where it has none.
};

struct Symbol {
  const char* name;
  Api api;
  bool per_thread;
  int (*handler)(Invocation&);
  void* (*routed)();  // Our function to hand out in its place.
};

// Empty on a 32-bit machine.
std::span<const Symbol> AllSymbols();

Signature SignatureOf(Api api);

}  // namespace clwatch::shim::cuda
