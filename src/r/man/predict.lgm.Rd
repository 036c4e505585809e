\name{predict.lgm}
\alias{predict.lgm}
\alias{simulate.lgm}
\alias{fitted.lgm}
\title{Predictions and Draws}
\description{
  \code{predict} gives each row's posterior mean. \code{simulate} draws new observations, jointly over the rows. Both allow
  for the uncertainty of all the estimates, so a mean response is not just the inverse of the mean link.
}
\usage{
\method{predict}{lgm}(object, newdata = NULL, type = NULL, se.fit = FALSE, re.form = NULL,
        interval = "none", level = 0.95, allow.new.levels = TRUE, ranks = 1, ...)
\method{simulate}{lgm}(object, nsim = 1, seed = NULL, newdata = NULL, re.form = NA,
         use.u = FALSE, ranks = 1, ...)
\method{fitted}{lgm}(object, ...)
}
\arguments{
  \item{object}{a model.}
  \item{newdata}{a data frame, by default that of the fit. A row with a missing value gets \code{NA}.}
  \item{type}{\code{"link"}, the default; \code{"response"}, which is the default for classes and gives their
    probabilities; \code{"class"}; \code{"terms"}; \pkg{glmmTMB}'s \code{"conditional"}, \code{"zprob"} and
    \code{"zlink"}; or \code{"all"}, for a data frame of all the columns of \command{lgm predict}.}
  \item{se.fit}{whether to add standard errors. Those of a response are by the delta method.}
  \item{re.form}{\code{NULL} for the fitted groups. \code{NA} or \code{~0} sets their effects to 0 in \code{predict}, and
    draws fresh ones in \code{simulate}. \code{predict} also takes some of the terms with a bar.}
  \item{interval, level}{\code{"confidence"} or \code{"prediction"}, as for \code{lm}, and its probability.}
  \item{allow.new.levels}{whether a new group is taken, with its prior.}
  \item{use.u}{\code{TRUE} keeps the fitted groups.}
  \item{ranks}{the number of MPI processes.}
  \item{nsim}{the number of draws.}
  \item{seed}{a whole number. By default R's generator gives one.}
  \item{\dots}{options of \command{lgm predict}, as in \code{groups = "new"} or \code{quantiles = c(0.05, 0.95)}.}
}
\value{\code{simulate} gives a data frame with a column for each draw, in the form of the response. That is what
  \pkg{DHARMa} reads, after a warning that it does not know the class.}
