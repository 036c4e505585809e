source(file.path(Sys.getenv("LGM_ROOT"), "tests/r/beside.R"))
suppressPackageStartupMessages(library(ordinal))

beside(function(clmm) {
  fit <- clmm(rating ~ temp + contact + (1 | judge), data = wine, nAGQ = 10)
  smaller <- update(fit, . ~ . - contact)
  stopifnot(identical(rownames(coef(summary(fit))), c("1|2", "2|3", "3|4", "4|5", "tempwarm", "contactyes")))
  list(
    coefficients = coef(summary(fit))[, c("Estimate", "Std. Error")],
    likelihood = c(logLik(fit), AIC(smaller)),
    judges = ranef(fit)$judge,
    latent = as.data.frame(emmeans(fit, ~temp))[2:3],
    shares = as.data.frame(emmeans(fit, ~ rating | temp, mode = "prob"))[c("prob", "SE")]
  )
}, clmm, c(0.1, likelihood = 1e-4))

beside(function(clm) {
  fit <- clm(rating ~ temp * contact, data = wine, link = "probit")
  list(likelihood = logLik(fit), deletion = drop1(fit, test = "Chisq")$LRT[2],
       classes = as.integer(unlist(predict(fit, unique(wine[c("temp", "contact")]), type = "class"))))
}, clm, 1e-3)

# A class that no row has keeps its place, and leaves the others as they were.
gappy <- wine[wine$rating != "4", ]
fit <- suppressWarnings(lgm::lgm(rating ~ temp, gappy))
stopifnot(predict(fit, type = "prob")[, "4"] < 1e-4)
near(logLik(fit), logLik(clm(rating ~ temp, data = gappy)))
