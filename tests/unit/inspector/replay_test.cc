#include <gmock/gmock.h>

#include "inspector/replay/programs.h"
#include "inspector/reproducer/reproducer.h"

namespace clwatch::replay {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

rec::CapturedHeader Header(const char* includer, const char* name, const char* content) {
  rec::CapturedHeader header;
  header.includer = includer;
  header.path = header.name = name;
  header.content = content;
  return header;
}

TEST(Headers, TakeThePlaceOfTheirIncludes) {
  Headers headers;
  headers.Add(Header("", "a.h", "#include \"b.h\"\nA"));
  headers.Add(Header("a.h", "b.h", "#include \"a.h\"\nB"));
  headers.Add(Header("b.h", "a.h", ""));
  std::string text = headers.Inlined("#include \"a.h\"\n#include <unknown.h>\nK");
  std::erase(text, '\n');
  EXPECT_EQ(text, "BA#include <unknown.h>K");
}

TEST(Headers, PragmaOnceBecomesAGuard) {
  Headers headers;
  headers.Add(Header("", "a.h", "#pragma once\nint a;"));
  const std::string text = headers.Inlined("#include \"a.h\"\n");
  EXPECT_THAT(text, HasSubstr("#ifndef INCLUDED_"));
  EXPECT_THAT(text, Not(HasSubstr("pragma")));
}

TEST(Reproducer, TextCannotLeaveItsLiteral) {
  EXPECT_EQ(CString({"a\"\\\n\0007?", 7}), R"("a\042\134\012\0007\077")");
}

TEST(Plan, AStepNamesEachStorageOnce) {
  Plan plan;
  plan.memory[1] = {.storage = 1};
  plan.memory[2] = {.storage = 1, .offset = 64};
  EXPECT_THAT(plan.StorageOf({.work = Transfer{{.memory = 2}, {.memory = 1}}}), ElementsAre(1));
  EXPECT_THAT(plan.StorageOf({.work = Transfer{{}, {.memory = 2}}}), ElementsAre(1));
}

}  // namespace
}  // namespace clwatch::replay
