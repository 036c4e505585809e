# The estimates of the fixed effects and of the groups.

# What the program has computed of a fit is kept with it.
cached <- function(object, name, compute) {
  if (is.null(object$cache[[name]])) object$cache[[name]] <- compute()
  object$cache[[name]]
}

# As in clm, any thresholds come first. `place` is a row's number among the program's coefficients.
fixed_effects <- function(object) {
  cached(object, "fixed", function() {
    table <- object$summary$coefficients
    if (is.null(table)) stop("this run has no coefficients. See summary().", call. = FALSE)
    if (length(table) == 0) table <- data.frame(name = "", term = "", kind = "", mean = 0, sd = 0)
    table$place <- seq_len(nrow(table))
    table$dof <- replace(table$dof %||% rep(Inf, nrow(table)), is.na(table$dof), Inf)
    table <- table[table$kind == "fixed", ]
    table <- table[order(table$term != "(thresholds)"), ]
    rownames(table) <- make.unique(r_names(table$name, object))
    table
  })
}

coef.lgm <- function(object, ...) {
  table <- fixed_effects(object)
  stats::setNames(table$mean, rownames(table))
}

# The places of one formula's coefficients, under their names in its model matrix.
part_of <- function(object, component) {
  names <- names(coef(object))
  prefixes <- c(zi = if (has_zero_part(object)) "zero:", disp = if (!is.null(object$summary$formula_scale)) "scale:")
  parts <- rep("cond", length(names))
  for (name in names(prefixes)) parts[startsWith(names, prefixes[[name]])] <- name
  stats::setNames(which(parts == component), sub(paste0("^", prefixes[component]), "", names[parts == component]))
}

fixef.lgm <- function(object, ...) {
  if (!has_zero_part(object) && is.null(object$summary$formula_scale)) {
    return(coef(object))
  }
  parts <- lapply(c(cond = "cond", zi = "zi", disp = "disp"), function(name) {
    stats::setNames(coef(object)[part_of(object, name)], names(part_of(object, name)))
  })
  structure(coef(object), parts = parts, class = c("fixef.lgm", "numeric"))
}

`$.fixef.lgm` <- function(x, name) attr(x, "parts")[[name]]

print.fixef.lgm <- function(x, ...) {
  print(c(x), ...)
  invisible(x)
}

nobs.lgm <- function(object, ...) object$summary$rows

vcov.lgm <- function(object, ...) {
  cached(object, "vcov", function() {
    table <- fixed_effects(object)
    all <- jsonlite::fromJSON(inspect(object, "--json", "--covariance"))$covariance
    structure(all[table$place, table$place, drop = FALSE], dimnames = rep(list(rownames(table)), 2))
  })
}

interval_labels <- function(level) paste(format(50 * (1 + c(-level, level)), trim = TRUE), "%")

confint.lgm <- function(object, parm, level = 0.95, method = c("profile", "Wald"), ...) {
  match.arg(method)
  if (!object$summary$posterior) stop(object$summary$note, call. = FALSE)
  table <- fixed_effects(object)
  limits <- table$mean + outer(table$sd * stats::qt((1 + level) / 2, table$dof), c(-1, 1))
  dimnames(limits) <- list(rownames(table), interval_labels(level))
  if (missing(parm) || identical(parm, "beta_")) {
    return(limits)
  }
  if (is.numeric(parm) || all(parm %in% rownames(limits))) {
    return(limits[parm, , drop = FALSE])
  }
  if (level != 0.95) stop("variance components have only 95% intervals.", call. = FALSE)
  components <- variance_components(object)
  limits <- rbind(limits, as.matrix(components[c("lower_95", "upper_95")]))
  limits[if (identical(parm, "theta_")) rownames(components) else parm, , drop = FALSE]
}

# As in lme4, the terms of one grouping factor share a table.
ranef.lgm <- function(object, ...) {
  flags <- if (!is.null(object$summary$formula)) "--levels"
  all <- jsonlite::fromJSON(inspect(object, "--json", flags))$coefficients
  random <- if (length(all) > 0) all[all$kind == "random", ]
  groups <- sub("^(.*?)\\(.*\\| *(.*)\\)$", "\\1\\2", random$term, perl = TRUE)
  tables <- if (NROW(random) > 0) split(random, factor(groups, unique(groups)))
  structure(Map(group_table, tables, names(tables), list(object)), class = c("ranef.lgm", "ranef.mer"))
}

# lme4's plots read the attribute postVar, of which the program gives the diagonals.
group_table <- function(rows, group, object) {
  if (is.null(rows$level)) rows[c("level", "effect")] <- list(rows$name, "(intercept)")
  levels <- levels_in_r(sub("^.*?=", "", rows$level, perl = TRUE), object$renamed[[group]])
  effects <- unique(rows$effect)
  places <- cbind(match(levels, unique(levels)), match(rows$effect, effects))
  table_of <- function(values) {
    table <- matrix(NA_real_, max(places[, 1]), length(effects),
                    dimnames = list(unique(levels), r_names(effects, object)))
    table[places] <- values
    as.data.frame(table)
  }
  variances <- array(NA_real_, c(length(effects), length(effects), max(places[, 1])))
  variances[places[, c(2, 2, 1), drop = FALSE]] <- rows$sd^2
  structure(table_of(rows$mean), sd = table_of(rows$sd), postVar = variances)
}

# glmmTMB has the groups of the mean under `cond`, and those of the zeros under `zi`.
by_group_or_part <- function(x, name) {
  if (name %in% names(x) || !name %in% c("cond", "zi")) {
    return(x[[name]])
  }
  is_kept <- if (name == "zi") startsWith(names(x), "zero:") else !grepl("^(zero|scale):", names(x))
  kept <- stats::setNames(unclass(x)[is_kept], sub("^zero:", "", names(x)[is_kept]))
  structure(kept, class = class(x), sc = attr(x, "sc"))
}

`$.ranef.lgm` <- by_group_or_part

print.ranef.lgm <- function(x, ...) {
  print(unclass(x), ...)
  invisible(x)
}

as.data.frame.ranef.lgm <- function(x, ...) {
  do.call(rbind, unname(Map(function(table, group) {
    data.frame(grpvar = group, term = factor(rep(names(table), each = nrow(table)), names(table)),
               grp = factor(rownames(table), rownames(table)[order(table[[1]])]),
               condval = unlist(table, use.names = FALSE), condsd = unlist(attr(table, "sd"), use.names = FALSE))
  }, x, names(x))))
}
