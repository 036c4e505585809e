#include "model/gp/kernel_expression.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/spec.hpp"
#include "data/text/fields.hpp"

namespace lgm {
namespace {

using Products = std::vector<std::vector<Index>>;
constexpr std::size_t kMostTerms = 64;  // The most terms into which one product may expand.
constexpr std::size_t kMostFactors = 1000;
constexpr int kMostBrackets = 100;  // The deepest nesting. The parser recurses once for each.

class Parser {
 public:
  Parser(const std::string& text, std::vector<KernelExpression::Leaf>& leaves) : text_(text), leaves_(leaves) {}

  Products whole() {
    Products terms = sum();
    if (position_ < text_.size()) fail("expected + or *");
    return terms;
  }

 private:
  [[noreturn]] void fail(const std::string& cause) const {
    refuse_option("kernel", "{}, at character {}: {}.", quoted_field(text_), position_ + 1, cause);
  }

  void skip_spaces() { position_ = std::min(text_.find_first_not_of(' ', position_), text_.size()); }

  bool accept(char wanted) {
    skip_spaces();
    if (position_ == text_.size() || text_[position_] != wanted) return false;
    ++position_;
    return true;
  }

  std::string word(const char* ends) {
    skip_spaces();
    const std::size_t start = position_;
    position_ = std::min(text_.find_first_of(ends, start), text_.size());
    std::string found = text_.substr(start, position_ - start);
    return found.erase(found.find_last_not_of(' ') + 1);
  }

  Products sum() {
    Products terms = product();
    while (accept('+')) std::ranges::move(product(), std::back_inserter(terms));
    return terms;
  }

  Products product() {
    Products terms = factor();
    while (accept('*')) {
      Products expanded;
      for (const auto& right : factor()) {
        for (auto left : terms) {
          left.insert(left.end(), right.begin(), right.end());
          expanded.push_back(left);
        }
      }
      if (expanded.size() > kMostTerms) fail(fmt::format("it multiplies out to more than {} terms", kMostTerms));
      terms = expanded;
    }
    return terms;
  }

  Products factor() {
    if (accept('(')) {
      if (++depth_ > kMostBrackets) fail(fmt::format("brackets may lie at most {} deep", kMostBrackets));
      Products terms = sum();
      if (!accept(')')) fail("expected )");
      --depth_;
      return terms;
    }
    if (leaves_.size() == kMostFactors) fail(fmt::format("a kernel has at most {} factors", kMostFactors));
    KernelExpression::Leaf leaf{&kind(), {}};
    if (accept('(')) {
      do {
        argument(leaf);
      } while (accept(','));
      if (!accept(')')) fail("expected )");
    }
    leaves_.push_back(leaf);
    return {{std::ssize(leaves_) - 1}};
  }

  const KernelKind& kind() {
    const std::string name = word("()+*, ");
    std::string known;
    for (const KernelKind& candidate : kernel_kinds()) {
      if (candidate.name == name) return candidate;
      known += (known.empty() ? "" : ", ") + candidate.name;
    }
    position_ -= name.size();
    fail("expected one of " + known);
  }

  void argument(KernelExpression::Leaf& leaf) {
    const std::string name = word(",)=");
    if (accept('=')) return setting(name, leaf);
    if (name.empty() || contains(leaf.columns, name)) fail("expected the name of another column");
    leaf.columns.push_back(name);
  }

  /// `name` is all that came before the first = sign.
  void setting(std::string name, KernelExpression::Leaf& leaf) {
    using Relation = KernelExpression::Setting::Relation;
    Relation relation = accept('=') ? Relation::equals : Relation::starts_at;
    if (relation == Relation::starts_at && (name.ends_with('>') || name.ends_with('<'))) {
      relation = name.ends_with('>') ? Relation::at_least : Relation::at_most;
      name = std::string(trimmed(name.substr(0, name.size() - 1)));
    }
    const std::size_t open = name.ends_with(']') ? name.find('[') : std::string::npos;
    const std::string parameter = name.substr(0, open);
    const std::string column = open == std::string::npos ? "" : name.substr(open + 1, name.size() - open - 2);
    if (!contains({"variance", "lengthscale", "period"}, parameter)) fail("expected variance, lengthscale or period");
    if (parameter == "period" && leaf.kind->embedding != Embedding::circular) fail("only periodic has a period");
    if (parameter == "variance" && !column.empty()) fail("a variance belongs to no column");
    const std::string value = word(",)");
    if (name == "lengthscale" && relation == Relation::starts_at && value == "shared") {
      leaf.shares_lengthscale = true;
      return;
    }
    const double number = parse_number(value).value_or(0);
    if (!(number >= 1e-150 && number <= 1e150))
      fail("the " + parameter + " must be a number > 0, from 1e-150 to 1e150");
    leaf.settings.push_back({parameter, column, relation, number});
  }

  const std::string& text_;
  std::vector<KernelExpression::Leaf>& leaves_;
  std::size_t position_ = 0;
  int depth_ = 0;
};

}  // namespace

KernelExpression::KernelExpression(const std::string& text) { terms = Parser(text, leaves).whole(); }

Strings KernelExpression::columns() const {
  Strings all;
  for (const Leaf& leaf : leaves) {
    if (leaf.columns.empty()) return {};
    for (const std::string& name : leaf.columns) {
      if (!contains(all, name)) all.push_back(name);
    }
  }
  return all;
}

}  // namespace lgm
