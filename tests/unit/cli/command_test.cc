#include "cli/command.h"

#include <gmock/gmock.h>

#include <cstdio>
#include <cstdlib>

#include "base/printable.h"
#include "cli/help.h"

namespace clwatch::cli {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

const Program kProgram = {"tool", "watches", "0 is good.", 125};
const Command kRun = {
    .name = "run",
    .summary = "run a program",
    .options = {{"--after", "DURATION", "how long", "CLI_TEST_AFTER"},
                {"--on-hang", "wait|kill", "what to do"},
                {"--capture", "", "keep contents", "CLI_TEST_CAPTURE"}},
    .examples = {"tool run -- ./train"},
    .rest = "program",
};
const Command kShow = {
    .name = "show",
    .summary = "show traces",
    .options = {{"trace", "TRACE", "a folder", "", true},
                {"--at", "TIME", "when"},
                {"--call", "NAME", "which", "", true},
                {"--json", "", "for scripts"}},
};

Arguments Given(const Command& command, const std::vector<std::string>& words) {
  return Parse(command, words).value_or(Arguments({}));
}

auto Says(const std::string& text) { return ThrowsMessage<std::runtime_error>(HasSubstr(text)); }

TEST(Parse, LeavesTheProgramsWordsAlone) {
  EXPECT_THAT(
      Given(kRun, {"--after", "2", "ls", "--help", "--", "", "[a,b]", "--capture"}).All("program"),
      ElementsAre("ls", "--help", "--", "", "[a,b]", "--capture"));
  EXPECT_THAT(Given(kRun, {"--capture", "--", "-odd", "++"}).All("program"),
              ElementsAre("-odd", "++"));
}

TEST(Parse, MixesOptionsAndOperands) {
  const Arguments given =
      Given(kShow, {"[a]", "--at", "-2s", "--call=x", "b", "--call", "[y,z]", "--json"});
  EXPECT_THAT(given.All("trace"), ElementsAre("[a]", "b"));
  EXPECT_THAT(given.All("--call"), ElementsAre("x", "[y,z]"));
  EXPECT_EQ(given.Get("--at"), "-2s");
  EXPECT_TRUE(given.Has("--json"));
  EXPECT_FALSE(Parse(kShow, {"a", "--help"}));
}

TEST(Parse, NamesWhatIsWrong) {
  EXPECT_THAT([] { Given(kRun, {"--aftr", "1"}); }, Says("did you mean --after?"));
  EXPECT_THAT([] { Given(kRun, {"--after", "--", "ls"}); }, Says("--after needs a value"));
  EXPECT_THAT([] { Given(kRun, {"--on-hang=x"}); }, Says("'x' is not one of wait|kill"));
  EXPECT_THAT([] { Given(kRun, {"--after=5x"}).Duration("--after"); },
              Says("--after: '5x' is not a duration"));
  EXPECT_THAT([] { Given(kRun, {"--after=-1"}).Number("--after"); }, Says("whole number"));
  EXPECT_THAT([] { Given({.name = "top"}, {"x"}); }, Says("does not expect 'x'"));
}

TEST(Parse, VariablesStandInForOptions) {
  setenv("CLI_TEST_AFTER", "soon", 1);
  EXPECT_EQ(Given(kRun, {"--after", "1.5s"}).Duration("--after"), 1500 * kMillisecond);
  EXPECT_THAT([] { Given(kRun, {}).Duration("--after"); }, Says("CLI_TEST_AFTER"));
  unsetenv("CLI_TEST_AFTER");
  for (const char* off : {"", "0", "false", "OFF"}) {
    setenv("CLI_TEST_CAPTURE", off, 1);
    EXPECT_FALSE(Given(kRun, {}).Has("--capture")) << off;
    EXPECT_TRUE(Given(kRun, {"--capture"}).Has("--capture")) << off;
  }
  setenv("CLI_TEST_CAPTURE", "1", 1);
  EXPECT_TRUE(Given(kRun, {}).Has("--capture"));
  EXPECT_FALSE(Given(kRun, {"--capture=off"}).Has("--capture"));
  unsetenv("CLI_TEST_CAPTURE");
}

TEST(Help, ShowsEveryDeclaration) {
  const std::string help = CommandHelp(kProgram, kRun);
  EXPECT_THAT(help, HasSubstr("tool run [OPTIONS] [--] PROGRAM"));
  EXPECT_THAT(help, HasSubstr("how long [CLI_TEST_AFTER]"));
  EXPECT_THAT(help, HasSubstr("tool run -- ./train"));
  EXPECT_THAT(ManPage(kProgram, {kRun, kShow}), HasSubstr("\\-\\-on\\-hang wait|kill"));
}

// What bash offers for the last of `words`.
std::string Complete(const std::string& words) {
  setenv("CLI_TEST_SCRIPT", BashCompletion(kProgram, {kRun, kShow}).c_str(), 1);
  const std::string command = "bash -c 'eval \"$CLI_TEST_SCRIPT\"; COMP_WORDS=(tool " + words +
                              "); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _tool; echo -n "
                              "\"${COMPREPLY[*]}\"'";
  FILE* shell = popen(command.c_str(), "r");
  std::string offers(256, '\0');
  offers.resize(std::fread(offers.data(), 1, offers.size(), shell));
  pclose(shell);
  return offers;
}

TEST(Completion, OffersCommandsOptionsAndChoices) {
  EXPECT_EQ(Complete("sh"), "show");
  EXPECT_EQ(Complete("show --j"), "--json");
  EXPECT_EQ(Complete("run --capture --on-hang k"), "kill");
  EXPECT_EQ(Complete("run --on-hang = w"), "wait");
  EXPECT_EQ(Complete("run --after 2 --cap"), "--capture");
  EXPECT_EQ(Complete("run -- ls --cap"), "");
}

TEST(Printable, EscapesWhatATerminalWouldObey) {
  EXPECT_EQ(Printable("a\x1b[2J\n\xc2\x9b µs"), "a\\x1b[2J\\n\\u009b µs");
  EXPECT_EQ(Printable("\xe2\x80\xae\xe2\x80\xac"), "\\u202e\\u202c");
  EXPECT_EQ(Printable("\n\xff\xc0\x80\xed\xa0\x80\xe2"), "\\n\\xff\\xc0\\x80\\xed\\xa0\\x80\\xe2");
  EXPECT_EQ(Abridged("aµb", 2), "a...");
}

}  // namespace
}  // namespace clwatch::cli
