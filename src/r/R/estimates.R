r_names <- function(names) sub("(intercept)", "(Intercept)", names, fixed = TRUE)

fixed_effects <- function(object) {
  table <- object$summary$coefficients
  if (!is.data.frame(table)) stop("this run has no coefficients. See summary().", call. = FALSE)
  table <- table[table$kind == "fixed", ]
  rownames(table) <- r_names(table$name)
  table
}

coef.lgm <- function(object, ...) {
  table <- fixed_effects(object)
  stats::setNames(table$mean, rownames(table))
}

fixef.lgm <- function(object, ...) coef(object)

nobs.lgm <- function(object, ...) object$summary$rows

sigma.lgm <- function(object, ...) {
  if (is.null(object$summary$noise_sd)) stop("only a gaussian model has a residual sd.", call. = FALSE)
  object$summary$noise_sd
}

deviance.lgm <- function(object, ...) {
  stop("a Bayesian fit has no deviance. Its summary has the evidence.", call. = FALSE)
}

vcov.lgm <- function(object, ...) {
  all <- jsonlite::fromJSON(inspect(object, "--json", "--covariance"))
  fixed <- which(all$coefficients$kind == "fixed")
  structure(all$covariance[fixed, fixed, drop = FALSE], dimnames = rep(list(names(coef(object))), 2))
}

confint.lgm <- function(object, parm, level = 0.95, ...) {
  if (!object$summary$posterior) stop(object$summary$note, call. = FALSE)
  table <- fixed_effects(object)
  dof <- if (is.null(table$dof)) Inf else ifelse(is.na(table$dof), Inf, table$dof)
  reach <- table$sd * stats::qt((1 + level) / 2, dof)
  limits <- cbind(table$mean - reach, table$mean + reach)
  dimnames(limits) <- list(rownames(table), paste(format(50 * (1 + c(-level, level)), trim = TRUE), "%"))
  if (missing(parm)) limits else limits[parm, , drop = FALSE]
}

# As in lme4, the terms of one grouping factor share a table.
ranef.lgm <- function(object, ...) {
  flags <- if (!is.null(object$summary$formula)) "--levels"
  all <- jsonlite::fromJSON(inspect(object, "--json", flags))$coefficients
  random <- all[all$kind == "random", ]
  if (NROW(random) == 0) {
    return(list())
  }
  groups <- sub("^(.*?)\\(.*\\| *(.*)\\)$", "\\1\\2", random$term, perl = TRUE)
  lapply(split(random, factor(groups, unique(groups))), function(rows) {
    if (is.null(rows$level)) rows[c("level", "effect")] <- list(rows$name, "(intercept)")
    levels <- unique(sub("^.*?=", "", rows$level, perl = TRUE))
    effects <- r_names(rows$effect)
    places <- cbind(match(sub("^.*?=", "", rows$level, perl = TRUE), levels), match(effects, unique(effects)))
    table_of <- function(values) {
      table <- matrix(NA_real_, length(levels), length(unique(effects)), dimnames = list(levels, unique(effects)))
      table[places] <- values
      as.data.frame(table)
    }
    structure(table_of(rows$mean), sd = table_of(rows$sd))
  })
}

print.lgm <- function(x, ...) {
  found <- x$summary
  cat("lgm: ", toupper(found$model), ", ", found$likelihood, " likelihood, ", found$status, " on ", found$rows,
      " rows\n", sep = "")
  if (!is.null(found$formula)) cat(found$formula, "\n", sep = "")
  if (is.data.frame(found$coefficients)) print(coef(x), ...)
  invisible(x)
}

summary.lgm <- function(object, ...) {
  found <- object$summary
  if (is.data.frame(found$coefficients)) {
    table <- fixed_effects(object)
    found$coefficients <- as.matrix(table[intersect(c("mean", "sd", "lower_95", "upper_95"), names(table))])
  }
  structure(c(found, list(text = inspect(object))), class = "summary.lgm")
}

print.summary.lgm <- function(x, ...) {
  writeLines(c(x$text, paste("warning:", x$warnings, recycle0 = TRUE)))
  invisible(x)
}
