// The lists of files that options such as --data name.
#pragma once

#include "core/spec.hpp"

namespace lgm {

/// Each folder is replaced by its parts, in the order of their names. Refuses what is neither a file nor a folder.
Strings list_files(const Strings& paths);
/// The parts of a folder, in no order and with nothing refused. Anything but a folder has none.
Strings parts_of(const std::string& folder);
/// Refuses what is not an ordinary file.
void require_file(const std::string& path);

/// Warnings of files whose rows are likely to count twice.
Strings warn_of_repeats(const Strings& files);

/// Refuses a reading option that applies to none of the files.
void require_effect(const Reading& reading, const Strings& paths);

}  // namespace lgm
