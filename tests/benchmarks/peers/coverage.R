# The peers' side of coverage.py: lmer, glmer or glmmTMB on each run in rows.csv.
words <- commandArgs(trailingOnly = TRUE)
likelihood <- words[2]
truth <- as.numeric(words[3:5])

fit_peer <- function(rows) {
  model <- y ~ x + arm + (1 | g)
  switch(likelihood,
    gaussian = lme4::lmer(model, rows),
    logistic = lme4::glmer(model, rows, binomial),
    poisson = lme4::glmer(model, rows, poisson),
    glmmTMB::glmmTMB(model, rows, poisson, ziformula = ~1)
  )
}

interval <- function(kind, lower, upper, value) {
  data.frame(kind, covers = mean((lower <= value & value <= upper) %in% TRUE), width = median(upper - lower))
}

intervals_of <- function(rows) {
  fit <- fit_peer(rows)
  is_tmb <- inherits(fit, "glmmTMB")
  table <- if (is_tmb) coef(summary(fit))$cond else coef(summary(fit))
  levels <- as.data.frame(if (is_tmb) glmmTMB::ranef(fit) else lme4::ranef(fit))
  effects <- tapply(rows$effect, rows$g, mean)[as.character(levels$grp)]
  wald <- function(kind, mean, sd, value) interval(kind, mean - 1.96 * sd, mean + 1.96 * sd, value)
  found <- rbind(wald("slope", table[2, 1], table[2, 2], truth[1]),
                 wald("contrast", table[3, 1], table[3, 2], truth[2]),
                 wald("levels", levels$condval, levels$condsd, effects))
  if (!is_tmb && words[6] != "True") return(found)
  ends <- tryCatch(confint(fit, "theta_")[1, 1:2], error = function(failure) c(NA, NA))
  rbind(found, interval("sd", ends[1], ends[2], truth[3]))
}

all_rows <- read.csv(file.path(words[1], "rows.csv"))
found <- lapply(split(all_rows, all_rows$run), function(rows) {
  tryCatch(suppressMessages(suppressWarnings(intervals_of(rows))), error = function(failure) NULL)
})
write.csv(do.call(rbind, found), file.path(words[1], "intervals.csv"), row.names = FALSE)
