// The lists of files that options such as --data name.
#pragma once

#include "core/spec.hpp"

namespace lgm {

/// Each folder is replaced by its parts, in the order of their names. Refuses what is neither a file nor a folder.
Strings list_files(const Strings& paths);
/// The data files in a folder, unsorted and unchecked. It is empty if the path is not a folder.
Strings parts_of(const std::string& folder);
/// Refuses what is not an ordinary file.
void require_file(const std::string& path);

/// Refuses files whose rows are likely to count twice, unless --keep-all-rows is given.
void require_distinct_rows(const Strings& files, const Reading& reading);

/// Refuses a reading option that applies to none of the files.
void require_effect(const Reading& reading, const Strings& paths);

}  // namespace lgm
