#include <fmt/format.h>
#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "cli/job.hpp"
#include "cli/manual.hpp"
#include "core/blas_session.hpp"
#include "hdf5/library.hpp"

namespace lgm::cli {
namespace {

/// Before `main`, OpenBLAS starts a thread for each core. Each needs 128 MB of address space, and hangs if it cannot
/// get it. lgm never uses those threads, so under a memory limit it re-executes itself without them.
void restart_without_blas_threads(char** words) {
  constexpr const char* kVariable = "OPENBLAS_NUM_THREADS";
  const char* threads = std::getenv(kVariable);
  if (!has_process_limit() || (threads != nullptr && std::string_view(threads) == "1")) return;
  std::error_code ignored;
  setenv(kVariable, "1", 1);
  execv(std::filesystem::read_symlink("/proc/self/exe", ignored).c_str(), words);
}

ExitStatus run_program(const Strings& words) {
  std::vector commands{train_command(),    select_command(),  resume_command(),  predict_command(),
                       evaluate_command(), effects_command(), anova_command(),   certify_command(),
                       inspect_command(),  convert_command(), simulate_command()};
  for (Command& command : commands) command.options.push_back(job_group());
  if (words.empty()) {
    fmt::print(stderr, "{}", overview(commands));
    return kBadInput;
  }
  const auto found = std::ranges::find(commands, words[0] == "help" ? words.back() : words[0], &Command::name);
  const Command* command = found == commands.end() ? nullptr : &*found;
  if (words[0] == "--version") {
    fmt::print("lgm {}\n", LGM_VERSION);
  } else if (words[0] == "--man-page" || words[0] == "--bash-completion") {
    fmt::print("{}", (words[0] == "--man-page" ? man_page : bash_completion)(commands));
  } else if (words[0] == "help" || contains(words, "--help") || contains(words, "-h")) {
    fmt::print("{}", command != nullptr ? help_for(*command) : overview(commands));
  } else {
    return run_as_job(command, words);
  }
  return kFinished;
}

}  // namespace
}  // namespace lgm::cli

int main(int argc, char** argv) try {
  lgm::cli::restart_without_blas_threads(argv);
  const lgm::BlasSession blas;
  lgm::hdf5::own_library();
  // Every step frees and allocates the same few matrices. Keeping that memory spares its page faults.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 256 << 20);
  // A thread's own arena takes 64 MB of address space whenever it starts, which can be after a check of what is left.
  if (lgm::has_process_limit()) mallopt(M_ARENA_MAX, 1);
  return lgm::cli::run_program({argv + 1, argv + argc});
} catch (const std::exception& error) {
  std::fprintf(stderr, "lgm: %s\n", error.what());
  return lgm::cli::kFailed;
}
