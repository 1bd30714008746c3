// clinspect pack
#include <map>
#include <set>

#include "base/notation.h"
#include "base/printable.h"
#include "base/temporary.h"
#include "base/units.h"
#include "cli/terminal.h"
#include "inspector/output_file.h"
#include "inspector/pack/archive.h"
#include "inspector/pack/redact.h"
#include "inspector/playback.h"
#include "report/page.h"
#include "report/symbolizer.h"
#include "trace/schema/outside.h"
#include "trace/store/block_file.h"
#include "trace/store/notes.h"

namespace clwatch {
namespace {

namespace fs = std::filesystem;

// Every address of its stacks.
void AddSymbols(const Process& process, const ProcessFiles& to, Symbolizer& symbolizer) {
  constexpr size_t kMaxText = 250;
  std::map<std::pair<std::string, uint64_t>, const Module*> addresses;
  const auto add = [&](const StackRef& stack) {
    for (const auto& [address, module] : stack->frames) {
      if (module) addresses.emplace(std::pair(module->path, address - module->bias), module.get());
    }
  };
  for (const auto& [id, stack] : process.stacks) add(stack);
  for (const ThreadGroup& group : process.seen_threads) add(group.stack);

  BlockEncoder encoder;
  for (const auto& [address, module] : addresses) {
    Frames frames = symbolizer.At(*module, address.second, process.now);
    std::string payload;
    // What does not fit in a note is the innermost of many inlined functions.
    for (; !frames.empty() && (payload.empty() || payload.size() > kMaxWholePayload);
         frames.erase(frames.begin())) {
      Packer<rec::ScriptFrame> lines;
      for (const Frame& frame : frames)
        lines.Add({Abridged(frame.function, kMaxText), frame.file, frame.line});
      payload = Encode(rec::Symbol{address.first, address.second, lines, frames.back().changed,
                                   frames.back().missing});
    }
    if (payload.size() > kMaxWholePayload) continue;
    encoder.Add({RecordType::kSymbol, 0, process.started + 1, 0, payload});
    if (encoder.full()) StoreBlocks(to.Notes(), encoder.Finish().bytes);
  }
  if (!encoder.empty()) StoreBlocks(to.Notes(), encoder.Finish().bytes);
}

struct SourceFile {
  fs::path path;
  const Process* owner = nullptr;  // Null for a file of the whole folder.
};

// The files that go into the pack, by name.
std::map<std::string, SourceFile> ChooseFiles(const Playback& playback, bool with_data) {
  std::map<std::string, const Process*> by_stem;
  std::set<fs::path> folders;
  for (const Process* process : playback.engine().processes()) {
    const ProcessFiles& files = playback.files()[process->index];
    by_stem[files.stem] = process;
    folders.insert(files.folder);
  }
  std::map<std::string, SourceFile> chosen;
  for (const fs::path& folder : folders) {
    for (const fs::directory_entry& file : fs::directory_iterator(folder)) {
      const std::string name = file.path().filename();
      const auto owner = by_stem.find(name.substr(0, name.find('.')));
      const bool wanted = owner != by_stem.end() || name.ends_with(".processes");
      if (!wanted || !IsTraceFileName(name) || file.is_symlink()) continue;
      // Readers of earlier releases know neither.
      if (name.ends_with(".checkpoint") || name.ends_with(".draft")) continue;
      if (!with_data && (name.ends_with(".data") || name.ends_with(".spool"))) continue;
      chosen.insert({name, {file.path(), owner != by_stem.end() ? owner->second : nullptr}});
    }
  }
  return chosen;
}

void CopyFiles(const std::map<std::string, SourceFile>& files, const Redactor& redactor,
               const fs::path& to, bool with_data) {
  RoomCheck room(to, "a copy of the trace");
  for (const auto& [name, file] : files) room.Add(fs::file_size(file.path));
  for (const auto& [name, file] : files) {
    if (file.owner && name.ends_with(".clw")) {
      redactor.Copy(*file.owner, file.path, to / name, file.owner->settings.capture && !with_data);
    } else {
      fs::copy_file(file.path, to / name);
    }
    std::error_code absent;  // Nothing is written of a file without an intact block.
    fs::permissions(to / name, fs::perms::owner_write, fs::perm_options::add, absent);
  }
}

std::string WhatItReveals(const Playback& playback, bool with_data) {
  std::set<std::string> commands, users, folders, variables;
  bool captured = false;
  for (const Process* process : playback.engine().processes()) {
    commands.insert(Abridged(CommandLine(process->argv), 200));
    users.insert(process->user + "@" + process->host);
    folders.insert(process->directory);
    for (const std::string& variable : process->environment)
      variables.insert(variable.substr(0, variable.find('=')));
    captured |= process->settings.capture;
  }
  Page page(/*color=*/false);
  const auto list = [&](const char* label, const std::set<std::string>& items, size_t limit) {
    if (!items.empty())
      page.Field(
          label,
          Joined(FirstFew(std::vector(items.begin(), items.end()), limit, std::identity()), ", "));
  };
  page.Line(0, "It reveals:");
  list("Commands", commands, 3);
  list("Users", users, 5);
  list("Folders", folders, 3);
  list("Variables", variables, 20);
  page.Field("Code",
             "the source or binary of every kernel, with its build options; the paths, functions "
             "and lines of the program's stacks");
  page.Field("Calls",
             "their times, sizes and addresses; every kernel argument; the program's labels");
  page.Field("Machine", "devices, drivers, and the kernel log's lines about GPUs");
  if (captured && !with_data) page.Field("Data", "left out; a replay needs --with-data");
  if (with_data && captured) page.Field("Data", "all that the program gave the device");
  return page.text();
}

int Pack(const cli::Arguments& arguments) {
  const std::string out = arguments.Get("--out");
  if (out.empty() || out == "-")
    throw std::runtime_error("pack needs the name of a file: --out FILE.clwz");
  const bool with_data = arguments.Has("--with-data");
  Redactor redactor;
  Playback playback(arguments, Engine::Rules::kNone);
  playback.engine().Attach(redactor);
  OutputFile file(out);
  playback.Run();
  playback.WarnOfGaps();

  const TemporaryFolder scratch("clwatch-pack");
  const fs::path& folder = scratch.path();
  CopyFiles(ChooseFiles(playback, with_data), redactor, folder, with_data);
  Symbolizer symbolizer;
  for (const Process* process : playback.engine().processes()) {
    AddSymbols(*process, {folder, playback.files()[process->index].stem}, symbolizer);
  }
  uint64_t size = 0;
  WritePack(folder, [&](std::string_view bytes) {
    file.Write(bytes);
    size += bytes.size();
  });
  file.Commit();
  cli::Print("Wrote " + Printable(out) + ": " + Counted(playback.files().size(), "process") + ", " +
             FormatSize(size) + ".\n" + WhatItReveals(playback, with_data));
  return 0;
}

const cli::Register kPack({
    .name = "pack",
    .order = 80,
    .summary = "write traces and their symbols as one file, which can be read on any machine",
    .options = {TraceOption(),
                {"--out", "FILE", "the file to write, such as hang.clwz"},
                {"--with-data", "", "keep what --capture has stored, so that it can be replayed"}},
    .examples = {"clinspect pack --out hang.clwz", "clinspect report hang.clwz"},
    .run = Pack,
});

}  // namespace
}  // namespace clwatch
