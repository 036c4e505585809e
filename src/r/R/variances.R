# The variance components, in lme4's form.

variance_components <- function(object) {
  table <- object$summary$variance_components
  if (length(table) == 0) table <- data.frame(name = "", estimate = 0, lower_95 = 0, upper_95 = 0)[0, ]
  table[c("lower_95", "upper_95")] <- lapply(table[c("lower_95", "upper_95")], as.numeric)
  structure(table, row.names = make.unique(table$name))
}

# The program writes random_sd[g], random_sd[x | g] and random_cor[(intercept), x | g], after any prefix such as zero:.
VarCorr.lgm <- function(x, sigma = 1, ...) { # nolint: object_name_linter.
  components <- variance_components(x)
  pattern <- "^(.*?)random_sd\\[(?:(.*) \\| )?(.*)\\]$"
  sds <- components[grepl(pattern, components$name, perl = TRUE), ]
  piece <- function(number) sub(pattern, number, sds$name, perl = TRUE)
  sds[c("prefix", "effect", "group")] <- list(piece("\\1"), sub("^$", "(intercept)", piece("\\2")), piece("\\3"))
  groups <- paste0(sds$prefix, sds$group)
  matrices <- lapply(split(sds, factor(groups, unique(groups))), covariance_of_group, components, x)
  noise <- components$estimate[components$name == "residual_sd"]
  structure(matrices, sc = c(noise, 1)[1], useSc = length(noise) > 0, class = "VarCorr.lgm")
}

covariance_of_group <- function(sds, components, object) {
  names <- outer(sds$effect, sds$effect, function(first, second) {
    sprintf("%srandom_cor[%s, %s | %s]", sds$prefix[1], first, second, sds$group[1])
  })
  upper <- matrix(components$estimate[match(names, components$name)], nrow(sds))
  upper[is.na(upper)] <- 0
  effects <- r_names(sds$effect, object)
  correlation <- structure(upper + t(upper) + diag(nrow(sds)), dimnames = list(effects, effects))
  structure(correlation * outer(sds$estimate, sds$estimate), stddev = stats::setNames(sds$estimate, effects),
            correlation = correlation)
}

`$.VarCorr.lgm` <- function(x, name) by_group_or_part(x, name) # nolint: object_name_linter.

as.data.frame.VarCorr.lgm <- function(x, ...) { # nolint: object_name_linter.
  rows <- Map(function(covariance, group) {
    correlation <- attr(covariance, "correlation")
    pairs <- which(upper.tri(correlation) & correlation != 0, arr.ind = TRUE)
    effects <- rownames(covariance)
    data.frame(grp = group, var1 = c(effects, effects[pairs[, 1]]), var2 = c(effects[NA], effects[pairs[, 2]]),
               vcov = c(diag(covariance), covariance[pairs]), sdcor = c(attr(covariance, "stddev"), correlation[pairs]))
  }, x, names(x))
  noise <- data.frame(grp = "Residual", var1 = NA_character_, var2 = NA_character_, vcov = attr(x, "sc")^2,
                      sdcor = attr(x, "sc"))
  table <- do.call(rbind, c(unname(rows), list(noise[isTRUE(attr(x, "useSc")), ])))
  structure(table, row.names = seq_len(nrow(table)))
}

print.VarCorr.lgm <- function(x, digits = max(3, getOption("digits") - 2), ...) { # nolint: object_name_linter.
  table <- as.data.frame(x)
  sds <- table[is.na(table$var2), ]
  correlations <- mapply(function(group, effect) {
    paste(sprintf("% .2f", table$sdcor[table$grp == group & !is.na(table$var2) & table$var2 %in% effect]),
          collapse = " ")
  }, sds$grp, sds$var1, USE.NAMES = FALSE)
  shown <- data.frame(Groups = replace(sds$grp, duplicated(sds$grp), ""), Name = replace(sds$var1, is.na(sds$var1), ""),
                      Variance = format(sds$vcov, digits = digits), Std.Dev. = format(sds$sdcor, digits = digits))
  if (any(nzchar(correlations))) shown$Corr <- correlations
  print(shown, row.names = FALSE, right = FALSE)
  invisible(x)
}
