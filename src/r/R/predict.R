# Predictions and draws.

read_output <- function(path) utils::read.csv(path, check.names = FALSE, colClasses = "numeric", encoding = "UTF-8")

# The columns of `lgm predict`. Without `newdata` they are for the rows of the frame.
predicted_columns <- function(object, newdata, options, ranks = 1, has_response = FALSE) {
  if (is.null(newdata) && is.null(object$frame)) stop("a run file does not hold its rows. Give newdata.", call. = FALSE)
  table <- if (is.null(newdata)) object$table else new_table(object, newdata, has_response)
  if (!is.null(table$.lgm_weights)) table$.lgm_weights[table$.lgm_weights == 0] <- NA
  names <- row.names(as.data.frame(newdata %||% object$frame, optional = FALSE))
  with_run_file(object, function(run, folder) {
    given <- c(write_data(table, length(names), folder), list(out = file.path(folder, "predictions.csv")))
    if (!identical(object$options$missing, "impute")) given$missing <- "drop"
    call_program(c("predict", run, option_words(utils::modifyList(given, options))), folder, ranks)
    structure(read_output(given$out), row.names = names)
  })
}

# Whether re.form asks for no groups, as NA and ~0 do.
has_no_groups <- function(form) {
  !is.null(form) && (!inherits(form, "formula") || length(special_terms(form)) == 0)
}

# With only some of the groups, the link is a sum of the program's terms.
link_with_groups <- function(object, newdata, form, ranks) {
  table <- predicted_columns(object, newdata, list(terms = TRUE), ranks)
  labels <- function(terms) {
    vapply(terms, function(term) text_of(translated(term, object$plans, environment(object$formula))), "")
  }
  groups <- grep("^term:\\(.*\\|", names(table), value = TRUE)
  kept <- paste0("term:", gsub("(1 + ", "(", labels(special_terms(form)), fixed = TRUE))
  known <- gsub("(1 + ", "(", groups, fixed = TRUE)
  if (!all(kept %in% known)) {
    stop("re.form needs some of these terms: ", paste(substring(groups, 6), collapse = ", "), ".", call. = FALSE)
  }
  stats::setNames(table$latent_mean - rowSums(table[groups[!known %in% kept]]), rownames(table))
}

# nolint start: object_name_linter. These are the names of lme4's arguments.
predict.lgm <- function(object, newdata = NULL, type = NULL, se.fit = FALSE, re.form = NULL, interval = "none",
                        level = 0.95, allow.new.levels = TRUE, ranks = 1, ...) {
  # nolint end
  require_options(...names(), "predict")
  types <- c("link", "response", "conditional", "zprob", "zlink", "terms", "prob", "class", "all")
  type <- match.arg(type %||% default_type(object, interval), types)
  options <- prediction_options(list(...), type, re.form)
  if (!allow.new.levels) require_known_levels(object, newdata, re.form)
  if (type == "all") {
    if (is.numeric(interval)) options$interval <- interval
    return(predicted_columns(object, newdata, options, ranks, TRUE))
  }
  interval <- match.arg(interval, c("none", "confidence", "prediction"))
  found <- if (is.null(re.form) || has_no_groups(re.form)) {
    estimate_of(object,
                predicted_columns(object, newdata, c(options, interval_options(object, type, interval, level)), ranks),
                type, newdata, se.fit || interval == "confidence")
  } else {
    with_some_groups(object, link_with_groups(object, newdata, re.form, ranks), type, se.fit || interval != "none")
  }
  if (interval != "none") found$fit <- with_limits(found, interval, level)
  if (is.null(newdata)) found <- lapply(found[c("fit", "se.fit")], stats::napredict, omit = object$na.action)
  if (se.fit) found[c("fit", "se.fit")] else found$fit
}

has_classes <- function(object) grepl("^(ordinal|categorical)", object$summary$likelihood)

default_type <- function(object, interval) {
  if (has_classes(object) || isTRUE(pmatch(interval, "prediction") == 1)) "response" else "link"
}

prediction_options <- function(options, type, form) {
  if (type != "all" && length(setdiff(names(options), c("groups", "missing", "precision", "threads"))) > 0) {
    stop("these options add columns, so they need type = \"all\". See ?predict.lgm.", call. = FALSE)
  }
  if (has_no_groups(form)) options$groups <- "zero"
  if (type == "terms") options$terms <- TRUE
  options
}

require_known_levels <- function(object, newdata, form) {
  table <- if (!is.null(newdata) && !has_no_groups(form)) new_table(object, newdata, FALSE)
  for (name in intersect(names(table), names(Filter(is.factor, object$table)))) {
    if (!all(table[[name]] %in% c(levels(object$table[[name]]), NA))) stop(name, " has new levels.", call. = FALSE)
  }
}

is_mean_of_one_function <- function(object, type) {
  found <- object$summary
  is_mean <- type == "response" ||
    (type == "link" && found$likelihood == "gaussian" && is.null(object$options$transform))
  is_mean && !has_classes(object) && !has_zero_part(object) && is.null(found$formula_scale)
}

interval_options <- function(object, type, interval, level) {
  if (interval == "prediction" && (type != "response" || has_classes(object))) {
    stop("a prediction interval is of a response that is a number.", call. = FALSE)
  }
  if (interval == "prediction") {
    list(quantiles = (1 + c(-level, level)) / 2)
  } else if (interval == "confidence" && is_mean_of_one_function(object, type)) {
    list(interval = level)
  }
}

# A list of `fit`, `se.fit` if that is wanted, and any `limits` that the program has given.
estimate_of <- function(object, table, type, newdata, wants_error) {
  named <- function(values) stats::setNames(values + numeric(nrow(table)), rownames(table))
  if (has_classes(object) && type %in% c("response", "prob", "class")) {
    if (wants_error) stop("for the errors of the classes' probabilities, use emmeans(mode = \"prob\").", call. = FALSE)
    return(list(fit = class_predictions(object, table, type)))
  }
  if (type == "terms") {
    return(term_predictions(table))
  }
  if (is.null(table$latent_mean)) stop("classes without an order have no single link.", call. = FALSE)
  trials <- table[["trials"]] %||% 1
  link <- list(mean = table$latent_mean, sd = table$latent_sd)
  found <- switch(
    type,
    link = list(link$mean, link$sd),
    response = list(table$mean / trials, if (wants_error) response_error(object, table, newdata)),
    conditional = through_link(link, stats::family(object)),
    zlink = zero_link(object, table),
    zprob = through_link(zero_link(object, table), stats::binomial()),
    stop("type \"", type, "\" needs a response of classes.", call. = FALSE)
  )
  limits <- table[grep("^(mean_lower|mean_upper|q[0-9].*)$", names(table))]
  list(fit = named(found[[1]]), se.fit = if (!is.null(found[[2]])) named(found[[2]]),
       limits = as.matrix(limits) / trials)
}

through_link <- function(link, family) list(family$linkinv(link$mean), family$mu.eta(link$mean) * link$sd)

zero_link <- function(object, table) {
  if (!has_zero_part(object)) stop("this model has no part for its zeros.", call. = FALSE)
  constant <- fixed_effects(object)["zero:(Intercept)", ]
  list(mean = table[["zero:latent_mean"]] %||% constant$mean, sd = table[["zero:latent_sd"]] %||% constant$sd)
}

# The delta method. The covariance of the two links of a model of zeros is that of their fixed effects.
response_error <- function(object, table, newdata) {
  family <- stats::family(object)
  if (!is.null(object$options$transform)) stop("a transformed response has an interval, but no se.fit.", call. = FALSE)
  if (family$link != "log") {
    return(family$mu.eta(table$latent_mean) * table$latent_sd)
  }
  log_mean <- function(shift) log(mean_without_zeros(object, table$latent_mean + shift))
  slope <- (log_mean(1e-4) - log_mean(-1e-4)) / 2e-4
  variance <- (slope * table$latent_sd)^2
  if (has_zero_part(object)) {
    zero <- zero_link(object, table)
    rows <- lapply(c("cond", "zi"), function(component) fixed_rows(object, newdata, component))
    covariance <- rowSums((rows[[1]] %*% stats::vcov(object)) * rows[[2]])
    share <- stats::plogis(zero$mean)
    variance <- variance + (share * zero$sd)^2 - 2 * slope * share * covariance
  }
  table$mean * sqrt(variance)
}

# Under a log link: the mean of the part that has no extra zeros, which a truncated family raises.
mean_without_zeros <- function(object, link) {
  family <- stats::family(object)$family
  size <- (dispersion_of(object) %||% Inf) * if (family == "truncated_nbinom1") exp(link) else 1
  exp(link) / if (startsWith(family, "truncated_")) 1 - stats::dnbinom(0, size, mu = exp(link)) else 1
}

# The rows of one formula's model matrix, with a column for each coefficient of the whole model.
fixed_rows <- function(object, newdata, component) {
  own <- model_rows(object, newdata, component)
  places <- part_of(object, component)
  places <- places[unquoted(names(places)) %in% unquoted(colnames(own))]
  rows <- matrix(0, nrow(own), length(coef(object)))
  rows[, places] <- own[, match(unquoted(names(places)), unquoted(colnames(own)))]
  rows
}

unquoted <- function(names) gsub("`", "", names, fixed = TRUE)

model_rows <- function(object, newdata, component) {
  if (is.null(newdata)) {
    return(stats::model.matrix(object, component))
  }
  terms <- stats::delete.response(stats::terms(object, component))
  frame <- stats::model.frame(terms, newdata, na.action = stats::na.pass)
  for (name in intersect(names(frame), names(object$contrasts))) {
    frame[[name]] <- factor(frame[[name]], levels(as.factor(object$frame[[name]])))
  }
  stats::model.matrix(terms, frame, contrasts_in(terms, object))
}

class_predictions <- function(object, table, type) {
  classes <- object$summary$classes
  labels <- levels_in_r(classes, object$renamed[[names(object$plans)[1]]])
  if (type == "class") {
    return(stats::setNames(factor(labels[table$likeliest + 1], labels), rownames(table)))
  }
  structure(as.matrix(table[paste0("p_", classes)]), dimnames = list(rownames(table), labels))
}

term_predictions <- function(table) {
  columns <- function(prefix) {
    found <- as.matrix(table[startsWith(names(table), prefix)])
    structure(found, dimnames = list(rownames(table), substring(colnames(found), nchar(prefix) + 1)))
  }
  fit <- columns("term:")
  is_constant <- colnames(fit) == "(intercept)"
  list(fit = structure(fit[, !is_constant, drop = FALSE], constant = sum(fit[1, is_constant])),
       se.fit = columns("term_sd:")[, !is_constant, drop = FALSE])
}

with_some_groups <- function(object, link, type, wants_error) {
  if (wants_error || !type %in% c("link", "response") || has_zero_part(object) || has_classes(object)) {
    stop("with only some groups in re.form, there is only a link or its inverse, without errors.", call. = FALSE)
  }
  list(fit = if (type == "link") link else stats::family(object)$linkinv(link))
}

with_limits <- function(found, interval, level) {
  limits <- found$limits
  if (NCOL(found$fit) > 1) stop("an interval needs one value for each row.", call. = FALSE)
  if (ncol(limits) == 0) limits <- found$fit + outer(found$se.fit, stats::qnorm((1 + c(-level, level)) / 2))
  cbind(fit = found$fit, lwr = limits[, 1], upr = limits[, 2])
}

fitted.lgm <- function(object, ...) predict(object, type = "response", ...)

# nolint start: object_name_linter. These are the names of lme4's arguments.
simulate.lgm <- function(object, nsim = 1, seed = NULL, newdata = NULL, re.form = NA, use.u = FALSE, ranks = 1, ...) {
  # nolint end
  require_options(...names(), "predict")
  if (!is.null(re.form) && !has_no_groups(re.form)) stop("re.form needs to be NULL, NA or ~0.", call. = FALSE)
  if (is.null(seed)) seed <- sample.int(.Machine$integer.max, 1)
  is_fresh <- !use.u && !is.null(re.form) && object$summary$model == "glm"
  options <- utils::modifyList(list(draws = nsim, seed = seed, groups = if (is_fresh) "new"), list(...))
  table <- predicted_columns(object, newdata, options, ranks, takes_trials(object$summary$likelihood))
  draws <- table[startsWith(names(table), "target_draws_")]
  draws[] <- lapply(draws, as_response, object, table[["trials"]])
  structure(stats::setNames(draws, paste0("sim_", seq_along(draws))), seed = seed)
}

# Draws in the form of the response: shares, successes and failures, a factor, or numbers.
as_response <- function(values, object, trials) {
  observed <- object$frame[[1]]
  classes <- object$summary$classes
  if (!is.null(object$table$.lgm_trials)) {
    values / trials
  } else if (!is.null(trials)) {
    structure(cbind(values, trials - values), dimnames = list(NULL, colnames(observed)))
  } else if (is.null(classes) || identical(classes, c("0", "1")) || is.logical(observed)) {
    values
  } else {
    labels <- levels_in_r(classes, object$renamed[[names(object$plans)[1] %||% ""]])
    factor(labels[values + 1], labels, ordered = is.ordered(observed))
  }
}
