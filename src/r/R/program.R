# Everything that starts the program goes through call_program, which quotes each word for the shell.

program_path <- function() {
  path <- Sys.which(getOption("lgm.program", Sys.getenv("LGM", "lgm")))
  if (!nzchar(path)) {
    stop("the program lgm is not on the PATH. Name it with options(lgm.program = ...).", call. = FALSE)
  }
  normalizePath(path)
}

# Each value is joined to its option by "=", so that none can be taken for another option.
option_words <- function(options) {
  options <- Filter(function(value) !is.null(value) && !isFALSE(value), options)
  if (length(options) > 0 && (is.null(names(options)) || !all(nzchar(names(options))))) {
    stop("every further argument needs the name of an option.", call. = FALSE)
  }
  words <- Map(function(name, value) {
    flag <- paste0("--", chartr("_.", "--", name))
    if (isTRUE(value)) {
      return(flag)
    }
    text <- (if (is.call(value)) formula_text else if (is.numeric(value)) number_text else as.character)(value)
    if (length(text) > 1) {
      text <- paste(ifelse(grepl(",", text, fixed = TRUE), paste0("\"", text, "\""), text), collapse = ",")
    }
    if (nzchar(text)) paste0(flag, "=", enc2utf8(text)) else c(flag, "")
  }, names(options), options)
  unlist(words, use.names = FALSE)
}

# It looks at the names alone, so that another package's argument is refused before it is evaluated.
require_options <- function(names, command) {
  if (length(names) == 0) {
    return(invisible())
  }
  if (is.null(known_options[[command]])) {
    help <- in_scratch_folder(function(folder) call_program(c(command, "--help"), folder))
    known_options[[command]] <- regmatches(help, gregexpr("(?<=\n  --)[a-z-]+", help, perl = TRUE))[[1]]
  }
  for (name in names[nzchar(names) & !chartr("_.", "--", names) %in% known_options[[command]]]) {
    stop("there is no argument ", name, ". See the help page, and lgm ", command, " --help.", call. = FALSE)
  }
}

known_options <- new.env()

# The messages call the temporary table "the data". Its lines after the first are for these `rows`, or else for all.
reworded <- function(messages, folder, rows) {
  messages <- gsub(file.path(folder, "data.csv"), "the data", messages, fixed = TRUE)
  places <- gregexpr("(?<=the data:)[0-9]+", messages, perl = TRUE)
  regmatches(messages, places) <- lapply(regmatches(messages, places), function(line) {
    place <- pmax(as.numeric(line) - 1, 1)
    ifelse(line == "1", " header", sprintf(" row %.0f", if (is.null(rows)) place else rows[place]))
  })
  gsub("\n +", "\n", messages)
}

# Returns the exit status. R is deaf to interrupts inside system(), so the command runs beside it. However R leaves this
# function, the command is first asked to stop, and has written its checkpoint.
run_command <- function(words, stdout, stderr, folder) {
  files <- c(pid = tempfile("pid", folder), status = tempfile("status", folder))
  written <- function(name) if (isTRUE(file.size(files[[name]]) > 0)) as.integer(readLines(files[[name]]))
  wait_for_status <- function() {
    started <- Sys.time()
    while (is.null(written("status")) && tools::pskill(shell, 0)) {
      Sys.sleep(min(0.1, 0.001 + as.numeric(Sys.time() - started, units = "secs") / 50))
    }
    c(written("status"), 1)[1]
  }
  # The program has no use for OpenBLAS's threads, which take longer to start than a small fit does.
  words <- c("env", "OPENBLAS_NUM_THREADS=1", words)
  script <- sprintf("(%s > %s 2> %s & echo $! > %s; wait $!; echo $? > %s) > /dev/null 2>&1 & echo $!",
                    paste(shQuote(words), collapse = " "), shQuote(stdout), shQuote(stderr),
                    shQuote(files[["pid"]]), shQuote(files[["status"]]))
  shell <- as.integer(system(script, intern = TRUE))
  on.exit(suspendInterrupts(if (is.null(written("status"))) {
    tools::pskill(written("pid"), tools::SIGUSR1)
    wait_for_status()
  }))
  wait_for_status()
}

# It returns standard output, and turns the program's warnings and its error into R's.
call_program <- function(words, folder, ranks = 1, warns = TRUE, rows = NULL) {
  if (!is.numeric(ranks) || length(ranks) != 1 || !isTRUE(ranks >= 1 && ranks == round(ranks))) {
    stop("ranks needs to be a whole number >= 1.", call. = FALSE)
  }
  launcher <- if (ranks > 1) c(getOption("lgm.mpirun", "mpirun"), "-n", ranks)
  command <- c(launcher, program_path(), words)
  files <- file.path(folder, c("stdout", "stderr"))
  status <- run_command(command, files[1], files[2], folder)
  said <- lapply(files, function(file) paste(readLines(file, encoding = "UTF-8", warn = FALSE), collapse = "\n"))
  messages <- reworded(strsplit(paste0("\n", said[[2]]), "\nlgm: ", fixed = TRUE)[[1]], folder, rows)
  is_warning <- startsWith(messages, "warning: ")
  # The status 75 means that a time limit stopped a run, whose model is usable.
  if (!status %in% c(0, 75) || !nzchar(said[[1]])) {
    cause <- utils::tail(c("the program ended without a message.", messages[!is_warning & nzchar(messages)]), 1)
    stop(sub("\n-{20,}.*", "", cause), call. = FALSE)
  }
  for (text in messages[is_warning & warns]) warning(substring(text, 10), call. = FALSE)
  said[[1]]
}

inspect <- function(object, ...) {
  with_run_file(object, function(run, folder) call_program(c("inspect", run, ...), folder, warns = FALSE))
}
