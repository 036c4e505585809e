#include "api/call.hpp"

#include "cluster/mpi/mpi_transport.hpp"

#include "services/hosted_call.hpp"
#include "services/train.hpp"

namespace lgm::api {

void Collector::on_iteration(const Iteration& iteration, const std::string& stage, const Outlook& /*outlook*/) {
  const auto number = static_cast<std::int64_t>(iteration.iteration);
  if (report && !report({number, stage, iteration.objective, iteration.seconds})) stop_.ask(Stop::kSoon);
}

void call(MPI_Comm ranks, const std::function<void(services::Context&, Collector&)>& work) {
  Stop stop;
  Cluster cluster(stop, mpi_transport(ranks));
  Collector collector(stop);
  try {
    services::hosted_call(cluster, collector, 1, [&](services::Context& context) { work(context, collector); });
  } catch (const AgreedFailure& failure) {
    const std::string message = in_own_words(failure.message);
    if (!failure.option.empty()) throw BadSetting(message, failure.option);
    if (failure.kind == AgreedFailure::Kind::bad_input) throw BadInput(message);
    throw std::runtime_error(message);
  }
}

DataView view_of(const DataSet& data) {
  if (const auto* documents = std::get_if<BagsOfWords>(&data))
    return SparseView{documents->ends, documents->words, documents->counts};
  TableView columns;
  for (const Series& series : std::get<Table>(data))
    columns.columns.push_back(
        std::visit([&](auto values) { return ColumnView::of(series.name, values); }, series.values));
  return columns;
}

std::string in_own_words(const std::string& message) {
  Strings known{"init", "quantiles", "confidence", "out"};
  for (const OptionGroup& group : services::select_options()) {
    for (const Option& option : group.options) {
      if (option.name != "data") known.push_back(option.name);
    }
  }
  return respell_options(message, known,
                         [](const std::string& name) { return name == "out" ? "run file" : '"' + name + '"'; });
}

Strings in_own_words(Strings messages) {
  for (std::string& message : messages) message = in_own_words(message);
  return messages;
}

}  // namespace lgm::api
