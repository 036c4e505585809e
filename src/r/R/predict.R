# A binomial's probability does not need the columns of its response, so they may have gaps.
response_columns <- function(object) {
  if (!isTRUE(startsWith(as.character(object$summary$formula), "cbind("))) {
    return(NULL)
  }
  formula <- str2lang(object$summary$formula)
  setdiff(all.vars(formula[[2]]), all.vars(formula[[3]]))
}

predicted_columns <- function(object, newdata, options, ranks, left_out = NULL) {
  if (is.null(newdata)) newdata <- object$data
  if (is.null(newdata)) stop("a run file does not hold its rows. Give newdata.", call. = FALSE)
  newdata <- as.data.frame(newdata, optional = TRUE)
  plain <- newdata[vapply(newdata, function(values) is.atomic(values) && NCOL(values) == 1, TRUE)]
  plain <- plain[!names(plain) %in% left_out]
  with_run_file(object, function(run, folder) {
    given <- c(write_data(plain, folder), list(out = file.path(folder, "predictions.csv")))
    call_program(c("predict", run, option_words(c(given, options))), folder, ranks)
    table <- utils::read.csv(given$out, check.names = FALSE, colClasses = "numeric", encoding = "UTF-8")
    structure(table, row.names = attr(newdata, "row.names"))
  })
}

predict.lgm <- function(object, newdata = NULL, type = c("response", "link", "all"), ranks = 1, ...) {
  type <- match.arg(type)
  require_options(...names(), "predict")
  options <- list(...)
  if (type != "all" && length(setdiff(names(options), c("groups", "missing", "precision", "threads"))) > 0) {
    stop("these options add columns, so they need type = \"all\". See ?predict.lgm.", call. = FALSE)
  }
  table <- predicted_columns(object, newdata, options, ranks, if (type == "response") response_columns(object))
  classes <- object$summary$classes
  if (type == "all") {
    return(table)
  }
  if (type == "response" && "likeliest" %in% names(table)) {
    return(structure(as.matrix(table[paste0("p_", classes)]), dimnames = list(rownames(table), classes)))
  }
  if (!is.null(table[["trials"]])) table$mean <- table$mean / table$trials
  columns <- if (type == "response") "mean" else grep("latent_mean$", names(table), value = TRUE)
  if (length(columns) > 1) as.matrix(table[columns]) else stats::setNames(table[[columns]], rownames(table))
}

simulate.lgm <- function(object, nsim = 1, seed = NULL, newdata = NULL, ranks = 1, ...) {
  require_options(...names(), "predict")
  if (is.null(seed)) seed <- sample.int(.Machine$integer.max, 1)
  table <- predicted_columns(object, newdata, list(draws = nsim, seed = seed, ...), ranks)
  draws <- table[startsWith(names(table), "target_draws_")]
  classes <- object$summary$classes
  if (!is.null(classes) && !identical(classes, c("0", "1"))) {
    draws[] <- lapply(draws, function(codes) factor(classes[codes + 1], classes))
  }
  structure(stats::setNames(draws, paste0("sim_", seq_along(draws))), seed = seed)
}

fitted.lgm <- function(object, ...) predict(object, ...)

residuals.lgm <- function(object, ...) {
  table <- predict(object, type = "all", ...)
  if (is.null(table[["mean"]])) stop("classes without an order have no residuals.", call. = FALSE)
  trials <- if (is.null(table[["trials"]])) 1 else table$trials
  stats::setNames((table$observed - table$mean) / trials, rownames(table))
}
