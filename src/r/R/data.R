quoted <- function(text) {
  paste0("\"", gsub("\"", "\"\"", enc2utf8(text), fixed = TRUE), "\"", recycle0 = TRUE)
}

# Seventeen digits give back the same double, and an empty field is a missing value.
fields_of <- function(values, name) {
  if (!is.atomic(values) || NCOL(values) != 1) {
    stop("column '", name, "' is not a vector. Give each of its parts a column of its own.", call. = FALSE)
  }
  text <- if (inherits(values, "Date")) {
    format(values, "%Y-%m-%d")
  } else if (inherits(values, "POSIXct")) {
    # R cuts the seconds off, so half a microsecond more rounds them.
    format(values + 5e-7, "%Y-%m-%d %H:%M:%OS6", tz = "UTC")
  } else if (is.factor(values) || is.character(values)) {
    quoted(as.character(values))
  } else if (inherits(values, "integer64")) {
    bit64::as.character.integer64(values)
  } else if (is.logical(values)) {
    as.character(values)
  } else {
    # Beyond 2^53, the exponent tells the program that an id may have been rounded.
    sprintf(ifelse(abs(as.numeric(values)) >= 2^53 & is.finite(values), "%.16e", "%.17g"), as.numeric(values))
  }
  ifelse(is.na(values), "", text)
}

write_columns <- function(columns, path) {
  lines <- do.call(paste, c(unname(Map(fields_of, columns, names(columns))), sep = ","))
  write_whole(c(paste(quoted(names(columns)), collapse = ","), lines), path)
}

# It returns the options that read the table. The column of row numbers keeps a row without any value from being blank.
write_data <- function(data, folder) {
  path <- write_columns(c(list(.lgm_row = seq_len(nrow(data))), data), file.path(folder, "data.csv"))
  list(data = path, delimiter = ",", quotes = "doubled", skip_rows = 0, na_values = "")
}

write_level_order <- function(data, folder) {
  factors <- lapply(Filter(function(values) is.factor(values) || is.character(values), data), function(values) {
    setdiff(levels(factor(values)), "")
  })
  if (sum(lengths(factors)) == 0) {
    return(NULL)
  }
  table <- list(column = rep(names(factors), lengths(factors)), level = unlist(factors, use.names = FALSE))
  write_columns(table, file.path(folder, "levels.csv"))
}

# The columns that the formulas or the options name. As in lm, a variable may also come from a formula's environment.
columns_in_use <- function(data, formulas, options) {
  data <- as.data.frame(data, optional = TRUE)
  variables <- unlist(lapply(formulas, all.vars))
  named <- unlist(Filter(is.character, options))
  used <- data["." %in% variables | names(data) %in% c(variables, named)]
  for (name in setdiff(variables, c(names(data), "."))) {
    values <- get0(name, environment(formulas[[1]]))
    if (is.atomic(values) && NROW(values) == nrow(data) && nrow(data) > 1) used[[name]] <- values
  }
  used
}
