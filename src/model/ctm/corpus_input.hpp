#pragma once

#include "core/record.hpp"
#include "data/corpus/document_stream.hpp"
#include "data/schema.hpp"

namespace lgm {

/// Where the documents are, and the table that has their covariates and ids.
struct CorpusInput {
  Strings files;
  Strings metadata;  ///< Without it, the table is that of the text.
  Reading reading;
  Missing missing = Missing::error;
  DataView view = {};
  std::string text_column = {};  ///< For raw text; if it is empty, each line is a document.
  std::optional<std::string> id = {};
  bool keeps_blank_rows = false;  ///< As in Cells.
  std::string metadata_option = "metadata";
};

/// Collective. Reads documents for a model. If `structure` still lacks the rules for raw text or the terms of a
/// formula, these documents decide them, and it and `schema` gain them. `warnings` gains those of the table.
Corpus read_documents(Cluster& cluster, const Spec& spec, const CorpusInput& input, Schema& schema, Record& structure,
                      Strings& warnings);

/// Collective. The same for files and a fitted model, in bounded memory. `spec`, `schema` and `structure` must outlast
/// the result.
DocumentStream stream_documents(Cluster& cluster, const Spec& spec, const CorpusInput& input, const Schema& schema,
                                const Record& structure, Strings& warnings, const TripleVisitor& visit);

/// Copies what `read_documents` has decided into the structure of another starting model.
void copy_reading(const Record& from, Record& to);

}  // namespace lgm
