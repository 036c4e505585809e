# Tests of terms, the likelihood, and comparisons of fits. `lgm anova` computes them.

run_anova <- function(object, options, needs_rows) {
  with_run_file(object, function(run, folder) {
    given <- if (needs_rows && !is.null(object$frame)) write_training_data(object, folder)
    words <- c("anova", run, "--json", option_words(c(given, options)))
    jsonlite::fromJSON(call_program(words, folder, if (needs_rows) object$ranks %||% 1 else 1))
  })
}

term_tests <- function(object, kinds, type = NULL) {
  tests <- run_anova(object, list(tests = kinds, type = type), "random" %in% kinds)$terms
  if (length(tests) == 0) {
    tests <- data.frame(term = "", kind = "", statistic = 0, df = 0, denominator_df = 0, p = 0)[0, ]
  }
  tests[-(1:2)] <- lapply(tests[-(1:2)], as.numeric)
  tests
}

as_anova <- function(table, ...) structure(table, heading = c(...), class = c("anova", "data.frame"))

fixed_labels <- function(object) {
  prefixes <- c(cond = "", disp = "scale:", zi = "zero:")
  unlist(lapply(intersect(names(prefixes), names(object$formulas)), function(component) {
    paste0(prefixes[[component]], labels(stats::terms(object, component)), recycle0 = TRUE)
  }))
}

wald_table <- function(object, type) {
  number <- match(as.character(type), c(1:3, "I", "II", "III"))
  if (length(number) != 1 || is.na(number)) stop("type needs to be 1, 2 or 3.", call. = FALSE)
  number <- (number - 1) %% 3 + 1
  tests <- term_tests(object, c("fixed", "smooth"), number)
  labels <- r_names(tests$term, object)
  if (!is.null(object$frame)) labels[tests$kind == "fixed"] <- fixed_labels(object)
  table <- data.frame(tests$df, replace(tests$denominator_df, is.na(tests$denominator_df) & !is.na(tests$p), Inf),
                      tests$statistic, tests$p, row.names = make.unique(labels))
  names(table) <- c("NumDF", "DenDF", "F value", "Pr(>F)")
  method <- if (is.null(object$summary$cluster)) "Satterthwaite's degrees of freedom" else "cluster-robust errors"
  as_anova(table, paste0("Wald tests of type ", strrep("I", number), ", with ", method))
}

anova.lgm <- function(object, ..., type = 3, test = NULL, ddf = "Satterthwaite") {
  require_satterthwaite(ddf)
  if (...length() == 0) {
    return(wald_table(object, type))
  }
  fits <- list(object, ...)
  if (!all(vapply(fits, inherits, TRUE, "lgm"))) {
    stop("anova compares only fits of lgm, and takes only type.", call. = FALSE)
  }
  if (identical(test, "F")) stop("fits are compared by their likelihood. For F tests, give one fit.", call. = FALSE)
  written <- as.list(substitute(list(object, ...)))[-1]
  names(fits) <- make.unique(ifelse(vapply(written, is.name, TRUE), as.character(written),
                                    paste0("model", seq_along(fits))))
  require_same_rows(fits)
  fits <- fits[order(vapply(fits, function(fit) attr(logLik(fit, REML = FALSE), "df"), 0))]
  likelihoods <- lapply(fits, logLik, REML = FALSE)
  table <- data.frame(npar = vapply(likelihoods, attr, 0, "df"), AIC = vapply(likelihoods, stats::AIC, 0),
                      BIC = vapply(likelihoods, stats::BIC, 0), logLik = unlist(likelihoods))
  table$deviance <- -2 * table$logLik
  table$Chisq <- c(NA, pmax(-diff(table$deviance), 0))
  table$Df <- c(NA, diff(table$npar))
  table[["Pr(>Chisq)"]] <- ratio_p_value(table$Chisq, table$Df)
  as_anova(table, "Models, by maximum likelihood:",
           paste0(names(fits), ": ", vapply(fits, function(fit) formula_text(stats::formula(fit)), "")))
}

ratio_p_value <- function(statistic, df) stats::pchisq(statistic, replace(df, df == 0, NA), lower.tail = FALSE)

require_same_rows <- function(fits) {
  observed <- lapply(fits, function(fit) if (is.null(fit$frame)) nobs(fit) else as.vector(fit$frame[[1]]))
  if (!all(vapply(observed, function(each) isTRUE(all.equal(each, observed[[1]])), TRUE))) {
    stop("the fits have different rows or responses, so their likelihoods cannot be compared.", call. = FALSE)
  }
}

ranova <- function(model, ...) {
  if (!inherits(model, "lgm")) {
    return(lmerTest::ranova(model, ...))
  }
  tests <- term_tests(model, "random")
  table <- data.frame(LRT = tests$statistic, Df = tests$df, p = tests$p, row.names = make.unique(tests$term))
  names(table)[3] <- "Pr(>Chisq)"
  as_anova(table, "Likelihood-ratio tests of no variance, with p-values that allow for the boundary")
}

logLik.lgm <- function(object, REML = isTRUE(object$is_reml), ...) { # nolint: object_name_linter.
  found <- cached(object, "likelihood", function() run_anova(object, list(tests = "none", aic = TRUE), TRUE)$runs)
  value <- if (REML) object$summary$reml else found$log_likelihood
  if (is.null(value)) stop("only a gaussian fit by REML has a restricted likelihood.", call. = FALSE)
  structure(value, df = found$parameters, nobs = found$observations, class = "logLik")
}

extractAIC.lgm <- function(fit, scale = 0, k = 2, ...) { # nolint: object_name_linter.
  likelihood <- logLik(fit, REML = FALSE)
  c(attr(likelihood, "df"), stats::AIC(likelihood, k = k))
}

# As in glm and gam it is that of the residuals, and with groups, as in lme4, minus twice the log likelihood.
deviance.lgm <- function(object, ...) {
  if (has_groups(object) || !has_deviance(object)) {
    return(-2 * as.numeric(logLik(object, REML = FALSE)))
  }
  sum(residuals(object, "deviance")^2, na.rm = TRUE)
}

df.residual.lgm <- function(object, ...) {
  parameters <- if (has_groups(object)) nrow(variance_components(object)) else 0
  nobs(object) - length(coef(object)) - sum(object$summary$smooths$dof) - parameters
}

# The smaller fits have the very rows of this one, even if a dropped variable had gaps.
drop1.lgm <- function(object, scope, test = c("Chisq", "LRT", "F", "none"), k = 2, ...) {
  test <- match.arg(test)
  terms <- stats::terms(object)
  if (missing(scope)) scope <- stats::drop.scope(terms)
  if (!is.character(scope)) scope <- labels(stats::terms(stats::update(stats::formula(terms), scope)))
  if (!all(scope %in% labels(terms))) stop("scope needs to be among the fixed terms.", call. = FALSE)
  if (test == "F") {
    return(wald_table(object, 2)[scope, ])
  }
  fits <- c(list(object), lapply(scope, function(label) {
    dropped <- translated(str2lang(label), object$plans, environment(object$formula))
    object$options$formula[[3]] <- call("-", object$options$formula[[3]], dropped)
    object$options[c("resume", "init")] <- NULL
    trained(object)
  }))
  figures <- vapply(fits, stats::extractAIC, c(0, 0), k = k)
  table <- data.frame(Df = c(NA, figures[1, 1] - figures[1, -1]), AIC = figures[2, ], row.names = c("<none>", scope))
  if (test != "none") {
    table$LRT <- pmax(table$AIC - table$AIC[1] + k * table$Df, 0)
    table[["Pr(>Chi)"]] <- ratio_p_value(table$LRT, table$Df)
  }
  as_anova(table, "Single term deletions, by maximum likelihood\n", "Model:", formula_text(stats::formula(object)))
}
