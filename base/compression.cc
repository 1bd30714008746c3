#include "base/compression.h"

#include <dlfcn.h>
#include <zstd.h>

#include <atomic>

namespace clwatch {
namespace {

struct Zstd {
  void* library = dlopen("libzstd.so.1", RTLD_NOW | RTLD_LOCAL);

#define CLWATCH_ZSTD(name) \
  decltype(&::name) name = \
      library ? reinterpret_cast<decltype(&::name)>(dlsym(library, #name)) : nullptr
  CLWATCH_ZSTD(ZSTD_createCCtx);
  CLWATCH_ZSTD(ZSTD_freeCCtx);
  CLWATCH_ZSTD(ZSTD_compressCCtx);
  CLWATCH_ZSTD(ZSTD_decompress);
#undef CLWATCH_ZSTD
};

const Zstd& Library() {
  // Not a guarded static: a thread waiting on the guard could hold the lock that dlopen needs.
  static constinit std::atomic<const Zstd*> loaded = nullptr;
  if (!loaded) loaded = new Zstd;
  return *loaded;
}

constexpr int kLevel = 1;

}  // namespace

bool LoadCompression() { return Library().library != nullptr; }

Compressor::Compressor() {
  if (Library().library) context_ = Library().ZSTD_createCCtx();
}

Compressor::~Compressor() {
  if (context_) Library().ZSTD_freeCCtx(static_cast<ZSTD_CCtx*>(context_));
}

bool Compressor::Compress(std::string_view raw, std::string& out) {
  if (!context_) return false;
  const size_t start = out.size();
  out.resize(start + raw.size());
  const size_t size = Library().ZSTD_compressCCtx(static_cast<ZSTD_CCtx*>(context_), &out[start],
                                                  raw.size(), raw.data(), raw.size(), kLevel);
  const bool smaller = size < raw.size();  // Error codes are huge sizes.
  out.resize(start + (smaller ? size : 0));
  return smaller;
}

bool Decompress(std::string_view stored, size_t raw_size, std::string& out) {
  if (!Library().library) return false;
  out.resize(raw_size);
  return Library().ZSTD_decompress(out.data(), raw_size, stored.data(), stored.size()) == raw_size;
}

}  // namespace clwatch
