#include "data/formats/source.hpp"

#include "data/files.hpp"
#include "data/formats/csv_file.hpp"
#include "data/formats/hdf5_file.hpp"
#include "data/formats/libsvm_file.hpp"
#include "hdf5/table.hpp"

namespace lgm {

std::pair<Index, Index> Share::of(Index count) const {
  __extension__ using Wide = __int128;
  return {static_cast<Index>(Wide{count} * from / size), static_cast<Index>(Wide{count} * to / size)};
}

std::unique_ptr<Source> open_source(const std::string& path, const Reading& reading, const Numbered& numbered) {
  require_file(path);
  if (hdf5::is_hdf5(path)) return open_hdf5(path, reading.datasets, numbered);
  const Top top = read_top(path, reading);
  if (reading.delimiter.empty() && reading.quotes.empty() && is_libsvm(top.text, numbered.end > 0 && !top.text.empty()))
    return open_libsvm(path, top, reading);
  return std::make_unique<CsvFile>(path, top, reading);
}

}  // namespace lgm
