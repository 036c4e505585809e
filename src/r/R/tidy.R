# The tables of broom and broom.mixed, whose generics are in the package generics.

as_tidy <- function(table) {
  rownames(table) <- NULL
  if (requireNamespace("tibble", quietly = TRUE)) tibble::as_tibble(table) else table
}

# nolint start: object_name_linter. These are the names of broom's arguments.
tidy.lgm <- function(x, effects = c("fixed", "ran_pars"), conf.int = FALSE, conf.level = 0.95, exponentiate = FALSE,
                     ...) {
  # nolint end
  effects <- match.arg(effects, c("fixed", "ran_pars", "ran_vals", "smooth"), several.ok = TRUE)
  if (!has_groups(x) && length(effects) > 1) effects <- setdiff(effects, "ran_pars")
  tables <- lapply(effects, function(effect) {
    switch(effect, fixed = tidy_fixed(x, conf.level, exponentiate), ran_pars = tidy_components(x, conf.level),
           ran_vals = tidy_groups(x, conf.level), smooth = tidy_smooths(x))
  })
  columns <- c("effect", "component", "group", "level", "term", "estimate", "std.error", "edf", "ref.df", "statistic",
               "df", "p.value", if (conf.int) c("conf.low", "conf.high"))
  columns <- intersect(columns, c("effect", unlist(lapply(tables, names))))
  as_tidy(do.call(rbind, Map(function(table, effect) {
    table$effect <- rep(effect, nrow(table))
    table[setdiff(columns, names(table))] <- list(rep(NA, nrow(table)))
    table[columns]
  }, tables, effects)))
}

tidy_fixed <- function(object, level, exponentiates) {
  found <- fixed_effects(object)
  ratio <- found$mean / found$sd
  limits <- confint(object, level = level)
  table <- data.frame(term = rownames(found), estimate = found$mean, std.error = found$sd, statistic = ratio,
                      df = found$dof, p.value = 2 * stats::pt(-abs(ratio), found$dof), conf.low = limits[, 1],
                      conf.high = limits[, 2])
  for (component in if (inherits(fixef(object), "fixef.lgm")) c("cond", "zi", "disp")) {
    places <- part_of(object, component)
    table$component[places] <- component
    table$term[places] <- names(places)
  }
  if (exponentiates) {
    table[c("estimate", "conf.low", "conf.high")] <- exp(table[c("estimate", "conf.low", "conf.high")])
    table$std.error <- table$std.error * table$estimate
  }
  table
}

tidy_components <- function(object, level) {
  components <- variance_components(object)
  found <- as.data.frame(VarCorr(object))
  names <- ifelse(is.na(found$var2), paste0("sd__", found$var1), paste0("cor__", found$var1, ".", found$var2))
  places <- match(found$sdcor, components$estimate)
  others <- components[!seq_len(nrow(components)) %in% places, ]
  limits <- components[c(places, match(rownames(others), rownames(components))), c("lower_95", "upper_95")]
  if (level != 0.95) limits[] <- NA_real_
  data.frame(group = c(found$grp, rep(NA, nrow(others))),
             term = c(replace(names, is.na(found$var1), "sd__Observation"), others$name),
             estimate = c(found$sdcor, others$estimate), conf.low = limits[[1]], conf.high = limits[[2]])
}

tidy_groups <- function(object, level) {
  found <- as.data.frame(ranef(object))
  reach <- found$condsd * stats::qnorm((1 + level) / 2)
  data.frame(group = found$grpvar, level = as.character(found$grp), term = as.character(found$term),
             estimate = found$condval, std.error = found$condsd, conf.low = found$condval - reach,
             conf.high = found$condval + reach)
}

tidy_smooths <- function(object) {
  found <- smooth_table(object) %||% matrix(0, 0, 4)
  data.frame(term = as.character(rownames(found)), edf = found[, 1], ref.df = found[, 2], statistic = found[, 3],
             p.value = found[, 4])
}

glance.lgm <- function(x, ...) { # nolint: object_name_linter.
  likelihood <- logLik(x)
  as_tidy(data.frame(nobs = nobs(x), sigma = sigma(x), logLik = as.numeric(likelihood), AIC = stats::AIC(likelihood),
                     BIC = stats::BIC(likelihood), deviance = deviance(x), df.residual = stats::df.residual(x)))
}

# nolint start: object_name_linter. These are the names of broom's arguments.
augment.lgm <- function(x, data = stats::model.frame(x), newdata = NULL, type.predict = NULL, se_fit = FALSE, ...) {
  # nolint end
  is_kept <- is.null(newdata) && nrow(data) == nrow(x$frame)
  if (is_kept) x$na.action <- NULL
  if (is.null(newdata) && !is_kept && !is.null(x$na.action)) class(x$na.action) <- "exclude"
  table <- as.data.frame(newdata %||% data)
  found <- predict(x, newdata, type.predict %||% if (has_classes(x)) "class", se.fit = se_fit, ...)
  table$.fitted <- unname(if (se_fit) found$fit else found)
  if (se_fit) table$.se.fit <- unname(found$se.fit)
  if (is.null(newdata) && !has_classes(x)) table$.resid <- unname(residuals(x))
  attributes(table)[c("terms", "na.action", "rows", "all_rows")] <- NULL
  as_tidy(table)
}
