# Times one fit of an R package, without reading the data, and prints the seconds as JSON.
#
#   Rscript additive.R TOOL DATA.csv FORMULA [FACTOR...]
arguments <- commandArgs(trailingOnly = TRUE)
rows <- read.csv(arguments[2])
model <- as.formula(arguments[3])
for (name in arguments[-(1:3)]) rows[[name]] <- factor(rows[[name]])

fits <- list(
  lmer = function() lme4::lmer(model, rows),
  glmer = function() lme4::glmer(model, rows, binomial, nAGQ = 0),
  glmmTMB = function() glmmTMB::glmmTMB(model, rows, binomial),
  bam = function() mgcv::bam(model, data = rows, discrete = TRUE)
)
packages <- c(lmer = "lme4", glmer = "lme4", glmmTMB = "glmmTMB", bam = "mgcv")
invisible(loadNamespace(packages[[arguments[1]]]))
seconds <- system.time(fits[[arguments[1]]]())[["elapsed"]]
cat(sprintf('{"seconds": %f}\n', seconds))
