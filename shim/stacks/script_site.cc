#include "shim/stacks/script_site.h"

#include <mutex>

#include "shim/session.h"
#include "shim/stacks/script_stack.h"
#include "shim/stacks/stack_memo.h"
#include "shim/stacks/stacks.h"

namespace clwatch::shim {

[[gnu::hot]] uint32_t CaptureScriptStack() {
  const uint64_t script_hash = HashScriptStack();
  if (script_hash == 0) return CaptureStack(/*brief=*/true);
  StackMemo& memo = OfThread<StackMemo>();
  if (const uint32_t* known = memo.Find(0, script_hash)) return *known;
  Packer<rec::ScriptFrame> script;
  ReadScriptStack(script);
  const std::lock_guard lock(ForkMutex());
  const uint32_t id = this_thread.session->stacks().Intern({}, script);
  memo.Keep(0, script_hash, {}, ChecksOfScriptStack(), id);
  return id;
}

}  // namespace clwatch::shim
