near <- function(found, expected, tolerance = 1e-3) {
  plain <- function(values) as.numeric(unlist(values))
  verdict <- all.equal(plain(expected), plain(found), tolerance = tolerance)
  if (!isTRUE(verdict)) stop(deparse(substitute(found))[1], ": ", verdict[1], call. = FALSE)
}

same <- function(found, expected) {
  if (!identical(found, expected)) stop(deparse(found), " is not ", deparse(expected), call. = FALSE)
}

says <- function(code, words) {
  text <- tryCatch({
    code
    "nothing"
  }, condition = conditionMessage)
  if (!grepl(words, text, fixed = TRUE)) stop("expected '", words, "', but it said: ", text, call. = FALSE)
}
