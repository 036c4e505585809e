\name{predict.lgm}
\alias{predict.lgm}
\alias{simulate.lgm}
\alias{fitted.lgm}
\alias{residuals.lgm}
\title{Predictions and Draws}
\description{
  \code{predict} gives the posterior predictive distribution of each row. \code{simulate} draws new observations from it,
  jointly over the rows and given the fitted groups.
}
\usage{
\method{predict}{lgm}(object, newdata = NULL, type = c("response", "link", "all"),
        ranks = 1, ...)
\method{simulate}{lgm}(object, nsim = 1, seed = NULL, newdata = NULL, ranks = 1, ...)
\method{fitted}{lgm}(object, ...)
\method{residuals}{lgm}(object, ...)
}
\arguments{
  \item{object}{a model.}
  \item{newdata}{a data frame, by default that of the fit. A row with a missing value gets \code{NA}.}
  \item{type}{the mean of the target or the classes' probabilities; the mean of the linear predictor; or a data frame
    of all the columns of \command{lgm predict}, with the sds.}
  \item{ranks}{the number of MPI processes.}
  \item{nsim}{the number of draws.}
  \item{seed}{a whole number. By default R's generator gives one.}
  \item{\dots}{options of \command{lgm predict}, as in \code{groups = "zero"} or \code{quantiles = c(0.05, 0.95)}.}
}
\value{\code{simulate} gives a data frame with a column for each draw. \code{residuals} are the observed values less
  their predictive means. For \code{cbind(successes, failures)}, the response is a probability, but the residuals, the
  draws and \code{type = "all"} count successes.}
