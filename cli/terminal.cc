#include "cli/terminal.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <system_error>

#include "base/environment.h"

namespace clwatch::cli {
namespace {

using std::chrono::steady_clock;

constexpr std::chrono::milliseconds kFirstDrawDelay(500);
constexpr std::chrono::milliseconds kRedrawInterval(100);
constexpr size_t kBarWidth = 30;

bool TakesEscapes(int descriptor) { return isatty(descriptor) == 1 && Variable("TERM") != "dumb"; }

[[noreturn]] void ThrowWriteError() {
  if (errno == EPIPE) throw ClosedPipe();
  throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
}

}  // namespace

bool UseColor(int descriptor) { return Variable("NO_COLOR").empty() && TakesEscapes(descriptor); }

void Print(std::string_view text) {
  if (text.empty()) return;
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size()) ThrowWriteError();
}

void FlushOutput() {
  if (std::fflush(stdout) != 0) ThrowWriteError();
}

ProgressBar::ProgressBar(std::string label)
    : label_(std::move(label)),
      enabled_(TakesEscapes(STDERR_FILENO)),
      next_draw_(steady_clock::now() + kFirstDrawDelay) {}

ProgressBar::~ProgressBar() {
  if (drawn_) std::fputs("\r\x1b[K", stderr);
}

void ProgressBar::Update(double fraction) {
  if (!enabled_ || steady_clock::now() < next_draw_) return;
  next_draw_ = steady_clock::now() + kRedrawInterval;
  fraction = fraction > 0 ? std::min(fraction, 1.0) : 0;
  std::string bar(static_cast<size_t>(fraction * kBarWidth), '#');
  bar.resize(kBarWidth, '.');
  std::fprintf(stderr, "\r%s [%s] %3.0f%%", label_.c_str(), bar.c_str(), fraction * 100);
  drawn_ = true;
}

}  // namespace clwatch::cli
