library(lgm)

near <- function(found, expected, tolerance) {
  stopifnot(isTRUE(all.equal(found, expected, tolerance = tolerance, check.attributes = FALSE)))
}
message_of <- function(code) tryCatch(code, condition = conditionMessage)

check_against_lm <- function() {
  breaks <- datasets::warpbreaks
  fit <- lgm(breaks ~ wool + tension, breaks)
  exact <- stats::lm(breaks ~ wool + tension, breaks)
  stopifnot(identical(names(coef(fit)), c("(Intercept)", "wool=B", "tension=M", "tension=H")), nobs(fit) == 54)
  near(coef(fit), coef(exact), 1e-6)
  near(vcov(fit), vcov(exact), 1e-3)
  near(confint(fit, level = 0.9), confint(exact, level = 0.9), 1e-3)
  near(predict(fit, breaks[5:1, ]), predict(exact, breaks[5:1, ]), 1e-6)
  near(c(residuals(fit), sigma(fit)), c(residuals(exact), sigma(exact)), 1e-3)
  stopifnot(grepl("by REML", message_of(lgm(breaks ~ wool, breaks, REML = FALSE))))
  stopifnot(grepl("groups", message_of(predict(fit, re.form = NA))))
  shares <- cbind(breaks, 80 - breaks) ~ wool
  of_shares <- lgm(shares, breaks, stats::binomial)
  by_glm <- stats::glm(shares, stats::binomial, breaks)
  near(fitted(of_shares), fitted(by_glm), 1e-3)
  near(residuals(of_shares), residuals(by_glm, "response"), 1e-3)
  draws <- simulate(fit, 2000, seed = 1)
  near(rowMeans(draws), stats::fitted(exact), 0.02)
  near(apply(draws, 1, stats::sd), predict(fit, type = "all")$sd, 0.03)
  path <- tempfile(fileext = ".h5")
  write_lgm(fit, path)
  stopifnot(identical(coef(read_lgm(path)), coef(fit)), grepl("exists", message_of(write_lgm(fit, path))))
  copies <- rep(1:2, 27)
  near(coef(lgm(breaks ~ ., breaks, weights = copies)), coef(stats::lm(breaks ~ ., breaks[rep(1:54, copies), ])), 1e-6)
}

check_awkward_data <- function() {
  set.seed(1)
  levels <- c("z; touch hacked", "NA", "$(touch hacked)", "a,\"b\"", "caf\u00e9")
  table <- data.frame(g = factor(sample(levels, 200, TRUE), levels), day = as.Date("2024-01-01") + 1:200)
  table[["x $(touch hacked)'"]] <- stats::rnorm(200)
  table$y <- factor(sample(c("yes", "no"), 200, TRUE), c("yes", "no"))
  table$g[3] <- NA
  formula <- y ~ g + day + `x $(touch hacked)'`
  stopifnot(grepl("Rows dropped: 1", message_of(lgm(formula, table, stats::binomial))))
  fit <- suppressWarnings(lgm(formula, table, stats::binomial))
  exact <- stats::glm(formula, stats::binomial, table)
  stopifnot(all(paste0("g=", levels[-1]) %in% names(coef(fit))), !file.exists("hacked"))
  found <- suppressWarnings(predict(fit))
  stopifnot(is.na(found[3]), identical(levels(suppressWarnings(simulate(fit))$sim_1), c("yes", "no")))
  near(found[-3], stats::fitted(exact), 0.02)
  stopifnot(grepl("the data: row 3: column 'g'", message_of(lgm(formula, table, "logistic", missing = "error"))))
  stopifnot(grepl("rounded", message_of(lgm(y ~ (1 | id), data.frame(y = 1:6, id = 2^54 + 1:6)))))
  stopifnot(names(coef(lgm(mpg ~ I(wt * 0.1), datasets::mtcars)))[2] == "I(wt * 0.1)")
  stopifnot(grepl("inverse link", message_of(lgm(formula, table, stats::Gamma))))
}

if (nzchar(Sys.which(Sys.getenv("LGM", "lgm")))) {
  check_against_lm()
  check_awkward_data()
} else {
  message("skipped: the program lgm is not on the PATH")
}
