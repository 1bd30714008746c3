#include "analysis/tracking/definitions.h"

#include <algorithm>

#include "analysis/apis/dialect.h"
#include "analysis/tracking/arguments.h"
#include "base/hash.h"

namespace clwatch {
namespace {

constexpr size_t kMaxListed = 1024;
constexpr size_t kMaxOptions = 65536;
// Far beyond any device, and small enough that the sizes of all live objects can be summed.
constexpr uint64_t kMaxSize = uint64_t{1} << 45;

}  // namespace

void Definitions::Define(const Record& record, Call* call) {
  id_ = record.id;
  call_ = call;
  DefineAsOneOf<rec::Device, rec::Context, rec::Queue, rec::Memory, rec::Program, rec::Kernel,
                rec::Sampler, rec::UserEvent>(record);
}

template <typename T>
std::shared_ptr<T> Definitions::New(Handle handle) {
  auto object = std::make_shared<T>(T{{T::kType, id_, handle, process_.now}});
  if (call_ != nullptr) {
    object->api = call_->api;
    object->stack = call_->stack;
    call_->made = object;
  }
  return object;
}

void Definitions::Define(const rec::Device& definition) {
  const auto device = New<Device>(definition.handle);
  device->name = definition.name;
  device->vendor = definition.vendor;
  device->version = definition.version;
  device->driver_version = definition.driver_version;
  device->platform = definition.platform;
  device->pci = definition.pci;
  device->key = definition.key;
  device->is_cpu = (definition.type & rec::Device::kCpu) != 0;
  device->driver = &DriverOf(definition.platform, device->is_cpu);
  device->memory = definition.memory;
  device->max_allocation = definition.max_allocation;
  device->local_memory = definition.local_memory;
  if (!definition.extensions.empty()) {
    device->language = std::make_shared<DeviceLanguage>(
        DeviceLanguage{std::string(definition.extensions), device->version});
  }
  device->compiles_at_launch = CompilesAtLaunch(definition);
  references_.Add(device);
}

void Definitions::Define(const rec::Context& definition) {
  if (const auto gone = references_.Find<Context>(definition.handle);
      gone && definition.devices.empty()) {
    return references_.ReleaseWithAll(gone);
  }
  const auto context = New<Context>(definition.handle);
  size_t listed = 0;
  for (const Handle handle : definition.devices) {
    if (++listed > kMaxListed) break;
    if (auto device = references_.Find<Device>(handle))
      context->devices.push_back(std::move(device));
  }
  references_.Add(context);
}

void Definitions::Define(const rec::Queue& definition) {
  if (const auto old = references_.Find<Queue>(definition.handle); old && old->id == id_) {
    old->out_of_order = definition.out_of_order;
    old->properties = definition.properties;
    return;
  }
  const auto queue = New<Queue>(definition.handle);
  if (definition.api != Api::kNone) queue->api = definition.api;
  queue->context = references_.Find<Context>(definition.context, /*even_released=*/true);
  queue->device = references_.Find<Device>(definition.device);
  if (!queue->device) queue->device = std::make_shared<Device>();
  queue->out_of_order = definition.out_of_order;
  queue->properties = definition.properties;
  queue->times_are_net = definition.times_are_net;
  references_.Add(queue);
}

void Definitions::Define(const rec::Memory& definition) {
  const auto memory = New<Memory>(definition.handle);
  memory->kind = definition.kind;
  memory->context = references_.Find<Context>(definition.context, /*even_released=*/true);
  if (definition.device != 0) memory->device = references_.Find<Device>(definition.device);
  memory->size = definition.size;
  memory->flags = definition.flags;
  memory->image = definition.image;
  if (const auto direct = references_.Find<Memory>(definition.parent)) {
    memory->parent = direct->parent ? direct->parent : direct;
    memory->offset = std::min(direct->offset + std::min(definition.offset, kMaxSize), kMaxSize);
    if (!memory->context) memory->context = direct->context;
  }
  if (definition.handle == 0) return;
  memory->size = std::min(memory->size, kMaxSize);
  references_.Add(memory);
}

void Definitions::Define(const rec::Program& definition) {
  const auto program = New<Program>(definition.handle);
  program->context = references_.Find<Context>(definition.context, /*even_released=*/true);

  // A linked program is built with the options of its parts, and then those of the link.
  std::string& options = program->build_options;
  const auto add_options = [&options](std::string_view more) {
    if (options.size() > kMaxOptions || options.find(more) != std::string::npos) return;
    options.append(options.empty() ? "" : " ").append(more);
  };
  std::vector<std::shared_ptr<const Source>> inputs;
  for (const Handle handle : definition.inputs) {
    const auto input = references_.Find<Program>(handle, /*even_released=*/true);
    if (!input || inputs.size() == kMaxListed) continue;
    inputs.push_back(input->source);
    add_options(input->build_options);
  }
  if (call_ != nullptr && call_->role == Role::kBuild) add_options(call_->detail().bytes);

  // A binary of known origin stands for that, and so is the same program as in the run that built
  // it.
  for (const rec::Unit& unit : definition.origin) {
    if (inputs.size() == kMaxListed) break;
    inputs.push_back(
        catalog_.InternSource({.content = unit.source, .hash = Hash(unit.source)}, {}));
    add_options(unit.options);
    program->recalled = true;
  }
  add_options(definition.origin_link_options);
  if (!program->recalled) {
    program->source = catalog_.InternSource(definition, std::move(inputs));
  } else if (definition.origin_linked) {
    program->source = catalog_.InternSource({.form = rec::Program::Form::kLinked, .hash = Hash("")},
                                            std::move(inputs));
  } else {
    program->source = inputs.front();
  }
  references_.Add(program);
}

void Definitions::Define(const rec::Kernel& definition) {
  const auto kernel = New<Kernel>(definition.handle);
  kernel->program = references_.Find<Program>(definition.program, /*even_released=*/true);
  const Kernel* original =
      definition.cloned_from != 0 ? references_.FindKernel(definition.cloned_from) : nullptr;
  if (original != nullptr) {
    kernel->program = original->program;
    kernel->variant = original->variant;
    kernel->arguments = original->arguments;
    kernel->bound = original->bound;
  } else if (definition.is_graph) {
    kernel->variant = catalog_.MakeGraph(process_, definition);
  } else {
    kernel->variant = catalog_.InternVariant(kernel->program.get(), definition);
    kernel->arguments.slots.resize(std::min(definition.arg_count, kMaxArguments));
    kernel->bound.resize(kernel->arguments.slots.size());
  }
  references_.Add(kernel);
}

void Definitions::Define(const rec::Sampler& definition) {
  const auto sampler = New<Sampler>(definition.handle);
  sampler->normalized = definition.normalized;
  sampler->addressing = definition.addressing;
  sampler->filter = definition.filter;
  references_.Add(sampler);
}

void Definitions::Define(const rec::UserEvent& definition) {
  const auto user = New<UserEvent>(definition.handle);
  references_.Add(user);
  references_.AddEvent(user->handle, call_ != nullptr ? *call_ : Call{}, {0, user});
}

}  // namespace clwatch
