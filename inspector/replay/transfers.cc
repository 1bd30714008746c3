#include "inspector/replay/transfers.h"

namespace clwatch::replay {
namespace {

using Triple = std::array<uint64_t, 3>;

// The arguments of one enqueue.
class Values {
 public:
  Values(const Command& command, const rec::Enqueue& record) : command_(command), record_(record) {}

  rec::Value operator[](std::string_view name) const {
    const int index = InfoOf(record_.api).IndexOf(name);
    return index < 0 ? rec::Value{} : record_.values.At(index);
  }

  Triple TripleOf(std::string_view name) const {
    const Packed<uint64_t> list = (*this)[name].List();
    return {list.At(0), list.At(1), list.At(2)};
  }

  // Bytes in a row, of a buffer or of SVM. Its memory is 0 for an address of the host's.
  Region Row(std::string_view object, std::string_view offset = {}) const {
    const Handle handle = (*this)[object].number;
    const Memory* memory = Find(handle);
    if (memory == nullptr) return {};
    const uint64_t start = handle - memory->handle + (offset.empty() ? 0 : (*this)[offset].number);
    return {memory->id, {start, 0, 0}, {record_.bytes, 1, 1}};
  }

  // `side` is "buffer", "src" or "dst", which begins the names of the origin and pitches.
  Region Rectangle(std::string_view object, const std::string& side) const {
    Region region = Row(object);
    region.extent = TripleOf("region");
    region.row_pitch = (*this)[side + "_row_pitch"].number;
    region.slice_pitch = (*this)[side + "_slice_pitch"].number;
    if (region.row_pitch == 0) region.row_pitch = region.extent[0];
    if (region.slice_pitch == 0) region.slice_pitch = region.row_pitch * region.extent[1];
    const auto [x, y, z] = TripleOf(side + "_origin");
    region.origin[0] = x + y * region.row_pitch + z * region.slice_pitch;
    return region;
  }

  Region Pixels(std::string_view object, std::string_view origin) const {
    return {Row(object).memory, TripleOf(origin), TripleOf("region")};
  }

 private:
  const Memory* Find(Handle handle) const {
    for (const Use& use : command_.uses) {
      const Memory& memory = *use.memory;
      const bool addressed = memory.kind == rec::Memory::Kind::kSvm;
      if (handle - memory.handle < (addressed ? memory.size : 1)) return &memory;
    }
    return nullptr;
  }

  const Command& command_;
  const rec::Enqueue& record_;
};

std::optional<Transfer> TransferOf(Api api, const Values& values) {
  const std::string pattern(
      values[api == Api::clEnqueueFillImage ? "fill_color" : "pattern"].bytes);
  switch (api) {
    case Api::clEnqueueReadBuffer:
    case Api::clEnqueueMapBuffer:
      return Transfer{values.Row("buffer", "offset")};
    case Api::clEnqueueWriteBuffer:
    case Api::clEnqueueFillBuffer:
      return Transfer{{}, values.Row("buffer", "offset"), pattern};
    case Api::clEnqueueCopyBuffer:
      return Transfer{values.Row("src_buffer", "src_offset"),
                      values.Row("dst_buffer", "dst_offset")};
    case Api::clEnqueueReadBufferRect:
      return Transfer{values.Rectangle("buffer", "buffer")};
    case Api::clEnqueueWriteBufferRect:
      return Transfer{{}, values.Rectangle("buffer", "buffer")};
    case Api::clEnqueueCopyBufferRect:
      return Transfer{values.Rectangle("src_buffer", "src"), values.Rectangle("dst_buffer", "dst")};
    case Api::clEnqueueReadImage:
    case Api::clEnqueueMapImage:
      return Transfer{values.Pixels("image", "origin")};
    case Api::clEnqueueWriteImage:
    case Api::clEnqueueFillImage:
      return Transfer{{}, values.Pixels("image", "origin"), pattern};
    case Api::clEnqueueCopyImage:
      return Transfer{values.Pixels("src_image", "src_origin"),
                      values.Pixels("dst_image", "dst_origin")};
    case Api::clEnqueueCopyImageToBuffer:
      return Transfer{values.Pixels("src_image", "src_origin"),
                      values.Row("dst_buffer", "dst_offset")};
    case Api::clEnqueueCopyBufferToImage:
      return Transfer{values.Row("src_buffer", "src_offset"),
                      values.Pixels("dst_image", "dst_origin")};
    case Api::clEnqueueSVMMap:
      return Transfer{values.Row("svm_ptr")};
    case Api::clEnqueueSVMMemFill:
      return Transfer{{}, values.Row("svm_ptr"), pattern};
    case Api::clEnqueueSVMMemcpy:
      return Transfer{values.Row("src_ptr"), values.Row("dst_ptr")};
    default:
      return std::nullopt;
  }
}

bool LeavesContentsAlone(Api api) {
  switch (api) {
    case Api::clEnqueueMarker:
    case Api::clEnqueueMarkerWithWaitList:
    case Api::clEnqueueBarrier:
    case Api::clEnqueueBarrierWithWaitList:
    case Api::clEnqueueWaitForEvents:
    case Api::clEnqueueUnmapMemObject:
    case Api::clEnqueueSVMUnmap:
    case Api::clEnqueueSVMFree:
    case Api::clEnqueueMigrateMemObjects:
    case Api::clEnqueueMigrateMemObjectEXT:
    case Api::clEnqueueSVMMigrateMem:
      return true;
    default:
      return false;
  }
}

}  // namespace

decltype(Step::work) WorkOfTransfer(const Command& command, const rec::Enqueue& record) {
  if (LeavesContentsAlone(record.api)) return {};
  const std::string name(InfoOf(record.api).name);
  if (record.api == Api::clEnqueueNativeKernel) {
    return Unsupported{name + " runs a function of the program itself"};
  }
  std::optional<Transfer> transfer = TransferOf(record.api, Values(command, record));
  if (!transfer) return Unsupported{name + " does work that the trace does not describe"};
  if (transfer->source.memory == 0 && transfer->target.memory == 0) {
    return Unsupported{name + " uses no memory object that the trace defines"};
  }
  return std::move(*transfer);
}

}  // namespace clwatch::replay
