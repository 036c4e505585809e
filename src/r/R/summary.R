heading_of <- function(object) {
  found <- object$summary
  model <- if (found$model == "glm") "" else paste0(toupper(found$model), ", ")
  formulas <- if (is.null(object$formulas)) {
    unlist(found[c("formula", "formula_zero", "formula_scale")])
  } else {
    vapply(c(object$formula, object$formulas[-1]), formula_text, "")
  }
  labels <- c(zi = "Zeros", formula_zero = "Zeros", disp = "Dispersion", formula_scale = "Dispersion")[names(formulas)]
  c(paste0("lgm: ", model, found$likelihood, " likelihood, ", found$status, " on ", found$rows, " rows"),
    if (length(formulas) > 0) paste0(c("Formula", labels[-1]), ": ", formulas))
}

print.lgm <- function(x, ...) {
  writeLines(heading_of(x))
  if (is.data.frame(x$summary$coefficients)) print(coef(x), ...)
  invisible(x)
}

has_groups <- function(object) any(!is.na(variance_components(object)$groups))

has_noise <- function(object) "residual_sd" %in% variance_components(object)$name

# The columns are named as by lm, lmerTest or glm. Each p-value is that of the coefficient's own t interval.
coefficient_table <- function(object) {
  table <- fixed_effects(object)
  ratio <- table$mean / table$sd
  letter <- if (has_noise(object) || !is.null(object$summary$cluster)) "t" else "z"
  out <- cbind(table$mean, table$sd, table$dof, ratio, 2 * stats::pt(-abs(ratio), table$dof))
  dimnames(out) <- list(rownames(table), c("Estimate", "Std. Error", "df", paste(letter, "value"),
                                           sprintf("Pr(>|%s|)", letter)))
  shown <- if (object$summary$posterior) c(1, 2, if (has_noise(object) && has_groups(object)) 3, 4, 5) else 1
  out[, shown, drop = FALSE]
}

# As mgcv's s.table.
smooth_table <- function(object) {
  smooths <- object$summary$smooths
  if (length(smooths) == 0) {
    return(NULL)
  }
  tests <- tryCatch(term_tests(object, "smooth"), error = function(failure) NULL)
  places <- match(smooths$name, tests$term)
  figures <- lapply(c("df", "statistic", "p"), function(name) as.numeric(tests[[name]])[places])
  structure(do.call(cbind, c(list(smooths$dof), figures)),
            dimnames = list(r_names(smooths$name, object), c("edf", "Ref.df", "F", "p-value")))
}

summary.lgm <- function(object, ddf = "Satterthwaite", ...) {
  require_satterthwaite(ddf)
  found <- object$summary
  if (found$model != "glm") {
    return(structure(c(found, list(text = inspect(object))), class = "summary.lgm"))
  }
  found$coefficients <- found$p.table <- coefficient_table(object)
  more <- list(heading = heading_of(object), components = variance_components(object), varcor = VarCorr(object),
               sigma = sigma(object), s.table = smooth_table(object), na.action = object$na.action)
  structure(c(found, more), class = "summary.lgm")
}

require_satterthwaite <- function(ddf) {
  if (!identical(ddf, "Satterthwaite")) stop("ddf can only be \"Satterthwaite\".", call. = FALSE)
}

print.summary.lgm <- function(x, digits = max(3, getOption("digits") - 3), ...) {
  writeLines(x$text %||% c(x$heading, setdiff(stats::naprint(x$na.action), "")))
  if (NROW(x$components) > 0) {
    cat("\nVariance components and other parameters:\n")
    shown <- x$components[intersect(c("estimate", "lower_95", "upper_95", "groups"), names(x$components))]
    names(shown) <- c("Estimate", interval_labels(0.95), "Groups")[seq_along(shown)]
    print(as.matrix(shown), digits = digits, na.print = "")
  }
  if (NROW(x$p.table) > 0) {
    clusters <- sprintf(", with errors that are robust within %d clusters of %s", x$cluster$clusters, x$cluster$column)
    cat("\nFixed effects", clusters, ":\n", sep = "")
    last <- ncol(x$p.table)
    stats::printCoefmat(x$p.table, digits, cs.ind = seq_len(min(2, last)), tst.ind = if (last > 1) last - 1, ...)
  }
  if (!is.null(x$s.table)) {
    cat("\nSmooth terms:\n")
    stats::printCoefmat(x$s.table, digits, has.Pvalue = TRUE, cs.ind = 1:2, ...)
  }
  writeLines(paste("warning:", x$warnings, recycle0 = TRUE))
  invisible(x)
}
