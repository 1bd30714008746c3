// Text from the trace enters the program only through CString and Comment.
#include "inspector/reproducer/reproducer.h"

#include <CL/cl.h>

#include <set>

#include "base/file.h"
#include "base/notation.h"
#include "base/text.h"
#include "report/arguments.h"

namespace clwatch::replay {
namespace {

using Form = rec::Program::Form;
using std::to_string;

bool IsPlain(char c, std::string_view punctuation) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 ||
         punctuation.find(c) != punctuation.npos;
}

std::string Comment(std::string text) {
  for (char& c : text) {
    if (!IsPlain(c, " _=+-.,()#")) c = '_';
  }
  return text.empty() ? "" : " /* " + text + " */";
}

std::string SizeList(std::span<const uint64_t> sizes) {
  std::vector<std::string> items;
  for (const uint64_t size : sizes) items.push_back(to_string(size));
  return sizes.empty() ? "NULL" : "(size_t[]){" + Joined(items, ", ") + "}";
}

std::string Call(const std::string& function, const std::vector<std::string>& arguments) {
  return function + "(" + Joined(arguments, ", ") + ")";
}

std::string MemoryName(uint64_t id) { return "memory" + to_string(id); }

class Writer {
 public:
  Writer(const Plan& plan, const std::vector<Step>& launches, const std::filesystem::path& folder)
      : plan_(plan), launches_(launches), folder_(folder) {}

  void Write(const UsedDevice& device) {
    Line(Call("open_device", {"argc > 1 ? argv[1] : NULL", CString(device.place.Text()),
                              CString(device.platform), CString(device.name)}) +
         ";");
    for (const Step& step : launches_) AddLaunch(step, *step.launch());
    WriteFile(folder_ / "repro.c", code_ + "  return 0;\n}\n");
  }

 private:
  void Line(const std::string& text) { code_ += "  " + text + "\n"; }
  void Checked(const std::string& call, const std::string& remark = "") {
    Line("CHECK(" + call + ");" + Comment(remark));
  }
  void Create(const std::string& variable, const std::string& function,
              std::vector<std::string> arguments) {
    arguments.emplace_back("&status");
    Line(variable + " = " + Call(function, arguments) + ";");
    Checked("status");
  }
  bool IsNew(const std::string& name) { return declared_.insert(name).second; }

  void LoadUnit(const std::string& name, const std::string& file, const Build::Unit& unit) {
    WriteFile(folder_ / file, unit.content);
    const std::string bytes = name + "_bytes";
    Line((unit.form == Form::kBinary ? "const unsigned char* " : "const char* ") + bytes +
         " = load(" + CString(file) + ");");
    const std::string variable = "cl_program " + name;
    if (unit.form == Form::kSource) {
      Create(variable, "clCreateProgramWithSource", {"context, 1", "&" + bytes, "&loaded_size"});
    } else if (unit.form == Form::kIl) {
      Create(variable, "clCreateProgramWithIL", {"context", bytes, "loaded_size"});
    } else {
      Create(variable, "clCreateProgramWithBinary",
             {"context, 1, &device, &loaded_size", "&" + bytes, "NULL"});
    }
  }

  std::string Program(size_t index) {
    std::string name = "program" + to_string(index + 1);
    if (!IsNew(name)) return name;
    const Build& build = plan_.builds[index];
    std::vector<std::string> parts;
    for (size_t i = 0; i < build.units.size(); ++i) {
      const Build::Unit& unit = build.units[i];
      const std::string part = build.link_options ? name + "_" + to_string(i + 1) : name;
      parts.push_back(part);
      LoadUnit(part, UnitFileName(plan_, launches_, index, i), unit);
      if (build.link_options && unit.form == Form::kBinary) continue;
      const std::string call =
          Call(build.link_options ? "clCompileProgram" : "clBuildProgram",
               {part, "1, &device", CString(unit.options),
                build.link_options ? "0, NULL, NULL, NULL, NULL" : "NULL, NULL"});
      Line(Call("check_build", {part, call}) + ";");
    }
    if (build.link_options) {
      Create("cl_program " + name, "clLinkProgram",
             {"context, 1, &device", CString(*build.link_options), to_string(parts.size()),
              "(cl_program[]){" + Joined(parts, ", ") + "}", "NULL, NULL"});
    }
    return name;
  }

  void SubBuffer(const std::string& name, const MemoryObject& object, uint64_t size) {
    Create("cl_mem " + name, "clCreateSubBuffer",
           {Memory(object.storage), "0, CL_BUFFER_CREATE_TYPE_REGION",
            "&(cl_buffer_region){" + to_string(object.offset) + ", " + to_string(size) + "}"});
  }

  void Image(const std::string& name, const MemoryObject& object, bool over_buffer) {
    const rec::ImageShape& shape = object.image;
    std::string description = ".image_type = " + Hex(shape.type) +
                              ", .image_width = " + to_string(shape.width) +
                              ", .image_height = " + to_string(shape.height) +
                              ", .image_depth = " + to_string(shape.depth) +
                              ", .image_array_size = " + to_string(shape.array_size);
    if (over_buffer) {
      const std::string buffer = object.offset == 0 ? Memory(object.storage) : name + "_part";
      const uint64_t rest = plan_.memory.at(object.storage).size - object.offset;
      if (object.offset != 0) SubBuffer(buffer, object, rest);
      description += ", .image_row_pitch = " + to_string(shape.row_pitch) + ", .buffer = " + buffer;
    }
    const char* access = (object.flags & CL_MEM_READ_ONLY) != 0    ? "CL_MEM_READ_ONLY"
                         : (object.flags & CL_MEM_WRITE_ONLY) != 0 ? "CL_MEM_WRITE_ONLY"
                                                                   : "CL_MEM_READ_WRITE";
    Create("cl_mem " + name, "clCreateImage",
           {"context", access,
            "&(cl_image_format){" + Hex(shape.channel_order) + ", " + Hex(shape.channel_type) + "}",
            "&(cl_image_desc){" + description + "}", "NULL"});
  }

  std::string Memory(uint64_t id) {
    std::string name = MemoryName(id);
    if (!IsNew(name)) return name;
    const MemoryObject& object = plan_.memory.at(id);
    const std::string size = to_string(object.size);
    if (object.is_image()) {
      Image(name, object, object.storage != id);
    } else if (object.storage != id) {
      SubBuffer(name, object, object.size);
    } else if (object.needs_pointer) {
      Line("char* " + name + " = clSVMAlloc(context, CL_MEM_READ_WRITE, " + size + ", 0);");
    } else {
      Create("cl_mem " + name, "clCreateBuffer", {"context, CL_MEM_READ_WRITE", size, "NULL"});
    }
    return name;
  }

  void Restore(uint64_t command, uint64_t storage) {
    const MemoryObject& object = plan_.memory.at(storage);
    const std::string name = Memory(storage), size = to_string(object.size);
    const std::string bytes = "load(" + CString(SnapshotName(command, storage)) + ")";
    const std::string tail = "0, NULL, NULL";
    if (object.is_image()) {
      const Region whole = plan_.Whole(storage);
      Checked(Call("clEnqueueWriteImage", {"queue", name, "CL_TRUE", SizeList(whole.origin),
                                           SizeList(whole.extent), "0, 0", bytes, tail}));
    } else if (object.needs_pointer) {
      Checked(Call("clEnqueueSVMMemcpy", {"queue, CL_TRUE", name, bytes, size, tail}));
    } else {
      Checked(Call("clEnqueueWriteBuffer", {"queue", name, "CL_TRUE, 0", size, bytes, tail}));
    }
  }

  std::string Sampler(uint64_t id) {
    std::string name = "sampler" + to_string(id);
    if (!IsNew(name)) return name;
    const auto [normalized, addressing, filter] = plan_.samplers.at(id);
    Create("cl_sampler " + name, "clCreateSampler",
           {"context", to_string(normalized), Hex(addressing), Hex(filter)});
    return name;
  }

  void SetArgument(const std::string& kernel, const Launch& launch, size_t index) {
    const std::vector<KernelParameter>& parameters = plan_.kernels[launch.kernel].parameters;
    const KernelParameter* parameter = index < parameters.size() ? &parameters[index] : nullptr;
    const Arguments::Slot& slot = launch.arguments.slots[index];
    std::string remark = parameter != nullptr ? parameter->name : "";
    std::string function = "clSetKernelArg", value = "sizeof(cl_mem), NULL";
    if (slot.kind == Arguments::Kind::kValue) {
      const std::string_view bytes = launch.arguments.Bytes(index);
      if (parameter != nullptr && parameter->number == NumberType::Named("int")) {
        const auto number = static_cast<int32_t>(parameter->number.ReadInteger(bytes));
        value = "sizeof(cl_int), &(cl_int){" + to_string(number) + "}";
      } else {
        value = to_string(bytes.size()) + ", " + CString(bytes);
        remark += (remark.empty() ? "" : " = ") + ReadValue(bytes, parameter).text;
      }
    } else if (slot.kind == Arguments::Kind::kLocal) {
      value = to_string(slot.size) + ", NULL";
    } else if (slot.kind == Arguments::Kind::kSampler) {
      value = "sizeof(cl_sampler), &" + Sampler(slot.object);
    } else if (slot.kind == Arguments::Kind::kMemory &&
               plan_.memory.at(slot.object).needs_pointer) {
      function = "clSetKernelArgSVMPointer";
      value = Memory(slot.object) + " + " + to_string(slot.bits);
    } else if (slot.kind == Arguments::Kind::kMemory) {
      value = "sizeof(cl_mem), &" + Memory(slot.object);
    }
    Checked(Call(function, {kernel, to_string(index), value}), remark);
  }

  void AddLaunch(const Step& step, const Launch& launch) {
    const KernelCode& code = plan_.kernels[launch.kernel];
    code_ += "\n " + Comment("launch #" + to_string(step.command) + " of the recording") + "\n";
    const std::string kernel = "kernel" + to_string(launch.kernel + 1);
    if (IsNew(kernel)) {
      Create("cl_kernel " + kernel, "clCreateKernel", {Program(code.build), CString(code.name)});
    }
    code_ += "\n";
    for (const uint64_t storage : plan_.StorageOf(step)) Restore(step.command, storage);
    code_ += "\n";
    for (size_t i = 0; i < launch.arguments.slots.size(); ++i) SetArgument(kernel, launch, i);
    Line(Call("run", {kernel, to_string(launch.global.size()), SizeList(launch.offset),
                      SizeList(launch.global), SizeList(launch.local)}) +
         ";");
  }

  const Plan& plan_;
  const std::vector<Step>& launches_;
  const std::filesystem::path& folder_;
  std::set<std::string> declared_;
  std::string code_ = kReproducerPrologue;
};

}  // namespace

std::string CString(std::string_view text) {
  std::string literal = "\"";
  for (const char c : text) {
    // Three octal digits cannot swallow the next character, as hexadecimal ones would.
    literal += IsPlain(c, " _=+-.,:/()") ? std::string(1, c) : Formatted("\\%03o", c & 0xff);
  }
  return literal + "\"";
}

std::string UnitFileName(const Plan& plan, const std::vector<Step>& launches, size_t build,
                         size_t unit) {
  std::string name = "kernel";
  if (build != plan.kernels[launches.back().launch()->kernel].build) name += to_string(build + 1);
  if (plan.builds[build].units.size() > 1) name += "-" + to_string(unit + 1);
  const Form form = plan.builds[build].units[unit].form;
  return name + (form == Form::kSource ? ".cl" : form == Form::kIl ? ".spv" : ".bin");
}

void WriteReproducer(const Plan& plan, const std::vector<Step>& launches, const UsedDevice& device,
                     const std::filesystem::path& folder) {
  Writer(plan, launches, folder).Write(device);
}

}  // namespace clwatch::replay
