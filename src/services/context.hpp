// A service is one thing that a user can ask for. It takes plain data and returns plain data, prints nothing, and is
// collective unless it says otherwise. The command line and the C++ library only parse, call and show.
#pragma once

#include "spec/fields.hpp"
#include "train/leg.hpp"

namespace lgm::services {

struct Context {
  Cluster& cluster;  ///< To cancel a service, call `cluster.stop().ask`.
  Observer& observer;
  int threads = 1;
  std::string* run_image = nullptr;  ///< A fit without a run file leaves the bytes of one here, on the root.
};

/// Data for a model that is already fitted. Settings that are not given default to those of training.
struct Data {
  Strings files;
  Reading reading;
  std::optional<Missing> missing;
  std::optional<double> memory;  ///< In bytes, as --memory.
  DataView view;                 ///< If it is not empty, it takes the place of the files.
  // These three are for a topic model.
  Strings metadata = {};
  std::optional<std::string> text = {};
  bool is_in_lines = false;
};

inline const Option kThreadsOption{"threads", "N", "threads in each rank (1); give mpirun --bind-to none"};
inline const Option kMemoryOption{
    "memory", "SIZE", "for a rank's rows, as 512M or 2G; beyond it HDF5 is streamed (half of what the rank may use)"};

inline int threads_of(const Arguments& arguments) {
  return static_cast<int>(arguments.read("threads", &Value::whole, 1, 4096).value_or(1));
}

}  // namespace lgm::services
