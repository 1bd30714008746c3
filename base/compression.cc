#include "base/compression.h"

#include <dlfcn.h>
#include <zstd.h>

#include <atomic>
#include <utility>

namespace clwatch {
namespace {

struct Zstd {
  // Null if any function is missing.
  void* library = dlopen("libzstd.so.1", RTLD_NOW | RTLD_LOCAL);

  void* Find(const char* name) {
    void* const function = library ? dlsym(library, name) : nullptr;
    if (!function) library = nullptr;
    return function;
  }

#define CLWATCH_ZSTD(name) decltype(&::name) name = reinterpret_cast<decltype(&::name)>(Find(#name))
  CLWATCH_ZSTD(ZSTD_createCCtx);
  CLWATCH_ZSTD(ZSTD_freeCCtx);
  CLWATCH_ZSTD(ZSTD_compressCCtx);
  CLWATCH_ZSTD(ZSTD_compressBound);
  CLWATCH_ZSTD(ZSTD_CCtx_reset);
  CLWATCH_ZSTD(ZSTD_CCtx_setParameter);
  CLWATCH_ZSTD(ZSTD_compressStream2);
  CLWATCH_ZSTD(ZSTD_decompress);
  CLWATCH_ZSTD(ZSTD_createDCtx);
  CLWATCH_ZSTD(ZSTD_freeDCtx);
  CLWATCH_ZSTD(ZSTD_DCtx_reset);
  CLWATCH_ZSTD(ZSTD_DCtx_setParameter);
  CLWATCH_ZSTD(ZSTD_decompressStream);
  CLWATCH_ZSTD(ZSTD_isError);
#undef CLWATCH_ZSTD
};

const Zstd& Library() {
  // Not a guarded static: a thread waiting on the guard could hold the lock that dlopen needs.
  static constinit std::atomic<const Zstd*> loaded = nullptr;
  if (!loaded) loaded = new Zstd;
  return *loaded;
}

constexpr int kLevel = 1;
constexpr int kStreamWindowLog = 22;

// The input repeats in long runs, and short runs recur all over it. Long-distance matching finds
// the long run; without it, the output for a PyTorch program is two to four times as large.
constexpr std::pair<ZSTD_cParameter, int> kStreamParameters[] = {
    {ZSTD_c_compressionLevel, kLevel},
    {ZSTD_c_windowLog, kStreamWindowLog},
    {ZSTD_c_hashLog, 15},
    {ZSTD_c_minMatch, 5},
    {ZSTD_c_enableLongDistanceMatching, 1},
    {ZSTD_c_ldmMinMatch, 128},
    {ZSTD_c_ldmHashRateLog, 8},
    {ZSTD_c_ldmHashLog, 15},
};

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

StreamCompressor::~StreamCompressor() {
  if (context_) Library().ZSTD_freeCCtx(static_cast<ZSTD_CCtx*>(context_));
}

bool StreamCompressor::Compress(std::string_view raw, bool restart, std::string& out) {
  const Zstd& zstd = Library();
  if (!context_ && zstd.library) context_ = zstd.ZSTD_createCCtx();
  auto* const context = static_cast<ZSTD_CCtx*>(context_);
  if (!context) return false;
  if (restart) {
    zstd.ZSTD_CCtx_reset(context, ZSTD_reset_session_only);
    for (const auto& [parameter, value] : kStreamParameters)
      zstd.ZSTD_CCtx_setParameter(context, parameter, value);
  }
  const size_t start = out.size();
  out.resize(start + zstd.ZSTD_compressBound(raw.size()));
  ZSTD_inBuffer input{raw.data(), raw.size(), 0};
  ZSTD_outBuffer output{out.data(), out.size(), start};
  const bool flushed = zstd.ZSTD_compressStream2(context, &output, &input, ZSTD_e_flush) == 0;
  out.resize(flushed ? output.pos : start);
  return flushed;
}

StreamDecompressor::~StreamDecompressor() {
  if (context_) Library().ZSTD_freeDCtx(static_cast<ZSTD_DCtx*>(context_));
}

bool StreamDecompressor::Decompress(std::string_view stored, size_t raw_size, bool restart,
                                    std::string& out) {
  const Zstd& zstd = Library();
  if (!context_ && zstd.library) context_ = zstd.ZSTD_createDCtx();
  auto* const context = static_cast<ZSTD_DCtx*>(context_);
  if (!context) return false;
  if (restart) {
    zstd.ZSTD_DCtx_reset(context, ZSTD_reset_session_only);
    zstd.ZSTD_DCtx_setParameter(context, ZSTD_d_windowLogMax, kStreamWindowLog);
  }
  out.resize(raw_size + 1);  // The spare byte shows a piece that holds too much.
  ZSTD_inBuffer input{stored.data(), stored.size(), 0};
  ZSTD_outBuffer output{out.data(), out.size(), 0};
  const bool failed = zstd.ZSTD_isError(zstd.ZSTD_decompressStream(context, &output, &input)) != 0;
  out.resize(raw_size);
  return !failed && input.pos == input.size && output.pos == raw_size;
}

}  // namespace clwatch
