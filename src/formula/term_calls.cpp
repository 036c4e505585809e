#include "formula/term_calls.hpp"

#include <fmt/ranges.h>

#include <cmath>

#include "formula/call_arguments.hpp"

namespace lgm {
namespace {

const Expression* keyword_of(const Expression& call, const std::string& keyword) {
  const auto found = std::ranges::find(call.arguments, keyword, &Expression::keyword);
  return found == call.arguments.end() ? nullptr : &*found;
}

bool has_basis(const Expression& call, const std::string& name) {
  return call.calls("s") && keyword_of(call, "bs") != nullptr && keyword_of(call, "bs")->text == name;
}

}  // namespace

bool is_term_function(const std::string& name) {
  return contains({"s", "te", "ti", "ar1", "rw", "field", "car", "bym", "related", "gp"}, name);
}

/// Its label names the function and the inputs, as mgcv's does.
TermCall TermCallReader::with_inputs(TermCall::Kind kind, const Expression& call, Index count) const {
  TermCall term{kind};
  Strings labels;
  for (const Expression& input : call.arguments) {
    if (!input.keyword.empty()) continue;
    const bool is_input = std::ssize(labels) < count;
    const Variable variable = variable_(input, is_input ? Variable::As::number : Variable::As::factor);
    labels.push_back((is_input ? term.inputs : term.grouping).emplace_back(variable).label);
  }
  term.label = fmt::format("{}({})", call.text, fmt::join(labels, ", "));
  return term;
}

TermCall TermCallReader::read_smooth(const Expression& call) const {
  constexpr Index kMostSplines = 1000;
  constexpr Index kMostSplinesInTensor = 30;
  const CallArguments arguments(text_, call, call.calls("te") ? 2 : 1, 3, {"k", "by", "bs", "period"});
  const Index count = std::ssize(arguments.unnamed());
  TermCall term = with_inputs(
      call.calls("ti") && count > 1 ? TermCall::Kind::tensor_interaction : TermCall::Kind::smooth, call, count);
  term.is_isotropic = call.calls("s") && count > 1;
  const auto sizes = arguments.for_each_input("k");
  const auto bases = arguments.for_each_input("bs");
  const auto periods = arguments.for_each_input("period");
  for (Index k = 0; k < count; ++k) {
    Margin& margin = term.margins.emplace_back(Margin{count == 1 ? 20 : (term.is_isotropic && count == 2 ? 10 : 6)});
    if (sizes[k] != nullptr)
      margin.size =
          arguments.whole(*sizes[k], 3, count > 1 && !term.is_isotropic ? kMostSplinesInTensor : kMostSplines);
    // As in mgcv, one k for a surface counts all its functions.
    if (sizes[k] != nullptr && term.is_isotropic && sizes[0] == sizes[1])
      margin.size = std::lround(std::ceil(std::pow(margin.size, 1.0 / static_cast<double>(count))));
    margin.size = std::max<Index>(margin.size, 4);
    const std::string basis = bases[k] != nullptr ? arguments.text(*bases[k]) : (periods[k] != nullptr ? "cc" : "ps");
    margin.is_cyclic = basis == "cc" || basis == "cp";
    if (!margin.is_cyclic && !contains({"ps", "tp", "cr", "bs", "ds"}, basis))
      arguments.reject(
          *bases[k],
          R"(one of "ps", "tp", "cr", "bs" and "ds", which all give a P-spline, or "cc" or "cp" for a cyclic one)");
    if (periods[k] != nullptr && margin.is_cyclic) margin.period = arguments.positive(*periods[k]);
  }
  if (periods[0] != nullptr && std::ranges::none_of(term.margins, &Margin::is_cyclic))
    fail(*periods[0], "gives a period to a smooth that is not cyclic.");
  return term;
}

TermCall TermCallReader::read_factor_smooth(const Expression& call) const {
  constexpr Index kMostSplinesInGroup = 20;
  const CallArguments arguments(text_, call, 2, 2, {"k", "by", "bs", "period"});
  TermCall term = with_inputs(TermCall::Kind::factor_smooth, call, 1);
  Margin& margin = term.margins.emplace_back(Margin{10});
  if (const Expression* size = arguments.named("k"))
    margin.size = std::max<Index>(arguments.whole(*size, 3, kMostSplinesInGroup), 4);
  if (const Expression* period = arguments.named("period")) margin = {margin.size, true, arguments.positive(*period)};
  return term;
}

TermCall TermCallReader::read_chain(const Expression& call) const {
  const bool is_walk = call.calls("rw");
  const CallArguments arguments(text_, call, 1, 1, is_walk ? Strings{"order", "by"} : Strings{"by"});
  const Expression& inside = *arguments.unnamed()[0];
  const bool has_groups = inside.calls("|");
  return {.kind = is_walk ? TermCall::Kind::rw : TermCall::Kind::ar1,
          .label = fmt::format("{}({})", call.text, inside.source()),
          .inputs = {variable_(has_groups ? inside.arguments[0] : inside, Variable::As::number)},
          .grouping = has_groups ? grouping_(inside.arguments[1]) : Interaction(),
          .order = arguments.named("order") != nullptr ? arguments.whole(*arguments.named("order"), 1, 2) : 1};
}

TermCall TermCallReader::read_with_file(const Expression& call) const {
  const bool is_related = call.calls("related");
  const CallArguments arguments(text_, call, 1, 1,
                                is_related ? Strings{"pedigree", "covariance", "by"} : Strings{"graph", "by"});
  TermCall term = with_inputs(
      is_related ? TermCall::Kind::related : (call.calls("car") ? TermCall::Kind::car : TermCall::Kind::bym), call, 0);
  term.has_pedigree = arguments.named("pedigree") != nullptr;
  const Expression* file = arguments.named(is_related ? (term.has_pedigree ? "pedigree" : "covariance") : "graph");
  if (is_related && (file == nullptr || (term.has_pedigree && arguments.named("covariance") != nullptr)))
    fail(call, R"(needs one file of relatives: related(g, pedigree = "FILE.csv"), or covariance = "FILE.csv".)");
  if (file == nullptr)
    fail(call, fmt::format("needs the neighbours of the areas: {}(g, graph = \"FILE.csv\").", call.text));
  term.graph = arguments.text(*file);
  return term;
}

TermCall TermCallReader::read_field(const Expression& call) const {
  const CallArguments arguments(text_, call, 2, 2, {"spacing", "sphere", "by"});
  TermCall term = with_inputs(TermCall::Kind::field, call, 2);
  if (const Expression* spacing = arguments.named("spacing")) term.spacing = arguments.positive(*spacing);
  if (const Expression* sphere = arguments.named("sphere")) term.is_spherical = arguments.flag(*sphere);
  return term;
}

TermCall TermCallReader::read_gp(const Expression& call) const {
  constexpr Index kMostInputs = 50;
  constexpr Index kMostInducing = 1000;
  const CallArguments arguments(text_, call, 1, kMostInputs, {"kernel", "inducing", "by"});
  TermCall term = with_inputs(TermCall::Kind::gp, call, kMostInputs);
  if (const Expression* kernel = arguments.named("kernel")) term.kernel = arguments.text(*kernel);
  if (const Expression* count = arguments.named("inducing")) term.inducing = arguments.whole(*count, 1, kMostInducing);
  return term;
}

TermCall TermCallReader::read(const Expression& call) const {
  if (has_basis(call, "re")) {
    const CallArguments arguments(text_, call, 1, 2, {"bs"});
    const Interaction grouping = grouping_(*arguments.unnamed()[0]);
    if (arguments.unnamed().size() > 1)
      fail(call, "gives bs = \"re\" another argument. For slopes, write (0 + x | g).");
    return {.label = fmt::format("(1 | {})", label_of(grouping)), .grouping = grouping};
  }
  TermCall term = [&] {
    if (has_basis(call, "fs")) return read_factor_smooth(call);
    if (contains({"s", "te", "ti"}, call.text)) return read_smooth(call);
    if (call.calls("ar1") || call.calls("rw")) return read_chain(call);
    if (call.calls("field")) return read_field(call);
    return call.calls("gp") ? read_gp(call) : read_with_file(call);
  }();
  if (const Expression* by = keyword_of(call, "by")) {
    term.by = variable_(*by, Variable::As::either);
    if (term.by->degree > 0 || !term.by->parts.empty()) fail(*by, "needs one column here.");
    term.label += ":" + term.by->label;
  }
  return term;
}

TermCall TermCallReader::read_product(const Expression& first, const Expression& second) const {
  TermCall term{TermCall::Kind::product};
  for (const Expression* call : {&first, &second}) {
    if (!contains({"ar1", "rw", "field", "car", "bym", "related"}, call->text))
      fail(*call,
           fmt::format("has {} in a product, which takes two of ar1(), rw(), field(), car(), bym() and related().",
                       call->source()));
    TermCall& factor = term.factors.emplace_back(read(*call));
    if (!factor.by) continue;
    if (term.by) fail(*call, "gives a product a second by.");
    term.by = std::exchange(factor.by, {});
    factor.label.resize(factor.label.size() - term.by->label.size() - 1);
  }
  term.label =
      fmt::format("{}:{}{}", term.factors[0].label, term.factors[1].label, term.by ? ":" + term.by->label : "");
  // The factor that is likelier to be dense varies fastest.
  const auto rank = [](const TermCall& factor) {
    return factor.kind == TermCall::Kind::field ? 2 : (factor.inputs.empty() ? 1 : 0);
  };
  if (rank(term.factors[0]) > rank(term.factors[1])) std::swap(term.factors[0], term.factors[1]);
  const bool are_alike = term.factors[0].kind == term.factors[1].kind;
  term.factors[0].label = are_alike ? fmt::format("{} in {}", term.factors[0].label, term.label) : term.label;
  term.factors[1].label = term.label;
  return term;
}

}  // namespace lgm
