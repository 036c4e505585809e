// On two ranks: sends more values in one exchange than an int can count, and checks them. It needs 5 GB.
#include <cstdint>
#include <iostream>

#include "cluster/cluster.hpp"
#include "cluster/mpi/mpi_session.hpp"

int main() try {
  using lgm::Index;
  constexpr Index kLong = (Index{1} << 31) + 1000;
  constexpr Index kPeriod = 251;  // It divides no piece's length, so pieces in a wrong order would show.
  const lgm::MpiSession session;
  lgm::Stop stop;
  lgm::Cluster cluster(stop, lgm::MpiSession::world());

  std::vector<std::uint8_t> values(cluster.is_root() ? 5 + kLong : 0);
  std::uint8_t* sent = values.data();
  for (Index i = 0, end = std::ssize(values); i < end; i += 97) sent[i] = i % kPeriod;
  values = cluster.exchange(
      cluster.plan_exchange(cluster.is_root() ? std::vector<Index>{5, kLong} : std::vector<Index>(2)), values);

  const Index first = cluster.is_root() ? 0 : 5;
  Index wrong = std::ssize(values) == (cluster.is_root() ? 5 : kLong) ? 0 : 1;
  for (Index i = 97; wrong == 0 && i < first + std::ssize(values); i += 97)
    wrong += values[i - first] == i % kPeriod ? 0 : 1;
  return static_cast<int>(wrong);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
