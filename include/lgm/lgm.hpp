// Train, resume, predict and evaluate from C++, on rows in memory. docs/library.md has an example.
//
// MPI must be initialised. What takes a communicator is collective over it: every rank passes the same path and
// settings, and gets the same result or throws the same exception. Call from one thread at a time.
#pragma once

#include <mpi.h>

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

#pragma GCC visibility push(default)
namespace lgm {
inline namespace v1 {

/// A fault in the settings, the rows or the run file. Any other failure is a std::runtime_error.
struct BadInput : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A view of one column. Text is categorical. NaN, "" and "NA" are missing.
struct Series {
  std::string name;
  std::variant<std::span<const double>, std::span<const std::string>> values;
};

/// One rank's rows, of which there may be none. The data set is the ranks' tables in rank order.
using Table = std::vector<Series>;

/// Options of `lgm train` by name, as in {{"target", "y"}, {"model", "gp"}}. A flag takes "true" or "false".
using Settings = std::map<std::string, std::string>;

struct Outcome {
  std::string status;  ///< converged, stalled, max-iterations, or stopped by time-limit.
  std::int64_t iterations = 0;
  double objective = 0;
  std::vector<std::string> warnings;
};

/// Fits a GLM or a GP, and writes the run file from the first rank.
Outcome train(MPI_Comm ranks, const Table& rows, const std::string& run_file, const Settings& settings);

/// Continues a run on the same rows in the same order, however they are now divided among ranks.
/// It takes the settings max-iterations, time-limit, checkpoint-every and threads.
Outcome resume(MPI_Comm ranks, const Table& rows, const std::string& run_file, const Settings& settings = {});

struct Prediction {
  std::map<std::string, std::vector<double>> columns;  ///< Those of `lgm predict`.
  std::vector<std::string> warnings;
};

struct Assessment {
  std::map<std::string, double> scores;  ///< Those of `lgm evaluate`.
  std::vector<std::string> warnings;
};

/// The model in the run file of a GLM or a GP.
class Predictor {
 public:
  /// The first rank reads the file.
  Predictor(MPI_Comm ranks, const std::string& run_file);

  /// For this rank alone. The target may be absent.
  [[nodiscard]] Prediction predict(const Table& rows, const std::vector<double>& quantiles = {}) const;
  /// Over the rows of all the ranks.
  [[nodiscard]] Assessment evaluate(MPI_Comm ranks, const Table& rows) const;

 private:
  struct Contents;
  std::shared_ptr<const Contents> contents_;
};

}  // namespace v1
}  // namespace lgm
#pragma GCC visibility pop
