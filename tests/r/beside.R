# Each analysis in this folder is one script, which runs with a peer's fitting function and then with lgm. It returns
# the figures that a paper would report.
suppressPackageStartupMessages(library(emmeans))
source(file.path(Sys.getenv("LGM_ROOT"), "src/r/tests/checks/helpers.R"))
pdf(NULL)

# `tolerances` are relative, by figure, and the first is for all the others.
beside <- function(script, peer, tolerances) {
  ours <- script(lgm::lgm)
  theirs <- script(peer)
  for (name in names(theirs)) {
    stopifnot(length(unlist(theirs[[name]])) > 0)
    gap <- all.equal(as.numeric(unlist(theirs[[name]])), as.numeric(unlist(ours[[name]])), tolerance = 0)
    cat(name, ":", gap, "\n")
  }
  for (name in names(theirs)) {
    near(ours[[name]], theirs[[name]], c(tolerances[name], tolerances[1])[1 + is.na(tolerances[name])]) # nolint
  }
}
