\name{lgm}
\alias{lgm}
\alias{read_lgm}
\alias{write_lgm}
\title{Fit a Latent Gaussian Model, or Read a Run}
\description{
  \code{lgm} fits a generalised linear, mixed or additive model with the program \command{lgm}. It takes the place of
  \code{lmer}, \code{glmer}, \code{glmmTMB}, \code{gam} or \code{clmm}. \code{read_lgm} reads a run file, such as one
  from a cluster, and \code{write_lgm} writes one.
}
\usage{
lgm(formula, data = NULL, family = stats::gaussian(), ranks = 1, ..., weights = NULL,
    subset, na.action, offset = NULL, contrasts = NULL, ziformula = ~0,
    dispformula = ~1, REML = NULL, out = NULL)
read_lgm(path)
write_lgm(object, path, force = FALSE)
}
\arguments{
  \item{formula}{a formula in the language of \pkg{lme4} and \pkg{mgcv}, with any of the program's terms. R evaluates its
    variables.}
  \item{data, subset, na.action, offset, contrasts}{as in \code{\link{lm}}.}
  \item{family}{a family of \pkg{stats}, \pkg{glmmTMB} or \pkg{mgcv}, its name, or the name of any likelihood of the
    program. By default an ordered response is \code{"ordinal"}.}
  \item{ranks}{the number of MPI processes. It does not change the result.}
  \item{\dots}{options of \command{lgm train}, with underscores for dashes, as in \code{cluster = "school"}. A flag takes
    \code{TRUE}. Also \pkg{mgcv}'s \code{method}, \pkg{lme4}'s \code{nAGQ} and \pkg{ordinal}'s \code{link}.}
  \item{weights}{as in \code{glm}: precisions if the family has a dispersion, and the trials of a binomial's shares.
    Otherwise whole numbers count copies of a row, and other numbers are sampling weights.}
  \item{ziformula, dispformula}{formulas for the logit of a zero and for the log of the dispersion, as in \pkg{glmmTMB}.}
  \item{REML}{\code{FALSE} estimates by maximum likelihood. Otherwise the fixed effects are integrated out, in any family.}
  \item{out}{a run file for the checkpoints. With \code{resume = TRUE}, the same call continues a stopped fit.}
  \item{path}{a run file.}
  \item{object}{a model.}
  \item{force}{whether to replace a file that exists.}
}
\details{
  The families are \code{gaussian}; \code{binomial} with the logit, probit or cloglog link; \code{poisson};
  \code{Gamma} and \code{ziGamma} with the log link; \code{nbinom1}, \code{nbinom2}, \code{nb} and
  \code{negative.binomial}; \code{truncated_poisson}, \code{truncated_nbinom1} and \code{truncated_nbinom2};
  \code{beta_family}, \code{betar}, \code{ordbeta} and \code{betabinomial}; \code{tweedie}, \code{tw} and
  \code{Tweedie}; \code{t_family} and \code{scat}; and \code{ocat}. The coefficients of \code{dispformula} are for
  the log of a gaussian sd, and have the other sign than \pkg{glmmTMB}'s under \code{nbinom1} and \code{tweedie}.

  An \code{nAGQ} above 1 asks for quadrature in the largest grouping, whose nodes the program chooses. By default it
  uses quadrature where groups have few rows. \code{control} and \code{verbose} are left unused, with a message.

  \code{saveRDS} keeps a whole fit. A run file has no rows and no R code. So to predict from one, give each variable that
  only R can compute, such as \code{ns(x, 3)}, as columns under the names of its coefficients.

  The program is the option \code{lgm.program}, or else the variable \env{LGM}, or else \command{lgm} on the
  \env{PATH}. The option \code{lgm.mpirun} holds the words of the launcher, as in
  \code{c("mpirun", "--oversubscribe")}.

  An interrupt stops the fit, saves it in \code{out} or else in a new file \file{lgm-stopped-*.h5} of the working
  folder, and is then raised again. Its condition has the members \code{fit} and \code{path}.
}
\value{A model of class \code{"lgm"}. Its \code{summary} has the keys of \command{lgm inspect --json}.}
\seealso{\code{\link{coef.lgm}}, \code{\link{anova.lgm}}, \code{\link{predict.lgm}}, \code{\link{residuals.lgm}}}
\examples{
if (nzchar(Sys.which(Sys.getenv("LGM", "lgm")))) {
  fit <- lgm(weight ~ Time + Diet + (Time | Chick), ChickWeight)
  summary(fit)
}
}
