#include "cluster/mpi/mpi_session.hpp"
#include "cluster/mpi/mpi_transport.hpp"

#include <fmt/format.h>
#include <mpi.h>

#include <array>
#include <cstdlib>

namespace lgm {
namespace {

/// A launcher, with the variables in which it tells a process the job's size and its rank.
struct Launcher {
  const char* name;
  const char* size;
  const char* rank;
};
constexpr std::array kLaunchers{
    Launcher{"the mpiexec of MPICH or Intel MPI, or srun --mpi=pmi2", "PMI_SIZE", "PMI_RANK"},
    Launcher{"the mpirun of Open MPI", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK"}};

int number_in(const char* variable) {
  const char* text = std::getenv(variable);
  return text == nullptr ? 0 : std::atoi(text);
}

std::string name_of_mpi() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  MPI_Get_library_version(text.data(), &length);
  const std::string all = text.data();
  return all.substr(0, all.find_first_of(",\n"));
}

}  // namespace

MpiSession::MpiSession(bool for_watchdog) {
  const auto is_set = [](const char* name) { return std::getenv(name) != nullptr; };
  const bool has_open_mpi_launcher = is_set("OMPI_COMM_WORLD_SIZE") || is_set("PMIX_RANK");
  if (!has_open_mpi_launcher && !(is_set("PMI_RANK") && is_set("SLURM_STEP_ID"))) {
    // Alone, Open MPI then needs neither ssh nor a network, and starts eight times sooner.
    setenv("OMPI_MCA_ess_singleton_isolated", "1", 0);
    setenv("OMPI_MCA_pml", "ob1", 0);
    // All lone processes of a user would share one temporary folder, and each remove it under the others.
    setenv("OMPI_MCA_orte_create_session_dirs", "0", 0);
  }
  const bool is_alone = !has_open_mpi_launcher && !is_set("PMI_RANK");
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, for_watchdog && !is_alone ? MPI_THREAD_MULTIPLE : MPI_THREAD_FUNNELED, &provided);

  int size = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  for (const Launcher& launcher : kLaunchers) {
    if (size > 1 || number_in(launcher.size) <= 1) continue;
    foreign_launcher_ = {fmt::format("{} started {} processes, but they cannot reach each other, because lgm was built "
                                     "with {}.\nUse the launcher of that MPI, or build lgm with this one.",
                                     launcher.name, number_in(launcher.size), name_of_mpi()),
                         number_in(launcher.rank) == 0};
  }
}

MpiSession::~MpiSession() { MPI_Finalize(); }

std::unique_ptr<Transport> MpiSession::world() { return mpi_transport(MPI_COMM_WORLD); }

}  // namespace lgm
