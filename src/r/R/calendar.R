# The program's functions of a time. They are not exported, so those of lubridate or data.table stay as they are.

calendar <- list(
  hour = function(time) as.POSIXlt(time)$hour,
  weekday = function(time) (as.POSIXlt(time)$wday + 6) %% 7 + 1,
  month = function(time) as.POSIXlt(time)$mon + 1,
  yday = function(time) as.POSIXlt(time)$yday + 1
)

# The environment of a formula, with those among `names` that it lacks.
with_calendar <- function(environment, names) {
  lacking <- Filter(function(name) !exists(name, environment, mode = "function"), intersect(names(calendar), names))
  if (length(lacking) == 0) environment else list2env(calendar[lacking], parent = environment)
}
