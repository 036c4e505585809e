#include "store/prediction_file.hpp"

#include "data/csv_writer.hpp"
#include "data/text/fields.hpp"
#include "hdf5/record_file.hpp"

namespace lgm {
namespace {

void write_csv_predictions(Cluster& cluster, const std::string& path, const Predictions& predictions,
                           const Labels& ids) {
  Strings names = predictions.names;
  if (!ids.dimension.empty()) names.insert(names.begin(), ids.dimension);
  std::size_t row = 0;
  const auto with_ids = [&](std::string_view lines) {
    if (ids.dimension.empty()) return std::string(lines);
    std::string text;
    while (!lines.empty()) {
      const std::size_t length = lines.find('\n') + 1;
      text.append(csv_text(ids.values.at(row++))).append(",").append(lines.substr(0, length));
      lines.remove_prefix(length);
    }
    return text;
  };
  write_csv(
      cluster, path, names, 1, [&](Index /*round*/) { return csv_lines(predictions.values); }, with_ids);
}

void write_hdf5_predictions(Cluster& cluster, const std::string& path, const Predictions& predictions,
                            const Labels& ids) {
  const auto plain = [](std::string name) {
    std::ranges::replace(name, '/', '_');  // It would make a group.
    return name;
  };
  Record file;
  file.set_label("format", "lgm-predictions").set("format_version", Index{1});
  for (Index c = 0; c < predictions.values.cols(); ++c) {
    const Vector mine = predictions.values.col(c);
    std::vector<double> all;
    cluster.stream_to_root({reinterpret_cast<const char*>(mine.data()), entries(mine).size_bytes()},
                           [&](const std::string& bytes) {
                             const std::size_t before = all.size();
                             all.resize(before + bytes.size() / sizeof(double));
                             std::ranges::copy(bytes, reinterpret_cast<char*>(all.data() + before));
                           });
    file.set_vector(plain(predictions.names[c]), as_vector(all), "row");
  }
  if (!ids.dimension.empty()) file.set(plain(ids.dimension), Labels{ids.values, "row"});
  cluster.together([&] {
    if (cluster.is_root()) hdf5::write_record({path}, file);
  });
}

}  // namespace

void write_predictions(Cluster& cluster, const std::string& path, const Predictions& predictions, const Labels& ids) {
  (path.ends_with(".h5") ? write_hdf5_predictions : write_csv_predictions)(cluster, path, predictions, ids);
}

}  // namespace lgm
