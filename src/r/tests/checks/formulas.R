# R's formulas give lm's names, estimates and predictions.
set.seed(1)
rows <- data.frame(x = runif(120, 1, 9), z = rnorm(120), f = gl(3, 1, 120, c("lo", "mid", "hi")),
                   text = sample(c("b", "A", "c d"), 120, TRUE), flag = runif(120) > 0.5, w = runif(120, 0.5, 2),
                   dose = sample(c(0.1, 0.3, 1e5), 120, TRUE), rank = ordered(sample(5, 120, TRUE)),
                   time = as.POSIXct("2024-01-01", tz = "UTC") + 3600 * sample(500, 120))
rows$y <- rows$x + as.integer(rows$f) * rows$z + rnorm(120)
rows$`odd name` <- rnorm(120)
rows$gappy <- replace(rnorm(120), c(3, 50), NA)
# The program's functions of a time need no package.
stamps <- data.frame(at = as.POSIXct("2024-02-26 22:30", "America/New_York") + 3600 * 7 * 1:60, y = rnorm(60))
by_calendar <- lgm(y ~ hour(at) + factor(weekday(at)) + yday(at), stamps)
by_format <- lm(y ~ as.numeric(format(at, "%H")) + format(at, "%u") + as.numeric(format(at, "%j")), stamps)
near(predict(by_calendar, stamps[1:3, ]), predict(by_format, stamps[1:3, ]))

centre <- 4
outside <- rnorm(120)
halved <- function(values) values / 2

# nolint start: object_usage_linter. helpers.R defines `same` and `near`.
beside_lm <- function(call, new = rows[c(9, 5, 77), ]) {
  fit <- eval(call)
  call[[1]] <- quote(lm)
  exact <- eval(call)
  same(names(coef(fit)), names(coef(exact)))
  near(coef(fit) / sqrt(diag(vcov(exact))), coef(summary(exact))[, 3])
  near(confint(fit, level = 0.9), confint(exact, level = 0.9))
  near(logLik(fit), logLik(exact), 1e-6)
  same(names(fitted(fit)), names(fitted(exact)))
  near(residuals(fit), residuals(exact))
  near(model.matrix(fit), model.matrix(exact), 1e-12)
  near(anova(fit, type = 1)[c(1, 3, 4)], head(anova(exact), -1)[c(1, 4, 5)])
  same(rownames(anova(fit)), labels(terms(exact)))
  if (!is.null(new)) near(predict(fit, new, interval = "confidence"), predict(exact, new, interval = "confidence"))
  invisible(fit)
}
# nolint end

formulas <- list(
  y ~ scale(x) * f + splines::ns(z, 3), y ~ f * splines::bs(x, df = 4),
  y ~ cut(x, c(0, 3, 6, 10)) + ifelse(z > 0, z, 0),
  y ~ poly(x, 2) + log(x, 2):z + I(x^2 * pi * z), y ~ I(x - centre) + halved(z) + flag + I(z > 0) + is.na(gappy),
  y ~ factor(dose) + text + `odd name`, y ~ rank + relevel(f, "hi"), y ~ 0 + f / x,
  y ~ C(f, helmert) * z + C(rank, poly, 2),
  y ~ interaction(f, flag) + I(f == "lo" & z > 0), log(y + 20) ~ time + offset(x / 100),
  scale(y) ~ poly(x, z, degree = 2),
  y ~ (x + z + f)^2 - x:z, y ~ as.numeric(f) + factor(round(x / 4)) + I(2L * z)
)
for (formula in formulas) beside_lm(bquote(lgm(.(formula), rows)))
beside_lm(quote(lgm(y ~ . - w, rows[c("y", "x", "f", "w")])))
beside_lm(quote(lgm(y ~ outside + x, rows)), NULL)
beside_lm(quote(lgm(rows$y ~ rows$x)), NULL)
beside_lm(quote(lgm(y ~ poly(x, 2) + f + gappy, rows, subset = z > -1 & f != "lo", weights = w)), rows[c(5, 8), ])
beside_lm(quote(lgm(y ~ gappy + f, rows, na.action = na.exclude, offset = z / 2)))
says(lgm(y ~ gappy, rows, na.action = na.fail), "missing values")
says(lgm(y ~ gappy, rows, subset = -1, missing = "error"), "the data: row 3: column 'gappy'")

# Contrasts come from the factor, the call or the options. Tests of type III do not depend on them.
plain <- beside_lm(quote(lgm(y ~ f * text + f * z, rows)))
summed <- beside_lm(quote(lgm(y ~ f * text + f * z, rows, contrasts = list(f = "contr.sum", text = contr.sum))))
near(anova(plain), anova(summed))
near(anova(plain)[, 3], drop1(lm(y ~ f * text + f * z, rows, contrasts = summed$contrasts), ~., test = "F")[-1, 5])
near(drop1(plain, test = "F")[, 4], drop1(lm(y ~ f * text + f * z, rows), test = "F")[-1, 6])
before <- options(contrasts = c("contr.SAS", "contr.treatment"), OutDec = ",")
beside_lm(quote(lgm(y ~ text * flag + rank + factor(dose), rows)))
near(coef(lgm(y ~ x, rows, tolerance = 0.5e-4)), coef(lm(y ~ x, rows)))
options(before)
contrasts(rows$f, 1) <- cbind(trend = c(-1, 0.5, 2))
beside_lm(quote(lgm(y ~ f * x, rows)), NULL)

# A row of weight 0 is fitted but does not count.
weights <- replace(rows$w, 1:5, 0)
fit <- lgm(y ~ x, rows, weights = weights)
near(c(nobs(fit), fitted(fit), logLik(fit)), with(list(exact = lm(y ~ x, rows, weights = weights)), {
  c(nobs(exact), fitted(exact), logLik(exact))
}))

# A fit keeps its formula.
formula <- y ~ x
fit <- lgm(formula, rows)
formula <- y ~ text
same(names(coef(update(fit, . ~ . + z))), c("(Intercept)", "x", "z"))
same(names(coef(update(fit, data = rows[1:50, ]))), c("(Intercept)", "x"))

# Many columns reach the program as a dot.
wide <- as.data.frame(matrix(rnorm(700 * 520), 700))
near(tail(coef(lgm(V1 ~ ., wide, REML = FALSE))), tail(coef(lm(V1 ~ ., wide))))
