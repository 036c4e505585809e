# R's names for the program's. That writes a level as in Diet=2, and calls factor(x) and C(x, ...) just x.

literally <- function(text) paste0("\\Q", gsub("\\E", "\\E\\\\E\\Q", text, fixed = TRUE), "\\E")

unescaped <- function(text) gsub("\\", "\\\\", text, fixed = TRUE)

# A column that R has evaluated is named by its call, which takes no backticks.
name_in_r <- function(label) {
  is_call <- grepl("^[[:alnum:]._:]+\\(.*\\)[[:alnum:].]*$|\\$|\\[.*\\]$", label) &&
    !inherits(try(str2lang(sub("\\)[^)]*$", ")", label)), silent = TRUE), "try-error")
  if (is_call) label else deparse(as.name(label), backtick = TRUE)
}

# For a variable of the program's formula: its label there, its name in R, and whether it is logical or some factor.
spelling_of <- function(variable) {
  head <- head_of(variable)
  if (is.name(variable)) {
    return(list(label = as.character(variable), name = name_in_r(as.character(variable)), kind = "either"))
  }
  if (head == "C") {
    return(utils::modifyList(spelling_of(variable[[2]]), if (length(variable) == 3) list(suffix = TRUE) else list()))
  }
  if (head %in% c("factor", "as.factor", "relevel")) {
    return(list(label = spelling_of(variable[[2]])$label, name = text_of(variable), kind = "factor"))
  }
  inside <- variable
  while (head_of(inside) %in% c("I", "(")) inside <- inside[[2]]
  is_logical <- head_of(inside) %in% c("<", ">", "<=", ">=", "==", "!=", "is.na")
  list(label = text_of(variable), name = text_of(variable), kind = if (is_logical) "logical" else "either")
}

spellings_of <- function(object) {
  texts <- unlist(object$summary[c("formula", "formula_zero", "formula_scale")])
  variables <- lapply(unname(texts), function(text) variables_in(stats::as.formula(text, baseenv())))
  found <- lapply(unique(do.call(c, variables)), spelling_of)
  times <- Filter(function(plan) head_of(plan$effect) == "I" && head_of(plan$program) != "I", object$plans)
  pieces <- unique(unlist(strsplit(unique(object$summary$coefficients$term), ":", fixed = TRUE)))
  # A factor(x) goes before any plain x, which would take its levels too.
  c(lapply(times, function(plan) list(label = text_of(plan$effect), name = text_of(plan$program), kind = "either")),
    found[order(vapply(found, `[[`, "", "kind") != "factor")],
    lapply(pieces, function(piece) list(label = piece, name = piece, kind = "factor")))
}

# `renamed` has the program's texts of some levels, under R's names.
with_r_levels <- function(names, start, renamed) {
  places <- gregexpr(paste0(start, "=\\K[^:]*"), names, perl = TRUE)
  regmatches(names, places) <- lapply(regmatches(names, places), levels_in_r, renamed)
  names
}

levels_in_r <- function(texts, renamed) {
  places <- match(texts, renamed)
  replace(texts, !is.na(places), names(renamed)[places[!is.na(places)]])
}

r_names <- function(names, object) {
  if (is.null(object$cache$spellings)) object$cache$spellings <- spellings_of(object)
  names <- sub("(^|:)\\(intercept\\)$", "\\1(Intercept)", names)
  for (each in object$cache$spellings) {
    start <- paste0("(^|:)", literally(each$label))
    name <- paste0("\\1", unescaped(each$name))
    replaced <- function(end, by = "") gsub(paste0(start, end), paste0(name, by), names, perl = TRUE)
    if (!is.null(object$renamed[[each$label]])) names <- with_r_levels(names, start, object$renamed[[each$label]])
    if (each$kind == "logical") names <- replaced("=0", "FALSE")
    if (each$kind == "logical") names <- replaced("=1", "TRUE")
    if (isTRUE(each$suffix) && each$name != each$label) names <- replaced("(?!=)")
    if (each$kind == "either" && each$name != each$label) names <- replaced("(?=$|:)")
    names <- replaced("=")
  }
  names
}
