// Which bounds hold for a run, and their values. docs/methods/bounds.md has the reasoning. Everything here is
// collective.
#pragma once

#include "data/corpus/corpus.hpp"
#include "model/ctm/topic_model.hpp"
#include "model/model.hpp"
#include "risk/guarantee.hpp"

namespace lgm {

/// `shard` has the training rows in the files' order.
Certification certify_rows(Cluster& cluster, const Model& model, const Point& point, const Shard& shard,
                           const CertifyOptions& options);

/// For the paper's one-document run.
Certification certify_document(Cluster& cluster, const TopicModel& model, const Spec& spec, const Point& point,
                               const Corpus& corpus, const CertifyOptions& options);

/// A Certification without any bound, which gives `reason` instead.
Certification uncertifiable(const std::string& reason);

}  // namespace lgm
