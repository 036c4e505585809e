# The curves and surfaces of a fit, or checks of its residuals.

# For each term with a curve or a surface: the columns that it varies, and those of any factor that copies it.
plotted_terms <- function(object) {
  formula <- if (!is.null(object$summary$formula)) stats::as.formula(object$summary$formula, baseenv())
  terms <- Filter(function(term) {
    head_of(term) %in% c("s", "te", "ti", "gp", "field", "rw", "ar1") && is.null(grouping_of(term))
  }, if (!is.null(formula)) special_terms(formula))
  lapply(terms, function(term) {
    arguments <- as.list(term)[-1]
    inputs <- arguments[!nzchar(names(arguments) %||% character(length(arguments)))]
    labels <- vapply(c(inputs, term$by), function(input) spelling_of(input)$label, "")
    label <- paste0(head_of(term), "(", paste(labels[seq_along(inputs)], collapse = ", "), ")")
    list(labels = c(paste(c(label, labels[-seq_along(inputs)]), collapse = ":"), text_of(term)),
         inputs = unique(unlist(lapply(inputs, all.vars))), by = all.vars(term$by))
  })
}

grouping_of <- function(term) if (head_of(term[[2]]) == "|" || isTRUE(term$bs %in% c("re", "fs"))) term

# One table for each panel, whose first columns are its inputs.
curves_of <- function(object, term) {
  is_copied <- length(term$by) == 1 && any(startsWith(object$summary$smooths$name, paste0(term$labels[1], "=")))
  second <- if (length(term$inputs) > 1) term$inputs[2] else if (is_copied) term$by
  options <- list(of = term$inputs[1], by = second, points = if (length(term$inputs) > 1) 40 else 100, terms = TRUE)
  table <- with_run_file(object, function(run, folder) {
    jsonlite::fromJSON(call_program(c("effects", run, "--json", option_words(options)), folder))$effects
  })
  table <- if (length(table) > 0) table[table$term %in% term$labels, -1]
  if (NROW(table) == 0) {
    return(list())
  }
  if (is.character(table[[1]])) table[[1]] <- as.POSIXct(table[[1]], tz = "UTC")
  if (length(term$inputs) > 1 || !is_copied) {
    return(stats::setNames(list(table), term$labels[1]))
  }
  panels <- split(table[-2], factor(table[[2]], unique(table[[2]])))
  stats::setNames(panels, paste0(term$labels[1], names(panels)))
}

draw_curve <- function(table, label, object, rug, ...) {
  x <- table[[1]]
  if (names(table)[2] != "estimate") {
    heights <- matrix(table$estimate, length(unique(x)))
    plot_with(graphics::image, list(unique(x), unique(table[[2]]), heights, xlab = names(table)[1],
                                    ylab = names(table)[2], main = label), ...)
    return(graphics::contour(unique(x), unique(table[[2]]), heights, add = TRUE))
  }
  plot_with(graphics::plot, list(x, table$estimate, type = "n", ylim = range(table$lower, table$upper),
                                 xlab = names(table)[1], ylab = label), ...)
  graphics::polygon(c(x, rev(x)), c(table$lower, rev(table$upper)), col = "grey85", border = NA)
  graphics::lines(x, table$estimate)
  if (rug && is.numeric(object$table[[names(table)[1]]])) {
    graphics::rug(unique(object$table[[names(table)[1]]]), quiet = TRUE)
  }
}

plot_with <- function(draw, arguments, ...) {
  given <- list(...)
  do.call(draw, c(arguments[!names(arguments) %in% names(given)], given))
}

draw_check <- function(table, label, ...) {
  if (label == "Normal quantiles") {
    plot_with(stats::qqnorm, list(table$residual, ylab = "Quantile residual", main = ""), ...)
    return(graphics::abline(0, 1, lty = 2))
  }
  plot_with(graphics::plot, list(table$fitted, table$residual, xlab = label, ylab = "Quantile residual"), ...)
  graphics::abline(h = 0, lty = 2)
  graphics::lines(stats::lowess(table$fitted, table$residual, iter = 0), col = "red")
}

plot.lgm <- function(x, what = c("smooths", "residuals"), select = NULL, pages = 1, rug = nobs(x) <= 1e4, ...) {
  terms <- plotted_terms(x)
  what <- if (missing(what) && length(terms) == 0) "residuals" else match.arg(what)
  if (what == "smooths") {
    panels <- do.call(c, lapply(terms, curves_of, object = x))
    draw <- function(table, label) draw_curve(table, label, x, rug, ...)
  } else {
    table <- predict(x, type = "all")
    table <- stats::na.omit(data.frame(fitted = table[["latent_mean"]] %||% table$likeliest,
                                       residual = quantile_residuals(table)))
    panels <- list("Linear predictor" = table, "Normal quantiles" = table)
    draw <- function(table, label) draw_check(table, label, ...)
  }
  panels <- panels[select %||% seq_along(panels)]
  if (pages > 0 && length(panels) > 1 && all(graphics::par("mfrow") == 1)) {
    before <- graphics::par(mfrow = rev(grDevices::n2mfrow(ceiling(length(panels) / pages))))
    on.exit(graphics::par(before))
  }
  for (label in names(panels)) draw(panels[[label]], label)
  invisible(panels)
}
