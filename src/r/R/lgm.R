# nolint start: object_name_linter. These are the names of lme4's and glmmTMB's arguments.
lgm <- function(formula, data = NULL, family = stats::gaussian(), ranks = 1, ..., weights = NULL, subset, na.action,
                offset = NULL, contrasts = NULL, ziformula = ~0, dispformula = ~1, REML = NULL, out = NULL) {
  # nolint end
  call <- match.call()
  call$formula <- formula <- stats::as.formula(formula, parent.frame())
  environment(formula) <- with_calendar(environment(formula), all.names(call))
  if (length(formula) != 3) stop("the formula needs a response before its ~.", call. = FALSE)
  require_options(setdiff(...names(), peer_arguments), "train")
  options <- own_options(..., is_reml = REML)
  if (!is.null(data) && !is.list(data)) data <- as.data.frame(data, optional = TRUE)
  formulas <- all_formulas(formula, call$offset, ziformula, dispformula, options, names(data))
  framing <- call
  if (is.character(call$weights)) framing$weights <- as.name(call$weights)
  frame <- with_contrasts(frame_of(framing, formulas, data, options), contrasts)
  if (missing(family) && is.ordered(frame[[1]])) family <- "ordinal"
  options <- utils::modifyList(family_options(family), options)
  if (!is.null(formulas$zi)) options$likelihood <- with_zeros(options$likelihood)

  fit <- prepared(frame, formulas, sources_of(frame, data, options$upper), options)
  fit <- c(fit,
           list(call = call, formula = formula, ranks = ranks, is_reml = REML, na.action = attr(frame, "na.action")))
  trained(fit, out)
}

# Arguments of the other packages' fitting functions that come through the dots.
peer_arguments <- c("method", "nAGQ", "link", "control", "verbose")

own_options <- function(..., is_reml) {
  given <- ...names()
  options <- lapply(which(!(given %||% rep("", ...length())) %in% c("control", "verbose")), function(k) ...elt(k))
  names(options) <- setdiff(given, c("control", "verbose"))
  for (name in intersect(given, c("control", "verbose"))) message(name, " is for another optimiser, and is not used.")
  method <- options[["method"]] %||% if (isFALSE(is_reml)) "ML" else "REML"
  if (!method %in% c("REML", "fREML", "ML")) stop("method needs to be \"REML\" or \"ML\".", call. = FALSE)
  if (method == "ML") options$maximum_likelihood <- TRUE
  if (isTRUE(options[["nAGQ"]] > 1)) options$level_family <- "free-form"
  if (!is.null(options[["link"]])) {
    options$likelihood <- family_options(list(family = "ordinal", link = options$link))[[1]]
  }
  if (inherits(options[["cluster"]], "formula")) options$cluster <- text_of(right_side(options$cluster))
  options[!names(options) %in% peer_arguments]
}

# The formulas of the mean, the zeros and the dispersion, without dots, and with any offset among the mean's terms.
all_formulas <- function(formula, offset, ziformula, dispformula, options, columns) {
  environment <- environment(formula)
  columns <- setdiff(columns, unlist(options[c(column_options, "upper", "ignore")]))
  mean <- without_dot(formula, columns)
  further <- function(given, none) {
    side <- right_side(stats::as.formula(given))
    if (identical(side, quote(.))) side <- right_side(fixed_offsets_dropped(mean))
    if (!identical(side, none)) stats::as.formula(call("~", side), environment)
  }
  all <- list(zi = further(options$formula_zero %||% ziformula, 0),
              disp = further(options$formula_scale %||% dispformula, 1))
  if (!is.null(offset)) mean <- with_right_side(mean, call("+", right_side(mean), call("offset", offset)))
  c(list(cond = mean), Filter(Negate(is.null), all))
}

fixed_offsets_dropped <- function(formula) {
  with_right_side(formula, sum_of(Filter(function(term) head_of(term) != "offset", summands(right_side(formula)))))
}

# All of a fit but its run: the frame, and the table and the options for the program.
prepared <- function(frame, formulas, sources, options) {
  environment <- environment(formulas$cond)
  plans <- plan_frame(frame, sources)
  table <- c(training_table(plans, frame, sources), sources[intersect(options$upper, names(sources))])
  side <- function(name) translated(right_side(formulas[[name]]), plans, environment)
  options$formula <- call("~", plans[[1]]$program, side("cond"))
  # The program takes a limited number of terms by name, and any number as a dot.
  if (length(plans) > 500 && setequal(names(table), names(plans)) && is_sum_of_all(options$formula, plans)) {
    options$formula[[3]] <- quote(.)
  }
  options$formula_zero <- if (!is.null(formulas$zi) && !identical(side("zi"), 1)) call("~", side("zi"))
  options$formula_scale <- if (!is.null(formulas$disp)) call("~", side("disp"))
  options$ignore <- NULL
  table <- with_program_levels(table, plans[[1]]$columns %||% plans[[1]]$sources)
  is_factor <- vapply(frame, function(values) is.factor(values) || is.character(values) || is.logical(values), TRUE)
  contrasts <- lapply(frame[-1][is_factor[-1]], function(values) {
    attr(values, "contrasts") %||% getOption("contrasts")[[1 + is.ordered(values)]]
  })
  with_weights(list(frame = frame, formulas = formulas, plans = plans, sources = sources, table = table,
                    renamed = attr(table, "renamed"), contrasts = contrasts, options = options))
}

is_sum_of_all <- function(formula, plans) {
  side <- right_side(formula)
  identical(summands(if (head_of(side) == "(") side[[2]] else side), lapply(names(plans)[-1], as.name))
}

# As in lm and glm, weights are precisions if the family has a dispersion, and the trials of a binomial's shares.
# Otherwise whole numbers count copies.
with_weights <- function(fit) {
  weights <- stats::model.weights(fit$frame)
  likelihood <- fit$options$likelihood
  observed <- fit$frame[[1]]
  if (takes_trials(likelihood) && NCOL(observed) == 1 && (has_shares(observed) || likelihood == "beta-binomial")) {
    return(with_trials(fit, observed, weights %||% 1))
  }
  if (is.null(weights)) {
    return(fit)
  }
  kind <- if (all(weights == round(weights), na.rm = TRUE)) "weights" else "sampling_weights"
  if (likelihood %in% c("gaussian", "student-t", "gamma", "hurdle-gamma", "tweedie")) kind <- "precision_weights"
  fit$options[[kind]] <- ".lgm_weights"
  fit$table$.lgm_weights <- weights
  fit
}

has_shares <- function(observed) is.numeric(observed) && any(observed > 0 & observed < 1, na.rm = TRUE)

with_trials <- function(fit, shares, trials) {
  # Shares are often printed with few digits.
  successes <- shares * trials
  if (any(abs(successes - round(successes)) > 0.001 * pmax(trials, 1) | trials != round(trials), na.rm = TRUE)) {
    stop("a binomial's shares need their trials in weights, and whole successes. For other shares, use ",
         "family = \"ordbeta\".", call. = FALSE)
  }
  fit$table$.lgm_successes <- round(successes)
  fit$table$.lgm_trials <- trials + 0 * shares
  fit$options$formula[[2]] <- quote(cbind(.lgm_successes, .lgm_trials - .lgm_successes))
  fit
}

# As in lm, a row of weight 0 is left out.
fitted_rows <- function(object) {
  weights <- stats::model.weights(object$frame)
  if (is.null(weights)) seq_len(nrow(object$frame)) else which(!weights %in% 0)
}

write_training_data <- function(object, folder) {
  rows <- fitted_rows(object)
  write_data(lapply(object$table, `[`, rows), length(rows), folder)
}

model_from <- function(path, json) {
  summary <- jsonlite::fromJSON(json)
  structure(list(run = readBin(path, "raw", file.size(path)), summary = summary, cache = new.env()), class = "lgm")
}

# Runs the program on a prepared fit, or on one whose options have been changed.
trained <- function(fit, out = NULL) {
  model <- in_scratch_folder(function(folder) {
    run <- if (is.null(out)) file.path(folder, "run.h5") else path.expand(out)
    given <- c(write_training_data(fit, folder), list(ignore = ".lgm_row", out = run, quiet = TRUE, json = TRUE))
    # The run has its own order of the levels, and knows the table of that only by a path that is gone.
    if (!isTRUE(fit$options$resume) || !file.exists(run)) given$level_order <- write_level_order(fit$table, folder)
    words <- c("train", option_words(utils::modifyList(given, fit$options)))
    rows <- attr(fit$frame, "rows")[fitted_rows(fit)]
    tryCatch(model_from(run, call_program(words, folder, fit$ranks, rows = rows)), interrupt = function(condition) {
      structure(list(fit = tryCatch(suppressWarnings(read_lgm(run)), error = function(failure) NULL)),
                class = "stopped")
    })
  })
  completed <- function(model) structure(c(model, unclass(fit)[setdiff(names(fit), names(model))]), class = "lgm")
  if (inherits(model, "stopped")) interrupt_with(if (!is.null(model$fit)) completed(model$fit), out)
  completed(model)
}

# Raises the user's interrupt again, once the fit so far is safe in a file. A handler finds both in the condition.
interrupt_with <- function(fit, path) {
  if (!is.null(fit) && is.null(path)) {
    for (folder in c(getwd(), tempdir())) {
      path <- tryCatch(write_lgm(fit, tempfile("lgm-stopped-", folder, ".h5")), error = function(condition) NULL)
      if (!is.null(path)) break
    }
  }
  text <- if (is.null(fit) || is.null(path)) {
    "lgm was interrupted before it could save a fit."
  } else {
    paste0("The fit so far is in ", path, ", which read_lgm() opens. To go on, repeat the call with out = ",
           deparse(path), ", resume = TRUE.")
  }
  message(text)
  signalCondition(structure(list(message = text, fit = fit, path = path), class = c("interrupt", "condition")))
  invokeRestart("abort")
}
