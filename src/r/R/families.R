# The families of stats, glmmTMB, mgcv and MASS, and the program's likelihoods.

# The first row of a likelihood gives the family that family() returns for it.
families <- as.data.frame(matrix(byrow = TRUE, ncol = 3, dimnames = list(NULL, c("family", "link", "likelihood")), c(
  "gaussian", "identity", "gaussian",
  "binomial", "logit", "logistic",
  "binomial", "probit", "probit",
  "binomial", "cloglog", "cloglog",
  "poisson", "log", "poisson",
  "Gamma", "log", "gamma",
  "ziGamma", "log", "gamma",
  "nbinom2", "log", "negative-binomial",
  "negative binomial", "log", "negative-binomial",
  "Negative Binomial", "log", "negative-binomial",
  "nbinom1", "log", "negative-binomial-1",
  "truncated_poisson", "log", "truncated-poisson",
  "truncated_nbinom2", "log", "truncated-negative-binomial",
  "truncated_nbinom1", "log", "truncated-negative-binomial-1",
  "beta", "logit", "beta",
  "beta_family", "logit", "beta",
  "Beta regression", "logit", "beta",
  "betabinomial", "logit", "beta-binomial",
  "ordbeta", "logit", "ordered-beta",
  "tweedie", "log", "tweedie",
  "Tweedie", "log", "tweedie",
  "t", "identity", "student-t",
  "t_family", "identity", "student-t",
  "scaled t", "identity", "student-t",
  "weibull", "log", "weibull",
  "lognormal survival", "log", "lognormal",
  "ordinal", "logit", "ordinal",
  "ordinal", "probit", "ordinal-probit",
  "Ordered Categorical", "identity", "ordinal",
  "categorical", "identity", "categorical"
)))

# The options that a family stands for. One such as negative.binomial(2) or Tweedie(1.5) fixes its parameter.
family_options <- function(family) {
  if (is.function(family)) family <- family()
  if (is.character(family)) {
    if (family == "Gamma") {
      return(family_options(stats::Gamma))
    }
    is_of_r <- family %in% setdiff(families$family, families$likelihood)
    return(list(likelihood = if (is_of_r) families$likelihood[match(family, families$family)] else family))
  }
  name <- sub("\\(.*", "", family$family)
  row <- which(families$family == name & families$link == family$link)
  if (length(row) == 0) {
    advice <- if (startsWith(name, "quasi")) "Use nbinom1 or betabinomial, or give cluster." else "See ?lgm."
    stop("lgm has no ", name, " family with the ", family$link, " link. ", advice, call. = FALSE)
  }
  options <- list(likelihood = families$likelihood[row])
  value <- as.numeric(sub("^[^(]*\\(?([^)]*)\\)?$", "\\1", family$family))
  if (is.na(value)) {
    return(options)
  }
  c(options, if (name == "Tweedie") list(power = value, fix = "power") else list(dispersion = value, fix = "noise"))
}

with_zeros <- function(likelihood) {
  if (grepl("^(zero-inflated|hurdle)-", likelihood)) {
    likelihood
  } else if (likelihood == "gamma" || startsWith(likelihood, "truncated-")) {
    paste0("hurdle-", sub("truncated-", "", likelihood))
  } else if (likelihood %in% c("poisson", "negative-binomial", "negative-binomial-1")) {
    paste0("zero-inflated-", likelihood)
  } else {
    stop("ziformula needs a family of counts, or ziGamma.", call. = FALSE)
  }
}

has_zero_part <- function(object) grepl("^(zero-inflated|hurdle)-", object$summary$likelihood)

takes_trials <- function(likelihood) likelihood %in% c("logistic", "probit", "cloglog", "beta-binomial")

dispersion_of <- function(object) object$summary$hyperparameters$dispersion

# As in glmmTMB, it is the family of the part without any extra zeros.
family.lgm <- function(object, ...) {
  likelihood <- sub("^hurdle-", "truncated-", sub("^zero-inflated-", "", object$summary$likelihood))
  row <- families[match(sub("truncated-gamma", "gamma", likelihood), families$likelihood), ]
  if (is.na(row$family)) stop("a topic model has no family.", call. = FALSE)
  if (row$family %in% c("gaussian", "binomial", "poisson", "Gamma")) {
    return(do.call(getExportedValue("stats", row$family), list(link = row$link)))
  }
  family <- c(row[c("family", "link")], stats::make.link(row$link)[c("linkfun", "linkinv", "mu.eta")])
  size <- dispersion_of(object)
  if (row$family == "nbinom2" && !is.null(size)) {
    family$variance <- function(mu) mu + mu^2 / size
    family$dev.resids <- function(y, mu, wt) {
      2 * wt * (y * log(pmax(y, 1) / mu) - (y + size) * log((y + size) / (mu + size)))
    }
  }
  structure(family, class = "family")
}

# It is glmmTMB's: an sd or a scale, the dispersion in that package's terms, or 1.
sigma.lgm <- function(object, ...) {
  found <- object$summary
  if (!is.null(found$formula_scale)) {
    return(NA_real_)
  }
  size <- dispersion_of(object)
  if (is.null(size)) {
    return(found$noise_sd %||% found$noise_scale %||% found$hyperparameters$scale %||% 1)
  }
  switch(stats::family(object)$family, Gamma = 1 / sqrt(size), nbinom1 = , truncated_nbinom1 = , tweedie = 1 / size,
         size)
}
