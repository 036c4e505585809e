source(file.path(Sys.getenv("LGM_ROOT"), "tests/r/beside.R"))
suppressPackageStartupMessages(library(mgcv))
air <- transform(na.omit(airquality), Month = factor(Month))

beside(function(gam) {
  fit <- gam(log(Ozone) ~ Month + s(Wind) + s(Temp) + s(Solar.R, k = 6), data = air, method = "REML")
  counts <- gam(Ozone ~ s(Wind) + s(Temp) + offset(log(Day)), family = nb(), data = air, method = "REML")
  new <- data.frame(Month = "7", Wind = c(5, 10, 15), Temp = 80, Solar.R = 200, Day = 1:3)
  plot(fit, pages = 1)
  list(
    fitted = fitted(fit),
    parametric = summary(fit)$p.table[, c("Estimate", "Std. Error")],
    flexibility = summary(fit)$s.table[, c("edf", "Ref.df")],
    statistics = summary(fit)$s.table[, "F"],
    predictions = predict(fit, new, se.fit = TRUE),
    terms = predict(fit, new, type = "terms")[, "s(Wind)"],
    means = as.data.frame(emmeans(fit, ~Wind, at = list(Wind = c(5, 10, 15)), type = "response"))[2:4],
    of_counts = predict(counts, new),
    residuals = c(deviance(fit), df.residual(fit))
  )
}, gam, c(0.03, flexibility = 0.1, statistics = 0.1, terms = 0.1))
