// What a Cluster needs of MPI. Only cluster/mpi links to that, so all else also works on a machine without it.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>
#include "core/types.hpp"

namespace lgm {

/// How many values go to each rank and come from each in an exchange.
struct Traffic {
  std::vector<Index> sent;
  std::vector<Index> received;
};

/// The type of the values of a reduction, and how two of them are combined.
enum class Reduction { least_index, sum_of_indices, sum_of_unsigned, sum_of_doubles, largest_double, exact_sum };

/// The transfers between the ranks of a Cluster. All but `rank`, `size`, `send` and `receive` are collective. One that
/// takes `when_ready` calls it after its last allocation, and before anything travels.
class Transport {
 public:
  using Ready = std::function<void()>;

  virtual ~Transport() = default;
  [[nodiscard]] virtual int rank() const = 0;
  [[nodiscard]] virtual int size() const = 0;

  virtual void barrier() = 0;
  virtual int ranks_on_this_machine() = 0;
  virtual void broadcast(std::span<char> bytes, int from) = 0;
  /// It works in place. With `is_for_root`, the other ranks keep their own values.
  virtual void reduce(Reduction how, void* values, Index count, bool is_for_root) = 0;
  /// `sizes` has the length of each rank's bytes.
  virtual Strings gather_all(const std::string& bytes, const std::vector<Index>& sizes, const Ready& when_ready) = 0;
  virtual void send_to_root(const std::string& bytes) = 0;
  /// `bytes` has the capacity for them already.
  virtual void receive(std::string& bytes, int from) = 0;
  /// Fills in `traffic.received`, which has its length already.
  virtual void exchange_counts(Traffic& traffic) = 0;
  virtual void exchange(const Traffic& traffic, Index bytes_each, const void* sent, void* received,
                        const Ready& when_ready) = 0;
};

/// One rank, which needs no MPI.
std::unique_ptr<Transport> serial_transport();

}  // namespace lgm
