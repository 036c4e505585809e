# Writes glmmtmb.json: maximum likelihood fits by glmmTMB. Its argument is the folder with glmmTMB's and lme4's data
# sets. It runs in the repository's root, and builds its tables as tests/cli/test_glmmtmb.py does.
library(glmmTMB)
folder <- commandArgs(TRUE)[1]
visits <- head(read.csv("data/randhie/train.csv"), 1500)
flights <- read.csv("data/flights/train.csv.gz")
tables <- list(
  visits = transform(visits, any = 1 * (mdvis > 0)),
  patients = subset(visits, mdvis > 0),
  # With the time in minutes, glmmTMB's numerical Hessian makes its standard errors a tenth too small.
  delays = transform(head(flights, 1500), delay = pmax(arr_delay, 0), time = sched_dep / 1440),
  days = aggregate(late ~ carrier + day, subset(flights, month == 1 & origin == "EWR"), mean),
  shares = read.csv("tests/data/faults/shares-with-ends.csv")
)
for (name in c("Salamanders", "Owls", "cbpp")) tables[[name]] <- read.csv(file.path(folder, paste0(name, ".csv")))

# Each argument after the family is one of glmmTMB's formulas.
fit <- function(table, formula, likelihood, family, ...) {
  start <- if (likelihood == "ordered-beta") list(psi = c(-1, 1)) # Version 1.1.5 would start with equal cuts.
  found <- glmmTMB(formula, tables[[table]], family, start = start, ...)
  all <- summary(found$sdr, "fixed")
  parts <- coef(summary(found))
  prefixes <- c(cond = "", zi = "zi:", disp = "disp:")
  rows <- do.call(rbind, lapply(names(prefixes), function(part) {
    if (!is.null(parts[[part]])) `rownames<-`(parts[[part]], paste0(prefixes[[part]], rownames(parts[[part]])))
  }))[, 1:2]
  if (is.null(parts$disp) && "betad" %in% rownames(all)) rows <- rbind(rows, `disp:(Intercept)` = all["betad", ])
  if ("psi" %in% rownames(all)) {
    rows <- rbind(rows, `rownames<-`(all[rownames(all) == "psi", ], c("lower_cutpoint", "upper_cutpoint")))
  }
  list(
    table = table, formula = deparse1(formula), likelihood = likelihood, further = lapply(list(...), deparse1),
    estimates = as.list(rows[, 1]), standard_errors = as.list(rows[, 2])
  )
}
counts <- mdvis ~ lncoins + disea
salamanders <- count ~ spp + mined + (1 | site)
owls <- SiblingNegotiation ~ FoodTreatment + SexParent + offset(logBroodSize) + (1 | Nest)
fits <- list(
  fit("visits", any ~ lncoins + disea, "cloglog", binomial("cloglog")),
  fit("shares", cbind(k, n - k) ~ x, "cloglog", binomial("cloglog")),
  fit("cbpp", cbind(incidence, size - incidence) ~ period + (1 | herd), "cloglog", binomial("cloglog")),
  fit("visits", counts, "negative-binomial-1", nbinom1),
  fit("visits", counts, "negative-binomial-1", nbinom1, dispformula = ~disea),
  fit("Salamanders", salamanders, "negative-binomial-1", nbinom1),
  fit("Owls", owls, "zero-inflated-negative-binomial-1", nbinom1, ziformula = ~1),
  fit("visits", counts, "hurdle-negative-binomial-1", truncated_nbinom1, ziformula = ~lncoins),
  fit("patients", counts, "truncated-poisson", truncated_poisson),
  fit("patients", counts, "truncated-negative-binomial", truncated_nbinom2),
  fit("patients", counts, "truncated-negative-binomial-1", truncated_nbinom1),
  fit("delays", delay ~ time + origin, "hurdle-gamma", ziGamma("log"), ziformula = ~1),
  fit("delays", delay ~ time, "hurdle-gamma", ziGamma("log"), ziformula = ~time, dispformula = ~time),
  fit("shares", share ~ x, "ordered-beta", ordbeta),
  fit("days", late ~ day + (1 | carrier), "ordered-beta", ordbeta),
  fit("days", late ~ day, "ordered-beta", ordbeta, dispformula = ~day)
)
lines <- vapply(fits, jsonlite::toJSON, "", auto_unbox = TRUE, digits = I(7))
writeLines(c("[", paste(lines, collapse = ",\n"), "]"), "tests/data/glmmtmb.json")
