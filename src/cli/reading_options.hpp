// The options of every command that reads data files.
#pragma once

#include "cli/arguments.hpp"
#include "core/options.hpp"
#include "data/load.hpp"

namespace lgm::cli {

OptionGroup reading_group();
inline const OptionSpec kMemoryOption{
    "memory", "SIZE", "for a rank's rows, as 512M or 2G; beyond it HDF5 is streamed (half of what the rank may use)"};
inline const OptionSpec kMissingOption{
    "missing", "RULE", "error, drop or impute (as in training)", {"error", "drop", "impute"}};

/// Sets what the arguments give, and refuses what applies to none of the files.
void amend_reading(Options& options, const Arguments& arguments);

/// The files that an option names, with each folder's parts in its place.
Strings files_of(const Value& value);
/// In bytes; 0 if it is not given.
double memory_of(const Arguments& arguments);

/// The --data of a command that uses a run trained with these options.
Input input_of(const Arguments& arguments, const Options& trained);

}  // namespace lgm::cli
