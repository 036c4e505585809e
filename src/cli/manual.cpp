#include "cli/manual.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "cli/command_line.hpp"

namespace lgm::cli {
namespace {

constexpr const char* kPurpose =
    "trains Bayesian GLMs, sparse Gaussian processes and topic models, alone or under mpirun";
constexpr const char* kExitStatus =
    "0 finished; 2 bad usage or input; 75 stopped, and can be resumed; 1 any other failure.";

std::string roff(std::string_view text) {
  std::string escaped = "\\&";  // So that a line may start with a dot.
  for (const char c : text) {
    switch (c) {
      case '\\': escaped += "\\e"; break;
      case '-': escaped += "\\-"; break;
      case '\'': escaped += "\\(aq"; break;
      default: escaped += c;
    }
  }
  return escaped;
}

std::string man_section(const Command& command) {
  std::string text = fmt::format(".SH lgm {0}\n\\fBlgm {0}\\fR {1}\n", command.name, roff(command.usage));
  for (const OptionGroup& group : command.options) {
    text += fmt::format(".SS {}\n", roff(group.title));
    for (const Option& option : group.options) {
      text += fmt::format(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}\n", roff("--" + option.name), option.value_name,
                          roff(option.help));
    }
  }
  return text + fmt::format(".SS Examples\n.nf\n{}.fi\n", roff(command.examples));
}

/// The cases of one command, on "COMMAND PREVIOUS-WORD". An option without a case is followed by another option.
std::string completion_cases(const Command& command) {
  std::string text;
  Strings all{"--help"};
  for (const OptionGroup& group : command.options) {
    for (const Option& option : group.options) {
      all.push_back("--" + option.name);
      if (option.arity() == Arity::flag) continue;
      text += fmt::format("    '{} --{}') words='{}' ;;\n", command.name, option.name, fmt::join(option.choices, " "));
    }
  }
  return text + fmt::format("    '{} '*) [[ $2 == -* ]] && words='{}' ;;\n", command.name, fmt::join(all, " "));
}

}  // namespace

std::string overview(const std::vector<Command>& commands) {
  std::string text = fmt::format("lgm {}.\n\nCommands:\n", kPurpose);
  for (const Command& command : commands) text += fmt::format("  {:<10}{}\n", command.name, command.summary);
  return text + fmt::format(R"(
Example:
  mpirun -n 2 lgm train --data train.csv --target y --model gp --out run.h5
  lgm predict run.h5 --data new.csv --out predictions.csv

`lgm COMMAND --help` lists a command's options. --version, --man-page and --bash-completion print what they name.
Exit status: {}
)",
                            kExitStatus);
}

std::string help_for(const Command& command) {
  return fmt::format("Usage: lgm {} {}\n\nlgm {}: {}.\n{}\nExamples:\n{}", command.name, command.usage, command.name,
                     command.summary, describe_options(command.options), command.examples);
}

std::string man_page(const std::vector<Command>& commands) {
  std::string text = fmt::format(
      ".TH LGM 1 \"\" \"lgm {}\"\n.ad l\n.nh\n.SH NAME\nlgm \\- {}\n.SH SYNOPSIS\n"
      "[\\fBmpirun \\-n\\fR \\fIRANKS\\fR] \\fBlgm\\fR \\fICOMMAND\\fR [\\fIOPTIONS\\fR]\n.SH DESCRIPTION\n"
      "Results go to standard output, and progress to standard error. A default stands in parentheses.\n",
      LGM_VERSION, kPurpose);
  for (const Command& command : commands) text += fmt::format(".TP\n.B {}\n{}\n", command.name, roff(command.summary));
  text += fmt::format(".SH EXIT STATUS\n{}\n", kExitStatus);
  for (const Command& command : commands) text += man_section(command);
  return text + ".SH SEE ALSO\n.BR mpirun (1),\nand the manual in share/doc/lgm.\n";
}

std::string bash_completion(const std::vector<Command>& commands) {
  Strings names;
  std::string cases;
  for (const Command& command : commands) {
    names.push_back(command.name);
    cases += completion_cases(command);
  }
  return fmt::format(R"sh(# shellcheck shell=bash
# Completion for lgm. Where it offers nothing, bash offers files.
_lgm() {{
  local words=''
  ((COMP_CWORD == 1)) && words='{} --help --version'
  ((COMP_CWORD > 1)) && case "${{COMP_WORDS[1]}} $3" in
{}  esac
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$2")
}}
complete -o default -F _lgm lgm
)sh",
                     fmt::join(names, " "), cases);
}

}  // namespace lgm::cli
