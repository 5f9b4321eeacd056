#include "loden/core/place.h"

#include <array>
#include <atomic>
#include <charconv>
#include <mutex>
#include <ostream>
#include <string>

#include "loden/core/backend.h"
#include "loden/core/cpu/cpu_backend.h"
#include "loden/core/error.h"
#include "loden/core/fork.h"
#include "loden/core/plugin.h"

namespace loden {
namespace {

// The back ends in use, each made at the first mention of its name and never destroyed.
class BackendTable {
 public:
  struct Entry {
    std::string name;
    Backend* backend = nullptr;
    uint32_t fork_generation = 0;
  };

  static BackendTable& Get() {
    static auto* table = new BackendTable;
    return *table;
  }

  int size() const { return size_; }
  const Entry& operator[](int index) const { return entries_[index]; }

  int IndexOf(std::string_view name) {
    if (const int index = Find(name); index >= 0) return index;
    const BackendFactory& factory = FindFactory(name);
    const std::lock_guard lock(PerProcess<Additions>().mutex);
    if (const int index = Find(name); index >= 0) return index;
    std::unique_ptr<Backend> backend = factory();
    LODEN_REQUIRE(size_ < kMaxBackends, kOutOfRange, "more than ", kMaxBackends, " back ends");
    entries_[size_] = {std::string(name), backend.release(), ForkGeneration()};
    return size_++;
  }

 private:
  // Recursive, because one back end may be built on another.
  struct Additions {
    std::recursive_mutex mutex;
  };

  BackendTable() { entries_[0] = {"cpu", MakeCpuBackend().release()}; }

  int Find(std::string_view name) const {
    for (int index = 0; index < size_; ++index) {
      if (entries_[index].name == name) return index;
    }
    return -1;
  }

  static const BackendFactory& FindFactory(std::string_view name) {
    const BackendFactory* factory = BackendRegistry().Find(name);
    if (factory == nullptr) {
      LoadPluginsForBackend(name);
      factory = BackendRegistry().Find(name);
    }
    LODEN_REQUIRE(factory != nullptr, kNotFound, "no back end '", name, "': there are ",
                  StrJoin(BackendRegistry().Keys()), ", and no plugin libloden_", name,
                  ".so beside libloden.so");
    return *factory;
  }

  std::array<Entry, kMaxBackends> entries_;
  std::atomic<int> size_ = 1;
};

int ParseDevice(std::string_view name) {
  const size_t colon = name.find(':');
  if (colon == std::string_view::npos) return 0;
  const char* last = name.data() + name.size();
  int device = 0;
  const auto [end, error] = std::from_chars(name.data() + colon + 1, last, device);
  LODEN_REQUIRE(error == std::errc() && end == last, kInvalidArgument, "'", name,
                "' is not a place: write one like cpu, sim:0 or cuda:1");
  return device;
}

}  // namespace

Place::Place(std::string_view name) : Place(name.substr(0, name.find(':')), ParseDevice(name)) {}

Place::Place(std::string_view backend_name, int device)
    : backend_index_(BackendTable::Get().IndexOf(backend_name)), device_(device) {
  const int count = backend().DeviceCount();
  LODEN_REQUIRE(device >= 0 && device < count, kNotFound, "no device ", backend_name, ':', device,
                ": the back end finds ", count, count == 1 ? " device" : " devices");
}

std::vector<Place> Place::AllOf(std::string_view backend) {
  Place place;
  place.backend_index_ = BackendTable::Get().IndexOf(backend);
  std::vector<Place> places;
  for (; place.device() < place.backend().DeviceCount(); ++place.device_) places.push_back(place);
  return places;
}

std::string_view Place::backend_name() const { return BackendTable::Get()[backend_index_].name; }

Backend& Place::backend() const {
  const BackendTable::Entry& entry = BackendTable::Get()[backend_index_];
  LODEN_REQUIRE(entry.fork_generation == ForkGeneration() || entry.backend->traits().survives_fork,
                kDevice, *this, " was in use before fork(), so this child process cannot use it");
  return *entry.backend;
}

void ObserveHostAccess(const MemoryAccess& access) {
  const BackendTable& table = BackendTable::Get();
  for (int index = 0; index < table.size(); ++index) {
    if (Observer* observer = table[index].backend->observer()) observer->OnHostAccess(access);
  }
}

std::ostream& operator<<(std::ostream& out, Place place) {
  out << place.backend_name();
  return place.is_cpu() ? out : out << ':' << place.device();
}

}  // namespace loden
