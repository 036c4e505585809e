#include "store/prediction_file.hpp"

#include <algorithm>
#include <set>

#include "core/bytes.hpp"
#include "core/error.hpp"
#include "data/csv_writer.hpp"
#include "data/text/fields.hpp"
#include "hdf5/column_writer.hpp"

namespace lgm {
namespace {

using PredictRound = std::function<PredictedRows(Index)>;

void write_csv_predictions(Cluster& cluster, const PredictionFile& file, Index rounds, const PredictRound& predict) {
  Strings names = file.names;
  if (file.id_name) names.insert(names.begin(), *file.id_name);
  for (const PredictedMatrix& each : file.matrices) {
    for (Index k = 0; k < each.size; ++k) names.push_back(fmt::format("{}_{}", each.name, k + 1));
  }
  write_csv(cluster, file.path, names, rounds, [&](Index round) {
    PredictedRows rows = predict(round);
    for (std::string& id : rows.ids) id = csv_text(id, file.guards_ids);
    return csv_lines(rows.values, rows.ids);
  });
}

hdf5::ColumnWriter::Layout hdf5_layout_of(const PredictionFile& file) {
  std::set<std::string> taken;
  const auto dataset_name = [&](const std::string& column) {
    std::string name = column == "." ? "_" : column;
    std::ranges::replace(name, '/', '_');  // A slash would make a group.
    if (!taken.insert(name).second) refuse("two columns would be the dataset '{}' in HDF5. Write CSV instead.", name);
    return name;
  };
  hdf5::ColumnWriter::Layout layout{"lgm-predictions", 1, file.rows};
  std::ranges::transform(file.names, std::back_inserter(layout.numbers), dataset_name);
  if (file.id_name) layout.text = dataset_name(*file.id_name);
  for (const auto& [name, dimension, size] : file.matrices)
    layout.wide.push_back({dataset_name(name), dimension, size});
  return layout;
}

void write_hdf5_predictions(Cluster& cluster, const PredictionFile& file, Index rounds, const PredictRound& predict) {
  std::unique_ptr<hdf5::ColumnWriter> writer;
  cluster.together([&] {
    if (cluster.is_root()) writer = std::make_unique<hdf5::ColumnWriter>(file.path, hdf5_layout_of(file));
  });
  for (Index round = 0; round < rounds; ++round) {
    const PredictedRows rows = predict(round);
    std::string message;
    put_text(message, {reinterpret_cast<const char*>(rows.values.data()), entries(rows.values).size_bytes()});
    for (const std::string& id : rows.ids) put_text(message, id);
    cluster.stream_to_root(message, [&](std::string_view bytes) {
      const std::string_view numbers = take_text(bytes);
      std::vector<double> values(numbers.size() / sizeof(double));
      std::ranges::copy(numbers, reinterpret_cast<char*>(values.data()));
      Strings ids;
      while (!bytes.empty()) ids.emplace_back(take_text(bytes));
      writer->append(values, ids);
    });
  }
  cluster.together([&] {
    if (writer) writer->commit();
  });
}

}  // namespace

void write_predictions(Cluster& cluster, const PredictionFile& file, Index rounds, const PredictRound& predict) {
  if (file.id_name && contains(file.names, *file.id_name))
    refuse_option("id", "'{}' is also a column of the output.", *file.id_name);
  const auto write = file.path.name().ends_with(".h5") ? write_hdf5_predictions : write_csv_predictions;
  write(cluster, file, rounds, [&](Index round) {
    const Ledger::Entry computing(cluster.ledger(), Activity::compute);
    return predict(round);
  });
}

}  // namespace lgm
