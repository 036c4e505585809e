// Runs a command again and again, and each time has one rank throw at another of its collectives.
//   mpirun -n RANKS inject_failures COMMAND OPTIONS...
// The last line of its output counts the failures. It hangs if a rank is left waiting, and aborts if the ranks
// disagree.
#include <mpi.h>

#include <algorithm>
#include <array>
#include <iostream>
#include <utility>

#include "cli/command.hpp"
#include "cli/command_line.hpp"
#include "cli/progress.hpp"
#include "cluster/mpi/mpi_session.hpp"
#include "core/blas_session.hpp"

namespace {

/// This rank throws when that many more collectives have begun. A negative number means never.
long collectives_left = -1;
bool throws_bad_alloc = false;

}  // namespace

/// Every collective of a Cluster begins with a roll call, which is its only minimum over 64-bit integers.
int MPI_Allreduce(const void* sent, void* received, int count, MPI_Datatype type, MPI_Op op, MPI_Comm ranks) {
  if (type == MPI_INT64_T && op == MPI_MIN && collectives_left-- == 0) {
    if (throws_bad_alloc) throw std::bad_alloc();
    throw std::runtime_error("injected");
  }
  return PMPI_Allreduce(sent, received, count, type, op, ranks);
}

namespace lgm {
namespace {

void require(bool holds, const std::string& fault) {
  if (holds) return;
  std::cout << fault << std::endl;
  MPI_Abort(MPI_COMM_WORLD, 1);
}

/// The message of the failure, or nothing.
std::string run_once(const cli::Command& command, const Arguments& arguments) {
  Stop stop;
  Cluster cluster(stop, lgm::MpiSession::world());
  cli::ProgressPrinter printer(false, false);
  services::Context context{cluster, printer};
  try {
    cluster.run([&] { command.run(context, arguments); });
  } catch (const AgreedFailure& failure) {
    return failure.message;
  }
  return "";
}

void inject_failures(const Strings& words) {
  const std::array commands{cli::train_command(), cli::select_command(), cli::predict_command(),
                            cli::evaluate_command()};
  const cli::Command& command =
      commands.at(std::ranges::find(commands, words.at(0), &cli::Command::name) - commands.begin());
  const Arguments arguments =
      cli::parse_command_line({words.begin() + 1, words.end()}, command.options, command.most_runs);
  Stop stop;
  Cluster referee(stop, lgm::MpiSession::world());

  long failures = 0;
  long survived = 0;
  for (int victim = 0; victim < referee.size(); ++victim) {
    throws_bad_alloc = victim == 1;
    for (long collective = 0;; ++collective) {
      collectives_left = referee.rank() == victim ? collective : -1;
      const std::string message = run_once(command, arguments);
      const bool has_thrown = std::exchange(collectives_left, -1) < 0;
      const Strings messages = referee.gather_all(message);
      require(std::ranges::count(messages, message) == referee.size(), "the ranks disagree: " + message);
      if (referee.gather_all(has_thrown ? "thrown" : "")[victim].empty()) {
        require(message.empty(), "it fails by itself: " + message);
        break;
      }
      // The root takes a failure while it writes a checkpoint for one of the disk, and tries again.
      const bool is_named =
          message.find(throws_bad_alloc ? "rank 1 ran out of memory" : "injected") != std::string::npos;
      require(is_named || (victim == 0 && (message.empty() || message.starts_with("the ranks fell out of step"))),
              "another message: " + message);
      ++(message.empty() ? survived : failures);
    }
  }
  if (referee.is_root()) std::cout << '\n' << failures << " failures, " << survived << " survived" << std::endl;
}

}  // namespace
}  // namespace lgm

int main(int argc, char** argv) try {
  const lgm::BlasSession blas;
  const lgm::MpiSession session;
  lgm::inject_failures({argv + 1, argv + argc});
} catch (const std::exception& error) {
  std::cout << error.what() << '\n';
  return 1;
}
