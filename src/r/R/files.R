# Writes bytes, or lines of text. R only warns when a disk is full, and not always, so the size is checked.
write_whole <- function(content, path, name = path) {
  size <- if (is.raw(content)) length(content) else sum(nchar(content, "bytes") + 1)
  causes <- NULL
  withCallingHandlers(
    try(if (is.raw(content)) writeBin(content, path) else writeLines(content, path, useBytes = TRUE), silent = TRUE),
    warning = function(condition) {
      causes <<- c(causes, conditionMessage(condition))
      invokeRestart("muffleWarning")
    }
  )
  if (!is.null(causes) || !isTRUE(file.size(path) == size)) {
    stop("cannot write ", name, ": ", c(causes, "only a part was written")[1], ".", call. = FALSE)
  }
  path
}

in_scratch_folder <- function(work) {
  folder <- tempfile("lgm")
  dir.create(folder)
  on.exit(unlink(folder, recursive = TRUE))
  work(folder)
}

# A model holds the bytes of its run file, so that it outlasts the R process that fitted it.
with_run_file <- function(object, work) {
  in_scratch_folder(function(folder) work(write_whole(object$run, file.path(folder, "run.h5")), folder))
}

# A running job may replace the file, so its bytes are read at once and the summary is made from them.
read_lgm <- function(path) {
  path <- normalizePath(path, mustWork = TRUE)
  connection <- file(path, "rb")
  on.exit(close(connection))
  pieces <- list()
  while (length(piece <- readBin(connection, "raw", 2^24)) > 0) pieces <- c(pieces, list(piece))
  in_scratch_folder(function(folder) {
    copy <- write_whole(c(raw(), unlist(pieces)), file.path(folder, basename(path)))
    model <- tryCatch(model_from(copy, call_program(c("inspect", copy, "--json"), folder)), error = function(failure) {
      stop(gsub(copy, path, conditionMessage(failure), fixed = TRUE), call. = FALSE)
    })
    model$is_private <- bitwAnd(as.integer(file.mode(path)), 4L) == 0
    model
  })
}

write_lgm <- function(object, path, force = FALSE) {
  if (dir.exists(path)) stop(path, " is a folder. Name a file.", call. = FALSE)
  if (file.exists(path) && !force) stop(path, " exists. Replace it with force = TRUE.", call. = FALSE)
  target <- normalizePath(path, mustWork = FALSE)
  temporary <- tempfile(".lgm", dirname(target))
  on.exit(unlink(temporary))
  write_whole(raw(), temporary, path)
  mode <- file.mode(if (file.exists(target)) target else temporary)
  Sys.chmod(temporary, "600", use_umask = FALSE)
  write_whole(object$run, temporary, path)
  Sys.chmod(temporary, if (isTRUE(object$is_private)) mode & "700" else mode, use_umask = FALSE)
  # A network file system may report a full disk only when the file is synced.
  if (system2("sync", shQuote(temporary)) != 0 || !file.rename(temporary, target)) {
    stop("cannot write ", path, ".", call. = FALSE)
  }
  invisible(path)
}
