# The generics, beside those of lm and glm.
fit <- lgm(breaks ~ wool * tension, warpbreaks)
exact <- lm(breaks ~ wool * tension, warpbreaks)
same(dimnames(coef(summary(fit))), dimnames(coef(summary(exact))))
near(coef(summary(fit)), coef(summary(exact)))
near(c(sigma(fit), deviance(fit), df.residual(fit), AIC(fit), BIC(fit)),
     c(sigma(exact), deviance(exact), df.residual(exact), AIC(exact), BIC(exact)))
near(logLik(fit, REML = TRUE), logLik(exact, REML = TRUE))
near(predict(fit, warpbreaks, interval = "prediction", level = 0.8),
     predict(exact, warpbreaks, interval = "prediction", level = 0.8))
near(predict(fit, se.fit = TRUE), predict(exact, se.fit = TRUE)[1:2])
near(hatvalues(fit), hatvalues(exact))
left_out <- residuals(exact) / (1 - hatvalues(exact))
near(loo(fit)$estimates[1], sum(dnorm(left_out, 0, sigma(exact) / sqrt(1 - hatvalues(exact)), log = TRUE)))
draws <- simulate(fit, 2000, seed = 1)
near(rowMeans(draws), fitted(exact), 0.02)
near(apply(draws, 1, sd), predict(fit, type = "all")$sd, 0.03)
near(sigma(update(fit, REML = FALSE)), sqrt(mean(residuals(exact)^2)))
says(anova(fit, update(fit, subset = -1)), "different rows")
says(lgm(breaks ~ wool, warpbreaks, etastart = 1), "there is no argument etastart")

# By maximum likelihood, all of a GLM is glm's.
esoph$share <- with(esoph, ncases / (ncases + ncontrols))
calls <- expression(
  lgm(cbind(ncases, ncontrols) ~ unclass(agegp) + alcgp, data = esoph, family = binomial),
  lgm(share ~ unclass(agegp) + tobgp, data = esoph, family = binomial("probit"), weights = ncases + ncontrols),
  lgm(breaks ~ wool + tension, data = warpbreaks, family = poisson),
  lgm(am ~ wt + vs, data = mtcars, family = binomial("cloglog"))
)
for (call in calls) {
  usual <- eval(call)
  fit <- update(usual, REML = FALSE, tolerance = 1e-8)
  call[[1]] <- quote(glm)
  exact <- eval(call)
  near(coef(fit), coef(exact), 2e-3)
  near(c(logLik(usual), AIC(usual)), c(logLik(exact), AIC(exact)), 1e-5)
  near(drop1(usual)[c("Df", "AIC", "LRT", "Pr(>Chi)")], drop1(exact, test = "Chisq")[-2])
  same(dimnames(coef(summary(fit))), dimnames(coef(summary(exact))))
  same(family(fit)[1:2], family(exact)[1:2])
  same(dim(as.matrix(simulate(fit)$sim_1)), dim(as.matrix(simulate(exact)$sim_1)))
  near(predict(fit), predict(exact), 2e-3)
  # A fitted value is a posterior mean, which with many rows is the inverse link.
  for (type in c("deviance", "pearson", "response")[nobs(fit) > 50]) {
    near(residuals(fit, type), residuals(exact, type), 0.03)
  }
  if (nobs(fit) > 50) {
    near(predict(fit, type = "response", se.fit = TRUE), predict(exact, type = "response", se.fit = TRUE)[1:2], 0.02)
  }
}

# Fresh groups give draws whose groups' means are unrelated to the fitted ones.
fit <- lgm(weight ~ Time + (Time | Chick), ChickWeight)
last <- ChickWeight$Time == 21
fresh <- as.matrix(simulate(fit, 500, seed = 1))
near(rowMeans(fresh)[last], predict(fit, re.form = NA)[last], 0.03)
near(rowMeans(simulate(fit, 500, seed = 1, re.form = NULL))[last], fitted(fit)[last], 0.01)
near(predict(fit, re.form = ~ (Time | Chick)), predict(fit), 1e-12)
stopifnot(cor(fresh[11, ], fresh[12, ]) > 0.9, abs(cor(fresh[12, ], fresh[24, ])) < 0.2)
says(predict(fit, data.frame(Time = 1, Chick = "new"), allow.new.levels = FALSE), "new levels")

pdf(NULL)
same(names(plot(fit)), c("Linear predictor", "Normal quantiles"))
curves <- plot(lgm(Ozone ~ s(Temp, by = Late) + Late + te(Wind, Solar.R), transform(airquality, Late = Month > 7)))
same(names(curves), c("s(Temp):LateFALSE", "s(Temp):LateTRUE", "te(Wind, Solar.R)"))
dev.off()
