# The two hooks by which emmeans reads a model.

# Whether the mean has terms other than fixed effects and groups, so that its model matrix is not the whole of it.
has_curves <- function(object) !all(vapply(special_terms(object$formulas$cond), is_grouped, TRUE))

# The terms whose variables the reference grid needs.
grid_terms <- function(object, component) {
  if (component %in% c("zi", "disp") || (component == "cond" && !has_curves(object))) {
    return(stats::delete.response(stats::terms(object, component)))
  }
  formulas <- object$formulas[intersect(names(object$formulas), c("cond", if (component == "response") "zi"))]
  variables <- lapply(unname(formulas), function(formula) {
    kept <- Filter(function(term) !is_special(term) || !is_grouped(term), summands(right_side(formula)))
    variables_in(with_right_side(formula, sum_of(kept)))
  })
  all <- stats::as.formula(call("~", sum_of(unique(do.call(c, variables)))), environment(object$formula))
  terms_in_frame(all, object$frame)
}

recover_data.lgm <- function(object, component = "cond", data = NULL, params = NULL, ...) { # nolint
  terms <- grid_terms(object, match.arg(component, c("cond", "zi", "disp", "response")))
  rows <- fitted_rows(object)
  if (is.null(data)) {
    data <- structure(lapply(object$sources, rows_of, rows), class = "data.frame", row.names = seq_along(rows))
  }
  call <- object$call[c(1, match("formula", names(object$call)))]
  emmeans::recover_data(call, terms, NULL, data = data, params = setdiff(all.vars(terms), names(data)))
}

emm_basis.lgm <- function(object, trms, xlev, grid, component = "cond", mode = "latent", ...) { # nolint
  component <- match.arg(component, c("cond", "zi", "disp", "response"))
  if (has_curves(object) && component == "cond" && !has_classes(object)) {
    return(basis_by_predictions(object, trms, grid))
  }
  if (has_curves(object) && component %in% c("cond", "response")) {
    stop("emmeans takes a model of classes or of zeros only if it has no smooth terms.", call. = FALSE)
  }
  if (has_classes(object)) {
    return(basis_of_classes(object, grid, match.arg(mode, c("latent", "prob"))))
  }
  if (component == "response") basis_of_response(object, trms, grid) else basis_of_link(object, grid, component)
}

link_labels <- function(family) emmeans::.std.link.labels(family, list())

basis_with <- function(rows, estimates, covariance, misc, dof = Inf) {
  list(X = rows, bhat = estimates, nbasis = matrix(NA), V = covariance, misc = misc, dfargs = list(dof = dof),
       dffun = function(k, dfargs) dfargs$dof)
}

basis_of_link <- function(object, grid, component) {
  rows <- model_rows(object, grid, component)
  own <- part_of(object, component)
  places <- unname(own)[match(unquoted(colnames(rows)), unquoted(names(own)))]
  kept <- places[!is.na(places)]
  family <- switch(component, cond = stats::family(object), zi = stats::binomial(), disp = list(link = "log"))
  basis <- basis_with(rows, unname(coef(object)[places]), stats::vcov(object)[kept, kept, drop = FALSE],
                      link_labels(family))
  if (anyNA(places)) basis$nbasis <- estimability::nonest.basis(stats::model.matrix(object, component))
  found <- cached(object, "slopes", function() {
    text <- inspect(object, "--json", "--covariance", "--slopes")
    jsonlite::fromJSON(text, simplifyMatrix = FALSE, simplifyDataFrame = FALSE)$satterthwaite
  })
  at <- fixed_effects(object)$place[kept]
  matrices <- lapply(c(list(found$covariance), found$slopes), function(each) do.call(rbind, each)[at, at, drop = FALSE])
  basis$dfargs <- list(matrices = matrices)
  basis$dffun <- function(k, dfargs) {
    forms <- vapply(dfargs$matrices, function(each) sum(k * (each %*% k)), 0)
    dof <- max(2 * forms[1]^2 / sum(forms[-1]^2), 1)
    if (is.nan(dof) || dof > 1e9) Inf else dof
  }
  basis
}

# Each row of the grid is a coefficient of its own. emmeans adds the offset itself.
basis_by_predictions <- function(object, trms, grid) {
  table <- predicted_columns(object, grid, list(groups = "zero", latent_covariance = TRUE))
  offset <- stats::model.offset(stats::model.frame(trms, grid, na.action = stats::na.pass)) %||% 0
  covariance <- unname(as.matrix(table[startsWith(names(table), "latent_covariance_")]))
  dof <- if (has_noise(object)) stats::df.residual(object) else Inf
  if (!is.null(object$summary$cluster)) dof <- object$summary$cluster$clusters - 1
  basis_with(diag(nrow(grid)), table$latent_mean - offset, covariance, link_labels(stats::family(object)), dof)
}

# The delta method, for any function of the coefficients. The first column of the basis has its values.
linearised_basis <- function(object, values, misc = list()) {
  estimates <- coef(object)
  steps <- diag(1e-4 * fixed_effects(object)$sd, length(estimates))
  slopes <- apply(steps, 2, function(step) (values(estimates + step) - values(estimates - step)) / (2 * sum(step)))
  basis_with(cbind(values(estimates), matrix(slopes, ncol = length(estimates))), c(1, 0 * unname(estimates)),
             rbind(0, cbind(0, unname(stats::vcov(object)))), misc)
}

# The mean of the response, with its zeros. emmeans would add an offset to that, and not to the link.
basis_of_response <- function(object, trms, grid) {
  if (!has_zero_part(object)) {
    stop("component = \"response\" needs a ziformula. Use type = \"response\".", call. = FALSE)
  }
  if (!is.null(attr(trms, "offset"))) stop("component = \"response\" does not take an offset.", call. = FALSE)
  rows <- lapply(c("cond", "zi"), function(component) fixed_rows(object, grid, component))
  linearised_basis(object, function(estimates) {
    drop(mean_without_zeros(object, rows[[1]] %*% estimates) * stats::plogis(-rows[[2]] %*% estimates))
  })
}

# As for clm, the latent scale of an ordinal model has its zero at the mean of the thresholds.
basis_of_classes <- function(object, grid, mode) {
  classes <- object$summary$classes
  by_class <- list(ylevs = stats::setNames(list(classes), names(object$plans)[1]),
                   postGridHook = function(grid, ...) stats::update(grid, estName = "prob"))
  if (object$summary$likelihood == "categorical") {
    rows <- model_rows(object, grid, "cond")
    return(linearised_basis(object, function(estimates) {
      weights <- matrix(estimates[t(outer(classes, colnames(rows), paste, sep = ":"))], ncol(rows))
      odds <- exp(rows %*% replace(weights, is.na(weights), 0))
      as.vector(odds / rowSums(odds))
    }, by_class))
  }
  rows <- fixed_rows(object, grid, "cond")
  is_threshold <- fixed_effects(object)$term == "(thresholds)"
  if (mode == "latent") {
    rows[, is_threshold] <- -1 / sum(is_threshold)
    return(basis_with(rows, unname(coef(object)), stats::vcov(object), list()))
  }
  linearised_basis(object, function(estimates) {
    below <- stats::family(object)$linkinv(outer(-drop(rows %*% estimates), estimates[is_threshold], "+"))
    as.vector(cbind(below, 1) - cbind(0, below))
  }, by_class)
}
