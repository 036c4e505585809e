library(lgm)

# Each script in checks/ compares lgm with a function of stats.
if (nzchar(Sys.which(Sys.getenv("LGM", "lgm")))) {
  source("checks/helpers.R")
  for (script in setdiff(dir("checks"), "helpers.R")) source(file.path("checks", script), local = new.env())
} else {
  message("skipped: the program lgm is not on the PATH")
}
