# Formulas as R expressions: their summands, their variables, and their translation for the program.

`%||%` <- function(value, otherwise) if (is.null(value)) otherwise else value

term_functions <- c("s", "te", "ti", "ar1", "rw", "field", "car", "bym", "related", "gp")
formula_operators <- c("+", "-", "*", ":", "/", "(", "%in%", "^")

# The name of the function that an expression calls, without its package, or "".
head_of <- function(expression) {
  if (!is.call(expression)) {
    return("")
  }
  called <- expression[[1]]
  if (head_of(called) == "::") called <- called[[3]]
  if (is.name(called)) as.character(called) else ""
}

text_of <- function(expression, ...) {
  paste(deparse(expression, width.cutoff = 500, backtick = !is.name(expression), ...), collapse = " ")
}

right_side <- function(formula) formula[[length(formula)]]

# A loop takes the sum apart, since a long one is deeper than R lets functions recurse.
summands <- function(expression) {
  found <- list()
  while (head_of(expression) %in% c("+", "-") && length(expression) == 3) {
    found <- c(if (head_of(expression) == "+") expression[[3]] else call("-", expression[[3]]), found)
    expression <- expression[[2]]
  }
  c(expression, found)
}

sum_of <- function(terms) {
  add <- function(sum, term) {
    if (head_of(term) == "-" && length(term) == 2) call("-", sum, term[[2]]) else call("+", sum, term)
  }
  Reduce(add, terms) %||% 1
}

# glmmTMB's us(x | g), diag(x | g) and ar1(0 + time | g), and mgcv's s(x, g, bs = "re"), in lme4's words or the
# program's.
in_own_words <- function(term) {
  head <- head_of(term)
  if (head == "s" && identical(term$bs, "re") && length(term) == 4) {
    return(call("(", call("|", call("+", 0, term[[2]]), term[[3]])))
  }
  if (!head %in% c("us", "diag", "ar1") || head_of(term[[2]]) != "|") {
    return(term)
  }
  bar <- term[[2]]
  if (head != "ar1") {
    return(call("(", call(c(us = "|", diag = "||")[[head]], bar[[2]], bar[[3]])))
  }
  times <- summands(bar[[2]])
  if (length(times) == 2) {
    term[[2]][[2]] <- call("as.integer", Filter(function(each) length(all.vars(each)), times)[[1]])
  }
  term
}

# Replaces each variable by visit(variable, is_effect). An effect has columns in a model matrix, unlike a grouping or
# the input of a smooth. The settings of a term, such as k, are evaluated.
map_variables <- function(expression, visit, environment, is_effect = TRUE) {
  again <- function(part, effect = is_effect) map_variables(part, visit, environment, effect)
  expression <- in_own_words(expression)
  head <- head_of(expression)
  if (is.numeric(expression)) {
    as.numeric(expression)
  } else if (head %in% c("+", "-") && length(expression) == 3) {
    sum_of(lapply(summands(expression), again))
  } else if (head %in% formula_operators) {
    as.call(c(expression[[1]], lapply(as.list(expression)[-1], again)))
  } else if (head %in% c("|", "||")) {
    call(head, again(expression[[2]]), again(expression[[3]], FALSE))
  } else if (head %in% term_functions) {
    as.call(c(as.name(head), map_arguments(as.list(expression)[-1], visit, environment)))
  } else {
    visit(expression, is_effect)
  }
}

map_arguments <- function(arguments, visit, environment) {
  input <- function(value) visit(if (head_of(value) %in% formula_operators) call("I", value) else value, FALSE)
  mapped <- Map(function(value, name) {
    if (!name %in% c("", "by")) {
      constant(eval(value, environment))
    } else if (head_of(value) == "|") {
      call("|", input(value[[2]]), map_variables(value[[3]], visit, environment, FALSE))
    } else {
      input(value)
    }
  }, arguments, names(arguments) %||% "")
  stats::setNames(mapped, names(arguments))
}

constant <- function(values) {
  values <- unname(if (is.numeric(values)) as.numeric(values) else values)
  if (length(values) == 1) values else as.call(c(quote(c), as.list(values)))
}

variables_in <- function(formula) {
  found <- list()
  map_variables(right_side(formula), function(variable, is_effect) {
    found[[length(found) + 1]] <<- variable
    variable
  }, environment(formula))
  unique(found)
}

# Whether a summand has a bar or a term such as s().
is_special <- function(term) {
  head <- head_of(in_own_words(term))
  head %in% c("|", "||", term_functions) ||
    (head %in% formula_operators && any(vapply(as.list(in_own_words(term))[-1], is_special, TRUE)))
}

is_grouped <- function(term) {
  term <- in_own_words(term)
  head_of(term) == "(" || identical(if (is.call(term)) term$bs, "re")
}

with_right_side <- function(formula, side) {
  formula[[length(formula)]] <- side
  formula
}

special_terms <- function(formula) Filter(is_special, summands(right_side(formula)))

fixed_formula <- function(formula) {
  with_right_side(formula, sum_of(Filter(Negate(is_special), summands(right_side(formula)))))
}

without_dot <- function(formula, columns) {
  others <- lapply(setdiff(columns, if (length(formula) == 3) all.vars(formula[[2]])), as.name)
  with_right_side(formula, do.call(substitute, list(right_side(formula), list(. = call("(", sum_of(others))))))
}

formula_text <- function(formula) {
  written <- function(...) paste(trimws(deparse(formula, width.cutoff = 500, ...)), collapse = " ")
  exact <- written(control = "digits17")
  if (identical(str2lang(written()), str2lang(exact))) written() else exact
}
