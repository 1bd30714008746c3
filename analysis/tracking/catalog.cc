#include "analysis/tracking/catalog.h"

#include <algorithm>
#include <functional>

#include "analysis/apis/dialect.h"
#include "analysis/model/kernel_name.h"
#include "base/hash.h"

namespace clwatch {
namespace {

constexpr size_t kMaxEntries = 16384;
constexpr size_t kMaxTextBytes = size_t{48} << 20;
constexpr size_t kMaxDimensions = 3;

void Append(std::string& key, uint64_t number) {
  char bytes[kMaxVarintSize];
  key.append(bytes, PutVarint(bytes, number));
}

std::vector<uint64_t> Sizes(Packed<uint64_t> packed) {
  std::vector<uint64_t> sizes;
  for (const uint64_t size : packed) {
    if (sizes.size() == kMaxDimensions) break;
    sizes.push_back(size);
  }
  return sizes;
}

bool Equal(const std::vector<uint64_t>& sizes, Packed<uint64_t> packed) {
  for (const uint64_t size : sizes) {
    if (packed.empty() || TakeVarint(packed.bytes) != size) return false;
  }
  return packed.empty();
}

bool Describes(const Shape& shape, const rec::Enqueue& record) {
  return shape.stack == record.stack && shape.api == record.api && shape.kind == record.kind &&
         shape.bytes == record.bytes && Equal(shape.global, record.global) &&
         Equal(shape.local, record.local);
}

// As for sources, 64 bits are taken to tell the few thousand of a table apart.
uint64_t ShapeKey(const rec::Enqueue& record, const Kernel* kernel) {
  uint64_t key = 0;
  const auto mix = [&key](uint64_t value) {
    key = (key ^ value) * 0x9e3779b97f4a7c15;
    key = (key ^ key >> 32) * 0xd6e8feb86659fd93;
    key ^= key >> 32;
  };
  mix(static_cast<uint64_t>(record.api) << 8 | static_cast<uint64_t>(record.kind));
  mix(uint64_t{record.stack} << 32 | (kernel != nullptr ? kernel->variant->id : 0));
  mix(record.bytes);
  mix(Hash(record.global.bytes));
  mix(Hash(record.local.bytes));
  return key;
}

// Null unless all the devices that it may be built for agree.
std::shared_ptr<const DeviceLanguage> LanguageOf(const Program* program) {
  if (program == nullptr || !program->context || program->context->devices.empty()) return nullptr;
  const auto& first = program->context->devices.front()->language;
  const auto agrees = [&](const auto& device) {
    return device->language == first || (device->language && first && *device->language == *first);
  };
  return std::ranges::all_of(program->context->devices, agrees) ? first : nullptr;
}

}  // namespace

std::shared_ptr<const Source> Catalog::InternSource(
    const rec::Program& record, std::vector<std::shared_ptr<const Source>> inputs) {
  uint64_t hash = record.hash != 0 ? record.hash : std::hash<std::string_view>{}(record.content);
  for (const auto& input : inputs) hash = hash * 0x100000001b3 ^ input->hash;
  if (const auto found = sources_.find(hash); found != sources_.end()) return found->second;

  if (sources_.size() >= kMaxEntries || text_bytes_ > kMaxTextBytes) {
    sources_.clear();
    variants_.clear();
    text_bytes_ = 0;
  }
  // Links of links are flattened, which keeps every walk over them shallow.
  std::vector<std::shared_ptr<const Source>> leaves;
  for (auto& input : inputs) {
    if (leaves.size() >= kMaxEntries) break;
    if (input->inputs.empty()) {
      leaves.push_back(std::move(input));
    } else {
      leaves.insert(leaves.end(), input->inputs.begin(), input->inputs.end());
    }
  }
  text_bytes_ += record.content.size();
  return sources_[hash] = std::make_shared<Source>(
             Source{record.form, hash, std::string(record.content), std::move(leaves)});
}

std::shared_ptr<const Variant> Catalog::InternVariant(const Program* program,
                                                      const rec::Kernel& kernel) {
  const std::string_view name = kernel.name;
  const auto source = program != nullptr ? program->source : InternSource({}, {});
  const std::string_view options =
      program != nullptr ? std::string_view(program->build_options) : "";
  key_.clear();
  Append(key_, source->hash);
  const std::shared_ptr<const DeviceLanguage> language = LanguageOf(program);
  Append(key_, language ? std::hash<std::string>{}(language->extensions) : 0);
  Append(key_, name.size());
  key_.append(name).append(options);
  if (const auto found = variants_.find(key_); found != variants_.end()) return found->second;

  if (variants_.size() >= kMaxEntries || text_bytes_ > kMaxTextBytes) variants_.clear();
  text_bytes_ += 2 * key_.size() + kernel.parameters.bytes.size();
  auto variant = std::make_shared<Variant>();
  variant->id = ++last_variant_;
  variant->name = name;
  if (name.starts_with("_Z")) {
    KernelName read = ReadKernelName(name);
    variant->name = std::move(read.whole);
    variant->brief_name = std::move(read.brief);
    variant->parameter_types = std::move(read.parameter_types);
    variant->number_parameters = NumbersAmong(variant->parameter_types);
  }
  variant->build_options = options;
  variant->source = source;
  variant->declared = kernel.parameters.bytes;
  variant->device = language;
  variant->local_memory = kernel.local_memory;
  return variants_[key_] = std::move(variant);
}

std::shared_ptr<const Variant> Catalog::MakeGraph(const Process& process,
                                                  const rec::Kernel& record) {
  constexpr size_t kMaxNodes = 4096;
  auto graph = std::make_shared<Variant>();
  graph->id = ++last_variant_;
  graph->name = record.name;
  graph->source = InternSource({}, {});
  graph->is_graph = true;
  graph->captured = record.captured.ToVector();
  std::string_view counts = record.node_counts.bytes;
  for (const rec::GraphNode& node : record.nodes) {
    const auto count = static_cast<uint32_t>(TakeVarint(counts));
    const auto kernel = process.kernels.find(node.kernel);
    if (kernel == process.kernels.end() || kernel->second->variant->is_graph) continue;
    graph->nodes.push_back(
        {kernel->second->variant, node.stack, Sizes(node.global), Sizes(node.local), count});
    if (graph->nodes.size() == kMaxNodes) break;
  }
  return graph;
}

const std::shared_ptr<Shape>& Catalog::InternShape(Process& process, const rec::Enqueue& record,
                                                   Kernel* kernel) {
  if (kernel != nullptr && kernel->last_shape && Describes(*kernel->last_shape, record)) {
    return kernel->last_shape;
  }
  const uint64_t key = ShapeKey(record, kernel);
  const std::shared_ptr<Shape>* found = shapes_.Find(key);
  if (found == nullptr) {
    if (shapes_.size() >= kMaxEntries) {
      shapes_.clear();
      process.shapes.clear();
    }
    auto shape = std::make_shared<Shape>();
    shape->id = ++last_shape_;
    shape->api = record.api;
    shape->kind = record.kind;
    shape->stack = record.stack;
    if (kernel != nullptr) shape->variant = kernel->variant;
    shape->global = Sizes(record.global);
    shape->local = Sizes(record.local);
    shape->bytes = record.bytes;
    const StackRef stack = process.StackOf(record.stack);
    shape->by_script = stack && !stack->script.empty();
    process.shapes.push_back(shape);
    found = &(shapes_[key] = std::move(shape));
  }
  if (kernel != nullptr && DialectOf(record.api).kernels_hold_arguments)
    kernel->last_shape = *found;
  return *found;
}

}  // namespace clwatch
