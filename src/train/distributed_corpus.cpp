#include "train/distributed_corpus.hpp"

#include "core/bytes.hpp"
#include "hdf5/record_file.hpp"
#include "model/ctm/readability.hpp"
#include "predict/topic_predictions.hpp"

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

std::vector<DocumentArray> DistributedCorpus::arrays(bool is_in_lda) const {
  std::vector all{DocumentArray::mean,
                  spec_.has_compact_documents() ? DocumentArray::curvature : DocumentArray::covariance};
  if (is_in_lda) all.push_back(DocumentArray::lda_tokens);
  return all;
}

void DistributedCorpus::restore(const std::string& path, Index lda_topics) {
  for (const DocumentArray array : arrays(lda_topics > 0)) {
    if (array == DocumentArray::lda_tokens) documents_.start_lda(lda_topics);
    const Index width = documents_.width(array);
    const Index step = Slabs::rows_at_a_time(width);
    for (Index first = 0; first < training_.documents(); first += step) {
      std::vector<double> values;
      append_bytes(values, cluster_.from_root([&] {
        try {
          return as_bytes(hdf5::read_slab(path, "documents/" + name_of(array), first,
                                          std::min(step, training_.documents() - first), width));
        } catch (const std::runtime_error&) {
          explain_read_failure(path);
        }
      }));
      documents_.copy_in(array, first, values);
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
  } else if (what.kind == Instruction::Kind::read_topics) {
    coherence_of(cluster_, training_, model.topics);
    find_exemplars(cluster_, training_, documents_.means());

  } else {
    gather(what);
  }
}

CorpusSums DistributedCorpus::sweep(const CorpusQuery& query, const TopicModel& model, const Record& begun) {
  instruct({Instruction::Kind::sweep, query}, model, begun);
  CorpusSums sums = documents_.pass(cluster_, query, model, threads_, begun);
  count(query.sweep == Sweep::hand_over || query.sweep == Sweep::merge || sums.unfinished ? 0 : 1, sums.stop_wanted);
  return sums;
}

Risks DistributedCorpus::test_risks(TopicLoss loss, const TopicModel& model) {
  instruct({Instruction::Kind::score, {.loss = loss}}, model);
  return completion_risks(cluster_, model, spec_, loss, test_.value(), threads_);
}

std::vector<double> DistributedCorpus::gather(const Instruction& what) {
  std::vector<double> values;
  cluster_.stream_to_root(as_bytes(documents_.copy_out(what.array, what.first, what.count)),
                          [&](const std::string& bytes) { append_bytes(values, bytes); });
  return values;
}

Matrix DistributedCorpus::sample_of_lda_tokens() {
  constexpr Index kStretches = 16;
  constexpr Index kLongestStretch = 250;
  std::vector<double> values;
  for (Index k = 0; k < kStretches; ++k) {
    const Index first = training_.documents() * k / kStretches;
    const Instruction what{Instruction::Kind::gather,
                           {},
                           first,
                           std::min(kLongestStretch, training_.documents() * (k + 1) / kStretches - first),
                           DocumentArray::lda_tokens};
    instruct(what, {});
    std::ranges::copy(gather(what), std::back_inserter(values));
  }
  return as_vector(values).reshaped(documents_.width(DocumentArray::lda_tokens), Eigen::AutoSize);
}

Record DistributedCorpus::documents(bool is_in_lda) {
  Record record;
  for (const DocumentArray array : arrays(is_in_lda)) {
    constexpr std::array kDimensions{"logit", "logit", "topic", "lda_topic"};
    Slabs slabs{{training_.documents(), documents_.width(array)},
                {"document", kDimensions.at(static_cast<std::size_t>(array))},
                [this, array](Index first, Index count) {
                  const Instruction what{Instruction::Kind::gather, {}, first, count, array};
                  instruct(what, {});
                  return gather(what);
                }};
    if (array == DocumentArray::covariance) {
      slabs.shape = {training_.documents(), documents_.means().rows(), documents_.means().rows()};
      slabs.dimensions.emplace_back("logit2");
    }
    record.set(name_of(array), std::move(slabs));
  }

  return record;
}

void DistributedCorpus::read_topics(const TopicModel& model, Record& structure) {
  instruct({Instruction::Kind::read_topics}, model);
  structure.set_vector("coherence", coherence_of(cluster_, training_, model.topics), "topic");
  structure.set("exemplars", find_exemplars(cluster_, training_, documents_.means()));
}

}  // namespace lgm
