#include <fmt/format.h>
#include <malloc.h>

#include <algorithm>

#include "cli/job.hpp"
#include "core/linalg.hpp"
#include "core/options.hpp"

namespace lgm::cli {
namespace {

std::string overview(const std::vector<Command>& commands) {
  std::string text =
      "lgm trains Bayesian GLMs, sparse Gaussian processes and topic models, alone or under mpirun.\n\nCommands:\n";
  for (const Command& command : commands) text += fmt::format("  {:<10}{}\n", command.name, command.summary);
  return text + R"(
Example:
  mpirun -n 2 lgm train --data train.csv --target y --model gp --out run.h5
  lgm predict run.h5 --data new.csv --out predictions.csv

`lgm COMMAND --help` lists a command's options.
Exit status: 0 finished; 2 bad usage or input; 75 stopped, and can be resumed; 1 any other failure.
)";
}

std::string help_for(const Command& command) {
  return fmt::format("Usage: lgm {} {}\n\nlgm {}: {}.\n{}\nExamples:\n{}", command.name, command.usage, command.name,
                     command.summary, describe_options(command.options), command.examples);
}

ExitStatus run_program(const Strings& words) {
  std::vector commands{train_command(),   select_command(),  resume_command(),  predict_command(), evaluate_command(),
                       certify_command(), inspect_command(), convert_command(), simulate_command()};
  for (Command& command : commands) command.options.push_back(job_group());
  if (words.empty()) {
    fmt::print(stderr, "{}", overview(commands));
    return kBadInput;
  }
  const auto found = std::ranges::find(commands, words[0] == "help" ? words.back() : words[0], &Command::name);
  const Command* command = found == commands.end() ? nullptr : &*found;
  if (words[0] == "--version") {
    fmt::print("lgm {}\n", LGM_VERSION);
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
  lgm::use_serial_blas();
  // Every step frees and allocates the same few matrices. Keeping that memory spares its page faults.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 256 << 20);
  return lgm::cli::run_program({argv + 1, argv + argc});
} catch (const std::exception& error) {
  std::fprintf(stderr, "lgm: %s\n", error.what());
  return lgm::cli::kFailed;
}
