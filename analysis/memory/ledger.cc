#include "analysis/memory/ledger.h"

#include <algorithm>
#include <utility>

#include "analysis/memory/timeline.h"

namespace clwatch {
namespace {

constexpr size_t kMaxAccounts = 4096, kMaxHolders = 8192, kMaxDriverFigures = 64;

void Add(Amount& amount, uint64_t bytes) {
  ++amount.count;
  amount.bytes += bytes;
}

void Subtract(Amount& amount, uint64_t bytes) {
  --amount.count;
  amount.bytes -= bytes;
}

// A holder saves its figure before its first change after a peak, so a new peak costs nothing.
void SaveForPeak(const MemoryAccount& account, MemoryHolder& holder) {
  holder.saved = account.AtPeak(holder);
  holder.saved_at_peak = account.peaks;
}

void PlotLevel(const Process& process, MemoryAccount& account) {
  account.history.Set(process.now, account.live - account.in_thinned);
}

std::string KeyOf(const Device& device) {
  return device.key.empty() ? device.name + device.pci + "#" + std::to_string(device.id)
                            : device.key;
}

// Sub-devices, and a device that is listed twice, share one memory.
std::map<std::string, const Device*> DistinctDevices(const Context& context) {
  std::map<std::string, const Device*> devices;
  for (const auto& device : context.devices) devices.emplace(KeyOf(*device), device.get());
  return devices;
}

// On a GPU these are usually staging buffers in the host's memory, until a kernel uses them.
bool StartsOnHost(const Memory& memory) {
  if ((memory.flags & rec::Memory::kInHostMemory) == 0 ||
      memory.kind == rec::Memory::Kind::kFirmware || !memory.context) {
    return false;
  }
  return std::ranges::none_of(memory.context->devices, &Device::is_cpu);
}

MemoryHolder& HolderOf(MemoryAccount& account, const Process& process, const Memory& memory) {
  std::pair key{process.index, memory.stack};
  if (account.holders.size() >= kMaxHolders && !account.holders.contains(key)) key.second = 0;
  const auto [entry, added] = account.holders.try_emplace(key);
  // An engine uses the index of a process that ended long ago again.
  if (added || entry->second.ended) {
    entry->second = {process.index, process.pid, memory.api, memory.kind,
                     process.StackOf(key.second)};
  }
  return entry->second;
}

}  // namespace

bool TakesDeviceMemory(const Memory& memory) {
  return !memory.parent && rec::TakesDeviceMemory(memory.kind);
}

MemoryAccount& MemoryLedger::Open(const Process& process, const std::string& key,
                                  const std::string& name) {
  const std::string full_key = process.host + '\n' + key;
  if (const auto known = by_key_.find(full_key); known != by_key_.end()) return *known->second;
  // Past the bound, all further devices share one account.
  if (accounts_.size() == kMaxAccounts) accounts_.push_back({.device = "other devices"});
  if (accounts_.size() > kMaxAccounts) return accounts_.back();
  accounts_.push_back({.host = process.host, .device = name});
  return *(by_key_[full_key] = &accounts_.back());
}

MemoryAccount& MemoryLedger::AccountOf(const Process& process, const Device& device) {
  auto& known = charges_[process].by_device_id;
  const auto cached = std::ranges::find(known, device.id, [](auto& entry) { return entry.first; });
  MemoryAccount& account =
      cached != known.end()
          ? *cached->second
          : Open(process, KeyOf(device), device.name.empty() ? "unknown device" : device.name);
  if (cached == known.end()) {
    if (known.size() < 64) known.emplace_back(device.id, &account);
    account.pci = device.pci;
  }
  const uint64_t given = process.settings.memory_limit;
  account.limit = {given != 0 ? given : device.memory, given != 0};
  if (account.peaks == 0) account.limit_at_peak = account.limit;
  return account;
}

MemoryAccount& MemoryLedger::AccountOf(const Process& process, const Memory& memory) {
  if (memory.device) return AccountOf(process, *memory.device);
  if (!memory.context || memory.context->devices.empty()) return AccountOf(process, Device{});
  if (memory.context->devices.size() == 1) return AccountOf(process, *memory.context->devices[0]);

  const auto devices = DistinctDevices(*memory.context);
  if (devices.size() == 1) return AccountOf(process, *devices.begin()->second);
  std::string key;
  uint64_t limit = 0;
  for (const auto& [device_key, device] : devices) {
    key += device_key + '\n';
    limit += AccountOf(process, *device).limit.bytes;
  }
  MemoryAccount& pool = Open(process, key, std::to_string(devices.size()) + " devices together");
  pool.pooled = true;
  pool.limit = {limit, process.settings.memory_limit != 0};
  return pool;
}

void MemoryLedger::Debit(const Process& process, const Memory& memory, MemoryAccount& account,
                         Charge& charge) {
  MemoryHolder& holder = HolderOf(account, process, memory);
  charge.account = &account;
  charge.holder = &holder;
  charge.debited_at = process.now;
  if (timeline_) timeline_->Allocate(process, account, memory);
  SaveForPeak(account, holder);
  Add(holder.live, charge.bytes);
  Add(holder.allocated, charge.bytes);
  if (charge.released) {
    account.pinned += charge.bytes;
  } else {
    Add(holder.unreleased, charge.bytes);
  }
  account.live += charge.bytes;
  charge.in_thinned = process.thinned;
  if (charge.in_thinned) account.in_thinned += charge.bytes;
  PlotLevel(process, account);
  if (account.live <= account.peak) return;
  account.peak = account.live;
  account.pinned_at_peak = account.pinned;
  account.peak_time = process.now;
  account.limit_at_peak = account.limit;
  ++account.peaks;
}

void MemoryLedger::Credit(const Process& process, Charge& charge, Nanos since) {
  if (!charge.account) return;
  MemoryAccount& account = *charge.account;
  if (timeline_) timeline_->Free(account, charge.bytes, std::max(since, charge.debited_at));
  SaveForPeak(account, *charge.holder);
  Subtract(charge.holder->live, charge.bytes);
  if (charge.released) {
    account.pinned -= charge.bytes;
  } else if (!charge.holder->ended) {
    Subtract(charge.holder->unreleased, charge.bytes);
  }
  account.live -= charge.bytes;
  if (std::exchange(charge.in_thinned, false)) account.in_thinned -= charge.bytes;
  PlotLevel(process, account);
}

void MemoryLedger::OnTrend(const Process& process, rec::Trend::Of what, const Device* device,
                           const Series& series) {
  if (what != rec::Trend::Of::kDeviceMemory) return;
  Series until_now = series;
  until_now.Set(process.now, 0);
  AccountOf(process, device ? *device : Device{}).history.Add(until_now);
}

void MemoryLedger::OnGap(const Process& process, bool dropped) {
  if (!dropped) return;
  for (auto& [id, charge] : charges_[process].by_id) {
    if (!std::exchange(charge.in_thinned, false)) continue;
    charge.account->in_thinned -= charge.bytes;
    PlotLevel(process, *charge.account);
  }
}

void MemoryLedger::OnCreated(const Process& process, const Object& object) {
  if (const auto* device = object.As<Device>()) AccountOf(process, *device);
  const auto* memory = object.As<Memory>();
  if (!memory || memory->handle == 0 || !TakesDeviceMemory(*memory)) return;
  Charges& charges = charges_[process];
  const auto [entry, added] = charges.by_id.try_emplace(memory->id, Charge{.bytes = memory->size});
  if (!added) return;
  Charge& charge = entry->second;
  if (!StartsOnHost(*memory)) Debit(process, *memory, AccountOf(process, *memory), charge);
  charge.movable = !charge.account || charge.account->pooled;
  charges.movable += charge.movable;
}

void MemoryLedger::OnReleased(const Process& process, const Object& object) {
  if (!object.As<Memory>()) return;
  auto& charges = charges_[process].by_id;
  const auto entry = charges.find(object.id);
  if (entry == charges.end() || entry->second.released) return;
  Charge& charge = entry->second;
  charge.released = true;
  if (!charge.account) return;
  charge.account->pinned += charge.bytes;
  Subtract(charge.holder->unreleased, charge.bytes);
}

void MemoryLedger::Destroy(const Process& process, const Object& object, Nanos since) {
  if (!object.As<Memory>()) return;
  Charges& charges = charges_[process];
  auto entry = charges.by_id.extract(object.id);
  if (!entry) return;
  Credit(process, entry.mapped(), since);
  charges.movable -= entry.mapped().movable;
}

void MemoryLedger::OnEnqueue(const Process& process, const Command& command, const rec::Enqueue&) {
  Charges& charges = charges_[process];
  if (charges.movable == 0 || command.shape->kind != rec::CommandKind::kKernel) return;
  const Device* device = command.queue->device.get();
  for (const Use& use : command.uses) {
    const Memory& memory = use.memory->parent ? *use.memory->parent : *use.memory;
    const auto entry = charges.by_id.find(memory.id);
    if (entry == charges.by_id.end()) continue;
    Charge& charge = entry->second;
    if (!charge.movable || charge.device == device) continue;
    if (charge.holder) Subtract(charge.holder->allocated, charge.bytes);
    Credit(process, charge, process.now);
    Debit(process, memory, AccountOf(process, *device), charge);
    charge.device = device;
  }
}

void MemoryLedger::OnEnd(const Process& process) {
  const Nanos since = process.exiting_since != 0 ? process.exiting_since : process.now;
  for (auto& [id, charge] : charges_[process].by_id) {
    if (!charge.account) continue;
    charge.holder->ended = true;
    Credit(process, charge, since);
  }
  charges_[process] = {};
  for (MemoryAccount& account : accounts_) {
    for (auto holder = account.holders.lower_bound({process.index, 0});
         holder != account.holders.end() && holder->first.first == process.index; ++holder) {
      holder->second.ended = true;
    }
    // A monitor sees any number of processes.
    if (account.holders.size() > kMaxHolders / 2) {
      std::erase_if(account.holders, [](const auto& holder) { return holder.second.ended; });
    }
  }
}

void MemoryLedger::OnOtherRecord(const Process& process, const Record& record) {
  if (record.type != RecordType::kDriverMemory) return;
  const auto reading = record.As<rec::DriverMemory>();
  const Device* device = nullptr;
  for (const auto& candidate : process.devices) {
    if (!candidate->pci.empty() && candidate->pci == reading.device) device = candidate.get();
  }
  // Many drivers do not tell their address, but a lone GPU leaves no doubt.
  const Device* lone = process.devices.size() == 1 ? process.devices[0].get() : nullptr;
  if (!device && lone && lone->pci.empty() && !lone->is_cpu) device = lone;
  if (!device) return;

  std::vector<DriverFigure>& figures = AccountOf(process, *device).driver;
  const uint32_t pid = reading.whole_device ? 0 : process.pid;
  auto figure = std::ranges::find_if(figures, [&](const DriverFigure& known) {
    return known.source == reading.source && known.device == reading.device && known.pid == pid;
  });
  if (figure == figures.end()) {
    if (figures.size() == kMaxDriverFigures) figures.erase(figures.begin());
    figure = figures.insert(figures.end(),
                            {std::string(reading.source), std::string(reading.device), pid});
  }
  figure->used = reading.used;
  figure->peak = std::max(figure->peak, reading.used);
  figure->total = reading.total;
}

}  // namespace clwatch
