source(file.path(Sys.getenv("LGM_ROOT"), "tests/r/beside.R"))
suppressPackageStartupMessages(library(lme4))
toenail <- read.csv(file.path(Sys.getenv("LGM_ROOT"), "../shared/reference/r/toenail.csv"))
toenail$arm <- factor(toenail$treated, labels = c("itraconazole", "terbinafine"))

beside(function(glmer) {
  fit <- suppressMessages(glmer(y ~ arm * time + (1 | patient), data = toenail, family = binomial, nAGQ = 25,
                                control = glmerControl(optimizer = "bobyqa")))
  smaller <- suppressMessages(update(fit, . ~ . - arm:time))
  slopes <- emtrends(fit, ~arm, var = "time")
  set.seed(1)
  list(
    coefficients = coef(summary(fit))[, c("Estimate", "Std. Error", "z value")],
    intervals = confint(fit, parm = "beta_", method = "Wald"),
    sd = attr(VarCorr(fit)$patient, "stddev"),
    likelihood = c(logLik(fit), AIC(fit), BIC(fit)),
    comparison = anova(smaller, fit)[2, c("Chisq", "Pr(>Chisq)")],
    deletion = suppressMessages(drop1(fit, test = "Chisq"))["arm:time", "LRT"],
    slopes = as.data.frame(slopes)[c("time.trend", "SE")],
    odds = as.data.frame(pairs(emmeans(fit, ~ arm | time, at = list(time = 6), type = "response")))$odds.ratio,
    typical = predict(fit, data.frame(arm = "terbinafine", time = 0:12), re.form = NA),
    simulated = mean(as.matrix(simulate(fit, 300)))
  )
}, glmer, c(0.03, likelihood = 1e-4, simulated = 0.05))
