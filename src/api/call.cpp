#include "api/call.hpp"

#include "cluster/mpi/mpi_transport.hpp"

#include "services/hosted_call.hpp"
#include "services/train.hpp"
#include "services/use_options.hpp"
#include "spec/fields.hpp"

namespace lgm::api {

void Collector::on_iteration(const Iteration& iteration, const std::string& stage, const Outlook& /*outlook*/) {
  const auto number = static_cast<std::int64_t>(iteration.iteration);
  if (report && !report({number, stage, iteration.objective, iteration.seconds})) stop_.ask(Stop::kSoon);
}

namespace {

void call_through(std::unique_ptr<Transport> transport, const Work& work, services::Turn turn) {
  Stop stop;
  Cluster cluster(stop, std::move(transport));
  Collector collector(stop);
  try {
    services::hosted_call(
        cluster, collector, 1, [&](services::Context& context) { work(context, collector); }, turn);
  } catch (const AgreedFailure& failure) {
    const std::string message = in_own_words(failure.message);
    if (!failure.option.empty()) throw BadSetting(message, failure.option);
    if (failure.kind == AgreedFailure::Kind::bad_input) throw BadInput(message);
    throw std::runtime_error(message);
  }
}

}  // namespace

void call(MPI_Comm ranks, const Work& work) { call_through(mpi_transport(ranks), work, services::Turn::own); }

void call_alone(const Work& work, services::Turn turn) { call_through(serial_transport(), work, turn); }

Arguments arguments_of(const Settings& settings, const std::vector<OptionGroup>& groups) {
  std::map<std::string, Arity> known;
  for (const OptionGroup& group : groups) {
    for (const Option& option : group.options) known[option.name] = option.arity();
  }
  for (const Option& option : reading_group().options) {
    if (option.name != "na-values" && option.name != "keep-all-rows") known.erase(option.name);
  }
  for (const char* name : {"data", "memory", "out", "id", "raw-ids"}) known.erase(name);
  Arguments::Values values;
  for (const auto& [name, text] : settings) {
    if (!known.contains(name)) throw InputError(fmt::format("this call has no setting '{}'.", name), 0, name);
    const Value value(name, {text});
    if (known[name] != Arity::flag || value.is_true()) values.emplace(name, value);
  }
  return {std::move(values), groups};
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
  static const Strings kKnown = [] {
    Strings names{"init", "confidence", "out"};
    for (const auto options :
         {services::select_options, services::predict_options, services::effects_options, services::anova_options}) {
      for (const OptionGroup& group : options()) {
        for (const Option& option : group.options) {
          if (option.name != "data") names.push_back(option.name);
        }
      }
    }
    return names;
  }();
  return respell_options(message, kKnown,
                         [](const std::string& name) { return name == "out" ? "run file" : '"' + name + '"'; });
}

Strings in_own_words(Strings messages) {
  for (std::string& message : messages) message = in_own_words(message);
  return messages;
}

}  // namespace lgm::api
