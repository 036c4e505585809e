\name{coef.lgm}
\alias{coef.lgm}
\alias{confint.lgm}
\alias{fixef}
\alias{fixef.lgm}
\alias{ranef}
\alias{ranef.lgm}
\alias{VarCorr}
\alias{VarCorr.lgm}
\alias{sigma.lgm}
\alias{summary.lgm}
\alias{vcov.lgm}
\alias{tidy.lgm}
\title{The Estimates of a Model}
\description{
  The posterior means, covariance and intervals of the fixed effects, the effects of the groups, and the variance
  components. \code{family}, \code{formula}, \code{model.frame}, \code{model.matrix}, \code{nobs}, \code{terms},
  \code{update} and \code{weights} work as for \code{glm}, on the fixed part.
}
\usage{
\method{coef}{lgm}(object, ...)
\method{fixef}{lgm}(object, ...)
\method{vcov}{lgm}(object, ...)
\method{confint}{lgm}(object, parm, level = 0.95, method = c("profile", "Wald"), ...)
\method{ranef}{lgm}(object, ...)
\method{VarCorr}{lgm}(x, sigma = 1, ...)
\method{sigma}{lgm}(object, ...)
\method{summary}{lgm}(object, ddf = "Satterthwaite", ...)
}
\arguments{
  \item{object, x}{a model.}
  \item{parm}{the names or places of some coefficients, the names of variance components, or \code{"theta_"} for all of
    those.}
  \item{method, ddf}{under either method, coefficients have t intervals, and variances those of their profile.}
  \item{level}{the probability of each interval, which has Satterthwaite's degrees of freedom.}
  \item{sigma, \dots}{not used.}
}
\details{
  \code{coef} has only the fixed effects, unlike \pkg{lme4}'s. Aliased columns are left out. The coefficients of
  \code{ziformula} and \code{dispformula} start with \code{zero:} and \code{scale:}. Those of \code{fixef} can also be
  taken as \code{$cond}, \code{$zi} and \code{$disp}.

  A p-value in \code{summary} is that of the coefficient's own interval, even in the columns that are named as for
  \code{glm}. \code{sigma} is \pkg{glmmTMB}'s.

  \pkg{broom}'s \code{tidy} takes \code{effects}, among \code{"fixed"}, \code{"ran_pars"}, \code{"ran_vals"} and
  \code{"smooth"}, and \code{conf.int}, \code{conf.level} and \code{exponentiate}. There are \code{glance} and
  \code{augment} too. \pkg{emmeans} takes a \code{component} of \code{"cond"}, \code{"zi"}, \code{"disp"} or
  \code{"response"}, and for classes a \code{mode} of \code{"latent"} or \code{"prob"}.
}
\value{
  \code{ranef} gives a data frame for each grouping factor, with a row for each level and the posterior sds in its
  attribute \code{sd}. \code{VarCorr} gives a covariance matrix for each. Both have \pkg{lme4}'s \code{as.data.frame}.
}
