#include "kernels/common/flags.h"

#include <cstdio>
#include <cstdlib>

#include "kernels/common/device.h"

namespace clwatch::kernels {
namespace {

void PrintHelp(const char* about, std::initializer_list<Flag> flags) {
  std::printf("%s\n\n", about);
  for (const Flag& flag : flags) {
    std::printf("  %-14s %s", flag.name, flag.help);
    if (const auto* number = std::get_if<int*>(&flag.value)) std::printf(" (%d)", **number);
    if (const auto* text = std::get_if<std::string*>(&flag.value)) {
      std::printf(" (%s)", (*text)->c_str());
    }
    std::printf("\n");
  }
}

const Flag& Find(const std::string& name, std::initializer_list<Flag> flags) {
  for (const Flag& flag : flags) {
    if (name == flag.name) return flag;
  }
  Fail("unknown flag '" + name + "'; see --help");
}

int ParseNumber(const Flag& flag, const char* text) {
  char* end = nullptr;
  const long number = std::strtol(text, &end, 10);
  if (*end != '\0' || number < 1 || number > flag.limit) {
    Fail(std::string(flag.name) + " takes a number from 1 to " + std::to_string(flag.limit));
  }
  return static_cast<int>(number);
}

}  // namespace

void ParseFlags(int argc, char** argv, const char* about, std::initializer_list<Flag> flags) {
  // A program that hangs is killed, and what it had printed should still be seen.
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  for (int i = 1; i < argc; ++i) {
    const std::string name = argv[i];
    if (name == "--help") {
      PrintHelp(about, flags);
      std::exit(0);
    }
    const Flag& flag = Find(name, flags);
    if (const auto* on = std::get_if<bool*>(&flag.value)) {
      **on = true;
    } else if (++i == argc) {
      Fail(name + " needs a value");
    } else if (const auto* number = std::get_if<int*>(&flag.value)) {
      **number = ParseNumber(flag, argv[i]);
    } else {
      *std::get<std::string*>(flag.value) = argv[i];
    }
  }
}

}  // namespace clwatch::kernels
