# Tables as the program reads them.

quoted <- function(text) {
  paste0("\"", gsub("\"", "\"\"", enc2utf8(text), fixed = TRUE), "\"", recycle0 = TRUE)
}

# The digits give back the same double, and are R's own wherever 15 are enough, since a number may name a level.
number_text <- function(values) {
  text <- sprintf("%.15g", as.numeric(values))
  is_rounded <- is.finite(values) & suppressWarnings(as.numeric(text)) != values
  text[is_rounded] <- sprintf("%.17g", values[is_rounded])
  # Beyond 2^53, the exponent tells the program that an id may have been rounded.
  is_large <- is.finite(values) & abs(values) >= 2^53
  text[is_large] <- sprintf("%.16e", values[is_large])
  text
}

# An empty field is a missing value.
fields_of <- function(values, name) {
  if (!is.atomic(values) || NCOL(values) != 1) {
    stop("column '", name, "' is not a vector. Give each of its parts a column of its own.", call. = FALSE)
  }
  text <- if (inherits(values, "Date")) {
    format(values, "%Y-%m-%d")
  } else if (inherits(values, "POSIXct")) {
    # R cuts the seconds off, so half a microsecond more rounds them.
    format(values + 5e-7, "%Y-%m-%d %H:%M:%OS6", tz = "UTC")
  } else if (is.factor(values)) {
    quoted(levels(values))[values]
  } else if (is.character(values)) {
    quoted(values)
  } else if (inherits(values, "integer64")) {
    bit64::as.character.integer64(values)
  } else if (is.logical(values)) {
    as.character(values)
  } else {
    number_text(as.numeric(values))
  }
  replace(text, is.na(values), "")
}

write_columns <- function(columns, path) {
  lines <- do.call(paste, c(unname(Map(fields_of, columns, names(columns))), sep = ","))
  write_whole(c(paste(quoted(names(columns)), collapse = ","), lines), path)
}

# It returns the options that read the table. The column of row numbers keeps a row without any value from being blank.
write_data <- function(table, rows, folder) {
  path <- write_columns(c(list(.lgm_row = seq_len(rows)), table), file.path(folder, "data.csv"))
  list(data = path, delimiter = ",", quotes = "doubled", skip_rows = 0, na_values = "")
}

write_level_order <- function(table, folder) {
  factors <- lapply(Filter(is.factor, table), levels)
  if (sum(lengths(factors)) == 0) {
    return(NULL)
  }
  table <- list(column = rep(names(factors), lengths(factors)), level = unlist(factors, use.names = FALSE))
  write_columns(table, file.path(folder, "levels.csv"))
}

# Levels as the program keeps them apart. It trims spaces, has no empty level, and reads 1.0 as 1.
level_texts <- function(levels) {
  texts <- replace(replace(levels, is.na(levels), "<NA>"), levels %in% "", "<empty>")
  texts <- gsub("\\G\\s|\\s(?=\\s*$)", "\u2423", texts, perl = TRUE)
  numbers <- suppressWarnings(as.numeric(texts))
  is_whole <- grepl("[.+]", texts) & is.finite(numbers) & numbers == round(numbers) & abs(numbers) < 1e15
  if (!anyNA(numbers) && !anyDuplicated(numbers)) texts[is_whole] <- sprintf("%.0f", numbers[is_whole])
  make.unique(texts)
}

# `renamed` has the program's texts of some levels, under R's names.
with_level_texts <- function(values, renamed) {
  places <- match(values, names(renamed), incomparables = NA)
  replace(values, !is.na(places), renamed[places[!is.na(places)]])
}

# Gives each column of categories its levels, without unused ones except in an ordered `response`. The attribute
# "renamed" has each column's changes.
with_program_levels <- function(table, response) {
  renamed <- list()
  for (name in names(Filter(function(values) is.factor(values) || is.character(values), table))) {
    values <- table[[name]]
    if (!(name %in% response && is.ordered(values))) {
      values <- if (is.factor(values)) droplevels(values) else factor(values)
    }
    texts <- level_texts(levels(values))
    is_changed <- is.na(levels(values)) | texts != levels(values)
    if (any(is_changed)) renamed[[name]] <- stats::setNames(texts, levels(values))[is_changed]
    table[[name]] <- structure(as.integer(values), levels = texts, class = "factor")
  }
  structure(table, renamed = renamed)
}
