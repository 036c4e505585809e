likelihood_of <- function(family) {
  if (is.character(family)) {
    return(switch(family, binomial = "logistic", family))
  }
  if (is.function(family)) family <- family()
  likelihoods <- c(
    "gaussian identity" = "gaussian", "binomial logit" = "logistic", "binomial probit" = "probit",
    "poisson log" = "poisson", "Gamma log" = "gamma"
  )
  likelihood <- likelihoods[paste(family$family, family$link)]
  if (is.na(likelihood)) {
    stop("lgm has no ", family$family, " family with the ", family$link, " link. See ?lgm.", call. = FALSE)
  }
  unname(likelihood)
}

model_from <- function(path, json) {
  summary <- jsonlite::fromJSON(json)
  structure(list(run = readBin(path, "raw", file.size(path)), summary = summary), class = "lgm")
}

# As in lm, lmer and glm, weights are precisions if the family has a dispersion. Otherwise whole numbers count copies.
kind_of_weights <- function(weights, likelihood) {
  if (likelihood %in% c("gaussian", "student-t", "gamma", "tweedie")) return("precision_weights")
  if (all(weights == round(weights), na.rm = TRUE)) "weights" else "sampling_weights"
}

lgm <- function(formula, data, family = stats::gaussian(), ranks = 1, ..., weights = NULL, out = NULL) {
  call <- match.call()
  formula <- stats::as.formula(formula, parent.frame())
  require_options(...names(), "train")
  options <- list(...)
  weights <- eval(substitute(weights), as.data.frame(data, optional = TRUE), parent.frame())
  formulas <- c(list(formula), Filter(function(value) inherits(value, "formula"), options))
  table <- columns_in_use(data, formulas, c(options, if (is.character(weights)) weights))
  if (is.character(weights)) weights <- table[[weights]]
  if (!is.null(weights)) {
    table$.lgm_weights <- weights
    kind <- kind_of_weights(weights, likelihood_of(family))
    # As in lm, a row of weight 0 is left out.
    if (kind == "precision_weights") table$.lgm_weights[weights == 0] <- NA
    options[[kind]] <- ".lgm_weights"
  }
  model <- in_scratch_folder(function(folder) {
    run <- if (is.null(out)) file.path(folder, "run.h5") else path.expand(out)
    given <- c(write_data(table, folder), list(
      formula = formula, likelihood = likelihood_of(family), level_order = write_level_order(table, folder),
      missing = "drop", out = run, quiet = TRUE, json = TRUE
    ))
    options$ignore <- c(options$ignore, ".lgm_row")
    # The run has its own order of the levels, and knows the table of that only by a path that is gone.
    if (isTRUE(options$resume) && file.exists(run)) given$level_order <- NULL
    words <- c("train", option_words(utils::modifyList(given, options)))
    tryCatch(model_from(run, call_program(words, folder, ranks)), interrupt = function(condition) {
      fit <- tryCatch(suppressWarnings(read_lgm(run)), error = function(failure) NULL)
      structure(list(fit = fit), class = "stopped")
    })
  })
  completed <- function(fit) structure(c(fit, list(call = call, data = table)), class = "lgm")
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
