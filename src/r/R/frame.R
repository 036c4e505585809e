# The model frame of a call, and the tables that the program gets for it and for new data.

# Options that name a column. Without --upper a row is not censored, so its gaps do not drop rows.
column_options <- c("cluster", "noise_column", "event", "left_censored", "sampling_weights", "precision_weights")

# The variables among `names` that have a value for each of so many rows, in the data or else in the environment.
row_variables <- function(names, data, environment, rows) {
  found <- lapply(stats::setNames(nm = names), function(name) data[[name]] %||% get0(name, environment))
  Filter(function(values) !is.function(values) && !is.null(values) && NROW(values) == rows, found)
}

rows_of <- function(values, rows) if (is.null(dim(values))) values[rows] else values[rows, , drop = FALSE]

response_of <- function(formula) {
  response <- formula[[2]]
  if (identical(response[[1]], quote(Surv)) && !exists("Surv", environment(formula))) {
    response[[1]] <- quote(survival::Surv)
  }
  response
}

# The frame of all the formulas' variables, as lm makes it. Its attribute "rows" has their numbers in the data.
frame_of <- function(call, formulas, data, options) {
  environment <- environment(formulas[[1]])
  response <- if (is.call(formulas[[1]][[2]])) response_of(formulas[[1]]) else formulas[[1]][[2]]
  observed <- eval(response, data, environment)
  named <- lapply(unlist(options[intersect(column_options, names(options))]), as.name)
  variables <- unique(c(do.call(c, lapply(unname(formulas), variables_in)), unname(named)))
  call <- call[c(1, match(c("subset", "weights", "na.action"), names(call), 0))]
  call[[1]] <- quote(stats::model.frame)
  call$formula <- stats::as.formula(call("~", response, sum_of(variables)), environment)
  call$data <- quote(.lgm_data)
  call$row <- quote(.lgm_row)
  call$drop.unused.levels <- TRUE
  if (!is.null(options$missing) && options$missing != "drop") call$na.action <- quote(stats::na.pass)
  numbered <- c(as.list(data), list(.lgm_row = seq_len(NROW(observed))))
  environment(call$formula) <- environment
  frame <- eval(call, list(.lgm_data = with_row_names(numbered, data)), environment)
  if (nrow(frame) == 0) stop("no row is left to fit.", call. = FALSE)
  rows <- frame[["(row)"]]
  frame[["(row)"]] <- NULL
  if (is.ordered(observed)) frame[[1]] <- observed[rows]
  structure(frame, rows = rows, all_rows = NROW(observed))
}

with_row_names <- function(columns, data) {
  if (is.data.frame(data)) structure(columns, class = "data.frame", row.names = attr(data, "row.names")) else columns
}

with_contrasts <- function(frame, contrasts) {
  for (name in names(contrasts)) {
    if (is.null(frame[[name]])) stop("contrasts names ", name, ", which is no variable of the model.", call. = FALSE)
    values <- as.factor(frame[[name]])
    given <- contrasts[[name]]
    stats::contrasts(values, if (is.matrix(given)) ncol(given) else nlevels(values) - 1) <- given
    frame[[name]] <- values
  }
  frame
}

# The variables as the data have them, for the rows of the frame.
sources_of <- function(frame, data, more) {
  terms <- attr(frame, "terms")
  rows <- attr(frame, "rows")
  found <- row_variables(c(all.vars(terms), more), data, environment(terms), attr(frame, "all_rows"))
  structure(lapply(found, rows_of, rows), is_whole = identical(rows, seq_len(attr(frame, "all_rows"))))
}

# A plan for each variable, under its name in the frame. The first is the response.
plan_frame <- function(frame, sources) {
  terms <- attr(frame, "terms")
  variables <- as.list(attr(terms, "variables"))[-1]
  plans <- Map(function(expression, recipe, k) {
    plan <- (if (k == 1) plan_response else plan_variable)(expression, frame[[k]], sources, environment(terms))
    c(plan, list(recipe = recipe, effect = if (k > 1) as_effect(plan$program, frame[[k]])))
  }, variables, as.list(attr(terms, "predvars"))[-1], seq_along(variables))
  stats::setNames(plans, vapply(variables, text_of, ""))
}

translated <- function(side, plans, environment) {
  map_variables(side, function(variable, is_effect) {
    plans[[text_of(variable)]][[if (is_effect) "effect" else "program"]]
  }, environment)
}

without_repeats <- function(tables) {
  columns <- do.call(c, unname(tables))
  columns[!duplicated(names(columns))]
}

training_table <- function(plans, frame, sources) {
  without_repeats(Map(function(plan, k) columns_of_variable(plan, frame[[k]], sources), plans, seq_along(plans)))
}

# The columns for new rows. A variable that they lack is left out, and the program says so if it needs that.
new_table <- function(object, newdata, has_response) {
  newdata <- as.data.frame(newdata, optional = TRUE)
  if (is.null(object$plans)) {
    columns <- Filter(function(values) is.atomic(values) && NCOL(values) == 1, as.list(newdata))
    return(columns[has_response | !names(columns) %in% stored_response(object)])
  }
  plans <- if (has_response) object$plans else object$plans[-1]
  environment <- environment(object$formula)
  wanted <- unique(unlist(lapply(plans, `[[`, "sources")))
  sources <- row_variables(wanted, newdata, environment, nrow(newdata))
  plans <- Filter(function(plan) all(plan$sources %in% names(sources)), plans)
  table <- without_repeats(lapply(plans, function(plan) {
    columns_of_variable(plan, eval(plan$recipe, newdata, environment), sources)
  }))
  as_in_training(c(table, as.list(newdata)[intersect(object$options$upper, names(newdata))]), object)
}

stored_response <- function(object) {
  formula <- stats::formula(object)
  if (length(formula) == 3) setdiff(all.vars(formula[[2]]), all.vars(formula[[3]]))
}

# A column that was a factor is one again, even if its new values are numbers.
as_in_training <- function(table, object) {
  for (name in intersect(names(table), names(object$table))) {
    if (is.numeric(object$table[[name]]) && (is.factor(table[[name]]) || is.character(table[[name]]))) {
      table[[name]] <- as.character(table[[name]])
    } else if (is.factor(object$table[[name]]) || is.character(object$table[[name]])) {
      table[[name]] <- with_level_texts(as.character(table[[name]]), object$renamed[[name]])
    }
  }
  table
}

model.frame.lgm <- function(formula, ...) {
  formula$frame %||% stop("a run file does not hold its rows. Keep a fit with saveRDS() instead.", call. = FALSE)
}

formula.lgm <- function(x, ...) {
  x$formula %||% if (!is.null(x$summary$formula)) stats::as.formula(x$summary$formula, baseenv())
}

# The terms of a formula, with the frame's recipes for such variables as scale(x).
terms_in_frame <- function(formula, frame) {
  terms <- stats::terms(formula)
  all <- attr(frame, "terms")
  labels <- function(of) vapply(as.list(attr(of, "variables"))[-1], text_of, "")
  places <- match(labels(terms), labels(all))
  if (attr(terms, "response") == 1) places[1] <- 1
  structure(terms, predvars = attr(all, "predvars")[c(1, places + 1)], dataClasses = attr(all, "dataClasses")[places])
}

terms.lgm <- function(x, component = c("cond", "zi", "disp"), ...) {
  component <- match.arg(component)
  frame <- stats::model.frame(x)
  terms_in_frame(fixed_formula(x$formulas[[component]] %||% ~1), frame)
}

model.matrix.lgm <- function(object, component = "cond", ...) {
  terms <- stats::terms(object, component)
  stats::model.matrix(terms, object$frame, contrasts_in(terms, object))
}

# The contrasts of the fit, whatever the options are by now.
contrasts_in <- function(terms, object) {
  object$contrasts[intersect(names(object$contrasts), names(attr(stats::delete.response(terms), "dataClasses")))]
}

weights.lgm <- function(object, ...) stats::model.weights(stats::model.frame(object))
