\name{lgm}
\alias{lgm}
\alias{read_lgm}
\alias{write_lgm}
\title{Fit a Latent Gaussian Model, or Read a Run}
\description{
  \code{lgm} fits a generalised linear, mixed or additive model with the program \command{lgm}. \code{read_lgm} reads a
  run file, such as one from a cluster, and \code{write_lgm} writes one. A model holds its run, so \code{saveRDS} keeps it.
}
\usage{
lgm(formula, data, family = stats::gaussian(), ranks = 1, ..., weights = NULL,
    out = NULL)
read_lgm(path)
write_lgm(object, path, force = FALSE)
}
\arguments{
  \item{formula}{a formula in the language of \pkg{lme4} and \pkg{mgcv}. The program reads it, and R does not evaluate
    it, so compute any function that the program lacks as a column first.}
  \item{data}{a data frame. Rows with a missing value are dropped, with a warning.}
  \item{family}{\code{gaussian}, \code{binomial} with the logit or probit link, \code{poisson},
    \code{Gamma(link = "log")}, or the name of any likelihood of the program, such as \code{"negative-binomial"}.}
  \item{ranks}{the number of MPI processes. It does not change the result.}
  \item{\dots}{options of \command{lgm train}, with underscores for dashes, as in \code{prior_sd = 2}. A flag takes
    \code{TRUE}.}
  \item{weights}{a vector or a column. As in \code{glm}, they are precisions if the family has a dispersion. Otherwise
    whole numbers count copies of a row, and other numbers are sampling weights.}
  \item{out}{a run file for the checkpoints. With \code{resume = TRUE}, the same call continues a stopped fit.}
  \item{path}{a run file.}
  \item{object}{a model.}
  \item{force}{whether to replace a file that exists.}
}
\details{
  The program is the option \code{lgm.program}, or else the variable \env{LGM}, or else \command{lgm} on the
  \env{PATH}. The option \code{lgm.mpirun} holds the words of the launcher, as in
  \code{c("mpirun", "--oversubscribe")}.

  An interrupt stops the fit, saves it in \code{out} or else in a new file \file{lgm-stopped-*.h5} of the working
  folder, and is then raised again. Its condition has the members \code{fit} and \code{path}.

  A factor keeps its order of levels. The first is the reference, in an ordered factor too.
}
\value{A model of class \code{"lgm"}. Its \code{summary} has the keys of \command{lgm inspect --json}.}
\seealso{\code{\link{coef.lgm}}, \code{\link{predict.lgm}}}
\examples{
if (nzchar(Sys.which(Sys.getenv("LGM", "lgm")))) {
  fit <- lgm(weight ~ Time + Diet + (Time | Chick), ChickWeight)
  summary(fit)
}
}
