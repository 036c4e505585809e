# Residuals, and what the fit says of each row without it.

has_deviance <- function(object) {
  !is.null(stats::family(object)$dev.resids) && !has_zero_part(object) && is.null(object$summary$formula_scale) &&
    is.null(object$options$transform) && !inherits(object$frame[[1]], "Surv")
}

residuals.lgm <- function(object, type = NULL, scaled = FALSE, ...) {
  type <- match.arg(type %||% if (has_deviance(object) && !has_noise(object)) "deviance" else "response",
                    c("response", "pearson", "deviance", "working", "quantile"))
  table <- predict(object, type = "all", ...)
  if (is.null(table[["mean"]])) stop("classes without an order have no residuals.", call. = FALSE)
  values <- if (type == "quantile") quantile_residuals(table) else residuals_about_mean(object, table, type)
  if (scaled && has_noise(object) && type != "quantile") values <- values / sigma(object)
  stats::naresid(object$na.action, stats::setNames(values, rownames(table)))
}

residuals_about_mean <- function(object, table, type) {
  family <- stats::family(object)
  trials <- table[["trials"]] %||% 1
  mean <- table$mean / trials
  gap <- table$observed / trials - mean
  weights <- table[["trials"]] %||% stats::model.weights(object$frame) %||% rep(1, nrow(table))
  if (type == "response") {
    gap
  } else if (type == "working") {
    gap / family$mu.eta(table$latent_mean)
  } else if (has_deviance(object) && type == "pearson") {
    gap * sqrt(weights / family$variance(mean))
  } else if (has_deviance(object)) {
    sign(gap) * sqrt(pmax(family$dev.resids(mean + gap, mean, weights), 0))
  } else if (type == "pearson" && !has_classes(object)) {
    # The predictive variance is that of the response about its mean, plus that of the mean.
    gap / sqrt(pmax((table$sd / trials)^2 - response_error(object, table, NULL)^2, 0))
  } else {
    stop("this model has no ", type, " residuals. Use type = \"quantile\".", call. = FALSE)
  }
}

# A discrete or censored response is put at random within its step of the cdf (Dunn and Smyth 1996).
quantile_residuals <- function(table) {
  if (is.null(table[["cdf"]])) {
    shares <- as.matrix(table[startsWith(names(table), "p_")])
    table$cdf <- rowSums(shares * (col(shares) <= table$observed + 1))
    table$cdf_below <- rowSums(shares * (col(shares) <= table$observed))
  }
  below <- table[["cdf_below"]] %||% table$cdf
  stats::qnorm(pmin(pmax(below + stats::runif(nrow(table)) * (table$cdf - below), 1e-15), 1 - 1e-15))
}

left_out_rows <- function(object) {
  cached(object, "left_out", function() {
    with_run_file(object, function(run, folder) {
      given <- c(if (!is.null(object$frame)) write_training_data(object, folder), out = file.path(folder, "rows.csv"))
      scores <- call_program(c("evaluate", run, "--loo", "--json", option_words(given)), folder, object$ranks %||% 1)
      table <- read_output(given$out)
      if (!is.null(object$frame)) rownames(table) <- rownames(object$frame)[fitted_rows(object)]
      structure(table, scores = jsonlite::fromJSON(scores))
    })
  })
}

hatvalues.lgm <- function(model, ...) {
  table <- left_out_rows(model)
  stats::setNames(table$leverage, rownames(table))
}

loo <- function(x, ...) UseMethod("loo")

loo.default <- function(x, ...) getExportedValue("loo", "loo")(x, ...)

loo.lgm <- function(x, ...) {
  table <- left_out_rows(x)
  copies <- if (is.null(x$options[["weights"]])) rep(1, nrow(table)) else x$table$.lgm_weights[fitted_rows(x)]
  scores <- attr(table, "scores")
  total <- sum(copies) * c(Estimate = -scores$risk_loo, SE = scores$risk_loo_se)
  structure(list(estimates = rbind(elpd_loo = total, looic = c(-2, 2) * total), pointwise = table), class = "loo.lgm")
}

print.loo.lgm <- function(x, digits = 1, ...) {
  cat("With each of", nrow(x$pointwise), "rows left out in turn:\n")
  print(round(x$estimates, digits))
  invisible(x)
}
