#include <cstdio>
#include <set>
#include <string>

#include "shim/opencl/objects.h"
#include "shim/videocore/path.h"

namespace clwatch::shim::opencl {
namespace {

// Only advertised questions are asked: a refusal could reach the program's error callback.
std::string PciAddress(const Driver& driver, cl_device_id device) {
  const auto extensions =
      driver.AskAll<Api::clGetDeviceInfo, std::string>(device, CL_DEVICE_EXTENSIONS);
  const auto has = [&](const char* name) { return extensions.find(name) != std::string::npos; };
  cl_device_pci_bus_info_khr pci{};
  if (has("cl_khr_pci_bus_info")) {
    pci = driver.Ask<Api::clGetDeviceInfo, decltype(pci)>(device, CL_DEVICE_PCI_BUS_INFO_KHR);
  } else if (has("cl_nv_device_attribute_query")) {
    constexpr cl_uint kBus = 0x4008, kSlot = 0x4009;
    const auto slot = driver.Ask<Api::clGetDeviceInfo, cl_uint>(device, kSlot);
    pci = {0, driver.Ask<Api::clGetDeviceInfo, cl_uint>(device, kBus), slot >> 3, slot & 7};
  } else if (has("cl_amd_device_attribute_query")) {
    constexpr cl_uint kTopology = 0x4037;
    const auto raw = driver.Ask<Api::clGetDeviceInfo, std::array<uint8_t, 24>>(device, kTopology);
    if (raw[0] != 1) return {};
    pci = {0, raw[21], raw[22], raw[23]};
  } else {
    return {};
  }
  char text[48];
  std::snprintf(text, sizeof text, "%04x:%02x:%02x.%x", pci.pci_domain, pci.pci_bus, pci.pci_device,
                pci.pci_function);
  return text;
}

// Its place among its platform's devices, which tells two cards of one model apart.
size_t IndexOf(const Driver& driver, cl_platform_id platform, cl_device_id device) {
  std::array<cl_device_id, 64> all{};
  driver.Call<Api::clGetDeviceIDs>(platform, CL_DEVICE_TYPE_ALL, all.size(), all.data(), nullptr);
  return (std::ranges::find(all, device) - all.begin()) % all.size();
}

bool IsNew(const Session& session, cl_device_id device) {
  const std::lock_guard lock(ForkMutex());
  static auto& known = *new std::set<std::pair<const Session*, cl_device_id>>;
  return known.emplace(&session, device).second;
}

}  // namespace

void DefineDevice(Invocation& call, cl_device_id device) {
  if (!IsNew(call.session(), device)) return;
  videocore::NoticeOpenClDevice(call.session());
  const Driver& driver = call.driver;
  const auto text = [&](cl_uint what) {
    return driver.AskAll<Api::clGetDeviceInfo, std::string>(device, what);
  };
  const auto number = [&](cl_uint what) {
    return driver.Ask<Api::clGetDeviceInfo, cl_ulong>(device, what);
  };
  const auto platform =
      driver.Ask<Api::clGetDeviceInfo, cl_platform_id>(device, CL_DEVICE_PLATFORM);
  const auto platform_name =
      driver.AskAll<Api::clGetPlatformInfo, std::string>(platform, CL_PLATFORM_NAME);
  const std::string name = text(CL_DEVICE_NAME);
  const std::string pci = PciAddress(driver, device);
  const std::string key = !pci.empty() ? pci
                                       : platform_name + "/" + name + "/" +
                                             std::to_string(IndexOf(driver, platform, device));
  call.Define(rec::Device{ToHandle(device), name, text(CL_DEVICE_VENDOR), text(CL_DEVICE_VERSION),
                          text(CL_DRIVER_VERSION), platform_name, number(CL_DEVICE_TYPE),
                          number(CL_DEVICE_GLOBAL_MEM_SIZE), number(CL_DEVICE_MAX_MEM_ALLOC_SIZE),
                          pci, key});
}

}  // namespace clwatch::shim::opencl
