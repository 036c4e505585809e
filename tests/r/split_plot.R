source(file.path(Sys.getenv("LGM_ROOT"), "tests/r/beside.R"))
suppressPackageStartupMessages(library(lmerTest))

beside(function(lmer) {
  full <- lmer(Y ~ N * V + (1 | B / V), data = MASS::oats)
  additive <- update(full, . ~ . - N:V)
  variances <- as.data.frame(VarCorr(full))
  by_likelihood <- update(additive, REML = FALSE)
  means <- emmeans(additive, ~V, lmer.df = "satterthwaite")
  new <- data.frame(N = "0.4cwt", V = levels(MASS::oats$V))
  plot(full)
  list(
    tests = anova(full)[c("NumDF", "DenDF", "F value", "Pr(>F)")],
    coefficients = coef(summary(full))[, c("Estimate", "Std. Error", "df", "t value", "Pr(>|t|)")],
    variances = sort(variances$sdcor),
    comparison = suppressMessages(anova(additive, full))[c("npar", "AIC", "BIC", "logLik", "Chisq", "Pr(>Chisq)")],
    by_likelihood = c(AIC(by_likelihood), sigma(by_likelihood), sqrt(diag(as.matrix(vcov(by_likelihood))))),
    restricted = logLik(full, REML = TRUE),
    means = as.data.frame(means)[c("emmean", "SE", "df")],
    pairs = as.data.frame(pairs(means))[c("estimate", "SE", "df", "p.value")],
    trend = as.data.frame(contrast(emmeans(full, ~ N | V, lmer.df = "satterthwaite"), "poly"))[3:5],
    blocks = ranef(full)$B,
    predictions = c(predict(additive, new, re.form = NA), predict(additive, re.form = ~ (1 | B))),
    residuals = residuals(full, scaled = TRUE),
    counts = c(nobs(full), df.residual(full), dim(model.matrix(full)), nrow(model.frame(full)))
  )
}, lmer, 1e-3)

fit <- lgm::lgm(Reaction ~ Days + (Days | Subject), sleepstudy)
peer <- lmer(Reaction ~ Days + (Days | Subject), sleepstudy)
same(as.data.frame(VarCorr(fit))[1:3], as.data.frame(VarCorr(peer))[1:3])
near(as.data.frame(VarCorr(fit))[4:5], as.data.frame(VarCorr(peer))[4:5])
near(lgm::ranova(fit)[1:2], ranova(peer)[-1, c("LRT", "Df")])
same(lapply(as.data.frame(ranef(fit))[1:3], as.character), lapply(as.data.frame(ranef(peer))[1:3], as.character))
tidied <- generics::tidy(fit, conf.int = TRUE)
same(tidied$term[3:6], c("sd__(Intercept)", "sd__Days", "cor__(Intercept).Days", "sd__Observation"))
near(tidied[1:2, c("estimate", "std.error", "df", "statistic", "p.value")], coef(summary(peer)))
near(generics::glance(fit)[c("sigma", "AIC")], c(sigma(peer), AIC(refitML(peer))))
near(generics::augment(fit)[c(".fitted", ".resid")], c(fitted(peer), residuals(peer)))
