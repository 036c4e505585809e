source(file.path(Sys.getenv("LGM_ROOT"), "tests/r/beside.R"))
errors <- function(covariance) sqrt(diag(as.matrix(covariance)))

fit <- lgm::lgm(weight ~ Time * Diet, ChickWeight, cluster = ~Chick)
robust <- sandwich::vcovCL(lm(weight ~ Time * Diet, ChickWeight), ~Chick)
near(vcov(fit), robust, 1e-6)
near(predict(fit, se.fit = TRUE)$se.fit, errors(model.matrix(fit) %*% robust %*% t(model.matrix(fit))), 1e-6)
near(anova(fit)["Time:Diet", 1:3], c(3, 49, coef(fit)[6:8] %*% solve(robust[6:8, 6:8], coef(fit)[6:8]) / 3), 1e-6)
near(as.data.frame(emmeans(fit, ~ Diet | Time))$df, rep(49, 4))

# The clusters may be a covariate too, and a grouping that is nested in them is part of their noise.
near(vcov(lgm::lgm(weight ~ Time, ChickWeight, cluster = "Time")),
     sandwich::vcovCL(lm(weight ~ Time, ChickWeight), ~Time))
mixed <- weight ~ Time + Diet + (Time | Chick)
near(vcov(lgm::lgm(mixed, ChickWeight, cluster = "Chick")),
     clubSandwich::vcovCR(lme4::lmer(mixed, ChickWeight), type = "CR1"))

counts <- y ~ lbase * trt + V4
near(errors(vcov(lgm::lgm(counts, MASS::epil, poisson, cluster = "subject"))),
     errors(sandwich::vcovCL(glm(counts, poisson, MASS::epil), ~subject)), 0.01)

# Thresholds are estimated together with the coefficients.
ratings <- rating ~ temp + contact
near(errors(vcov(lgm::lgm(ratings, ordinal::wine, cluster = "judge", REML = FALSE))),
     errors(sandwich::vcovCL(MASS::polr(ratings, ordinal::wine, Hess = TRUE), ordinal::wine$judge))[c(3:6, 1:2)], 0.01)
