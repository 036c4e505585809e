source(file.path(Sys.getenv("LGM_ROOT"), "tests/r/beside.R"))
suppressPackageStartupMessages(library(metafor))
trials <- escalc("RR", ai = tpos, bi = tneg, ci = cpos, di = cneg, data = dat.bcg)

peer <- rma(yi, vi, data = trials)
fit <- lgm::lgm(yi ~ 1 + (1 | trial), trials, noise_column = "vi")
near(c(coef(fit), lgm::VarCorr(fit)$trial), c(coef(peer), peer$tau2))
near(sqrt(vcov(fit)), peer$se, 0.02)
near(fitted(fit), blup(peer)$pred)
near(confint(fit, "theta_")^2, confint(peer, type = "PL")$random["tau^2", -1], 0.02)
near(AIC(fit), AIC(update(peer, method = "ML")), 1e-5)

# By maximum likelihood, the latitude's test is metafor's.
moderated <- suppressWarnings(update(fit, . ~ . + ablat))
near(anova(fit, moderated)$Chisq[2], anova(update(peer, method = "ML"), update(peer, ~ablat, method = "ML"))$LRT)
near(coef(moderated), coef(update(peer, ~ablat)), 0.1)
near(lgm::ranova(fit)$LRT, 2 * (logLik(peer) - logLik(update(peer, tau2 = 0))))
