#include "data/table_writer.hpp"

#include <cstring>

#include "data/csv_writer.hpp"
#include "hdf5/table.hpp"

namespace lgm {

void write_table(Cluster& cluster, const OutputPath& path, const Strings& names, Index rounds,
                 const std::function<Matrix(Index)>& make_rows) {
  if (!path.name().ends_with(".h5"))
    return write_csv(cluster, path, names, rounds, [&](Index round) { return csv_lines(make_rows(round)); });
  std::vector<hdf5::Field> fields;
  for (const std::string& name : names) fields.push_back({name});
  std::unique_ptr<hdf5::TableWriter> writer;
  cluster.together([&] {
    if (cluster.is_root()) writer = std::make_unique<hdf5::TableWriter>(path, fields);
  });
  for (Index round = 0; round < rounds; ++round) {
    Matrix rows;
    cluster.together([&] { rows = make_rows(round); });
    cluster.stream_to_root({reinterpret_cast<const char*>(rows.data()), entries(rows).size_bytes()},
                           [&](const std::string& bytes) {
                             const std::size_t each = bytes.size() / names.size();
                             if (each == 0) return;
                             std::vector columns(names.size(), std::vector<double>(each / sizeof(double)));
                             for (std::size_t c = 0; c < names.size(); ++c)
                               std::memcpy(columns[c].data(), bytes.data() + c * each, each);
                             writer->append(columns, {});
                           });
  }
  cluster.together([&] {
    if (writer) writer->commit(std::vector<Strings>(names.size()));
  });
}

}  // namespace lgm
