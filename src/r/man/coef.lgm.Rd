\name{coef.lgm}
\alias{coef.lgm}
\alias{confint.lgm}
\alias{fixef}
\alias{fixef.lgm}
\alias{nobs.lgm}
\alias{sigma.lgm}
\alias{deviance.lgm}
\alias{print.lgm}
\alias{print.summary.lgm}
\alias{ranef}
\alias{ranef.lgm}
\alias{summary.lgm}
\alias{vcov.lgm}
\title{The Estimates of a Model}
\description{
  The posterior means, covariance and intervals of the fixed effects, and the effects of the groups. A level's
  coefficient is named as in \code{Diet=2}.
}
\usage{
\method{coef}{lgm}(object, ...)
\method{fixef}{lgm}(object, ...)
\method{vcov}{lgm}(object, ...)
\method{confint}{lgm}(object, parm, level = 0.95, ...)
\method{ranef}{lgm}(object, ...)
\method{nobs}{lgm}(object, ...)
\method{sigma}{lgm}(object, ...)
\method{summary}{lgm}(object, ...)
\method{print}{lgm}(x, ...)
\method{print}{summary.lgm}(x, ...)
}
\arguments{
  \item{object, x}{a model, or its summary.}
  \item{parm}{the names or places of some coefficients.}
  \item{level}{the probability of each interval. It uses the program's degrees of freedom.}
  \item{\dots}{further arguments, which \code{print} passes on.}
}
\value{
  \code{ranef} gives a data frame for each grouping factor, with a row for each level and the posterior sds in its
  attribute \code{sd}.
}
