#include "model/ctm/corpus_input.hpp"

#include <fmt/ranges.h>
#include <numeric>
#include "data/choose_columns.hpp"
#include "data/corpus/raw_text.hpp"
#include "data/corpus/tokenizer.hpp"
#include "data/files.hpp"
#include "data/formats/memory_table.hpp"
#include "data/load.hpp"
#include "loss/parameters.hpp"
#include "model/ctm/prevalence.hpp"
#include "model/ctm/set_up.hpp"

namespace lgm {
namespace {

/// The words of --vocab are taken as they are written, and no text can have one that the rules would change.
void warn_of_absent_words(Cluster& cluster, const Spec& spec, const Corpus& corpus, const Strings& words,
                          Strings& warnings) {
  std::vector<Index> counts(words.size());
  for (const Entry& entry : corpus.entries) ++counts[entry.word];
  cluster.sum(counts);
  const auto first = std::ranges::find(counts, 0);
  if (first == counts.end()) return;
  warnings.push_back(fmt::format("{}: no document has {} of its words, such as {}. Under --stem, write them as stems.",
                                 spec.ctm.vocab, std::ranges::count(counts, 0),
                                 quoted_field(words[first - counts.begin()])));
}

TextRules rules_of_text(const Spec& spec, const Record& structure) {
  return {lines_of(structure.text("stop_words")), spec.ctm.text.stemmer, lines_of(structure.text("vocabulary")),
          structure.integer("word_rules")};
}

TextSource source_of_text(const CorpusInput& input) {
  return {input.files, input.reading,
          input.view,  input.text_column.empty() ? std::nullopt : std::optional(input.text_column),
          "--text",    input.keeps_blank_rows};
}

Corpus read_raw_text(Cluster& cluster, const Spec& spec, const CorpusInput& input, Record& structure,
                     Strings& warnings) {
  const bool is_new = !structure.has("stop_words");
  if (is_new) {
    structure.set("word_rules", Tokenizer::kNewestRules);
    structure.set("stop_words", cluster.from_root([&] {
      return fmt::to_string(fmt::join(read_stop_words(spec.ctm.text.stop_words, input.reading.encoding), "\n"));
    }));
  }
  TextRules rules = rules_of_text(spec, structure);
  Corpus corpus = load_raw_text(cluster, source_of_text(input), spec.ctm.text, rules);
  if (is_new && !spec.ctm.vocab.empty()) warn_of_absent_words(cluster, spec, corpus, rules.vocabulary, warnings);
  structure.set("vocabulary", fmt::to_string(fmt::join(rules.vocabulary, "\n")))
      .set("word_limit", std::ssize(rules.vocabulary));
  return corpus;
}

TextSource table_of(const CorpusInput& input, const char* wanted_by) {
  const auto* counts = std::get_if<SparseView>(&input.view);
  if (counts != nullptr && counts->metadata) return {{}, input.reading, *counts->metadata};
  if (!input.metadata.empty()) return {input.metadata, input.reading};
  if (input.text_column.empty())
    refuse_option(input.metadata_option, "is required, since {} needs a table with a row for each document.",
                  wanted_by);
  return {input.files, input.reading, input.view};
}

TextSource source_of_ids(const CorpusInput& input) {
  TextSource source = table_of(input, "--id");
  std::tie(source.column, source.option) = std::pair(input.id, "--id");
  source.keeps_blank_rows = input.keeps_blank_rows;
  return source;
}

/// The table of a formula. Unless `memory` is 0, it is Input::memory.
Shard read_covariate_rows(Cluster& cluster, const Spec& spec, const CorpusInput& input, Index documents, double memory,
                          Schema& schema, Record& structure, Strings& warnings) {
  const TextSource source = table_of(input, "--formula");
  const std::unique_ptr<Source> table = open_memory_table(source.view, cluster.rank());
  Spec glm = prevalence_spec(spec);
  glm.data.files = source.paths;
  Input rows{.paths = table ? names_of_tables(cluster) : source.paths,
             .reading = input.reading,
             .missing = input.missing,
             .memory = memory,
             .reuse = Reuse::seldom,
             .table = table.get()};
  if (rows.reading.na_values.empty()) rows.reading.na_values = spec.data.reading.na_values;
  const bool is_new = !structure.has("terms");
  if (is_new) schema = choose_columns(cluster, glm, table.get(), target_column(glm), warnings);
  Loaded loaded =
      is_new ? load_and_measure(cluster, glm, rows, true, schema) : load(cluster, rows, schema, Use::scoring);
  warnings.insert(warnings.end(), loaded.warnings.begin(), loaded.warnings.end());
  require_row_for_each(cluster, documents, loaded.shard.blocks.rows, rows.paths[0]);
  if (is_new) {
    Record terms = PrevalenceTerms::survey(spec, Survey(cluster, schema, loaded.shard, loaded.shard, 1));
    structure.set_group("terms", cluster.from_root([&] { return terms; }));
  }
  return std::move(loaded.shard);
}

Matrix read_covariates(Cluster& cluster, const Spec& spec, const CorpusInput& input, const Corpus& corpus,
                       Schema& schema, Record& structure, Strings& warnings) {
  const Shard shard = read_covariate_rows(cluster, spec, input, corpus.documents(), 0, schema, structure, warnings);
  const PrevalenceTerms terms(spec, schema, structure.group("terms"));
  Matrix design(terms.size(), shard.local_rows());
  shard.each_block([&](const Rows& block, Index first) {
    design.middleCols(first - shard.first_row(), block.count()) = terms.design(block);
  });
  std::vector<Index> numbers(design.cols());
  std::iota(numbers.begin(), numbers.end(), shard.first_row());
  return send_to_documents(cluster, corpus, numbers, design);
}

void add_covariates(Cluster& cluster, const Spec& spec, const CorpusInput& input, const Schema& schema,
                    const Record& structure, Strings& warnings, DocumentStream& stream) {
  constexpr double kLessThanOneRow = 1;  // In bytes, so that the table is streamed too.
  Schema same_schema = schema;
  Record same_structure = structure;
  const Shard shard = read_covariate_rows(cluster, spec, input, stream.documents, kLessThanOneRow, same_schema,
                                          same_structure, warnings);
  stream.fetch = [fetch = std::move(stream.fetch), fetch_rows = shard.stream.fetch,
                  terms = std::make_shared<const PrevalenceTerms>(spec, schema, structure.group("terms"))](
                     Index first, Index count) {
    Corpus corpus = fetch(first, count);
    corpus.covariates = terms->design(Rows(fetch_rows(first, count)));
    return corpus;
  };
}

void require_readable_documents(const Cluster& cluster, const Spec& spec, const CorpusInput& input) {
  if (spec.ctm.text.is_given() && std::holds_alternative<SparseView>(input.view))
    refuse("this model takes raw text, and not counts.");
  if (cluster.is_root()) require_distinct_rows(input.files, input.reading);
  for (const std::string& path : input.files) {
    const bool is_named_like_table = path.find(".csv", path.rfind('/') + 1) != std::string::npos ||
                                     path.find(".tsv", path.rfind('/') + 1) != std::string::npos;
    if (is_named_like_table && spec.ctm.text.is_given() && input.text_column.empty() && !input.reading.keeps_all_rows)
      refuse(
          "{} is named like a table, but each of its lines would be a document, the header too.\nFor a table, give "
          "--text. For lines, give --keep-all-rows.",
          path);
  }
}

}  // namespace

Corpus read_documents(Cluster& cluster, const Spec& spec, const CorpusInput& input, Schema& schema, Record& structure,
                      Strings& warnings) {
  require_readable_documents(cluster, spec, input);
  Corpus corpus = spec.ctm.text.is_given()
                      ? read_raw_text(cluster, spec, input, structure, warnings)
                      : load_corpus(cluster, input.files, input.reading.encoding, word_limit(structure), input.view);
  if (spec.has_formula())
    corpus.covariates = read_covariates(cluster, spec, input, corpus, schema, structure, warnings);
  if (input.id) corpus.ids = load_ids(cluster, source_of_ids(input), corpus);
  return corpus;
}

DocumentStream stream_documents(Cluster& cluster, const Spec& spec, const CorpusInput& input, const Schema& schema,
                                const Record& structure, Strings& warnings, const TripleVisitor& visit) {
  require_readable_documents(cluster, spec, input);
  DocumentStream stream =
      spec.ctm.text.is_given()
          ? stream_raw_text(cluster, source_of_text(input), rules_of_text(spec, structure), visit)
          : stream_counts(cluster, input.files, input.reading.encoding, word_limit(structure), visit);
  if (spec.has_formula()) add_covariates(cluster, spec, input, schema, structure, warnings, stream);
  if (input.id) add_ids(cluster, source_of_ids(input), stream);
  return stream;
}

void copy_reading(const Record& from, Record& to) {
  if (from.has("terms")) to.set_group("terms", from.group("terms"));
  if (!from.has("stop_words")) return;
  to.set("stop_words", from.text("stop_words"))
      .set("word_rules", from.integer("word_rules"))
      .set("vocabulary", from.text("vocabulary"))
      .set("word_limit", word_limit(from));
}

}  // namespace lgm
