# How each variable of a model frame reaches the program. One that the program computes as R does goes as it is written,
# so that the saved model can predict from a plain file. R evaluates any other, and sends it as columns under its name.

arithmetic <- list(
  c("(", "I", "+", "-", "abs", "ceiling", "cos", "exp", "floor", "is.na", "log", "log10", "log1p", "log2", "round",
    "sin", "sqrt"),
  c("+", "-", "*", "/", "^", "%/%", "%%", "<", ">", "<=", ">=", "==", "!=", "pmin", "pmax")
)

is_plain_number <- function(values) is.numeric(values) && is.null(dim(values)) && !is.object(values)

# `columns` are the variables that have a value for each row.
is_arithmetic <- function(expression, columns, environment) {
  if (is.name(expression)) {
    return(is_plain_number(columns[[as.character(expression)]]) ||
             (expression == "pi" && identical(get0("pi", environment), pi)))
  }
  if (!is.call(expression)) {
    return(is.double(expression) && is.finite(expression))
  }
  is_known_call(expression, environment) &&
    all(vapply(as.list(expression)[-1], is_arithmetic, TRUE, columns, environment))
}

is_known_call <- function(expression, environment) {
  head <- as.character(expression[[1]])
  length(expression) %in% 2:3 && length(head) == 1 && head %in% arithmetic[[length(expression) - 1]] &&
    is.null(names(expression)) && identical(get(head, environment, mode = "function"), get(head, baseenv()))
}

# factor(x) or relevel(x, "b"), of a column whose levels the program names as R does.
is_plain_factor <- function(expression, values, columns) {
  head <- head_of(expression)
  is_relevel <- head == "relevel" && length(expression) == 3 && is.character(expression[[3]]) &&
    is.null(contrasts_of(values))
  if (!(is_relevel || (head %in% c("factor", "as.factor") && length(expression) == 2))) {
    return(FALSE)
  }
  inside <- expression[[2]]
  if (!is.name(inside)) {
    return(is_plain_factor(inside, values, columns))
  }
  has_plain_levels(columns[[as.character(inside)]], levels(values))
}

has_plain_levels <- function(source, levels) {
  written <- if (is_plain_number(source)) number_text(unique(source)) else unique(source)
  setequal(written, levels) && identical(level_texts(levels), levels)
}

# R finds orthogonal polynomials before it drops any rows, and the program afterwards.
is_plain_poly <- function(expression, columns, environment) {
  settings <- as.list(expression)[-(1:2)]
  identical(expression[[1]], quote(poly)) && attr(columns, "is_whole") && length(settings) == 1 &&
    is.double(settings[[1]]) && is_arithmetic(expression[[2]], columns, environment)
}

is_native <- function(expression, values, columns, environment) {
  if (is.name(expression)) {
    return(NCOL(values) == 1)
  }
  length(intersect(all.vars(expression), names(columns))) > 0 &&
    (is_arithmetic(expression, columns, environment) || is_plain_factor(expression, values, columns) ||
       is_plain_poly(expression, columns, environment))
}

# The second argument of the program's C(), or NULL for treatment contrasts.
contrasts_of <- function(values) {
  if (!is.factor(values) && !is.character(values) && !is.logical(values)) {
    return(NULL)
  }
  given <- attr(values, "contrasts") %||% getOption("contrasts")[[1 + is.ordered(values)]]
  if (identical(given, "contr.treatment")) {
    return(NULL)
  }
  known <- c("contr.sum", "contr.helmert", "contr.poly")
  if (is.character(given) && given %in% known) {
    return(as.name(given))
  }
  contrast_matrix_call(as.matrix(stats::contrasts(if (is.character(values)) factor(values) else values)), known[1:2])
}

contrast_matrix_call <- function(matrix, known) {
  for (name in known[is.null(colnames(matrix))]) {
    if (identical(unname(matrix), unname(match.fun(name)(nrow(matrix))))) {
      return(as.name(name))
    }
  }
  as.call(c(quote(cbind), stats::setNames(apply(matrix, 2, constant, simplify = FALSE), colnames(matrix))))
}

# A variable's plan has the expression for the `program`, the `sources` that it reads, and for one that R evaluates the
# names of its `columns`.
plan_variable <- function(expression, values, columns, environment) {
  if (head_of(expression) == "offset") {
    plan <- plan_variable(expression[[2]], values, columns, environment)
    plan$program <- call("offset", plan$program)
    return(plan)
  }
  plan <- list(program = expression, sources = intersect(all.vars(expression), names(columns)))
  if (is_native(expression, values, columns, environment)) {
    return(plan)
  }
  label <- text_of(expression, control = NULL)
  plan$columns <- paste0(label, if (NCOL(values) > 1) colnames(values) %||% seq_len(ncol(values)))
  names <- lapply(plan$columns, as.name)
  plan$program <- if (length(names) > 1) as.call(c(quote(cbind), names)) else names[[1]]
  plan
}

# The program counts a time in days, and R's model matrix in seconds.
as_effect <- function(program, values) {
  if (inherits(values, "POSIXct")) {
    return(call("I", call("*", program, 86400)))
  }
  contrasts <- contrasts_of(values)
  if (is.null(contrasts)) program else call("C", program, contrasts)
}

plan_response <- function(expression, values, columns, environment) {
  if (inherits(values, "Surv") && attr(values, "type") != "right") {
    stop("Surv() takes only right censoring here. Name a column in left_censored or upper instead.", call. = FALSE)
  }
  head <- if (inherits(values, "Surv")) "Surv" else "cbind"
  parts <- unname(as.list(expression)[-1])
  if (head_of(expression) == head && length(parts) == 2 &&
        all(vapply(parts, is_arithmetic, TRUE, columns, environment))) {
    return(list(program = as.call(c(as.name(head), parts)), sources = all.vars(expression)))
  }
  if (NCOL(values) > 1) colnames(values) <- NULL
  plan <- plan_variable(expression, values, columns[vapply(columns, is.atomic, TRUE)], environment)
  if (NCOL(values) > 1) plan$program[[1]] <- as.name(head)
  plan
}

# The columns that the program needs for one variable. `values` is evaluated only if it is needed.
columns_of_variable <- function(plan, values, columns) {
  if (is.null(plan$columns)) {
    return(columns[plan$sources])
  }
  if (length(plan$columns) == 1) {
    return(stats::setNames(list(if (is.null(dim(values))) values else as.vector(values)), plan$columns))
  }
  stats::setNames(lapply(seq_along(plan$columns), function(j) unclass(values)[, j]), plan$columns)
}
