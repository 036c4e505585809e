\name{anova.lgm}
\alias{anova.lgm}
\alias{drop1.lgm}
\alias{ranova}
\alias{logLik.lgm}
\title{Tests and Comparisons}
\description{
  \code{anova} of one fit has F tests of its fixed and smooth terms, and of several fits their likelihood ratios.
  \code{drop1} refits without each term. \code{ranova} tests each variance, and passes any other model to \pkg{lmerTest}.
}
\usage{
\method{anova}{lgm}(object, ..., type = 3, test = NULL, ddf = "Satterthwaite")
\method{drop1}{lgm}(object, scope, test = c("Chisq", "LRT", "F", "none"), k = 2, ...)
ranova(model, ...)
\method{logLik}{lgm}(object, REML = isTRUE(object$is_reml), ...)
}
\arguments{
  \item{object, model}{a model.}
  \item{\dots}{for \code{anova}, further models of the same rows.}
  \item{ddf}{no other method is offered.}
  \item{type}{1 tests each term after those before it, 2 without the terms that contain it, and 3 averaged over those.
    None depends on the contrasts.}
  \item{test}{\code{"F"} makes \code{drop1} give Wald tests. Several fits are always compared by chi-squared.}
  \item{scope, k}{as in \code{\link{drop1}}.}
  \item{REML}{whether to give the restricted likelihood of a gaussian model. That is the default only if the call said
    \code{REML = TRUE}.}
}
\details{
  The likelihood is maximised over the fixed effects and the variances, whichever way the model was fitted. So \code{AIC}
  and \code{BIC} can compare fixed effects. Smooths are integrated out like groups, so their AIC is not \pkg{mgcv}'s.

  \code{ranova} allows for a variance's boundary at 0, so its p-values are about half of \pkg{lmerTest}'s.
}
\value{A table of class \code{"anova"}, or a \code{"logLik"}.}
