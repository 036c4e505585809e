#include "train/service.hpp"

namespace lgm {

void Service::drive(const std::function<void()>& work) {
  std::string bytes;  // An empty request ends the service.
  if (cluster_.is_root()) {
    cluster_.together([&] {
      try {
        work();
      } catch (...) {
        cluster_.broadcast(bytes);
        throw;
      }
      cluster_.broadcast(bytes);
    });
    return;
  }
  for (cluster_.broadcast(bytes); !bytes.empty(); cluster_.broadcast(bytes)) {
    try {
      serve(bytes);
    } catch (const AgreedFailure&) {
      continue;  // The root has it too, and will end the service.
    }
  }
  cluster_.together([] {});
}

void Service::announce(const std::function<std::string()>& pack) {
  if (cluster_.size() == 1) return;
  std::string bytes = pack();
  cluster_.broadcast(bytes);
}

void Service::count(Index rows_evaluated, Index of_rows, bool stop_wanted) {
  rows_evaluated_ += rows_evaluated;
  rows_in_pass_ = of_rows;
  stop_wanted_ = stop_wanted_ || stop_wanted;
}

}  // namespace lgm
