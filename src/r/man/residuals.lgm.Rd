\name{residuals.lgm}
\alias{residuals.lgm}
\alias{plot.lgm}
\alias{hatvalues.lgm}
\alias{loo}
\alias{loo.lgm}
\title{Checks and Plots}
\description{
  Residuals about the fitted means; plots of them or of the smooths; and each row's density under a fit without it.
}
\usage{
\method{residuals}{lgm}(object, type = NULL, scaled = FALSE, ...)
\method{plot}{lgm}(x, what = c("smooths", "residuals"), select = NULL, pages = 1,
     rug = nobs(x) <= 1e4, ...)
\method{hatvalues}{lgm}(model, ...)
loo(x, ...)
}
\arguments{
  \item{object, x, model}{a model.}
  \item{type}{\code{"response"}, \code{"pearson"}, \code{"deviance"}, \code{"working"} or \code{"quantile"}. The default
    is the deviance where the family has one. Quantile residuals are standard normal under the model, and random
    for a discrete or censored response.}
  \item{scaled}{whether to divide by the residual sd.}
  \item{what}{the curves and surfaces, or the quantile residuals, which are the default if there are none of those.}
  \item{select, pages, rug}{as in \pkg{mgcv}.}
  \item{\dots}{for \code{plot}, graphical parameters.}
}
\value{\code{plot} returns each panel's data, invisibly. \code{loo} takes one pass, at the fitted hyperparameters. It has
  the sum \code{elpd_loo} in \code{estimates}, and each row's \code{log_density} and \code{leverage} in \code{pointwise}.}
