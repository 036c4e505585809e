#include "train/distributed_corpus.hpp"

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

DistributedCorpus::DistributedCorpus(Cluster& cluster, const Spec& spec, const Corpus& training,
                                     const std::optional<Corpus>& test, int threads)
    : Coordinator(cluster, 1),
      spec_(spec),
      training_(training),
      test_(test),
      threads_(threads),
      documents_(training, spec) {}

void DistributedCorpus::restore(const std::string& path) {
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

void DistributedCorpus::instruct(const Instruction& what, const TopicModel& model, const Record& begun) {
  announce([&] {
    Record record;
    save_field(record, "instruction", what);
    model.save(record);
    return record.set_group("begun", begun).pack();
  });
}

void DistributedCorpus::serve(std::string_view request) {
  const Record record = Record::unpack(request);
  Instruction what{};
  load_field(record, "instruction", what);
  const TopicModel model = TopicModel::load(record);
  if (what.kind == Instruction::Kind::sweep) {
    documents_.pass(cluster_, what.query, model, threads_, record.group("begun"));
  } else if (what.kind == Instruction::Kind::score) {
    completion_risks(cluster_, model, spec_, what.query.loss, test_.value(), threads_);
  } else {
    gather(what);
  }
}

CorpusSums DistributedCorpus::sweep(const CorpusQuery& query, const TopicModel& model, const Record& begun) {
  instruct({Instruction::Kind::sweep, query}, model, begun);
  CorpusSums sums = documents_.pass(cluster_, query, model, threads_, begun);
  count(query.sweep == Sweep::hand_over || sums.unfinished ? 0 : 1, sums.stop_wanted);
  return sums;
}

Risks DistributedCorpus::test_risks(TopicLoss loss, const TopicModel& model) {
  instruct({Instruction::Kind::score, {.loss = loss}}, model);
  return completion_risks(cluster_, model, spec_, loss, test_.value(), threads_);
}

std::vector<double> DistributedCorpus::gather(const Instruction& what) {
  std::vector<double> values;
  cluster_.stream_to_root(
      as_bytes(documents_.copy_out(what.kind == Instruction::Kind::covariances, what.first, what.count)),
      [&](const std::string& bytes) { append_bytes(values, bytes); });
  return values;
}

Record DistributedCorpus::documents() {
  const auto fetcher = [this](Instruction::Kind kind) {
    return [this, kind](Index first, Index count) {
      const Instruction what{kind, {}, first, count};
      instruct(what, {});
      return gather(what);
    };
  };
  const Index logits = documents_.width(false);
  Record record;
  record.set("mean", Slabs{{training_.documents(), logits}, {"document", "logit"}, fetcher(Instruction::Kind::means)});
  return record.set("covariance", Slabs{{training_.documents(), logits, logits},
                                        {"document", "logit", "logit2"},
                                        fetcher(Instruction::Kind::covariances)});
}

}  // namespace lgm
