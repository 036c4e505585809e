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
  run <- readBin(path, "raw", file.size(path))
  structure(list(run = run, summary = jsonlite::fromJSON(json)), class = "lgm")
}

lgm <- function(formula, data, family = stats::gaussian(), ranks = 1, ..., weights = NULL, out = NULL) {
  formula <- stats::as.formula(formula, parent.frame())
  require_options(...names(), "train")
  options <- list(...)
  weights <- eval(substitute(weights), as.data.frame(data, optional = TRUE), parent.frame())
  formulas <- c(list(formula), Filter(function(value) inherits(value, "formula"), options))
  table <- columns_in_use(data, formulas, c(options, if (is.character(weights)) weights))
  if (is.numeric(weights)) {
    table$.lgm_weights <- weights
    weights <- ".lgm_weights"
  }
  model <- in_scratch_folder(function(folder) {
    run <- if (is.null(out)) file.path(folder, "run.h5") else path.expand(out)
    given <- c(write_data(table, folder), list(
      formula = formula, likelihood = likelihood_of(family), level_order = write_level_order(table, folder),
      weights = weights, missing = "drop", out = run, quiet = TRUE, json = TRUE
    ))
    options$ignore <- c(options$ignore, ".lgm_row")
    json <- call_program(c("train", option_words(utils::modifyList(given, options))), folder, ranks)
    model_from(run, json)
  })
  model$call <- match.call()
  model$data <- table
  model
}

read_lgm <- function(path) {
  path <- normalizePath(path, mustWork = TRUE)
  in_scratch_folder(function(folder) {
    # A running job may replace the file, so the summary is made from a copy.
    copy <- file.path(folder, basename(path))
    file.copy(path, copy)
    model_from(copy, call_program(c("inspect", copy, "--json"), folder))
  })
}

write_lgm <- function(object, path, force = FALSE) {
  if (file.exists(path) && !force) stop(path, " exists. Replace it with force = TRUE.", call. = FALSE)
  temporary <- tempfile(".lgm", dirname(path))
  on.exit(unlink(temporary))
  writeBin(object$run, temporary)
  if (!file.rename(temporary, path)) stop("cannot write ", path, ".", call. = FALSE)
  invisible(path)
}
