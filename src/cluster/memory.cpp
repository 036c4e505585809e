#include "cluster/memory.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <mutex>
#include <utility>

#include "core/error.hpp"

// Null unless the BLAS is OpenBLAS.
extern "C" {
[[gnu::weak]] void* blas_memory_alloc(int);
[[gnu::weak]] void blas_memory_free(void*);
}

namespace lgm {
namespace {

MemoryBudget& memory_cap() {
  static thread_local MemoryBudget cap;
  return cap;
}

std::string in_units(double bytes) {
  return bytes < 1e9 ? fmt::format("{:.0f} MB", bytes / 1e6)
                     : fmt::format("{:.{}f} GB", bytes / 1e9, bytes < 1e11 ? 1 : 0);
}

/// What a limit of this process leaves beyond the bytes that it has in use.
template <class Resource>
double left_under(Resource resource, double in_use) {
  rlimit limit{};
  if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return kInfinity;
  return std::max(0.0, static_cast<double>(limit.rlim_cur) - in_use);
}

}  // namespace

std::string MemoryBudget::describe() const {
  constexpr std::array kSources{"its machine allows it", "its cgroup, which Slurm's --mem sets, allows it",
                                "ulimit -v leaves it", "ulimit -d leaves it"};
  return fmt::format("{} {}", kSources.at(static_cast<std::size_t>(limit)), in_units(bytes));
}

void MemoryBudget::require(double needed, const std::string& what, const std::string& remedy) const {
  if (needed > bytes) refuse("{} needs about {} on one rank, and {}.\n{}", what, in_units(needed), describe(), remedy);
}

MemoryCap::MemoryCap(MemoryBudget most) : before_(std::exchange(memory_cap(), most)) {}
MemoryCap::~MemoryCap() { memory_cap() = before_; }

bool has_process_limit() { return std::min(left_under(RLIMIT_AS, 0), left_under(RLIMIT_DATA, 0)) < kInfinity; }

void reserve_blas_workspace(int threads) {
  constexpr double kBufferBytes = 136e6;  // 128 MiB and a margin.
  constexpr double kSpareBytes = 16e6;    // HDF5 crashes if it cannot allocate while it starts.
  static std::mutex reserving;
  const std::scoped_lock lock(reserving);
  static int reserved = 0;
  if (blas_memory_alloc == nullptr || threads <= reserved || !has_process_limit()) return;
  memory_budget().require((threads - reserved) * kBufferBytes + kSpareBytes, "the workspace of OpenBLAS",
                          "Raise that limit, or use fewer --threads.");
  std::vector<void*> buffers(threads);
  for (void*& buffer : buffers) buffer = blas_memory_alloc(0);
  for (void* buffer : buffers) blas_memory_free(buffer);  // OpenBLAS keeps it for the next call.
  reserved = threads;
}

double control_group_limit(const std::filesystem::path& root) {
  double least = kInfinity;
  std::ifstream groups(root / "proc/self/cgroup");
  // A line is NUMBER:CONTROLLERS:PATH, and version 2 names no controller.
  for (std::string number, controllers, path;
       std::getline(groups, number, ':') && std::getline(groups, controllers, ':') && std::getline(groups, path);) {
    if (!controllers.empty() && controllers.find("memory") == std::string::npos) continue;
    for (std::filesystem::path group = std::filesystem::path(path).relative_path();; group = group.parent_path()) {
      const char* name = controllers.empty() ? "memory.max" : "memory.limit_in_bytes";
      if (double bytes = 0; std::ifstream(root / "sys/fs/cgroup" / controllers / group / name) >> bytes)
        least = std::min(least, bytes);
      if (group.empty()) break;
    }
  }
  return least;
}

MemoryBudget memory_budget(int sharers) {
  const auto page = static_cast<double>(sysconf(_SC_PAGESIZE));
  std::array<double, 6> pages{};  // The first counts the address space, and the last the data segment.
  std::ifstream in_use("/proc/self/statm");
  for (double& count : pages) in_use >> count;

  using enum MemoryBudget::Limit;
  return std::min({MemoryBudget{static_cast<double>(sysconf(_SC_PHYS_PAGES)) * page / sharers, machine},
                   {control_group_limit() / sharers, control_group},
                   {left_under(RLIMIT_AS, pages.front() * page), address_space},
                   {left_under(RLIMIT_DATA, pages.back() * page), data_segment},
                   memory_cap()},
                  [](const MemoryBudget& a, const MemoryBudget& b) { return a.bytes < b.bytes; });
}

}  // namespace lgm
