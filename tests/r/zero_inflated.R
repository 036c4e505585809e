source(file.path(Sys.getenv("LGM_ROOT"), "tests/r/beside.R"))
suppressPackageStartupMessages(suppressWarnings(library(glmmTMB)))

beside(function(glmmTMB) { # nolint: object_name_linter.
  inflated <- glmmTMB(count ~ spp + mined + (1 | site), ziformula = ~mined, family = poisson, data = Salamanders,
                      REML = FALSE)
  spread <- glmmTMB(count ~ spp + mined + (1 | site), family = nbinom2, data = Salamanders, REML = FALSE)
  linear <- update(spread, family = nbinom1)
  hurdle <- update(inflated, family = truncated_poisson)
  varying <- update(spread, dispformula = ~mined)
  new <- data.frame(spp = "GP", mined = c("yes", "no"), site = NA)
  set.seed(1)
  list(
    criteria = AIC(inflated, spread, linear, hurdle, varying),
    counts = fixef(inflated)$cond,
    zeros = c(fixef(inflated)$zi, fixef(hurdle)$zi),
    dispersions = c(sigma(spread), sigma(linear)),
    sites = attr(VarCorr(inflated)$cond$site, "stddev"),
    comparison = anova(spread, varying)$Chisq[2],
    means = as.data.frame(emmeans(inflated, ~mined))[c("emmean", "SE")],
    of_zeros = as.data.frame(emmeans(inflated, ~mined, component = "zi", type = "response"))[2:3],
    response = predict(inflated, new, type = "response", re.form = NA, se.fit = TRUE),
    parts = lapply(c("conditional", "zprob"), function(type) predict(inflated, new, type = type, re.form = NA)),
    pearson = sum(residuals(spread, type = "pearson")^2),
    simulated = mean(as.matrix(simulate(inflated, 300)) == 0)
  )
}, glmmTMB, c(0.02, criteria = 1e-3, counts = 0.005, pearson = 0.1))
