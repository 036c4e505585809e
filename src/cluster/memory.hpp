// The one budget against which all work checks its memory beforehand.
#pragma once

#include <filesystem>
#include <string>

#include "core/types.hpp"

namespace lgm {

struct MemoryBudget {
  enum class Limit { machine, control_group, address_space, data_segment };

  double bytes = kInfinity;
  Limit limit = Limit::machine;  ///< The tightest limit, which gave `bytes`.

  /// As in "its machine allows it 8.2 GB".
  [[nodiscard]] std::string describe() const;
  /// Refuses work that needs more. `what` is the subject of the message, and `remedy` is its last sentence.
  void require(double needed, const std::string& what, const std::string& remedy) const;
};

/// The least of the machine's memory, the limit of this process's cgroup, and what its own limits still leave it.
/// The first two are divided among `sharers` processes.
MemoryBudget memory_budget(int sharers = 1);

/// While it lives, no budget that this thread asks for exceeds the given one. It is for ranks that each do a root's
/// work.
class MemoryCap {
 public:
  explicit MemoryCap(MemoryBudget most);
  ~MemoryCap();
  MemoryCap(const MemoryCap&) = delete;
  MemoryCap& operator=(const MemoryCap&) = delete;

 private:
  MemoryBudget before_;
};

/// Whether ulimit -v or -d is set. Under those, an allocation can fail.
bool has_process_limit();

/// OpenBLAS retries a failed allocation for ever. So under a limit of the process, this has it allocate each thread's
/// buffer at once, and refuses to go on if they do not fit.
void reserve_blas_workspace(int threads);

/// The least limit of this process's cgroups and their ancestors, in version 1 or 2. Tests give another `root`.
double control_group_limit(const std::filesystem::path& root = "/");

}  // namespace lgm
