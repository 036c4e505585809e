#include "train/corpus_passes.hpp"

#include "core/bytes.hpp"
#include "hdf5/record_file.hpp"
#include "risk/topic_predictions.hpp"

namespace lgm {
namespace {

std::string as_bytes(const std::vector<double>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(double)};
}

void append_bytes(std::vector<double>& values, const std::string& bytes) {
  values.resize(values.size() + bytes.size() / sizeof(double));
  std::ranges::copy(bytes, reinterpret_cast<char*>(values.data() + values.size()) - bytes.size());
}

}  // namespace

CorpusPasses::CorpusPasses(Cluster& cluster, const Options& options, const Corpus& training,
                           const std::optional<Corpus>& test, const LegSettings& leg)
    : Service(cluster, 1),
      options_(options),
      training_(training),
      test_(test),
      leg_(leg),
      documents_(training, options) {}

void CorpusPasses::restore(const std::string& path) {
  for (const bool of_covariance : {false, true}) {
    const Index width = documents_.width(of_covariance);
    const Index step = Slabs::rows_at_a_time(width);
    for (Index first = 0; first < training_.documents(); first += step) {
      std::vector<double> values;
      append_bytes(values, cluster_.from_root([&] {
        try {
          return as_bytes(hdf5::read_slab(path, of_covariance ? "documents/covariance" : "documents/mean", first,
                                          std::min(step, training_.documents() - first), width));
        } catch (const std::runtime_error&) {
          explain_read_failure(path);
        }
      }));
      documents_.copy_in(of_covariance, first, values);
    }
  }
}

void CorpusPasses::order(const Order& what, const TopicModel& model, const Record& begun) {
  announce([&] {
    std::string bytes;
    put(bytes, what);
    Record record;
    model.save(record);
    return bytes + record.set_group("begun", begun).pack();
  });
}

void CorpusPasses::serve(std::string_view request) {
  const auto what = take<Order>(request);
  const Record record = Record::unpack(request);
  const TopicModel model = TopicModel::load(record);
  if (what.kind == Order::Kind::sweep) {
    documents_.pass(cluster_, what.query, model, leg_.threads, record.group("begun"));
  } else if (what.kind == Order::Kind::score) {
    completion_risks(cluster_, model, options_, what.query.loss, test_.value(), leg_.threads);
  } else {
    gather(what);
  }
}

CorpusSums CorpusPasses::sweep(const CorpusQuery& query, const TopicModel& model, const Record& begun) {
  order({Order::Kind::sweep, query}, model, begun);
  CorpusSums sums = documents_.pass(cluster_, query, model, leg_.threads, begun);
  count(query.sweep == Sweep::hand_over || sums.unfinished ? 0 : 1, sums.stop_wanted);
  return sums;
}

Risks CorpusPasses::test_risks(TopicLoss loss, const TopicModel& model) {
  order({Order::Kind::score, {.loss = loss}}, model);
  return completion_risks(cluster_, model, options_, loss, test_.value(), leg_.threads);
}

std::vector<double> CorpusPasses::gather(const Order& what) {
  std::vector<double> values;
  cluster_.stream_to_root(as_bytes(documents_.copy_out(what.kind == Order::Kind::covariances, what.first, what.count)),
                          [&](const std::string& bytes) { append_bytes(values, bytes); });
  return values;
}

Record CorpusPasses::documents() {
  const auto fetcher = [this](Order::Kind kind) {
    return [this, kind](Index first, Index count) {
      const Order what{kind, {}, first, count};
      order(what, {});
      return gather(what);
    };
  };
  const Index logits = documents_.width(false);
  Record record;
  record.set("mean", Slabs{{training_.documents(), logits}, {"document", "logit"}, fetcher(Order::Kind::means)});
  return record.set("covariance", Slabs{{training_.documents(), logits, logits},
                                        {"document", "logit", "logit2"},
                                        fetcher(Order::Kind::covariances)});
}

}  // namespace lgm
