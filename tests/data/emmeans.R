# Writes emmeans.json. Its one argument is the folder with sleepstudy.csv and cbpp.csv, which are lme4's.
folder <- commandArgs(TRUE)[1]
sleep <- read.csv(file.path(folder, "sleepstudy.csv"))
cbpp <- transform(read.csv(file.path(folder, "cbpp.csv")), period = factor(period))
fits <- list(
  sleepstudy = emmeans::emmeans(
    lme4::lmer(Reaction ~ factor(Days) + (1 | Subject), sleep), "Days",
    lmer.df = "asymptotic"
  ),
  cbpp = emmeans::emmeans(
    lme4::glmer(cbind(incidence, size - incidence) ~ period + (1 | herd), cbpp, binomial),
    "period"
  )
)
figures <- function(grid) {
  table <- summary(grid)
  numbers <- function(values) paste(signif(values, 8), collapse = ", ")
  sprintf('{"estimate": [%s], "sd": [%s]}', numbers(predict(grid)), numbers(table$SE))
}
entries <- vapply(names(fits), function(name) {
  grid <- fits[[name]]
  sprintf(
    '"%s": {\n"means": %s,\n"contrasts": %s,\n"response contrasts": %s}',
    name, figures(grid), figures(pairs(grid)), figures(pairs(emmeans::regrid(grid)))
  )
}, "")
cat("{", paste(entries, collapse = ",\n"), "}\n", sep = "\n")
